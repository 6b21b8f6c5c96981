"""The patients' rows of a file or a frame, under unique headers, without totals and footnotes."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache, cached_property

import pandas as pd

from ...base.errors import HistolexError
from ...base.files import PathLike
from ...base.names import header_key, name_key
from ...base.words import listed, quoted
from ...sheets.rows import MAX_ROWS, NARROW, SPARE_LINES, cell_text
from ...sheets.spreadsheet import QUALTRICS_MARK, read_sheet, stacked_names
from ..data import MAX_SYMPTOMS
from .cells import Cells, number, value_key
from .guessing import unknown_words
from .layouts import ticked_columns, widened
from .vocabulary import GAPS, TOTALS

_FOOTNOTE = re.compile(r"[*†#注].+|(notes?|source|备注|说明)\b.*|.*[=:].*|(\S+ ){3,}\S+")


@dataclass(frozen=True, eq=False)
class Sheet:
    columns: dict[str, Cells]
    rows: pd.Index
    notes: tuple[str, ...]
    encoding: str | None = None  # of a text file
    lists_present: bool = False  # a symptom that has no column is one that nobody has

    @classmethod
    def read(
        cls, path: PathLike, wanted: Collection[str] = (), most_patients: int = MAX_ROWS, encoding: str | None = None
    ) -> Sheet:
        """`wanted` has the names of expected columns, which help to find the header and the layout."""
        text = read_sheet(path, "symptom table", wanted, most_patients, encoding=encoding)
        about, text.attrs = text.attrs, {}  # or pandas copies them with every column
        notes = [f"The sheet {about['sheet']!r} was read."] if "sheet" in about else []
        if (encoding := about.get("encoding")) not in (None, "ascii"):
            notes.append(f"The text was read as {encoding}; if any name is garbled, give the file's own encoding.")
        if "strays" in about:
            notes.append(f"A lone cell far below the table was set aside: row {listed(about['strays'])}.")
        sheet = cls._of_text(text, notes, wanted, most_patients, about.get("titles", {}), about.get("orders", {}))
        return replace(sheet, encoding=encoding)

    @property
    def title(self) -> str:
        """For a message about a name that is not found, of which a wrong encoding may be the cause."""
        return "The table" if self.encoding in (None, "ascii") else f"The table, read as {self.encoding},"

    @classmethod
    def of(cls, frame: pd.DataFrame, wanted: Collection[str] = (), most_patients: int = MAX_ROWS) -> Sheet:
        _check_size(frame.shape, MAX_ROWS if frame.shape[1] <= NARROW else most_patients, SPARE_LINES)
        parts = (name if isinstance(name, tuple) else (name,) for name in frame.columns)
        names = [" ".join(" ".join(map(cell_text, name)).split()) for name in parts]
        text, orders = {}, {}
        for position, (_, column) in enumerate(frame.items()):
            codes, distinct = pd.factorize(column)
            text[position] = pd.Series([*map(cell_text, distinct), ""], dtype=object).to_numpy()[codes]
            if getattr(column.dtype, "ordered", False):
                orders[names[position]] = list(map(cell_text, column.cat.categories))
        rows = frame.index if frame.index.is_unique and frame.index.dtype.kind in "iu" else range(1, len(frame) + 1)
        table = pd.DataFrame(text, rows, dtype=object).set_axis(names, axis=1)
        return cls._of_text(table, [], wanted, most_patients, {}, orders)

    @classmethod
    def _of_text(
        cls,
        text: pd.DataFrame,
        notes: list[str],
        wanted: Collection[str],
        most_patients: int,
        titles: Mapping[str, str],
        orders: Mapping[str, list[str]],
    ) -> Sheet:
        names = list(text.columns)
        imports = [row for row, cells in text[:2].iterrows() if cells.str.startswith(QUALTRICS_MARK).any()]
        asked, text = bool(imports) and imports[0] != text.index[0], text.drop(index=imports)
        if asked or _second_header(text):
            notes.append(f"Row {text.index[0]} is read as a second row of the header.")
            second = list(text.iloc[0])
            if asked or (all(second) and all(names) and len(set(second)) == len(second)):
                titles = dict(zip(names, _shortened(second), strict=True))
            elif "" in names[1:] or len(set(names)) < len(names):
                # Under a heading that spans nothing there is only a unit or a remark.
                alone = [
                    name and after and second.count(below) == 1
                    for name, after, below in zip(names, [*names[1:], "end"], second, strict=True)
                ]
                names = stacked_names(names, ["" if unit else below for unit, below in zip(alone, second, strict=True)])
            text = text.iloc[1:]
        if summaries := _summary_rows(text):
            notes.append(f"Totals or notes, not patients, were set aside: row {listed(summaries)}.")
            text = text.drop(index=summaries)
        if text.empty:
            raise HistolexError("The table has no patients; put a row for each under the header.")
        columns = _by_unique_name(
            replace(
                Cells.of(name, text.iloc[:, index]),
                title=" ".join(titles.get(name, "").split()),
                order=tuple(map(value_key, orders.get(name, ()))),
            )
            for index, name in enumerate(names)
        )
        rows = text.index
        if wide := widened(columns, wanted):
            columns, rows = _by_unique_name(wide.columns), wide.rows
            notes.append(wide.note)
        _check_size((len(rows), len(columns)), most_patients)
        split = (each for cells in columns.values() for each in (cells, *ticked_columns(cells, wanted)))
        return cls(_by_unique_name(split), rows, tuple(notes), lists_present=bool(wide and wide.lists_present))

    def match(self, name: str) -> str | None:
        """The header that `name` spells in any case or spacing, or that has it as its title."""
        return name if name in self.columns else self._headers.get(header_key(name))

    @cached_property
    def _headers(self) -> dict[str, str]:
        uses = Counter(header_key(cells.title) for cells in self.columns.values())
        titles = {key: name for name, c in self.columns.items() if (key := header_key(c.title)) and uses[key] == 1}
        return titles | {header_key(header): header for header in self.columns}

    def find(self, name: str) -> str:
        if found := self.match(name):
            return found
        near = get_close_matches(name, list(self.columns), 3) or self.columns
        raise HistolexError(f"{self.title} has no column {name!r}; choose one such as {quoted(near)}.")


def _check_size(shape: tuple[int, int], most_patients: int, spare_rows: int = 0) -> None:
    if shape[0] > most_patients + spare_rows or shape[1] > MAX_SYMPTOMS + SPARE_LINES:
        raise HistolexError(
            f"The table has {shape[0]:,} rows and {shape[1]:,} columns; "
            f"reduce it to {most_patients:,} patients and {MAX_SYMPTOMS:,} symptoms."
        )


def _by_unique_name(columns: Iterable[Cells]) -> dict[str, Cells]:
    taken: dict[str, Cells] = {}
    copies: Counter[str] = Counter()
    for position, cells in enumerate(columns, 1):
        unique = name = cells.name or f"Unnamed {position}"
        while header_key(unique) in taken:
            copies[header_key(name)] += 1
            unique = f"{name} ({copies[header_key(name)] + 1})"
        taken[header_key(unique)] = cells if unique == cells.name else replace(cells, name=unique)
    return {cells.name: cells for cells in taken.values()}


def _shortened(questions: list[str]) -> list[str]:
    """ "Fever" for "How bad was it? - Fever", unless another question ends the same way."""
    ends = [re.split(r"\s[-–—]\s", question)[-1] for question in questions]
    uses = Counter(ends)
    return [end if uses[end] == 1 else question for question, end in zip(questions, ends, strict=True)]


def _second_header(text: pd.DataFrame) -> bool:
    """Whether the first row holds names or units: words in columns of numbers and grades, or nothing but dashes."""
    if len(text) < 5:
        return False
    first, *others = ([value_key(cell) for cell in row] for row in text.iloc[:6].to_numpy())
    below = [Cells.of("", pd.Series(keys, dtype=object)) for keys in zip(*others, strict=True)]
    if any(first) and set(first) <= GAPS:  # a patient with no symptoms would have an id or a class
        return any(cells.written and not _graded(cells) for cells in below)
    spanned = [key for name, key in zip(text.columns, first, strict=True) if not name]
    if len(spanned) > 1 and all(spanned) and not first[0] and all(row[0] for row in others):
        return True  # numbers such as days, under headings that span them
    graded = [key for key, cells in zip(first, below, strict=True) if key and _graded(cells)]
    words = unknown_words(Cells.of("", pd.Series(graded, dtype=object)).written) if graded else []
    return sum(key in words for key in graded) >= max(2, 0.8 * len(graded))


def _graded(cells: Cells) -> bool:
    return bool(cells.written) and not unknown_words(cells.written)


def _summary_rows(text: pd.DataFrame) -> list[Hashable]:
    rows = dict(zip(text.index, text.to_numpy(), strict=True))
    is_total = cache(lambda cell: TOTALS.fullmatch(name_key(cell)))
    found = [row for row, cells in rows.items() if is_total(next(filter(None, cells), ""))]
    if len(found) > max(5, len(rows) / 10):  # "total" is then one of the first column's answers
        found = []
    for row in reversed(rows):
        filled = [cell for cell in rows[row] if cell]
        if len(filled) == 1 and text.shape[1] > 2 and _FOOTNOTE.fullmatch(name_key(filled[0])):
            found.append(row)
        elif row not in found:
            return found + [row] * _adds_up(text.drop(index=found))
    return found


def _adds_up(text: pd.DataFrame) -> bool:
    """Whether the last row holds the sums of the columns above it."""
    sums: list[bool] = []
    for column in text.to_numpy().T:
        if (last := number(value_key(column[-1]))) is not None and len(sums) < 20:
            above = [(number(value_key(cell)) or 0, count) for cell, count in Counter(column[:-1]).items()]
            sums.append(last == sum(value * count for value, count in above) and all(last > v for v, _ in above))
    return len(text) > 10 and sum(sums) >= max(2, len(sums) / 2)
