"""Plots as SVG text, to stand inside a page."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.figure import Figure

_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hushrec",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=_COLOURS, marker=list("os^Dv<>")),
    "lines.markersize": 4,
    "legend.frameon": False,
}


@contextmanager
def _drawing(svg: io.StringIO, title: str, size: tuple[float, float]) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(size, layout="constrained")
        figure.suptitle(title, x=0.01, ha="left", fontweight="bold", fontsize=10)
        yield figure.subplots()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))


def _element(svg: io.StringIO) -> str:
    return "<svg" + svg.getvalue().partition("<svg")[2]


def lines(
    title: str, x_label: str, y_label: str, ticks: Sequence[object], series: Mapping[str, Sequence[float | None]]
) -> str:
    """One line per series, over evenly spaced ticks."""
    svg = io.StringIO()
    with _drawing(svg, title, (5.2, 3.3)) as axes:
        for name, values in series.items():
            axes.plot(np.array(values, float), label=name)
        every = len(ticks) // 12 + 1
        axes.set_xticks(range(0, len(ticks), every), [str(tick) for tick in ticks[::every]])
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.grid(axis="y", alpha=0.3)
        axes.legend()
    return _element(svg)


def intervals(title: str, label: str, rows: Mapping[str, tuple[float, float, float]]) -> str:
    """A dot and a range for each row of (mean, low, high)."""
    svg = io.StringIO()
    with _drawing(svg, title, (5.2, 1.1 + 0.24 * len(rows))) as axes:
        means, lows, highs = np.array(list(rows.values())).T
        axes.errorbar(means, range(len(rows)), xerr=np.abs([means - lows, highs - means]), fmt="o", capsize=2)
        axes.set_yticks(range(len(rows)), list(rows))
        axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="x", alpha=0.3)
    return _element(svg)
