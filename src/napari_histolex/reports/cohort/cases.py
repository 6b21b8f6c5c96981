"""The images that files, folders and study tables stand for."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile
from pathlib import Path
from typing import cast

import shapely

from ...base.errors import HistolexError
from ...base.files import FileFinder, PathLike
from ...base.names import name_key
from ...sheets.spreadsheet import TABLE_SUFFIXES
from ...study import Labels, Region, read_image, read_regions
from ...study.classes import is_ignore
from ...study.formats.image_files import each_scan
from ...study.formats.region_files import REGION_SUFFIXES
from ...study.formats.slide_parts import slide_key
from ...study.formats.zarrs import is_zarr
from ...study.labels import Regions
from ...study.masks import Mask
from ...study.project.cells import cell_column, cell_path
from ...study.project.images import images_under
from ...study.table import CLASS_FILE, STUDY_FILE, StudyRow, StudyTable, read_classes
from ...study.tracing import trace_labels


@dataclass(frozen=True)
class Case:
    """An image of a cohort, and what the study table that lists it says of it.

    Parameters
    ----------
    path, table
        The image's file, and that of the table.
    patient, microns_per_pixel, label
        Its patient, pixel size and class.
    regions, analysis, cells
        The files of its labels, its analysis regions and its cells.
    others
        The table's own columns.

    Examples
    --------
    >>> Case(Path("slide.svs"), patient="P1").patient
    'P1'
    """

    path: Path
    patient: str | None = None
    microns_per_pixel: float | None = None
    regions: Path | None = None
    table: Path | None = None
    analysis: Path | None = None
    cells: Path | None = None
    label: str | None = None
    others: Mapping[str, str] = field(default_factory=dict, hash=False)

    def files(self) -> list[Path]:
        """The files beside the image that its figures depend on."""
        by_value = [self._class_file] if self._has_mask and self._class_file.is_file() else []
        return [*filter(None, (self.regions, self.analysis, self.cells)), *by_value]

    def labels(self, classes: Sequence[str]) -> Labels:
        """What the user painted, unless it is a mask of other classes.

        It is whole in memory, so that it can be sent to a cluster.
        """
        if self.regions is None:
            return Regions()
        if not self._has_mask:
            return Regions(read_regions(self.regions, read_image(self.path)))
        values, keys = read_classes(self._class_file)[1], set(map(name_key, classes))
        listed = any(is_ignore(name) or name_key(name) in keys for name in values.values())
        if not (listed if values else any(key.startswith("class ") for key in keys)):  # as unnamed values are called
            return Regions()
        mask = Mask(self.regions, values or None).on(image := read_image(self.path))
        mask.check(image)
        return Mask(mask.labels(mask.label_names), dict(enumerate(mask.label_names, 1)))

    def ignored(self) -> list[Region]:
        """The regions that decide what is left out: each Ignore, and all that covers one."""
        if isinstance(labels := self.labels([]), Mask):
            names = sorted(filter(is_ignore, labels.label_names))
            return trace_labels(labels.labels(names), names) if names else []
        regions = list(dropwhile(lambda region: not is_ignore(region.class_name), cast(Regions, labels)))
        ignored = shapely.STRtree([region.geometry for region in regions if is_ignore(region.class_name)])
        return [region for region in regions if len(ignored.query(region.geometry))]

    @property
    def _has_mask(self) -> bool:
        return self.regions is not None and self.regions.suffix.lower() not in REGION_SUFFIXES

    @property
    def _class_file(self) -> Path:
        return (self.table or self.path).with_name(CLASS_FILE)


def find_cases(inputs: Iterable[PathLike]) -> list[Case]:
    """Each image once, in the order given.

    Parameters
    ----------
    inputs
        Images, folders and study tables. A folder also stands for the rows of its `study.csv`.

    Examples
    --------
    >>> [case.path.name for case in find_cases(["a.svs", "b.svs", "a.svs"])]
    ['a.svs', 'b.svs']
    """
    found: list[Case] = []
    for path in map(Path, inputs):
        if path.is_dir() and not is_zarr(path):
            cases = _scan(path)
        else:
            cases = _rows(path) if path.suffix.lower() in TABLE_SUFFIXES else list(map(Case, each_scan(path)))
        if not cases:
            raise HistolexError(f"{path} holds no images; give images or slides, their folder or a study table.")
        found += cases
    masks = {os.path.realpath(file) for case in found for file in (case.regions, case.cells) if file}
    slides: dict[str, Case] = {}
    for case in found:
        real = os.path.realpath(case.path)
        if case.table or real not in masks:
            slide = slide_key(case.path) or real
            slides[slide] = _merged(slides.get(slide, case), case)
    return list(slides.values())


def _rows(table: Path) -> list[Case]:
    rows, finder = StudyTable(table).scans(), FileFinder()
    column = cell_column(rows)

    def case(row: StudyRow) -> Case:
        cells = cell_path((others := dict(row.others)).pop(column, ""), table.parent, finder)
        return Case(
            row.image, row.patient, row.microns_per_pixel, row.regions, table, row.analysis, cells, row.label, others
        )

    return list(map(case, rows))


def _scan(folder: Path) -> list[Case]:
    cases = list(map(Case, images_under(folder)))
    return cases + (_rows(table) if (table := folder / STUDY_FILE).is_file() else [])


def _merged(first: Case, again: Case) -> Case:
    if first.patient and again.patient and name_key(first.patient) != name_key(again.patient):
        raise HistolexError(
            f"The image {first.path} is listed under the patients {first.patient!r} and {again.patient!r}; keep one."
        )
    for what in ("analysis", "cells"):
        if len({os.path.realpath(file) for case in (first, again) if (file := getattr(case, what))}) > 1:
            raise HistolexError(f"The image {first.path} is listed with two files under {what!r}; put all in one file.")
    labelled = first if first.regions or not again.table else again
    return replace(
        labelled,
        path=first.path,
        patient=first.patient or again.patient,
        microns_per_pixel=first.microns_per_pixel or again.microns_per_pixel,
        analysis=first.analysis or again.analysis,
        cells=first.cells or again.cells,
        label=first.label or again.label,
        others={
            name: first.others.get(name) or again.others.get(name, "") for name in {**first.others, **again.others}
        },
    )
