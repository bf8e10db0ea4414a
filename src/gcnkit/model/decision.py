"""Turning probabilities into a decision: which class is sought, and from what probability on."""

import logging
from dataclasses import dataclass, replace

from gcnkit.data.records.labels import Links, Quantities
from gcnkit.errors import InputError, check_number, quote, quote_all, warn
from gcnkit.metrics.thresholds import Thresholds
from gcnkit.model.state import State
from gcnkit.objectives import Objective

log = logging.getLogger(__name__)

FEWEST = 20  # Validation rows above a threshold, for its precision to be believed.


@dataclass(frozen=True, kw_only=True)
class Decision:
    positive: str | int | None = None
    threshold: float | None = None
    min_precision: float | None = None
    min_recall: float | None = None

    def __post_init__(self) -> None:
        if len(self._rules) > 1:
            flags = " and ".join(f"--{flag}" for flag in self._rules)
            raise InputError(f"{flags} would each set the threshold.\nPass one of them.")
        for flag, value in self._rules.items():
            check_number(flag, value, 0.0, 1.0)

    @property
    def is_asked(self) -> bool:
        return self.positive is not None or bool(self._rules)

    def mark_positive(self, objective: Objective) -> Objective:
        """The objective with the class that is sought."""
        labels = objective.labels
        if self.is_asked and isinstance(labels, Quantities | Links):
            what = "links" if isinstance(labels, Links) else "a quantity"
            raise InputError(
                f"--{next(iter(self._rules), 'positive')} is for classes, but the model predicts "
                f"{what}.\nLeave it out."
            )
        if self.positive is None:
            return objective
        names, wanted = labels.names[: objective.width], str(self.positive)
        alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
        if wanted not in names and len(alike) != 1:
            raise InputError(f"--positive is {quote(wanted)}.\nUse one of {quote_all(names, 12)}.")
        return objective.with_positive(names.index(wanted if wanted in names else alike[0]))

    def apply(self, state: State, must_reach: bool = True) -> State:
        """Without ``must_reach``, a precision that is out of reach gives way to the highest."""
        if not self.is_asked:
            return state
        objective = self.mark_positive(state.objective)
        calibration = state.predictor.postprocessing.calibration
        threshold = (
            calibration.threshold if objective.positive == state.objective.positive else None
        )
        if self.threshold is not None:
            threshold = float(self.threshold)
        elif self._rules:
            threshold = self._choose_threshold(state, objective, must_reach)
        predictor = state.predictor.with_postprocessing(
            calibration=replace(calibration, threshold=threshold)
        )
        return replace(state, predictor=predictor, objective=objective)

    @property
    def _rules(self) -> dict[str, float]:
        rules = {
            "threshold": self.threshold,
            "min-precision": self.min_precision,
            "min-recall": self.min_recall,
        }
        return {flag: value for flag, value in rules.items() if value is not None}

    def _choose_threshold(self, state: State, objective: Objective, must_reach: bool) -> float:
        if not state.holds_data:
            raise InputError(
                "An exported model has no validation rows to go by.\nPass --threshold."
            )
        column, name = objective.positive, quote(objective.labels.names[objective.positive])
        values = state.stored_predictions.values[objective.rows["valid"], column]
        found = Thresholds.of(values, objective.truth("valid").matrix()[:, column])
        if not found.has_positives:
            message = f"No validation row is of {name}, so no threshold can be chosen for it."
            return _give_way(message, must_reach, 0.5)
        if self.min_recall is not None:
            place = found.find_for_recall(self.min_recall)
        elif (reaching := found.find_for_precision(self.min_precision or 0.0)) is not None:
            place = reaching
        else:
            best = found.find_for_precision(found.precision.max()) or 0
            message = (
                f"No threshold gives {name} a precision of {self.min_precision:g} on validation. "
                f"The highest is {found.precision[best]:.3g}."
            )
            return _give_way(message, must_reach, found.threshold_at(best))
        threshold = found.threshold_at(place)
        log.info(
            f"{name} is predicted from a probability of {threshold:.3g} on. On validation, that "
            f"has precision {found.precision[place]:.1%} and recall {found.recall[place]:.1%}."
        )
        if found.taken[place] < FEWEST:
            warn(f"Only {found.taken[place]} validation rows reach the threshold, so it is unsure.")
        return threshold


def _give_way(message: str, must_reach: bool, instead: float) -> float:
    if must_reach:
        raise InputError(f"{message}\nAsk for less, or pass --threshold.")
    warn(f"{message} The model is kept, with a threshold of {instead:.3g}.")
    return instead
