"""One way to use every core: Python threads over kernels that release the GIL, each with a single-threaded BLAS.

Numba's own threading layers are avoided because the one that is always present aborts when two threads enter it.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  (loads the BLAS that Numba calls, so that the controller finds it)
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from ..progress import Progress

_thread = threading.local()
_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0
_controller = cache(ThreadpoolController)


@cache
def n_cores() -> int:
    """The cores that this process may use, within any container's quota."""
    return cpu_count()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread. OpenBLAS has one limit for the process, and MKL one for each thread."""
    if getattr(_thread, "is_limited", False):
        yield
        return
    with _shared_limit(), _limit():
        _thread.is_limited = True
        try:
            yield
        finally:
            _thread.is_limited = False


def _limit() -> AbstractContextManager[object]:
    return _controller().limit(limits=1, user_api="blas")


@contextmanager
def _shared_limit() -> Iterator[None]:
    """One limit from the first overlapping user's start to the last one's end.

    threadpoolctl lets only the thread that limited OpenBLAS lift the limit, so a thread of its own does both.
    """
    global _blas_users
    with _blas_lock:
        if _blas_users == 0:
            keeper = _blas_limit.enter_context(ThreadPoolExecutor(1, "histolex-blas"))
            held = ExitStack()
            _blas_limit.callback(keeper.submit, held.close)
            keeper.submit(lambda: held.enter_context(_limit())).result()
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.close()


def _mark_worker() -> None:
    _thread.is_worker = True


def parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    progress: Progress | None = None,
    *,
    in_turn: bool = False,
) -> list[Result]:
    """Apply `function` to each item on all cores, in order. A call from inside another runs on its caller's thread.

    `in_turn` takes one item at a time, which leaves the cores to the calls inside `function`.
    """
    items = list(items)
    progress = progress or Progress()

    def run(item: Item) -> Result:
        progress.check()
        with serial_blas():
            return function(item)

    with serial_blas(), ExitStack() as stack:
        if in_turn or len(items) < 2 or getattr(_thread, "is_worker", False):
            outcomes: Iterator[Result] = map(run, items)
        else:
            pool = ThreadPoolExecutor(n_cores(), "histolex", _mark_worker)
            stack.callback(pool.shutdown, cancel_futures=True)
            outcomes = pool.map(run, items)
        results = []
        try:
            for outcome in outcomes:
                results.append(outcome)
                progress.update(len(results) / len(items))
        except KeyboardInterrupt:
            progress.cancel()  # or the pool would wait for its threads to finish their items
            raise
        return results
