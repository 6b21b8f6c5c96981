"""The separate objects of each class: their sizes and shapes, and how much of each lies in each region."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...base.compiled import compiled
from ...base.parallel import parallel_map
from ...progress import Progress
from ...study import Window
from ..prediction import Prediction
from .blocks import Block, Rim, Runs, blocks_of, join
from .spans import Edges, Spans, overlap, pixels_of

OBJECT_COLUMNS = [
    *("object", "class", "region", "pixels", "mm2", "perimeter pixels", "perimeter um", "diameter pixels"),
    *("diameter um", "circularity", "elongation", "cut by edge", "x", "y", "left", "top", "right", "bottom"),
]
_STREAK = 4  # a seam is at least so many times as long as it is wide
_ANGLES = np.arange(24) * np.pi / 24  # the longest extent along these is within 0.2% of the longest of all
_DIRECTIONS = np.array([[*np.cos(_ANGLES), *-np.cos(_ANGLES)], [*np.sin(_ANGLES), *-np.sin(_ANGLES)]], np.float32)
_REACH, _SIGMA = 5, 2.0  # of the smoothing that takes the steps out of an outline


def _slope_filters() -> np.ndarray:
    """The slopes across and along the side between two squares, from a Gaussian around its middle."""
    across, along = np.ogrid[0.5 - _REACH : _REACH, -_REACH : _REACH + 1]
    bell = np.exp(-(across**2 + along**2) / (2 * _SIGMA**2))
    return np.array([bell * axis / (bell * axis**2).sum() for axis in (across, along)], np.float32)


_SLOPES = _slope_filters()


class Objects(NamedTuple):
    """A row for each object, the largest first; and rows of a region, an object and the pixels that they share."""

    table: pd.DataFrame
    labels: np.ndarray
    shared: np.ndarray


class _Parts(NamedTuple):
    """One block's areas that are large enough or may go on in another block. Those on the rim come first."""

    rim: Rim
    labels: np.ndarray
    sums: np.ndarray
    extremes: np.ndarray
    shared: np.ndarray


def find_objects(prediction: Prediction, spans: Spans, progress: Progress | None = None) -> Objects:
    labels, sizes, microns = prediction.measured, prediction.sizes, prediction.assumed_microns
    least, all_edges = max((sizes.smallest_lesion or 0) / microns**2, 1), Edges.of(labels)

    def survey(window: Window) -> _Parts:
        around, edges = labels.read(window.grown(_REACH)), all_edges.cut(window)
        block = Block(window, around[_REACH:-_REACH, _REACH:-_REACH])
        large = (np.bincount(block.numbers, pixels_of(block.runs, edges)) >= least) & (block.labels > 0)
        large[block.rim.areas] = False
        kept = np.r_[block.rim.areas, np.flatnonzero(large)]
        places = np.full(len(large), len(kept), np.int32)
        places[kept] = np.where(block.labels[kept] > 0, np.arange(len(kept)), len(kept))
        numbers, shared = places[block.numbers], [np.empty((0, 3), np.int64)]
        for region, rows in spans.near(edges):
            found = np.flatnonzero(pixels := overlap(block.runs, numbers, len(kept) + 1, edges, rows)[:-1])
            shared.append(np.column_stack([np.full(len(found), region), found, pixels[found]]))
        sums, extremes = _shapes(block.runs, numbers, len(kept), edges, around, _DIRECTIONS, _SLOPES)
        return _Parts(block.rim, block.labels[kept], sums, extremes, np.concatenate(shared))

    parts = parallel_map(survey, blocks_of(labels) or [Window(0, 0, 1, 1)], progress)
    values, sums, extremes, shared = _joined(parts, labels.shape)
    kept = np.flatnonzero(sums[:, 0] >= least)
    table = _table(prediction, values[kept], sums[kept], extremes[kept]).set_index(kept)
    width = table["pixels"] / table["diameter pixels"]
    seams = (width * microns < (sizes.widest_seam or 0)) & (table["diameter pixels"] >= _STREAK * width)
    table = table[~seams].sort_values(["pixels", "top", "left"], ascending=[False, True, True])
    rows = np.full(len(values), -1)
    rows[table.index] = np.arange(len(table))
    shared[:, 1] = rows[shared[:, 1]]
    totals = pd.DataFrame(shared[shared[:, 1] >= 0]).groupby([0, 1], as_index=False).sum().to_numpy()
    table.insert(0, "object", np.arange(len(table)) + 1)
    # A sliver that a region's border cuts from an object is no lesion of that region.
    within = totals[:, 2] >= np.minimum(least, table["pixels"].to_numpy()[totals[:, 1]] / 2)
    return Objects(table.reset_index(drop=True), values[table.index], totals[within])


