"""A small generated tumour-stroma study. It shows the workflow, and its sections and patients are made up."""

from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import shapely
from scipy import ndimage
from skimage.segmentation import expand_labels

from ..sheets.spreadsheet import write_sheet
from .formats.region_files import write_regions
from .regions import Region, rasterize
from .table import CLASS_FILE, STUDY_FILE
from .tracing import trace_labels

RATIO, BED = "TSR = Stroma / (Tumour + Stroma)", "Tumour bed"
_CLASSES = ["Tumour", "Stroma"]
_SHAPE, _MICRONS, _LABELLED = (448, 640), 1.0, 2
# Each section's patient, the patient's grade, and the share of stroma within its tumour bed.
_SECTIONS = [("P1", 1, 0.45), ("P2", 3, 0.7), ("P1", 1, 0.35), ("P3", 1, 0.3), ("P4", 3, 0.6)]
# The optical densities of haematoxylin and eosin.
_STAINS = np.array([[0.65, 0.75, 0.29], [0.07, 0.75, 0.25]])


def write_sample_study(folder: Path) -> None:
    """A project with five sections. Two are labelled, and each has a tumour bed as its analysis region."""
    rows, rng = [], np.random.default_rng(0)
    for number, (patient, grade, stroma) in enumerate(_SECTIONS, 1):
        pixels, truth, bed = _section(rng, stroma)
        name = f"generated-{number}"
        row = {"image": f"{name}.png", "patient": patient, "microns_per_pixel": _MICRONS, "grade": grade}
        PIL.Image.fromarray(pixels).save(folder / f"{name}.png", compress_level=1)
        write_regions(folder / (file := f"{name}_analysis.geojson"), [], analysis=[Region(bed, BED)])
        rows.append(row | {"analysis": file, "regions": f"{name}.geojson" * (number <= _LABELLED)})
        if number <= _LABELLED:
            write_regions(folder / f"{name}.geojson", _strokes(truth))
    write_sheet(pd.DataFrame({"class": _CLASSES, "value": [1, 2]}), folder / CLASS_FILE)
    write_sheet(pd.DataFrame(rows), folder / STUDY_FILE)


def _section(rng: np.random.Generator, stroma: float) -> tuple[np.ndarray, np.ndarray, shapely.Polygon]:
    """The pixels, with 1 for tumour and 2 for stroma, and the tumour bed."""

    def noise(*sigma: float) -> np.ndarray:
        spectrum = ndimage.fourier_gaussian(np.fft.rfft2(rng.normal(size=_SHAPE)), sigma * (3 - len(sigma)), _SHAPE[1])
        return (field := np.fft.irfft2(spectrum)) / field.std()

    def oval(size: float) -> tuple[shapely.Polygon, np.ndarray]:
        angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
        radii = size * (1 + sum(0.035 * np.cos(n * angles + rng.uniform(0, 7)) for n in (2, 3, 5)))
        shape = shapely.Polygon((1 + np.c_[radii * np.cos(angles), radii * np.sin(angles)]) * _SHAPE[::-1] / 2)
        return shape, rasterize([Region(shape, "")], [""], _SHAPE) > 0

    def nuclei(spacing: float, radius: float) -> np.ndarray:
        return expand_labels((rng.random(_SHAPE) < spacing**-2).astype(np.uint8), radius) * 1.0

    (_, tissue), (bed, in_bed), nests = oval(0.92), oval(0.68), noise(20)
    tumour = in_bed & (nests > np.quantile(nests[in_bed], stroma))
    rows, columns = np.indices(_SHAPE)
    waves = [rows + 14 * noise(40) + columns / 4, columns]
    fibres, spindles = noise(1, 9), ndimage.grey_dilation(nuclei(26, 1), size=(1, 7))
    fibres, spindles = (ndimage.map_coordinates(each, waves, order=1, mode="wrap") for each in (fibres, spindles))
    blue = np.where(tumour, 0.17 + nuclei(10, 3.5) * (0.42 + 0.1 * noise(1.5)), 0.03 + 0.6 * spindles)
    pink = np.where(tumour, 0.25 + 0.04 * noise(2), 0.36 + 0.09 * fibres)
    density = ndimage.gaussian_filter(np.dstack([blue, pink]) * tissue[..., None], (0.7, 0.7, 0)) @ _STAINS
    pixels = 245 * 10**-density + rng.normal(0, 2, (*_SHAPE, 3))
    return pixels.clip(0, 255).astype(np.uint8), tissue * np.where(tumour, 1, 2), bed


def _strokes(truth: np.ndarray) -> list[Region]:
    """Labels that keep clear of the borders, in two strips across the section."""
    inner = np.sum([value * (ndimage.distance_transform_edt(truth == value) > 8) for value in (1, 2)], axis=0)
    inner[~np.isin(np.arange(_SHAPE[0]) // 48, (3, 5))] = 0
    traced = trace_labels(inner.astype(np.uint8), _CLASSES)
    rounded = [Region(each.geometry.buffer(-6).buffer(6).simplify(0.5), each.class_name) for each in traced]
    return [each for each in rounded if each.geometry.area]
