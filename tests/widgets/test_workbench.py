import numpy as np
import pandas as pd
import PIL.Image
import pytest
import shapely
from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import QAbstractButton, QApplication, QFileDialog
from textures import halves

from napari_histolex.study import read_study
from napari_histolex.study.project.records import ImageSource
from napari_histolex.widgets.common.lines import Lines
from napari_histolex.widgets.tissue.workbench import PLUGIN, STEPS
from napari_histolex.widgets.viewer.canvas import OVERLAY

LONG_NAMES = [f"Invasive adenocarcinoma, grade {n}" for n in range(4)] + [f"Lymphoid tissue {n}" for n in range(6)]


def cut_off(bench):
    """The texts in view that have less room than they need."""
    lines = [each.text() for each in bench.findChildren(Lines) if each.isVisible() and not each.fits(each.text())]
    buttons = [each for each in bench.findChildren(QAbstractButton) if each.isVisible() and each.text()]
    return lines + [each.text() for each in buttons if each.width() < each.sizeHint().width()]


def test_from_an_empty_viewer_to_patients_and_back(new_user, tmp_path, monkeypatch):
    user, project, files = new_user(), tmp_path / "study", [tmp_path / f"{n}.png" for n in range(3)]
    project.mkdir()
    for n, file in enumerate(files):
        PIL.Image.fromarray(halves(seed=n)[0][:, : 256 - 64 * (n == 2)]).save(file)
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (list(map(str, files)), ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(project))

    # A first overlay takes four clicks beside the strokes: Add images, a class, another, and Train.
    user.click(user.bench.step.add_button)
    user.settle()
    for index, column in enumerate([60, 190]):
        user.choose_class(index)
        user.drag(user.viewer.layers[0], (20, column - 30), (64, column + 30), (108, column - 30))
        assert cut_off(user.bench) == []
    assert user.bench.step.title == "Label"
    user.train()
    assert (user.viewer.layers[OVERLAY].data == halves()[1]).mean() > 0.9

    user.step("Review").checked.click()
    images = user.step("Images")
    for patient in ("P1", "P1", "007"):
        user.type(images.details.patient, patient)
        user.key(Qt.Key.Key_PageDown)
    measure = user.step("Measure")
    user.type(user.page(measure.settings).ratios.field, "TSR = Stroma / (Tumour + Stroma)")
    user.click(user.page(measure.regions).new_button)
    user.type(measure.regions.name, "Bed")
    user.key(Qt.Key.Key_R)
    user.drag(user.viewer.layers[0], (4, 96), (60, 160), (124, 224))
    cohort = user.step("Cohort")
    user.settle()
    user.click(cohort.run_button)
    user.until(lambda: cohort.table)
    patients = pd.read_csv(project / "results" / "patients.csv", dtype={"patient": str}).set_index("patient")
    assert patients["Tumour share"].to_dict() == pytest.approx({"P1": 1 / 2, "007": 2 / 3}, abs=0.1)
    assert patients["TSR"].tolist() == pytest.approx(patients["Stroma share"].tolist())
    (bed,) = pd.read_csv(project / "results" / "regions.csv").to_dict("records")
    assert (bed["region"], bed["TSR"]) == ("Bed", pytest.approx(3 / 4, abs=0.1))
    regions, shown = user.workspace.images[0].annotation.regions(), cohort.table.cells.frame
    user.viewer.close()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # which the event loop would see to

    user = new_user()
    images = user.step("Images")
    user.choose(images.recent_button, str(project))
    user.until(lambda: user.results.prediction and user.session.batch.measured)
    assert user.workspace.images[0].annotation.regions() == regions
    assert [card.detail.partition(" · ")[0] for card in images.images.cards] == ["P1", "P1", "007"]
    assert images.images.cards[0].detail.endswith("labelled · ✓ checked")
    user.until(lambda: images.images.picture_of(2) is not None)
    assert "up to date" in user.bench.model_bar.state.text()
    figures = user.step("Measure").figures
    user.session.visit_region("Bed")
    user.until(lambda: figures.ratios.text() == f"TSR = {bed['TSR']:.3f}")
    cohort = user.step("Cohort")
    pd.testing.assert_frame_equal(cohort.table.cells.frame, shown)
    assert cohort.hint.text().startswith("Click a row")
    user.click_row(cohort.table, 2)
    user.settle()
    assert user.viewer.layers[OVERLAY].data.shape == (128, 192)
    for row in (2, 0):  # the labels on the first count as painted in both
        user.click_row(cohort.table, row)
        user.settle()
        overlay = user.viewer.layers[OVERLAY].data
        assert (overlay == 1).sum() == shown["Tumour pixels"][row]

    user.workspace.paint(shapely.box(10, 10, 60, 60), "Tumour")
    user.settle()
    assert "out of date" in cohort.hint.text()
    assert user.step("Images").images.cards[0].detail.endswith("check out of date")


