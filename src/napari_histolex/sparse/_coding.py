"""What OMP and the lasso share: the Gram matrix, the layout of codes, and blocks spread over the cores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..base.parallel import parallel_map, serial_blas
from ..progress import Progress
from ._checks import check_finite, working_dtype
from ._loops import kernel

# Block sizes depend on the problem alone, so that results do not depend on the number of cores.
_BLOCK_VALUES = 2**18
_MIN_BLOCK_ROWS = 768
_POWER_ITERATIONS = 2


class Problem(NamedTuple):
    """A block of samples as the kernels see it. `lead` and `rest` are those of a `Gram`."""

    lead: np.ndarray
    rest: np.ndarray
    along: np.ndarray  # each sample's product with the Gram's direction
    products: np.ndarray  # and with its remainders
    eps: float  # of the working precision
    scores: np.ndarray  # room for a non-negative score for each atom
    keys: np.ndarray  # the same memory as integers, which sort alike and whose maximum vectorises


class Gram:
    """A dictionary's Gram matrix as ``outer(lead, lead) + rest``.

    Raw patches are nearly parallel, so a plain float32 Gram matrix spends its digits on what all atoms share. Here
    `lead` holds each atom's part along their dominant `direction` in float64, and `rest` is the Gram matrix of the
    `remainders`. Blank atoms pad the arrays to whole vector registers.
    """

    def __init__(self, atoms: np.ndarray, dtype: np.dtype) -> None:
        n_atoms, n_values = atoms.shape
        atoms = atoms.astype(np.float64, copy=False)
        multiple = 32 if n_atoms > 64 else 8
        self.size = -(-n_atoms // multiple) * multiple
        self.lead = np.zeros(self.size)
        self.remainders = np.zeros((self.size, n_values), dtype)
        with serial_blas():
            direction = _dominant_direction(atoms)
            self.lead[:n_atoms] = atoms @ direction
            np.subtract(atoms, np.outer(self.lead[:n_atoms], direction), out=self.remainders[:n_atoms])
            self.rest = self.remainders @ self.remainders.T
        self.direction = direction.astype(dtype)

    def correlate(self, samples: np.ndarray) -> Problem:
        with np.errstate(all="ignore"):
            along, products = samples @ self.direction, samples @ self.remainders.T
        check_finite(along, "X")  # any NaN or infinity in a sample shows here, which saves a pass over X
        scores, eps = np.empty(self.size, samples.dtype), float(np.finfo(samples.dtype).eps)
        return Problem(self.lead, self.rest, along, products, eps, scores, scores.view(f"i{scores.itemsize}"))


def _dominant_direction(atoms: np.ndarray) -> np.ndarray:
    """A rough first singular vector. Any unit vector keeps the split exact."""
    direction = np.full(atoms.shape[1], atoms.shape[1] ** -0.5)
    for _ in range(_POWER_ITERATIONS):
        image = (atoms @ direction) @ atoms
        if (norm := np.linalg.norm(image)) > 0:
            direction = image / norm
    return direction


def unit_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows scaled to unit length in float64, and what each was divided by. Blank rows stay blank."""
    rows = rows.astype(np.float64)
    norms = np.sqrt(np.vecdot(rows, rows))
    norms[norms == 0] = 1
    rows /= norms[:, None]
    return rows, norms


class Codes(NamedTuple):
    """Sample `i` has `weights[i, :counts[i]]` on the atoms `support[i, :counts[i]]`."""

    support: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    explained: np.ndarray
    """By how much each code lowers its sample's squared norm."""

    @classmethod
    def empty(cls, n_samples: int, width: int, dtype: np.dtype) -> Codes:
        return cls(
            np.empty((n_samples, width), np.uint32),
            np.empty((n_samples, width), dtype),
            np.zeros(n_samples, np.int64),
            np.zeros(n_samples),
        )

    def packed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weights and their atoms, sample after sample in the atoms' order, and the counts."""
        total = self.counts.sum()
        weights, atoms = np.empty(total, self.weights.dtype), np.empty(total, np.int32)
        _pack(self.support, self.weights, self.counts, atoms, weights)
        return weights, atoms, self.counts


@kernel
def _pack(support: np.ndarray, weights: np.ndarray, counts: np.ndarray, atoms: np.ndarray, packed: np.ndarray) -> None:
    start = 0
    for sample in range(len(counts)):
        for i in range(counts[sample]):
            # Counting the smaller atoms has no branch to mispredict, so it beats a sort at these sizes.
            rank = np.uint32(0)
            for j in range(counts[sample]):
                rank = np.uint32(rank + (support[sample, j] < support[sample, i]))
            atoms[start + rank], packed[start + rank] = support[sample, i], weights[sample, i]
        start += counts[sample]


class Coder(ABC):
    """Codes samples over one dictionary, in the samples' own precision where that is enough."""

    def __init__(self, atoms: np.ndarray, max_nonzero: int) -> None:
        self.atoms, self.max_nonzero = atoms, max_nonzero
        self._grams: dict[np.dtype, Gram] = {}

    @abstractmethod
    def _solve(self, problem: Problem, codes: Codes, doubtful: np.ndarray) -> None:
        """Fill `codes`, and mark as `doubtful` the samples for which the precision was not enough."""

    def _gram(self, dtype: np.dtype) -> Gram:
        if dtype not in self._grams:
            self._grams[dtype] = Gram(self.atoms, dtype)
        return self._grams[dtype]

    def _code_block(self, block: np.ndarray, weight_dtype: np.dtype) -> Codes:
        codes = Codes.empty(len(block), self.max_nonzero, weight_dtype)
        doubtful = np.zeros(len(block), bool)
        self._solve(self._gram(block.dtype).correlate(block), codes, doubtful)
        if block.dtype == np.float32 and doubtful.any():
            redone = self._code_block(block[doubtful].astype(np.float64), weight_dtype)
            for field, better in zip(codes, redone, strict=True):
                field[doubtful] = better
        return codes

    def map_blocks[Result](
        self, function: Callable[[np.ndarray, Codes], Result], samples: np.ndarray, progress: Progress | None = None
    ) -> list[Result]:
        """`function` of each block of samples and its codes. There is always at least one block."""
        dtype = working_dtype(samples)
        most_rows = max(_MIN_BLOCK_ROWS, _BLOCK_VALUES // max(self._gram(dtype).size, samples.shape[1] // 4))
        # An even number of equal blocks leaves no core waiting for the last one.
        n_blocks = 1 if len(samples) <= most_rows else 2 * math.ceil(len(samples) / most_rows / 2)
        rows = max(1, math.ceil(len(samples) / n_blocks))

        def run(start: int) -> Result:
            block = np.ascontiguousarray(samples[start : start + rows], dtype)
            return function(block, self._code_block(block, dtype))

        return parallel_map(run, range(0, max(len(samples), 1), rows), progress)

    def code(self, samples: np.ndarray, progress: Progress | None = None) -> Codes:
        blocks = self.map_blocks(lambda _, codes: codes, samples, progress)
        return blocks[0] if len(blocks) == 1 else Codes(*map(np.concatenate, zip(*blocks, strict=True)))

    def code_sparse(self, samples: np.ndarray, progress: Progress | None = None) -> csr_array:
        blocks = self.map_blocks(lambda _, codes: codes.packed(), samples, progress)
        weights, atoms, counts = map(np.concatenate, zip(*blocks, strict=True))
        starts = np.zeros(len(samples) + 1, np.int32 if len(atoms) < 2**31 else np.int64)
        np.cumsum(counts, out=starts[1:])
        return csr_array((weights, atoms, starts), shape=(len(samples), len(self.atoms)))
