"""Measuring a cohort, which is the project unless the user lists other images. The run goes on with no dock open."""

import hashlib
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psygnal import Signal

from ..base.errors import HistolexError
from ..base.files import atomic_write
from ..base.names import Spellings
from ..progress import Progress
from ..study.checksums import checksum
from ..study.table import ORIGINALS, STUDY_FILE, means_empty, pixel_size
from .projects import Projects
from .results import Results
from .scheduler import Jobs
from .workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

RESULTS_FOLDER = "results"
SUMMARY, PATIENTS, REGIONS, OBJECTS = "summary.csv", "patients.csv", "regions.csv", "objects.csv"
_ORIGIN_FILE = ".histolex.origin"
#: Of a table of objects, which may have millions.
MOST_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Measured:
    """The tables in a run's folder by their files' names, and what they were made from, where that is known."""

    folder: Path
    tables: dict[str, pd.DataFrame]
    origin: str
    notes: list[str] = field(default_factory=list)
    #: The study table's own columns, and the one that the report's charts are grouped by.
    own_columns: list[str] = field(default_factory=list)
    group_by: str = ""

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def figure_columns(self) -> list[str]:
        """The measurements' columns, of which the ratios are the first."""
        columns = dropwhile(lambda name: name in ("image", "class", "patient"), self.tables[SUMMARY])
        return list(takewhile(lambda name: name != "microns_per_pixel", columns))

    def groups(self) -> pd.DataFrame:
        """For each value of `group_by`, the medians over its patients or, unless every image has one, its images."""
        images, by = self.tables[SUMMARY], self.group_by
        unit = "patients" if PATIENTS in self.tables and images["patient"].notna().all() else "images"
        table = self.tables[PATIENTS] if unit == "patients" else images[images["unfamiliar"].eq(False)]
        table = table.dropna(subset="share set by hand")  # those without figures
        figures = table[[name for name in self.figure_columns if name in table]]
        spelt = Spellings()
        groups = figures.groupby(
            table[by].fillna("").map(lambda text: "(not given)" if means_empty(text) else spelt(text))
        )
        return groups.median().assign(**{unit: groups.size()})[[unit, *figures]].reset_index()


