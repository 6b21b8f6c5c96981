"""The top of *Label regions*: the project, the work that can be recovered, and the images."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QMenu, QVBoxLayout, QWidget

from ...app.recovery import begun_at
from ...study.formats.image_files import IMAGE_SUFFIXES
from ...study.project.records import ImageEntry
from ..common.parts import (
    JobBar,
    Question,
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
from ..viewer.session import ViewerSession
from .image_list import ImageList

_IMAGE_FILTER = file_filter("Images", IMAGE_SUFFIXES)


class ProjectPanel(QWidget):
    """`observe` is its dock's."""

    def __init__(self, session: ViewerSession, observe: Callable[..., None]) -> None:
        super().__init__()
        workspace, projects = session.workspace, session.projects
        self._projects, self._session, self._shelf = projects, session, session.shelf

        self.status = text_label()
        self.open_button = button("Open…", "Open a project: a folder with a study.csv.", self._open)
        self.save_button = button("Save as…", "Choose a folder. Every edit is then saved there.", self._save_as)
        self.images_button = menu_button("Images", "Add, relink or remove images.", self._fill_images_menu)
        self.recover_button = button("Recover", "Open that work.", lambda: projects.open(projects.recoverable[0]))
        self.discard_button = button("Discard", "Delete that work.", self._discard)
        self.later_button = button("Later", "Keep it, and offer it again next time.", projects.postpone_recovery)
        self.offer = Question(self.recover_button, self.discard_button, self.later_button)
        self.keep_button = button("Keep labels", "They suit the new picture.", partial(self._accept, keep_labels=True))
        self.drop_button = button("Start afresh", "Remove its labels.", partial(self._accept, keep_labels=False))
        self.find_button = button("Find original…", "Choose the file that was labelled.", self._relink_replaced)
        self.replaced = Question(self.keep_button, self.drop_button, self.find_button)
        self.job_bar = JobBar(projects.jobs)
        self.images = ImageList(workspace, partial(projects.jobs.report, failed=True))
        self.images.clicked.connect(self._show_chosen)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        buttons = row(self.open_button, self.save_button, self.images_button)
        for widget in (self.offer, self.replaced, buttons, self.status, self.job_bar, self.images):
            layout.addWidget(widget)
        observe(self._show_status, projects.changed)
        observe(self._show_replaced, workspace.images_changed)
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
        self.offer.ask(_offer(offered[0]) if offered else "")

    @property
    def _first_replaced(self) -> ImageEntry | None:
        return next((entry for entry in self._session.workspace.images if entry.replacement), None)

    def _show_replaced(self) -> None:
        entry = self._first_replaced
        self.replaced.ask(f"The file for {entry.source.name} is not the picture that was labelled." if entry else "")

    def _accept(self, *, keep_labels: bool) -> None:
        if entry := self._first_replaced:
            self._session.workspace.accept_replacement(entry, keep_labels=keep_labels)

    def _relink_replaced(self) -> None:
        if entry := self._first_replaced:
            self._relink(entry)

    def _show_chosen(self) -> None:
        if (entry := self.images.chosen) and entry is not self._session.workspace.current:
            self._projects.jobs.attempt(partial(self._session.workspace.show, entry))

    def _fill_images_menu(self, menu: QMenu) -> None:
        entry = self.images.chosen
        add_action(menu, "Add files…", self._add_files)
        add_action(menu, "Add a folder…", partial(self._add_folder, by_class=False))
        add_action(menu, "Add folders named for their classes…", partial(self._add_folder, by_class=True))
        menu.addSeparator()
        missing = [each for each in (entry, *self._session.workspace.images) if each and each.source.missing]
        if missing:
            add_action(menu, f"Relink {missing[0].source.name}…", partial(self._relink, missing[0]))
        if entry and entry.label and len(entry.annotation):
            text = "only in its regions" if entry.covers_rest else f"the rest of it as {entry.label} too"
            cover = partial(self._session.workspace.cover_rest, entry, not entry.covers_rest)
            add_action(menu, f"On this image, learn {text}", cover)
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
        self._with_folder(title, partial(self._shelf.add_folder, by_class=by_class))

    def _add_files(self) -> None:
        if paths := QFileDialog.getOpenFileNames(self, "Add images", "", _IMAGE_FILTER)[0]:
            self._shelf.add_files([Path(path) for path in paths])

    def _relink(self, entry: ImageEntry) -> None:
        if path := QFileDialog.getOpenFileName(self, f"Find {entry.source.name}", "", _IMAGE_FILTER)[0]:
            self._shelf.relink(entry, Path(path))

    def _remove(self, entry: ImageEntry) -> None:
        if not entry.is_labelled or confirmed(self, f"Remove {entry.source.name} and its labels from the study?"):
            workspace = self._session.workspace
            if entry is workspace.current:
                workspace.step(1)
            workspace.remove_image(entry)

    def _discard(self) -> None:
        folder = self._projects.recoverable[0]
        if confirmed(self, "Delete the recovered labels for good?"):
            self._projects.discard(folder)


def _offer(folder: Path) -> str:
    return f"Labels begun on {begun_at(folder):%d %b at %H:%M} were never saved to a project."
