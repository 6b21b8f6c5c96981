"""The step that says how good the model is, and holds its settings and its file."""

from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QGridLayout, QWidget

from ...tissue.settings import Settings
from ..common.panel import Fold
from ..common.parts import button, plain_tip, row, switch, text_label
from ..common.plots import CurvePlot, Picture
from ..common.settings_form import SettingsForm
from ..viewer.session import ViewerSession
from .encoder_page import EncoderPage
from .step import Page, Step
from .validation_panel import ValidationPanel

_SUFFIX = ".histolex"
_FILTER = f"Histolex models (*{_SUFFIX})"
_MOSAICS_ACROSS = 2


class TrainStep(Step):
    title = "Train"

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        training = session.training
        tip = "Learn from each stroke and redraw the overlay, without pressing Train."
        self.live = switch("Update the model after each stroke", tip, session.live.enable)
        tip = "Train without some of the labels and test on them, in turn."
        self.validate_button = button("Validate: how accurate is it?", tip, training.validate)
        self.save_button = button("Save model…", "Write the model to a file.", self._save)
        self.load_button = button("Load model…", "Use a saved model in place of this project's.", self._load)
        self.own_button = button("Unload", "Go back from the loaded model to this project's.", training.use_own_model)
        self.validation, self.options, self.learned = ValidationPanel(session), Options(session), Learned(session)
        self.encoder = EncoderPage(session)
        pages = {"Settings": self.options, "Pretrained encoder": self.encoder, "What the model learned": self.learned}
        self.folds = [Fold(*each) for each in pages.items()]
        self.add(self.live, row(self.save_button, self.load_button, self.own_button), self.validate_button)
        self.add_scrolling(*self.folds, self.validation)
        self.observe(self._enable, training.jobs.changed, self.results.model_changed, session.live.changed)
        self.observe(self.show_hint, self.results.validation_changed)

    def advice(self) -> str:
        results = self.results
        if results.borrowed:
            return "This model was loaded, so strokes do not change it. Train replaces it."
        if results.model_is_stale and not self.session.live.updating:
            return "The labels, images or settings have changed. Press Train to use them."
        if results.validated is None or results.validation_is_stale:
            return "Press Validate to test the model on labels that it has not learned from."
        return "Label more of the classes that are found least often, or go on to Review."

    def _enable(self) -> None:
        self.live.setChecked(self.session.live.enabled)
        self.save_button.setEnabled(self.results.trained is not None)
        self.own_button.setEnabled(bool(self.results.own and self.results.borrowed))
        self.validate_button.setEnabled(not self.session.training.jobs.busy)

    def _save(self) -> None:
        if path := QFileDialog.getSaveFileName(self, "Save model", f"model{_SUFFIX}", _FILTER)[0]:
            self.session.training.save_model(Path(path))

    def _load(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Load model", "", f"{_FILTER};;All files (*)")[0]:
            self.session.training.load_model(Path(path))


class Options(Page):
    """The form is slow to make and seldom needed, so it waits until it is unfolded."""

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.form: SettingsForm | None = None
        self.add(text_label("An empty box takes the default that is shown in grey. Press Train to use a change."))
        self.observe(self._refresh, self.workspace.options_changed)

    def _refresh(self) -> None:
        if self.form is None:
            self.form = SettingsForm(Settings, self.workspace.options, without=["encoder"])
            self.form.edited.connect(self.workspace.note_options)
            self.add(self.form)
        self.form.refresh()


class Learned(Page):
    """Each class's atoms, and how the learning of them went."""

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.curve, mosaics = CurvePlot("Objective, which falls as learning goes on"), QWidget()
        self._grid = QGridLayout(mosaics)
        self._grid.setContentsMargins(0, 0, 0, 0)
        words = text_label(
            "Atoms are the small patterns that tell the classes apart. Click one to see where it is found."
        )
        self.add(words, mosaics, self.curve)
        changes = (self.results.model_changed, self.workspace.classes_changed)
        self.observe(self._show_curves, session.training.curves_changed, *changes)
        self.observe(self._show_mosaics, self.results.model_changed)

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
            picture.setToolTip(plain_tip(f"The atoms of {name}."))
            picture.clicked.connect(partial(self._show_response, name))
            self._grid.addWidget(text_label(name), 2 * line, column)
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
