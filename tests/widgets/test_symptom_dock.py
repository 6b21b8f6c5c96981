from threading import Event

import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_histolex.base.errors import HistolexError
from napari_histolex.symptoms import Selection
from napari_histolex.symptoms import analysis as method
from napari_histolex.symptoms.simulate import simulate
from napari_histolex.widgets.common.frame_table import FrameTable
from napari_histolex.widgets.common.parts import column
from napari_histolex.widgets.symptoms.whole_table import WholeTable
from napari_histolex.widgets.viewer.session import ViewerSession

# The constructor that replaces it is only in the newest Qt.
pytestmark = pytest.mark.filterwarnings("ignore:.*QDragEnterEvent.*deprecated:DeprecationWarning")

LEFT = Qt.MouseButton.LeftButton
ROLES = {"patient id": 1, "sex": 1, "label": 1, "symptom": 14}
COHORT = simulate(n_patients=120, n_symptoms=14, n_rare=2, group_sizes=(3, 2), correlation=(0.85, 0.9))


class Clinician:
    def __init__(self, viewer, qtbot, path):
        self.viewer, self.qtbot, self.path = viewer, qtbot, path
        self.frame, self.dock = viewer.window.add_plugin_dock_widget("napari-histolex", "Select symptoms")
        self.session, self.workspace = self.dock.session, self.dock.workspace
        self.dock.form.fields["n_runs"].value = "8"
        self.dock.form.fields["compare"].value = False

    @property
    def analysis(self):
        return self.workspace.findings.run.analysis

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=180_000)

    def settle(self):
        self.until(lambda: not self.session.busy)

    def click(self, button, *, wait=True):
        assert button.isEnabled()
        self.qtbot.mouseClick(button, LEFT)
        if wait:
            self.settle()

    def drop(self, path):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path))])
        rest = Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
        for event in (QDragEnterEvent(QPoint(9, 9), *rest), QDropEvent(QPointF(9, 9), *rest)):
            QApplication.sendEvent(self.dock, event)
            assert event.isAccepted()
        self.settle()

    def analyse(self, *, wait=True):
        self.drop(self.path)
        self.click(self.dock.select_button, wait=wait)

    def set_role(self, name, role):
        page = self.dock.columns
        page.table.select_rows([page.table.cells.frame["column"].tolist().index(name)])
        page.role.textActivated.emit(role)
        self.settle()

    def picture(self, page):
        self.dock.tabs.setCurrentWidget(page)
        self.until(lambda: page.figure.is_current)
        return page.figure.image


@pytest.fixture
def clinician(make_napari_viewer, qtbot, tmp_path):
    viewer = make_napari_viewer(show=True)
    viewer.window.resize(1366, 768)
    COHORT.table.to_csv(tmp_path / "clinic.csv", index=False)
    clinician = Clinician(viewer, qtbot, tmp_path / "clinic.csv")
    yield clinician
    ViewerSession.of(viewer, layers=False).close()
    vars(clinician).clear()


@pytest.fixture
def gate(monkeypatch):
    """Holds the validation back until it is set."""
    gate, validate = Event(), method.validate

    def held(*arguments):
        while not gate.wait(0.01):
            arguments[-1].check()
        return validate(*arguments)

    monkeypatch.setattr(method, "validate", held)
    return gate


def test_the_codebook_is_edited_saved_and_loaded(clinician, tmp_path, monkeypatch):
    coded = COHORT.table.assign(V1=[1, 2, 2] * 40, V2=[1, 2] * 60, V3=["a", "b", "c", "-8"] * 30, V4=["c", "a"] * 60)
    coded.rename(columns={"V5": "發燒"}).to_csv(clinician.path, index=False, encoding="big5")
    clinician.drop(clinician.path)
    page = clinician.dock.columns
    page.encoding.textActivated.emit("big5")
    clinician.settle()
    assert page.encoding.currentText() == "big5"

    def enter(names, part, text):
        page.table.select_rows([page.table.cells.frame["column"].tolist().index(name) for name in names])
        page.fields[part].selectAll()
        clinician.qtbot.keyClicks(page.fields[part], text)
        clinician.qtbot.keyClick(page.fields[part], Qt.Key.Key_Return)
        clinician.settle()

    enter(["發燒"], "name", "Fever")
    enter(["V3", "V4"], "values", "c; b")
    assert "because of 'a' in row 2" in page.check.text()
    enter(["V3", "V4"], "missing", "-8")
    enter(["V3", "V4"], "values", "c; b; a")
    page.present.activated.emit(page.present.findText("1"))
    clinician.settle()
    values = clinician.workspace.table.data().values
    expected = [[1, 1, 2, 0], [0, 0, 1, 2], [0, 1, 0, 0], [1, 0, np.nan, 2]]
    np.testing.assert_array_equal(values[["V1", "V2", "V3", "V4"]][:4], expected)
    assert "Fever" in values

    for dialog in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(tmp_path / "codebook.csv"), ""))
    clinician.click(page.save_button)
    page.encoding.textActivated.emit("big5")
    clinician.settle()
    assert "V1" in clinician.workspace.table.codings
    page.encoding.textActivated.emit("cp950")
    clinician.settle()
    assert "V1 = 2" in clinician.workspace.table.codings
    clinician.click(page.load_button)
    pd.testing.assert_frame_equal(clinician.workspace.table.data().values, values)
    assert clinician.dock.window().height() <= 768


