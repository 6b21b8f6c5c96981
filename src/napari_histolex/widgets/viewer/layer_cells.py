"""Cells from the user's own Points and Labels layers."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points

from ...base.errors import HistolexError
from ...base.names import header_key
from ...sheets.spreadsheet import sheet_text
from ...study import Image
from ...study.frames import Frame
from ...study.project.cells import CellFile
from .images import ROLE, plane_of
from .layer_regions import matrix_onto

_NO_FEATURES = ("image", "axis-0", "axis-1", "axis-2")  # a table of cells gives these names another meaning


def cell_layers(viewer: ViewerModel) -> list[Layer]:
    return [layer for layer in viewer.layers if isinstance(layer, Labels | Points) and ROLE not in layer.metadata]


def cells_writer(layer: Layer, image: Layer, viewer: ViewerModel) -> Callable[[Image], CellFile]:
    """A function, for any thread, that gives the layer's plane in view as a table of cells, as napari would save it."""
    matrix, name, features = matrix_onto(image, layer), layer.name, pd.DataFrame()
    if is_labels := isinstance(layer, Labels):
        data, plane = layer.data[0] if layer.multiscale else layer.data, plane_of(layer, viewer)
    else:
        shown = (np.rint(layer.data[:, :-2]) == np.rint(layer.world_to_data(viewer.dims.point)[:-2])).all(axis=1)
        data, kept = layer.data[shown], [each for each in layer.features if header_key(str(each)) not in _NO_FEATURES]
        features = layer.features.loc[shown, kept].reset_index(drop=True)

    def write(pixels: Image) -> CellFile:
        from ...tissue import Cells

        cells = Cells.of_labels(data[plane] if plane else data) if is_labels else Cells.at(*data[:, :-3:-1].T + 0.5)
        if len(cells) <= is_labels:
            raise HistolexError(f"{name} has no cells in this plane. Each needs a point, or a number of its own.")
        x, y, _ = np.linalg.inv(pixels.matrix_from(Frame.UPRIGHT)) @ matrix @ [cells.x, cells.y, np.ones(len(cells))]
        table = pd.concat([pd.DataFrame({"axis-0": y - 0.5, "axis-1": x - 0.5}).round(3), features], axis=1)
        return CellFile.holding(sheet_text(table).encode("utf-8-sig"))

    return write
