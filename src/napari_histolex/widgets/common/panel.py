"""Parts of a dock that do no work while they are out of sight."""

from collections.abc import Callable
from functools import partial
from weakref import WeakMethod

from psygnal import SignalInstance
from qtpy.QtCore import Qt
from qtpy.QtGui import QHideEvent, QShowEvent
from qtpy.QtWidgets import QScrollArea, QToolButton, QVBoxLayout, QWidget

from .parts import Link, disconnect_links, scrolling

SPACING = 4


class Panel(QWidget):
    """A column of widgets that listens to its signals only while it is in view, and catches up when it is shown."""

    def __init__(self) -> None:
        super().__init__()
        self._links: list[Link] = []
        self._is_listening = False
        self.destroyed.connect(partial(disconnect_links, self._links))
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(SPACING)

    def add(self, *widgets: QWidget, stretch: int = 0) -> None:
        for widget in widgets:
            self.column.addWidget(widget, stretch)

    def add_scrolling(self, *widgets: QWidget) -> QScrollArea:
        """Give the rest of the panel to widgets that may need more height than it has."""
        content = Panel()
        content.add(*widgets)
        content.column.addStretch()
        area = scrolling(content)
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # it would take Page Up and Page Down
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.add(area, stretch=1)
        return area

    def observe(self, refresh: Callable[[], None], *signals: SignalInstance) -> None:
        """Call the method `refresh` when the panel is shown, and whenever one of the signals fires while it is."""
        self._links += [(signal, WeakMethod(refresh)) for signal in signals]

    def showEvent(self, event: QShowEvent | None) -> None:
        if not self._is_listening:
            self._is_listening = True
            links = [(signal, refresh) for signal, method in self._links if (refresh := method())]
            for signal, refresh in links:
                signal.connect(refresh)
            for refresh in dict.fromkeys(refresh for _, refresh in links):
                refresh()
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._is_listening = False
        disconnect_links(self._links)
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
