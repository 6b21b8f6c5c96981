"""One trial: select and tune on some patients, then classify others, with each of several feature sets."""

from collections.abc import Iterable, Sequence
from dataclasses import InitVar, dataclass, replace
from functools import cached_property

import numpy as np

from ...base.errors import HistolexError
from ...progress import Progress
from ..data import N_FOLDS, SymptomData
from ..selection.rivals import RIVALS
from ..selection.screening import column_means, constant_columns, filled, mix
from ..selection.selector import NMFBFS
from ..selection.shortlist import Candidates
from ..settings import NO_CHOICES, SelectionSettings, SymptomSettings
from .diagnostics import Predictions
from .length import choose_shortlist, predict_at_lengths
from .logistic import Logistic
from .lssvm import LSSVM

SELECTED, UNMIXED, SCREENED, ALL = "NMFBFS", "NMFBFS, unmixed part", "All but the rare", "All symptoms"
SHORTLIST, AUTOMATIC, WITHOUT_NMF = "Shortlist", "Automatic shortlist", "Shortlist without NMF"
SAVED, BASELINE, ANY_PAIR = "Shortlist, logistic", "All symptoms, logistic", "NMFBFS, θ = 0"
COVARIATES, WITH_COVARIATES = "Covariates, logistic", "Shortlist and covariates, logistic"
SWEEP = (0.95, 0.9, 0.85, 0.8, 0.7, 0.0)
_RIVAL_SIZES = (20, 40)
ON_THE_SHORTLIST = {SHORTLIST, SAVED, WITH_COVARIATES, WITHOUT_NMF, *(f"{name}, shortlist's size" for name in RIVALS)}
UNTOUCHED = {
    AUTOMATIC,
    SCREENED,
    ALL,
    BASELINE,
    COVARIATES,
    *(f"{name}, top {n}" for name in RIVALS for n in _RIVAL_SIZES),
}


@dataclass(frozen=True)
class FeatureSet:
    """For each feature, the columns whose mean it is. The covariates count on after the symptoms."""

    features: tuple[tuple[int, ...], ...]
    logistic: bool = False  # or else the LSSVM
    calibrated: bool = False  # the shortlist's own logistic model

    @classmethod
    def of(cls, columns: Iterable[int], *, logistic: bool = False) -> FeatureSet:
        return cls(tuple((int(column),) for column in sorted(columns)), logistic)

    @classmethod
    def selected(cls, selector: NMFBFS | None) -> FeatureSet:
        return cls(tuple(sorted(map(tuple, selector.features_.values()))) if selector else ())


def fit_selector(data: SymptomData, settings: SymptomSettings, progress: Progress | None = None) -> NMFBFS:
    selector = NMFBFS(**settings.model_dump(include=set(SelectionSettings.model_fields)), random_state=settings.seed)
    return selector.fit(data.values, data.classes, sex=data.sex, progress=progress, unsettled=data.is_unsettled)


def sweep_name(theta: float) -> str:
    return f"θ = {theta:g}"


