"""Parts of a dock that do no work while they are out of sight."""

from collections.abc import Callable
from weakref import WeakMethod

from psygnal import SignalInstance
from qtpy.compat import isalive
from qtpy.QtCore import Qt
from qtpy.QtGui import QHideEvent, QShowEvent
from qtpy.QtWidgets import QScrollArea, QToolButton, QVBoxLayout, QWidget

from .parts import scrolling

SPACING = 4


class _Refresh:
    """A widget's method as a slot. A window that closes destroys its widgets with no event, while signals go on."""

    def __init__(self, method: Callable[[], None]) -> None:
        self.method: WeakMethod = WeakMethod(method)
        self.signals: list[SignalInstance] = []

    def run(self) -> None:
        if (method := self.method()) and isalive(method.__self__):
            method()


class Panel(QWidget):
    """A column of widgets that listens to its signals only while it is in view, and catches up when it is shown."""

    def __init__(self) -> None:
        super().__init__()
        self._refreshes: list[_Refresh] = []
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(SPACING)

    def add(self, *widgets: QWidget, stretch: int = 0) -> None:
        for widget in widgets:
            self.column.addWidget(widget, stretch)

    def add_scrolling(self, *widgets: QWidget, grows: QWidget | None = None) -> QScrollArea:
        """Give the rest of the panel to widgets that may need more height than it has."""
        content = Panel()
        for widget in widgets:
            content.add(widget, stretch=int(widget is grows))
        content.column.addStretch()
        area = scrolling(content)
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # it would take Page Up and Page Down
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.add(area, stretch=1)
        return area

    def observe(self, refresh: Callable[[], None], *signals: SignalInstance) -> None:
        """Call the method `refresh` when the panel is shown, and whenever one of the signals fires while it is."""
        if (slot := next((each for each in self._refreshes if each.method() == refresh), None)) is None:
            self._refreshes.append(slot := _Refresh(refresh))
        slot.signals += signals

    def showEvent(self, event: QShowEvent | None) -> None:
        for slot in self._refreshes:
            for signal in slot.signals:
                signal.connect(slot.run, max_args=0, check_nargs=False, unique=True)
            slot.run()
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent | None) -> None:
        for slot in self._refreshes:
            for signal in slot.signals:
                signal.disconnect(slot.run)
        super().hideEvent(event)


class Fold(Panel):
    """Rare options under a heading that opens them."""

    def __init__(self, title: str, *widgets: QWidget) -> None:
        super().__init__()
        self.heading, self.content = QToolButton(), Panel()
        self.heading.setText(title)
        self.heading.setCheckable(True)
        self.heading.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.heading.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.heading.setStyleSheet("background: none; font-weight: bold; padding: 0px;")
        self.heading.toggled.connect(self.set_open)
        self.content.add(*widgets)
        self.add(self.heading, self.content)
        self.set_open(False)

    def set_open(self, is_open: bool) -> None:
        self.heading.setChecked(is_open)
        self.heading.setArrowType(Qt.ArrowType.DownArrow if is_open else Qt.ArrowType.RightArrow)
        self.content.setVisible(is_open)
