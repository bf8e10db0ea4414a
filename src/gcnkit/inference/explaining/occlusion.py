"""What drove a prediction for a database's example, by table, by column and by window.

A group's effect is how far the evidence falls when its inputs alone are set to their usual values.
That works through the trees too, which have no gradient. The effects need not add up.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from gcnkit.data.relational.meanings import Meaning
from gcnkit.inference.kinds.database import DatabaseInference
from gcnkit.inference.predictor import Predictor

_GROUPINGS: dict[str, Callable[[Meaning], str]] = {
    "tables": lambda meaning: " > ".join(meaning.route),
    "columns": lambda meaning: meaning.column_name,
    "windows": lambda meaning: meaning.window,
}


def explain_example(inference: DatabaseInference, predictor: Predictor, top: int) -> dict[str, Any]:
    """Of the data set's first example."""
    objective = inference.objective
    calibration = predictor.postprocessing.calibration
    network: Any = predictor.network
    meanings = inference.list_input_meanings()
    groups = [
        (kind, name)
        for kind, name_of in _GROUPINGS.items()
        for name in dict.fromkeys(name_of(meaning) for some in meanings for meaning in some)
    ]
    # A copy of the example for each group, one in which all is usual, and one as it is.
    aggregates, events = inference.gather(np.zeros(len(groups) + 2, np.int64))
    inputs = [aggregates, *(some.features for some in events)]
    squashes = [network.squash, *network.event_squashes]
    for x, squash, own in zip(inputs, squashes, meanings, strict=True):
        hidden = [[_GROUPINGS[kind](meaning) == name for meaning in own] for kind, name in groups]
        is_usual = torch.tensor([*hidden, [True] * len(own), [False] * len(own)], dtype=torch.bool)
        is_usual = is_usual.to(x.device).repeat_interleave(len(x) // len(is_usual), dim=0)
        x.copy_(torch.where(is_usual, squash.centre.to(x.device), x))
    logits = inference.logits_of_inputs(predictor, aggregates, events)
    predictions = objective.predictions(logits[-1:], calibration)
    calibrated = torch.from_numpy(calibration(logits))
    *without, baseline, evidence = (
        objective.evidence(row, predictions.chosen[0]).item() for row in calibrated
    )
    confidence = float(predictions.confidence[0])
    found: dict[str, Any] = {
        "prediction": objective.labels.spell(predictions.chosen).tolist()[0],
        "confidence": None if np.isnan(confidence) else confidence,
        "evidence": evidence,
        "baseline": baseline,
    }
    for kind in _GROUPINGS:
        effects: list[dict[str, Any]] = [
            {"name": name, "effect": evidence - rest}
            for (own_kind, name), rest in zip(groups, without, strict=True)
            if own_kind == kind and abs(evidence - rest) > 1e-6
        ]
        found[kind] = sorted(effects, key=lambda each: -abs(each["effect"]))[:top]
    return found
