"""The step that measures every image, and shows the tables."""

from collections.abc import Iterable
from functools import partial
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtCore import QModelIndex, Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QLabel, QLineEdit

from ...app.batch import RESULTS_FOLDER, SUMMARY, Measured
from ...base.words import counted, listed
from ..common.lines import Lines
from ..common.panel import Fold, Panel
from ..common.parts import button, chooser, row, text_field, text_label
from ..viewer.session import ViewerSession
from .notices import ask_for_project_folder
from .step import Step

if TYPE_CHECKING:
    import pandas as pd

    from ..common.frame_table import FrameTable

_TABLES = {SUMMARY: "By image", "patients.csv": "By patient", "regions.csv": "By region"}
_NAMING, _FILE_COLUMNS = ("image", "patient", "region"), ["overlay", "geojson"]
_MOST_NOTES, _LEAST_TABLE_HEIGHT = 50, 140


class CohortStep(Step):
    title = "Cohort"

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        batch = self._batch = session.batch
        self._shown: Measured | None = None
        tip = "Classify and measure each image that has no current result. Cancel keeps the finished ones."
        self.run_button = button("Measure all images", tip, self._run)
        self.run_button.setStyleSheet("font-weight: bold;")
        self.report_button = button("Report", "Show the report in the browser.", partial(self._open, report=True))
        self.folder_button = button("Folder", "Show the folder with the tables.", partial(self._open, report=False))
        self.kind = chooser("Which table to show. A click on a heading sorts it, and Ctrl+C copies the chosen rows.")
        self.kind.activated.connect(self._show_table)
        #: Made with the first results, since pandas is slow to import.
        self.table: FrameTable | None = None
        self.notes, self._results = text_label(), Panel()
        self.notes.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.notes_fold = Fold("Notes", self.notes)

        self.inputs = Lines(2)
        self.files_button = button(
            "Add files…", "Measure these images, slides or study tables instead.", self._add_files
        )
        add_folder = partial(self.with_folder, "Add a folder", lambda folder: self.add_inputs([folder]))
        self.project_button = button("This project", "Empty the list of other images.", partial(batch.set_inputs, []))
        self.output = self._field("output", f"{RESULTS_FOLDER}, in the project", "A run into the same folder resumes.")
        self.pixel_size = self._field("pixel size", "as the files state", "In place of the files' own pixel size.")
        tip = "A Dask scheduler, as tcp://HOST:PORT, whose workers see the same files."
        self.scheduler = self._field("scheduler", "this computer", tip)
        choose = partial(self.with_folder, "Write the results into a folder", self._set_output)
        self.options = Fold(
            "More options",
            self.inputs,
            row(
                self.files_button,
                button("Add a folder…", "Measure its images instead.", add_folder),
                self.project_button,
            ),
            row(QLabel("Results in"), self.output, button("Choose…", "Choose a folder.", choose)),
            row(QLabel("µm per pixel"), self.pixel_size),
            row(QLabel("Cluster"), self.scheduler),
        )
        self.add(row(self.run_button, self.report_button, self.folder_button, grows=self.run_button))
        self.add_scrolling(self.options, self.notes_fold, self.kind, self._results, grows=self._results)
        self.observe(self._show_results, batch.changed)
        self.observe(self._enable, batch.jobs.changed, batch.changed, session.live.changed, self.results.model_changed)
        self.observe(self.show_hint, batch.jobs.changed, batch.changed, session.projects.changed)

    def next_to_do(self) -> str:
        return self.advice() if self.results.trained or self._batch.measured else super().next_to_do()

    def advice(self) -> str:
        batch = self._batch
        if batch.jobs.busy:
            return "You can go on working meanwhile. Cancel keeps the images that are finished."
        if batch.is_stale:
            return "These results are out of date: the model or the images have changed. Measure again."
        if batch.measured:
            return "Click a row to open its image with the overlay. The tables are in the folder."
        if self.results.model_is_stale and not self.session.live.updating:
            return "The model is out of date. Press Train first, so that it has learned all of your labels."
        if batch.needs_project:
            return "Press Measure all images. You will be asked for a folder to keep the project in."
        if batch.inputs:
            return "Press Measure all images for those that are listed under More options."
        return f"Press Measure all images for tables of this project's {counted(len(self.workspace.members), 'image')}."

    def add_inputs(self, paths: Iterable[Path]) -> None:
        self._batch.set_inputs([*self._batch.inputs, *paths])
        self.options.set_open(bool(self._batch.inputs))

    def _field(self, name: str, placeholder: str, tip: str) -> QLineEdit:
        field, typed = text_field(placeholder, tip), self._batch.typed
        field.setText(typed[name])
        field.textChanged.connect(lambda text: typed.update({name: text}))
        return field

    def _run(self) -> None:
        if self._batch.needs_project:
            ask_for_project_folder(self)
        if not self._batch.needs_project:
            self._batch.run()

    def _enable(self) -> None:
        is_learning = self.results.model_is_stale and self.session.live.updating
        self.run_button.setEnabled(bool(self.results.trained) and not (self._batch.jobs.busy or is_learning))
        for each in (self.report_button, self.folder_button, self.kind, self.notes_fold):
            each.setEnabled(self._batch.measured is not None)
        self.project_button.setEnabled(bool(self._batch.inputs))

    def _show_results(self) -> None:
        measured, others = self._batch.measured, listed(path.name for path in self._batch.inputs)
        self.inputs.setText(f"To measure: {others or 'the images of this project'}.")
        if measured is self._shown:
            return
        self._shown, notes = measured, measured.notes if measured else []
        self.notes.setText("\n\n".join(notes[:_MOST_NOTES]) or "The report has the notes on this run.")
        self.notes_fold.heading.setText(f"Notes ({len(notes):,})" if notes else "Notes")
        self.kind.clear()
        for name in measured.tables if measured else ():
            self.kind.addItem(f"{_TABLES[name]} ({name})", name)
        self._show_table()

    @property
    def _frame(self) -> pd.DataFrame | None:
        return self._shown.tables[self.kind.currentData()] if self._shown and self._shown.tables else None

    def _show_table(self, *_: object) -> None:
        if (frame := self._frame) is not None:
            if self.table is None:
                from ..common.frame_table import FrameTable

                self.table = FrameTable(scrolls=True)
                self.table.setMinimumHeight(_LEAST_TABLE_HEIGHT)
                self.table.clicked.connect(self._open_row)
                self._results.add(self.table)
            shown = frame.drop(columns=_FILE_COLUMNS, errors="ignore").dropna(axis="columns", how="all")
            if "image" in shown:
                shown["image"] = [Path(each).name for each in shown["image"]]
            first = [name for name in shown if name in _NAMING or name.endswith(" share")]
            self.table.show_frame(shown[list(dict.fromkeys([*first, *shown]))] if len(shown) else frame)
        if self.table:
            self.table.setVisible(frame is not None)

    def _open_row(self, _: QModelIndex) -> None:
        if not (self.table and self._shown and len(rows := self.table.selected_rows()) == 1):
            return
        frame, images = self._shown.tables[self.kind.currentData()], self._shown.tables[SUMMARY]
        column = "image" if "image" in frame else "patient"
        if len(found := images[images[column] == frame[column].iloc[rows[0]]]):
            size = float(found["microns_per_pixel"].iloc[0])
            self.session.shelf.show_file(Path(found["image"].iloc[0]), None if isnan(size) else size)

    def _add_files(self) -> None:
        self.add_inputs(map(Path, QFileDialog.getOpenFileNames(self, "Add images, slides or study tables")[0]))

    def _set_output(self, folder: Path) -> None:
        self.output.setText(str(folder))

    def _open(self, *, report: bool) -> None:
        if measured := self._batch.measured:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(measured.report if report else measured.folder)))
