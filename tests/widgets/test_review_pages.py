import numpy as np
import pytest
import shapely
from qtpy.QtCore import QEvent, Qt

from napari_histolex.app.overlay_view import CONFIDENCE
from napari_histolex.widgets.viewer.canvas import OUTLINES, OVERLAY, REGIONS
from napari_histolex.widgets.viewer.review_link import OUT_OF_DATE


@pytest.fixture
def trained(user, tissue):
    image = user.open(tissue)
    user.docks[2].raise_()
    user.workspace.paint(shapely.box(10, 10, 80, 80), "Tumour")
    user.workspace.paint(shapely.box(120, 10, 200, 60), "Stroma")

    def train(**options):
        user.workspace.options.update(options)
        user.session.training.train()
        user.settle()
        return image

    return train


def pick(chooser, text):
    index = chooser.findText(text, Qt.MatchFlag.MatchStartsWith)
    assert index >= 0
    chooser.setCurrentIndex(index)
    chooser.activated.emit(index)


def test_maps_cut_off_and_caption(user, trained):
    image, review, layers = trained(), user.review, user.session.canvas.layers
    prediction = user.results.prediction
    pick(review.maps, "Probability of Stroma")
    assert (layers[CONFIDENCE].name, layers[OVERLAY].visible) == ("Probability of Stroma", False)
    assert layers[CONFIDENCE].data[0][80, 160] == pytest.approx(prediction.probabilities[10, 20, 1])
    pick(review.maps, "Classes")
    assert layers[OVERLAY].get_color(2)[:3] == pytest.approx(np.array([0x00, 0x9E, 0x9E]) / 255, abs=0.01)
    review.cutoff.setValue(75)
    clear = np.asarray(layers[OVERLAY].data[0])[::8, ::8] == 0
    np.testing.assert_array_equal(clear, prediction.confidence < 0.75)
    assert clear.any()

    review.live.click()
    user.workspace.paint(shapely.box(10, 100, 40, 130), "Tumour")
    user.mouse(QEvent.Type.MouseMove, user.on_screen(image, (84, 164)), *[Qt.MouseButton.NoButton] * 2)
    expected = f"{OUT_OF_DATE}   Stroma {prediction.confidence[10, 20]:.0%}"
    user.until(lambda: user.viewer.canvas.overlays.text.text == expected)


def test_the_outlines_go_with_the_overlay_and_not_with_the_regions(user, trained):
    trained()
    layers = user.viewer.layers
    layers[REGIONS].visible = False
    assert layers[OUTLINES].visible
    assert layers[OUTLINES].data[0][140, 85:115, 3].any()
    assert not layers[REGIONS].data[0][140].any()
    for outlined in (True, False):
        user.key(Qt.Key.Key_O)
        assert not layers[OUTLINES].visible
        user.key(Qt.Key.Key_O)
        assert layers[OUTLINES].visible == user.review.outlines.isChecked() == outlined
        user.review.outlines.click()


def test_the_same_layers_go_on_to_an_image_of_another_size_and_scale(user, trained, tissue):
    trained()
    ours = list(user.viewer.layers)[1:]
    other = user.open(np.ascontiguousarray(tissue[:90, ::-1]), scale=(2, 2), translate=(5, 5))
    user.until(lambda: user.results.prediction)
    assert list(user.viewer.layers)[1:] == [other, *ours]
    for layer in ours:
        np.testing.assert_allclose(layer.extent.world, other.extent.world)
    np.testing.assert_array_equal(user.viewer.layers[OVERLAY].data[0], user.results.prediction.to_mask())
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
    areas = user.review.areas
    user.review.pages.setCurrentWidget(areas)
    user.until(lambda: areas.scope.count() == 3)
    assert areas.lesions.item(0, 1).text() == "1"
    pick(areas.scope, "Within region 1 (Tumour)")
    assert areas.legend.item(0, 1).text() == "100.0%"
    pick(areas.rule, "Share of a class")
    assert user.results.prediction.label == "Tumour"
    areas.threshold.setValue(90)
    assert user.results.prediction.label == "Stroma"


@pytest.mark.parametrize("options", [{}, {"rule": "residual", "n_atoms": 20, "n_patches": 200, "max_iter": 2}])
def test_a_click_explains_and_an_atom_shows_its_response(user, trained, options):
    image, why = trained(**options), user.review.why
    user.review.pages.setCurrentWidget(why)
    user.drag(image, (90, 170))
    user.until(lambda: why.parts.count() > 0)
    assert why.headline.text().startswith("Stroma")
    if options:
        assert why.parts.item(2).text().startswith("By the atoms of Stroma")
    else:
        why.parts.itemClicked.emit(why.parts.item(0))
        user.until(lambda: user.session.view.map is not None)
        assert np.nanmax(user.session.canvas.layers[CONFIDENCE].data[0]) == pytest.approx(1)
