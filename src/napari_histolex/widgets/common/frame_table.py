"""A pandas table on screen, which sorts by value and copies to a spreadsheet."""

from collections.abc import Iterable
from functools import cache
from textwrap import fill, shorten
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QEvent, QItemSelectionModel, QModelIndex, QSortFilterProxyModel, Qt
from qtpy.QtGui import QGuiApplication, QKeyEvent, QKeySequence, QResizeEvent
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from ...base.names import natural_order
from ...reports.cells import as_text, clipboard_text, numeric_columns
from .parts import plain_tip, show_text, text_label

_Role = Qt.ItemDataRole
_LEAST_TEXT_WIDTH, _MOST_TEXT_WIDTH, _PADDING = 100, 140, 14
_HEADING_LETTERS, _MOST_DETAILS = 10, 400
_TOP = QModelIndex()


def rounded(frame: pd.DataFrame) -> pd.DataFrame:
    """For the screen: shares and ratios to three decimals, larger numbers to fewer, and areas to the µm²."""
    largest = frame.select_dtypes(float).abs().max()
    decimals = {name: 3 if top < 10 else 1 if top < 1000 else 0 for name, top in largest.items()}
    return frame.round(decimals | {name: 6 for name in largest.index if name.endswith("mm2") and " per " not in name})


class FrameModel(QAbstractTableModel):
    def __init__(self, parent: QTableView, heading_letters: int) -> None:
        super().__init__(parent)
        self._heading_letters = heading_letters
        self.set_frame(pd.DataFrame())

    def set_frame(self, frame: pd.DataFrame) -> None:
        self.beginResetModel()
        self.frame, self._cells, self._numeric = frame, as_text(frame).to_numpy(), numeric_columns(frame)
        self.sort_keys = cache(self._sort_keys)
        self.endResetModel()

    def rowCount(self, parent: QModelIndex = _TOP) -> int:
        return 0 if parent.isValid() else len(self.frame)

    def columnCount(self, parent: QModelIndex = _TOP) -> int:
        return 0 if parent.isValid() else len(self._numeric)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        if role in (_Role.DisplayRole, _Role.ToolTipRole):
            text = self._cells[index.row(), index.column()]
            return plain_tip(text) if text and role == _Role.ToolTipRole else text
        if role == _Role.TextAlignmentRole and self._numeric[index.column()]:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Horizontal and section < len(self._numeric):
            name = str(self.frame.columns[section])
            if role == _Role.DisplayRole:
                return fill(name, self._heading_letters, break_long_words=False)
            if role == _Role.ToolTipRole:
                return plain_tip(name)
        return None

    def longest(self, column: int) -> str:
        return max(self._cells[:, column], key=len, default="")

    def _sort_keys(self, column: int, order: Qt.SortOrder) -> list[Any]:
        """Empty numbers come last in either direction."""
        if not self._numeric[column]:
            return [natural_order(text.casefold()) for text in self._cells[:, column]]
        last = np.inf if order == Qt.SortOrder.AscendingOrder else -np.inf
        return self.frame.iloc[:, column].astype(float).fillna(last).tolist()


class _Sorted(QSortFilterProxyModel):
    def __init__(self, cells: FrameModel) -> None:
        super().__init__(cells)
        self._cells = cells
        self.setSourceModel(cells)

    def lessThan(self, left: QModelIndex, right: QModelIndex) -> bool:
        keys = self._cells.sort_keys(left.column(), self.sortOrder())
        return keys[left.row()] < keys[right.row()]


class FrameTable(QTableView):
    """It shows the columns that fit. `details`, for the page to place, has the rest of the selected row.

    One that `scrolls` shows them all.
    """

    def __init__(self, *, scrolls: bool = False) -> None:
        super().__init__()
        self._scrolls = scrolls
        self.details = text_label()
        self._wanted = self._least = np.zeros(0, int)
        self.cells = FrameModel(self, 2 * _HEADING_LETTERS if scrolls else _HEADING_LETTERS)
        self._sorted = _Sorted(self.cells)
        self.setModel(self._sorted)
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
        columns.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.setWordWrap(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        if scrolls:
            self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
            self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        else:
            self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        selection.selectionChanged.connect(self._show_details)

    def show_frame(self, frame: pd.DataFrame) -> None:
        """A frame with the same columns as the last keeps its sorting."""
        if frame.equals(self.cells.frame):
            return
        if not frame.columns.equals(self.cells.frame.columns):
            self._columns.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.cells.set_frame(frame)
        self.ensurePolished()
        columns, letters = range(frame.shape[1]), self._columns.fontMetrics()
        titles = (self.cells.headerData(column, Qt.Orientation.Horizontal) for column in columns)
        headings = np.array([letters.size(0, title).width() + _PADDING for title in titles], int)
        self._wanted = np.maximum(headings, [self._widest(column) for column in columns])
        if self._scrolls:  # or a long name in the first column would fill the view
            self._wanted[:1] = self._wanted[:1].clip(max=_MOST_TEXT_WIDTH)
        squeezed = self._wanted.clip(max=headings.clip(min=_LEAST_TEXT_WIDTH))
        self._least = np.where(numeric_columns(frame), self._wanted, squeezed)
        self._fit_columns()

    def _widest(self, column: int) -> int:
        """Asking Qt would call the model many times for each cell."""
        return self.fontMetrics().horizontalAdvance(self.cells.longest(column)) + _PADDING

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def setVisible(self, visible: bool) -> None:
        super().setVisible(visible)
        self._show_details()

    def _fit_columns(self) -> None:
        room = viewport.width() if (viewport := self.viewport()) else 0
        room = int(self._wanted.sum()) if self._scrolls else room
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
            cells = {names[column]: rows[0].siblingAtColumn(column).data() for column in cut}
            text = " · ".join(f"{name}: {cell}" for name, cell in cells.items() if cell)
        else:
            hidden = [str(name) for column, name in enumerate(names) if self.isColumnHidden(column)]
            text = f"Select a row, or widen the dock, for: {', '.join(hidden)}." if hidden else ""
        show_text(self.details, "" if self.isHidden() else shorten(text, _MOST_DETAILS, placeholder="…"))

    def selected_rows(self) -> list[int]:
        """Positions in the frame, in the order shown."""
        return self._in_frame(sorted(index.row() for index in self.selection.selectedRows()))

    def _in_frame(self, shown: Iterable[int]) -> list[int]:
        return [self._sorted.mapToSource(self._sorted.index(row, 0)).row() for row in shown]

    def select_rows(self, rows: list[int]) -> None:
        flags = QItemSelectionModel.SelectionFlag
        self.selection.clearSelection()
        for row in rows:
            self.selection.select(self._sorted.mapFromSource(self.cells.index(row, 0)), flags.Select | flags.Rows)

    def copy(self, rows: list[int] | None = None) -> None:
        """Put these rows, or all, on the clipboard."""
        if clipboard := QGuiApplication.clipboard():
            frame = self.cells.frame
            clipboard.setText(clipboard_text(frame.iloc[rows or self._in_frame(range(len(frame)))]))

    def event(self, event: QEvent | None) -> bool:
        if isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Copy):
            # Accepting the other key events keeps the keys from napari's own shortcuts.
            if event.type() == QEvent.Type.KeyPress:
                self.copy(self.selected_rows())
            event.accept()
            return True
        return super().event(event)
