"""The XML annotations of ASAP, Aperio ImageScope, HALO and NDP.view."""

from collections.abc import Iterable
from io import BytesIO
from xml.etree.ElementTree import Element, fromstring

import numpy as np
import shapely
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from shapely.geometry.base import BaseGeometry

from ..frames import Frame
from .drawings import MAX_COORDINATE, MAX_NESTING, Drawing, OverLimit, TooDeep, valid_areas
from .strokes import joined

MAX_TAGS, MAX_ATTRIBUTES = 2_000_000, 8_000_000
_ROOTS = ("ASAP_Annotations", "Annotations", "annotations")
_ASAP_NOT_AREAS = {"Dot": "point", "PointSet": "point", "Measurement": "ruler"}
# ImageScope numbers the kinds of region, and HALO names them.
_LAYER_NOT_AREAS = {"3": "arrow", "4": "ruler", "5": "point", "Ruler": "ruler", "Pin": "point"}
_ELLIPSES, _RECTANGLES = ("2", "Ellipse"), ("1", "Rectangle")
_NDPA_NOT_AREAS = {"pin": "point", "pointer": "arrow", "linearmeasure": "ruler"}
_SPLINE_STEPS = 8


def read_xml(content: bytes) -> Drawing:
    if content.count(b"<") > MAX_TAGS:
        raise OverLimit(f"over {MAX_TAGS:,} XML tags")
    if content.count(b"=") > MAX_ATTRIBUTES:
        raise OverLimit(f"over {MAX_ATTRIBUTES:,} XML attributes")
    try:
        # Entities are declared before the root, so the slow, guarded parser need read no further.
        _, start = next(iterparse(BytesIO(content), ("start",), forbid_dtd=True))
    except DefusedXmlException:
        raise ValueError("it has a document type, whose entities are never expanded") from None
    if start.tag not in _ROOTS:
        raise ValueError(f"it starts with <{start.tag}>")
    root = fromstring(content)
    if root.find("/".join("*" * MAX_NESTING)) is not None:
        raise TooDeep
    if root.tag == "annotations":
        return _ndpa(root)
    return _layers(root) if root.find("Annotation/Regions") is not None else _asap(root)


def _asap(root: Element) -> Drawing:
    """The class is the annotation's group."""
    drawing = Drawing(Frame.CANVAS)
    colors = {group.get("Name"): group.get("Color") for group in root.iter("Group")}
    for annotation in root.iter("Annotation"):
        kind, group = annotation.get("Type", ""), annotation.get("PartOfGroup", "None")
        if kind in _ASAP_NOT_AREAS:
            drawing.skipped[_ASAP_NOT_AREAS[kind]] += 1
            continue
        vertices = annotation.iter("Coordinate")
        points = _points(sorted(vertices, key=lambda vertex: int(vertex.get("Order", 0))))
        outline = _outline(_spline(points) if kind == "Spline" else points)
        color = colors.get(group, annotation.get("Color"))
        drawing.add(outline, "" if group == "None" else group, color, annotation.get("Name", ""))
    return drawing


def _layers(root: Element) -> Drawing:
    """ImageScope and HALO: the class is the layer's name, and the negative pen cuts the layer's other regions."""
    drawing = Drawing(Frame.STORED)
    for number, layer in enumerate(root.findall("Annotation"), 1):
        drawn: list[Element] = []
        negative: list[Element] = []
        for region in layer.findall("Regions/Region"):
            if kind := _LAYER_NOT_AREAS.get(region.get("Type", "")):
                drawing.skipped[kind] += 1
            else:
                (negative if region.get("NegativeROA") == "1" else drawn).append(region)
        (shapes, drawn), (holes, _) = _layer_shapes(drawn), _layer_shapes(negative)
        name, color = layer.get("Name") or _description(layer), _from_bgr(layer.get("LineColor", ""))
        tree, used = shapely.STRtree(holes), set()
        for shape, region in zip(shapes, drawn, strict=True):
            # An island that was drawn inside a hole is not cut by it.
            cuts = [index for index in tree.query(shape, "intersects") if not holes[index].covers(shape)]
            used.update(cuts)
            cut = shape.difference(shapely.union_all(holes[cuts])) if cuts else shape
            text = region.get("Text") or _description(region)
            drawing.add(cut, name or text or f"Layer {layer.get('Id', number)}", color, text)
        drawing.skipped["stray negative outline"] += len(holes) - len(used)
    return drawing


