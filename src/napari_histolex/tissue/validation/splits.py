"""Dividing a study into folds: by patient where it can be, else by image, else by region."""

import os
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ...base.errors import HistolexError
from ...base.files import PathLike
from ...base.words import counted, quoted
from ...progress import Progress
from ...study import Example, Study, read_study
from ...study.labels import Pieces, Regions
from ..fingerprints import copy_codes, fingerprints
from ..fitting import check_study
from ..folds import HeldOut, class_members, group_codes, grouped_folds, groups_by_class, patient_key
from ..model import TissueModel
from ..settings import Settings
from .truth import labelled_area


@dataclass(frozen=True, eq=False)
class Fold:
    """One round of a cross-validation.

    Attributes
    ----------
    train, test
        What the model learns from, and what it is scored on.

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(0, 200, (4, 32, 32, 3), dtype=np.uint8)
    >>> study = Study.from_arrays(images, list("abab"), patients=list("PPQQ"))
    >>> len(split_study(study).folds[0].test)
    2
    """

    train: Study
    test: list[Example]

    @property
    def scored_classes(self) -> list[str]:
        """A class for each test image that has it, where training has it too and something to tell it from."""
        trained = {item.name for item in self.train.labelled_classes}
        tested = [name for example in self.test for name in _tested_classes(example)]
        return [name for name in tested if name in trained and len(trained) > 1]


def _tested_classes(example: Example) -> list[str]:
    return [example.labels.whole] if example.labels.whole else example.class_names


@dataclass(frozen=True, eq=False)
class Split:
    """What `split_study` gives.

    Attributes
    ----------
    folds, held_out
        The folds, and what they hold out.
    method, notes
        In words, how they were made and what they cannot show.

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(0, 200, (4, 32, 32, 3), dtype=np.uint8)
    >>> study = Study.from_arrays(images, list("abab"), patients=list("PPQQ"))
    >>> len(split_study(study).folds)
    2
    """

    folds: list[Fold]
    held_out: HeldOut
    method: str
    notes: list[str]


def labelled_part(study: Study | PathLike) -> Study:
    study = read_study(study) if isinstance(study, str | os.PathLike) else study
    if not study.labelled_classes:
        raise HistolexError("Nothing is labelled, so nothing can be scored; give the images classes, regions or masks.")
    return Study([example for example in study.examples if example.class_names], study.labelled_classes)


def split_study(
    study: Study | PathLike, settings: Settings | None = None, *, n_folds: int = 5, progress: Progress | None = None
) -> Split:
    """Split a study by the largest unit that lets two classes be scored: patients, images or regions.

    Parameters
    ----------
    study
        A `Study`, or the path of a study table.
    settings
        Gives the seed, and the margin around held-out regions.
    n_folds
        The most folds.
    progress
        Reports and cancels.

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(0, 200, (4, 32, 32, 3), dtype=np.uint8)
    >>> study = Study.from_arrays(images, list("abab"), patients=list("PPQQ"))
    >>> split_study(study).held_out
    'patient'
    """
    study, settings = labelled_part(study), settings or Settings()
    if n_folds < 2:
        raise HistolexError(f"Cross-validation needs at least 2 folds, not {n_folds}; ask for more.")
    if len(study.classes) < 2:
        raise HistolexError(f"Only {study.classes[0].name!r} is labelled; label another class to tell it from.")
    check_study(study, settings)
    has_patients, progress = any(map(patient_key, study.examples)), progress or Progress()
    copies = copy_codes(fingerprints(study.examples, progress.quiet()))
    patients, originals = group_codes(study.examples, copies), np.unique(copies, return_index=True)[1]
    split = (
        (_by_group(study, "patient", patients, n_folds, settings.seed) if has_patients else None)
        or _by_group(study, "image", copies, n_folds, settings.seed)
        or _by_region(study.subset(originals), settings, n_folds, progress)
    )
    if repeated := len(copies) - len(originals):
        fate = "Copies were left out" if split.held_out == "region" else "Copies were kept in one fold"
        split.notes.append(f"The study has {counted(repeated, 'image')} with the same picture as another. {fate}.")
    if split.held_out == "region":
        split.notes.append(
            "Regions of one image resemble each other, so expect less on a new image. "
            "Label every class on a second image, from another patient, to measure that."
        )
    elif split.held_out == "image":
        cause = "Too few patients share classes to hold any out" if has_patients else "No patient is named"
        split.notes.append(f"{cause}. If several images come from one patient, expect less on a new patient.")
    elif unnamed := sum(patient_key(example) is None for example in study.examples):
        split.notes.append(f"No patient is named for {counted(unnamed, 'image')}; each counts as its own patient.")
    return split


def _scored(folds: list[Fold]) -> Counter[str]:
    return Counter(name for fold in folds for name in fold.scored_classes)


