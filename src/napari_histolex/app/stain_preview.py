"""Which pixels in view reach the stain's threshold."""

from functools import partial

import numpy as np

from ..progress import Progress
from ..study import Window
from .overlay_view import OverlayView
from .results import Results
from .scheduler import Scheduler
from .workspace import Workspace

_LEVELS_KEPT = 3


class StainPreview:
    """Densities are read in the background for what the canvas asks, so a new threshold shows at once."""

    def __init__(self, workspace: Workspace, results: Results, view: OverlayView, scheduler: Scheduler) -> None:
        self._workspace, self._results, self._view = workspace, results, view
        self._post, self.jobs = scheduler.post, scheduler.lane()
        self._threshold = 0.0
        self._subject: object = None
        self._densities: dict[int, tuple[Window, np.ndarray]] = {}
        self._asked: dict[int, Window] = {}

    def show(self, threshold: float | None) -> None:
        """None ends the preview."""
        self._threshold = threshold or 0
        if threshold or self._view.stained:
            self._view.show_stained(self._positive if threshold else None)

    def _positive(self, window: Window, step: int) -> np.ndarray:
        entry, trained, positive = self._workspace.current, self._results.trained, np.zeros(window.shape, bool)
        if entry is None or trained is None or not (stain := trained.model.measuring.stain):
            return positive
        if (subject := (entry.source, stain)) != self._subject:
            self._subject, self._densities, self._asked = subject, {}, {}
        known, density = self._densities.get(step, (Window(0, 0, 0, 0), np.empty((0, 0))))
        if min((both := known.overlap(window)).shape) > 0:
            positive[_within(both, window)] = density[_within(both, known)] >= self._threshold
        if both != window and self._asked.get(step) != window:
            self._asked[step] = window
            self._post(self._read, subject, step)
        return positive

    def _read(self, subject: tuple, step: int) -> None:
        def work(_: Progress) -> tuple[Window, np.ndarray] | None:
            from ..tissue import stain_density

            window = asked[step]  # the latest, as the view may have moved on while this waited
            if window == densities.get(step, (None,))[0]:
                return None
            return window, stain_density(subject[0].open(), subject[1], window, step)

        if subject == self._subject:
            asked, densities = self._asked, self._densities
            self.jobs.add("Reading the stain", work, partial(self._keep, densities, step))

    def _keep(self, densities: dict, step: int, read: tuple[Window, np.ndarray] | None) -> None:
        if read and densities is self._densities:
            densities.pop(step, None)
            densities[step] = read
            for old in list(densities)[:-_LEVELS_KEPT]:
                del densities[old]
                self._asked[old] = Window(0, 0, 0, 0)
            self.show(self._threshold)


def _within(part: Window, whole: Window) -> tuple[slice, slice]:
    return np.s_[part.top - whole.top : part.bottom - whole.top, part.left - whole.left : part.right - whole.left]
