"""Cross-validating an LSSVM at every pair of σ² and γ for the price of a few matrix products.

γ only shifts the kernel matrix's diagonal, and a shift leaves Krylov spaces alone. So one Lanczos run a width serves
every γ, and the runs of all folds and classes share each product with the kernel matrix.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import helmert

from ...base.compiled import compiled
from ...base.lanes import LANES, load, repeat, store

_TOLERANCE = 3e-3  # on the residual of the hardest system, relative to its right-hand side
_MOST_STEPS = 1000
_DIVERGED = 1000.0  # far beyond any true score
_AT_ONCE = 5  # vectors in one pass over the matrix, whose sums fit the registers


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    distances = (-2 * rows) @ others.T
    distances += np.vecdot(rows, rows)[:, None]
    distances += np.vecdot(others, others)
    return distances.clip(min=0, out=distances)


def class_weights(classes: np.ndarray, balanced: bool) -> np.ndarray:
    """A weight for each sample, with mean 1."""
    weights = 1 / np.bincount(classes)[classes] if balanced else np.ones(len(classes))
    return weights / weights.mean()


def held_out_scorer(
    X: np.ndarray, classes: np.ndarray, folds: np.ndarray, gammas: np.ndarray, balanced: bool
) -> Callable[[float], np.ndarray]:
    """For a width, each sample's class scores from the LSSVM fitted without its fold, as (gammas, samples, classes)."""
    # Equal rows become one with their summed weight: they would make the matrix larger, and singular.
    X, profile = np.unique(X, axis=0, return_inverse=True)
    X = np.pad(X, ((0, -len(X) % LANES), (0, 0)))  # rows without weight
    order = np.argsort(folds, kind="stable")
    profile, classes, folds = profile[order], classes[order], folds[order]
    n_classes, bounds = int(classes.max()) + 1, np.r_[0, np.cumsum(np.bincount(folds))]
    # A sample's targets always have the same sum, so one contrast fewer than classes carries them all.
    contrasts = helmert(max(n_classes, 2))[:, :n_classes]
    targets = 2 * contrasts[:, classes]
    weights = np.zeros((len(bounds) - 1, len(classes)))
    for fold, row in enumerate(weights):
        row[folds != fold] = class_weights(classes[folds != fold], balanced)
    means = weights @ targets.T / weights.sum(axis=1, keepdims=True)
    merge = np.eye(len(X))[profile]
    roots = np.sqrt(weights @ merge).astype(np.float32)
    sides = (weights[:, None] * (targets - means[..., None])) @ merge / roots[:, None].clip(min=1e-9)
    sides = sides.reshape(-1, len(X)).astype(np.float32)
    distances = squared_distances(X, X).astype(np.float32)
    np.fill_diagonal(distances, 0)
    distances = distances.reshape(len(X), -1, LANES).swapaxes(0, 1).copy()  # in strips, for `_multiply`

    def at_width(width: float) -> np.ndarray:
        # The bias absorbs a constant, and without the constant float32 resolves even the widest kernel.
        kernel = distances * np.float32(-1 / width)
        kernel = np.expm1(kernel) if kernel.min() > -1 else np.exp(kernel.clip(min=-30)) - 1  # exp is quicker
        fitted = np.zeros((len(gammas), len(contrasts), len(classes)), np.float32)
        _lanczos(kernel, roots, sides, profile, bounds, 1 / gammas, fitted)
        # On a few distinct rows, float32 can make the largest γ diverge. That pair must lose the search, not be NaN.
        fitted = np.fmin(fitted, _DIVERGED).clip(min=-_DIVERGED) + means[folds].T.astype(np.float32)
        return fitted.transpose(0, 2, 1)[:, np.argsort(order)] @ contrasts.astype(np.float32) + (2 / n_classes - 1)

    return at_width


