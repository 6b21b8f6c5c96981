"""The study table, and the class table beside it."""

import math
import os
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from ..base.errors import HistolexError
from ..base.files import FileFinder, PathLike
from ..base.names import Spellings, header_key, name_key, plain_text, unique_names
from ..sheets.spreadsheet import read_sheet
from .checksums import checksum
from .classes import MAX_CLASSES, TissueClass, default_color
from .examples import Example, Study
from .formats.drawings import RegionFile
from .formats.image_files import each_scan, read_image
from .formats.region_files import REGION_SUFFIXES, read_regions
from .formats.scans import scan_path, split_scan
from .masks import MAX_VALUE, Mask, color_value
from .placement import misplacement
from .transaction import finish_transaction

STUDY_FILE, CLASS_FILE = "study.csv", "classes.csv"
ORIGINALS = ("original_regions", "original_analysis")  # where a project notes the files that a row's regions came from
# Only files with this ending are ever replaced. Other programs' files hold more than Histolex reads from them.
OWN_REGIONS = ".histolex.geojson"
STUDY_COLUMNS = {
    "image": ("image", "images"),
    "class": ("class", "label", "classes"),
    "regions": ("regions", "region", "mask", "masks"),
    "analysis": ("analysis", "analysis regions", "analysis region"),
    "patient": (
        "patient",
        "patient id",
        "patients",
        "patient no",
        "patient number",
        "subject",
        "subject id",
        "case id",
    ),
    "microns_per_pixel": ("microns per pixel", "mpp"),
    "class_covers_rest": ("class covers rest",),
    "image_checksum": ("image checksum",),
}
CLASS_COLUMNS = {"class": ("class", "name"), "value": ("value",), "color": ("color", "colour")}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}


@dataclass(frozen=True)
class StudyRow:
    """What one row says, with its files found and its names spelt as they first were."""

    line: int
    image: Path
    regions: Path | None
    label: str | None
    patient: str | None
    microns_per_pixel: float | None
    covers_rest: bool
    checksum: str | None
    #: The region file whose areas are each measured.
    analysis: Path | None = None
    #: The user's own columns in the table's order, as the text of their cells.
    others: Mapping[str, str] = field(default_factory=dict)

    @property
    def has_own_regions(self) -> bool:
        return str(self.regions).endswith(OWN_REGIONS)


