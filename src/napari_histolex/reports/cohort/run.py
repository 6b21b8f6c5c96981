"""A run over a cohort: what is left to do, where it is done, and what is written at the end."""

import hashlib
import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from importlib.metadata import version
from itertools import compress, filterfalse
from pathlib import Path
from tempfile import TemporaryDirectory

from ...base.errors import HistolexError
from ...base.files import PathLike, atomic_write, content_digest, existing_file
from ...base.parallel import n_cores, parallel_map
from ...progress import Progress
from ...sheets.spreadsheet import sheet_text, write_sheet
from ...study import read_analysis_regions, read_image
from ...study.formats.image_files import existing_image
from ...study.formats.levels import reading
from ...study.formats.scans import split_scan
from ...study.formats.slide_parts import files_of
from ...tissue import MeasureSettings, TissueModel, read_cells
from .cases import Case
from .charts import group_column
from .cluster import Cluster
from .folder import OBJECTS, PATIENTS, REGIONS, REPORT, SUMMARY, OutputFolder, output_name
from .report import render_report
from .summaries import LABELLED, Cohort, Layout
from .work import Failure, Job, Outputs, Result, Task, classify

_SMALL_PIXELS = 8_000_000  # a larger image has tiles enough for every core


def predict_cohort(
    model: TissueModel,
    cases: Sequence[Case],
    folder: PathLike,
    *,
    microns_per_pixel: float | None = None,
    scheduler: str | None = None,
    group_by: str | None = None,
    progress: Progress | None = None,
) -> Cohort:
    """Classify and measure the cases that `folder` has no current result for, and write the tables and the report.

    An image that cannot be classified has its cause under `error`, and does not stop the others.

    Parameters
    ----------
    model
        Its measuring settings are used; see `TissueModel.with_measuring`. Other settings classify nothing again.
    cases, folder
        What `find_cases` gives, and where the results go.
    microns_per_pixel
        Overrides what the files state, but not what a study table does.
    scheduler
        The address of a Dask scheduler. Without one, the work is done in this process on all cores.
    group_by
        The column of the study table by which the report charts the cohort.
    progress
        Reports and cancels.

    Examples
    --------
    >>> import numpy as np, PIL.Image
    >>> from napari_histolex.reports.cohort import Case
    >>> images, folder = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), np.uint8), getfixture("tmp_path")
    >>> PIL.Image.fromarray(images[0]).save(folder / "a.png")
    >>> predict_cohort(TissueModel.train(images, ["a", "b"]), [Case(folder / "a.png")], folder / "results").headline
    'Classified 1 of 1 images'
    """
    if microns_per_pixel is not None and not 0 < microns_per_pixel < math.inf:
        raise HistolexError(f"The pixel size is {microns_per_pixel}; give a positive number of microns.")
    if cases and not any(
        os.path.lexists(split_scan(case.path)[0]) for case in cases
    ):  # a mistyped path must not cost the summaries
        existing_file(cases[0].path, "image or folder")
    progress, output, model_file = progress or Progress(), OutputFolder(Path(folder)), _file_bytes(model)
    output.check(cases)
    layout, names, remeasured = Layout(model, cases), [output_name(case.path) for case in cases], set()
    group_by = group_column(group_by, list(layout.own.values())) if group_by else layout.own.get(LABELLED)
    # Ratios and pooling are worked out from each image's counts, which they do not change.
    causes = (
        _digest(_file_bytes(model.with_measuring(MeasureSettings()))),
        model.measuring.model_dump_json(exclude={"ratios", "pool_region"}),
    )
    tasks: dict[str, Task] = {}
    results: dict[str, Result | Failure] = {}
    for index, (case, name) in enumerate(zip(cases, names, strict=True)):
        progress.update(0, f"Checking image {index + 1:,} of {len(cases):,}")
        try:
            tasks[name] = _task(case, name, causes, microns_per_pixel)
        except HistolexError as error:
            results[name] = Failure(str(error))

    def keep(task: Task, outcome: Outputs | Failure) -> None:
        output.keep(task, outcome)
        results[task.name] = outcome.result if isinstance(outcome, Outputs) else Failure(outcome.message)
        if isinstance(outcome, Outputs) and not outcome.stored:
            remeasured.add(task.name)

    def report(part_of_next: float = 0.0) -> None:
        progress.update((len(results) + part_of_next) / len(cases), f"Done: {len(results):,} of {len(cases):,} images")

    with ExitStack() as stack:
        # The cluster comes first, so that a wrong address costs no earlier result.
        cluster = stack.enter_context(Cluster.at(scheduler, list(tasks.values()), progress)) if scheduler else None
        stack.enter_context(output.claimed())
        output.begin(set(names))
        reused = {name: result for name, task in tasks.items() if (result := output.finished(task))}
        output.forget(set(names).difference(reused), tasks.values())
        results |= reused
        pending = [task for name, task in tasks.items() if name not in reused]
        load = partial(_job, model=model, output=output)
        if cluster:
            cluster.classify(model_file, pending, load, keep, report)
        else:
            _classify_here(model, pending, load, keep, report)
        progress.update(1, "Writing the summaries")
        outcomes = [results[name] for name in names]
        cohort = layout.summarise(cases, names, outcomes, output.path, (len(reused), len(remeasured)))
        with atomic_write(output.draft(REPORT)) as file:
            file.write(render_report(cohort, outcomes, model, _digest(model_file), group_by).encode())
        for name, table in {PATIENTS: cohort.patients, REGIONS: cohort.regions, SUMMARY: cohort.images}.items():
            write_sheet(table, output.draft(name))
        _write_objects(cohort, output.draft(OBJECTS))
        output.publish()
    return cohort


