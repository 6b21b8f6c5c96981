"""The study table, and the class table beside it."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from ..base.errors import HistolexError
from ..base.files import PathLike
from ..base.names import header_key, name_key, plain_text
from ..sheets.spreadsheet import read_sheet
from .classes import MAX_CLASSES, TissueClass, default_color
from .examples import Example, Study
from .formats.image_files import read_image
from .formats.region_files import REGION_SUFFIXES, read_regions
from .labels import GivenLabels
from .masks import MAX_VALUE, Mask, color_value
from .regions import Region

STUDY_FILE, CLASS_FILE = "study.csv", "classes.csv"
STUDY_COLUMNS = {
    "image": ("image", "images"),
    "class": ("class", "label", "classes"),
    "regions": ("regions", "region", "mask", "masks"),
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
}
CLASS_COLUMNS = {"class": ("class", "name"), "value": ("value",), "color": ("color", "colour")}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}


def read_study(path: PathLike) -> Study:
    """Read a study table, or the `study.csv` in a folder. Rows without labels become examples without regions."""
    path = FileFinder().find(Path(path) / STUDY_FILE) if Path(path).is_dir() else Path(path)
    classes, values = read_classes(path.with_name(CLASS_FILE))
    rows = read_study_rows(path, classes)
    spelt, patient_spelt = Spellings(item.name for item in classes), Spellings()
    examples = []
    for line, row in rows.items():
        with in_row(path, line):
            image = read_image(row["image"], microns_per_pixel=pixel_size(row))
            diagnosis = spelt(row["class"]) if "class" in row else None
            labels: GivenLabels = row_labels(row, values, spelt) if "regions" in row else diagnosis or []
            patient = patient_spelt(row["patient"]) if "patient" in row else None
            examples.append(Example.of(image, labels, patient, diagnosis))
    return Study(examples, classes)


class Spellings:
    """Gives every name as it was first spelt."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._first = {name_key(name): name for name in known}

    def __call__(self, name: str) -> str:
        return self._first.setdefault(name_key(name), name)


class FileFinder:
    """Finds files as Windows and macOS do, whatever the letter case and however an accent is stored."""

    def __init__(self) -> None:
        self._listing = cache(self._names_in)

    def find(self, path: Path) -> Path:
        """The one file that `path` can mean, or else `path` itself."""
        if os.path.lexists(path):
            return path
        found = Path()
        for part in path.parts:
            names = [part] if os.path.lexists(found / part) else self._listing(found).get(plain_text(part), [])
            if len(names) != 1:
                return path
            found /= names[0]
        return found

    @staticmethod
    def _names_in(folder: Path) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        with suppress(OSError):
            for entry in folder.iterdir():
                names.setdefault(plain_text(entry.name), []).append(entry.name)
        return names


def row_labels(row: Mapping[str, str], values: Mapping[int, str], spelt: Spellings) -> list[Region] | Mask:
    """What the file in a row's `regions` holds."""
    if row["regions"].lower().endswith(REGION_SUFFIXES):
        return [replace(item, class_name=spelt(item.class_name)) for item in read_regions(row["regions"])]
    return Mask(row["regions"], values or None)


def means_empty(text: str) -> bool:
    return text.lower() in _MISSING


def read_study_rows(path: Path, classes: Collection[TissueClass] = ()) -> dict[int, dict[str, str]]:
    """Each row's filled cells by line, with paths resolved. No image is opened. NA is a class if it is in `classes`."""
    listed, finder = {name_key(item.name) for item in classes}, FileFinder()
    rows = _read_rows(path, "study table", STUDY_COLUMNS, lambda text: name_key(text) in listed)
    for row in rows.values():
        for column in row.keys() & {"image", "regions"}:
            written = row[column].strip('"').replace("\\", "/")  # Windows copies a path with quotes
            row[column] = str(finder.find(path.parent / written))
    return rows


def pixel_size(row: Mapping[str, str]) -> float | None:
    if (text := row.get("microns_per_pixel")) is None:
        return None
    if not 0 < (size := _number(text)) < 1e9:
        raise HistolexError(f"The pixel size {text!r} is not a positive number; correct it.")
    return size


def read_classes(path: Path) -> tuple[list[TissueClass], dict[int, str]]:
    """The classes and the class of each mask value, or none if there is no such table."""
    classes: dict[str, TissueClass] = {}
    values: dict[int, str] = {}
    if not os.path.lexists(path := FileFinder().find(path)):
        return [], values
    # A region file may well call a class "?".
    for line, row in _read_rows(path, "class table", CLASS_COLUMNS, bool).items():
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
    path: Path, what: str, columns: Mapping[str, Sequence[str]], is_class: Callable[[str], bool]
) -> dict[int, dict[str, str]]:
    """The filled cells under the standard names of `columns`, of which the first is required.

    `is_class` says whether a cell such as NA names a class after all.
    """
    required = next(iter(columns))
    sheet = read_sheet(path, what, columns[required])
    places = column_places(sheet, columns, f"{what} {path}")
    if required not in places:
        raise HistolexError(f"The {what} {path} has no column named {required!r}; add one to its header.")
    rows = {}
    for line, texts in zip(sheet.index, sheet.iloc[:, list(places.values())].to_numpy(), strict=True):
        cells = zip(places, texts, strict=True)
        row = {
            column: text for column, text in cells if not means_empty(text) or (column == "class" and is_class(text))
        }
        if row and required not in row:
            raise HistolexError(f"Row {line} of {path} has no {required}; fill it in or delete the row.")
        if row:
            rows[line] = row
    return rows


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
