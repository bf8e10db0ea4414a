"""A `Task` for each kind of row: nodes, graphs, signals, clips and pairs of nodes."""

from gcnkit.data.datasets.base import Graph
from gcnkit.training.tasks.base import Task
from gcnkit.training.tasks.clips import ClipTask
from gcnkit.training.tasks.graphs import GraphTask
from gcnkit.training.tasks.links import LinkTask
from gcnkit.training.tasks.nodes import NodeTask
from gcnkit.training.tasks.signals import SignalTask

_TASKS: dict[str, type[Task]] = {
    "node": NodeTask,
    "graph": GraphTask,
    "signal": SignalTask,
    "clip": ClipTask,
    "pair": LinkTask,
}


def task_type_for(graph: Graph) -> type[Task]:
    return _TASKS[graph._unit]
