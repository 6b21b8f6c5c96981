"""What File > Open calls for regions and models, and what File > Save Selected Layers calls."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.notifications import show_info

from ...app.exchange import Exchange
from ...base.errors import HistolexError
from ...progress import Cancelled, Progress
from ...study import write_regions
from ...study.formats.drawings import Area, Drawing
from ...study.formats.region_files import is_region_file
from ..common.waiting import wait_for
from ..tissue.workbench import open_workbench
from .canvas import OVERLAY, REGIONS
from .file_layers import NO_LAYERS
from .images import ROLE
from .layer_regions import regions_reader
from .session import ViewerSession

Reader = Callable[[str], list[tuple[None]]]
_EXPORTS = {REGIONS: Exchange.regions, OVERLAY: Exchange.overlay}


def region_reader(path: str | list[str]) -> Reader | None:
    return _open_regions if isinstance(path, str) and is_region_file(path) else None


def model_reader(path: str | list[str]) -> Reader | None:
    return _open_model if isinstance(path, str) else None


def _viewer() -> napari.Viewer:
    if (viewer := napari.current_viewer()) is None:
        raise HistolexError("This needs a napari window; open one, or use read_regions or TissueModel.load.")
    return viewer


def _open_regions(path: str) -> list[tuple[None]]:
    ViewerSession.of(viewer := _viewer()).exchange.import_regions(Path(path))
    open_workbench(viewer)
    return NO_LAYERS


def _open_model(path: str) -> list[tuple[None]]:
    open_workbench(viewer := _viewer())
    ViewerSession.of(viewer).training.load_model(Path(path))
    return NO_LAYERS


def write_layer(path: str, layers: list[tuple[Any, dict[str, Any], str]]) -> list[str]:
    try:
        if len(layers) != 1:
            raise HistolexError(f"{len(layers)} layers are selected; select only the one to save.")
        _write(Path(path), *layers[0])
    except Cancelled:
        return []
    except ValueError as error:  # napari takes it to mean that there is no writer, and drops its message
        raise RuntimeError(str(error)) from error
    return [path]


def _write(path: Path, data: Any, state: dict[str, Any], kind: str) -> None:
    viewer = napari.current_viewer()
    # A writer is given the layer's state and not the layer, but they share one dictionary of metadata.
    shown = next((each for each in viewer.layers if each.metadata is state["metadata"]), None) if viewer else None
    session = ViewerSession.of(viewer) if viewer and shown else None
    export = _EXPORTS.get(state["metadata"].get(ROLE))
    if export and session:
        wait_for(f"Saving {path.name}", partial(export(session.exchange), path))
    elif export or kind == "image":
        raise HistolexError(f"{state['name']} holds no regions; select Regions, Overlay, or a Shapes or Labels layer.")
    else:
        _write_plain(path, shown or Layer.create(data, state, kind), viewer or ViewerModel(), session)


def _write_plain(path: Path, layer: Layer, viewer: ViewerModel, session: ViewerSession | None) -> None:
    """The plane in view of a Shapes or Labels layer, in the pixels of the current image if there is one."""
    entry, colors = (session.workspace.current, session.workspace.colors) if session else (None, {})
    image = session.images.layer_of(entry) if session and entry else layer
    if entry is None and path.suffix.lower() != ".geojson":
        raise HistolexError(f"{path.name} needs the image's size; open the image too, or save as .geojson.")
    read, source = regions_reader(layer, image, viewer, layer.name), entry and entry.source

    def write(progress: Progress) -> None:
        from ...reports.exchange import export_regions

        drawing = Drawing()
        for region in read():
            drawing.areas.append(
                Area(region.geometry, region.class_name, colors.get(region.class_name), "", is_analysis=False)
            )
        found = drawing.finished()
        progress.check()
        if source:
            export_regions(path, found, found.classes, source.open(), progress=progress)
        else:
            write_regions(path, found, found.classes)

    wait_for(f"Saving {path.name}", write)
    if lines := sum(kind in ("line", "path") for kind in getattr(layer, "shape_type", ())):
        show_info(f"Left out {lines:,} of the layer's shapes: lines and paths enclose no area.")
