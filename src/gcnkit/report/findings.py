"""What the report shows beside the scores, as plain values of a bounded size."""

from typing import Any

import numpy as np

from gcnkit.data.database.description import describe_database
from gcnkit.data.database.moments import format_duration, format_moments
from gcnkit.data.datasets import (
    DatabaseDataset,
    Dataset,
    LinkDataset,
)
from gcnkit.data.features.encoder import Encoded
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.labels import Classes, Flags, Quantities
from gcnkit.data.splits.parts import sample
from gcnkit.data.summary import Summary
from gcnkit.metrics.intervals import HeldOut, calibration_bins
from gcnkit.metrics.scores import Predictions, rightness, squared_errors, tallies
from gcnkit.report.command import format_command

MOST_CLASSES, MOST_COLUMNS, MISTAKES, POINTS = 50, 200, 15, 1000
BANDS = 0, 1, 2, 3, 5, 10, 20, 50, 100, 200, 500  # Where each band starts.
LEAST_IN_BAND, ROC_POINTS = 10, 200


def findings(
    dataset: Dataset,
    summary: Summary,
    encoded: Encoded,
    held: HeldOut,
    recipe: str,
    call: dict[str, Any],
) -> dict[str, Any]:
    truth = dataset.labels.take(held.rows)
    predictions = held.predictions
    columns = list((dataset.node_roles | encoded.uses).items())
    found = {
        "name": dataset.name,
        "labels": list(dataset.columns.label),
        "recipe": recipe,
        "command": format_command(dataset.arguments, call),
        "summary": [*summary.lines(), f"Features: {encoded.matrix.shape[1]:,}."],
        "doubts": summary.doubts(),
        "columns": [list(pair) for pair in columns[:MOST_COLUMNS]],
        "more_columns": max(len(columns) - MOST_COLUMNS, 0),
    }
    if isinstance(dataset, DatabaseDataset):
        found["schema"] = describe_database(dataset.database)
        if dataset.future and dataset.horizon:
            horizon = format_duration(dataset.horizon, dataset.database.has_dates)
            found["labels"] = [f"{dataset.future} within {horizon}, for {dataset.table}"]
    if isinstance(dataset, LinkDataset):
        return found | _of_links(dataset, dataset.pairs.select(held.rows), truth, held)
    sizes = dataset.sizes[held.rows]
    found["size"] = dataset.size_unit
    found["by_size"] = _by_size(truth, held, sizes)
    found["mistakes"] = _mistakes(dataset, truth, held, sizes)
    if isinstance(truth, Quantities):
        some = sample(np.arange(len(held.rows)), POINTS)
        return found | {"fit": [truth.values[some].tolist(), predictions.chosen[some].tolist()]}
    return found | {
        "calibration": [column.tolist() for column in calibration_bins(truth, predictions)],
        **_by_class(truth, predictions),
    }


def _of_links(dataset: Dataset, pairs: Edges, truth: Any, held: HeldOut) -> dict[str, Any]:
    linked = truth.values[:, 0] == 1
    curves = {}
    for name, predictions in {"model": held.predictions, **held.baselines}.items():
        links, others = (np.sort(predictions.values[side, 0]) for side in (linked, ~linked))
        bars = np.unique(
            np.quantile(predictions.values, np.linspace(0, 1, ROC_POINTS), method="lower")
        )
        shares = (1 - side.searchsorted(bars) / len(side) for side in (others, links))
        curves[name] = [[*share.tolist(), 0.0] for share in shares]
    values = held.predictions.values[:, 0]
    best = np.flatnonzero(~linked)[np.argsort(-values[~linked], kind="stable")[:MISTAKES]]
    ends = (dataset.ids.take(end[best]).to_pylist() for end in (pairs.source, pairs.target))
    return {
        "roc": curves,
        "calibration": [column.tolist() for column in calibration_bins(truth, held.predictions)],
        "non_edges": [list(row) for row in zip(*ends, values[best].tolist(), strict=True)],
    }


def _by_class(truth: Classes | Flags, predictions: Predictions) -> dict[str, Any]:
    """The commonest classes. In the confusion matrix, a last row and column hold the others."""
    held, said, both = tallies(truth, predictions.chosen)
    shown = np.sort(np.argsort(-held, kind="stable")[:MOST_CLASSES])
    found: dict[str, Any] = {
        "classes": [[truth.names[k], int(held[k]), int(said[k]), int(both[k])] for k in shown],
        "more_classes": len(held) - len(shown),
    }
    if isinstance(truth, Classes):
        size = len(shown) + (len(held) > len(shown))
        place = np.full(len(held), len(shown))
        place[shown] = np.arange(len(shown))
        cells = np.bincount(
            place[truth.codes] * size + place[predictions.chosen], minlength=size**2
        )
        found["confusion"] = cells.reshape(size, size).tolist()
    return found


def _by_size(truth: Any, held: HeldOut, sizes: np.ndarray) -> dict[str, Any]:
    """Accuracy, or the mean absolute error, in bands that have enough rows to say something."""
    starts = [int(sizes.min())]
    for start in BANDS:
        below = np.count_nonzero((sizes >= starts[-1]) & (sizes < start))
        starts += [start] if min(below, np.count_nonzero(sizes >= start)) >= LEAST_IN_BAND else []
    bands = np.searchsorted(starts, sizes, side="right") - 1
    counts = np.bincount(bands)
    ends = [*starts[1:], int(sizes.max()) + 1]
    series = {}
    for name, predictions in {"model": held.predictions, **held.baselines}.items():
        if isinstance(truth, Quantities):
            each = np.abs(predictions.chosen - truth.values)
        else:
            each = np.nanmean(rightness(truth, predictions.chosen).reshape(len(bands), -1), axis=1)
        series[name] = (np.bincount(bands, each) / counts).tolist()
    spans = [[start, end - 1] for start, end in zip(starts, ends, strict=True)]
    return {"bands": spans, "rows": counts.tolist(), "series": series}


def _mistakes(
    dataset: Dataset, truth: Any, held: HeldOut, sizes: np.ndarray
) -> list[dict[str, Any]]:
    predictions = held.predictions
    if isinstance(truth, Quantities):
        weight = squared_errors(truth, predictions)
    else:
        wrong = rightness(truth, predictions.chosen).reshape(len(sizes), -1) == 0
        weight = wrong.any(axis=1) * (1 + predictions.confidence.astype(float))
    worst = np.argsort(-weight, kind="stable")[: min(MISTAKES, np.count_nonzero(weight))]
    columns = {
        "id": dataset.ids_of(held.rows[worst]).to_pylist(),
        "label": truth.take(worst).spell().tolist(),
        "prediction": truth.spell(predictions.chosen[worst]).tolist(),
        "confidence": np.nan_to_num(predictions.confidence[worst]).tolist(),
        "size": sizes[worst].tolist(),
    }
    if isinstance(dataset, DatabaseDataset) and dataset.examples.time is not None:
        moments = format_moments(dataset.moments[held.rows[worst]], dataset.database)
        columns["time"] = [str(moment) for moment in moments]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
