from threading import Event

import numpy as np
import pytest
import shapely
from qtpy.QtCore import QEvent, Qt

from napari_histolex.app.tools import Move, Polygon
from napari_histolex.study import read_study
from napari_histolex.tissue import TissueModel
from napari_histolex.widgets.tissue.workbench import open_workbench
from napari_histolex.widgets.viewer.canvas import OUTLINES, OVERLAY, REGIONS


def label_both(user):
    user.workspace.paint(shapely.box(10, 10, 80, 140), "Tumour")
    user.workspace.paint(shapely.box(120, 10, 200, 140), "Stroma")


def test_label_train_and_overlay_on_a_scaled_shifted_rotated_layer(user, tissue, tmp_path):
    image = user.open(tissue, scale=(0.5, 0.5), translate=(40, -70), rotate=30, units="um")
    for index, column in enumerate([45, 160]):
        user.choose_class(index)
        user.step("Label").tools.brush_size.bar.setValue(100)
        user.drag(image, (30, column), (80, column), (125, column))
    centres = {
        each.class_name: each.geometry.centroid.coords[0] for each in user.workspace.current.annotation.regions()
    }
    assert centres == {"Tumour": pytest.approx((45.5, 78), abs=1), "Stroma": pytest.approx((160.5, 78), abs=1)}

    user.train()
    layers = user.viewer.layers
    assert [layer.name for layer in layers] == [image.name, OVERLAY, OUTLINES, REGIONS]
    mask = user.results.prediction.to_mask()
    np.testing.assert_array_equal(layers[OVERLAY].data, mask)
    assert (mask == np.where(np.arange(211) < 100, 1, 2)).mean() > 0.9
    areas = user.step("Measure").figures.areas
    user.until(lambda: areas.rowCount() and areas.item(0, 2).text().endswith("µm²"))
    assert user.results.prediction.areas()["mm2"].sum() == pytest.approx(157 * 211 * 0.5e-3**2)
    assert user.unfold(user.step("Train").learned).curve.curves
    user.session.view.show_legend(False)

    # What is drawn: the overlay covers the image's pixels and no others, also after the image moves.
    layers[REGIONS].visible, layers[OUTLINES].visible, layers[OVERLAY].opacity = False, False, 1
    image.translate, image.scale = (45, -60), (0.5, 0.4)
    user.viewer.fit_to_view()
    covered = []
    for shown in (image, layers[OVERLAY]):
        image.visible, layers[OVERLAY].visible = shown is image, shown is not image
        user.settle()
        picture = user.viewer.screenshot(flash=False)[..., :3]
        covered.append((picture != picture[0, 0]).any(axis=2))
    assert (covered[0] != covered[1]).sum() < 0.001 * covered[0].sum()
    for point, name in [((80, 30), "Tumour"), ((80, 180), "Stroma")]:
        at = (user.on_screen(image, point) * user.canvas.devicePixelRatio()).toPoint()
        assert "#" + picture[at.y(), at.x()].tobytes().hex() == user.workspace.colors[name]

    image.scale = (0.5, 0.5)
    assert user.results.overlay_is_stale
    user.settle()
    mask = user.results.prediction.to_mask()
    user.session.training.save_model(tmp_path / "m.histolex")
    user.settle()
    user.session.training.load_model(tmp_path / "m.histolex")
    user.settle()
    assert user.results.borrowed
    np.testing.assert_array_equal(user.results.prediction.to_mask(), mask)


