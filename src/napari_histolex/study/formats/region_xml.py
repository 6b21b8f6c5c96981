"""The XML annotations of ASAP and of Aperio ImageScope."""

from collections.abc import Iterable
from io import BytesIO
from xml.etree.ElementTree import Element, fromstring

import numpy as np
import shapely
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from shapely.geometry.base import BaseGeometry

from .drawings import MAX_NESTING, UNNAMED_CLASS, Drawing, OverLimit, TooDeep, valid_areas

MAX_TAGS, MAX_ATTRIBUTES = 2_000_000, 8_000_000
_ROOTS = ("ASAP_Annotations", "Annotations")
_ASAP_NOT_AREAS = {"Dot": "point", "PointSet": "point", "Measurement": "ruler"}
_IMAGESCOPE_NOT_AREAS = {"3": "arrow", "4": "ruler", "5": "point"}
_IMAGESCOPE_ELLIPSE = "2"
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
    return _imagescope(root) if root.find("Annotation/Regions") is not None else _asap(root)


def _asap(root: Element) -> Drawing:
    """The class is the annotation's group."""
    drawing = Drawing()
    colors = {group.get("Name"): group.get("Color") for group in root.iter("Group")}
    for annotation in root.iter("Annotation"):
        kind, group = annotation.get("Type", ""), annotation.get("PartOfGroup", "None")
        if kind in _ASAP_NOT_AREAS:
            drawing.skipped[_ASAP_NOT_AREAS[kind]] += 1
            continue
        vertices = annotation.iter("Coordinate")
        points = _points(sorted(vertices, key=lambda vertex: int(vertex.get("Order", 0))))
        outline = _outline(_spline(points) if kind == "Spline" else points)
        drawing.add(outline, UNNAMED_CLASS if group == "None" else group, colors.get(group, annotation.get("Color")))
    return drawing


def _imagescope(root: Element) -> Drawing:
    """The class is the layer's name. Outlines by the negative pen are cut from the layer's other regions."""
    drawing = Drawing()
    for number, layer in enumerate(root.findall("Annotation"), 1):
        drawn: list[Element] = []
        negative: list[Element] = []
        for region in layer.findall("Regions/Region"):
            if kind := _IMAGESCOPE_NOT_AREAS.get(region.get("Type", "")):
                drawing.skipped[kind] += 1
            else:
                (negative if region.get("NegativeROA") == "1" else drawn).append(region)
        shapes, holes = (valid_areas(list(map(_imagescope_shape, regions))) for regions in (drawn, negative))
        name, color = layer.get("Name") or _description(layer), _from_bgr(layer.get("LineColor", ""))
        tree, used = shapely.STRtree(holes), set()
        for shape, region in zip(shapes, drawn, strict=True):
            # An island that was drawn inside a hole is not cut by it.
            cuts = [index for index in tree.query(shape, "intersects") if not holes[index].covers(shape)]
            used.update(cuts)
            cut = shape.difference(shapely.union_all(holes[cuts])) if cuts else shape
            drawing.add(
                cut, name or region.get("Text") or _description(region) or f"Layer {layer.get('Id', number)}", color
            )
        drawing.skipped["stray negative outline"] += len(holes) - len(used)
    return drawing


def _imagescope_shape(region: Element) -> BaseGeometry:
    points = _points(region.iterfind("Vertices/Vertex"))
    if region.get("Type") == _IMAGESCOPE_ELLIPSE and len(points) == 2:  # opposite corners of the box around it
        circle = shapely.get_coordinates(shapely.Point(0, 0).buffer(0.5, quad_segs=32))
        points = points.mean(axis=0) + circle * np.ptp(points, axis=0)
    return _outline(points)


def _description(element: Element) -> str:
    """People type into the value of the attribute "Description", or over its name."""
    texts = (item.get(key, "") for item in element.findall("Attributes/Attribute") for key in ("Value", "Name"))
    return next((text for text in texts if text not in ("", "Description") and not text.isdecimal()), "")


def _from_bgr(number: str) -> str | None:
    return "#" + (int(number) & 0xFFFFFF).to_bytes(3, "little").hex() if number.isdecimal() else None


def _points(vertices: Iterable[Element]) -> np.ndarray:
    """Both programs write the decimal comma of the computer's language."""
    texts = (vertex.attrib[axis] for vertex in vertices for axis in "XY")
    return np.array([float(text.replace(",", ".")) for text in texts]).reshape(-1, 2)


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
