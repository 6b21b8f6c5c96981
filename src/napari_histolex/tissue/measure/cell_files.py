"""Reading cells from other tools' files: tables, QuPath's GeoJSON and label images."""

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...base.errors import HistolexError
from ...base.files import PathLike, existing_file, read_file
from ...base.names import header_key
from ...sheets.rows import detect_encoding
from ...sheets.spreadsheet import read_sheet
from ...study import Image
from ...study.frames import Frame, nearest_rows
from ...study.masks import mask_values
from ...study.project.cells import JSON_SUFFIXES, LABEL_SUFFIXES
from .cells import Cells
from .settings import MeasureSettings

_MOST_JSON_BYTES, _HEAD_BYTES = 500 << 20, 1 << 17
# One µ is too little to tell a file's encoding by, so it may come as any other letter.
_UNIT = r"(?:[(\[]?(?:(?P<microns>[^ -~]+m?|um|microns)|px|pixels)[)\]]?)?"
_WORD = r"(?:centroid|(?:location)?cent(?:er|re)|cell|pos|position)?"
# napari and scikit-image number the axes, and count from the first pixel's centre.
_AXES = [
    re.compile(rf"(?:{_WORD}{letter}{_WORD}|(?P<numbered>(?:axis|centroid)-{number})){_UNIT}")
    for letter, number in (("x", 1), ("y", 0))
]
_CLASS_COLUMNS, _SCORE_COLUMNS = ("classification", "class", "phenotype"), ("grade", "score", "positive", "status")
_NOT_CELLS = re.compile("annotation|tile|tma|root", re.IGNORECASE)


def read_cells(path: PathLike, image: Image, settings: MeasureSettings | None = None) -> Cells:
    """Read an image's cells from a table with x and y, from QuPath's detections as GeoJSON, or from a label image.

    Parameters
    ----------
    path
        A `.csv`, `.tsv`, `.txt`, `.xlsx`, `.geojson`, `.json`, `.tif` or `.png` file.
    image
        Gives the pixel size for places in µm, and its name picks the rows of a table of several images.
    settings
        Their `cell_measurement` and `cell_thresholds` grade the cells, in place of their classes.

    Examples
    --------
    >>> import tempfile
    >>> from napari_histolex.study import as_image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "cells.csv").write_text("Centroid X um,Centroid Y um,Class\\n2,3,Positive")
    ...     read_cells(Path(folder, "cells.csv"), as_image(np.zeros((9, 9)), microns_per_pixel=0.5)).x.tolist()
    [4.0]
    """
    path, settings = existing_file(path, "cell file"), settings or MeasureSettings()
    suffix, measurement = path.suffix.lower(), settings.cell_measurement
    try:
        if suffix in LABEL_SUFFIXES:
            if (labels := mask_values(path, by_color=False).squeeze()).shape[:2] != image.file_shape:
                raise HistolexError("It is not of its image's size; export it at that size.")
            labels = labels if len(labels) == image.shape[0] else labels[nearest_rows(len(labels), image.shape[0])]
            if len(cells := Cells.of_labels(labels)) == 1:
                raise HistolexError("It has only one number; give each cell a number of its own.")
            return cells
        if suffix in JSON_SUFFIXES:
            table = _detections(path, measurement)
        else:
            table = read_sheet(path, "cell file") if suffix in (".xlsx", ".xlsm") else _text_table(path, measurement)
        return _cells(_of_image(table, image), image, settings)
    except HistolexError as error:
        raise HistolexError(f"The cell file {path} cannot be used. {error}") from error
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        raise HistolexError(f"The cell file {path} cannot be read ({error}); export it again.") from error


def _axes(names: Sequence[str]) -> list[tuple[str, re.Match[str]]]:
    """The columns for x and y, as far as they are there. Pixels are preferred to microns."""
    found = [[(name, match) for name in names if (match := axis.fullmatch(header_key(name)))] for axis in _AXES]
    return [min(own, key=lambda pair: bool(pair[1]["microns"])) for own in found if own]


def _text_table(path: Path, measurement: str | None) -> pd.DataFrame:
    """Only the columns that are needed, since a slide's table has a million rows and dozens of columns."""
    with path.open("rb") as file:
        encoding = detect_encoding(head := file.read(_HEAD_BYTES)).replace("ascii", "utf-8")
    wanted = {*_CLASS_COLUMNS, *_SCORE_COLUMNS, "image", "axis-2", header_key(measurement or "image")}
    for line, text in enumerate(head.decode(encoding, "replace").splitlines()[:100]):
        for separator in "\t;,|":
            if len(axes := _axes(names := next(csv.reader([text], delimiter=separator), []))) == 2:
                used = [*dict(axes), *(name for name in names if header_key(name) in wanted)]
                options: dict[str, Any] = {"encoding": encoding, "encoding_errors": "replace", "low_memory": False}
                table = pd.read_csv(path, sep=separator, skiprows=line, usecols=used, index_col=False, **options)
                return table.set_axis(table.index + line + 2).dropna(how="all")
    return pd.DataFrame()


