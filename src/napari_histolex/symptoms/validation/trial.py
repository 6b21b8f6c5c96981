"""One trial: select and tune on some patients, then classify others, with each of several feature sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...base.errors import HistolexError
from ...progress import Progress
from ..data import SymptomData
from ..selection.rivals import RIVALS
from ..selection.screening import column_means, constant_columns, filled, mix
from ..selection.selector import NMFBFS
from ..settings import SelectionSettings, SymptomSettings
from .lssvm import LSSVM

SELECTED, UNMIXED, SCREENED, ALL = "NMFBFS", "NMFBFS, unmixed part", "All but the rare", "All symptoms"
SWEEP = (0.95, 0.9, 0.85, 0.8, 0.7)
_RIVAL_SIZES = (20, 40)

Features = tuple[tuple[int, ...], ...]  # for each feature, the columns whose mean it is


def fit_selector(data: SymptomData, settings: SymptomSettings, progress: Progress | None = None) -> NMFBFS:
    selector = NMFBFS(**settings.model_dump(include=set(SelectionSettings.model_fields)), random_state=settings.seed)
    return selector.fit(data.values, data.classes, sex=data.sex, progress=progress)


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

    def __post_init__(self) -> None:
        values = self.train.values.to_numpy()
        self._means, self._varying = column_means(values), np.flatnonzero(~constant_columns(values))
        self.rows = np.arange(len(values))
        # The published procedure fits its classifier on the representatives as well.
        if self.settings.preset == "paper" and self.selector and self.selector.per_class:
            self.rows = self.selector.patients_
        self._values, self._classes = filled(values, self._means)[self.rows], self.train.classes[self.rows]

    @classmethod
    def fit(cls, train: SymptomData, settings: SymptomSettings, progress: Progress) -> Trial:
        try:
            return cls(train, settings, fit_selector(train, settings, progress))
        except HistolexError:
            return cls(train, settings, None)

    def own_sets(self, thetas: Sequence[float]) -> dict[str, Features]:
        """The selection, what it is compared with, and the selection at each θ."""
        chosen = self.selector
        sets = {
            SELECTED: _selected(chosen),
            UNMIXED: _singly(chosen.unmixed_ if chosen else []),
            SCREENED: _singly(chosen.screened_ if chosen else []),
            ALL: _singly(self._varying),
        }
        return sets | {sweep_name(theta): _selected(chosen and chosen.with_theta(theta)) for theta in thetas}

    def rival_sets(self) -> dict[str, Features]:
        sizes = {f"top {size}": size for size in _RIVAL_SIZES if size <= self.train.values.shape[1]}
        sizes["same size"] = len(_selected(self.selector))
        sets: dict[str, Features] = {}
        for name, rank in RIVALS.items():
            rng, columns = np.random.default_rng(self.settings.seed), self._varying
            order = columns[rank(self._values[:, columns], self._classes, rng)] if len(columns) else columns
            sets |= {f"{name}, {label}": _singly(np.sort(order[:size])) for label, size in sizes.items()}
        return sets

    def classifier(self, features: Features, progress: Progress) -> LSSVM:
        published = {"balanced": False, "scoring": "accuracy"} if self.settings.preset == "paper" else {}
        classifier = LSSVM(random_state=self.settings.seed).set_params(**published)
        values = self.mixed(features, self.train)[self.rows]
        return classifier.fit(values, self._classes, self.train.groups.to_numpy()[self.rows], progress)

    def mixed(self, features: Features, data: SymptomData) -> np.ndarray:
        """The features of `data`. With none, a constant, from which the classifier can only guess."""
        values = filled(data.values.to_numpy(), self._means)
        return mix(values, features) if features else np.zeros((len(values), 1))

    def predict(self, features: Features, test: SymptomData, progress: Progress) -> np.ndarray:
        return self.classifier(features, progress).predict(self.mixed(features, test))


def _singly(columns: Sequence[int] | np.ndarray) -> Features:
    return tuple((int(column),) for column in columns)


def _selected(selector: NMFBFS | None) -> Features:
    return tuple(map(tuple, selector.features_.values())) if selector else ()
