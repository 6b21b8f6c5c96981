"""Everything that one window has open and running."""

from functools import cached_property
from typing import ClassVar

from ..progress import Progress
from .batch import Batch
from .exchange import Exchange
from .inspector import Inspector
from .live import LiveUpdate
from .overlay_view import OverlayView
from .place_queue import PlaceQueue
from .projects import Projects
from .results import Results
from .scheduler import Scheduler
from .shelf import Shelf
from .symptom_actions import SymptomSession
from .tools import Toolbox
from .training import Training
from .workspace import Workspace


class Session:
    """Docks and layers show its state and call its commands. All of that happens on the scheduler's owning thread."""

    _is_warm: ClassVar[bool] = False

    def __init__(self, scheduler: Scheduler | None = None) -> None:
        self.scheduler = scheduler = scheduler or Scheduler()
        self.workspace = workspace = Workspace()
        self.results = results = Results(workspace)
        #: Reads and writes the files that the user asks for, in turn.
        self.files = scheduler.lane()
        self.toolbox = Toolbox(workspace, scheduler.lane())
        self.view = OverlayView()
        self.training = Training(workspace, results, scheduler, self.files)
        self.live = LiveUpdate(workspace, results, self.training, scheduler)
        self.queue = PlaceQueue(workspace, results, scheduler.lane())
        self.inspector = Inspector(workspace, results, self.view, scheduler.lane())
        self.exchange = Exchange(workspace, results, self.files)
        self.projects = Projects(workspace, results, scheduler)
        self.shelf = Shelf(workspace, self.projects.jobs)
        self.batch = Batch(results, scheduler.lane())
        self.measuring = scheduler.lane()
        self._warming = scheduler.lane()

    @cached_property
    def symptoms(self) -> SymptomSession:
        return SymptomSession(self.scheduler)

    @property
    def busy(self) -> bool:
        """Whether a model or an overlay is on its way."""
        return self.training.jobs.busy or self.files.busy or self.projects.jobs.busy or self.live.updating

    def warm_up(self) -> None:
        """Import the tissue engine and compile its kernels, so that the first training does not wait."""
        if not Session._is_warm:
            Session._is_warm = True
            self._warming.start("Starting", _warm_up)

    def close(self) -> None:
        """Save the last edit, stop all work, and let another window have the project."""
        self.scheduler.close()


def _warm_up(progress: Progress) -> None:
    from ..tissue import warm_up

    warm_up()