def _detections(path: Path, measurement: str | None) -> pd.DataFrame:
    rows: list[tuple[float, float, str | None, Any]] = []

    def take(item: dict[str, Any]) -> Any:
        """Each feature is dropped as soon as it is parsed, since its outline takes fifty times its text."""
        if not (geometry := item.get("nucleusGeometry") or item.get("geometry")):
            return item
        properties = item.get("properties") or {}
        kind = properties.get("objectType") or properties.get("object_type") or item.get("id") or ""
        points = geometry["coordinates"]
        if geometry["type"] in ("Polygon", "MultiPolygon") and not _NOT_CELLS.search(str(kind)):
            xs, ys, *_ = zip(*(points[0] if geometry["type"] == "Polygon" else points[0][0])[1:], strict=True)
            points = [(sum(xs) / len(xs), sum(ys) / len(ys))]
        elif geometry["type"] != "MultiPoint":
            points = [points] * (geometry["type"] == "Point")
        name, values = properties.get("classification"), properties.get("measurements") or {}
        if isinstance(name, dict):
            name = ": ".join(name.get("names") or [name.get("name") or ""])
        values = {each["name"]: each["value"] for each in values} if isinstance(values, list) else values
        rows.extend((x, y, name, values.get(measurement)) for x, y, *_ in points)
        return None

    document = json.loads(read_file(path, "cell file", _MOST_JSON_BYTES), object_hook=take)
    if not rows and (document.get("features", True) if isinstance(document, dict) else document) != []:
        raise HistolexError("It holds no detections or points; export the cells, and not the annotations alone.")
    table = pd.DataFrame(rows, range(1, len(rows) + 1), ["x", "y", "class", measurement or ""])
    return table.dropna(axis=1, how="all") if rows else table


def _of_image(table: pd.DataFrame, image: Image) -> pd.DataFrame:
    column = next((name for name in table if header_key(name) == "image"), None)
    if column is None or table[column].nunique() < 2:
        return table
    own = Path(image.name)
    names = [name for name in table[column].unique() if str(name).partition(" - ")[0] in (own.name, own.stem)]
    if len(names) != 1:
        raise HistolexError(f"It lists several images, and not just one named {own.name}; export this image's alone.")
    return table[table[column] == names[0]]


def _cells(table: pd.DataFrame, image: Image, settings: MeasureSettings) -> Cells:
    columns, places = {header_key(name): name for name in table}, []
    if len(axes := _axes(list(table))) < 2 or "axis-2" in columns:
        raise HistolexError("It has no columns x and y; name them so.")
    # QuPath and programs like it pass over a picture's orientation tag, and napari shows it upright.
    matrix = image.matrix_from(Frame.UPRIGHT if axes[-1][1]["numbered"] else Frame.STORED)[:2]
    for (name, match), stretch in zip(axes, np.hypot(*matrix[:, :2]), strict=True):
        if match["microns"] and not image.microns_per_pixel:
            raise HistolexError("Its places are in µm, and the image has no pixel size; give the pixel size.")
        scale = image.microns_per_pixel * stretch if match["microns"] else 1
        places.append(_numbers(table[name], needed=True) / scale + 0.5 * bool(match["numbered"]))
    x, y = matrix @ [*places, np.ones(len(table))]
    if measurement := settings.cell_measurement:
        if header_key(measurement) not in columns:
            raise HistolexError(f"It has no measurement {measurement!r}; spell it as the file does.")
        return Cells.at(x, y, _numbers(table[columns[header_key(measurement)]]), settings.cell_thresholds)
    for key in [key for key in (*_CLASS_COLUMNS, *_SCORE_COLUMNS) if key in columns]:
        scores = table[columns[key]]
        numbers = pd.to_numeric(pd.Series(scores.dropna().unique()).astype(str), errors="coerce").dropna()
        # A class that is a number is a type of cell, and a score with a fraction is the detector's confidence.
        are_grades = numbers.empty or (key in _SCORE_COLUMNS and (numbers % 1 == 0).all())
        if are_grades and (cells := Cells.at(x, y, scores)).scored:
            return cells
    return Cells.at(x, y)


def _numbers(column: pd.Series, *, needed: bool = False) -> np.ndarray:
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype("string").str.strip().str.replace(",", ".").replace(["", "NaN"], None)
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := ~np.isfinite(numbers) & (needed | column.notna())).any():
        raise HistolexError(f"Row {column.index[wrong][0]} has no number under {column.name!r}; correct it.")
    return numbers
