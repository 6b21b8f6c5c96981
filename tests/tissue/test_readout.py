from dataclasses import replace

import numpy as np
import pytest
import shapely
from scipy import ndimage
from scipy.special import softmax
from skimage import data as pictures
from sklearn.linear_model import LogisticRegression
from textures import halves, texture

from napari_histolex import TissueModel
from napari_histolex.progress import Progress
from napari_histolex.study import Example, Region, Study, as_image
from napari_histolex.tissue import FeatureStore
from napari_histolex.tissue.features.describer import Describer
from napari_histolex.tissue.rules.pooled.readout import logistic

NAMES = ["nuclei", "fibres"]


def test_the_regression_is_scikit_learns_and_can_ignore_a_nuisance():
    rng, classes = np.random.default_rng(0), np.arange(90) % 3
    X, weights = np.float32(rng.normal(size=(90, 5)) + classes[:, None]), rng.uniform(0.1, 1, (90, 2))
    targets = weights[:, :, None] * np.eye(3)[classes, None]
    found, bias = logistic(X, targets, 0.05, np.zeros((1, 5)), Progress())
    for fit, own in enumerate(weights.T):
        theirs = LogisticRegression(alpha=0.05, tol=1e-8).fit(X, classes, own / own.sum())
        np.testing.assert_allclose(softmax(X @ found[:, fit] + bias[fit], axis=1), theirs.predict_proba(X), atol=0.01)

    nuisance = np.array([[1, 1, 0, 0, 0]])
    steady, _ = logistic(X, targets, 0.05, 30 * nuisance, Progress())
    assert np.abs(nuisance @ steady[:, 0]).max() < np.abs(nuisance @ found[:, 0]).max() / 100


def test_probabilities_follow_how_often_the_labels_hold():
    def study(seeds, wrong):
        """Images whose mask is wrong in a share of its cells."""
        pairs = [halves((128, 256), seed) for seed in seeds]
        flips = [
            np.kron(np.random.default_rng(seed).random((8, 16)) < wrong, np.ones((16, 16), bool)) for seed in seeds
        ]
        masks = [np.where(flip, 3 - mask, mask) for (_, mask), flip in zip(pairs, flips, strict=True)]
        return Study.from_arrays([image for image, _ in pairs], masks, classes=NAMES)

    for wrong in (0, 0.3):
        model = TissueModel.train(study(range(8), wrong))
        assert model.predict(halves(seed=9)[0]).confidence.mean() == pytest.approx(1 - wrong, abs=0.06)


def test_a_correction_refits_the_read_out_from_kept_features(monkeypatch):
    image = as_image(np.hstack([texture(kind, (200, 200)) for kind in (*NAMES, "grain")]))
    strokes = [Region(shapely.box(x, 60, x + 80, 140), name) for x, name in zip((60, 260), NAMES, strict=True)]
    store, example = FeatureStore(), Example(image, strokes)
    model = TissueModel.train(Study([example]), store=store)
    before = model.predict(image, store=store)
    np.testing.assert_allclose(
        TissueModel.train(Study([example])).predict(image).probabilities, before.probabilities, atol=1e-3
    )

    wanted = next(name for name in model.classes if name != model.classes[before.to_mask()[100, 500] - 1])
    corrected = Study([replace(example, labels=[*strokes, Region(shapely.box(430, 60, 500, 140), wanted)])])
    model.refit(corrected, store=store)
    monkeypatch.setattr(Describer, "describe", lambda *_: pytest.fail("A tile was described again."))
    again = model.refit(corrected, store=store)
    assert again.rule.source is model.rule.source
    assert again.classes[again.predict(image, store=store).to_mask()[100, 500] - 1] == wanted


def test_the_pooled_rule_takes_its_widths_from_the_source(model):
    class Grain:
        """How much the pixels of a cell vary down and across."""

        width, margin, emphases, shifts = 2, 0, np.full((1, 3, 2), 5, np.float32), np.zeros((7, 2), np.float32)

        def describe(self, image, step, cells):
            green = image.read(cells.times(16), step)[..., 1].reshape(cells.shape[0], 16, -1, 16) / np.float32(10)
            return np.dstack([np.abs(np.diff(green, axis=axis)).mean(axis=(1, 3)) for axis in (1, 3)])

        def appearance(self, descriptors):
            return descriptors

    other = replace(model, rule=replace(model.rule, source=Grain()))
    image, mask = halves(seed=1)
    prediction = other.refit(Study.from_arrays(*halves(), classes=NAMES), store=FeatureStore()).predict(image)
    assert prediction.appearance.shape[2] == 2
    assert (prediction.to_mask() == mask).mean() > 0.8


def test_a_full_store_forgets_and_stays_right(model):
    image, store = as_image(halves((600, 1100))[0]), FeatureStore(max_bytes=3 << 20)
    np.testing.assert_allclose(
        model.predict(image, store=store).probabilities, model.predict(image).probabilities, atol=1e-3
    )
    assert 0 < store._tiles.currsize <= 3 << 20


class TestUnfamiliarImages:
    SECTION = pictures.immunohistochemistry()

    @pytest.fixture(scope="class")
    @staticmethod
    def model():
        parts = [TestUnfamiliarImages.SECTION[y : y + 128, x : x + 170] for y in (0, 128) for x in (0, 170, 340)]
        return TissueModel.train(parts, ["a", "a", "b"] * 2)

    def test_more_of_the_same_is_labelled(self, model):
        assert model.predict(self.SECTION[256:]).label in model.classes

    @pytest.mark.parametrize(
        "change",
        [
            lambda image: ndimage.gaussian_filter(image, (3, 3, 0)),
            lambda image: ndimage.zoom(image[:100, :100], (3, 3, 1), order=1),
            lambda image: texture("nuclei"),
            lambda image: pictures.astronaut(),
        ],
        ids=["blur", "magnification", "stain", "photograph"],
    )
    def test_anything_else_is_flagged_and_gets_no_label(self, model, change):
        prediction = model.predict(change(self.SECTION[256:]))
        assert prediction.unfamiliar
        assert prediction.label is None


def test_classes_that_look_the_same_are_a_toss_up():
    image = texture("nuclei")
    assert TissueModel.train([image, image], ["a", "b"]).predict(image).confidence.max() < 0.6


def test_nothing_beyond_the_context_is_learned():
    # The strokes' crop is the rectangle around them, whose corners lie beyond the context of both.
    image = halves((640, 640))[0]
    strokes = [Region(shapely.box(x, x, x + 32, x + 32), name) for x, name in zip((240, 336), NAMES, strict=True)]
    model, other = TissueModel.train(image, strokes), image.copy()
    other[:64, 560:] = 0

    first, second = (model.refit(Study([Example(as_image(pixels), strokes)])) for pixels in (image, other))
    np.testing.assert_array_equal(first.rule.readout.weights, second.rule.readout.weights)
