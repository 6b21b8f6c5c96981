"""Outlines finer than a cell, empty space, and who may claim it."""

from pathlib import Path

import numpy as np
import pytest
import shapely
from scipy import ndimage
from scipy.special import softmax
from textures import glass, halves, texture

from napari_histolex import TissueModel
from napari_histolex.study import Example, Region, Study, as_image, rasterize
from napari_histolex.tissue.features.squares import MARGIN, SQUARE, square_features
from napari_histolex.tissue.rules.pooled.fine import _best_in_quarters
from napari_histolex.tissue.rules.pooled.network import Network
from napari_histolex.tissue.rules.pooled.points import draw_by_weight

NAMES = ["nuclei", "fibres"]


def stroke(name, *points):
    return Region(shapely.LineString(points).buffer(6), name)


def droplets(seed, radius):
    """Fibres with white discs in them, and a mask in which those are 1 and the rest is 2."""
    centres = np.mgrid[24:256:48, 24:256:48].reshape(2, -1).T + np.random.default_rng(seed).uniform(-9, 9, (25, 2))
    fat = rasterize([Region(shapely.Point(at).buffer(radius), "fat") for at in centres], ["fat"], (256, 256)) > 0
    return np.where(fat[..., None], glass((256, 256)), texture("fibres", (256, 256), seed)), np.uint8(2 - fat)


def with_lumens(image):
    holes = np.zeros(image.shape[:2], bool)
    holes[12:44, 40:72] = holes[12:44, 180:212] = True
    return np.where(holes[..., None], glass(holes.shape), image), holes


def test_square_features_have_no_up_and_agree_with_a_filter():
    pixels = texture("fibres", (SQUARE * (2 * MARGIN + 6),) * 2)
    features = square_features(pixels)
    for turn in (np.rot90, np.flipud):
        turned = np.moveaxis(square_features(turn(pixels)), 0, 2)
        np.testing.assert_allclose(turned, turn(np.moveaxis(features, 0, 2)), atol=2e-3)
    n = len(pixels) // 4
    red = -np.log((pixels[..., 0].reshape(2 * n, 2, -1, 2).mean((1, 3)) + 1) / 256).reshape(n, 2, n, 2).mean((1, 3))
    widest = ndimage.gaussian_filter(red, 4, truncate=2.5)[MARGIN:-MARGIN, MARGIN:-MARGIN]
    np.testing.assert_allclose(features[20], widest, atol=1e-4)


def test_quarters_are_interpolated_bilinearly():
    planes = np.random.default_rng(0).normal(size=(3, 9, 7)).astype(np.float32)
    doubled = ndimage.zoom(planes, (1, 2, 2), order=1, grid_mode=True, mode="nearest")[:, 2:-2, 2:-2]
    np.testing.assert_array_equal(_best_in_quarters(planes), doubled.argmax(axis=0) + 1)


def test_the_network_learns_what_the_scores_lack():
    rng = np.random.default_rng(0)
    inputs, given = rng.normal(size=(8000, 2)), rng.normal(size=(8000, 1)) * [2, 0]
    chances = softmax(given + np.abs(inputs[:, :1]) * [0, 2], axis=1)
    classes = (rng.random(8000) < chances[:, 1]).astype(int)
    network = Network.fit(inputs, given, classes, np.ones(8000), decay=1e-4, steps=600, rng=rng)
    assert np.abs(softmax(given + network(inputs.T).T, axis=1) - chances).mean() < 0.03


@pytest.mark.parametrize("seed", range(5))
def test_a_weighted_draw_stands_for_the_whole(seed):
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 2, 5000)
    drawn, stands_for = draw_by_weight(weights, 300, rng)
    assert len(drawn) <= 300
    assert abs(weights[drawn] @ stands_for - weights.sum()) <= weights.sum() / 300


def test_objects_smaller_than_a_cell_are_found_with_their_area():
    model = TissueModel.train(*droplets(0, 6), classes=["fat", "fibres"])
    image, mask = droplets(1, 6)
    fat = model.predict(image).to_mask() == 1
    assert ndimage.label(fat)[1] == 25
    assert 1 / 1.15 < fat.sum() / (mask == 1).sum() < 1.15


def test_a_slanting_border_is_no_staircase(model):
    rows, columns = np.indices((256, 256))
    image = np.where((columns < rows)[..., None], *(texture(kind, (256, 256), 3) for kind in NAMES))
    border = (model.predict(image).to_mask() == 1).sum(axis=1)[48:-48]
    assert np.count_nonzero(np.diff(border)) > len(border) / 4  # cells of 8 pixels can step in an eighth of the rows


