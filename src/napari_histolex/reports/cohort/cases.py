"""The images that files, folders and study tables stand for."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import dropwhile
from pathlib import Path

from ...base.errors import HistolexError
from ...base.files import PathLike
from ...base.names import name_key, natural_order
from ...sheets.spreadsheet import TABLE_SUFFIXES
from ...study import Example, Region, read_image, read_regions
from ...study.classes import is_ignore
from ...study.formats.image_files import IMAGE_SUFFIXES
from ...study.formats.levels import open_slide, reading
from ...study.formats.region_files import REGION_SUFFIXES
from ...study.masks import Mask
from ...study.table import in_row, pixel_size, read_classes, read_study_rows
from ..tracing import trace

OVERLAY_SUFFIX = ".overlay.png"
_MOST_STUDY_BYTES = 4 << 20  # a larger table among images holds measurements, and is slow to read


@dataclass(frozen=True)
class Case:
    """An image, and what the study `table` that lists it says of it."""

    path: Path
    patient: str | None = None
    microns_per_pixel: float | None = None
    regions: Path | None = None
    table: Path | None = None

    def ignored(self) -> list[Region]:
        """The regions that decide what is left out: the first Ignore, and all that may cover it."""
        if self.regions is None or self.table is None:
            return []
        if self.regions.suffix.lower() in REGION_SUFFIXES:
            return list(dropwhile(lambda region: not is_ignore(region.class_name), read_regions(self.regions)))
        values = read_classes(self.table.with_name("classes.csv"))[1]
        if not (names := sorted(filter(is_ignore, set(values.values())))):
            return []
        mask = Mask(self.regions, values)
        Example(read_image(self.path), mask)  # refuses a mask of another size
        return [Region(outline, names[0]) for outline in trace(mask.labels(names))[0]]


def find_cases(inputs: Iterable[PathLike]) -> list[Case]:
    """Each image once, in the order given. A folder also stands for the rows of its `study.csv`."""
    found: list[Case] = []
    for path in map(Path, inputs):
        cases = _scan(path) if path.is_dir() else _rows(path) if path.suffix.lower() in TABLE_SUFFIXES else [Case(path)]
        if not cases:
            raise HistolexError(f"{path} holds no images; give images or slides, their folder or a study table.")
        found += cases
    masks = {os.path.realpath(case.regions) for case in found if case.regions}
    slides: dict[str, Case] = {}
    for case in found:
        real = os.path.realpath(case.path)
        if case.table or real not in masks:
            slide = _dicom_series(case.path) or real
            slides[slide] = _merged(slides.get(slide, case), case)
    return list(slides.values())


def companions(path: Path) -> list[Path]:
    """The other files that hold parts of a slide."""
    match path.suffix.lower():
        case ".mrxs":
            return sorted(path.with_suffix("").glob("*"))
        case ".vms":
            with reading(path):
                named = {line.partition("=")[2].strip() for line in path.read_text("utf-8", "replace").splitlines()}
            return [file for file in sorted(path.parent.iterdir()) if file.name in named]
        case ".dcm" if series := _dicom_series(path):
            return [file for file in sorted(path.parent.iterdir()) if file != path and _dicom_series(file) == series]
    return []


def _rows(table: Path) -> list[Case]:
    cases = []
    for line, row in read_study_rows(table).items():
        with in_row(table, line):
            regions = Path(row["regions"]) if "regions" in row else None
            cases.append(Case(Path(row["image"]), row.get("patient"), pixel_size(row), regions, table))
    return cases


def _scan(folder: Path) -> list[Case]:
    files = sorted(_visible_files(folder), key=lambda file: natural_order(str(file)))
    images = [file for file in files if file.name.lower().endswith(IMAGE_SUFFIXES)]
    parts: set[Path] = set()
    for file in files:
        # Most tables are no study, and a damaged slide is named when it is classified.
        with suppress(HistolexError, OSError):
            if file.suffix.lower() == ".csv" and file.stat().st_size <= _MOST_STUDY_BYTES:
                parts.update(case.regions for case in _rows(file) if case.regions)
            elif file.suffix.lower() != ".dcm":  # any file of a series opens it, so `find_cases` keeps one
                parts.update(companions(file))
    excluded = set(map(os.path.realpath, parts))
    cases = [Case(file) for file in images if os.path.realpath(file) not in excluded]
    return cases + (_rows(folder / "study.csv") if (folder / "study.csv").is_file() else [])


def _visible_files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise HistolexError(f"The folder {error.filename} cannot be listed ({error.strerror}); check its permissions.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if name[0] != "." and not name.endswith(OVERLAY_SUFFIX))


def _merged(first: Case, again: Case) -> Case:
    if first.patient and again.patient and name_key(first.patient) != name_key(again.patient):
        raise HistolexError(
            f"The image {first.path} is listed under the patients {first.patient!r} and {again.patient!r}; keep one."
        )
    labelled = first if first.regions or not again.table else again
    return replace(
        labelled,
        path=first.path,
        patient=first.patient or again.patient,
        microns_per_pixel=first.microns_per_pixel or again.microns_per_pixel,
    )


def _dicom_series(path: Path) -> str | None:
    """What the files of one DICOM slide share. None for any other file, or one that cannot be read."""
    if path.suffix.lower() == ".dcm":
        with suppress(HistolexError), reading(path):
            return _series_of(path.resolve(), path.stat().st_mtime_ns)
    return None


@lru_cache(maxsize=1 << 16)
def _series_of(path: Path, stamp: int) -> str:
    return f"{path.parent}:{open_slide(path, stamp).properties['dicom.SeriesInstanceUID']}"
