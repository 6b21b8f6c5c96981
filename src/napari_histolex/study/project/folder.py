"""A project folder: the study table, classes, regions and model that `histolex train` reads."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import ceil
from pathlib import Path
from typing import Protocol

import filelock
import shapely

from ...base.errors import HistolexError
from ...base.files import atomic_write
from ...progress import Progress
from ..annotation import Annotation
from ..classes import TissueClass, with_new_classes
from ..examples import Example
from ..formats.image_files import IMAGE_SUFFIXES, read_image
from ..formats.region_files import write_regions
from ..images import Image
from ..masks import Mask
from ..regions import Region
from ..table import (
    CLASS_FILE,
    STUDY_COLUMNS,
    STUDY_FILE,
    Spellings,
    in_row,
    pixel_size,
    read_classes,
    read_study_rows,
    row_labels,
)
from ..tracing import trace_labels
from .images import file_shows, is_copyable, write_pixels
from .tables import Cells, ClassTable, Table, free_path

MODEL_FILE = "model.histolex"
# Only files with this ending are ever replaced. Other programs' files hold more than Histolex reads from them.
_OWN_REGIONS = ".histolex.geojson"
_LOCK_FILE, _PLACE_FILE = ".histolex.lock", ".histolex.place"


class Saveable(Protocol):
    def save(self, path: Path) -> None: ...


@dataclass(frozen=True, eq=False)
class ImageRecord:
    """One image and its labels at one moment."""

    #: Tells the image from others. Only the thread that edits it may look inside.
    annotation: Annotation
    regions: tuple[Region, ...]
    name: str
    #: The pyramid or the opened file, which is the same object until the pixels change. None if it is missing.
    pixels: object
    open: Callable[[], Image] | None
    path: Path | None = None
    microns_per_pixel: float | None = None
    patient: str | None = None
    label: str | None = None
    mask: Mask | None = None


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All that a project holds. `renames` lists every change of a class's name since it was opened."""

    classes: Sequence[TissueClass]
    images: Sequence[ImageRecord]
    model: Saveable | None = None
    renames: Sequence[tuple[str, str]] = ()


@dataclass(eq=False)
class _Row:
    """A row of the study table, and what its files hold."""

    cells: Cells = field(default_factory=dict)
    saved: ImageRecord | None = None
    pixels: object = None
    regions: tuple[Region, ...] = ()
    regions_file: Path | None = None
    copy: Path | None = None


