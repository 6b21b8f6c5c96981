"""What the three tissue docks have in common."""

from weakref import ref

from napari.components import ViewerModel
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QLabel, QMainWindow, QOpenGLWidget, QPushButton, QSizePolicy, QWidget

from ...app.projects import Projects
from ..common.parts import Dock, JobBar, button, chooser, row, show_text, text_label
from ..viewer.session import Session

NO_IMAGE = "Open an image (File > Open File), or try File > Open Sample > Histolex."


class TissueDock(Dock):
    """A dock on a viewer's session, with a line that says what to do next and a bar for the running job."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.session = Session.of(viewer)
        self.workspace = self.session.workspace
        self.projects = Projects.of(viewer)
        self.hint, self.unsaved = text_label(), text_label()
        self.add(self.unsaved)
        self.observe(self._show_unsaved, self.projects.changed)
        self.job_bar = JobBar(self.session.jobs)
        self.observe(self.job_bar.refresh, self.session.jobs.changed)

    def showEvent(self, event: QShowEvent | None) -> None:
        if (window := self.window()) and (surface := window.findChild(QOpenGLWidget)):
            self.session.canvas.surface = ref(surface)
        if isinstance(window, QMainWindow):
            self.projects.close_with(window)
        super().showEvent(event)

    def make_train_button(self) -> QPushButton:
        tip = "Learn from the regions of every image, then overlay the current one."
        self.train_button = button("Train", tip, self.session.train)
        self.train_button.setStyleSheet("font-weight: bold; padding: 6px;")
        self.observe(self._enable_training, self.session.jobs.changed)
        return self.train_button

    def make_image_chooser(self) -> QWidget:
        self.image_chooser = chooser("The image to review. Page Down and Page Up step through them.")
        self.image_chooser.activated.connect(self._choose_image)
        self.observe(self._list_images, self.workspace.images_changed, self.workspace.current_changed)
        label = QLabel("Image")
        label.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        return row(label, self.image_chooser)

    def _show_unsaved(self) -> None:
        problem = self.projects.problem
        text = f"Not saved: {problem} The earlier files are intact, and Histolex keeps trying."
        show_text(self.unsaved, text if problem else "", error=True)

    def _enable_training(self) -> None:
        self.train_button.setEnabled(not self.session.jobs.busy)

    def _choose_image(self, index: int) -> None:
        self.session.images.show(self.workspace.images[index])

    def _list_images(self) -> None:
        images, current = self.workspace.images, self.workspace.current
        self.image_chooser.clear()
        self.image_chooser.addItems([entry.source.name for entry in images])
        self.image_chooser.setCurrentIndex(images.index(current) if current in images else -1)
