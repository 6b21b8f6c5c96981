"""A cohort's results as tables: a row for each image, region, object and patient."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import nan
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...base.names import Spellings, header_key, name_key
from ...study.table import means_empty
from ...tissue import TissueModel
from ...tissue.measure.figures import Figures, check_names
from ...tissue.measure.objects import OBJECT_COLUMNS
from .cases import Case
from .folder import REPORT, OutputFolder, output_files
from .work import Failure, Result

LABELLED = "labelled class"
_UNFAMILIAR = "is unlike the training images, so it has no class; check its stain, scale and focus."
FORMAT_1 = (
    "The model has format 1, which does not record whether a class includes empty space, so lumens and air count as "
    "tissue, and neither clean-up nor labels apply by default. Train it again to change that."
)
_OF_IMAGES = (
    "microns_per_pixel",
    "assumption",
    "unfamiliar",
    "unread pixels",
    "unread mm2",
    "overlay",
    "geojson",
    "error",
)
_OF_PATIENTS = ("complete", "images", "failed", "unfamiliar", "no tissue", "agreeing")
_FIXED = ("image", "class", "patient", "region", *_OF_IMAGES, *_OF_PATIENTS)

type Row = dict[str, Any]


class _Entry(NamedTuple):
    name: str
    who: Row  # the image and its patient
    own: Row  # the study table's other columns
    outcome: Result | Failure


@dataclass(frozen=True, eq=False)
class Cohort:
    """What `predict_cohort` wrote to `folder`.

    Attributes
    ----------
    images, regions, objects, patients
        The tables.
    reused, remeasured
        The number of images that an earlier run had done, and of those that it had only classified.

    Examples
    --------
    >>> import numpy as np, PIL.Image
    >>> from napari_histolex import TissueModel
    >>> from napari_histolex.reports.cohort import find_cases, predict_cohort
    >>> images = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8)
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     PIL.Image.fromarray(images[0]).save(f"{folder}/a.png")
    ...     len(predict_cohort(TissueModel.train(images, ["a", "b"]), find_cases([folder]), f"{folder}/out").images)
    1
    """

    images: pd.DataFrame
    regions: pd.DataFrame
    patients: pd.DataFrame
    own_columns: list[str]
    folder: Path
    reused: int
    remeasured: int
    pool_region: str | None
    _entries: Sequence[_Entry] = field(repr=False)

    @cached_property
    def objects(self) -> pd.DataFrame:
        """`objects.csv` as one table. A cohort of slides may have millions of rows."""
        return pd.concat([*self.objects_by_image()] or [self.no_objects], ignore_index=True)

    @property
    def no_objects(self) -> pd.DataFrame:
        return pd.DataFrame(columns=["image", "patient", *OBJECT_COLUMNS, *self.own_columns])

    def objects_by_image(self) -> Iterator[pd.DataFrame]:
        for name, who, own, outcome in self._entries:
            if isinstance(outcome, Result) and len(table := OutputFolder(self.folder).objects(name)):
                table = table.round({name: 8 if "mm2" in name else 3 for name in table})
                yield table.assign(**who, **own).reindex(columns=self.no_objects.columns)

    @property
    def claims(self) -> tuple[bool, ...] | None:
        """Whether each class's labels claim empty space. None for a format-1 model."""
        return next((result.claims for result in self._results), None)

    @property
    def _results(self) -> list[Result]:
        return [entry.outcome for entry in self._entries if isinstance(entry.outcome, Result)]

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @property
    def errors(self) -> list[str]:
        return self.images["error"].dropna().tolist()

    @property
    def unfamiliar(self) -> list[str]:
        return [f"{image} {_UNFAMILIAR}" for image in self.images["image"][self.images["unfamiliar"].eq(True)]]

    @property
    def notes(self) -> list[str]:
        """What holds for several images or patients, each said once."""
        results = self._results
        of_images = Counter(result.verdict.assumption for result in results if result.verdict.assumption)
        of_images["Damaged tiles were left unclassified, and may hold tissue; see the column 'unread pixels'."] = sum(
            result.verdict.unread_pixels > 0 for result in results
        )
        of_images[FORMAT_1] = sum(result.claims is None for result in results)
        of_images["Measured as painted where labelled; see the column 'share set by hand'."] = sum(
            result.figures.by_hand > 0 for result in results
        )
        of_images["Not in patients.csv, as no study table names a patient."] = self.images["patient"].isna().sum()
        of_images[f"Not pooled in patients.csv, as no region is named {self.pool_region!r}."] = sum(
            _pooled_part(result, self.pool_region) is None for result in results
        )
        notes = [f"{count:,} of {len(self.images):,} images: {text}" for text, count in of_images.items() if count]
        if incomplete := self.patients["complete"].eq(False).sum():
            notes.append(
                f"{incomplete:,} of {len(self.patients):,} patients: No class, as an image failed or is unfamiliar."
            )
        return notes

    @property
    def headline(self) -> str:
        counts = {"kept from an earlier run": self.reused, "only measured again": self.remeasured}
        spared = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        done = f"Classified {len(self.images) - len(self.errors):,} of {len(self.images):,} images"
        return f"{done} ({spared})" if spared else done


