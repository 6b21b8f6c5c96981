import numpy as np
import shapely

from napari_histolex.app.overlay_view import OverlayView
from napari_histolex.app.results import Results
from napari_histolex.app.tools import Toolbox
from napari_histolex.app.workspace import Workspace
from napari_histolex.study.project.records import ImageSource
from napari_histolex.widgets.viewer.painters import Painter
from napari_histolex.widgets.viewer.rasters import Tile


def test_redrawing_around_each_edit_gives_the_same_picture_as_drawing_anew(tissue):
    rng, workspace = np.random.default_rng(0), Workspace()
    workspace.choose_image(workspace.add_image(ImageSource("tissue", tissue, tissue.shape[:2])))
    parts = workspace, Results(workspace), Toolbox(workspace, None, None), OverlayView(), workspace.current
    painter, tiles = Painter(*parts), [Tile(range(20, 120), range(30, 200), 1), Tile(range(40), range(53), 4)]
    for step in range(60):
        if step % 7 == 6:
            workspace.undo()
        elif step == 30:
            workspace.merge_class("Fat", "Tumour")
        else:
            stroke = shapely.LineString(rng.uniform(-10, 170, 2) + rng.uniform(0, 50, (3, 2))).buffer(6)
            workspace.paint(stroke, ["Tumour", "Stroma", "Fat", None][step % 4])
        painter.forget_regions()
        for tile in tiles:
            np.testing.assert_array_equal(painter.regions(tile), Painter(*parts).regions(tile))
    assert painter.regions(tiles[0]).any()
