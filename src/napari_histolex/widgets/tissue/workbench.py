"""The tissue workbench: its steps in the order of the work, above what every step needs."""

from functools import partial
from pathlib import Path
from typing import ClassVar
from weakref import ref

import napari
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence, QShowEvent
from qtpy.QtWidgets import QDockWidget, QLabel, QOpenGLWidget, QShortcut, QSizePolicy, QStackedWidget, QTabBar

from ...app.tools import Move
from ..common.parts import Dock
from ..viewer.session import ViewerSession
from .bars import ImageBar, ModelBar
from .class_list import ClassList
from .cohort_step import CohortStep
from .images_step import ImagesStep
from .label_step import LabelStep
from .measure_step import MeasureStep
from .notices import Notices
from .review_step import ReviewStep
from .step import Step
from .train_step import TrainStep

PLUGIN, TITLE = "napari-histolex", "Tissue workbench"
STEPS: tuple[type[Step], ...] = (ImagesStep, LabelStep, TrainStep, ReviewStep, MeasureStep, CohortStep)
_WIDTH = 372


class Workbench(Dock):
    """napari makes one for each name in the manifest. They show the same session, and the last shown hides the rest."""

    first_step: ClassVar[type[Step] | None] = None

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(session := ViewerSession.of(napari_viewer), width=_WIDTH, scrolls=False)
        self.session, self._steps = session, dict[type[Step], Step]()
        self._was_displaced = False
        self.tabs, self._pages = QTabBar(), QStackedWidget()
        self.tabs.setUsesScrollButtons(False)
        self.tabs.setDrawBase(False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.tabs.setStyleSheet("QTabBar::tab { padding: 5px 2px; }")
        for step in STEPS:
            self.tabs.addTab(step.title)
        self._pages.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.image_bar, self.classes = ImageBar(session), ClassList(session)
        self.model_bar = ModelBar(session, self.classes.editing)
        self.add(self.image_bar, self.tabs)
        self.add(self._pages, stretch=1)
        self.notices = Notices(session, self._pages)
        self.add(self.classes, self.model_bar, self.notices)
        self._column.setSpacing(3)
        self._column.setContentsMargins(4, 0, 4, 0)

        self.tabs.currentChanged.connect(self._turn)
        self.go_to(self.first_step or (LabelStep if session.workspace.current else ImagesStep))
        self.classes.chosen.connect(self._leave_the_list)
        self.take_drops(self._take_files)
        # napari passes keys on only from the canvas, and its list of layers keeps these two.
        for key, offset in {"PgDown": 1, "PgUp": -1}.items():
            QShortcut(QKeySequence(key), self).activated.connect(partial(session.step_image, offset))

    @property
    def step(self) -> Step:
        return self._steps[STEPS[self.tabs.currentIndex()]]

    def go_to[Kind: Step](self, kind: type[Kind]) -> Kind:
        self.tabs.setCurrentIndex(STEPS.index(kind))
        self._turn(STEPS.index(kind))
        step = self.step
        assert isinstance(step, kind)
        return step

    def _turn(self, index: int) -> None:
        if (kind := STEPS[index]) not in self._steps:
            self._steps[kind] = kind(self.session)
            self._pages.addWidget(self._steps[kind])
        self._pages.setCurrentWidget(self._steps[kind])
        self.notices.activity.dismiss()

    def _leave_the_list(self) -> None:
        if isinstance(self.step, ImagesStep | MeasureStep) and self.session.toolbox.tool is not Move:
            self.go_to(LabelStep)

    def _take_files(self, paths: list[Path]) -> None:
        session = self.session
        for model in [path for path in paths if path.suffix.lower() == ".histolex"]:
            session.training.load_model(model)
            paths.remove(model)
        if isinstance(self.step, CohortStep):
            self.step.add_inputs(paths)
        else:
            session.take_files(paths)

    def showEvent(self, event: QShowEvent | None) -> None:
        if (window := self.window()) and (surface := window.findChild(QOpenGLWidget)):
            self.session.canvas.surface = ref(surface)
            self.session.canvas.changed.emit()
        for other in _made_in(self.session.viewer):
            if other is not self and (dock := other.parentWidget()):
                other._was_displaced = True
                dock.hide()
        if self._was_displaced and self.first_step:
            self.go_to(self.first_step)
        self._was_displaced = False
        if isinstance(dock := self.parentWidget(), QDockWidget):  # napari titles it by the name that it was opened with
            dock.setWindowTitle(TITLE)
            if (bar := dock.titleBarWidget()) and (title := bar.findChild(QLabel)):
                title.setText(f"{TITLE} (Histolex)")
        self.session.scheduler.post(self.session.warm_up)  # the imports would slow the building of the dock
        super().showEvent(event)

    def on_close(self) -> None:
        self.session.toolbox.finish()
        self.session.toolbox.choose(Move)
        self.session.escape()


class AtLabel(Workbench):
    first_step = LabelStep


class AtTrain(Workbench):
    first_step = TrainStep


class AtReview(Workbench):
    first_step = ReviewStep


class AtCohort(Workbench):
    first_step = CohortStep


def _made_in(viewer: ViewerModel) -> list[Workbench]:
    docks = viewer.window.dock_widgets.values() if isinstance(viewer, napari.Viewer) else ()
    return [each for each in docks if isinstance(each, Workbench)]


def open_workbench(viewer: napari.Viewer) -> Workbench:
    """The viewer's workbench, opened if need be, and in front of the docks that share its place."""
    made = (each for each in _made_in(viewer) if not each._was_displaced)
    workbench = next(made, None) or viewer.window.add_plugin_dock_widget(PLUGIN, TITLE)[1]
    if dock := workbench.parentWidget():
        dock.show()
        dock.raise_()
    return workbench
