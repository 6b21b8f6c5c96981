"""A whole symptom analysis, as the dock, the command line and Python all run it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..base.errors import HistolexError
from ..base.lanes import LANES
from ..base.names import name_key
from ..base.parallel import parallel_map, serial_blas
from ..base.words import listed, quoted
from ..progress import Progress
from .data import N_FOLDS, SymptomData
from .selection.evidence import Evidence
from .selection.grouping import Similarity
from .selection.selector import NMFBFS
from .settings import NO_CHOICES, SymptomSettings
from .validation.associations import associations
from .validation.protocols import Validation, class_folds, patients_per_class, validate
from .validation.trial import Trial, fit_selector

N_RESAMPLES = 30
_TEST_SLICES = 20


@dataclass(frozen=True, eq=False)
class Analysis:
    """The results so far.

    Parameters
    ----------
    data, working, test
        All patients, those that the selection is made on, and those that are kept aside.
    settings, selector
        The settings, and the fitted `NMFBFS`.
    resamples, validation, associations
        These join as `analyse` gets to them. `result_tables` gives them as tables.

    Examples
    --------
    >>> from napari_histolex.symptoms import SymptomTable
    >>> from napari_histolex.symptoms.simulate import simulate
    >>> table = SymptomTable.from_frame(simulate(n_patients=60, n_symptoms=6, n_rare=0, group_sizes=(2,)).table)
    >>> edited = analyse(table.data(), n_runs=2, compare=False).with_choices(shortlist_size=2, keep=["V3"])
    >>> len(edited.shortlist), edited.shortlist[0], edited.out_of_date
    (2, 'V3', True)
    """

    data: SymptomData
    working: SymptomData
    test: SymptomData | None
    settings: SymptomSettings
    selector: NMFBFS
    resamples: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # W, and the pairs borne out
    validation: Validation | None = None
    associations: pd.DataFrame | None = None
    _trial: Trial | None = None  # carried from one step to the next, since its shortlist is slow to choose

    @cached_property
    def trial(self) -> Trial:
        """What is learned from all the working patients."""
        return self._trial or Trial(self.working, self.settings, self.selector)

    @property
    def shortlist(self) -> list[str]:
        """The questions that must still be asked, best first."""
        return [self.selector.names_[column] for column in self.trial.shortlist.questions]

    @property
    def out_of_date(self) -> bool:
        """Whether θ or the user's choices have changed since the validation."""
        done = self.validation
        return done is not None and (done.theta, done.choices) != (self.selector.theta_, self.settings.choices)

    def with_theta(self, theta: float) -> Analysis:
        """The same factorisation, regrouped."""
        return self.with_choices(theta=theta)

    def with_choices(self, **choices: Any) -> Analysis:
        """The same factorisation with other choices. Its validation is out of date until `complete` does it again.

        Parameters
        ----------
        **choices
            Any of `theta`, `shortlist_size`, `keep`, `drop` and `veto`.
        """
        if others := choices.keys() - {"theta", *NO_CHOICES}:
            raise HistolexError(f"Changing {listed(sorted(others))} needs a new analysis.")
        settings = _with_names(self.settings.changed(**choices), self.data)
        if settings == self.settings:
            return self
        selector = self.selector.regrouped(theta=settings.theta, veto=settings.veto)
        return replace(self, settings=settings, selector=selector, _trial=None)

    @cached_property
    def stability(self) -> np.ndarray:
        """For each group, the share of resamples in which its members are merged again. NaN until they are drawn."""
        chosen, again = self.selector, np.zeros(len(self.selector.members_))
        for loadings, borne_out in self.resamples if len(again) else []:
            labels = -1 - np.arange(len(loadings))
            for label, group in enumerate(chosen.find_groups(Similarity.of(loadings), borne_out)):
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
    """Select symptoms, choose a shortlist, and validate both.

    Parameters
    ----------
    data
        The patients, from `SymptomTable.data`.
    settings, **changes
        The settings, and any that differ from them, such as `preset="paper"` or `keep=["cough"]`.
    progress
        Reports and cancels.
    on_result
        Gets the analysis each time that it grows.

    Examples
    --------
    >>> from napari_histolex.symptoms import SymptomTable
    >>> frame = pd.DataFrame({"stage": ["I", "II"] * 15, "cough": [1, 1] + [0, 1] * 14, "itch": [0, 0, 1] * 10})
    >>> analysis = analyse(SymptomTable.from_frame(frame.assign(id=range(30))).data(), n_runs=2, compare=False)
    >>> analysis.shortlist
    ['cough']
    """
    settings, progress = _with_names((settings or SymptomSettings()).changed(**changes), data), progress or Progress()
    working, test = _split(data, settings)
    selector = fit_selector(working, settings, progress.part(0, 0.05, "Selecting symptoms"))
    analysis = _shortlisted(Analysis(data, working, test, settings, selector), progress)
    if on_result:
        on_result(analysis)
    return complete(analysis, progress=progress.part(0.05, 1), on_result=on_result)


