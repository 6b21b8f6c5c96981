"""Kullback-Leibler NMF by multiplicative updates, with many restarts at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ...base.compiled import compiled
from ...base.errors import HistolexError
from ...base.lanes import LANES, load, repeat, store
from ...base.parallel import parallel_map
from ...progress import Progress

_FLOOR = np.finfo(np.float64).eps  # a factor that reached zero could never grow again
_CACHE_LINE = 64  # bytes
_CHECK_EVERY = 20  # iterations between looks at convergence and at Cancel


@dataclass(frozen=True)
class Factorisation:
    """`X ≈ scores @ loadings.T`. In the paper's terms, `loadings` is W and `scores` is H transposed.

    Each column of `scores` has mean 1, so a loading is what its basis adds to the symptom's mean.
    """

    scores: np.ndarray  # (patients, rank)
    loadings: np.ndarray  # (symptoms, rank)
    divergence: float
    rss: float
    n_iter: int
    clusters: np.ndarray  # (restarts, patients): each patient's strongest basis in every restart

    @property
    def strengths(self) -> np.ndarray:
        """What each basis adds to each patient's sum of symptoms."""
        return self.scores * self.loadings.sum(axis=0)


def factorise(
    X: ArrayLike,
    ranks: Sequence[int],
    *,
    n_runs: int = 30,
    max_iter: int = 2000,
    tol: float = 1e-4,
    smoothness: float = 0.0,
    sparsity: float = 0.0,
    start: tuple[np.ndarray, np.ndarray] | None = None,
    random_state: int | np.random.Generator | None = None,
    progress: Progress | None = None,
) -> list[Factorisation]:
    """For each rank, the best of `n_runs` factorisations of `X` (patients × symptoms).

    Minimises `KL(X | WH) + smoothness / 2 * |W|² + sparsity / 2 * Σ (|h|₁² - |h|₂²)` over each patient's `h`. Restarts
    stop when an iteration moves W by less than the share `tol`, on average; 0 runs exactly `max_iter`. Random starts
    run in float32. A given `start`, (scores, loadings), runs once in float64.
    """
    X = np.asarray(X, dtype=np.float64)
    if X.ndim != 2 or not np.isfinite(X).all() or not X.size or X.min() < 0 or X.max() == 0:
        raise HistolexError(
            f"NMF needs a finite, non-negative table that is not all zero; this one has shape {X.shape}."
        )
    if min(*ranks, n_runs, max_iter) < 1:
        raise HistolexError(f"Ranks, n_runs and max_iter must be at least 1, not {list(ranks)}, {n_runs}, {max_iter}.")
    if start is not None and [np.shape(factor) for factor in start] != [(n, *ranks) for n in X.shape]:
        raise HistolexError(f"start must have the shapes {[(n, *ranks) for n in X.shape]}, for one rank.")
    rng, progress = np.random.default_rng(random_state), progress or Progress()
    dtype, n_runs = (np.float32, n_runs) if start is None else (np.float64, 1)
    rows = sparse.csr_array(X)
    table = rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data.astype(dtype)
    constants = np.array([smoothness, sparsity, _FLOOR, 0], dtype)

    def run(job: tuple[int, np.random.Generator]) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        rank, rng = job
        if start is None:
            size = dtype(2 * np.sqrt(X.mean() / rank))
            H, W = ((1 - rng.random((n, rank, LANES), np.float32)) * size for n in X.shape)
        else:
            H, W = (np.repeat(np.asarray(factor, dtype)[..., None], LANES, axis=2) for factor in start)
        H, W, gain_w, sums = map(_aligned, (H, W, np.zeros_like(W), np.zeros((3, rank, LANES), dtype)))
        n_iter = 0
        while n_iter < max_iter:
            progress.check()
            count, before = min(_CHECK_EVERY, max_iter - n_iter), W.copy()
            _iterate(*table, H, W, constants, count, gain_w, sums)
            n_iter += count
            if tol and np.abs(W - before).sum() < tol * count * W.sum():
                break
        return H, W, _objective(*table, H, W, smoothness, sparsity), n_iter

    n_batches = -(-n_runs // LANES)
    costly_first = sorted(set(ranks), reverse=True)
    jobs = zip(np.repeat(costly_first, n_batches), rng.spawn(len(costly_first) * n_batches), strict=True)
    batches = parallel_map(run, jobs, progress)
    best = {rank: _best(X, batches[i * n_batches : (i + 1) * n_batches], n_runs) for i, rank in enumerate(costly_first)}
    return [best[rank] for rank in ranks]


def _aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, since a load that straddles two costs twice."""
    room = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    copy = room[-room.ctypes.data % _CACHE_LINE :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _best(X: np.ndarray, batches: list[tuple[np.ndarray, np.ndarray, np.ndarray, int]], n_runs: int) -> Factorisation:
    H, W, objectives = (np.concatenate([batch[part] for batch in batches], axis=-1)[..., :n_runs] for part in range(3))
    run = int(objectives.argmin())
    scores, loadings = H[..., run].astype(np.float64), W[..., run].astype(np.float64)
    fitted, scale, present = scores @ loadings.T, scores.mean(axis=0), X > 0
    order = np.argsort(-(loadings * scale).sum(axis=0), kind="stable")
    return Factorisation(
        scores=(scores / scale)[:, order],
        loadings=(loadings * scale)[:, order],
        divergence=float(X[present] @ np.log(X[present] / fitted[present]) + (fitted - X).sum()),
        rss=float(np.square(X - fitted).sum()),
        n_iter=batches[run // LANES][3],
        clusters=(H * W.sum(axis=0)).argmax(axis=1).T,
    )


@compiled(inline="always")
def _ratios(columns: np.ndarray, values: np.ndarray, first: int, last: int, H: np.ndarray, h: int, W: Any) -> Any:
    """For four of a patient's non-zeros, their places in W and their `value / (H[h] · W[w])`, which is 0 past `last`.

    One alone would wait on each sum and on its division.
    """
    rank, zero = H.shape[1], values.dtype.type(0)
    w0, w1 = columns[first] * rank, columns[min(first + 1, last)] * rank
    w2, w3 = columns[min(first + 2, last)] * rank, columns[min(first + 3, last)] * rank
    f0 = f1 = f2 = f3 = repeat(zero)
    for k in range(rank):
        score = load(H, h + k)
        f0, f1 = f0 + score * load(W, w0 + k), f1 + score * load(W, w1 + k)
        f2, f3 = f2 + score * load(W, w2 + k), f3 + score * load(W, w3 + k)
    r0 = repeat(values[first]) / f0
    r1 = repeat(values[first + 1] if first + 1 <= last else zero) / f1
    r2 = repeat(values[first + 2] if first + 2 <= last else zero) / f2
    r3 = repeat(values[first + 3] if first + 3 <= last else zero) / f3
    return w0, w1, w2, w3, r0, r1, r2, r3


@compiled()
def _iterate(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    H: np.ndarray,
    W: np.ndarray,
    constants: Any,
    count: int,
    gain_w: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Lee and Seung's updates, H then W, in one pass over the non-zeros, patient by patient.

    `gain_w` is zeros of W's shape, and `sums` is room for three of W's rows.
    """
    rank = H.shape[1]
    smoothness, sparsity = repeat(constants[0]), repeat(constants[1])
    floor, zero = repeat(constants[2]), repeat(constants[3])
    gain_h, sum_w, sum_h = sums[0], sums[1], sums[2]
    for _ in range(count):
        for k in range(rank):
            total = zero
            for symptom in range(len(W)):
                total = total + load(W, symptom * rank + k)
            store(sum_w, k, total)
            store(sum_h, k, zero)
        for patient in range(len(H)):
            h, last, total = patient * rank, starts[patient + 1] - 1, zero
            for k in range(rank):
                store(gain_h, k, zero)
                total = total + load(H, h + k)
            for first in range(starts[patient], last + 1, 4):
                w0, w1, w2, w3, r0, r1, r2, r3 = _ratios(columns, values, first, last, H, h, W)
                for k in range(rank):
                    gain = load(gain_h, k) + r0 * load(W, w0 + k) + r1 * load(W, w1 + k)
                    store(gain_h, k, gain + r2 * load(W, w2 + k) + r3 * load(W, w3 + k))
            for k in range(rank):
                old = load(H, h + k)
                new = max(old * load(gain_h, k) / (load(sum_w, k) + sparsity * (total - old)), floor)
                store(H, h + k, new)
                store(sum_h, k, load(sum_h, k) + new)
            for first in range(starts[patient], last + 1, 4):
                w0, w1, w2, w3, r0, r1, r2, r3 = _ratios(columns, values, first, last, H, h, W)
                for k in range(rank):
                    score = load(H, h + k)
                    store(gain_w, w0 + k, load(gain_w, w0 + k) + r0 * score)
                    store(gain_w, w1 + k, load(gain_w, w1 + k) + r1 * score)
                    store(gain_w, w2 + k, load(gain_w, w2 + k) + r2 * score)
                    store(gain_w, w3 + k, load(gain_w, w3 + k) + r3 * score)
        for symptom in range(len(W)):
            for k in range(rank):
                w = symptom * rank + k
                old = load(W, w)
                store(W, w, max(old * load(gain_w, w) / (load(sum_h, k) + smoothness * old), floor))
                store(gain_w, w, zero)


def _objective(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    H: np.ndarray,
    W: np.ndarray,
    smooth: float,
    sparse: float,
) -> np.ndarray:
    """Each restart's objective, less a constant."""
    patients = np.repeat(np.arange(len(H)), np.diff(starts))
    likelihood = [values @ np.log((H[..., n] @ W[..., n].T)[patients, columns], dtype=float) for n in range(LANES)]
    H, W = H.astype(np.float64), W.astype(np.float64)
    penalty = smooth * (W**2).sum(axis=(0, 1)) + sparse * (H.sum(axis=1) ** 2 - (H**2).sum(axis=1)).sum(axis=0)
    return (H.sum(axis=0) * W.sum(axis=0)).sum(axis=0) - likelihood + penalty / 2
