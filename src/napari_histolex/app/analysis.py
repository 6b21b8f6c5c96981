"""The current image's analysis regions: which one is chosen, and the commands that edit them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

import shapely
from psygnal import Signal
from shapely.geometry.base import BaseGeometry

from ..base.errors import HistolexError
from ..base.names import name_key
from ..base.words import counted
from ..progress import Progress
from ..study import Region, read_analysis_regions, write_regions
from ..study.placement import misplacement
from ..study.project.analysis import AnalysisRegions
from ..study.project.records import ImageEntry
from ..study.regions import areas_of
from .exchange import Export, current_entry
from .results import Results
from .scheduler import Jobs
from .scope import is_partial
from .workspace import Workspace


class Analysis:
    """The chosen `name` stays from one image to the next, so that each can be given a region of that name."""

    #: `regions`, `name` or `chosen` is new.
    changed = Signal()

    def __init__(self, workspace: Workspace, results: Results, jobs: Jobs) -> None:
        self._workspace, self._results, self._jobs = workspace, results, jobs
        #: Of the chosen region, or of the one that the next stroke will begin. Empty for the whole image.
        self.name = ""
        self._found: tuple[Region, ...] = ()
        workspace.current_changed.connect(self._turn)
        workspace.analysis_changed.connect(self.changed)
        workspace.replaced.connect(self._forget_name)

    @property
    def own(self) -> AnalysisRegions:
        """Those that the user has drawn, imported or made."""
        return self._workspace.current.analysis if self._workspace.current else AnalysisRegions()

    @property
    def regions(self) -> tuple[Region, ...]:
        """The user's own, then those that the measuring settings find. `class_name` is each one's name."""
        return (*self.own.regions, *self._found)

    @property
    def chosen(self) -> Region | None:
        """None stands for the whole image."""
        return next((each for each in self.regions if name_key(each.class_name) == name_key(self.name)), None)

    def choose(self, name: str) -> None:
        self.name = name
        self.changed.emit()

    def set_found(self, regions: Sequence[Region]) -> None:
        if tuple(regions) != self._found:
            self._found = tuple(regions)
            self.changed.emit()

    def _turn(self) -> None:
        self._found = ()
        self.changed.emit()

    def _forget_name(self) -> None:
        self.choose("")

    # Editing

    def begin(self) -> None:
        """Let the next stroke begin a new region."""
        names = (f"Region {number}" for number in count(1))
        self.choose(next(name for name in names if not self.own.named(name)))

    def brush(self, entry: ImageEntry, erases: bool) -> Callable[[BaseGeometry], None]:
        """What paints a shape onto the chosen region, whatever is chosen meanwhile."""
        if not erases and (not self.name or self.chosen in self._found):
            self.begin()
        return partial(self._paint, entry, self.name, erases)

    def _paint(self, entry: ImageEntry, name: str, erases: bool, shape: BaseGeometry) -> None:
        within = areas_of(areas_of(shape) & shapely.box(0, 0, *entry.source.shape[::-1]))
        entry.analysis.paint(name, within, erases=erases)
        self._workspace.note_analysis()

    def rename(self, name: str) -> None:
        """Rename the chosen region or, if it is yet to be drawn, name the next."""
        if name := " ".join(name.split()):
            if region := self.own.named(self.name):
                self.own.rename(region, name)
            self.name = name
        self._workspace.note_analysis()

    def delete(self) -> None:
        if region := self.own.named(self.name):
            self._edit(partial(self.own.remove, region))

    def clear(self) -> None:
        self._edit(self.own.clear)

    def undo(self) -> None:
        self._edit(self.own.undo)

    def redo(self) -> None:
        self._edit(self.own.redo)

    def _edit(self, action: Callable[[], object]) -> None:
        action()
        self._workspace.note_analysis()

    # From files and from the map

    def import_file(self, path: Path) -> None:
        """Add every area of a region file, whatever its class."""
        entry = current_entry(self._workspace)
        source = entry.source

        def read(_: Progress) -> tuple[list[Region], str]:
            found = read_analysis_regions(path, image := source.open())
            return found, misplacement(found, image) or ""

        self._jobs.add("Importing", read, lambda done: self._add(entry, f"from {path.name}", *done))

    def make(self, **asked: str) -> None:
        """Add the regions that these measuring settings would find, such as `find_regions="cores"`."""
        entry, prediction = current_entry(self._workspace), self._results.prediction
        if prediction is None or is_partial(prediction) or self._results.lags_measuring:
            raise HistolexError("Regions are made from the overlay of the whole image. Wait until it is there.")
        prediction = prediction.with_measuring(None, **{"find_regions": None, "margin_class": None} | asked)

        def find(progress: Progress) -> list[Region]:
            from ..tissue.measure.measurement import found_regions

            return found_regions(prediction, progress)

        self._jobs.add("Finding regions", find, partial(self._add, entry, "from the map"))

    def _add(self, entry: ImageEntry, whence: str, regions: list[Region], doubt: str = "") -> None:
        before = len(entry.analysis.regions)
        self._edit(partial(entry.analysis.add, regions))
        added = len(entry.analysis.regions) - before
        notice = f"Added {counted(added, 'analysis region')} {whence}. {doubt}"
        self._jobs.report(notice.strip(), failed=bool(doubt) or not added)

    def export(self) -> Export:
        source, regions = current_entry(self._workspace).source, [each for each in self.regions if each.geometry]
        return lambda path, _: write_regions(path, [], image=source.open(), analysis=regions)
