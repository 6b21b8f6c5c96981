"""Algorithm 1 of the DFDL paper, for one class."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import HistolexError
from ..base.parallel import serial_blas
from ..progress import Progress
from ._checks import as_rows, check_count, check_finite, check_non_negative, working_dtype
from ._coding import Coder, unit_rows
from ._lasso import LassoCoder
from ._omp import OmpCoder
from ._update import code_moments, descend, valid_rho

_SWEEPS = 2
# An atom is redundant if handing its work to its nearest neighbour costs less than this share of the median cost.
_REDUNDANT = 0.2
# Redundant atoms are replaced once the objective moves by less than this share, given the iterations to recover.
_STALL = 1e-3
_RECOVERY = 5
# The complementary term has weight ρ, so this many samples for each unit of ρ and each in-class sample keep its
# sampling noise far below the in-class term's.
_OUTSIDE_PER_RHO = 100
_MIN_OUTSIDE = 1000
_ESTIMATE_ITERATIONS = 5
_ESTIMATE_SAMPLES_PER_ATOM = 8
_MIN_ESTIMATE_SAMPLES = 1000
# A squared residual below this share of the sample's energy is rounding.
_EXACT = 1e-6


@dataclass(frozen=True)
class LearnedDictionary:
    """The result of `learn_dictionary`.

    Attributes
    ----------
    atoms : (n_atoms, n_values) array
        Unit rows.
    objective : list of float
        The paper's objective (1) at each iteration's sparse coding.
    rho : float
        ρ as finally used, which may be lower than asked for.
    n_nonzero : int
        L as used.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(50, 6))
    >>> learn_dictionary(X, X[:0], n_atoms=4, n_nonzero=2, rho=0, max_iter=2, tol=0, rng=rng).atoms.shape
    (4, 6)
    """

    atoms: np.ndarray
    objective: list[float]
    rho: float
    n_nonzero: int


def learn_dictionary(
    inside: ArrayLike,
    outside: ArrayLike,
    *,
    n_atoms: int,
    n_nonzero: int | None,
    rho: float,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
    alpha: float = 0.1,
    progress: Progress | None = None,
    curve: str = "",
) -> LearnedDictionary:
    """Learn atoms that represent one class's samples well, and the other classes' poorly.

    Lowers the mean squared residual of `inside` less `rho` times that of `outside`, both coded by `omp`.

    Parameters
    ----------
    inside, outside : (n_samples, n_values) arrays
        The class's samples, and the complementary samples, of which there may be none. The atoms are float32 if
        `inside` is, and otherwise float64.
    n_atoms : int
        The size of the dictionary. It may exceed the number of samples.
    n_nonzero : int or None
        L, the most atoms that a sample may use. None takes the mean size of a lasso code after a short plain start.
    rho : float
        The weight of the complementary samples. It is lowered wherever the update would not be convex.
    max_iter : int
        The most iterations.
    tol : float
        Stop once an iteration changes the objective by less than this share of the in-class term. 0 never stops early.
    rng : numpy.random.Generator
        Picks the starting atoms and any subsets.
    alpha : float
        The lasso's penalty, used only to estimate L.
    progress : Progress, optional
        Receives progress and each value of the objective, under the name `curve`, and can cancel.
    curve
        str: The name of the objective's curve.

    Returns
    -------
    LearnedDictionary

    References
    ----------
    .. [1] "DFDL: Discriminative Feature-oriented Dictionary Learning for Histopathological Image Classification",
           Vu et al., 2015, Algorithm 1.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> inside, outside = rng.normal(size=(2, 200, 12))
    >>> learned = learn_dictionary(inside, outside, n_atoms=8, n_nonzero=2, rho=0.001, max_iter=5, tol=0, rng=rng)
    >>> learned.atoms.shape, learned.objective[-1] < learned.objective[0]
    ((8, 12), True)
    """
    inside = as_rows(inside, "inside")
    outside = as_rows(outside, "outside", inside.shape[1])
    if len(inside) == 0:
        raise HistolexError(f"inside must have at least one sample, but has shape {inside.shape}.")
    check_count(n_atoms, "n_atoms")
    check_count(max_iter, "max_iter")
    check_non_negative(rho, "rho")
    check_non_negative(tol, "tol")
    if n_nonzero is not None:
        check_count(n_nonzero, "n_nonzero")
    progress = progress or Progress()
    silent, rho = progress.quiet(), float(rho)

    dtype = working_dtype(inside)
    own = _Samples(inside, dtype, "inside")
    with serial_blas():
        atoms = _starting_atoms(own, n_atoms, rng)
        if n_nonzero is None:
            n_nonzero = _estimate_sparsity(own.rows, atoms, alpha, rng, silent)
        n_nonzero = min(int(n_nonzero), *atoms.shape)
        n_others = max(_MIN_OUTSIDE, math.ceil(_OUTSIDE_PER_RHO * rho * len(inside))) if rho > 0 else 0
        others = _Samples(_subset(outside, n_others, rng), dtype, "outside")

        objective: list[float] = []
        previous, last_stall = (math.inf, 0.0), math.inf
        for iteration in range(max_iter):
            coder = OmpCoder(atoms, n_nonzero)
            own_fit, other_fit = _Fit(own, coder, silent), _Fit(others, coder, silent)
            rho = valid_rho(rho, own_fit.F, other_fit.F)
            objective.append(own_fit.error - rho * other_fit.error)
            progress.objective(curve, objective[-1])
            # Both values are taken at the present ρ, so that lowering it does not pass for a change.
            change = abs(previous[0] - rho * previous[1] - objective[-1])
            change /= max(own_fit.error, _EXACT * float(own.energies.mean())) or 1.0
            spare = np.zeros(n_atoms, bool)
            if change < _STALL and iteration + _RECOVERY < max_iter and own_fit.error < (1 - _STALL) * last_stall:
                spare, last_stall = _redundant(atoms, own_fit.F.diagonal()), own_fit.error
            _update(atoms, own_fit, own_fit.E - rho * other_fit.E, own_fit.F - rho * other_fit.F, spare)
            progress.update((iteration + 1) / max_iter)
            if change < tol and not spare.any():
                progress.update(1.0)
                break
            previous = own_fit.error, other_fit.error
    return LearnedDictionary(atoms, objective, rho, n_nonzero)


class _Samples:
    def __init__(self, rows: np.ndarray, dtype: np.dtype, name: str = "X") -> None:
        self.rows = np.ascontiguousarray(rows, dtype)
        with np.errstate(all="ignore"):
            self.energies = np.vecdot(self.rows, self.rows).astype(np.float64)
        check_finite(self.energies, name)


class _Fit:
    """One set of samples coded over the present atoms: its squared residuals, and its terms of E and F."""

    def __init__(self, samples: _Samples, coder: Coder, progress: Progress) -> None:
        self.samples = samples
        self.codes = coder.code(samples.rows, progress)
        self.errors = np.maximum(samples.energies - self.codes.explained, 0)
        self.error = float(self.errors.sum()) / max(len(self.errors), 1)
        self.E, self.F = code_moments(samples.rows, self.codes, len(coder.atoms))


def _subset(rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    return rows if size >= len(rows) else rows[np.sort(rng.choice(len(rows), size, replace=False))]


def _starting_atoms(samples: _Samples, n_atoms: int, rng: np.random.Generator) -> np.ndarray:
    """Random samples that are not blank, made up with random directions if there are too few."""
    picked = samples.rows[_subset(np.flatnonzero(samples.energies), n_atoms, rng)]
    filler = rng.standard_normal((n_atoms - len(picked), picked.shape[1]))
    return unit_rows(np.vstack([picked, filler]))[0].astype(picked.dtype)


def _update(atoms: np.ndarray, own: _Fit, E: np.ndarray, F: np.ndarray, spare: np.ndarray | bool = False) -> None:
    """Move the atoms that the class uses, and replace dead and `spare` ones by the worst represented samples."""
    used = own.F.diagonal() > 0
    for _ in range(_SWEEPS):
        descend(atoms, E, F, used)
    replaced = np.flatnonzero(~used | spare)
    if len(replaced):
        unexplained = np.flatnonzero(own.errors > _EXACT * own.samples.energies)
        worst = unexplained[np.argsort(-own.errors[unexplained], kind="stable")][: len(replaced)]
        atoms[replaced[: len(worst)]] = unit_rows(own.samples.rows[worst])[0]


def _redundant(atoms: np.ndarray, usage: np.ndarray) -> np.ndarray:
    """Marks the atoms that a busier neighbour could stand in for. `usage` is each atom's mean squared weight."""
    likeness = np.square(atoms @ atoms.T)
    np.fill_diagonal(likeness, 0)
    nearest = likeness.argmax(axis=1)
    cost = usage * (1 - likeness.max(axis=1))
    return (cost < _REDUNDANT * np.median(cost)) & (usage < usage[nearest])


def _estimate_sparsity(
    rows: np.ndarray, atoms: np.ndarray, alpha: float, rng: np.random.Generator, progress: Progress
) -> int:
    """The mean size of a lasso code, after a few iterations of plain dictionary learning that move `atoms` in place."""
    size = max(_MIN_ESTIMATE_SAMPLES, _ESTIMATE_SAMPLES_PER_ATOM * len(atoms))
    samples = _Samples(_subset(rows, size, rng), rows.dtype)
    for _ in range(_ESTIMATE_ITERATIONS):
        fit = _Fit(samples, LassoCoder(atoms, alpha), progress)
        _update(atoms, fit, fit.E, fit.F)
    counts = fit.codes.counts
    return round(counts[counts > 0].mean()) if counts.any() else 1
