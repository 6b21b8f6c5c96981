"""A prediction's class probabilities as a pyramidal OME-TIFF."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
import tifffile
from PIL import ImageColor

from ..base.files import SOFTWARE, PathLike, atomic_write
from ..progress import Progress
from ..study import Window
from ..study.windows import grid_shape
from ..tissue import Prediction

OME_SUFFIXES = (".ome.tif", ".ome.tiff")
_TILE = 256


def export_probabilities(path: PathLike, prediction: Prediction, *, progress: Progress | None = None) -> None:
    """Write a channel for each class, with its name and colour, and a pixel for each of the prediction's cells.

    The values are the model's own, as 32-bit floats from 0 to 1, and 0 on glass. Each further level of the pyramid
    has half the size, and holds their means.

    Parameters
    ----------
    path
        The file to write. Other programs expect its name to end in `.ome.tif`.
    prediction
        Its cell size and pixel size give the file's pixel size.
    progress
        Reports and cancels.

    Examples
    --------
    >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 20), 0.5)
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     export_probabilities(f"{folder}/a.ome.tif", prediction)
    ...     tifffile.imread(f"{folder}/a.ome.tif").shape
    (2, 1, 2)
    """
    progress, planes = progress or Progress(), np.moveaxis(prediction.probabilities, 2, 0)
    microns = prediction.microns_per_pixel and prediction.microns_per_pixel * prediction.cell_size
    n_reduced = max(math.ceil(math.log2(max(planes.shape[1:]) / _TILE)), 1)
    metadata = {
        "axes": "CYX",
        "Creator": SOFTWARE,
        "Name": "Class probabilities",
        "Description": f"Each pixel is {prediction.cell_size:.9g} pixels of the image wide, from its top left corner.",
        "Channel": {
            "Name": ["".join(c if c.isprintable() else " " for c in name) for name in prediction.classes],
            "Color": [int.from_bytes((*ImageColor.getrgb(color)[:3], 255), signed=True) for color in prediction.colors],
        },
    } | {f"PhysicalSize{axis}": microns for axis in "XY" if microns}
    with atomic_write(path) as file, tifffile.TiffWriter(file, bigtiff=True, ome=True) as tiff:
        for level in range(n_reduced + 1):
            factor, part = 2**level, progress.part(level / (n_reduced + 1), (level + 1) / (n_reduced + 1))
            tiff.write(
                _tiles(planes, factor, part),
                shape=(len(planes), *grid_shape(planes.shape[1:], factor)),
                dtype=np.float32,
                tile=(_TILE, _TILE),
                photometric="minisblack",
                compression="zlib",
                compressionargs={"level": 1},
                maxworkers=1,  # several would gather hundreds of megabytes of tiles first
                resolution=(1e4 / microns / factor,) * 2 if microns else None,
                resolutionunit="centimeter" if microns else None,
                software=SOFTWARE,
                subifds=None if level else n_reduced,
                subfiletype=tifffile.FILETYPE.REDUCEDIMAGE if level else None,
                metadata=None if level else metadata,
            )


def _tiles(planes: np.ndarray, factor: int, progress: Progress) -> Iterator[np.ndarray]:
    windows = Window.whole(planes.shape[1:]).tiles(_TILE * factor)
    for index, (plane, window) in enumerate(product(planes, windows)):
        progress.update(index / len(planes) / len(windows))
        values = plane[window.slices]
        for _ in range(2):
            starts = np.arange(0, len(values), factor)
            values = np.add.reduceat(values, starts).T / np.diff(starts, append=len(values))
        yield values.astype(np.float32, order="C")
