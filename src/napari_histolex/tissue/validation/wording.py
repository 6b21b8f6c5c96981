"""An evaluation in plain words, the same in the dock, the console and the report."""

import numpy as np

from ...base.words import counted, quoted
from .evaluation import Evaluation
from .scores import Scores

_FEW_UNITS = 5
_WEAK_RECALL = 0.8


def headline(scores: Scores) -> str:
    n_scored, n_classes = np.count_nonzero(scores.cases), len(scores.classes)
    part = f", over {n_scored} of {n_classes} classes" if n_scored < n_classes else ""
    text = f"Balanced accuracy per {scores.per}: {scores.balanced_accuracy}{part}."
    if scores.per == "pixel":
        largest = scores.area_error[np.nanargmax(np.abs(scores.area_error))]
        text += f" Mean Dice: {scores.mean_dice:.3f}. Largest area error: {largest:+z.1%}."
    if np.isfinite(errors := scores.share_error).any():
        text += f" Largest share error: {100 * np.nanmax(errors):.1f} points an image."
    return text


def class_texts(scores: Scores) -> dict[str, list[str]]:
    """Under each heading, a figure for each class."""
    figures = {"Recall": (scores.recall, ".1%")}
    if scores.per == "pixel":
        figures |= {"Dice": (scores.dice, ".3f"), "Area error": (scores.area_error, "+z.1%")}
    return {
        heading: ["not scored" if np.isnan(value) else format(value, form) for value in values]
        for heading, (values, form) in figures.items()
    }


def advice(evaluation: Evaluation) -> list[str]:
    """What limits the result, and what to label next."""
    lines, scores = [], evaluation.scores
    if unscored := evaluation.unscored:
        lines.append(f"Not scored, and not part of the balanced accuracy: {quoted(unscored)}.")
    lines += evaluation.notes
    if flagged := evaluation.unfamiliar:
        lines.append(
            f"Flagged as unlike anything in training, and scored by the likeliest class: "
            f"{counted(len(flagged), 'image')} ({quoted(flagged)})."
        )
    if few := [name for name, count in zip(scores.classes, scores.units, strict=True) if 0 < count < _FEW_UNITS]:
        lines.append(
            f"Fewer than {_FEW_UNITS} independent tests stand behind {quoted(few)}, so the figures are rough. "
            f"Label more {evaluation.held_out}s to narrow the interval."
        )
    if scores.recall[weakest := int(np.nanargmin(scores.recall))] < _WEAK_RECALL:
        lines.append(_weakness(scores, weakest))
    return lines


def _weakness(scores: Scores, index: int) -> str:
    errors = np.where(np.arange(len(scores.classes) + 1) == index, 0, scores.confusion_shares[index])
    rival = int(errors.argmax())
    start = f"The weakest class is {scores.classes[index]!r}: {errors[rival]:.0%} of its {scores.per}s are"
    if rival == len(scores.classes):
        return f"{start} left unclassified, as glass or empty space. Check that its labels lie on tissue."
    return f"{start} taken for {scores.classes[rival]!r}. Label more of both where they look alike."
