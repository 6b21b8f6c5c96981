import pandas as pd
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog

from napari_histolex.app.results import Trained
from napari_histolex.symptoms.simulate import simulate


@pytest.fixture
def press(qtbot):
    def press(button, worker):
        assert button.isEnabled()
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
        qtbot.waitUntil(lambda: not worker.busy, timeout=180_000)

    return press


def test_other_images_are_measured_with_the_model_in_use(user, model, study_table, monkeypatch):
    step, jobs = user.step("Cohort"), user.session.batch.jobs
    assert not step.run_button.isEnabled()
    user.results.set_models(None, Trained(model, {}))
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(study_table)], ""))
    user.click(user.unfold(step.files_button))
    user.settle()
    user.click(step.run_button)
    assert user.told.startswith("The results need a folder")

    step.output.setText(str(study_table.with_name("out")))
    study_table.with_name("1.png").write_text("no image")
    step.pixel_size.setText("0,5")
    user.click(step.run_button)
    user.click(user.bench.notices.activity.cancel)
    assert not step.report_button.isEnabled()
    user.click(step.run_button)
    user.until(lambda: not jobs.busy)
    summary = pd.read_csv(study_table.with_name("out") / "summary.csv")
    assert summary["class"].fillna("").tolist() == ["nuclei", "", "nuclei", "fibres"]
    assert set(summary["microns_per_pixel"].dropna()) == {0.5}
    assert user.told.startswith("Classified 3 of 4 images")
    assert "1.png cannot be read" in step.notes.text()
    assert step.report_button.isEnabled()

    user.click_row(step.table, 3)
    user.settle()
    assert (user.workspace.current.source.name, user.results.prediction.label) == ("3.png", "fibres")
    assert user.results.prediction.microns_per_pixel == 0.5
    assert user.workspace.members == []


def test_the_symptom_dock_joins_tissue_classes(make_napari_viewer, press, tmp_path, monkeypatch):
    ids = [f"P{i}" for i in range(41)]
    symptoms = pd.DataFrame(simulate(n_patients=40, n_symptoms=6, n_rare=0, group_sizes=(2,)).symptoms)
    symptoms.assign(patient=ids[:-1]).to_csv(tmp_path / "symptoms.csv", index=False)
    pd.DataFrame({"patient": ids[1:], "class": ["benign", "tumour"] * 20}).to_csv(tmp_path / "p.csv", index=False)
    dock = make_napari_viewer().window.add_plugin_dock_widget("napari-histolex", "Select symptoms")[1]
    assert not dock.join_button.isEnabled()
    for button, name in ((dock.open_button, "symptoms.csv"), (dock.join_button, "p.csv")):
        monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_, name=name: (str(tmp_path / name), ""))
        press(button, dock.session)
    assert dock.workspace.table.data().class_names == ["benign", "tumour"]
    assert "Only in the symptom table (1): 'P0'. Only in p.csv (1): 'P40'." in dock.columns.check.text()