def test_a_small_lesion_keeps_its_area():
    image = texture("fibres", (384, 384))
    image[144:240, 144:240] = texture("nuclei", (96, 96))
    strokes = [
        stroke("nuclei", (160, 160), (224, 224)),
        stroke("fibres", (32, 40), (120, 120)),
        stroke("fibres", (260, 150), (260, 230)),
    ]
    areas = TissueModel.train(image, strokes).predict(image).areas().set_index("class")["pixels"]
    assert 1 / 1.25 < areas["nuclei"] / 96**2 < 1.25


def test_a_small_correction_is_heard_beside_large_outlines():
    image = as_image(np.hstack([texture(kind, (320, 240)) for kind in (*NAMES, "grain")]))
    regions = [Region(shapely.box(x, 10, x + 200, 310), name) for x, name in zip((10, 260), NAMES, strict=True)]
    model = TissueModel.train(image, regions, classes=NAMES)
    wanted = 3 - np.bincount(model.predict(image).to_mask()[:, 520:].ravel()).argmax()
    correction = stroke(NAMES[wanted - 1], (570, 60), (630, 100))
    after = model.refit(Study.from_arrays(image, [*regions, correction], classes=NAMES)).predict(image).to_mask()
    assert (after[200:, 520:] == wanted).mean() > 0.9  # the like of it, away from the stroke
    assert min((after[:, :220] == 1).mean(), (after[:, 260:460] == 2).mean()) > 0.95


class TestEmptySpace:
    IMAGE, HOLES = with_lumens(halves()[0])
    STROKES = (stroke("nuclei", (20, 90), (100, 100)), stroke("fibres", (150, 90), (230, 100)))
    OUTLINES = (Region(shapely.box(4, 4, 110, 124), "nuclei"), Region(shapely.box(146, 4, 252, 124), "fibres"))

    @pytest.mark.parametrize(
        ("labels", "claims"),
        [
            (list(STROKES), (False, False)),
            (list(OUTLINES), (False, False)),
            (halves()[1] * ~HOLES, (False, False)),
            ([*STROKES, stroke("nuclei", (30, 28), (70, 28))], (True, False)),
            (halves()[1], (True, True)),
        ],
        ids=["strokes", "outlines", "a mask that goes round it", "a stroke in it", "a mask that covers it"],
    )
    def test_it_counts_only_for_a_class_that_claims_it(self, labels, claims):
        prediction = TissueModel.train(self.IMAGE, labels, classes=NAMES).predict(self.IMAGE)
        mask = prediction.to_mask()
        assert prediction.claims == claims
        assert set(mask[self.HOLES]) - {0} == {index + 1 for index, claimed in enumerate(claims) if claimed}
        assert mask[~self.HOLES].all()

    def test_pale_tissue_is_not_taken_for_it(self):
        shades = (texture("grain", (128, 128))[..., 1:2] - 45.0) / 105  # from nuclei to unstained cytoplasm
        image = np.hstack([self.IMAGE[:, :128], np.uint8([150, 160, 190] + shades * [62, 54, 28])])
        prediction = TissueModel.train(image, list(self.OUTLINES), classes=NAMES).predict(image)
        assert 0.2 < prediction.clear.read()[:, 64:].mean() < 0.7
        assert prediction.claims == (False, True)
        assert prediction.to_mask()[:, 144:].all()

    def test_a_stroke_on_glass_gives_glass_its_class(self):
        image = np.hstack([halves((256, 256))[0], glass((256, 400))])
        assert not TissueModel.train(image, list(self.STROKES)).predict(image).to_mask()[:, 300:].any()
        on_glass = stroke("fibres", (400, 100), (480, 120))
        assert (
            TissueModel.train(image, [*self.STROKES, on_glass], classes=NAMES).predict(image).to_mask()[:, 300:] == 2
        ).all()

    def test_a_model_of_format_1_counts_it_until_it_is_shown_the_labels(self):
        model = TissueModel.load(Path(__file__).parents[1] / "fixtures" / "format_1" / "pooled.histolex")
        assert model.predict(self.IMAGE).to_mask().all()
        told = model.with_claims_from(Study([Example(as_image(self.IMAGE), list(self.STROKES))]))
        np.testing.assert_array_equal(told.predict(self.IMAGE).to_mask() == 0, self.HOLES)
