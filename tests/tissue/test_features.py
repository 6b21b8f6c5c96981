import numpy as np
import pytest
from textures import texture

from napari_histolex.study import Window, as_image
from napari_histolex.tissue.features.stain import optical_density
from napari_histolex.tissue.features.symmetry import folded_patches
from napari_histolex.tissue.sampling import draw_evenly, even_shares


def orientations(image):
    return [np.ascontiguousarray(np.rot90(side, turn)) for side in (image, image[::-1]) for turn in range(4)]


def folded(patch):
    return folded_patches(patch, np.zeros(1), np.zeros(1), 0.003)


@pytest.mark.parametrize("factor", [1, 2, 4])
def test_optical_density(factor):
    pixels = texture("nuclei", (16, 24))
    mean = pixels.reshape(16 // factor, factor, -1, factor, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(optical_density(pixels, factor), -np.log((mean + 1) / 256), atol=1e-5)


def test_folding_keeps_the_dot_products_of_normalised_patches():
    patches = np.random.default_rng(0).random((5, 8, 8, 3), np.float32)
    centred = (patches - patches.mean(axis=(1, 2), keepdims=True)).reshape(5, -1)
    plain = centred / np.sqrt(centred.var(axis=1, keepdims=True) + 0.003)
    rows = np.vstack([folded(patch) for patch in patches])
    np.testing.assert_allclose(rows @ rows.T, plain @ plain.T, atol=1e-3)


def test_shared_products_equal_eight_whole_ones(model):
    scale = model.rule.source.scales[0]
    density = scale.density(texture("fibres", (80, 80), seed=3))
    responses = []
    for top, left in np.ndindex(4, 4):
        patch = density[4 * top :, 4 * left :][:8, :8]
        white = scale.whitening.apply(np.vstack([folded(turned) for turned in orientations(patch)]))
        best = np.hstack([white @ scale.atoms.T, -white @ scale.atoms.T]).max(axis=0)
        responses.append(np.maximum(best - np.linalg.norm(white[0]) / 4, 0))
    np.testing.assert_allclose(scale.encode(density)[0, 0], np.mean(responses, axis=0), atol=1e-4)


def test_tissue_has_no_up(model):
    pixels = texture("fibres", (64, 64))
    expected = orientations(model.predict(pixels).probabilities)
    for turned, probabilities in zip(orientations(pixels), expected, strict=True):
        np.testing.assert_allclose(model.predict(turned).probabilities, probabilities, atol=1e-4)


def test_a_cell_does_not_depend_on_its_tile(model):
    image, part = as_image(texture("nuclei", (600, 96))), Window(30, 1, 35, 4)
    whole = model.rule.source.describe(image, 1, Window(0, 0, 38, 6))
    np.testing.assert_allclose(model.rule.source.describe(image, 1, part), whole[part.slices], atol=1e-2)


@pytest.mark.parametrize("seed", range(10))
def test_shares_are_as_even_as_the_sources_allow(seed):
    rng = np.random.default_rng(seed)
    available, total = rng.integers(0, 30, 8), rng.integers(0, 200)
    shares = even_shares(available, total, rng)
    assert shares.sum() == min(total, available.sum())
    assert ((shares == available) | ((shares >= shares.max() - 1) & (shares < available))).all()


def test_a_large_image_or_class_gets_no_more_samples():
    grids = [np.ones((100, 100), int), np.ones((50, 50), int), np.tile([0, 1, 2], (40, 1))]
    drawn = draw_evenly(grids, [0, 0, 1], 2, 30, np.random.default_rng(0))
    assert len(drawn[0]) + len(drawn[1]) == 15
    assert np.bincount(grids[2].flat[np.unique(drawn[2])]).tolist() == [0, 15, 30]
