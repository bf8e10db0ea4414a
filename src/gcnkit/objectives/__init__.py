"""For each kind of label: the loss, an epoch's scores, and the predictions."""

from gcnkit.data.records.examples import Examples
from gcnkit.objectives.base import Objective
from gcnkit.objectives.classification import Classification, LinkPrediction, MultiLabel
from gcnkit.objectives.regression import Regression

__all__ = ["OBJECTIVES", "Objective", "objective_for"]

OBJECTIVES: dict[str, type[Objective]] = {
    "classify": Classification,
    "multilabel": MultiLabel,
    "link": LinkPrediction,
    "regress": Regression,
}


def objective_for(examples: Examples) -> Objective:
    """Of examples that are labelled and split."""
    assert examples.label is not None and examples.split is not None
    return OBJECTIVES[examples.label.task](examples.label, examples.split)
