"""A map's connected areas, found block by block as runs of equal labels, and joined where blocks meet.

Squares of a class are connected by a side or a corner. Empty ones need a side, so that a thin wall encloses them.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...base.compiled import compiled
from ...study import Window
from ..label_map import TILE, LabelMap

BLOCK = 4 * TILE


def blocks_of(labels: LabelMap) -> list[Window]:
    """The blocks that are not all 0."""
    corners = {(tile.top // BLOCK * BLOCK, tile.left // BLOCK * BLOCK) for tile in labels.tiles()}
    return [block for block in Window.whole(labels.shape).tiles(BLOCK) if block[:2] in corners]


class Runs(NamedTuple):
    """A block's rows, each cut wherever the label changes. Row `y` has the runs `first[y]` to `first[y + 1]`."""

    first: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray) -> Runs:
        return cls(*_runs(np.ascontiguousarray(labels)))


class Rim(NamedTuple):
    """The areas that reach a block's sides, and which of them lies at each square along each side."""

    window: Window
    areas: np.ndarray
    labels: np.ndarray
    sides: list[np.ndarray]  # top, left, bottom and right; each counts among `areas`


class Block:
    """The connected areas within one window. `numbers` gives each run's area, and `labels` each area's label."""

    def __init__(self, window: Window, labels: np.ndarray) -> None:
        self.window, self.runs = window, Runs.of(labels)
        self.numbers, self.labels = _connect(*self.runs)
        first, lengths = self.runs.first, self.runs.stops - self.runs.starts
        self.squares = np.bincount(self.numbers, lengths)
        top, bottom = (self.numbers[row].repeat(lengths[row]) for row in (slice(first[1]), slice(first[-2], None)))
        sides = [top, self.numbers[first[:-1]], bottom, self.numbers[first[1:] - 1]]
        areas = np.unique(np.concatenate(sides))
        self.rim = Rim(window, areas, self.labels[areas], [areas.searchsorted(side).astype(np.int32) for side in sides])

    def paint(self, values: np.ndarray) -> np.ndarray:
        """The window, with each area's value."""
        return values[self.numbers].repeat(self.runs.stops - self.runs.starts).reshape(self.window.shape)


def join(rims: Sequence[Rim], shape: tuple[int, int]) -> list[np.ndarray]:
    """For each rim's areas, a number that they share with those that they continue into."""
    if not rims:
        return []
    offsets = np.cumsum([0, *(len(rim.areas) for rim in rims)])
    labels = np.concatenate([*(rim.labels for rim in rims), [-1]])
    seams = [defaultdict[int, np.ndarray](partial(np.full, (2, length), -1)) for length in shape[::-1]]
    for rim, offset in zip(rims, offsets, strict=False):
        for side, (at, areas) in enumerate(zip(rim.window, rim.sides, strict=True)):
            seams[side % 2][at][side // 2, rim.window.slices[1 - side % 2]] = areas + offset
    links = []
    for after, before in [*seams[0].values(), *seams[1].values()]:
        for a, b, least in [(after, before, 0), (after[1:], before[:-1], 1), (after[:-1], before[1:], 1)]:
            same = (labels[a] == labels[b]) & (labels[a] >= least)
            links.append(np.unique(a[same] * offsets[-1] + b[same]))
    pairs = np.divmod(np.concatenate(links), offsets[-1])
    graph = coo_array((np.ones(len(pairs[0]), bool), pairs), (offsets[-1], offsets[-1]))
    return np.split(connected_components(graph, directed=False)[1], offsets[1:-1])


@compiled()
def _runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    height, width = labels.shape
    first = np.zeros(height + 1, np.int32)
    for y in range(height):
        row, changes = labels[y], 1
        for x in range(width - 1):
            changes += row[x] != row[x + 1]
        first[y + 1] = first[y] + changes
    starts, stops = np.empty(first[-1] + 1, np.int32), np.empty(first[-1], np.int32)
    values = np.empty(first[-1], np.uint8)
    for y in range(height):
        row, run = labels[y], first[y] + 1
        starts[run - 1] = 0
        if run < first[y + 1]:
            for x in range(width - 1):
                if row[x] != row[x + 1]:
                    starts[run], stops[run - 1] = x + 1, x + 1
                    run += 1
        stops[run - 1] = width
        for run in range(first[y], first[y + 1]):
            values[run] = row[starts[run]]
    return first, starts[:-1], stops, values


@compiled()
def _connect(
    first: np.ndarray, starts: np.ndarray, stops: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    parent = np.arange(len(values)).astype(np.int32)
    for y in range(1, len(first) - 1):
        above = first[y - 1]
        for run in range(first[y], first[y + 1]):
            while stops[above] < starts[run]:
                above += 1
            reach = 1 if values[run] else 0
            for other in range(above, first[y]):
                if starts[other] >= stops[run] + reach:
                    break
                if values[other] == values[run] and stops[other] + reach > starts[run]:
                    a, b = _root(parent, run), _root(parent, other)
                    parent[max(a, b)] = min(a, b)
    numbers, labels, count = np.empty_like(parent), np.empty_like(values), 0
    for run in range(len(values)):
        if parent[run] == run:
            numbers[run], labels[count] = count, values[run]
            count += 1
        else:
            numbers[run] = numbers[parent[run]]
    return numbers, labels[:count].copy()


@compiled()
def _root(parent: np.ndarray, run: int) -> int:
    while parent[run] != run:
        parent[run] = parent[parent[run]]
        run = parent[run]
    return run
