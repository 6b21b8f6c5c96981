"""The list of a project's images, with each one's patient, label and progress."""

from collections.abc import Callable
from math import prod
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QAbstractItemView, QComboBox, QHeaderView, QStyledItemDelegate, QTableView, QWidget

from ...app.workspace import Workspace
from ...base.errors import HistolexError
from ...study.project.records import ImageEntry
from ..common.parts import as_list, fit_rows, plain_tip

_HEADINGS = {
    "Image": "Click to show it. Page Down and Page Up step through the list.",
    "Patient": "Double-click to type an id. Validation keeps a patient's images together.",
    "Label": "Double-click to give the whole image a class.",
    "Done": "The share of the image that regions cover.",
}
NAME, PATIENT, LABEL, DONE = range(len(_HEADINGS))
_WIDTHS = {PATIENT: 56, LABEL: 60, DONE: 54}
_MOST_ROWS = 4
_ROOT = QModelIndex()
_Role = Qt.ItemDataRole


def _short_name(entry: ImageEntry) -> str:
    """The column is narrow, and a suffix seldom tells two images apart."""
    return entry.source.name.removesuffix(entry.source.path.suffix if entry.source.path else "")


def _progress(entry: ImageEntry) -> str:
    if entry.source.missing:
        return "replaced" if entry.replacement else "missing"
    if entry.unread and not len(entry.annotation):
        return "unread"
    share = sum(entry.annotation.areas().values()) / prod(entry.source.shape)
    return "" if not share else "<1%" if share < 0.01 else f"{share:.0%}"


class _Model(QAbstractTableModel):
    def __init__(self, workspace: Workspace, on_problem: Callable[[str], object], parent: QWidget) -> None:
        super().__init__(parent)
        self._workspace, self._on_problem = workspace, on_problem
        self.entries: list[ImageEntry] = []

    def refresh(self) -> None:
        if self.entries != self._workspace.images:
            self.beginResetModel()
            self.entries = list(self._workspace.images)
            self.endResetModel()

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        return len(self.entries)

    def columnCount(self, parent: QModelIndex = _ROOT) -> int:
        return len(_HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Vertical:
            return None
        heading, tip = list(_HEADINGS.items())[section]
        return heading if role == _Role.DisplayRole else plain_tip(tip) if role == _Role.ToolTipRole else None

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        if role not in (_Role.DisplayRole, _Role.EditRole, _Role.ToolTipRole):
            return None
        entry = self.entries[index.row()]
        name = str(entry.source.path) if entry.source.path and role == _Role.ToolTipRole else _short_name(entry)
        text = (name, entry.patient, entry.label, _progress(entry))[index.column()] or ""
        return plain_tip(text) if text and role == _Role.ToolTipRole else text

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() in (PATIENT, LABEL) else flags

    def setData(self, index: QModelIndex, value: Any, role: int = _Role.EditRole) -> bool:
        entry = self.entries[index.row()]
        patient, label = (value, entry.label) if index.column() == PATIENT else (entry.patient, value)
        try:
            self._workspace.describe_image(entry, patient=patient, label=label)
        except HistolexError as error:
            self._on_problem(str(error))
            return False
        return True


class _ClassChooser(QStyledItemDelegate):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self._workspace = workspace

    def createEditor(self, parent: QWidget | None, option: Any, index: QModelIndex) -> QWidget:
        chooser = QComboBox(parent)
        chooser.addItems(["", *self._workspace.colors])
        chooser.setMinimumWidth(_WIDTHS[LABEL] + _WIDTHS[DONE])
        chooser.activated.connect(self._commit)
        return chooser

    def _commit(self) -> None:
        chooser = self.sender()
        self.commitData.emit(chooser)
        self.closeEditor.emit(chooser)


class ImageList(QTableView):
    """It asks only for the rows in view, so a thousand images cost no more than four."""

    def __init__(self, workspace: Workspace, on_problem: Callable[[str], object]) -> None:
        super().__init__()
        self._workspace = workspace
        self._model = _Model(workspace, on_problem, self)
        self.setModel(self._model)
        self.setItemDelegateForColumn(LABEL, _ClassChooser(workspace, self))
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # keys belong to the canvas
        self.setEditTriggers(QAbstractItemView.EditTrigger.DoubleClicked)
        columns = as_list(self, padding=6)
        columns.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        for column, width in _WIDTHS.items():
            columns.resizeSection(column, width)

    @property
    def chosen(self) -> ImageEntry | None:
        """The highlighted image, which is the current one unless it is missing."""
        index = self.currentIndex()
        return self._model.entries[index.row()] if index.isValid() else None

    def refresh(self) -> None:
        self._model.refresh()
        self.setVisible(bool(self._model.entries))
        self.ensurePolished()
        fit_rows(self, _MOST_ROWS)
        if self.chosen is None:
            self.follow_current()
        if viewport := self.viewport():
            viewport.update()

    def follow_current(self) -> None:
        if (entry := self._workspace.current) in self._model.entries:
            self.selectRow(self._model.entries.index(entry))
