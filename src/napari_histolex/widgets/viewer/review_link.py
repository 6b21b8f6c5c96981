"""Ties review to the viewer: its keys, clicks, camera and the caption on the canvas."""

from collections.abc import Iterator
from functools import partial
from math import dist
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer
from napari.utils.events import Event

from ...app.overlay_view import reading_at
from ...app.session import Session
from ...app.tools import Move
from .canvas import REGIONS, Canvas
from .images import ROLE
from .pointer import key_handler

OUT_OF_DATE, UPDATING = "Overlay out of date: T trains", "Updating the overlay…"
_LEFT_BUTTON = 1
_CLICK_SLOP = 4  # screen pixels
_PLACES_IN_VIEW = 10


class ReviewLink:
    def __init__(self, viewer: ViewerModel, session: Session, canvas: Canvas) -> None:
        self._viewer, self._session, self._canvas = viewer, session, canvas
        self._pixel: tuple[float, float] | None = None
        self._caption, self._flight_due = "", False
        self._borrowed: list[tuple[Layer, dict]] = []
        results, queue = session.results, session.queue

        keys = {"T": session.training.train, "O": self._canvas.toggle_overlay, "A": queue.accept, "N": queue.next}
        for key, action in keys.items():
            viewer.bind_key(key, key_handler(action), overwrite=True)
        for layer in viewer.layers:
            self._free_key(layer)
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.mouse_drag_callbacks.append(self._on_press)
        viewer.mouse_move_callbacks.append(self._on_move)
        queue.selection_changed.connect(self._go_to_place)
        self._canvas.changed.connect(self._fly)
        session.toolbox.changed.connect(self._leave_queue_to_draw)
        for signal in (self._canvas.changed, session.live.changed, results.prediction_changed):
            signal.connect(self._write_caption)

    def _on_inserted(self, event: Event) -> None:
        self._free_key(event.value)

    def _free_key(self, layer: Layer) -> None:
        # A selected image layer keeps O for turning a plane in 3D, which a flat one has no use for.
        if isinstance(layer, Image) and layer.ndim == 2:
            layer.bind_key("O", key_handler(self._canvas.toggle_overlay), overwrite=True)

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
            self._write_caption()

    def _write_caption(self) -> None:
        session, lines = self._session, []
        if (prediction := session.results.prediction) and self._canvas.overlay_visible:
            if session.results.overlay_is_stale:
                lines.append(UPDATING if session.live.updating else OUT_OF_DATE)
            if self._pixel and (reading := reading_at(prediction, *self._pixel)):
                lines.append(reading)
        if (caption := "   ".join(lines)) != self._caption:
            self._caption = caption
            self._viewer.canvas.overlays.text.update({"text": caption, "visible": bool(caption), "box": True})

    def _go_to_place(self) -> None:
        session, item = self._session, self._session.queue.selected
        self._flight_due = False
        self._return_number_keys()
        if item is None:
            session.view.mark(None)
            return
        session.toolbox.choose(Move)
        if item.entry is not session.workspace.current:
            session.workspace.show(item.entry)
        self._flight_due = True
        self._fly()

    def _fly(self) -> None:
        """Centre the selected place, as soon as its image is on the canvas."""
        session, item = self._session, self._session.queue.selected
        if not (self._flight_due and item and item.entry is session.workspace.current):
            return
        self._flight_due = False
        if (layer := self._canvas.reveal(REGIONS)) is None:
            self._flight_due = True
            return
        left, top, right, bottom = np.subtract(item.place.geometry.bounds, 0.5)
        first, last = (np.array(layer.data_to_world(corner)) for corner in [(top, left), (bottom, right)])
        camera = self._viewer.scene.camera
        camera.center = tuple((first + last) / 2)
        camera.zoom = min(self._viewer.canvas.size) / (_PLACES_IN_VIEW * dist(first, last) / np.sqrt(2))
        session.view.mark(item.place.geometry)
        self._borrow_number_keys()

    def _leave_queue_to_draw(self) -> None:
        if self._session.queue.selected and self._session.toolbox.tool is not Move:
            self._session.queue.select(None)

    def _borrow_number_keys(self) -> None:
        """While a place is selected they relabel it, and do not take up a tool."""
        for layer in self._viewer.layers:
            if isinstance(layer, Image) or ROLE in layer.metadata:
                self._borrowed.append((layer, dict(layer.keymap)))
                for index in range(9):
                    layer.bind_key(str(index + 1), key_handler(partial(self._relabel, index)), overwrite=True)

    def _return_number_keys(self) -> None:
        while self._borrowed:
            layer, keymap = self._borrowed.pop()
            layer.keymap.clear()
            layer.keymap.update(keymap)

    def _relabel(self, index: int) -> None:
        if index < len(classes := self._session.workspace.classes):
            self._session.queue.answer(classes[index].name)
