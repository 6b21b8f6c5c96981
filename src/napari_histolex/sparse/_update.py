"""Steps 3 and 4 of Algorithm 1: the matrices E and F, the largest valid ρ, and block coordinate descent."""

import math

import numpy as np
import scipy.linalg

from ..base.parallel import parallel_map
from ._coding import Codes
from ._loops import kernel

_RHO_SHRINK = 0.9
# F counts as semidefinite if it is definite once its diagonal has grown by this share.
_RIDGE = 1e-9
# A strip of E this wide stays in the cache while every sample is added to it.
_STRIP_VALUES = 128
_ATOMS_PER_PRODUCT = 32


def code_moments(samples: np.ndarray, codes: Codes, n_atoms: int) -> tuple[np.ndarray, np.ndarray]:
    """``S.T @ Y / N`` and ``S.T @ S / N``: one set of samples' terms of E and F."""
    sparse = codes.support, codes.weights, codes.counts
    n_samples, n_values = samples.shape

    def strip(start: int) -> np.ndarray:
        sums = np.zeros((n_atoms, min(_STRIP_VALUES, n_values - start)), samples.dtype)
        _add_samples(sums, samples, np.uint32(start), *sparse)
        return sums

    cross = np.hstack(parallel_map(strip, range(0, n_values, _STRIP_VALUES)))
    half = np.zeros((n_atoms, n_atoms))
    _add_pairs(half, *sparse)
    return cross / max(n_samples, 1), (half + half.T) / max(n_samples, 1)


@kernel
def _add_samples(
    sums: np.ndarray,
    samples: np.ndarray,
    start: np.uint32,
    support: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None:
    values = np.empty(sums.shape[1], sums.dtype)
    for sample in range(len(samples)):
        for j in range(len(values)):
            values[j] = samples[sample, start + np.uint32(j)]
        for i in range(counts[sample]):
            atom, weight = support[sample, i], weights[sample, i]
            for j in range(len(values)):
                sums[atom, j] += weight * values[j]


@kernel
def _add_pairs(half: np.ndarray, support: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> None:
    for sample in range(len(counts)):
        for i in range(counts[sample]):
            atom, weight = support[sample, i], np.float64(weights[sample, i])
            half[atom, atom] += 0.5 * weight * weight
            for j in range(i):
                half[atom, support[sample, j]] += weight * weights[sample, j]


def valid_rho(rho: float, inside: np.ndarray, outside: np.ndarray) -> float:
    """The first of ρ, 0.9 ρ, 0.81 ρ, ... that makes ``inside - ρ * outside`` positive semidefinite.

    Atoms that the class does not use are left out: they are about to be replaced, and no ρ > 0 would do for them.
    """
    used = np.flatnonzero(inside.diagonal() > 0)
    inside, outside = inside[used][:, used], outside[used][:, used]
    inside[np.diag_indices_from(inside)] *= 1 + _RIDGE
    try:
        np.linalg.cholesky(inside - rho * outside)
    except np.linalg.LinAlgError:
        last = len(used) - 1
        largest = scipy.linalg.eigh(outside, inside, eigvals_only=True, subset_by_index=(last, last))[0]
        return rho * _RHO_SHRINK ** max(1, math.ceil(math.log(rho * largest, 1 / _RHO_SHRINK)))
    return rho


def descend(atoms: np.ndarray, E: np.ndarray, F: np.ndarray, movable: np.ndarray) -> None:
    """Lower ``tr(D.T F D) - 2 tr(E D.T)`` in place: each movable atom in turn goes to its best unit vector."""
    F = F.astype(atoms.dtype)
    for start in range(0, len(atoms), _ATOMS_PER_PRODUCT):
        group = slice(start, start + _ATOMS_PER_PRODUCT)
        _descend_group(atoms[group], E[group] - F[group] @ atoms, F[group, group].copy(), movable[group])


@kernel
def _descend_group(atoms: np.ndarray, pull: np.ndarray, F: np.ndarray, movable: np.ndarray) -> None:
    """`pull` is ``E - F @ D`` for these atoms, and is kept so as they move."""
    n_atoms, n_values = atoms.shape
    move = np.empty(n_values, atoms.dtype)
    for atom in range(n_atoms):
        energy = 0.0
        for j in range(n_values):
            move[j] = pull[atom, j] + F[atom, atom] * atoms[atom, j]
            energy += np.float64(move[j]) * move[j]
        if energy == 0 or not movable[atom]:
            continue
        scale = 1 / np.sqrt(energy)
        for j in range(n_values):
            best = move[j] * scale
            move[j], atoms[atom, j] = best - atoms[atom, j], best
        for later in range(atom + 1, n_atoms):
            coupling = F[later, atom]
            for j in range(n_values):
                pull[later, j] -= coupling * move[j]
