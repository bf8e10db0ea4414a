"""The report's page, and its short form for a notebook."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from gcnkit.metrics.scores import NAMES
from gcnkit.report.embedding_map import Map
from gcnkit.report.schema import schema_svg
from gcnkit.report.verdict import BASELINES, describe_summary, figure


def report(
    metrics: dict[str, Any], findings: dict[str, Any], points: Map, importance: list[dict[str, Any]]
) -> str:
    from gcnkit.report import charts

    regress = metrics["task"] == "regress"
    keys = list(metrics["history"][0]["valid"])
    drawn: dict[str, Any] = {
        "curves": charts.learning_curves(metrics["history"], metrics["best_epoch"], keys[-1]),
        "map": charts.embedding(points),
        "fit": charts.predicted_against_true(*findings["fit"])
        if regress
        else charts.calibration(*findings["calibration"]),
    }
    if "roc" in findings:
        drawn["roc"] = charts.roc_curves(findings["roc"])
    elif findings["size"] == "neighbours" or len(findings["by_size"]["bands"]) > 1:
        drawn["size"] = charts.by_size(findings["by_size"], findings["size"], regress)
    if "decision" in findings:
        drawn["gains"] = charts.gains(findings["decision"]["gains"])
    if "schema" in findings:
        picture = base64.b64encode(schema_svg(findings["schema"]).encode()).decode()
        drawn["schema"] = f"data:image/svg+xml;base64,{picture}"
    if "skeleton" in findings:
        drawn["skeleton"] = charts.skeleton(findings["skeleton"])
    shown = {"charts": drawn, "map": points, "regress": regress, "importance": importance}
    return _render("report.html", metrics, findings, **shown)


def card(metrics: dict[str, Any], findings: dict[str, Any]) -> str:
    return _render("card.html", metrics, findings)


def _render(template: str, metrics: dict[str, Any], findings: dict[str, Any], **more: Any) -> str:
    held = metrics["held_out"]
    keys = [key for key in NAMES if key in metrics[held["part"]]]
    values = {"metrics": metrics, "findings": findings, "held": held, "keys": keys, **more}
    values |= {"unit": held["unit"], "units": held["unit"] + "s"}
    return _templates().get_template(template).render(values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gcnkit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        NAMES=NAMES, BASELINES=BASELINES, describe_summary=describe_summary, figure=figure
    )
    templates.filters["count"] = "{:,}".format
    templates.filters["percent"] = "{:.1%}".format
    templates.filters["shortened"] = _shorten
    templates.filters["last_part"] = lambda name: (
        Path(name).name if Path(name).is_absolute() else name
    )
    return templates


def _shorten(value: object, room: int) -> str:
    """Without its middle, since long names often differ only at the end."""
    text = str(value)
    return text if len(text) <= room else f"{text[: room // 2]}…{text[1 - room // 2 :]}"
