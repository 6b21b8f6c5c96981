"""Where tissue is positive for a stain, by colour deconvolution (Ruifrok and Johnston, 2001)."""

from functools import cache

import numpy as np
from skimage import color

from ...base.compiled import compiled
from ...base.parallel import parallel_map
from ...progress import Progress
from ...study import Image, Window
from ..label_map import LabelMap
from ..prediction import Prediction
from .blocks import blocks_of
from .painting import subdivided
from .settings import StainName

_RESOLUTION = 1.0  # µm, at which colour is judged where the map is coarser
#: Each stain's optical density in red, green and blue.
_VECTORS = {
    "haematoxylin": color.rgb_from_hdx[0],
    "DAB": color.rgb_from_hdx[1],
    "AEC": color.rgb_from_hax[1],
    "fast red": color.rgb_from_rbd[0],
    "eosin": color.rgb_from_hed[1],
    "PAS": color.rgb_from_hpx[1],
    "alcian blue": color.rgb_from_ahx[0],
    "aniline blue": color.rgb_from_bro[0],
    "azocarmine": color.rgb_from_bro[1],
}


def counterstain_of(stain: StainName) -> str:
    return {"haematoxylin": "DAB", "aniline blue": "azocarmine"}.get(stain, "haematoxylin")


def stain_density(image: Image, stain: StainName, window: Window | None = None, step: float = 1.0) -> np.ndarray:
    """A stain's optical density at each pixel. Compare it with a threshold to preview what is positive.

    Parameters
    ----------
    image, stain
        An `Image`, and one of the stains that `MeasureSettings` lists.
    window, step
        A window of the image shrunk by `step`. Only that part is read.

    Examples
    --------
    >>> from napari_histolex.study import as_image
    >>> brown_and_blue = as_image(np.uint8([[[150, 100, 60], [90, 90, 170]]] * 8).repeat(4, axis=1))
    >>> (stain_density(brown_and_blue, "DAB") >= 0.2)[0, [0, -1]].tolist()
    [True, False]
    """
    return _density(image.read(window, step), _by_level(stain))


def stained(prediction: Prediction, image: Image, stain: StainName, progress: Progress | None = None) -> LabelMap:
    """The measured map where the stain reaches the threshold, and 0 elsewhere."""
    labels = prediction.measured
    if (parts := int(labels.step / max(_RESOLUTION / prediction.assumed_microns, 1))) > 1:
        labels = subdivided(labels, parts)
    positive, threshold = labels.blank(), prediction.measuring.stain_threshold

    def judge(window: Window) -> None:
        positive.write(window, labels.read(window) * (stain_density(image, stain, window, labels.step) >= threshold))

    parallel_map(judge, blocks_of(labels), progress)
    return positive


@cache
def _by_level(stain: StainName) -> np.ndarray:
    """What each level of red, green and blue adds to the stain's density."""
    pair = _VECTORS[stain], _VECTORS[counterstain_of(stain)]
    vectors = np.array([*pair, np.cross(*pair)])
    weights = np.linalg.inv(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))[:, 0]
    return np.outer(weights, -np.log10(np.arange(256).clip(min=1) / 255)).astype(np.float32)


@compiled()
def _density(pixels: np.ndarray, by_level: np.ndarray) -> np.ndarray:
    density = np.empty(pixels.shape[:2], np.float32)
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            density[y, x] = by_level[0, pixels[y, x, 0]] + by_level[1, pixels[y, x, 1]] + by_level[2, pixels[y, x, 2]]
    return density
