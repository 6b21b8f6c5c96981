"""A figure for a paper: a part of an image with its overlay, regions, scale bar and legend."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import PIL.Image
import shapely
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from shapely.geometry.base import BaseGeometry
from shapely.plotting import patch_from_polygon
from skimage.segmentation import find_boundaries

from ..base.errors import HistolexError
from ..base.files import PathLike, atomic_write
from ..progress import Progress
from ..study import Image, Region, TissueClass, Window
from ..study.classes import unused_colors
from ..study.regions import areas_of
from ..tissue import Prediction
from .figures import DPI, FONT_SIZE, Theme, literal, render

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
_MM_PER_INCH = 25.4
_MOST_PIXELS = 8000  # along the picture
_READ_SIDE = 2048  # of the pieces in which the image is read, so that one without a pyramid is never whole in memory
_MOST_NAMED = 200  # analysis regions


def export_figure(
    path: PathLike,
    image: Image,
    prediction: Prediction | None = None,
    *,
    window: Sequence[float] | None = None,
    regions: Sequence[Region] = (),
    classes: Sequence[TissueClass] = (),
    analysis_regions: Sequence[Region] = (),
    opacity: float = 0.35,
    size_mm: float = 170,
    dpi: int = 300,
    progress: Progress | None = None,
) -> None:
    """Write a figure of a view, with a scale bar and a legend of the classes that are in it.

    In SVG and PDF the text, regions and scale bar stay editable. The image's name is not in the file.

    Parameters
    ----------
    path
        The file to write: `.png`, `.svg` or `.pdf`.
    image, prediction
        The image, and the map to lay over it as it is measured, if any.
    window
        The view's top, left, bottom and right in the image's pixels, such as a `study.Window`; else the whole image.
    regions, classes
        Labelled regions to outline, and the colours of their classes.
    analysis_regions
        Areas to outline with a dashed line and their name.
    opacity
        Of the overlay, from 0 for its outlines alone to 1.
    size_mm, dpi
        The picture's longer side on paper, and its pixels to the inch.
    progress
        Reports and cancels.

    Examples
    --------
    >>> image = Image([np.full((100, 200, 3), 220, np.uint8)], microns_per_pixel=0.5)
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     export_figure(f"{folder}/figure.pdf", image, window=(0, 50, 100, 150), size_mm=40)
    """
    path, progress, longest = Path(path), progress or Progress(), size_mm / _MM_PER_INCH * dpi
    view = _checked_view(window, image)
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise HistolexError(f"{path.name} names no format for a figure; end it in .png, .svg or .pdf.")
    if not (size_mm >= 20 and dpi >= 50 and longest <= _MOST_PIXELS):
        raise HistolexError(
            f"A figure cannot be {size_mm} mm at {dpi} dpi; give at least 20 mm and 50 dpi, "
            f"and at most {_MOST_PIXELS:,} pixels."
        )
    if not 0 <= opacity <= 1:
        raise HistolexError(f"The opacity is {opacity}; give a number from 0 to 1.")
    if prediction and tuple(prediction.image_shape) != image.shape[:2]:
        raise HistolexError(f"{image.title} and its prediction differ in size; pair each with its own.")
    step = max(view.shape) / longest
    grid = view.in_cells(step)
    picture, keys = _read(image, grid, step, progress.part(0, 0.4, "Reading the image")), dict[str, Artist]()
    if prediction:
        labels = prediction.prepare(progress.part(0.4, 0.7, "Measuring")).measured.sample(grid, step)
        tint = PIL.Image.fromarray(tinted(labels, prediction.colors, opacity))
        picture.paste(tint, mask=tint)
        for index in np.unique(labels[labels > 0]) - 1:
            keys[prediction.classes[index]] = Patch(color=prediction.colors[index])
    colors = dict(zip(prediction.classes, prediction.colors, strict=True)) if prediction else {}
    colors |= {item.name: item.color for item in classes or getattr(regions, "classes", ())}
    microns = (prediction and prediction.microns_per_pixel) or image.microns_per_pixel

    def draw(figure: Figure) -> None:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1))
        top, left, bottom, right = np.multiply(grid, step)
        axes.imshow(np.asarray(picture), extent=(left, right, bottom, top), interpolation="none", aspect="auto")
        outlined = _outline_labels(axes, _in_view(regions, view, step), colors)
        _outline_analysis(axes, _in_view(analysis_regions, view, step))
        axes.set(xlim=(view.left, view.right), ylim=(view.bottom, view.top), xticks=[], yticks=[], frame_on=False)
        _scale_bar(axes, view, microns)
        _legend(axes, keys | {f"{name} (labelled)" if prediction else name: key for name, key in outlined.items()})

    progress.update(0.7, "Drawing the figure")
    height, width = np.maximum(np.divide(view.shape, step), 1) * DPI / dpi
    saving = {"format": path.suffix.lower()[1:], "bbox_inches": "tight", "pad_inches": 0}
    content = render(draw, Theme(), (width, height), dpi / DPI, **saving)
    progress.update(1)
    with atomic_write(path) as file:
        file.write(content)


def tinted(labels: np.ndarray, colors: Sequence[str], opacity: float) -> np.ndarray:
    """Labels as 8-bit RGBA to lay over an image: see-through within each area, and solid along its border."""
    palette = np.rint(255 * to_rgba_array(["none", *colors], opacity)).astype(np.uint8)
    tint = palette.take(labels, axis=0)
    tint[find_boundaries(labels, mode="inner"), 3] = 255
    return tint


def _checked_view(window: Sequence[float] | None, image: Image) -> Window:
    if window is None:
        return Window.whole(image.shape)
    if len(window) != 4 or not np.isfinite(window).all():
        raise HistolexError(f"The window is {window!r}; give its top, left, bottom and right in pixels.")
    view = Window(*map(math.floor, window[:2]), *map(math.ceil, window[2:])).clipped(image.shape)
    if min(view.shape) <= 0:
        raise HistolexError("The view shows none of the image; move it onto the image.")
    return view


def _read(image: Image, grid: Window, step: float, progress: Progress) -> PIL.Image.Image:
    pixels, tiles = np.empty((*grid.shape, 3), np.uint8), grid.tiles(math.ceil(_READ_SIDE / step))
    for index, tile in enumerate(tiles):
        progress.update(index / len(tiles))
        pixels[tile.within(grid).slices] = image.read(tile, step)
    return PIL.Image.fromarray(pixels)


def _in_view(regions: Sequence[Region], view: Window, step: float) -> list[Region]:
    """Each region that shows, cut just outside the view, so that the file holds no more than the figure."""
    box = shapely.box(view.left, view.top, view.right, view.bottom)
    around = box.buffer(max(view.shape) / 50, join_style="mitre")

    def cut(geometry: BaseGeometry) -> BaseGeometry:
        return shapely.orient_polygons(areas_of(areas_of(geometry) & around).simplify(step / 2))

    parts = (Region(cut(item.geometry), item.class_name) for item in regions if box.intersects(item.geometry))
    return [part for part in parts if not part.geometry.is_empty]


def _outline_labels(axes: Axes, regions: Sequence[Region], colors: Mapping[str, str]) -> dict[str, Artist]:
    """Draws the regions, and gives each class's key for the legend."""
    spare, keys = unused_colors(colors.values()), dict[str, Artist]()
    for name in dict.fromkeys(region.class_name for region in regions):
        color = colors.get(name) or next(spare)
        parts = shapely.get_parts([region.geometry for region in regions if region.class_name == name])
        axes.add_artist(patch_from_polygon(shapely.multipolygons(parts), ec=color, fc=to_rgba(color, 0.15), lw=1.2))
        keys[name] = Patch(edgecolor=color, facecolor=to_rgba(color, 0.15), linewidth=1.2)
    return keys


