"""From the classes of an image's cells to the class of the image."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field
from scipy import ndimage

from ..base.checked import Checked
from ..base.errors import HistolexError
from ..base.names import name_key
from .settings import ImageRuleName, Settings


class ImageRule(Checked):
    """With `proportion` or `cluster`, an image is of class `positive` when its statistic reaches `threshold`.

    Any other image takes the class, among those left, with the largest mean probability.
    """

    name: ImageRuleName = "mean"
    positive: int = Field(0, ge=0)
    threshold: float = 0.0

    def statistic(self, labels: np.ndarray, subdivision: int = 1) -> float:
        """The positive class's share of the classified cells, or the patches in its largest cluster."""
        positive = labels == self.positive + 1
        if self.name == "cluster":
            return float(np.bincount(clusters(positive)[positive]).max(initial=0)) / subdivision**2
        return float(positive.sum() / max(np.count_nonzero(labels), 1))

    def decide(self, labels: np.ndarray, mean_probabilities: np.ndarray, subdivision: int = 1) -> int:
        if self.name == "mean":
            return int(mean_probabilities.argmax())
        if self.statistic(labels, subdivision) >= self.threshold:
            return self.positive
        return int(np.where(np.arange(len(mean_probabilities)) == self.positive, -1, mean_probabilities).argmax())


def clusters(cells: np.ndarray) -> np.ndarray:
    """A number from 1 for each group of cells that touch by a side or a corner."""
    return ndimage.label(cells, np.ones((3, 3)))[0]


def positive_candidates(settings: Settings, names: list[str]) -> list[int]:
    wanted = settings.positive_class
    candidates = [index for index, name in enumerate(names) if not wanted or name_key(name) == name_key(wanted)]
    if not candidates or (len(candidates) > 1 and (len(names) > 2 or settings.threshold is not None)):
        raise HistolexError(
            f"The {settings.image_rule} rule needs to know what to look for; "
            f"set the positive class to one of {', '.join(names)}."
        )
    return candidates


def stated_rule(settings: Settings, names: list[str]) -> ImageRule:
    if settings.image_rule == "mean" or settings.threshold is None:
        return ImageRule()
    if settings.image_rule == "proportion" and settings.threshold > 1:
        raise HistolexError(f"A proportion of {settings.threshold:g} is never reached; give a share from 0 to 1.")
    return ImageRule(
        name=settings.image_rule, positive=positive_candidates(settings, names)[0], threshold=settings.threshold
    )


def learn_image_rule(
    name: ImageRuleName, candidates: Sequence[int], grids: Sequence[tuple[np.ndarray, int]], truth: np.ndarray
) -> ImageRule:
    """The positive class and threshold with the best balanced accuracy.

    `grids` are predicted labels, each with its subdivision, of images that their model was not fitted on.
    `truth[i, c]` says whether image `i` is of class `c`.
    """
    options = []
    for positive in candidates:
        values = np.array([ImageRule(name=name, positive=positive).statistic(*grid) for grid in grids])
        levels = np.unique(np.r_[0, values])
        cuts = (levels[1:] + levels[:-1]) / 2 if len(levels) > 1 else np.array([0.5])
        called = values >= cuts[:, None]
        accuracy = called[:, truth[:, positive]].mean(axis=1) + (~called)[:, ~truth[:, positive]].mean(axis=1)
        best = np.flatnonzero(accuracy >= accuracy.max() - 1e-9)
        cut = float(cuts[best[len(best) // 2]])
        # Where classes tie, the one that needs less evidence is the lesion.
        options.append((-round(float(accuracy.max()), 9), cut, positive))
    _, threshold, positive = min(options)
    return ImageRule(name=name, positive=positive, threshold=threshold)
