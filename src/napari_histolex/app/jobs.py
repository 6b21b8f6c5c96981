"""Slow work, off the interface thread, with progress and Cancel. It knows nothing of tissue."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic
from typing import Any, TypeVar

from psygnal import Signal
from qtpy.QtCore import QCoreApplication

from ..base.errors import HistolexError
from ..progress import Cancelled, Progress
from ..widgets.common.relay import post

Result = TypeVar("Result")
_REPORT_EVERY = 0.25  # seconds; each report repaints the window
logger = logging.getLogger(__name__)


class Jobs:
    """Runs one job at a time. Signals and `on_done` arrive on the interface thread, and only for the latest job.

    Its owner should outlive the docks, so that closing one does not lose a result.
    """

    #: `busy`, `fraction`, `message` or `failed` is new.
    changed = Signal()
    #: A curve's name and its next value.
    objective = Signal(str, float)

    def __init__(self) -> None:
        self.fraction, self.message, self.failed = 0.0, "", False
        #: That of the latest job.
        self.title = ""
        self._closed = False
        self._progress: Progress | None = None
        self._lanes: list[Jobs] = []
        # One thread, so that a cancelled job has let go of its memory before the next begins.
        self._thread = ThreadPoolExecutor(1, "histolex-job")
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return self._progress is not None

    def lane(self) -> Jobs:
        """Jobs that run beside these, and are closed with them."""
        self._lanes.append(Jobs())
        return self._lanes[-1]

    def start(self, title: str, work: Callable[[Progress], Result], on_done: Callable[[Result], object]) -> None:
        """Replace any running job with `work`. If it fails or is cancelled, `on_done` is never called."""
        if self._closed:
            return
        self.cancel()
        shown = 0.0

        def step(fraction: float, message: str) -> None:
            nonlocal shown
            if monotonic() - shown > _REPORT_EVERY:
                shown = monotonic()
                self.deliver(progress, self.report, message or title, fraction)

        def objective(curve: str, value: float) -> None:
            self.deliver(progress, self.objective.emit, curve, value)

        def run() -> Result:
            progress.check()
            return work(progress)

        progress = self._progress = Progress(step, objective)
        self.title = title
        self.report(title)
        self._thread.submit(run).add_done_callback(lambda done: self.deliver(progress, self._finish, done, on_done))

    def prepare(self, work: Callable[[], Result], on_done: Callable[[Result], object]) -> None:
        """Run brief work, such as an import, ahead of any job and without showing it."""
        self._thread.submit(work).add_done_callback(lambda done: post(lambda: on_done(done.result())))

    def cancel(self) -> None:
        """Takes effect at once: the job stops at its next check, and whatever it still reports is ignored."""
        if self._progress:
            self._progress.cancel()
            self._progress = None
            self.report("Cancelled.")

    def drop(self) -> None:
        """Cancel a job that is no longer wanted, and say nothing of it."""
        self.cancel()
        if self.message:
            self.report("")

    def report(self, message: str, fraction: float = 0.0, *, failed: bool = False) -> None:
        self.message, self.fraction, self.failed = message, fraction, failed
        self.changed.emit()

    def close(self) -> None:
        """Cancel, wait for the thread to end, and take no more work."""
        self.cancel()
        self._closed = True
        self._thread.shutdown()
        for lane in self._lanes:
            lane.close()

    def deliver(self, progress: Progress, function: Callable[..., object], *arguments: Any) -> None:
        """Call `function` on the interface thread, if the job of `progress` is still the latest."""
        post(self._call_if_latest, progress, function, *arguments)

    def _call_if_latest(self, progress: Progress, function: Callable[..., object], *arguments: Any) -> None:
        if progress is not self._progress:
            return
        try:
            function(*arguments)
        except Exception as error:  # a job's own error is raised here too, by `_finish`
            self.report(_explain(error), failed=not isinstance(error, Cancelled))

    def _finish(self, done: Future[Result], on_done: Callable[[Result], object]) -> None:
        self._progress = None
        result = done.result()
        self.report("")
        on_done(result)


def _explain(error: Exception) -> str:
    if isinstance(error, Cancelled):
        return "Cancelled."
    if isinstance(error, HistolexError | OSError):
        return str(error)
    logger.error("A background job failed", exc_info=error)
    return f"Something unexpected went wrong ({type(error).__name__}: {error}). The log has the details."
