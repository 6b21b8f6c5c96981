"""Small pictures drawn by Qt itself, which follow the theme and need no plotting library."""

from collections.abc import Mapping, Sequence

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QSizePolicy, QWidget


def image_of(pixels: np.ndarray) -> QImage:
    height, width = pixels.shape[:2]
    return QImage(pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()


class CurvePlot(QWidget):
    """Curves against the iteration, on one scale."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title
        self.curves: dict[str, Sequence[float]] = {}
        self._colors: Mapping[str, str] = {}
        self.setFixedHeight(110)

    def show_curves(self, curves: Mapping[str, Sequence[float]], colors: Mapping[str, str]) -> None:
        self.curves = {name: list(values) for name, values in curves.items() if len(values)}
        self._colors = colors
        self.setVisible(bool(self.curves))
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if not self.curves:
            return
        low, high = min(map(min, self.curves.values())), max(map(max, self.curves.values()))
        steps = max(map(len, self.curves.values()))
        ink, line = self.palette().color(self.foregroundRole()), self.fontMetrics().height()
        top_text, bottom_text = f"{high:.3g}", f"{low:.3g}"
        margin = max(map(self.fontMetrics().horizontalAdvance, (top_text, bottom_text))) + 6
        plot = QRectF(self.rect()).adjusted(margin, line + 4, -4, -line - 2)
        align = Qt.AlignmentFlag

        painter = QPainter(self)
        painter.setPen(ink)
        painter.drawText(self.rect(), align.AlignTop | align.AlignLeft, self._title)
        painter.drawText(self.rect(), align.AlignBottom | align.AlignRight, f"iteration {steps}")
        scale = QRectF(0, plot.top(), margin - 4, plot.height())
        painter.drawText(scale, align.AlignTop | align.AlignRight, top_text)
        painter.drawText(scale, align.AlignBottom | align.AlignRight, bottom_text)
        painter.drawPolyline(QPolygonF([plot.topLeft(), plot.bottomLeft(), plot.bottomRight()]))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for name, values in self.curves.items():
            xs = plot.left() + plot.width() * np.arange(len(values)) / max(steps - 1, 1)
            ys = plot.bottom() - plot.height() * (np.array(values) - low) / (high - low or 1)
            painter.setPen(QPen(QColor(self._colors.get(name, ink)), 2))
            painter.drawPolyline(QPolygonF(list(map(QPointF, xs, ys))))
        painter.end()


class Picture(QWidget):
    """An RGB array, as wide as there is room for."""

    #: The row and column of the array that was clicked.
    clicked = Signal(int, int)

    def __init__(self, pixels: np.ndarray) -> None:
        super().__init__()
        self._image = image_of(pixels)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and event.button() == Qt.MouseButton.LeftButton:
            at = event.position() * self._image.width() / self.width()
            self.clicked.emit(int(at.y()), int(at.x()))

    def heightForWidth(self, width: int) -> int:
        return width * self._image.height() // self._image.width()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.width() < 2 * self._image.width())
        painter.drawImage(QRectF(0, 0, self.width(), self.heightForWidth(self.width())), self._image)
        painter.end()
