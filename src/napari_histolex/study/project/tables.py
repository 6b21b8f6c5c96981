"""A project's two tables, changed cell by cell so that whatever else their owner keeps in them stays."""

import hashlib
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

import pandas as pd

from ...base.files import atomic_write
from ...base.names import name_key
from ...sheets.spreadsheet import read_sheet, write_sheet
from ..classes import TissueClass
from ..masks import value_text
from ..table import CLASS_COLUMNS, FileFinder, class_value, column_places, means_empty

#: A row's cells, by their column's place.
Cells = dict[int, str]


class Table:
    """A CSV file with standard columns among others. Any version that was not written here is kept beside it."""

    def __init__(self, path: Path, columns: Mapping[str, Sequence[str]], header: Sequence[str]) -> None:
        self.path = path = FileFinder().find(path)
        self._checksum = path.with_name(f".{path.name}.sha256")
        required = next(iter(columns.values()))
        sheet = read_sheet(path, "table", required) if path.is_file() else pd.DataFrame(columns=header)
        self._header = list(sheet.columns)
        self._places = column_places(sheet, columns, f"table {path}")
        self._places |= {name: at for at, name in enumerate(self._header) if name not in columns}
        #: The rows as they were read, by line.
        self.lines: dict[int, Cells] = {line: dict(enumerate(row)) for line, *row in sheet.itertuples()}
        self._written = self._grid(self.lines.values()) if path.is_file() else None

    @property
    def has_vanished(self) -> bool:
        return self._written is not None and not self.path.is_file()

    def get(self, cells: Cells, column: str) -> str:
        return cells.get(self._places.get(column, -1), "")

    def set(self, cells: Cells, column: str, text: str | None) -> None:
        if text and column not in self._places:
            self._places[column] = len(self._header)
            self._header.append(column)
        if column in self._places:
            cells[self._places[column]] = text or ""

    def assume_written(self, rows: Iterable[Cells]) -> None:
        """Take these rows to mean what the file does."""
        self._written = self._grid(rows)

    def write(self, rows: Iterable[Cells]) -> None:
        grid = self._grid(rows)
        if grid == self._written:
            return
        if self.path.is_file() and not (self._checksum.is_file() and self._checksum.read_bytes() == self._digest()):
            copy = free_path(self.path.parent, f"{self.path.stem}.original", self.path.suffix)
            with self.path.open("rb") as theirs, atomic_write(copy) as file:
                shutil.copyfileobj(theirs, file)
        write_sheet(pd.DataFrame(grid, columns=self._header, dtype=object), self.path)
        with atomic_write(self._checksum) as file:
            file.write(self._digest())
        self._written = grid

    def _digest(self) -> bytes:
        return hashlib.sha256(self.path.read_bytes()).hexdigest().encode()

    def _grid(self, rows: Iterable[Cells]) -> list[list[str]]:
        return [[cells.get(at, "") for at in range(len(self._header))] for cells in rows]


class ClassTable(Table):
    """A class keeps its values when it is renamed or merged, as masks depend on them."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, CLASS_COLUMNS, ["value", "class", "color"])
        self._rows = list(self.lines.values())

    def note_values(self, names: Mapping[int, str]) -> None:
        """Record the names that masks' values took for want of any."""
        for value in sorted(names.keys() - set(map(self._value, self._rows))):
            self.set(self._add_row(names[value]), "value", value_text(value))

    def rename(self, old: str, new: str) -> None:
        for cells in self._rows_of(old):
            self.set(cells, "class", new)

    def rows_for(self, classes: Sequence[TissueClass]) -> list[Cells]:
        taken = set(map(self._value, self._rows))
        free = (value for value in count(1) if value not in taken)
        rows = [cells for cells in self._rows if self._value(cells) == 0 or not self.get(cells, "class")]
        for item in classes:
            for cells in self._rows_of(item.name) or [self._add_row(item.name)]:
                self.set(cells, "color", item.color)
                if self._value(cells) is None:
                    self.set(cells, "value", str(next(free)))
                rows.append(cells)
        return rows

    def _add_row(self, name: str) -> Cells:
        self._rows.append({})
        self.set(self._rows[-1], "class", name)
        return self._rows[-1]

    def _rows_of(self, name: str) -> list[Cells]:
        key = name_key(name)
        return [cells for cells in self._rows if name_key(self.get(cells, "class")) == key and self._value(cells) != 0]

    def _value(self, cells: Cells) -> int | None:
        text = self.get(cells, "value")
        return None if means_empty(text) else class_value(text)


def free_path(folder: Path, name: str, suffix: str) -> Path:
    """A path in `folder` that nothing has yet, named as nearly for `name` as every file system allows."""
    stem = re.sub(r"[^\w.-]+", "_", name).strip("._-")[:60] or "image"
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(path for path in paths if not path.exists())
