"""What drove a prediction for a database's example, by table, by column and by window.

A group's effect is how far the evidence falls when its inputs alone are set to their usual values.
That works through the trees too, which have no gradient. The effects need not add up.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from gcnkit.data.relational.encoder import sequence_columns
from gcnkit.data.relational.meanings import Meaning, list_meanings
from gcnkit.inference.kinds.database import TIMING, DatabaseInference
from gcnkit.inference.predictor import Predictor
from gcnkit.nn.models.relational import MOST_EVENTS

ONE_BY_ONE = f"the last {MOST_EVENTS} rows, one by one"

_GROUPINGS: dict[str, Callable[[Meaning], str]] = {
    "tables": lambda meaning: " > ".join(meaning.route),
    "columns": lambda meaning: f"{meaning.route[-1]}.{meaning.column}",
    "windows": lambda meaning: meaning.window,
}


def explain_example(inference: DatabaseInference, predictor: Predictor, top: int) -> dict[str, Any]:
    """Of the data set's first example."""
    objective = inference.objective
    calibration = predictor.postprocessing.calibration
    network = predictor.frozen_network(inference.device)
    meanings = _list_input_meanings(inference)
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
        x.copy_(torch.where(is_usual, squash.centre, x))
    logits = network(aggregates, events).cpu().numpy()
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


def _list_input_meanings(inference: DatabaseInference) -> list[list[Meaning]]:
    """Of the aggregates, and then of each sequence's events."""
    encoder, has_dates = inference.encoder, inference.dataset.database.has_dates
    meanings = [encoder.list_meanings(has_dates)]
    for history in encoder.sequences:
        way = (encoder.plan.table, *(step.table for step in history.path[:-1]))
        of_events = list_meanings(history.event, encoder.tables, has_dates)
        own = [of_events[place] for place in sequence_columns(history)]
        own += [Meaning((history.event.table,), "(age)")] * TIMING
        meanings.append([Meaning(way + m.route, m.column, ONE_BY_ONE) for m in own])
    return meanings
