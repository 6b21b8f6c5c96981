"""A selection as a small JSON file, which gives new patients the same features."""

import json
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import Field, ValidationError, model_validator

from ..base.checked import Checked
from ..base.errors import HistolexError
from ..base.files import PathLike, atomic_write, parse_json, read_file
from ..base.words import listed, quoted
from .reading.coding import Coding, Grade
from .reading.roles import Role, identifies
from .reading.sheet import Sheet
from .reading.table import SymptomTable
from .selection.screening import filled, mix
from .settings import SymptomSettings

if TYPE_CHECKING:
    from .analysis import Analysis

FORMAT, VERSION = "histolex-selection", 1
MAX_SELECTION_BYTES = 20 << 20


class SavedSymptom(Checked):
    coding: Coding
    fill: Grade  # the mean of the patients that it was selected on


class Selection(Checked):
    """The selected features, and how to read and fill the symptoms that they are made of."""

    source: str
    simulated: bool
    patient_id: str | None
    settings: SymptomSettings
    features: dict[str, list[str]] = Field(min_length=1)  # each is the mean of these symptoms
    symptoms: dict[str, SavedSymptom]

    @model_validator(mode="after")
    def _describes_its_symptoms(self) -> Selection:
        for feature, members in self.features.items():
            if not members or not self.symptoms.keys() >= set(members):
                raise ValueError(f"the symptoms of {feature!r} are not described")
        return self

    @classmethod
    def of(cls, analysis: Analysis, table: SymptomTable) -> Selection:
        """The selection of an `analysis` of this `table`."""
        chosen = analysis.selector
        codings = {column.name: column.coding for column in table.columns if column.coding}
        used = {chosen.names_[column]: column for columns in chosen.features_.values() for column in columns}
        if lost := [name for name in used if name not in codings]:
            raise HistolexError(f"{lost[0]!r} is no longer a symptom of the table; run the analysis again.")
        return cls(
            source=table.source,
            simulated=table.simulated,
            patient_id=table.name_of(Role.PATIENT_ID),
            settings=analysis.settings,
            features={
                name: [chosen.names_[column] for column in columns] for name, columns in chosen.features_.items()
            },
            symptoms={name: SavedSymptom(coding=codings[name], fill=chosen.means_[at]) for name, at in used.items()},
        )

    def save(self, path: PathLike) -> None:
        document = {"format": FORMAT, "version": VERSION, **self.model_dump(mode="json")}
        with atomic_write(path) as file:
            file.write(json.dumps(document, ensure_ascii=False, indent=1).encode())

    @classmethod
    def load(cls, path: PathLike) -> Selection:
        content = read_file(path, "selection", MAX_SELECTION_BYTES)
        try:
            document = parse_json(content)
        except ValueError as error:
            raise HistolexError(f"{path} cannot be read as a selection ({error}); export it again.") from None
        if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
            raise HistolexError(f"{path} is not a saved selection; choose the selection.json of an export.")
        if (version := document.pop("version", None)) != VERSION:
            raise HistolexError(f"The selection {path} has format {version!r}, not {VERSION}; upgrade napari-histolex.")
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            fault = error.errors()[0]
            where = "/".join(map(str, fault["loc"])) or "features"
            raise HistolexError(
                f"The selection {path} is damaged ({where}: {fault['msg']}); export it again."
            ) from None

    def apply(self, patients: PathLike | pd.DataFrame, *, encoding: str | None = None) -> pd.DataFrame:
        """The ids and features of new patients, by row. `attrs["notes"]` says what was filled or set aside.

        `encoding` is that of a text file, in place of the detected one.
        """
        is_frame = isinstance(patients, pd.DataFrame)
        sheet = Sheet.of(patients) if is_frame else Sheet.read(patients, self.symptoms, encoding=encoding)
        if absent := [name for name in self.symptoms if not sheet.match(name)]:
            raise HistolexError(
                f"{sheet.title} has no column {quoted(absent)}; add each, with NA where it was not recorded."
            )
        values = np.column_stack([self._read(sheet, name) for name in self.symptoms])
        positions = {name: position for position, name in enumerate(self.symptoms)}
        features = mix(
            filled(values, np.array([symptom.fill for symptom in self.symptoms.values()])),
            [[positions[name] for name in members] for members in self.features.values()],
        )
        used, saved_id = {sheet.match(name) for name in self.symptoms}, self.patient_id and sheet.match(self.patient_id)
        ids = {
            name: cells.text
            for name, cells in sheet.columns.items()
            if name not in used and (name == saved_id or identifies(cells))
        }
        result = pd.DataFrame(ids, sheet.rows).join(pd.DataFrame(features, sheet.rows, list(self.features)))
        result.attrs["notes"] = [*sheet.notes, *_fill_notes(np.isnan(values), sheet.rows)]
        return result

    def _read(self, sheet: Sheet, name: str) -> np.ndarray:
        cells, coding = sheet.columns[sheet.find(name)], self.symptoms[name].coding
        twin = sheet.match(f"{name} (2)")
        if twin and twin not in self.symptoms and (sheet.columns[twin].text != cells.text).any():
            raise HistolexError(f"The table has two columns named {name!r}; remove or rename one.")
        known = coding.meanings(cells.counts)
        if unknown := [key for key in cells.counts if key not in known]:
            usual = [repr(key) for key, grade in coding.grades.items() if key and grade is not None]
            raise HistolexError(
                f"The column {cells.name!r} has {cells.cite(unknown)}, which the selection does not know; "
                f"write {listed(usual, 12) or 'a number from 0 up'}, or NA for missing."
            )
        return coding.read(cells)


def _fill_notes(missing: np.ndarray, rows: pd.Index) -> list[str]:
    notes = [f"Missing values filled with the saved means: {missing.sum():,}."] * bool(missing.any())
    if (blank := missing.all(axis=1)).any():
        notes.append(f"No symptom is recorded in row {listed(rows[blank])}, so those features are only the means.")
    return notes
