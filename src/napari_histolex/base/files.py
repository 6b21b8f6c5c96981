"""Finding and reading files, and writing them so that a crash or a full disk never costs the previous version."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from .errors import HistolexError
from .names import plain_text

PathLike = str | os.PathLike[str]
SOFTWARE = "napari-histolex"  # in the pictures that we draw, so that they are never taken for tissue
_PROBES, _PROBE_BYTES = 64, 16 << 10


class FileFinder:
    """Finds files as Windows and macOS do, whatever the letter case and however an accent is stored."""

    def __init__(self) -> None:
        self._listing = cache(self._names_in)

    def find(self, path: Path) -> Path:
        """The one file that `path` can mean, or else `path` itself."""
        if os.path.lexists(path):
            return path
        found = Path()
        for part in path.parts:
            names = [part] if os.path.lexists(found / part) else self._listing(found).get(plain_text(part), [])
            if len(names) != 1:
                return path
            found /= names[0]
        return found

    @staticmethod
    def _names_in(folder: Path) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        with suppress(OSError):
            for entry in folder.iterdir():
                names.setdefault(plain_text(entry.name), []).append(entry.name)
        return names


def existing_file(path: PathLike, what: str) -> Path:
    path = Path(path)
    if not path.is_file():
        if os.name != "nt" and (elsewhere := re.search(r"(?<![^/])[A-Za-z]:[/\\].*", str(path))):
            raise HistolexError(f"The {what} {elsewhere[0]} is a path on Windows; give its path on this computer.")
        raise HistolexError(f"The {what} {path} does not exist or is not a file; check the path.")
    return path


def read_file(path: PathLike, what: str, most_bytes: int) -> bytes:
    path = existing_file(path, what)
    try:
        if path.stat().st_size > most_bytes:
            raise HistolexError(f"The {what} {path} is over {most_bytes >> 20:,} MB; check that it is the right file.")
        return path.read_bytes()
    except OSError as error:
        raise HistolexError(f"The {what} {path} cannot be opened ({error.strerror}); check its permissions.") from error


def file_stamp(path: Path) -> tuple[int, ...]:
    """Tells a file from the one that it replaced on this disk, even one of the same size and age."""
    stat = path.stat()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def content_digest(path: PathLike) -> str:
    """Knows a file by its size and a megabyte spread over all of it, so that a slide costs no more than a snapshot."""
    with Path(path).open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        digest = hashlib.blake2b(str(size).encode(), digest_size=12)
        for probe in range(_PROBES):
            file.seek(probe * max(size - _PROBE_BYTES, 0) // (_PROBES - 1))
            digest.update(
                file.read(min(_PROBE_BYTES, size // (_PROBES - 1) + 1) if probe < _PROBES - 1 else _PROBE_BYTES)
            )
    return digest.hexdigest()


def parse_json(content: bytes) -> Any:
    """Raises a `ValueError` that says what is wrong."""
    try:
        return json.loads(content)
    except RecursionError:  # each version of Python has its own words for it
        raise ValueError("it is nested too deeply") from None


def check_output_folder(
    folder: Path,
    replaced: Iterable[Path] = (),
    is_input: Callable[[Path], bool] = lambda _: False,
    is_earlier: Callable[[Path], bool] = lambda _: False,
) -> None:
    """Refuse, before the work is done, a folder that cannot take its results.

    Of the files that they would replace, each must be an earlier result, and none an input.
    """
    nearest = next(filter(os.path.exists, [folder, *folder.absolute().parents]), None)
    if nearest and not nearest.is_dir():
        raise HistolexError(f"{nearest} is a file, so nothing can be written in it; name a folder.")
    if not (nearest and os.access(nearest, os.W_OK)):
        raise HistolexError(f"The folder {nearest or folder} cannot be written to; choose another place.")
    for file in filter(os.path.lexists, replaced):
        if is_input(file):
            raise HistolexError(f"The results would replace {file}, which is an input; choose another folder.")
        if not is_earlier(file):
            raise HistolexError(f"{file} is in the way, and is not from an earlier run; choose another folder.")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` only once it is whole and on the disk.

    A file that is replaced keeps its permissions and its group, and a symbolic link to it stays a link.
    """
    target = Path(path).resolve() if Path(path).is_file() else Path(path)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                _copy_access(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise HistolexError(
            f"{path} could not be written ({error.strerror or error}); free some space or choose another place."
        ) from error


def _copy_access(old: Path, new: Path) -> None:
    """There may be no old file, and some drives have neither groups nor permissions."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
    with suppress(OSError):
        shutil.copystat(old, new)  # unlike the mode alone, this has Linux's access lists
        os.utime(new)
