"""Tasks: for each kind of label, the loss, an epoch's scores, and the answers."""

import numpy as np

from gcnkit.data.labels import Labels
from gcnkit.training.tasks.base import Task
from gcnkit.training.tasks.classification import Classification, Linking, MultiLabel
from gcnkit.training.tasks.regression import Regression

__all__ = ["Task", "task_for"]

_TASKS: dict[str, type[Task]] = {
    "classify": Classification,
    "multilabel": MultiLabel,
    "link": Linking,
    "regress": Regression,
}


def task_for(labels: Labels, split: np.ndarray) -> Task:
    return _TASKS[labels.task](labels, split)
