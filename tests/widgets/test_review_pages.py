import numpy as np
import pytest
import shapely
from PIL.ImageColor import getrgb
from qtpy.QtCore import QEvent, Qt

from napari_histolex.app.overlay_view import CONFIDENCE
from napari_histolex.widgets.viewer.canvas import OUTLINES, OVERLAY, REGIONS
from napari_histolex.widgets.viewer.review_link import OUT_OF_DATE


def pick(chooser, text):
    index = chooser.findText(text, Qt.MatchFlag.MatchStartsWith)
    assert index >= 0
    chooser.setCurrentIndex(index)
    chooser.activated.emit(index)


def test_maps_cut_off_and_caption(user, trained):
    image, layers = trained(), user.session.canvas.layers
    review = user.page(user.step("Review").display)
    prediction = user.results.prediction
    pick(review.maps, "Probability of Stroma")
    assert (layers[CONFIDENCE].name, layers[OVERLAY].visible) == ("Probability of Stroma", False)
    assert layers[CONFIDENCE].data[0][80, 160] == pytest.approx(prediction.probabilities[10, 20, 1])
    pick(review.maps, "Classes, by patch")
    assert layers[OVERLAY].get_color(2)[:3] == pytest.approx(
        np.array(getrgb(user.workspace.colors["Stroma"])) / 255, abs=0.01
    )
    review.cutoff.bar.setValue(75)
    clear = layers[OVERLAY].data[::8, ::8] == 0
    np.testing.assert_array_equal(clear, prediction.confidence < 0.75)
    assert clear.any()

    user.step("Train").live.click()
    user.workspace.paint(shapely.box(10, 100, 40, 130), "Tumour")
    user.mouse(QEvent.Type.MouseMove, user.on_screen(image, (84, 164)), *[Qt.MouseButton.NoButton] * 2)
    expected = [("Tumour", ""), ("Stroma", f"{prediction.confidence[10, 20]:.0%}"), (OUT_OF_DATE, "")]
    user.until(lambda: [(line.text, line.note) for line in user.session.review_link.legend.lines] == expected)
    assert user.session.review_link.legend.isVisible()


def test_the_outlines_go_with_the_overlay_and_not_with_the_regions(user, trained):
    trained()
    layers, display = user.viewer.layers, user.page(user.step("Review").display)
    layers[REGIONS].visible = False
    assert layers[OUTLINES].visible
    assert layers[OUTLINES].data[0][140, 85:115, 3].any()
    assert not layers[REGIONS].data[0][140].any()
    for outlined in (True, False):
        user.key(Qt.Key.Key_O)
        assert not layers[OUTLINES].visible
        user.key(Qt.Key.Key_O)
        assert layers[OUTLINES].visible == display.outlines.isChecked() == outlined
        display.outlines.click()


def test_the_same_layers_go_on_to_an_image_of_another_size_and_scale(user, trained, tissue):
    trained()
    ours = list(user.viewer.layers)[1:]
    other = user.open(np.ascontiguousarray(tissue[:90, ::-1]), scale=(2, 2), translate=(5, 5))
    user.until(lambda: user.results.prediction)
    assert list(user.viewer.layers)[1:] == [other, *ours]
    for layer in ours:
        np.testing.assert_allclose(layer.extent.world, other.extent.world)
    np.testing.assert_array_equal(user.viewer.layers[OVERLAY].data, user.results.prediction.to_mask())
    assert not np.any(user.viewer.layers[REGIONS].data[0])


def test_a_stroke_shows_when_zoomed_far_out(user, tissue):
    user.open(tissue)
    user.viewer.scene.camera.zoom = 0.5
    before = user.viewer.screenshot(flash=False)
    assert user.viewer.layers[REGIONS].data_level == len(user.viewer.layers[REGIONS].data) - 1
    user.workspace.paint(shapely.box(10, 10, 80, 80), "Tumour")
    assert (user.viewer.screenshot(flash=False) != before).any()


def test_areas_lesions_and_the_image_rule(user, trained):
    trained()
    figures = user.step("Measure").figures
    user.until(figures.lesions.rowCount)
    assert figures.lesions.item(0, 1).text() == "1"
    pick(user.unfold(figures.ruling.rule), "Share of a class")
    assert user.results.prediction.label == "Tumour"
    figures.ruling.threshold.setValue(90)
    assert user.results.prediction.label == "Stroma"


@pytest.mark.parametrize("options", [{}, {"rule": "residual", "n_atoms": 20, "n_patches": 200, "max_iter": 2}])
def test_a_click_explains_and_an_atom_shows_its_response(user, trained, options):
    image = trained(**options)
    why, cards = user.page(user.step("Review").why), lambda: why.reasons.cards
    user.drag(image, (90, 170))
    user.until(lambda: len(cards()) > 1)
    assert cards()[0].title.startswith("This spot: Stroma")
    assert cards()[1].title == "Labelled Stroma"
    user.click_row(why.reasons, 1)
    row, column = user.viewer.scene.camera.center[-2:]
    assert shapely.box(120, 10, 200, 60).intersects(shapely.Point(column + 0.5, row + 0.5))
    pick(why.kind, "Atoms")
    if options:
        assert cards()[3].title == "Rebuilt from the atoms of Stroma"
    else:
        user.click_row(why.reasons, 1)
        user.until(lambda: user.session.view.map is not None)
        assert np.nanmax(user.session.canvas.layers[CONFIDENCE].data[0]) == pytest.approx(1)