class StudyTable:
    """The rows of a study table, or of the `study.csv` in a folder, and the classes beside it. No pixels are read."""

    def __init__(self, path: PathLike, encoding: str | None = None) -> None:
        path, finder = Path(path), FileFinder()
        finish_transaction(path if path.is_dir() else path.parent)
        self.path = path = finder.find(path / STUDY_FILE) if path.is_dir() else path
        self.classes, self.values = read_classes(path.with_name(CLASS_FILE), encoding)
        self._spelt, patient_spelt = Spellings(item.name for item in self.classes), Spellings()

        def file(text: str) -> Path:
            return finder.find(path.parent / text.strip('"').replace("\\", "/"))  # Windows copies a path with quotes

        self.rows: list[StudyRow] = []
        #: What `scans` and `study` found that is probably a mistake.
        self.doubts: list[str] = []
        lines, others = _read_rows(path, "study table", STUDY_COLUMNS, self._named_classes, encoding)
        used, own_cells = others.attrs.get("encoding"), others.to_dict("index")
        is_sure = used is None or used.lower().startswith(("ascii", "utf"))
        self.notes = [] if is_sure else [f"{path.name} was read as {used}; if names are garbled, save it as UTF-8."]
        for line, cells in lines.items():
            with in_row(path, line):
                row = StudyRow(
                    line,
                    _with_scan(file(cells["image"]), _scan_in(own_cells.get(line, {}))),
                    file(cells["regions"]) if "regions" in cells else None,
                    self._spelt(cells["class"]) if "class" in cells else None,
                    patient_spelt(cells["patient"]) if "patient" in cells else None,
                    pixel_size(cells.get("microns_per_pixel")),
                    _is_yes(cells.get("class_covers_rest", "no")),
                    cells.get("image_checksum"),
                    file(cells["analysis"]) if "analysis" in cells else None,
                    {name: text for name, text in own_cells.get(line, {}).items() if name not in ORIGINALS},
                )
            self.rows.append(row)

    def _named_classes(self, cells: Collection[str]) -> set[str]:
        """NA and the like are classes where the class table lists them, and so is a minus that has a plus beside it."""
        listed = {name_key(item.name) for item in self.classes}
        is_graded = any(re.fullmatch(r"\d?[+±]+|\+/-", plain_text(text)) for text in cells)
        return {text for text in cells if name_key(text) in listed or (text == "-" and is_graded)}

    def labels(self, row: StudyRow) -> RegionFile | Mask:
        """What the file in a row's `regions` holds."""
        if row.regions is None:
            return RegionFile([])
        with in_row(self.path, row.line):
            if row.regions.suffix.lower() in REGION_SUFFIXES:
                found = read_regions(row.regions)
                found[:] = [replace(item, class_name=self._spelt(item.class_name)) for item in found]
                return found
            return Mask(row.regions, self.values or None)

    def scans(self) -> list[StudyRow]:
        """The rows, with one for each scan where a row names none of a file's several.

        Regions cannot belong to several, so a row that has some means the first, and `doubts` says so.
        """
        rows = []
        for row in self.rows:
            if len(scans := each_scan(row.image)) > 1 and (row.regions or row.analysis or row.checksum):
                note = f"{row.image.name} has {len(scans)} scans and row {row.line} means the first; to mean another, "
                self.doubts.append(f"{note}write it as {scans[1].name}.")
                scans = scans[:1]
            rows += [replace(row, image=scan) for scan in scans]
        return rows

    def study(self) -> Study:
        if not self.rows:
            raise HistolexError(f"The study table {self.path} lists no images; add a row for each under the header.")
        examples = []
        for row in self.scans():
            labels = self.labels(row)
            with in_row(self.path, row.line):
                image = read_image(row.image, microns_per_pixel=row.microns_per_pixel)
                if row.checksum and row.checksum != checksum(row.image):
                    raise HistolexError(
                        f"The image {row.image} is not the file that was labelled; put that back, or empty the row's "
                        "image_checksum if the labels suit this one."
                    )
                if isinstance(labels := labels.on(image), RegionFile) and not row.has_own_regions:
                    self.doubts += filter(None, [misplacement(labels, image)])
                examples.append(Example.of(image, labels, row.patient, row.label, rest=row.covers_rest))
        return Study(examples, self.classes)


def read_study(path: PathLike, *, encoding: str | None = None) -> Study:
    """Read a study table. It warns of regions that lie mostly outside their image or on glass.

    Parameters
    ----------
    path
        The table, or a folder that holds `study.csv`. Rows without labels become examples without regions.
    encoding
        That of a text table, where it is guessed wrongly.

    Examples
    --------
    >>> import PIL.Image
    >>> folder = getfixture("tmp_path")
    >>> PIL.Image.new("RGB", (64, 64)).save(folder / "a.png")
    >>> _ = (folder / "study.csv").write_text("image,class\\na.png,tumour")
    >>> read_study(folder).examples[0].class_names
    ['tumour']
    """
    study = (table := StudyTable(path, encoding)).study()
    for doubt in table.doubts:
        warnings.warn(doubt, stacklevel=2)
    return study


def _scan_in(cells: Mapping[str, str]) -> str | None:
    return next((text for name, text in cells.items() if header_key(name) == "scan" and not means_empty(text)), None)


def _with_scan(path: Path, scan: str | None) -> Path:
    """A column of that name may be the user's own, beside files that have only one scan."""
    return scan_path(path, scan) if scan and split_scan(path)[1] is None and len(each_scan(path)) > 1 else path


def means_empty(text: str) -> bool:
    return text.lower() in _MISSING


def _is_yes(text: str) -> bool:
    if (word := name_key(text)) not in ("yes", "true", "1", "no", "false", "0"):
        raise HistolexError(f"The class_covers_rest {text!r} is neither yes nor no; correct it.")
    return word in ("yes", "true", "1")


