"""The shortlist's model as it is saved, and what it says of new patients."""

from dataclasses import dataclass, replace
from hashlib import sha256
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from ..base.checked import Checked
from ..base.errors import HistolexError
from ..base.words import listed, quoted
from .reading.cells import Cells
from .reading.column import Column
from .reading.labels import class_key, label_codes
from .reading.new_patients import NewPatients
from .selection.screening import filled
from .tables.accuracy import NOT_INDEPENDENT
from .tables.clinical import diagnostic_tables
from .tables.table import ResultTable, in_percent
from .validation.diagnostics import Predictions
from .validation.logistic import Logistic
from .validation.trial import SAVED

if TYPE_CHECKING:
    from .analysis import Analysis

_Term = Annotated[float, Field(gt=-1e100, lt=1e100)]


class SavedModel(Checked):
    """Each list has a number for each class. No patient's values are among them."""

    label: str  # the header, whatever name the results show
    unlabelled: list[str]  # the codes for a missing label
    classes: list[str] = Field(min_length=2)
    merged: dict[str, str]  # each substage's class
    shares: list[Annotated[float, Field(gt=0, le=1)]]
    intercepts: list[_Term]
    coefficients: dict[str, list[_Term]] = Field(min_length=1)  # by question
    digest: str  # of the whole table that it was made from, to know that table again

    @model_validator(mode="after")
    def _fits_its_classes(self) -> SavedModel:
        lengths = set(map(len, (self.shares, self.intercepts, *self.coefficients.values())))
        if lengths != {len(set(self.classes))} or lengths != {len(self.classes)}:
            raise ValueError("the model lacks a number for each class")
        if not set(self.merged.values()) <= set(self.classes):
            raise ValueError("a substage is merged into an unknown class")
        return self

    @classmethod
    def of(cls, analysis: Analysis, label: Column) -> SavedModel:
        data, model = analysis.data, analysis.trial.predictor
        pairs = [] if data.substages is None else zip(data.substages, data.labels, strict=True)
        return cls(
            label=label.name,
            unlabelled=label.entry.codes,
            classes=data.class_names,
            merged=dict(sorted(set(pairs))),
            shares=model.shares.tolist(),
            intercepts=model.intercepts.tolist(),
            coefficients=dict(zip(analysis.shortlist, model.coefficients.tolist(), strict=True)),
            digest=table_digest(data.values[analysis.shortlist].to_numpy(float), data.classes),
        )

    @property
    def logistic(self) -> Logistic:
        return Logistic(*map(np.array, (list(self.coefficients.values()), self.intercepts, self.shares)))

    def predict(self, new: NewPatients, fills: np.ndarray, label: str | None, source: str) -> ShortlistResult:
        """`new` has the questions in their order, and `source` names the table that the model was made from."""
        model, sheet, values = self.logistic, new.sheet, new.values.to_numpy()
        probabilities, missing = model.probabilities(filled(values, fills)), np.isnan(values)
        predicted, answered = model.decide(probabilities), ~missing.all(axis=1)
        frame = pd.DataFrame(probabilities.round(4), sheet.rows, [f"probability of {name}" for name in self.classes])
        frame.insert(0, "predicted", np.array(self.classes)[predicted])
        frame.loc[~answered] = np.nan
        frame["missing answers"], notes = missing.sum(axis=1), list(sheet.notes)
        if n_filled := missing[answered].sum():
            notes.append(f"Missing answers filled with the saved means: {n_filled:,}.")
        if not answered.all():
            notes.append(f"No question is answered in row {listed(sheet.rows[~answered])}, so it has no prediction.")
        ids = new.ids if len(new.ids.columns) else new.ids.assign(row=sheet.rows)
        result = ShortlistResult(pd.concat([ids, frame], axis=1), self.classes, notes)
        if not (column := sheet.find(label) if label else sheet.match(self.label)):
            return replace(result, notes=[*notes, f"Nothing was scored, since there is no column {self.label!r}."])
        truth = self._true_classes(sheet.columns[column])
        if len(set(truth[known := answered & (truth >= 0)])) < 2:
            return replace(result, notes=[*notes, f"Nothing was scored, since {column!r} has fewer than two classes."])
        origin = f"This is an outside score if none of these patients was in {source or 'the first table'}."
        if self.digest in {table_digest(values[rows], truth[rows]) for rows in (known, truth >= 0)}:
            origin = f"{NOT_INDEPENDENT}: the shortlist was made from these patients, so the scores read too high."
        patients = -1 - np.arange(len(values))  # a row without an id is a patient of its own
        for cells in map(sheet.columns.__getitem__, new.ids):
            patients = np.where(cells.mapped(dict.fromkeys(cells.written, True), bool), cells.codes, patients)
        scored = Predictions(truth[known], predicted[known], probabilities[known], patients[known])
        return replace(result, scored=scored, origin=origin)

    def _true_classes(self, cells: Cells) -> np.ndarray:
        """Each row's class by its number, or -1 where it has none."""
        spellings = self.merged | {name: name for name in self.classes}
        numbers = {class_key(name): self.classes.index(merged) for name, merged in spellings.items()}
        found = {key: numbers.get(class_key(key), -1) for key in cells.counts}
        codes = {*self.unlabelled, *label_codes(cells)}
        if unknown := [key for key in cells.written if found[key] < 0 and key not in codes]:
            raise HistolexError(
                f"The column {cells.name!r} has {cells.cite(unknown)}, which is no class of the selection; write "
                f"{quoted(self.classes, 20)}, or leave the cell empty."
            )
        return cells.mapped(found, int)


