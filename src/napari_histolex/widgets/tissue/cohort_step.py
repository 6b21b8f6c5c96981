"""The step that measures every image, and shows the tables."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import takewhile
from math import isnan
from pathlib import Path

import pandas as pd
from qtpy.QtCore import QModelIndex, Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QLabel, QLineEdit

from ...app.batch import MOST_ROWS, OBJECTS, PATIENTS, REGIONS, RESULTS_FOLDER, SUMMARY, Measured
from ...app.exchange import current_entry
from ...base.words import counted, listed
from ..common.frame_table import FrameTable, rounded
from ..common.lines import Lines
from ..common.panel import Fold, Panel
from ..common.parts import button, chooser, row, text_field, text_label
from ..viewer.session import ViewerSession
from .notices import ask_for_project_folder
from .objects_page import BOX
from .step import Step

_TABLES = {SUMMARY: "By image", PATIENTS: "By patient", REGIONS: "By region", OBJECTS: "By object"}
_GROUPS = "groups"
_NAMING = {SUMMARY: [], PATIENTS: [], REGIONS: ["region"], OBJECTS: ["class", "mm2"], _GROUPS: ["patients", "images"]}
_FILE_COLUMNS = ["overlay", "geojson"]
_MOST_NOTES, _MOST_POOLED, _LEAST_TABLE_HEIGHT = 50, 50, 120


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
        self.kind.activated.connect(self._choose_table)
        self._kind = SUMMARY
        self.group = chooser("Compare groups by a column of study.csv, here and in the report's charts.")
        self.group.activated.connect(self._choose_group)
        self.pool = chooser("Make each patient's figures from whole images, or only from the regions of one name.")
        self.pool.activated.connect(self._choose_pool)
        #: Made with the first results.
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
        pooling = row(QLabel("Patients' figures from"), self.pool, grows=self.pool)
        self.add_scrolling(
            pooling, row(self.kind, self.group), self._results, self.notes_fold, self.options, grows=self._results
        )
        self.observe(self._show_pool, batch.changed, self.results.model_changed, self.workspace.analysis_changed)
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
            return "These results are out of date: the model, settings or images have changed. Measure again."
        if batch.measured and self._kind == _GROUPS:
            return "These are each group's medians. The report has a chart of each."
        if batch.measured and self._kind == OBJECTS and len(batch.measured.tables.get(OBJECTS, ())) == MOST_ROWS:
            return f"These are the first {MOST_ROWS:,} objects, and {OBJECTS} has all. Click one to go there."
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
        for each in (self.report_button, self.folder_button, self.kind, self.group, self.notes_fold):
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
        self.group.clear()
        for name in measured.tables if measured else ():
            self.kind.addItem(_TABLES[name], name)
        if measured:
            for column in ["", *measured.own_columns, "class"]:
                self.group.addItem(f"Group by {column}" if column else "No groups", column)
            self.group.setCurrentIndex(self.group.findData(measured.group_by))
            if measured.group_by:
                self.kind.addItem("By group", _GROUPS)
            self.kind.setCurrentIndex(max(self.kind.findData(self._kind), 0))
        self._choose_table()

    def _choose_table(self, *_: object) -> None:
        self._kind = self.kind.currentData() or self._kind
        if (frame := self._frame) is not None:
            self._show_table(frame)
        if self.table:
            self.table.setVisible(frame is not None)
        self.show_hint()

    def _choose_group(self, _: int) -> None:
        self._kind = _GROUPS if self.group.currentData() else SUMMARY
        self._batch.group(self.group.currentData())

    def _show_pool(self) -> None:
        trained, measured = self.results.trained, self._batch.measured
        chosen = trained.model.measuring.pool_region if trained else None
        names = Counter(each.class_name for entry in self.workspace.members for each in entry.analysis.regions)
        names.update(measured.tables[REGIONS]["region"] if measured and REGIONS in measured.tables else ())
        self.pool.clear()
        for name in dict.fromkeys([None, chosen, *dict(names.most_common(_MOST_POOLED))]):
            self.pool.addItem(name or "whole images", name)
        self.pool.setCurrentIndex(int(chosen is not None))
        self.pool.setEnabled(trained is not None)

    def _choose_pool(self, _: int) -> None:
        self.results.set_measuring(pool_region=self.pool.currentData())

    @property
    def _frame(self) -> pd.DataFrame | None:
        if self._shown is None:
            return None
        return self._shown.groups() if self._kind == _GROUPS else self._shown.tables[self._kind]

    def _show_table(self, frame: pd.DataFrame) -> None:
        """The names, ratios and shares come first."""
        assert self._shown
        if self.table is None:
            self.table = FrameTable(scrolls=True)
            self.table.setMinimumHeight(_LEAST_TABLE_HEIGHT)
            self.table.clicked.connect(self._open_row)
            self._results.add(self.table)
        shown = frame.drop(columns=_FILE_COLUMNS, errors="ignore").dropna(axis="columns", how="all")
        if "image" in shown:
            shown["image"] = [Path(each).name for each in shown["image"]]
        ratios = takewhile(lambda name: not name.endswith(" share"), self._shown.figure_columns)
        first = [
            *shown.columns[:1],
            *_NAMING[self._kind],
            *ratios,
            *(name for name in shown if name.endswith(" share")),
        ]
        columns = [name for name in dict.fromkeys([*first, *shown]) if name in shown]
        self.table.show_frame(rounded(shown[columns]) if len(shown) else frame)

    def _open_row(self, _: QModelIndex) -> None:
        if not (self.table and self._shown and self._kind != _GROUPS and len(rows := self.table.selected_rows()) == 1):
            return
        chosen, images = self._shown.tables[self._kind].iloc[rows[0]], self._shown.tables[SUMMARY]
        column = "image" if "image" in chosen else "patient"
        if len(found := images[images[column] == chosen[column]]):
            size, visit = float(found["microns_per_pixel"].iloc[0]), partial(self._visit, self._kind, chosen)
            self.session.shelf.show_file(Path(found["image"].iloc[0]), None if isnan(size) else size, visit)

    def _visit(self, kind: str, chosen: pd.Series) -> None:
        if kind == REGIONS:
            self.session.visit_region(chosen["region"])
        elif kind == OBJECTS:
            image = current_entry(self.workspace).source.open()
            stretch = image.shape[0] / image.file_shape[0]  # of oblong pixels
            self.session.visit_object(*chosen[BOX] * [1, stretch, 1, stretch])

    def _add_files(self) -> None:
        self.add_inputs(map(Path, QFileDialog.getOpenFileNames(self, "Add images, slides or study tables")[0]))

    def _set_output(self, folder: Path) -> None:
        self.output.setText(str(folder))

    def _open(self, *, report: bool) -> None:
        if measured := self._batch.measured:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(measured.report if report else measured.folder)))
