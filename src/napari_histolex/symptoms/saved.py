"""A selection as a small JSON file, which gives new patients the same features."""

import json
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import Field, ValidationError, model_validator

from ..base.checked import Checked
from ..base.errors import HistolexError
from ..base.files import PathLike, atomic_write, parse_json, read_file
from ..base.words import listed
from .reading.coding import Coding, Grade
from .reading.new_patients import NewPatients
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
        codings = table.codings
        used = {chosen.names_[column]: column for columns in chosen.features_.values() for column in columns}
        if lost := [name for name in used if name not in codings]:
            raise HistolexError(f"{lost[0]!r} is no longer a symptom of the table; run the analysis again.")
        return cls(
            source=table.source,
            simulated=table.simulated,
            patient_id=table.id_column,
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
        codings = {name: symptom.coding for name, symptom in self.symptoms.items()}
        new = NewPatients.read(patients, codings, self.patient_id, encoding)
        values, rows = new.values.to_numpy(), new.values.index
        positions = {name: position for position, name in enumerate(self.symptoms)}
        features = mix(
            filled(values, np.array([symptom.fill for symptom in self.symptoms.values()])),
            [[positions[name] for name in members] for members in self.features.values()],
        )
        result = new.ids.join(pd.DataFrame(features, rows, list(self.features)))
        result.attrs["notes"] = [*new.sheet.notes, *_fill_notes(np.isnan(values), rows)]
        return result


def _fill_notes(missing: np.ndarray, rows: pd.Index) -> list[str]:
    notes = [f"Missing values filled with the saved means: {missing.sum():,}."] * bool(missing.any())
    if (blank := missing.all(axis=1)).any():
        notes.append(f"No symptom is recorded in row {listed(rows[blank])}, so those features are only the means.")
    return notes
