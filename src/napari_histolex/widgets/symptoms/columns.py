"""The preview of an import, in which the user corrects each column's role."""

from qtpy.QtWidgets import QCheckBox, QComboBox, QLabel

from ...app.symptom_actions import SymptomSession
from ..common.frame_table import FrameTable
from ..common.parts import column, plain_tip, row, scrolling, show_text, text_label
from .pages import Page

_NOTES_HEIGHT = 96


class ColumnsPage(Page):
    def __init__(self, session: SymptomSession) -> None:
        super().__init__()
        self._session = session
        self.table, self.role, self.merge = FrameTable(), QComboBox(), QCheckBox("Merge substages")
        self.check = text_label()
        self._reading = 0
        self._order: list[int] = []
        self.role.setPlaceholderText("choose…")
        self.role.textActivated.connect(self._set_role)
        self.merge.clicked.connect(session.merge_stages)
        self.table.selection.selectionChanged.connect(self._show_role)
        self.table.doubleClicked.connect(self.role.showPopup)
        notes = scrolling(column(self.check))
        notes.setFixedHeight(_NOTES_HEIGHT)
        self._controls = row(QLabel("Role of the selected"), self.role, self.merge)
        self.lay_out(column(self.table, self.table.details, self._controls, notes, grows=self.table))

    def show_table(self) -> None:
        table = self._session.workspace.table
        self.setEnabled(table is not None)
        self.merge.setVisible(bool(table and table.stage_merge))
        if table is None:
            return
        from ...reports.symptom_export import column_roles
        from ...symptoms.reading.table import Role

        if not self.role.count():
            self.role.addItems(map(str, Role))
        selected = self._selected_names()
        if self._reading != self._session.workspace.reading:
            # What needs a look comes first. The order then holds, so that a row does not move when its role changes.
            self._reading, selected = self._session.workspace.reading, []
            plain = [(not each.doubt, each.role == Role.SYMPTOM) for each in table.columns]
            self._order = sorted(range(len(plain)), key=plain.__getitem__)
        frame = column_roles(table).iloc[self._order]
        self.table.show_frame(frame)
        self.table.select_rows([index for index, name in enumerate(frame["column"]) if name in selected])
        self._show_role()
        self.merge.setChecked(table.merge_stages)
        merged = "; ".join(f"{part} into {whole}" for part, whole in (table.stage_merge or {}).items())
        self.merge.setToolTip(plain_tip(merged))

    def show_check(self) -> None:
        editing = self._session.editing
        latest = editing if editing.busy or editing.failed else self._session.checking
        show_text(self.check, latest.message, error=latest.failed)
        self._controls.setEnabled(not editing.busy)

    def _selected_names(self) -> list[str]:
        return [self.table.cells.frame["column"].iloc[index] for index in self.table.selected_rows()]

    def _show_role(self, *_: object) -> None:
        roles = {self.table.cells.frame["role"].iloc[index] for index in self.table.selected_rows()}
        self.role.setEnabled(bool(roles))
        self.role.setCurrentIndex(self.role.findText(roles.pop()) if len(roles) == 1 else -1)

    def _set_role(self, role: str) -> None:
        self._session.set_role(self._selected_names(), role)
