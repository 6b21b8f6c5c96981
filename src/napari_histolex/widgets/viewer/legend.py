"""The overlay's legend and caption, in the corner of the canvas."""

from typing import NamedTuple

from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

_MARGIN, _PADDING, _SWATCH = 8, 5, 10
_MOST_LINES = 16


class Line(NamedTuple):
    text: str
    color: str = ""
    note: str = ""  # such as the probability under the cursor


class Legend(QWidget):
    """Qt draws it, as napari's text overlay has one colour, is slow to start, and is the user's to write in."""

    def __init__(self, canvas: QWidget) -> None:
        super().__init__(canvas)
        self.lines: list[Line] = []
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: none; font-size: 8pt;")
        self.move(_MARGIN, _MARGIN)
        self.hide()

    def show_lines(self, lines: list[Line]) -> None:
        if len(lines) > _MOST_LINES:
            lines = [*lines[:_MOST_LINES], *(each for each in lines[_MOST_LINES:] if each.note or not each.color)]
        if lines != self.lines:
            self.lines = lines
            self.ensurePolished()
            metrics = self.fontMetrics()
            widest = max((metrics.horizontalAdvance(f"{each.text}  100%") for each in lines), default=0)
            self.resize(widest + _SWATCH + 3 * _PADDING, len(lines) * metrics.lineSpacing() + 2 * _PADDING)
            self.setVisible(bool(lines))
            self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter, pitch, align = QPainter(self), self.fontMetrics().lineSpacing(), Qt.AlignmentFlag
        painter.fillRect(self.rect(), QColor(20, 20, 20, 190))
        painter.setPen(QColor("white"))
        for index, line in enumerate(self.lines):
            box = QRect(_PADDING, _PADDING + index * pitch, self.width() - 2 * _PADDING, pitch)
            if line.color:
                swatch = QRect(box.left(), box.top() + (pitch - _SWATCH) // 2, _SWATCH, _SWATCH)
                painter.fillRect(swatch, QColor("white"))
                painter.fillRect(swatch.adjusted(1, 1, -1, -1), QColor(line.color))
                box.setLeft(swatch.right() + _PADDING)
            painter.drawText(box, align.AlignLeft | align.AlignVCenter, line.text)
            painter.drawText(box, align.AlignRight | align.AlignVCenter, line.note)
        painter.end()
