"""Keeps a session's work in a project folder, or until it has one in a recovery folder."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from psygnal import Signal

from ..base.errors import HistolexError
from ..base.words import counted, listed
from ..progress import Progress
from ..study.project.folder import MODEL_FILE, Contents, ProjectFolder
from ..study.project.records import Snapshot
from ..study.table import STUDY_FILE
from .audit_files import AuditFile, read_audits
from .audits import Audits
from .autosave import Autosaver, Trouble
from .checks import Checks, read_checks
from .recent import note_recent
from .recovery import discard_recovery, is_recovery, new_recovery_folder, recoverable
from .results import Results, Trained
from .scheduler import Scheduler
from .training import load_model
from .workspace import Workspace


class Projects:
    """Its jobs take turns, and training never cancels one."""

    #: `folder`, `problem`, `settled` or `recoverable` is new.
    changed = Signal()
    #: The folder of the project that has taken the last one's place.
    opened = Signal(Path)

    def __init__(
        self, workspace: Workspace, results: Results, checks: Checks, audits: Audits, scheduler: Scheduler
    ) -> None:
        self._checks, self._audits = checks, audits
        self._workspace, self._results, self._scheduler = workspace, results, scheduler
        self.jobs = scheduler.lane()
        self.recoverable = recoverable()
        self._saver: Autosaver | None = None
        self._closing: list[Autosaver] = []
        self._paused = self._is_rereading = False
        self.jobs.changed.connect(self._note_reread)
        edits = (
            workspace.classes_changed,
            workspace.images_changed,
            workspace.regions_changed,
            workspace.analysis_changed,
        )
        for signal in (*edits, results.model_changed, checks.changed, audits.changed):
            signal.connect(self._save)

    @property
    def folder(self) -> Path | None:
        """Where the work is being saved."""
        return self._saver.folder if self._saver else None

    @property
    def is_chosen(self) -> bool:
        """Whether the user has given the work a folder."""
        return self.folder is not None and not is_recovery(self.folder)

    @property
    def problem(self) -> str:
        return self._trouble.problem

    @property
    def has_conflict(self) -> bool:
        """Whether saving waits for `take_theirs` or `keep_ours`. The first of them is the answer."""
        return self._trouble.is_conflict

    @property
    def _trouble(self) -> Trouble:
        return self._saver.trouble if self._saver and not self._is_rereading else Trouble()

    @property
    def settled(self) -> bool:
        return self._saver is None or self._saver.settled

    # Opening

    def open(self, folder: Path) -> None:
        if (folder := folder.resolve()) != self.folder:
            self._open(folder)

    def new(self, folder: Path) -> None:
        """Start an empty project. The present work stays in its own folder, or can be recovered."""

        def use(project: ProjectFolder) -> None:
            left = self._saver
            self._take_up(project, Contents([], [], False, False, []), None, {}, [])
            if left:
                self.jobs.add("Saving", lambda _: left.wait(), lambda _: self.list_recoverable())

        self.jobs.add("Starting the project", lambda _: _claim(folder), use)

    def take_theirs(self) -> None:
        """Read the project again. Edits that it could not take stay in a recovery folder."""
        if self.folder and self.has_conflict:
            self._open(self.folder)
            self._is_rereading = True
            self.changed.emit()

    def _note_reread(self) -> None:
        """If the reading failed or was cancelled, the question stands again."""
        if self._is_rereading and not self.jobs.busy:
            self._is_rereading = False
            self.changed.emit()

    def keep_ours(self) -> None:
        def report(copies: list[Path]) -> None:
            self.jobs.report(f"The other version is kept as {listed(copy.name for copy in copies)}." * bool(copies))

        if self._saver and self.has_conflict:
            self._saver.keep_ours(report)
            self.changed.emit()

    def _open(self, folder: Path) -> None:
        saver, closing = self._saver, list(self._closing)
        lock = saver.project.lock if saver and saver.project and saver.folder == folder else None

        def work(progress: Progress) -> Callable[[], None]:
            if not (folder / STUDY_FILE).is_file():
                raise HistolexError(f"{folder} has no {STUDY_FILE}, so it is no project. To start one there, use New.")
            for each in closing:
                each.wait()
            project = ProjectFolder(folder, lock)
            try:
                contents = project.read(progress, in_memory=is_recovery(folder))
                audits, problems = read_audits(folder)
                contents = replace(contents, notes=[*contents.notes, *problems])
                contents, trained = _with_model(folder / MODEL_FILE, contents, progress)
                return partial(self._take_up, project, contents, trained, read_checks(folder), audits)
            except BaseException:
                project.close()
                raise

        self.jobs.add("Opening the project", work, lambda take_up: take_up())

    def _take_up(
        self,
        project: ProjectFolder,
        contents: Contents,
        trained: Trained | HistolexError | None,
        checked: dict[str, str],
        audits: list[AuditFile],
    ) -> None:
        workspace = self._workspace
        workspace.settling.emit()
        if self._saver and not self._saver.is_safe:
            project.close()
            raise HistolexError("The present work is not saved yet. Free some space or use Save as, then open again.")
        if self._saver:
            self._saver.close()
            self._closing = [self._saver]
        paths = {each.source.path for each in contents.entries}
        visitors = [each for each in workspace.images if each in workspace.visitors and each.source.path not in paths]
        self._paused = True
        try:
            workspace.replace_contents(contents.classes, [*contents.entries, *visitors])
            self._checks.restore(checked, contents.entries)
            self._audits.restore(audits)
            if isinstance(trained, Trained):
                self._use(trained, contents)
                project.model = trained.model
        finally:
            self._paused = False
            self._save_into(project.folder, project)
        self.opened.emit(project.folder)
        self._report_gaps(contents, *[str(trained)] * isinstance(trained, HistolexError))

    def _use(self, trained: Trained, contents: Contents) -> None:
        self._workspace.set_options(trained.model.settings.model_dump(exclude_defaults=True))
        if contents.model_is_own:
            lessons = self._workspace.lessons if contents.model_is_current else None
            self._results.set_models(replace(trained, lessons=lessons), None)
        else:
            self._results.set_models(None, trained)

    def _report_gaps(self, contents: Contents, *others: str) -> None:
        lines = [*others, *contents.notes]
        if missing := sum(entry.source.missing and not entry.replacement for entry in contents.entries):
            lines.append(f"{counted(missing, 'image')} cannot be found or read. Under Images, choose More > Find.")
        if unread := [entry.unread for entry in contents.entries if entry.unread]:
            lines.append(f"The regions of {counted(len(unread), 'image')} are not used. {unread[0]}")
        if unread := [entry.analysis.unread for entry in contents.entries if entry.analysis.unread]:
            lines.append(f"The analysis regions of {counted(len(unread), 'image')} are not shown. {unread[0]}")
        self.jobs.report(" ".join(lines), failed=bool(lines))

    # Recovery

    def discard(self, folder: Path) -> None:
        self.jobs.add("Deleting", lambda _: discard_recovery(folder), lambda _: self.list_recoverable())

    def postpone_recovery(self) -> None:
        self.recoverable = self.recoverable[1:]
        self.changed.emit()

    def list_recoverable(self) -> None:
        self.recoverable = [folder for folder in recoverable() if folder != self.folder]
        self.changed.emit()

    # Saving

    def save_as(self, folder: Path) -> None:
        """Make `folder` the project. A recovery folder is deleted once all of its work is there."""
        try:
            project = _claim(folder)
        except HistolexError as error:
            self.jobs.fail(error)
            return
        self.jobs.report("")
        self._closing = list(filter(None, [self._saver]))
        self._save_into(project.folder, project, self._saver)

    def _save_into(self, folder: Path, project: ProjectFolder | None, supersedes: Autosaver | None = None) -> None:
        self._saver = Autosaver(self._scheduler, folder, project, supersedes)
        if self.is_chosen:
            self._scheduler.run(partial(note_recent, folder))
        self.recoverable = [each for each in self.recoverable if each != folder]
        self._saver.changed.connect(self._on_saved)
        self._save()

    def _save(self) -> None:
        if self._paused or self._scheduler.closed.is_set():
            return
        if self._saver:
            own, is_current = self._results.own, self._results.own_is_current
            model = own.model if own else None
            snapshot = replace(self._workspace.snapshot(), model=model, model_is_current=is_current)
            self._saver.submit(snapshot, self._checks.files() | self._audits.files())
            self.changed.emit()
        elif self._workspace.has_own_work:
            self._save_into(new_recovery_folder(), None)

    def _on_saved(self) -> None:
        self._workspace.notice_replaced_files()
        self.changed.emit()


def _claim(folder: Path) -> ProjectFolder:
    if taken := [name for name in (STUDY_FILE, MODEL_FILE) if (folder / name).exists()]:
        raise HistolexError(f"{folder} already has a {taken[0]}. Open it, or choose another folder.")
    return ProjectFolder(folder)


def _with_model(file: Path, contents: Contents, progress: Progress) -> tuple[Contents, Trained | HistolexError | None]:
    """A model that the project has no record of is its own if a refit would forget nothing.

    One of format 1 learns from the labels which classes own empty space, if each of its classes has some.
    """
    if not file.is_file():
        return contents, None
    try:
        trained = Trained.of(load_model(file))
    except HistolexError as error:
        return contents, error
    model, present = trained.model, [entry.record() for entry in contents.entries if not entry.source.missing]
    with suppress(HistolexError):
        if model.record.claims is None or not contents.model_is_own:
            study = Snapshot(contents.classes, present).study()
            contents = replace(contents, model_is_own=contents.model_is_own or model.learned_only_from(study, progress))
            if set(model.classes) <= {each.name for each in study.labelled_classes}:
                trained = replace(trained, model=model.with_claims_from(study, progress))
    return contents, trained
