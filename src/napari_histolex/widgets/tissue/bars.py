"""The bars that every step shows: which image is in view, and the state of the model."""

from functools import partial

from qtpy.QtWidgets import QLabel, QWidget

from ...app.guidance import model_state
from ..common.lines import Lines
from ..common.parts import button, row
from ..viewer.session import ViewerSession
from .step import Page

_WELL, _WAITING = "#2fb344", "#e8a100"


class ImageBar(Page):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.name = Lines(2, centred=True)
        self.name.setStyleSheet("font-size: 8pt;")
        self.previous = button("◀", "Show the previous image (Page Up).", partial(session.step_image, -1))
        self.next = button("▶", "Show the next image (Page Down).", partial(session.step_image, 1))
        self.add(row(self.previous, self.name, self.next, grows=self.name))
        self.observe(self._refresh, self.workspace.current_changed, self.workspace.images_changed)

    def _refresh(self) -> None:
        images, entry = self.workspace.images, self.workspace.current
        if entry is None or entry not in images:
            text = "No image is shown"
        elif entry in self.workspace.visitors:
            text = f"{entry.source.name} (not in the project yet)"
        else:
            text = f"{entry.source.name} ({images.index(entry) + 1:,} of {len(images):,})"
        self.name.setText(text)
        for each in (self.previous, self.next):
            each.setEnabled(len(images) > (entry is not None))


class ModelBar(Page):
    """The one Train button, after `beside`, and the state of the model under them."""

    def __init__(self, session: ViewerSession, beside: QWidget) -> None:
        super().__init__(session)
        workspace, training = self.workspace, session.training
        tip = "Learn from the labels on every image, then show the overlay (T)."
        self.train_button = button("Train", tip, training.train)
        self.train_button.setStyleSheet("font-weight: bold; padding: 5px 36px;")
        self._light, self.state = QLabel(), Lines(1)
        self.add(row(beside, self.train_button, grows=beside), row(self._light, self.state, grows=self.state))
        changes = (workspace.regions_changed, workspace.options_edited, self.results.model_changed)
        self.observe(self._refresh, *changes, training.jobs.changed, session.live.changed)

    def _refresh(self) -> None:
        text, is_well = model_state(self.session)
        self.state.setText(text)
        self._light.setText(f'<span style="color: {_WELL if is_well else _WAITING}">●</span>')
        self.train_button.setEnabled(not self.session.training.jobs.busy)
