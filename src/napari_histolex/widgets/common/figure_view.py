"""A matplotlib figure in a dock, drawn off the interface thread and only while it is in view."""

from collections.abc import Callable
from typing import TYPE_CHECKING
from weakref import ref

from napari.utils.theme import get_theme
from qtpy.QtCore import QPointF, Qt, QTimer
from qtpy.QtGui import QHideEvent, QImage, QPainter, QPaintEvent, QResizeEvent, QShowEvent
from qtpy.QtWidgets import QSizePolicy, QWidget

from ...app.scheduler import Jobs
from ...progress import Progress

if TYPE_CHECKING:
    from ...reports.figures import Theme

    Draw = Callable[[Theme, tuple[int, int], float], bytes]

_SMALLEST = (400, 220)  # under this, the labels leave the plot no room
_SETTLING_MS = 40


class FigureView(QWidget):
    """The last picture is dimmed until the one that replaces it is ready."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.image, self.is_current, self.jobs = QImage(), False, jobs
        self._draw: Draw | None = None
        self._theme = "dark"
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.setInterval(_SETTLING_MS)
        self._timer.timeout.connect(self._start)
        self.jobs.changed.connect(self._repaint)
        self.destroyed.connect(self.jobs.forget)  # the garbage collector may empty a lambda before it is called
        self.setMinimumSize(*_SMALLEST)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_figure(self, draw: Draw, theme: str) -> None:
        """`draw` takes the colours, the size and the screen's scale, and gives a PNG. `theme` is napari's."""
        self._draw, self._theme = draw, theme
        self._invalidate()

    def _invalidate(self) -> None:
        self.is_current = False
        self.jobs.cancel()
        self.update()
        if self.isVisible():
            self._timer.start()

    def _repaint(self) -> None:
        self.update()

    def _start(self) -> None:
        if (draw := self._draw) is None:
            return
        colors, size, scale = get_theme(self._theme), (self.width(), self.height()), self.devicePixelRatioF()
        paper, ink, view = colors.background.as_hex(), colors.text.as_hex(), ref(self)

        def work(_: Progress) -> QImage:
            from ...reports.figures import Theme

            image = QImage.fromData(draw(Theme(paper, ink), size, scale))
            image.setDevicePixelRatio(scale)
            return image

        def show(image: QImage) -> None:
            if alive := view():
                alive.image, alive.is_current = image, True
                alive.update()

        self.jobs.start("Drawing", work, show)

    def showEvent(self, event: QShowEvent | None) -> None:
        if not self.is_current:
            self._timer.start()

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._timer.stop()
        self.jobs.cancel()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._invalidate()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter = QPainter(self)
        if self.jobs.failed:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.jobs.message)
        else:
            painter.setOpacity(1 if self.is_current else 0.35)
            painter.drawImage(QPointF(), self.image)
        painter.end()
