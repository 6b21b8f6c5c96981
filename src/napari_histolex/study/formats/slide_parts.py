"""Slides that are stored as several files."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ...base.errors import HistolexError
from ...base.files import file_stamp
from .levels import open_slide, reading


def companions(path: Path) -> list[Path]:
    """The other files that hold parts of a slide."""
    match path.suffix.lower():
        case ".mrxs":
            return sorted(path.with_suffix("").glob("*"))
        case ".vms":
            with reading(path):
                named = {line.partition("=")[2].strip() for line in path.read_text("utf-8", "replace").splitlines()}
            return [file for file in sorted(path.parent.iterdir()) if file.name in named]
        case ".dcm" if series := dicom_series(path):
            return [file for file in sorted(path.parent.iterdir()) if file != path and dicom_series(file) == series]
    return []


def dicom_series(path: Path) -> str | None:
    """What the files of one DICOM slide share. None for any other file, or one that cannot be read."""
    if path.suffix.lower() == ".dcm":
        with suppress(HistolexError), reading(path):
            return _series_of(path.resolve(), file_stamp(path))
    return None


@lru_cache(maxsize=1 << 16)
def _series_of(path: Path, stamp: tuple[int, ...]) -> str:
    return f"{path.parent}:{open_slide(path, stamp).properties['dicom.SeriesInstanceUID']}"
