"""A sortable table that cuts nothing off."""

import numpy as np
import pandas as pd
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QAbstractItemView

from ...reports.cells import as_text, numeric_columns
from ..common.frame_table import FrameTable

_PADDING, _SPACING = 14, 4
_NARROWEST_TEXT = 130


class WholeTable(FrameTable):
    """Long text wraps, and the table scrolls sideways if its columns still do not fit."""

    def __init__(self) -> None:
        super().__init__()
        self._natural = self._narrowest = np.zeros(0, int)
        self._wrapping = QTimer(self)
        self._wrapping.setSingleShot(True)
        self._wrapping.timeout.connect(self._fit_rows)
        self._sorted.layoutChanged.connect(self._wrap)
        if bar := self.verticalScrollBar():
            bar.valueChanged.connect(self._wrap)
        self.setWordWrap(True)
        self.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self._rows.setMinimumSectionSize(self._rows.defaultSectionSize())

    def show_frame(self, frame: pd.DataFrame) -> None:
        self._natural = self._narrowest = np.zeros(0, int)
        super().show_frame(frame)
        letters, bold, widths = self.fontMetrics(), self._columns.fontMetrics(), []
        for column, ((_, cells), numeric) in enumerate(
            zip(as_text(frame).items(), numeric_columns(frame), strict=True)
        ):
            heading = bold.size(0, self.cells.headerData(column, Qt.Orientation.Horizontal)).width()
            texts = set(cells)
            whole = max(map(letters.horizontalAdvance, texts), default=0)
            word = max((letters.horizontalAdvance(word) for text in texts for word in text.split()), default=0)
            least = whole if numeric else max(word, min(whole, _NARROWEST_TEXT))
            widths.append((max(heading, whole), max(heading, least)))
        self._natural, self._narrowest = np.array(widths, int).reshape(-1, 2).T + _PADDING
        self._fit_columns()

    def _fit_columns(self) -> None:
        room = viewport.width() if (viewport := self.viewport()) else 0
        lacking = self._natural - self._narrowest
        widths = self._narrowest + lacking * np.clip((room - self._narrowest.sum()) / max(lacking.sum(), 1), 0, 1)
        for column, width in enumerate(widths):
            self.setColumnWidth(column, int(width))
        self._wrap()

    def _wrap(self, *_: object) -> None:
        self._wrapping.start(0)

    def _fit_rows(self) -> None:
        """Only the rows in view, since measuring thousands would hold up the window."""
        for row in range(max(self.rowAt(0), 0), self._sorted.rowCount()):
            if self.rowViewportPosition(row) > self.height():
                break
            self.setRowHeight(row, self.sizeHintForRow(row) + _SPACING)

    def _show_details(self, *_: object) -> None:
        """Nothing is hidden, so there is nothing to add."""