def _file_bytes(model: TissueModel) -> bytes:
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.histolex"))
        return path.read_bytes()


def _task(case: Case, name: str, causes: tuple[str, str], microns_per_pixel: float | None) -> Task:
    """`causes` stand for how the model classifies, and for how it measures."""
    existing_image(case.path)
    path, size = case.path.absolute(), case.microns_per_pixel or microns_per_pixel
    shapes = [(region.class_name, region.geometry.wkb_hex) for region in case.ignored()]
    with reading(path):
        image = [*map(_stamp, files_of(path)), size and float(size)]
        others = [_stamp(existing_file(file, "file")) for file in case.files()]
    map_key = _digest(repr((version("napari-histolex"), causes[0], image, shapes)).encode())
    roles = [file is None for file in (case.regions, case.analysis, case.cells)]
    return Task(case, path, size, name, map_key, _digest(repr((map_key, causes[1], others, roles)).encode()))


def _stamp(file: Path) -> tuple[str, int]:
    """A swapped file may have the same size and age, and a small edit may lie between what the digest reads."""
    return content_digest(file), file.stat().st_mtime_ns


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _job(task: Task, model: TissueModel, output: OutputFolder) -> Job | Failure:
    """The task with its files read. That waits until its turn, since a cohort's cells would fill the memory."""
    case, settings = task.case, model.measuring
    try:
        image = read_image(task.path, microns_per_pixel=task.microns_per_pixel) if case.analysis or case.cells else None
        analysis = list(read_analysis_regions(case.analysis, image)) if case.analysis else []
        cells = read_cells(case.cells, image, settings) if case.cells and image else None
        labels = case.labels(model.classes if settings.as_painted else [])
        return Job(task.path, task.microns_per_pixel, labels, analysis, cells, output.stored(task))
    except HistolexError as error:
        return Failure(str(error))


def _classify_here(
    model: TissueModel,
    tasks: Sequence[Task],
    load: Callable[[Task], Job | Failure],
    keep: Callable[[Task, Outputs | Failure], None],
    report: Callable[[float], None],
) -> None:
    """Small images are spread over the cores one by one, and slides tile by tile."""

    def work(task: Task, progress: Progress) -> None:
        keep(task, job if isinstance(job := load(task), Failure) else classify(model, job, progress))

    by_image, by_tile = Progress(lambda *_: report(0)), Progress(lambda done, _: report(done))
    is_small = parallel_map(_is_small, [task.path for task in tasks], by_image, in_turn=True)
    small = list(compress(tasks, is_small)) if sum(is_small) >= n_cores() else []
    parallel_map(lambda task: work(task, by_image), small, by_image)
    for task in filterfalse(set(small).__contains__, tasks):
        work(task, by_tile)


def _write_objects(cohort: Cohort, path: Path) -> None:
    """An image at a time, so that memory does not grow with the cohort."""
    words = (cohort.images[["image", "patient", *cohort.own_columns]], cohort.regions["region"], cohort.patients[:0])
    is_ascii = all(part.to_csv().isascii() for part in words)
    with atomic_write(path) as file:
        file.write(sheet_text(cohort.no_objects).encode("ascii" if is_ascii else "utf-8-sig"))
        for table in cohort.objects_by_image():
            file.write(sheet_text(table, header=False).encode())


def _is_small(path: Path) -> bool:
    with suppress(HistolexError):  # its cause is given when it is classified
        return math.prod(read_image(path).shape[:2]) <= _SMALL_PIXELS
    return True
