"""The work on each image, sent to a Dask cluster. Workers only read: their results come back to be written here."""

import os
import platform
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any

from ...base.errors import HistolexError
from ...progress import Progress
from ...study.formats.scans import split_scan
from ...tissue import TissueModel
from .work import Failure, Job, Outputs, Task, classify

CONNECT_SECONDS = 10.0
JOIN_SECONDS = 15.0  # for the first worker, which may just be starting
REPLACE_SECONDS = 120.0  # for which a run waits when it has lost every worker
_POLL_SECONDS = 0.5
_AHEAD = 2  # images that are sent for each of the cluster's threads
_RESUME = "and run again to resume."


@dataclass(frozen=True)
class Cluster:
    address: str
    client: Any

    @classmethod
    @contextmanager
    def at(cls, address: str, tasks: Sequence[Task], progress: Progress) -> Iterator[Cluster]:
        """A connection to a cluster whose workers can do these tasks."""
        progress.update(0, f"Connecting to {address}")
        with _connect(address) as client:
            cluster = cls(address, client)
            cluster._check_workers(tasks)
            yield cluster

    def classify(
        self,
        model_file: bytes,
        tasks: Sequence[Task],
        load: Callable[[Task], Job | Failure],
        keep: Callable[[Task, Outputs | Failure], None],
        report: Callable[[], None],
    ) -> None:
        """Dask gives the images of a lost worker to the others."""
        # Scattered data would be lost with the workers that hold it, whereas a task is run again.
        model, unsent, staffed = self._submit(bytes, model_file), list(reversed(tasks)), time.monotonic()
        waiting: dict[Any, Task] = {}
        done: SimpleQueue[Any] = SimpleQueue()
        while waiting or unsent:
            report()
            if unsent and len(waiting) < _AHEAD * max(self._threads(), 1):
                if isinstance(job := load(task := unsent.pop()), Failure):
                    keep(task, job)
                else:
                    waiting[future := self._submit(_classify, model, job)] = task
                    future.add_done_callback(done.put)
                continue
            try:
                future = done.get(timeout=_POLL_SECONDS)
            except Empty:
                if self._threads():
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > REPLACE_SECONDS:
                    raise HistolexError(
                        f"The cluster at {self.address} has lost its workers; start some, {_RESUME}"
                    ) from None
                continue
            if outcome := self._outcome(future, waiting[future]):
                keep(waiting.pop(future), outcome)
                future.release()
            else:
                future.add_done_callback(done.put)

    def _outcome(self, future: Any, task: Task) -> Outputs | Failure | None:
        """None where the result was lost with its worker, and is still being made again."""
        from distributed import KilledWorker

        try:
            return future.result(timeout=REPLACE_SECONDS)
        except TimeoutError:
            return None
        except KilledWorker:
            return Failure(f"The image {task.path} stopped every worker that tried it; give the workers more memory.")
        except Exception as error:
            raise self._broken(error) from error

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")  # a slide's cells, or its stored map
                return self.client.submit(function, *arguments, pure=False)
        except Exception as error:
            raise self._broken(error) from error

    def _threads(self) -> int:
        try:
            return sum(self.client.nthreads().values())
        except Exception as error:
            raise self._broken(error) from error

    def _broken(self, error: Exception) -> HistolexError:
        return HistolexError(
            f"The cluster at {self.address} failed ({type(error).__name__}); check that the scheduler is running and "
            f"that it and the workers have this version of Histolex, {_RESUME}"
        )

    def _check_workers(self, tasks: Sequence[Task]) -> None:
        with suppress(TimeoutError):
            self.client.wait_for_workers(1, timeout=JOIN_SECONDS)
        if not self._threads():
            raise HistolexError(f"The scheduler at {self.address} has no workers; start some with dask worker.")
        self._check_pythons()
        paths = [split_scan(task.path)[0] for task in tasks]
        try:
            answers = self.client.run(_view_of, paths, on_error="return")
        except Exception as error:
            raise self._broken(error) from error
        own_version, own_sizes = _view_of(paths)
        for worker, answer in answers.items():
            if isinstance(answer, OSError):  # it has died, and will be given no work
                continue
            if isinstance(answer, Exception) or answer[0] != own_version:
                raise HistolexError(f"The worker {worker} lacks napari-histolex {own_version}; install it there.")
            for path, here, there in zip(paths, own_sizes, answer[1], strict=True):
                if here != there:
                    raise HistolexError(
                        f"The worker {worker} cannot see the same file at {path}; "
                        "put the images on storage that every worker has under the same path."
                    )

    def _check_pythons(self) -> None:
        """Dask sends work as Python's bytecode, which only the same version can run."""
        try:
            versions = self.client.get_versions()
        except Exception as error:
            raise self._broken(error) from error
        machines = {"scheduler": versions["scheduler"]} | {f"worker {at}": v for at, v in versions["workers"].items()}
        own = ".".join(platform.python_version_tuple()[:2])
        for machine, stated in machines.items():
            if (theirs := ".".join(stated["host"]["python"].split(".")[:2])) != own:
                raise HistolexError(f"The {machine} runs Python {theirs} and this is {own}; use one version on both.")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise HistolexError("A cluster needs Dask's scheduler; add it with pip install distributed.") from None

    class TidyClient(Client):
        def start(self, **options: Any) -> None:
            try:
                super().start(**options)
            except BaseException:
                self.close()  # Dask does so only after an OSError, and a half-started client holds up the exit
                raise

    try:
        return TidyClient(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # each transport has errors of its own
        secure = address.startswith(("tls://", "wss://"))
        remedy = "name its certificates in Dask's configuration" if secure else "correct the address to tcp://HOST:PORT"
        raise HistolexError(f"No Dask scheduler answers at {address}; start one, or {remedy}.") from error


def _view_of(paths: Sequence[Path]) -> tuple[str, list[int | None]]:
    """This process's version of Histolex, and the size of each file as it sees it."""
    return version("napari-histolex"), [path.stat().st_size if os.access(path, os.R_OK) else None for path in paths]


def _classify(model_file: bytes, job: Job) -> Outputs | Failure:
    return classify(_loaded(model_file), job)


@lru_cache(maxsize=1)
def _loaded(model_file: bytes) -> TissueModel:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "model.histolex")).write_bytes(model_file)
        return TissueModel.load(path)
