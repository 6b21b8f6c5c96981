"""ROC curves, calibration and the confusion matrix, of folds and of outside tables alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..symptoms.validation.associations import contrasted
from ..symptoms.validation.diagnostics import Predictions
from ..symptoms.validation.trial import SAVED
from .figures import OWN_COLOR, Theme, literal, render

_MOST_ANNOTATED = 150  # cells
_MOST_CURVES = 10


@dataclass(frozen=True)
class Chart:
    """`height` is the pixels at which it reads best. In less, it leaves out the names that would overlap."""

    title: str
    caption: str
    draw: Callable[[Figure, Theme], None]
    height: int = 300

    def on(self, theme: Theme) -> Callable[[Figure], None]:
        return lambda figure: self.draw(figure, theme)

    def png(self, theme: Theme, size: tuple[int, int], scale: float = 1.0) -> bytes:
        return render(self.on(theme), theme, size, scale)


def diagnostic_charts(models: Mapping[str, Predictions], classes: list[str], origin: str) -> dict[str, Chart]:
    """The first of `models` gets the ROC curves and the confusion matrix, and the saved one the calibration."""
    name, first = next(iter(models.items()))
    shown = f" The first {_MOST_CURVES} classes are shown." * (len(classes) > _MOST_CURVES)
    return {
        "roc": Chart(
            "ROC curves", f"{origin} {name}: each class against the rest.{shown}", partial(_roc, first, classes), 340
        ),
        "confusion": Chart(
            "Confusion matrix",
            f"{origin} {name}: rows by true and predicted class. Colour is the share of the true class.",
            partial(_confusion, first, classes),
        ),
        "calibration": Chart(
            "Calibration",
            f"{origin} {SAVED}: the rows in fifths by probability, with 95% intervals. True probabilities lie on the "
            f"diagonal.{shown}",
            partial(_calibration, models[SAVED], classes),
            340,
        ),
    }


def series_colors(theme: Theme) -> list[str | tuple[float, ...]]:
    """Ten colours that show on the theme's paper, its own two first."""
    table = colormaps["tab20"]
    return [theme.accent, theme.highlight, *(table(2 * index + theme.dark) for index in (2, 4, 9, 5, 6, 8, 3, 7))]


def count_map(axes: Axes, counts: np.ndarray, rows: Sequence[str], columns: Sequence[str], theme: Theme) -> None:
    """A table of counts, coloured by their shares of each row."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    edges = (np.arange(n + 1) - 0.5 for n in counts.shape[::-1])
    axes.pcolormesh(*edges, shares, cmap=theme.ramp(theme.accent), vmin=0, vmax=1)
    axes.invert_yaxis()
    names = [literal(name, 14) for name in columns]
    axes.set_xticks(range(len(columns)), names, rotation=90 * (len(names) * max(map(len, names)) > 50))
    axes.set_yticks(range(len(rows)), map(literal, rows))
    for (row, column), count in np.ndenumerate(counts) if counts.size <= _MOST_ANNOTATED else ():
        color = theme.paper if shares[row, column] > 0.65 else theme.ink
        axes.text(column, row, f"{count:g}", ha="center", va="center", color=color, gid=OWN_COLOR)


def _square(figure: Figure, theme: Theme, xlabel: str, ylabel: str) -> Axes:
    axes = figure.subplots()
    axes.axline((0, 0), slope=1, color=theme.muted, linestyle=":")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=xlabel, ylabel=ylabel)
    axes.set_prop_cycle(color=series_colors(theme))
    return axes


def _roc(said: Predictions, classes: list[str], figure: Figure, theme: Theme) -> None:
    axes, lines, names = _square(figure, theme, "1 - specificity", "Sensitivity"), [], []
    for label in contrasted(len(classes))[:_MOST_CURVES]:
        if not np.isnan((auc := said.measures(label)["AUC"]).value):
            lines += axes.plot(*(np.r_[0, rates] for rates in said.roc(label)))
            names.append(f"{literal(classes[label], 16)}: AUC {auc.value:.2f} ({auc.low:.2f} to {auc.high:.2f})")
    axes.legend(lines, names, frameon=False, loc="lower right")


def _confusion(said: Predictions, classes: list[str], figure: Figure, theme: Theme) -> None:
    count_map(axes := figure.subplots(), said.confusion, classes, classes, theme)
    axes.set(xlabel="Predicted class", ylabel="True class")


def _calibration(said: Predictions, classes: list[str], figure: Figure, theme: Theme) -> None:
    axes, bars = _square(figure, theme, "Predicted probability", "Observed share"), []
    for label in (labels := contrasted(len(classes))[:_MOST_CURVES]):
        risk, value, low, high = np.array([(risk, *astuple(seen)) for _, risk, seen in said.calibration(label)]).T
        bars.append(axes.errorbar(risk, value, [value - low, high - value], fmt="o-", markersize=4, elinewidth=0.8))
    axes.legend(bars, [literal(classes[label], 16) for label in labels], frameon=False, loc="upper left")
