"""Least-squares support vector machines with a Gaussian kernel, tuned on the paper's grid."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ...base.errors import HistolexError
from ...base.folds import assign_folds
from ...base.parallel import parallel_map, serial_blas
from ...progress import Progress
from .lssvm_grid import class_weights, held_out_scorer, squared_distances

SIGMA2_GRID = 10 ** np.linspace(-1, 5, 25)
GAMMA_GRID = 10 ** np.linspace(-1, 4, 26)
MOST_TUNED = 800  # patients
_SCORINGS = ("squared_error", "accuracy")


class LSSVM(ClassifierMixin, BaseEstimator):
    """One least-squares SVM a class against the rest, on standardised features.

    Parameters
    ----------
    sigma2, gamma : float or None
        The width of the kernel `exp(-|x - z|² / sigma2)` and the weight of the errors. None searches the paper's grid.
    balanced : bool
        Whether each class counts alike, in the fit and in the search.
    scoring : "squared_error" or "accuracy"
        What the search optimises. The paper's accuracy moves in steps, and so picks more noisily. The squared
        error is smooth, so its search goes from coarse to fine and skips most widths.
    cv : int
        The search's folds. Above 800 samples it runs on a random 800.
    random_state : int or None
        Seeds the folds.

    Attributes
    ----------
    sigma2_, gamma_ : float
        As used.
    tuning_accuracy_ : array or None
        Each search fold's accuracy at the chosen pair. The pair was chosen on those folds, so it reads too high.

    References
    ----------
    Suykens and Vandewalle, "Least squares support vector machine classifiers", 1999.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(80, 2))
    >>> LSSVM(random_state=0).fit(X, X[:, 0] * X[:, 1] > 0).predict([[1, 1], [1, -1]])
    array([ True, False])
    """

    def __init__(
        self,
        sigma2: float | None = None,
        gamma: float | None = None,
        *,
        balanced: bool = True,
        scoring: str = "squared_error",
        cv: int = 5,
        random_state: int | None = None,
    ) -> None:
        self.sigma2, self.gamma, self.balanced = sigma2, gamma, balanced
        self.scoring, self.cv, self.random_state = scoring, cv, random_state

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None, progress: Progress | None = None) -> LSSVM:
        """Tune and fit. Samples that share a value of `groups` stay in one fold of the search.

        Parameters
        ----------
        X, y
            The samples as rows, and the class of each.
        groups
            Rows of one group stay in one fold of the search.
        progress
            Reports and cancels.
        """
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self._check_parameters()
        self.classes_, classes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise HistolexError("The labels hold only one class; give at least two.")
        self.mean_, self.scale_ = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        self.support_vectors_ = (X - self.mean_) / self.scale_
        with serial_blas():
            self._tune(classes, np.arange(len(X)) if groups is None else np.asarray(groups), progress or Progress())
            system = self._kernel(self.support_vectors_)
            system[np.diag_indices(len(X))] += 1 / (self.gamma_ * class_weights(classes, self.balanced))
            sides = np.c_[np.ones(len(X)), 2 * np.eye(len(self.classes_))[classes] - 1]
            solved = cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), sides, check_finite=False)
        self.intercept_ = solved[:, 1:].sum(axis=0) / solved[:, 0].sum()
        self.dual_coef_ = solved[:, 1:] - solved[:, :1] * self.intercept_
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """A score for each class or, with two classes, the second one's."""
        scores = self.class_scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class with the highest score for each sample.

        Parameters
        ----------
        X
            The samples as rows.
        """
        best = self.class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        """A score for each class, from about -1 to 1, however many classes there are."""
        check_is_fitted(self)
        rows = (validate_data(self, X, dtype=np.float64, reset=False) - self.mean_) / self.scale_
        blocks = np.array_split(rows, -(-len(rows) // 2000))
        return np.vstack([self._kernel(block) @ self.dual_coef_ for block in blocks]) + self.intercept_

    def _kernel(self, rows: np.ndarray) -> np.ndarray:
        exponents = squared_distances(rows, self.support_vectors_)
        exponents *= -1 / self.sigma2_
        return np.exp(exponents.clip(min=-100, out=exponents), out=exponents)  # denormal numbers are slow

    def _check_parameters(self) -> None:
        rules: dict[str, tuple[Any, str]] = {
            "sigma2": (self.sigma2 is None or self.sigma2 > 0, "positive or None"),
            "gamma": (self.gamma is None or self.gamma > 0, "positive or None"),
            "scoring": (self.scoring in _SCORINGS, " or ".join(map(repr, _SCORINGS))),
            "cv": (self.cv >= 2, "at least 2"),
        }
        for name, (holds, expected) in rules.items():
            if not holds:
                raise HistolexError(f"{name} must be {expected}, not {getattr(self, name)!r}.")

    def _tune(self, classes: np.ndarray, groups: np.ndarray, progress: Progress) -> None:
        widths = SIGMA2_GRID if self.sigma2 is None else np.array([self.sigma2], float)
        gammas = GAMMA_GRID if self.gamma is None else np.array([self.gamma], float)
        self.sigma2_, self.gamma_ = float(widths[len(widths) // 2]), float(gammas[len(gammas) // 2])
        self.tuning_accuracy_ = None
        if len(widths) == len(gammas) == 1 or len(set(groups)) < 2:
            return
        rng = np.random.default_rng(self.random_state)
        rows = np.sort(rng.permutation(len(classes))[:MOST_TUNED])
        classes = np.unique(classes[rows], return_inverse=True)[1]
        members = np.eye(classes.max() + 1)[classes]
        folds = assign_folds(groups[rows], members, self.cv, rng)
        weights, targets = class_weights(classes, self.balanced), (2 * members - 1).astype(np.float32)
        scorer = held_out_scorer(self.support_vectors_[rows], classes, folds, gammas, self.balanced)
        errors = np.full((len(widths), len(gammas)), np.inf)
        correct = np.zeros((*errors.shape, len(classes)), bool)

        def search(width: int) -> None:
            scores = scorer(widths[width])
            errors[width] = np.square(scores - targets).reshape(len(gammas), -1) @ weights.repeat(targets.shape[1])
            correct[width] = scores.argmax(axis=2) == classes

        # The squared error is smooth in σ², so it is searched in whole decades, and then around the best of them.
        strides = (1,) if self.scoring == "accuracy" else (4, 2, 1)
        parallel_map(search, range(0, len(widths), strides[0]), progress)
        for stride in strides[1:]:
            best = int(errors.min(axis=1).argmin())
            parallel_map(
                search, [at for at in (best - stride, best + stride) if 0 <= at < len(widths)], progress.quiet()
            )
        keys = [errors.ravel()] + [-(correct @ weights).round(6).ravel()] * (self.scoring == "accuracy")
        width, gamma = np.unravel_index(np.lexsort(keys)[0], errors.shape)
        self.sigma2_, self.gamma_ = float(widths[width]), float(gammas[gamma])
        self.tuning_accuracy_ = np.bincount(folds, correct[width, gamma]) / np.bincount(folds)
