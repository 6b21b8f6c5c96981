"""Recognising the images and patients that a model was trained on, without keeping their names or pixels."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from ..base.checked import Checked
from ..base.names import name_key
from ..study import Example
from .fingerprints import BITS, Fingerprint, short_digest


class Provenance(Checked):
    """Digests. A short patient id can be found again by trying every possible one, so they are not anonymous."""

    images: list[str] = Field(default_factory=list)
    likenesses: list[Annotated[str, Field(pattern=f"^[0-9a-f]{{{BITS // 4}}}$")]] = Field(default_factory=list)
    sized: list[str] = Field(default_factory=list)  # of each image together with the pixel size that it stated
    diagonals: list[str] = Field(default_factory=list)  # of the images that were learned in format 1
    patients: list[str] = Field(default_factory=list)

    def including(self, examples: Sequence[Example], prints: Sequence[Fingerprint]) -> Provenance:
        return Provenance(
            images=sorted({*self.images, *(each.digest for each in prints)}),
            likenesses=sorted({*self.likenesses, *(each.likeness for each in prints)} - {""}),
            sized=sorted({*self.sized, *map(_sized, prints)}),
            diagonals=self.diagonals,
            patients=sorted({*self.patients, *(_patient(each.patient) for each in examples if each.patient)}),
        )

    def has_seen(self, example: Example) -> Literal["image", "patient"] | None:
        found = Fingerprint.of(example.image)
        if found.digest in self.images or found.diagonal in self.diagonals or found.resembles(self.likenesses):
            return "image"
        return "patient" if example.patient and _patient(example.patient) in self.patients else None

    def is_within(self, prints: Sequence[Fingerprint]) -> bool:
        """Whether each image that was learned is among these, pixel for pixel."""
        digests, diagonals = {each.digest for each in prints}, {each.diagonal for each in prints}
        return digests.issuperset(self.images) and diagonals.issuperset(self.diagonals)

    def had_other_sizes(self, prints: Sequence[Fingerprint]) -> bool:
        """Whether any of these images was learned at another pixel size than it states now."""
        images, sized = set(self.images), set(self.sized)
        return any(each.digest in images and _sized(each) not in sized for each in prints)


def _sized(found: Fingerprint) -> str:
    return short_digest(f"{found.digest} {found.microns_per_pixel or 0:.4g}".encode())


def _patient(name: str) -> str:
    return short_digest(name_key(name).encode())
