"""The dock *Select symptoms*."""

from pathlib import Path

from napari.components import ViewerModel
from napari.utils.events import Event
from qtpy.compat import isalive
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QFileDialog, QLabel, QSlider, QTabWidget

from ...app.symptom_state import Inputs
from ...sheets.spreadsheet import TABLE_SUFFIXES
from ...symptoms.settings import NO_CHOICES, SymptomSettings
from ..common.parts import Dock, JobBar, button, column, file_filter, plain_tip, row, scrolling, show_text, text_label
from ..common.settings_form import SettingsForm
from ..viewer.session import ViewerSession
from .columns import ColumnsPage
from .pages import FiguresPage, GroupsPage, ShortlistPage, SummaryPage, TablesPage

_WIDTH, _ROOMY_WIDTH = 520, 880  # it needs no canvas, so it opens wide enough for its tables
_THETA_STEPS = 100
_TABLES = file_filter("Tables", TABLE_SUFFIXES)


class SymptomDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(shared := ViewerSession.of(napari_viewer, layers=False), width=_WIDTH, scrolls=False)
        session = self.session = shared.symptoms
        self._theme = napari_viewer.theme
        napari_viewer.events.theme.connect(self._follow_theme)
        workspace = self.workspace = session.workspace
        self._reading = workspace.reading
        self._inputs: Inputs | None = None
        self.take_drops(self._open_dropped)

        self.open_button = button(
            "Open table…", "A text, Excel, ods, SPSS or Stata file. You can also drop it here.", self._open
        )
        self.sample_button = button("Sample", "Analyse 407 simulated patients.", session.open_sample)
        self.join_button = button(
            "Join tissue…", "Take each patient's label from the patients.csv of a classified cohort.", self._join
        )
        self.select_button = button("Select symptoms", "Select, then validate the selection.", session.select)
        self.select_button.setStyleSheet("font-weight: bold;")
        self.validate_button = button(
            "Validate again", "Validate the shortlist with this θ and your changes.", session.validate
        )
        self.export_button = button("Export…", "Write the reduced table, every result and a report.", self._export)
        self.predict_button = button(
            "Predict patients…", "Predict, or score, another table with an exported selection.json.", self._predict
        )
        self.apply_button = button(
            "Reduce a table…", "Give new patients the features of an exported selection.json.", self._apply
        )
        self.job_bar = JobBar(session.jobs, "Stop, and keep the results that have arrived.")
        self.notice, self.theta_label = text_label(), QLabel()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, _THETA_STEPS)
        self.slider.setToolTip(plain_tip(SymptomSettings.model_fields["theta"].description or ""))
        self.slider.valueChanged.connect(self._move_theta)
        self._theta_row = row(self.theta_label, self.slider, self.validate_button)

        self.columns = ColumnsPage(session)
        self.form = SettingsForm(SymptomSettings, workspace.options, without=["theta", *NO_CHOICES])
        self.form.edited.connect(self._show_state)
        self.summary, self.groups = SummaryPage(), GroupsPage(session, shared.scheduler.lane())
        self.shortlist = ShortlistPage(session, shared.scheduler.lane())
        self.tables, self.figures = TablesPage(), FiguresPage(shared.scheduler.lane())
        self._results = {"Summary": self.summary, "Shortlist": self.shortlist, "Groups": self.groups}
        self._results |= {"Tables": self.tables, "Figures": self.figures}
        self.tabs = QTabWidget()
        for title, page in {"Columns": self.columns, "Settings": scrolling(column(self.form)), **self._results}.items():
            self.tabs.addTab(page, title)

        self.add(row(self.open_button, self.sample_button, self.join_button, self.select_button), self.notice)
        self.add(self.tabs, stretch=1)
        self.add(self.job_bar, self._theta_row, row(self.export_button, self.predict_button, self.apply_button))
        self.observe(self.job_bar.refresh, session.jobs.changed)
        self.observe(self.columns.show_check, session.checking.changed, session.editing.changed, session.jobs.changed)
        self.observe(self._show_table, workspace.table_changed)
        self.observe(
            self._show_state,
            workspace.changed,
            session.jobs.changed,
            session.regrouping.changed,
            session.editing.changed,
        )
        self.observe(self._show_findings, workspace.findings_changed)
        session.warm_up()  # last, because the imports would slow the building of the dock

    def sizeHint(self) -> QSize:
        return QSize(_ROOMY_WIDTH, super().sizeHint().height())

    def _open_dropped(self, paths: list[Path]) -> None:
        if len(paths) > 1:
            self.session.jobs.report(f"{len(paths)} files were dropped; drop one table at a time.", failed=True)
        else:
            self.session.open(paths[0])

    def _show_table(self) -> None:
        self.columns.show_table()
        if self._reading != self.workspace.reading:
            self._reading = self.workspace.reading
            self.tabs.setCurrentWidget(self.columns)

    def _follow_theme(self, event: Event) -> None:
        self._theme = event.value
        if isalive(self):
            self._show_findings()

    def _show_findings(self) -> None:
        if findings := self.workspace.findings:
            for page in self._results.values():
                page.show_findings(findings, self._theme)
            if findings.run.inputs is not self._inputs:
                self._inputs = findings.run.inputs
                self.tabs.setCurrentWidget(self.summary)

    def _show_state(self) -> None:
        workspace, idle = self.workspace, not (self.session.jobs.busy or self.session.editing.busy)
        findings, current = workspace.findings, workspace.is_current
        for page in self._results.values():
            self.tabs.setTabEnabled(self.tabs.indexOf(page), findings is not None)
        self.select_button.setEnabled(idle and workspace.table is not None)
        self.join_button.setEnabled(idle and workspace.table is not None)
        self.export_button.setEnabled(idle and current)
        self.apply_button.setEnabled(idle)
        self.predict_button.setEnabled(idle)
        self._theta_row.setVisible(findings is not None)
        for editor in (self._theta_row, self.shortlist.controls, self.groups.veto_button):
            editor.setEnabled(current)
        notice, warning = self._notice()
        show_text(self.notice, notice, error=warning)
        if findings:
            run = findings.run
            theta = workspace.choices.get("theta", run.analysis.selector.theta_)
            self.validate_button.setEnabled(idle and (run.analysis.out_of_date or not workspace.is_finished))
            self.theta_label.setText(f"θ = {theta:.2f}")
            self.slider.blockSignals(True)
            self.slider.setValue(round(theta * _THETA_STEPS))
            self.slider.blockSignals(False)

    def _notice(self) -> tuple[str, bool]:
        """Which table the results are of, and whether that is a warning."""
        workspace, regrouping = self.workspace, self.session.regrouping
        if regrouping.failed:
            return regrouping.message, True
        if workspace.table is None:
            return "Open a table with a row for each patient, drop one here, or try the sample.", False
        if workspace.findings is None:
            return f"{workspace.table.source}: check each column's role, then press Select symptoms.", False
        run = workspace.findings.run
        source = run.analysis.data.source
        if not workspace.is_current:
            return (
                f"Not current: these results ({source}) are from before the table, its columns or the settings "
                "changed. Press Select symptoms.",
                True,
            )
        if run.analysis.out_of_date:
            return f"{source}: θ or the list has changed, so the validation is out of date.", True
        if not workspace.is_finished and not self.session.jobs.busy:
            return f"{source}: the validation did not finish.", True
        if run.analysis.settings.choices:
            return f"{source}: you changed the list, so its scores are no longer independent.", True
        return source, False

    def _move_theta(self, step: int) -> None:
        self.session.choose(theta=step / _THETA_STEPS)

    def _open(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a symptom table", "", _TABLES)[0]:
            self.session.open(Path(path))

    def _join(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Join a cohort's patients.csv", "", _TABLES)[0]:
            self.session.join_tissue(Path(path))

    def _export(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Export into a folder"):
            self.session.export(Path(folder))

    def _apply(self) -> None:
        if (inputs := self._selection_and_patients()) and (
            output := QFileDialog.getSaveFileName(self, "3 of 3: save as", _beside(inputs[1]), "CSV (*.csv)")[0]
        ):
            self.session.apply_selection(*inputs, Path(output))

    def _predict(self) -> None:
        if (inputs := self._selection_and_patients()) and (
            folder := QFileDialog.getExistingDirectory(self, "3 of 3: a folder for the predictions")
        ):
            self.session.apply_shortlist(*inputs, Path(folder))

    def _selection_and_patients(self) -> tuple[Path, Path] | None:
        saved = QFileDialog.getOpenFileName(self, "1 of 3: the saved selection", "", "Selections (*.json)")[0]
        patients = saved and QFileDialog.getOpenFileName(self, "2 of 3: the new patients", "", _TABLES)[0]
        return (Path(saved), Path(patients)) if patients else None


def _beside(patients: Path) -> str:
    return f"{patients.with_suffix('')}-reduced.csv"