def test_each_name_in_the_manifest_leads_to_its_step_of_the_one_workbench(user):
    def shown():
        return [each for each in user.viewer.window.dock_widgets.values() if each.isVisible()]

    names = {"Label regions": "Label", "Train dictionaries": "Train", "Review overlay": "Review"}
    for name, title in {**names, "Classify a cohort": "Cohort"}.items():
        bench = user.viewer.window.add_plugin_dock_widget(PLUGIN, name)[1]
        user.until(bench.isVisible)
        assert (shown(), bench.step.title) == ([bench], title)
    bench.go_to(STEPS[0])
    for dock in (user.bench.parentWidget(), bench.parentWidget()):
        dock.show()  # as the menu does for one that it has made
    assert (shown(), bench.step.title) == ([bench], "Cohort")


def test_nothing_is_cut_off_and_no_status_moves_anything(user, trained, tissue):
    bench, workspace = user.bench, user.workspace
    for name in LONG_NAMES:
        workspace.add_class(name)
    workspace.add_image(ImageSource(f"TCGA-05-A7XG-01Z-00-DX1.{'2A5E3B0C-' * 4}.svs", tissue, tissue.shape[:2]))

    def places():
        found = {}
        for step in STEPS:
            user.step(step.title)
            assert cut_off(bench) == []
            fixed = [each for each in bench.findChildren(QAbstractButton) if each.isVisible() and each.text()]
            if step.title != "Measure":  # its table has a row for each class of the model
                found |= {(step, each.text()): each.mapTo(bench, each.rect().center()) for each in fixed}
        return {key: place for key, place in found.items() if key[1] not in ("Cancel", "Close")}

    before = places()
    trained()
    user.session.files.report("A failure with a long explanation. " * 9, failed=True)
    user.session.files.add("Waiting", lambda _: None)
    assert places() == before
    names = bench.classes.names
    assert names.viewport().rect().contains(names.visualItemRect(names.item(11)))
    assert bench.window().height() == 768


def test_a_new_class_has_only_the_name_that_is_typed(user, qtbot):
    classes = user.bench.classes
    user.click(classes.add_button)
    user.type(classes.name_field, "Normal")
    user.click(classes.add_button)
    qtbot.keyClicks(classes.name_field, "No")
    qtbot.keyClick(classes.name_field, Qt.Key.Key_Escape)
    assert (list(user.workspace.colors), user.workspace.active_class) == (["Tumour", "Stroma", "Normal"], "Normal")


def test_a_new_project_is_empty_and_the_work_before_it_is_kept(user, tissue, tmp_path, monkeypatch):
    user.open(tissue)
    user.workspace.paint(shapely.box(10, 10, 80, 80), "Tumour")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    user.click(user.step("Images").new_button)
    user.wait_saved()
    assert (user.projects.folder, user.workspace.images) == (tmp_path, [])
    assert len(read_study(user.projects.recoverable[0]).examples) == 1
    PIL.Image.fromarray(np.zeros((40, 40), np.uint8)).save(tmp_path / "a.png")
    user.session.take_files([tmp_path / "a.png"])
    user.wait_saved()
    user.click(user.bench.step.new_button)
    user.settle()
    assert "already has a study.csv" in user.told
