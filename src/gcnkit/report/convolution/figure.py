"""Drawing the steps of a graph convolution. Names from the data are never parsed as math."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from gcnkit.report.convolution.steps import Steps
from gcnkit.report.layout import spread_out

_INK, _NODE, _FOCUS = "#333333", "#d1e5f0", "#fddbc7"
_FORMS = {"sum": "Ã", "mean": "the mean matrix", "symmetric": "the symmetric matrix"}
_LONGEST_NAME = 14


def draw_steps(steps: Steps) -> Figure:
    longest = max(len(_short(name)) for name in (*steps.nodes, *steps.columns))
    cell = 3.3 + 0.19 * max(len(steps.nodes) - 5, 0) + 0.08 * max(longest - 5, 0)
    figure = Figure(figsize=(4 * cell, 2 * cell + 0.9), dpi=110, layout="constrained")
    graph, *panels = figure.subplots(2, 4).ravel()
    _draw_graph(graph, steps)

    nodes, columns = steps.nodes, steps.columns
    outputs = [f"h{k}" for k in range(steps.transformed.shape[1])]
    some = _part(len(columns), steps.total_columns, "columns")
    more = _part(len(outputs), steps.total_outputs, "columns")
    heatmaps = [
        (f"X\n{'scaled ' * steps.scaled}features{some}", steps.x, columns),
        ("A\neach row receives from the columns", steps.a, nodes),
        ("Ã = A + I\nwith self loops", steps.forms["sum"], nodes),
        ("D⁻¹ Ã\nthe mean matrix", steps.forms["mean"], nodes),
        (
            r"$\mathregular{D^{-1/2}}$ Ã $\mathregular{D^{-1/2}}$" "\nthe symmetric matrix",
            steps.forms["symmetric"],
            nodes,
        ),
        (f"Â X\naggregated by {_FORMS[steps.normalization]}", steps.aggregated, columns),
        (f"Â X W + b\ntransformed{more}", steps.transformed, outputs),
    ]
    for axes, (title, values, names) in zip(panels, heatmaps, strict=True):
        axes.set_title(title, fontsize=11)
        _draw_heatmap(axes, values, nodes, names)
    figure.suptitle(_heading(steps), fontsize=13, parse_math=False)
    return figure


def _heading(steps: Steps) -> str:
    if steps.focus is None:
        return "One graph convolution, step by step"
    shown = len(steps.nodes) - 1
    some = (
        f"{shown} of its {shown + steps.hidden_neighbours:,}" if steps.hidden_neighbours else "its"
    )
    return (
        f"One graph convolution at node {_short(steps.nodes[steps.focus])} and {some} neighbours"
        f"\nDegrees and sums come from all {steps.total_nodes:,} nodes, so they include nodes that "
        "aren't shown."
    )


def _draw_heatmap(axes: Axes, values: np.ndarray, rows: list[str], columns: list[str]) -> None:
    # Blue is positive and red negative. Each panel has its own scale, so cells show their values.
    limit = 1.25 * (np.abs(values).max() or 1)
    axes.imshow(values, colormaps["RdBu"], vmin=-limit, vmax=limit)
    size = 9 if max(values.shape) <= 7 else 8
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if abs(value) > 0.58 * limit else _INK if value else "#999999"
        axes.text(column, row, _number(value), ha="center", va="center", color=colour, size=size)

    names = [_short(name) for name in columns]
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    style = slanted if max(map(len, names)) > 3 else {}
    axes.set_xticks(range(len(columns)), names, size=9, parse_math=False, **style)
    axes.set_yticks(range(len(rows)), [_short(name) for name in rows], size=9, parse_math=False)
    axes.set_xticks(np.arange(len(columns)) + 0.5, minor=True)
    axes.set_yticks(np.arange(len(rows)) + 0.5, minor=True)
    axes.grid(which="minor", color="white", linewidth=1.5)
    axes.tick_params(which="both", length=0)
    axes.spines[:].set_visible(False)
    axes.set_anchor("N")


def _draw_graph(axes: Axes, steps: Steps) -> None:
    places = spread_out(steps.a, least_gap=0.55)
    names = [_short(name) for name in steps.nodes]
    line: dict[str, Any] = {"color": _INK, "shrinkA": 14, "shrinkB": 14, "mutation_scale": 13}
    for receiver, sender in zip(*np.nonzero(steps.a), strict=True):
        if receiver == sender:
            x, y = places[sender]
            axes.scatter(x + 0.14, y + 0.1, s=300, c="none", edgecolors=_INK, linewidths=1)
        elif steps.directed or sender < receiver:
            style = "-|>" if steps.directed else "-"
            axes.add_patch(
                FancyArrowPatch(places[sender], places[receiver], arrowstyle=style, **line)
            )
    colours = [_FOCUS if k == steps.focus else _NODE for k in range(len(places))]
    axes.scatter(places[:, 0], places[:, 1], s=760, c=colours, edgecolors=_INK, zorder=2)

    inside = max(map(len, names)) <= 5
    backing = (
        None if inside else {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    )
    text: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False, "bbox": backing}
    for name, (x, y) in zip(names, places, strict=True):
        shift = 0, 0 if inside else 23 if y > 0.1 else -23  # Away from the edges in the middle.
        size = 8 if inside and len(name) > 3 else 9
        axes.annotate(name, (x, y), shift, textcoords="offset points", size=size, **text)
    axes.set(xlim=(-1.35, 1.35), ylim=(-1.35, 1.35), aspect="equal", anchor="N")
    axes.set_title("The graph\n", fontsize=11)
    axes.set_axis_off()


def _number(value: float) -> str:
    if value == 0 or 0.005 <= abs(value) < 1e4:
        decimals = 2 if abs(value) < 10 else 1 if abs(value) < 100 else 0
        return f"{round(value, decimals) + 0:g}"
    return (
        f"{value:.{int(abs(value) > 1)}e}".replace(".0e", "e")
        .replace("e-0", "e-")
        .replace("e+0", "e")
    )


def _short(name: str) -> str:
    name = "".join(c if c.isprintable() else " " for c in name)
    return name if len(name) <= _LONGEST_NAME else f"{name[:6]}…{name[7 - _LONGEST_NAME :]}"


def _part(shown: int, total: int, what: str) -> str:
    return f", {shown} of {total:,} {what}" if shown < total else ""
