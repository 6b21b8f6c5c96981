"""The layers that show the current image's regions and prediction. They hold nothing: deleting one loses no work."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any
from weakref import ref

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils import CyclicLabelColormap
from napari.utils.events import Event
from psygnal import Signal
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QOpenGLWidget

from ...app.overlay_view import CONFIDENCE, ProbabilityMap, ShownClasses
from ...app.scope import is_large
from ...app.session import Session
from ...study import Window
from ...study.project.records import ImageEntry
from .images import ROLE, ImageLayers, placement
from .painters import Painter
from .rasters import Raster, pyramid

# The layer of CONFIDENCE shows whichever map is chosen, and takes its name.
REGIONS, OVERLAY, OUTLINES = "Regions", "Overlay", "Outlines"
#: The role of a duplicate of one of the pictures, which is neither an image to label nor ours to remove.
COPY = "Copy"
_DRAWN_AT_ONCE = 2_000_000  # pixels
_LEGEND = "histolex_legend"
_BOTTOM_TO_TOP = (OVERLAY, CONFIDENCE, OUTLINES, REGIONS)
_PREDICTED = (OVERLAY, CONFIDENCE, OUTLINES)
_OPTIONS: dict[str, dict[str, Any]] = {
    OVERLAY: {"opacity": 0.25},
    CONFIDENCE: {"opacity": 0.55, "visible": False, "rgb": False, "colormap": "viridis", "contrast_limits": (0, 1)},
    OUTLINES: {"rgb": True},
    REGIONS: {"rgb": True},
}


def label_colormap(colors: list[str]) -> CyclicLabelColormap:
    # For a direct colormap napari compiles kernels on the interface thread, which takes seconds.
    return CyclicLabelColormap(colors=["transparent", *colors])


class Canvas:
    """Keeps one layer for each role on the current image. One that the user renames, edits or copies becomes theirs.

    The same layers go on to the next image, since napari is slow to add one and slower still to remove it. For the
    same reason they are added one in each turn of the event loop.
    """

    #: A layer has come or gone, or its visibility or opacity has changed.
    changed = Signal()
    #: A new layer of regions, for the tools to attach to.
    regions_added = Signal(object)

    def __init__(self, viewer: ViewerModel, session: Session, images: ImageLayers) -> None:
        workspace, results, toolbox = session.workspace, session.results, session.toolbox
        self._viewer, self._workspace, self._results, self._images = viewer, workspace, results, images
        self._toolbox, self._drawing = toolbox, session.drawing
        self.layers: dict[str, Layer] = {}
        self.view = session.view
        self._rearranging = False
        #: The widget that napari draws on, once a dock has found it.
        self.surface: ref[QOpenGLWidget] | None = None
        self._painter: Painter | None = None
        self._rasters: dict[str, Raster] = {}
        #: The overlay as it is shown, for a copy of its layer to keep.
        self._shown: ShownClasses | None = None
        self._outlines_waiting = False
        #: Whether the layer of regions, which has the keys, is to be selected once it is there.
        self._wants_keys = False
        #: How each role's next layer is made, which is as its last one was left.
        self._options = {role: dict(options) for role, options in _OPTIONS.items()}
        # The layer list must not be changed from inside one of its own events.
        self._soon = QTimer()
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.sync)

        workspace.current_changed.connect(self._sync_soon)
        workspace.dropped.connect(self._sync_soon)
        workspace.current_changed.connect(self.view.forget_image)
        self.view.map_changed.connect(self._show_map)
        self.view.classes_changed.connect(self._redraw_prediction)
        self.view.marker_changed.connect(self._redraw_regions)
        results.prediction_changed.connect(self._show_prediction)
        workspace.classes_changed.connect(self._recolor)
        workspace.regions_changed.connect(self._redraw_regions)
        toolbox.draft_changed.connect(self._redraw_draft)
        images.shown.connect(self._turn)
        images.moved.connect(self._follow_image)
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removing.connect(self._make_context_current)
        viewer.layers.events.removed.connect(self._on_removed)

    @property
    def rearranging(self) -> bool:
        """Whether it is Histolex, and not the user, that is adding, removing and selecting layers."""
        return self._rearranging or self._images.is_turning or self.is_behind

    @property
    def is_behind(self) -> bool:
        """Whether the layers are yet to be brought in line."""
        return self._soon.isActive()

    @property
    def overlay_role(self) -> str:
        """The layer that shows the prediction in the chosen way."""
        return CONFIDENCE if self.view.map else OVERLAY

    @property
    def overlay_visible(self) -> bool:
        return self.is_visible(OVERLAY) or self.is_visible(CONFIDENCE)

    @property
    def outlined(self) -> bool:
        """Whether the outlines are shown, or will be with the overlay."""
        return self.is_visible(OUTLINES) or self._outlines_waiting

    def any_layer(self) -> Layer | None:
        """A layer that lies on the current image, to convert positions with."""
        return next(iter(self.layers.values()), None)

    def take_keys(self) -> None:
        """Have the keyboard back from a field that was typed in."""
        if self.surface and (surface := self.surface()):
            surface.setFocus()

    def toggle_overlay(self) -> None:
        if self.overlay_visible:
            self._outlines_waiting = self.is_visible(OUTLINES)
            self._set_visible(False, *_PREDICTED)
        else:
            self.reveal_overlay()

    def reveal_overlay(self) -> None:
        roles = [self.overlay_role, *[OUTLINES] * self._outlines_waiting]
        self._outlines_waiting = False
        self._set_visible(True, *roles)
        if not (self._is_on_current and self.layers.keys() >= set(roles)):
            self._sync_soon()

    def set_outlined(self, outlined: bool) -> None:
        self._outlines_waiting = False
        self._set_visible(outlined, OUTLINES)
        if outlined:
            self.reveal(OUTLINES)
        self.changed.emit()

    def sync(self, *, only: Sequence[str] | None = None) -> None:
        """Bring the layers a step nearer to the current image, restoring any that were deleted. The rest follows soon.

        With `only`, no layer is added but those, and none that the next image may want is removed.
        """
        self._soon.stop()
        entry, layers = self._workspace.current, self._viewer.layers
        if prediction := self._results.prediction:
            self.view.forget_classes_not_in(prediction)
        selected = layers.selection.active
        selected_role = selected.metadata.get(ROLE) if selected else None
        with self._rearrange():
            self._remove_outlived(removing=only is None)
            if entry is None:
                self._painter = None
            elif not self._is_on_current:
                self._turn_to(Painter(self._workspace, self._results, self._toolbox, self.view, entry))
                self._wants_keys = not selected_role
            missing = [role for role in self._roles_wanted() if role not in self.layers]
            due = [role for role in missing if role in only] if only is not None else missing[:1]
            for role in due:
                self._add(role)
            if due != missing or only is not None:
                self._sync_soon()
            if self._wants_keys and REGIONS in self.layers:
                self._wants_keys, selected_role = False, REGIONS
            if (selected := self.layers.get(selected_role or "", selected)) in layers:
                layers.selection.active = selected
        self._write_legend()
        self._name_map()
        self.changed.emit()

    def reveal(self, role: str) -> Layer | None:
        if role not in self.layers or not self._is_on_current:
            self._options[role]["visible"] = True
            self.sync(only=[role])
        self._set_visible(True, role)
        return self.layers.get(role)

    def select(self, role: str) -> Layer | None:
        with self._rearrange():
            if (layer := self.reveal(role)) and self._viewer.layers.selection.active is not layer:
                self._viewer.layers.selection.active = layer
        return layer

    @contextmanager
    def _rearrange(self) -> Iterator[None]:
        before, self._rearranging = self._rearranging, True
        try:
            yield
        finally:
            self._rearranging = before

    def _turn(self, has_new_layer: bool) -> None:
        """A project that is being opened shows its first image before it has its model, which will want the layers."""
        if not has_new_layer:  # which lies on top, and has taken its turn
            self.sync(only=())
        self._sync_soon()

    def _sync_soon(self) -> None:
        self._soon.start(0)

    @property
    def _is_on_current(self) -> bool:
        return self._painter is not None and self._painter.entry is self._workspace.current

    def _roles_wanted(self) -> list[str]:
        if self._results.prediction:
            return [REGIONS, OVERLAY, OUTLINES, *[CONFIDENCE] * bool(self.view.map)]
        return [REGIONS] if self._workspace.current else []

    def _remove_outlived(self, removing: bool) -> None:
        """With a model, the overlay's layers stay, blank, until the next image has been classified."""
        workspace, layers = self._workspace, self._viewer.layers
        lasting = (
            _BOTTOM_TO_TOP if workspace.current and (self._results.trained or not removing) else self._roles_wanted()
        )
        roles = self.layers.items()
        kept = [each for role, each in roles if role in lasting and each.multiscale == self._is_lazy(role)]
        # This includes the stand-in that shows a sample's regions until a dock opens.
        outlived = [layer for layer in layers if layer.metadata.get(ROLE, COPY) != COPY and layer not in kept]
        outlived += self._images.outlived() if removing else []
        with layers.batched_update() if outlived else nullcontext():  # napari collects garbage after each batch
            for layer in outlived:
                layers.remove(layer)

    def _is_lazy(self, role: str) -> bool:
        """A small image's overlay is a plain array, which napari can save and paint, and other plugins can use."""
        return role != OVERLAY or is_large(self._workspace.current)

    def _turn_to(self, painter: Painter) -> None:
        self._painter, layers = painter, self._viewer.layers
        image = self._images.layer_of(painter.entry)
        covered = any(layers.index(layer) < layers.index(image) for layer in self.layers.values())
        for role in filter(self.layers.__contains__, _BOTTOM_TO_TOP):
            self.layers[role].data = self._new_data(role, painter)
            if covered:
                layers.move(layers.index(self.layers[role]), len(layers))
        self._follow_image()

    def _new_data(self, role: str, painter: Painter) -> list | np.ndarray:
        shape = painter.entry.source.shape
        if role == OVERLAY:
            self._rasters.pop(role, None)
            if (labels := self._plain_overlay()) is not None or not self._is_lazy(role):
                return np.zeros(shape, np.uint8) if labels is None else labels
        self._rasters[role] = Raster(
            *{
                OVERLAY: (painter.labels, shape, np.uint8),
                CONFIDENCE: (painter.probabilities, shape, np.float32),
                OUTLINES: (painter.outlines, (*shape, 4), np.uint8),
                REGIONS: (painter.regions, (*shape, 4), np.uint8),
            }[role]
        )
        return self._rasters[role].levels

    def _add(self, role: str) -> None:
        if (painter := self._painter) is None:
            return
        image, layers = self._images.layer_of(painter.entry), self._viewer.layers
        options = {"name": role, "metadata": {ROLE: role}, "multiscale": self._is_lazy(role)}
        options |= placement(image) | self._options[role]
        layer = (Labels if role == OVERLAY else Image)(self._new_data(role, painter), **options)
        above = [self.layers[each] for each in _BOTTOM_TO_TOP[_BOTTOM_TO_TOP.index(role) :] if each in self.layers]
        self.layers[role] = layer
        layers.insert(max(layers.index(image) + 1, min(map(layers.index, above), default=len(layers))), layer)
        layer.events.visible.connect(self._on_look_changed)
        layer.events.opacity.connect(self._on_look_changed)
        if role == REGIONS:
            self.regions_added.emit(layer)
        elif role == OVERLAY:
            for emitter in (layer.events.name, layer.events.paint, layer.events.data):
                emitter.connect(self._give_away)

    def _plain_overlay(self) -> np.ndarray | None:
        """The labels of a plain overlay, unless they take long enough to be drawn in the background."""
        entry, prediction = self._workspace.current, self._results.prediction
        self._shown = shown = self.view.classes_of(prediction) if prediction else None
        self._drawing.drop()
        if entry is None or shown is None or self._is_lazy(OVERLAY):
            return None
        if (whole := Window.whole(entry.source.shape)).area <= _DRAWN_AT_ONCE or self.view.is_blind:
            return shown(whole, 1)
        self._drawing.start("Drawing", lambda _: shown(whole, 1), partial(self._fill_overlay, entry))
        return None

    def _fill_overlay(self, entry: ImageEntry | None, labels: np.ndarray | None) -> None:
        layer = self.layers.get(OVERLAY)
        if layer and labels is not None and self._is_on_current and entry is self._workspace.current:
            with self._rearrange():
                layer.data = labels  # a new array, as the user may have kept the last

    def _give_away(self, event: Event) -> None:
        """Leave the overlay to the user, who has renamed or changed it. The next one gets a new layer."""
        if (layer := self.layers.get(OVERLAY)) and layer is event.source and not self._rearranging:
            self._let_go(OVERLAY)
            self._disown(layer)
            if layer.name == OVERLAY:
                layer.name = f"{OVERLAY} (edited)"
            self.changed.emit()

    def _on_inserted(self, event: Event) -> None:
        # napari's Duplicate copies the metadata too.
        if (layer := event.value).metadata.get(ROLE) == OVERLAY and layer is not self.layers.get(OVERLAY):
            self._disown(layer)
        elif ROLE in layer.metadata and isinstance(layer, Image) and layer not in self.layers.values():
            layer.metadata[ROLE] = COPY

    def _disown(self, layer: Layer) -> None:
        del layer.metadata[ROLE]
        if layer.multiscale and (shown := self._shown):
            layer.data = pyramid(lambda tile: shown(tile.window, tile.step), shown.prediction.image_shape, np.uint8)

    def _let_go(self, role: str) -> None:
        layer = self.layers.pop(role)
        self._rasters.pop(role, None)
        self._options[role].update(opacity=layer.opacity, visible=layer.visible)
        layer.events.visible.disconnect(self._on_look_changed)
        layer.events.opacity.disconnect(self._on_look_changed)

    def _make_context_current(self) -> None:
        # On removing a layer napari sends its pending OpenGL commands to whichever context is current. If that is the
        # window's and not the canvas's, the next draw can crash the process.
        if self.surface and (surface := self.surface()):
            with suppress(RuntimeError):  # the window is already gone
                surface.makeCurrent()

    def _on_removed(self, event: Event) -> None:
        layer = event.value
        role = layer.metadata.get(ROLE)
        if role in self.layers and self.layers[role] is layer:
            self._let_go(role)
            if not self.rearranging:
                self.changed.emit()

    def _on_look_changed(self) -> None:
        self.changed.emit()

    def is_visible(self, role: str) -> bool:
        return role in self.layers and self.layers[role].visible

    def _set_visible(self, visible: bool, *roles: str) -> None:
        for role in roles:
            self._options[role]["visible"] = visible
            if role in self.layers and self.layers[role].visible != visible:
                self.layers[role].visible = visible

    def _name_map(self) -> None:
        if layer := self.layers.get(CONFIDENCE):
            layer.name = (self.view.map or ProbabilityMap()).title

    def _show_map(self) -> None:
        self._set_visible(bool(self.view.map), CONFIDENCE)
        self._set_visible(not self.view.map, OVERLAY)
        self._redraw(CONFIDENCE)
        if self.view.map:
            self.sync(only=[CONFIDENCE])
        self._name_map()

    def _show_prediction(self) -> None:
        if self._results.prediction is None:
            self._sync_soon()
            return
        kept = self.layers.keys() & _PREDICTED if self._is_on_current else ()
        self.sync(only=[OVERLAY])
        self._redraw(*kept)

    def _write_legend(self) -> None:
        if (
            (overlay := self.layers.get(OVERLAY))
            and self._painter
            and (prediction := self._results.prediction_of(self._painter.entry))
        ):
            legend = (prediction.classes, self._workspace.colors_of(prediction))
            if overlay.metadata.get(_LEGEND) != legend:
                overlay.metadata[_LEGEND] = legend
                overlay.colormap = label_colormap(legend[1])
                # napari shows a label's features under the cursor.
                overlay.features = {"class": ["no tissue", *prediction.classes]}
                self._redraw(OUTLINES)

    def _recolor(self) -> None:
        self._redraw_regions()
        self._write_legend()

    def _redraw_prediction(self) -> None:
        self._redraw(*_PREDICTED)

    def _redraw_regions(self) -> None:
        if self._painter:
            self._painter.forget_regions()
            self._redraw(REGIONS)

    def _redraw_draft(self) -> None:
        self._redraw(REGIONS, thumbnail=False)

    def _redraw(self, *roles: str, thumbnail: bool = True) -> None:
        if OVERLAY in roles:
            self._fill_overlay(self._workspace.current, self._plain_overlay())
        for role in self._rasters.keys() & roles:
            self._rasters[role].update()
            self.layers[role].refresh(thumbnail=thumbnail, extent=False)

    def _follow_image(self) -> None:
        if self._painter and self._images.is_open(self._painter.entry):
            wanted = placement(self._images.layer_of(self._painter.entry))
            for layer in self.layers.values():
                present = {"scale": layer.scale, "affine": layer.affine.affine_matrix, "units": layer.units}
                for name, value in wanted.items():
                    if not np.array_equal(present[name], value):  # each change draws the layer again
                        setattr(layer, name, value)
