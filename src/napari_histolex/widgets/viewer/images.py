"""The link between a viewer's image layers and the workspace's images."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL.ExifTags
from napari.components import ViewerModel
from napari.layers import Image, Layer
from napari.utils.events import Event, EventEmitter
from psygnal import Signal

from ... import study
from ...app.scheduler import Jobs
from ...app.workspace import Workspace
from ...study import Window
from ...study.checksums import checksum
from ...study.formats.pictures import open_picture
from ...study.project.records import ImageEntry, ImageSource
from ..common.relay import post
from .channels import channels_from, colour_layer, is_channel
from .file_layers import PATH, file_layer, image_behind, physical_scale, redraw
from .other_readers import layer_for, opened, pixel_lengths, truer_image

#: Keys of `Layer.metadata`: what one of the plugin's own layers shows, and the (classes, regions) an image comes with.
ROLE, LABELS = "histolex_role", "histolex_labels"
#: And: that a layer is hidden behind one that was made here from it.
_JOINED = "histolex_joined"


def placement(layer: Layer) -> dict[str, Any]:
    """The attributes that lay a 2D layer of the same height and width exactly on `layer`."""
    origin, down, across = (np.array(layer.data_to_world(point)[-2:]) for point in [(0, 0), (1, 0), (0, 1)])
    scale = np.array(layer.scale[-2:])
    affine = np.eye(3)
    affine[:2] = np.column_stack([(down - origin) / scale[0], (across - origin) / scale[1], origin])
    return {"scale": scale, "affine": affine, "units": layer.units[-2:]}


def microns_per_pixel(layer: Layer) -> float | None:
    """The side of a square with a pixel's area, from the layer's units or, where it has none, from its file."""
    if lengths := pixel_lengths(layer):
        return float(np.sqrt(lengths[0] * lengths[1]))
    image = None if PATH in layer.metadata else opened(_path(layer))
    return image.microns_per_pixel if image and image.shape[:2] == tuple(layer.level_shapes[0][-2:]) else None


def plane_of(layer: Layer, viewer: ViewerModel) -> tuple[int, ...]:
    """The index of the plane in view, which is empty for a layer that is one picture."""
    sizes = np.array(layer.level_shapes[0][:-2])
    if not len(sizes) or (isinstance(layer, Image) and not layer.rgb and sizes.tolist() == [3]):  # colour comes first
        return ()
    point = np.pad(viewer.dims.point, (layer.ndim, 0))[-layer.ndim :]
    return tuple(np.rint(layer.world_to_data(point)[:-2]).clip(0, sizes - 1).astype(int).tolist())


def _source(layer: Image, plane: tuple[int, ...]) -> ImageSource:
    height, width = map(int, layer.level_shapes[0][-2:])
    levels = list(layer.data) if layer.multiscale else [layer.data]
    if plane:
        import dask.array  # slow to import, and seldom needed

        levels = [(each if isinstance(each, np.ndarray) else dask.array.asarray(each))[plane] for each in levels]
    # A new view, because features are kept by their array's identity, and the user may have changed it in place.
    data = image_behind(levels[0]) or [each.view() if isinstance(each, np.ndarray) else each for each in levels]
    path = _path(layer)
    return ImageSource(_name(layer, plane), data, (height, width), microns_per_pixel(layer), path, checksum(path))


def _name(layer: Layer, plane: tuple[int, ...]) -> str:
    return f"{layer.name}, plane {'-'.join(map(str, plane))}" if plane else layer.name


def _path(layer: Layer) -> Path | None:
    return layer.metadata.get(PATH) or (Path(layer.source.path).resolve() if layer.source.path else None)


def _is_turned(path: Path) -> bool:
    """Readers disagree on whether to follow a photograph's orientation tag."""
    try:
        with open_picture(path) as picture:
            return picture.format != "PNG" and picture.getexif().get(PIL.ExifTags.Base.Orientation, 1) != 1
    except Exception:  # whatever Pillow cannot open is no photograph
        return False


