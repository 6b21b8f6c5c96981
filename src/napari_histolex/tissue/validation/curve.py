"""The paper's protocol: repeated random draws of N training images a class, tested on the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ...base.errors import HistolexError
from ...base.files import PathLike
from ...base.words import counted, quoted
from ...progress import Progress
from ...study import Study
from ..fingerprints import copy_codes, fingerprints
from ..fitting import check_study
from ..folds import HeldOut, class_members, group_codes, grouped_folds, groups_by_class, patient_key
from ..settings import Settings
from .evaluation import Evaluation
from .running import MAY_SHARE, score_unseen, train_quietly
from .scores import Per, confusion_table
from .splits import Fold, labelled_part

SIZE = "training images a class"
_RESERVES = (3, 5, 10)  # one in so many patients is set aside before a draw, so that some are left to test
_TRIES = 10


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """What `learning_curve` found.

    Attributes
    ----------
    classes, colors
        The classes' names and colours.
    shares
        `shares[n]` holds, for each draw of `n` images a class, the confusion matrix as shares of each true
        class.
    held_out, method
        What was kept apart from training, and in words how.

    Examples
    --------
    >>> curve = LearningCurve(["a", "b"], ["red", "blue"], {2: np.eye(2)[None]}, "image", "")
    >>> curve.class_table()["a"].tolist()
    [100.0]
    """

    classes: list[str]
    colors: list[str]
    shares: dict[int, np.ndarray]
    held_out: HeldOut
    method: str

    def recalls(self, size: int) -> pd.DataFrame:
        """A row for each draw, and a column for each class."""
        return pd.DataFrame(self.shares[size].diagonal(axis1=1, axis2=2), columns=self.classes)

    def accuracy_table(self) -> pd.DataFrame:
        """Balanced accuracy against N, in %: its mean and spread over the draws."""
        draws = pd.DataFrame({size: 100 * self.recalls(size).mean(axis=1) for size in self.shares})
        table = draws.agg(["mean", "std", "min", "max"]).T.rename_axis(SIZE).reset_index()
        return table.set_axis([SIZE, "balanced accuracy", "standard deviation", "lowest", "highest"], axis=1)

    def class_table(self) -> pd.DataFrame:
        """The paper's Table 1: each class's accuracy in %, averaged over the draws."""
        table = pd.DataFrame([100 * self.recalls(size).mean() for size in self.shares])
        table.insert(0, SIZE, list(self.shares), allow_duplicates=True)
        return table

    def confusion_table(self) -> pd.DataFrame:
        """The paper's Table 2 for each N: the confusion matrix in % of the true class, averaged over the draws."""
        means = [np.ma.masked_invalid(shares).mean(axis=0).filled(np.nan) for shares in self.shares.values()]
        table = pd.concat([confusion_table(self.classes, 100 * mean) for mean in means], ignore_index=True)
        table.insert(0, SIZE, np.repeat(list(self.shares), len(self.classes)), allow_duplicates=True)
        return table