class Layout:
    """The tables' columns, which are known before any image is classified."""

    def __init__(self, model: TissueModel, cases: Sequence[Case]) -> None:
        self.model, settings = model, model.measuring
        check_names([ratio.name for ratio in settings.ratios_of(model.classes)], _FIXED)
        cells = any(case.cells for case in cases)
        blank = Figures.blank(len(model.classes), stained=bool(settings.stain), cells=cells)
        self._of_images = blank.columns(model.classes, settings, nan)
        self._of_patients = blank.columns(model.classes, settings, nan, "mm2")
        taken = set(map(header_key, [*_FIXED, *OBJECT_COLUMNS, *self._of_images]))
        given = dict.fromkeys(name for case in cases for name in _own_cells(case))
        #: Each of the study table's columns under the name that it has in the results.
        self.own = {name: f"{name} (study)" if header_key(name) in taken else name for name in given}

    def summarise(
        self,
        cases: Sequence[Case],
        names: Sequence[str],
        outcomes: Sequence[Result | Failure],
        folder: Path,
        spared: tuple[int, int],
    ) -> Cohort:
        entries, spelt, by_patient = [], Spellings(), defaultdict[str, list[_Entry]](list)
        for case, name, outcome in zip(cases, names, outcomes, strict=True):
            who = {"image": _text(str(case.path)), "patient": case.patient and spelt(case.patient)}
            own = {self.own[column]: text or None for column, text in _own_cells(case).items()}
            entries.append(_Entry(name, who, own, outcome))
            if patient := who["patient"]:
                by_patient[patient].append(entries[-1])
        regions = [
            who | own | {"region": region} | self._figures(figures, outcome) | _conditions(outcome)
            for _, who, own, outcome in entries
            if isinstance(outcome, Result)
            for region, figures in outcome.regions.items()
        ]
        patients = [{"patient": patient} | self._patient_row(own) for patient, own in by_patient.items()]
        pool_region = self.model.measuring.pool_region
        of_patients = ["patient", "class", *_OF_PATIENTS, *["region"] * bool(pool_region)]
        return Cohort(
            self._table(map(self._image_row, entries), ["image", "class", "patient"], self._of_images, _OF_IMAGES),
            self._table(regions, ["image", "region", "patient"], self._of_images, _OF_IMAGES[:3]),
            self._table(patients, of_patients, self._of_patients, []).astype({"agreeing": "Int64"}),
            list(self.own.values()),
            folder,
            *spared,
            pool_region,
            entries,
        )

    def _table(self, rows: Iterable[Row], before: Sequence[str], figures: Row, after: Sequence[str]) -> pd.DataFrame:
        table = pd.DataFrame(list(rows), columns=[*before, *figures, *after, *self.own.values()])
        types = {name: "Int64" if isinstance(value, int) else float for name, value in figures.items()}
        return table.astype(types).round({name: 8 if name.endswith("mm2") else 6 for name in figures})

    def _figures(self, figures: Figures, result: Result) -> Row:
        return figures.columns(self.model.classes, self.model.measuring, _mm2(result))

    def _image_row(self, entry: _Entry) -> Row:
        name, who, own, result = entry
        if isinstance(result, Failure):
            return who | own | {"error": _text(result.message)}
        files = dict(zip(("overlay", "geojson"), output_files(name), strict=True))
        unread = {"unread pixels": (lost := result.verdict.unread_pixels), "unread mm2": round(lost * _mm2(result), 8)}
        verdict = {"class": result.verdict.label} | _conditions(result) | unread
        return who | own | self._figures(result.figures, result) | verdict | files

    def _patient_row(self, entries: Sequence[_Entry]) -> Row:
        """A patient with a failed or unfamiliar image gets no class and no areas: it might have decided them."""
        results = [entry.outcome for entry in entries if isinstance(entry.outcome, Result)]
        failed, unfamiliar = len(entries) - len(results), sum(result.verdict.unfamiliar for result in results)
        with_tissue = [result for result in results if result.verdict.label or any(result.figures.pixels)]
        row = _shared([entry.own for entry in entries]) | {
            "complete": not (failed or unfamiliar),
            "images": len(entries),
            "failed": failed,
            "unfamiliar": unfamiliar,
            "no tissue": sum(result not in with_tissue and not result.verdict.unfamiliar for result in results),
            "region": self.model.measuring.pool_region,
        }
        return row | self._pooled(with_tissue) | self._class(with_tissue) if row["complete"] else row

    def _pooled(self, results: Sequence[Result]) -> Row:
        settings = self.model.measuring
        parts = [(part, each) for each in results if (part := _pooled_part(each, settings.pool_region)) is not None]
        if not parts:
            return {}
        areas, in_mm2 = _pixel_areas([result for _, result in parts])
        pooled = Figures.pooled([part for part, _ in parts], areas)
        return pooled.columns(self.model.classes, settings, 1 if in_mm2 else nan, "mm2")

    def _class(self, results: Sequence[Result]) -> Row:
        if not (results := [result for result in results if result.verdict.label]):
            return {}
        tissue = np.multiply([max(sum(each.figures.pixels), 1) for each in results], _pixel_areas(results)[0])
        support = tissue @ np.array([result.verdict.mean_probabilities for result in results])
        labels, rule = [result.verdict.label for result in results], self.model.record.image_rule
        if rule.name != "mean":
            support[rule.positive] = np.inf if self.model.classes[rule.positive] in labels else -1
        label = self.model.classes[int(support.argmax())]
        return {"class": label, "agreeing": labels.count(label)}


