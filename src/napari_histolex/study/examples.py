"""A study in memory: images with their labels, and the classes."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..base.errors import HistolexError
from .classes import TissueClass, default_color, is_ignore, with_new_classes
from .formats.drawings import RegionFile
from .formats.image_files import as_image
from .frames import Frame
from .images import Image
from .labels import GivenLabels, Labels, MarkedImage, Regions, as_labels
from .masks import Mask
from .placement import misplacement
from .regions import Region


@dataclass(frozen=True, eq=False, init=False)
class Example:
    """An image and its labels.

    Parameters
    ----------
    image
        The image.
    labels
        A class name for the whole image, a sequence of `Region`, a `Mask`, or any other `Labels`.
    patient
        Validation keeps a patient's images together.
    diagnosis
        The class of the image as a whole where `labels` marks only parts of it.

    Examples
    --------
    >>> Example(as_image(np.zeros((32, 32))), "tumour", patient="P1").class_names
    ['tumour']
    """

    image: Image
    labels: Labels
    patient: str | None
    diagnosis: str | None

    def __init__(
        self, image: Image, labels: GivenLabels, patient: str | None = None, diagnosis: str | None = None
    ) -> None:
        if isinstance(labels, RegionFile) and labels.frame and (doubt := misplacement(labels.on(image), image)):
            warnings.warn(doubt, stacklevel=2)
        labels = as_labels(labels.on(image) if isinstance(labels, RegionFile | Mask) else labels)
        labels.check(image)
        vars(self).update(image=image, labels=labels, patient=patient, diagnosis=diagnosis)

    @classmethod
    def of(
        cls,
        image: Image,
        labels: GivenLabels,
        patient: str | None = None,
        diagnosis: str | None = None,
        *,
        rest: bool = False,
    ) -> Example:
        """An example as a study table means it: where the regions teach nothing, the diagnosis labels all they leave.

        Parameters
        ----------
        image, labels, patient, diagnosis
            As for `Example`.
        rest
            Let the diagnosis do so whatever the regions teach. The image then counts as one labelled as a whole.

        Examples
        --------
        >>> Example.of(as_image(np.zeros((32, 32))), [], diagnosis="tumour").class_names
        ['tumour']
        """
        example = cls(image, labels, patient, diagnosis)
        marks = example.labels
        if not diagnosis or marks.whole:
            return example
        if rest:
            return cls(image, MarkedImage(diagnosis, marks) if marks.label_names else diagnosis, patient, diagnosis)
        if example.class_names or not isinstance(marks, Regions):
            return example
        whole = Region(shapely.box(0, 0, image.shape[1], image.shape[0]), diagnosis)
        return cls(image, [whole, *marks] if marks else diagnosis, patient, diagnosis)

    @property
    def label_names(self) -> list[str]:
        return self.labels.label_names

    @property
    def class_names(self) -> list[str]:
        """The classes that it teaches, which Ignore is not."""
        return [name for name in self.label_names if not is_ignore(name)]

    @property
    def image_label(self) -> str | None:
        return self.labels.whole or self.diagnosis


@dataclass(eq=False)
class Study:
    """Labelled images and their classes. `read_study` makes one from a study table.

    Parameters
    ----------
    examples
        The images with their labels.
    classes
        The classes' order and colours. Any others that the examples use are added, in name order.

    Examples
    --------
    >>> [item.name for item in Study.from_arrays(np.zeros((2, 32, 32, 3)), ["tumour", "stroma"]).classes]
    ['stroma', 'tumour']
    """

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
        """A study from images and their labels.

        Parameters
        ----------
        images
            Arrays or paths. One image may be given with its mask or regions, outside any list.
        labels
            For each image a class name, a list of regions or an integer mask.
        classes
            The names of the mask values 1, 2 and so on.
        patients
            Each image's patient.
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
                _named_labels(label, names, of_file=isinstance(image, str | os.PathLike)),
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


def _named_labels(label: Any, names: dict[int, str] | None, *, of_file: bool) -> GivenLabels:
    if of_file and _are_regions(label) and not isinstance(label, RegionFile):
        return RegionFile(label, frame=Frame.UPRIGHT)
    if isinstance(label, Mask) or _are_regions(label) or (isinstance(label, list) and not label):
        return label
    if isinstance(label, os.PathLike) or np.ndim(label):
        return Mask(label, names)
    return str(label)
