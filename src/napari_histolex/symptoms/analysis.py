"""A whole symptom analysis, as the dock, the command line and Python all run it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..base.errors import HistolexError
from ..base.lanes import LANES
from ..base.parallel import parallel_map
from ..progress import Progress
from .data import N_FOLDS, SymptomData
from .selection.evidence import Evidence
from .selection.grouping import Similarity, find_groups
from .selection.selector import NMFBFS
from .settings import SymptomSettings
from .validation.protocols import Validation, class_folds, patients_per_class, validate
from .validation.trial import fit_selector

N_RESAMPLES = 30
_TEST_SLICES = 20


@dataclass(frozen=True, eq=False)
class Analysis:
    """The results so far. `working` holds the patients of `data` that are not kept aside as `test`."""

    data: SymptomData
    working: SymptomData
    test: SymptomData | None
    settings: SymptomSettings
    selector: NMFBFS
    resamples: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # W, and the pairs borne out
    validation: Validation | None = None

    @property
    def out_of_date(self) -> bool:
        """Whether θ has moved since the validation."""
        return self.validation is not None and self.validation.theta != self.selector.theta_

    def with_theta(self, theta: float) -> Analysis:
        """The same factorisation, regrouped."""
        return replace(self, settings=self.settings.changed(theta=theta), selector=self.selector.with_theta(theta))

    @cached_property
    def stability(self) -> np.ndarray:
        """For each group, the share of resamples in which its members are merged again. NaN until they are drawn."""
        chosen, again = self.selector, np.zeros(len(self.selector.members_))
        for loadings, borne_out in self.resamples if len(again) else []:
            labels = -1 - np.arange(len(loadings))
            found = find_groups(
                Similarity.of(loadings), chosen.theta_, chosen.preset, borne_out, chosen.evidence_.correlation
            )
            for label, group in enumerate(found):
                labels[group] = label
            again += [np.ptp(labels[group]) == 0 for group in chosen.members_]
        return again / (len(self.resamples) or np.nan)

    def reduced(self) -> pd.DataFrame:
        """Every patient's selected features, with missing values filled."""
        values = self.data.values
        return pd.DataFrame(self.selector.transform(values), values.index, self.selector.get_feature_names_out())


Watcher = Callable[[Analysis], object]


def analyse(
    data: SymptomData,
    settings: SymptomSettings | None = None,
    *,
    progress: Progress | None = None,
    on_result: Watcher | None = None,
    **changes: Any,
) -> Analysis:
    """Select symptoms and validate the selection. `on_result` gets the analysis each time that it grows."""
    settings, progress = (settings or SymptomSettings()).changed(**changes), progress or Progress()
    working, test = _split(data, settings)
    selector = fit_selector(working, settings, progress.part(0, 0.05, "Selecting symptoms"))
    analysis = Analysis(data, working, test, settings, selector)
    if on_result:
        on_result(analysis)
    return complete(analysis, progress=progress.part(0.05, 1), on_result=on_result)


def complete(analysis: Analysis, *, progress: Progress | None = None, on_result: Watcher | None = None) -> Analysis:
    """Resample the patients if that is still to do, and validate the selection at its present θ."""
    progress, report = progress or Progress(), on_result or (lambda _: None)
    if not analysis.resamples:
        analysis = replace(analysis, resamples=_resample(analysis, progress.part(0, 0.1, "Resampling patients")))
        report(analysis)
    for found in validate(analysis.working, analysis.test, analysis.selector, analysis.settings, progress.part(0.1, 1)):
        analysis = replace(analysis, validation=found)
        report(analysis)
    progress.update(1, "Done")
    return analysis


def _split(data: SymptomData, settings: SymptomSettings) -> tuple[SymptomData, SymptomData | None]:
    working, test = data, None
    if settings.test_share:
        folds = class_folds(data, _TEST_SLICES, np.random.default_rng([settings.seed, 1]))
        # Evenly spaced slices, because a small class reaches only some of them.
        held = np.isin(
            folds, np.linspace(0, _TEST_SLICES, max(round(settings.test_share * _TEST_SLICES), 1), False, dtype=int)
        )
        working, test = data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))
    short = patients_per_class(working) < N_FOLDS
    if test:
        short |= patients_per_class(test) == 0
    if len(short) < 2 or short.any():
        remedy = "set the test share to 0" if test else f"give at least two classes {N_FOLDS} patients each"
        raise HistolexError(
            f"The class {data.class_names[short.argmax()]!r} has too few patients to validate; {remedy}."
        )
    return working, test


def _resample(analysis: Analysis, progress: Progress) -> list[tuple[np.ndarray, np.ndarray]]:
    """Factorise and weigh the evidence again on patients drawn with replacement, at the same rank."""
    data, chosen = analysis.working, analysis.selector
    values, patient = data.values.to_numpy()[:, chosen.screened_], pd.factorize(data.groups)[0]

    def again(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        draws = np.bincount(rng.integers(patient.max() + 1, size=patient.max() + 1), minlength=patient.max() + 1)
        rows = np.repeat(np.arange(len(values)), draws[patient])
        classes = np.unique(data.classes[rows], return_inverse=True)[1]
        sex = None if data.sex is None else data.sex.iloc[rows]
        _, survey = chosen.survey(values[rows], classes, sex, [chosen.rank_], LANES, rng, progress.quiet())
        return survey.factorisations[0].loadings, Evidence.of(values[rows], classes).borne_out

    return parallel_map(again, np.random.default_rng(analysis.settings.seed).spawn(N_RESAMPLES), progress)
