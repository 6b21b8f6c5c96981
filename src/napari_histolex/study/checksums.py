"""Knowing files by their content. Asking again costs nothing until the file is touched."""

import hashlib
from functools import lru_cache
from pathlib import Path

from ..base.files import content_digest
from .formats.scans import split_scan
from .formats.slide_parts import files_of
from .formats.zarrs import is_zarr


def checksum(path: Path | None, *, whole: bool = False) -> str | None:
    """None for what is no readable file. Unless it is of the `whole` file, a slide's is as quick as a snapshot's."""
    if path is None:
        return None
    path, _ = split_scan(path)
    try:
        status = path.stat()
        return _checksum(path, whole, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    except OSError, ValueError:
        return None


@lru_cache(maxsize=1 << 16)
def _checksum(path: Path, whole: bool, *signs_of_change: int) -> str:
    if not whole and is_zarr(path):
        return f"h{hashlib.blake2b(''.join(map(content_digest, files_of(path))).encode(), digest_size=12).hexdigest()}"
    if not whole:
        return f"h{content_digest(path)}"  # the letter keeps a spreadsheet from taking it for a number
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
