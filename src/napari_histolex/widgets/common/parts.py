"""The pieces that every dock is made of."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import Protocol
from weakref import WeakKeyDictionary, WeakMethod

from psygnal import SignalInstance
from qtpy.compat import isalive
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QCloseEvent, QColor, QDragEnterEvent, QDropEvent, QIcon, QPixmap, QResizeEvent, QShowEvent
from qtpy.QtWidgets import (
    QAbstractItemView,
    QCheckBox,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QLineEdit,
    QMainWindow,
    QMenu,
    QMessageBox,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ...app.scheduler import Jobs

_Link = tuple[SignalInstance, WeakMethod]

_DOCK_WIDTH = 290
# Readable on both the dark and the light theme.
_ERROR_STYLE = "border-left: 3px solid #e5484d; padding-left: 4px;"


def text_label(text: str = "") -> QLabel:
    """A wrapping label that never reads its text as markup, and that a long name cannot widen."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    policy = label.sizePolicy()
    policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
    label.setSizePolicy(policy)
    return label


def show_text(label: QLabel, text: str, *, error: bool = False) -> None:
    """Set a label's text. An empty label takes no room."""
    label.setText(text)
    label.setVisible(bool(text))
    if label.styleSheet() != (style := _ERROR_STYLE if error else ""):
        label.setStyleSheet(style)


def plain_tip(text: str) -> str:
    """Tooltips are always read as markup, so the text is escaped."""
    return f"<qt>{escape(text)}</qt>"


def button(text: str, tip: str, action: Callable[[], object]) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(plain_tip(tip))
    # Keys belong to the canvas: Space pans there, and would press a focused button.
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: action())
    return made


def chooser(tip: str) -> QComboBox:
    """A drop-down list that a long name cannot widen, and that leaves the keys to the canvas."""
    made = QComboBox()
    made.setToolTip(plain_tip(tip))
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return made


def switch(text: str, tip: str, action: Callable[[bool], object]) -> QCheckBox:
    made = QCheckBox(text)
    made.setToolTip(plain_tip(tip))
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: action(made.isChecked()))
    return made


def text_field(placeholder: str, tip: str) -> QLineEdit:
    made = QLineEdit()
    made.setAcceptDrops(False)  # a dropped file is for the dock
    made.setPlaceholderText(placeholder)
    made.setToolTip(plain_tip(tip))
    return made


class Slider(QWidget):
    """A slider between its name and its value, which never takes the keyboard."""

    def __init__(self, title: str, tip: str, limits: tuple[int, int], action: Callable[[int], object]) -> None:
        super().__init__()
        self.bar, self._number = QSlider(Qt.Orientation.Horizontal), QLabel()
        self.bar.setRange(*limits)
        self.bar.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.bar.valueChanged.connect(lambda value: action(value))
        self._number.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._number.setFixedWidth(self.fontMetrics().horizontalAdvance("00000"))
        self.setToolTip(plain_tip(tip))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (QLabel(title), self.bar, self._number):
            layout.addWidget(widget)

    def show_value(self, value: int, text: str = "") -> None:
        self.bar.blockSignals(True)
        self.bar.setValue(value)
        self.bar.blockSignals(False)
        self._number.setText(text or str(value))


def keep_room(*widgets: QWidget) -> None:
    """Let these widgets be hidden without moving their neighbours."""
    for widget in widgets:
        policy = widget.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        widget.setSizePolicy(policy)


def menu_button(text: str, tip: str, fill: Callable[[QMenu], object]) -> QPushButton:
    """A button with a menu, which `fill` builds each time that it opens."""
    made = button(text, tip, lambda: None)
    menu = QMenu(made)

    def rebuild() -> None:
        menu.clear()
        fill(menu)

    menu.aboutToShow.connect(rebuild)
    made.setMenu(menu)
    return made