def _joined(parts: list[_Parts], shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    on_rims = join([part.rim for part in parts], shape)
    count = 1 + max(int(numbers.max()) for numbers in on_rims)
    total = count + sum(len(part.labels) - len(part.rim.areas) for part in parts)
    labels, sums = np.zeros(total, np.uint8), np.zeros((total, parts[0].sums.shape[1]))
    extremes = np.full((total, parts[0].extremes.shape[1]), -np.inf, np.float32)
    for part, on_rim in zip(parts, on_rims, strict=True):
        numbers = np.r_[on_rim, count : (count := count + len(part.labels) - len(on_rim))]
        labels[numbers], part.shared[:, 1] = part.labels, numbers[part.shared[:, 1]]
        np.add.at(sums, numbers, part.sums)
        np.maximum.at(extremes, numbers, part.extremes)
    return labels, sums, extremes, np.concatenate([part.shared for part in parts])


def _table(prediction: Prediction, labels: np.ndarray, sums: np.ndarray, extremes: np.ndarray) -> pd.DataFrame:
    step, microns = prediction.measured.step, prediction.microns_per_pixel or np.nan
    pixels, perimeter, (x, y, xx, yy, xy) = sums[:, 0], sums[:, 6] * step, sums[:, 1:6].T / sums[:, 0]
    mean, spread = (xx - x * x + yy - y * y) / 2, np.hypot((xx - x * x - yy + y * y) / 2, xy - x * y)
    ends, n = extremes.astype(float), len(_ANGLES)
    # The outermost centres fall short of the true outline, and the squares' corners overshoot it.
    diameter = (ends[:, :n] + ends[:, n : 2 * n]).max(axis=1) + step / 2
    left, top, right, bottom = (ends[:, 2 * n :] * [-1, -1, 1, 1]).astype(np.int64).T
    height, width = prediction.image_shape
    return pd.DataFrame(
        {
            "class": np.array(prediction.classes, object)[labels - 1],
            "pixels": pixels.astype(np.int64),
            "mm2": pixels * prediction.mm2_per_pixel,
            "perimeter pixels": perimeter,
            "perimeter um": perimeter * microns,
            "diameter pixels": diameter,
            "diameter um": diameter * microns,
            "circularity": (4 * np.pi * pixels / perimeter**2).clip(max=1),
            "elongation": np.sqrt((mean + spread) / (mean - spread)),
            "cut by edge": (left == 0) | (top == 0) | (right == width) | (bottom == height),
        }
        | {"x": x, "y": y, "left": left, "top": top, "right": right, "bottom": bottom}
    )


@compiled(fastmath={"reassoc", "contract"})
def _shapes(
    runs: Runs,
    numbers: np.ndarray,
    n: int,
    edges: Edges,
    around: np.ndarray,
    directions: np.ndarray,
    slopes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each number under `n`: its area, five moments and perimeter; its reach in each direction, and its box."""
    (first, starts, stops, _), (ys, xs), ways = runs, edges, directions.shape[1]
    sums, extremes = np.zeros((n, 7)), np.full((n, ways + 4), -np.inf, np.float32)
    for y in range(len(first) - 1):
        top, bottom, row = ys[y], ys[y + 1], y + _REACH
        for run in range(first[y], first[y + 1]):
            if numbers[run] == n:
                continue
            left, right, own, far = xs[starts[run]], xs[stops[run]], sums[numbers[run]], extremes[numbers[run]]
            area, cx, cy = (right - left) * (bottom - top), (left + right) / 2, (top + bottom) / 2
            own[0] += area
            own[1] += area * cx
            own[2] += area * cy
            own[3] += area * (cx * cx + (right - left) ** 2 / 12)
            own[4] += area * (cy * cy + (bottom - top) ** 2 / 12)
            own[5] += area * cx * cy
            x0, x1 = np.float32((left + xs[starts[run] + 1]) / 2), np.float32((right + xs[stops[run] - 1]) / 2)
            for way in range(ways):
                reach = max(x0 * directions[0, way], x1 * directions[0, way]) + np.float32(cy) * directions[1, way]
                far[way] = max(far[way], reach)
            for side, edge in enumerate((-left, -top, right, bottom)):
                far[ways + side] = max(far[ways + side], edge)
            start, stop = starts[run] + _REACH, stops[run] + _REACH
            label, length = around[row, start], 0.0
            if around[row, start - 1] != label:
                length += _side_length(around.T, start, row, label, slopes)
            if around[row, stop] != label:
                length += _side_length(around.T, stop, row, label, slopes)
            for x in range(start, stop):
                if around[row - 1, x] != label:
                    length += _side_length(around, row, x, label, slopes)
                if around[row + 1, x] != label:
                    length += _side_length(around, row + 1, x, label, slopes)
            own[6] += length
    return sums, extremes


@compiled(fastmath=True)
def _side_length(labels: np.ndarray, row: int, column: int, label: int, slopes: np.ndarray) -> float:
    """The length that the side above this square adds to a smooth outline: the cosine of the angle between them."""
    across, along = np.float32(0), np.float32(0)
    for y in range(2 * _REACH):
        for x in range(2 * _REACH + 1):
            inside = np.float32(labels[np.uint64(row - _REACH + y), np.uint64(column - _REACH + x)] == label)
            across += inside * slopes[0, y, x]
            along += inside * slopes[1, y, x]
    steepness = np.sqrt(across * across + along * along)
    return abs(across) / steepness if steepness > 1e-4 else 1.0
