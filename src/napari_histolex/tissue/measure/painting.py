"""Putting what the user painted over a map, and leaving out what is not counted."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from ...base.names import name_key
from ...base.parallel import parallel_map
from ...progress import Progress
from ...study import Window
from ...study.classes import is_ignore
from ...study.labels import Labels, MarkedImage
from ..label_map import TILE, LabelMap

_FINE_STEP, _MOST_SQUARES = 2, 16_000_000  # for painting on a map of coarse cells


def counted_only(labels: LabelMap, counted: Sequence[bool], progress: Progress) -> LabelMap:
    values = (np.arange(len(counted) + 1) * [False, *counted]).astype(np.uint8)
    return labels if all(counted) else labels.changed(lambda _, tile: values.take(tile), progress)


def painted_over(
    labels: LabelMap, painted: Labels | None, values: dict[str, int], progress: Progress
) -> tuple[LabelMap, LabelMap]:
    """The map with the classes in `values` as they were painted and 0 for Ignore; and that part of it alone.

    A class given to a whole image paints nothing.
    """
    marks = painted.marks if isinstance(painted, MarkedImage) else painted
    if marks is None or marks.whole:
        return labels, labels.blank()
    by_key = {name_key(name): value for name, value in values.items()}
    if not (names := [name for name in marks.label_names if is_ignore(name) or name_key(name) in by_key]):
        return labels, labels.blank()
    new = np.array([0, *(by_key.get(name_key(name), 0) for name in names)], np.uint8)
    parts = min(labels.step / _FINE_STEP, math.sqrt(_MOST_SQUARES / math.prod(labels.shape)))
    made = subdivided(labels, int(parts)) if parts >= 2 and new.any() else labels.copy()
    by_hand, paint, tiles = made.blank(), marks.painter(names), Window.whole(made.shape).tiles(TILE)

    def cover(tile: Window) -> None:
        if (drawn := paint(tile, made.step)).any():
            by_hand.write(tile, own := new.take(drawn))
            made.write(tile, np.where(drawn > 0, own, made.read(tile)))

    parallel_map(cover, compress(tiles, marks.present(names, tiles, made.step).any(axis=0)), progress)
    return made, by_hand


def subdivided(labels: LabelMap, parts: int) -> LabelMap:
    """The same map with each square cut into `parts` by `parts`."""
    made = LabelMap((labels.shape[0] * parts, labels.shape[1] * parts), labels.step / parts, labels.image_shape)
    tiles = [part for tile in labels.tiles() for part in tile.times(parts).tiles(TILE)]
    parallel_map(lambda tile: made.write(tile, labels.sample(tile, made.step)), tiles)
    return made
