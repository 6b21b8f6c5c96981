"""The rows of a table as trimmed text, the limits on them, and how a text file gives them."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Any

import chardet

from ..base.errors import HistolexError

MAX_TABLE_BYTES = 200 << 20
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 500_000, 2_000, 25_000_000
SPARE_LINES = 200  # rows and columns allowed past a limit, for titles, totals and ids
NARROW = 20  # columns; such a table may have a row for each answer, and so more rows than entries
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

_LAST_LINE = 1 << 21  # twice Excel's, which can save a million empty rows
# What spreadsheets save. Big5 has to be named, since accented Western words would pass for it.
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le cp1250 cp1251 cp1252 cp1253 cp1254 cp932 cp949 gb18030"
_END = "\0"  # no text table has it, so it can mark the last line

Rows = dict[int, list[str]]  # the rows that are not empty, by their number in the file


@dataclass(frozen=True)
class Grid:
    """One sheet of a file. Rows count from 1 and columns from 0."""

    rows: Rows
    merged: list[tuple[range, range]] = field(default_factory=list)  # the rows and columns of each merged cell
    titles: dict[str, str] = field(default_factory=dict)  # variable labels, by header
    orders: dict[str, list[str]] = field(default_factory=dict)  # value labels in the order of their codes, by header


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
    return filled_rows(enumerate(_split(text, name), 1), cache(cell_text), name, most_rows)


def check_limit(count: int, limit: int, what: str, name: str, spare: int = 0) -> None:
    if count > limit + spare:
        raise HistolexError(f"The {name} has over {limit:,} {what}; use a part of it, and clear any stray cells.")


def filled_rows(
    rows: Iterable[tuple[int, Sequence[Any]]], text_of: Callable[[Any], str], name: str, most_rows: int
) -> Rows:
    filled, width, widest = {}, 0, MAX_COLUMNS + SPARE_LINES
    for line, values in rows:
        if values.count("") < len(values) and any(row := list(map(text_of, values))):
            if any(row[widest:]):
                check_limit(len(row), MAX_COLUMNS, "columns", name)
            del row[widest:]
            filled[line], width = row, max(width, len(row))
            check_limit(len(filled), MAX_ROWS if width <= NARROW else most_rows, "rows", name, SPARE_LINES)
            check_limit(len(filled) * width, MAX_CELLS, "cells", name)
    return filled


def _split(text: str, name: str) -> Iterator[list[str]]:
    def rows(text: str, separator: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in islice(rows(text[: 1 << 17], separator), 200) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    separator, line = max(",;\t|", key=regularity), 0
    # Counting is instant, and each empty cell or line would cost memory and time.
    check_limit(max(map(text.count, "\r\n")), MAX_ROWS, "rows", name, _LAST_LINE - MAX_ROWS)
    check_limit(text.count(separator), MAX_CELLS, "cells", name, MAX_CELLS)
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
