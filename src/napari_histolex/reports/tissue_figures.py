"""The figures of a tissue model's validation."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from ..study import Example, Window
from ..tissue import Prediction
from ..tissue.validation import Evaluation, LearningCurve, Scores
from ..tissue.validation.curve import SIZE
from ..tissue.validation.scores import CALIBRATION_BINS, UNCLASSIFIED
from ..tissue.validation.truth import label_grid
from .figures import DPI, FONT_SIZE, OWN_COLOR, Theme, literal
from .view_figure import tinted

_MOST_ANNOTATED, _MOST_NAMED = 10, 32  # classes
_LEGEND_ROW = 14  # pixels
_THUMBNAIL, _OPACITY = 320, 0.4


def draw_confusion(figure: Figure, scores: Scores, theme: Theme) -> None:
    shown = len(scores.classes) + bool(scores.confusion[:, -1].any())
    shares, names = scores.confusion_shares[:, :shown], [literal(name, 18) for name in [*scores.classes, UNCLASSIFIED]]
    axes = figure.subplots()
    axes.imshow(shares, cmap=theme.ramp(theme.accent), vmin=0, vmax=1, aspect="auto")
    axes.set(xlabel="Predicted class", ylabel="True class")
    if len(shares) > _MOST_NAMED:
        axes.set(xticks=[], yticks=[])
        return
    few = len(shares) <= _MOST_ANNOTATED
    axes.set_xticks(range(shown), names[:shown], rotation=30 if few else 90, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(shares)), names[:-1])
    for (row, column), share in np.ndenumerate(shares):
        if not (few or share >= 0.005):
            continue
        text = "" if np.isnan(share) else f"{100 * share:.{int(few)}f}"
        color = theme.paper if share > 0.65 else theme.ink
        axes.text(column, row, text, ha="center", va="center", color=color, gid=OWN_COLOR)


def draw_roc(figure: Figure, scores: Scores, colors: list[str], theme: Theme) -> None:
    axes, auc = _unit_square(figure, theme, "False positive rate", "True positive rate"), scores.auc
    drawn = np.flatnonzero(np.isfinite(auc)).tolist()
    lines = [axes.plot(*scores.roc(index), color=colors[index])[0] for index in drawn]
    _legend(figure, lines, [f"{literal(scores.classes[index], 16)}  {auc[index]:.3f}" for index in drawn])


def draw_shares(figure: Figure, scores: Scores, colors: list[str], theme: Theme) -> None:
    axes, dots, names = _unit_square(figure, theme, "True share", "Measured share"), [], []
    for name, rows in scores.share_table().groupby("class", sort=False):
        color = colors[scores.classes.index(name)]
        dots += axes.plot(rows["true share"], rows["measured share"], "o", color=color, mec=theme.ink, mew=0.3, ms=5)
        names.append(literal(name, 16))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    _legend(figure, dots, names)


def draw_reliability(figure: Figure, scores: Scores, theme: Theme) -> None:
    axes, bins = _unit_square(figure, theme, "Confidence", "Accuracy"), scores.reliability()
    centres = (np.minimum(bins["confidence"] * CALIBRATION_BINS // 1, CALIBRATION_BINS - 1) + 0.5) / CALIBRATION_BINS
    axes.bar(centres, bins["share"], 0.9 / CALIBRATION_BINS, color=theme.muted, alpha=0.35)
    axes.plot(bins["confidence"], bins["accuracy"], "o-", color=theme.accent, markersize=4)


def draw_curve(figure: Figure, curve: LearningCurve, theme: Theme) -> None:
    axes, table, by_class = figure.subplots(), curve.accuracy_table(), curve.class_table()
    sizes = table[SIZE]
    axes.fill_between(sizes, table["lowest"], table["highest"], color=theme.muted, alpha=0.2, linewidth=0)
    lines = axes.plot(sizes, table["balanced accuracy"], "o-", color=theme.ink, linewidth=2, zorder=3)
    for index, color in enumerate(curve.colors, 1):
        lines += axes.plot(sizes, by_class.iloc[:, index], ".-", color=color, linewidth=1)
    axes.set(xlabel=SIZE.capitalize(), ylabel="Accuracy", xticks=sizes)
    axes.yaxis.set_major_formatter(PercentFormatter(decimals=0))
    _legend(figure, lines, ["Balanced", *map(literal, curve.classes)])


def draw_comparison(figure: Figure, evaluation: Evaluation, example: Example, prediction: Prediction) -> None:
    """The image, under its labels, and under its prediction."""
    step = max(1.0, max(example.image.shape) / _THUMBNAIL)
    pixels = example.image.read(step=step)
    overlays = {
        "Labelled": (example.class_names, label_grid(example, example.class_names, step)),
        "Predicted": (prediction.classes, prediction.cleaned.sample(Window.whole(pixels.shape), step)),
    }
    shown: set[int] = set()
    for axes, title in zip(figure.subplots(1, 3), ["Image", *overlays], strict=True):
        axes.imshow(pixels)
        axes.set(title=title, xticks=[], yticks=[])
        if title in overlays:
            names, labels = overlays[title]
            values = np.r_[0, evaluation.indices(names) + 1][labels]
            shown.update(np.unique(values[values > 0] - 1).tolist())
            axes.imshow(tinted(values, evaluation.colors, _OPACITY))
    keys = [Line2D([], [], color=evaluation.colors[index], linewidth=6) for index in sorted(shown)]
    _legend(figure, keys, [literal(evaluation.classes[index], 16) for index in sorted(shown)])


def _unit_square(figure: Figure, theme: Theme, across: str, up: str) -> Axes:
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color=theme.muted, linewidth=1)
    axes.set(xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    return axes


def _legend(figure: Figure, lines: list[Line2D], names: list[str]) -> None:
    if 0 < len(lines) * _LEGEND_ROW < figure.get_figheight() * DPI:
        # The space keeps a name that starts with an underscore, which matplotlib would hide.
        labels = [f" {name}" for name in names]
        figure.legend(lines, labels, loc="outside right center", frameon=False, fontsize=FONT_SIZE, labelspacing=0.2)
