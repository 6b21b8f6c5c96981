"""The many random pixels that stand for an image or a region, and what the map says at each."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage
from shapely.geometry.base import BaseGeometry

from ....study import Window
from ....study.classes import is_ignore
from ...prediction import Prediction

GLASS = -1
_MOST_PIXELS = 1 << 19
_IGNORE_SIDE = 2048  # of the grid that Ignore is drawn on
_BESIDE = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
_BORDER_WEIGHT = 0.4


class Frame(NamedTuple):
    """Pixels in an order that keeps neighbours together."""

    pixels: np.ndarray  # (n, 2): row and column
    labels: np.ndarray  # those of the measured map, or GLASS
    doubt: np.ndarray  # a rough chance that the label is wrong


def draw_frame(
    prediction: Prediction, region: BaseGeometry | None, glass: bool, size: int, rng: np.random.Generator
) -> Frame:
    """One random pixel from each square of a grid that is fine enough to put about `size` of them on tissue."""
    box = Window.whole(prediction.image_shape)
    if region is not None:
        left, top, right, bottom = np.nan_to_num(region.bounds)
        box = box.overlap(Window(math.floor(top), math.floor(left), math.ceil(bottom), math.ceil(right)))
    if min(box.shape) <= 0:
        return Frame(np.zeros((0, 2), int), np.zeros(0, int), np.zeros(0))

    def scatter(count: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        spacing = max(1, int(math.sqrt(box.area / min(count, _MOST_PIXELS))))
        squares = np.indices(box.within(box).in_cells(spacing).shape).reshape(2, -1).T
        pixels = box[:2] + squares * spacing + rng.integers(spacing, size=squares.shape)
        kept = (pixels < box[2:]).all(axis=1)
        if region is not None:
            kept &= shapely.intersects_xy(region, pixels[:, ::-1] + 0.5)
        kept[kept] = ~_ignored(prediction, box, pixels[kept])
        labels = prediction.measured.at(*(pixels[kept] + 0.5).T).astype(int)
        cells = np.minimum((pixels[kept] + 0.5) // prediction.cell_size, np.subtract(prediction.labels.shape, 1))
        labels[(labels == 0) & (prediction.labels[*cells.T.astype(int)] == 0)] = GLASS
        return squares[kept], pixels[kept], labels

    squares, pixels, labels = scatter(size)
    if (found := int(np.count_nonzero(labels != GLASS))) < size / 2:
        squares, pixels, labels = scatter(size * size / max(found, 1))
    order = np.argsort(_along_hilbert_curve(*squares.T))
    order = order if glass else order[labels[order] != GLASS]
    return Frame(pixels[order], labels[order], _doubt(prediction, pixels[order] + 0.5, labels[order]))


def _ignored(prediction: Prediction, box: Window, pixels: np.ndarray) -> np.ndarray:
    painted = prediction.painted
    if painted is None or not (names := list(filter(is_ignore, painted.label_names))):
        return np.zeros(len(pixels), bool)
    step = math.ceil(max(box.shape) / _IGNORE_SIDE)
    window = box.in_cells(step)
    return painted.painter(names)(window, step)[*(pixels // step - window[:2]).T] > 0


def _doubt(prediction: Prediction, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A label is doubtful where its probability is low, and near a border of the map."""
    unlikely, at = np.where(labels == GLASS, 0, 0.2), points.T / prediction.cell_size - 0.5
    for label in np.unique(labels[labels > 0]):
        plane, own = prediction.probabilities[..., label - 1], labels == label
        unlikely[own] = 1 - ndimage.map_coordinates(plane, at[:, own], order=1, mode="nearest")
    around = points[:, None] + _BESIDE * 2 * prediction.map.step
    beside = prediction.measured.at(*around.reshape(-1, 2).T).reshape(-1, len(_BESIDE))
    border = (beside != labels.clip(min=0)[:, None]).mean(axis=1)
    return ((1 - _BORDER_WEIGHT) * unlikely + _BORDER_WEIGHT * border).clip(0, 0.5)


def _along_hilbert_curve(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    distance = np.zeros(len(x), np.int64)
    for bit in reversed(range(int(np.max([y, x], initial=0)).bit_length())):
        down, right = y >> bit & 1, x >> bit & 1
        distance = 4 * distance + (3 * right ^ down)
        # Each quarter is mirrored, so that its curve begins beside the end of the one before.
        y, x = np.where(down, [y, x], np.where(right, [~x, ~y], [x, y]))
    return distance
