"""Finding a project's image files, and keeping pixels that no file holds."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import tifffile

from ...base.errors import HistolexError
from ...base.files import atomic_write
from ...base.names import natural_order
from ..formats.image_files import IMAGE_SUFFIXES, read_image
from ..formats.levels import reading
from ..images import Image

#: A larger image is neither compared with its file nor copied, as that would hold up the saving of labels.
MAX_COPIED_PIXELS = 100_000_000
# JPEG decoders differ by a level or so.
_SAME_WITHIN = 2.0


def images_under(folder: Path) -> list[Path]:
    """The image files in a folder and those below it, hidden ones aside."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file())
    shown = (path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts))
    return sorted(shown, key=lambda path: natural_order(path.as_posix()))


def find_moved(missing: Iterable[Path], folder: Path) -> dict[Path, Path]:
    """The files under `folder` named as the missing ones. Their folders' names settle a tie, or else none is chosen."""
    by_name = defaultdict(list)
    for path in images_under(folder):
        by_name[path.name].append(path)
    found = {}
    for old in missing:
        candidates, depth = by_name[old.name], 1
        while len(candidates) > 1 and depth < len(old.parts):
            depth += 1
            candidates = [path for path in candidates if path.parts[-depth:] == old.parts[-depth:]]
        if len(candidates) == 1:
            found[old] = candidates[0]
    return found


def is_copyable(image: Image) -> bool:
    return image.shape[0] * image.shape[1] <= MAX_COPIED_PIXELS


def file_shows(path: Path, image: Image) -> bool:
    """Whether `read_image` finds these pixels in the file. Another reader may have turned it, or shown one plane."""
    try:
        stored = read_image(path)
        if stored.shape != image.shape or not is_copyable(image):
            return stored.shape == image.shape
        ours, theirs = stored.read(), image.read()
    except HistolexError:
        return False
    return bool((np.maximum(ours, theirs) - np.minimum(ours, theirs)).mean() <= _SAME_WITHIN)


def write_pixels(path: Path, image: Image) -> None:
    with reading(Path(image.name)):
        pixels = image.read()
    with atomic_write(path) as file:
        tifffile.imwrite(
            file, pixels, photometric="rgb", compression="zlib", compressionargs={"level": 1}, maxworkers=1
        )
