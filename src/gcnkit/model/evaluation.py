"""Scoring a fitted model on labelled rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from gcnkit.data.join import Joined
from gcnkit.data.label_columns import labels_like
from gcnkit.data.labels import Labels
from gcnkit.errors import InputError, warn
from gcnkit.model.state import State
from gcnkit.training.assessment import details
from gcnkit.training.scores import Answers, scores


def evaluation(state: State, joined: Joined, columns: list[str], listed: bool) -> dict[str, Any]:
    task, answers = state.task, state.answers_for(joined)
    if listed:
        return _of_listed(state, joined, columns, answers)
    if columns:
        raise InputError("--label names a column of new nodes.\nName their table too.")
    if (part := task.held_part) != "test":
        warn(
            "The model has no test rows. It was chosen by the validation rows, so they flatter it."
        )
    parts = task.part_scores(answers)
    return _assessed(part, task.truth(part), answers.take(task.rows[part])) | parts


def _of_listed(
    state: State, joined: Joined, columns: list[str], answers: Answers
) -> dict[str, Any]:
    task, table = state.task, joined.table
    if table is None:
        raise InputError("The new nodes come without labels.\nAdd an array y, with one for each.")
    usual = state.graph.columns.label or (
        ["y"] if task.labels.task == "classify" else task.labels.names
    )
    labels = labels_like(task.labels, table, columns or usual)
    if not len(known := np.flatnonzero(labels.known)):
        raise InputError(f"{table.name} has no labelled row.\nFill in the labels, or use predict.")
    if seen := np.isin(joined.rows[known], np.append(task.rows["train"], task.rows["valid"])).sum():
        warn(f"{table.name}: the model was fitted to {seen:,} of these rows, so they flatter it.")
    unseen = (0, 0), (0, len(labels.names) - task.width)
    answers = answers.take(known)
    return _assessed(
        "given", labels.take(known), replace(answers, values=np.pad(answers.values, unseen))
    )


def _assessed(part: str, truth: Labels, answers: Answers) -> dict[str, Any]:
    found = scores(truth, answers)
    return {"part": part, "nodes": len(answers.chosen), **found, **details(truth, answers, found)}
