"""Passes the mouse on the layer of regions to the tools."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from ...app.tools import Move, Pointer, Toolbox
from .canvas import REGIONS, Canvas

_LEFT_BUTTON = 1


class PointerLink:
    """napari sends input to the selected layer, so a tool is in hand exactly while the layer of regions is selected."""

    def __init__(self, viewer: ViewerModel, toolbox: Toolbox, canvas: Canvas) -> None:
        self._viewer, self._toolbox, self._canvas = viewer, toolbox, canvas
        self._panning = False
        self._suspended: list[Callable] = []
        canvas.regions_added.connect(self._attach)
        canvas.changed.connect(self._put_down_if_unselected)
        toolbox.changed.connect(self._take_up)
        viewer.layers.selection.events.active.connect(self._put_down_if_unselected)
        viewer.scene.camera.events.zoom.connect(self._set_cursor)

    def _attach(self, layer: Layer) -> None:
        layer.mouse_drag_callbacks.append(self._on_drag)
        layer.mouse_move_callbacks.append(self._on_move)
        layer.mouse_double_click_callbacks.append(self._on_double_click)

        @layer.bind_key("Space")
        def pan_while_held(_: Layer) -> Iterator[None]:
            self._panning = True
            self._set_cursor()
            yield
            self._panning = False
            self._set_cursor()

        self._set_cursor()

    def _take_up(self) -> None:
        self._panning = False
        if self._toolbox.tool is not Move:
            self._canvas.select(REGIONS)
        self._set_cursor()

    def _put_down_if_unselected(self) -> None:
        layer = self._canvas.layers.get(REGIONS)
        in_hand = layer is not None and layer.visible and self._viewer.layers.selection.active is layer
        if not (in_hand or self._canvas.rearranging or self._toolbox.tool is Move):
            self._toolbox.choose(Move)

    @property
    def _drawing(self) -> bool:
        return self._toolbox.tool is not Move and not self._panning and self._viewer.dims.ndisplay == 2

    def _suspend_double_click_zoom(self) -> None:
        """A double click closes a polygon, and napari would also zoom on it."""
        callbacks = self._viewer.mouse_double_click_callbacks
        if self._drawing:
            self._suspended += callbacks
            callbacks.clear()
        else:
            callbacks.extend(self._suspended)
            self._suspended.clear()

    def _set_cursor(self) -> None:
        self._suspend_double_click_zoom()
        if layer := self._canvas.layers.get(REGIONS):
            layer.mouse_pan = not self._drawing
            if self._viewer.layers.selection.active is layer or not self._drawing:
                # napari multiplies the size by the zoom.
                layer.cursor_size = self._toolbox.brush_size / self._viewer.scene.camera.zoom
                layer.cursor = self._toolbox.tool.cursor if self._drawing else Move.cursor

    def _pointer(self, layer: Layer, event: Any) -> Pointer:
        position = np.array(event.position[-2:])
        one_screen_pixel = np.eye(2) / self._viewer.scene.camera.zoom
        here, *beside = (layer.world_to_data(point) for point in [position, *(position + one_screen_pixel)])
        span = np.sqrt(abs(np.linalg.det(np.array(beside) - here)))
        # napari counts from the centre of the first pixel, and regions from its corner.
        return Pointer((float(here[1]) + 0.5, float(here[0]) + 0.5), float(span))

    def _on_drag(self, layer: Layer, event: Any) -> Iterator[None]:
        if not self._drawing or event.button != _LEFT_BUTTON:
            return
        toolbox = self._toolbox
        toolbox.press(self._pointer(layer, event))
        yield
        while toolbox.gesture and event.type == "mouse_move":
            toolbox.gesture.drag(self._pointer(layer, event))
            yield
        if toolbox.gesture:
            toolbox.gesture.release(self._pointer(layer, event))

    def _on_move(self, layer: Layer, event: Any) -> None:
        if self._toolbox.gesture and not event.is_dragging:
            self._toolbox.gesture.hover(self._pointer(layer, event))

    def _on_double_click(self, layer: Layer, event: Any) -> None:
        self._toolbox.finish()
