"""Taking empty space, specks and pinholes out of a map."""

import math
from collections.abc import Sequence

import numpy as np

from ...base.compiled import compiled
from ...base.parallel import parallel_map
from ...progress import Progress
from ...study import Window
from ..label_map import LabelMap
from .blocks import BLOCK, Block, Rim, blocks_of, join


def without_space(labels: LabelMap, clear: LabelMap, keeps: Sequence[bool], progress: Progress) -> LabelMap:
    """The map with 0 wherever it is clear, but for the classes that keep their space."""
    made, kept = labels.copy(), np.array([False, *keeps])

    def empty(tile: Window) -> None:
        made.write(tile, _emptied(labels.read(tile), clear.read(tile), kept))

    parallel_map(empty, [] if all(keeps) else clear.tiles(), progress)
    return made


def sieved(labels: LabelMap, tissue: LabelMap, smallest: float, largest_hole: float, progress: Progress) -> LabelMap:
    """The map after its neighbours have grown into each small area and hole. Sizes are in the map's squares.

    What is 0 in `tissue`, such as glass and Ignore, stays 0.
    """
    if smallest <= 1 and largest_hole < 1:
        return labels
    whole, small = Window.whole(labels.shape), labels.blank()
    blocks = whole.tiles(BLOCK)

    def survey(window: Window) -> tuple[Rim, np.ndarray]:
        rim = (block := Block(window, labels.read(window))).rim
        sizes = block.squares[rim.areas]
        for edge, own, areas in zip(whole, window, rim.sides, strict=True):
            if edge == own:  # space that runs off the image is no hole
                sizes[areas[rim.labels[areas] == 0]] = np.inf
        return rim, sizes

    rims, parts = zip(*parallel_map(survey, blocks, progress.part(0, 0.3)), strict=True)
    numbers = dict(zip(blocks, join(rims, labels.shape), strict=True))
    sizes = np.bincount(np.concatenate(list(numbers.values())), np.concatenate(parts))

    def mark(window: Window) -> None:
        block = Block(window, labels.read(window))
        block.squares[block.rim.areas] = sizes[numbers[window]]
        if (marked := np.where(block.labels > 0, block.squares < smallest, block.squares <= largest_hole)).any():
            small.write(window, block.paint(marked.view(np.uint8)))

    parallel_map(mark, blocks_of(tissue), progress.part(0.3, 0.65))
    made, reach = labels.copy(), math.ceil(1.5 * math.sqrt(max(smallest, largest_hole))) + 2

    def fill(window: Window) -> None:
        around = window.grown(2 * reach).clipped(labels.shape)
        grown, waiting = labels.read(around), small.read(around)
        for least in (1, 0):  # tissue grows first, or a speck of another class at its edge would become empty space
            _grow(grown, waiting.clip(max=1, out=waiting), reach, least)
        made.write(window, grown[window.within(around).slices] * (tissue.read(window) > 0))

    parallel_map(fill, blocks_of(small), progress.part(0.65, 1))
    return made


@compiled()
def _emptied(labels: np.ndarray, clear: np.ndarray, kept: np.ndarray) -> np.ndarray:
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if clear[y, x] and not kept[labels[y, x]]:
                labels[y, x] = 0
    return labels


@compiled()
def _grow(labels: np.ndarray, waiting: np.ndarray, rounds: int, least: int) -> None:
    """In each round, a waiting square beside settled ones takes their commonest label, of those from `least` up."""
    height, width = labels.shape
    rows, columns = np.nonzero(waiting)
    queue = np.empty((2 * len(rows), 2), np.int32)  # each is tried at the start, and again when a neighbour settles
    queue[: len(rows), 0], queue[: len(rows), 1] = rows, columns
    chosen, beside = np.empty(len(queue), np.int16), np.empty(4, np.int16)
    sides, start, stop = ((-1, 0), (0, -1), (1, 0), (0, 1)), 0, len(rows)
    for _ in range(rounds):
        for item in range(start, stop):
            found, best = 0, -1
            for down, across in sides:
                y, x = queue[item, 0] + down, queue[item, 1] + across
                if 0 <= y < height and 0 <= x < width and not waiting[y, x] and labels[y, x] >= least:
                    beside[found] = labels[y, x]
                    found += 1
            for a in range(found):
                votes = 0
                for b in range(found):
                    votes += beside[a] == beside[b]
                best = max(best, 256 * votes + beside[a])
            chosen[item] = best
        for item in range(start, stop):
            if chosen[item] >= 0:
                labels[queue[item, 0], queue[item, 1]], waiting[queue[item, 0], queue[item, 1]] = chosen[item] % 256, 0
        end = stop
        for item in range(start, stop):
            for down, across in sides:
                y, x = queue[item, 0] + down, queue[item, 1] + across
                if chosen[item] >= 0 and 0 <= y < height and 0 <= x < width and waiting[y, x] == 1:
                    queue[end, 0], queue[end, 1], waiting[y, x] = y, x, 2
                    end += 1
        start, stop = stop, end
