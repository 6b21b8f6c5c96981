"""Slides that are stored as several files."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ...base.errors import HistolexError
from ...base.files import file_stamp
from .image_files import TIFF_SUFFIXES, read_image, scans_in
from .levels import reading
from .scans import split_scan
from .slides import open_slide
from .zarrs import ZarrLevel, is_zarr


def files_of(path: Path) -> list[Path]:
    """The files that hold an image, or for an OME-Zarr folder enough of them to know it by."""
    file, _ = split_scan(path)
    if is_zarr(file):
        smallest = [scan.levels[-1] for scan in scans_in(file)]
        return [each for level in smallest if isinstance(level, ZarrLevel) for each in level.sample_files()]
    return list(dict.fromkeys([file, *companions(file), *_planes(path)]))


def companions(path: Path) -> list[Path]:
    """The other files that hold parts of a slide."""
    match path.suffix.lower():
        case ".mrxs":
            return sorted(path.with_suffix("").glob("*"))
        case ".vms" | ".vmu":
            with reading(path):
                named = {line.partition("=")[2].strip() for line in path.read_text("utf-8", "replace").splitlines()}
            return [file for file in sorted(path.parent.iterdir()) if file.name in named]
        case ".dcm" if series := _dicom_series(path):
            return [file for file in sorted(path.parent.iterdir()) if file != path and _dicom_series(file) == series]
    return []


def slide_key(path: Path) -> str | None:
    """What the files of one slide share, where any of them opens it: DICOM, or OME-TIFF with a file a colour."""
    if len(planes := _planes(path)) > 1:
        return f"{planes[0].resolve()}#{split_scan(path)[1]}"
    return _dicom_series(path)


def _planes(path: Path) -> list[Path]:
    file, _ = split_scan(path)
    if file.suffix.lower() in TIFF_SUFFIXES:
        with suppress(HistolexError), reading(file):  # a damaged image is named when it is opened
            return _planes_of(path.absolute(), file_stamp(file))
    return []


@lru_cache(maxsize=1 << 16)
def _planes_of(path: Path, stamp: tuple[int, ...]) -> list[Path]:
    files = list(dict.fromkeys(read_image(path).levels[0].files))
    return files if len(files) > 1 else []


def _dicom_series(path: Path) -> str | None:
    if path.suffix.lower() == ".dcm":
        with suppress(HistolexError), reading(path):
            return _series_of(path.resolve(), file_stamp(path))
    return None


@lru_cache(maxsize=1 << 16)
def _series_of(path: Path, stamp: tuple[int, ...]) -> str:
    return f"{path.parent}:{open_slide(path, stamp).properties['dicom.SeriesInstanceUID']}"