def table_digest(values: np.ndarray, classes: np.ndarray) -> str:
    """The same for the same rows in any order."""
    rows = np.c_[np.nan_to_num(values, nan=-1), classes].astype("<f4")
    return sha256(rows[np.lexsort(rows.T)].tobytes()).hexdigest()


@dataclass(frozen=True, eq=False)
class ShortlistResult:
    """What a saved shortlist says of new patients.

    Parameters
    ----------
    patients
        For each row: its ids, the predicted class, each class's probability, and how many answers were missing.
    classes
        The model's classes.
    notes
        What was filled or set aside.
    scored
        The predictions for the rows that have a label, or None without labels.
    origin
        Whether those are new patients, in words.

    Examples
    --------
    >>> ShortlistResult(pd.DataFrame({"predicted": ["I", "II", "I"]}), ["I", "II"], []).summary
    ['Predicted for 3 rows: I (2), II (1).']
    """

    patients: pd.DataFrame
    classes: list[str]
    notes: list[str]
    scored: Predictions | None = None
    origin: str = ""

    @property
    def summary(self) -> list[str]:
        counts = ", ".join(f"{name} ({(self.patients['predicted'] == name).sum():,})" for name in self.classes)
        lines = [f"Predicted for {len(self.patients):,} rows: {counts}.", *self.notes]
        if said := self.scored:
            lines.append(
                f"{self.origin} Balanced accuracy on the {len(said.truth):,} rows with a label is "
                f"{said.balanced_accuracy}, and {1 / len(set(said.truth)):.1%} by chance."
            )
        return lines

    @property
    def tables(self) -> dict[str, ResultTable]:
        """The scores, by the name of their exported file. Without labels there are none."""
        if not (said := self.scored):
            return {}
        row = (SAVED, len(said.truth), len(set(said.patients)), *in_percent(said.balanced_accuracy))
        frame = pd.DataFrame(
            [row], columns=["feature set", "rows", "patients", "balanced accuracy %", "low %", "high %"]
        )
        tables = [ResultTable("validation", "Accuracy", f"{self.origin} With a 95% interval by patient.", frame)]
        return {table.key: table for table in [*tables, *diagnostic_tables({SAVED: said}, self.classes, self.origin)]}
