"""The report's charts, each as the text of an SVG."""

import io
from collections.abc import Callable, Container, Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from doctta_platform.specs.search import Interval, Value
from doctta_platform.store.trials import Trial
from doctta_platform.tasks.grading import BINS, Grades

Curve = Sequence[Mapping[str, float]]

_CHOSEN, _OTHER, _REFUSED = "#0077bb", "#a3a9b1", "#cc3311"
_STYLE = {
    "svg.fonttype": "none",
    # The same job then gives the same file.
    "svg.hashsalt": "report",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
}


def setting_chart(
    name: str,
    axis: Interval | tuple[Value, ...],
    trials: Sequence[Trial],
    best: int | None,
    passed: Container[int],
    source: float,
    unit: str,
) -> str:
    by_lead = any(trial.lead is not None for trial in trials)

    def draw(axes: Axes) -> None:
        for trial in (one for one in trials if one.merit is not None):
            value = trial.params[name]
            across = axis.index(value) if isinstance(axis, tuple) else float(value)
            sound = trial.number in passed
            colour = _CHOSEN if trial.number == best else _OTHER if sound else _REFUSED
            axes.scatter(
                across,
                trial.merit or 0,
                color=colour,
                marker="o" if sound else "x",
                zorder=2 + (trial.number == best),
            )
        axes.axhline(0 if by_lead else source, color="black", linewidth=0.8, linestyle="--")
        axes.set_ylabel("lead over the source" if by_lead else f"validation {unit}")
        if isinstance(axis, tuple):
            axes.set_xticks(range(len(axis)), list(map(str, axis)))
            axes.set_xlim(-0.5, len(axis) - 0.5)
        elif axis.log:
            axes.set_xscale("log")
            ticks = np.geomspace(axis.low, axis.high, 3)
            axes.set_xticks(ticks, [f"{tick:.2g}" for tick in ticks])
            axes.xaxis.set_minor_formatter(NullFormatter())

    return _chart(name.replace("_", " "), draw)


def curve_chart(title: str, key: str, curves: Mapping[int, Curve], chosen: int | None) -> str:
    def draw(axes: Axes) -> None:
        for number, curve in curves.items():
            points = [(point["epoch"], point[key]) for point in curve if key in point]
            colour, order = (_CHOSEN, 3) if number == chosen else (_OTHER, 2)
            if points:
                axes.plot(
                    *zip(*points, strict=True),
                    color=colour,
                    zorder=order,
                    marker="." if len(points) < 10 else "",
                )
        axes.set_xlabel("epoch")
        if key == "kept_share":
            axes.set_ylim(-0.02, 1.02)
            axes.yaxis.set_major_formatter(lambda share, _: f"{share:.0%}")

    return _chart(title, draw)


def reliability_chart(grades: Mapping[str, Grades]) -> str:
    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color="black", linewidth=0.8, linestyle="--")
        for (name, one), colour in zip(grades.items(), (_OTHER, _CHOSEN), strict=False):
            used = [part for part in one.bins if part.count]
            across, up = (
                [getattr(b, sum_) / b.count for b in used] for sum_ in ("confidence", "correct")
            )
            axes.plot(across, up, color=colour, marker="o", label=name)
        axes.set(xlabel="confidence", ylabel="share that is right")
        axes.legend()

    return _chart("Reliability diagram", draw)


def confidence_chart(grades: Mapping[str, Grades]) -> str:
    def draw(axes: Axes) -> None:
        width = 0.9 / BINS / len(grades)
        for place, ((name, one), colour) in enumerate(
            zip(grades.items(), (_OTHER, _CHOSEN), strict=False)
        ):
            lefts = np.arange(BINS) / BINS + place * width
            axes.bar(
                lefts,
                [part.count for part in one.bins],
                width,
                align="edge",
                color=colour,
                label=name,
            )
        axes.set(xlabel="confidence", ylabel="entities")
        axes.legend()

    return _chart("Confidence histogram", draw)


def _chart(title: str, draw: Callable[[Axes], None]) -> str:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(3.6, 2.6), layout="constrained")
        draw(figure.add_subplot(title=title))
        svg = io.StringIO()
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
        )
    return svg.getvalue()[svg.getvalue().index("<svg") :]
