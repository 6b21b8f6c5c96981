"""An image's labels, sampled where a prediction is compared with them."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from ...study import Example, Window
from ..prediction import Prediction

_MOST_SAMPLES = 4_000_000  # of one image; past this, labels are read on a coarser grid
_TILE = 1024


def labelled_cells(example: Example, prediction: Prediction) -> tuple[np.ndarray, ...]:
    """The labelled pixels in groups, as four arrays.

    They hold each group's index in `example.class_names`, label in the cleaned map, cell's flat index, and pixels.
    """
    step, n_labels = _step(example), len(prediction.classes) + 1
    n_rows, n_columns = prediction.probabilities.shape[:2]
    found = [np.zeros((2, 0), np.int64)]
    for tile, values in _labelled_tiles(example, step):
        rows, columns = (
            np.minimum((np.arange(span.start, span.stop) + 0.5) * step // prediction.cell_size, n - 1).astype(np.int64)
            for span, n in zip(tile.slices, (n_rows, n_columns), strict=True)
        )
        pairs = (values.astype(np.int64) - 1) * n_labels + prediction.cleaned.sample(tile, step)
        codes = (pairs * n_rows + rows[:, None]) * n_columns + columns
        found.append(np.array(np.unique(codes[values > 0], return_counts=True)))
    codes, counts = np.hstack(found)
    pairs, cells = np.divmod(codes, n_rows * n_columns)
    return *np.divmod(pairs, n_labels), cells, counts * float(step**2)


def labelled_area(example: Example) -> float:
    """In pixels."""
    step = _step(example)
    return float(sum(np.count_nonzero(values) for _, values in _labelled_tiles(example, step)) * step**2)


def label_grid(example: Example, class_names: Sequence[str], step: float) -> np.ndarray:
    """`i + 1` for `class_names[i]` and 0 where unlabelled, at the image's size shrunk by `step`."""
    return example.labels.painter(class_names)(Window.whole(example.image.shape_at(step)), step)


def _step(example: Example) -> int:
    return max(1, math.ceil(math.sqrt(example.labels.extent(example.image) / _MOST_SAMPLES)))


def _labelled_tiles(example: Example, step: int) -> Iterator[tuple[Window, np.ndarray]]:
    """Tiles of the sampling grid. Only those that hold a label are drawn, so a slide costs what is labelled."""
    names, tiles = example.class_names, Window.whole(example.image.shape_at(step)).tiles(_TILE)
    present, paint = example.labels.present(names, tiles, step).any(axis=0), example.labels.painter(names)
    return ((tile, paint(tile, step)) for tile in compress(tiles, present))
