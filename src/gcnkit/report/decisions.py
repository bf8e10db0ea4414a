"""What the report shows of finding one class: the gains curve, and a table of thresholds."""

from typing import Any

import numpy as np

from gcnkit.data.records.labels import Classes, Flags
from gcnkit.metrics.intervals import HeldOut
from gcnkit.metrics.thresholds import Thresholds

RARE = 0.2  # Among several classes, one that has under this share of the commonest's rows.
POINTS = 200
SHARES = 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5  # Of the rows, for the table.
COMPARED = "trees_on_aggregates", "trees", "features_only"  # The first of these that there is.


def decision_facts(
    truth: Classes | Flags, held: HeldOut, threshold: float | None
) -> dict[str, Any]:
    """Nothing, unless there are two classes, a rare one, or a threshold."""
    column = held.predictions.positive
    answers = truth.matrix()
    counts = np.nansum(answers, axis=0)
    is_sought = len(counts) <= 2 or counts[column] < RARE * counts.max() or threshold is not None
    if not (is_sought and counts[column]):
        return {}
    rivals = [name for name in COMPARED if name in held.baselines][:1]
    series = {"model": held.predictions} | {name: held.baselines[name] for name in rivals}
    found = {
        name: Thresholds.of(p.values[:, column], answers[:, column]) for name, p in series.items()
    }
    facts = {
        "class": truth.names[column],
        "share": float(found["model"].precision[-1]),
        "gains": {name: _trace_gains(each) for name, each in found.items()},
        "thresholds": _tabulate(found["model"], threshold),
    }
    return {"decision": facts}


def _trace_gains(found: Thresholds) -> list[list[float]]:
    """The share of the rows that is taken, and that of the positive ones which are then found."""
    taken = np.linspace(0, 1, POINTS + 1)
    shares, recall = (np.append(0, each) for each in (found.taken / found.taken[-1], found.recall))
    return [taken.tolist(), np.interp(taken, shares, recall).tolist()]


def _tabulate(found: Thresholds, threshold: float | None) -> list[dict[str, Any]]:
    places = found.taken.searchsorted(np.array(SHARES) * found.taken[-1]).tolist()
    own = -1 if threshold is None else int(np.count_nonzero(found.values >= threshold)) - 1
    return [
        {
            "threshold": threshold if place == own else float(found.values[place]),
            "rows": int(found.taken[place]),
            "share": float(found.taken[place] / found.taken[-1]),
            "precision": float(found.precision[place]),
            "recall": float(found.recall[place]),
            "is_set": place == own,
        }
        for place in sorted({*places, own} - {-1})
    ]
