"""The figures of the shortlist and of its rivals."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from ..base.scores import as_share, fold_interval
from ..symptoms.analysis import Analysis
from ..symptoms.data import N_FOLDS
from ..symptoms.selection.rivals import Rankings
from ..symptoms.tables.accuracy import caveat
from ..symptoms.tables.shortlist import ranked_questions
from ..symptoms.validation.trial import ALL, SHORTLIST
from .diagnostic_figures import Chart, series_colors
from .figures import Theme, literal

_ROW, _MARGINS = 13, 80  # pixels
_MOST_ROWS = 60
_MOST_IN_FOREST, _MOST_PATHS_NAMED = 20, 8


def shortlist_charts(analysis: Analysis) -> dict[str, Chart]:
    found = {}
    if analysis.validation:
        caption = (
            f"{caveat(analysis)}Nested balanced accuracy from each method's first questions, by an LSSVM that is not "
            "tuned. The band is the shortlist's 95% interval."
        )
        found["lengths"] = Chart("Accuracy by number of questions", caption, partial(_lengths, analysis), 340)
    if len(chosen := ranked_questions(analysis).query("`% of folds` > 0 or (`% of folds` == 0 and asked == 'yes')")):
        caption = "How often each question was on the shortlist of a training fold. The final shortlist is in colour."
        draw = partial(_chosen, chosen[:_MOST_ROWS], len(analysis.shortlist))
        found["chosen"] = Chart(
            "How often each question was chosen", caption + _cut(len(chosen)), draw, _height(chosen)
        )
    if (odds := analysis.associations) is not None:
        rows = odds.dropna(subset="p").sort_values("p", kind="stable").drop_duplicates("symptom")[:_MOST_IN_FOREST]
        caption = (
            f"The odds ratios with the smallest p-values, for up to {_MOST_IN_FOREST} symptoms, with 95% intervals. "
            "They were picked for being large, and so tend to read too high."
        )
        if len(rows):
            found["odds_ratios"] = Chart("Odds ratios", caption, partial(_forest, rows), _height(rows))
    return found


def rival_charts(analysis: Analysis) -> dict[str, Chart]:
    if not analysis.validation or not (rankings := analysis.validation.rankings):
        return {}
    names = np.array(analysis.selector.names_)[rankings.columns]
    return {
        "relieff": Chart(
            "ReliefF ranking",
            f"Each symptom's ReliefF weight (the paper's Figure S1).{_cut(len(names))}",
            partial(_relieff, pd.Series(rankings.relieff, names).nlargest(_MOST_ROWS)),
            _height(names),
        ),
        "elastic_net": Chart(
            "Elastic Net path",
            "Each symptom's coefficient as the penalty falls, in the class where it ends largest. The first to enter "
            "are named (the paper's Figure S2).",
            partial(_paths, rankings, names),
            340,
        ),
    }


def _height(rows: pd.DataFrame | np.ndarray) -> int:
    return max(260, _ROW * min(len(rows), _MOST_ROWS) + _MARGINS)


def _cut(n_rows: int) -> str:
    return f" The first {_MOST_ROWS} of {n_rows:,} are shown." * (n_rows > _MOST_ROWS)


def _rows(figure: Figure, names: Iterable[str], xlabel: str) -> Axes:
    """Axes with a named row for each item, the first at the top."""
    axes, names = figure.subplots(), list(names)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=xlabel)
    axes.xaxis.set_label_position("top")  # where it shows before a tall figure is scrolled
    axes.tick_params(labeltop=True, labelbottom=False, top=True, bottom=False, left=False)
    return axes


def _lengths(analysis: Analysis, figure: Figure, theme: Theme) -> None:
    validation, axes = analysis.validation, figure.subplots()
    assert validation is not None
    for (name, curve), color in zip(validation.curves.items(), series_colors(theme), strict=False):
        style = {"linewidth": 2, "marker": "o", "markersize": 3, "zorder": 3} if name == SHORTLIST else {"linewidth": 1}
        axes.plot(validation.lengths, 100 * curve.mean(axis=0), color=color, label=name, **style)
    band = [as_share(fold_interval(folds, N_FOLDS)) for folds in validation.curves[SHORTLIST].T]
    low, high = 100 * np.array([(each.low, each.high) for each in band]).T
    axes.fill_between(validation.lengths, low, high, color=theme.accent, alpha=0.15, linewidth=0)
    axes.axhline(
        100 * validation.nested[ALL].estimate.value, color=theme.ink, linewidth=0.8, label="all symptoms, tuned"
    )
    axes.axhline(100 / len(analysis.data.class_names), color=theme.muted, linestyle=":", label="chance")
    axes.axvline(size := len(analysis.shortlist), color=theme.accent, linestyle="--", label=f"in use: {size}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Questions", ylabel="Balanced accuracy (%)")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, columnspacing=1, handlelength=1.4)


def _chosen(questions: pd.DataFrame, size: int, figure: Figure, theme: Theme) -> None:
    axes = _rows(figure, map(literal, questions["question"]), "% of folds")
    colors = np.where(questions["order"] <= size, theme.accent, theme.muted).tolist()
    axes.hlines(range(len(questions)), 0, questions["% of folds"], colors, linewidth=6)
    axes.set_xlim(0, 100)


def _forest(odds: pd.DataFrame, figure: Figure, theme: Theme) -> None:
    names = [f"{literal(name)} in {literal(label, 12)}" for name, label in odds[["symptom", "class"]].to_numpy()]
    axes = _rows(figure, names, "Odds ratio")
    axes.hlines(range(len(odds)), odds["low"], odds["high"], theme.accent, linewidth=1)
    axes.plot(odds["odds ratio"], range(len(odds)), "s", color=theme.accent, markersize=4)
    axes.axvline(1, color=theme.muted, linestyle=":")
    _logarithmic(axes)


def _relieff(weights: pd.Series, figure: Figure, theme: Theme) -> None:
    axes = _rows(figure, map(literal, weights.index), "ReliefF weight")
    axes.hlines(range(len(weights)), 0, weights, theme.accent, linewidth=6)


def _paths(rankings: Rankings, names: np.ndarray, figure: Figure, theme: Theme) -> None:
    axes, penalties = figure.subplots(), rankings.penalties
    # Of two classes, one mirrors the other, so the second is shown throughout.
    classes = np.abs(rankings.paths[..., -1]).argmax(axis=0) if len(rankings.paths) > 2 else -1
    paths = rankings.paths[classes, np.arange(len(names))]
    axes.add_collection(LineCollection([np.c_[penalties, path] for path in paths], color=theme.muted, linewidth=0.5))
    first = np.searchsorted(rankings.columns, rankings.orders["Elastic Net"][:_MOST_PATHS_NAMED])
    axes.set_prop_cycle(color=series_colors(theme))
    lines = axes.plot(penalties, paths[first].T, linewidth=1.5)
    _logarithmic(axes)
    axes.set(xlim=(penalties[0], penalties[-1]), xlabel="Penalty", ylabel="Standardised coefficient")
    figure.legend(lines, [literal(name, 18) for name in names[first]], loc="outside right upper", frameon=False)


def _logarithmic(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = np.log10(axes.get_xlim())
    if high - low < 2:
        axes.xaxis.get_major_locator().set_params(subs=(1, 2, 5))  # type: ignore[call-arg]
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_locator=NullLocator())
