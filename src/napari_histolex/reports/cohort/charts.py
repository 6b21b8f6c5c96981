"""A chart of each share, ratio and score over a cohort, by one of its columns."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...base.errors import HistolexError
from ...base.names import Spellings, header_key, natural_order
from ...study.table import means_empty
from ...tissue import TissueModel
from ..figures import Theme, literal, render
from .summaries import Cohort

WIDTH, _PANEL_HEIGHT, _COLUMNS = 840, 230, 3
_MOST_PANELS, _MOST_GROUPS, _MOST_LEVELS = 24, 20, 8  # numbers with more levels than that lie along an axis
_MISSING, _OTHERS = "(not given)", "(others)"


def group_column(wanted: str, own: Sequence[str]) -> str:
    """The column of the results that `wanted` names."""
    columns = [*own, "class"]
    for name in columns:
        if header_key(wanted) in map(header_key, (name, name.removesuffix(" (study)"))):
            return name
    raise HistolexError(f"There is no column {wanted!r} to chart by; choose among {', '.join(columns)}.")


def cohort_chart(cohort: Cohort, model: TissueModel, by: str | None) -> tuple[bytes, str] | None:
    """A PNG and its caption. A point is a patient or, unless every image has one, an image."""
    unit = "patient" if cohort.images["patient"].notna().all() else "image"
    table = cohort.patients if unit == "patient" else cohort.images[cohort.images["unfamiliar"].eq(False)]
    settings, theme = model.measuring, Theme()
    colors = {ratio.name: theme.accent for ratio in settings.ratios_of(model.classes)}
    for ending in ("share", f"{settings.stain} positive share", "cells per mm2", "positive cell share", "H-score"):
        colors |= {f"{item.name} {ending}": item.color for item in model.record.classes}
    shown = [name for name in colors if name in table and table[name].count() > 1][:_MOST_PANELS]
    if not shown:
        return None
    groups = table[by] if by else pd.Series(f"All {unit}s", table.index)
    draw = partial(_draw, table=table[shown], groups=groups, colors=colors, theme=theme)
    png = render(draw, theme, (WIDTH, _PANEL_HEIGHT * -(-len(shown) // _COLUMNS)), 1.5)
    return png, f"Each point is one {unit}. A box spans the middle half of a group, and its line is the median."


def _draw(figure: Figure, table: pd.DataFrame, groups: pd.Series, colors: dict[str, str], theme: Theme) -> None:
    spelt = Spellings()
    texts = groups.astype(object).map(lambda text: None if pd.isna(text) or means_empty(text) else spelt(text))
    numbers = pd.to_numeric(texts.astype("string").str.replace(",", "."), errors="coerce").astype(float)
    along_axis = numbers.count() == texts.count() and numbers.nunique() > _MOST_LEVELS
    columns = min(len(table.columns), _COLUMNS)
    for index, (name, values) in enumerate(table.items()):
        axes = figure.add_subplot(-(-len(table.columns) // columns), columns, index + 1)
        style: dict[str, Any] = {"s": 16, "color": colors[str(name)]}
        style |= {"edgecolors": theme.ink, "linewidths": 0.4, "zorder": 3}
        if along_axis:
            axes.scatter(numbers, values, **style)
        else:
            _draw_groups(axes, values.dropna(), texts, style, theme)
        axes.set(ylabel=literal(str(name), 34), xlabel=literal(groups.name or "", 34))
        axes.spines[["top", "right"]].set_visible(False)


def _draw_groups(axes: Axes, values: pd.Series, texts: pd.Series, style: dict[str, Any], theme: Theme) -> None:
    names = sorted(texts.value_counts().index[:_MOST_GROUPS], key=natural_order)
    texts = texts.where(texts.isin(names) | texts.isna(), _OTHERS).fillna(_MISSING)
    names += [name for name in (_OTHERS, _MISSING) if texts.eq(name).any()]
    samples = [values[texts.loc[values.index] == name].to_numpy() for name in names]
    lines: dict[str, Any] = {f"{part}props": {"color": theme.muted} for part in ("box", "whisker", "median")}
    axes.boxplot(samples, positions=range(len(names)), widths=0.6, showfliers=False, showcaps=False, **lines)
    for place, sample in enumerate(samples):
        axes.scatter(place + 0.4 * ((np.arange(len(sample)) * 0.618 + 0.5) % 1 - 0.5), sample, **style)
    labels = [f"{literal(name, 14)} (n={len(sample)})" for name, sample in zip(names, samples, strict=True)]
    upright = len(names) > 4
    axes.set_xticks(range(len(names)), labels if upright else ["\n".join(each.rsplit(" ", 1)) for each in labels])
    axes.tick_params(axis="x", labelrotation=90 * upright)
