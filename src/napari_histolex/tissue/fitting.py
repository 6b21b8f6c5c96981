"""From a study to a fitted rule and its record."""

from collections.abc import Sequence

import numpy as np

from ..base.errors import HistolexError
from ..progress import Progress
from ..study import Study
from .crops import TrainingSet, gather
from .decision import ImageRule
from .features.source import FeatureStore
from .fingerprints import Fingerprint
from .glass import ASSUMED_MICRONS_PER_PIXEL
from .model_file import ModelRecord
from .provenance import Provenance
from .resolution import step_for, usual_pixel_size
from .rules.pooled.rule import PooledRule
from .rules.protocol import Rule
from .rules.residual import ResidualRule
from .settings import Settings

RULES: dict[str, type[Rule]] = {"pooled": PooledRule, "residual": ResidualRule}


def check_study(study: Study, settings: Settings) -> None:
    """Refuse what cannot be trained, before any pixel is read."""
    names = [item.name for item in study.labelled_classes]
    if not names:
        raise HistolexError("Nothing is labelled; give at least two classes some regions, a mask or whole images.")
    if len(names) == 1:
        raise HistolexError(f"Only the class {names[0]!r} is labelled; label at least one more to tell it from.")
    RULES[settings.rule].check(settings, len(names))
    images = [example.image for example in study.examples]
    size = usual_pixel_size(images, settings)
    for image in images:
        step_for(image, settings, size)


def labelled(study: Study) -> Study:
    return Study([example for example in study.examples if example.class_names], study.classes)


def fit(
    study: Study,
    prints: Sequence[Fingerprint],
    settings: Settings,
    image_rule: ImageRule,
    progress: Progress,
    store: FeatureStore | None = None,
    earlier: ModelRecord | None = None,
    earlier_rule: Rule | None = None,
) -> tuple[ModelRecord, Rule]:
    """`earlier` and `earlier_rule` are those of a model whose dictionaries are kept."""
    microns_per_pixel = (
        earlier.microns_per_pixel if earlier else usual_pixel_size([each.image for each in study.examples], settings)
    )
    classes, rule_type, rng = study.labelled_classes, RULES[settings.rule], np.random.default_rng(settings.seed)
    names = [item.name for item in classes]
    data = training_set(study, prints, names, settings, microns_per_pixel, rng, progress.part(0, 0.1, "Reading images"))
    curves: dict[str, list[float]] = dict(earlier.objective) if earlier else {}
    part = progress.part(0.1, 1).recording(curves)
    rule = rule_type.fit(data, settings, rng, part, store, earlier_rule)
    record = ModelRecord(
        classes=classes,
        settings=settings,
        microns_per_pixel=microns_per_pixel,
        glass_class=data.glass_class,
        claims=data.claims,
        encoder=rule.encoder,
        image_rule=image_rule,
        provenance=(earlier.provenance if earlier else Provenance()).including(study.examples, prints),
        objective=dict(sorted(curves.items())),
    )
    return record, rule


def training_set(
    study: Study,
    prints: Sequence[Fingerprint],
    names: list[str],
    settings: Settings,
    microns_per_pixel: float | None,
    rng: np.random.Generator,
    progress: Progress,
) -> TrainingSet:
    cell, margin, _ = RULES[settings.rule].layout(settings)
    steps = [step_for(each.image, settings, microns_per_pixel) for each in study.examples]
    size = (microns_per_pixel or ASSUMED_MICRONS_PER_PIXEL) * settings.downsample_for(microns_per_pixel)
    return gather(
        study.examples,
        prints,
        names,
        steps,
        cell=cell,
        margin=margin,
        microns_per_pixel=size,
        rng=rng,
        progress=progress,
    )