def complete(analysis: Analysis, *, progress: Progress | None = None, on_result: Watcher | None = None) -> Analysis:
    """Validate an analysis at its present θ and choices, and do whatever else it still lacks.

    Parameters
    ----------
    analysis
        From `analyse`, perhaps changed by `Analysis.with_choices`.
    progress, on_result
        As for `analyse`.

    Examples
    --------
    >>> from napari_histolex.symptoms import SymptomTable
    >>> frame = pd.DataFrame({"stage": ["I", "II"] * 15, "cough": [1, 1] + [0, 1] * 14, "itch": [0, 0, 1] * 10})
    >>> analysis = analyse(SymptomTable.from_frame(frame.assign(id=range(30))).data(), n_runs=2, compare=False)
    >>> complete(analysis.with_choices(keep=["itch"])).out_of_date
    False
    """
    progress, report = progress or Progress(), on_result or (lambda _: None)
    analysis = _shortlisted(analysis, progress)
    if not analysis.resamples:
        resamples = _resample(analysis, progress.part(0, 0.06, "Resampling patients"))
        with serial_blas():
            odds = associations(analysis.working, progress.part(0.06, 0.1, "Testing each symptom"))
        report(analysis := replace(analysis, resamples=resamples, associations=odds))
    for found in validate(analysis.trial, analysis.test, progress.part(0.1, 1)):
        report(analysis := replace(analysis, validation=found))
    progress.update(1, "Done")
    return analysis


def _shortlisted(analysis: Analysis, progress: Progress) -> Analysis:
    """With its shortlist chosen now, while that can be cancelled."""
    trial = analysis._trial or Trial(analysis.working, analysis.settings, analysis.selector, progress.quiet())
    return replace(analysis, _trial=trial)


def _with_names(settings: SymptomSettings, data: SymptomData) -> SymptomSettings:
    """The settings with the symptoms that they name spelt as in `data`, where "cough" may be "cough = 2"."""
    names = list(map(str, data.values.columns))
    known = {name_key(name.rpartition(" = ")[0]): name for name in data.unsettled}
    known |= {name_key(name): name for name in names}
    spelt = {}
    for setting in ("keep", "drop", "veto"):
        given = getattr(settings, setting) or []
        if unknown := [name for name in given if name_key(name) not in known]:
            raise HistolexError(f"There is no symptom {unknown[0]!r} to {setting}; choose from {quoted(names)}.")
        spelt[setting] = list(dict.fromkeys(name if name in names else known[name_key(name)] for name in given))
    if both := [name for name in spelt["keep"] if name in spelt["drop"]]:
        raise HistolexError(f"The question {both[0]!r} is both kept and dropped; choose one.")
    if len(spelt["drop"]) == len(names):
        raise HistolexError("Every question is dropped; leave at least one for the shortlist.")
    return settings.changed(**{setting: chosen or None for setting, chosen in spelt.items()})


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
