"""Results as the text that the commands print."""

import math
from dataclasses import fields
from typing import Any

from gcnkit.data.summary import DatabaseSummary, Summary
from gcnkit.errors import InputError, pluralise, quote
from gcnkit.metrics.scores import ERRORS, NAMES, orient_score
from gcnkit.report.schema_text import schema_text
from gcnkit.report.verdict import BASELINES

LISTED, RECALLED = 60, 12


def summarize(results: dict[str, Any]) -> str:
    """Put results into words, as the commands print them.

    Args:
        results: `Model.metrics`, or what `Model.evaluate`, `Model.explain` or `inspect` returns.

    Returns:
        The text.
    """
    formats = {
        "history": _format_training,
        "interval": _format_evaluation,
        "evidence": _format_explanation,
        "edge_columns": _format_inspection,
        "more_columns": _format_importance,
        "remains": _format_export,
    }
    for telltale, format_results in formats.items():
        if isinstance(results, dict) and telltale in results:
            return format_results(results)
    raise InputError("summarize takes Model.metrics, or what evaluate, explain or inspect returns.")


def _format_training(metrics: dict[str, Any]) -> str:
    held = metrics["held_out"]
    rows = {part: metrics[part] for part in ("train", "valid", "test")}
    rows |= {f"{held['part']}, {BASELINES[name]}": s for name, s in metrics["baselines"].items()}
    return "\n".join(
        [
            _describe_kept_epoch(metrics),
            *_format_scores(rows),
            *_format_recall(held),
            "",
            *metrics["verdict"],
        ]
    )


def _describe_kept_epoch(metrics: dict[str, Any]) -> str:
    kept, history = metrics["best_epoch"], metrics["history"]
    key = list(history[0]["valid"])[-1]
    merits = [orient_score(key, epoch["valid"].get(key, math.nan)) for epoch in history]
    is_by_loss = any(merit > merits[kept - 1] for merit in merits)
    why = "with the least loss" if is_by_loss else "the best"
    return f"Kept epoch {kept} of {len(history)}, {why} on validation."


def _format_evaluation(found: dict[str, Any]) -> str:
    rows = {f"{found['part']}, {pluralise(found['rows'], found['unit'])}": found}
    for k, end in enumerate(("95% interval from", "to")):
        rows[end] = {key: ends[k] for key, ends in found["interval"].items()}
    lines = [*_format_scores(rows), *_format_recall(found)]
    if left_out := found.get("left_out"):
        lines.append(
            f"Left out, as the model was fitted to them: {pluralise(left_out, found['unit'])}."
        )
    if drifted := found.get("drift"):
        moves = ", ".join(
            f"{quote(each['name'])} {each['distance']:.0%}" for each in drifted[:RECALLED]
        )
        lines.append(
            f"Columns that have drifted from training, by the share of rows moved: {moves}."
        )
    elif "drift" in found:
        lines.append("No column has clearly drifted from training.")
    return "\n".join(lines)


def _format_explanation(found: dict[str, Any]) -> str:
    confidence, prediction = found["confidence"], found["prediction"]
    if confidence is None:
        answer = f"{prediction:.6g}"
        unit = "the prediction"
    else:
        answer = f"{quote(prediction)}, with confidence {confidence:.1%}"
        unit = "its log odds"
    if "windows" in found:
        return _format_example_effects(found, answer, unit)
    tables = (
        _tabulate_node_effects(found) if "neighbours" in found else _tabulate_member_effects(found)
    )
    lines = [
        f"The prediction for {quote(found['id'])} is {answer}.",
        f"These effects take {unit} from {found['baseline']:.4g}, with nothing known, "
        f"to {found['evidence']:.4g}.",
    ]
    for titles, rows in tables.items():
        lines += ["", *_align_columns([list(titles), *rows])] if rows else []
    return "\n".join(lines)


def _format_export(found: dict[str, Any]) -> str:
    lines = ["It holds no id, row, edge or label of the data. What remains:"]
    lines += [f"- {line}" for line in found["remains"]]
    if left_out := found["left_out"]:
        lines.append(
            f"Left out, as few rows had them: {pluralise(left_out, 'term')}. They count as unseen."
        )
    return "\n".join(lines)


def _format_importance(found: dict[str, Any]) -> str:
    if not found["columns"]:
        return "The model has no columns: all that it knows comes from the graph."
    keys = [key for key in found["columns"][0] if key != "name"]
    rows = [
        [_format_cell(c["name"]), *(f"{c[key]:.1%}" if key in c else "" for key in keys)]
        for c in found["columns"]
    ]
    lines = ["Shuffling a column adds this much error, as a share of a constant answer's.", ""]
    lines += _align_columns([["Column", *keys], *rows])
    if more := found["more_columns"]:
        lines.append(f"And {more:,} more, which --top lists.")
    return "\n".join(lines)


