import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog


def test_an_audit_is_answered_by_keys_with_nothing_that_tells(user, trained, tissue):
    image = trained()
    viewer, session = user.viewer, user.session
    mask = viewer.add_labels(np.ones(tissue.shape[:2], np.uint8))
    page = user.page(user.step("Measure").audit)
    page.n_points.setCurrentIndex(0)
    user.click(page.start_button)
    user.until(lambda: session.audits.selected)
    kept = session.audits.selected
    for key in "OO":
        user.key(key)
        assert not np.any(viewer.layers["Overlay"].data)
    assert not np.any(viewer.layers["Outlines"].data[0][:])
    assert not any([mask.visible, session.review_link.legend.lines, page.table.isVisible()])

    zoom = viewer.scene.camera.zoom = 2 * viewer.scene.camera.zoom
    for key in "X0":
        user.key(key)
    assert kept.audit.answers == (None, "(empty)")
    user.qtbot.keyClick(user.canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    user.click(page.undo_button)
    point = kept.audit.points[0]
    drawn = np.argwhere(viewer.layers["Regions"].data[0][:][..., 3])
    assert 4 <= np.abs(drawn - point).max(axis=1).min() < np.abs(drawn - point).max() < 20
    while session.audits.selected:
        assert viewer.scene.camera.zoom == pytest.approx(zoom)
        user.key("1" if image.world_to_data(viewer.scene.camera.center[-2:])[1] < 99.5 else "2")
    assert kept.audit.answers == tuple(np.where(kept.audit.points[:, 1] < 100, "Tumour", "Stroma"))

    user.until(page.table.rowCount)
    name, mapped, _, interval = (page.table.item(0, column).text() for column in range(4))
    low, high = map(float, interval.removesuffix("%").split("–"))
    assert (name, mapped) == ("Tumour", f"{user.results.prediction.areas()['share'][0]:.1%}")
    assert low < 100 * 100 / 211 < high
    assert mask.visible
    assert np.any(viewer.layers["Overlay"].data)


def test_a_figure_of_the_view_and_the_probabilities_are_exported(user, trained, tmp_path, monkeypatch):
    trained()
    camera = user.viewer.scene.camera
    camera.center, camera.zoom = (110, 30), 8 * camera.zoom
    page = user.page(user.step("Review").display)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "saved"), ""))
    for title in ("Figure of this view as PNG", "Figure of this view as SVG", "Class probabilities"):
        user.choose(page.exports.button, title)
        user.settle()
    assert (tmp_path / "saved.png").read_bytes().startswith(b"\x89PNG")
    figure = (tmp_path / "saved.svg").read_text()
    assert "Tumour" in figure
    assert "Stroma" not in figure
    user.viewer.layers["Overlay"].save(str(tmp_path / "layer.ome.tif"), plugin="napari-histolex")
    for name in ("saved", "layer"):
        saved = np.moveaxis(tifffile.imread(tmp_path / f"{name}.ome.tif"), 0, 2)
        np.testing.assert_array_equal(saved, user.results.prediction.probabilities)
