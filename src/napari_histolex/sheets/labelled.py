"""SPSS and Stata files, whose values are shown by their labels."""

import io
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .rows import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, NARROW, SPARE_LINES, Grid, cell_text, check_limit, filled_rows
from .workbook import readable

LABELLED_SUFFIXES = (".sav", ".zsav", ".dta")


def labelled_grid(content: bytes, suffix: str, encoding: str | None, name: str, most_rows: int) -> Grid:
    """The variables' names in row 0, so that rows are numbered as SPSS and Stata number their cases."""
    import pyreadstat

    read: Any = pyreadstat.read_dta if suffix == ".dta" else pyreadstat.read_sav
    with readable(name):
        about = read(io.BytesIO(content), metadataonly=True, encoding=encoding)[1]
        width, height = about.number_columns, about.number_rows or 0  # some writers do not count their rows
        limit = MAX_ROWS if width <= NARROW else most_rows
        check_limit(width, MAX_COLUMNS, "columns", name, SPARE_LINES)
        check_limit(height, limit, "rows", name, SPARE_LINES)
        check_limit(width * height, MAX_CELLS, "cells", name)
        most = min(limit + SPARE_LINES, MAX_CELLS // max(width, 1)) + 1
        frame, about = read(io.BytesIO(content), user_missing=True, encoding=encoding, row_limit=most)
        columns, orders = [], {}
        for header, column in frame.items():
            codes, distinct = pd.factorize(column)
            labels = about.variable_value_labels.get(header, {})
            missing = {value for value in distinct if _is_missing(value, header, about)}
            whole = all(value in labels or value in missing or value == "" for value in distinct)
            texts = ["NA" if value in missing else _shown(value, labels, whole) for value in distinct]
            columns.append(np.array([*texts, ""], object)[codes])
            if labels and whole:
                orders[header] = _in_code_order(labels, missing)
    rows = enumerate(chain([list(frame)], zip(*columns, strict=True)))
    titles = {header: title for header, title in about.column_names_to_labels.items() if title}
    return Grid(filled_rows(rows, str, name, most_rows), titles=titles, orders=orders)


def _is_missing(value: Any, header: str, about: Any) -> bool:
    """Whether the file declares the value missing: by a range in SPSS, or as one of .a to .z in Stata."""
    ranges = about.missing_ranges.get(header, ())
    return value in about.missing_user_values.get(header, ()) or any(r["lo"] <= value <= r["hi"] for r in ranges)


def _shown(value: object, labels: Mapping[Any, str], whole: bool) -> str:
    """Where only some values have labels, as the ends of a pain score do, each keeps its number."""
    if value not in labels:
        return cell_text(value)
    return cell_text(labels[value]) if whole else f"{cell_text(value)} = {labels[value]}"


def _in_code_order(labels: Mapping[Any, str], missing: Iterable[object]) -> list[str]:
    return [cell_text(labels[code]) for code in sorted(c for c in labels.keys() - missing if not isinstance(c, str))]
