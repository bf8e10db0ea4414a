"""For each kind of label: the loss, an epoch's scores, and the predictions."""

from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import Quantities
from gcnkit.data.splits.parts import TRAIN
from gcnkit.errors import InputError, quote
from gcnkit.objectives.base import LabelStatistics, Objective
from gcnkit.objectives.classification import Classification, LinkPrediction, MultiLabel
from gcnkit.objectives.regression import LOSSES, Loss, choose_loss

__all__ = ["OBJECTIVES", "LabelStatistics", "Loss", "Objective", "objective_for"]

OBJECTIVES: dict[str, type[Objective]] = {
    **{kind.name: kind for kind in (Classification, MultiLabel, LinkPrediction)},
    **LOSSES,
}


def objective_for(
    examples: Examples, loss: Loss | None = None, prefers_medians: bool = False
) -> Objective:
    """Of examples that are labelled and split. A quantity's loss follows from its values."""
    labels, split = examples.label, examples.split
    assert labels is not None and split is not None
    if not isinstance(labels, Quantities):
        if loss is not None:
            raise InputError("--loss is for a quantity.\nLeave it out, or pass --task regress.")
        return OBJECTIVES[labels.task](labels, split)
    if loss is not None and loss not in LOSSES:
        raise InputError(f"--loss is {quote(loss)}. Use one of {', '.join(LOSSES)}.")
    training = labels.values[labels.known & (split == TRAIN)]
    return LOSSES[loss or choose_loss(training, prefers_medians)](labels, split)
