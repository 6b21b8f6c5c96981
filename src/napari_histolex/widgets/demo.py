"""The window that `histolex demo` opens."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import napari
from qtpy.QtCore import QEventLoop, QTimer

from ..app.batch import RESULTS_FOLDER
from ..app.recovery import data_folder
from ..base.errors import HistolexError
from ..study.sample_study import BED, RATIO, write_sample_study
from ..study.table import STUDY_FILE
from .tissue.measure_step import MeasureStep
from .tissue.workbench import PLUGIN, open_workbench
from .viewer.session import ViewerSession

LAPTOP_SCREEN = (1366, 768)


def start_demo(viewer: napari.Viewer) -> ViewerSession:
    """Open the sample study, which is kept with any edits for next time, and the symptom sample behind it."""
    if not ((folder := data_folder() / "sample study") / STUDY_FILE).is_file():
        folder.mkdir(parents=True, exist_ok=True)
        write_sample_study(folder)
    bench = open_workbench(viewer)
    session, symptoms = bench.session, viewer.window.add_plugin_dock_widget(PLUGIN, "Select symptoms", tabify=True)[1]
    open_workbench(viewer).go_to(MeasureStep)
    session.projects.open(folder)
    settle(lambda: session.projects.jobs.busy)
    if session.projects.folder == folder and session.results.trained is None:
        session.training.train()
        settle(lambda: session.training.jobs.busy)
    if session.results.trained and not (folder / RESULTS_FOLDER).exists():
        session.attempt(partial(session.results.set_measuring, ratios=[RATIO], pool_region=BED))
        session.batch.group_by = "grade"
        session.step_image(-1)  # which has no labels
        settle(lambda: session.busy)
        session.batch.run()
    if session.scheduler.closed.is_set():  # the user has closed the window meanwhile
        return session
    session.analysis.choose(BED)
    viewer.fit_to_view()
    symptoms.session.open_sample()
    return session


def show_demo() -> None:
    QTimer.singleShot(0, partial(start_demo, napari.Viewer(title="Histolex")))
    napari.run()


def photograph_demo(path: Path) -> None:
    viewer = napari.Viewer(title="Histolex")
    try:
        viewer.window.resize(*LAPTOP_SCREEN)
        session = start_demo(viewer)
        settle(lambda: session.busy or session.measurements.jobs.busy or session.batch.jobs.busy)
        if session.results.prediction is None:
            raise HistolexError(" ".join(lane.message for lane in session.lanes if lane.failed))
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