def test_from_a_dropped_file_to_the_export_and_new_patients(clinician, tmp_path, monkeypatch):
    dock = clinician.dock
    clinician.drop(clinician.path)
    assert not clinician.viewer.layers
    assert dock.columns.table.cells.frame["role"].value_counts().to_dict() == ROLES
    assert "120 rows, 14 symptoms" in dock.columns.check.text()

    clinician.click(dock.select_button)
    assert dock.tabs.currentWidget() is dock.summary
    assert "Balanced accuracy" in dock.summary.text.text()
    assert sorted(map(sorted, clinician.analysis.selector.groups_)) == sorted(map(sorted, COHORT.groups))
    assert dock.window().height() <= 768

    first = clinician.picture(dock.groups)
    dock.groups.table.selectRow(1)
    assert clinician.picture(dock.groups) != first
    dark = clinician.picture(dock.figures).pixelColor(0, 0)
    clinician.viewer.theme = "light"
    assert clinician.picture(dock.figures).pixelColor(0, 0).lightness() > dark.lightness()

    monkeypatch.setattr("napari_histolex.reports.symptom_export.charts", lambda _: {})  # slow, and tested elsewhere
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))
    clinician.click(dock.export_button)
    assert "report.html" in dock.job_bar.message.text()

    chosen = iter([tmp_path / "out" / "selection.json", clinician.path])
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(next(chosen)), ""))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda _, __, proposed, ___: (proposed, ""))
    clinician.click(dock.apply_button)
    features = list(clinician.analysis.selector.features_)
    applied, exported = pd.read_csv(tmp_path / "clinic-reduced.csv"), pd.read_csv(tmp_path / "out" / "reduced.csv")
    np.testing.assert_allclose(applied[features], exported[features])


def test_the_list_is_changed_by_hand_and_predicts_patients(clinician, tmp_path, monkeypatch):
    dock, page = clinician.dock, clinician.dock.shortlist
    clinician.analyse()
    automatic = clinician.analysis.shortlist
    dock.tabs.setCurrentWidget(page)
    page.table.select_rows([0])
    clinician.click(page.drop_button)
    assert automatic[0] not in clinician.analysis.shortlist
    clinician.click(page.keep_button)  # the selection has followed the question to the end of the table
    page.length.setValue(3)
    dock.tabs.setCurrentWidget(dock.groups)
    clinician.click(dock.groups.veto_button)
    assert page.table.cells.frame["asked"].tolist()[:4] == ["kept by you", "yes", "yes", "no"]
    assert len(clinician.analysis.selector.groups_) == 1
    assert "out of date" in dock.notice.text()
    clinician.click(dock.validate_button)
    assert "no longer independent" in dock.notice.text()

    Selection.of(clinician.analysis, clinician.workspace.table).save(tmp_path / "selection.json")
    COHORT.table.drop(columns="stage").to_csv(tmp_path / "new.csv", index=False)
    chosen = iter([tmp_path / "selection.json", tmp_path / "new.csv"])
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(next(chosen)), ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))
    clinician.click(dock.predict_button)
    assert len(pd.read_csv(tmp_path / "out" / "predictions.csv")) == 120
    dock.tabs.setCurrentWidget(page)
    clinician.click(page.reset_button)
    assert clinician.analysis.shortlist == automatic


def test_a_whole_table_wraps_its_text_and_hides_no_column(qtbot):
    qtbot.addWidget(table := WholeTable())
    table.setFixedSize(300, 300)
    table.show()
    table.show_frame(pd.DataFrame({"name": ["z", "dry cough " * 9], **{f"figure {n}": 100 + n for n in range(8)}}))
    qtbot.waitUntil(lambda: table.rowHeight(1) > 2 * table.rowHeight(0))
    assert all(table.columnWidth(column) >= table.sizeHintForColumn(column) for column in range(1, 9))
    table.sortByColumn(0, Qt.SortOrder.AscendingOrder)
    qtbot.waitUntil(lambda: table.rowHeight(0) > 2 * table.rowHeight(1))


