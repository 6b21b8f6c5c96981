"""Changing several files of a folder as one step, so that a kill leaves all of the changes or none."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..base.errors import HistolexError

_DRAFTS, _DECIDED = ".histolex.drafts", ".histolex.decided"


@contextmanager
def transaction(folder: Path) -> Iterator[Callable[[Path], Path]]:
    """Gives a function that says where to write the new version of a file in `folder`."""
    drafts = folder / _DRAFTS
    finish_transaction(folder)
    shutil.rmtree(drafts, ignore_errors=True)
    try:
        yield lambda path: drafts / path.relative_to(folder)
        if drafts.exists():
            drafts.rename(folder / _DECIDED)  # the one step
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
    finish_transaction(folder)


def finish_transaction(folder: Path) -> None:
    """Put in place the files of a change that was decided. Any process may, also beside the one that made it."""
    decided = folder / _DECIDED
    if decided.is_symlink():
        return
    for parent, _, names in decided.walk(top_down=False):
        for name in names:
            draft, target = parent / name, folder / parent.relative_to(decided) / name
            if os.path.lexists(target) and not target.parent.resolve().is_relative_to(folder.resolve()):
                raise HistolexError(f"{draft} would replace a file outside {folder}; move or delete it.")
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):
                    shutil.copymode(target, draft)
                with suppress(FileNotFoundError):
                    draft.replace(target)
            except OSError as error:
                raise HistolexError(f"{target} could not be replaced ({error.strerror}); close it.") from error
        with suppress(OSError):
            parent.rmdir()
