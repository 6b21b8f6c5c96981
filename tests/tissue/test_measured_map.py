"""What counts: empty space, classes that are left out, the user's labels and clean-up."""

import numpy as np
import pytest
import shapely
from maps import CLASSES, mapped
from scipy import ndimage
from textures import halves

from napari_histolex.base.errors import HistolexError
from napari_histolex.study import Region, Study
from napari_histolex.tissue import MeasureSettings, TissueModel
from napari_histolex.tissue.measure import blocks, cleaning


def squares(prediction):
    return (prediction.areas()["pixels"] // 4).tolist()


@pytest.fixture
def spongy():
    """Three stripes of 100 by 100 squares, each with a clear lumen of 20 by 20."""
    labels, clear = np.repeat([[1, 2, 3]], 100, axis=1).repeat(100, axis=0), np.zeros((100, 100), bool)
    clear[40:60, 40:60] = True
    return mapped(labels, clear=np.tile(clear, 3))


def test_empty_space_counts_only_for_a_class_that_claims_it(spongy):
    assert squares(spongy) == [9600, 9600, 10_000]
    assert squares(spongy.with_measuring(with_space=["tumour"], without_space=["Fat"])) == [10_000, 9600, 9600]
    assert squares(spongy.with_measuring(largest_hole=400)) == [10_000] * 3
    assert squares(spongy.with_measuring(largest_hole=399)) == [9600, 9600, 10_000]
    assert spongy.to_mask()[100, [10, 100, 500]].tolist() == [1, 0, 3]


def test_a_class_that_is_not_counted_is_in_no_share(spongy):
    assert spongy.with_measuring(not_counted=["Fat"]).areas()["share"].tolist() == [0.5, 0.5, 0]


def test_what_was_painted_is_measured_as_painted(spongy):
    labels = [
        Region(shapely.box(0, 0, 200, 100), "stroma"),  # with half of a lumen
        Region(shapely.box(0, 0, 2, 2), "Fat"),  # smaller than a speck
        Region(shapely.box(400, 0, 402, 2), "Ignore"),  # smaller than a hole
        Region(shapely.box(500, 0, 600, 200), "Unknown"),
    ]
    painted = spongy.prepare().with_painted(labels)
    assert squares(painted) == [4800, 9600 + 4999, 10_000]
    assert np.count_nonzero(painted.by_hand.read()) == 5000
    assert painted.cleaned is spongy.cleaned
    assert squares(painted.with_measuring(as_painted=False)) == [9600, 9600, 9999]
    assert squares(painted.with_measuring(not_counted=["Stroma"])) == [4800, 0, 10_000]
    assert squares(spongy.with_painted("Fat")) == squares(painted.with_painted(None)) == squares(spongy)
    assert squares(spongy.without(labels)) == [9600, 9600, 9999]


def test_a_format_1_model_is_not_cleaned_unless_asked():
    labels = np.ones((50, 50))
    labels[5, 5] = 2
    assert squares(mapped(labels, claims=None)) == [2499, 1, 0]
    assert squares(mapped(labels)) == squares(mapped(labels, claims=None, smallest_object=2)) == [2500, 0, 0]


def test_a_speck_at_the_edge_of_tissue_stays_tissue_and_one_on_its_own_does_not():
    labels = np.zeros((50, 50))
    labels[:20] = 1
    labels[18:20, 10:14] = labels[30:32, 10:14] = 2
    assert squares(mapped(labels, smallest_object=9)) == [1000, 0, 0]


@pytest.mark.parametrize("seed", range(6))
def test_clean_up_changes_only_small_areas_wherever_blocks_meet(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(4, 300, 530)), (0, 2.5, 2.5))
    best, limit = fields.argmax(axis=0), int(rng.integers(5, 60))
    whole = mapped(best.clip(1), clear=best == 0, claims=(False,) * 3, smallest_object=limit, largest_hole=limit - 1)
    expected = whole.measured.read()
    for module in (blocks, cleaning):
        monkeypatch.setattr(module, "BLOCK", 256)
    np.testing.assert_array_equal(whole.with_measuring(smallest_object=limit - 0.5).measured.read(), expected)
    for value in range(1, 4):
        before, after = (ndimage.label(each == value, np.ones((3, 3)))[0] for each in (best, expected))
        assert (expected[(before > 0) & (np.bincount(before.ravel()) >= limit)[before]] == value).all()
        assert np.bincount(after.ravel()).min() >= limit


@pytest.mark.parametrize(
    ("text", "value"),
    [("TSR = stroma / (CD8+ + Stroma)", 2 / 3), ("(CD8++Fat/muscle)/Stroma", 2.5), ("Fat/muscle / CD8+", 4)],
)
def test_ratios_are_read_with_the_classes_own_names(text, value):
    (ratio,) = MeasureSettings(ratios=[text]).ratios_of(["CD8+", "Stroma", "Fat/muscle"])
    assert ratio.of([1, 2, 4]) == value


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ratios": ["Stroma / Tumour + Stroma"]}, "cannot be read"),
        ({"ratios": ["c / Stroma"]}, "cannot be read"),
        ({"ratios": ["Fat / Stroma"], "not_counted": ["Fat"]}, "not counted"),
        ({"not_counted": ["Tumor"]}, "no class 'Tumor'"),
        ({"not_counted": CLASSES}, "No class is counted"),
        ({"cell_thresholds": [2, 1, 3]}, "three that rise"),
    ],
)
def test_settings_that_cannot_be_meant_are_refused(spongy, changes, cause):
    with pytest.raises(HistolexError, match=cause):
        spongy.with_measuring(**changes)


def test_the_settings_travel_with_the_model(model, tmp_path):
    study = Study.from_arrays(*halves(), classes=model.classes)
    a, b = model.classes
    model.with_measuring(ratios=[f"R = {a} / {b}", f"{b} / {a}"], with_space=[a]).refit(study).save(tmp_path / "m")
    renamed = TissueModel.load(tmp_path / "m").renamed({a: "x"})
    assert renamed.measuring == MeasureSettings(ratios=[f"R = x / {b}", f"{b} / x"], with_space=["x"])
    assert renamed.predict(study.examples[0].image).measuring == renamed.measuring
    assert model.measuring_like(renamed).measuring == MeasureSettings()