def add_action(menu: QMenu, text: str, action: Callable[[], object], *, enabled: bool = True) -> None:
    """An ampersand in the text stays one, and marks no shortcut."""
    if item := menu.addAction(text.replace("&", "&&")):
        item.setEnabled(enabled)
        item.triggered.connect(lambda: action())


def file_filter(kind: str, suffixes: Iterable[str]) -> str:
    """For a dialog that opens files."""
    return f"{kind} ({' '.join(f'*{suffix}' for suffix in suffixes)});;All files (*)"


def confirmed(parent: QWidget, question: str) -> bool:
    answers = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, "Histolex", question, answers.Yes | answers.Cancel, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(answers.Cancel)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return box.exec() == answers.Yes


def row(*widgets: QWidget, grows: QWidget | None = None) -> QWidget:
    """The widgets from left to right. Spare width goes to `grows`, or else to all."""
    made = QWidget()
    layout = QHBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget, int(widget is grows))
    return made


def column(*widgets: QWidget, grows: QWidget | None = None) -> QWidget:
    """The widgets from the top down. Spare height goes to `grows`, or else stays under them."""
    made = QWidget()
    layout = QVBoxLayout(made)
    layout.setContentsMargins(4, 4, 4, 4)
    for widget in widgets:
        layout.addWidget(widget, int(widget is grows))
    if grows is None:
        layout.addStretch()
    return made


def scrolling(content: QWidget) -> QScrollArea:
    scroll = QScrollArea()
    scroll.setWidget(content)
    scroll.setWidgetResizable(True)
    scroll.setFrameShape(QFrame.Shape.NoFrame)
    return scroll


def swatch(color: str) -> QIcon:
    pixmap = QPixmap(14, 14)
    pixmap.fill(QColor(color))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


def format_pixels(pixels: float) -> str:
    return f"{pixels / 1e6:,.1f} Mpx" if pixels >= 1e6 else f"{pixels:,.0f} px"


class ClassTable(QTableWidget):
    """A row for each class: its colour and name, then figures. A long name wraps, and it is as tall as its rows."""

    def __init__(self, headings: Sequence[str]) -> None:
        super().__init__(0, len(headings))
        self.setHorizontalHeaderLabels(headings)
        columns, rows = self.horizontalHeader(), self.verticalHeader()
        assert columns is not None
        assert rows is not None
        rows.hide()
        self.setShowGrid(False)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        columns.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.setWordWrap(True)
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def fill(self, rows: Sequence[tuple[str, Sequence[str]]]) -> None:
        """Show rows of a colour and the text of each column."""
        self.setRowCount(len(rows))
        for index, (color, texts) in enumerate(rows):
            for column, text in enumerate(texts):
                if (item := self.item(index, column)) is None:
                    self.setItem(index, column, item := QTableWidgetItem())
                item.setText(text)
                if column:
                    item.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
                elif item.data(Qt.ItemDataRole.UserRole) != color:
                    item.setData(Qt.ItemDataRole.UserRole, color)
                    item.setIcon(swatch(color))
        self._fit()

    def _fit(self) -> None:
        if (columns := self.horizontalHeader()) is not None and (rows := self.verticalHeader()) is not None:
            self.ensurePolished()
            for column in range(1, self.columnCount()):
                self.setColumnWidth(column, max(self.sizeHintForColumn(column) + 6, columns.sectionSizeHint(column)))
            self.setColumnWidth(0, self.width() - 2 - sum(map(self.columnWidth, range(1, self.columnCount()))))
            self.resizeRowsToContents()
            self.setFixedHeight(columns.sizeHint().height() + rows.length() + 2 * self.frameWidth() + 2)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self._fit()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._fit()  # the header grows once it takes the window's style
        super().showEvent(event)


_watchers: WeakKeyDictionary[QWidget, tuple[Jobs, ...]] = WeakKeyDictionary()


def watch_jobs(widget: QWidget, *lanes: Jobs) -> None:
    """Note that this widget shows what becomes of these jobs."""
    _watchers[widget] = lanes


