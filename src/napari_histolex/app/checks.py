"""Which images the user has looked over, and with which model."""

import json
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from pathlib import Path

from psygnal import Signal

from ..study.formats.scans import split_scan
from ..study.project.records import ImageEntry
from .results import Results
from .workspace import Workspace

CHECKS_FILE = ".histolex.checked"


class Check(Enum):
    NONE = "not checked"
    CURRENT = "checked"
    OUT_OF_DATE = "checked with an earlier model"


class Checks:
    """A check is of one model's overlay, so it is out of date under any other."""

    changed = Signal()

    def __init__(self, workspace: Workspace, results: Results) -> None:
        self._workspace, self._results = workspace, results
        self._stamps: dict[ImageEntry, str] = {}

    def of(self, entry: ImageEntry | None) -> Check:
        if entry not in self._stamps:
            return Check.NONE
        trained = self._results.trained
        return Check.CURRENT if trained and trained.stamp == self._stamps[entry] else Check.OUT_OF_DATE

    def set_checked(self, entry: ImageEntry, checked: bool) -> None:
        self._stamps.pop(entry, None)
        if checked and (trained := self._results.trained):
            self._stamps[entry] = trained.stamp
            self._workspace.admit([entry])
        self.changed.emit()

    def files(self) -> dict[str, bytes]:
        """What a project keeps of them."""
        stamps = {_key(entry): stamp for entry, stamp in self._stamps.items()}
        return {CHECKS_FILE: json.dumps(stamps).encode() if stamps else b""}

    def restore(self, stamps: dict[str, str], entries: Iterable[ImageEntry]) -> None:
        keys = ((entry, key) for entry in entries for key in (Path(entry.source.name).stem, _key(entry)))
        self._stamps = {entry: stamps[key] for entry, key in keys if key in stamps}
        self.changed.emit()


def read_checks(folder: Path) -> dict[str, str]:
    """A damaged file only costs the ticks."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / CHECKS_FILE).read_bytes()))
    return {}


def _key(entry: ImageEntry) -> str:
    """An array has no file until the project copies it to one of its name. A file's scans share its checksum."""
    source = entry.source
    scan = split_scan(source.path)[1] if source.path else None
    return f"{source.checksum}{scan or ''}" if source.checksum else source.name