def _by_group(study: Study, held_out: HeldOut, groups: np.ndarray, n_folds: int, seed: int) -> Split | None:
    examples, names = study.examples, [item.name for item in study.classes]
    folds = [
        Fold(study.subset(np.setdiff1d(np.arange(len(examples)), held)), [examples[index] for index in held])
        for held in grouped_folds(examples, groups, n_folds, np.random.default_rng(seed))
    ]
    if len(scored := _scored(folds)) < 2:
        return None
    counts = groups_by_class(groups, class_members(examples, names))
    notes = [
        f"{name!r} is labelled in only {counted(count, held_out)}, so it could not be both learned and tested. "
        f"Label it in another {held_out}."
        if any(name in _tested_classes(example) for example in examples)
        else f"{name!r} is only marked on images that have a class as a whole, so it is learned but not scored."
        for name, count in zip(names, counts, strict=True)
        if name not in scored
    ]
    folds = [fold for fold in folds if fold.scored_classes]
    return Split(folds, held_out, f"Cross-validated in {counted(len(folds), 'fold')} of whole {held_out}s.", notes)


def _by_region(study: Study, settings: Settings, n_folds: int, progress: Progress) -> Split:
    margins = [TissueModel.context(settings, example.image) for example in study.examples]
    parts = [example.labels.pieces(margin) for example, margin in zip(study.examples, margins, strict=True)]
    options = [_region_folds(study, parts, plan, progress) for plan in _plans(study, parts, n_folds)]
    # The margin can cut a class out of a fold's training, which makes the others easier; prefer folds that keep all.
    folds = max(options, key=lambda folds: (len(_scored(folds)), -_n_incomplete(folds), _scored(folds).total()))
    scored, margin = _scored(folds), f"{max(margins):.0f} pixels"
    missing = [item.name for item in study.classes if item.name not in scored]
    remedy = f"on another image, or in separate regions more than {margin} from each other and from other labels"
    if all(example.labels.whole for example in study.examples):
        remedy = "on two or more images as a whole, since strokes on an image that has a class are not scored"
    if len(scored) < 2:
        raise HistolexError(f"Too little is labelled to hold anything out; label {quoted(missing)} {remedy}.")
    notes = [f"Too little of {name!r} is labelled to hold any out. Label it {remedy}." for name in missing]
    if incomplete := _n_incomplete(folds):
        notes.append(f"The margin left {counted(incomplete, 'fold')} without some class to learn, which is easier.")
    kept = np.mean([sum(map(labelled_area, fold.train.examples)) for fold in folds])
    if (share := kept / sum(map(labelled_area, study.examples))) < 0.5:
        notes.append(f"A fold learned from only {share:.0%} of the labels, so a model of them all may do better.")
    method = (
        f"Cross-validated in {counted(len(folds), 'fold')} of whole regions; "
        f"labels within {margin} of a held-out region were not trained on."
    )
    return Split(folds, "region", method, notes)


def _n_incomplete(folds: list[Fold]) -> int:
    return sum(len(fold.train.labelled_classes) < len(fold.train.classes) for fold in folds)


def _plans(study: Study, parts: list[Pieces], n_folds: int) -> list[np.ndarray]:
    """Ways to give each piece a fold, or -1 for a class's only piece. Neighbours go together, to share a margin."""
    rows = [
        (name, index, centre[int(np.argmax(example.image.shape[:2]))])
        for index, (example, part) in enumerate(zip(study.examples, parts, strict=True))
        for name, centre in part.pieces
    ]
    names = np.array([name for name, _, _ in rows])
    order = np.array(sorted(range(len(rows)), key=lambda index: rows[index][1:]), np.intp)
    by_class = [pieces for name in np.unique(names) if len(pieces := order[names[order] == name]) > 1]
    bands, stratified = np.full((2, len(rows)), -1)
    for plan, runs in ((bands, [order[np.isin(order, np.concatenate([[], *by_class]))]]), (stratified, by_class)):
        for run in runs:
            plan[run] = (np.arange(len(run)) + 0.5) * n_folds // max(len(run), 1)
    return [stratified, bands]


def _divided(example: Example, pieces: Pieces, held: np.ndarray) -> tuple[Example, Example]:
    """The example's training and test sides. Its diagnosis is on neither: the image as a whole is not held out."""
    train, test = pieces.divide(held) if held.any() else (example.labels, Regions())
    return Example(example.image, train, example.patient), Example(example.image, test, example.patient)


def _region_folds(study: Study, parts: list[Pieces], plan: np.ndarray, progress: Progress) -> list[Fold]:
    folds, ends = [], np.cumsum([len(part.pieces) for part in parts])[:-1]
    for number in np.unique(plan[plan >= 0]):
        progress.check()
        sides = list(map(_divided, study.examples, parts, np.split(plan == number, ends)))
        train, test = ([example for example in side if example.class_names] for side in zip(*sides, strict=True))
        folds.append(Fold(Study(train, study.classes), test))
    return [fold for fold in folds if fold.scored_classes]
