"""A model's result on one image: a small grid of class probabilities."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..study import Window
from ..study.classes import is_ignore
from ..study.labels import GivenLabels, as_labels
from .decision import ImageRule
from .label_map import LabelMap

FIELD = 4  # the rule's patches along the squares whose novelty and appearance are judged


@dataclass(frozen=True, eq=False)
class Prediction:
    """Class probabilities on a grid of square cells that starts at the image's corner.

    The last row and column may overhang the image. A cell of glass has probability 0 for every class.
    """

    probabilities: np.ndarray
    classes: list[str]
    colors: list[str]
    cell_size: float
    image_shape: tuple[int, int]
    microns_per_pixel: float | None = None
    image_rule: ImageRule = field(default_factory=ImageRule)
    novelty: np.ndarray | None = None  # by cell; over 1 is unlike the training images
    assumption: str = ""  # what was assumed for want of a pixel size
    subdivision: int = 1  # cells along one of the rule's patches
    appearance: np.ndarray | None = None  # by field, a few numbers that are close where tissue looks alike
    fine: LabelMap | None = None  # where the rule has a fine stage
    clear: LabelMap | None = None  # on the grid of `map`: 1 where the image shows nothing, as in air, lumens and fat
    claims: tuple[bool, ...] | None = None  # whether each class's labels cover such space; None where not recorded

    is_partial = False  # whether only some of the image has been classified

    @cached_property
    def unfamiliar(self) -> bool:
        """Whether most of the tissue is unlike anything in training: another stain, magnification or subject."""
        if self.novelty is None or not self.labels.any():
            return False
        return bool(np.count_nonzero((self.novelty > 1) & (self.labels > 0)) > np.count_nonzero(self.labels) / 2)

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.probabilities.max(axis=2)

    @cached_property
    def labels(self) -> np.ndarray:
        """`i + 1` for `classes[i]`, and 0 for glass."""
        labels = np.zeros(self.probabilities.shape[:2], np.uint8)
        for band in self._bands:
            chances = self.probabilities[band]
            labels[band] = (chances.argmax(axis=2) + 1) * chances.any(axis=2)
        return labels

    @cached_property
    def map(self) -> LabelMap:
        """What the model says, as finely as it can: `i + 1` for `classes[i]`, and 0 for glass."""
        return self.fine or LabelMap.of(self.labels, self.cell_size, self.image_shape)

    @cached_property
    def mean_probabilities(self) -> np.ndarray:
        """Each class's probability, averaged over the tissue."""
        down, across = self.extents
        totals = np.sum([down[band] @ (across @ self.probabilities[band]) for band in self._bands], axis=0)
        return totals / max(totals.sum(), 1e-12)

    @property
    def label(self) -> str | None:
        """The whole image's class, or None where it is all glass or unfamiliar."""
        return None if self.unfamiliar else self.likeliest

    @property
    def caption(self) -> str:
        return f"Image: {self.label or ('unlike the training images' if self.unfamiliar else 'no tissue')}"

    @property
    def likeliest(self) -> str | None:
        """The class that the image's rule gives, even to an unfamiliar image."""
        if not self.labels.any():
            return None
        return self.classes[self.image_rule.decide(self.labels, self.mean_probabilities, self.subdivision)]

    @property
    def mm2_per_pixel(self) -> float:
        """NaN where the pixel size is unknown."""
        return ((self.microns_per_pixel or np.nan) / 1000) ** 2

    def without(self, regions: GivenLabels) -> Prediction:
        """This prediction, unclassified wherever `regions` say Ignore."""
        labels = as_labels(regions)
        if not (names := list(filter(is_ignore, labels.label_names))):
            return self
        paint = labels.painter(names)
        kept = paint(Window.whole(self.probabilities.shape), self.cell_size) == 0
        fine = self.fine and self.fine.changed(lambda tile, values: values * (paint(tile, self.map.step) == 0))
        return replace(self, probabilities=self.probabilities * kept[..., None], fine=fine)

    def areas(self) -> pd.DataFrame:
        """Each class's pixels, share of the tissue, and mm² where the pixel size is known."""
        down, across = self.extents
        sizes = (
            np.bincount(self.labels[b].ravel(), np.outer(down[b], across).ravel(), len(self.classes) + 1)
            for b in self._bands
        )
        pixels = np.sum(list(sizes), axis=0)[1:]
        return pd.DataFrame(
            {
                "class": self.classes,
                "pixels": pixels.astype(np.int64),
                "share": pixels / max(pixels.sum(), 1),
                "mm2": pixels * self.mm2_per_pixel,
            }
        )

    def to_mask(self, step: float = 1.0) -> np.ndarray:
        """The labels at the image's size, or at that size shrunk by `step`."""
        rows, columns = self.cells_of_pixels(step)
        return self.labels.take(rows, axis=0).take(columns, axis=1)

    @property
    def _bands(self) -> list[slice]:
        """A slide's grid is worked through in parts, so that no wider copy of it is made."""
        return [slice(top, top + 256) for top in range(0, len(self.probabilities), 256)]

    def cells_of_pixels(self, step: float = 1.0) -> list[np.ndarray]:
        """The cell under each row of pixels, and under each column."""
        return [
            np.minimum((np.arange(max(1, int(size / step + 1e-6))) + 0.5) * step // self.cell_size, n - 1).astype(int)
            for size, n in zip(self.image_shape, self.probabilities.shape, strict=False)
        ]

    @cached_property
    def extents(self) -> list[np.ndarray]:
        """The image's pixels in each row of cells, and in each column."""
        pairs = zip(self.cells_of_pixels(), self.probabilities.shape, strict=False)
        return [np.bincount(cells, minlength=n).astype(float) for cells, n in pairs]
