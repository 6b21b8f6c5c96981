"""Each patient's tissue class, from a cohort's `patients.csv`, as a column of a symptom table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ...base.errors import HistolexError
from ...base.files import PathLike
from ...base.names import name_key
from ...base.words import listed, quoted
from ...sheets.spreadsheet import read_sheet
from ...study.table import STUDY_COLUMNS, column_places
from .cells import Cells
from .sheet import Sheet

_MOST_LISTED = 10_000


@dataclass(frozen=True, eq=False)
class TissueClasses:
    """Each patient's id and class, by the id's `name_key`. The class is empty where the patient has none."""

    source: str
    ids: dict[str, str]
    classes: dict[str, str]

    @classmethod
    def read(cls, path: PathLike) -> TissueClasses:
        sheet, name = read_sheet(path, "tissue summary", STUDY_COLUMNS["patient"]), f"tissue summary {path}"
        places = column_places(sheet, {column: STUDY_COLUMNS[column] for column in ("patient", "class")}, name)
        if len(places) < 2:
            raise HistolexError(f"The {name} lacks the column patient or class; choose the patients.csv of a cohort.")
        ids: dict[str, str] = {}
        classes = {}
        for patient, label in zip(sheet.iloc[:, places["patient"]], sheet.iloc[:, places["class"]], strict=True):
            if (key := name_key(patient)) in ids:
                raise HistolexError(
                    f"The {name} has several rows for the patient {patient!r}; choose the patients.csv of a cohort."
                )
            if key:
                ids[key], classes[key] = patient, label
        if not ids:
            raise HistolexError(f"The {name} has no patients; classify a study table that has the column patient.")
        return cls(Path(path).name, ids, classes)

    def joined(self, sheet: Sheet, id_column: str, column: str) -> tuple[Sheet, list[str]]:
        """The sheet with the classes in a new `column`, and notes that list every id left without one.

        The sheet's own notes, which may be shared, get only the first of these, which has no id.
        """
        cells = sheet.columns[id_column]
        written = cells.text[cells.filled]
        own = {name_key(text): text for text in written}
        partners = _partners(own, self.ids)
        if not partners:
            raise HistolexError(
                f"No id in the column {id_column!r} ({quoted(own.values(), 3)}) is in {self.source} "
                f"({quoted(self.ids.values(), 3)}); choose the right patient id column, or spell the ids alike."
            )
        classes = {key: self.classes[partner] for key, partner in partners.items()}
        text = pd.Series([classes.get(name_key(text), "") for text in cells.text], sheet.rows, object)
        notes, columns = list(self._notes(own, partners, id_column)), sheet.columns | {column: Cells.of(column, text)}
        return replace(sheet, columns=columns, notes=(*sheet.notes, notes[0])), notes

    def _notes(self, own: dict[str, str], partners: dict[str, str], id_column: str) -> Iterator[str]:
        yield f"{len(partners):,} of {len(own):,} patients were found in {self.source} by {id_column!r}."
        if padded := [f"{own[key]!r} with {self.ids[other]!r}" for key, other in partners.items() if key != other]:
            yield f"Ids that differ only in leading zeros were matched: {listed(padded)}."
        found = set(partners.values())
        for what, ids in {
            "Only in the symptom table": [text for key, text in own.items() if key not in partners],
            f"Only in {self.source}": [text for key, text in self.ids.items() if key not in found],
            f"Without a class in {self.source}": [own[key] for key, at in partners.items() if not self.classes[at]],
        }.items():
            if ids:
                yield f"{what} ({len(ids):,}): {quoted(ids, _MOST_LISTED)}."


def _partners(own: Collection[str], others: Collection[str]) -> dict[str, str]:
    """Equal ids, and numbers such as 007 and 7 where each side has only one that could be meant."""
    partners = {key: key for key in own if key in others}
    theirs = _by_number(others)
    for number, keys in _by_number(own).items():
        if len(keys) == len(theirs[number]) == 1:
            partners[keys[0]] = theirs[number][0]
    return partners


def _by_number(keys: Iterable[str]) -> defaultdict[str, list[str]]:
    """Spreadsheets drop the leading zeros of ids that look like numbers."""
    groups = defaultdict(list)
    for key in filter(str.isdigit, keys):
        groups[key.lstrip("0")].append(key)
    return groups
