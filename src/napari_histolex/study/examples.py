"""A study in memory: images with their labels, and the classes."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..base.errors import HistolexError
from .classes import TissueClass, default_color, is_ignore, with_new_classes
from .formats.image_files import as_image
from .images import Image
from .masks import Mask
from .regions import Region

Labels = str | Sequence[Region] | Mask


@dataclass(frozen=True, eq=False)
class Example:
    """An image and its labels: one class for the whole of it, regions or a mask.

    `diagnosis` is the class of the image as a whole where `labels` marks only parts of it.
    """

    image: Image
    labels: Labels
    patient: str | None = None
    diagnosis: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.labels, Mask) and self.labels.shape != self.image.shape[:2]:
            (rows, columns), (height, width) = self.labels.shape, self.image.shape[:2]
            raise HistolexError(
                f"{self.labels.title} is {columns}×{rows} pixels but its image {self.image.name or 'here'} is "
                f"{width}×{height}; export it at the image's size."
            )

    @classmethod
    def of(cls, image: Image, labels: Labels, patient: str | None = None, diagnosis: str | None = None) -> Example:
        """As a study table means it: where the regions teach nothing, the diagnosis labels all that they leave."""
        example = cls(image, labels, patient, diagnosis)
        if example.class_names or not diagnosis or isinstance(labels, str | Mask):
            return example
        whole = Region(shapely.box(0, 0, image.shape[1], image.shape[0]), diagnosis)
        return replace(example, labels=[whole, *labels] if labels else diagnosis)

    @property
    def label_names(self) -> list[str]:
        if isinstance(self.labels, str | Mask):
            names = [self.labels] if isinstance(self.labels, str) else list(self.labels.names.values())
        else:
            names = [region.class_name for region in self.labels]
        return list(dict.fromkeys(names))

    @property
    def class_names(self) -> list[str]:
        """The classes that it teaches, which Ignore is not."""
        return [name for name in self.label_names if not is_ignore(name)]

    @property
    def image_label(self) -> str | None:
        return self.labels if isinstance(self.labels, str) else self.diagnosis


@dataclass(eq=False)
class Study:
    """Examples and their classes. Classes that the examples use and `classes` lacks are added, in name order."""

    examples: Sequence[Example]
    classes: Sequence[TissueClass] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.classes = with_new_classes(self.classes, self._labelled())

    def _labelled(self) -> set[str]:
        return {name for example in self.examples for name in example.class_names}

    @property
    def labelled_classes(self) -> list[TissueClass]:
        labelled = self._labelled()
        return [item for item in self.classes if item.name in labelled]

    def subset(self, indices: Iterable[int]) -> Study:
        return Study([self.examples[index] for index in indices], self.classes)

    def assuming(self, microns_per_pixel: float | None) -> Study:
        """The study with this pixel size for the images that state none."""
        examples = [
            item
            if item.image.microns_per_pixel or microns_per_pixel is None
            else replace(item, image=as_image(item.image, microns_per_pixel=microns_per_pixel))
            for item in self.examples
        ]
        return Study(examples, self.classes)

    @classmethod
    def from_arrays(
        cls,
        images: Any,
        labels: Any,
        *,
        classes: Sequence[str] | None = None,
        patients: Sequence[str] | None = None,
    ) -> Study:
        """A study from images and, for each, a class name, a list of regions or an integer mask.

        One image may be given with its mask or regions, outside any list. Mask value `i + 1` is `classes[i]`.
        """
        if getattr(labels, "ndim", 0) == 2 or isinstance(labels, str | Mask) or _are_regions(labels):
            images, labels = [images], [labels]
        for what, given in (("labels", labels), ("patients", patients)):
            if given is not None and len(given) != len(images):
                raise HistolexError(f"There are {len(images)} images but {len(given)} {what}; give one for each.")
        names = None if classes is None else dict(enumerate(classes, 1))
        examples = [
            Example(
                as_image(image, name=_name(image, index)),
                _as_labels(label, names),
                None if patients is None else str(list(patients)[index]),
            )
            for index, (image, label) in enumerate(zip(images, labels, strict=True))
        ]
        return cls(examples, [TissueClass(name, default_color(index)) for index, name in enumerate(classes or [])])


def _name(image: Any, index: int) -> str:
    if isinstance(image, str | os.PathLike):
        return Path(image).name
    return image.name if isinstance(image, Image) and image.name else f"number {index + 1}"


def _are_regions(labels: Any) -> bool:
    return isinstance(labels, Sequence) and len(labels) > 0 and all(isinstance(item, Region) for item in labels)


def _as_labels(label: Any, names: dict[int, str] | None) -> Labels:
    if isinstance(label, Mask) or _are_regions(label) or (isinstance(label, list) and not label):
        return label
    if isinstance(label, os.PathLike) or np.ndim(label):
        return Mask(label, names)
    return str(label)
