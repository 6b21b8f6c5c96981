"""GeoJSON, as QuPath reads and writes it."""

import ast
import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from PIL import ImageColor

from ...base.names import name_key
from ..classes import IGNORE, TissueClass, default_color, is_ignore
from ..frames import Frame
from ..images import Image
from ..regions import Region, moved_regions
from .drawings import ANALYSIS_CLASS, MAX_NESTING, Area, Drawing, OverLimit, TooDeep, placed

MAX_OBJECTS = 500_000
MAX_VALUES = 15_000_000
_OWN_MEMBER = "histolex"  # lists the classes, used or not; other programs pass over it
_OWN_SPELLING = "Histolex class"  # in an object's metadata, which QuPath keeps
_NOT_AREAS = {"Point": "point", "MultiPoint": "point", "LineString": "line", "MultiLineString": "line"}
_CELLS = {"detection", "cell", "PathDetectionObject", "PathCellObject"}
_DETECTIONS = {*_CELLS, "tile", "PathTileObject"}
_CORES = {"tmaCore", "tma_core", "TMACoreObject"}
_ROOTS = {"root", "PathRootObject"}
_LONGEST_CLASSIFICATION = 1000


def geojson_text(
    regions: Sequence[Region],
    classes: Sequence[TissueClass],
    image: Image | None = None,
    analysis: Sequence[Region] = (),
) -> Iterator[str]:
    """A feature collection in pieces, with a line for each region. With their image, it is in QuPath's frame."""
    regions, analysis = placed(regions, image), placed(analysis, image)
    frame = getattr(regions, "frame", None) or getattr(analysis, "frame", None) or Frame.UPRIGHT
    if image is not None and not np.array_equal(matrix := image.matrix_from(Frame.STORED), np.eye(3)):
        regions, analysis = (moved_regions(each, np.linalg.inv(matrix)) for each in (regions, analysis))
        frame = Frame.STORED
    colors = {item.name: item.color for item in classes}
    for region in regions:
        if region.class_name not in colors:
            colors[region.class_name] = default_color(len(colors))
    listed = [{"name": name, "color": ImageColor.getrgb(color)} for name, color in colors.items()]
    own = {"classes": listed} | ({} if frame == Frame.UPRIGHT else {"frame": frame})
    properties = {name: _properties(name, color) for name, color in colors.items()}
    features = [(each.geometry, _properties(ANALYSIS_CLASS, "#0000b4", name=each.class_name)) for each in analysis]
    features += [(each.geometry, properties[each.class_name]) for each in regions]
    yield f'{{"type": "FeatureCollection", "{_OWN_MEMBER}": {json.dumps(own)}, "features": ['
    for index, (shape, stated) in enumerate(features):
        geometry = shapely.to_geojson(shape)
        yield f'{"," if index else ""}\n{{"type": "Feature", "geometry": {geometry}, "properties": {stated}}}'
    yield "\n]}\n"


def _properties(class_name: str, color: str, **others: str) -> str:
    """QuPath refuses a class without a colour, and itself splits a name at its colons into a derived class."""
    classification = {"name": _for_qupath(class_name), "color": ImageColor.getrgb(color)}
    spelling = {} if classification["name"] == class_name else {"metadata": {_OWN_SPELLING: class_name}}
    return json.dumps({"objectType": "annotation", **others, "classification": classification, **spelling})


@lru_cache(maxsize=1024)
def _for_qupath(class_name: str) -> str:
    """The name as QuPath would give it back. It refuses a line break, or nothing between two colons."""
    parts = (" ".join(part.split()) for part in class_name.split(":"))
    return f"{IGNORE}*" if is_ignore(class_name) else ": ".join(filter(None, parts)) or "Unnamed"


