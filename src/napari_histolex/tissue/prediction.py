"""A model's result on one image: a small grid of class probabilities."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..progress import Progress
from ..study import Image, Region, Window
from ..study.classes import IGNORE, is_ignore
from ..study.frames import nearest_rows
from ..study.labels import GivenLabels, Labels, as_labels
from .decision import ImageRule
from .glass import ASSUMED_MICRONS_PER_PIXEL
from .label_map import LabelMap
from .measure.cleaning import sieved, without_space
from .measure.painting import counted_only, painted_over
from .measure.settings import MeasureSettings
from .measure.spans import tally

FIELD = 4  # the rule's patches along the squares whose novelty and appearance are judged
_OF_THE_MODEL = ("unfamiliar", "confidence", "labels", "map", "mean_probabilities", "extents")


def caption_for(label: str | None, unfamiliar: bool) -> str:
    return f"Image: {label or ('unlike the training images' if unfamiliar else 'no tissue')}"


def damage_text(pixels: int, microns_per_pixel: float | None) -> str:
    area = f"{pixels * (microns_per_pixel / 1000) ** 2:.3g} mm²" if microns_per_pixel else f"{pixels:,} pixels"
    return f"The file is damaged: {area} could not be read, and may hold tissue. Copy it again." * bool(pixels)


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's result on one image: class probabilities on a grid of square cells, and the map that is measured.

    The grid starts at the image's corner, and its last row and column may overhang the image.

    Parameters
    ----------
    probabilities
        By row, column and class. A cell of glass has probability 0 for every class.
    classes, colors
        The classes' names and colours.
    cell_size, image_shape
        A cell's width, and the image's rows and columns, in pixels.
    microns_per_pixel
        The image's pixel size, if it is known. `TissueModel.predict` fills in the fields that follow.

    Examples
    --------
    >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 20))
    >>> prediction.labels.tolist(), prediction.areas()["share"].tolist()
    ([[1, 2]], [0.5, 0.5])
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
    measuring: MeasureSettings = field(default_factory=MeasureSettings)
    painted: Labels | None = None
    training_microns: float | None = None  # the pixel size that is assumed where the image states none
    file_height: int | None = None  # the image's height as it is stored, which differs where its pixels are oblong
    unread_pixels: int = 0  # in damaged tiles, which are left unclassified but are not glass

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
        return caption_for(self.label, self.unfamiliar)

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

    @property
    def damage(self) -> str:
        """In words, how much of the image could not be read. Empty if all could."""
        return damage_text(self.unread_pixels, self.microns_per_pixel)

    def as_read_from(self, image: Image) -> Prediction:
        """This prediction with what its image's file adds, once all of it has been read."""
        lost = [Region(shapely.box(each.left, each.top, each.right, each.bottom), IGNORE) for each in image.unread]
        pixels = sum(each.area for each in image.unread)
        return replace(self.without(lost), file_height=image.file_shape[0], unread_pixels=pixels)

    def without(self, regions: GivenLabels) -> Prediction:
        """This prediction, unclassified wherever the labels say Ignore.

        Parameters
        ----------
        regions
            Regions or a mask. Other classes in them change nothing.

        Examples
        --------
        >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 20))
        >>> prediction.without([Region(shapely.box(0, 0, 10, 10), "Ignore")]).labels.tolist()
        [[0, 2]]
        """
        labels = as_labels(regions)
        if not (names := list(filter(is_ignore, labels.label_names))):
            return self
        paint = labels.painter(names)
        kept = paint(Window.whole(self.probabilities.shape), self.cell_size) == 0
        fine = self.fine and self.fine.changed(lambda tile, values: values * (paint(tile, self.map.step) == 0))
        return replace(self, probabilities=self.probabilities * kept[..., None], fine=fine)

    def with_measuring(self, settings: MeasureSettings | None = None, **changes: Any) -> Prediction:
        """The same map, measured in another way. Nothing is classified again.

        Parameters
        ----------
        settings, **changes
            A `MeasureSettings` in place of the present ones, and any of its fields by name.

        Examples
        --------
        >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 20))
        >>> prediction.with_measuring(not_counted=["b"]).areas()["share"].tolist()
        [1.0, 0.0]
        """
        (settings := (settings or self.measuring).changed(**changes)).check(self.classes)
        return self._sharing(replace(self, measuring=settings))

    def with_painted(self, labels: GivenLabels | None) -> Prediction:
        """The same map, measured as painted wherever the user has labelled it, and not at all under Ignore.

        Parameters
        ----------
        labels
            Regions or a mask, in place of any given before. Classes that the model lacks are passed over.

        Examples
        --------
        >>> from shapely import box
        >>> from napari_histolex.study import Region
        >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 20))
        >>> prediction.with_painted([Region(box(0, 0, 4, 10), "b")]).areas()["pixels"].tolist()
        [60, 140]
        """
        return self._sharing(replace(self, painted=None if labels is None else as_labels(labels)))

    @property
    def measured(self) -> LabelMap:
        """The map that every figure, picture and export is made from. On a slide, `prepare` it in the background."""
        return self.prepare()._stages["painted"][0]

    @property
    def by_hand(self) -> LabelMap:
        """The part of `measured` that was painted."""
        return self.prepare()._stages["painted"][1]

    @property
    def cleaned(self) -> LabelMap:
        """`map` without empty space and specks, but with every class and none of the user's labels."""
        return self.prepare()._stages["cleaned"]

    @property
    def sizes(self) -> MeasureSettings:
        """The measuring settings, with a number for each size that they leave open."""
        return self.measuring.sized(format_1=self.claims is None)

    @property
    def keeps_space(self) -> list[bool]:
        """Whether each class's empty space is measured as that class."""
        return self.measuring.keeps_space(self.classes, self.claims or [True] * len(self.classes))

    @property
    def assumed_microns(self) -> float:
        """The pixel size by which sizes in µm are applied, even where the image states none."""
        return self.microns_per_pixel or self.training_microns or ASSUMED_MICRONS_PER_PIXEL

    def prepare(self, progress: Progress | None = None) -> Prediction:
        """Work out `measured` now, unless that is done, and return this prediction."""
        if "painted" in (stages := self._stages):
            return self
        progress, counted = progress or Progress(), self.measuring.counted(self.classes)
        if "cleaned" not in stages:
            keeps, smallest, hole = self._cleaning
            solid = without_space(self.map, self.clear, keeps, progress.part(0, 0.1)) if self.clear else self.map
            stages["cleaned"] = sieved(solid, self.map, smallest, hole, progress.part(0.1, 0.85))
        if "counted" not in stages:
            stages["counted"] = counted_only(stages["cleaned"], counted, progress.part(0.85, 0.95))
        values = {name: (i + 1) * counted[i] for i, name in enumerate(self.classes) if self.measuring.as_painted}
        stages["painted"] = painted_over(stages["counted"], self.painted, values, progress.part(0.95, 1))
        return self

    def areas(self) -> pd.DataFrame:
        """Each class's pixels, share of the measured tissue, and mm² where the pixel size is known."""
        pixels = self._pixels
        return pd.DataFrame(
            {
                "class": self.classes,
                "pixels": pixels,
                "share": pixels / max(pixels.sum(), 1),
                "mm2": pixels * self.mm2_per_pixel,
            }
        )

    def to_mask(self, step: float | None = None) -> np.ndarray:
        """The map as it is measured: `i + 1` for `classes[i]`, and 0 for empty space and what is not counted.

        Parameters
        ----------
        step
            The width of the mask's pixels in the image's. Without it, they are those of the image's file.

        Examples
        --------
        >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 20))
        >>> prediction.to_mask(step=5).tolist()
        [[1, 1, 2, 2], [1, 1, 2, 2]]
        """
        shape = [max(1, int(size / (step or 1) + 1e-6)) for size in self.image_shape]
        mask = self.measured.sample(Window.whole(shape), step or 1)
        height = shape[0] if step else self.file_height or shape[0]
        return mask if height == shape[0] else mask[nearest_rows(shape[0], height)]

    @cached_property
    def _pixels(self) -> np.ndarray:
        return tally(self.measured, len(self.classes))[0]

    @cached_property
    def _stages(self) -> dict[str, Any]:
        """The maps on the way to `measured` that have been worked out."""
        return {}

    @property
    def _cleaning(self) -> tuple[list[bool], float, float]:
        """All that `cleaned` depends on: the classes that keep their space, and the two limits in squares."""
        sizes, square = self.sizes, (self.map.step * self.assumed_microns) ** 2
        return self.keeps_space, (sizes.smallest_object or 0) / square, (sizes.largest_hole or 0) / square

    def _sharing(self, other: Prediction) -> Prediction:
        """`other`, which differs only in how it is measured, with all that need not be worked out again."""
        vars(other).update({name: vars(self)[name] for name in _OF_THE_MODEL if name in vars(self)})
        if self._stages and other._cleaning == self._cleaning:
            same = ["cleaned", "counted"] if other.measuring.not_counted == self.measuring.not_counted else ["cleaned"]
            other._stages.update({name: self._stages[name] for name in same if name in self._stages})
        return other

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
