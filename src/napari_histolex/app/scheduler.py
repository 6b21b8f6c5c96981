"""All of a session's background work, with progress and Cancel. It knows nothing of tissue."""

import atexit
import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Thread, current_thread
from time import monotonic
from typing import Any
from weakref import WeakSet

from psygnal import Signal

from ..base.errors import HistolexError
from ..progress import Cancelled, Progress

_REPORT_EVERY = 0.25  # seconds; each report repaints the window
logger = logging.getLogger(__name__)


class Scheduler:
    """Runs work on threads, and hands what comes of it to the one thread that owns the state.

    That thread must call `run_posted` after each call of `wake`, which comes from any thread. Without an event loop,
    `settle` does so.
    """

    #: The lane of a job that failed. Its `message` says why.
    failed = Signal(object)

    def __init__(self, wake: Callable[[Callable[[], None]], object] = lambda _: None) -> None:
        self.closed = Event()
        self._wake = wake
        self._posted: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._threads: list[Thread] = []
        self._lanes: WeakSet[Jobs] = WeakSet()
        self._at_close: list[Callable[[], object]] = []
        atexit.register(self.close)

    @property
    def busy(self) -> bool:
        return any(lane.busy for lane in self._lanes) or not self._posted.empty()

    def lane(self) -> Jobs:
        """Jobs that take turns with each other, and run beside all others."""
        self._lanes.add(lane := Jobs(self))
        return lane

    def run[Result](self, work: Callable[[], Result], stop: Callable[[], object] | None = None) -> Future[Result]:
        """Start work that no lane shows. Closing calls `stop`, and waits for it."""
        future: Future[Result] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        # Python would wait for other threads before it calls `close`, which is what stops them.
        thread = Thread(target=run, name="histolex-job", daemon=True)
        self._threads = [*filter(Thread.is_alive, self._threads), thread]
        if stop:
            self._at_close.append(stop)
            future.add_done_callback(lambda _: self._at_close.remove(stop))
        thread.start()
        return future

    def post(self, function: Callable[..., object], *arguments: Any) -> None:
        """Have the owning thread call `function`, after whatever was posted before."""
        if not self.closed.is_set():
            self._posted.put(partial(function, *arguments))
            self._wake(self.run_posted)

    def run_posted(self, patience: float = 0) -> None:
        """Make the next posted call, if there is one within `patience` seconds."""
        try:
            function = self._posted.get(timeout=patience)
        except Empty:
            return
        function()

    def settle(self) -> None:
        while self.busy:
            self.run_posted(patience=1)

    def close(self) -> None:
        """Cancel every job, wait for every thread, and take no more work."""
        self.closed.set()
        for stop in list(self._at_close):
            stop()
        for thread in self._threads:
            if thread is not current_thread():
                thread.join()
        self._posted = SimpleQueue()
        for lane in self._lanes:
            lane.forget()
        atexit.unregister(self.close)


@dataclass(eq=False)
class _Job:
    title: str
    work: Callable[[Progress], Any]
    on_done: Callable[[Any], object]
    progress: Progress | None = None  # once it has begun


class Jobs:
    """A lane. Its signals and each `on_done` arrive on the owning thread, unless the job fails or is cancelled."""

    #: `busy`, `fraction`, `message` or `failed` is new.
    changed = Signal()
    #: A curve's name and its next value.
    objective = Signal(str, float)

    def __init__(self, scheduler: Scheduler) -> None:
        self.fraction, self.message, self.failed = 0.0, "", False
        self._scheduler = scheduler
        self._queue: deque[_Job] = deque()
        self._running: list[Future[Any]] = []
        #: What became of the earlier jobs of this queue, which a later one must not hide.
        self._earlier = "", False

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def start[Result](
        self, title: str, work: Callable[[Progress], Result], on_done: Callable[[Result], object] = lambda _: None
    ) -> None:
        """Do `work` in place of whatever is running or waiting."""
        self.forget()
        self.add(title, work, on_done)

    def add[Result](
        self, title: str, work: Callable[[Progress], Result], on_done: Callable[[Result], object] = lambda _: None
    ) -> None:
        """Do `work` after whatever is running or waiting."""
        if not self._scheduler.closed.is_set():
            self._queue.append(_Job(title, work, on_done))
            if len(self._queue) == 1:
                self._earlier = "", False
                self._begin(self._queue[0])

    def cancel(self) -> None:
        """Takes effect at once: the job stops at its next check, and whatever it still reports is ignored."""
        if self.busy:
            self.forget()
            self.report("Cancelled.")

    def drop(self) -> None:
        """Cancel what is no longer wanted, and say nothing of it."""
        self.forget()
        if self.message:
            self.report("")

    def forget(self) -> None:
        if self._queue and (progress := self._queue[0].progress):
            progress.cancel()
        self._queue.clear()
        self._earlier = "", False

    def report(self, message: str, *, failed: bool = False) -> None:
        earlier, had_failed = self._earlier
        self._show(f"{earlier} {message}".strip(), 0, failed or had_failed)

    def fail(self, error: BaseException) -> None:
        """Show and log what went wrong."""
        self.report(explained(error), failed=True)
        self._scheduler.failed.emit(self)

    def deliver(self, progress: Progress, function: Callable[..., object], *arguments: Any) -> None:
        """From a job: call `function` on the owning thread, unless the job of `progress` is cancelled first."""

        def call() -> None:
            if self._queue and self._queue[0].progress is progress:
                self.attempt(partial(function, *arguments))

        self._scheduler.post(call)

    def _show(self, message: str, fraction: float = 0, failed: bool = False) -> None:
        self.message, self.fraction, self.failed = message, fraction, failed
        self.changed.emit()

    def _begin(self, job: _Job) -> None:
        shown, before = 0.0, self._running

        def step(fraction: float, message: str) -> None:
            nonlocal shown
            if monotonic() - shown > _REPORT_EVERY:
                shown = monotonic()
                self.deliver(progress, self._show, message or job.title, fraction)

        def run() -> Any:
            wait(before)  # so that a cancelled job has let go of its memory
            before.clear()
            progress.check()
            return job.work(progress)

        progress = job.progress = Progress(step, lambda *point: self.deliver(progress, self.objective.emit, *point))
        future = self._scheduler.run(run, progress.cancel)
        self._running = [future]
        future.add_done_callback(partial(self._scheduler.post, self._finish, job))
        self._show(job.title)

    def _finish(self, job: _Job, done: Future[Any]) -> None:
        if done in self._running:
            self._running = []
        if job not in self._queue:
            if (error := done.exception()) and not isinstance(error, Cancelled):
                explained(error)
            return
        self._queue.popleft()
        self.report("")
        self.attempt(lambda: job.on_done(done.result()))
        self._earlier = "", False
        if self._queue and self._queue[0].progress is None:
            self._earlier = self.message, self.failed
            self._begin(self._queue[0])

    def attempt(self, action: Callable[[], object]) -> None:
        """Do something brief now, and show here if it fails."""
        try:
            action()
        except Cancelled:
            self.report("Cancelled.")
        except Exception as error:
            self.fail(error)


def explained(error: BaseException) -> str:
    """Log an error, and word it for the user."""
    if isinstance(error, HistolexError | OSError):
        logger.warning("%s", error)
        return str(error)
    logger.error("A background job failed", exc_info=error)
    return f"Something unexpected went wrong ({type(error).__name__}: {error}). The log has the details."
