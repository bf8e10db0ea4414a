"""Whether new rows' columns are distributed as those of training were."""

from collections import defaultdict
from typing import Any

import numpy as np

from gcnkit.data.matrices import Matrix, dense
from gcnkit.data.splits.parts import sample

MOST_ROWS = 20_000
MOST_FEATURES = 100  # Of one column: those that most rows have.
QUANTILES = 0.1, 0.3, 0.5, 0.7, 0.9
LEAST_DISTANCE, FALSE_ALARMS = 0.1, 0.01

Profile = dict[str, Any]  # JSON: the rows, and for each column some features, cuts and shares.


def profile_columns(x: Matrix, columns: list[str | None]) -> Profile:
    """``columns`` says which one each feature is of. Cuts are rounded, so none is a row's value."""
    x = x[sample(np.arange(x.shape[0]), MOST_ROWS)]
    filled = np.ravel((x != 0).sum(axis=0))
    places = defaultdict(list)
    for place, name in enumerate(columns):
        places[name].append(place)
    profiles = {}
    for name in filter(None, places):
        commonest = sorted(places[name], key=lambda place: -filled[place])[:MOST_FEATURES]
        block = dense(x[:, commonest])
        cuts = [_choose_cuts(values) for values in block.T]
        features = np.repeat(commonest, list(map(len, cuts))).tolist()
        flat = [cut for some in cuts for cut in some]
        shares = _measure_shares(x, features, flat).round(3).tolist()
        profiles[name] = {"features": features, "cuts": flat, "shares": shares}
    return {"rows": x.shape[0], "columns": profiles}


def find_drift(profile: Profile, x: Matrix) -> list[dict[str, Any]]:
    """The columns that differ by more than chance, each with Kolmogorov's distance."""
    x = x[sample(np.arange(x.shape[0]), MOST_ROWS)]
    comparisons = sum(len(column["cuts"]) for column in profile["columns"].values()) or 1
    noise = (1 / profile["rows"] + 1 / x.shape[0]) * np.log(2 * comparisons / FALSE_ALARMS) / 2
    drifted = []
    for name, column in profile["columns"].items():
        changes = _measure_shares(x, column["features"], column["cuts"]) - column["shares"]
        distance = np.abs(changes).max()
        if set(column["cuts"]) == {0} and sum(column["shares"]) <= 1.05:  # Categories add up.
            distance = max(distance, abs(changes.sum()))
        if distance > max(LEAST_DISTANCE, np.sqrt(noise)):
            drifted.append({"name": name, "distance": float(distance)})
    return sorted(drifted, key=lambda column: -column["distance"])


def _choose_cuts(values: np.ndarray) -> list[float]:
    values = values[~np.isnan(values)]
    if np.isin(values, (0, 1)).all():
        return [0.0]
    return sorted({float(f"{cut:.2g}") for cut in np.quantile(values, QUANTILES)})


def _measure_shares(x: Matrix, features: list[int], cuts: list[float]) -> np.ndarray:
    """Of the rows above each cut."""
    return (dense(x[:, features]) > np.array(cuts)).mean(axis=0)
