"""Noticing that another program has changed a project's files, and keeping its versions."""

import shutil
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ...base.errors import HistolexError
from ...base.files import atomic_write
from ...base.names import file_stem
from ...base.words import listed
from ..checksums import checksum


class ChangedOutside(HistolexError):
    def __init__(self, paths: list[Path]) -> None:
        super().__init__(f"Another program has changed {listed(path.name for path in paths)}.")


class Custody:
    def __init__(self) -> None:
        #: Each file's checksum when it was last read or written here, which is None for one that was absent.
        self.paths: dict[Path, str | None] = {}

    def watch(self, path: Path) -> None:
        """Call before reading the file, so that no change slips in between."""
        self.paths[path] = checksum(path, whole=True)

    def known(self, path: Path) -> str | None:
        return self.paths.get(path)

    def changed(self) -> list[Path]:
        return [path for path, known in self.paths.items() if checksum(path, whole=True) != known]

    def check(self) -> None:
        if changed := self.changed():
            raise ChangedOutside(changed)

    @contextmanager
    def writing(self, draft_of: Callable[[Path], Path]) -> Iterator[Callable[[Path], Path]]:
        """Within a transaction: its files count as ours once all their drafts are written."""
        drafts: dict[Path, Path] = {}

        def draft_for(path: Path) -> Path:
            self.paths.setdefault(path, None)
            return drafts.setdefault(path, draft_of(path))

        yield draft_for
        if drafts:
            self.check()  # again, since writing the drafts can take seconds
        self.paths |= {path: checksum(draft, whole=True) for path, draft in drafts.items()}

    @staticmethod
    def set_aside(path: Path, word: str) -> Path:
        """Copy a file to a free name beside it."""
        copy = free_path(path.parent, f"{path.stem}.{word}", path.suffix)
        with path.open("rb") as theirs, atomic_write(copy) as file:
            shutil.copyfileobj(theirs, file)
        return copy


def free_path(folder: Path, name: str, suffix: str, taken: Container[Path] = ()) -> Path:
    """A path in `folder` that nothing has yet, named as nearly for `name` as every file system allows."""
    stem = file_stem(name) or "image"
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(path for path in paths if not path.exists() and path not in taken)
