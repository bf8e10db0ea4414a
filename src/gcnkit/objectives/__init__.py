"""Tasks: for each kind of label, the loss, an epoch's scores, and the answers."""

import numpy as np

from gcnkit.data.records.labels import Labels
from gcnkit.objectives.base import Objective
from gcnkit.objectives.classification import Classification, LinkPrediction, MultiLabel
from gcnkit.objectives.regression import Regression

__all__ = ["Objective", "objective_for"]

_OBJECTIVES: dict[str, type[Objective]] = {
    "classify": Classification,
    "multilabel": MultiLabel,
    "link": LinkPrediction,
    "regress": Regression,
}


def objective_for(labels: Labels, split: np.ndarray) -> Objective:
    return _OBJECTIVES[labels.task](labels, split)
