"""Saving a project behind the user's back."""

from collections.abc import Callable, Mapping
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from threading import Condition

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


class Autosaver:
    """Writes the latest snapshot. While its folder will not take that, a recovery folder does.

    Once the work is written, the recovery folders of the saver that it `supersedes` are deleted.
    """

    #: `problem` or `settled` is new, or an image's file is.
    changed = Signal()

    def __init__(
        self, scheduler: Scheduler, folder: Path, project: ProjectFolder | None, supersedes: Autosaver | None = None
    ) -> None:
        self.folder, self.project = folder, project
        #: Why the last attempt failed, if it did, and whether that is a question for the user.
        self.problem, self.has_conflict = "", False
        self._scheduler, self._superseded = scheduler, supersedes
        self._rescue: ProjectFolder | None = None
        self._latest: Snapshot | None = None
        self._files: Mapping[str, bytes] = {}
        self._written: Snapshot | None = None
        self._rescued: Snapshot | None = None
        self._on_kept: Callable[[list[Path]], object] | None = None
        self._has_news = self._closing = False
        self._news = Condition()
        if supersedes:
            supersedes.close()
        self._done = scheduler.run(self._run, self.close)

    @property
    def settled(self) -> bool:
        """Whether all that was submitted is in the folder."""
        return self._latest is self._written

    @property
    def is_safe(self) -> bool:
        return not self.problem or self._rescued is not None

    def submit(self, snapshot: Snapshot, files: Mapping[str, bytes]) -> None:
        """`files` are small ones, by name, to keep in the folder. An empty one is deleted."""
        self._files, self._latest = files, snapshot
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
            if snapshot := self._latest:
                before = self.problem, self._written, self._rescued
                self._attempt(snapshot)
                replaced = any(record.source.was_replaced for record in snapshot.images)
                if replaced or before != (self.problem, self._written, self._rescued):
                    self._scheduler.post(self.changed.emit)
        for folder in filter(None, (self.project, self._rescue)):
            folder.close()

    def _attempt(self, snapshot: Snapshot) -> None:
        try:
            self._write(snapshot)
        except Exception as error:  # this thread must outlive any fault, or later labels would go unsaved
            self._write_rescue(snapshot)
            self.has_conflict = isinstance(error, ChangedOutside)
            self.problem = self.problem if str(error) in self.problem and self.problem else explained(error)
        else:
            self._drop_copies()
            self.problem, self.has_conflict, self._written = "", False, snapshot

    def _write(self, snapshot: Snapshot) -> None:
        project = self.project = self.project or ProjectFolder(self.folder)
        if on_kept := self._on_kept:
            self._scheduler.post(on_kept, project.keep_ours())
            self._on_kept = self._written = None
        if snapshot is self._written:
            project.check()
            return
        project.write(snapshot)
        for name, content in self._files.items():
            _keep(self.folder / name, content)
        if is_recovery(self.folder):
            project.drop_unused_copies(snapshot)

    def _write_rescue(self, snapshot: Snapshot) -> None:
        """The user's own disk may have room when the project's is full, unplugged or contested."""
        if snapshot is self._rescued or not snapshot.images:
            return
        try:
            self._rescue = self._rescue or ProjectFolder(new_recovery_folder())
            self._rescue.write(snapshot)
            self._rescued = snapshot
        except Exception as error:
            self._rescued = None
            if self._closing or not self.problem:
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


def _keep(path: Path, content: bytes) -> None:
    if not content:
        path.unlink(missing_ok=True)
    elif not path.is_file() or path.read_bytes() != content:
        with atomic_write(path) as file:
            file.write(content)


def _discard(folder: Path) -> None:
    with suppress(HistolexError):  # another window has just recovered it
        discard_recovery(folder)