def _format_example_effects(found: dict[str, Any], answer: str, unit: str) -> str:
    when = f" as of {found['time']}" if "time" in found else ""
    lines = [
        f"The prediction for {quote(found['id'])}{when} is {answer}.",
        f"With usual values, {unit} would be about {found['baseline']:.3g} and not "
        f"{found['evidence']:.3g}.",
        f"An effect is what its own values add to {unit}; + speaks for this prediction."
        if found["confidence"] is not None
        else "An effect is what its own values add to the prediction.",
        "A blank, or having no rows, counts as a value.",
    ]
    for kind, title in ("tables", "Table"), ("columns", "Column"), ("windows", "Window"):
        rows = [[_name_with_value(each), f"{each['effect']:+.3g}"] for each in found[kind]]
        if rows:
            lines += ["", *_align_columns([[title, "effect"], *rows])]
    return "\n".join(lines)


def _name_with_value(effect: dict[str, Any]) -> str:
    name = _format_cell(effect["name"])
    if "value" not in effect:
        return name
    return (
        f"{name} is blank"
        if effect["value"] is None
        else f"{name} = {_format_cell(effect['value'])}"
    )


def _tabulate_node_effects(found: dict[str, Any]) -> dict[tuple[str, ...], list[list[str]]]:
    sources = {
        "its own features": found["own_features"],
        "other nodes' features": found["neighbours_features"],
        "training labels": found["training_labels"],
    }
    return {
        ("Source", "effect"): [[name, f"{e:+.3g}"] for name, e in sources.items() if e],
        ("Neighbour", "effect", "hops", "label"): [
            [_format_cell(n["id"]), f"{n['effect']:+.3g}", str(n["hops"]), _format_cell(n["label"])]
            for n in found["neighbours"]
        ],
        ("Column", "effect", "of its own"): [
            [_format_cell(c["name"]), f"{c['effect']:+.3g}", f"{c['own']:+.3g}"]
            for c in found["columns"]
        ],
    }


def _tabulate_member_effects(found: dict[str, Any]) -> dict[tuple[str, ...], list[list[str]]]:
    return {
        ("Node", "effect"): [
            [_format_cell(n["id"]), f"{n['effect']:+.3g}"] for n in found["nodes"]
        ],
        ("Column", "effect"): [
            [_format_cell(c["name"]), f"{c['effect']:+.3g}"] for c in found["columns"]
        ],
    }


def _format_inspection(found: dict[str, Any]) -> str:
    kind = DatabaseSummary if "tables" in found else Summary
    counts = {field.name: found[field.name] for field in fields(kind) if field.name in found}
    first = next(iter(found))  # A collection starts with its count, under its own word.
    members = {} if first == "nodes" else {first: found[first]}
    summary = kind(**counts, members=members)
    parts = ", ".join(f"{n:,} {part}" for part, n in found["split"].items())
    split = f" Split: {parts}." if parts else ""
    lines = summary.lines()
    if found["features"] or "tables" not in found:
        lines.append(f"Features: {found['features']:,}.{split}")
    if "tables" in found:
        lines += ["", schema_text(found)]
    total = summary.labelled
    classes = {name: f"{n:>9,} {n / total:7.1%}" for name, n in summary.classes.items()}
    tables = {
        "Columns" if "tables" in found else "Node columns": found["columns"],
        "Edge columns": found["edge_columns"],
        "Classes": classes,
    }
    for title, rows in tables.items():
        shown = [(_format_cell(name), text) for name, text in rows.items()]
        if (hidden := len(shown) - LISTED) > 1:
            shown[LISTED - 5 : -5] = [("...", f"{hidden:,} more, which --json lists")]
        width = max((len(name) for name, _ in shown), default=0)
        if shown:
            lines += ["", title, *(f"  {name:{width}}  {text}" for name, text in shown)]
    warned = len(found["warnings"])
    return "\n".join(
        [*lines, "", f"Warnings: {warned}, on standard error." if warned else "No warnings."]
    )


def _format_scores(rows: dict[str, dict[str, Any]]) -> list[str]:
    forms = {
        k: ".5g" if k in ERRORS else ".4f" for k in NAMES if any(k in s for s in rows.values())
    }
    cells = [
        [name, *(format(scores[key], form) if key in scores else "" for key, form in forms.items())]
        for name, scores in rows.items()
        if scores
    ]
    return _align_columns([["", *(NAMES[key] for key in forms)], *cells])


def _format_recall(found: dict[str, Any]) -> list[str]:
    ranked = sorted(found.get("recall", {}).items(), key=lambda item: item[1])
    title = "Recall" if len(ranked) <= RECALLED else f"The lowest recalls of {len(ranked):,}"
    shares = ", ".join(f"{quote(name)} {recall:.1%}" for name, recall in ranked[:RECALLED])
    return [f"{title}: {shares}."] if ranked else []


def _align_columns(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    ]


def _format_cell(value: Any) -> str:
    return (
        "" if value is None else quote(f"{value:.6g}" if isinstance(value, float) else value)[1:-1]
    )
