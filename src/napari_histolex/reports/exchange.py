"""Regions and predictions as files for other programs. The suffix chooses the format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import tifffile
from PIL import ImageColor

from ..base.errors import HistolexError
from ..base.files import PathLike, atomic_write
from ..progress import Progress
from ..sheets.spreadsheet import write_sheet
from ..study import Image, Region, TissueClass, Window, rasterize, write_regions
from ..study.classes import MAX_CLASSES
from ..study.formats.drawings import placed
from ..study.frames import nearest_rows
from ..tissue import Prediction
from .pictures import Overlay, overlay_picture, save_picture
from .probabilities import OME_SUFFIXES, export_probabilities
from .tracing import prediction_regions
from .view_figure import export_figure

_TILE = 512


@dataclass(frozen=True)
class _Content:
    """What the formats need, each part computed only when it is asked for."""

    classes: Sequence[TissueClass]
    shape: tuple[int, int]
    microns_per_pixel: float | None
    regions: Callable[[], Sequence[Region]]
    labels: Callable[[Window], np.ndarray]
    overlay: Overlay
    figure: Callable[..., None]


def export_prediction(
    path: PathLike, prediction: Prediction, image: Image, *, progress: Progress | None = None
) -> None:
    """Write a prediction in the format that the suffix names.

    Parameters
    ----------
    path
        `.geojson`, a label `.tif`, a `.csv` with a row for each connected area, a `.png` with a legend of the areas,
        a figure as `.svg` or `.pdf`, or the class probabilities as `.ome.tif`.
    prediction, image
        The map, and the image that it is of.
    progress
        Reports and cancels.

    Examples
    --------
    >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 20))
    >>> image = Image([np.zeros((10, 20, 3), np.uint8)])
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     export_prediction(f"{folder}/overlay.geojson", prediction, image)
    """
    if Path(path).name.lower().endswith(OME_SUFFIXES):
        return export_probabilities(path, prediction, progress=progress)
    content = _Content(
        list(map(TissueClass, prediction.classes, prediction.colors)),
        prediction.image_shape,
        prediction.microns_per_pixel,
        lambda: prediction_regions(prediction),
        prediction.prepare(progress and progress.quiet()).measured.sample,
        prediction,
        partial(export_figure, image=image, prediction=prediction),
    )
    _export(Path(path), content, image, progress or Progress())


def export_regions(
    path: PathLike,
    regions: Sequence[Region],
    classes: Sequence[TissueClass],
    image: Image,
    *,
    progress: Progress | None = None,
) -> None:
    """Write regions in the format that the suffix names.

    Parameters
    ----------
    path
        `.geojson`, a label `.tif`, a `.csv` with a row for each region, or a `.png`, `.svg` or `.pdf`.
    regions, classes, image
        The regions, the order and colours of their classes, and the image that they are drawn on.
    progress
        Reports and cancels.

    Examples
    --------
    >>> regions, image = [Region(shapely.box(0, 0, 5, 5), "a")], Image([np.zeros((10, 20, 3), np.uint8)])
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     export_regions(f"{folder}/regions.geojson", regions, [TissueClass("a", "#ff0000")], image)
    """
    regions, names = placed(regions, image), [item.name for item in classes]
    if unknown := {region.class_name for region in regions}.difference(names):
        raise HistolexError(f"A region has the class {min(unknown)!r}, which is not among the classes; add it.")
    tree = shapely.STRtree([region.geometry for region in regions])

    def labels(tile: Window) -> np.ndarray:
        near = np.sort(tree.query(shapely.box(tile.left, tile.top, tile.right, tile.bottom)))
        return rasterize([regions[index] for index in near], names, tile.shape, origin=(tile.top, tile.left))

    overlay = _RegionOverlay(regions, names, [item.color for item in classes], image)
    figure = partial(export_figure, image=image, regions=regions, classes=classes)
    content = _Content(classes, image.shape[:2], image.microns_per_pixel, lambda: regions, labels, overlay, figure)
    _export(Path(path), content, image, progress or Progress())


def _export(path: Path, content: _Content, image: Image, progress: Progress) -> None:
    suffix = path.suffix.lower()
    if suffix in (".tif", ".tiff", ".png") and len(content.classes) > MAX_CLASSES:
        raise HistolexError(f"A picture holds at most {MAX_CLASSES} classes; merge some, or export GeoJSON.")
    match suffix:
        case ".geojson" | ".json":
            regions = content.regions()
            progress.check()
            write_regions(path, regions, content.classes, image)
        case ".csv":
            table = _region_table(content.regions(), content.microns_per_pixel)
            table[["y", "top", "bottom"]] *= image.file_shape[0] / image.shape[0]
            progress.check()
            write_sheet(table, path)
        case ".tif" | ".tiff":
            _write_label_tiff(path, content, image, progress)
        case ".png":
            picture = overlay_picture(image, content.overlay)
            progress.check()
            save_picture(picture, path)
        case ".svg" | ".pdf":
            content.figure(path, progress=progress)
        case _:
            raise HistolexError(
                f"{path.name} names no format to export; end it in .geojson, .tif, .csv, .png, .svg or .pdf."
            )


def _region_table(regions: Sequence[Region], microns_per_pixel: float | None) -> pd.DataFrame:
    shapes = np.array([region.geometry for region in regions], object)
    pixels, inside = shapely.area(shapes), shapely.point_on_surface(shapes)
    return pd.DataFrame(
        {
            "region": np.arange(len(shapes)) + 1,
            "class": pd.Series([region.class_name for region in regions], dtype=object),
            "pixels": pixels,
            "share": pixels / (pixels.sum() or 1),
            "mm2": pixels * ((microns_per_pixel or np.nan) / 1000) ** 2,
            "x": shapely.get_x(inside),
            "y": shapely.get_y(inside),
            **dict(zip(("left", "top", "right", "bottom"), shapely.bounds(shapes).T, strict=True)),
        }
    )


def _write_label_tiff(path: Path, content: _Content, image: Image, progress: Progress) -> None:
    """A palette image: viewers show the classes' colours, and programs read their numbers."""
    aspect = image.shape[0] / image.file_shape[0]
    shape = round(content.shape[0] / aspect), content.shape[1]
    windows, rows = Window.whole(shape).tiles(_TILE), nearest_rows(content.shape[0], shape[0])

    def tiles() -> Iterator[np.ndarray]:
        for index, window in enumerate(windows):
            if index % 32 == 0:
                progress.update(index / len(windows))
            own = rows[window.slices[0]]
            labels = content.labels(window._replace(top=int(own[0]), bottom=int(own[-1]) + 1))
            yield (labels if aspect == 1 else labels[own - own[0]]).astype(np.uint8, copy=False)

    palette = np.zeros((MAX_CLASSES + 1, 3), np.uint16)
    listed = []
    for value, item in enumerate(content.classes, 1):
        palette[value] = ImageColor.getrgb(item.color)
        listed.append({"value": value, "class": item.name, "color": item.color})
    microns = content.microns_per_pixel
    with atomic_write(path) as file:
        tifffile.imwrite(
            file,
            tiles(),
            shape=shape,
            dtype=np.uint8,
            tile=(_TILE, _TILE),
            compression="zlib",
            maxworkers=1,  # several would gather hundreds of megabytes of tiles first
            photometric="palette",
            colormap=palette.T * 257,
            resolution=(1e4 / microns, 1e4 / microns / aspect) if microns else None,
            resolutionunit="centimeter" if microns else None,
            metadata={"classes": listed},
        )


@dataclass(frozen=True)
class _RegionOverlay:
    """Regions as an `Overlay`."""

    regions: Sequence[Region]
    classes: list[str]
    colors: list[str]
    image: Image

    @property
    def caption(self) -> str:
        return f"{Path(self.image.name).name} (labelled regions)".strip()

    def to_mask(self, step: float) -> np.ndarray:
        return rasterize(self.regions, self.classes, self.image.shape_at(step), step=step)

    def areas(self) -> pd.DataFrame:
        table = _region_table(self.regions, self.image.microns_per_pixel)
        totals = table.groupby("class")[["pixels", "share", "mm2"]].sum(min_count=1).reindex(self.classes)
        return totals.fillna({"pixels": 0, "share": 0}).reset_index()
