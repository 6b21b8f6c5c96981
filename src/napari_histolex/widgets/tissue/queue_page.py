"""The page of places that are most worth a look."""

from qtpy.QtGui import QHideEvent

from ...app.place_queue import QueueItem
from ..common.cards import Card, CardList
from ..common.parts import button, row
from ..viewer.session import ViewerSession
from .step import Page


class QueuePage(Page):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        queue = self._queue = session.queue
        self.search_button = button("Find places", "Look for doubtful places across the images.", queue.search)
        self.accept_button = button("Accept (A)", "Label the place as the model has it.", queue.accept)
        self.next_button = button("Next (N)", "Go to the next place that has no answer.", queue.next)
        self.done_button = button("Stop", "Leave the places, so that the classes draw again (Esc).", session.escape)
        self.places = CardList(lambda index: queue.items[index].thumbnail)
        self.places.chosen.connect(self._choose)
        self.add(row(self.search_button, self.accept_button, self.next_button, self.done_button))
        self.add(self.places, stretch=1)
        self.observe(self._show_places, queue.changed, self.workspace.classes_changed)
        self.observe(self._show_selection, queue.selection_changed, queue.jobs.changed, self.results.model_changed)

    def hideEvent(self, event: QHideEvent | None) -> None:
        if self._queue.selected and not (event and event.spontaneous()):
            self._queue.select(None)
        super().hideEvent(event)

    def _show_places(self) -> None:
        self.places.show_cards(list(map(self._card, self._queue.items)))
        self._show_selection()

    def _card(self, item: QueueItem) -> Card:
        place = item.place
        title = f"✓ {item.answer}" if item.answer else f"{place.predicted}? {place.probability:.0%}"
        color = self.workspace.colors.get(item.answer or place.predicted, "")
        return Card(title, f"{place.reason.capitalize()}, on {item.entry.source.name}", color)

    def _show_selection(self) -> None:
        items, selected = self._queue.items, self._queue.selected
        self.places.select(items.index(selected) if selected in items else None)
        for each in (self.accept_button, self.done_button):
            each.setEnabled(selected is not None)
        self.next_button.setEnabled(any(not item.answer for item in items))
        self.search_button.setEnabled(self.results.trained is not None and not self._queue.jobs.busy)

    def _choose(self, index: int) -> None:
        self._queue.select(self._queue.items[index])
