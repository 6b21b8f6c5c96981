"""The images that files, folders and study tables stand for."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

from ...base.errors import HistolexError
from ...base.files import PathLike
from ...base.names import name_key
from ...sheets.spreadsheet import TABLE_SUFFIXES
from ...study import Example, Region, read_image, read_regions
from ...study.classes import is_ignore
from ...study.formats.region_files import REGION_SUFFIXES
from ...study.formats.slide_parts import dicom_series
from ...study.masks import Mask
from ...study.project.images import images_under
from ...study.table import StudyTable, read_classes
from ...study.tracing import trace_labels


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
        return trace_labels(mask.labels(names), names)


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
            slide = dicom_series(case.path) or real
            slides[slide] = _merged(slides.get(slide, case), case)
    return list(slides.values())


def _rows(table: Path) -> list[Case]:
    return [Case(row.image, row.patient, row.microns_per_pixel, row.regions, table) for row in StudyTable(table).rows]


def _scan(folder: Path) -> list[Case]:
    cases = list(map(Case, images_under(folder)))
    return cases + (_rows(folder / "study.csv") if (folder / "study.csv").is_file() else [])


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
