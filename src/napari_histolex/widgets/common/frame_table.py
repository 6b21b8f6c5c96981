"""A pandas table on screen, which sorts by value and copies to a spreadsheet."""

import re
from textwrap import fill, shorten
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QEvent, QItemSelectionModel, QModelIndex, Qt
from qtpy.QtGui import QGuiApplication, QKeyEvent, QKeySequence, QResizeEvent
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from ...reports.cells import as_text, clipboard_text, numeric_columns
from .parts import plain_tip, show_text, text_label

_Role = Qt.ItemDataRole
_LEAST_TEXT_WIDTH, _PADDING = 100, 14
_HEADING_LETTERS, _MOST_DETAILS = 10, 400
_TOP = QModelIndex()


def _natural(text: str) -> list[str | int]:
    """A key that puts V2 before V10."""
    parts = re.split(r"([0-9]{1,18})", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


class FrameModel(QAbstractTableModel):
    """`order` holds the frame's row for each row shown."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.set_frame(pd.DataFrame())

    def set_frame(self, frame: pd.DataFrame) -> None:
        self.beginResetModel()
        self.frame, self.order = frame, np.arange(len(frame))
        self._cells = as_text(frame).to_numpy()
        self._numeric = numeric_columns(frame)
        self.endResetModel()

    def rowCount(self, parent: QModelIndex = _TOP) -> int:
        return 0 if parent.isValid() else len(self.order)

    def columnCount(self, parent: QModelIndex = _TOP) -> int:
        return 0 if parent.isValid() else len(self._numeric)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        if role in (_Role.DisplayRole, _Role.ToolTipRole):
            text = self._cells[self.order[index.row()], index.column()]
            return plain_tip(text) if text and role == _Role.ToolTipRole else text
        if role == _Role.TextAlignmentRole and self._numeric[index.column()]:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Horizontal and section < len(self._numeric):
            name = str(self.frame.columns[section])
            if role == _Role.DisplayRole:
                return fill(name, _HEADING_LETTERS, break_long_words=False)
            if role == _Role.ToolTipRole:
                return plain_tip(name)
        return None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Empty numbers come last in either direction. A column of -1 is the frame's own order."""
        rows, descending = np.arange(len(self.frame)), order == Qt.SortOrder.DescendingOrder
        if 0 <= column < len(self._numeric):
            cells, values = self._cells[:, column], self.frame.iloc[:, column]
            if self._numeric[column]:
                rows = np.argsort(values.to_numpy(float) * (-1 if descending else 1), kind="stable")
            else:
                rows = np.array(sorted(rows, key=lambda row: _natural(cells[row]), reverse=descending), int)
        self.layoutAboutToBeChanged.emit()
        # The selection follows its rows.
        held, place = self.persistentIndexList(), np.argsort(rows)
        moved = [self.index(int(place[self.order[each.row()]]), each.column()) for each in held]
        self.order = rows
        self.changePersistentIndexList(held, moved)
        self.layoutChanged.emit()


class FrameTable(QTableView):
    """It shows the columns that fit. `details`, for the page to place, has the rest of the selected row."""

    def __init__(self) -> None:
        super().__init__()
        self.details = text_label()
        self._wanted = self._least = np.zeros(0, int)
        self.cells = FrameModel(self)
        self.setModel(self.cells)
        columns, rows, selection = self.horizontalHeader(), self.verticalHeader(), self.selectionModel()
        assert columns is not None
        assert rows is not None
        assert selection is not None
        self._columns, self._rows, self.selection = columns, rows, selection
        rows.hide()
        rows.setDefaultSectionSize(self.fontMetrics().height() + 8)
        columns.setHighlightSections(False)
        columns.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        columns.setStyleSheet("QHeaderView::section { padding: 2px 0px; }")
        columns.setResizeContentsPrecision(50)
        columns.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.setWordWrap(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        selection.selectionChanged.connect(self._show_details)

    def show_frame(self, frame: pd.DataFrame) -> None:
        """A frame with the same columns as the last keeps its sorting."""
        if frame.equals(self.cells.frame):
            return
        if not frame.columns.equals(self.cells.frame.columns):
            self._columns.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.cells.set_frame(frame)
        self.cells.sort(self._columns.sortIndicatorSection(), self._columns.sortIndicatorOrder())
        self.ensurePolished()
        columns, letters = range(frame.shape[1]), self._columns.fontMetrics()
        titles = (self.cells.headerData(column, Qt.Orientation.Horizontal) for column in columns)
        headings = np.array([letters.size(0, title).width() + _PADDING for title in titles], int)
        self._wanted = np.maximum(headings, [self.sizeHintForColumn(column) for column in columns])
        squeezed = self._wanted.clip(max=headings.clip(min=_LEAST_TEXT_WIDTH))
        self._least = np.where(numeric_columns(frame), self._wanted, squeezed)
        self._fit_columns()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def setVisible(self, visible: bool) -> None:
        super().setVisible(visible)
        self._show_details()

    def _fit_columns(self) -> None:
        room = viewport.width() if (viewport := self.viewport()) else 0
        n_shown = max(int(np.count_nonzero(np.cumsum(self._least) <= room)), 1)
        least, lacking = self._least[:n_shown], (self._wanted - self._least)[:n_shown]
        widths = least + lacking * np.clip((room - least.sum()) / max(lacking.sum(), 1), 0, 1)
        for column in range(len(self._least)):
            self.setColumnHidden(column, column >= n_shown)
        for column, width in enumerate(widths):
            self.setColumnWidth(column, int(width))
        self._show_details()

    def _show_details(self, *_: object) -> None:
        names, rows = self.cells.frame.columns, self.selection.selectedRows()
        if len(rows) == 1:
            cut = [column for column, wanted in enumerate(self._wanted) if self.columnWidth(column) < wanted]
            cells = {names[column]: self.cells.data(rows[0].siblingAtColumn(column)) for column in cut}
            text = " · ".join(f"{name}: {cell}" for name, cell in cells.items() if cell)
        else:
            hidden = [str(name) for column, name in enumerate(names) if self.isColumnHidden(column)]
            text = f"Select a row, or widen the dock, for: {', '.join(hidden)}." if hidden else ""
        show_text(self.details, "" if self.isHidden() else shorten(text, _MOST_DETAILS, placeholder="…"))

    def height_for(self, n_rows: int) -> int:
        """The height that shows this many rows."""
        return self._columns.sizeHint().height() + n_rows * self._rows.defaultSectionSize() + 2 * self.frameWidth()

    def selected_rows(self) -> list[int]:
        """Positions in the frame, in the order shown."""
        return self.cells.order[sorted(index.row() for index in self.selection.selectedRows())].tolist()

    def select_rows(self, rows: list[int]) -> None:
        flags = QItemSelectionModel.SelectionFlag
        self.selection.clearSelection()
        for shown in np.flatnonzero(np.isin(self.cells.order, rows)):
            self.selection.select(self.cells.index(int(shown), 0), flags.Select | flags.Rows)

    def copy(self, rows: list[int] | None = None) -> None:
        """Put these rows, or all, on the clipboard."""
        if clipboard := QGuiApplication.clipboard():
            clipboard.setText(clipboard_text(self.cells.frame.iloc[rows or self.cells.order]))

    def event(self, event: QEvent | None) -> bool:
        if isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Copy):
            # Accepting the other key events keeps the keys from napari's own shortcuts.
            if event.type() == QEvent.Type.KeyPress:
                self.copy(self.selected_rows())
            event.accept()
            return True
        return super().event(event)
