import io

import numpy as np
import PIL.Image
import pytest
import shapely
from textures import glass, halves, texture

from napari_histolex import HistolexError, TissueModel
from napari_histolex.study import Example, Region, Study, as_image, read_study
from napari_histolex.tissue import evaluate, split_study
from napari_histolex.tissue.fingerprints import Fingerprint, copy_codes, fingerprints
from napari_histolex.tissue.validation.curve import draw_folds

KINDS = ["nuclei", "fibres"]


def saved_as(pixels, kind, **options):
    PIL.Image.fromarray(pixels).save(buffer := io.BytesIO(), kind, **options)
    return np.asarray(PIL.Image.open(buffer).convert("RGB"))


ENCODINGS = {
    "jpeg": lambda pixels: saved_as(pixels, "JPEG", quality=50),
    "webp": lambda pixels: saved_as(pixels, "WEBP"),
    "palette": lambda pixels: saved_as(pixels, "GIF"),
    "16 bits": lambda pixels: pixels.astype(np.uint16) << 8,
    "12 bits": lambda pixels: pixels.astype(np.uint16) << 4,
    "pyramid": lambda pixels: [pixels, pixels[::2, ::2]],
}


def codes(*images):
    return copy_codes([Fingerprint.of(as_image(image)) for image in images]).tolist()


@pytest.mark.parametrize("shape", [(32, 32), (150, 150), (300, 700)])
@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_a_picture_is_known_in_any_encoding(encode, shape):
    first, second = (texture("nuclei", shape, seed) for seed in (0, 1))
    assert codes(first, second, encode(first)) == [0, 1, 0]


def test_images_that_share_their_outline_or_are_blank_are_no_copies():
    core = (np.hypot(*np.indices((600, 600)) - 300) < 250)[..., None]
    cores = [np.where(core, texture("nuclei", (600, 600), seed), glass((600, 600))) for seed in (0, 1)]
    assert codes(*cores, *np.full((2, 64, 64, 3), 255, np.uint8)) == [0, 1, 2, 3]


def test_no_real_tiles_are_taken_for_copies(data):
    examples = read_study(data / "studies/kather/train.csv").examples
    assert len(set(copy_codes(fingerprints(examples)))) == len(examples)


@pytest.mark.parametrize("seed", range(5))
def test_any_changed_pixel_changes_the_digest(seed):
    pixels = glass((700, 1100))
    before = Fingerprint.of(as_image(pixels)).digest
    pixels.flat[np.random.default_rng(seed).integers(pixels.size)] -= 1
    assert Fingerprint.of(as_image(pixels)).digest != before


def test_slides_that_are_blank_at_every_probe_differ_by_their_overview():
    blank = np.broadcast_to(np.uint8(255), (64_000, 64_000, 3))
    first, second = (Fingerprint.of(as_image([blank, texture("nuclei", seed=seed)])) for seed in (0, 1))
    assert first.digest != second.digest


def test_another_study_on_the_same_glass_is_not_taken_for_the_training_images():
    def study(seed):
        images = np.full((2, 512, 512, 3), 255, np.uint8)
        images[:, :128, 384:] = [texture(kind, seed=seed) for kind in KINDS]
        return Study.from_arrays(images, KINDS)

    model = TissueModel.train(study(0), max_iter=2)
    assert [model.has_seen(study(seed).examples[0]) for seed in (0, 1)] == ["image", None]
    assert [model.learned_only_from(each) for each in (study(0), study(1), study(0).subset([0]))] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("named", [False, True])
def test_copies_stay_on_one_side(named):
    images = [texture(kind, (64, 64), seed) for seed, kind in enumerate(KINDS * 4)]
    patients = [f"P{index}" for index in range(16)] if named else None
    study = Study.from_arrays([*images, *map(ENCODINGS["jpeg"], images)], KINDS * 8, patients=patients)
    split = split_study(study, n_folds=3)
    assert "8 images with the same picture" in " ".join(split.notes)
    for fold in [*split.folds, *draw_folds(study, [2], 3, seed=0)[0][2]]:
        train, test = ({study.examples.index(each) % 8 for each in side} for side in (fold.train.examples, fold.test))
        assert test
        assert not train & test


def test_a_copy_does_not_teach_the_regions_that_its_original_holds_out():
    image = halves((64, 1400))[0]
    regions = [Region(shapely.box(x, 0, x + 32, 64), KINDS[x > 700]) for x in (0, 400, 900, 1300)]
    split = split_study(Study.from_arrays([image, ENCODINGS["jpeg"](image)], [regions, regions]))
    assert split.held_out == "region"
    assert {len(fold.train.examples) for fold in split.folds} == {1}


def test_a_saved_model_is_not_scored_on_copies(model, tmp_path):
    model.save(tmp_path / "m.histolex")
    image, mask = halves()
    copy = Study.from_arrays(ENCODINGS["jpeg"](image), mask, classes=KINDS)
    with pytest.raises(HistolexError, match="trained on every image"):
        evaluate(tmp_path / "m.histolex", copy)
    assert model.has_seen(Example(as_image(halves(seed=1)[0]), "nuclei")) is None
