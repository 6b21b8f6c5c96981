import numpy as np
import pytest
import shapely
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QAction, QMouseEvent
from qtpy.QtWidgets import QApplication, QOpenGLWidget, QPushButton

from napari_histolex.widgets.common.panel import Fold
from napari_histolex.widgets.tissue.workbench import STEPS, open_workbench

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
PATIENCE = 180_000  # ms; the kernels may have to be compiled, on a busy machine


class User:
    """Works a real window with Qt's mouse and key events."""

    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot = viewer, qtbot
        self.bench = open_workbench(viewer)
        self.session = session = self.bench.session
        self.workspace, self.projects, self.results = session.workspace, session.projects, session.results
        self.canvas = self.bench.window().findChild(QOpenGLWidget)

    def step(self, title):
        """Click a step's tab, and give the step."""
        self.click_tab(self.bench.tabs, [step.title for step in STEPS].index(title))
        return self.bench.step

    def page(self, page):
        """Click the tab of one of the step's pages."""
        tabs = self.bench.step.pages
        self.click_tab(tabs.tabBar(), tabs.indexOf(page))
        return page

    def click_tab(self, bar, index):
        self.qtbot.mouseClick(bar, LEFT, pos=bar.tabRect(index).center())
        QApplication.processEvents()

    def click_row(self, view, row):
        view.scrollTo(index := view.model().index(row, 0))
        self.qtbot.mouseClick(view.viewport(), LEFT, pos=view.visualRect(index).center())

    @property
    def told(self):
        """What the notice and the line of progress say."""
        notices = self.bench.notices
        return notices.notice.message.text() + notices.activity.message.text()

    def answer(self, title):
        (button,) = (
            b for b in self.bench.notices.notice.findChildren(QPushButton) if b.text() == title and b.isVisible()
        )
        self.click(button)

    def train(self):
        self.click(self.bench.model_bar.train_button)
        self.settle()

    def type(self, field, text):
        self.qtbot.keyClicks(field, text)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)

    def unfold(self, widget):
        while not widget.isVisible():
            fold = widget
            while not isinstance(fold, Fold) or fold.heading.isChecked():
                fold = fold.parentWidget()
            self.click(fold.heading)
        return widget

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)

    def settle(self):
        self.until(lambda: not self.session.busy)
        self.qtbot.wait(30)

    def wait_saved(self):
        self.until(lambda: not self.projects.jobs.busy and self.projects.settled)
        self.settle()

    def choose(self, button, text):
        """Choose from a button's menu."""
        menu = button.menu()
        menu.aboutToShow.emit()
        next(action for action in menu.findChildren(QAction)[::-1] if action.text().startswith(text)).trigger()

    def key(self, key):
        self.qtbot.keyClick(self.canvas, key)

    def open(self, pixels, **options):
        """Add a layer, and work on it."""
        layer = self.viewer.add_image(pixels, **options)
        self.session.images.turn_to_selected()
        self.settle()
        self.viewer.fit_to_view()
        return layer

    def on_screen(self, layer, point):
        """The canvas's (x, y) of a layer's (row, column)."""
        camera = self.viewer.scene.camera
        down, across = (np.array(layer.data_to_world(point)[-2:]) - camera.center[-2:]) * camera.zoom
        return QPointF(self.canvas.width() / 2 + across, self.canvas.height() / 2 + down)

    def mouse(self, kind, at, button=LEFT, held=LEFT):
        event = QMouseEvent(kind, at, self.canvas.mapToGlobal(at), button, held, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(self.canvas, event)

    def drag(self, layer, *points, press=QEvent.Type.MouseButtonPress):
        first, *rest = (self.on_screen(layer, point) for point in points)
        self.mouse(press, first)
        for at in rest:
            self.mouse(QEvent.Type.MouseMove, at, NO_BUTTON)
            self.qtbot.wait(25)  # napari passes on only so many moves a second
        self.mouse(QEvent.Type.MouseButtonRelease, [first, *rest][-1], held=NO_BUTTON)

    def click(self, button):
        assert button.isVisible()
        assert button.isEnabled()
        self.qtbot.mouseClick(button, LEFT)

    def choose_class(self, index):
        self.click_row(self.bench.classes.names, index)


@pytest.fixture
def new_user(make_napari_viewer, qtbot):
    users = []

    def new_user():
        viewer = make_napari_viewer(show=True)
        viewer.window.resize(1366, 768)
        users.append(User(viewer, qtbot))
        QApplication.processEvents()
        return users[-1]

    yield new_user
    for user in users:
        user.session.close()
        vars(user).clear()


@pytest.fixture
def user(new_user):
    return new_user()


@pytest.fixture
def trained(user, tissue):
    """Trains on two strokes, and gives the image's layer."""
    image = user.open(tissue)
    user.workspace.paint(shapely.box(10, 10, 80, 80), "Tumour")
    user.workspace.paint(shapely.box(120, 10, 200, 60), "Stroma")

    def train(**options):
        user.workspace.options.update(options)
        user.train()
        return image

    return train


@pytest.fixture
def tissue():
    """Purple speckle left of column 100, pink stripes right of it. No cell size divides its sides."""
    rng = np.random.default_rng(0)
    image = rng.normal((120, 70, 160), 25, (157, 211, 3))
    image[:, 100:] = rng.normal((215, 130, 170), 20, (157, 1, 3))
    return image.clip(0, 255).astype(np.uint8)
