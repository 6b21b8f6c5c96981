"""One line for all that a dock has running, and a notice for what that line cannot hold."""

from collections.abc import Callable, Sequence

from qtpy.QtCore import QEvent, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QFrame, QHBoxLayout, QProgressBar, QVBoxLayout, QWidget

from ...app.scheduler import Jobs
from .lines import Lines
from .panel import Panel
from .parts import button, keep_room, row, text_label, watch_jobs

_READING_MS = 15_000

type Answers = Sequence[tuple[str, str, Callable[[], object]]]


class Notice(QFrame):
    """A message that floats over the foot of `page`, so that nothing moves to make room for it."""

    def __init__(self, page: QWidget) -> None:
        super().__init__(page.parentWidget())
        self._page, self.message = page, text_label()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setObjectName("notice")
        self._answers = QHBoxLayout()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 6, 8, 6)
        layout.addWidget(self.message)
        layout.addLayout(self._answers)
        page.installEventFilter(self)
        self.hide()

    def say(self, text: str, answers: Answers = (), *, error: bool = False) -> None:
        """Show `text`, with a button for each answer's title, tip and action. Empty text hides the notice."""
        if text == self.message.text() and self.isHidden() != bool(text):
            return
        while (item := self._answers.takeAt(0)) is not None:
            if widget := item.widget():
                widget.hide()
                widget.deleteLater()
        for title, tip, action in answers if text else ():
            self._answers.addWidget(button(title, tip, action))
        self.setStyleSheet(f"#notice {{ border: 2px solid {'#e5484d' if error else '#8c8c8c'}; border-radius: 4px; }}")
        self.message.setText(text)
        self.setVisible(bool(text))
        self._place()

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() in (QEvent.Type.Resize, QEvent.Type.Move):
            self._place()
        return False

    def _place(self) -> None:
        if not self.isHidden():
            for each in self.findChildren(QWidget):
                each.ensurePolished()
            page = self._page.geometry()
            room = self.message.heightForWidth(page.width() - 24) + 2 * self.fontMetrics().height() + 24
            height = min(room, page.height())
            self.setGeometry(page.left(), page.bottom() + 1 - height, page.width(), height)
            self.raise_()


class Activity(Panel):
    """The progress of the first of `lanes` that is busy, with Cancel, or else what became of the last job."""

    #: `notice` is new.
    noticed = Signal()

    def __init__(self, lanes: Sequence[Jobs]) -> None:
        super().__init__()
        self._lanes = list(lanes)
        self._seen = dict.fromkeys(lanes, "")
        self._done = ""
        #: The lane whose message is a failure or too long for the line, until it is dismissed.
        self.notice: Jobs | None = None
        self.message, self.bar = Lines(2), QProgressBar()
        self.message.setStyleSheet("font-size: 8pt;")
        self._fading = QTimer(self)
        self._fading.setSingleShot(True)
        self._fading.timeout.connect(self._forget)
        self.bar.setTextVisible(False)
        self.bar.setFixedHeight(4)
        self.cancel = button("Cancel", "Stop, and keep what is finished.", self._cancel)
        keep_room(self.bar, self.cancel)
        words = Panel()
        words.column.setSpacing(0)
        words.add(self.message, self.bar)
        self.add(row(words, self.cancel))
        self.cancel.setFixedWidth(self.cancel.fontMetrics().horizontalAdvance("Cancel") + 24)
        self.observe(self._refresh, *(lane.changed for lane in lanes))
        watch_jobs(self, *lanes)

    def dismiss(self) -> None:
        self.notice = None
        self.noticed.emit()

    @property
    def _running(self) -> Jobs | None:
        return next((lane for lane in self._lanes if lane.busy), None)

    def _forget(self) -> None:
        self._done = ""
        self._refresh()

    def _cancel(self) -> None:
        if lane := self._running:
            lane.cancel()

    def _refresh(self) -> None:
        for lane in self._lanes:
            said = "" if lane.busy else lane.message
            if said == self._seen[lane]:
                continue
            self._seen[lane], self._done = said, said
            self._fading.start(_READING_MS)
            if said and (lane.failed or not self.message.fits(said)):
                self.notice, self._done = lane, ""
                self.noticed.emit()
            elif lane is self.notice:
                self.dismiss()
        running = self._running
        self.message.setText(f"{running.message}…" if running else self._done)
        self.bar.setValue(round(100 * running.fraction) if running else 0)
        for widget in (self.bar, self.cancel):
            widget.setVisible(running is not None)