def learning_curve(
    study: Study | PathLike,
    sizes: Sequence[int],
    settings: Settings | None = None,
    *,
    repeats: int = 10,
    progress: Progress | None = None,
    **changes: Any,
) -> LearningCurve:
    """Train on a few images of each class, and test on the others, to see what more images would bring.

    Parameters
    ----------
    study
        A `Study`, or the path of a study table.
    sizes, repeats
        The numbers of images a class, and the random draws of each.
    settings, **changes
        A `Settings`, and any of its fields by name.
    progress
        Reports and cancels.

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(0, 200, (4, 32, 32, 3), dtype=np.uint8)
    >>> study = Study.from_arrays(images, list("abab"), patients=list("PPQQ"))
    >>> learning_curve(study, [1], repeats=2, max_iter=1).recalls(1).shape
    (2, 2)
    """
    study, progress = labelled_part(study), progress or Progress()
    settings = (settings or Settings()).changed(**changes)
    check_study(study, settings)
    draws, held_out = draw_folds(study, sizes, repeats, settings.seed, progress.quiet())
    shares: dict[int, list[np.ndarray]] = {size: [] for size in draws}
    per: Per = "image" if 2 * sum(bool(e.labels.whole) for e in study.examples) >= len(study.examples) else "pixel"
    runs = [(size, fold) for size, folds in draws.items() for fold in folds]
    for index, (size, fold) in enumerate(runs):
        title = f"{counted(size, 'image')} a class, draw {len(shares[size]) + 1} of {repeats}"
        part = progress.part(index / len(runs), (index + 1) / len(runs), title)
        evaluation = Evaluation(study.classes, held_out)
        model = train_quietly(fold.train, settings, part)
        score_unseen(evaluation, model, fold.test, part, MAY_SHARE[held_out])
        shares[size].append(evaluation.scores_per[per].confusion_shares)
    method = f"{counted(repeats, 'random draw')} for each number of training images, scored per {per} on "
    if held_out == "patient":
        method += "the images of the patients outside the draw."
    elif any(map(patient_key, study.examples)):
        method += "all other images. Too few patients would be left otherwise, so a patient may be on both sides."
    else:
        method += "all other images. No patient is named, so a patient may be on both sides."
    stacked = {size: np.array(each) for size, each in shares.items()}
    missed = np.isnan(np.concatenate(list(stacked.values()))).any(axis=(0, 2))
    if missed.any():
        names = [evaluation.classes[index] for index in np.flatnonzero(missed)]
        method += (
            f" Draws that left nothing of {quoted(names)} to test average the other classes; label more {held_out}s."
        )
    return LearningCurve(evaluation.classes, evaluation.colors, stacked, held_out, method)


def draw_folds(
    study: Study, sizes: Sequence[int], repeats: int, seed: int, progress: Progress | None = None
) -> tuple[dict[int, list[Fold]], HeldOut]:
    """The draws for each size. Patients are kept apart if that can be done at every size, so that sizes compare."""
    if not len(sizes) or min(sizes) < 1 or repeats < 1:
        raise HistolexError("A learning curve needs at least 1 image a class and 1 repeat; give positive numbers.")
    members = class_members(study.examples, [item.name for item in study.classes])
    counts, rng = members.sum(axis=0), np.random.default_rng(seed)
    levels: list[HeldOut] = ["patient", "image"] if any(map(patient_key, study.examples)) else ["image"]
    copies = copy_codes(fingerprints(study.examples, progress))
    for held_out in levels if counts.min() > max(sizes) else ():
        groups = group_codes(study.examples, copies) if held_out == "patient" else copies
        try:
            return {
                size: [_draw(study, members, groups, size, held_out == "patient", rng) for _ in range(repeats)]
                for size in sorted(set(sizes))
            }, held_out
        except _NothingLeft:
            continue
    rarest = study.classes[int(counts.argmin())].name
    raise HistolexError(
        f"Drawing {counted(max(sizes), 'image')} a class leaves too few to test: {rarest!r} "
        f"is in {counted(counts.min(), 'image')}; draw fewer, or label more."
    )


class _NothingLeft(Exception):
    """No draw was found that leaves the classes to test."""


def _draw(
    study: Study, members: np.ndarray, groups: np.ndarray, size: int, by_patient: bool, rng: np.random.Generator
) -> Fold:
    """An image with regions counts for each class that it holds, so a common class may get more than `size`."""
    testable = groups_by_class(groups, members) > 1
    for parts in np.repeat(_RESERVES, _TRIES) if testable.sum() > 1 else ():
        free, drawn = np.ones(len(groups), bool), np.zeros(len(groups), bool)
        if by_patient:
            folds = grouped_folds(study.examples, groups, parts, rng)
            free[folds[rng.integers(len(folds))]] = False
        for column in members.T[np.argsort(members.sum(axis=0), kind="stable")]:
            wanted = max(size - np.count_nonzero(column & drawn), 0)
            drawn[rng.permutation(np.flatnonzero(column & free & ~drawn))[:wanted]] = True
        rest = ~np.isin(groups, groups[drawn])
        if members[drawn].sum(axis=0).min() >= size and members[rest][:, testable].any(axis=0).all():
            return Fold(study.subset(np.flatnonzero(drawn)), list(compress(study.examples, rest)))
    raise _NothingLeft
