"""The window that `histolex demo` opens."""

from collections.abc import Callable
from pathlib import Path

import napari
from qtpy.QtCore import QEventLoop, QTimer

from ..base.errors import HistolexError
from .tissue.workbench import PLUGIN, open_workbench
from .viewer.session import ViewerSession

LAPTOP_SCREEN = (1366, 768)


def start_demo(viewer: napari.Viewer) -> ViewerSession:
    """Open the sample and the workbench, and start training."""
    viewer.open_sample(PLUGIN, "colonic_glands")
    open_workbench(viewer)
    session = ViewerSession.of(viewer)
    session.training.train()
    return session


def show_demo() -> None:
    viewer = napari.Viewer(title="Histolex")
    start_demo(viewer)
    settle()
    viewer.fit_to_view()
    napari.run()


def overlay_sample(viewer: napari.Viewer) -> ViewerSession:
    """Start the demo, and wait until its overlay is drawn."""
    session = start_demo(viewer)
    settle(lambda: session.busy)
    if session.results.prediction is None:
        raise HistolexError(session.training.jobs.message or session.live.jobs.message)
    viewer.fit_to_view()
    settle()
    return session


def photograph_demo(path: Path) -> None:
    viewer = napari.Viewer(title="Histolex")
    try:
        viewer.window.resize(*LAPTOP_SCREEN)
        overlay_sample(viewer)
        viewer.screenshot(str(path), canvas_only=False, flash=False)
    finally:
        viewer.close()


def settle(busy: Callable[[], bool] = lambda: False) -> None:
    """Let Qt lay out and draw, and go on until the work is no longer `busy`."""
    loop, poll = QEventLoop(), QTimer()
    poll.timeout.connect(lambda: None if busy() else loop.quit())
    poll.start(200)
    loop.exec()
    poll.stop()
