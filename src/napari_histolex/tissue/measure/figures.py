"""What is counted in an image or a region, how several are pooled, and the columns that are worked out from it."""

from collections.abc import Sequence
from math import nan
from typing import Any, Literal

import numpy as np

from ...base.checked import Checked
from ...base.errors import HistolexError
from .cells import Grade
from .settings import MeasureSettings

_PERCENT = 100


class Figures(Checked):
    """Counts, from which every share is derived, so that pooling never averages shares. Lists are by class."""

    pixels: list[float]
    by_hand: float
    lesions: list[int]
    largest: list[float]
    stained: list[float] | None = None
    cells: list[list[int]] | None = None  # by label, with 0 for what is not measured, and by `Grade`
    graded: bool = True

    @classmethod
    def blank(cls, n_classes: int, *, stained: bool = False, cells: bool = False) -> Figures:
        zeros, counts = [0] * n_classes, [[0] * len(Grade)] * (n_classes + 1)
        optional = {"stained": zeros if stained else None, "cells": counts if cells else None}
        return cls(pixels=zeros, by_hand=0, lesions=zeros, largest=zeros, **optional)

    @classmethod
    def pooled(cls, parts: Sequence[Figures], areas: Sequence[float]) -> Figures:
        """The parts as one. `areas` has the size of each one's pixels, in the unit that the result is to have."""

        def total(name: str, weights: Sequence[float]) -> Any:
            values = [getattr(part, name) for part in parts]
            return None if None in values else np.tensordot(weights, values, 1).tolist()

        return cls(
            **{name: total(name, areas) for name in ("pixels", "by_hand", "stained")},
            **{name: total(name, [1] * len(parts)) for name in ("lesions", "cells")},
            largest=(np.transpose([part.largest for part in parts]) * areas).max(axis=1).tolist(),
            graded=all(part.graded for part in parts),
        )

    def columns(
        self,
        classes: Sequence[str],
        settings: MeasureSettings,
        mm2: float,
        units: Literal["pixels and mm2", "mm2"] = "pixels and mm2",
    ) -> dict[str, float | int]:
        """A row of a table, where a pixel is `mm2` large. What cannot be known is NaN, and counts are `int`."""
        counted = {classes[index]: index for index in np.flatnonzero(settings.counted(classes)).tolist()}
        pixels, total = self.pixels, sum(self.pixels)

        def sizes(prefix: str, area: float) -> dict[str, float | int]:
            return ({f"{prefix}pixels": round(area)} if "pixels" in units else {}) | {f"{prefix}mm2": area * mm2}

        def of_class(index: int) -> dict[str, float | int]:
            own = {"share": _share(pixels[index], total), **sizes("", pixels[index]), "lesions": self.lesions[index]}
            own |= sizes("largest ", self.largest[index])
            if self.stained is not None:
                own[f"{settings.stain} positive share"] = _share(self.stained[index], pixels[index])
                own[f"{settings.stain} positive mm2"] = self.stained[index] * mm2
            return own | (self._cell_columns(self.cells[index + 1], pixels[index] * mm2) if self.cells else {})

        by_class = {name: of_class(index) for name, index in counted.items()}
        row = {f"{name} {unit}": own[unit] for unit in next(iter(by_class.values())) for name, own in by_class.items()}
        row |= sizes("measured area ", total) | {"share set by hand": _share(self.by_hand, total)}
        if self.cells:
            row |= self._cell_columns(np.sum(self.cells[1:], axis=0).tolist(), total * mm2)
            row["cells left out"] = sum(self.cells[0])
        ratios = {ratio.name: ratio.of(pixels) for ratio in settings.ratios_of(classes)}
        check_names(list(ratios), list(row))
        return ratios | row

    def _cell_columns(self, by_grade: Sequence[int], mm2: float) -> dict[str, float | int]:
        count, positive = sum(by_grade), sum(by_grade[Grade.WEAK : Grade.POSITIVE + 1])
        scored, points = count - by_grade[Grade.UNSCORED], np.dot(range(Grade.POSITIVE), by_grade[: Grade.POSITIVE])
        return {
            "cell count": count,
            "cells per mm2": _share(count, mm2),
            "scored cells": scored,
            "positive cell share": _share(positive, scored),
            "H-score": _share(_PERCENT * float(points), scored) if self.graded else nan,
        }


def check_names(ratios: Sequence[str], columns: Sequence[str]) -> None:
    if taken := [name for name in ratios if name in columns]:
        raise HistolexError(f"The ratio {taken[0]!r} has the name of another column; rename it.")


def _share(part: float, whole: float) -> float:
    return part / whole if whole else nan
