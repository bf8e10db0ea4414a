"""A `Problem` for each kind of row: nodes, graphs, signals, clips and pairs of nodes."""

from gcnkit.data.graph import Graph
from gcnkit.training.jobs.clips import ClipProblem
from gcnkit.training.jobs.graphs import GraphProblem
from gcnkit.training.jobs.links import LinkProblem
from gcnkit.training.jobs.nodes import NodeProblem
from gcnkit.training.jobs.signals import SignalProblem
from gcnkit.training.problem import Problem

_PROBLEMS: dict[str, type[Problem]] = {
    "node": NodeProblem,
    "graph": GraphProblem,
    "signal": SignalProblem,
    "clip": ClipProblem,
    "pair": LinkProblem,
}


def kind_of_problem(graph: Graph) -> type[Problem]:
    return _PROBLEMS[graph._unit]
