"""The classes, which every step shows, and the buttons that edit them."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import QEvent, QObject, QSize, Qt, Signal
from qtpy.QtGui import QColor, QKeyEvent, QResizeEvent
from qtpy.QtWidgets import QColorDialog, QListWidget, QListWidgetItem, QMenu, QSizePolicy, QStackedWidget

from ...study.classes import is_ignore
from ..common.lines import wrapped
from ..common.parts import add_action, button, confirmed, menu_button, row, swatch, text_field
from ..viewer.keys import CLASS_KEYS
from ..viewer.session import ViewerSession
from .step import Page

_MOST_LINES = 9
_BESIDE_NAME = 32  # pixels, for the colour and the gaps
_COLUMNS = 6  # a class takes a whole number of them, so that they line up


class ClassList(Page):
    """The names flow like words, each as wide as it needs. `editing` is for the workbench to place."""

    #: The user has clicked a class.
    chosen = Signal()

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.names = QListWidget()
        self.names.setFlow(QListWidget.Flow.LeftToRight)
        self.names.setWrapping(True)
        self.names.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.names.setStyleSheet(
            "QListView { font-size: 9pt; } QListView::item:selected { border: 2px solid #6f86f0; }"
        )
        self.names.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # it would take the number keys
        self.names.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.names.itemClicked.connect(self._choose)
        self.names.itemDoubleClicked.connect(self._on_double_click)
        self.add(self.names)

        self.add_button = button("Add class", "Add a kind of tissue to tell from the others.", self._add)
        self.edit_button = menu_button("Edit class", "Rename, recolour, merge or delete it.", self._fill_menu)
        self.name_field = text_field("Type a name, then press Enter", "Esc leaves the classes as they are.")
        self.name_field.editingFinished.connect(self._take_name)
        self.name_field.installEventFilter(self)
        self._on_name: Callable[[str], object] | None = None
        self.editing = QStackedWidget()
        self.editing.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.editing.addWidget(row(self.add_button, self.edit_button))
        self.editing.addWidget(self.name_field)
        self.observe(self._refresh, self.workspace.classes_changed)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        if event and event.size().width() != event.oldSize().width():
            self._refresh()

    def _refresh(self) -> None:
        names, colors = self.names, self.workspace.colors
        names.ensurePolished()
        metrics, room = names.fontMetrics(), self.width() - 6
        pitch, titles = metrics.lineSpacing() + 4, [_title(number, name) for number, name in enumerate(colors, 1)]
        sizes, height = self._flow(titles, room, pitch)
        if scrolls := height > _MOST_LINES * pitch:
            sizes, height = self._flow(titles, room - 16, pitch)[0], _MOST_LINES * pitch
        policies = Qt.ScrollBarPolicy
        names.setVerticalScrollBarPolicy(policies.ScrollBarAlwaysOn if scrolls else policies.ScrollBarAlwaysOff)
        names.setFixedHeight(height + 4)
        while names.count() > len(colors):
            names.takeItem(len(colors))
        for index, ((text, size), color) in enumerate(zip(sizes, colors.values(), strict=True)):
            item = names.item(index) or QListWidgetItem(names)
            item.setText(text)
            item.setIcon(swatch(color))
            item.setSizeHint(size)
        names.setCurrentRow(list(colors).index(self.workspace.active_class))

    def _flow(self, titles: list[str], room: int, pitch: int) -> tuple[list[tuple[str, QSize]], int]:
        """Each title's lines and size, and the height of them all."""
        advance, unit = self.names.fontMetrics().horizontalAdvance, max(room // _COLUMNS, 1)
        sizes, height, free = [], 0, 0
        for title in titles:
            lines = wrapped(title, self.names.font(), _COLUMNS * unit - _BESIDE_NAME)
            columns = _COLUMNS if len(lines) > 1 else max(-(-(advance(title) + _BESIDE_NAME) // unit), 2)
            if columns > free:
                height, free = height + len(lines) * pitch, _COLUMNS
            free -= columns
            sizes.append(("\n".join(lines), QSize(columns * unit, len(lines) * pitch)))
        return sizes, height

    def _choose(self, item: QListWidgetItem) -> None:
        self.session.choose_class(self.names.row(item))
        self._refresh()  # an answer leaves the class in hand as it was
        self.chosen.emit()

    def _fill_menu(self, menu: QMenu) -> None:
        name = self.workspace.active_class
        add_action(menu, f"Rename {name}", self._rename)
        add_action(menu, "Change its colour…", self._recolor)
        if merging := menu.addMenu("Merge it into"):
            for other in self.workspace.colors:
                add_action(merging, other, partial(self._merge, name, other), enabled=other != name)
        add_action(menu, "Delete it", partial(self._remove, name))

    def _add(self) -> None:
        def add(name: str) -> None:
            self.workspace.add_class(name)
            self.session.toolbox.resume()

        self._ask_name("", add)

    def _on_double_click(self, _: QListWidgetItem) -> None:
        if not self.session.asker:  # else these were two quick answers, and the next number keys would become the name
            self._rename()

    def _rename(self) -> None:
        name = self.workspace.active_class
        self._ask_name(name, partial(self.workspace.rename_class, name))

    def _ask_name(self, name: str, on_name: Callable[[str], object]) -> None:
        self._on_name = on_name
        self.editing.setCurrentWidget(self.name_field)
        self.name_field.setText(name)
        self.name_field.selectAll()
        self.name_field.setFocus()

    def _take_name(self) -> None:
        on_name, self._on_name = self._on_name, None
        self.session.canvas.take_keys()
        self.editing.setCurrentIndex(0)
        if on_name and (name := self.name_field.text().strip()):
            self.session.attempt(partial(on_name, name))

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.key() == Qt.Key.Key_Escape:
            self._on_name = None
            self._take_name()
            return True
        return False

    def _merge(self, name: str, into: str) -> None:
        question = f"Merge {name} into {into} on every image? This cannot be undone."
        if not self.workspace.is_in_use(name) or confirmed(self, question):
            self.workspace.merge_class(name, into)

    def _remove(self, name: str) -> None:
        if not self.workspace.is_in_use(name) or confirmed(self, f"Delete {name} and its labels on every image?"):
            self.session.attempt(partial(self.workspace.remove_class, name))

    def _recolor(self) -> None:
        name = self.workspace.active_class
        color = QColorDialog.getColor(QColor(self.workspace.colors[name]), self, "Class colour")
        if color.isValid():
            self.workspace.recolor_class(name, color.name())


def _title(number: int, name: str) -> str:
    """The name, after its key."""
    return f"0 {name}" if is_ignore(name) else f"{number} {name}" if number <= CLASS_KEYS else name
