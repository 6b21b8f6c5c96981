"""Progress reports and cancellation, for work that knows nothing of who is watching."""

from collections.abc import Callable
from copy import copy
from threading import Event


class Cancelled(Exception):
    """The user stopped the work."""


class Progress:
    """The link between a long job and its watcher.

    Both callbacks are called from worker threads. `cancel` may be called from any thread, and makes the job's next
    `update` or `check` raise `Cancelled`.

    Parameters
    ----------
    on_step
        Called with the share of the whole job that is done (0 to 1) and what is happening.
    on_objective
        Called with a curve's name and its next value while a dictionary is learned.

    Examples
    --------
    >>> progress = Progress(print)
    >>> progress.update(0.5, "Reading")
    0.5 Reading
    >>> progress.cancel()
    """

    def __init__(
        self,
        on_step: Callable[[float, str], object] | None = None,
        on_objective: Callable[[str, float], object] | None = None,
    ) -> None:
        self._on_step, self._on_objective = on_step, on_objective
        self._cancelled = Event()
        self._start, self._span, self._message = 0.0, 1.0, ""

    def cancel(self) -> None:
        """Stop the job at its next step."""
        self._cancelled.set()

    def check(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled

    def update(self, done: float, message: str | None = None) -> None:
        """Report the share of this part that is done."""
        self.check()
        if self._on_step:
            self._on_step(self._start + self._span * done, message or self._message)

    def objective(self, curve: str, value: float) -> None:
        if self._on_objective:
            self._on_objective(curve, value)

    def part(self, start: float, stop: float, message: str | None = None) -> Progress:
        """The stretch from `start` to `stop` of this part, which counts from 0 to 1 again."""
        part = copy(self)
        part._start, part._span = self._start + self._span * start, self._span * (stop - start)
        part._message = message or self._message
        return part

    def quiet(self) -> Progress:
        """A part that can be cancelled but reports nothing."""
        part = copy(self)
        part._on_step = part._on_objective = None
        return part

    def curves_only(self) -> Progress:
        """A part for one of several jobs that run at once, whose own shares would jump back and forth."""
        part = copy(self)
        part._on_step = None
        return part

    def recording(self, curves: dict[str, list[float]]) -> Progress:
        """This part, with its objectives also kept in `curves`."""

        def record(curve: str, value: float) -> None:
            curves.setdefault(curve, []).append(float(value))
            self.objective(curve, value)

        part = copy(self)
        part._on_objective = record
        return part
