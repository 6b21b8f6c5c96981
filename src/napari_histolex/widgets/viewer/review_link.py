"""Ties review to the viewer: its clicks, its camera and the legend on the canvas."""

from collections.abc import Iterator
from math import dist
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.compat import isalive
from shapely.geometry.base import BaseGeometry

from ...app.overlay_view import reading_at
from ...app.session import Session
from ...app.tools import Move
from .canvas import REGIONS, Canvas
from .images import ImageLayers
from .legend import Legend, Line

OUT_OF_DATE, UPDATING = "The overlay is out of date", "Updating the overlay…"
_VIRIDIS = {"High": "#fde725", "Middle": "#21918c", "Low": "#440154"}
_LEFT_BUTTON = 1
_CLICK_SLOP = 4  # screen pixels
_PLACES_IN_VIEW, _AREAS_IN_VIEW, _LEAST_IN_VIEW = 10, 1.5, 240  # and image pixels
_AROUND_A_POINT = 400  # image pixels in view when an audit begins


class ReviewLink:
    def __init__(self, viewer: ViewerModel, session: Session, canvas: Canvas, images: ImageLayers) -> None:
        self._viewer, self._session, self._canvas, self._images = viewer, session, canvas, images
        self._pixel: tuple[float, float] | None = None
        self.legend: Legend | None = None
        #: While the view is blind, the layers that were hidden for that.
        self._hidden: list[Layer] | None = None
        session.view.classes_changed.connect(self._follow_blindness)
        viewer.mouse_drag_callbacks.append(self._on_press)
        viewer.mouse_move_callbacks.append(self._on_move)
        session.view.visited.connect(self._fly)
        session.view.framed.connect(self._frame)
        workspace, view = session.workspace, session.view
        for signal in (canvas.changed, session.live.changed, workspace.classes_changed, workspace.options_edited):
            signal.connect(self._write_legend)
        for signal in (session.results.prediction_changed, view.map_changed, view.legend_changed):
            signal.connect(self._write_legend)

    def _follow_blindness(self) -> None:
        """Our layers go blank by themselves. Any other may be a copy of the overlay, or a mask."""
        session, entry, camera = self._session, self._session.workspace.current, self._viewer.scene.camera
        if session.view.is_blind == (self._hidden is not None):
            return
        if session.view.is_blind and entry:
            image = self._images.layer_of(entry)
            kept = [image, *self._canvas.layers.values()]
            self._hidden = [each for each in self._viewer.layers if each.visible and each not in kept]
            for layer in self._hidden:
                layer.visible = False
            pixel = dist(*(image.data_to_world((0,) * (image.ndim - 1) + (column,)) for column in (0, 1)))
            camera.zoom = min(self._viewer.canvas.size) / (_AROUND_A_POINT * pixel)
        else:
            for layer in self._hidden or ():
                layer.visible = True
            self._hidden = None
        self._write_legend()

    def _pixel_at(self, event: Any) -> tuple[float, float] | None:
        layer = self._canvas.any_layer()
        if layer is None or self._viewer.dims.ndisplay != 2:
            return None
        row, column = layer.world_to_data(event.position[-2:])
        return float(row) + 0.5, float(column) + 0.5

    def _on_press(self, _: ViewerModel, event: Any) -> Iterator[None]:
        # While any tool is in hand, ours or another layer's, the mouse does not pan and the click is the tool's.
        free = self._session.toolbox.tool is Move and self._viewer.scene.camera.mouse_pan
        if not (free and self._session.inspector.listening and event.button == _LEFT_BUTTON):
            return
        start, pixel = tuple(event.pos), self._pixel_at(event)
        yield
        while event.type == "mouse_move" and dist(start, event.pos) <= _CLICK_SLOP:
            yield
        if pixel and dist(start, event.pos) <= _CLICK_SLOP:
            self._session.queue.select(None)
            self._session.inspector.explain(*pixel)

    def _on_move(self, _: ViewerModel, event: Any) -> None:
        if not event.is_dragging:
            self._pixel = self._pixel_at(event)
            self._write_legend()

    def _write_legend(self) -> None:
        if self.legend is None and self._canvas.surface and (surface := self._canvas.surface()) and isalive(surface):
            self.legend = Legend(surface)
        if self.legend and isalive(self.legend):
            self.legend.show_lines(self._legend_lines())

    def _legend_lines(self) -> list[Line]:
        session, view, prediction = self._session, self._session.view, self._session.results.prediction
        if prediction is None or view.is_blind or not self._canvas.overlay_visible:
            return []
        lines = []
        if view.has_legend and view.map:
            lines = [Line(view.map.title), *map(Line, _VIRIDIS, _VIRIDIS.values())]
        elif view.has_legend:
            name, chance = (self._pixel and reading_at(prediction, view, *self._pixel)) or ("", 0)
            colors = zip(prediction.classes, session.workspace.colors_of(prediction), strict=True)
            lines = [Line(each, color, f"{chance:.0%}" * (each == name)) for each, color in colors]
        if session.results.overlay_is_stale:
            lines.append(Line(UPDATING if session.live.updating else OUT_OF_DATE))
        return lines

    def _frame(self, area: BaseGeometry) -> None:
        self._fly(area, _AREAS_IN_VIEW)

    def _fly(self, place: BaseGeometry, places: float = _PLACES_IN_VIEW) -> None:
        if (layer := self._canvas.select(REGIONS)) is None:
            return
        left, top, right, bottom = np.subtract(place.bounds, 0.5)
        first, last = (np.array(layer.data_to_world(corner)) for corner in [(top, left), (bottom, right)])
        side = dist((top, left), (bottom, right)) / np.sqrt(2)
        places = max(places, _LEAST_IN_VIEW / side)
        camera = self._viewer.scene.camera
        camera.center = tuple((first + last) / 2)
        if self._session.view.is_blind:  # the user's zoom is kept from point to point
            self._canvas.take_keys()
        else:
            camera.zoom = min(self._viewer.canvas.size) / (places * dist(first, last) / np.sqrt(2))
