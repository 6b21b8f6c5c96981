"""Keeps one viewer's work in a project folder, or until it has one in a recovery folder."""

import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from napari.components import ViewerModel
from psygnal import Signal
from qtpy.QtCore import QObject

from ..base.errors import HistolexError
from ..progress import Progress
from ..study import read_image
from ..study.annotation import Annotation
from ..study.project.folder import MODEL_FILE, STUDY_FILE, ImageRecord, ProjectFolder, Snapshot
from ..study.project.images import find_moved, images_under
from ..widgets.common.relay import post
from ..widgets.viewer.per_viewer import PerViewer
from ..widgets.viewer.pointer import bind_labelling_keys
from ..widgets.viewer.session import Session
from .autosave import Autosaver, discard_recovery, new_recovery_folder, recoverable, recovery_root
from .entries import ImageEntry, ImageSource
from .jobs import Jobs

if TYPE_CHECKING:
    from ..tissue import TissueModel

_Opened = tuple[dict[Path, ImageSource], list[str]]


class Projects(PerViewer):
    """Get it with `Projects.of(viewer)`. Its jobs are its own, so that training never cancels one."""

    #: `folder`, `problem`, `settled` or `recoverable` is new.
    changed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        self._session = Session.of(viewer)
        self._workspace = workspace = self._session.workspace
        self.jobs = Jobs()
        #: Where the work is being saved.
        self.folder: Path | None = None
        self.recoverable = recoverable()
        self._saver: Autosaver | None = None
        self._renames: list[tuple[str, str]] = []
        self._paused = self._has_window = False
        #: The model that was read from the folder, and need not be written there.
        self._stored_model: TissueModel | None = None

        workspace.class_renamed.connect(self._note_rename)
        workspace.model_changed.connect(self._save)
        for signal in (workspace.classes_changed, workspace.images_changed, workspace.regions_changed):
            signal.connect(self._save)
        self._session.images.failed.connect(self._report_failure)
        self._session.toolbox.failed.connect(self._report_failure)
        bind_labelling_keys(viewer, self._session.toolbox, self._session.images.step)
        self._save()

    @property
    def is_chosen(self) -> bool:
        """Whether the user has given the work a folder."""
        return self.folder is not None and self.folder.parent != recovery_root()

    @property
    def problem(self) -> str:
        return self._saver.problem if self._saver else ""

    @property
    def settled(self) -> bool:
        return self._saver is None or self._saver.settled

    def close(self) -> None:
        """Finish saving, and let another window have the folder."""
        self._paused = True
        if self._saver:
            self._saver.close()

    def close_with(self, window: QObject) -> None:
        """A closed window's viewer can linger, and must not keep its project from the next."""
        if not self._has_window:
            self._has_window, this = True, weakref.ref(self)
            window.destroyed.connect(lambda: alive.close() if (alive := this()) else None)

    # Folders

    def open(self, folder: Path) -> None:
        folder = folder.resolve()
        if folder == self.folder:
            return

        def work(progress: Progress) -> tuple[ProjectFolder, Snapshot]:
            if not (folder / STUDY_FILE).is_file():
                raise HistolexError(f"{folder} has no {STUDY_FILE}. To start a project there, use Save as.")
            project = ProjectFolder(folder)
            try:
                return project, project.read(progress, in_memory=folder.parent == recovery_root())
            except BaseException:
                project.close()
                raise

        self.jobs.start("Opening", work, lambda opened: self._take_up(*opened))

    def _take_up(self, project: ProjectFolder, snapshot: Snapshot) -> None:
        session, workspace = self._session, self._workspace
        session.toolbox.finish()
        if self.problem:
            project.close()
            raise HistolexError("The present work is not saved yet. Free some space or use Save as, then open again.")
        session.jobs.cancel()
        if self._saver:
            self._saver.close(wait=False)
        # Nothing but its layer holds an unlabelled array, so that stays in the viewer.
        arrays = [each for each in workspace.images if not (each.path or each.is_labelled or each.patient)]
        self._paused = True
        try:
            workspace.replace_contents(
                snapshot.classes, [*map(_entry, snapshot.images), *filter(session.images.is_open, arrays)]
            )
            session.images.step(1)  # first, so that it can reuse a layer
            session.images.close_dropped()
        finally:
            self._renames, self._paused = [], False
            self._save_into(project.folder, lambda: project)
        if missing := sum(entry.source.missing for entry in workspace.images):
            self.jobs.report(f"Missing or unreadable images: {missing:,}. Choose Relink under Images.", failed=True)
        if (project.folder / MODEL_FILE).is_file():
            session.reopen_model(project.folder / MODEL_FILE, self._note_stored)

    def save_as(self, folder: Path) -> None:
        """Make `folder` the project. A recovery folder is deleted once all of its work is there."""
        try:
            if taken := [name for name in (STUDY_FILE, MODEL_FILE) if (folder / name).exists()]:
                raise HistolexError(f"{folder} already has a {taken[0]}. Open it, or choose another folder.")
            project = ProjectFolder(folder)
        except HistolexError as error:
            self._report_failure(str(error))
            return
        self.jobs.report("")
        before = self._saver
        if before:
            before.close(wait=False, superseded=True)
        tidy = partial(_drop_recovery, before, self.folder) if before and self.folder and not self.is_chosen else None
        self._renames, self._stored_model = [], None
        self._save_into(project.folder, lambda: project, tidy)

    def discard(self, folder: Path) -> None:
        self.jobs.start("Deleting", lambda _: discard_recovery(folder), lambda _: self.list_recoverable())

    def postpone_recovery(self) -> None:
        self.recoverable = self.recoverable[1:]
        self.changed.emit()

    def list_recoverable(self) -> None:
        self.recoverable = [folder for folder in recoverable() if folder != self.folder]
        self.changed.emit()

    # Saving

    def _save_into(
        self, folder: Path, open_folder: Callable[[], ProjectFolder], then: Callable[[], object] | None = None
    ) -> None:
        self.folder, self._saver = folder, Autosaver(open_folder)
        self._workspace.keeps_images = self.is_chosen
        self.recoverable = [each for each in self.recoverable if each != folder]
        weakref.finalize(self, self._saver.close, wait=False)
        self._saver.changed.connect(self._on_saver_changed)
        self._saver.submit(self._snapshot(), then)
        self.changed.emit()

    def _save(self) -> None:
        if self._paused:
            return
        if self._saver:
            self._saver.submit(self._snapshot())
            self.changed.emit()
        elif self._workspace.has_own_work:
            folder = new_recovery_folder()
            self._save_into(folder, partial(ProjectFolder, folder))

    def _snapshot(self) -> Snapshot:
        workspace, trained = self._workspace, self._workspace.trained
        model = trained.model if trained and trained.model is not self._stored_model else None
        return Snapshot(list(workspace.classes), list(map(_record, workspace.images)), model, list(self._renames))

    def _note_rename(self, old: str, new: str) -> None:
        self._renames.append((old, new))

    def _note_stored(self, model: TissueModel) -> None:
        self._stored_model = model

    def _on_saver_changed(self) -> None:
        post(self.changed.emit)

    def _report_failure(self, message: str) -> None:
        self.jobs.report(message, failed=True)

    # Images

    def add_files(self, paths: list[Path]) -> None:
        self._add(lambda: dict.fromkeys(paths))

    def add_folder(self, folder: Path, *, by_class: bool = False) -> None:
        """Add every image under `folder`. With `by_class`, each is labelled for the subfolder that it is in."""

        def find() -> dict[Path, str | None]:
            parts = {path: path.relative_to(folder).parts for path in images_under(folder)}
            return {path: names[0] if by_class and len(names) > 1 else None for path, names in parts.items()}

        self._add(find)

    def _add(self, find: Callable[[], Mapping[Path, str | None]]) -> None:
        def work(progress: Progress) -> tuple[list[ImageEntry], list[str]]:
            labels = {path.resolve(): label for path, label in find().items()}
            if not labels:
                raise HistolexError("There are no images there; choose PNG, JPEG, TIFF or slide files.")
            sources, problems = _open_all(list(labels), progress)
            entries = [
                ImageEntry(each, Annotation(each.shape), label=labels[path], path=path)
                for path, each in sources.items()
            ]
            return entries, problems

        def add(found: tuple[list[ImageEntry], list[str]]) -> None:
            listed = {entry.path for entry in self._workspace.images}
            new = [entry for entry in found[0] if entry.path not in listed]
            self._workspace.add_entries(new)
            if new and self._workspace.current is None:
                self._session.images.show(new[0])
            self._report(f"Images added: {len(new):,}.", found[1])

        self.jobs.start("Adding", work, add)

    def relink(self, entry: ImageEntry, path: Path) -> None:
        """Give a missing image this file, and look beside it for the others."""
        missing = {each: each.path for each in self._workspace.images if each.source.missing and each.path}

        def work(progress: Progress) -> tuple[dict[ImageEntry, Path], _Opened]:
            moved = find_moved(missing.values(), path.parent)
            new = {each: moved[old] for each, old in missing.items() if old in moved} | {entry: path}
            new = {each: file.resolve() for each, file in new.items() if each is entry or file != path}
            return new, _open_all(list(new.values()), progress)

        def link(found: tuple[dict[ImageEntry, Path], _Opened]) -> None:
            paths, (sources, problems) = found
            links = {each: (sources[file], file) for each, file in paths.items() if file in sources}
            problems += self._workspace.relink_images(links)
            if not entry.source.missing:
                self._session.images.show(entry)
            self._report(f"Images relinked: {sum(not each.source.missing for each in missing):,}.", problems)

        self.jobs.start("Relinking", work, link)

    def remove_image(self, entry: ImageEntry) -> None:
        """Take an image off the list. Its files stay."""
        if entry is self._workspace.current:
            self._session.images.step(1)
        self._workspace.remove_image(entry)
        self._session.images.close_dropped()

    def _report(self, done: str, problems: list[str]) -> None:
        left_out = f" Left out: {len(problems):,}. {problems[0]}" if problems else ""
        self.jobs.report(done + left_out, failed=bool(problems))


def _drop_recovery(saver: Autosaver, folder: Path) -> None:
    saver.close()
    with suppress(HistolexError):  # another window has just recovered it
        discard_recovery(folder)


def _open_all(paths: list[Path], progress: Progress) -> _Opened:
    sources, problems = {}, []
    for done, path in enumerate(paths):
        if done % 20 == 0:
            progress.update(done / len(paths))
        try:
            image = read_image(path)
        except HistolexError as error:
            problems.append(str(error))
        else:
            sources[path] = ImageSource(path.name, image, image.shape[:2], image.microns_per_pixel)
    return sources, problems


def _record(entry: ImageEntry) -> ImageRecord:
    source = entry.source
    return ImageRecord(
        entry.annotation,
        entry.annotation.frozen(),
        source.name,
        source.data,
        None if source.missing else source.open,
        entry.path,
        source.microns_per_pixel,
        entry.patient,
        entry.label,
    )


def _entry(record: ImageRecord) -> ImageEntry:
    return ImageEntry(
        ImageSource(record.name, record.pixels, record.annotation.shape, record.microns_per_pixel),
        record.annotation,
        patient=record.patient,
        label=record.label,
        path=record.path,
        mask=(record.mask, record.regions) if record.mask else None,
    )