@dataclass(eq=False)
class Trial:
    """All that is learned here, down to the means that fill missing values, comes from `train` alone.

    `selector` is None where these patients leave no symptom to select.
    """

    train: SymptomData
    settings: SymptomSettings
    selector: NMFBFS | None
    progress: InitVar[Progress | None] = None

    def __post_init__(self, progress: Progress | None) -> None:
        values, self._n_symptoms = _columns(self.train), self.train.values.shape[1]
        self._means = column_means(values)
        self.varying = np.flatnonzero(~constant_columns(values[:, : self._n_symptoms]))
        self._values, self._classes = filled(values, self._means), self.train.classes
        self._symptoms, self._patients = self._values[:, : self._n_symptoms], self.train.groups.to_numpy()
        self.rows = np.arange(len(values))
        # The published procedure fits its classifier on the representatives as well.
        if self.settings.preset == "paper" and self.selector and self.selector.per_class:
            self.rows = self.selector.patients_
        self.candidates, size, seed = self._candidates(), self.settings.shortlist_size, self.settings.seed
        self.shortlist = choose_shortlist(
            self._symptoms, self._classes, self._patients, self.candidates, size, seed, progress or Progress()
        )

    @classmethod
    def fit(cls, train: SymptomData, settings: SymptomSettings, progress: Progress) -> Trial:
        try:
            selector = fit_selector(train, settings, progress)
        except HistolexError:
            selector = None
        return cls(train, settings, selector, progress)

    def _candidates(self) -> Candidates:
        group, basis = np.arange(self._n_symptoms), np.full(self._n_symptoms, -1)
        if chosen := self.selector:
            basis[chosen.screened_] = chosen.similarity_.basis
            for members in chosen.members_:
                group[chosen.screened_[members]] = chosen.screened_[members[0]]
        names = self.train.values.columns
        kept, dropped = ([names.get_loc(name) for name in of or ()] for of in (self.settings.keep, self.settings.drop))
        return Candidates(group, basis, kept, dropped)

    @cached_property
    def predictor(self) -> Logistic:
        """The shortlist's logistic model, calibrated on the folds in which the shortlist was chosen again."""
        X, classes, held_out = self._symptoms, self._classes, []
        for held, order in self.shortlist.folds[:N_FOLDS]:
            asked = X[:, order[: self.shortlist.size]]
            model = Logistic.fit(asked[~held], classes[~held], len(self.train.class_names))
            held_out.append((model.logits(asked[held]), classes[held]))
        return Logistic.fit(X[:, self.shortlist.questions], classes, len(self.train.class_names)).recalibrated(held_out)

    @cached_property
    def rankings(self) -> dict[str, np.ndarray]:
        """Each rival's order of the symptoms that vary."""
        columns, seed = self.varying, self.settings.seed
        return {
            name: columns[rank(*self.ranked, np.random.default_rng(seed))] if len(columns) else columns
            for name, rank in RIVALS.items()
        }

    @property
    def ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """The values and classes that the rivals work from."""
        return self._symptoms[np.ix_(self.rows, self.varying)], self._classes[self.rows]

    def own_sets(self, thetas: Sequence[float], progress: Progress) -> dict[str, FeatureSet]:
        """The shortlist, the selection, what they are compared with, and the selection at each θ."""
        chosen, questions = self.selector, self.shortlist.questions
        sweep = {sweep_name(theta): FeatureSet.selected(chosen and chosen.with_theta(theta)) for theta in thetas}
        sets = {SHORTLIST: FeatureSet.of(questions)}
        if self.settings.choices:
            untouched = self.settings.changed(**NO_CHOICES), chosen and chosen.regrouped(veto=None)
            sets[AUTOMATIC] = FeatureSet.of(Trial(self.train, *untouched, progress).shortlist.questions)
        sets |= {
            SELECTED: FeatureSet.selected(chosen),
            UNMIXED: FeatureSet.of(chosen.unmixed_ if chosen else []),
            ANY_PAIR: sweep[sweep_name(0)],
            SCREENED: FeatureSet.of(chosen.screened_ if chosen else []),
            ALL: FeatureSet.of(self.varying),
            SAVED: FeatureSet(tuple((column,) for column in questions), logistic=True, calibrated=True),
            BASELINE: FeatureSet.of(self.varying, logistic=True),
        }
        if covariates := range(self._n_symptoms, self._values.shape[1]):
            sets[COVARIATES] = FeatureSet.of(covariates, logistic=True)
            sets[WITH_COVARIATES] = FeatureSet.of([*questions, *covariates], logistic=True)
        return sets | sweep

    def rival_sets(self) -> dict[str, FeatureSet]:
        sizes = {"shortlist's size": self.shortlist.size}
        sizes |= {f"top {size}": size for size in _RIVAL_SIZES if size <= self._n_symptoms}
        sizes["same size"] = len(FeatureSet.selected(self.selector).features)
        plain = replace(self.candidates, group=np.arange(self._n_symptoms), basis=self.candidates.basis.clip(max=0))
        return {WITHOUT_NMF: FeatureSet.of(plain.order(self._symptoms, self._classes)[: self.shortlist.size])} | {
            f"{name}, {label}": FeatureSet.of(order[:size])
            for label, size in sizes.items()
            for name, order in self.rankings.items()
        }

    def counts(self, chosen: FeatureSet) -> tuple[int, int]:
        """Its features, and the symptoms that must be asked for to have them."""
        return len(chosen.features), sum(column < self._n_symptoms for each in chosen.features for column in each)

    def classifier(self, chosen: FeatureSet, progress: Progress) -> LSSVM:
        published = {"balanced": False, "scoring": "accuracy"} if self.settings.preset == "paper" else {}
        classifier = LSSVM(random_state=self.settings.seed).set_params(**published)
        values = _mixed(self._values[self.rows], chosen)
        return classifier.fit(values, self._classes[self.rows], self._patients[self.rows], progress)

    def mixed(self, chosen: FeatureSet, data: SymptomData) -> np.ndarray:
        return _mixed(filled(_columns(data), self._means), chosen)

    def predict(self, chosen: FeatureSet, test: SymptomData, progress: Progress) -> Predictions:
        new, n_classes = self.mixed(chosen, test), len(self.train.class_names)
        if chosen.logistic:
            fitted = _mixed(self._values, chosen)
            model = self.predictor if chosen.calibrated else Logistic.fit(fitted, self._classes, n_classes)
            predicted = model.decide(scores := model.probabilities(new))
        else:
            classifier, scores = self.classifier(chosen, progress), np.full((len(new), n_classes), -1.0)
            scores[:, classifier.classes_] = classifier.class_scores(new)
            predicted = scores.argmax(axis=1)
        return Predictions(test.classes, predicted, scores, test.groups.to_numpy())

    def predict_at_lengths(self, name: str, test: SymptomData, lengths: list[int]) -> np.ndarray:
        """The classes of `test` from the first questions of the shortlist or of a rival, as (lengths, rows)."""
        order = self.shortlist.order if name == SHORTLIST else self.rankings[name]
        new = filled(test.values.to_numpy(), self._means[: self._n_symptoms])
        return predict_at_lengths(self._symptoms, self._classes, new, order, lengths)


def _columns(data: SymptomData) -> np.ndarray:
    return np.hstack([data.values.to_numpy(float), data.covariates.to_numpy(float)])


def _mixed(values: np.ndarray, chosen: FeatureSet) -> np.ndarray:
    """With no features, a constant, from which a classifier can only guess."""
    return mix(values, chosen.features) if chosen.features else np.zeros((len(values), 1))
