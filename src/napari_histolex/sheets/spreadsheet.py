"""Tables as people save them: workbooks, SPSS, Stata or text, with titles above the header and empty rows."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from ..base.errors import HistolexError
from ..base.files import PathLike, atomic_write, read_file
from ..base.names import header_key
from .labelled import LABELLED_SUFFIXES, labelled_grid
from .opendocument import opendocument_grids
from .rows import FORMULA_STARTS, MAX_ROWS, MAX_TABLE_BYTES, Grid, Rows, detect_encoding, text_rows
from .workbook import WORKBOOK_SUFFIXES, workbook_grids

_NEGATIVE = re.compile(r"-(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, ".ods", *LABELLED_SUFFIXES)
QUALTRICS_MARK = '{"ImportId"'  # starts the cells of its third header row, under the names and the questions
_FAR = 1_000  # empty rows, below which a lone cell is no part of the table


def read_sheet(
    path: PathLike,
    what: str,
    header_has: Collection[str] = (),
    most_rows: int = MAX_ROWS,
    *,
    encoding: str | None = None,
) -> pd.DataFrame:
    """The table's cells as trimmed text, indexed by their row in the file.

    The header is the first row with one of the names `header_has` or, failing that, the first that is mostly filled.
    Of several sheets, the fullest with such a name is read, and `attrs["sheet"]` names it. Reading stops soon after
    `most_rows`, unless the table is narrow. Text is read as `encoding`, which is detected if it is not given;
    `attrs["encoding"]` names it. `attrs["strays"]` has the rows of lone cells far below the table, which are skipped.
    SPSS and Stata files give their variable labels as `attrs["titles"]` and their value labels as `attrs["orders"]`.
    """
    content, name = read_file(path, what, MAX_TABLE_BYTES), f"{what} {path}"
    suffix, attrs = Path(path).suffix.lower(), dict[str, object]()
    if suffix in WORKBOOK_SUFFIXES:
        sheets = workbook_grids(content, name, most_rows)
    elif suffix == ".ods":
        sheets = opendocument_grids(content, name, most_rows)
    elif suffix in LABELLED_SUFFIXES:
        sheets = {"": labelled_grid(content, suffix, encoding, name, most_rows)}
    else:
        attrs["encoding"] = encoding = encoding or detect_encoding(content)
        sheets = {"": Grid(text_rows(content, encoding, name, most_rows))}
    sheets = {title: grid for title, grid in sheets.items() if grid.rows}
    if not sheets:
        raise HistolexError(f"The {name} is empty; add a header and a row for each entry.")
    headers = {title: _header_row(grid.rows, set(map(header_key, header_has))) for title, grid in sheets.items()}
    title = max(sheets, key=lambda title: (headers[title][1], sum(map(len, sheets[title].rows.values()))))
    grid, first = sheets[title], headers[title][0]
    header = grid.rows[first]
    body = {line: row for line, row in grid.rows.items() if line > first and row != header}
    strays = _strays(body, first)
    for line in strays:
        del body[line]
    if "encoding" in attrs:
        header = _checked_width(header, body, name)
    width = max(map(len, [header, *body.values()]))
    cells = np.array([row + [""] * (width - len(row)) for row in body.values()], object).reshape(-1, width)
    _spread_merged(cells, list(body), grid.merged)
    above = grid.rows.get(first - 1, [])
    # A lone cell above the header is a title.
    names = stacked_names(above if sum(map(bool, above)) > 1 else [], header + [""] * (width - len(header)))
    used = [column for column in range(width) if names[column] or cells[:, column].any()]
    frame = pd.DataFrame(cells[:, used], list(body), [names[column] for column in used], dtype=object)
    attrs |= {"sheet": len(sheets) > 1 and title, "strays": strays, "titles": grid.titles, "orders": grid.orders}
    frame.attrs = {key: value for key, value in attrs.items() if value}
    return frame


def stacked_names(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """The names in a header of two rows. A heading spans the blanks after it, and tells equal names apart.

    Examples
    --------
    >>> stacked_names(["id", "Cough", "", "Fever", ""], ["", "Day 0", "Day 7", "Day 0", "Day 7"])
    ['id', 'Cough Day 0', 'Cough Day 7', 'Fever Day 0', 'Fever Day 7']
    """
    own = [" ".join(name.split()) for name in lower]
    above = [" ".join(name.split()) for name in upper[: len(own)]] + [""] * (len(own) - len(upper))
    starts = [place for place in range(len(own)) if place == 0 or above[place] or not own[place]]
    uses, names = Counter(own), list[str]()
    for start, end in pairwise([*starts, len(own)]):
        heading, spanned = above[start], own[start:end]
        if not spanned[0]:
            names += [heading, *spanned[1:]]
        else:
            repeated = any(uses[name] > 1 for name in spanned)
            names += [f"{heading} {name}".strip() if repeated else name for name in spanned]
    return names


def write_sheet(table: pd.DataFrame, path: PathLike) -> None:
    """Write CSV that Excel opens with its accents, and in which no text becomes a formula."""
    text = sheet_text(table)
    with atomic_write(path) as file:
        # Excel needs a byte-order mark for anything but ASCII, and many other programs trip over one.
        file.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def sheet_text(table: pd.DataFrame, *, header: bool = True) -> str:
    safe = table.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(inert))
    return safe.rename(columns=inert).to_csv(index=False, header=header)


def inert(value: object) -> object:
    """`value` as a spreadsheet cell that is never evaluated. A negative number stays a number."""
    is_formula = isinstance(value, str) and value.startswith(FORMULA_STARTS) and not _NEGATIVE.fullmatch(value)
    return f"'{value}" if is_formula else value


def _header_row(rows: Rows, header_has: Collection[str]) -> tuple[int, bool]:
    """The header's line, and whether it has one of the names."""
    filled = {line: sum(map(bool, row)) for line, row in islice(rows.items(), 100)}
    full = [line for line in filled if filled[line] > max(filled.values()) / 2]
    named = [line for line in filled if any(header_key(cell) in header_has for cell in set(rows[line]))]
    beside_others = [line for line in named if line in full] or [line for line in named if filled[line] > 1]
    first = (beside_others or named or full)[0]
    is_question = first - 1 in rows and any(cell.startswith(QUALTRICS_MARK) for cell in rows.get(first + 1, ()))
    return first - is_question, bool(named)


