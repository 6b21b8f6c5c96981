"""Tables as people save them: xlsx or text with any common separator, titles above the header, empty rows."""

import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from ..base.errors import HistolexError
from ..base.files import PathLike, atomic_write, read_file
from ..base.names import header_key
from .rows import FORMULA_STARTS, MAX_ROWS, MAX_TABLE_BYTES, Rows, detect_encoding, text_rows, workbook_rows

_NEGATIVE = re.compile(r"-(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *_WORKBOOK_SUFFIXES)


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
    `most_rows`. Text is read as `encoding`, which is detected if it is not given; `attrs["encoding"]` names it.
    """
    content, name = read_file(path, what, MAX_TABLE_BYTES), f"{what} {path}"
    workbook = Path(path).suffix.lower() in _WORKBOOK_SUFFIXES
    if workbook:
        sheets = workbook_rows(content, name, most_rows)
    else:
        encoding = encoding or detect_encoding(content)
        sheets = {"": text_rows(content, encoding, name, most_rows)}
    sheets = {title: rows for title, rows in sheets.items() if rows}
    if not sheets:
        raise HistolexError(f"The {name} is empty; add a header and a row for each entry.")
    headers = {title: _header_row(rows, set(map(header_key, header_has))) for title, rows in sheets.items()}
    title = max(sheets, key=lambda title: (headers[title][1], sum(map(len, sheets[title].values()))))
    rows, first = sheets[title], headers[title][0]
    header = rows[first]
    body = {line: row for line, row in rows.items() if line > first and row != header}
    if not workbook:
        header = _checked_width(header, body, name)
    width = max(map(len, [header, *body.values()]))
    cells = np.array([row + [""] * (width - len(row)) for row in body.values()], object).reshape(-1, width)
    names = _column_names(header, rows.get(first - 1, []), width)
    used = [column for column in range(width) if names[column] or cells[:, column].any()]
    frame = pd.DataFrame(cells[:, used], list(body), [names[column] for column in used], dtype=object)
    if len(sheets) > 1:
        frame.attrs["sheet"] = title
    if not workbook:
        frame.attrs["encoding"] = encoding
    return frame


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
    return (beside_others or named or full)[0], bool(named)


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


def _column_names(header: list[str], above: list[str], width: int) -> list[str]:
    """A name that is merged over two rows is stored in the upper one. A lone cell there is a title."""
    upper = dict(enumerate(above)) if sum(map(bool, above)) > 1 else {}
    own = dict(enumerate(header))
    return [" ".join((own.get(column) or upper.get(column, "")).split()) for column in range(width)]
