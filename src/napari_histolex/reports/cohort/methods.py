"""A paragraph for a paper's methods, which says how a cohort was measured."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from itertools import compress
from pathlib import Path

from ...tissue import TissueModel
from ...tissue.glass import ASSUMED_MICRONS_PER_PIXEL
from ...tissue.measure.stains import counterstain_of
from .summaries import FORMAT_1, Cohort

_LIBRARIES = {"NumPy": "numpy", "SciPy": "scipy", "scikit-image": "scikit-image", "Shapely": "shapely"}


def methods_text(cohort: Cohort, model: TissueModel, digest: str) -> str:
    return " ".join([*_classifying(cohort, model, digest), *_counting(cohort, model), *_measuring(cohort, model)])


def _classifying(cohort: Cohort, model: TissueModel, digest: str) -> Iterator[str]:
    libraries = ", ".join(f"{title} {version(name)}" for title, name in _LIBRARIES.items())
    done, size = cohort.images[cohort.images["error"].isna()], model.microns_per_pixel
    patients = f" from {done['patient'].nunique():,} patients" * bool(done["patient"].notna().any())
    yield (
        f"Tissue in {len(done):,} images{patients} was classified as {', '.join(model.classes)} with Histolex "
        f"{version('napari-histolex')} (Python {platform.python_version()}, {libraries})."
    )
    working = f", at {size * model.settings.downsample_for(size):.3g} µm per pixel" if size else ""
    yield (
        f"The model (SHA-256 {digest[:12]}) used discriminative feature-oriented dictionary learning (Vu et al.) with "
        f"the {model.settings.rule} rule and seed {model.settings.seed}{working}."
    )
    if encoder := model.record.encoder:
        name = Path(str(model.settings.encoder)).name  # a folder's place on the user's disk is no part of a paper
        yield f"It also used the features of the pretrained network {name} (SHA-256 {encoder.sha256[:12]})."
    if unknown := done["microns_per_pixel"].isna().sum():
        assumed = size or ASSUMED_MICRONS_PER_PIXEL
        yield f"For {unknown:,} images without a pixel size, sizes in µm assumed {assumed:.3g} µm per pixel."


def _counting(cohort: Cohort, model: TissueModel) -> Iterator[str]:
    claims, names = cohort.claims, model.classes
    settings = model.measuring.sized(format_1=claims is None)
    if claims is None:
        yield FORMAT_1.partition(". ")[0] + "."
    else:
        kept = ", ".join(compress(names, settings.keeps_space(names, claims)))
        yield f"Glass and empty space such as lumens and air were left out{f', except in {kept}' * bool(kept)}."
    if settings.not_counted:
        yield f"Tissue classified as {', '.join(settings.not_counted)} was not counted."
    if settings.smallest_object or settings.largest_hole:
        yield (
            f"Patches under {settings.smallest_object:g} µm² and holes up to {settings.largest_hole:g} µm² were given "
            "to their surroundings."
        )
    if settings.smallest_lesion or settings.widest_seam:
        yield (
            f"Objects under {settings.smallest_lesion:g} µm² and streaks narrower than {settings.widest_seam:g} µm "
            "were included in areas but not in counts."
        )
    if len(by_hand := cohort.images["share set by hand"].loc[lambda share: share > 0]):
        yield (
            f"In {len(by_hand):,} images, labels drawn by hand replaced the classification on a median of "
            f"{by_hand.median():.1%} of the measured area (at most {by_hand.max():.1%})."
        )


def _measuring(cohort: Cohort, model: TissueModel) -> Iterator[str]:
    settings = model.measuring
    if settings.ratios:
        yield f"Ratios were taken of areas: {'; '.join(settings.ratios)}."
    if settings.stain:
        yield (
            f"{settings.stain} was separated from {counterstain_of(settings.stain)} by colour deconvolution with fixed "
            f"vectors (Ruifrok and Johnston), and was positive from an optical density of {settings.stain_threshold:g}."
        )
    if settings.find_regions:
        yield f"Each {'TMA core' if settings.find_regions == 'cores' else 'piece of tissue'} was also measured alone."
    if settings.margin_class:
        yield (
            f"Margins reached {settings.margin_width:g} µm to each side of the border between {settings.margin_class} "
            f"and other tissue, which passed over gaps under {settings.margin_gap:g} µm."
        )
    if "cell count" in cohort.images:
        levels = ", ".join(f"{level:g}" for level in settings.cell_thresholds)
        graded = f", and graded by {settings.cell_measurement} from {levels}" * bool(levels)
        yield f"Cells detected by another program were assigned to the tissue class at their centre{graded}."
    if len(cohort.patients):
        where = f"the region {settings.pool_region!r} of " * bool(settings.pool_region)
        yield f"Each patient's areas and counts were summed over {where}their images before shares were taken."
