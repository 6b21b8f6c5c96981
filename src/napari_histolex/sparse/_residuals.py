"""The paper's classification rule: one lasso code over all dictionaries, then each class's residual."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ..base.errors import HistolexError
from ..progress import Progress
from ._checks import as_atoms, as_rows, working_dtype
from ._coding import Codes
from ._lasso import LassoCoder
from ._loops import kernel, subtract_rows


class ResidualCoder:
    """Measures how well each class's dictionary explains a sample. The smallest residual names the class.

    The Gram matrix is kept between calls, which may come from several threads.

    Parameters
    ----------
    dictionaries : sequence of (n_atoms, n_values) arrays
        One for each class. Their numbers of atoms may differ.
    alpha : float
        The weight of the penalty in `lasso`.

    References
    ----------
    .. [1] "DFDL: Discriminative Feature-oriented Dictionary Learning for Histopathological Image Classification",
           Vu et al., 2015, section 2.2.

    Examples
    --------
    >>> coder = ResidualCoder([[[1.0, 0.0]], [[0.0, 1.0]]], alpha=0.1)
    >>> coder.residuals([[1.0, 0.0]]).round(6)
    array([[0.1, 1. ]])
    """

    def __init__(self, dictionaries: Sequence[ArrayLike], alpha: float) -> None:
        if len(dictionaries) == 0:
            raise HistolexError("dictionaries must hold at least one dictionary, but is empty.")
        self._n_values = as_rows(dictionaries[0], "Dictionary 0").shape[1]
        parts = [as_atoms(atoms, f"Dictionary {i}", self._n_values) for i, atoms in enumerate(dictionaries)]
        self._bounds = np.cumsum([0, *map(len, parts)])
        self._coder = LassoCoder(np.concatenate(parts), alpha)

    def codes(self, X: ArrayLike, progress: Progress | None = None) -> csr_array:
        """The lasso codes over the stacked dictionaries, (n_samples, total number of atoms)."""
        return self._coder.code_sparse(as_rows(X, "X", self._n_values), progress)

    def residuals(self, X: ArrayLike, progress: Progress | None = None) -> np.ndarray:
        """The norm of what each class's part of the code leaves of each sample, (n_samples, n_classes)."""
        samples = as_rows(X, "X", self._n_values)
        atoms = np.ascontiguousarray(self._coder.atoms, working_dtype(samples))

        def measure(block: np.ndarray, codes: Codes) -> np.ndarray:
            norms = np.empty((len(block), len(self._bounds) - 1), block.dtype)
            _residual_norms(block, atoms, self._bounds, codes.support, codes.weights, codes.counts, norms)
            return norms

        return np.concatenate(self._coder.map_blocks(measure, samples, progress))


@kernel
def _residual_norms(
    samples: np.ndarray,
    atoms: np.ndarray,
    bounds: np.ndarray,
    support: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    norms: np.ndarray,
) -> None:
    residual = np.empty(samples.shape[1], samples.dtype)
    own_atoms = np.empty(support.shape[1], np.uint32)
    own_weights = np.empty(support.shape[1], samples.dtype)
    for sample in range(len(samples)):
        for owner in range(len(bounds) - 1):
            count = np.int64(0)
            for i in range(counts[sample]):
                if bounds[owner] <= support[sample, i] < bounds[owner + 1]:
                    own_atoms[count], own_weights[count] = support[sample, i], weights[sample, i]
                    count += 1
            subtract_rows(residual, samples[sample], atoms, own_atoms, own_weights, count)
            energy = samples.dtype.type(0)
            for j in range(len(residual)):
                energy += residual[j] * residual[j]
            norms[sample, owner] = np.sqrt(energy)
