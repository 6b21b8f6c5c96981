import pandas as pd
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog

from napari_histolex.app.results import Trained
from napari_histolex.symptoms.simulate import simulate
from napari_histolex.widgets.viewer.session import ViewerSession


@pytest.fixture
def press(qtbot):
    def press(button, worker):
        assert button.isEnabled()
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
        qtbot.waitUntil(lambda: not worker.busy, timeout=180_000)

    return press


def test_a_cohort_is_classified_with_the_model_in_use(make_napari_viewer, press, model, study_table, monkeypatch):
    viewer = make_napari_viewer()
    dock = viewer.window.add_plugin_dock_widget("napari-histolex", "Classify a cohort")[1]
    jobs, session = dock.batch.jobs, ViewerSession.of(viewer)
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(study_table)], ""))
    press(dock.files_button, jobs)
    dock.output.setText(str(study_table.with_name("out")))
    press(dock.run_button, jobs)
    assert dock.job_bar.message.text().startswith("There is no model")

    session.results.set_models(None, Trained(model, {}))
    study_table.with_name("1.png").write_text("no image")
    dock.pixel_size.setText("0,5")
    dock.run_button.click()
    press(dock.job_bar.cancel, jobs)
    assert not dock.report_button.isEnabled()
    press(dock.run_button, jobs)
    summary = pd.read_csv(study_table.with_name("out") / "summary.csv")
    assert summary["class"].fillna("").tolist() == ["nuclei", "", "nuclei", "fibres"]
    assert set(summary["microns_per_pixel"].dropna()) == {0.5}
    assert dock.job_bar.message.text().startswith("Classified 3 of 4 images")
    assert "1.png cannot be read" in dock.notes.toPlainText()
    assert dock.report_button.isEnabled()
    session.close()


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
