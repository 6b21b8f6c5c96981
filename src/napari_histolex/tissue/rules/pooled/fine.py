"""The fine stage: it revises the cells' scores in each square of four pixels, from what that square looks like."""

from dataclasses import dataclass

import numpy as np

from ....base.compiled import compiled
from ....base.parallel import parallel_map
from ....progress import Progress
from ....study import Image, Window
from ...crops import TrainingSet
from ...features.context import interpolated
from ...features.squares import DENSITIES, MARGIN, N_FEATURES, SQUARE, square_features
from ...features.stain import random_restaining
from ...model_file import ArrayReader
from .cells import Described
from .network import HIDDEN, Network
from .points import SQUARES, Teaching, draw_by_weight
from .readout import Readout

# For strokes and for dense masks; other labels lie between.
_POINTS, _STEPS, _DECAY, _SAY = (6000, 40_000), (150, 1500), (0.03, 0.0015), (0.5, 1.0)
_TILE = 128  # squares
_LEAST_SPREAD = 1e-3
_RESTAININGS = 64


@dataclass(frozen=True)
class FineStage:
    """The network's inputs are a square's features and then its interpolated scores."""

    network: Network

    @classmethod
    def fit(
        cls,
        data: TrainingSet,
        teaching: Teaching,
        described: list[Described],
        readout: Readout,
        sharpness: float,
        rng: np.random.Generator,
        progress: Progress,
    ) -> FineStage:
        """Dense masks show where the cells' scores go wrong, and the network learns to mend that.

        Strokes keep away from borders, where it matters. There the network does not see the scores, is told only half
        of them so that it has something left to learn, and has half the say. Whole images teach no outlines.
        """
        n_classes, density = len(data.class_names), data.density
        if all(
            data.whole[crop.example][each.classes].all() for crop, each in zip(data.crops, teaching.points, strict=True)
        ):
            return cls(Network(*(np.zeros(shape, np.float32) for shape in _shapes(n_classes))))
        most, steps, decay, say = (
            low ** (1 - density) * high**density for low, high in (_POINTS, _STEPS, _DECAY, _SAY)
        )
        rows, columns, classes, weights = map(np.concatenate, zip(*teaching.points, strict=True))
        drawn, stands_for = draw_by_weight(weights, int(most), rng)
        crops = np.searchsorted(np.cumsum([len(each.rows) for each in teaching.points]), drawn, "right")

        def look(index: int) -> np.ndarray:
            at, (descriptors, tissue) = drawn[crops == index], described[index]
            scores = readout.scores(readout.reduce(descriptors), tissue, Window.whole(tissue.shape))
            own = interpolated(scores, tissue, SQUARES)[rows[at], columns[at]]
            return np.hstack([_features_at(Image([data.crops[index].pixels]), rows[at], columns[at]), own])

        inputs = np.concatenate(parallel_map(look, np.unique(crops), progress))
        restainings = np.array([random_restaining(rng) for _ in range(_RESTAININGS)])
        restained = inputs.copy()
        restained[:, DENSITIES] = inputs[:, DENSITIES] @ restainings[rng.integers(_RESTAININGS, size=len(inputs))]
        inputs = np.concatenate([inputs, restained])
        mean, scale = inputs.mean(axis=0), 1 / (inputs.std(axis=0) + _LEAST_SPREAD)
        scale[N_FEATURES:] *= density
        hidden, output = Network.fit(
            (inputs - mean) * scale,
            say / sharpness * inputs[:, N_FEATURES:],
            np.tile(classes[drawn], 2),
            np.tile(weights[drawn] * stands_for, 2),
            decay=decay,
            steps=int(steps),
            rng=rng,
        )
        hidden[:, :-1] *= scale
        hidden[:, -1] -= hidden[:, :-1] @ mean
        return cls(Network(hidden, output * np.float32(say * sharpness)))

    def labels(self, scores: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """`i + 1` for class `i` in each quarter of each square, from their scores and their pixels with a `MARGIN`."""
        planes = np.ascontiguousarray(np.moveaxis(scores, 2, 0))
        if self.network.output.any():
            inputs = np.concatenate([square_features(pixels), planes])
            planes = planes + self.network(inputs.reshape(len(inputs), -1)).reshape(planes.shape)
        return _best_in_quarters(np.pad(planes, ((0, 0), (1, 1), (1, 1)), "edge"))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"fine_hidden": self.network.hidden, "fine_output": self.network.output}

    @classmethod
    def load(cls, read: ArrayReader, n_classes: int) -> FineStage:
        return cls(Network(*map(read, ("fine_hidden", "fine_output"), _shapes(n_classes))))


def _shapes(n_classes: int) -> list[tuple[int, int]]:
    return [(HIDDEN, N_FEATURES + n_classes + 1), (n_classes, HIDDEN + 1)]


@compiled(fastmath=True)
def _best_in_quarters(planes: np.ndarray) -> np.ndarray:
    """The highest of the planes, interpolated bilinearly to twice the size, without their outer ring."""
    rows, columns = planes.shape[1] - 2, planes.shape[2] - 2
    labels, three = np.empty((2 * rows, 2 * columns), np.uint8), np.float32(3)
    line, values, best = (
        np.empty(columns + 2, np.float32),
        np.empty(2 * columns, np.float32),
        np.empty(2 * columns, np.float32),
    )
    for y in range(2 * rows):
        chosen = labels[y]
        for k, plane in enumerate(planes):
            near, far = plane[y // 2 + 1], plane[y // 2 + 2 * (y % 2)]
            for x in range(len(line)):
                line[x] = three * near[x] + far[x]
            for x in range(columns):
                values[2 * x], values[2 * x + 1] = three * line[x + 1] + line[x], three * line[x + 1] + line[x + 2]
            for x in range(len(values)):
                higher = (values[x] > best[x]) | (k == 0)
                best[x], chosen[x] = values[x] if higher else best[x], k + 1 if higher else chosen[x]
    return labels


def _features_at(image: Image, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    features = np.empty((len(rows), N_FEATURES), np.float32)
    tiles = rows // _TILE * (columns.max() + 1) + columns // _TILE
    for tile in np.unique(tiles):
        y, x = rows[inside := tiles == tile], columns[inside]
        box = Window(int(y.min()), int(x.min()), int(y.max()) + 1, int(x.max()) + 1)
        features[inside] = square_features(image.read(box.grown(MARGIN).times(SQUARE)))[:, y - box.top, x - box.left].T
    return features
