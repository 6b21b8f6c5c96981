"""The places most worth a look across a workspace's images, and the user's answers to them."""

from dataclasses import dataclass, replace
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from psygnal import Signal

from ..base.errors import HistolexError
from ..base.words import counted
from ..progress import Progress
from ..study import Region
from ..study.project.records import ImageEntry, ImageSource
from .results import Results
from .scheduler import Jobs
from .scope import is_partial
from .thumbnails import place_picture
from .workspace import Workspace

if TYPE_CHECKING:
    from ..tissue import Place, Prediction, TissueModel

# One search stops at either limit, and the next goes on from there.
MOST_IMAGES, MOST_PIXELS = 40, 300_000_000


@dataclass(eq=False)
class QueueItem:
    entry: ImageEntry
    place: Place
    thumbnail: np.ndarray
    answer: str | None = None


class _Case(NamedTuple):
    entry: ImageEntry
    source: ImageSource
    regions: list[Region]
    prediction: Prediction | None


class PlaceQueue:
    #: `items` or an answer is new.
    changed = Signal()
    #: `selected` was set, perhaps to what it was.
    selection_changed = Signal()

    def __init__(self, workspace: Workspace, results: Results, jobs: Jobs) -> None:
        self._workspace, self._results, self.jobs = workspace, results, jobs
        self.items: list[QueueItem] = []
        self.selected: QueueItem | None = None
        self._resume_at = 0
        #: Each answered item, with its answer before that and the lessons after.
        self._answered: list[tuple[QueueItem, str | None, str]] = []
        workspace.images_changed.connect(self._drop_removed)
        workspace.current_changed.connect(self._release_if_left)

    def search(self) -> None:
        """Classify the current image and the next batch of the others, and queue their most doubtful places."""
        workspace, results, trained = self._workspace, self._results, self._results.trained
        if trained is None:
            return
        batch, resume_at = self._next_batch()
        cases = [
            _Case(
                each,
                each.source,
                each.annotation.regions(),
                results.prediction_of(each) if results.is_overlaid(each) else None,
            )
            for each in batch
        ]

        def use(found: tuple[list[QueueItem], list[str]]) -> None:
            (self.items, problems), self._resume_at = found, resume_at
            searched, total = len(batch) - len(problems), len(workspace.images)
            summary = f"Found {counted(len(self.items), 'place')} in {counted(searched, 'image')}."
            if len(batch) < total:
                summary += f" The next search goes on to others of the {total:,}."
            if any(is_partial(case.prediction) for case in cases):
                summary += " Of a partial overlay, only the classified part was searched."
            if problems:
                summary += f" Skipped {len(problems)}: {problems[0]}"
            self.jobs.report(summary)
            self.select(None)
            self._drop_removed()
            self.changed.emit()

        self.jobs.start("Searching", lambda progress: _search(trained.model, cases, progress), use)

    def select(self, item: QueueItem | None) -> None:
        self.selected = item
        self.selection_changed.emit()

    def next(self) -> None:
        """Select the next place that has no answer, going round."""
        start = self.items.index(self.selected) + 1 if self.selected else 0
        self.select(next((each for each in self.items[start:] + self.items[:start] if not each.answer), None))

    def accept(self) -> None:
        if self.selected:
            self.answer(self.selected.place.predicted)

    def answer(self, class_name: str) -> None:
        """Label the selected place, as a region like any other, and go to the next."""
        if (item := self.selected) is None:
            return
        if class_name not in self._workspace.colors:
            self.jobs.report(f"There is no longer a class {class_name}: choose one, or search again.", failed=True)
            return
        self._workspace.paint_on(item.entry, item.place.geometry, class_name)
        self._answered.append((item, item.answer, self._workspace.lessons))
        item.answer = class_name
        self.changed.emit()
        self.next()

    @property
    def can_undo(self) -> bool:
        """Whether the last edit of all was an answer."""
        item, _, lessons = self._answered[-1] if self._answered else (None, None, None)
        return item in self.items and lessons == self._workspace.lessons

    def undo(self) -> None:
        """Take back the last answer and return to its place, which may be on another image than the one in view."""
        item, before, _ = self._answered.pop()
        item.answer = before
        self._workspace.undo(item.entry)
        self.changed.emit()
        self.select(item)

    def _next_batch(self) -> tuple[list[ImageEntry], int]:
        images, current = self._workspace.images, self._workspace.current
        batch = [current] if current else []
        pixels, position = 0, self._resume_at
        for position in range(self._resume_at, self._resume_at + len(images)):
            if len(batch) >= MOST_IMAGES or pixels >= MOST_PIXELS:
                break
            if (entry := images[position % len(images)]) is not current:
                batch.append(entry)
                pixels += prod(entry.source.shape)
        return batch, position

    def _drop_removed(self) -> None:
        listed = {entry for entry in self._workspace.images if not entry.source.missing}
        if any(item.entry not in listed for item in self.items):
            self.items = [item for item in self.items if item.entry in listed]
            self.select(None)
            self.changed.emit()

    def _release_if_left(self) -> None:
        if self.selected and self._workspace.current not in (None, self.selected.entry):
            self.select(None)


def _search(model: TissueModel, cases: list[_Case], progress: Progress) -> tuple[list[QueueItem], list[str]]:
    """The queue, and what was wrong with each image that had to be skipped."""
    from ..tissue import review_queue

    usable, predicted, problems = [], [], []
    for index, case in enumerate(cases):
        progress.update(0.9 * index / len(cases), f"Searching image {index + 1} of {len(cases)}")
        try:
            # Without the store: these images would push out the features that live update needs.
            prediction = case.prediction or model.predict(case.source.open(), progress=progress.quiet())
        except (HistolexError, OSError) as error:
            problems.append(str(error))
        else:
            if is_partial(prediction):  # its cells may still be being filled in
                prediction = replace(prediction, probabilities=prediction.probabilities.copy())
            usable.append(case)
            predicted.append((prediction.without(case.regions), case.regions))
    places = review_queue(predicted)
    thumbnails: dict[Place, np.ndarray] = {}
    for index in sorted({place.case for place in places}):
        progress.update(0.9 + 0.1 * index / len(usable))
        image = usable[index].source.open()
        thumbnails |= {place: place_picture(image, place.geometry) for place in places if place.case == index}
    return [QueueItem(usable[place.case].entry, place, thumbnails[place]) for place in places], problems
