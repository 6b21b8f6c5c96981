"""Finding a project's image files, and keeping pixels that no file holds."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import tifffile

from ...base.errors import HistolexError
from ...base.files import atomic_write
from ...base.names import natural_order
from ...sheets.spreadsheet import TABLE_SUFFIXES
from ..formats.image_files import IMAGE_SUFFIXES, UNREAD_FORMATS, each_scan, is_own_picture, read_image
from ..formats.levels import reading
from ..formats.scans import scan_path
from ..formats.slide_parts import companions, slide_key
from ..formats.zarrs import is_zarr
from ..images import Image
from ..table import StudyTable

#: A larger image is neither compared with its file nor copied, as that would hold up the saving of labels.
MAX_COPIED_PIXELS = 100_000_000
# JPEG decoders differ by a level or so.
_SAME_WITHIN = 2.0
_MOST_STUDY_BYTES = 4 << 20  # a larger table among images holds measurements, and is slow to read


def images_under(folder: Path) -> list[Path]:
    """The images of tissue in a folder and below it, with one path for each scan.

    Hidden files, the pictures that Histolex exports and the masks that a study table there names are left out. Slides
    in a format that cannot be read are listed, so that opening them names them.
    """
    files, parts = _visible_files(folder), list[Path]()
    for file in files:
        # Most tables are no study, and a damaged slide is named when it is opened.
        with suppress(HistolexError, OSError):
            if file.suffix.lower() in TABLE_SUFFIXES and file.stat().st_size <= _MOST_STUDY_BYTES:
                parts += [row.regions for row in StudyTable(file).rows if row.regions]
            elif file.suffix.lower() != ".dcm":  # any file of a series opens it
                parts += companions(file)
    excluded, slides = set(map(os.path.realpath, parts)), dict[object, Path]()
    for file in files:
        is_image = file.suffix.lower() in (*IMAGE_SUFFIXES, *UNREAD_FORMATS) or is_zarr(file)
        if is_image and not (os.path.realpath(file) in excluded or is_own_picture(file)):
            for scan in each_scan(file):
                slides.setdefault(slide_key(scan) or scan, scan)
    return list(slides.values())


def _visible_files(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise HistolexError(f"The folder {error.filename} cannot be listed ({error.strerror}); check its permissions.")

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        if is_zarr(Path(parent)):  # it stands for its thousands of chunks
            files.append(Path(parent))
            folders.clear()
        else:
            folders[:] = [name for name in folders if not name.startswith(".")]
            files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(files, key=lambda file: natural_order(file.as_posix()))


def find_moved(missing: Iterable[Path], folder: Path) -> dict[Path, Path]:
    """The files under `folder` named as the missing ones. Their folders' names settle a tie, or else none is chosen."""
    by_name = defaultdict(list)
    for path in _visible_files(folder):
        by_name[path.name].append(path)
    found = {}
    for old in missing:
        name, scan = (old.name, None) if old.name in by_name or "#" not in old.name else old.name.rsplit("#", 1)
        candidates, depth = by_name[name], 1
        while len(candidates) > 1 and depth < len(old.parts):
            depth += 1
            candidates = [path for path in candidates if path.parts[-depth:-1] == old.parts[-depth:-1]]
        if len(candidates) == 1:
            found[old] = scan_path(candidates[0], scan)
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
