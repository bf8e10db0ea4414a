"""Boosted trees, grown by scikit-learn and kept as a `Forest`."""

from typing import Any

import numpy as np
import torch

from gcnkit.data.records.labels import Classes
from gcnkit.data.splits.parts import sample
from gcnkit.errors import GcnkitError
from gcnkit.nn.models.forest import LEAF, Forest
from gcnkit.objectives import Objective
from gcnkit.objectives.regression import MedianRegression, Regression

MOST_CELLS = 4 * 10**7  # Training rows times features times outputs. Past that, rows are sampled.
LEAST_ROWS, MOST_VALID = 2000, 20_000
MOST_OUTPUTS = 30  # Each has trees of its own.
UNSEEN = -15.0  # The logit of a class that no training row has.


def grow_forest(x: np.ndarray, objective: Objective, seed: int) -> Forest | None:
    """Its outputs are the objective's logits. It stops early on the validation rows."""
    if objective.width > MOST_OUTPUTS or not x.shape[1]:
        return None
    most = max(MOST_CELLS // (x.shape[1] * max(objective.width - 1, 1)), LEAST_ROWS)
    rows = [sample(objective.rows["train"], most), sample(objective.rows["valid"], MOST_VALID)]
    targets = [objective.targets(some) for some in rows]
    offsets = np.zeros(objective.width)
    trees: list[tuple[int, np.ndarray]] = []
    if isinstance(objective.labels, Classes):
        offsets[:] = UNSEEN
        codes = [some.argmax(axis=1) for some in targets]
        is_seen = np.isin(codes[1], codes[0])
        groups = [(None, rows[0], codes[0], rows[1][is_seen], codes[1][is_seen])]
    else:
        groups = []
        for output in range(objective.width):
            train, valid = (~np.isnan(some[:, output]) for some in targets)
            known = (
                rows[0][train],
                targets[0][train, output],
                rows[1][valid],
                targets[1][valid, output],
            )
            groups.append((output, *known))  # type: ignore[arg-type]
    for fixed, train, y, valid, y_valid in groups:
        if len(np.unique(y)) < 2 or not len(valid):
            return None
        model = _make_model(objective, len(train), seed)
        model.fit(x[train], y, X_val=x[valid], y_val=y_valid)
        outputs = [fixed] if fixed is not None else model.classes_.tolist()
        if fixed is None and len(outputs) == 2:  # One logit, against the first class.
            offsets[outputs.pop(0)] = 0
        # scikit-learn has no public form of these. The check below notices if they change.
        offsets[outputs] = vars(model)["_baseline_prediction"].ravel()
        rounds = vars(model)["_predictors"]
        own = [(k, tree.nodes) for each in rounds for k, tree in zip(outputs, each, strict=True)]
        _check_copy(_join_trees(own, offsets), outputs, model, x[valid[:100]])
        best = int(np.argmax(model.validation_score_))
        trees += own[: best * len(outputs)]
    return _join_trees(trees, offsets)


def _make_model(objective: Objective, rows: int, seed: int) -> Any:
    from sklearn import ensemble  # It takes a second to import.

    settings = {
        "learning_rate": 0.05,
        "max_iter": 500,
        "max_leaf_nodes": 8,
        "min_samples_leaf": int(np.clip(rows // 50, 2, 100)),
        "max_features": 0.1,
        "max_bins": 63,
        "early_stopping": True,
        "n_iter_no_change": 30,
        "random_state": seed % 2**32,
    }
    if not isinstance(objective, Regression):
        return ensemble.HistGradientBoostingClassifier(**settings)
    loss = "absolute_error" if isinstance(objective, MedianRegression) else "squared_error"
    return ensemble.HistGradientBoostingRegressor(loss=loss, **settings)


def _join_trees(trees: list[tuple[int, np.ndarray]], offsets: np.ndarray) -> Forest:
    if not trees:
        return Forest(offsets=offsets)
    sizes = np.array([len(nodes) for _, nodes in trees])
    roots = np.cumsum(sizes) - sizes
    nodes = np.concatenate([nodes for _, nodes in trees])
    return Forest(
        roots=roots,
        outputs=[output for output, _ in trees],
        features=np.where(nodes["is_leaf"], LEAF, nodes["feature_idx"]),
        thresholds=nodes["num_threshold"].copy(),
        left=nodes["left"] + roots.repeat(sizes),
        right=nodes["right"] + roots.repeat(sizes),
        blank_goes_left=nodes["missing_go_to_left"] != 0,
        values=nodes["value"].copy(),
        offsets=offsets,
    )


def _check_copy(forest: Forest, outputs: list[int], model: Any, x: np.ndarray) -> None:
    wanted = getattr(model, "decision_function", model.predict)(x).reshape(len(x), -1)
    if not np.allclose(forest(torch.from_numpy(x))[:, outputs].numpy(), wanted, atol=1e-3):
        raise GcnkitError(
            "This version of scikit-learn keeps its trees in a form that gcnkit can't copy.\n"
            "Upgrade gcnkit."
        )
