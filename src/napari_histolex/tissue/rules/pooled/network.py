"""A network with one hidden layer, which learns what to add to given scores."""

from typing import NamedTuple

import numpy as np

from ....base.compiled import compiled

HIDDEN = 32
_BATCH, _RATE = 256, 0.02


class Network(NamedTuple):
    """Each layer has a row for each output, whose last column is the bias."""

    hidden: np.ndarray
    output: np.ndarray

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Here samples are columns, as they come from planes of pixels."""
        active = self.hidden[:, :-1] @ inputs
        np.maximum(active, -self.hidden[:, -1:], out=active)  # the bias moves to the next layer, which saves a pass
        return self.output[:, :-1] @ active + (self.output[:, :-1] @ self.hidden[:, -1:] + self.output[:, -1:])

    @classmethod
    def fit(
        cls,
        inputs: np.ndarray,
        scores: np.ndarray,
        classes: np.ndarray,
        weights: np.ndarray,
        *,
        decay: float,
        steps: int,
        rng: np.random.Generator,
    ) -> Network:
        """Minimise the weighted cross-entropy of `scores` plus the output, by Adam with weight decay."""
        rows = np.ascontiguousarray(np.c_[inputs, np.ones(len(inputs))], np.float32)
        hidden = rng.normal(0, rows.shape[1] ** -0.5, (HIDDEN, rows.shape[1])).astype(np.float32)
        output = np.zeros((scores.shape[1], HIDDEN + 1), np.float32)
        batches = rng.choice(len(rows), (steps, _BATCH), p=weights / weights.sum())
        _descend(
            rows, np.ascontiguousarray(scores, np.float32), classes.astype(np.intp), batches, decay, hidden, output
        )
        return cls(hidden, output)


@compiled(fastmath=True)
def _descend(
    rows: np.ndarray,
    scores: np.ndarray,
    classes: np.ndarray,
    batches: np.ndarray,
    decay: float,
    hidden: np.ndarray,
    output: np.ndarray,
) -> None:
    size, width, n_classes = batches.shape[1], len(hidden), len(output)
    of_hidden, of_output = np.zeros((2, *hidden.shape), np.float32), np.zeros((2, *output.shape), np.float32)
    inputs, active = np.empty((size, rows.shape[1]), np.float32), np.ones((size, width + 1), np.float32)
    for step, batch in enumerate(batches):
        for i, row in enumerate(batch):
            for k in range(rows.shape[1]):
                inputs[i, k] = rows[row, k]
        sums = inputs @ hidden.T
        for i in range(size):
            for k in range(width):
                active[i, k] = max(sums[i, k], np.float32(0))
        errors = active @ output.T
        for i, row in enumerate(batch):
            highest, total = np.float32(-1e30), np.float32(0)
            for k in range(n_classes):
                errors[i, k] += scores[row, k]
                highest = max(highest, errors[i, k])
            for k in range(n_classes):
                errors[i, k] = np.exp(max(errors[i, k] - highest, np.float32(-30)))
                total += errors[i, k]
            for k in range(n_classes):
                errors[i, k] = (errors[i, k] / total - (k == classes[row])) / size
        blame = errors @ output
        for i in range(size):
            for k in range(width):
                sums[i, k] = blame[i, k] * (active[i, k] > 0)
        rate = _RATE * (1 - step / len(batches)) * np.sqrt(1 - 0.99 ** (step + 1))
        _adam(hidden, sums.T @ inputs, of_hidden, rate, decay)
        _adam(output, errors.T @ active, of_output, rate, decay)


@compiled(fastmath=True)
def _adam(layer: np.ndarray, gradient: np.ndarray, moments: np.ndarray, rate: float, decay: float) -> None:
    for i in range(layer.shape[0]):
        for k in range(layer.shape[1]):
            slope = gradient[i, k] + decay * layer[i, k] * (k < layer.shape[1] - 1)
            moments[0, i, k] += 0.1 * (slope - moments[0, i, k])
            moments[1, i, k] += 0.01 * (slope * slope + 1e-16 - moments[1, i, k])
            layer[i, k] -= rate * moments[0, i, k] / np.sqrt(moments[1, i, k])
