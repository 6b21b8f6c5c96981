"""The workbench's line of progress, and the questions and failures that float over its step."""

from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget

from ...app.recovery import begun_at
from ...study.formats.image_files import IMAGE_SUFFIXES
from ...study.project.records import ImageEntry
from ..common.activity import Activity, Answers, Notice
from ..common.parts import confirmed, file_filter
from ..viewer.session import ViewerSession
from .step import Page

IMAGE_FILTER = file_filter("Images", IMAGE_SUFFIXES)


def ask_for_file(page: Page, entry: ImageEntry) -> None:
    if path := QFileDialog.getOpenFileName(page, f"Find {entry.source.name}", "", IMAGE_FILTER)[0]:
        page.session.shelf.relink(entry, Path(path))


def ask_for_project_folder(page: Page) -> None:
    page.with_folder("Choose a folder for this project", page.session.projects.save_as)


class Notices(Page):
    """One notice at a time. The user's last action comes first, and then the labels that are most at risk."""

    def __init__(self, session: ViewerSession, over: QWidget) -> None:
        super().__init__(session)
        self.notice, self.activity = Notice(over), Activity(session.lanes)
        self._put_off: set[ImageEntry] = set()
        self.activity.noticed.connect(self._refresh)
        self.add(self.activity)
        self.observe(self._refresh, session.projects.changed, self.workspace.images_changed)

    def _refresh(self) -> None:
        if lane := self.activity.notice:
            self.notice.say(lane.message, [("Close", "Put this away.", self.activity.dismiss)], error=lane.failed)
        else:
            self.notice.say(*self._question(), error=True)

    def _question(self) -> tuple[str, Answers]:
        projects = self.session.projects
        if projects.has_conflict:
            return f"{projects.problem} Until you choose, your edits go to a recovery copy.", [
                (
                    "Load its version",
                    "Open the project again. Your edits stay in a recovery copy.",
                    projects.take_theirs,
                ),
                ("Keep mine", "Go on saving. The other version is kept as a copy.", projects.keep_ours),
            ]
        if projects.problem:
            return f"Not saved: {projects.problem} The earlier files are intact, and Histolex keeps trying.", [
                ("Save elsewhere…", "Move the project to another folder.", partial(ask_for_project_folder, self))
            ]
        if entry := self._replaced:
            return f"The file for {entry.source.name} is not the picture that was labelled.", [
                ("Keep labels", "They suit the new picture.", partial(self._accept, keep_labels=True)),
                ("Drop labels", "Start afresh on the new picture.", partial(self._accept, keep_labels=False)),
                ("Find it…", "Choose the file that was labelled.", self._find),
                ("Later", "Until then, the image is not used.", self._postpone),
            ]
        if projects.recoverable:
            begun = f"{begun_at(projects.recoverable[0]):%d %b at %H:%M}"
            return f"Labels begun on {begun} were never saved to a project.", [
                ("Recover", "Open that work.", lambda: projects.open(projects.recoverable[0])),
                ("Discard", "Delete that work.", self._discard),
                ("Later", "Keep it, and offer it again next time.", projects.postpone_recovery),
            ]
        return "", []

    @property
    def _replaced(self) -> ImageEntry | None:
        return next((each for each in self.workspace.images if each.replacement and each not in self._put_off), None)

    def _accept(self, *, keep_labels: bool) -> None:
        if entry := self._replaced:
            self.workspace.accept_replacement(entry, keep_labels=keep_labels)

    def _find(self) -> None:
        if entry := self._replaced:
            ask_for_file(self, entry)

    def _postpone(self) -> None:
        self._put_off |= {entry for entry in self.workspace.images if entry.replacement}
        self._refresh()

    def _discard(self) -> None:
        folder = self.session.projects.recoverable[0]
        if confirmed(self, "Delete the recovered labels for good?"):
            self.session.projects.discard(folder)
