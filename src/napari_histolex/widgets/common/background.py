"""Brief work that must not wait behind training, such as decoding the next image."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from .relay import post

Result = TypeVar("Result")
_threads = ThreadPoolExecutor(2, "histolex-brief")


def in_background[Result](work: Callable[..., Result], *arguments: Any) -> Future[Result]:
    return _threads.submit(work, *arguments)


def when_done[Result](future: Future[Result], on_done: Callable[[Future[Result]], object]) -> None:
    """Call `on_done` on the interface thread, unless the work is cancelled."""
    future.add_done_callback(lambda done: None if done.cancelled() else post(on_done, done))