def lock_folder(folder: Path) -> filelock.BaseFileLock:
    """Claim a folder. The system lets go of it when the process ends, however that happens."""
    lock = filelock.FileLock(folder / _LOCK_FILE, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise HistolexError(f"The project {folder} is open in another window; close it there first.") from None
    except OSError as error:
        raise HistolexError(
            f"The folder {folder} cannot be written ({error.strerror or error}); use a copy or another place."
        ) from error
    return lock


def _extent_of(regions: Sequence[Region]) -> tuple[int, int]:
    """The least height and width of an image that holds the regions."""
    right, bottom = shapely.total_bounds([region.geometry for region in regions])[2:] if regions else (1, 1)
    return max(ceil(bottom), 1), max(ceil(right), 1)


class ProjectFolder:
    """Holds a folder's lock until `close`, and writes what has changed. One thread at a time may use it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._lock = lock_folder(self.folder)
        try:
            self._study = Table(self.folder / STUDY_FILE, STUDY_COLUMNS, ["image", "class", "regions", "patient"])
            self._classes = ClassTable(self.folder / CLASS_FILE)
        except BaseException:
            self.close()
            raise
        self._rows: dict[Annotation, _Row] = {}
        self._notes: list[Cells] = []
        self._model: Saveable | None = None
        self._renames_done = 0

    def close(self) -> None:
        self._lock.release()

    def read(self, progress: Progress, *, in_memory: bool = False) -> Snapshot:
        """Read the labels and the images' headers. With `in_memory`, images inside the folder no longer need it."""
        table = self._study.path
        classes, values = read_classes(self._classes.path)
        lines = read_study_rows(table, classes)
        spelt, patient_spelt = Spellings(item.name for item in classes), Spellings()
        uses = Counter(row.get("regions") for row in lines.values())
        self._notes = [cells for line, cells in self._study.lines.items() if line not in lines]
        self._study.assume_written([*(self._study.lines[line] for line in lines), *self._notes])
        records = []
        for done, (line, row) in enumerate(lines.items()):
            if done % 20 == 0:
                progress.update(done / len(lines))
            cells = self._study.lines[line]
            with in_row(table, line):
                path, image = self._find_image(Path(row["image"]), cells), None
                size = pixel_size(row)
                with suppress(HistolexError):  # it is listed as missing, and keeps its labels
                    image = read_image(path, microns_per_pixel=size)
                labels = row_labels(row, values, spelt) if "regions" in row else []
                own = row.get("regions", "").endswith(_OWN_REGIONS)
                record = self._record(path, image, labels, own)
            record = replace(
                record,
                microns_per_pixel=image.microns_per_pixel if image else size,
                patient=patient_spelt(row["patient"]) if "patient" in row else None,
                label=spelt(row["class"]) if "class" in row else None,
            )
            if in_memory and image and path.is_relative_to(self.folder):
                record = replace(record, pixels=[image.read()], path=None, name=path.stem)
            file = Path(os.path.realpath(row["regions"])) if own and uses[row["regions"]] == 1 else None
            file = file if file and file.is_relative_to(self.folder) else None
            self._rows[record.annotation] = _Row(cells, record, record.pixels, record.regions, file)
            records.append(record)
        used = {name for record in records for name in (*record.annotation.areas(), record.label) if name}
        classes = with_new_classes(classes, used)
        self._classes.assume_written(self._classes.rows_for(classes))
        return Snapshot(classes, records)

    def _find_image(self, path: Path, cells: Cells) -> Path:
        """An image outside the folder may have stayed where it was, or have moved along with the folder."""
        place = self.folder / _PLACE_FILE
        if not os.path.lexists(path) and place.is_file():
            was, written = Path(os.fsdecode(place.read_bytes())), self._study.get(cells, "image").replace("\\", "/")
            with suppress(ValueError, OSError, RuntimeError):  # on another drive, or no path at all
                for moved in (was / written, self.folder / os.path.relpath(was / written, was)):
                    if (moved := moved.resolve()).is_file():
                        self._study.set(cells, "image", self._reference(moved))
                        return moved
        return Path(os.path.normpath(path))

    def _record(self, path: Path, image: Image | None, labels: list[Region] | Mask, own: bool) -> ImageRecord:
        mask = None
        if isinstance(labels, Mask):
            if image:
                Example(image, labels)  # checks their sizes
            mask, names = labels, list(dict.fromkeys(labels.names.values()))
            self._classes.note_values(mask.names)
            labels = trace_labels(mask.labels(names), names)
        annotation = Annotation(image.shape[:2] if image else _extent_of(labels), labels, apart=own or bool(mask))
        return ImageRecord(annotation, annotation.frozen(), path.name, image, None, path, mask=mask)

    def write(self, snapshot: Snapshot) -> None:
        """Write files before the table that names them. One that fails does not hold up the others."""
        if self._study.has_vanished:
            raise HistolexError(f"{self._study.path} was moved or deleted; put it back, or use Save as.")
        problems: list[HistolexError | OSError] = []

        def attempt(step: Callable[..., None], *arguments: object) -> None:
            try:
                step(*arguments)
            except (HistolexError, OSError) as error:
                problems.append(error)

        rows = []
        for record in snapshot.images:
            row = self._rows.setdefault(record.annotation, _Row())
            attempt(self._write_regions, row, record, snapshot.classes)
            attempt(self._write_image, row, record)
            if self._study.get(row.cells, "image"):
                self._describe(row, record)
                rows.append(row.cells)
        for old, new in snapshot.renames[self._renames_done :]:
            self._classes.rename(old, new)
        self._renames_done = len(snapshot.renames)
        attempt(self._study.write, [*rows, *self._notes])
        if not problems:  # a mask that is still in the table may need a class that has gone
            attempt(self._classes.write, self._classes.rows_for(snapshot.classes))
        attempt(self._write_model, snapshot.model)
        attempt(self._write_place)
        if problems:
            raise HistolexError(str(problems[0])) from problems[0]

    def _write_regions(self, row: _Row, record: ImageRecord, classes: Sequence[TissueClass]) -> None:
        if record.regions is row.regions:
            return
        file = row.regions_file or free_path(self.folder / "regions", _stem(record.name), _OWN_REGIONS)
        write_regions(file, record.regions, classes)
        if row.regions_file is None:
            if not self._study.get(row.cells, "original_regions"):
                self._study.set(row.cells, "original_regions", self._study.get(row.cells, "regions"))
            self._study.set(row.cells, "regions", self._reference(file))
        row.regions, row.regions_file = record.regions, file

    def _write_image(self, row: _Row, record: ImageRecord) -> None:
        if record.pixels is row.pixels and self._study.get(row.cells, "image"):
            return
        path, image = record.path, record.open() if record.open else None
        if image is None or (path and (isinstance(record.pixels, Image) or file_shows(path, image))):
            self._study.set(row.cells, "image", self._reference(path or self.folder / record.name))
        elif not (record.regions or record.label or record.patient or row.cells):
            return
        elif is_copyable(image):
            row.copy = row.copy or free_path(self.folder / "images", _stem(record.name), ".tif")
            self._study.set(row.cells, "image", self._reference(row.copy))
            write_pixels(row.copy, image)
        else:
            self._study.set(row.cells, "image", self._reference(path or free_path(self.folder, record.name, "")))
        row.pixels = record.pixels

    def _describe(self, row: _Row, record: ImageRecord) -> None:
        for column, name in [("class", "label"), ("patient", "patient"), ("microns_per_pixel", "microns_per_pixel")]:
            if (value := getattr(record, name)) != getattr(row.saved, name, None):
                self._study.set(row.cells, column, value and str(value))
        row.saved = record

    def _write_model(self, model: Saveable | None) -> None:
        if model is not None and model is not self._model:
            model.save(self.folder / MODEL_FILE)
            self._model = model

    def _write_place(self) -> None:
        place, here = self.folder / _PLACE_FILE, os.fsencode(self.folder)
        if not (place.is_file() and place.read_bytes() == here):
            with atomic_write(place) as file:
                file.write(here)

    def _reference(self, path: Path) -> str:
        return (path.relative_to(self.folder) if path.is_relative_to(self.folder) else path).as_posix()


def _stem(name: str) -> str:
    return Path(name).stem if name.lower().endswith(IMAGE_SUFFIXES) else name