@compiled(fastmath=True, error_model="numpy")
def _lanczos(
    kernel: np.ndarray,
    roots: np.ndarray,
    sides: np.ndarray,
    profile: np.ndarray,
    bounds: np.ndarray,
    shifts: np.ndarray,
    fitted: np.ndarray,
) -> None:
    """Add to `fitted` what the solution of each shifted system predicts for its fold's held-out samples.

    The operator is the kernel matrix, centred on a fold's weighted training samples. Each shift keeps the LDL
    factorisation of its tridiagonal matrix up to date, and so needs no past vectors.
    """
    n_runs, n = sides.shape
    per_fold = n_runs // len(roots)
    vectors, previous = sides.copy(), np.zeros_like(sides)
    weighted, products = np.zeros((n_runs + _AT_ONCE, n), np.float32), np.empty((n_runs + _AT_ONCE, n), np.float32)
    held_out = np.empty(len(profile), np.float32)
    directions = np.zeros_like(fitted)
    pivots, residuals = np.ones((n_runs, len(shifts))), np.ones((n_runs, len(shifts)))
    sizes, couplings = np.empty(n_runs), np.zeros(n_runs)
    active = np.empty(n_runs, np.bool_)
    for run in range(n_runs):
        sizes[run] = np.sqrt(_dot(sides[run], sides[run]))
        active[run] = sizes[run] > 1e-6
        for i in range(n):
            vectors[run, i] /= max(sizes[run], 1e-6)
    for _ in range(_MOST_STEPS):
        runs = [run for run in range(n_runs) if active[run]]
        if len(runs) == 0:
            return
        for slot, run in enumerate(runs):
            root, vector = roots[run // per_fold], vectors[run]
            drift = _dot(root, vector) / _dot(root, root)  # rounding would let the constant creep back in
            for i in range(n):
                vector[i] -= drift * root[i]
                weighted[slot, i] = root[i] * vector[i]
        _multiply(kernel, weighted, len(runs), products)
        for slot, run in enumerate(runs):
            fold, target = divmod(run, per_fold)
            root, vector, last, product = roots[fold], vectors[run], previous[run], products[slot]
            mean = total = diagonal = squared = np.float32(0)
            for i in range(n):
                mean += root[i] * root[i] * product[i]
                total += root[i] * root[i]
            for i in range(n):
                product[i] -= mean / total
                diagonal += weighted[slot, i] * product[i]
            coupling = np.float32(couplings[run])
            for i in range(n):
                last[i] = root[i] * product[i] - diagonal * vector[i] - coupling * last[i]
                squared += last[i] * last[i]
            couplings[run] = np.sqrt(squared)
            first, stop, active[run] = np.uint64(bounds[fold]), np.uint64(bounds[fold + 1]), False
            for sample in range(first, stop):
                held_out[sample] = product[profile[sample]]
            for shift in range(len(shifts)):
                if abs(residuals[run, shift]) < _TOLERANCE:
                    continue
                carried = np.float32(coupling / pivots[run, shift])
                pivots[run, shift] = max(diagonal + shifts[shift] - coupling * carried, shifts[shift])
                step = np.float32(sizes[run] * residuals[run, shift] / pivots[run, shift])
                for sample in range(first, stop):
                    direction = held_out[sample] - carried * directions[shift, target, sample]
                    directions[shift, target, sample] = direction
                    fitted[shift, target, sample] += step * direction
                residuals[run, shift] *= -couplings[run] / pivots[run, shift]
                active[run] |= abs(residuals[run, shift]) >= _TOLERANCE
            gain = np.float32(1 / max(couplings[run], 1e-20))
            for i in range(n):
                vector[i], last[i] = last[i] * gain, vector[i]


@compiled(fastmath=True)
def _dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@compiled()
def _multiply(strips: np.ndarray, vectors: np.ndarray, count: int, products: np.ndarray) -> None:
    """The first `count` vectors times a matrix that is cut into upright strips, LANES wide.

    For so few vectors, BLAS spends most of its time repacking the matrix.
    """
    n_strips, n, _ = strips.shape
    for strip in range(n_strips):
        for run in range(0, count, _AT_ONCE):
            a = b = c = d = e = repeat(np.float32(0))
            for i in range(n):
                row = load(strips, strip * n + i)
                a = a + row * repeat(vectors[run, i])
                b = b + row * repeat(vectors[run + 1, i])
                c = c + row * repeat(vectors[run + 2, i])
                d = d + row * repeat(vectors[run + 3, i])
                e = e + row * repeat(vectors[run + 4, i])
            for offset, sums in enumerate((a, b, c, d, e)):
                store(products, (run + offset) * n_strips + strip, sums)