def is_watched(jobs: Jobs) -> bool:
    """Whether the user can see what becomes of these jobs."""
    return any(jobs in lanes and isalive(widget) and widget.isVisible() for widget, lanes in _watchers.items())


class JobBar(QWidget):
    """The running job's progress with Cancel, or what became of the last one."""

    def __init__(self, jobs: Jobs, cancel_tip: str = "Stop, and keep what there was before.") -> None:
        super().__init__()
        self._jobs = jobs
        watch_jobs(self, jobs)
        self.bar, self.message = QProgressBar(), text_label()
        self.cancel = button("Cancel", cancel_tip, jobs.cancel)
        self._running = row(self.bar, self.cancel)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._running)
        layout.addWidget(self.message)

    def refresh(self) -> None:
        self._running.setVisible(self._jobs.busy)
        self.bar.setValue(round(100 * self._jobs.fraction))
        show_text(self.message, self._jobs.message, error=self._jobs.failed)


def _accepted_files(event: QDropEvent | None) -> list[Path]:
    data = event.mimeData() if event else None
    paths = [Path(url.toLocalFile()) for url in (data.urls() if data else []) if url.isLocalFile()]
    if event and paths:
        event.setDropAction(Qt.DropAction.CopyAction)  # after a move, the file manager would delete them
        event.accept()
    return paths


def _disconnect(links: list[_Link], *_: object) -> None:
    for signal, method in links:
        if refresh := method():
            signal.disconnect(refresh)


class Closable(Protocol):
    def close_with(self, window: QObject) -> None: ...


class Dock(QWidget):
    """A column of widgets that listens to its signals only while it is open."""

    def __init__(self, session: Closable, *, width: int = _DOCK_WIDTH, scrolls: bool = True) -> None:
        super().__init__()
        self._closable = session
        self._links: list[_Link] = []
        self._listening = True
        # A window that closes destroys its docks with no event, and its session may still signal.
        self.destroyed.connect(partial(_disconnect, self._links))
        content = QWidget()
        self._column = QVBoxLayout(content)
        self._column.setContentsMargins(6, 6, 6, 6)
        self._column.addStretch()
        body = scrolling(content) if scrolls else content
        body.setMinimumWidth(width)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(body)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def add(self, *widgets: QWidget, stretch: int = 0) -> None:
        for widget in widgets:
            self._column.insertWidget(self._column.count() - 1, widget, stretch)

    def observe(self, refresh: Callable[[], None], *signals: SignalInstance) -> None:
        """Call the method `refresh` now, and whenever one of the signals fires."""
        for signal in signals:
            self._links.append((signal, WeakMethod(refresh)))
            signal.connect(refresh)
        refresh()

    def take_drops(self, on_files: Callable[[list[Path]], None]) -> None:
        """Pass the files that are dropped on the dock to the method `on_files`, and not on to napari."""
        self._on_files = WeakMethod(on_files)
        self.setAcceptDrops(True)

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        _accepted_files(event)

    def dropEvent(self, event: QDropEvent | None) -> None:
        if (paths := _accepted_files(event)) and (on_files := self._on_files()):
            on_files(paths)

    def on_close(self) -> None:
        """For subclasses."""

    def _listen(self, listening: bool) -> None:
        if listening == self._listening:
            return
        self._listening = listening
        if not listening:
            _disconnect(self._links)
            self.on_close()
            return
        for signal, method in self._links:
            if refresh := method():
                signal.connect(refresh)
                refresh()

    def changeEvent(self, event: QEvent | None) -> None:
        # napari closes a dock by taking its widget out, and sends no close event.
        if event and event.type() == QEvent.Type.ParentChange:
            self._listen(self.parent() is not None)
        super().changeEvent(event)

    def showEvent(self, event: QShowEvent | None) -> None:
        if isinstance(window := self.window(), QMainWindow):
            self._closable.close_with(window)
        self._listen(True)
        super().showEvent(event)

    def closeEvent(self, event: QCloseEvent | None) -> None:
        self._listen(False)
        super().closeEvent(event)
