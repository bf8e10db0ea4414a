"""What the report shows beside the scores, as plain values of a bounded size."""

from typing import Any

import numpy as np

from gcnkit.data.features.encoder import Encoded
from gcnkit.data.graph import Graph
from gcnkit.data.labels import Classes, Flags, Quantities
from gcnkit.data.split import sample
from gcnkit.data.summary import Summary
from gcnkit.report.command import repeating
from gcnkit.training.assessment import HeldOut, calibration_bins
from gcnkit.training.scores import Answers, rightness, squared_errors, tallies

MOST_CLASSES, MOST_COLUMNS, MISTAKES, POINTS = 50, 200, 15, 1000
DEGREES = 0, 1, 2, 3, 5, 10, 20, 50, 100  # Where each band starts.
LEAST_IN_BAND = 10


def findings(
    graph: Graph,
    summary: Summary,
    encoded: Encoded,
    held: HeldOut,
    recipe: str,
    call: dict[str, Any],
) -> dict[str, Any]:
    truth, answers = graph.required_labels().take(held.rows), held.answers
    columns = list((graph.node_roles | encoded.uses).items())
    degrees = _degrees(graph)[held.rows]
    found = {
        "name": graph.name,
        "labels": list(graph.columns.label),
        "recipe": recipe,
        "command": repeating(graph.arguments, call),
        "summary": [*summary.lines(), f"Features: {encoded.matrix.shape[1]:,}."],
        "doubts": summary.doubts(),
        "columns": [list(pair) for pair in columns[:MOST_COLUMNS]],
        "more_columns": max(len(columns) - MOST_COLUMNS, 0),
        "by_degree": _by_degree(truth, held, degrees),
        "mistakes": _mistakes(graph, truth, held, degrees),
    }
    if isinstance(truth, Quantities):
        some = sample(np.arange(len(held.rows)), POINTS)
        return found | {"fit": [truth.values[some].tolist(), answers.chosen[some].tolist()]}
    return found | {
        "calibration": [column.tolist() for column in calibration_bins(truth, answers)],
        **_by_class(truth, answers),
    }


def _degrees(graph: Graph) -> np.ndarray:
    pattern = graph.adjacency._matrix.pattern
    rows = pattern.rows()
    ends = (rows, pattern.columns) if graph.edges.directed else (rows,)
    return np.sum(
        [np.bincount(e[rows != pattern.columns], minlength=graph.num_nodes) for e in ends], 0
    )


def _by_class(truth: Classes | Flags, answers: Answers) -> dict[str, Any]:
    """The commonest classes. In the confusion matrix, a last row and column hold the others."""
    held, said, both = tallies(truth, answers.chosen)
    shown = np.sort(np.argsort(-held, kind="stable")[:MOST_CLASSES])
    found: dict[str, Any] = {
        "classes": [[truth.names[k], int(held[k]), int(said[k]), int(both[k])] for k in shown],
        "more_classes": len(held) - len(shown),
    }
    if isinstance(truth, Classes):
        size, place = len(shown) + (len(held) > len(shown)), np.full(len(held), len(shown))
        place[shown] = np.arange(len(shown))
        cells = np.bincount(place[truth.codes] * size + place[answers.chosen], minlength=size**2)
        found["confusion"] = cells.reshape(size, size).tolist()
    return found


def _by_degree(truth: Any, held: HeldOut, degrees: np.ndarray) -> dict[str, Any]:
    """Accuracy, or the mean absolute error, in bands that have enough nodes to say something."""
    starts = [int(degrees.min())]
    for start in DEGREES:
        below = np.count_nonzero((degrees >= starts[-1]) & (degrees < start))
        starts += [start] if min(below, np.count_nonzero(degrees >= start)) >= LEAST_IN_BAND else []
    bands = np.searchsorted(starts, degrees, side="right") - 1
    counts, ends = np.bincount(bands), [*starts[1:], int(degrees.max()) + 1]
    series = {}
    for name, answers in {"model": held.answers, **held.baselines}.items():
        if isinstance(truth, Quantities):
            each = np.abs(answers.chosen - truth.values)
        else:
            each = np.nanmean(rightness(truth, answers.chosen).reshape(len(bands), -1), axis=1)
        series[name] = (np.bincount(bands, each) / counts).tolist()
    spans = [[start, end - 1] for start, end in zip(starts, ends, strict=True)]
    return {"bands": spans, "nodes": counts.tolist(), "series": series}


def _mistakes(graph: Graph, truth: Any, held: HeldOut, degrees: np.ndarray) -> list[dict[str, Any]]:
    answers = held.answers
    if isinstance(truth, Quantities):
        weight = squared_errors(truth, answers)
    else:
        wrong = rightness(truth, answers.chosen).reshape(len(degrees), -1) == 0
        weight = wrong.any(axis=1) * (1 + answers.confidence.astype(float))
    worst = np.argsort(-weight, kind="stable")[: min(MISTAKES, np.count_nonzero(weight))]
    columns = {
        "id": graph.ids.take(held.rows[worst]).to_pylist(),
        "label": truth.take(worst).spelled().tolist(),
        "prediction": truth.spelled(answers.chosen[worst]).tolist(),
        "confidence": np.nan_to_num(answers.confidence[worst]).tolist(),
        "degree": degrees[worst].tolist(),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
