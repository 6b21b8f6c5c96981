"""A project's audits, and the point that is being asked."""

import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import shapely
from psygnal import Signal
from shapely.geometry.base import BaseGeometry

from ..base.errors import HistolexError
from ..base.names import file_stem, name_key
from ..progress import Progress
from ..study import Region
from ..study.classes import is_ignore
from ..study.project.records import ImageEntry
from .audit_files import AUDIT_FOLDER, AUDIT_SUFFIX, AuditFile, Picture
from .exchange import Export, current_entry
from .results import Results
from .scheduler import Jobs
from .scope import is_large, is_partial
from .workspace import Workspace

if TYPE_CHECKING:
    from ..tissue import Audit, Prediction


@dataclass(eq=False)
class Kept:
    """An audit whose picture is missing, removed or replaced has no `entry`. It is kept until that picture is back."""

    file: AuditFile
    entry: ImageEntry | None = None
    pixels: str = ""  # the identity of the entry's source

    @property
    def audit(self) -> Audit:
        return self.file.audit

    @property
    def n_left(self) -> int:
        return self.audit.n_points - len(self.audit.answers)

    @property
    def point(self) -> BaseGeometry:
        """The pixel that is next to be answered."""
        row, column = self.audit.planned[len(self.audit.answers)][:2]
        return shapely.box(column, row, column + 1, row + 1)


def covers_glass(entry: ImageEntry | None, region: Region | None) -> bool:
    """The usual choice. A whole slide is mostly glass, which would take half of the points."""
    return region is not None or not is_large(entry)