class Batch:
    #: `inputs` or `measured` is new.
    changed = Signal()

    def __init__(self, workspace: Workspace, results: Results, projects: Projects, jobs: Jobs) -> None:
        self._workspace, self._results, self._projects, self.jobs = workspace, results, projects, jobs
        #: Images, folders and study tables to measure in place of the project.
        self.inputs: list[Path] = []
        self.typed = dict.fromkeys(("output", "pixel size", "scheduler"), "")
        self.measured: Measured | None = None
        self.group_by = ""
        projects.opened.connect(self._recall)

    @property
    def needs_project(self) -> bool:
        """Whether a run waits for the work to be given a folder."""
        return not (self._projects.is_chosen or self.inputs)

    @property
    def is_stale(self) -> bool:
        """Whether the model, the images or anything else that the tables depend on has changed since."""
        return self.measured is not None and self.measured.origin != self._origin()

    def set_inputs(self, paths: Iterable[Path]) -> None:
        self.inputs = list(dict.fromkeys(paths))
        self.changed.emit()

    def run(self) -> None:
        self.jobs.attempt(self._start)

    def group(self, column: str) -> None:
        """Chart the report by a column. Results that are current are written again at once, as that is quick."""
        self.group_by = column
        if self.measured and not self.is_stale and not self.jobs.busy:
            self.run()

    def _start(self) -> None:
        projects, typed = self._projects, {name: text.strip() for name, text in self.typed.items()}
        project, trained = projects.folder if projects.is_chosen else None, self._results.trained
        if trained is None:
            raise HistolexError("There is no model yet. Label two classes and press Train, or load a model.")
        if not (inputs := self.inputs or ([project / STUDY_FILE] if project else [])):
            raise HistolexError("There is no project to measure. Save this work as one, or list other images.")
        if typed["output"]:
            folder = Path(typed["output"]).expanduser().absolute()
        elif project and not self.inputs:
            folder = project / RESULTS_FOLDER
        else:
            raise HistolexError("The results need a folder. Choose one under More options.")
        origin, is_project, column = self._origin(), not self.inputs, self.group_by

        def work(progress: Progress) -> tuple[Measured, str, bool]:
            from ..reports.cohort import find_cases, predict_cohort
            from ..reports.cohort.summaries import Layout

            while is_project and not projects.settled:  # the study table must have the last edit
                if projects.problem:
                    raise HistolexError(f"The project is not saved, so it cannot be measured. {projects.problem}")
                progress.check()
                time.sleep(0.02)
            cases, size = find_cases(inputs), pixel_size(typed["pixel size"])
            by = column * (column in ("class", *Layout(trained.model, cases).own.values()))  # it may be gone
            cohort = predict_cohort(
                trained.model,
                cases,
                folder,
                microns_per_pixel=size,
                scheduler=typed["scheduler"],
                group_by=by,
                progress=progress,
            )
            with atomic_write(folder / _ORIGIN_FILE) as file:
                file.write(f"{checksum(folder / SUMMARY, whole=True)} {origin} {by}".encode())
            measured = _read(folder, [*cohort.errors, *cohort.notes, *cohort.unfamiliar])
            return measured, f"{cohort.headline}.", bool(cohort.errors)

        def use(done: tuple[Measured, str, bool]) -> None:
            self._show(done[0])
            self.jobs.report(done[1], failed=done[2])

        self._show(None)
        self.jobs.start("Finding the images", work, use)

    def _origin(self) -> str:
        trained = self._results.trained
        images = [
            (
                each.source.checksum,
                each.source.microns_per_pixel,
                each.patient,
                each.label,
                each.annotation.digest(),
                each.analysis.digest(),
                each.cells and each.cells.identity,
                [(name, text) for name, text in each.notes.items() if text and name not in ORIGINALS],
            )
            for each in self._workspace.members
        ]
        model = trained.model if trained else None
        causes = (
            trained and trained.stamp,
            model and (model.classes, model.record.image_rule, model.record.claims, model.measuring),
        )
        return hashlib.blake2b(repr((causes, self.inputs or images)).encode(), digest_size=12).hexdigest()

    def _recall(self, project: Path) -> None:
        """Show the results that an opened project has."""
        self.jobs.drop()
        self.inputs, self.group_by = [], ""
        self._show(None)
        if ((folder := project / RESULTS_FOLDER) / SUMMARY).is_file():
            self.jobs.start("Reading the results", lambda _: _read(folder, []), self._show)

    def _show(self, measured: Measured | None) -> None:
        self.measured, self.group_by = measured, measured.group_by if measured else self.group_by
        self.changed.emit()


def _read(folder: Path, notes: list[str]) -> Measured:
    import pandas as pd

    def read(name: str, **options: Any) -> pd.DataFrame:
        try:
            return pd.read_csv(folder / name, keep_default_na=False, na_values=[""], **options)
        except ValueError:
            raise HistolexError(f"{folder / name} was changed and cannot be read. Measure the cohort again.") from None

    own = list(dropwhile(lambda name: name != "error", read(SUMMARY, nrows=0)))[1:]
    texts = dict.fromkeys(("image", "patient", "class", "region", *own), str)
    tables = {
        name: read(name, dtype=texts, nrows=MOST_ROWS if name == OBJECTS else None)
        for name in (SUMMARY, PATIENTS, REGIONS, OBJECTS)
        if (folder / name).is_file()
    }
    note = folder / _ORIGIN_FILE
    summary, origin, by, *_ = *(note.read_text("utf-8", "replace") if note.is_file() else "").split(" ", 2), "", ""
    if summary != checksum(folder / SUMMARY, whole=True):
        origin = by = ""
    return Measured(folder, tables, origin, notes, own, by)
