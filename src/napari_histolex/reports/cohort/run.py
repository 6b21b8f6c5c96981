"""A run over a cohort: what is left to do, where it is done, and what is written at the end."""

import hashlib
import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from importlib.metadata import version
from itertools import compress, filterfalse
from pathlib import Path
from tempfile import TemporaryDirectory

from ...base.errors import HistolexError
from ...base.files import PathLike, atomic_write, content_digest, existing_file
from ...base.parallel import n_cores, parallel_map
from ...progress import Progress
from ...sheets.spreadsheet import write_sheet
from ...study import read_image
from ...study.formats.levels import reading
from ...study.formats.slide_parts import companions
from ...tissue import TissueModel
from .cases import Case
from .cluster import Cluster
from .folder import PATIENTS, REPORT, SUMMARY, OutputFolder, output_name
from .report import render_report
from .summaries import Cohort, summarise
from .work import Failure, Outputs, Result, Task, classify

_SMALL_PIXELS = 8_000_000  # a larger image has tiles enough for every core


def predict_cohort(
    model: TissueModel,
    cases: Sequence[Case],
    folder: PathLike,
    *,
    microns_per_pixel: float | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Cohort:
    """Classify the cases that `folder` has no current result for, and write the summaries and the report.

    An image that cannot be classified has its cause under `error`, and does not stop the others.

    Parameters
    ----------
    microns_per_pixel
        Overrides what the files state, but not what a study table does.
    scheduler
        The address of a Dask scheduler. Without one, the work is done in this process on all cores.
    """
    if microns_per_pixel is not None and not 0 < microns_per_pixel < math.inf:
        raise HistolexError(f"The pixel size is {microns_per_pixel}; give a positive number of microns.")
    if cases and not any(os.path.lexists(case.path) for case in cases):  # a mistyped path must not cost the summaries
        existing_file(cases[0].path, "image or folder")
    progress, output, model_file = progress or Progress(), OutputFolder(Path(folder)), _file_bytes(model)
    output.check(cases)
    digest, names = hashlib.sha256(model_file).hexdigest(), [output_name(case.path) for case in cases]
    tasks: dict[str, Task] = {}
    results: dict[str, Result | Failure] = {}
    for index, (case, name) in enumerate(zip(cases, names, strict=True)):
        progress.update(0, f"Checking image {index + 1:,} of {len(cases):,}")
        try:
            tasks[name] = _task(case, name, digest, microns_per_pixel)
        except HistolexError as error:
            results[name] = Failure(str(error))

    def keep(task: Task, outcome: Outputs | Failure) -> None:
        if isinstance(outcome, Outputs):
            output.keep(task, outcome)
        results[task.name] = outcome.result if isinstance(outcome, Outputs) else outcome

    def report(part_of_next: float = 0.0) -> None:
        progress.update((len(results) + part_of_next) / len(cases), f"Done: {len(results):,} of {len(cases):,} images")

    with ExitStack() as stack:
        # The cluster comes first, so that a wrong address costs no earlier result.
        cluster = stack.enter_context(Cluster.at(scheduler, list(tasks.values()), progress)) if scheduler else None
        stack.enter_context(output.claimed())
        output.begin(set(names))
        reused = {name: result for name, task in tasks.items() if (result := output.finished(task))}
        for name in set(names).difference(reused):
            output.forget(name)
        results |= reused
        pending = [task for name, task in tasks.items() if name not in reused]
        if cluster:
            cluster.classify(model_file, pending, keep, report)
        else:
            _classify_here(model, pending, keep, report)
        progress.update(1, "Writing the summaries")
        outcomes = [results[name] for name in names]
        cohort = summarise(model, cases, names, outcomes, output.path, len(reused))
        with atomic_write(output.draft(REPORT)) as file:
            file.write(render_report(cohort, outcomes, model, digest).encode())
        write_sheet(cohort.patients, output.draft(PATIENTS))
        write_sheet(cohort.images, output.draft(SUMMARY))
        output.publish()
    return cohort


def _file_bytes(model: TissueModel) -> bytes:
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.histolex"))
        return path.read_bytes()


def _task(case: Case, name: str, model_digest: str, microns_per_pixel: float | None) -> Task:
    path = existing_file(case.path, "image").absolute()
    size, ignored = case.microns_per_pixel or microns_per_pixel, case.ignored()
    with reading(path):
        # A swapped file may have the same size and age, and a small edit may lie between what the digest reads.
        stamps = [(content_digest(file), file.stat().st_mtime_ns) for file in [path, *companions(path)]]
    shapes = [(region.class_name, region.geometry.wkb_hex) for region in ignored]
    causes = (version("napari-histolex"), model_digest, size and float(size), stamps, shapes)
    return Task(path, size, ignored, name, hashlib.sha256(repr(causes).encode()).hexdigest())


def _classify_here(
    model: TissueModel,
    tasks: Sequence[Task],
    keep: Callable[[Task, Outputs | Failure], None],
    report: Callable[[float], None],
) -> None:
    """Small images are spread over the cores one by one, and slides tile by tile."""
    by_image, by_tile = Progress(lambda *_: report(0)), Progress(lambda done, _: report(done))
    is_small = parallel_map(_is_small, [task.path for task in tasks], by_image, in_turn=True)
    small = list(compress(tasks, is_small)) if sum(is_small) >= n_cores() else []
    parallel_map(lambda task: keep(task, classify(model, task, by_image)), small, by_image)
    for task in filterfalse(set(small).__contains__, tasks):
        keep(task, classify(model, task, by_tile))


def _is_small(path: Path) -> bool:
    with suppress(HistolexError):  # its cause is given when it is classified
        return math.prod(read_image(path).shape[:2]) <= _SMALL_PIXELS
    return True
