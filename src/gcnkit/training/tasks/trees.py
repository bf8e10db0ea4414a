"""Boosted trees, grown by scikit-learn and kept as a `Forest`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gcnkit.data.matrices import Matrix
from gcnkit.data.records.labels import Classes
from gcnkit.data.splits.parts import sample
from gcnkit.errors import GcnkitError
from gcnkit.inference.trees.forest import LEAF, Forest
from gcnkit.objectives import Objective

LEAST_ROWS, MOST_VALID = 2000, 20_000
MOST_OUTPUTS = 100  # Each has trees of its own.
MANY_OUTPUTS, ROWS_IN_LEAF = 20, 50
LEAST_ROUNDS, MOST_ROUNDS = 20, 500
LEAST_KNOWN = 1e-4  # The share of rows that must have a value, for a column to be split on.
UNSEEN = -15.0  # The logit of a class that no training row has.
_LOSSES = {
    "squared": "squared_error",
    "absolute": "absolute_error",
    "logarithm": "squared_error",
    "poisson": "poisson",
    "tweedie": "poisson",
}


@dataclass(frozen=True)
class Growth:
    """How much is spent on a forest."""

    rate: float = 0.1
    leaves: int = 16
    feature_share: float = 0.5  # That each split chooses from.
    most_trees: int = 1000  # Of all outputs together. With fewer rounds, the rate is higher.
    most_cells: int = 4 * 10**7  # Rows times features times outputs. Past that, rows are sampled.


def choose_columns(x: Matrix, residuals: list[np.ndarray], most: int) -> np.ndarray:
    """Of a wide matrix, those that go best with any of the ``residuals``, a row for each of x's."""
    if x.shape[1] <= most:
        return np.arange(x.shape[1])
    means = np.ravel(x.mean(axis=0))
    spreads = np.sqrt((np.ravel((x * x).mean(axis=0)) - means**2).clip(1e-12))
    merits = np.zeros(x.shape[1])
    for each in residuals:
        centred = each - each.mean(axis=0)
        centred /= np.linalg.norm(centred, axis=0).clip(1e-12)
        merits = np.maximum(merits, np.abs(x.T @ centred).max(axis=1) / spreads)
    return np.sort(np.argsort(-merits, kind="stable")[:most])


