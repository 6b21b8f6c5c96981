"""GeoJSON, as QuPath reads and writes it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from PIL import ImageColor

from ..classes import TissueClass, default_color
from ..regions import Region
from .drawings import MAX_NESTING, UNNAMED_CLASS, Drawing, OverLimit, TooDeep

MAX_OBJECTS = 500_000
MAX_VALUES = 15_000_000
_OWN_MEMBER = "histolex"  # lists the classes, used or not; other programs pass over it
_NOT_AREAS = {"Point": "point", "MultiPoint": "point", "LineString": "line", "MultiLineString": "line"}
_DETECTIONS = {"detection", "cell", "tile", "PathDetectionObject", "PathCellObject", "PathTileObject"}


def geojson_text(regions: Sequence[Region], classes: Sequence[TissueClass]) -> Iterator[str]:
    """A feature collection in pieces, with a line for each region."""
    colors = {item.name: item.color for item in classes}
    for region in regions:
        if region.class_name not in colors:
            colors[region.class_name] = default_color(len(colors))
    # QuPath refuses a class without a colour, and itself splits a name at its colons into a derived class.
    listed = [{"name": name, "color": ImageColor.getrgb(color)} for name, color in colors.items()]
    properties = {item["name"]: json.dumps({"objectType": "annotation", "classification": item}) for item in listed}
    yield f'{{"type": "FeatureCollection", "{_OWN_MEMBER}": {json.dumps({"classes": listed})}, "features": ['
    for index, region in enumerate(regions):
        geometry, stated = shapely.to_geojson(region.geometry), properties[region.class_name]
        yield f'{"," if index else ""}\n{{"type": "Feature", "geometry": {geometry}, "properties": {stated}}}'
    yield "\n]}\n"


def read_geojson(content: bytes) -> Drawing:
    # Counting marks is instant, whereas parsing takes some fifty bytes for each value.
    if sum(map(content.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise OverLimit(f"over {MAX_VALUES:,} values")
    if content.count(b'"coordinates"') > MAX_OBJECTS:
        raise OverLimit(f"over {MAX_OBJECTS:,} objects")
    try:
        document = json.loads(content)
    except RecursionError:
        raise TooDeep from None
    drawing = Drawing()
    if isinstance(document, dict) and _OWN_MEMBER in document:
        listed = document[_OWN_MEMBER]["classes"]
        drawing.listed_classes = [TissueClass(str(item["name"]), _color(item) or "") for item in listed]
    _add(drawing, document, {}, 0)
    return drawing


def _add(drawing: Drawing, item: Any, properties: dict[str, Any], depth: int) -> None:
    """Add a list, collection, feature or geometry. `properties` are those of the feature that it is in."""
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
        _add_area(drawing, item, properties)
    else:
        raise ValueError("it holds something other than features")
    for member in members:
        _add(drawing, member, properties, depth + 1)


def _add_area(drawing: Drawing, geometry: dict[str, Any], properties: dict[str, Any]) -> None:
    stated = properties.get("classification") or {}
    stated = stated if isinstance(stated, dict) else {"name": stated}
    name = _class_name(stated)
    if not name and properties.get("object_type", properties.get("objectType")) in _DETECTIONS:
        drawing.skipped["unclassified detection"] += 1  # each would be a hole in the annotation around it
        return
    single = geometry["type"] == "Polygon"
    parts = [_polygon(rings) for rings in ([geometry["coordinates"]] if single else geometry["coordinates"])]
    shape = parts[0] if single else shapely.MultiPolygon(parts)
    drawing.add(shape, name or str(properties.get("name") or UNNAMED_CLASS), _color(stated) or _color(properties))


def _polygon(rings: list[Any]) -> shapely.Polygon:
    if not rings or len(rings[0]) < 3:
        return shapely.Polygon()
    shell, *holes = (shapely.linearrings(np.array(ring, float)[:, :2]) for ring in rings if len(ring) >= 3)
    return shapely.polygons(shell, holes or None)


def _class_name(stated: dict[str, Any]) -> str:
    """A derived class is a list of names since QuPath 0.4, and was a chain of parents before."""
    names = stated.get("names") or [stated.get("name")]
    while stated := stated.get("parentClass") or {}:
        names = [stated.get("name"), *names]
    return ": ".join(str(name) for name in names if name not in (None, ""))


def _color(owner: dict[str, Any]) -> str | None:
    match owner.get("color", owner.get("colorRGB")):
        case int(packed) | float(packed):
            return f"#{int(packed) & 0xFFFFFF:06x}"
        case [red, green, blue, *_]:
            return "#" + "".join(f"{round(float(value)):02x}" for value in (red, green, blue))
        case str(text):
            return text
    return None
