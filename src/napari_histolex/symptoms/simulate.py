"""Simulated symptom tables, in which the truth is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .data import SymptomData

SIMULATED = "These patients are simulated: the results say nothing about any disease."
# Men and women in each substage, as in the paper's Table 1.
_COHORT = {"IA": (33, 12), "IB": (27, 10), "IIA": (50, 10), "IIB": (115, 20), "IIIA": (95, 16), "IIIB": (10, 9)}


@dataclass(frozen=True)
class Simulation:
    table: pd.DataFrame  # patient, sex, stage, then the symptoms
    groups: list[list[str]]
    rare: list[str]

    @property
    def symptoms(self) -> pd.DataFrame:
        return self.table.iloc[:, 3:]

    @property
    def stages(self) -> pd.Series:
        return self.table["stage"].str.rstrip("AB")


@dataclass(frozen=True)
class Clinic:
    """Patients who come back, miss questions and fall into unequal classes. Any number of them can be drawn."""

    frequencies: np.ndarray  # (classes, symptoms)
    shares: np.ndarray
    most_visits: int = 1
    missing: float = 0.0

    def draw(self, n_patients: int, rng: np.random.Generator) -> SymptomData:
        """On a later visit, a patient repeats four answers in five."""
        classes = np.searchsorted(np.cumsum(self.shares), (rng.permutation(n_patients) + 0.5) / n_patients)
        patients = np.repeat(np.arange(n_patients), rng.integers(1, self.most_visits + 1, n_patients))
        usual = rng.random((n_patients, self.frequencies.shape[1]))[patients]
        luck = np.where(rng.random(usual.shape) < 0.8, usual, rng.random(usual.shape))
        answers = np.where(rng.random(usual.shape) < self.missing, np.nan, luck < self.frequencies[classes[patients]])
        values = pd.DataFrame(answers, columns=[f"V{number + 1}" for number in range(answers.shape[1])])
        labels = pd.Categorical.from_codes(classes[patients], [f"C{n + 1}" for n in range(len(self.shares))], True)
        return SymptomData(values, pd.Series(labels, name="class"), pd.Series(patients), simulated=True)


def simulate(
    seed: int = 0,
    *,
    n_patients: int = 407,
    n_symptoms: int = 57,
    n_rare: int = 8,
    group_sizes: tuple[int, ...] = (3, 2, 2, 5, 2, 2),
    correlation: tuple[float, float] = (0.6, 0.9),
) -> Simulation:
    """A table of the paper's shape.

    Each planted group's pairs correlate at about a value drawn from `correlation`. The other symptoms are decoys: each
    has a planted group's frequency in every stage, and is otherwise independent of it.
    """
    rng = np.random.default_rng(seed)
    cohort = [(sex, stage) for stage, counts in _COHORT.items() for sex in np.repeat(["M", "F"], counts)]
    table = pd.DataFrame(
        [cohort[i * len(cohort) // n_patients] for i in rng.permutation(n_patients)], columns=["sex", "stage"]
    )
    stage = table["stage"].str.count("I").to_numpy() - 1

    def draw(frequency: np.ndarray, grades: int) -> np.ndarray:
        cuts = ndtri(1 - frequency[stage, None] * (0.5 ** np.arange(grades)))
        return (rng.normal(size=(n_patients, 1)) > cuts).sum(axis=1)

    profiles = [
        (rng.uniform(0.12, 0.25, 3) + rng.uniform(0.2, 0.35) * (np.arange(3) == index % 3), int(rng.choice([1, 3])))
        for index in range(max(len(group_sizes), 3))
    ]
    columns = []
    for size, profile in zip(group_sizes, profiles, strict=False):
        source, wanted = draw(*profile), rng.uniform(*correlation)
        by_stage = np.var((np.bincount(stage, source) / np.bincount(stage).clip(min=1))[stage]) / np.var(source)
        copied = np.sqrt(max(wanted - by_stage, 0) / (1 - by_stage))
        columns += [np.where(rng.random(n_patients) < copied, source, draw(*profile)) for _ in range(size)]
    columns += [draw(*profiles[index % len(profiles)]) for index in range(n_symptoms - n_rare - len(columns))]
    columns += [draw(rng.uniform(0.01, 0.04, 3), 1) for _ in range(n_rare)]

    names = [f"V{number + 1}" for number in rng.permutation(n_symptoms)]
    symptoms = pd.DataFrame(dict(zip(names, columns, strict=True)))[[f"V{n + 1}" for n in range(n_symptoms)]]
    table.insert(0, "patient", [f"SIM{number + 1:04}" for number in range(n_patients)])
    ends = np.cumsum(group_sizes, dtype=int)
    groups = [names[end - size : end] for end, size in zip(ends, group_sizes, strict=True)]
    return Simulation(pd.concat([table, symptoms], axis=1), groups, names[n_symptoms - n_rare :])