class ImageLayers:
    """Gives each image layer, or each plane of a stack, an entry, and makes a layer for an entry that has none.

    A labelled entry keeps the user's layer after deletion, and can put it back. A layer made here lasts only while its
    image is the one shown.
    """

    #: An image layer's transform or units have changed.
    moved = Signal()
    #: The workspace's `show` has made an image the current one, and whether it had to add a layer for that.
    shown = Signal(bool)

    def __init__(self, viewer: ViewerModel, workspace: Workspace, jobs: Jobs) -> None:
        self._viewer, self._workspace, self.jobs = viewer, workspace, jobs
        self._layers: dict[ImageEntry, Image] = {}
        self._planes: dict[ImageEntry, tuple[int, ...]] = {}
        #: The entries whose layers were made here.
        self._made: set[ImageEntry] = set()
        #: The layers of images that are no longer in the workspace, until they are removed.
        self._dropped: set[Image] = set()
        #: True while `show` is adding and hiding layers.
        self.is_turning = False
        for layer in viewer.layers:
            self._meet(layer)
        if entries := self._entries_of(viewer.layers.selection.active):
            workspace.choose_image(entries[0])
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.dims.events.point.connect(self._follow_plane)
        workspace.showing.connect(self._show)
        workspace.dropped.connect(self._forget_dropped)
        if workspace.current and not self.is_open(workspace.current):
            self._show(workspace.current)

    def layer_of(self, entry: ImageEntry) -> Image:
        return self._layers[entry]

    def is_open(self, entry: ImageEntry) -> bool:
        return entry in self._layers and self._layers[entry] in self._viewer.layers

    def turn_to_selected(self) -> None:
        """Work on the image whose layer is selected, as napari's own tools do."""
        entries = self._entries_of(layer := self._viewer.layers.selection.active)
        if entries and (before := self._workspace.current) not in entries:
            self._adopt(layer)
            self._fit_if_unlike(before)

    def _show(self, entry: ImageEntry) -> None:
        self.is_turning, n_layers = True, len(self._viewer.layers)
        try:
            self._bring_into_view(entry)
        finally:
            self.is_turning = False
        self.shown.emit(len(self._viewer.layers) > n_layers)
        self._viewer.fit_to_view(layers=[self._layers[entry]])

    def _bring_into_view(self, entry: ImageEntry) -> None:
        """Open this image if need be, and hide the others, which may cover it."""
        if entry not in self._layers:
            self._make_layer(entry)
        layer, plane, layers = self._layers[entry], self._planes[entry], self._viewer.layers
        if layer not in layers:
            layers.append(layer)
        if plane:
            point = layer.data_to_world((*plane, 0, 0))[: len(plane)]
            first = self._viewer.dims.ndim - layer.ndim
            self._viewer.dims.set_point(range(first, first + len(plane)), point)
        self._workspace.choose_image(entry)
        for other in self._layers.values():
            if other.visible != (other is layer):  # even the same value draws the layer again
                other.visible = other is layer

    def view_of(self, entry: ImageEntry) -> Window:
        """The image's pixels that are on screen or, if none are, all of them."""
        whole = Window.whole(entry.source.shape)
        if not self.is_open(entry):
            return whole
        camera, layer = self._viewer.scene.camera, self._layers[entry]
        reach = np.array(self._viewer.canvas.size) / camera.zoom / 2
        corners = [
            layer.world_to_data((*self._viewer.dims.point[:-2], *(camera.center[-2:] + reach * side)))[-2:]
            for side in [(-1, -1), (-1, 1), (1, -1), (1, 1)]
        ]
        view = Window(*np.min(corners, axis=0), *np.max(corners, axis=0)).in_cells(1).overlap(whole)
        return view if min(view.shape) > 0 else whole

    def set_pixel_size(self, entries: list[ImageEntry], microns: float) -> None:
        """Give images a pixel size, and their layers a scale and units."""
        closed = [entry for entry in entries if not self.is_open(entry)]
        self._workspace.update_images({entry: replace(entry.source, microns_per_pixel=microns) for entry in closed})
        for entry in filter(self.is_open, entries):
            self._rescale(entry, microns)

    def _rescale(self, entry: ImageEntry, microns: float) -> None:
        layer, camera = self._layers[entry], self._viewer.scene.camera
        middle = layer.world_to_data((*self._viewer.dims.point[:-2], *camera.center[-2:]))
        zoom = camera.zoom * abs(layer.scale[-1]) / microns
        for name, value in physical_scale(microns).items():
            setattr(layer, name, (*getattr(layer, name)[:-2], *value))
        if entry is self._workspace.current:  # the same pixels stay on screen
            camera.center, camera.zoom = tuple(layer.data_to_world(middle)[-2:]), zoom

    def outlived(self) -> list[Image]:
        """The layers to remove: those of dropped images, and one made here whose image is no longer the current one."""
        left = [self._layers[each] for each in self._made if each is not self._workspace.current]
        dropped, self._dropped = self._dropped - set(self._layers.values()), set()
        return [layer for layer in (*left, *dropped) if layer in self._viewer.layers]

    def _forget_dropped(self) -> None:
        listed = {entry for entry in self._workspace.images if not entry.source.missing}
        self._dropped |= {self._forget(entry) for entry in list(self._layers) if entry not in listed}

    def _make_layer(self, entry: ImageEntry) -> None:
        layer, pixels = file_layer(entry.source, self._forget(next(iter(self._made))) if self._made else None)
        self._layers[entry], self._planes[entry] = layer, ()
        self._made.add(entry)

        def show(_: None) -> None:
            with layer.events.data.blocker(self._on_layer_changed):
                redraw(layer)

        self.jobs.start("Reading the image", pixels.load, show)

    def _entries_of(self, layer: Layer | None) -> list[ImageEntry]:
        return [entry for entry, known in self._layers.items() if known is layer]

    def _closed_twin(self, source: ImageSource, plane: tuple[int, ...]) -> ImageEntry | None:
        """The entry that the same file already has, from a project or from an earlier layer."""
        for entry in self._workspace.images if (path := source.path) else ():
            if entry.source.path != path or self.is_open(entry) or self._planes.get(entry, ()) != plane:
                continue
            if entry.source.missing and entry.suits(source):
                self._workspace.offer_sources({entry: source})
            same = (entry.source.shape, entry.source.checksum) == (source.shape, source.checksum)
            if same and not entry.source.missing and (entry in self._layers or not (path and _is_turned(path))):
                return entry
        return None

    def _on_inserted(self, event: Event) -> None:
        before = self._workspace.current
        self._meet(event.value)
        self._fit_if_unlike(before)

    def _fit_if_unlike(self, before: ImageEntry | None) -> None:
        # napari fits the view only to its first layer, and the place in view means nothing on an image of another size.
        if before and (entry := self._workspace.current) and entry.source.shape != before.source.shape:
            self._viewer.fit_to_view(layers=[self._layers[entry]])

    def _meet(self, layer: Layer) -> None:
        if is_channel(layer) and not self._entries_of(layer):
            post(self._join_channels, layer)  # once the others have come
        elif _JOINED in layer.metadata:
            return
        elif ROLE not in layer.metadata and not self._entries_of(layer) and (truer := truer_image(layer, _path(layer))):
            post(self._stand_in, layer, *truer)
        else:
            self._adopt(layer, chosen=self._may_take_over(layer))

    def _may_take_over(self, layer: Layer) -> bool:
        """A file or a sample is opened to be worked on. An array may be anything, such as another plugin's result."""
        current = self._workspace.current
        return current is None or current in self._workspace.visitors or bool(_path(layer)) or LABELS in layer.metadata

    def _stand_in(self, layer: Layer, image: study.Image, path: Path | None) -> None:
        if layer in self._viewer.layers and (made := layer_for(image, path, layer)):
            layer.metadata[_JOINED], layer.visible = True, False
            if path:  # the file has all of it, and a layer without units would cost the viewer its own
                self._viewer.layers.remove(layer)
            self._viewer.layers.append(made)
            self._viewer.fit_to_view(layers=[made])

    def _join_channels(self, first: Layer) -> None:
        """Put a colour image in place of three channels, each of which would be trained on as a grey one."""
        layers = self._viewer.layers
        if first not in layers or _JOINED in first.metadata:
            return
        if not (channels := channels_from(layers, first)):
            self._adopt(first, chosen=self._may_take_over(first))
            return
        for channel in channels:
            channel.metadata[_JOINED], channel.visible = True, False
        name = path.name if (path := _path(first)) else f"{first.name}, in colour"
        layers.append(colour_layer(channels, name=name, metadata={PATH: path}, **placement(first)))

    def _adopt(self, layer: Layer, *, chosen: bool = True) -> None:
        if not isinstance(layer, Image) or ROLE in layer.metadata:
            return
        plane = plane_of(layer, self._viewer)
        entry = next((each for each in self._entries_of(layer) if self._planes[each] == plane), None)
        if entry is None:
            source = _source(layer, plane)
            entry = self._closed_twin(source, plane)
            if entry is None:
                classes, regions = layer.metadata.get(LABELS, ((), ()))
                if classes:
                    self._workspace.adopt_classes(classes)
                entry = self._workspace.add_image(source, regions, visiting=True)
            elif entry in self._layers:
                self._workspace.update_image(entry, source)
            self._layers[entry], self._planes[entry] = layer, plane
        for emitter in _emitters(layer):
            emitter.connect(self._on_layer_changed)
        self._workspace.images_changed.emit()
        if chosen:
            self._workspace.choose_image(entry)

    def _follow_plane(self) -> None:
        entry = self._workspace.current
        if entry and self.is_open(entry) and self._planes[entry] != plane_of(self._layers[entry], self._viewer):
            self._adopt(self._layers[entry])
            if entry in self._workspace.visitors:
                self._forget(entry)
                self._workspace.remove_image(entry)

    def _on_removed(self, event: Event) -> None:
        if not isinstance(event.value, Image):
            return
        for emitter in _emitters(event.value):
            emitter.disconnect(self._on_layer_changed)
        entries = self._entries_of(event.value)
        if self._workspace.current in entries:
            self._workspace.choose_image(next(filter(self.is_open, reversed(self._workspace.images)), None))
        for entry in entries:
            self._retire(entry)

    def _retire(self, entry: ImageEntry) -> None:
        is_empty = not (entry.is_labelled or entry.patient or entry.source.path)
        if entry in self._workspace.visitors or is_empty:
            self._forget(entry)
            self._workspace.remove_image(entry)
        elif entry in self._made:
            self._forget(entry)
        self._workspace.images_changed.emit()

    def _forget(self, entry: ImageEntry) -> Image:
        if entry in self._made:
            self._made.remove(entry)
            self.jobs.drop()
        del self._planes[entry]
        return self._layers.pop(entry)

    def _on_layer_changed(self, event: Event) -> None:
        layer = event.source
        if not (entries := self._entries_of(layer)):
            return
        for entry in entries:
            old, plane = entry.source, self._planes[entry]
            if event.type != "data":
                name = old.name if entry in self._made else _name(layer, plane)
                size = old.microns_per_pixel if event.type == "name" else microns_per_pixel(layer)
                self._workspace.update_image(entry, replace(old, name=name, microns_per_pixel=size))
            elif _holds(layer, old.shape, plane):
                self._workspace.update_image(entry, replace(_source(layer, plane), checksum=old.checksum))
            else:
                # Pixels of another size are another image. The regions stay with the pixels they were drawn on.
                self._forget(entry)
                self._adopt(layer, chosen=entry is self._workspace.current)
                if not entry.is_labelled:
                    self._workspace.remove_image(entry)
        self.moved.emit()


def _holds(layer: Image, shape: tuple[int, int], plane: tuple[int, ...]) -> bool:
    *sizes, height, width = layer.level_shapes[0]
    if plane and not (len(sizes) == len(plane) and all(np.less(plane, sizes))):
        return False
    return (height, width) == shape


def _emitters(layer: Layer) -> Iterator[EventEmitter]:
    for name in ("name", "data", "scale", "translate", "rotate", "shear", "affine", "units"):
        yield getattr(layer.events, name)
