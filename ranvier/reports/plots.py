"""Figures as SVG text. Series differ in dash, marker or hatching too, so they need no colour."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

Limits = tuple[float, float]

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (2, 1)))
_MARKERS = "os^Dv<>"
_HATCHES = ("", "///", "...", "xxx", "\\\\\\", "ooo")
_GREY = "#666666"
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "svg.fonttype": "none",
    "svg.hashsalt": "ranvier",  # the same figure gives the same bytes
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Line:
    """`band` is the low and the high edge. A `reference` line is thin and grey."""

    label: str
    x: ArrayLike
    y: ArrayLike
    band: tuple[ArrayLike, ArrayLike] | None = None
    markers: bool = False
    reference: bool = False


def lines(
    series: Sequence[Line],
    x_label: str,
    y_label: str,
    *,
    x_limits: Limits | None = None,
    y_limits: Limits | None = None,
    x_ticks: Sequence[float] | None = None,
) -> str:
    with _axes(4.7, 3.5 + 0.18 * len(series)) as axes:
        looks = zip(cycle(_COLOURS), cycle(_DASHES), cycle(_MARKERS))
        grey_looks = cycle([(_GREY, ":", ""), (_GREY, "-", "")])
        drawn = []
        for line in series:
            colour, dash, marker = next(grey_looks if line.reference else looks)
            drawn += axes.plot(
                line.x,
                line.y,
                color=colour,
                linestyle=dash,
                linewidth=1 if line.reference else 1.6,
                marker=marker if line.markers else "",
                markersize=4,
            )
            if line.band is not None:
                axes.fill_between(line.x, *line.band, color=colour, alpha=0.15, linewidth=0)
        if x_ticks is not None:
            axes.set_xticks(x_ticks)
        axes.set(xlabel=x_label, ylabel=y_label, xlim=x_limits, ylim=y_limits)
        axes.figure.legend(drawn, [line.label for line in series], loc="outside lower center")
        return _svg(axes)


def roc(curves: Mapping[str, tuple[ArrayLike, ArrayLike]]) -> str:
    """Each curve is its false and its true positive rates."""
    series = [Line(label, *rates) for label, rates in curves.items()]
    chance = Line("Chance", [0, 1], [0, 1], reference=True)
    return lines(
        [*series, chance], "1 - specificity", "Sensitivity", x_limits=(0, 1), y_limits=(0, 1.01)
    )


def bars(labels: Sequence[str], series: Mapping[str, ArrayLike], value_label: str) -> str:
    """Horizontal bars: for each label, from the top down, one bar of each series."""
    with _axes(6.5, 1.2 + len(labels) * (0.1 + 0.14 * len(series))) as axes:
        rows, height = np.arange(len(labels)), 0.8 / len(series)
        looks = zip(series.values(), cycle(_COLOURS), cycle(_HATCHES))
        drawn: list[Any] = [
            axes.barh(rows + i * height, values, height, color=colour, hatch=hatch, edgecolor="w")
            for i, (values, colour, hatch) in enumerate(looks)
        ]
        axes.set_yticks(rows + 0.4 - height / 2, labels)
        axes.set_xlabel(value_label)
        axes.invert_yaxis()
        if len(series) > 1:
            axes.figure.legend(drawn, list(series), loc="outside lower center", ncols=2)
        return _svg(axes)


def heat_map(
    values: ArrayLike,
    row_labels: Sequence[str],
    column_labels: Sequence[str],
    value_label: str,
    *,
    format: str = ".2f",
) -> str:
    """Each cell shows its value, and NaN is blank. With a negative value, zero is white."""
    grid = np.ma.masked_invalid(np.asarray(values, np.float64))
    most = float(np.abs(grid.filled(0)).max()) or 1.0
    colours, least = ("RdBu_r", -most) if (grid.filled(0) < 0).any() else ("Blues", 0.0)
    with _axes(4 + 0.5 * len(column_labels), 1.8 + 0.22 * len(row_labels)) as axes:
        mesh = axes.pcolormesh(grid, cmap=colours, vmin=least, vmax=most)
        for row, column in np.argwhere(~np.ma.getmaskarray(grid)):
            value = grid[row, column]
            ink = "white" if abs(value) > 0.6 * most else "black"
            text = f"{value:{format}}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, size=7)
        axes.set_xticks(np.arange(len(column_labels)) + 0.5, column_labels, rotation=40, ha="right")
        axes.set_yticks(np.arange(len(row_labels)) + 0.5, row_labels)
        axes.invert_yaxis()
        axes.figure.colorbar(mesh, label=value_label)
        return _svg(axes)


@contextmanager
def _axes(width_inches: float, height_inches: float) -> Iterator[Axes]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The reader's browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield Figure((width_inches, height_inches), layout="constrained").add_subplot()


def _svg(axes: Axes) -> str:
    file = io.StringIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(file, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    # XML forbids control characters, and one in a label would blank the whole figure.
    return re.sub(r"[\x00-\x08\x0b-\x1f]", "?", file.getvalue())