def _own_cells(case: Case) -> Mapping[str, str]:
    return ({LABELLED: case.label} if case.label else {}) | dict(case.others)


def _shared(rows: Sequence[Row]) -> Row:
    """A patient's own columns. What is filled in for one image holds for all, and values that differ are listed."""
    values = defaultdict[str, dict[str, str]](dict)
    for row in rows:
        for name, text in row.items():
            if text:
                values[name].setdefault(name_key(text), text)
    stated = {name: [text for text in texts.values() if not means_empty(text)] for name, texts in values.items()}
    return {name: "; ".join(stated[name]) or next(iter(texts.values())) for name, texts in values.items()}


def _pooled_part(result: Result, region: str | None) -> Figures | None:
    if not region:
        return result.figures
    return next((figures for name, figures in result.regions.items() if name_key(name) == name_key(region)), None)


def _pixel_areas(results: Sequence[Result]) -> tuple[list[float], bool]:
    """The area of each image's pixels in one unit, and whether that is mm²."""
    if all(result.verdict.microns_per_pixel for result in results):
        return list(map(_mm2, results)), True
    # A cell covers the same tissue at any magnification, which a pixel does not.
    return [result.verdict.cell_size**-2 for result in results], False


def _mm2(result: Result) -> float:
    return ((result.verdict.microns_per_pixel or nan) / 1000) ** 2


def _conditions(result: Result) -> Row:
    verdict = result.verdict
    assumption = " ".join(filter(None, [verdict.assumption, FORMAT_1 * (result.claims is None)])) or None
    return {"microns_per_pixel": verdict.microns_per_pixel, "assumption": assumption, "unfamiliar": verdict.unfamiliar}


def _text(text: str) -> str:
    """A file's name may hold bytes that are no characters."""
    return os.fsencode(text).decode(errors="replace")