def _checked_width(header: list[str], body: Rows, name: str) -> list[str]:
    """Refuse a row that is longer than the header, since a stray separator moves its values to other columns."""
    long = [line for line, row in body.items() if any(row[len(header) :])]
    if len(long) > 1 and {len(row) for row in body.values()} == {len(header) + 1}:
        first_cells = {row[0] for row in body.values()}
        if len(long) == len(body) and first_cells == {str(row + 1) for row in range(len(body))}:
            return ["", *header]  # R numbers the rows, and gives that column no header
    if long:
        raise HistolexError(
            f"Row {long[0]} of the {name} has more cells than the header, ending in {body[long[0]][-1]!r}; "
            "put quotes around any cell that contains the separator, or give every column a name."
        )
    return header


def _strays(body: Rows, first: int) -> list[int]:
    """The last rows, where each has a single cell and lies far below the one before."""
    strays, lines = [], [first, *body]
    while len(lines) > 1 and lines[-1] - lines[-2] > _FAR and sum(map(bool, body[lines[-1]])) == 1:
        strays.append(lines.pop())
    return strays[::-1]


def _spread_merged(cells: np.ndarray, lines: list[int], merged: list[tuple[range, range]]) -> None:
    """A merged cell holds for all that it covers. One that is alone in its row is a heading or a footnote."""
    for rows, columns in sorted(merged, key=lambda cell: len(cell[1])):
        top, end = bisect_left(lines, rows.start), bisect_left(lines, rows.stop)
        in_body = top < end and lines[top] == rows.start and columns.start < cells.shape[1]
        if in_body and (len(columns) == 1 or np.count_nonzero(cells[top]) > 1):
            cells[top:end, columns.start : columns.stop] = cells[top, columns.start]
