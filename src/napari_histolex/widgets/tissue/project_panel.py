"""The top of *Label regions*: the project, the work that can be recovered, and the images."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QMenu, QVBoxLayout, QWidget

from ...app.autosave import begun_at
from ...app.entries import ImageEntry
from ...app.projects import Projects
from ...study.formats.image_files import IMAGE_SUFFIXES
from ..common.parts import (
    JobBar,
    add_action,
    button,
    confirmed,
    file_filter,
    menu_button,
    plain_tip,
    row,
    show_text,
    text_label,
)
from ..viewer.session import Session
from .image_list import ImageList

_IMAGE_FILTER = file_filter("Images", IMAGE_SUFFIXES)


class ProjectPanel(QWidget):
    """`observe` is its dock's."""

    def __init__(self, projects: Projects, session: Session, observe: Callable[..., None]) -> None:
        super().__init__()
        self._projects, self._session = projects, session
        workspace = session.workspace

        self.status, self.offer = text_label(), text_label()
        self.open_button = button("Open…", "Open a project: a folder with a study.csv.", self._open)
        self.save_button = button("Save as…", "Choose a folder. Every edit is then saved there.", self._save_as)
        self.images_button = menu_button("Images", "Add, relink or remove images.", self._fill_images_menu)
        self.recover_button = button("Recover", "Open that work.", lambda: projects.open(projects.recoverable[0]))
        self.discard_button = button("Discard", "Delete that work.", self._discard)
        self.later_button = button("Later", "Keep it, and offer it again next time.", projects.postpone_recovery)
        self._answers = row(self.recover_button, self.discard_button, self.later_button)
        self.job_bar = JobBar(projects.jobs)
        self.images = ImageList(workspace, partial(projects.jobs.report, failed=True))
        self.images.clicked.connect(self._show_chosen)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        buttons = row(self.open_button, self.save_button, self.images_button)
        for widget in (self.offer, self._answers, buttons, self.status, self.job_bar, self.images):
            layout.addWidget(widget)
        observe(self._show_status, projects.changed)
        observe(self.job_bar.refresh, projects.jobs.changed)
        observe(self.images.refresh, workspace.images_changed, workspace.regions_changed)
        observe(self.images.follow_current, workspace.current_changed)

    def _show_status(self) -> None:
        projects, folder = self._projects, self._projects.folder
        if folder is None or projects.problem:
            status = ""
        elif projects.is_chosen:
            status = f"{folder.name}: {'saved' if projects.settled else 'saving…'}"
        else:
            status = "No project yet. A recovery copy is kept."
        show_text(self.status, status)
        self.status.setToolTip(plain_tip(str(folder or "")))
        offered = projects.recoverable[:1]
        show_text(self.offer, _offer(offered[0]) if offered else "", error=True)
        self._answers.setVisible(bool(offered))

    def _show_chosen(self) -> None:
        if (entry := self.images.chosen) and entry is not self._session.workspace.current:
            self._session.images.show(entry)

    def _fill_images_menu(self, menu: QMenu) -> None:
        entry = self.images.chosen
        add_action(menu, "Add files…", self._add_files)
        add_action(menu, "Add a folder…", partial(self._add_folder, by_class=False))
        add_action(menu, "Add folders named for their classes…", partial(self._add_folder, by_class=True))
        menu.addSeparator()
        missing = [each for each in (entry, *self._session.workspace.images) if each and each.source.missing]
        if missing:
            add_action(menu, f"Relink {missing[0].source.name}…", partial(self._relink, missing[0]))
        if entry:
            add_action(menu, f"Remove {entry.source.name} from the list", partial(self._remove, entry))

    def _with_folder(self, title: str, action: Callable[[Path], None]) -> None:
        if folder := QFileDialog.getExistingDirectory(self, title):
            action(Path(folder))

    def _open(self) -> None:
        self._with_folder("Open a project's folder", self._projects.open)

    def _save_as(self) -> None:
        self._with_folder("Choose a folder for the project", self._projects.save_as)

    def _add_folder(self, *, by_class: bool) -> None:
        title = "Choose the folder that holds a folder for each class" if by_class else "Add a folder of images"
        self._with_folder(title, partial(self._projects.add_folder, by_class=by_class))

    def _add_files(self) -> None:
        if paths := QFileDialog.getOpenFileNames(self, "Add images", "", _IMAGE_FILTER)[0]:
            self._projects.add_files([Path(path) for path in paths])

    def _relink(self, entry: ImageEntry) -> None:
        if path := QFileDialog.getOpenFileName(self, f"Find {entry.source.name}", "", _IMAGE_FILTER)[0]:
            self._projects.relink(entry, Path(path))

    def _remove(self, entry: ImageEntry) -> None:
        if not entry.is_labelled or confirmed(self, f"Remove {entry.source.name} and its labels from the study?"):
            self._projects.remove_image(entry)

    def _discard(self) -> None:
        folder = self._projects.recoverable[0]
        if confirmed(self, "Delete the recovered labels for good?"):
            self._projects.discard(folder)


def _offer(folder: Path) -> str:
    return f"Labels begun on {begun_at(folder):%d %b at %H:%M} were never saved to a project."
