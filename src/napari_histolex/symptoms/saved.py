"""A selection as a small JSON file, which gives new patients the same features and predicts their class."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import Field, ValidationError, model_validator

from ..base.checked import Checked
from ..base.errors import HistolexError
from ..base.files import PathLike, atomic_write, parse_json, read_file
from ..base.words import listed
from .predictor import SavedModel, ShortlistResult
from .reading.codebook import Role
from .reading.coding import Coding, Grade
from .reading.new_patients import NewPatients
from .reading.table import SymptomTable
from .selection.screening import filled, mix
from .settings import SymptomSettings
from .simulate import SIMULATED

if TYPE_CHECKING:
    from .analysis import Analysis

FORMAT, VERSION = "histolex-selection", 2
MAX_SELECTION_BYTES = 20 << 20


class SavedSymptom(Checked):
    coding: Coding
    fill: Grade  # the mean of the patients that it was selected on


class Selection(Checked):
    """The selected features, the shortlist's model, and how to read and fill the symptoms that they need.

    Parameters
    ----------
    source, simulated, patient_id, settings
        The table that it was made from, that table's id column, and the settings.
    features, symptoms, shortlist
        The symptoms of each feature, each symptom's coding, and the model. A selection of format 1 has no model.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from napari_histolex.symptoms import analyse
    >>> frame = pd.DataFrame({"id": range(30), "stage": ["I", "II"] * 15, "cough": [1, 1] + [0, 1] * 14})
    >>> table = SymptomTable.from_frame(frame)
    >>> with TemporaryDirectory() as folder:
    ...     Selection.of(analyse(table.data(), n_runs=2, compare=False), table).save(f"{folder}/selection.json")
    ...     selection = Selection.load(f"{folder}/selection.json")
    >>> selection.predict(pd.DataFrame({"cough": ["yes", "no"]})).patients["predicted"].tolist()
    ['II', 'I']
    >>> selection.apply(pd.DataFrame({"cough": ["yes", "no"]}))["cough"].tolist()
    [1.0, 0.0]
    """

    source: str
    simulated: bool
    patient_id: str | None
    settings: SymptomSettings
    features: dict[str, list[str]] = Field(min_length=1)  # each is the mean of these symptoms
    symptoms: dict[str, SavedSymptom]
    shortlist: SavedModel | None = None

    @model_validator(mode="after")
    def _describes_its_symptoms(self) -> Selection:
        for feature, members in self.features.items():
            if not members or not self.symptoms.keys() >= set(members):
                raise ValueError(f"the symptoms of {feature!r} are not described")
        if self.shortlist and not self.symptoms.keys() >= self.shortlist.coefficients.keys():
            raise ValueError("the symptoms of the shortlist are not described")
        return self

    @classmethod
    def of(cls, analysis: Analysis, table: SymptomTable) -> Selection:
        """The selection that an analysis made.

        Parameters
        ----------
        analysis, table
            The result of `analyse`, and the table that was analysed.
        """
        chosen = analysis.selector
        codings = table.codings
        needed = *chosen.features_.values(), analysis.trial.shortlist.questions
        used = {chosen.names_[column]: column for columns in needed for column in columns}
        if lost := [name for name in used if name not in codings]:
            raise HistolexError(f"{lost[0]!r} is no longer a symptom of the table; run the analysis again.")
        if not (label := next((column for column in table.columns if column.role == Role.LABEL), None)):
            raise HistolexError("No column is the label any longer; choose one, and run the analysis again.")
        return cls(
            source=table.source,
            simulated=table.simulated,
            patient_id=table.id_column,
            settings=analysis.settings,
            features={
                name: [chosen.names_[column] for column in columns] for name, columns in chosen.features_.items()
            },
            symptoms={name: SavedSymptom(coding=codings[name], fill=chosen.means_[at]) for name, at in used.items()},
            shortlist=SavedModel.of(analysis, label),
        )

    def save(self, path: PathLike) -> None:
        """Write the selection as JSON, which holds no patient's row.

        Parameters
        ----------
        path
            The file to write.
        """
        document = {"format": FORMAT, "version": VERSION, **self.model_dump(mode="json")}
        with atomic_write(path) as file:
            file.write(json.dumps(document, ensure_ascii=False, indent=1).encode())

    @classmethod
    def load(cls, path: PathLike) -> Selection:
        """Open a saved selection of format 1 or 2.

        Parameters
        ----------
        path
            The `selection.json` of an export, or a file that `save` wrote.
        """
        content = read_file(path, "selection", MAX_SELECTION_BYTES)
        try:
            document = parse_json(content)
        except ValueError as error:
            raise HistolexError(f"{path} cannot be read as a selection ({error}); export it again.") from None
        if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
            raise HistolexError(f"{path} is not a saved selection; choose the selection.json of an export.")
        if (version := document.pop("version", None)) not in (1, VERSION):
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

        Parameters
        ----------
        patients
            A table's path, or a DataFrame. It needs only the selected symptoms.
        encoding
            That of a text file, in place of the detected one.
        """
        names = list(dict.fromkeys(name for members in self.features.values() for name in members))
        new, fills = self._read(patients, names, encoding)
        values, rows = new.values.to_numpy(), new.values.index
        positions = {name: position for position, name in enumerate(names)}
        features = mix(filled(values, fills), [list(map(positions.__getitem__, of)) for of in self.features.values()])
        result = new.ids.join(pd.DataFrame(features, rows, list(self.features)))
        result.attrs["notes"] = [*new.sheet.notes, *_fill_notes(np.isnan(values), rows)]
        return result

    def predict(
        self, patients: PathLike | pd.DataFrame, *, label: str | None = None, encoding: str | None = None
    ) -> ShortlistResult:
        """Each new patient's class and probabilities from the shortlist's questions alone, scored if there are labels.

        Parameters
        ----------
        patients
            A table's path, or a DataFrame.
        label
            The column of true classes, if it is not named as in the table that the selection was made from.
        encoding
            That of a text file, in place of the detected one.
        """
        if (model := self.shortlist) is None:
            raise HistolexError("This selection is older than shortlists; run the analysis again to get one.")
        new, fills = self._read(patients, list(model.coefficients), encoding, [label or model.label])
        result = model.predict(new, fills, label, self.source)
        return replace(result, notes=[SIMULATED] * self.simulated + result.notes)

    def _read(
        self, patients: PathLike | pd.DataFrame, names: Sequence[str], encoding: str | None, also: Sequence[str] = ()
    ) -> tuple[NewPatients, np.ndarray]:
        """The patients' answers to these questions, and what fills each where it is missing."""
        codings = {name: self.symptoms[name].coding for name in names}
        fills = np.array([self.symptoms[name].fill for name in names])
        return NewPatients.read(patients, codings, self.patient_id, encoding, also), fills


def _fill_notes(missing: np.ndarray, rows: pd.Index) -> list[str]:
    notes = [f"Missing values filled with the saved means: {missing.sum():,}."] * bool(missing.any())
    if (blank := missing.all(axis=1)).any():
        notes.append(f"No symptom is recorded in row {listed(rows[blank])}, so those features are only the means.")
    return notes
