"""Cells that another tool has found, and how many lie in each class and region."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from ...base.errors import HistolexError
from ...base.names import plain_text
from ...study import Window
from ..label_map import LabelMap
from .spans import Spans

_MOST_OUTSIDE = 0.02  # a few centres may fall just past the image's edge


class Grade(IntEnum):
    NEGATIVE = 0
    WEAK = 1
    MODERATE = 2
    STRONG = 3
    POSITIVE = 4  # of no stated strength
    UNSCORED = 5


_WORDS = {
    Grade.WEAK: r"(?<!\w)1\+|\bweak(ly)?\b",
    Grade.MODERATE: r"(?<!\w)2\+|\bmoderate(ly)?\b|^\+\+$",
    Grade.STRONG: r"(?<!\w)3\+|\bstrong(ly)?\b|^\+\+\+$",
    Grade.NEGATIVE: r"\bneg(ative)?\b|^(0\+?|no|false)$|[-−]$",
    Grade.POSITIVE: r"\bpos(itive)?\b|^(yes|true)$|\+$",
}


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells that another tool has found. Begin with `Cells.at`, `Cells.of_labels` or `read_cells`.

    Attributes
    ----------
    x, y, grades
        Each cell's column and row, in pixels from the image's corner, and its `Grade`.

    Examples
    --------
    >>> Cells.at([5, 20], [5, 5], [False, True]).x.tolist()
    [5.0, 20.0]
    """

    x: np.ndarray
    y: np.ndarray
    grades: np.ndarray

    def __len__(self) -> int:
        return len(self.x)

    @classmethod
    def at(cls, x: Any, y: Any, scores: Any = None, thresholds: Sequence[float] = ()) -> Cells:
        """Cells at these places. For a napari Points layer, add 0.5 to its rows and columns.

        Parameters
        ----------
        x, y
            Columns and rows, in pixels from the image's corner.
        scores
            For each cell, true or false; a grade from 0 to 3; or a class such as "Negative", "Tumor: 2+" or "CD8+".
        thresholds
            With these, `scores` are measurements: one from which a cell is positive, or three for 1+, 2+ and 3+.

        Examples
        --------
        >>> Cells.at([5, 20, 8], [5, 5, 30], ["Negative", "Tumor: 2+", "3+"]).grades.tolist()
        [0, 2, 3]
        """
        x, y = np.asarray(x, float), np.asarray(y, float)
        grades = np.full(x.shape, Grade.UNSCORED, np.uint8) if scores is None else _grades(scores, thresholds)
        if x.ndim != 1 or not x.shape == y.shape == grades.shape or not np.isfinite([x, y]).all():
            raise HistolexError("Some cells lack an x, a y or a score; give each cell one of each.")
        return cls(x, y, grades)

    @classmethod
    def of_labels(cls, labels: Any) -> Cells:
        """An unscored cell at the centre of each number of a label image, in the order of the numbers.

        Parameters
        ----------
        labels
            An array of the image's size, which may be lazy. 0 is the background.

        Examples
        --------
        >>> Cells.of_labels(np.array([[7, 7, 0, 9]])).x.tolist()
        [1.0, 3.5]
        """
        if len(labels.shape) != 2 or np.dtype(labels.dtype).kind not in "iu":
            raise HistolexError("The cells' label image is not one plane of whole numbers; give each cell a number.")
        parts = []
        for tile in Window.whole(labels.shape).tiles(2048):
            y, x = np.nonzero(values := np.asarray(labels[tile.slices]))
            parts.append(pd.DataFrame({"x": x + tile.left, "y": y + tile.top, "n": 1}).groupby(values[y, x]).sum())
        sums = pd.concat(parts).groupby(level=0).sum()
        return cls.at(sums["x"] / sums["n"] + 0.5, sums["y"] / sums["n"] + 0.5)

    def check_within(self, image_shape: tuple[int, int]) -> None:
        """Refuse cells that cannot be those of an image of this height and width."""
        height, width = image_shape
        outside = np.count_nonzero((self.x < -1) | (self.y < -1) | (self.x > width + 1) | (self.y > height + 1))
        if outside > _MOST_OUTSIDE * len(self):
            raise HistolexError(
                f"{outside:,} of {len(self):,} cells lie outside the image of {width}×{height} pixels; "
                "check that they are this image's, and that x and y are in its pixels."
            )

    @property
    def scored(self) -> bool:
        return bool((self.grades != Grade.UNSCORED).any())

    @property
    def graded(self) -> bool:
        """Whether each positive cell has a strength, as an H-score needs."""
        return not (self.grades == Grade.POSITIVE).any()


def count_cells(cells: Cells, labels: LabelMap, n_classes: int, spans: Spans) -> np.ndarray:
    """For the whole image and then each shape, the cells on each label, 0 included, with each grade."""
    height, width = labels.image_shape
    cells.check_within(labels.image_shape)
    rows, columns = cells.y.clip(0, height - 1).astype(np.int64), cells.x.clip(0, width - 1).astype(np.int64)
    kinds = labels.at(rows + 0.5, columns + 0.5).astype(np.intp) * len(Grade) + cells.grades
    order = np.argsort(places := rows * width + columns)
    places, kinds = places[order], kinds[order]
    groups = [kinds]
    for stretches in spans.rows:
        starts, stops = places.searchsorted(stretches[:, :1].astype(np.int64) * width + stretches[:, 1:]).T
        lengths = stops - starts
        groups.append(kinds[np.arange(lengths.sum()) + (stops - lengths.cumsum()).repeat(lengths)])
    counts = [np.bincount(group, minlength=(n_classes + 1) * len(Grade)) for group in groups]
    return np.reshape(counts, (len(groups), n_classes + 1, len(Grade)))


def _grades(scores: Any, thresholds: Sequence[float]) -> np.ndarray:
    if len(thresholds):
        reached = np.searchsorted(thresholds, values := np.asarray(scores, float), "right")
        grades = reached * (Grade.POSITIVE if len(thresholds) == 1 else 1)
        return np.where(np.isnan(values), Grade.UNSCORED, grades).astype(np.uint8)
    codes, kinds = pd.factorize(pd.Series(scores))
    words = [plain_text(str(kind)).removesuffix(".0").replace("_", " ") for kind in kinds]
    # 0 and 1 alone say whether a cell is positive, and not how strongly.
    digits = {"1": Grade.POSITIVE} if {"2", "3"}.isdisjoint(words) else {str(n): Grade(n) for n in (1, 2, 3)}
    if any(word.replace(".", "").isdecimal() and word not in ("0", *digits) for word in words):
        raise HistolexError("The cells' scores are numbers other than 0 to 3; give thresholds to grade them by.")
    known = [digits.get(word) or _grade(word) for word in words]
    if "+" in words and {"++", "+++"}.intersection(words):
        known[words.index("+")] = Grade.WEAK
    grades = np.array([*known, Grade.UNSCORED], np.uint8)[codes]
    if Grade.NEGATIVE not in known and 0 < np.count_nonzero(grades == Grade.UNSCORED) < len(grades):
        raise HistolexError("Some cells are positive, but none is called negative; class the others as Negative.")
    return grades


def _grade(word: str) -> Grade:
    return next((grade for grade, pattern in _WORDS.items() if re.search(pattern, word)), Grade.UNSCORED)
