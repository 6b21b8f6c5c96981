"""Reading and writing region files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
from shapely.errors import ShapelyError

from ...base.errors import HistolexError
from ...base.files import PathLike, atomic_write, read_file
from ..classes import TissueClass
from ..images import Image
from ..regions import Region
from .drawings import Drawing, OverLimit, RegionFile
from .geojson import geojson_text, read_geojson
from .region_xml import read_xml

_XML_SUFFIXES = (".xml", ".annotations", ".ndpa")
REGION_SUFFIXES = (".geojson", ".json", *_XML_SUFFIXES)
MAX_REGION_BYTES = 200 << 20
_HEAD_BYTES = 1 << 16
_JSON_SIGNS = re.compile(rb'"type"\s*:\s*"(Feature|FeatureCollection)"|"coordinates"\s*:\s*\[\s*\[\s*\[')
_XML_SIGNS = re.compile(
    rb"<ASAP_Annotations\b|<Annotations\b[^>]*\bMicronsPerPixel|<Region\b[^>]*\bNegativeROA|<ndpviewstate\b"
)
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, ParseError, ShapelyError)


def read_regions(path: PathLike, image: Image | None = None) -> RegionFile:
    """Read the labelled areas in a region file.

    Parameters
    ----------
    path
        QuPath's GeoJSON, the XML of ASAP or ImageScope, HALO's annotations or Hamamatsu's NDPA.
    image
        The image that they were drawn on, which brings them into its pixels. Without it they keep the file's
        coordinates until they are given to an `Example` or to training.

    Returns
    -------
    RegionFile
        A list of `Region`, in which one that lies within another comes after it. Its `classes` have the file's
        colours, its `analysis` has the areas that teach nothing, and its `skipped` counts by kind the other objects.

    Examples
    --------
    >>> import shapely
    >>> path = getfixture("tmp_path") / "a.geojson"
    >>> write_regions(path, [Region(shapely.box(0, 0, 20, 10), "tumour")])
    >>> [(region.class_name, region.geometry.area) for region in read_regions(path)]
    [('tumour', 200.0)]
    """
    with _drawing(Path(path), cells=True) as drawing:
        found = drawing.finished()
    return found.on(image)


def read_analysis_regions(path: PathLike, image: Image | None = None) -> RegionFile:
    """Read every area in a region file as a place to measure. Detected cells and missing TMA cores are left out.

    Parameters
    ----------
    path
        Any file that `read_regions` reads.
    image
        The image that they were drawn on, which brings them into its pixels.

    Returns
    -------
    RegionFile
        A list of `Region` in the file's order, which may overlap. The `class_name` of each is its name, or else its
        class, or else a number. No two are the same.

    Examples
    --------
    >>> import shapely
    >>> path, square = getfixture("tmp_path") / "a.geojson", shapely.box(0, 0, 9, 9)
    >>> write_regions(path, [Region(square, "tumour")] * 2, analysis=[Region(square, "hotspot")])
    >>> [region.class_name for region in read_analysis_regions(path)]
    ['hotspot', 'tumour', 'tumour (2)']
    """
    with _drawing(Path(path), cells=False) as drawing:
        found = drawing.all_as_analysis()
    return found.on(image)


@contextmanager
def _drawing(path: Path, *, cells: bool) -> Iterator[Drawing]:
    content, name = read_file(path, "region file", MAX_REGION_BYTES), f"The region file {path}"
    try:
        # A coordinate that is no number is refused, so shapely need not warn of it.
        with np.errstate(all="ignore"):
            yield read_xml(content) if _is_xml(path) else read_geojson(content, cells=cells)
    except OverLimit as error:
        raise HistolexError(f"{name} has {error}; export only the annotations that mark tissue classes.") from error
    except UnicodeDecodeError as error:
        raise HistolexError(f"{name} is not UTF-8 text; save it as UTF-8 or export it again.") from error
    except _DAMAGE as error:
        kind = "XML of ASAP, ImageScope, HALO or NDP.view" if _is_xml(path) else "GeoJSON"
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:120]
        raise HistolexError(f"{name} is not valid {kind} ({cause}); export it again.") from error


def write_regions(
    path: PathLike,
    regions: Sequence[Region],
    classes: Sequence[TissueClass] = (),
    image: Image | None = None,
    *,
    analysis: Sequence[Region] = (),
) -> None:
    """Write GeoJSON that QuPath opens with its classes and colours, and that `read_regions` gives back.

    Parameters
    ----------
    path
        The file.
    regions
        The labels.
    classes
        Their order and colours.
    image
        The image that they are on. It is needed where QuPath counts in other pixels, as on a rotated JPEG.
    analysis
        Analysis regions, which become named annotations of QuPath's class ``Region*``.

    Examples
    --------
    >>> import shapely
    >>> path = getfixture("tmp_path") / "a.geojson"
    >>> write_regions(path, [], analysis=[Region(shapely.box(0, 0, 9, 9), "A-1")])
    >>> read_regions(path).analysis[0].class_name
    'A-1'
    """
    with atomic_write(path) as file:
        file.writelines(piece.encode() for piece in geojson_text(regions, classes, image, analysis))


def is_region_file(path: PathLike) -> bool:
    """Whether a file's start looks like regions: most JSON and XML files are something else."""
    path = Path(path)
    if not path.is_file() or path.suffix.lower() not in REGION_SUFFIXES:
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).replace(b"\0", b"")  # the signs are ASCII, which UTF-16 pads with zeros
    return path.suffix.lower() == ".geojson" or bool((_XML_SIGNS if _is_xml(path) else _JSON_SIGNS).search(head))


def _is_xml(path: Path) -> bool:
    return path.suffix.lower() in _XML_SUFFIXES
