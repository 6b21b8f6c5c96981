"""The codebook of an import, in which the user corrects how each column is read."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QFocusEvent, QKeyEvent, QResizeEvent
from qtpy.QtWidgets import QComboBox, QFileDialog, QGridLayout, QLabel, QLineEdit, QPlainTextEdit, QWidget

from ...app.symptom_actions import SymptomSession
from ...sheets.spreadsheet import TABLE_SUFFIXES
from ..common.frame_table import FrameTable
from ..common.parts import (
    button,
    chooser,
    column,
    file_filter,
    plain_tip,
    row,
    scrolling,
    show_text,
    switch,
    text_field,
    text_label,
)
from .pages import Page

if TYPE_CHECKING:
    from ...symptoms.reading.table import Column, SymptomTable

_NOTES_HEIGHT, _FIELD_MARGINS, _ROLE_LETTERS = 100, 18, "_patient id_"
_ENCODINGS = "utf-8 utf-16 cp1250 cp1251 cp1252 cp1253 cp1254 cp932 cp949 gb18030 big5"
_FIELDS = {
    "name": "The name to show in results.",
    "values": (
        "The values from absent upwards, as in none; mild; severe, or with their grades, as in no=0; maybe=0.5; yes=1. "
        "Write (blank) for an empty cell, or numbers to take them as they are. Empty the field for the proposal."
    ),
    "missing": "The codes for missing, as in 7; 9.",
}


class _WrappedTable(FrameTable):
    """A name, a role and a sentence, on as many lines as they need."""

    def __init__(self) -> None:
        super().__init__()
        self.setWordWrap(True)
        self.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.details.setParent(self)
        self.details.setFixedSize(0, 0)  # nothing is left for it to show
        if (bar := self.verticalScrollBar()) and (model := self.model()):
            bar.valueChanged.connect(self._fit_rows)
            model.layoutChanged.connect(self._fit_rows)

    def show_frame(self, frame: pd.DataFrame) -> None:
        # A line may break at a zero-width space.
        super().show_frame(frame.replace(r"(_+|[^\s_]{16})(?=\S)", "\\1\u200b", regex=True))
        self._fit()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        role = self.fontMetrics().horizontalAdvance(_ROLE_LETTERS)
        rest = (viewport.width() if (viewport := self.viewport()) else 0) - role
        for index, width in enumerate([rest * 2 // 5, role, rest - rest * 2 // 5]):
            self.setColumnHidden(index, False)
            self.setColumnWidth(index, width)
        self._fit_rows()

    def _fit_rows(self, *_: object) -> None:
        """Only those in view, as there may be thousands."""
        for index in range(max(self.rowAt(0), 0), self.cells.rowCount()):
            if self.rowViewportPosition(index) > self.height():
                break
            self.resizeRowToContents(index)


class _WrappedField(QPlainTextEdit):
    """A field like a `QLineEdit`, on two lines, which a worded scale needs."""

    editingFinished = Signal()

    def __init__(self, tip: str) -> None:
        super().__init__()
        self.setToolTip(plain_tip(tip))
        self.setAcceptDrops(False)  # a dropped file is for the dock
        self.setTabChangesFocus(True)
        self.setStyleSheet("QPlainTextEdit { background: rgba(128, 138, 153, 80); }")  # napari's themes give it none
        self.setFixedHeight(2 * self.fontMetrics().lineSpacing() + _FIELD_MARGINS)

    def text(self) -> str:
        return self.toPlainText()

    def setText(self, text: str) -> None:
        self.setPlainText(text)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.editingFinished.emit()
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent | None) -> None:
        super().focusOutEvent(event)
        self.editingFinished.emit()


class ColumnsPage(Page):
    def __init__(self, session: SymptomSession) -> None:
        super().__init__()
        self._session = session
        self._reading = 0
        self._places: dict[str, int] = {}
        self._shown: list[Column] = []
        self.table, self.about, self.check = _WrappedTable(), text_label(), text_label()
        self.role = chooser("The role of the selected columns.")
        self.fields: dict[str, QLineEdit | _WrappedField] = {
            part: _WrappedField(tip) if part == "values" else text_field("", tip) for part, tip in _FIELDS.items()
        }
        self._texts = dict.fromkeys(_FIELDS, "")  # what the fields held before the user typed
        self.present = chooser("The code that means present, in all columns where either of two could.")
        self.merge = switch("Merge substages", "", session.merge_stages)
        self.encoding = chooser(
            "If names are garbled, choose or type the file's encoding. The file is read again, with a new codebook."
        )
        self.encoding.setEditable(True)
        self.encoding.setInsertPolicy(QComboBox.InsertPolicy.InsertAtTop)
        self.encoding.addItems(_ENCODINGS.split())
        self.load_button = button("Load codebook…", "Take roles, names and values from a file.", self._load)
        self.save_button = button("Save codebook…", "Write a table that can be edited and used again.", self._save)

        self.role.textActivated.connect(self._set_role)
        self.present.activated.connect(self._set_present)
        self.encoding.textActivated.connect(self._read_again)
        for part, field in self.fields.items():
            field.editingFinished.connect(partial(self._set_field, part))
        self.table.selection.selectionChanged.connect(self._show_selected)
        self.table.doubleClicked.connect(self.role.showPopup)

        self._editor = QWidget()
        grid = QGridLayout(self._editor)
        grid.setContentsMargins(0, 0, 0, 0)
        for place, (title, widget) in enumerate({"role": self.role, **self.fields}.items()):
            line, side = ((0, 0), (1, 0), (2, 0), (0, 2))[place]
            grid.addWidget(QLabel(title.capitalize()), line, side)
            grid.addWidget(widget, line, side + 1, 1, 3 if line else 1)
            grid.setColumnStretch(side + 1, 1)
        self._present_row = row(QLabel("Code for present"), self.present, grows=self.present)
        self._encoding_row = row(QLabel("Encoding"), self.encoding, grows=self.encoding)
        self._controls = row(self._present_row, self.merge)
        files = row(self._encoding_row, self.load_button, self.save_button, grows=self._encoding_row)
        notes = scrolling(column(self.about, self.check))
        notes.setFixedHeight(_NOTES_HEIGHT)
        self.lay_out(column(self.table, self._editor, self._controls, files, notes, grows=self.table))

    def show_table(self) -> None:
        workspace = self._session.workspace
        table = workspace.table
        self.merge.setVisible(bool(table and table.stage_merge))
        self._present_row.setVisible(bool(table and table.open_codes))
        if table is None:
            self._show_selected()
            return
        from ...symptoms.reading.table import Role

        if not self.role.count():
            self.role.addItems(map(str, Role))
        selected = {each.name for each in self._selected()}
        if self._reading != workspace.reading:
            # What needs a look comes first. The order then holds, so that a row does not move when its role changes.
            self._reading, selected = workspace.reading, set()
            first = sorted(table.columns, key=lambda each: (not each.doubt, each.role == Role.SYMPTOM))
            self._places = {each.name: place for place, each in enumerate(first)}
            self.encoding.setCurrentText(table.encoding or "")
        self.table.select_rows([])
        self._shown = sorted(table.columns, key=lambda each: self._places.get(each.name, -1))
        rows = [(each.name, str(each.role), _read_as(each)) for each in self._shown]
        self.table.show_frame(pd.DataFrame(rows, columns=["column", "role", "read as"]))
        self.table.select_rows([index for index, each in enumerate(self._shown) if each.name in selected])
        self._show_selected()
        self._show_table_controls(table)

    def _show_table_controls(self, table: SymptomTable) -> None:
        self.present.clear()
        self.present.addItems(["not known", *table.open_codes])
        self.present.setCurrentText(min(table.present, default="not known"))
        self.merge.setChecked(table.merge_stages)
        merged = "; ".join(f"{part} into {whole}" for part, whole in table.stage_merge.items())
        self.merge.setToolTip(plain_tip(merged))

    def show_check(self) -> None:
        editing, workspace = self._session.editing, self._session.workspace
        latest = editing if editing.busy or editing.failed else self._session.checking
        show_text(self.check, latest.message, error=latest.failed)
        self.about.setVisible(bool(self.about.text()) and not latest.failed)
        for widget in (self._controls, self.load_button, self.save_button):
            widget.setEnabled(workspace.table is not None and not editing.busy)
        self._editor.setEnabled(bool(self._selected()) and not editing.busy)
        path, table = workspace.path, workspace.table
        self._encoding_row.setEnabled(bool(path and not (table and table.source == path.name and not table.encoding)))

    def _selected(self) -> list[Column]:
        return [self._shown[index] for index in self.table.selected_rows()]

    def _show_selected(self, *_: object) -> None:
        selected, table = self._selected(), self._session.workspace.table
        roles = {each.role for each in selected}
        self.role.setPlaceholderText("several" if selected else "select columns")
        self.role.setCurrentIndex(self.role.findText(roles.pop()) if len(roles) == 1 else -1)
        for part, field in self.fields.items():
            texts = {getattr(each.entry, part) for each in selected}
            field.setPlaceholderText("several" if len(texts) > 1 else "")
            self._texts[part] = texts.pop() if len(texts) == 1 else ""
            field.setText(self._texts[part])
        self.fields["name"].setEnabled(len(selected) == 1)
        about = ""
        if table and len(selected) == 1:
            [only] = selected
            about = f"In the file: {'; '.join(table.examples(only.name))}. Missing: {only.n_missing:,}. {only.doubt}"
        self.about.setText(about)
        self.show_check()

    def _set_role(self, role: str) -> None:
        roles = {each.name: role for each in self._selected()}
        self._session.edit(lambda table: table.with_roles(roles))

    def _set_field(self, part: str) -> None:
        if (text := self.fields[part].text()) != self._texts[part]:
            self._texts[part] = text
            names, change = [each.name for each in self._selected()], {part: text}
            self._session.edit(lambda table: table.with_columns(names, **change))

    def _set_present(self, index: int) -> None:
        codes = [self.present.itemText(index)] * (index > 0)
        self._session.edit(lambda table: table.with_present(*codes))

    def _read_again(self, encoding: str) -> None:
        path, table = self._session.workspace.path, self._session.workspace.table
        # Qt also reports a choice when the field merely loses the focus, and reading again would undo the edits.
        if path and not (table and (table.source, table.encoding) == (path.name, encoding)):
            self._session.open(path, encoding.strip() or None)

    def _load(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Load a codebook", "", file_filter("Tables", TABLE_SUFFIXES))[0]:
            self._session.edit(lambda table: table.with_codebook(path))

    def _save(self) -> None:
        if path := QFileDialog.getSaveFileName(self, "Save the codebook", "codebook.csv", "CSV (*.csv)")[0]:
            self._session.save_codebook(Path(path if Path(path).suffix else f"{path}.csv"))


def _read_as(each: Column) -> str:
    name = f"{each.entry.name}: " * bool(each.entry.name)
    return f"{name}{each.reason}{' (check)' * bool(each.doubt)}"
