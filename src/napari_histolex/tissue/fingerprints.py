"""Telling whether two images have the same pixels, or show the same picture in another encoding."""

import hashlib
from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import PIL.Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..base.files import file_stamp
from ..base.parallel import parallel_map
from ..progress import Progress
from ..study import Example, Image, Window
from ..study.formats.levels import FileLevel

_PROBE, _PROBES = 64, 8  # pixels along a probe, and probes along the image
_MOST_HASHED = 1 << 25  # pixels
_SIDE, _BLOCK = 64, 4  # of the grey picture that a likeness is taken from, and of its squares that lose their mean
BITS = 256
# A bit differs with probability angle / π, so this is a correlation of 0.7. Unrelated pictures differ in 128 ± 8.
_MOST_DIFFERENT = BITS // 4


class Fingerprint(NamedTuple):
    """What is known of an image without its pixels."""

    digest: str  # differs when pixels do
    likeness: str  # bits that few change when the picture is encoded anew; empty for a blank one
    diagonal: str  # a digest of three probes alone, by which format 1 knew an image
    microns_per_pixel: float | None

    @classmethod
    def of(cls, image: Image) -> Fingerprint:
        """A slide is known by probes of its full resolution and by its smallest level. A file is read only once."""
        if not (version := file_version(image)):
            return cls._read(image)
        known = _of_files.setdefault(image.levels[0], {})
        if (stamp := version[1]) not in known:
            known[stamp] = cls._read(image)
        return known[stamp]._replace(microns_per_pixel=image.microns_per_pixel)

    @classmethod
    def _read(cls, image: Image) -> Fingerprint:
        shape, probes = repr(image.shape).encode(), _probes(image)
        pixels = hashlib.sha256(shape + probes.tobytes())
        small = [level for level in (image, Image(image.levels[-1:])) if Window.whole(level.shape).area <= _MOST_HASHED]
        for tile in Window.whole(small[0].shape).tiles(1024) if small else ():
            pixels.update(np.ascontiguousarray(small[0].read(tile)))
        places = [(image.shape[0] * quarter // 4, image.shape[1] * quarter // 4) for quarter in (1, 2, 3)]
        three = [image.read(Window(y, x, y + _PROBE, x + _PROBE).clipped(image.shape)).tobytes() for y, x in places]
        diagonal = short_digest(shape + b"".join(three))
        return cls(short_digest(pixels.digest()), _likeness(probes, shape), diagonal, image.microns_per_pixel)

    def resembles(self, likenesses: Sequence[str]) -> bool:
        return bool(self.likeness and _near(_words(likenesses), _words([self.likeness])).any())


_of_files: WeakKeyDictionary[FileLevel, dict[Hashable, Fingerprint]] = WeakKeyDictionary()


def file_version(image: Image) -> tuple[FileLevel, Hashable] | None:
    """What stands for the pixels of an opened file, which are dear to read. None for an array, which can be edited."""
    level = image.levels[0]
    try:
        return (level, file_stamp(level.path)) if isinstance(level, FileLevel) else None
    except OSError:  # reading it will say what is wrong
        return None


def fingerprints(examples: Sequence[Example], progress: Progress | None = None) -> list[Fingerprint]:
    return parallel_map(Fingerprint.of, [example.image for example in examples], progress)


def copy_codes(prints: Sequence[Fingerprint]) -> np.ndarray:
    """A number for each image that its copies share. Blank images are no copies of each other."""
    known = np.flatnonzero([bool(each.likeness) for each in prints])
    words = _words([each.likeness for each in prints])
    firsts = [known[_near(words[:, : index + 1], words[:, [index]]).argmax()] for index in range(len(known))]
    return linked(len(prints), known, np.array(firsts, np.intp))


def linked(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number for each of `count` things, in order of appearance, that is shared along the given pairs."""
    return connected_components(coo_array((np.ones(len(first)), (first, second)), (count, count)), directed=False)[1]


def short_digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8, person=b"histolex").hexdigest()


def _probes(image: Image) -> np.ndarray:
    """A mosaic of evenly spread squares at full resolution. A small image is its own."""
    rows, columns = map(_spans, image.shape[:2])
    return np.vstack([np.hstack([image.read(Window(y0, x0, y1, x1)) for x0, x1 in columns]) for y0, y1 in rows])


def _spans(size: int) -> list[tuple[int, int]]:
    starts = [(2 * index + 1) * size // (2 * _PROBES) - _PROBE // 2 for index in range(_PROBES)]
    return [(start, start + _PROBE) for start in starts] if size > _PROBE * _PROBES else [(0, size)]


def _likeness(probes: np.ndarray, shape: bytes) -> str:
    """The side of each of some fixed random planes on which the picture's detail lies (Charikar's SimHash).

    Shading and colour are left out, since different tiles of one tissue share them.
    """
    grey = PIL.Image.fromarray(probes).convert("F").resize((_SIDE, _SIDE), PIL.Image.Resampling.BOX)
    blocks = np.asarray(grey).reshape(_SIDE // _BLOCK, _BLOCK, -1, _BLOCK)
    detail = (blocks - blocks.mean(axis=(1, 3), keepdims=True)).ravel()
    if np.abs(detail).max() < 0.01:
        return ""
    # The shape flips half of the bits, so that images of other sizes are never near.
    return np.packbits((_planes() @ detail > 0) ^ _random_bits(shape, BITS)).tobytes().hex()


@cache
def _planes() -> np.ndarray:
    return _random_bits(b"histolex", BITS * _SIDE**2).reshape(BITS, -1) * np.float32(2) - 1


def _random_bits(seed: bytes, count: int) -> np.ndarray:
    """Likenesses are saved, and NumPy does not promise that its generators stay the same."""
    return np.unpackbits(np.frombuffer(hashlib.shake_128(seed).digest(count // 8), np.uint8))


def _words(likenesses: Sequence[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(likenesses)), np.uint64).reshape(-1, BITS // 64).T.copy()


def _near(words: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words ^ others).sum(axis=0, dtype=np.uint16) <= _MOST_DIFFERENT
