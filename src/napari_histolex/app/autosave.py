"""Saving a project behind the user's back, and the folders that keep work which has no project yet."""

import atexit
import logging
import os
import shutil
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from pathlib import Path
from threading import Condition, Thread

import platformdirs
from psygnal import Signal

from ..base.errors import HistolexError
from ..study.project.folder import ProjectFolder, Snapshot, lock_folder
from ..study.table import STUDY_FILE

logger = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
DATA_VARIABLE = "HISTOLEX_HOME"


class Autosaver:
    """Writes the latest snapshot on its own thread, tries again until that works, and finishes before Python exits."""

    #: `problem` or `settled` is new. It comes from the saving thread.
    changed = Signal()

    def __init__(self, open_folder: Callable[[], ProjectFolder]) -> None:
        #: Why the last attempt failed, if it did.
        self.problem = ""
        self._open_folder = open_folder
        self._waiting: Snapshot | None = None
        self._after: list[Callable[[], object]] = []
        self._closing = self._superseded = False
        self._news = Condition()
        self._thread = Thread(target=self._run, name="histolex-autosave", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    @property
    def settled(self) -> bool:
        """Whether all that was submitted is on the disk."""
        return self._waiting is None

    def submit(self, snapshot: Snapshot, then: Callable[[], object] | None = None) -> None:
        """`then` is called on the saving thread, once this snapshot or a later one is written."""
        with self._news:
            self._waiting = snapshot
            self._after += [then] if then else []
            self._news.notify()

    def close(self, *, wait: bool = True, superseded: bool = False) -> None:
        """Make a last attempt at what is waiting, and let go of the folder.

        If that fails the work goes to a recovery folder, unless it is `superseded` by another saver's.
        """
        with self._news:
            self._closing = True
            self._superseded |= superseded
            self._news.notify()
        if wait:
            self._thread.join()

    def _run(self) -> None:
        folder, last = None, False
        while not last:
            with self._news:
                if self.problem and not self._closing:
                    self._news.wait(RETRY_SECONDS)
                self._news.wait_for(lambda: self._waiting or self._closing)
                snapshot, after, last = self._waiting, list(self._after), self._closing
            try:
                folder = folder or self._open_folder()
                if snapshot:
                    folder.write(snapshot)
            except Exception as error:  # this thread must outlive any fault, or later labels would go unsaved
                if last or not (self.problem or isinstance(error, HistolexError)):
                    logger.exception("The project could not be saved")
                self.problem = str(error) or type(error).__name__
            else:
                for then in after:
                    then()
                with self._news:
                    del self._after[: len(after)]
                    self.problem, self._waiting = "", None if self._waiting is snapshot else self._waiting
            if not last:
                self.changed.emit()
        if folder:
            folder.close()
        if self.problem and self._waiting and not self._superseded:
            _rescue(self._waiting)
        atexit.unregister(self.close)


def _rescue(snapshot: Snapshot) -> None:
    """The user's own disk may have room when the project's is full or unplugged."""
    try:
        with closing(ProjectFolder(new_recovery_folder())) as folder:
            folder.write(snapshot)
    except HistolexError:
        logger.exception("No recovery copy could be saved either")


def recovery_root() -> Path:
    home = os.environ.get(DATA_VARIABLE) or platformdirs.user_data_dir("histolex", appauthor=False)
    return Path(home).resolve() / "recovery"


def new_recovery_folder() -> Path:
    """A path that is not yet made."""
    return recovery_root() / f"{int(time.time())}-{uuid.uuid4().hex[:8]}"


def begun_at(folder: Path) -> datetime:
    return datetime.fromtimestamp(int(folder.name[:10]))


def recoverable() -> list[Path]:
    """The recovery folders that no window is using, latest first."""
    found = []
    for table in sorted(recovery_root().glob(f"{'[0-9]' * 10}-*/{STUDY_FILE}"), reverse=True):
        try:
            lock_folder(table.parent).release()
        except HistolexError:
            continue
        found.append(table.parent)
    return found


def discard_recovery(folder: Path) -> None:
    if folder.parent != recovery_root():
        raise HistolexError(f"{folder} is not a recovery folder, so it is left as it is.")
    lock_folder(folder).release()
    shutil.rmtree(folder, ignore_errors=True)
