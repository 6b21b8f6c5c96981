from dataclasses import replace

import shapely
from sessions import Desk
from textures import halves

from napari_histolex import TissueModel
from napari_histolex.app.results import Trained
from napari_histolex.study.project.records import ImageSource


def test_a_stroke_is_measured_as_painted_with_nothing_classified_again(model, tmp_path, monkeypatch):
    calls, predict = [], TissueModel.predict

    def counted(*arguments, **options):
        calls.append(1)
        return replace(predict(*arguments, **options), claims=(False, False))

    monkeypatch.setattr(TissueModel, "predict", counted)
    desk, pixels = Desk(tmp_path), halves()[0]
    desk.workspace.choose_image(desk.workspace.add_image(ImageSource("halves", pixels, pixels.shape[:2])))
    desk.results.set_models(None, Trained(model, {}))
    desk.settle()
    before = desk.results.prediction.areas()["pixels"]
    for edit, moved in [(lambda: desk.workspace.paint(shapely.box(8, 8, 40, 40), "fibres"), 1024), (desk.undo, 0)]:
        edit()
        assert desk.results.overlay_is_stale
        desk.settle()
        assert (desk.results.prediction.areas()["pixels"] - before).tolist() == [-moved, moved]
    assert (len(calls), desk.results.overlay_is_stale) == (1, False)
    desk.session.close()