def read_geojson(content: bytes, *, cells: bool = True) -> Drawing:
    """Without `cells`, QuPath's detected cells are left out even if they have a class."""
    # Counting marks is instant, whereas parsing takes some fifty bytes for each value.
    if sum(map(content.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise OverLimit(f"over {MAX_VALUES:,} values")
    if content.count(b'"coordinates"') > MAX_OBJECTS:
        raise OverLimit(f"over {MAX_OBJECTS:,} objects")
    try:
        document = json.loads(content)
    except RecursionError:
        raise TooDeep from None
    drawing = Drawing(Frame.STORED)
    if isinstance(document, dict) and _OWN_MEMBER in document:
        own = document[_OWN_MEMBER]
        drawing.listed_classes = [TissueClass(str(item["name"]), _color(item) or "") for item in own["classes"]]
        drawing.frame = Frame(own.get("frame", Frame.UPRIGHT))
    found = [
        (geometry, properties, _classification(properties))
        for geometry, properties in _areas(drawing, document, {}, 0)
        if _is_wanted(drawing, properties, cells)
    ]
    # Some people name their annotations and never give them a class.
    names_are_classes = not any(_class_name(stated) or _kind(properties) in _CORES for _, properties, stated in found)
    listed = {item.name for item in drawing.listed_classes or []}
    for geometry, properties, stated in found:
        shape, name = _shape(geometry), str(properties.get("name") or "")
        class_name = _spelt(_class_name(stated), properties) or name * names_are_classes
        color = _color(stated) or _color(properties)
        if _kind(properties) in _CORES:
            drawing.areas.append(Area(shape, class_name, color, name, is_analysis=True))
        elif class_name in listed and not name:  # whatever it is called, it was one of our classes
            drawing.areas.append(Area(shape, class_name, color, name, is_analysis=False))
        else:
            drawing.add(shape, class_name, color, name)
    return drawing


def _areas(drawing: Drawing, item: Any, properties: dict[str, Any], depth: int) -> Iterator[tuple[Any, Any]]:
    """The polygons in a list, collection, feature or geometry, each with the properties of its feature."""
    if depth > MAX_NESTING:
        raise TooDeep
    members: Any = []
    if isinstance(item, list):
        members = item
    elif not isinstance(item, dict):
        raise ValueError("it holds something other than features")
    elif "features" in item or "geometries" in item:
        members = item.get("features", item.get("geometries"))
    elif "geometry" in item or item.get("type") == "Feature":
        properties = {"objectType": item.get("id"), **(item.get("properties") or {})}  # QuPath 0.2 has the type as id
        members = [*filter(None, [item.get("geometry")]), *properties.get("childObjects", [])]
        if not members:
            drawing.skipped["empty outline"] += 1
    elif item.get("type") in _NOT_AREAS:
        drawing.skipped[_NOT_AREAS[item["type"]]] += 1
    elif item.get("type") in ("Polygon", "MultiPolygon"):
        yield item, properties
    else:
        raise ValueError("it holds something other than features")
    for member in members:
        yield from _areas(drawing, member, properties, depth + 1)


def _kind(properties: dict[str, Any]) -> str:
    return str(properties.get("object_type", properties.get("objectType")))


def _is_wanted(drawing: Drawing, properties: dict[str, Any], cells: bool) -> bool:
    kind = _kind(properties)
    if kind in _CORES and properties.get("isMissing") is True:
        drawing.skipped["missing core"] += 1
    elif kind in _DETECTIONS and not _class_name(_classification(properties)):
        drawing.skipped["unclassified detection"] += 1
    elif kind in _CELLS and not cells:
        drawing.skipped["detection"] += 1
    else:
        return kind not in _ROOTS
    return False


def _shape(geometry: dict[str, Any]) -> shapely.Polygon | shapely.MultiPolygon:
    if geometry["type"] == "Polygon":
        return _polygon(geometry["coordinates"])
    return shapely.MultiPolygon([_polygon(rings) for rings in geometry["coordinates"]])


def _polygon(rings: list[Any]) -> shapely.Polygon:
    if not rings or len(rings[0]) < 3:
        return shapely.Polygon()
    shell, *holes = (shapely.linearrings(np.array(ring, float)[:, :2]) for ring in rings if len(ring) >= 3)
    return shapely.polygons(shell, holes or None)


def _classification(properties: dict[str, Any]) -> dict[str, Any]:
    stated = properties.get("classification") or {}
    stated = _from_text(stated) if isinstance(stated, str) else stated
    return stated if isinstance(stated, dict) else {"names": stated if isinstance(stated, list) else [stated]}


@lru_cache(maxsize=1024)
def _from_text(text: str) -> Any:
    """GDAL and GeoPandas store a nested object as text, in the notation of JSON or of Python."""
    if text.lstrip().startswith("{") and len(text) <= _LONGEST_CLASSIFICATION:
        for parse in (json.loads, ast.literal_eval):
            with (
                suppress(ValueError, SyntaxError, RecursionError, MemoryError),
                warnings.catch_warnings(action="ignore"),
            ):
                return parse(text.strip())
    return text


def _class_name(stated: dict[str, Any]) -> str:
    """A derived class is a list of names since QuPath 0.4, and was a chain of parents before."""
    names = stated.get("names") or [stated.get("name")]
    while stated := stated.get("parentClass") or {}:
        names = [stated.get("name"), *names]
    return ": ".join(str(name) for name in names if name not in (None, ""))


def _spelt(class_name: str, properties: dict[str, Any]) -> str:
    """Our own spelling of a class, unless the object has been given another class since."""
    metadata = properties.get("metadata")
    own = metadata.get(_OWN_SPELLING) if isinstance(metadata, dict) else None
    return own if isinstance(own, str) and name_key(_for_qupath(own)) == name_key(class_name) else class_name


def _color(owner: dict[str, Any]) -> str | None:
    match owner.get("color", owner.get("colorRGB")):
        case int(packed) | float(packed):
            return f"#{int(packed) & 0xFFFFFF:06x}"
        case [red, green, blue, *_]:
            return "#" + "".join(f"{round(float(value)):02x}" for value in (red, green, blue))
        case str(text):
            return text
    return None
