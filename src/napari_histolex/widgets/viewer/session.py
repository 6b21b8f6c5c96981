"""A session that belongs to a napari viewer. It outlives the docks, and closes with the window."""

import inspect
import weakref
from functools import cached_property

from napari.components import ViewerModel
from napari.utils.notifications import show_error
from qtpy.QtCore import QCoreApplication, QObject

from ...app.scheduler import Jobs, Scheduler
from ...app.session import Session
from ..common.parts import is_watched
from ..common.relay import post
from .canvas import Canvas
from .images import ImageLayers
from .keys import Keys
from .pointer import PointerLink
from .review_link import ReviewLink

_sessions: weakref.WeakValueDictionary[int, ViewerSession] = weakref.WeakValueDictionary()


class ViewerSession(Session):
    """Get it with `ViewerSession.of(viewer)`."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(Scheduler(post))
        self.viewer, self._has_window = viewer, False
        self.scheduler.failed.connect(_show_failure)
        weakref.finalize(self, self.scheduler.close)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.scheduler.close)

    @classmethod
    def of(cls, viewer: ViewerModel, *, layers: bool = True) -> ViewerSession:
        """Until one is asked for with `layers`, it leaves the viewer's images and keys alone."""
        # Each dock is given its own proxy of the viewer, whereas events carry the real layers.
        viewer = inspect.unwrap(viewer)
        session = _sessions.get(id(viewer))
        if session is None or session.scheduler.closed.is_set():
            session = _sessions[id(viewer)] = cls(viewer)
            # The viewer holds this closure, and so the session lives as long as the viewer and no longer.
            viewer.events.title.connect(lambda _: session)
        if layers:
            _ = session.canvas
        return session

    @property
    def busy(self) -> bool:
        return super().busy or ("canvas" in vars(self) and self.canvas.is_behind)

    @cached_property
    def images(self) -> ImageLayers:
        return ImageLayers(self.viewer, self.workspace, self.scheduler.lane())

    @cached_property
    def canvas(self) -> Canvas:
        viewer = self.viewer
        canvas = Canvas(viewer, self, self.images)
        self._pointer = PointerLink(viewer, self.toolbox, canvas)
        self.review_link = ReviewLink(viewer, self, canvas, self.images)
        self.keys = Keys(viewer, self, canvas)
        self.about_to_draw.connect(self.images.turn_to_selected)
        self.live.view_of = self.images.view_of
        self.live.delivered.connect(canvas.reveal_overlay)
        canvas.sync()
        return canvas

    def close_with(self, window: QObject) -> None:
        """A closed window's viewer can linger, and must not keep its threads or its project."""
        if not self._has_window:
            self._has_window, scheduler = True, self.scheduler
            window.destroyed.connect(lambda: scheduler.close())


def _show_failure(jobs: Jobs) -> None:
    if not is_watched(jobs):
        show_error(jobs.message)
