"""The verdict: what the scores mean, in a few plain sentences."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gcnkit.data.database.moments import format_duration, format_moments
from gcnkit.data.datasets import DatabaseDataset
from gcnkit.data.features.encoder import Encoded
from gcnkit.errors import pluralise, quote, quote_all
from gcnkit.inference.predictor import Predictor
from gcnkit.metrics.scores import ERRORS, NAMES, orient_score
from gcnkit.objectives.regression import LOSSES

BASELINES = {
    "majority": "the majority answer",
    "mean": "the mean",
    "features_only": "features alone",
    "label_propagation": "graph alone",
    "common_neighbours": "common neighbours",
    "last_label": "its last label",
    "last_value": "its last value",
    "resource_allocation": "resource allocation",
    "popularity": "popularity",
    "trees": "trees on features",
    "trees_on_aggregates": "trees on the aggregates",
}
WITHOUT_GRAPH = {"features_only": "a neural network", "trees": "boosted trees"}
SUMMARIES = {
    "graph": "each graph's size and its nodes' mean features",
    "signal": "the nodes' values",
    "example": "the entity's own columns",
    "clip": "each joint's mean and spread",
}
FEWEST = 30  # The bootstrap can't be trusted with fewer rows.


def describe_summary(unit: str) -> str:
    """What the baseline without edges knows of an example that is no node."""
    return SUMMARIES.get(unit, f"a summary of each {unit}")


def figure(key: str, value: float) -> str:
    if key in ("accuracy", "hits_at_k", "recall_at_10"):
        return f"{value:.1%}"
    if key not in ERRORS:
        return f"{value:.3f}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def verdict(
    metrics: dict[str, Any],
    encoded: Encoded,
    predictor: Predictor,
    folds_use_edges: list[bool],
    threshold: float | None,
) -> list[str]:
    """``threshold`` is the positive class's: the user's, or else the one that training chose."""
    held = metrics["held_out"]
    key = held["score"]
    part = held["part"]
    unit = held["unit"]
    score, (low, high) = metrics[part][key], held["interval"][key]
    whose = "Test" if part == "test" else "Validation"
    whose = f"Cross-validated ({len(metrics['folds'])} folds)" if "folds" in metrics else whose
    count, counted = held["rows"], unit
    if key == "recall_at_10":  # The pairs without a link have no part in it.
        count, counted = round(count * held["link_share"]), "link"
    lines = [
        f"{whose} {NAMES[key]} is {figure(key, score)}, on {pluralise(count, counted)}. "
        f"Its 95% interval is {figure(key, low)} to {figure(key, high)}."
    ]
    if part != "test":
        lines.append("There are no test rows. The model was chosen by these, so they flatter it.")
    if leaks := encoded.leaks:
        lines.append(f"Don't trust this score: the label is given away by {quote_all(leaks)}.")
    if encoded.overwritten:
        lines.append(
            f"It is too good if {quote_all(encoded.overwritten)} changed after their rows were "
            "made, as they seem to have. If so, train again with --ignore."
        )
    if metrics["training"]["interrupted"]:
        lines.append("Training was interrupted. This is the best model up to then.")
    elif count < FEWEST:
        lines.append(f"That is too few {counted}s to tell whether the model beats its baselines.")
    elif unit == "pair":
        lines += _link_comparisons(metrics)
    else:
        lines += _comparisons(metrics, key, any(folds_use_edges or [predictor.uses_edges]))
    lines += _unlike_the_folds(predictor.uses_edges, folds_use_edges)
    lines += _about_time(metrics["time"], unit) if "time" in metrics else []
    if missed := [name for name, recall in held.get("recall", {}).items() if recall == 0]:
        lines.append(f"The model finds no {unit} of {quote_all(missed)}.")
    if key in (without := metrics.get("replace", {}).get("scores", {})):
        lacks = " and ".join(metrics["replace"]["lacks"])
        lines.append(
            f"On another graph (--replace), it lacks its {lacks}. "
            f"Without them it scores {figure(key, without[key])}."
        )
    if "loss" in metrics and (meaning := LOSSES[metrics["loss"]].meaning):
        lines.append(meaning)
    if threshold is not None:
        lines.append(_about_threshold(threshold, held["positive"]))
    elif predictor.postprocessing.calibration.rare_boost:
        lines.append("To find more of the rare classes, they are predicted at a lower probability.")
    return lines


def describe_examples(dataset: DatabaseDataset, held: np.ndarray) -> list[str]:
    """When the held-out examples are, and what classes that gcnkit made stand for."""
    if dataset.examples.time is None:
        return []
    moments, database = dataset.moments[held], dataset.database
    ends = format_moments(np.array([moments.min(), moments.max()]), database)
    first, last = (str(end).removesuffix(" 00:00:00") for end in ends)
    when = f"as of {first}" if first == last else f"from {first} to {last}"
    lines = [f"The scored examples are {when}."]
    kind, _, events = (dataset.future or "").partition(":")
    if kind == "any" and dataset.horizon:
        horizon = format_duration(dataset.horizon, database.has_dates)
        lines.append(f'"1" has {events} in the next {horizon}, and "0" has none.')
    return [" ".join(lines)]


def _about_threshold(threshold: float, positive: dict[str, Any]) -> str:
    shares = [
        f"{key} {positive[key]:.1%} ({low:.1%} to {high:.1%})"
        for key, (low, high) in positive["interval"].items()
    ]
    result = f", which gives {' and '.join(shares)}" if shares else ""
    return (
        f"{quote(positive['class'])} is predicted from a probability of {threshold:.3g} on{result}."
    )


def _find_best(metrics: dict[str, Any], names: Iterable[str]) -> str | None:
    """Of these baselines, on the held-out rows."""
    key, found = metrics["held_out"]["score"], metrics["baselines"]
    scored = [name for name in names if key in found.get(name, {})]
    return max(scored, key=lambda name: orient_score(key, found[name][key]), default=None)


def _unlike_the_folds(uses_edges: bool, folds_use_edges: list[bool]) -> list[str]:
    if not (others := sum(fold != uses_edges for fold in folds_use_edges)):
        return []
    saved, theirs = "uses the graph", "used the features alone"
    if not uses_edges:
        saved, theirs = "uses the features alone", "used the graph"
    return [
        f"The saved model differs from the folds': it {saved}, where {others} of "
        f"{len(folds_use_edges)} folds {theirs}. So these scores may not hold for it."
    ]


def _about_time(time: dict[str, Any], unit: str) -> list[str]:
    if unit == "example":
        return ["No example depends on a row that is later than its own time."]
    column = quote(time["column"]) if time["column"] else "date"
    if not time["transductive"]:
        return [f"No node hears from one with a later {column}."]
    return [
        f"This score is transductive: nodes also hear from those with a later {column}. The newest "
        "have none to hear from, and may score worse."
    ]


def _comparisons(metrics: dict[str, Any], key: str, uses_edges: bool) -> list[str]:
    gains = metrics["held_out"]["gain"]
    theirs = {name: figure(key, s[key]) for name, s in metrics["baselines"].items() if key in s}
    constant = next(iter(gains))
    rival = _find_best(metrics, WITHOUT_GRAPH)
    alone = theirs.get(rival or "")
    spread = theirs.get("label_propagation")
    defeat = []
    if spread and gains["label_propagation"][1] < 0:
        defeat = [f"The model is worse than label propagation, which scores {spread}."]
    guess = f"{BASELINES[constant]}, which scores {theirs[constant]}"
    if gains[constant][1] < 0:
        return [f"The model is worse than {guess}.", *defeat]
    if gains[constant][0] <= 0:
        cause = defeat or ["The graph doesn't help clearly, and nor do the features."]
        return [f"The model is not clearly better than {guess}.", *cause]
    if metrics["held_out"]["unit"] == "example":
        return _database_comparisons(gains, theirs, rival)
    if not uses_edges:
        choice = "The graph doesn't help on validation, so the model uses the features alone."
        return [choice, *defeat]
    if alone is None and spread is None:
        return []
    if alone is None:
        comparison = defeat or [f"Label propagation scores {spread}."]
        return ["With no features, all comes from the graph.", *comparison]
    assert rival is not None
    low, high = gains[rival]
    effect = (
        "helps"
        if low > 0
        else "doesn't help, and does harm"
        if high < 0
        else "doesn't help clearly"
    )
    if (unit := metrics["held_out"]["unit"]) != "node":
        how = _compare(low, high)
        return [
            f"It {how} the best model without edges, {WITHOUT_GRAPH[rival]} on "
            f"{describe_summary(unit)}, which scores {alone}."
        ]
    lines = [
        f"The graph {effect}: the best model without it, {WITHOUT_GRAPH[rival]} on the features "
        f"alone, scores {alone}."
    ]
    if not defeat and gains["label_propagation"][0] <= 0:
        lines.append(f"The network adds nothing clear to label propagation, which scores {spread}.")
    return lines + defeat


def _database_comparisons(
    gains: dict[str, list[float]], theirs: dict[str, str], rival: str | None
) -> list[str]:
    baselines = {
        rival or "": "the best model on the entity's own columns",
        "last_label": "repeating the entity's last label",
        "last_value": "repeating the entity's last value",
        "trees_on_aggregates": "a model of boosted trees on the same aggregates",
    }
    return [
        f"It {_compare(*gains[name])} {words}, which scores {theirs[name]}."
        for name, words in baselines.items()
        if name in theirs
    ]


def _compare(low: float, high: float) -> str:
    """From the interval of the gain."""
    if low > 0:
        return "beats"
    return "is worse than" if high < 0 else "doesn't clearly beat"


def _link_comparisons(metrics: dict[str, Any]) -> list[str]:
    held = metrics["held_out"]
    key, rival = held["score"], _find_best(metrics, metrics["baselines"])
    assert rival is not None
    theirs = figure(key, metrics["baselines"][rival][key])
    lines = [
        "That is the share of a node's held-out links that are in its top ten of all candidates.",
        f"The model {_compare(*held['gain'][rival])} the best simple rule, {BASELINES[rival]}, "
        f"which scores {theirs}.",
    ]
    if held["interval"].get("roc_auc", [1.0])[0] <= 0.5:
        lines.append("It is not clearly better than chance.")
    return lines
