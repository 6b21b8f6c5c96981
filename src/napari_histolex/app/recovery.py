"""The folders that keep work which has no project, or which its project could not take."""

import os
import shutil
import time
import uuid
from datetime import datetime
from pathlib import Path

import platformdirs

from ..base.errors import HistolexError
from ..study.project.folder import lock_folder
from ..study.table import STUDY_FILE

DATA_VARIABLE = "HISTOLEX_HOME"


def is_recovery(folder: Path) -> bool:
    return folder.parent == recovery_root()


def data_folder() -> Path:
    return Path(os.environ.get(DATA_VARIABLE) or platformdirs.user_data_dir("histolex", appauthor=False)).resolve()


def recovery_root() -> Path:
    return data_folder() / "recovery"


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
    if not is_recovery(folder):
        raise HistolexError(f"{folder} is not a recovery folder, so it is left as it is.")
    lock_folder(folder).release()
    shutil.rmtree(folder, ignore_errors=True)
