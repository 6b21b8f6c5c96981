"""The review dock's page of places to look at."""

from functools import partial

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QMenu, QVBoxLayout, QWidget

from ...app.place_queue import SURROUNDINGS, THUMBNAIL_SIDE, QueueItem
from ..common.parts import JobBar, button, plain_tip, row, show_text, swatch, text_label
from ..common.plots import icon_of, image_of
from ..viewer.session import ViewerSession


class QueuePage(QWidget):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__()
        self._queue, self._workspace = session.queue, session.workspace
        queue = self._queue
        self.search_button = button("Find places to check", "Look for doubtful places across the images.", queue.search)
        self.job_bar, self.note = JobBar(queue.jobs), text_label()
        self.places = QListWidget()
        self.places.setIconSize(QSize(THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        self.places.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the keys belong to the canvas
        self.places.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.places.itemClicked.connect(self._choose)
        self.accept_button = button("Accept", "Label the place as predicted (A).", queue.accept)
        self.relabel_button = button("Relabel", "Give the place another class (its number key).", self._offer_classes)
        self.next_button = button("Next", "Go to the next place (N).", queue.next)
        self.done_button = button(
            "Done", "Leave the queue, and give the number keys back.", partial(queue.select, None)
        )
        self.menu = QMenu(self)
        self._answers = row(self.accept_button, self.relabel_button, self.next_button, self.done_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 4, 2, 2)
        layout.setSpacing(4)
        for widget in (self.search_button, self.job_bar, self.note, self.places, self._answers):
            layout.addWidget(widget, int(widget is self.places))

    def show_job(self) -> None:
        self.job_bar.refresh()
        self.search_button.setVisible(not self._queue.jobs.busy)

    def show_places(self) -> None:
        items, scrolled = self._queue.items, self.places.verticalScrollBar()
        position = scrolled.value() if scrolled else 0
        self.places.clear()
        for item in items:
            place = item.place
            verdict = f"✓ {item.answer}" if item.answer else f"{place.predicted} {place.probability:.0%}"
            shown = QListWidgetItem(icon_of(_framed(item)), f"{verdict}\n{place.reason}\n{item.entry.source.name}")
            shown.setToolTip(plain_tip(item.entry.source.name))
            self.places.addItem(shown)
        if scrolled:
            scrolled.setValue(position)
        self.show_selection()

    def show_selection(self) -> None:
        items, selected = self._queue.items, self._queue.selected
        self.places.setCurrentRow(items.index(selected) if selected in items else -1)
        for each in (self.accept_button, self.relabel_button, self.done_button):
            each.setEnabled(selected is not None)
        left = sum(not item.answer for item in items)
        self.next_button.setEnabled(left > 0)
        if selected:
            note = f"{left} left. A accepts, 1 to 9 relabel, N skips."
        else:
            note = f"{self._queue.summary} {f'{left} of {len(items)} places left.' if items else ''}"
        show_text(self.note, note.strip())

    def _choose(self, shown: QListWidgetItem) -> None:
        self._queue.select(self._queue.items[self.places.row(shown)])

    def _offer_classes(self) -> None:
        self.menu.clear()
        for name, color in self._workspace.colors.items():
            self.menu.addAction(swatch(color), name.replace("&", "&&"), partial(self._queue.answer, name))
        self.menu.popup(self.relabel_button.mapToGlobal(self.relabel_button.rect().bottomLeft()))


def _framed(item: QueueItem) -> QPixmap:
    """The thumbnail, with the place itself in a frame."""
    pixmap, side = QPixmap.fromImage(image_of(item.thumbnail)), THUMBNAIL_SIDE // SURROUNDINGS
    corner = (THUMBNAIL_SIDE - side) // 2
    painter = QPainter(pixmap)
    for grown, color in enumerate(["white", "black"]):
        painter.setPen(QPen(QColor(color)))
        painter.drawRect(corner - grown, corner - grown, side + 2 * grown, side + 2 * grown)
    painter.end()
    return pixmap
