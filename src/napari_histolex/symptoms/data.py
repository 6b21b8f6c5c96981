"""A symptom table that is ready for analysis."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

N_FOLDS = 5  # of the validation, and so the fewest patients that a class can have
MAX_PATIENTS, MAX_SYMPTOMS = 10_000, 2_000


@dataclass(frozen=True, eq=False)
class SymptomData:
    """Symptoms as numbers, where 0 is absent and NaN is missing. Every series shares the index of `values`.

    Only `ids` names a patient. The notes, and the names of columns and classes, may be shared.

    Parameters
    ----------
    values
        A column for each symptom, under its display name.
    labels
        An ordered categorical of text, with no unused category.
    groups
        A number for each patient. Rows with the same number stay in one fold.
    sex
        Each row's sex as text, which balances the representative patients.
    ids
        Each row's patient id, as it is written.
    substages
        The labels before they were merged, as an ordered categorical. None if no classes were merged.
    source, simulated
        The table's name, and whether its patients are made up.
    notes
        What the import set aside or assumed, one sentence each.
    covariates
        Age, sex and the like as numbers, with NaN for missing. Categories are columns of 0 and 1, such as "sex = M".
        There may be no columns.
    unsettled
        The symptoms with two codes, of which either could mean present. Each is 1 for the code in its name and 0 for
        the other, and maps to its name by that other code: `{"cough = 2": "cough = 1"}`.

    Examples
    --------
    >>> from napari_histolex.symptoms import sample_table
    >>> data = sample_table().data()
    >>> data.class_names, data.unsettled, len(data.take(np.arange(5)).covariates)
    (['I', 'II', 'III'], {}, 5)
    """

    values: pd.DataFrame
    labels: pd.Series
    groups: pd.Series
    sex: pd.Series | None = None
    ids: pd.Series | None = None
    substages: pd.Series | None = None
    source: str = ""
    simulated: bool = False
    notes: list[str] = field(default_factory=list)
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    unsettled: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.covariates.columns.empty:
            object.__setattr__(self, "covariates", pd.DataFrame(index=self.values.index))

    @property
    def is_unsettled(self) -> np.ndarray:
        """For each symptom, whether 0 could as well mean present."""
        return self.values.columns.isin(list(self.unsettled))

    @property
    def classes(self) -> np.ndarray:
        return self.labels.cat.codes.to_numpy().astype(np.intp)

    @property
    def class_names(self) -> list[str]:
        return list(self.labels.cat.categories)

    def take(self, rows: np.ndarray) -> SymptomData:
        parts = {name: part.iloc[rows] for name, part in vars(self).items() if hasattr(part, "iloc")}
        return replace(self, **parts)
