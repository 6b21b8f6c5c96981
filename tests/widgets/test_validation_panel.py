from dataclasses import replace

import numpy as np
import shapely
from qtpy.QtWidgets import QFileDialog
from textures import halves

from napari_histolex.app.results import Trained
from napari_histolex.study import as_image
from napari_histolex.tissue import Prediction, Settings, TissueModel
from napari_histolex.widgets.tissue.review_step import UNFAMILIAR


def test_validating_strokes_on_one_image(user, tmp_path, monkeypatch):
    side = int(TissueModel.context(Settings(), as_image(halves()[0]))) + 160
    user.open(halves((side, 2 * side))[0])
    step, workspace = user.step("Train"), user.workspace
    panel, fields = step.validation, user.unfold(step.options).form.fields

    def paint(top):
        workspace.paint(shapely.box(10, top, 70, top + 60), "Tumour")
        workspace.paint(shapely.box(2 * side - 70, top, 2 * side - 10, top + 60), "Stroma")

    def validate():
        user.click(step.validate_button)
        user.settle()

    fields["max_iter"].value = "2"
    paint(5)
    validate()
    assert user.told.startswith("Too little is labelled")
    paint(side - 65)
    user.click(step.validate_button)
    user.click(user.bench.notices.activity.cancel)
    user.settle()
    assert not panel.headline.isVisible()

    validate()
    assert user.results.validated.evaluation.balanced_accuracy.value > 0.9
    assert panel.headline.text().startswith("Balanced accuracy per pixel")
    assert "whole regions" in panel.method.text()
    assert "second image" in panel.advice.text()
    assert [panel.recalls.item(row, 0).text() for row in range(2)] == ["Tumour", "Stroma"]
    assert panel.recalls.item(1, 2).text() == f"{user.results.validated.evaluation.scores.dice[1]:.3f}"
    assert user.results.trained is None
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    user.click(panel.save_button)
    user.settle()
    assert panel.headline.text() in (tmp_path / "report.html").read_text("utf-8")

    for iterations, stale in [("3", True), ("2", False)]:
        fields["max_iter"].value = iterations
        assert panel.notice.isHidden() != stale
    workspace.undo()
    assert panel.notice.text().startswith("Out of date")
    assert not panel.save_button.isEnabled()


def test_an_unfamiliar_image_shows_its_flag_in_place_of_a_label(user, tissue, model):
    user.open(tissue)
    prediction = Prediction(np.full((1, 1, 2), [0.9, 0.1]), ["a", "b"], ["#ff0000", "#0000ff"], 211, tissue.shape[:2])
    user.results.set_models(None, Trained(model, {}))
    user.settle()
    step = user.step("Measure")
    for novelty, verdict in [(0.5, "Class of the whole image: a"), (2.0, "The whole image has no class.")]:
        entry, shown = user.workspace.current, replace(prediction, novelty=np.full((1, 1), novelty))
        user.results.set_prediction(entry, shown, user.results.origin_for(entry))
        assert step.figures.verdict.text() == verdict
    assert step.hint.text() == UNFAMILIAR
