"""A list of pictures, each with a title and a detail that are never cut off."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
from qtpy.QtCore import QAbstractListModel, QModelIndex, QRect, QSize, Qt, Signal
from qtpy.QtGui import QColor, QFont, QFontMetrics, QPainter
from qtpy.QtWidgets import QListView, QStyledItemDelegate, QStyleOptionViewItem

from .lines import wrapped
from .plots import image_of

PICTURE_SIDE = 48
_GAP, _BAND, _SCROLL_BAR = 3, 4, 16
_ROOT = QModelIndex()


class Card(NamedTuple):
    title: str
    detail: str = ""
    color: str = ""  # of a band beside the picture


class _Cards(QAbstractListModel):
    def __init__(self, parent: QListView) -> None:
        super().__init__(parent)
        self.cards: list[Card] = []

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.cards)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return ". ".join(self.cards[index.row()][:2]) if role == Qt.ItemDataRole.AccessibleTextRole else None


@lru_cache(maxsize=8192)
def _lines(text: str, font: str, width: int) -> list[str]:
    (made := QFont()).fromString(font)
    return wrapped(text, made, width)


class _Painter(QStyledItemDelegate):
    @property
    def _view(self) -> CardList:
        return cast("CardList", self.parent())

    def _texts(self, index: QModelIndex) -> list[tuple[list[str], QFont]]:
        view = self._view
        card, font, small = view.cards[index.row()], view.font(), QFont(view.font())
        small.setPointSizeF(max(font.pointSizeF() - 1.5, 7))
        # The room of the scroll bar is always left, or its coming would change the heights that called for it.
        width = view.width() - _SCROLL_BAR - PICTURE_SIDE - _BAND - 5 * _GAP
        return [(_lines(text, each.toString(), width), each) for text, each in zip(card, (font, small), strict=False)]

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        height = sum(len(lines) * QFontMetrics(font).lineSpacing() for lines, font in self._texts(index))
        return QSize(PICTURE_SIDE, max(height, PICTURE_SIDE) + 2 * _GAP)

    def paint(self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        super().paint(painter, option, index)
        if painter is None:
            return
        view, box = self._view, option.rect.adjusted(_GAP, _GAP, -_GAP, -_GAP)
        square = QRect(box.left(), box.center().y() - PICTURE_SIDE // 2, PICTURE_SIDE, PICTURE_SIDE)
        painter.save()
        if (pixels := view.picture_of(index.row())) is None:
            painter.fillRect(square, QColor(128, 128, 128, 60))
        else:
            image = image_of(pixels)
            place = QRect(square.topLeft(), image.size().scaled(square.size(), Qt.AspectRatioMode.KeepAspectRatio))
            place.moveCenter(square.center())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, image.width() > PICTURE_SIDE / 2)
            painter.drawImage(place, image)
        if color := view.cards[index.row()].color:
            painter.fillRect(square.right() + 2, square.top(), _BAND, PICTURE_SIDE, QColor(color))
        texts = [(line, font, QFontMetrics(font)) for lines, font in self._texts(index) for line in lines]
        top = box.center().y() - sum(metrics.lineSpacing() for *_, metrics in texts) // 2
        painter.setPen(view.palette().color(view.foregroundRole()))
        for line, font, metrics in texts:
            painter.setFont(font)
            painter.drawText(square.right() + _BAND + 3 * _GAP, top + metrics.ascent(), line)
            top += metrics.lineSpacing()
        painter.restore()


class CardList(QListView):
    """`picture_of` gives a row's RGB array, or None for now. It is asked only for the rows in view."""

    #: The row that was clicked.
    chosen = Signal(int)

    def __init__(self, picture_of: Callable[[int], np.ndarray | None]) -> None:
        super().__init__()
        self.picture_of, self._cards = picture_of, _Cards(self)
        self.setModel(self._cards)
        self.setItemDelegate(_Painter(self))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the keys belong to the canvas
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setMinimumHeight(PICTURE_SIDE + 4 * _GAP)
        self.clicked.connect(self._choose)

    @property
    def cards(self) -> list[Card]:
        return self._cards.cards

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def show_cards(self, cards: Sequence[Card]) -> None:
        """As many cards as before keep the selection and the place that is scrolled to."""
        if len(cards) != len(self.cards):
            self._cards.beginResetModel()
            self._cards.cards = list(cards)
            self._cards.endResetModel()
        elif cards != self.cards:
            self._cards.cards = list(cards)
            self.scheduleDelayedItemsLayout()
        self.redraw()

    def redraw(self) -> None:
        if viewport := self.viewport():
            viewport.update()

    def select(self, row: int | None) -> None:
        self.setCurrentIndex(_ROOT if row is None else self._cards.index(row))

    def _choose(self, index: QModelIndex) -> None:
        self.chosen.emit(index.row())