def _layer_shapes(regions: list[Element]) -> tuple[np.ndarray, list[Element]]:
    """The areas, and for each the first region that went into it."""
    outlines = joined([_layer_points(region) for region in regions])
    return valid_areas(list(map(_outline, outlines.values()))), [regions[index] for index in outlines]


def _layer_points(region: Element) -> np.ndarray:
    points, kind = _points(region.iterfind("Vertices/*")), region.get("Type")
    if len(points) == 2 and kind in _ELLIPSES:  # opposite corners of the box around it
        return _ellipse(points.mean(axis=0), np.ptp(points, axis=0) / 2)
    if len(points) == 2 and kind in _RECTANGLES:
        return shapely.get_coordinates(shapely.box(*points.ravel()))
    return points


def _ndpa(root: Element) -> Drawing:
    """The class is the title or, for those who mark classes by colour alone, the colour."""
    drawing = Drawing(Frame.NANOMETRES)
    for view in root.iterfind("ndpviewstate"):
        if (units := view.findtext("coordformat", "nanometers").strip()) != "nanometers":
            raise ValueError(f"its coordinates are in {units}")
        for annotation in view.iterfind("annotation"):
            kind, color = annotation.get("type", ""), annotation.get("color")
            if kind == "circle":
                *centre, radius = _numbers(annotation.findtext(tag, "") for tag in ("x", "y", "radius"))
                points = _ellipse(np.array(centre), radius)
            elif kind == "freehand" and annotation.findtext("closed", "1").strip() != "0":
                texts = (point.findtext(axis, "") for point in annotation.iterfind("pointlist/point") for axis in "xy")
                points = _numbers(texts).reshape(-1, 2)
            else:
                drawing.skipped[_NDPA_NOT_AREAS.get(kind, "line")] += 1
                continue
            title = view.findtext("title", "").strip()
            drawing.add(_outline(points), title or (f"class {color.lower()}" if color else ""), color, title)
    return drawing


def _ellipse(centre: np.ndarray, radii: np.ndarray) -> np.ndarray:
    return centre + radii * shapely.get_coordinates(shapely.Point(0, 0).buffer(1, quad_segs=32))


def _description(element: Element) -> str:
    """People type into the value of the attribute "Description", or over its name."""
    texts = (item.get(key, "") for item in element.findall("Attributes/Attribute") for key in ("Value", "Name"))
    return next((text for text in texts if text not in ("", "Description") and not text.isdecimal()), "")


def _from_bgr(number: str) -> str | None:
    return "#" + (int(number) & 0xFFFFFF).to_bytes(3, "little").hex() if number.isdecimal() else None


def _points(vertices: Iterable[Element]) -> np.ndarray:
    return _numbers(vertex.attrib[axis] for vertex in vertices for axis in "XY").reshape(-1, 2)


def _numbers(texts: Iterable[str]) -> np.ndarray:
    """The programs write the decimal comma of the computer's language."""
    numbers = np.array([float(text.replace(",", ".")) for text in texts])
    if not (np.abs(numbers) <= MAX_COORDINATE).all():
        raise ValueError("a coordinate is not a position on an image")
    return numbers


def _outline(points: np.ndarray) -> BaseGeometry:
    return shapely.polygons(points) if len(points) > 2 else shapely.Polygon()


def _spline(points: np.ndarray) -> np.ndarray:
    """The closed, centripetal Catmull-Rom curve that ASAP draws through the points."""
    from scipy.interpolate import CubicHermiteSpline  # slow to import, and splines are rare

    points = points[(points != np.roll(points, 1, axis=0)).any(axis=1)]
    if len(points) < 3:
        return points
    ring = np.pad(points, ((1, 2), (0, 0)), "wrap")
    times = np.append(0, np.cumsum(np.sqrt(np.hypot(*np.diff(ring, axis=0).T))))
    curve = CubicHermiteSpline(times[1:-1], ring[1:-1], np.gradient(ring, times, axis=0)[1:-1])
    return curve(np.linspace(times[1:-2], times[2:-1], _SPLINE_STEPS, endpoint=False, axis=1).ravel())