def test_theta_regroups_during_a_run_and_dates_the_validation(clinician, gate):
    dock = clinician.dock
    clinician.analyse(wait=False)
    clinician.until(lambda: clinician.workspace.findings)
    assert len(clinician.analysis.selector.groups_) == 2
    dock.slider.setValue(100)
    clinician.until(lambda: len(clinician.analysis.selector.groups_) < 2)
    assert clinician.session.jobs.busy

    gate.set()
    clinician.settle()
    assert clinician.analysis.selector.theta_ == 1
    assert "out of date" in dock.notice.text()
    clinician.click(dock.validate_button)
    assert clinician.analysis.validation.theta == 1
    assert "out of date" not in (dock.notice.text() + dock.summary.text.text()).lower()
    assert not dock.validate_button.isEnabled()


def test_cancel_keeps_the_selection_and_offers_to_validate(clinician, gate):
    dock = clinician.dock
    clinician.analyse(wait=False)
    clinician.until(lambda: clinician.workspace.findings)
    clinician.click(dock.job_bar.cancel)
    assert clinician.analysis.validation is None
    assert "did not finish" in dock.notice.text()
    gate.set()
    clinician.click(dock.validate_button)
    assert clinician.analysis.validation


def test_results_outlast_faults_and_are_current_only_for_their_inputs(clinician, tmp_path, monkeypatch):
    dock = clinician.dock
    clinician.analyse()
    earlier = clinician.analysis

    def is_current():
        assert dock.export_button.isEnabled() != dock.notice.text().startswith("Not current")
        return dock.export_button.isEnabled()

    (tmp_path / "empty.csv").touch()
    clinician.drop(tmp_path / "empty.csv")
    assert "empty" in dock.job_bar.message.text()
    assert is_current()
    clinician.set_role("V1", "left out")
    assert not is_current()
    clinician.set_role("V1", "symptom")
    assert is_current()

    dock.form.fields["seed"].value = "many"
    clinician.click(dock.select_button)
    assert "seed" in dock.job_bar.message.text()
    assert not is_current()

    def fail(*_):
        raise HistolexError("No room.")

    monkeypatch.setattr(method, "validate", fail)
    dock.form.fields["seed"].value = "1"
    clinician.click(dock.select_button)
    assert dock.job_bar.message.text() == "No room."
    assert clinician.analysis is earlier
    dock.form.fields["seed"].value = ""
    assert is_current()

    clinician.viewer.window.remove_dock_widget(clinician.frame)
    _, again = clinician.viewer.window.add_plugin_dock_widget("napari-histolex", "Select symptoms")
    assert "Balanced accuracy" in again.summary.text.text()


def test_a_table_sorts_by_value_and_copies_what_is_selected(qtbot):
    table = FrameTable()
    qtbot.addWidget(table)
    table.show_frame(pd.DataFrame({"name": ["V10", "=V1", "V2"], "share": [100.0, np.nan, 9.5]}))

    def shown():
        return [table.model().index(row, 0).data() for row in range(3)]

    table.selectRow(0)
    table.sortByColumn(1, Qt.SortOrder.DescendingOrder)
    assert shown() == ["V10", "V2", "=V1"]
    table.sortByColumn(1, Qt.SortOrder.AscendingOrder)
    table.copy()
    assert QApplication.clipboard().text() == "name\tshare\nV2\t9.5\nV10\t100.0\n'=V1\t\n"
    table.sortByColumn(0, Qt.SortOrder.AscendingOrder)
    assert shown() == ["=V1", "V2", "V10"]
    qtbot.keyClick(table, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    assert QApplication.clipboard().text() == "name\tshare\nV10\t100.0\n"
    table.show_frame(pd.DataFrame({"name": ["c", "a", "B"], "share": 1}))
    table.select_rows([0, 1])
    assert (shown(), table.selected_rows()) == (["a", "B", "c"], [1, 0])
    table.sortByColumn(1, Qt.SortOrder.DescendingOrder)
    table.show_frame(pd.DataFrame({"other": ["b", "c", "a"]}))
    assert shown() == ["b", "c", "a"]


def test_columns_that_do_not_fit_are_given_for_the_selected_row(qtbot):
    table = FrameTable()
    qtbot.addWidget(page := column(table, table.details))
    page.setFixedWidth(300)
    page.show()
    table.show_frame(pd.DataFrame({"name": ["dry cough " * 9], **{f"figure {n}": [100 + n] for n in range(8)}}))
    assert table.horizontalHeader().length() <= table.viewport().width()
    assert "figure 7" in table.details.text()
    qtbot.mouseClick(table.viewport(), LEFT, pos=QPoint(5, 5))
    assert table.details.text().count("dry cough") == 9
    assert table.details.text().endswith("figure 7: 107")
    page.setFixedWidth(1500)
    qtbot.waitUntil(lambda: table.details.text() == "")
