"""The file of cells that a study table names for an image."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from ...base.files import FileFinder
from ...base.names import header_key
from ...sheets.spreadsheet import TABLE_SUFFIXES
from ..checksums import checksum
from ..table import StudyRow, means_empty

LABEL_SUFFIXES, JSON_SUFFIXES = (".tif", ".tiff", ".png"), (".geojson", ".json")
CELL_SUFFIXES = (*TABLE_SUFFIXES, *JSON_SUFFIXES, *LABEL_SUFFIXES)
CELL_COLUMNS = ("cells", "detections")
_OWN_CELLS = ".histolex.csv"


@dataclass(frozen=True)
class CellFile:
    """A file or, where the cells came from a layer, the name and `content` of one that a project is to write."""

    path: Path
    content: bytes | None = field(default=None, repr=False, compare=False)

    @classmethod
    def holding(cls, table: bytes) -> CellFile:
        """It is named for its content, so it never replaces another."""
        return cls(Path(hashlib.blake2b(table, digest_size=8).hexdigest() + _OWN_CELLS), table)

    @property
    def is_own(self) -> bool:
        return self.path.name.endswith(_OWN_CELLS)

    @property
    def identity(self) -> str | None:
        """Differs wherever the cells do."""
        return self.path.name if self.is_own else checksum(self.path)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        if self.content is None:
            yield self.path
            return
        with TemporaryDirectory() as folder:
            (path := Path(folder, self.path.name)).write_bytes(self.content)
            yield path


def cell_column(rows: Iterable[StudyRow]) -> str:
    """The column that names files of cells, if any. The same header may stand over the user's own numbers."""
    filed = (
        name for row in rows for name, text in row.others.items() if text.strip('"').lower().endswith(CELL_SUFFIXES)
    )
    return next((name for name in filed if header_key(name) in CELL_COLUMNS), "")


def cell_path(text: str, folder: Path, finder: FileFinder) -> Path | None:
    text = text.strip('"').replace("\\", "/")
    return None if means_empty(text) else finder.find(folder / text)
