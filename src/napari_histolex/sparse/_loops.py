"""The vectorised loops that the kernels share.

Numba's cache does not notice an edit to a function in another file: after changing one here, delete `__pycache__`.
"""

from typing import Any

import numpy as np

from ..base.compiled import compiled

# Every fast-math licence but "no infinities", since the kernels use infinity as a marker.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp", "nnan"}}
kernel = compiled(**_OPTIONS)
inlined = compiled(forceinline=True, **_OPTIONS)


@inlined
def subtract_rows(
    out: np.ndarray, start: np.ndarray, matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray, count: int
) -> None:
    """``out = start - weights[:count] @ matrix[rows[:count]]``, many rows a pass to save loads and stores of `out`."""
    # The first pass takes the odd rows, made up to four with weights of zero.
    odd = (count - 1) % 4 + 1 if count else 0
    none = np.uint32(0), weights.dtype.type(0)
    r0, w0 = (rows[0], weights[0]) if odd > 0 else none
    r1, w1 = (rows[1], weights[1]) if odd > 1 else none
    r2, w2 = (rows[2], weights[2]) if odd > 2 else none
    r3, w3 = (rows[3], weights[3]) if odd > 3 else none
    for j in range(len(out)):
        out[j] = start[j] - (w0 * matrix[r0, j] + w1 * matrix[r1, j] + w2 * matrix[r2, j] + w3 * matrix[r3, j])
    for i in range(odd, count, 8):
        r0, r1, r2, r3 = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        w0, w1, w2, w3 = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        if i + 4 == count:
            for j in range(len(out)):
                out[j] -= w0 * matrix[r0, j] + w1 * matrix[r1, j] + w2 * matrix[r2, j] + w3 * matrix[r3, j]
        else:
            r4, r5, r6, r7 = rows[i + 4], rows[i + 5], rows[i + 6], rows[i + 7]
            w4, w5, w6, w7 = weights[i + 4], weights[i + 5], weights[i + 6], weights[i + 7]
            for j in range(len(out)):
                low = w0 * matrix[r0, j] + w1 * matrix[r1, j] + w2 * matrix[r2, j] + w3 * matrix[r3, j]
                out[j] -= low + w4 * matrix[r4, j] + w5 * matrix[r5, j] + w6 * matrix[r6, j] + w7 * matrix[r7, j]


@inlined
def first_largest(keys: np.ndarray) -> int:
    """`argmax`, as two reductions that vectorise where the usual single loop does not."""
    largest = keys[0]
    for j in range(len(keys)):
        largest = keys[j] if keys[j] > largest else largest
    none = first = np.int32(len(keys))
    for j in range(len(keys)):
        candidate = np.int32(j) if keys[j] == largest else none
        first = candidate if candidate < first else first
    return first  # type: ignore[return-value]
