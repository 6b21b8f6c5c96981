"""DFDL as a scikit-learn classifier."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..base.errors import HistolexError
from ..progress import Progress
from ._checks import check_non_negative
from ._learning import learn_dictionary
from ._residuals import ResidualCoder

_DTYPES = [np.float64, np.float32]


class DFDL(ClassifierMixin, BaseEstimator):
    """Discriminative feature-oriented dictionary learning: a classifier of patch vectors.

    Each class gets a dictionary that represents its own samples well and the others' poorly. A new sample is coded by
    the lasso over all dictionaries, and goes to the class whose part of the code leaves the smallest residual.

    Parameters
    ----------
    n_atoms : int
        Atoms for each class.
    n_nonzero : int or None
        L, the most atoms that a sample may use in training. None estimates it for each class from lasso codes.
    rho : float
        The weight of the other classes' samples. It is lowered wherever the update would not be convex.
    alpha : float
        The lasso's penalty. The default suits samples of unit length.
    max_iter : int
        The most iterations for each class.
    tol : float
        A class stops once an iteration changes its objective by less than this share of the in-class term.
    random_state : int, numpy.random.RandomState or None
        Seeds the starting atoms.

    Attributes
    ----------
    classes_ : (n_classes,) array
    dictionaries_ : list of (n_atoms, n_features) arrays
        Unit rows, in the order of `classes_`, as are the attributes below.
    n_nonzero_, rho_, n_iter_ : (n_classes,) arrays
        L and ρ as finally used, and the iterations run.
    objective_ : list of lists of float
        The objective at each iteration.

    References
    ----------
    .. [1] "DFDL: Discriminative Feature-oriented Dictionary Learning for Histopathological Image Classification",
           Vu et al., 2015.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 6))
    >>> X[:50, 3:] = X[50:, :3] = 0
    >>> model = DFDL(n_atoms=4, n_nonzero=2, random_state=0).fit(X, ["gland"] * 50 + ["stroma"] * 50)
    >>> model.predict([[1, 2, 1, 0, 0, 0], [0, 0, 0, 1, 2, 1]]).tolist()
    ['gland', 'stroma']
    """

    def __init__(
        self,
        n_atoms: int = 500,
        *,
        n_nonzero: int | None = None,
        rho: float = 0.001,
        alpha: float = 0.1,
        max_iter: int = 20,
        tol: float = 1e-3,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.n_nonzero = n_nonzero
        self.rho = rho
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, progress: Progress | None = None) -> Self:
        """Learn each class's dictionary. `progress` gets one objective curve for each class, and can cancel.

        Parameters
        ----------
        X, y
            The samples as rows, and the class of each.
        progress
            Reports and cancels.
        """
        samples, labels = validate_data(self, X, y, dtype=_DTYPES)
        check_classification_targets(labels)
        check_non_negative(self.alpha, "alpha")
        classes, owners = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise HistolexError(f"y must have at least two classes, but has one class, {classes[0]}: add another.")
        progress = progress or Progress()
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=len(classes))
        learned = [
            learn_dictionary(
                samples[owners == i],
                samples[owners != i],
                n_atoms=self.n_atoms,
                n_nonzero=self.n_nonzero,
                rho=self.rho,
                max_iter=self.max_iter,
                tol=self.tol,
                rng=np.random.default_rng(seeds[i]),
                alpha=self.alpha,
                progress=progress.part(i / len(classes), (i + 1) / len(classes)),
                curve=str(name),
            )
            for i, name in enumerate(classes)
        ]
        self.classes_ = classes
        self.dictionaries_ = [one.atoms for one in learned]
        self.objective_ = [one.objective for one in learned]
        self.n_nonzero_ = np.array([one.n_nonzero for one in learned])
        self.rho_ = np.array([one.rho for one in learned])
        self.n_iter_ = np.array([len(one.objective) for one in learned])
        return self

    def residuals(self, X: ArrayLike) -> np.ndarray:
        """The norm of each class's residual, (n_samples, n_classes)."""
        check_is_fitted(self, "dictionaries_")
        samples = validate_data(self, X, dtype=_DTYPES, reset=False)
        return ResidualCoder(self.dictionaries_, self.alpha).residuals(samples)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The negated residuals or, for two classes, the second class's lead."""
        residuals = self.residuals(X)
        return residuals[:, 0] - residuals[:, 1] if len(self.classes_) == 2 else -residuals

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class with the smallest residual.

        Parameters
        ----------
        X
            The samples as rows.
        """
        nearest = self.residuals(X).argmin(axis=1)
        return self.classes_[nearest]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Classes are unions of subspaces, which scikit-learn's blobs in a plane are not.
        tags.classifier_tags.poor_score = True
        return tags