class Audits:
    """The answers are no labels, so no model learns from them."""

    #: An audit or an answer is new.
    changed = Signal()
    #: `selected` or its point is new.
    selection_changed = Signal()

    def __init__(self, workspace: Workspace, results: Results, jobs: Jobs) -> None:
        self._workspace, self._results, self.jobs = workspace, results, jobs
        self._kept: list[Kept] = []
        self._deleted: list[str] = []
        #: The audit whose next point is shown.
        self.selected: Kept | None = None
        #: The audit that the last edit of all was an answer to.
        self._last: Kept | None = None
        workspace.images_changed.connect(self._find_images)
        workspace.class_renamed.connect(self._follow_rename)
        workspace.current_changed.connect(self._leave)
        workspace.regions_changed.connect(self._forget_last)
        workspace.analysis_changed.connect(self._forget_last)

    def of(self, entry: ImageEntry | None) -> list[Kept]:
        return [each for each in self._kept if entry and each.entry is entry]

    @property
    def listed(self) -> list[Kept]:
        """Those of the listed images, in the images' order."""
        places = {entry: place for place, entry in enumerate(self._workspace.images)}
        return sorted((each for each in self._kept if each.entry in places), key=lambda each: places[each.entry])  # type: ignore[index]

    @property
    def fresh_overlay(self) -> Prediction | None:
        """The current image's, if it is whole and is what the model in use makes of the image."""
        results, entry = self._results, self._workspace.current
        is_fresh = entry and results.is_overlaid(entry) and not results.lags_measuring
        return results.prediction if is_fresh and not is_partial(results.prediction) else None

    def begin(self, n_points: int, region: Region | None, *, glass: bool) -> None:
        """Draw points on the current image, and ask the first."""
        entry, prediction = current_entry(self._workspace), self.fresh_overlay
        if prediction is None:
            raise HistolexError("An audit needs the overlay of the whole image. Classify it in the Review step first.")
        source, ignored = entry.source, [each for each in entry.annotation.regions() if is_ignore(each.class_name)]
        prediction = prediction if prediction.painted else prediction.with_painted(ignored)
        renames = len(self._workspace.renames)
        # Starting again gives the same points, so that a result cannot be drawn until it pleases.
        seed = zlib.crc32((source.checksum or source.name).encode())

        def draw(progress: Progress) -> Audit:
            from ..tissue import Audit

            return Audit.draw(prediction, n_points, seed, region=region, glass=glass, progress=progress)

        def use(audit: Audit) -> None:
            for old, new in self._workspace.renames[renames:]:
                audit = _renamed(audit, old, new)
            name = f"{AUDIT_FOLDER}/{file_stem(Path(source.name).stem, 50) or 'image'}-{uuid4().hex[:8]}{AUDIT_SUFFIX}"
            self._kept.append(kept := Kept(AuditFile(name, Picture.of(source), audit), entry, source.identity))
            self._workspace.admit([entry])
            self._find_images()
            self.changed.emit()
            self.select(kept)

        self.jobs.start("Choosing the points", draw, use)

    def select(self, item: Kept | None) -> None:
        """Ask this audit's next point, if it has one."""
        is_askable = item and item.n_left and item.entry and item.entry is self._workspace.current
        if item or self.selected:
            self.selected = item if is_askable else None
            self.selection_changed.emit()

    def answer(self, class_name: str | None) -> None:
        """Name the point's class, with Ignore for no tissue or None for "cannot tell", and go to the next."""
        if kept := self.selected:
            audit = kept.audit.adapted([class_name]) if class_name else kept.audit
            self._last = kept
            self._ask(kept, audit.answered([*audit.answers, class_name]))

    @property
    def can_undo(self) -> bool:
        """While a point is asked, Undo must not reach the labels, which are out of sight."""
        return bool(self.selected or (self._last and self._last.audit.answers and not self._last.n_left))

    def undo(self) -> None:
        if kept := self.selected or self._last:
            self._ask(kept, kept.audit.answered(kept.audit.answers[:-1]))

    def extend(self, kept: Kept, n_points: int) -> None:
        self._ask(kept, kept.audit.more(min(n_points, kept.audit.n_spare)))

    def delete(self, kept: Kept) -> None:
        self._leave()
        self._kept.remove(kept)
        self._deleted.append(kept.file.name)
        self._find_images()
        self.changed.emit()

    def _ask(self, kept: Kept, audit: Audit) -> None:
        kept.file = replace(kept.file, audit=audit)
        self.changed.emit()
        self.select(kept)

    def _leave(self) -> None:
        self._forget_last()
        self.select(None)

    def _forget_last(self) -> None:
        self._last = None

    def _follow_rename(self, old: str, new: str) -> None:
        for kept in self._kept:
            kept.file = replace(kept.file, audit=_renamed(kept.audit, old, new))
        self.changed.emit()

    def _find_images(self) -> None:
        present = [entry for entry in self._workspace.images if not entry.source.missing]
        listed, before = set(present), [(each.entry, each.file) for each in self._kept]
        for kept in self._kept:
            entry, picture = kept.entry, kept.file.picture
            if entry not in listed:
                entry = picture.find([each for each in present if each.source.shape == kept.audit.image_shape])
            elif entry.source.identity != kept.pixels and picture.checksum != (entry.source.checksum or ""):
                kept.file, entry = replace(kept.file, picture=picture._replace(in_memory=False)), None
            kept.entry = entry
            if entry:
                kept.pixels = entry.source.identity
                if (now := Picture.of(entry.source)) != picture:
                    kept.file = replace(kept.file, picture=now)
        audited = {each.entry for each in self._kept}
        for entry in present:
            entry.is_audited = entry in audited
        if before != [(each.entry, each.file) for each in self._kept]:
            self._leave()
            self.changed.emit()

    # Results

    def as_measured(self, kept: Kept) -> Audit:
        """The audit with the ratios and uncounted classes of the model in use, where they suit its classes."""
        if trained := self._results.trained:
            with suppress(HistolexError):
                return kept.audit.adapted(measuring=trained.model.measuring)
        return kept.audit

    def export(self, regions: Sequence[Region], *, answers: bool) -> Export:
        """Writes a table of all audits: their results, or their answers. The current image has these `regions`."""
        audits = []
        for kept in self.listed:
            assert kept.entry is not None
            entry, audit = kept.entry, self.as_measured(kept)
            name = region_name(audit, regions if entry is self._workspace.current else entry.analysis.regions)
            audits.append(({"image": entry.source.name, "patient": entry.patient, "region": name}, audit))

        def write(path: Path, progress: Progress) -> None:
            from ..reports.audits import answer_table, audit_table
            from ..sheets.spreadsheet import write_sheet

            write_sheet(answer_table(audits) if answers else audit_table(audits, progress=progress), path)

        return write

    # Saving

    def files(self) -> dict[str, bytes]:
        """What a project keeps of them."""
        return dict.fromkeys(self._deleted, b"") | {each.file.name: each.file.content for each in self._kept}

    def restore(self, files: Iterable[AuditFile]) -> None:
        self.jobs.drop()
        self._leave()
        self._kept, self._deleted = list(map(Kept, files)), []
        self._find_images()
        self.changed.emit()


def region_name(audit: Audit, regions: Iterable[Region]) -> str:
    """The present name of what was audited, which is empty for the whole image."""
    if audit.is_of(None):
        return ""
    return next((each.class_name for each in regions if audit.is_of(each)), f"{audit.region} (earlier outline)")


def _renamed(audit: Audit, old: str, new: str) -> Audit:
    known = {name_key(name): name for name in audit.classes}
    if (name := known.get(name_key(old))) is None:
        return audit
    if is_ignore(new):
        return audit.answered(new if each == name else each for each in audit.answers)
    if known.get(name_key(new), name) == name:
        return audit.adapted(renamed={old: new})
    # After a merge the remaining class keeps its settings, and ratios of the other no longer mean what they did.
    measuring = audit.measuring.carried(audit.classes, {each: each for each in audit.classes if each != name})
    if not any(measuring.counted([each for each in audit.classes if each != name])):
        measuring = measuring.changed(not_counted=[])
    return audit.adapted(measuring=measuring, renamed={old: new})
