"""The projects that were open last."""

import json
from contextlib import suppress
from pathlib import Path

from ..base.errors import HistolexError
from ..base.files import atomic_write
from .recovery import data_folder

_MOST = 10


def recent_projects() -> list[Path]:
    """The latest first. They are not looked for, as a network drive can take long to answer."""
    with suppress(OSError, ValueError, TypeError):
        return list(map(Path, json.loads((data_folder() / "recent.json").read_bytes())))
    return []


def note_recent(folder: Path) -> None:
    folders = list(dict.fromkeys([folder, *recent_projects()]))[:_MOST]
    with suppress(HistolexError, OSError), atomic_write(data_folder() / "recent.json") as file:
        file.write(json.dumps(list(map(str, folders))).encode())
