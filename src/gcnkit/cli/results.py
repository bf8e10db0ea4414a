"""The commands' results, as text for standard output."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from gcnkit.errors import counted, quoted

if TYPE_CHECKING:
    from gcnkit.data.inspection import Inspection

LISTED, RECALLED = 60, 12


def training_text(metrics: dict[str, Any], out: Path) -> str:
    from gcnkit.model.storage.folder import PREDICTIONS, REPORT
    from gcnkit.report.verdict import BASELINES

    held = metrics["held_out"]
    rows = {part: metrics[part] for part in ("train", "valid", "test")}
    rows |= {f"{held['part']}, {BASELINES[name]}": s for name, s in metrics["baselines"].items()}
    kept = (
        f"Kept epoch {metrics['best_epoch']} of {len(metrics['history'])}, the best on validation."
    )
    files = " and ".join(str(out / name) for name in (REPORT, PREDICTIONS) if (out / name).exists())
    saved = f"Saved the model to {out}." + (f" See {files}." if files else "")
    return "\n".join([kept, *_scores(rows), *_recall(held), "", *metrics["verdict"], "", saved])


def evaluation_text(found: dict[str, Any]) -> str:
    rows = {f"{found['part']}, {counted(found['rows'], found['unit'])}": found}
    for k, end in enumerate(("95% interval from", "to")):
        rows[end] = {key: ends[k] for key, ends in found["interval"].items()}
    lines = [*_scores(rows), *_recall(found)]
    if left_out := found.get("left_out"):
        lines.append(
            f"Left out, as the model was fitted to them: {counted(left_out, found['unit'])}."
        )
    return "\n".join(lines)


def explanation_text(found: dict[str, Any]) -> str:
    confidence, prediction = found["confidence"], found["prediction"]
    if confidence is None:
        answer, unit = f"{prediction:.6g}", "the prediction"
    else:
        answer, unit = f"{quoted(prediction)}, with confidence {confidence:.1%}", "its log odds"
    tables = _node_effects(found) if "neighbours" in found else _member_effects(found)
    lines = [
        f"The prediction for {quoted(found['id'])} is {answer}.",
        f"These effects take {unit} from {found['baseline']:.4g}, with nothing known, "
        f"to {found['evidence']:.4g}.",
    ]
    for titles, rows in tables.items():
        lines += ["", *_aligned([list(titles), *rows])] if rows else []
    return "\n".join(lines)


def _node_effects(found: dict[str, Any]) -> dict[tuple[str, ...], list[list[str]]]:
    sources = {
        "its own features": found["own_features"],
        "other nodes' features": found["neighbours_features"],
        "training labels": found["training_labels"],
    }
    return {
        ("Source", "effect"): [[name, f"{e:+.3g}"] for name, e in sources.items() if e],
        ("Neighbour", "effect", "hops", "label"): [
            [_bare(n["id"]), f"{n['effect']:+.3g}", str(n["hops"]), _bare(n["label"])]
            for n in found["neighbours"]
        ],
        ("Column", "effect", "of its own"): [
            [_bare(c["name"]), f"{c['effect']:+.3g}", f"{c['own']:+.3g}"] for c in found["columns"]
        ],
    }


def _member_effects(found: dict[str, Any]) -> dict[tuple[str, ...], list[list[str]]]:
    return {
        ("Node", "effect"): [[_bare(n["id"]), f"{n['effect']:+.3g}"] for n in found["nodes"]],
        ("Column", "effect"): [[_bare(c["name"]), f"{c['effect']:+.3g}"] for c in found["columns"]],
    }


def inspection_text(found: "Inspection", warned: int) -> str:
    summary, parts = found.summary, ", ".join(f"{n:,} {part}" for part, n in found.split.items())
    lines = [
        "",
        *summary.lines(),
        f"Features: {found.features:,}." + f" Split: {parts}." * bool(parts),
    ]
    total = summary.labelled
    classes = {name: f"{n:>9,} {n / total:7.1%}" for name, n in summary.classes.items()}
    tables = {"Node columns": found.columns, "Edge columns": found.edge_columns, "Classes": classes}
    for title, rows in tables.items():
        shown = [(_bare(name), text) for name, text in rows.items()]
        if (hidden := len(shown) - LISTED) > 1:
            shown[LISTED - 5 : -5] = [("...", f"{hidden:,} more, which --json lists")]
        width = max((len(name) for name, _ in shown), default=0)
        lines += (
            ["", title, *(f"  {name:{width}}  {text}" for name, text in shown)] if shown else []
        )
    return "\n".join([*lines, "", f"Warnings: {warned}, above." if warned else "No warnings."])


def _scores(rows: dict[str, dict[str, Any]]) -> list[str]:
    from gcnkit.metrics.scores import ERRORS, NAMES

    forms = {
        k: ".5g" if k in ERRORS else ".4f" for k in NAMES if any(k in s for s in rows.values())
    }
    cells = [
        [name, *(format(scores[key], form) if key in scores else "" for key, form in forms.items())]
        for name, scores in rows.items()
        if scores
    ]
    return _aligned([["", *(NAMES[key] for key in forms)], *cells])


def _recall(found: dict[str, Any]) -> list[str]:
    ranked = sorted(found.get("recall", {}).items(), key=lambda item: item[1])
    title = "Recall" if len(ranked) <= RECALLED else f"The lowest recalls of {len(ranked):,}"
    shares = ", ".join(f"{quoted(name)} {recall:.1%}" for name, recall in ranked[:RECALLED])
    return [f"{title}: {shares}."] if ranked else []


def _aligned(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    ]


def _bare(value: Any) -> str:
    return (
        "" if value is None else quoted(f"{value:.6g}" if isinstance(value, float) else value)[1:-1]
    )
