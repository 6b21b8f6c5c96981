"""Everything that one window has open and running."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar, Protocol

import shapely
from psygnal import Signal
from shapely.geometry.base import BaseGeometry

from ..progress import Progress
from ..study.classes import IGNORE
from ..study.formats.region_files import REGION_SUFFIXES
from ..study.project.records import ImageEntry
from ..study.table import STUDY_FILE
from .analysis import Analysis
from .audits import Audits
from .batch import Batch
from .checks import Checks
from .encoders import Encoders
from .exchange import Exchange
from .inspector import Inspector
from .live import LiveUpdate
from .measurements import Measurements
from .overlay_view import OverlayView
from .place_queue import PlaceQueue
from .projects import Projects
from .results import Results
from .scheduler import Scheduler
from .shelf import Shelf
from .stain_preview import StainPreview
from .symptom_actions import SymptomSession
from .thumbnails import Thumbnails
from .tools import Move, Tool, Toolbox
from .training import Training
from .workspace import Workspace


class Asker(Protocol):
    """Shows places one at a time, and takes a class for each."""

    @property
    def selected(self) -> object: ...
    @property
    def can_undo(self) -> bool: ...
    def select(self, item: None) -> None: ...
    def answer(self, class_name: str) -> None: ...
    def undo(self) -> None: ...


class Session:
    """Docks and layers show its state and call its commands. All of that happens on the scheduler's owning thread."""

    #: The user has chosen a class or a tool, which is not yet in hand.
    about_to_draw = Signal()
    _is_warm: ClassVar[bool] = False

    def __init__(self, scheduler: Scheduler | None = None) -> None:
        self.scheduler = scheduler = scheduler or Scheduler()
        self.workspace = workspace = Workspace()
        self.results = results = Results(workspace)
        #: Reads and writes the files that the user asks for, in turn.
        self.files = scheduler.lane()
        self.analysis = Analysis(workspace, results, self.files)
        self.toolbox = Toolbox(workspace, self.analysis, scheduler.lane())
        self.view = OverlayView()
        self.training = Training(workspace, results, scheduler, self.files)
        self.encoders = Encoders(workspace, results, scheduler.lane())
        self.live = LiveUpdate(workspace, results, self.training, scheduler)
        self.queue = PlaceQueue(workspace, results, scheduler.lane())
        self.inspector = Inspector(workspace, results, self.training, self.view, scheduler.lane())
        self.exchange = Exchange(workspace, results, self.files)
        self.checks = Checks(workspace, results)
        self.audits = Audits(workspace, results, scheduler.lane())
        self.projects = Projects(workspace, results, self.checks, self.audits, scheduler)
        self.shelf = Shelf(workspace, self.projects.jobs)
        self.thumbnails = Thumbnails(scheduler.lane())
        self.batch = Batch(workspace, results, self.projects, scheduler.lane())
        self.measurements = Measurements(workspace, results, self.analysis, scheduler.lane(), self.files)
        self.stain_preview = StainPreview(workspace, results, self.view, scheduler)
        self.drawing, self.warming, self.commands = (scheduler.lane() for _ in range(3))
        #: The lanes whose progress is shown, the first that is busy at a time.
        self.lanes = [self.training.jobs, self.projects.jobs, self.files, self.batch.jobs, self.queue.jobs]
        self.lanes += [self.audits.jobs, self.inspector.jobs, self.live.jobs, self.measurements.jobs]
        self.lanes += [self.encoders.jobs, self.warming, self.commands]
        #: While one of these has a place selected, choosing a class answers it.
        self.askers: list[Asker] = [self.audits, self.queue]
        self.audits.selection_changed.connect(self._visit_point)
        self.queue.selection_changed.connect(self._visit_selected)
        self.toolbox.changed.connect(self._stop_asking_to_draw)
        self.analysis.changed.connect(self._show_outlines)

    @cached_property
    def symptoms(self) -> SymptomSession:
        return SymptomSession(self.scheduler)

    @property
    def busy(self) -> bool:
        """Whether a model or an overlay is on its way."""
        lanes = (self.training.jobs, self.files, self.projects.jobs, self.drawing)
        return any(lane.busy for lane in lanes) or self.live.updating

    @property
    def asker(self) -> Asker | None:
        return next((each for each in self.askers if each.selected), None)

    def choose_class(self, index: int) -> None:
        """Answer with the class at this place in the list or, if nothing is asked, draw with it."""
        if index >= len(classes := self.workspace.classes):
            return
        if asker := self.asker:
            asker.answer(classes[index].name)
        else:
            self.about_to_draw.emit()
            self.toolbox.set_outlining(False)
            self.workspace.choose_class(classes[index].name)
            self.toolbox.resume()

    def choose_ignore(self) -> None:
        if self.audits.selected:
            self.audits.answer(IGNORE)
            return
        self.workspace.choose_ignore()
        self.choose_class(list(self.workspace.colors).index(self.workspace.active_class))

    def choose_tool(self, tool: type[Tool]) -> None:
        if tool is not Move:
            self.about_to_draw.emit()
        self.toolbox.choose(tool)

    def undo(self) -> None:
        """Drop the shape being drawn or, if there is none, take back the last answer or the image's last edit."""
        if self.toolbox.draft:
            self.toolbox.drop()
        elif self.toolbox.outlining and not self.audits.can_undo:
            self.analysis.undo()
        elif asker := next((each for each in self.askers if each.can_undo), None):
            asker.undo()
        else:
            self.workspace.undo()

    def redo(self) -> None:
        (self.analysis if self.toolbox.outlining else self.workspace).redo()

    def escape(self) -> None:
        """Drop the shape being drawn, and leave any place that is asked about."""
        self.toolbox.drop()
        if asker := self.asker:
            asker.select(None)

    def step_image(self, offset: int) -> None:
        self.attempt(partial(self.workspace.step, offset))

    def take_files(self, paths: list[Path]) -> None:
        """Open a project, import regions or add images, as suits each of the files and folders that were dropped."""
        images = []
        for path in paths:
            if (project := path.parent if path.name == STUDY_FILE else path).joinpath(STUDY_FILE).is_file():
                self.projects.open(project)
            elif path.is_dir():
                self.shelf.add_folder(path)
            elif path.suffix.lower() in REGION_SUFFIXES:
                self.attempt(partial(self.exchange.import_regions, path))
            else:
                images.append(path)
        if images:
            self.shelf.add_files(images)

    def attempt(self, action: Callable[[], object]) -> None:
        """Do something brief that the user asked for, and show why if it fails."""
        self.commands.report("")
        self.commands.attempt(action)

    def visit(self, entry: ImageEntry, place: BaseGeometry) -> None:
        """Bring a place into view, and mark it."""
        if entry is not self.workspace.current:
            self.workspace.show(entry)
        self.view.mark(place)
        self.view.visited.emit(place)

    def visit_region(self, name: str) -> None:
        """Choose an analysis region and bring it into view. The empty name stands for the whole image."""
        self.analysis.choose(name)
        if region := self.analysis.chosen:
            self.view.frame(region.geometry)

    def visit_object(self, left: float, top: float, right: float, bottom: float) -> None:
        self.view.mark(box := shapely.box(left, top, right, bottom))
        self.view.frame(box)

    def _show_outlines(self) -> None:
        self.view.show_outlines(self.analysis.regions, self.analysis.chosen)

    def _visit_selected(self) -> None:
        self.audits.select(None)
        if item := self.queue.selected:
            self.toolbox.choose(Move)
            self.visit(item.entry, item.place.geometry)
        else:
            self.view.mark(None)

    def _visit_point(self) -> None:
        self.view.set_blind(bool(kept := self.audits.selected))
        if kept and kept.entry:
            if self.toolbox.tool is not Move:
                self.toolbox.choose(Move)
            self.visit(kept.entry, kept.point)
        else:
            self.view.mark(None)

    def _stop_asking_to_draw(self) -> None:
        if self.toolbox.tool is not Move and (asker := self.asker):
            asker.select(None)

    def warm_up(self) -> None:
        """Import the tissue engine and compile its kernels, so that the first training does not wait."""
        if not Session._is_warm:
            Session._is_warm = True
            self.warming.start("Getting ready", _warm_up)

    def close(self) -> None:
        """Save the last edit, stop all work, and let another window have the project."""
        self.scheduler.close()


def _warm_up(progress: Progress) -> None:
    from ..tissue import warm_up

    warm_up(progress)
