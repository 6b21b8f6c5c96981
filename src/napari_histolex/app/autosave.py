"""Saving a project behind the user's back."""

from collections.abc import Callable, Mapping
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from threading import Condition
from typing import NamedTuple

from psygnal import Signal

from ..base.errors import HistolexError
from ..base.files import atomic_write
from ..study.project.custody import ChangedOutside
from ..study.project.folder import ProjectFolder
from ..study.project.records import Snapshot
from .recovery import discard_recovery, is_recovery, new_recovery_folder
from .scheduler import Scheduler, explained

#: How often a failed save is tried again, and the files are checked for other programs' changes.
POLL_SECONDS = 2.0


class Trouble(NamedTuple):
    """Why an attempt failed, and whether that is a question for the user. One value, as two threads use it."""

    problem: str = ""
    is_conflict: bool = False


class _Work(NamedTuple):
    snapshot: Snapshot
    files: Mapping[str, bytes]


class Autosaver:
    """Writes the latest snapshot. While its folder will not take that, a recovery folder does.

    Once the work is written, the recovery folders of the saver that it `supersedes` are deleted.
    """

    #: `trouble` or `settled` is new, or an image's file is.
    changed = Signal()

    def __init__(
        self, scheduler: Scheduler, folder: Path, project: ProjectFolder | None, supersedes: Autosaver | None = None
    ) -> None:
        self.folder, self.project = folder, project
        self._trouble = Trouble()
        self._scheduler, self._superseded = scheduler, supersedes
        self._rescue: ProjectFolder | None = None
        self._latest: _Work | None = None
        self._written: _Work | None = None
        self._rescued: _Work | None = None
        #: Set from the user's answer until the attempt that carries it out is over.
        self._on_kept: Callable[[list[Path]], object] | None = None
        self._has_news = self._closing = False
        self._news = Condition()
        if supersedes:
            supersedes.close()
        self._done = scheduler.run(self._run, self.close)

    @property
    def trouble(self) -> Trouble:
        """That of the last attempt, unless the user has answered it."""
        return Trouble() if self._on_kept else self._trouble

    @property
    def settled(self) -> bool:
        """Whether all that was submitted is in the folder."""
        return not (self._on_kept or self._trouble.is_conflict) and self._latest is self._written

    @property
    def is_safe(self) -> bool:
        return not self._trouble.problem or self._rescued is not None

    def submit(self, snapshot: Snapshot, files: Mapping[str, bytes]) -> None:
        """`files` are small ones, by name, to keep in the folder. An empty one is deleted."""
        self._latest = _Work(snapshot, files)
        self.check()

    def check(self) -> None:
        with self._news:
            self._has_news = True
            self._news.notify()

    def keep_ours(self, on_kept: Callable[[list[Path]], object]) -> None:
        """Write over other programs' changes. `on_kept` is given the copies that were made of them."""
        self._on_kept = on_kept
        self.check()

    def close(self) -> None:
        """Make a last attempt, and let go of the folder."""
        self._closing = True
        self.check()

    def wait(self) -> None:
        wait([self._done])

    def _run(self) -> None:
        last = False
        while not last:
            with self._news:
                self._news.wait_for(lambda: self._has_news, POLL_SECONDS)
                self._has_news, last = False, self._closing
            if work := self._latest:
                before, on_kept = (self._trouble, self._written, self._rescued), self._on_kept
                self._attempt(work, on_kept)
                if on_kept:
                    self._on_kept = None
                replaced = any(record.source.was_replaced for record in work.snapshot.images)
                if replaced or on_kept or before != (self._trouble, self._written, self._rescued):
                    self._scheduler.post(self.changed.emit)
        for folder in filter(None, (self.project, self._rescue)):
            folder.close()

    def _attempt(self, work: _Work, on_kept: Callable[[list[Path]], object] | None) -> None:
        try:
            project = self.project = self.project or ProjectFolder(self.folder)
            if on_kept:
                self._written = None
                self._scheduler.post(on_kept, project.keep_ours())
            if work is self._written:
                project.check()
            else:
                _write(project, work)
        except Exception as error:  # this thread must outlive any fault, or later labels would go unsaved
            self._write_rescue(work)
            known = self._trouble.problem
            problem = known if known and str(error) in known else explained(error)
            self._trouble = Trouble(problem, isinstance(error, ChangedOutside))
        else:
            self._drop_copies()
            self._trouble, self._written = Trouble(), work

    def _write_rescue(self, work: _Work) -> None:
        """The user's own disk may have room when the project's is full, unplugged or contested."""
        if work is self._rescued or not work.snapshot.images:
            return
        try:
            self._rescue = self._rescue or ProjectFolder(new_recovery_folder())
            _write(self._rescue, work)
            self._rescued = work
        except Exception as error:
            self._rescued = None
            if self._closing or not self._trouble.problem:
                explained(error)

    def _drop_copies(self) -> None:
        """Delete the recovery folders that hold nothing but earlier states of what is now written."""
        if self._rescue:
            self._rescue.close()
            _discard(self._rescue.folder)
            self._rescue = self._rescued = None
        if earlier := self._superseded:
            earlier.wait()
            earlier._drop_copies()
            if is_recovery(earlier.folder):
                _discard(earlier.folder)
            self._superseded = None


def _write(project: ProjectFolder, work: _Work) -> None:
    project.write(work.snapshot)
    for name, content in work.files.items():
        _keep(project.folder / name, content)
    if is_recovery(project.folder):
        project.drop_unused_copies(work.snapshot)


def _keep(path: Path, content: bytes) -> None:
    if not content:
        path.unlink(missing_ok=True)
    elif not path.is_file() or path.read_bytes() != content:
        with atomic_write(path) as file:
            file.write(content)


def _discard(folder: Path) -> None:
    with suppress(HistolexError):  # another window has just recovered it
        discard_recovery(folder)
