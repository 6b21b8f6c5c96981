"""The workbench leaves napari's keys and layers as napari's users expect them."""

from copy import deepcopy

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import shapely
import tifffile
from napari.layers import Layer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QListView

from napari_histolex.app import scope
from napari_histolex.app.tools import Brush
from napari_histolex.widgets.viewer.canvas import OVERLAY, REGIONS


@pytest.fixture
def project(user, tissue, tmp_path):
    """Has two of the three pictures in its folder."""
    for name in "abc":
        PIL.Image.fromarray(tissue + ord(name) % 3).save(tmp_path / f"{name}.png")
    user.projects.save_as(tmp_path)
    user.session.shelf.add_files([tmp_path / "a.png", tmp_path / "b.png"])
    user.wait_saved()
    return tmp_path


def test_the_keys_stay_with_the_tool_from_image_to_image(user, project, qtbot):
    window, toolbox, workspace = user.bench.window(), user.session.toolbox, user.workspace
    window.activateWindow()
    user.until(window.isActiveWindow)
    user.step("Label")
    user.canvas.setFocus()
    for key in "b[2":
        qtbot.keyClick(QApplication.focusWidget(), key)
    assert (toolbox.brush_size, workspace.active_class) == (24, "Stroma")
    layer_list = next(each for each in window.findChildren(QListView) if type(each).__name__ == "QtLayerList")
    for widget, name in [(user.canvas, "b.png"), (layer_list, "a.png"), (user.bench.tabs, "b.png")]:
        widget.setFocus()
        qtbot.keyClick(widget, Qt.Key.Key_PageDown)
        user.settle()
        assert (workspace.current.source.name, toolbox.tool) == (name, Brush)
        assert user.viewer.layers.selection.active.name == REGIONS

    shapes = user.viewer.add_shapes()
    user.key(Qt.Key.Key_T)
    assert shapes.mode == "add_path"
    for owner in (user.viewer, user.viewer.layers["b.png"]):
        assert not set("TOAN") & set(map(str, owner.keymap))


def test_one_pixel_size_is_given_to_every_image_that_has_none(user, project):
    step = user.step("Images")
    user.type(step.details.microns, "0.5")
    user.choose(step.more_button, "Give 0.5 µm per pixel to the 1 image")
    user.wait_saved()
    assert pd.read_csv(project / "study.csv")["microns_per_pixel"].tolist() == [0.5, 0.5]


def test_an_image_joins_the_project_only_when_it_is_labelled_or_added(user, project, tissue):
    def listed():
        user.wait_saved()
        return pd.read_csv(project / "study.csv")["image"].tolist()

    result = user.viewer.add_image(tissue[..., 0], name="result")
    assert listed() == ["a.png", "b.png"]
    assert user.workspace.current.source.name == "a.png"
    assert "a.png" in user.viewer.layers
    user.choose_class(0)
    user.drag(result, (40, 40), (60, 60))
    assert listed() == ["a.png", "b.png", "images/result.tif"]

    user.viewer.open(project / "c.png", plugin="napari")
    assert len(listed()) == 3
    user.choose(user.step("Images").more_button, "Add this image")
    assert listed()[3] == "c.png"


@pytest.mark.filterwarnings("ignore:The built-in writer cannot save multiscale")
@pytest.mark.parametrize("is_large", [False, True])
def test_an_overlay_that_is_copied_renamed_or_painted_is_the_users(user, trained, tmp_path, monkeypatch, is_large):
    monkeypatch.setattr(scope, "LARGE_PIXELS", 1000 if is_large else 10**6)
    trained()
    layers, mask = user.viewer.layers, user.results.prediction.to_mask()
    data, state, kind = layers[OVERLAY].as_layer_data_tuple()
    layers.append(copy := Layer.create(deepcopy(data), deepcopy(state) | {"name": "copy"}, kind))
    for name in (REGIONS, OVERLAY):
        layers[name].save(str(tmp_path / "saved.tif"))
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "saved.tif"), mask)
    (renamed := layers[OVERLAY]).name = "first try"

    user.workspace.paint(shapely.box(120, 100, 200, 150), "Tumour")
    user.settle()
    assert (user.results.prediction.to_mask() != mask).any()
    for layer, expected in [(copy, mask), (renamed, mask), (layers[OVERLAY], user.results.prediction.to_mask())]:
        assert layer in layers
        np.testing.assert_array_equal(layer.data[0] if is_large else layer.data, expected)
    if not is_large:
        (edited := layers[OVERLAY]).paint((5, 5), 9)
        user.workspace.undo()
        user.settle()
        assert (edited.data[5, 5], layers[OVERLAY].data[5, 5]) == (9, 1)
