"""Another table, read with the codings of the one that a selection was made on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...base.errors import HistolexError
from ...base.files import PathLike
from ...base.words import listed, quoted
from .cells import Cells
from .coding import Coding
from .headers import PERSON, id_kind
from .sheet import Sheet


@dataclass(frozen=True, eq=False)
class NewPatients:
    sheet: Sheet
    values: pd.DataFrame  # a column for each coding, with NaN for missing
    ids: pd.DataFrame  # one column, or none

    @classmethod
    def read(
        cls,
        patients: PathLike | pd.DataFrame,
        codings: Mapping[str, Coding],
        patient_id: str | None,
        encoding: str | None = None,
        also: Collection[str] = (),
    ) -> NewPatients:
        """`also` names other columns that the caller will take from `sheet`, such as the label."""
        headers = {name: coding.column or name for name, coding in codings.items()}
        wanted = list(dict.fromkeys(headers.values()))
        if isinstance(patients, pd.DataFrame):
            sheet = Sheet.of(patients, [*wanted, *also])
        else:
            sheet = Sheet.read(patients, [*wanted, *also], encoding=encoding)
        if sheet.lists_present:
            ticks = [headers[name] for name, coding in codings.items() if coding.top == 1 and not coding.nominal]
            none = {name: Cells.of(name, pd.Series("0", sheet.rows, object)) for name in ticks if not sheet.match(name)}
            sheet = replace(sheet, columns=sheet.columns | none)
        if absent := [header for header in wanted if not sheet.match(header)]:
            raise HistolexError(
                f"{sheet.title} has no column {quoted(absent)}; add each, with NA where it was not recorded."
            )
        values = {name: _read(sheet, header, codings[name], wanted) for name, header in headers.items()}
        used = set(map(sheet.match, wanted))
        kinds = {name: id_kind(cells) for name, cells in sheet.columns.items() if name not in used}
        numbering = {name: kind for name, kind in kinds.items() if kind is not None and kind != PERSON}
        found = (patient_id and sheet.match(patient_id)) or min(numbering, key=numbering.__getitem__, default=None)
        ids = {found: sheet.columns[found].text} if found else {}
        return cls(sheet, pd.DataFrame(values, sheet.rows), pd.DataFrame(ids, sheet.rows))


def _read(sheet: Sheet, header: str, coding: Coding, wanted: Collection[str]) -> np.ndarray:
    cells, twin = sheet.columns[sheet.find(header)], sheet.match(f"{header} (2)")
    if twin and twin not in wanted and list(sheet.columns[twin].text) != list(cells.text):
        raise HistolexError(f"The table has two columns named {header!r}; remove or rename one.")
    known = coding.meanings(cells.counts)
    if unknown := [key for key in cells.counts if key not in known]:
        usual = [repr(key) for key, grade in coding.grades.items() if key and grade is not None]
        raise HistolexError(
            f"The column {cells.name!r} has {cells.cite(unknown)}, which the selection does not know; "
            f"write {listed(usual, 12) or 'a number from 0 up'}, or NA for missing."
        )
    return coding.read(cells)
