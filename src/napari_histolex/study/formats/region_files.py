"""Reading and writing region files."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
from shapely.errors import ShapelyError

from ...base.errors import HistolexError
from ...base.files import PathLike, atomic_write, read_file
from ..classes import TissueClass
from ..regions import Region
from .drawings import OverLimit, RegionFile
from .geojson import geojson_text, read_geojson
from .region_xml import read_xml

REGION_SUFFIXES = (".geojson", ".json", ".xml")
MAX_REGION_BYTES = 200 << 20
_HEAD_BYTES = 1 << 16
_JSON_SIGNS = re.compile(rb'"type"\s*:\s*"(Feature|FeatureCollection)"|"coordinates"\s*:\s*\[\s*\[\s*\[')
_XML_SIGNS = re.compile(rb"<ASAP_Annotations\b|<Annotations\b[^>]*\bMicronsPerPixel|<Region\b[^>]*\bNegativeROA")
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, ParseError, ShapelyError)


def read_regions(path: PathLike) -> RegionFile:
    """The areas in a file of GeoJSON, ASAP XML or ImageScope XML, each with its class.

    The result is a list of `Region`. Its `classes` have the file's colours, and its `skipped` counts by kind the
    objects that are not areas. A region that lies within another comes after it.
    """
    path = Path(path)
    content, name = read_file(path, "region file", MAX_REGION_BYTES), f"The region file {path}"
    try:
        # A coordinate that is no number is refused, so shapely need not warn of it.
        with np.errstate(all="ignore"):
            return (read_xml if _is_xml(path) else read_geojson)(content).finished()
    except OverLimit as error:
        raise HistolexError(f"{name} has {error}; export only the annotations that mark tissue classes.") from error
    except UnicodeDecodeError as error:
        raise HistolexError(f"{name} is not UTF-8 text; save it as UTF-8 or export it again.") from error
    except _DAMAGE as error:
        kind = "ASAP or ImageScope XML" if _is_xml(path) else "GeoJSON"
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:120]
        raise HistolexError(f"{name} is not valid {kind} ({cause}); export it again.") from error


def write_regions(path: PathLike, regions: Sequence[Region], classes: Sequence[TissueClass] = ()) -> None:
    """Write GeoJSON that QuPath opens with its classes and colours, and that `read_regions` gives back exactly."""
    with atomic_write(path) as file:
        file.writelines(piece.encode() for piece in geojson_text(regions, classes))


def is_region_file(path: PathLike) -> bool:
    """Whether a file's start looks like regions: most JSON and XML files are something else."""
    path = Path(path)
    if not path.is_file() or path.suffix.lower() not in REGION_SUFFIXES:
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).replace(b"\0", b"")  # the signs are ASCII, which UTF-16 pads with zeros
    return path.suffix.lower() == ".geojson" or bool((_XML_SIGNS if _is_xml(path) else _JSON_SIGNS).search(head))


def _is_xml(path: Path) -> bool:
    return path.suffix.lower() == ".xml"
