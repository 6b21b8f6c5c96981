"""NMFBFS as a scikit-learn transformer."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from ...base.errors import HistolexError
from ...base.parallel import serial_blas
from ...progress import Progress
from ..settings import DEFAULT_REPRESENTATIVES, DEFAULT_THETA, MOST_BASES, SelectionSettings
from .evidence import Evidence
from .grouping import Similarity, find_groups
from .rank import RankSurvey, rank_survey
from .screening import column_means, constant_columns, differ_by_class, filled, frequencies, mix, representatives

MOST_FACTORISED = 600  # patients: W hardly changes past this, and the evidence for merging still uses all
_TOLERANCE = 5e-4
_SURVEYED = 7  # the highest rank, unless it is the one chosen
_WIDENING = 2


class NMFBFS(TransformerMixin, BaseEstimator):
    """Drops constant and rare symptoms, and merges each group of redundant ones into a mixed feature.

    Symptoms are non-negative, with 0 for absent and NaN for missing. A missing value is filled with the symptom's mean
    over the patients given to `fit`.

    Parameters
    ----------
    preset : "guarded" or "paper"
        "guarded" merges a group only where the patients' data bears out every pair in it. "paper" has no such guard.
    min_frequency : float
        A symptom under this frequency in every class is rare. "guarded" keeps it if the classes differ significantly.
    theta : float or None
        The similarity that makes a pair a candidate. None is 0.8, or 0.95 for the paper's preset.
    rank : int or None
        None surveys ranks 2 to 7, and goes on for as long as the highest is the one chosen.
    n_runs : int
        Restarts of the factorisation.
    representatives : int or None
        Factorise this many patients nearest each class's centre, or with 0 all. None is 0, or 40 for the paper's.
    mixing : "mean" or "member"
        The member is the one most correlated with the others or, as in the paper's preset, a random one.
    smoothness, sparsity : float
        Penalties on W and H.
    veto : list of str or None
        Symptoms that are never merged.
    random_state : int or None

    Attributes
    ----------
    constant_, rare_ : list of str
    spared_ : list of str
        The rare symptoms that were kept because the classes differ in them.
    groups_ : list of lists of str
    features_ : dict
        Each output feature's name, and the input columns (by position) whose mean it is.
    survey_, factorisation_, rank_, theta_
        The rank survey, its chosen factorisation, and the values used.

    References
    ----------
    Ji et al., "NMFBFS: a NMF-based feature selection method in identifying pivotal clinical symptoms of hepatocellular
    carcinoma", 2015. doi:10.1155/2015/846942

    Examples
    --------
    >>> from napari_histolex.symptoms.simulate import simulate
    >>> cohort = simulate(seed=0)
    >>> selector = NMFBFS(random_state=0).fit(cohort.symptoms, cohort.stages)
    >>> len(selector.rare_), len(selector.groups_), selector.transform(cohort.symptoms).shape
    (8, 6, (407, 39))
    """

    def __init__(
        self,
        *,
        preset: str = "guarded",
        min_frequency: float = 0.1,
        theta: float | None = None,
        rank: int | None = None,
        n_runs: int = 30,
        representatives: int | None = None,
        mixing: str = "mean",
        smoothness: float = 0.0,
        sparsity: float = 0.0,
        veto: list[str] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.preset, self.min_frequency, self.theta, self.rank, self.n_runs = preset, min_frequency, theta, rank, n_runs
        self.representatives, self.mixing, self.random_state = representatives, mixing, random_state
        self.smoothness, self.sparsity, self.veto = smoothness, sparsity, veto

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.positive_only = tags.target_tags.required = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sex: ArrayLike | None = None,
        progress: Progress | None = None,
        unsettled: ArrayLike = False,
    ) -> NMFBFS:
        """Select symptoms.

        Parameters
        ----------
        X, y
            The symptoms with a row for each patient, and each patient's class.
        sex
            Each patient's sex, which balances the representatives.
        progress
            Reports and cancels.
        unsettled
            Marks the columns in which 0 could as well mean present. Such a one is rare if either code is.
        """
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=2)
        check_non_negative(np.nan_to_num(X), "NMFBFS")
        SelectionSettings().changed(**{name: getattr(self, name) for name in SelectionSettings.model_fields})
        self.classes_, classes = np.unique(y, return_inverse=True)
        rng = np.random.default_rng(self.random_state)
        self.names_ = [str(name) for name in getattr(self, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])])]
        self.means_, self.frequencies_ = column_means(X), frequencies(X, classes)
        constant = constant_columns(X)
        rare = ~constant & (
            self._seldom(self.frequencies_) | (self._seldom(1 - self.frequencies_) & np.array(unsettled))
        )
        spared = rare & (self.preset == "guarded")
        spared[spared] = differ_by_class(X[:, spared], classes)
        rare, self.spared_ = rare & ~spared, self._named(np.flatnonzero(spared))
        self.constant_, self.rare_ = self._named(np.flatnonzero(constant)), self._named(np.flatnonzero(rare))
        self.screened_ = np.flatnonzero(~constant & ~rare)
        if not len(self.screened_):
            raise HistolexError(
                f"Every symptom is constant or occurs in under {self.min_frequency:.0%} of each class; "
                "lower the frequency below which a symptom is rare."
            )
        X = X[:, self.screened_]
        widest = self.rank or max(min(MOST_BASES, len(self.screened_) // 2, len(X) // 2), 2)
        ranks = [self.rank] if self.rank else range(2, min(widest, _SURVEYED) + 1)
        with serial_blas():
            self.patients_, self.survey_ = self.survey(X, classes, sex, ranks, self.n_runs, rng, progress)
            while (rank := self.survey_.rank) == self.survey_.ranks[-1] < widest:
                higher = range(rank + 1, min(rank + _WIDENING, widest) + 1)
                quiet = progress and progress.quiet()
                self.survey_ = self.survey_.joined(self._factorise(X[self.patients_], higher, self.n_runs, rng, quiet))
            self.evidence_ = Evidence.of(X, classes)
        self.rank_ = self.survey_.rank
        self.factorisation_ = self.survey_.factorisations[self.survey_.ranks.index(self.rank_)]
        self.similarity_ = Similarity.of(self.factorisation_.loadings)
        self._lots = rng.random(X.shape[1])
        self._group()
        return self

    def survey(
        self,
        screened: np.ndarray,
        classes: np.ndarray,
        sex: ArrayLike | None,
        ranks: Sequence[int],
        n_runs: int,
        rng: np.random.Generator,
        progress: Progress | None,
    ) -> tuple[np.ndarray, RankSurvey]:
        """The rows that these settings factorise, and the survey of them."""
        if self.per_class:
            values = filled(screened, self.means_[self.screened_])
            codes = None if sex is None else pd.factorize(pd.Series(np.asarray(sex)))[0]
            rows = representatives(values, classes, codes, self.per_class)
        else:
            rows = np.sort(rng.permutation(len(screened))[:MOST_FACTORISED])
        return rows, self._factorise(screened[rows], ranks, n_runs, rng, progress)

    def _factorise(
        self,
        screened: np.ndarray,
        ranks: Sequence[int],
        n_runs: int,
        rng: np.random.Generator,
        progress: Progress | None,
    ) -> RankSurvey:
        values = filled(screened, self.means_[self.screened_])
        penalties: dict[str, Any] = {"smoothness": self.smoothness, "sparsity": self.sparsity}
        return rank_survey(values, ranks, n_runs, tol=_TOLERANCE, random_state=rng, progress=progress, **penalties)

    def _seldom(self, frequencies: np.ndarray) -> np.ndarray:
        return ~(frequencies >= self.min_frequency - 1e-12).any(axis=0)

    @property
    def per_class(self) -> int:
        """The representatives that are asked of each class, or 0 for all patients."""
        return DEFAULT_REPRESENTATIVES[self.preset] if self.representatives is None else self.representatives

    def with_theta(self, theta: float) -> NMFBFS:
        """A fitted copy, regrouped from the same factorisation."""
        return self.regrouped(theta=theta)

    def regrouped(self, **changes: Any) -> NMFBFS:
        """A fitted copy with another `theta` or `veto`."""
        check_is_fitted(self)
        other = copy(self).set_params(**SelectionSettings().changed(**changes).model_dump(include=set(changes)))
        other._group()
        return other

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        return mix(filled(X, self.means_), list(self.features_.values()))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        if input_features is None:
            return np.array(list(self.features_), dtype=object)
        if len(input_features) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to {self.n_features_in_}, not {len(input_features)}."
            )
        if hasattr(self, "feature_names_in_") and list(input_features) != self.names_:
            raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array([_feature_name(input_features, columns) for columns in self.features_.values()], dtype=object)

    def find_groups(self, similarity: Similarity, borne_out: np.ndarray) -> list[list[int]]:
        """The groups that these settings make of a factorisation of the screened symptoms."""
        return find_groups(similarity, self.theta_, self.preset, borne_out, self.evidence_.correlation, self.vetoed_)

    def _named(self, columns: Sequence[int] | np.ndarray) -> list[str]:
        return [self.names_[column] for column in columns]

    def _group(self) -> None:
        self.theta_ = DEFAULT_THETA[self.preset] if self.theta is None else self.theta
        correlation = self.evidence_.correlation
        self.vetoed_ = [at for at, name in enumerate(self._named(self.screened_)) if name in (self.veto or ())]
        self.members_ = self.find_groups(self.similarity_, self.evidence_.borne_out)
        self.groups_ = [self._named(self.screened_[group]) for group in self.members_]
        self.unmixed_ = np.delete(self.screened_, [member for group in self.members_ for member in group])
        mixed = self.members_
        if self.mixing == "member":
            merit = np.diag(self._lots) if self.preset == "paper" else correlation
            mixed = [[group[merit[np.ix_(group, group)].sum(axis=0).argmax()]] for group in mixed]
        features = [[int(column)] for column in self.unmixed_] + [self.screened_[group].tolist() for group in mixed]
        self.features_ = {_feature_name(self.names_, columns): columns for columns in features}


def _feature_name(names: Sequence[str], columns: Sequence[int]) -> str:
    joined = ", ".join(str(names[column]) for column in columns)
    return f"mean({joined})" if len(columns) > 1 else joined
