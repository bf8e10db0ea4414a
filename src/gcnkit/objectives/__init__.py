"""For each kind of label: the loss, an epoch's scores, and the predictions."""

import numpy as np

from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import Quantities
from gcnkit.data.splits.parts import TRAIN
from gcnkit.objectives.base import Objective
from gcnkit.objectives.classification import Classification, LinkPrediction, MultiLabel
from gcnkit.objectives.regression import MedianRegression, Regression

__all__ = ["OBJECTIVES", "Objective", "objective_for"]

OBJECTIVES: dict[str, type[Objective]] = {
    "classify": Classification,
    "multilabel": MultiLabel,
    "link": LinkPrediction,
    "regress": Regression,
}


def objective_for(examples: Examples, prefers_medians: bool = False) -> Objective:
    """Of examples that are labelled and split."""
    labels, split = examples.label, examples.split
    assert labels is not None and split is not None
    if prefers_medians and isinstance(labels, Quantities):
        _, counts = np.unique(labels.values[labels.known & (split == TRAIN)], return_counts=True)
        if 2 * counts.max() < counts.sum():  # Where most are 0, so would most medians be.
            return MedianRegression(labels, split)
    return OBJECTIVES[labels.task](labels, split)
