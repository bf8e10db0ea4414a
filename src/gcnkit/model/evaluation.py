"""Scoring a fitted model on labelled rows."""

from dataclasses import replace
from typing import Any
from zlib import crc32

import numpy as np

from gcnkit.data.graph import Graph
from gcnkit.data.join import Joined
from gcnkit.data.label_columns import labels_like
from gcnkit.data.labels import Labels
from gcnkit.data.matrices import dense
from gcnkit.errors import InputError, warn
from gcnkit.model.state import State
from gcnkit.training.assessment import details
from gcnkit.training.scores import Answers, scores


def evaluation(state: State, joined: Joined, columns: list[str], listed: bool) -> dict[str, Any]:
    if listed:
        return _of_listed(state, joined, columns, state.answers_for(joined))
    if columns:
        raise InputError("--label names a column of new nodes.\nName their table too.")
    return stored_evaluation(state, state.answers_for(joined))


def stored_evaluation(state: State, answers: Answers) -> dict[str, Any]:
    task = state.task
    if (part := task.held_part) != "test":
        warn(
            "The model has no test rows. It was chosen by the validation rows, so they flatter it."
        )
    held = assessed(state, part, task.truth(part), answers.take(task.rows[part]))
    return held | task.part_scores(answers)


def _of_listed(
    state: State, joined: Joined, columns: list[str], answers: Answers
) -> dict[str, Any]:
    task, table = state.task, joined.table
    if table is None:
        raise InputError(
            f"The new {state.graph._unit}s come without labels.\nAdd an array y, with one for each."
        )
    usual = state.graph.columns.label or (
        ["y"] if task.labels.task == "classify" else task.labels.names
    )
    labels = labels_like(task.labels, table, columns or usual)
    if not len(known := np.flatnonzero(labels.known)):
        raise InputError(f"{table.name} has no labelled row.\nFill in the labels, or use predict.")
    _warn_of_fitted_rows(state, joined, known, table.name)
    unseen = (0, 0), (0, len(labels.names) - task.width)
    answers = answers.take(known)
    answers = replace(answers, values=np.pad(answers.values, unseen))
    return assessed(state, "given", labels.take(known), answers)


def _warn_of_fitted_rows(state: State, joined: Joined, known: np.ndarray, name: str) -> None:
    rows, fitted = joined.rows[known], np.append(state.task.rows["train"], state.task.rows["valid"])
    if joined.graph.members:  # Ids alone would mislead: each array numbers its members from 0.
        seen = len(_fingerprints(joined.graph, rows) & _fingerprints(state.graph, fitted))
    else:
        seen = int(np.isin(rows, fitted).sum())
    if seen:
        warn(f"{name}: the model was fitted to {seen:,} of these rows, so they flatter it.")


def _fingerprints(graph: Graph, rows: np.ndarray) -> set[tuple[str, int, int]]:
    """Each member's id, size and features."""
    assert graph.members is not None
    starts, x = graph.members.starts, graph._matrix
    return {
        (
            str(graph.ids[k]),
            starts[k + 1] - starts[k],
            crc32(dense(x[starts[k] : starts[k + 1]]).tobytes()),
        )
        for k in rows.tolist()
    }


def assessed(state: State, part: str, truth: Labels, answers: Answers) -> dict[str, Any]:
    found, size = scores(truth, answers), {"rows": len(answers.chosen), "unit": state.graph._unit}
    return {"part": part, **size, **found, **details(truth, answers, found)}
