"""Regions from the user's own Labels and Shapes layers."""

from collections.abc import Callable
from functools import partial

import numpy as np
import shapely
import shapely.affinity
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Shapes
from shapely.geometry.base import BaseGeometry

from ...study import Mask, Region
from ...study.tracing import trace_labels
from .images import ROLE, plane_of

_CLASS_FEATURES = ("class", "classification", "name")


def takeable_layers(viewer: ViewerModel) -> list[Layer]:
    return [layer for layer in viewer.layers if isinstance(layer, Labels | Shapes) and ROLE not in layer.metadata]


def regions_reader(layer: Layer, image: Layer, viewer: ViewerModel, class_name: str) -> Callable[[], list[Region]]:
    """A function, for any thread, that gives the layer's plane in view as regions on the image's pixels.

    `class_name` is for shapes that state no class, and for labels that have one value.
    """
    if isinstance(layer, Labels):
        data, plane = layer.data[0] if layer.multiscale else layer.data, plane_of(layer, viewer)
        names = dict(zip(layer.features.get("index", layer.features.index), _stated_classes(layer), strict=False))
        read = partial(_from_labels, data, plane, names, class_name)
    else:
        read = partial(list, _from_shapes(layer, viewer, class_name))
    onto = matrix_onto(image, layer)
    matrix = [*onto[:2, :2].ravel(), *onto[:2, 2]]
    return lambda: [Region(shapely.affinity.affine_transform(r.geometry, matrix), r.class_name) for r in read()]


def matrix_onto(image: Layer, layer: Layer) -> np.ndarray:
    """Takes a layer's (x, y, 1) to the image's."""
    # (x, y) from a pixel's corner, to napari's (row, column) from its centre, and back.
    origin, across, down = (
        np.array(image.world_to_data(layer.data_to_world((y - 0.5, x - 0.5))[-2:]))[:-3:-1] + 0.5
        for x, y in [(0, 0), (1, 0), (0, 1)]
    )
    return np.vstack([np.column_stack([across - origin, down - origin, origin]), [0, 0, 1]])


def _stated_classes(layer: Labels | Shapes) -> list[str]:
    column = next((name for name in _CLASS_FEATURES if name in layer.features), None)
    return [] if column is None else [str(name).strip() for name in layer.features[column].astype(object).fillna("")]


def _from_labels(data: np.ndarray, plane: tuple[int, ...], names: dict[int, str], class_name: str) -> list[Region]:
    mask = Mask(np.array(data[plane]))
    stand_ins = list(mask.names.values())
    classes = [names.get(value) or (class_name if len(stand_ins) == 1 else f"Label {value}") for value in mask.names]
    return trace_labels(mask.labels(stand_ins), classes)


def _from_shapes(layer: Shapes, viewer: ViewerModel, class_name: str) -> list[Region]:
    plane = np.rint(layer.world_to_data(viewer.dims.point)[:-2])
    names = dict(enumerate(_stated_classes(layer)))
    return [
        Region(_area(kind, vertices[:, :-3:-1] + 0.5), names.get(index) or class_name)
        for index, (kind, vertices) in enumerate(zip(layer.shape_type, layer.data, strict=True))
        if kind not in ("line", "path") and len(vertices) > 2 and (np.rint(vertices[0, :-2]) == plane).all()
    ]


def _area(kind: str, vertices: np.ndarray) -> BaseGeometry:
    if kind != "ellipse":
        return shapely.Polygon(vertices)
    # An ellipse is stored as the corners of its box.
    axes = np.column_stack([vertices[1] - vertices[0], vertices[3] - vertices[0]]) / 2
    return shapely.affinity.affine_transform(shapely.Point(0, 0).buffer(1), [*axes.ravel(), *vertices.mean(axis=0)])
