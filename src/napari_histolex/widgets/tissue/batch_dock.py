"""The dock *Classify a cohort*."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from napari.components import ViewerModel
from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QFormLayout, QLineEdit, QListWidget, QPlainTextEdit, QWidget

from ..common.parts import Dock, JobBar, button, plain_tip, row, text_label
from ..viewer.session import ViewerSession

if TYPE_CHECKING:
    pass

_INPUTS_HEIGHT = 96


class BatchDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(session := ViewerSession.of(napari_viewer))
        batch = self.batch = session.batch
        self._results = session.results
        self.take_drops(self._add)

        self.inputs = QListWidget()
        self.inputs.setFixedHeight(_INPUTS_HEIGHT)
        self.inputs.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.inputs.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.inputs.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.inputs.setUniformItemSizes(True)
        self.files_button = button("Files…", "Add images, slides or study tables.", self._add_files)
        self.folder_button = button("Folder…", "Add the images in a folder and its subfolders.", self._add_folder)
        self.remove_button = button("Remove", "Take the selected lines off the list.", self._remove)

        self.model = self._field("model", "", "A model file. Leave it empty for the model in use.")
        self.output = self._field("output", "required", "A run into the same folder resumes.")
        self.pixel_size = self._field("pixel size", "as the files state", "Microns, in place of the files' own.")
        self.scheduler = self._field(
            "scheduler", "this computer", "A Dask cluster, as tcp://HOST:PORT, whose workers see the same files."
        )
        self._form = QWidget()
        form = QFormLayout(self._form)
        form.setContentsMargins(0, 0, 0, 0)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        form.addRow(text_label("Add or drop images, folders or a study table."))
        form.addRow(self.inputs)
        form.addRow(row(self.files_button, self.folder_button, self.remove_button))
        form.addRow("Model", row(self.model, button("…", "Choose a model file.", self._choose_model)))
        form.addRow("Results in", row(self.output, button("…", "Choose a folder.", self._choose_output)))
        form.addRow("µm per pixel", self.pixel_size)
        form.addRow("Scheduler", self.scheduler)

        self.run_button = button("Classify", "Classify the images that have no current result.", batch.run)
        self.run_button.setStyleSheet("font-weight: bold;")
        self.report_button = button("Open report", "Show the report in the browser.", self._open_report)
        self.job_bar = JobBar(batch.jobs, "Stop. The finished images are kept, and Classify resumes.")
        self.notes = QPlainTextEdit()
        self.notes.setReadOnly(True)

        self.add(self._form, row(self.run_button, self.report_button), self.job_bar)
        self.add(self.notes, stretch=1)
        self.observe(self._show_job, batch.jobs.changed)
        self.observe(self._show_batch, batch.changed)
        self.observe(self._show_model, self._results.model_changed)

    def _field(self, name: str, placeholder: str, tip: str) -> QLineEdit:
        field, typed = QLineEdit(self.batch.typed[name]), self.batch.typed
        field.setAcceptDrops(False)  # a dropped file is for the dock
        field.setPlaceholderText(placeholder)
        field.setToolTip(plain_tip(tip))
        field.textChanged.connect(lambda text: typed.update({name: text}))
        return field

    def _show_job(self) -> None:
        self.job_bar.refresh()
        for widget in (self._form, self.run_button):
            widget.setEnabled(not self.batch.jobs.busy)

    def _show_batch(self) -> None:
        cohort = self.batch.cohort
        self.inputs.clear()
        self.inputs.addItems(map(str, self.batch.inputs))
        self.report_button.setEnabled(cohort is not None)
        self.notes.setPlainText("\n\n".join([*cohort.errors, *cohort.notes, *cohort.unfamiliar] if cohort else []))
        self.notes.setVisible(bool(self.notes.toPlainText()))

    def _show_model(self) -> None:
        self.model.setPlaceholderText("the one in use" if self._results.trained else "train or choose")

    def _add(self, paths: Iterable[Path]) -> None:
        inputs = list(self.batch.inputs)
        for path in paths:
            if path.suffix.lower() == ".histolex":
                self.model.setText(str(path))
            else:
                inputs.append(path)
        self.batch.set_inputs(inputs)

    def _add_files(self) -> None:
        self._add(map(Path, QFileDialog.getOpenFileNames(self, "Add images, slides or study tables")[0]))

    def _add_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Add a folder"):
            self._add([Path(folder)])

    def _remove(self) -> None:
        chosen = {index.row() for index in self.inputs.selectedIndexes()}
        self.batch.set_inputs(path for at, path in enumerate(self.batch.inputs) if at not in chosen)

    def _choose_model(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Choose a model", "", "Histolex models (*.histolex)")[0]:
            self.model.setText(path)

    def _choose_output(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Write the results into a folder"):
            self.output.setText(folder)

    def _open_report(self) -> None:
        if cohort := self.batch.cohort:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(cohort.report)))
