"""What a workspace holds: its images with the work on them, its model and its validation."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..base.errors import HistolexError
from ..study import Image, Mask, Region, as_image
from ..study.annotation import Annotation

if TYPE_CHECKING:
    from ..tissue import Evaluation, Prediction, TissueModel


@dataclass(frozen=True)
class ImageSource:
    """An image's pixels, not yet converted or read. It never changes, so a job may take it to another thread."""

    name: str
    data: Any = field(repr=False, compare=False)
    shape: tuple[int, int]
    microns_per_pixel: float | None = None

    @property
    def missing(self) -> bool:
        """Whether its file could not be read. `shape` is then only large enough for its regions."""
        return self.data is None

    def open(self) -> Image:
        if self.missing:
            raise HistolexError(f"The image {self.name} is missing: relink it in Label regions, or remove it.")
        image = as_image(self.data, microns_per_pixel=self.microns_per_pixel, name=self.name)
        if tuple(image.shape[:2]) != self.shape:
            raise HistolexError(f"{self.name} is shown as a stack and not as one picture: open it as an RGB image.")
        return image


@dataclass(frozen=True, eq=False)
class Trained:
    """A model, a mosaic of each class's atoms, and the `Workspace.revision` it learned from (None if it was loaded)."""

    model: TissueModel
    mosaics: dict[str, np.ndarray]
    revision: int | None = None
    #: It came with a project, and is taken to have learned from that until a refit can tell.
    reopened: bool = False

    @classmethod
    def of(cls, model: TissueModel, revision: int | None, *, reopened: bool = False) -> Trained:
        from ..reports.pictures import mosaic

        return cls(model, {name: mosaic(atoms) for name, atoms in model.atom_images().items()}, revision, reopened)


@dataclass(frozen=True, eq=False)
class Validated:
    """A cross-validation, its wording, and the `Workspace.revision` and options that it describes."""

    evaluation: Evaluation
    headline: str
    recalls: list[str]
    advice: list[str]
    revision: int
    options: dict[str, Any]


@dataclass(eq=False)
class ImageEntry:
    """One image and the work on it, which outlives its layer."""

    source: ImageSource
    annotation: Annotation
    prediction: Prediction | None = None
    predicted_by: TissueModel | None = None
    patient: str | None = None
    #: The class of the whole image.
    label: str | None = None
    #: The file that it was opened from.
    path: Path | None = None
    #: The mask that a project's table gave it, and the regions traced from it. It counts until they change.
    mask: tuple[Mask, tuple[Region, ...]] | None = None

    @property
    def is_labelled(self) -> bool:
        return bool(len(self.annotation) or self.label)

    @property
    def labels(self) -> Mask | tuple[Region, ...]:
        regions = self.annotation.frozen()
        return self.mask[0] if self.mask and self.mask[1] is regions else regions

    @property
    def is_rescaled(self) -> bool:
        """Whether its pixel size has changed since it was classified."""
        size = self.source.microns_per_pixel
        return self.prediction is not None and size not in (None, self.prediction.microns_per_pixel)

    def is_overlaid_by(self, trained: Trained | None) -> bool:
        """Whether its overlay, whole or partial, comes from this model at the present pixel size."""
        return trained is not None and self.predicted_by is trained.model and not self.is_rescaled
