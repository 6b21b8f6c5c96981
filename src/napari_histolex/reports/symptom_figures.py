"""The figures of a symptom analysis, for the dock and the report alike."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from ..symptoms.analysis import Analysis
from ..symptoms.tables.accuracy import caveat
from ..symptoms.tables.clinical import described
from ..symptoms.tables.selection import bases_by_class
from ..symptoms.validation.trial import ALL, sweep_name
from .diagnostic_figures import Chart, count_map, diagnostic_charts
from .figures import DPI, Theme, literal
from .shortlist_figures import rival_charts, shortlist_charts

CHART_KEYS = (
    *("lengths", "chosen", "odds_ratios", "roc", "confusion", "calibration", "relieff", "elastic_net"),
    *("data", "groups", "ranks", "factors", "bases", "similarity", "theta"),
)
_ROW = 12  # pixels that a name needs
_MARGINS = 110  # pixels above and below the rows
_MID_BLUE, _ORANGE = "#2468b0", "#ffa94d"  # outlines lie on the strongest colour, whatever the theme
_MOST_NAMED = 80
_HEIGHT = 300
_SHARP = 300  # cells along a side


def charts(analysis: Analysis) -> dict[str, Chart]:
    """Every figure that the analysis has so far, by key."""
    found = shortlist_charts(analysis)
    if models := described(analysis):
        found |= diagnostic_charts(models, analysis.data.class_names, f"{caveat(analysis)}Out of fold.")
    return found | _selection_charts(analysis) | rival_charts(analysis)


def _selection_charts(analysis: Analysis) -> dict[str, Chart]:
    chosen = analysis.selector
    tall = _height(len(chosen.screened_))
    found = {
        "data": Chart(
            "Heat map",
            "The factorised patients, by class, and the symptoms that are not rare, by basis (the paper's Figure 2). "
            "Colour is the grade as a share of the symptom's highest; grey is missing.",
            partial(_heat_map, analysis),
            tall,
        )
    }
    if chosen.members_:
        caption = "The same patients, and the symptoms of each merged group."
        found["groups"] = Chart(
            "Merged symptoms", caption, partial(_merged, analysis), _height(sum(map(len, chosen.members_)))
        )
    found |= {
        "ranks": Chart(
            "Rank survey",
            "How well the restarts agree at each rank, and the error of the best fit (the paper's Figure 3).",
            partial(_ranks, analysis),
        ),
        "factors": Chart(
            "W and H",
            "What each basis adds to each symptom, and its share in each patient (the paper's Figure 4).",
            partial(_factors, analysis),
            tall,
        ),
        "bases": Chart(
            "Bases against classes",
            "The factorised patients by their strongest basis. Colour is the share of the class (the paper's "
            "Figure 5).",
            partial(_bases, analysis),
        ),
        "similarity": Chart(
            "Similarity",
            "The similarity between rows of W: by correlation above the diagonal, by distance below it. Merged "
            "groups are outlined." + " At rank 2 every correlation is 1 or -1." * (chosen.rank_ == 2),
            partial(_similarity, analysis),
            tall + 60,
        ),
    }
    if analysis.validation:
        caption = "Nested balanced accuracy with its 95% interval. The best θ reads too high once it is picked."
        found["theta"] = Chart("Accuracy against θ", caption, partial(_accuracy, analysis))
    return found


def group_chart(analysis: Analysis, group: int | None) -> Chart:
    """The heat map, with the symptoms of one group (counted from 0) marked and enlarged under it."""
    return Chart("Heat map", "", partial(_heat_map, analysis, group=group))


def _height(n_rows: int) -> int:
    return max(_HEIGHT, _ROW * n_rows + _MARGINS) if n_rows <= _MOST_NAMED else 520


def _room(figure: Figure) -> float:
    """The pixels that the rows of a full-height plot have."""
    return figure.get_figheight() * DPI - _MARGINS + 1


def _symptom_order(analysis: Analysis) -> np.ndarray:
    """The screened symptoms by basis, with the members of a group side by side."""
    chosen = analysis.selector
    leader = np.arange(len(chosen.screened_))
    for group in chosen.members_:
        leader[group] = group[0]
    strength = chosen.factorisation_.loadings.max(axis=1)
    return np.lexsort((leader, -strength[leader], chosen.similarity_.basis[leader]))


def _patient_order(analysis: Analysis) -> np.ndarray:
    """The factorised patients by class, then by their strongest basis."""
    chosen = analysis.selector
    return np.lexsort((chosen.factorisation_.strengths.argmax(axis=1), analysis.working.classes[chosen.patients_]))


def _names(analysis: Analysis, symptoms: Sequence[int] | np.ndarray, limit: int = 24) -> list[str]:
    chosen = analysis.selector
    return [literal(chosen.names_[column], limit) for column in chosen.screened_[symptoms]]


def _name_rows(axes: Axes, analysis: Analysis, symptoms: np.ndarray, room: float) -> None:
    if len(symptoms) * _ROW <= room:
        axes.set_yticks(range(len(symptoms)), _names(analysis, symptoms))
    else:
        axes.set_yticks([])
        axes.set_ylabel(f"{len(symptoms):,} symptoms")
    axes.tick_params(length=0)


def _mark_classes(axes: Axes, analysis: Analysis, theme: Theme, *, named: bool = True) -> None:
    data = analysis.working
    counts = np.bincount(data.classes[analysis.selector.patients_], minlength=len(data.class_names))
    ends = np.cumsum(counts) - 0.5
    for end in ends[:-1]:
        axes.axvline(end, color=theme.ink, linewidth=0.8)
    axes.tick_params(length=0)
    axes.set_xticks([])
    if named:
        names = [literal(name, 12) for name in data.class_names]
        crowded = any(len(name) > 2 + 30 * count / counts.sum() for name, count in zip(names, counts, strict=True))
        axes.set_xticks(ends - counts / 2, names, rotation=90 * crowded)
        axes.set_xlabel(f"{counts.sum():,} patients, by class")


def _image(axes: Axes, values: np.ndarray, theme: Theme, color: str, top: float = 1.0) -> AxesImage:
    """Smoothing keeps every cell in the picture where they outnumber the pixels; enlarging first keeps edges sharp."""
    (rows, columns), (width, height) = values.shape, axes.figure.bbox.size
    smooth = columns > width / 2 or rows > height / 2
    values = values.repeat(-(-_SHARP // rows), axis=0).repeat(-(-_SHARP // columns), axis=1)
    return axes.imshow(
        values,
        theme.ramp(color),
        aspect="auto",
        vmin=0,
        vmax=top,
        extent=(-0.5, columns - 0.5, rows - 0.5, -0.5),
        interpolation="hanning" if smooth else "none",  # which a vector format stores as it is
        interpolation_stage="rgba",
    )


def _grades(axes: Axes, analysis: Analysis, symptoms: np.ndarray, theme: Theme, color: str, room: float) -> None:
    chosen = analysis.selector
    values = analysis.working.values.to_numpy()[:, chosen.screened_[symptoms]]
    shares = values[chosen.patients_[_patient_order(analysis)]] / np.nanmax(values, axis=0)
    _image(axes, shares.T, theme, color)
    _name_rows(axes, analysis, symptoms, room)


def _heat_map(analysis: Analysis, figure: Figure, theme: Theme, group: int | None = None) -> None:
    order, room = _symptom_order(analysis), _room(figure)
    if group is None:
        whole = figure.subplots()
    else:
        members = order[np.isin(order, analysis.selector.members_[group])]
        close = min((_ROW + 6) * len(members), 0.65 * room)
        room -= close
        whole, part = figure.subplots(2, height_ratios=[room + 30, close])
        _grades(part, analysis, members, theme, theme.highlight, close + 10)
        _mark_classes(part, analysis, theme)
        part.set_title(f"Group {group + 1}")
        rows = np.flatnonzero(np.isin(order, members))
        whole.axhspan(rows[0] - 0.5, rows[-1] + 0.5, fill=False, edgecolor=theme.highlight, linewidth=1.5, zorder=3)
    _grades(whole, analysis, order, theme, theme.accent, room)
    _mark_classes(whole, analysis, theme, named=group is None)
    whole.xaxis.set_label_position("top")  # where it shows before a tall figure is scrolled
    whole.tick_params(labeltop=True, labelbottom=False)


def _merged(analysis: Analysis, figure: Figure, theme: Theme) -> None:
    groups, axes = analysis.selector.members_, figure.subplots()
    _grades(axes, analysis, np.array(list(chain(*groups))), theme, theme.highlight, _room(figure))
    _mark_classes(axes, analysis, theme)
    sizes = np.array([len(group) for group in groups])
    if 2 * _ROW * len(groups) <= _room(figure):
        axes.hlines(np.cumsum(sizes)[:-1] - 0.5, *axes.get_xlim(), color=theme.ink, linewidth=0.8)
        numbers = axes.twinx()
        numbers.set_ylim(axes.get_ylim())
        numbers.set_yticks(np.cumsum(sizes) - (sizes + 1) / 2, [f"group {n + 1}" for n in range(len(groups))])


def _ranks(analysis: Analysis, figure: Figure, theme: Theme) -> None:
    survey = analysis.selector.survey_
    curves = {"Cophenetic correlation": survey.cophenetic, "Residual sum of squares": survey.rss}
    for axes, (title, values) in zip(figure.subplots(1, 2), curves.items(), strict=True):
        axes.plot(survey.ranks, values, "o-", color=theme.accent)
        axes.axvline(survey.rank, color=theme.highlight, linestyle="--", label=f"chosen: {survey.rank}")
        if values is curves["Residual sum of squares"] and survey.inflection:
            bend = values[survey.ranks.index(survey.inflection)]
            label = f"inflection: {survey.inflection}"
            axes.plot(survey.inflection, bend, "D", color=theme.ink, fillstyle="none", markersize=10, label=label)
        axes.set(title=title, xlabel="Rank", xticks=survey.ranks)
        axes.ticklabel_format(axis="y", style="plain", useOffset=False)
        axes.legend(frameon=False)


def _factors(analysis: Analysis, figure: Figure, theme: Theme) -> None:
    order, rank = _symptom_order(analysis), analysis.selector.rank_
    loadings, strengths = analysis.selector.factorisation_.loadings, analysis.selector.factorisation_.strengths
    left, right = figure.subplots(1, 2, width_ratios=[2, 3])
    image = _image(left, loadings[order], theme, theme.accent, loadings.max())
    figure.colorbar(image, ax=left, location="bottom", aspect=12, pad=0.01)
    _name_rows(left, analysis, order, _room(figure))
    left.set_xticks(range(rank), map(str, range(1, rank + 1)))
    left.set(title="W", xlabel="Basis")
    shares = strengths / strengths.sum(axis=1, keepdims=True).clip(min=1e-12)
    image = _image(right, shares[_patient_order(analysis)].T, theme, theme.highlight)
    figure.colorbar(image, ax=right, location="bottom", aspect=18, pad=0.01)
    _mark_classes(right, analysis, theme)
    right.set_yticks(range(rank), map(str, range(1, rank + 1)))
    right.set(title="H", ylabel="Basis")


def _bases(analysis: Analysis, figure: Figure, theme: Theme) -> None:
    counts, axes = bases_by_class(analysis).frame.drop(columns="basis").to_numpy().T, figure.subplots()
    count_map(axes, counts, analysis.working.class_names, list(map(str, range(1, counts.shape[1] + 1))), theme)
    axes.set(xlabel="Strongest basis", ylabel="Class")


def _similarity(analysis: Analysis, figure: Figure, theme: Theme) -> None:
    chosen, order, axes = analysis.selector, _symptom_order(analysis), figure.subplots()
    distance, correlation = (
        matrix[np.ix_(order, order)] for matrix in (chosen.similarity_.distance, chosen.similarity_.correlation)
    )
    image = _image(axes, np.tril(distance) + np.triu(correlation, 1), theme, _MID_BLUE)
    figure.colorbar(image, ax=axes, extend="min", aspect=40).ax.axhline(chosen.theta_, color=_ORANGE)
    _name_rows(axes, analysis, order, _room(figure))
    axes.set(xticks=[], xlabel="The same symptoms, in the same order", title=f"θ = {chosen.theta_:g}")
    for group in chosen.members_:
        rows = np.flatnonzero(np.isin(order, group))
        low, high = rows[0] - 0.5, rows[-1] + 0.5
        axes.fill([low, high, high, low], [low, low, high, high], fill=False, edgecolor=_ORANGE, linewidth=1.5)


def _accuracy(analysis: Analysis, figure: Figure, theme: Theme) -> None:
    validation, axes = analysis.validation, figure.subplots()
    assert validation is not None
    estimates = [validation.nested[sweep_name(theta)].estimate for theta in validation.thetas]
    value, low, high = 100 * np.array([(each.value, each.low, each.high) for each in estimates]).T
    errors = [value - low, high - value]
    axes.errorbar(validation.thetas, value, errors, fmt="o-", color=theme.accent, capsize=3, label="selection")
    axes.axhline(100 * validation.nested[ALL].estimate.value, color=theme.ink, linewidth=1, label="all symptoms")
    axes.axhline(100 / len(analysis.data.class_names), color=theme.muted, linestyle=":", label="chance")
    axes.axvline(analysis.selector.theta_, color=theme.highlight, linestyle="--", label="θ in use")
    axes.set(xlabel="θ", ylabel="Balanced accuracy (%)")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, columnspacing=1)
