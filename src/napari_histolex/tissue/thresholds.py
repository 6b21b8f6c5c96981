"""Learning the threshold of a rule for whole images, by cross-validation."""

from collections.abc import Callable, Sequence

import numpy as np

from ..base.errors import HistolexError
from ..progress import Progress
from ..study import Example, Study
from .decision import ImageRule, learn_image_rule, positive_candidates, stated_rule
from .fingerprints import Fingerprint, copy_codes
from .fitting import fit
from .folds import group_codes, grouped_folds
from .model_file import ModelRecord
from .prediction import Prediction
from .rules.protocol import Rule
from .settings import Settings

THRESHOLD_FOLDS = 3


def image_rule_for(
    study: Study,
    prints: Sequence[Fingerprint],
    settings: Settings,
    predictor: Callable[[ModelRecord, Rule], Callable[..., Prediction]],
    progress: Progress,
) -> ImageRule:
    """The rule for whole images, with any threshold learned on images that their model has not seen."""
    names = [item.name for item in study.labelled_classes]
    if not settings.learns_threshold:
        return stated_rule(settings, names)
    candidates = positive_candidates(settings, names)
    truth = np.array([[name in _image_classes(example) for name in names] for example in study.examples])
    groups = group_codes(study.examples, copy_codes(prints))
    folds = grouped_folds(study.examples, groups, THRESHOLD_FOLDS, np.random.default_rng(settings.seed))
    sides = [(fold, np.setdiff1d(np.arange(len(truth)), fold)) for fold in folds]
    usable = [(fold, rest) for fold, rest in sides if len(study.subset(rest).labelled_classes) == len(names)]
    held_out = [index for fold, _ in usable for index in fold]
    candidates = [label for label in candidates if 0 < truth[held_out, label].sum() < len(held_out)]
    if not candidates:
        raise HistolexError(
            f"The {settings.image_rule} rule learns its threshold on images left out of the fit, and too few can be; "
            "label two patients' images with the positive class and two without, or set the threshold."
        )
    grids = []
    for index, (fold, rest) in enumerate(usable):
        progress.update(index / len(usable), f"Learning the threshold, fold {index + 1} of {len(usable)}")
        predict = predictor(
            *fit(study.subset(rest), [prints[i] for i in rest], settings, ImageRule(), progress.quiet())
        )
        tested = (study.examples[i] for i in fold)
        predictions = (predict(each.image, progress=progress.quiet()).without(each.labels) for each in tested)
        grids += [(prediction.labels, prediction.subdivision) for prediction in predictions]
    return learn_image_rule(settings.image_rule, candidates, grids, truth[held_out])


def _image_classes(example: Example) -> list[str]:
    return [example.image_label] if example.image_label else example.class_names
