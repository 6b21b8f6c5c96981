"""Ties review to the viewer: its clicks, its camera and the legend on the canvas."""

from collections.abc import Iterator
from math import dist
from typing import Any

import numpy as np
from napari.components import ViewerModel
from qtpy.compat import isalive
from shapely.geometry.base import BaseGeometry

from ...app.overlay_view import reading_at
from ...app.session import Session
from ...app.tools import Move
from .canvas import REGIONS, Canvas
from .legend import Legend, Line

OUT_OF_DATE, UPDATING = "The overlay is out of date", "Updating the overlay…"
_VIRIDIS = {"High": "#fde725", "Middle": "#21918c", "Low": "#440154"}
_LEFT_BUTTON = 1
_CLICK_SLOP = 4  # screen pixels
_PLACES_IN_VIEW, _LEAST_IN_VIEW = 10, 240  # and image pixels


class ReviewLink:
    def __init__(self, viewer: ViewerModel, session: Session, canvas: Canvas) -> None:
        self._viewer, self._session, self._canvas = viewer, session, canvas
        self._pixel: tuple[float, float] | None = None
        self.legend: Legend | None = None
        viewer.mouse_drag_callbacks.append(self._on_press)
        viewer.mouse_move_callbacks.append(self._on_move)
        session.view.visited.connect(self._fly)
        workspace, view = session.workspace, session.view
        for signal in (canvas.changed, session.live.changed, workspace.classes_changed, workspace.options_edited):
            signal.connect(self._write_legend)
        for signal in (session.results.prediction_changed, view.map_changed, view.legend_changed):
            signal.connect(self._write_legend)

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
        if prediction is None or not self._canvas.overlay_visible:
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

    def _fly(self, place: BaseGeometry) -> None:
        if (layer := self._canvas.select(REGIONS)) is None:
            return
        left, top, right, bottom = np.subtract(place.bounds, 0.5)
        first, last = (np.array(layer.data_to_world(corner)) for corner in [(top, left), (bottom, right)])
        side = dist((top, left), (bottom, right)) / np.sqrt(2)
        places = max(_PLACES_IN_VIEW, _LEAST_IN_VIEW / side)
        camera = self._viewer.scene.camera
        camera.center = tuple((first + last) / 2)
        camera.zoom = min(self._viewer.canvas.size) / (places * dist(first, last) / np.sqrt(2))