def _outline_analysis(axes: Axes, regions: Sequence[Region]) -> None:
    backing = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1.5}
    for region in regions:
        axes.add_artist(patch_from_polygon(region.geometry, fill=False, ec="white", lw=1.2))
        axes.add_artist(patch_from_polygon(region.geometry, fill=False, ec="black", lw=1.2, ls="--"))
        if len(regions) <= _MOST_NAMED:
            x, y = region.geometry.point_on_surface().coords[0]
            axes.text(x, y, literal(region.class_name), ha="center", va="center", bbox=backing, clip_on=True)


def _scale_bar(axes: Axes, view: Window, microns: float | None) -> None:
    """The longest bar of 1, 2 or 5 times a power of ten that fits in a quarter of the width."""
    most = view.shape[1] / 4 * (microns or 1)
    power = 10.0 ** math.floor(math.log10(most))
    length = power * max([1, *(digit for digit in (2, 5) if digit * power <= most)])
    text = f"{length:g} pixels" if not microns else f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
    thickness = max(view.shape) / 170
    bar = AnchoredSizeBar(
        axes.transData,
        length / (microns or 1),
        text,
        "lower left",
        0.4,
        0.6,
        3,
        size_vertical=thickness,
        label_top=True,
    )
    bar.size_bar.get_children()[0].set(linewidth=0, gid="scale-bar")  # an edge would lengthen it
    bar.patch.set(linewidth=0, alpha=0.85)
    axes.add_artist(bar)


def _legend(axes: Axes, keys: Mapping[str, Artist]) -> None:
    """Below the picture, in as many columns as fit."""
    if keys:
        # The space keeps a name that starts with an underscore, which matplotlib would hide.
        names = [f" {literal(name, 60)}" for name in keys]
        column = (0.62 * max(map(len, names)) + 4.5) * FONT_SIZE / 72 * axes.figure.dpi
        options = {"ncols": max(int(axes.bbox.width // column), 1), "fontsize": FONT_SIZE, "handletextpad": 0.2}
        axes.legend(keys.values(), names, loc="upper left", bbox_to_anchor=(0, 0), frameon=False, **options)
