"""The rows of a text table or a workbook as trimmed text, and the limits on them."""

import csv
import io
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Any

import chardet
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..base.errors import HistolexError

MAX_TABLE_BYTES = 200 << 20
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 500_000, 2_000, 25_000_000
SPARE_LINES = 200  # rows and columns allowed past a limit, for titles, totals and ids
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

_LAST_LINE = 1 << 21  # twice Excel's, which can save a million empty rows
# What spreadsheets save. Big5 has to be named, since accented Western words would pass for it.
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le cp1250 cp1251 cp1252 cp1253 cp1254 cp932 cp949 gb18030"
_END = "\0"  # no text table has it, so it can mark the last line

Rows = dict[int, list[str]]  # the rows that are not empty, by their number in the file


def cell_text(value: object) -> str:
    """A cell of any type as the trimmed text that a spreadsheet shows."""
    if isinstance(value, str):
        text = value.strip()
        return text[1:] if text[:1] == "'" and text[1:].startswith(FORMULA_STARTS) else text
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def detect_encoding(content: bytes) -> str:
    # chardet has no answer for what looks binary, as text with a stray control character does.
    return (
        chardet.detect(content, max_bytes=MAX_TABLE_BYTES, include_encodings=_ENCODINGS.split())["encoding"] or "utf-8"
    )


def text_rows(content: bytes, encoding: str, name: str, most_rows: int) -> Rows:
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise HistolexError(f"There is no encoding {encoding!r}; name one such as utf-8, cp1252 or gb18030.") from None
    except UnicodeError:
        text = _END
    if _END in text:
        raise HistolexError(f"The {name} is neither {encoding} text nor xlsx; save it as CSV (UTF-8) or xlsx.")
    return _filled(_split(text, name), cache(cell_text), name, most_rows)


def workbook_rows(content: bytes, name: str, most_rows: int) -> dict[str, Rows]:
    """The rows of each visible sheet, by its title. Formulas give their saved values."""
    sheets, cells = {}, 0
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_TABLE_BYTES:
                raise HistolexError(f"The {name} unpacks to over {MAX_TABLE_BYTES >> 20} MB; save the table as CSV.")
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            for listed in book.sheets_metadata:
                if listed.typ == SheetTypeEnum.WorkSheet and listed.visible == SheetVisibleEnum.Visible:
                    sheet = book.get_sheet_by_name(listed.name, load_merged_cells=False)
                    last_row, last_column = sheet.end or (-1, -1)
                    _check(cells := cells + (last_row + 1) * (last_column + 1), MAX_CELLS, "cells", name)
                    sheets[listed.name] = _filled(_values(sheet), _workbook_text, name, most_rows)
    except HistolexError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # the reader is in Rust, whose panics are no Exception
        raise HistolexError(f"The {name} cannot be read ({error}); save it again as xlsx with no password.") from error
    return sheets


def _values(sheet: CalamineSheet) -> Iterable[Sequence[object]]:
    # An error such as #N/A is a missing value, whereas a blank may mean absent.
    return sheet.to_python(skip_empty_area=False, preserve_errors=True)


def _workbook_text(value: object) -> str:
    return cell_text(getattr(value, "value", value))


def _check(count: int, limit: int, what: str, name: str, spare: int = 0) -> None:
    if count > limit + spare:
        raise HistolexError(f"The {name} has over {limit:,} {what}; use a part of it, and clear any stray cells.")


def _filled(rows: Iterable[Sequence[Any]], text_of: Callable[[Any], str], name: str, most_rows: int) -> Rows:
    filled, width, widest = {}, 0, MAX_COLUMNS + SPARE_LINES
    for line, values in enumerate(rows, 1):
        if values.count("") < len(values) and any(row := list(map(text_of, values))):
            if any(row[widest:]):
                _check(len(row), MAX_COLUMNS, "columns", name)
            del row[widest:]
            filled[line], width = row, max(width, len(row))
            _check(len(filled), most_rows, "rows", name, SPARE_LINES)
            _check(len(filled) * width, MAX_CELLS, "cells", name)
    return filled


def _split(text: str, name: str) -> Iterator[list[str]]:
    def rows(text: str, separator: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in islice(rows(text[: 1 << 17], separator), 200) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    separator, line = max(",;\t|", key=regularity), 0
    # Counting is instant, and each empty cell or line would cost memory and time.
    _check(max(map(text.count, "\r\n")), MAX_ROWS, "rows", name, _LAST_LINE - MAX_ROWS)
    _check(text.count(separator), MAX_CELLS, "cells", name, MAX_CELLS)
    try:
        for row in rows(f"{text}\n{_END}", separator):
            line += 1
            if row == [_END]:
                return
            if not row or not row[-1].endswith(_END):
                yield row
    except csv.Error:
        line += 1
    raise HistolexError(f"Row {line} of the {name} has an unclosed quote or an overlong cell; correct it.")
