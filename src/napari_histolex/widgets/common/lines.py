"""Text that wraps anywhere, as a file's name must, and whose changes move nothing."""

from bisect import bisect_right
from itertools import accumulate

from qtpy.QtCore import QEvent, Qt
from qtpy.QtGui import QFont, QFontMetrics, QPainter, QPaintEvent, QShowEvent
from qtpy.QtWidgets import QLabel, QSizePolicy

from .parts import plain_tip


def wrapped(text: str, font: QFont, width: int) -> list[str]:
    """Lines no wider than `width`, broken at spaces where there are any."""
    advance, lines = QFontMetrics(font).horizontalAdvance, []
    for rest in text.splitlines():
        while len(rest) > 1 and advance(rest) > width:
            fitting = max(bisect_right(list(accumulate(rest))[:-1], width, key=advance), 1)
            space = rest.rfind(" ", 1, fitting + 1)
            end = space if space > fitting / 2 else fitting
            lines.append(rest[:end])
            rest = rest[end:].lstrip()
        lines.append(rest)
    return lines


class Lines(QLabel):
    """Plain text in a fixed number of lines. Text that needs more loses its middle, and is whole in the tooltip."""

    def __init__(self, count: int, text: str = "", *, centred: bool = False) -> None:
        super().__init__()
        self._count, self._is_centred = count, centred
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setText(text)

    def fits(self, text: str) -> bool:
        return len(wrapped(text, self.font(), self.width())) <= self._count

    def showEvent(self, event: QShowEvent | None) -> None:
        self.setFixedHeight(self._count * self.fontMetrics().lineSpacing() + 2)  # the font comes with napari's style

    def event(self, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.ToolTip:
            self.setToolTip("" if self.fits(self.text()) else plain_tip(self.text()))
        return super().event(event)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        lines, last = wrapped(self.text(), self.font(), self.width()), self._count - 1
        if len(lines) > self._count:
            lines[last:] = [
                self.fontMetrics().elidedText(" ".join(lines[last:]), Qt.TextElideMode.ElideMiddle, self.width())
            ]
        across = Qt.AlignmentFlag.AlignHCenter if self._is_centred else Qt.AlignmentFlag.AlignLeft
        painter = QPainter(self)
        painter.drawText(self.rect(), across | Qt.AlignmentFlag.AlignVCenter, "\n".join(lines))
        painter.end()
