"""Input checks for the public functions."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import HistolexError


def as_rows(array: ArrayLike, name: str, n_values: int | None = None) -> np.ndarray:
    """`array` as a matrix of real numbers, without a copy."""
    rows = np.asarray(array)
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise HistolexError(f"{name} must be a 2-D array with one vector in each row, but has shape {rows.shape}.")
    if rows.dtype.kind not in "fiub":
        raise HistolexError(f"{name} must hold real numbers, but has dtype {rows.dtype}.")
    if n_values is not None and rows.shape[1] != n_values:
        raise HistolexError(f"{name} must have {n_values} values in each row, but has {rows.shape[1]}.")
    return rows


def as_atoms(array: ArrayLike, name: str, n_values: int | None = None) -> np.ndarray:
    atoms = as_rows(array, name, n_values)
    if len(atoms) == 0:
        raise HistolexError(f"{name} must have at least one atom, but has shape {atoms.shape}.")
    check_finite(atoms, name)
    return atoms


def working_dtype(samples: np.ndarray) -> np.dtype:
    return np.dtype(np.float32 if samples.dtype == np.float32 else np.float64)


def check_finite(array: np.ndarray, name: str) -> None:
    if not np.isfinite(array).all():
        raise HistolexError(f"{name} must be finite, but holds NaN or infinity: remove or fill those values.")


def check_count(value: object, name: str) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise HistolexError(f"{name} must be a whole number of at least 1, but is {value!r}.")


def check_non_negative(value: object, name: str) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise HistolexError(f"{name} must be a finite number of at least 0, but is {value!r}.")
