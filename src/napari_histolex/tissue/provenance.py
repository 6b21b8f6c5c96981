"""Recognising the images and patients that a model was trained on, without keeping their names or pixels."""

import hashlib
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from ..base.checked import Checked
from ..base.names import name_key
from ..study import Example, Image, Window

_PROBE = 64  # pixels along the part of an image that identifies it


class Provenance(Checked):
    """Digests. A short patient id can be found again by trying every possible one, so they are not anonymous."""

    images: list[str] = Field(default_factory=list)
    patients: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, examples: Sequence[Example], images: Sequence[str], earlier: Provenance | None = None) -> Provenance:
        """`earlier` is that of a model whose dictionaries were kept."""
        earlier = earlier or cls()
        patients = {_digest(name_key(example.patient).encode()) for example in examples if example.patient}
        return cls(images=sorted({*images, *earlier.images}), patients=sorted({*patients, *earlier.patients}))

    def has_seen(self, example: Example) -> Literal["image", "patient"] | None:
        if image_digest(example.image) in self.images:
            return "image"
        return "patient" if example.patient and _digest(name_key(example.patient).encode()) in self.patients else None


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8, person=b"histolex").hexdigest()


def image_digest(image: Image) -> str:
    height, width = image.shape[:2]
    places = [(height * quarter // 4, width * quarter // 4) for quarter in (1, 2, 3)]
    probes = [image.read(Window(y, x, y + _PROBE, x + _PROBE).clipped(image.shape)).tobytes() for y, x in places]
    return _digest(repr(image.shape).encode() + b"".join(probes))
