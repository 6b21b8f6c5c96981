"""Letting one model's maps teach a plain one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.errors import HistolexError
from ..progress import Progress
from ..study import Example, Image, Mask, Study, Window, as_image
from .fingerprints import fingerprints
from .model import TissueModel
from .sampling import even_shares

_SIDE, _MOST_PIXELS = 64, 40_000_000  # cells along a part of a slide, and the working pixels that the teacher maps


def teach(teacher: TissueModel, images: Study | Sequence[Any], *, progress: Progress | None = None) -> TissueModel:
    """A model without an encoder that has learned `teacher`'s maps. It is several times faster, and needs no torch.

    Parameters
    ----------
    teacher
        Usually a model with an encoder.
    images
        Paths, arrays or `Image`s, or a `Study`, whose regions and masks replace the teacher's map where they lie.
        They need no labels, and the more patients they show the better. Up to 40 megapixels of their tissue are used.
        The new model counts them all as seen, so keep the images that it is to be validated on out of them.
    progress
        Reports and cancels.

    Examples
    --------
    >>> speckled = np.random.default_rng(0).integers(60, 200, (64, 64, 3), dtype=np.uint8)
    >>> images = [speckled, speckled[:1].repeat(64, axis=0)]
    >>> teach(TissueModel.train(images, ["speckled", "striped"]), images).predict(speckled[::-1]).label
    'speckled'
    """
    progress, rng = progress or Progress(), np.random.default_rng(teacher.settings.seed)
    examples = images.examples if isinstance(images, Study) else [Example(as_image(each), []) for each in images]
    found = [_tissue_parts(teacher, example.image, progress.quiet()) for example in examples]
    areas = [part.area * teacher.layout.cell**2 for parts in found for part in parts]
    shares = even_shares(list(map(len, found)), int(_MOST_PIXELS / np.mean(areas or [1])), rng)
    chosen = zip(examples, found, shares, strict=True)
    jobs = [(example, parts[at]) for example, parts, share in chosen for at in rng.permutation(len(parts))[:share]]
    lessons = []
    for done, job in enumerate(jobs):
        progress.update(0.7 * done / len(jobs), "Mapping the images")
        lessons.append(_lesson(teacher, *job, progress.quiet()))
    study = Study(lessons, teacher.record.classes)
    if lacking := [name for name in teacher.classes if name not in {each.name for each in study.labelled_classes}]:
        raise HistolexError(f"The model finds no {lacking[0]!r} in these images; add some that show it.")
    settings = teacher.settings.changed(encoder=None, image_rule="mean", positive_class=None, threshold=None)
    pupil = TissueModel.train(
        study, settings=settings, microns_per_pixel=teacher.microns_per_pixel, progress=progress.part(0.7, 1)
    )
    seen = teacher.record.provenance.including(examples, fingerprints(examples, progress.quiet()))
    changes = {
        "settings": teacher.settings.changed(encoder=None),
        "microns_per_pixel": teacher.microns_per_pixel,
        "objective": pupil.objective,
        "provenance": seen,
        "encoder": None,
        "format_1": False,
    }
    return replace(pupil, record=teacher.record.model_copy(update=changes))


def _tissue_parts(model: TissueModel, image: Image, progress: Progress) -> list[Window]:
    glass = model.find_glass(image, progress)
    parts = Window.whole(glass.shape).even_tiles(_SIDE, _SIDE // 2)
    return [part for part in parts if not glass[part.slices].all()]


def _lesson(teacher: TissueModel, example: Example, cells: Window, progress: Progress) -> Example:
    """A part of an image at the size of the teacher's training images, with the teacher's map as its mask."""
    microns, image = teacher.microns_per_pixel, example.image
    shrink = teacher.settings.downsample_for(microns)
    step = teacher.step_for(image) / shrink
    window = Window(*(round(edge * teacher.layout.cell * shrink) for edge in cells)).clipped(image.shape_at(step))
    part = Image([image.read(window, step)], microns_per_pixel=microns)
    prediction = teacher.predict(part, progress=progress)
    mask = prediction.cleaned.sample(Window.whole(part.shape))
    if not example.labels.whole:
        names = list(dict.fromkeys([*teacher.classes, *example.label_names]))
        own = example.labels.painter(names)(window, step)
        mask = np.where(own > 0, own * (own <= len(teacher.classes)), mask)
    return Example(part, Mask(mask, dict(enumerate(teacher.classes, 1))), example.patient)
