"""Excel workbooks. Formulas give their saved values."""

import io
import re
import zipfile
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..base.errors import HistolexError
from .rows import MAX_CELLS, MAX_TABLE_BYTES, Grid, cell_text, check_limit, filled_rows

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
_CHEAP_ROWS = 10_000  # empty ones, which are not worth taking out
_ANY_ROW = re.compile(rb'(<(?:\w+:)?(?:c|row)(?=\s)[^<>]*?\sr="[A-Z]*)(\d{1,9})')
_USED_ROW = re.compile(rb'<(?:\w+:)?row(?=\s)[^<>]*?\sr="(\d{1,9})"[^<>/]*>')
_USED_COLUMN = re.compile(rb'<(?:\w+:)?c(?=\s)[^<>]*?\sr="([A-Z]{1,9})\d+"[^<>/]*>')


@contextmanager
def readable(name: str) -> Iterator[None]:
    """Give one message for whatever a library raises about a damaged file."""
    try:
        yield
    except HistolexError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # calamine is in Rust, whose panics are no Exception
        raise HistolexError(f"The {name} cannot be read ({error}); save it again as xlsx with no password.") from error


def opened_archive(content: bytes, name: str) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(part.file_size for part in archive.infolist()) > MAX_TABLE_BYTES:
        raise HistolexError(f"The {name} unpacks to over {MAX_TABLE_BYTES >> 20} MB; save the table as CSV.")
    return archive


def workbook_grids(content: bytes, name: str, most_rows: int) -> dict[str, Grid]:
    """Each visible sheet, by its title."""
    sheets, cells = {}, 0
    with readable(name):
        content, lines = _without_empty_rows(content, name) if content.startswith(b"PK") else (content, ())
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            for listed in book.sheets_metadata:
                if listed.typ == SheetTypeEnum.WorkSheet and listed.visible == SheetVisibleEnum.Visible:
                    sheet = book.get_sheet_by_name(listed.name, load_merged_cells=True)
                    last_row, last_column = sheet.end or (-1, -1)
                    check_limit(cells := cells + (last_row + 1) * (last_column + 1), MAX_CELLS, "cells", name)
                    # An error such as #N/A is a missing value, whereas a blank may mean absent.
                    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                    sheets[listed.name] = Grid(
                        filled_rows(zip(lines or count(1), values, strict=False), _text, name, most_rows),
                        [
                            (range(top + 1, bottom + 2), range(left, right + 1))
                            for (top, left), (bottom, right) in sheet.merged_cell_ranges
                        ],
                    )
    return sheets


def _text(value: object) -> str:
    return cell_text(getattr(value, "value", value))


def _without_empty_rows(content: bytes, name: str) -> tuple[bytes, Sequence[int]]:
    """The workbook with its rows closed up, and their former numbers, if a cell lies far below the others.

    calamine allocates the whole rectangle around a sheet's cells, so its size has to be known beforehand.
    """
    with opened_archive(content, name) as archive:
        parts = {part: archive.read(part) for part in archive.namelist()}
    sheets = {part: set(map(int, _USED_ROW.findall(xml))) for part, xml in parts.items() if b"sheetData" in xml}
    lines = sorted(set().union(*sheets.values()))
    sparse = bool(lines) and lines[-1] > len(lines) + _CHEAP_ROWS
    for part, rows in sheets.items():
        height = bisect_right(lines, max(rows, default=0)) if sparse else max(rows, default=0)
        width = max(map(_column_number, set(_USED_COLUMN.findall(parts[part]))), default=0)
        check_limit(height * width, MAX_CELLS, "cells", name)
    if not sparse:
        return content, ()

    def closed_up(place: re.Match[bytes]) -> bytes:
        return b"%s%d" % (place[1], max(bisect_right(lines, int(place[2])), 1))

    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for part, xml in parts.items():
            archive.writestr(part, _ANY_ROW.sub(closed_up, xml) if part in sheets else xml)
    return packed.getvalue(), lines


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
