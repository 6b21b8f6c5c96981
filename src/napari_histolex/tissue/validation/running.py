"""Scoring a saved model, and cross-validating a study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...base.errors import HistolexError
from ...base.files import PathLike
from ...base.words import counted, quoted
from ...progress import Progress
from ...study import Example, Study, TissueClass
from ..features.weights import fetch_encoder
from ..folds import HeldOut, patient_key
from ..measure.settings import MeasureSettings
from ..model import TissueModel
from ..settings import Settings
from .evaluation import Evaluation
from .splits import labelled_part, split_study

#: What the two sides of a fold may have in common, by what it holds out.
MAY_SHARE = {"patient": (), "image": ("patient",), "region": ("patient", "image")}
_TRAINING_SHARE = 0.75  # of a fold's time, roughly


def evaluate(model: TissueModel | PathLike, study: Study | PathLike, *, progress: Progress | None = None) -> Evaluation:
    """Score a model on the images of a study whose pixels and patients it was not trained on.

    Parameters
    ----------
    model, study
        A model and a `Study`, or the paths of their files.
    progress
        Reports and cancels.

    Examples
    --------
    >>> import numpy as np
    >>> images = np.random.default_rng(0).integers(0, 200, (4, 32, 32, 3), dtype=np.uint8)
    >>> study = Study.from_arrays(images, list("abab"), patients=list("PPQQ"))
    >>> len(evaluate(TissueModel.train(study.subset([0, 1])), study).outcomes)
    2
    """
    model = model if isinstance(model, TissueModel) else TissueModel.load(model)
    study, progress = labelled_part(study), progress or Progress()
    held_out: HeldOut = "patient" if any(map(patient_key, study.examples)) else "image"
    evaluation = Evaluation([*map(TissueClass, model.classes, model.colors), *study.classes], held_out)
    labelled = set(evaluation.indices(item.name for item in study.classes).tolist())
    if min(labelled) >= len(model.classes):
        raise HistolexError(
            f"The model knows {quoted(model.classes)}, but the study has {quoted([c.name for c in study.classes])}; "
            "give the classes the same names."
        )
    seen = score_unseen(evaluation, model, study.examples, progress.part(0, 1, "Classifying"))
    if not evaluation.outcomes:
        raise HistolexError(
            "The model was trained on every image that could be scored, or on its patient; "
            "give it other patients' images, or cross-validate the study instead."
            if seen
            else "No label of the model's classes lies on an image; check the regions' coordinates."
        )
    evaluation.settings = model.settings
    evaluation.method = f"A saved model, scored on {counted(len(evaluation.outcomes), 'image')} that it had not seen."
    reasons = {"image": "that the model was trained on", "patient": "of patients that the model was trained on"}
    evaluation.notes += [f"Left out: {counted(count, 'image')} {reasons[kind]}." for kind, count in seen.items()]
    if evaluation.unknown:
        evaluation.notes.append(f"The model lacks {quoted(list(evaluation.unknown))}. Train one that has every class.")
    if untested := [name for name in evaluation.unscored if name in model.classes]:
        evaluation.notes.append(f"No scored image has {quoted(untested)}. Label new images that do.")
    if not all(map(patient_key, study.examples)):
        evaluation.notes.append("Where no patient is named, an image may come from a patient seen in training.")
    return evaluation


def cross_validate(
    study: Study | PathLike,
    settings: Settings | None = None,
    *,
    n_folds: int = 5,
    measuring: MeasureSettings | None = None,
    progress: Progress | None = None,
    **changes: Any,
) -> Evaluation:
    """Train a model for each fold of `split_study`, and score it on what the fold holds out.

    Parameters
    ----------
    study
        A `Study`, or the path of a study table.
    settings, **changes
        A `Settings`, and any of its fields by name.
    n_folds
        The most folds.
    measuring
        Gives the clean-up of the maps that are scored.
    progress
        Reports and cancels.

    Examples
    --------
    >>> import numpy as np
    >>> images = np.random.default_rng(0).integers(0, 200, (4, 32, 32, 3), dtype=np.uint8)
    >>> study = Study.from_arrays(images, list("abab"), patients=list("PPQQ"))
    >>> cross_validate(study, max_iter=1).held_out
    'patient'
    """
    study, progress = labelled_part(study), progress or Progress()
    settings = (settings or Settings()).changed(**changes)
    if settings.encoder and "encoder" in changes:
        fetch_encoder(settings.encoder, progress.part(0, 0))
    progress.update(0, "Choosing the folds")
    split = split_study(study, settings, n_folds=n_folds, progress=progress)
    evaluation = Evaluation(study.classes, split.held_out)
    evaluation.method, evaluation.settings, evaluation.notes = split.method, settings, list(split.notes)
    by_region, failures, copies = split.held_out == "region", [], 0
    if by_region:  # no image is held out to learn a rule for whole images on
        settings = settings.changed(image_rule="mean")
    for index, fold in enumerate(split.folds):
        title, n = f"Fold {index + 1} of {len(split.folds)}", len(split.folds)
        part = progress.part(index / n, (index + 1) / n)
        try:
            model = train_quietly(fold.train, settings, part.part(0, _TRAINING_SHARE, f"{title}: training"))
        except HistolexError as error:
            failures.append(error)
            continue
        testing = part.part(_TRAINING_SHARE, 1, f"{title}: testing")
        copies += score_unseen(evaluation, model, fold.test, testing, MAY_SHARE[split.held_out], measuring).total()
    if len(evaluation.classes) - len(evaluation.unscored) < 2:
        cause = failures[0] if failures else "The held-out labels are on copies of training images, or off the images."
        raise HistolexError(f"Fewer than two classes could be scored. {cause}")
    if failures:
        evaluation.notes.append(f"{counted(len(failures), 'fold')} could not be trained or scored. {failures[0]}")
    if copies:
        evaluation.notes.append(f"Left out: {counted(copies, 'image')} with a copy on the training side.")
    if partly := [name for name in evaluation.unknown if name not in evaluation.unscored]:
        evaluation.notes.append(f"Some labels of {quoted(partly)} are not scored: their fold had none to learn from.")
    progress.update(1, "Validated")
    return evaluation


def train_quietly(study: Study, settings: Settings, progress: Progress) -> TissueModel:
    """Training's own messages and curves would hide which fold this is, and pass for those of the user's model."""
    progress.update(0)
    return TissueModel.train(study, settings=settings, progress=progress.quiet())


def score_unseen(
    evaluation: Evaluation,
    model: TissueModel,
    examples: Sequence[Example],
    progress: Progress,
    allowed: Sequence[str] = (),
    measuring: MeasureSettings | None = None,
) -> Counter[str]:
    """Add the examples that are new to the model, and count the others by what it had seen of them."""
    left_out: Counter[str] = Counter()
    for index, example in enumerate(examples):
        progress.update(index / len(examples))
        if (seen := model.has_seen(example)) and seen not in allowed:
            left_out[seen] += 1
        else:
            prediction = model.predict(example.image, progress=progress.quiet())
            if measuring:  # unchecked, as it may name a class that this model's fold lacks
                prediction = replace(prediction, measuring=measuring)
            evaluation.add(example, prediction if example.labels.whole else prediction.prepare(progress.quiet()))
    return left_out
