"""A project's two tables, changed cell by cell so that whatever else their owner keeps in them stays."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

import pandas as pd

from ...base.files import FileFinder
from ...base.names import name_key
from ...sheets.spreadsheet import read_sheet, write_sheet
from ..checksums import checksum
from ..classes import TissueClass
from ..masks import value_text
from ..table import CLASS_COLUMNS, class_value, column_places, means_empty
from .custody import Custody

#: A row's cells, by their column's place.
Cells = dict[int, str]


class Table:
    """A CSV file with standard columns among others. The version that its owner wrote is kept beside ours."""

    def __init__(
        self, path: Path, custody: Custody, columns: Mapping[str, Sequence[str]], header: Sequence[str]
    ) -> None:
        self.path = path = FileFinder().find(path)
        self._custody, self._checksum = custody, path.with_name(f".{path.name}.sha256")
        custody.watch(path)
        required = next(iter(columns.values()))
        sheet = read_sheet(path, "table", required) if path.is_file() else pd.DataFrame(columns=header)
        self._header = list(sheet.columns)
        standard = column_places(sheet, columns, f"table {path}")
        self._others = {name: at for at, name in enumerate(self._header) if at not in standard.values() and name}
        self._places = self._others | standard
        #: The rows as they were read, by line.
        self.lines: dict[int, Cells] = {line: dict(enumerate(row)) for line, *row in sheet.itertuples()}
        self._written = self._grid(self.lines.values()) if path.is_file() else None
        self._is_theirs = path.is_file() and not (
            self._checksum.is_file() and self._checksum.read_text("ascii", "replace") == custody.known(path)
        )

    @property
    def has_vanished(self) -> bool:
        return self._written is not None and not self.path.is_file()

    def others(self, cells: Cells) -> dict[str, str]:
        """The cells in the owner's own columns."""
        return {name: cells[at] for name, at in self._others.items()}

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

    def forget_written(self) -> None:
        self._written, self._is_theirs = None, False

    def differs(self, rows: Iterable[Cells]) -> bool:
        return self._grid(rows) != self._written

    def write(self, rows: list[Cells], draft_for: Callable[[Path], Path]) -> None:
        if not self.differs(rows):
            return
        if self._is_theirs:
            self._custody.set_aside(self.path, "original")
            self._is_theirs = False
        write_sheet(pd.DataFrame(self._grid(rows), columns=self._header, dtype=object), draft := draft_for(self.path))
        draft.with_name(self._checksum.name).write_text(checksum(draft, whole=True) or "")

    def _grid(self, rows: Iterable[Cells]) -> list[list[str]]:
        return [[cells.get(at, "") for at in range(len(self._header))] for cells in rows]


class ClassTable(Table):
    """A class keeps its values when it is renamed or merged, as masks depend on them."""

    def __init__(self, path: Path, custody: Custody) -> None:
        super().__init__(path, custody, CLASS_COLUMNS, ["value", "class", "color"])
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
