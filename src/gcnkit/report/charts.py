"""The report's charts. Users' text stays out of them, and stands beside them in the page."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gcnkit.data.records.labels import Classes, Flags
from gcnkit.metrics.scores import ERRORS, NAMES
from gcnkit.report.embedding_map import Map
from gcnkit.report.verdict import BASELINES, figure

BLUE, ORANGE, GREEN, GREY, PALE = "#1f66b0", "#d9730d", "#2a9d6f", "#6b7280", "#cfd4db"
PALETTE = [
    to_hex(colormaps["tab20"](k)) for k in (*range(0, 20, 2), *range(1, 20, 2)) if k not in (14, 15)
]
WIDE_RANGE = 10  # Values up to so many medians are drawn on a linear scale.
SHAPES = {"o": "●", "^": "▲", "s": "■"}


@dataclass
class Chart:
    source: str = ""  # An address that holds the picture itself.
    legend: tuple[tuple[str, str, str], ...] = ()  # Each entry's name, colour and sign.


@contextmanager
def _drawing(chart: Chart, x: str, y: str, height: float = 3.1) -> Iterator[Axes]:
    sheet = Figure(figsize=(4.6, height))
    margins = (0.19, 0.55 / height, 0.76, 1 - 0.75 / height) if x else (0.01, 0.01, 0.98, 0.98)
    axes = sheet.add_axes(margins, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8eaee")
    axes.set_axisbelow(True)
    yield axes
    sheet.savefig(picture := io.BytesIO(), format="svg", metadata={"Date": None})
    chart.source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"


def learning_curves(history: list[dict[str, Any]], best: int, key: str) -> list[Chart]:
    epochs = [epoch["epoch"] for epoch in history]
    dot = "o" if len(history) < 15 else ""
    with _drawing(scores := Chart(), "epoch", NAMES[key]) as axes:
        parts = {"train": GREY, "valid": BLUE, "test": ORANGE}
        parts = {part: colour for part, colour in parts.items() if key in history[0][part]}
        for part, colour in parts.items():
            axes.plot(epochs, [e[part].get(key) for e in history], color=colour, lw=1.3, marker=dot)
        scores.legend = tuple((part, colour, "━") for part, colour in parts.items())
        if key in ERRORS:  # The first epochs' errors can be large enough to flatten the rest.
            usual = np.median([[e[part][key] for part in parts] for e in history], axis=0).max()
            axes.set_ylim(0, min(axes.get_ylim()[1], 3 * usual) or None)
        _mark_epoch(axes, best)
    with _drawing(loss := Chart(), "epoch", "training loss") as axes:
        axes.plot(epochs, [epoch["loss"] for epoch in history], color=GREY, lw=1.3, marker=dot)
        axes.set_ylim(bottom=0)
        _mark_epoch(axes, best)
    return [scores, loss]


def _mark_epoch(axes: Axes, epoch: int) -> None:
    axes.axvline(epoch, color="black", lw=0.8, ls="--")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def calibration(counts: list[int], said: list[float], right: list[float]) -> Chart:
    with _drawing(chart := Chart(), "confidence", "share that is right") as axes:
        areas = 8 + 250 * np.array(counts) / max(counts)
        axes.scatter(said, right, areas, color=BLUE, alpha=0.8, clip_on=False, zorder=3)
        _unit_square(axes)
    return chart


def _unit_square(axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls="--")
    axes.set(xlim=(0, 1.01), ylim=(0, 1.01))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))


def predicted_against_true(truth: list[float], predicted: list[float]) -> Chart:
    with _drawing(chart := Chart(), "true value", "prediction") as axes:
        axes.scatter(truth, predicted, 9, color=BLUE, alpha=0.5, linewidths=0)
        axes.plot(*[[min(truth), max(truth)]] * 2, color=GREY, lw=0.8, ls="--")
        if min(*truth, *predicted) > 0 and max(truth) > WIDE_RANGE * np.median(truth):
            axes.set(xscale="log", yscale="log")
        else:
            axes.ticklabel_format(scilimits=(-3, 5))
            axes.locator_params(nbins=6)
    return chart


def roc_curves(curves: dict[str, list[list[float]]]) -> Chart:
    return _draw_shares(curves, "share of non-edges taken for links", "share of links found")


def gains(curves: dict[str, list[list[float]]]) -> Chart:
    return _draw_shares(
        curves, "share of the rows taken, likeliest first", "share of the class found"
    )


def _draw_shares(curves: dict[str, list[list[float]]], x: str, y: str) -> Chart:
    colours = dict(zip(curves, (BLUE, GREEN, ORANGE, GREY, PALE), strict=False))
    chart = Chart(legend=tuple((BASELINES.get(n, n), colour, "━") for n, colour in colours.items()))
    with _drawing(chart, x, y) as axes:
        for name, colour in reversed(colours.items()):
            axes.plot(*curves[name], color=colour, lw=1.5, clip_on=False)
        _unit_square(axes)
    return chart


def skeleton(found: dict[str, Any]) -> Chart:
    """Bones are coloured by their importance. Joints carry their places in the page's list."""
    points = np.array(found["points"])
    source, target, weight = np.array(found["bones"]).T
    low = weight.min()
    high = weight.max()
    shares = (weight - low) / max(high - low, 1e-6)
    colours = colormaps["plasma_r"]
    with _drawing(chart := Chart(), "", "", height=4.6) as axes:
        axes.set_axis_off()
        axes.set_aspect("equal", "datalim")
        axes.margins(0.06)
        for a, b, share in zip(source.astype(int), target.astype(int), shares, strict=True):
            axes.plot(*points[[a, b]].T, color=colours(0.1 + 0.9 * share), lw=2 + 5 * share)
        axes.scatter(points[:, 0], points[:, 1], 130, "white", edgecolors=GREY, zorder=3)
        for (x, y), mark in zip(points, found["marks"], strict=True):
            axes.text(x, y, str(mark), size=7, ha="center", va="center_baseline", zorder=4)
    steps = {f"{low + q * (high - low):.2f}": q for q in np.linspace(0, 1, 4)}
    chart.legend = tuple((text, to_hex(colours(0.1 + 0.9 * q)), "━") for text, q in steps.items())
    return chart


