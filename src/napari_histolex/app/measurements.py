"""The current image's figures, objects and cells. They come from the function that measures a cohort's images."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from psygnal import Signal

from ..base.errors import HistolexError
from ..base.words import counted
from ..progress import Progress
from ..study import Image, Region
from ..study.project.cells import CellFile
from ..study.project.records import ImageEntry, ImageSource
from .analysis import Analysis
from .exchange import current_entry
from .results import Results
from .scheduler import Jobs
from .workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from ..tissue import Cells, Measurement, Prediction

type Figures = dict[str, float]


class _Asked(NamedTuple):
    source: ImageSource
    prediction: Prediction
    regions: tuple[Region, ...]
    cells: CellFile | None
    cells_identity: str | None


@dataclass(frozen=True, eq=False)
class ImageFigures:
    """`figures` are under each region's name, and the whole image's under the empty one."""

    measurement: Measurement
    figures: dict[str, Figures]
    regions: pd.DataFrame
    cells: Cells | None
    #: Why the image's cells were left out.
    problem: str


class Measurements:
    """Nothing is measured until it is looked at. What failed or was cancelled waits for a change, or the next look."""

    #: `found` or `is_current` is new.
    changed = Signal()

    def __init__(self, workspace: Workspace, results: Results, analysis: Analysis, jobs: Jobs, files: Jobs) -> None:
        self._workspace, self._results, self._analysis = workspace, results, analysis
        self.jobs, self._files = jobs, files
        #: The current image's. They stay while newer ones are worked out.
        self.found: ImageFigures | None = None
        self._is_watched = False
        self._begun: _Asked | None = None
        self._done: _Asked | None = None
        self._read_cells = lru_cache(maxsize=1)(_read_cells)
        workspace.current_changed.connect(self._forget)
        for signal in (workspace.analysis_changed, workspace.regions_changed, workspace.images_changed):
            signal.connect(self._update)
        for signal in (results.model_changed, results.prediction_changed):
            signal.connect(self._update)

    @property
    def is_current(self) -> bool:
        return self._done is not None and self._done == self._wanted()

    def watch(self, is_watched: bool) -> None:
        self._is_watched = is_watched
        self._begun = self._begun if self.jobs.busy else self._done
        self._update()

    def _forget(self) -> None:
        self.jobs.drop()
        self.found = self._begun = self._done = None
        self._update()

    def _wanted(self) -> _Asked | None:
        entry, results = self._workspace.current, self._results
        if entry is None or results.prediction is None or results.lags_measuring or not results.is_overlaid(entry):
            return None
        cells = entry.cells
        return _Asked(
            entry.source, results.prediction, entry.analysis.regions, cells, cells.identity if cells else None
        )

    def _update(self) -> None:
        if self.found and self._done and self.is_current:
            self._analysis.set_found(self.found.measurement.outlines[len(self._done.regions) :])
        elif not self._is_watched:
            self._analysis.set_found(())
        if self._is_watched and (wanted := self._wanted()) and wanted != self._begun:
            self._begun = wanted
            self.jobs.start("Measuring", partial(self._measure, wanted), partial(self._use, wanted))
        self.changed.emit()

    def _measure(self, asked: _Asked, progress: Progress) -> ImageFigures:
        from ..tissue import measure_image

        settings, cells, problem = asked.prediction.measuring, None, ""
        image = asked.source.open() if settings.stain else None
        if asked.cells:
            grading = settings.model_dump_json(include={"cell_measurement", "cell_thresholds"}, exclude_defaults=True)
            try:
                cells = self._read_cells(asked.cells, asked.cells_identity, asked.source, grading)
            except HistolexError as error:
                problem = str(error)
        found = measure_image(asked.prediction, asked.regions, image=image, cells=cells, progress=progress)
        by_region = (regions := found.regions).set_index("region").to_dict("index")
        return ImageFigures(found, {"": found.summary, **by_region}, regions, cells, problem)

    def _use(self, asked: _Asked, found: ImageFigures) -> None:
        self.found, self._done = found, asked
        self._update()

    # Cells

    def take_cells(self, make: Callable[[Image], CellFile]) -> None:
        """Give the current image the cells that `make` gives on any thread, if they can be read and lie on it."""
        entry = current_entry(self._workspace)
        source = entry.source

        def read(_: Progress) -> tuple[CellFile, int]:
            file = make(source.open())
            return file, len(self._read_cells(file, file.identity, source, "{}"))

        def use(done: tuple[CellFile, int]) -> None:
            self._give(entry, done[0])
            self._files.report(f"Took in {counted(done[1], 'cell')}.")

        self._files.add("Reading the cells", read, use)

    def drop_cells(self) -> None:
        self._give(current_entry(self._workspace), None)

    def _give(self, entry: ImageEntry, cells: CellFile | None) -> None:
        entry.cells = cells
        self._workspace.note_analysis()


def _read_cells(file: CellFile, identity: str | None, source: ImageSource, grading: str) -> Cells:
    """`identity` is for the cache, which also needs the settings as text."""
    from ..tissue import MeasureSettings, read_cells

    with file.on_disk() as path:
        cells = read_cells(path, source.open(), MeasureSettings.model_validate_json(grading))
    cells.check_within(source.shape)
    return cells
