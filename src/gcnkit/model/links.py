"""A link model's answers: for its own pairs, for given ones, and each node's likeliest."""

from typing import Any

import numpy as np
import pandas as pd

from gcnkit.data.graph import Edges, Graph
from gcnkit.data.label_columns import read_flags
from gcnkit.data.labels import Links
from gcnkit.data.links import NonEdges, joins_same_pair
from gcnkit.data.names import LINK_LABELS
from gcnkit.errors import InputError, check_number, counted, warn
from gcnkit.model.evaluation import assessed, stored_evaluation
from gcnkit.model.frames import part_names
from gcnkit.model.requests import Request
from gcnkit.model.state import State
from gcnkit.training.jobs.links import LinkProblem
from gcnkit.training.scores import Answers
from gcnkit.training.suggestions import best_new_links


def link_frame(state: State, request: Request) -> pd.DataFrame:
    if request.pairs and request.top is not None:
        raise InputError("--pairs and --top would each choose the pairs.\nPass one of them.")
    if request.pairs:
        asked = request.with_pairs(request.joined(state).graph)
        return _frame(asked.graph, asked.graph.pairs, state.answers_for(asked))
    if request.top is not None:
        check_number("top", request.top, 1, 10**9)
        joined = request.joined(state)
        problem = state.problem(joined.graph)
        assert isinstance(problem, LinkProblem)
        with state.predicting():
            pairs, logits = best_new_links(problem, state.predictor, joined.rows, int(request.top))
        return _frame(joined.graph, pairs, state.answers_from(logits, joined.graph, pairs.source))
    if request.adds_data:
        raise InputError("The model predicts links.\nSay which, with --pairs or --top.")
    frame = _frame(state.graph, state.graph.pairs, state.stored_answers)
    return frame.assign(split=part_names(state.task.split), linked=state.task.labels.values[:, 0])


def link_evaluation(state: State, request: Request) -> dict[str, Any]:
    """Pairs without a label are links, and are held against as many non-edges."""
    if not request.pairs:
        if request.adds_data or request.given.label:
            raise InputError("The model predicts links.\nList those to test with --pairs.")
        return stored_evaluation(state, state.stored_answers)
    asked = request.with_pairs(request.joined(state).graph)
    graph, pairs, table = asked.graph, asked.graph.pairs, asked.table
    assert pairs is not None and table is not None
    if column := table.choose(next(iter(request.given.label), None), "--label", LINK_LABELS):
        flags = read_flags(table, [column]).values[:, 0]
        pairs, linked = pairs.select(flags >= 0), flags[flags >= 0] == 1
    else:
        rng, count = np.random.default_rng(state.seed), len(pairs.source)
        pairs += NonEdges.of(graph.edges, graph.num_nodes, pairs).draw(count, rng)
        linked = np.arange(len(pairs.source)) < count
    if linked.all() or not linked.any():
        raise InputError(
            f"{table.name} needs pairs with a link and pairs without.\n"
            "Label them 1 and 0, or list only links, without a column of labels."
        )
    if seen := int(joins_same_pair(pairs.select(linked), graph.edges).sum()):
        warn(f"{table.name}: the model has {counted(seen, 'link')} of these, so they flatter it.")
    answers = state.answers(graph.sharing_adjacency(pairs=pairs), np.arange(len(linked)))
    return assessed(state, "given", Links.of(linked), answers)


def _frame(graph: Graph, pairs: Edges | None, answers: Answers) -> pd.DataFrame:
    assert pairs is not None
    source, target = (graph.ids.take(end).to_pandas() for end in (pairs.source, pairs.target))
    return pd.DataFrame({"source": source, "target": target, "score": answers.values[:, 0]})
