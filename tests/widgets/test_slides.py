from threading import Event

import dask.array
import numpy as np
import pytest
import shapely
from textures import halves

from napari_histolex import TissueModel
from napari_histolex.app import partial, scope
from napari_histolex.app.scope import Scope, is_partial
from napari_histolex.app.tools import Brush
from napari_histolex.base.errors import HistolexError
from napari_histolex.progress import Progress
from napari_histolex.study import Window, as_image
from napari_histolex.tissue import FeatureStore, review_queue
from napari_histolex.widgets.tissue.review_step import PARTIAL


def look_at(user, layer, point, zoom):
    camera = user.viewer.scene.camera
    camera.center, camera.zoom = tuple(layer.data_to_world(point)), zoom


def train(user):
    user.workspace.paint(shapely.box(10, 10, 80, 90), "Tumour")
    user.workspace.paint(shapely.box(120, 10, 200, 90), "Stroma")
    user.session.training.train()


@pytest.fixture
def gate(monkeypatch):
    """Holds back the classifying of anything but the first piece until it is set."""
    opened, predict = Event(), TissueModel.predict

    def held(model, image, **options):
        while options.get("on_part") and not opened.wait(0.01):
            options["progress"].check()
        return predict(model, image, **options)

    monkeypatch.setattr(TissueModel, "predict", held)
    return opened


def test_the_view_comes_first_and_never_passes_for_the_whole(user, tissue, gate, monkeypatch):
    monkeypatch.setattr(scope, "LARGE_PIXELS", 100_000)
    monkeypatch.setattr(partial, "_FIRST_SIDE", 128)
    pixels, session, workspace = np.tile(tissue, (4, 3, 1)), user.session, user.workspace
    layer = user.open([dask.array.from_array(pixels[::n, ::n], 256) for n in (1, 2)], multiscale=True)
    look_at(user, layer, (500, 480), 2)
    train(user)
    user.until(lambda: user.results.prediction is not None)
    mask = user.results.prediction.to_mask()
    assert mask[500, 480] == 1
    assert not mask[:400].any()
    assert not mask[:, :400].any()

    look_at(user, layer, (300, 160), 2)
    workspace.paint(shapely.box(10, 100, 80, 140), "Tumour")
    user.until(lambda: not session.results.overlay_is_stale)
    session.live.jobs.cancel()
    user.settle()
    assert user.results.prediction.to_mask()[300, 160] == 2
    measure = user.step("Measure")
    assert measure.hint.text() == PARTIAL
    assert measure.figures.scope.box.currentText() == "The classified part"
    session.queue.search()
    user.until(lambda: session.queue.items)
    assert "only the classified part" in session.queue.jobs.message
    mask = user.results.prediction.to_mask()
    assert all(mask[int(at.y), int(at.x)] for at in (item.place.geometry.centroid for item in session.queue.items))
    with pytest.raises(HistolexError, match="partial"):
        session.exchange.overlay()

    gate.set()
    session.live.choose_scope(Scope.REGIONS)
    user.settle()
    mask = user.results.prediction.to_mask()
    assert (mask[50, 40], mask[50, 160]) == (1, 2)
    assert not mask[150:].any()
    assert not mask[:, 92:108].any()

    look_at(user, layer, (500, 480), 2)
    session.live.choose_scope(Scope.VIEW)
    user.settle()
    view, mask = session.images.view_of(workspace.current), user.results.prediction.to_mask()
    assert view != Window.whole(mask.shape)
    assert mask[view.slices].all()
    assert not mask[200, 20]

    session.live.choose_scope(Scope.WHOLE)
    user.settle()
    assert not is_partial(user.results.prediction)
    assert measure.figures.verdict.text().startswith("Class of the whole image")
    np.testing.assert_array_equal(user.results.prediction.labels, user.results.trained.model.predict(pixels).labels)


def test_a_partial_overlay_is_queued_beside_a_whole_one(model):
    image, earlier = as_image(halves((512, 1024))[0]), None
    options = {"scope": Scope.VIEW, "store": FeatureStore(), "progress": Progress(), "on_part": lambda _: None}
    for view in (Window(0, 0, 128, 128), Window(384, 896, 512, 1024)):
        earlier = partial.classify_in_pieces(model, image, [], view=view, earlier=earlier, **options)
    whole = model.predict(image)
    for field in [(0, 0), (7, 15)]:
        assert earlier.appearance[field].any()
        assert np.corrcoef(earlier.appearance[field], whole.appearance[field])[0, 1] > 0.9
    assert {place.case for place in review_queue([(earlier, []), (whole, [])], 1000)} == {0, 1}


def test_a_typed_pixel_size_reaches_the_layer_the_overlay_and_the_project(user, tissue, tmp_path):
    layer = user.open(tissue)
    train(user)
    user.settle()
    note = user.step("Measure").figures.note
    user.until(lambda: "no pixel size" in note.text())
    user.type(user.step("Images").details.microns, "0,25")
    user.settle()
    assert list(layer.scale) == [0.25, 0.25]
    assert str(layer.units[0]) == "micrometer"
    assert user.results.prediction.microns_per_pixel == 0.25
    user.session.training.train()
    user.settle()
    user.step("Measure")
    user.until(lambda: "pixel size" not in note.text())
    user.projects.save_as(tmp_path)
    user.wait_saved()
    assert "0.25" in (tmp_path / "study.csv").read_text()


def test_the_brush_works_at_any_zoom_on_a_slide(user):
    levels = [np.broadcast_to(np.uint8(200), (40_960 // 4**n, 51_200 // 4**n, 3)) for n in range(5)]
    layer = user.open(levels, multiscale=True, scale=(0.25, 0.25), units=("um", "um"))
    user.session.toolbox.choose(Brush)
    for row, zoom in [(8000, 0.04), (20_000, 1), (30_000, 40)]:
        look_at(user, layer, (row, 25_000), zoom)
        screen_pixel = 1 / (0.25 * zoom)
        user.drag(layer, (row, 25_000), (row, 25_000 + 60 * screen_pixel))
        (stroke,) = user.workspace.current.annotation.regions(shapely.Point(25_000 + 30 * screen_pixel, row))
        left, top, right, bottom = np.array(stroke.geometry.bounds) / screen_pixel
        width = user.session.toolbox.brush_size
        assert (right - left, bottom - top) == pytest.approx((60 + width, width), abs=3)
