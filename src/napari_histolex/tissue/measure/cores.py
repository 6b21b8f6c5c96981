"""The cores of a tissue microarray, named by their place in its grid."""

from itertools import pairwise, product
from string import ascii_uppercase

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from ...base.errors import HistolexError
from ...progress import Progress
from ...study import Region
from ..prediction import Prediction
from .outlines import sections

_LEAST_CORES = 3
_WAIST, _LEAST_SHARE = 0.5, 0.15  # of a core's radius, where two that touch are parted; of its area, to be one at all


def tma_cores(prediction: Prediction, progress: Progress | None = None) -> list[Region]:
    """A region at each place of a tissue microarray's grid, from A-1 at the top left. Rows have the letters.

    The grid may be turned by up to 45°. A core that is lost keeps its name and has no tissue, as does a whole row or
    column between two others.

    Parameters
    ----------
    prediction
        Of an image with at least three cores.
    progress
        Reports and cancels.

    Examples
    --------
    >>> spots = np.tile(np.hypot(*np.ogrid[-15:15, -15:15]) < 10, (2, 2))
    >>> prediction = Prediction(np.dstack([spots, 0 * spots]), ["a", "b"], ["red", "blue"], 50, (3000, 3000))
    >>> [core.class_name for core in tma_cores(prediction)]
    ['A-1', 'A-2', 'B-1', 'B-2']
    """
    sketch = sections(prediction, progress or Progress())
    depth = ndimage.distance_transform_edt(np.pad(sketch.shares, 1))[1:-1, 1:-1]
    pieces, count = ndimage.label(sketch.shares, np.ones((3, 3)))
    areas, depths = np.bincount(pieces.ravel())[1:], np.zeros(count + 1)
    np.maximum.at(depths, pieces, depth)
    radius = float(np.quantile(depths[1:], 0.5, weights=np.sqrt(areas), method="inverted_cdf")) if count else 0
    middles = depth > _WAIST * radius
    whole, sizable = np.isin(pieces, pieces[middles]), np.r_[False, areas >= _LEAST_SHARE * np.pi * radius**2][pieces]
    centres = _centres(middles)
    if len(centres) < _LEAST_CORES:
        raise HistolexError(f"Fewer than {_LEAST_CORES} cores were found; measure the pieces of tissue instead.")
    points = np.column_stack([centres.real, centres.imag])
    sides = centres[KDTree(points).query(points, [2])[1][:, 0]] - centres
    agreement = np.mean((sides / abs(sides)) ** 4)  # the four directions of a grid become one
    turn = np.exp(1j * np.angle(agreement) / 4)
    upright = np.r_[centres, _centres(sizable & ~whole)] / turn
    (xs, across), (ys, down) = _lines(upright.real, radius), _lines(upright.imag, radius)
    places, nodes = down * len(xs) + across, np.add.outer(1j * ys, xs).ravel()
    if abs(agreement) < 0.5 or np.median(abs(upright - nodes[places])) > radius or len(nodes) > 5 * len(upright):
        raise HistolexError("The tissue lies in no grid of cores; measure the pieces of tissue instead.")
    for place in np.unique(places):
        nodes[place] = upright[places == place].mean()
    nodes *= turn * sketch.step
    sites, frame = shapely.points(nodes.real, nodes.imag), shapely.box(0, 0, *prediction.image_shape[::-1])
    nearest = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(sites), extend_to=frame, ordered=True))
    discs = shapely.buffer(sites, 1.5 * radius * sketch.step)
    names = (f"{_letters(row)}-{column + 1}" for row, column in product(range(len(ys)), range(len(xs))))
    return list(map(Region, shapely.intersection(nearest, discs), names))


def _centres(cells: np.ndarray) -> np.ndarray:
    """The centre of each group of cells, as x + iy."""
    numbers, (y, x) = ndimage.label(cells, np.ones((3, 3)))[0][cells] - 1, np.nonzero(cells)
    return (np.bincount(numbers, x + 0.5) + 1j * np.bincount(numbers, y + 0.5)) / np.bincount(numbers)


def _lines(positions: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """The grid's lines along one axis, the empty ones too, and the line that each position is on."""
    ordered = np.sort(positions)
    found = [np.median(group) for group in np.split(ordered, np.flatnonzero(np.diff(ordered) > radius) + 1)]
    lines = found[:1]
    for before, after in pairwise(found):
        # A lane between blocks of cores is wider than a step, but holds no row until it is nearly two.
        steps = int((after - before) / np.quantile(np.diff(found), 0.5, method="lower") + 0.25)
        lines += list(np.linspace(before, after, max(steps, 1) + 1)[1:])
    return np.array(lines), abs(np.subtract.outer(positions, lines)).argmin(axis=1)


def _letters(row: int) -> str:
    rest, last = divmod(row, len(ascii_uppercase))
    return (_letters(rest - 1) if rest else "") + ascii_uppercase[last]
