"""A project folder: the study table, classes, regions and model that `histolex train` reads."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import filelock

from ...base.errors import HistolexError
from ...base.files import FileFinder, atomic_write
from ...base.names import header_key, name_key
from ...progress import Progress
from ..annotation import Annotation
from ..checksums import checksum
from ..classes import TissueClass, with_new_classes
from ..formats.drawings import RegionFile
from ..formats.image_files import IMAGE_SUFFIXES
from ..formats.region_files import read_analysis_regions, write_regions
from ..formats.scans import split_scan
from ..frames import Frame
from ..images import Image
from ..masks import Mask
from ..placement import misplacement
from ..table import CLASS_FILE, OWN_REGIONS, STUDY_COLUMNS, STUDY_FILE, StudyRow, StudyTable
from ..tracing import trace_labels
from ..transaction import finish_transaction, transaction
from .analysis import AnalysisRegions
from .cells import CELL_COLUMNS, CellFile, cell_column, cell_path
from .custody import Custody, free_path
from .images import file_shows, is_copyable, write_pixels
from .records import ImageEntry, ImageRecord, ImageSource, Saveable, Snapshot, lessons_digest
from .tables import Cells, ClassTable, Table

MODEL_FILE = "model.histolex"
_MOST_LOOKED_AT = 25  # rows whose pixels are read, to see whether their regions lie on tissue
_LOCK_FILE, _PLACE_FILE, _LESSONS_FILE = ".histolex.lock", ".histolex.place", ".histolex.lessons"


@dataclass(eq=False)
class _Row:
    """A row of the study table, and what its files hold."""

    cells: Cells = field(default_factory=dict)
    saved: ImageRecord | None = None
    source: ImageSource | None = None
    checksum: str | None = None
    #: The region files that are this row's alone to replace, under the columns `regions` and `analysis`.
    files: dict[str, Path] = field(default_factory=dict)
    cell_file: CellFile | None = None
    copy: Path | None = None
    #: Whether another program has changed the file that `saved.analysis` was in.
    lacks_analysis: bool = False


@dataclass(frozen=True)
class Contents:
    classes: list[TissueClass]
    entries: list[ImageEntry]
    #: Whether the model was saved by this project, and whether it had learned these very labels and pixels.
    model_is_own: bool
    model_is_current: bool
    notes: list[str]


def lock_folder(folder: Path, lock: filelock.BaseFileLock | None = None) -> filelock.BaseFileLock:
    """Claim a folder, or share a `lock` on it. The system lets go when the process ends, however that happens."""
    lock = lock or filelock.FileLock(folder / _LOCK_FILE, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise HistolexError(f"The project {folder} is open in another window; close it there first.") from None
    except OSError as error:
        raise HistolexError(
            f"The folder {folder} cannot be written ({error.strerror or error}); use a copy or another place."
        ) from error
    return lock


class ProjectFolder:
    """Holds a folder's lock until `close`, and writes what has changed. One thread at a time may use it."""

    def __init__(self, folder: Path, lock: filelock.BaseFileLock | None = None) -> None:
        self.folder = folder.resolve()
        self.lock = lock_folder(self.folder, lock)
        try:
            finish_transaction(self.folder)
            self.custody = Custody()
            header = ["image", "class", "regions", "patient"]
            self._study = Table(self.folder / STUDY_FILE, self.custody, STUDY_COLUMNS, header)
            self._classes = ClassTable(self.folder / CLASS_FILE, self.custody)
            self.custody.watch(self.folder / MODEL_FILE)
        except BaseException:
            self.close()
            raise
        self._rows: dict[ImageEntry, _Row] = {}
        self._notes: list[Cells] = []
        #: The model that the folder holds.
        self.model: Saveable | None = None
        self._renames_done = 0
        self._cell_column = ""

    def close(self) -> None:
        self.lock.release()

    # Reading

    def read(self, progress: Progress, *, in_memory: bool = False) -> Contents:
        """Read the labels and the images' headers. With `in_memory`, images inside the folder no longer need it."""
        table = StudyTable(self._study.path)
        uses = Counter(file for row in table.rows for file in (row.regions, row.analysis))
        lines, finder, self._cell_column = {row.line for row in table.rows}, FileFinder(), cell_column(table.rows)
        self._notes = [cells for line, cells in self._study.lines.items() if line not in lines]
        self._study.assume_written([*(self._study.lines[row.line] for row in table.rows), *self._notes])
        scans = table.scans()
        shares = Counter(row.line for row in scans)
        for done, row in enumerate(scans):
            if done % 20 == 0:
                progress.update(done / len(scans))
            cells = self._study.lines[row.line]
            if shares[row.line] > 1:  # each scan gets a row of its own
                self._study.set(cells := dict(cells), "image", self._reference(row.image))
            entry = self._entry(table, replace(row, image=self._find_image(row.image, cells)), cells)
            source = entry.source
            if in_memory and not source.missing and source.path and source.path.is_relative_to(self.folder):
                entry.source = replace(source, data=[source.open().read()], path=None, name=source.path.stem)
            if path := cell_path(row.others.get(self._cell_column, ""), self.folder, finder):
                is_copied = in_memory and path.is_relative_to(self.folder) and path.is_file()
                entry.cells = CellFile.holding(path.read_bytes()) if is_copied else CellFile(path)
            files = {
                column: real
                for column, file, unread in [
                    ("regions", row.regions, entry.unread),
                    ("analysis", row.analysis, entry.analysis.unread),
                ]
                if file and not unread and uses[file] == 1
                if (real := Path(os.path.realpath(file))).name.endswith(OWN_REGIONS)
                and real.is_relative_to(self.folder)
            }
            self._rows[entry] = _Row(cells, entry.record(), entry.source, source.checksum, files, entry.cells)
        used = {name for entry in self._rows for name in (*entry.annotation.areas(), entry.label) if name}
        classes = with_new_classes(table.classes, used)
        self._classes.assume_written(self._classes.rows_for(classes))
        model, _, lessons = self._read_note(_LESSONS_FILE).decode(errors="replace").partition(" ")
        is_own = model == self.custody.known(self.folder / MODEL_FILE)
        whole = not any(entry.source.missing and entry.is_labelled for entry in self._rows)
        is_current = is_own and whole and lessons == self._lessons(entry.record() for entry in self._rows)
        return Contents(classes, list(self._rows), is_own, is_current, [*table.notes, *table.doubts[:3]])

    def _entry(self, table: StudyTable, row: StudyRow, cells: Cells) -> ImageEntry:
        """An image or region file that cannot be read holds up no other, and its row stays as it is."""
        found = None
        with suppress(HistolexError):
            found = ImageSource.read(row.image, row.microns_per_pixel)
        notes, mask, regions, unread = self._study.others(cells), None, [], ""
        notes.pop(self._cell_column, None)
        image = found.open() if found and row.checksum in (None, found.checksum) else None
        frame = Frame.SQUARE
        try:
            if row.regions:
                self.custody.watch(Path(os.path.realpath(row.regions)))
            if isinstance(labels := table.labels(row), Mask):
                if image:
                    (labels := labels.on(image)).check(image)
                mask, names = labels, list(dict.fromkeys(labels.names.values()))
                self._classes.note_values(mask.names)
                regions, frame = trace_labels(mask.labels(names), names), Frame.SQUARE if image else Frame.UPRIGHT
            else:
                regions = labels = labels.on(image)
                frame = labels.frame or Frame.SQUARE
                if image and not row.has_own_regions:
                    doubt = misplacement(regions, image, on_glass=len(self._rows) < _MOST_LOOKED_AT)
                    table.doubts += filter(None, [doubt])
        except HistolexError as error:
            unread, notes = str(error), {**notes, "regions": str(row.regions)}
        if (analysis := self._analysis(row.analysis)).unread:  # the row keeps it when the project is saved elsewhere
            notes = {**notes, "analysis": str(row.analysis)}
        own = row.has_own_regions
        # Other programs' regions may overhang their image, whereas ours do only once it is replaced.
        annotation = Annotation(
            image.shape[:2] if image and not (own or mask) else None, regions, apart=own or bool(mask)
        )
        source = ImageSource(row.image.name, None, annotation.shape, row.microns_per_pixel, row.image, row.checksum)
        traced = (mask, annotation.digest()) if mask else None
        entry = ImageEntry(
            source, annotation, row.patient, row.label, row.covers_rest, traced, notes, unread, frame=frame
        )
        entry.analysis = analysis
        if found and entry.suits(found):
            entry.take(found)
        else:
            entry.replacement = found
        return entry

    def _analysis(self, file: Path | None) -> AnalysisRegions:
        if file is None:
            return AnalysisRegions()
        self.custody.watch(Path(os.path.realpath(file)))
        try:
            regions = read_analysis_regions(file)
        except HistolexError as error:
            return AnalysisRegions(unread=str(error))
        return AnalysisRegions(regions, regions.frame or Frame.SQUARE)

    def _find_image(self, path: Path, cells: Cells) -> Path:
        """An image outside the folder may have stayed where it was, or have moved along with the folder."""
        if not os.path.lexists(split_scan(path)[0]) and (place := self._read_note(_PLACE_FILE)):
            was, written = Path(os.fsdecode(place)), self._study.get(cells, "image").replace("\\", "/")
            with suppress(ValueError, OSError):  # on another drive, or no path at all
                for moved in (was / written, self.folder / os.path.relpath(was / written, was)):
                    if split_scan(moved := moved.resolve())[0].exists():
                        self._study.set(cells, "image", self._reference(moved))
                        return moved
        return Path(os.path.normpath(path))

    # Writing

    def check(self) -> None:
        """Raises `ChangedOutside` if another program has changed a file since it was read or written here."""
        if self._study.has_vanished:
            raise HistolexError(f"{self._study.path} was moved or deleted; put it back, or use Save as.")
        finish_transaction(self.folder)
        self.custody.check()

    def keep_ours(self) -> list[Path]:
        """Set aside what other programs wrote, so that the next write puts ours back. Returns the copies."""
        changed = self.custody.changed()
        ours = {self._study.path, self._classes.path, self.folder / MODEL_FILE}
        ours |= {file for row in self._rows.values() for file in row.files.values()}
        seen = {path: checksum(path, whole=True) for path in changed}  # first, so that a later change is noticed
        copies = [self.custody.set_aside(path, "outside") for path in changed if path in ours and path.is_file()]
        self.custody.paths |= seen
        for table in (self._study, self._classes):
            if table.path in changed:
                table.forget_written()
        for entry, row in self._rows.items():
            if self._named(row, "regions") in changed and not entry.unread:
                row.saved = row.saved and replace(row.saved, digest="")
            row.lacks_analysis |= self._named(row, "analysis") in changed and not entry.analysis.unread
        if self.folder / MODEL_FILE in changed:
            self.model = None
        return copies

    def _named(self, row: _Row, column: str) -> Path:
        return Path(os.path.realpath(self.folder / self._study.get(row.cells, column)))

    def write(self, snapshot: Snapshot) -> None:
        """The labels change as one step. Pixels or a model that cannot be written do not hold them up."""
        self.check()
        problems: list[HistolexError | OSError] = []

        def attempt(step: Callable[..., None], *arguments: object) -> None:
            try:
                step(*arguments)
            except (HistolexError, OSError) as error:
                problems.append(error)

        rows = {record: self._row_of(record.entry) for record in snapshot.images}
        for record, row in rows.items():
            attempt(self._write_image, row, record)
            attempt(self._write_cells, row, record.cells)
        listed = {record: row for record, row in rows.items() if self._study.get(row.cells, "image")}
        self._write_labels(listed, snapshot)
        attempt(self._write_model, snapshot)
        attempt(self._write_note, _PLACE_FILE, os.fsencode(self.folder))
        if problems:
            raise HistolexError(str(problems[0])) from problems[0]

    def drop_unused_copies(self, snapshot: Snapshot) -> None:
        for entry in self._rows.keys() - {record.entry for record in snapshot.images}:
            if copy := self._rows.pop(entry).copy:
                copy.unlink(missing_ok=True)

    def _row_of(self, entry: ImageEntry) -> _Row:
        if entry not in self._rows:
            self._rows[entry] = _Row()
            for column, text in entry.notes.items():
                self._study.set(self._rows[entry].cells, column, text)
        return self._rows[entry]

    def _write_labels(self, rows: dict[ImageRecord, _Row], snapshot: Snapshot) -> None:
        for old, new in snapshot.renames[self._renames_done :]:
            self._classes.rename(old, new)
        self._renames_done = len(snapshot.renames)
        names, cells = {name_key(each.name) for each in snapshot.classes}, [row.cells for row in rows.values()]
        redrawn = [
            each for each, row in rows.items() if (each.digest != row.saved.digest if row.saved else each.regions)
        ]
        outlined = [
            each
            for each, row in rows.items()
            if row.lacks_analysis or each.analysis != (row.saved.analysis if row.saved else ())
        ]
        relinked = any(row.saved and row.saved.source.identity != each.source.identity for each, row in rows.items())
        with transaction(self.folder) as draft_of, self.custody.writing(draft_of) as draft_for:
            for record in redrawn:
                file = draft_for(self._own_file(rows[record], record, "regions"))
                write_regions(file, RegionFile(record.regions, frame=record.frame), snapshot.classes, _filed(record))
            for record in outlined:
                file = draft_for(self._own_file(rows[record], record, "analysis"))
                regions = RegionFile(record.analysis, frame=record.analysis_frame)
                write_regions(file, [], image=_filed(record), analysis=regions)
            for record, row in rows.items():
                self._describe(row, record, names)
            if (
                redrawn or outlined or relinked or self._study.differs([*cells, *self._notes])
            ):  # untouched until an edit
                for record, row in rows.items():
                    self._study.set(row.cells, "image_checksum", row.checksum if record.is_marked else None)
            tables = {self._study: [*cells, *self._notes], self._classes: self._classes.rows_for(snapshot.classes)}
            for table, lines in tables.items():
                table.write(lines, draft_for)
        for table, lines in tables.items():
            table.assume_written(lines)
        for record, row in rows.items():
            row.saved, row.lacks_analysis = record, False

    def _own_file(self, row: _Row, record: ImageRecord, column: str) -> Path:
        """The region file to write for a column, in a folder of the same name."""
        if column not in row.files:
            stem, original = _stem(record.source.name), f"original_{column}"
            row.files[column] = free_path(self.folder / column, stem, OWN_REGIONS, self.custody.paths)
            if not self._study.get(row.cells, original):
                self._study.set(row.cells, original, self._study.get(row.cells, column))
            self._study.set(row.cells, column, self._reference(row.files[column]))
        return row.files[column]

    def _write_cells(self, row: _Row, cells: CellFile | None) -> None:
        if cells == row.cell_file:
            return
        path = self.folder / "cells" / cells.path if cells else None  # which leaves an absolute path as it is
        if path and cells and cells.content is not None:
            with atomic_write(path) as file:
                file.write(cells.content)
        if not self._cell_column:
            taken = {header_key(name) for each in self._rows for name, text in each.notes.items() if text}
            if not (free := [name for name in CELL_COLUMNS if name not in taken]):
                raise HistolexError(f"{STUDY_FILE} has no column free for the cells' files; rename your column cells.")
            self._cell_column = free[0]
        self._study.set(row.cells, self._cell_column, self._reference(path) if path else None)
        row.cell_file = cells

    def _write_image(self, row: _Row, record: ImageRecord) -> None:
        source, named = record.source, self._study.get(row.cells, "image")
        if named and row.source and (source.identity, source.path) == (row.source.identity, row.source.path):
            return
        path, row.checksum = source.path, source.checksum
        if source.missing or (path and (isinstance(source.data, Image) or file_shows(path, source.open()))):
            path = path or self.folder / source.name
        elif not (record.is_marked or record.patient or named):
            return
        elif is_copyable(source.open()):
            path = row.copy = row.copy or free_path(self.folder / "images", _stem(source.name), ".tif")
            self._study.set(row.cells, "image", self._reference(path))  # even if its pixels fail, its labels are kept
            write_pixels(path, source.open())
            row.checksum = checksum(path)
        self._study.set(row.cells, "image", self._reference(path or free_path(self.folder, source.name, "")))
        row.source = source

    def _describe(self, row: _Row, record: ImageRecord, class_keys: set[str]) -> None:
        """Cells keep their spelling until what they mean has changed."""

        def values(of: ImageRecord) -> dict[str, object]:
            covers, size = "yes" if of.covers_rest else None, of.source.microns_per_pixel
            return {"class": of.label, "patient": of.patient, "microns_per_pixel": size, "class_covers_rest": covers}

        before = values(row.saved) if row.saved else {}
        for column, value in values(record).items():
            if value != before.get(column):
                self._study.set(row.cells, column, str(value or ""))
        if record.label is None and name_key(self._study.get(row.cells, "class")) in class_keys:
            self._study.set(row.cells, "class", None)  # a dash that stood for no class would now name one

    def _write_model(self, snapshot: Snapshot) -> None:
        file = self.folder / MODEL_FILE
        if snapshot.model is None:
            return
        is_own = self._read_note(_LESSONS_FILE).partition(b" ")[0].decode(errors="replace") == checksum(
            file, whole=True
        )
        if snapshot.model is not self.model:
            if file.is_file() and not is_own:
                self.custody.set_aside(file, "original")
            snapshot.model.save(file)
            self.custody.watch(file)
            self.model, is_own = snapshot.model, True
        if is_own:
            lessons = self._lessons(snapshot.images) if snapshot.model_is_current else ""
            self._write_note(_LESSONS_FILE, f"{self.custody.known(file)} {lessons}".encode())

    def _lessons(self, images: Iterable[ImageRecord]) -> str:
        return lessons_digest(images, lambda record: self._rows[record.entry].checksum or record.source.identity)

    def _read_note(self, name: str) -> bytes:
        return (self.folder / name).read_bytes() if (self.folder / name).is_file() else b""

    def _write_note(self, name: str, content: bytes) -> None:
        if self._read_note(name) != content:
            with atomic_write(self.folder / name) as file:
                file.write(content)

    def _reference(self, path: Path) -> str:
        return (path.relative_to(self.folder) if path.is_relative_to(self.folder) else path).as_posix()


def _filed(record: ImageRecord) -> Image | None:
    """The image, if QuPath can open it together with its region files."""
    image = record.source.data
    return image if isinstance(image, Image) and record.source.path else None


def _stem(name: str) -> str:
    return Path(name).stem if name.lower().endswith(IMAGE_SUFFIXES) else name