def test_polygons_keys_and_a_brush_on_a_huge_pyramid(user, qtbot):
    levels = [np.broadcast_to(np.uint8(180), (side, side, 3)) for side in (102_400, 25_600, 6400, 1600, 400)]
    slide = user.open(levels, rgb=True)
    annotation, camera = user.workspace.current.annotation, user.viewer.scene.camera
    zoom = camera.zoom
    user.click(user.step("Label").tools.buttons[Polygon])
    for corner in [(20_000, 20_000), (20_000, 60_000), (60_000, 60_000)]:
        user.drag(slide, corner)
    user.drag(slide, corner, press=QEvent.Type.MouseButtonDblClick)
    assert annotation.areas() == {"Tumour": pytest.approx(40_000**2 / 2, rel=0.02)}
    assert camera.zoom == zoom
    qtbot.keyClick(user.canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert not annotation.areas()

    qtbot.keyClick(user.canvas, Qt.Key.Key_B)
    camera.zoom = 3
    user.settle()
    user.drag(slide, (51_200, 51_200))
    assert annotation.areas() == {"Tumour": pytest.approx(np.pi * 5**2, rel=0.02)}
    qtbot.keyPress(user.canvas, Qt.Key.Key_Space)
    assert camera.mouse_pan
    qtbot.keyRelease(user.canvas, Qt.Key.Key_Space)
    assert not camera.mouse_pan


def test_no_label_is_lost(user, tissue):
    first = user.open(tissue, name="first")
    label_both(user)
    entry, areas = user.workspace.current, user.workspace.labelled_areas()
    user.choose_class(0)
    user.viewer.layers.remove(REGIONS)
    assert user.session.toolbox.tool is Move
    first.name = "renamed"
    user.open(tissue[:100], name="second")
    assert user.workspace.current is not entry
    user.viewer.layers.remove(first)
    images = user.step("Images").images
    assert images.cards[0].title == "renamed"

    user.click_row(images, 0)
    user.settle()
    assert first in user.viewer.layers
    assert user.viewer.layers[REGIONS].data[0][50, 50, 3] > 0
    first.data = tissue[:50]
    user.settle()
    assert entry.source.shape == tissue.shape[:2]
    assert user.workspace.labelled_areas() == areas

    for name in ("stroma", "<b>Gland</b>"):
        user.choose(user.bench.classes.edit_button, "Rename")
        user.type(user.bench.classes.name_field, name)
        assert ("already a class" in user.told) == (name == "stroma")
    assert user.workspace.labelled_areas()["<b>Gland</b>"] == areas["Tumour"]
    user.wait_saved()
    saved = read_study(user.projects.folder).examples[0]
    assert saved.labels == entry.annotation.regions()
    np.testing.assert_array_equal(saved.image.read(), tissue)


def test_the_model_survives_closed_docks_failure_and_cancel(user, tissue, tmp_path, monkeypatch):
    assert "Drop an image" in user.step("Review").hint.text()
    user.open(tissue)
    user.workspace.paint(shapely.box(10, 10, 80, 140), "Tumour")
    user.train()
    assert "Only the class" in user.told

    label_both(user)
    user.click(user.bench.model_bar.train_button)
    closed = user.bench
    user.viewer.window.remove_dock_widget(closed)
    user.settle()
    trained = user.results.trained
    assert OVERLAY in user.viewer.layers
    assert closed.model_bar.state.text() == "The model is being trained."  # it no longer listens

    user.bench = open_workbench(user.viewer)
    user.settle()
    fields = user.unfold(user.step("Train").options).form.fields
    fields["n_atoms"].value = "many"
    user.train()
    assert "'many'" in user.told
    fields["n_atoms"].value = ""
    user.session.training.load_model(tmp_path / "missing.histolex")
    user.settle()
    assert "missing.histolex" in user.told
    user.answer("Close")

    started, cancelled = Event(), Event()

    def finish_despite_cancel(*args, **kwargs):
        started.set()
        cancelled.wait(30)
        return trained.model

    monkeypatch.setattr(TissueModel, "train", finish_despite_cancel)
    user.click(user.bench.model_bar.train_button)
    assert started.wait(30)
    user.click(user.bench.notices.activity.cancel)
    cancelled.set()
    user.qtbot.wait(200)
    assert user.told == "Cancelled."
    assert user.results.trained is trained


def test_the_sample_arrives_labelled_and_the_workbench_fits_a_laptop(user):
    user.viewer.open_sample("napari-histolex", "colonic_glands")
    user.settle()
    assert list(user.workspace.colors) == list(user.workspace.labelled_areas()) == ["Epithelium", "Stroma"]
    assert [layer.name for layer in user.viewer.layers][1:] == [REGIONS]
    window = user.bench.window()
    assert window.minimumSizeHint().height() <= 768
    assert user.canvas.width() > 600
