"""OpenDocument spreadsheets. calamine would give no merged cells, and would allocate every empty row."""

from collections.abc import Iterator
from datetime import datetime
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import iterparse

from .rows import MAX_CELLS, MAX_COLUMNS, SPARE_LINES, Grid, cell_text, check_limit, filled_rows
from .workbook import opened_archive, readable

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{space}:1.0}}" for space in ("office", "style", "table", "text")
)
_Events = Iterator[tuple[str, Element]]


def opendocument_grids(content: bytes, name: str, most_rows: int) -> dict[str, Grid]:
    """Each visible sheet, by its title."""
    sheets, hidden, cells = {}, set(), 0
    with readable(name), opened_archive(content, name) as archive, archive.open("content.xml") as file:
        events = iterparse(file, ("start", "end"))
        for event, element in events:
            if (event, element.tag) == ("end", f"{_STYLE}style"):
                if any(child.get(f"{_TABLE}display") == "false" for child in element):
                    hidden.add(element.get(f"{_STYLE}name"))
            elif (event, element.tag) == ("start", f"{_TABLE}table"):
                if element.get(f"{_TABLE}style-name", "") in hidden:
                    continue
                merged: list[tuple[range, range]] = []
                rows = filled_rows(_rows(events, merged, name), cell_text, name, most_rows)
                check_limit(cells := cells + sum(map(len, rows.values())), MAX_CELLS, "cells", name)
                sheets[element.get(f"{_TABLE}name", "")] = Grid(rows, merged)
    return sheets


def _rows(events: _Events, merged: list[tuple[range, range]], name: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, up to the end of the sheet. Merged cells are added to `merged`."""
    line = 1
    for event, element in events:
        if (event, element.tag) == ("end", f"{_TABLE}table"):
            return
        if (event, element.tag) == ("end", f"{_TABLE}table-row"):
            row: list[str] = []
            column = 0
            for cell in element:
                repeats = _count(cell, "columns-repeated")
                if cell.tag == f"{_TABLE}table-cell" and (text := _text(cell)):
                    check_limit(column + repeats, MAX_COLUMNS, "columns", name, SPARE_LINES)
                    row += [""] * (column - len(row)) + [text] * repeats
                    high, wide = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
                    merged += [(range(line, line + high), range(column, column + wide))] * (high * wide > 1)
                column += repeats
            repeats = _count(element, "rows-repeated")
            yield from ((line + again, row) for again in range(repeats if row else 0))
            line += repeats
            element.clear()


def _count(element: Element, what: str) -> int:
    return max(int(element.get(f"{_TABLE}number-{what}", 1)), 1)


def _text(cell: Element) -> str:
    """The stored value, which unlike the shown text does not depend on the language or the number format."""
    match cell.get(f"{_OFFICE}value-type"):
        case "float" | "percentage" | "currency":
            return cell_text(float(cell.attrib[f"{_OFFICE}value"]))
        case "date":
            return cell_text(datetime.fromisoformat(cell.attrib[f"{_OFFICE}date-value"]))
        case "boolean":
            return cell.attrib[f"{_OFFICE}boolean-value"].capitalize()
    for space in cell.iter(f"{_TEXT}s"):
        space.text = " " * min(int(space.get(f"{_TEXT}c", 1)), 100)
    return "\n".join("".join(paragraph.itertext()) for paragraph in cell.findall(f"{_TEXT}p")).strip()
