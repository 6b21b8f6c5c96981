import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication, QOpenGLWidget

from napari_histolex.widgets.demo import open_docks
from napari_histolex.widgets.viewer.session import ViewerSession

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
PATIENCE = 180_000  # ms; the kernels may have to be compiled, on a busy machine


class User:
    """Works a real window with Qt's mouse and key events."""

    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot = viewer, qtbot
        self.docks = open_docks(viewer)
        self.label, self.train, self.review = (dock.widget() for dock in self.docks)
        self.session = ViewerSession.of(viewer)
        self.workspace, self.projects = self.session.workspace, self.label.projects
        self.results = self.session.results
        self.canvas = self.label.window().findChild(QOpenGLWidget)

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
        next(action for action in menu.actions() if action.text().startswith(text)).trigger()

    def key(self, key):
        self.qtbot.keyClick(self.canvas, key)

    def open(self, pixels, **options):
        layer = self.viewer.add_image(pixels, **options)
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
        self.qtbot.mouseClick(button, LEFT)

    def choose_class(self, index):
        table = self.label.classes
        self.qtbot.mouseClick(table.viewport(), LEFT, pos=table.visualItemRect(table.item(index, 0)).center())


@pytest.fixture
def user(make_napari_viewer, qtbot):
    viewer = make_napari_viewer(show=True)
    viewer.window.resize(1366, 768)
    user = User(viewer, qtbot)
    yield user
    user.session.close()
    vars(user).clear()


@pytest.fixture
def tissue():
    """Purple speckle left of column 100, pink stripes right of it. No cell size divides its sides."""
    rng = np.random.default_rng(0)
    image = rng.normal((120, 70, 160), 25, (157, 211, 3))
    image[:, 100:] = rng.normal((215, 130, 170), 20, (157, 1, 3))
    return image.clip(0, 255).astype(np.uint8)