def pixel_size(text: str | None) -> float | None:
    if not text:
        return None
    if not 0 < (size := _number(text)) < 1e9:
        raise HistolexError(f"The pixel size {text!r} is not a positive number; correct it.")
    return size


def read_classes(path: Path, encoding: str | None = None) -> tuple[list[TissueClass], dict[int, str]]:
    """The classes and the class of each mask value, or none if there is no such table."""
    classes: dict[str, TissueClass] = {}
    values: dict[int, str] = {}
    if not os.path.lexists(path := FileFinder().find(path)):
        return [], values
    # A region file may well call a class "?".
    rows, _ = _read_rows(path, "class table", CLASS_COLUMNS, lambda cells: set(cells) - {""}, encoding)
    for line, row in rows.items():
        with in_row(path, line):
            value = class_value(row["value"]) if "value" in row else None
            if value == 0:  # often listed as "background", but 0 is unlabelled
                continue
            item = TissueClass(row["class"], row.get("color") or default_color(len(classes)))
            name = classes.setdefault(name_key(item.name), item).name
            if value and values.setdefault(value, name) != name:
                raise HistolexError(
                    f"The value {row['value']} belongs to {values[value]!r} already; give each its own."
                )
            if len(classes) > MAX_CLASSES:
                raise HistolexError(f"There are over {MAX_CLASSES} classes; check that they are not names or ids.")
    return list(classes.values()), values


def _read_rows(
    path: Path,
    what: str,
    columns: Mapping[str, Sequence[str]],
    named_classes: Callable[[Collection[str]], set[str]],
    encoding: str | None,
) -> tuple[dict[int, dict[str, str]], pd.DataFrame]:
    """The filled cells under the standard names of `columns`, of which the first is required, and the other columns.

    `named_classes` says which cells of the class column name a class although they look like NA.
    """
    required = next(iter(columns))
    sheet = read_sheet(path, what, columns[required], encoding=encoding)
    places = column_places(sheet, columns, f"{what} {path}")
    if required not in places:
        raise HistolexError(f"The {what} {path} has no column named {required!r}; add one to its header.")
    rows, named = {}, named_classes(set(sheet.iloc[:, places["class"]])) if "class" in places else set()
    for line, texts in zip(sheet.index, sheet.iloc[:, list(places.values())].to_numpy(), strict=True):
        cells = zip(places, texts, strict=True)
        row = {column: text for column, text in cells if not means_empty(text) or (column == "class" and text in named)}
        if row and required not in row:
            raise HistolexError(f"Row {line} of {path} has no {required}; fill it in or delete the row.")
        if row:
            rows[line] = row
    others = sheet.iloc[:, [at for at, name in enumerate(sheet.columns) if name and at not in places.values()]]
    return rows, others.set_axis(unique_names(list(others.columns)), axis=1)


def column_places(sheet: pd.DataFrame, columns: Mapping[str, Sequence[str]], name: str) -> dict[str, int]:
    """Where in the sheet each of the standard columns is, if it is there."""
    headers = [header_key(re.sub(r"[.-]", "", header)) for header in sheet.columns]
    places = {}
    for column, spellings in columns.items():
        if header := next((spelling for spelling in spellings if header_key(spelling) in headers), None):
            if headers.count(header_key(header)) > 1:
                raise HistolexError(f"The {name} has two columns named {header!r}; remove one.")
            places[column] = headers.index(header_key(header))
    return places


def class_value(text: str) -> int:
    """The value in a mask: a whole number, or a colour."""
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        return color_value(text)
    if not (0 <= (number := _number(text)) <= MAX_VALUE and number.is_integer()):
        raise HistolexError(
            f"The value {text!r} is neither a whole number up to {MAX_VALUE:,} nor #rrggbb; correct it."
        )
    return int(number)


def _number(text: str) -> float:
    try:
        return float(plain_text(text).replace(",", "."))
    except ValueError:
        return math.nan


@contextmanager
def in_row(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except HistolexError as error:
        message = str(error)
        raise HistolexError(f"Row {line} of {path.name}: {message[0].lower()}{message[1:]}") from error
