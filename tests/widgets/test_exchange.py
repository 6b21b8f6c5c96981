from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from napari.layers import Shapes
from qtpy.QtWidgets import QFileDialog

from napari_histolex import TissueModel
from napari_histolex.app.results import Trained
from napari_histolex.study import (
    Example,
    Region,
    Study,
    TissueClass,
    as_image,
    rasterize,
    read_image,
    read_regions,
    write_regions,
)
from napari_histolex.tissue import Prediction
from napari_histolex.widgets.tissue.label_step import ExchangeButtons
from napari_histolex.widgets.viewer.readers_writers import region_reader
from napari_histolex.widgets.viewer.session import ViewerSession

PLUGIN = "napari-histolex"
CLASSES = [TissueClass("Gland", "#64fe2e"), TissueClass("Fat", "#64fe2e")]
REGIONS = [Region(shapely.box(0, 0, 90, 150), "Gland"), Region(shapely.box(110, 0, 300, 150), "Fat")]
AREAS = {"Gland": 90 * 150, "Fat": 101 * 150}


@pytest.fixture
def viewer(make_napari_viewer, tissue):
    viewer = make_napari_viewer()
    viewer.add_image(tissue, name="slide", scale=(0.5, 0.5), translate=(7, 9), units="um")
    with closing(ViewerSession.of(viewer)):
        yield viewer


@pytest.fixture
def finish(qtbot):
    """Waits for a job, and gives its message."""

    def finish(jobs):
        qtbot.waitUntil(lambda: not jobs.busy, timeout=180_000)
        return jobs.message

    return finish


@pytest.fixture
def region_file(tmp_path):
    write_regions(tmp_path / "a.geojson", [*REGIONS, Region(shapely.box(900, 0, 910, 10), "Far")], CLASSES)
    return tmp_path / "a.geojson"


def test_an_opened_region_file_is_one_step_of_undo(viewer, region_file, finish):
    workspace = ViewerSession.of(viewer).workspace
    viewer.open(region_file, plugin=None)
    notice = finish(ViewerSession.of(viewer).files)
    assert workspace.labelled_areas() == AREAS
    assert list(workspace.colors) == ["Gland", "Fat"]
    assert workspace.colors["Gland"] == "#64fe2e" != workspace.colors["Fat"]
    assert "2 regions of 2 classes" in notice
    assert "Cut 1 region at the image's edge. Left out 1 region outside" in notice
    workspace.undo()
    assert workspace.labelled_areas() == {}


def test_files_dropped_together_all_arrive_though_one_is_bad(viewer, tmp_path, finish):
    paths = [tmp_path / name for name in ("gland.geojson", "bad.geojson", "fat.geojson")]
    write_regions(paths[0], REGIONS[:1])
    paths[1].write_text("{")
    write_regions(paths[2], REGIONS[1:])
    viewer.open(paths, plugin=PLUGIN)
    assert "bad.geojson" in finish(ViewerSession.of(viewer).files)
    assert ViewerSession.of(viewer).workspace.labelled_areas() == AREAS


def test_other_json_is_left_to_other_readers(tmp_path):
    (tmp_path / "a.json").write_text('{"name": "settings"}')
    assert region_reader(str(tmp_path / "a.json")) is None


def test_the_regions_and_overlay_layers_are_saved(viewer, region_file, tmp_path, finish, model):
    viewer.open(region_file, plugin=PLUGIN)
    finish(ViewerSession.of(viewer).files)
    workspace = ViewerSession.of(viewer).workspace
    viewer.layers["Regions"].save(str(tmp_path / "b.geojson"))
    assert read_regions(tmp_path / "b.geojson") == workspace.current.annotation.regions()

    cells = np.random.default_rng(0).dirichlet([1, 1], (10, 14)).astype(np.float32)
    prediction = Prediction(cells, ["Gland", "Fat"], ["red", "blue"], 16, (157, 211), 0.5)
    results = ViewerSession.of(viewer).results
    ViewerSession.of(viewer).live.jobs.start = lambda *_: None  # or the model's own overlay would replace this one
    results.set_models(None, Trained(model, {}))
    results.set_prediction(workspace.current, prediction, results.origin_for(workspace.current))
    viewer.layers["Overlay"].save(str(tmp_path / "b.tif"), plugin=PLUGIN)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), prediction.to_mask())
    assert read_image(tmp_path / "b.tif").microns_per_pixel == pytest.approx(0.5)


def test_a_labels_layer_is_saved_in_the_pixels_of_the_image(viewer, tmp_path):
    labels = np.random.default_rng(0).integers(3, size=(6, 8))
    layer = viewer.add_labels(labels, translate=(7.25, 9.25), units="um")
    layer.save(str(tmp_path / "b.geojson"))
    saved = rasterize(read_regions(tmp_path / "b.geojson"), ["Label 1", "Label 2"], (6, 8), step=2)
    np.testing.assert_array_equal(saved, labels)
    layer.save(str(tmp_path / "b.tif"))  # napari's own writer is still the default
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), labels)


def test_a_shapes_layer_is_saved_with_its_classes(viewer, tmp_path):
    box = np.array([(0, 0), (0, 20), (10, 20), (10, 0)])
    layer = Shapes([box, box + 30, box], shape_type=["rectangle", "ellipse", "path"], features={"class": list("abc")})
    layer.save(str(tmp_path / "b.geojson"))
    areas = {each.class_name: each.geometry.area for each in read_regions(tmp_path / "b.geojson")}
    assert areas == pytest.approx({"a": 200, "b": 50 * np.pi}, rel=2e-3)


def test_an_ordinary_image_is_not_saved_as_regions(viewer, tmp_path):
    with pytest.raises(RuntimeError, match="holds no regions"):
        viewer.layers["slide"].save(str(tmp_path / "b.geojson"))


def test_an_opened_model_overlays_the_image(viewer, tissue, tmp_path, qtbot):
    TissueModel.train(Study([Example(as_image(tissue), REGIONS)], CLASSES)).save(tmp_path / "a.histolex")
    viewer.open(tmp_path / "a.histolex", plugin=None)
    qtbot.waitUntil(lambda: "Overlay" in viewer.layers, timeout=180_000)
    assert ViewerSession.of(viewer).results.prediction.classes == ["Gland", "Fat"]


def test_the_buttons_import_and_export(viewer, region_file, tmp_path, qtbot, finish, monkeypatch):
    jobs = ViewerSession.of(viewer).files
    qtbot.addWidget(buttons := ExchangeButtons(ViewerSession.of(viewer)))
    (menu := buttons.export_button.menu()).aboutToShow.emit()
    actions = {action.text(): action for action in menu.actions()}
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(region_file), ""))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "case 1.2"), ""))

    buttons.import_button.click()
    assert finish(jobs).startswith("Imported 2 regions")
    actions["Regions as CSV table…"].trigger()
    actions["Regions as label TIFF…"].trigger()
    assert finish(jobs).count("Saved") == 2
    assert pd.read_csv(tmp_path / "case 1.2.csv").set_index("class")["pixels"].to_dict() == AREAS

    actions["Overlay as label TIFF…"].trigger()
    assert "no overlay yet" in ViewerSession.of(viewer).commands.message
    region_file.write_text("{")
    buttons.import_button.click()
    assert "not valid GeoJSON" in finish(jobs)
