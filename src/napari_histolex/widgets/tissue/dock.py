"""What the three tissue docks have in common."""

from functools import partial
from weakref import ref

from napari.components import ViewerModel
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QLabel, QOpenGLWidget, QPushButton, QSizePolicy, QWidget

from ..common.parts import Dock, JobBar, Question, button, chooser, row, show_text, text_label
from ..viewer.session import ViewerSession

NO_IMAGE = "Open an image (File > Open File), or try File > Open Sample > Histolex."


class TissueDock(Dock):
    """A dock on a viewer's session, with a line that says what to do next and a bar for the running job."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(session := ViewerSession.of(viewer))
        self.session, self.workspace, self.results = session, session.workspace, session.results
        self.projects = projects = session.projects
        self.hint, self.unsaved = text_label(), text_label()
        self.theirs_button = button(
            "Load its version",
            "Open the project again. Edits since then stay in a recovery copy.",
            projects.take_theirs,
        )
        self.ours_button = button("Keep mine", "Go on saving. The other version is kept as a copy.", projects.keep_ours)
        self.conflict = Question(self.theirs_button, self.ours_button)
        self.job_bar, self.file_bar = JobBar(session.training.jobs), JobBar(session.files)
        self.add(self.unsaved, self.conflict, self.file_bar)
        self.observe(self._show_unsaved, projects.changed)
        self.observe(self.job_bar.refresh, session.training.jobs.changed)
        self.observe(self.file_bar.refresh, session.files.changed)

    def showEvent(self, event: QShowEvent | None) -> None:
        if (window := self.window()) and (surface := window.findChild(QOpenGLWidget)):
            self.session.canvas.surface = ref(surface)
        self.session.scheduler.post(self.session.warm_up)  # the imports would slow the building of the docks
        super().showEvent(event)

    def make_train_button(self) -> QPushButton:
        tip = "Learn from the regions of every image, then overlay the current one."
        self.train_button = button("Train", tip, self.session.training.train)
        self.train_button.setStyleSheet("font-weight: bold; padding: 6px;")
        self.observe(self._enable_training, self.session.training.jobs.changed)
        return self.train_button

    def make_image_chooser(self) -> QWidget:
        self.image_chooser = chooser("The image to review. Page Down and Page Up step through them.")
        self.image_chooser.activated.connect(self._choose_image)
        self.observe(self._list_images, self.workspace.images_changed, self.workspace.current_changed)
        label = QLabel("Image")
        label.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        return row(label, self.image_chooser)

    def _show_unsaved(self) -> None:
        problem, is_question = self.projects.problem, self.projects.has_conflict
        self.conflict.ask(f"{problem} Until you choose, your edits go to a recovery copy." * is_question)
        text = f"Not saved: {problem} The earlier files are intact, and Histolex keeps trying."
        show_text(self.unsaved, text if problem and not is_question else "", error=True)

    def _enable_training(self) -> None:
        self.train_button.setEnabled(not self.session.training.jobs.busy)

    def _choose_image(self, index: int) -> None:
        self.projects.jobs.attempt(partial(self.workspace.show, self.workspace.images[index]))

    def _list_images(self) -> None:
        images, current = self.workspace.images, self.workspace.current
        self.image_chooser.clear()
        self.image_chooser.addItems([entry.source.name for entry in images])
        self.image_chooser.setCurrentIndex(images.index(current) if current in images else -1)
