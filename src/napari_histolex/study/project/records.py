"""What a project holds at one moment. None of it changes, so a job may take it to another thread."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol
from uuid import uuid4

from ...base.errors import HistolexError
from ..annotation import Annotation
from ..checksums import checksum
from ..classes import TissueClass
from ..examples import Example, Study
from ..formats.image_files import as_image, read_image
from ..frames import Frame
from ..images import Image
from ..masks import Mask
from ..regions import Region, moved_regions
from .analysis import AnalysisRegions
from .cells import CellFile


@dataclass(frozen=True, eq=False)
class ImageSource:
    """An image's pixels, not yet converted or read."""

    name: str
    #: An opened file or a pyramid of arrays. None if it is missing, and `shape` then only holds its regions.
    data: Any = field(repr=False)
    shape: tuple[int, int]
    microns_per_pixel: float | None = None
    path: Path | None = None
    #: Of the file, when it was opened or labelled.
    checksum: str | None = None
    #: Stays the same for as long as the pixels do.
    identity: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def read(cls, path: Path, microns_per_pixel: float | None = None) -> ImageSource:
        content, image = checksum(path), read_image(path, microns_per_pixel=microns_per_pixel)
        return cls(path.name, image, image.shape[:2], image.microns_per_pixel, path, content)

    def withdrawn(self) -> ImageSource:
        """This image once its pixels are gone."""
        return replace(self, data=None, identity=uuid4().hex)

    @property
    def missing(self) -> bool:
        return self.data is None

    @property
    def was_replaced(self) -> bool:
        """Whether the file that the pixels are read from now holds something else."""
        return isinstance(self.data, Image) and checksum(self.path) not in (None, self.checksum)

    def open(self) -> Image:
        if self.missing or self.was_replaced:
            raise HistolexError(f"The image {self.name} is missing or was replaced: see to it in the Images step.")
        image = as_image(self.data, microns_per_pixel=self.microns_per_pixel, name=self.name)
        if tuple(image.shape[:2]) != self.shape:
            raise HistolexError(f"{self.name} is shown as a stack and not as one picture: open it as an RGB image.")
        return image


@dataclass(eq=False)
class ImageEntry:
    """One image and the work on it. It belongs to the thread that edits it."""

    source: ImageSource
    annotation: Annotation
    patient: str | None = None
    #: The class of the whole image.
    label: str | None = None
    #: Whether the label teaches wherever there is no region, and not only while there is none.
    covers_rest: bool = False
    #: The mask that a project's table gave it, and the digest of its regions. It counts while they are unchanged.
    mask: tuple[Mask, str] | None = None
    #: The cells of its row that are the user's own, by column.
    notes: Mapping[str, str] = field(default_factory=dict)
    #: Why its region file could not be read. It teaches nothing until it has regions again.
    unread: str = ""
    #: Another picture that stands in place of the labelled one, which counts as missing until the user decides.
    replacement: ImageSource | None = None
    #: The coordinates of its region file, for as long as there is no image to say where they lie.
    frame: Frame = Frame.SQUARE
    analysis: AnalysisRegions = field(default_factory=AnalysisRegions)
    cells: CellFile | None = None
    is_audited: bool = False

    def take(self, source: ImageSource) -> None:
        """Give it these pixels, and bring regions that were read without them into place."""
        self.source = source
        if isinstance(source.data, Image) and self.frame != Frame.SQUARE:
            regions = self.annotation.regions()
            if (moved := moved_regions(regions, source.data.matrix_from(self.frame))) != regions:
                is_traced = self.mask is not None and self.mask[1] == self.annotation.digest()
                self.annotation = Annotation(source.shape, moved, apart=True)
                self.mask = (self.mask[0], self.annotation.digest()) if self.mask and is_traced else None
        if isinstance(source.data, Image) and self.analysis.frame != Frame.SQUARE:
            matrix = source.data.matrix_from(self.analysis.frame)
            self.analysis = AnalysisRegions(moved_regions(self.analysis.regions, matrix))
        self.frame = Frame.SQUARE
        self.annotation.resize(source.shape)

    @property
    def is_labelled(self) -> bool:
        return bool(len(self.annotation) or self.label)

    @property
    def is_marked(self) -> bool:
        """Whether it has anything that holds only for this picture."""
        return self.is_labelled or bool(self.analysis.regions or self.cells or self.is_audited)

    def suits(self, source: ImageSource) -> bool:
        """Whether the labels were made on this file, as far as can be told."""
        if self.source.checksum or not self.is_marked:
            return not self.is_marked or source.checksum == self.source.checksum
        height, width = self.annotation.extent()
        return height <= source.shape[0] and width <= source.shape[1]

    def record(self) -> ImageRecord:
        annotation, digest = self.annotation, self.annotation.digest()
        return ImageRecord(
            self,
            self.source,
            annotation.frozen(),
            digest,
            self.mask[0] if self.mask and self.mask[1] == digest else None,
            self.patient,
            self.label,
            bool(self.covers_rest and self.label and len(annotation)),
            bool(len(annotation) or (self.label and not self.unread)),
            self.frame,
            self.analysis.regions,
            self.analysis.frame,
            self.cells,
            self.is_audited,
        )


@dataclass(frozen=True, eq=False)
class ImageRecord:
    """An entry at one moment."""

    #: Tells the image from others. Only its `notes` may be looked at.
    entry: ImageEntry
    source: ImageSource
    regions: tuple[Region, ...]
    digest: str
    mask: Mask | None
    patient: str | None
    label: str | None
    covers_rest: bool
    teaches: bool
    frame: Frame = Frame.SQUARE
    analysis: tuple[Region, ...] = ()
    analysis_frame: Frame = Frame.SQUARE
    cells: CellFile | None = None
    is_audited: bool = False

    @property
    def is_marked(self) -> bool:
        return self.teaches or bool(self.analysis or self.cells or self.is_audited)


class Saveable(Protocol):
    def save(self, path: Path) -> None: ...


@dataclass(frozen=True, eq=False)
class Snapshot:
    classes: Sequence[TissueClass]
    images: Sequence[ImageRecord]
    #: Every change of a class's name since the project was opened.
    renames: Sequence[tuple[str, str]] = ()
    model: Saveable | None = None
    model_is_current: bool = False

    def study(self) -> Study:
        examples = [
            Example.of(
                each.source.open(), each.mask or list(each.regions), each.patient, each.label, rest=each.covers_rest
            )
            for each in self.images
            if each.teaches
        ]
        return Study(examples, self.classes)


def lessons_digest(
    images: Iterable[ImageRecord], pixels_of: Callable[[ImageRecord], str | None] = lambda each: each.source.identity
) -> str:
    """Differs wherever a model would learn something else from the images."""
    lessons = [
        (pixels_of(each), each.source.microns_per_pixel, each.digest, each.patient, each.label, each.covers_rest)
        for each in images
        if each.teaches
    ]
    return hashlib.blake2b(repr(lessons).encode(), digest_size=12).hexdigest()
