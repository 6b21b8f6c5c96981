"""The dock *Train dictionaries*."""

from functools import partial
from pathlib import Path

from napari.components import ViewerModel
from qtpy.QtWidgets import QFileDialog, QGridLayout, QWidget
from superqt import QCollapsible

from ...study.classes import is_ignore
from ...tissue.settings import Settings
from ..common.parts import JobBar, button, plain_tip, row, show_text, text_label
from ..common.plots import CurvePlot, Picture
from ..common.settings_form import SettingsForm
from .dock import NO_IMAGE, TissueDock
from .validation_panel import ValidationPanel

_SUFFIX = ".histolex"
_FILTER = f"Histolex models (*{_SUFFIX})"
_MOSAICS_ACROSS = 2


class TrainDock(TissueDock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        workspace, results, session = self.workspace, self.results, self.session

        self.form = SettingsForm(Settings, workspace.options)
        self.settings = QCollapsible("Settings")
        if layout := self.settings.layout():
            layout.setContentsMargins(0, 0, 0, 0)
        self.settings.addWidget(self.form)
        self.save_button = button("Save model…", "Write the model to a file.", self._save)
        self.load_button = button("Load model…", "Use a saved model on the current image.", self._load)
        self.own_button = button("Use the project's model", "Put the loaded one away.", session.training.use_own_model)
        self.validate_button = button(
            "Validate",
            "Train without some of the labels and test on them, in turn, to measure accuracy.",
            session.training.validate,
        )
        self.validation = ValidationPanel(session)
        self.curve = CurvePlot("Objective")
        self.mosaics, self.response_bar = QWidget(), JobBar(session.inspector.jobs)
        self._grid = QGridLayout(self.mosaics)
        self._grid.setContentsMargins(0, 0, 0, 0)

        self.add(
            self.hint,
            self.make_train_button(),
            self.validate_button,
            self.job_bar,
            self.validation,
            row(self.save_button, self.load_button),
            self.own_button,
            self.settings,
            self.curve,
            self.mosaics,
            self.response_bar,
        )
        self.form.edited.connect(workspace.note_options)
        self.observe(self.form.refresh, workspace.options_changed)
        self.observe(
            self._show_hint,
            session.live.changed,
            workspace.options_edited,
            workspace.regions_changed,
            workspace.images_changed,
            results.model_changed,
        )
        self.observe(self._enable_buttons, session.training.jobs.changed, results.model_changed)
        self.observe(
            self.validation.refresh,
            results.validation_changed,
            workspace.options_edited,
            workspace.images_changed,
            workspace.regions_changed,
            workspace.classes_changed,
            session.training.jobs.changed,
        )
        self.observe(
            self._show_curves, session.training.curves_changed, results.model_changed, workspace.classes_changed
        )
        self.observe(self._show_mosaics, results.model_changed)
        self.observe(self.response_bar.refresh, session.inspector.jobs.changed)

    def _show_hint(self) -> None:
        workspace, results = self.workspace, self.results
        if results.model_is_stale and not self.session.live.updating:
            hint = "The labels, images or settings have changed since this model was trained. Train again to use them."
        elif results.trained:
            hint = f"The model knows {', '.join(results.trained.model.classes)}."
        elif not workspace.images:
            hint = NO_IMAGE
        elif (n_classes := sum(not is_ignore(name) for name in workspace.labelled_areas())) < 2:
            hint = "Paint at least two classes in Label regions, or load a model."
        else:
            hint = f"Ready to learn {n_classes} classes."
        show_text(self.hint, hint)

    def _enable_buttons(self) -> None:
        idle = not self.session.training.jobs.busy
        self.save_button.setEnabled(self.results.trained is not None)
        self.own_button.setVisible(bool(self.results.own and self.results.borrowed))
        self.validate_button.setEnabled(idle)

    def _show_curves(self) -> None:
        curves, colors = self.session.training.curves, self.workspace.colors
        # A curve is named for its class, followed by its scale where there are several.
        owners = {curve: curve if curve in colors else curve.rpartition(", ")[0] for curve in curves}
        self.curve.show_curves(curves, {curve: colors[name] for curve, name in owners.items() if name in colors})

    def _show_mosaics(self) -> None:
        while (item := self._grid.takeAt(0)) is not None:
            if widget := item.widget():
                widget.hide()
                widget.deleteLater()
        trained = self.results.trained
        for index, (name, pixels) in enumerate(trained.mosaics.items() if trained else ()):
            line, column = divmod(index, _MOSAICS_ACROSS)
            picture = Picture(pixels)
            picture.setToolTip(plain_tip(f"The patterns learned for {name}. Click one to see where it responds."))
            picture.clicked.connect(partial(self._show_response, name))
            self._grid.addWidget(text_label(f"{name} atoms"), 2 * line, column)
            self._grid.addWidget(picture, 2 * line + 1, column)
            self._grid.setColumnStretch(column, 1)

    def _show_response(self, name: str, row: int, column: int) -> None:
        if (trained := self.results.trained) is None:
            return
        atoms = trained.model.atom_images()
        pitch = atoms[name].shape[1] + 1
        index = row // pitch * ((trained.mosaics[name].shape[1] + 1) // pitch) + column // pitch
        if index < len(atoms[name]):
            earlier = list(atoms)[: list(atoms).index(name)]
            self.session.inspector.show_response(sum(len(atoms[each]) for each in earlier) + index)

    def _save(self) -> None:
        path, _ = QFileDialog.getSaveFileName(self, "Save model", f"model{_SUFFIX}", _FILTER)
        if path:
            self.session.training.save_model(Path(path))

    def _load(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self, "Load model", "", f"{_FILTER};;All files (*)")
        if path:
            self.session.training.load_model(Path(path))