def by_size(found: dict[str, Any], size: str, is_error: bool) -> Chart:
    names = [str(low) if low == high else f"{low}\N{EN DASH}{high}" for low, high in found["bands"]]
    names[-1] = names[-1] if len(names) < 4 else f"{found['bands'][-1][0]}+"
    colours = {"model": BLUE, "features_only": ORANGE, "label_propagation": GREEN}
    shown = {name: colour for name, colour in colours.items() if name in found["series"]}
    chart = Chart(legend=tuple((BASELINES.get(n, n), colour, "━") for n, colour in shown.items()))
    with _drawing(chart, size, "mean absolute error" if is_error else "accuracy") as axes:
        for name, colour in reversed(shown.items()):
            axes.plot(names, found["series"][name], color=colour, marker="o", ms=4, clip_on=False)
        axes.tick_params("x", labelsize=8 if len(names) > 6 else 10)
        axes.set_ylim(0, None if is_error else 1)
        if is_error:
            axes.ticklabel_format(axis="y", scilimits=(-3, 5))
        else:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    return chart


def embedding(found: Map) -> Chart:
    labels, (x, y) = found.labels, found.points.T
    with _drawing(chart := Chart(), "", "", height=3.6) as axes:
        axes.set_axis_off()
        if not isinstance(labels, Classes | Flags):
            ranks = np.sort(labels.values).searchsorted(labels.values)
            axes.scatter(x, y, 12, ranks, cmap="viridis", linewidths=0)
            steps = {figure("mae", np.quantile(labels.values, q)): q for q in np.linspace(0, 1, 5)}
            chart.legend = tuple(
                (n, to_hex(colormaps["viridis"](q)), "●") for n, q in steps.items()
            )
        else:
            kinds, groups, sizes = np.unique(
                labels.spell(), return_inverse=True, return_counts=True
            )
            room = len(PALETTE) * len(SHAPES) if isinstance(labels, Classes) else 10
            shown = np.sort(np.argsort(-sizes, kind="stable")[:room])
            if (rest := ~np.isin(groups, shown)).any():
                axes.scatter(x[rest], y[rest], 12, color=PALE, linewidths=0)
            for k, group in enumerate(shown):
                shape = list(SHAPES)[k // len(PALETTE)]
                colour = PALETTE[k % len(PALETTE)]
                here, order = groups == group, 2 - sizes[group] / len(x)  # Rare ones lie on top.
                axes.scatter(x[here], y[here], 12, colour, marker=shape, linewidths=0, zorder=order)
                chart.legend += ((str(kinds[group]) or "none", colour, SHAPES[shape]),)
            if rest.any():
                chart.legend += (("others", PALE, "●"),)
    return chart