def sample_rows(objective: Objective, width: int, growth: Growth) -> tuple[np.ndarray, np.ndarray]:
    """Those to grow the trees on, and those to stop by."""
    most = max(growth.most_cells // max(width * max(objective.width - 1, 1), 1), LEAST_ROWS)
    most_valid = min(most // 2, MOST_VALID)
    return sample(objective.rows["train"], most), sample(objective.rows["valid"], most_valid)


def grow_forest(x: np.ndarray, objective: Objective, growth: Growth, seed: int) -> Forest:
    """x has the objective's rows. The outputs are its logits."""
    offsets = np.full(objective.width, UNSEEN)
    trees: list[tuple[int, np.ndarray]] = []
    for outputs, (train, y), (valid, y_valid) in _list_problems(objective):
        if len(np.unique(y)) < 2 or not len(valid):
            offsets[outputs] = objective.prior_logits[outputs]
            continue
        model = _make_model(objective, len(train), growth, seed)
        model.fit(_flatten_blank_columns(x[train]), y, X_val=x[valid], y_val=y_valid)
        if isinstance(objective.labels, Classes) and len(outputs) == 2:
            offsets[outputs.pop(0)] = 0  # There is one logit, against the first class.
        # scikit-learn has no public form of these. The check below notices if they change.
        offsets[outputs] = vars(model)["_baseline_prediction"].ravel()
        rounds = vars(model)["_predictors"]
        own = [(k, tree.nodes) for each in rounds for k, tree in zip(outputs, each, strict=True)]
        _check_copy(_join_trees(own, offsets), outputs, model, x[valid[:20]])
        trees += own[: int(np.argmax(model.validation_score_)) * len(outputs)]
    return _join_trees(trees, offsets)


def _list_problems(objective: Objective) -> Iterator[tuple[list[int], Any, Any]]:
    """Each one's outputs, and its rows and their answers for training and for validation."""
    train, valid = objective.rows["train"], objective.rows["valid"]
    if isinstance(objective.labels, Classes):
        codes = objective.labels.codes
        valid = valid[np.isin(codes[valid], codes[train])]
        yield np.unique(codes[train]).tolist(), (train, codes[train]), (valid, codes[valid])
        return
    parts = [(rows, objective.targets(rows)) for rows in (train, valid)]
    for output in range(objective.width):
        known = [(rows, y[:, output], ~np.isnan(y[:, output])) for rows, y in parts]
        for_training, for_validation = ((rows[keep], y[keep]) for rows, y, keep in known)
        yield [output], for_training, for_validation


def _flatten_blank_columns(x: np.ndarray) -> np.ndarray:
    """In place. scikit-learn fails on a column that has no value in the sample that it bins."""
    x[:, np.isnan(x).mean(axis=0) > 1 - LEAST_KNOWN] = 0
    return x


def _make_model(objective: Objective, rows: int, growth: Growth, seed: int) -> Any:
    from sklearn import ensemble  # It takes a second to import.

    rounds = int(np.clip(growth.most_trees // objective.width, LEAST_ROUNDS, MOST_ROUNDS))
    rate = max(growth.rate, min(8 / rounds, 0.25))
    settings = {
        "learning_rate": rate,
        "max_iter": rounds,
        "max_leaf_nodes": growth.leaves,
        "min_samples_leaf": int(np.clip(rows // 200, min(max(rows // 20, 2), 10), 100)),
        "l2_regularization": 1.0,
        "max_features": growth.feature_share,
        "max_bins": 63 if growth.feature_share < 0.5 else 255,
        "early_stopping": True,
        "n_iter_no_change": round(1.5 / rate),
        "tol": 1e-4,
        "random_state": seed % 2**32,
    }
    if objective.width > MANY_OUTPUTS:  # Each has few rounds, and few rows to learn from.
        leaves = int(np.clip(rows // objective.width // ROWS_IN_LEAF, 4, growth.leaves))
        settings |= {"max_leaf_nodes": leaves, "max_bins": 31, "l2_regularization": 20.0}
        settings["learning_rate"] = 12 / rounds
    if objective.name in _LOSSES:
        return ensemble.HistGradientBoostingRegressor(loss=_LOSSES[objective.name], **settings)
    return ensemble.HistGradientBoostingClassifier(**settings)


def _join_trees(trees: list[tuple[int, np.ndarray]], offsets: np.ndarray) -> Forest:
    if not trees:
        none, nothing = np.zeros(0, np.int64), np.zeros(0)
        return Forest(offsets, none, none, none, nothing, none.reshape(0, 3), nothing)
    sizes = np.array([len(nodes) for _, nodes in trees], np.int64)
    roots = np.cumsum(sizes) - sizes
    nodes = np.concatenate([nodes for _, nodes in trees])
    left, right = (nodes[side] + roots.repeat(sizes) for side in ("left", "right"))
    is_leaf = nodes["is_leaf"] != 0
    values, left_share = nodes["value"].copy(), nodes["count"][left] / nodes["count"]
    for depth in range(int(nodes["depth"].max()), -1, -1):
        at = np.flatnonzero(~is_leaf & (nodes["depth"] == depth))
        values[at] = values[right[at]] + left_share[at] * (values[left[at]] - values[right[at]])
    return Forest(
        offsets=offsets,
        roots=roots,
        outputs=np.array([output for output, _ in trees], np.int64),
        features=np.where(is_leaf, LEAF, nodes["feature_idx"]).astype(np.int64),
        thresholds=nodes["num_threshold"].copy(),
        children=np.stack([left, right, np.where(nodes["missing_go_to_left"], left, right)], 1),
        values=values,
    )


def _check_copy(forest: Forest, outputs: list[int], model: Any, x: np.ndarray) -> None:
    wanted = getattr(model, "decision_function", model.predict)(x).reshape(len(x), -1)
    wanted = np.log(wanted) if model.loss == "poisson" else wanted
    if not np.allclose(forest(x)[:, outputs], wanted, atol=1e-3):
        raise GcnkitError(
            "This version of scikit-learn keeps its trees in a form that gcnkit can't copy.\n"
            "Upgrade gcnkit."
        )
