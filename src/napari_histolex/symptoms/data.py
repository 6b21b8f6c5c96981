"""A symptom table that is ready for analysis."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

N_FOLDS = 5  # of the validation, and so the fewest patients that a class can have
MAX_PATIENTS, MAX_SYMPTOMS = 10_000, 2_000


@dataclass(frozen=True, eq=False)
class SymptomData:
    """Symptoms as numbers, where 0 is absent and NaN is missing. Every series shares the index of `values`."""

    values: pd.DataFrame
    labels: pd.Series  # ordered categorical of text, with no unused category
    groups: pd.Series  # rows with the same number stay in one fold
    sex: pd.Series | None = None
    ids: pd.Series | None = None
    substages: pd.Series | None = None  # the labels before they were merged
    source: str = ""
    simulated: bool = False
    notes: list[str] = field(default_factory=list)  # what the import set aside or assumed, one sentence each

    @property
    def classes(self) -> np.ndarray:
        return self.labels.cat.codes.to_numpy().astype(np.intp)

    @property
    def class_names(self) -> list[str]:
        return list(self.labels.cat.categories)

    def take(self, rows: np.ndarray) -> SymptomData:
        parts = {name: part.iloc[rows] for name, part in vars(self).items() if hasattr(part, "iloc")}
        return replace(self, **parts)
