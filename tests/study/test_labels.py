import numpy as np
import pytest
import shapely

from napari_histolex.study import Example, Mask, Region, Window, as_image, rasterize

SHAPE, NAMES = (60, 90), ["a", "b", "Ignore"]
IMAGE = as_image(np.zeros(SHAPE, np.uint8))
REGIONS = [
    Region(shapely.box(0, 0, 20, 30), "a"),
    Region(shapely.box(60, 30, 90, 60), "b"),
    Region(shapely.box(10, 10, 40, 20), "Ignore"),
]
DRAWN = rasterize(REGIONS, NAMES, SHAPE)
MASK = Mask(DRAWN, dict(enumerate(NAMES, 1)))
KINDS = {
    "whole": (Example(IMAGE, "b"), np.full(SHAPE, 2)),
    "regions": (Example(IMAGE, tuple(REGIONS)), DRAWN),
    "mask": (Example(IMAGE, MASK), DRAWN),
    "regions on a whole": (Example.of(IMAGE, REGIONS, diagnosis="b", rest=True), np.where(DRAWN, DRAWN, 2)),
    "mask on a whole": (Example.of(IMAGE, MASK, diagnosis="b", rest=True), np.where(DRAWN, DRAWN, 2)),
}


@pytest.mark.parametrize(("example", "expected"), KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("step", [1, 3])
def test_each_kind_paints_its_classes_and_finds_their_tiles(example, expected, step):
    expected = np.where(expected == 3, 0, expected)[step // 2 :: step, step // 2 :: step]
    tiles, paint = Window.whole(expected.shape).tiles(7), example.labels.painter(["a", "b"])
    for tile, present in zip(tiles, example.labels.present(["a", "b"], tiles, step).T, strict=True):
        np.testing.assert_array_equal(paint(tile, step), expected[tile.slices])
        assert np.r_[True, present][expected[tile.slices]].all()


def test_only_rest_makes_a_diagnosis_label_what_the_regions_leave():
    assert Example.of(IMAGE, REGIONS[:1], diagnosis="b").class_names == ["a"]
    marked = Example.of(IMAGE, REGIONS[:1], diagnosis="b", rest=True)
    assert (marked.class_names, marked.labels.whole, marked.image_label) == (["b", "a"], "b", "b")
    assert Example.of(IMAGE, [], diagnosis="b", rest=True).labels == "b"
    assert Example.of(IMAGE, REGIONS, rest=True).labels.whole is None


@pytest.mark.parametrize("kind", ["regions", "mask"])
def test_ignore_is_no_piece_and_stays_on_both_sides(kind):
    pieces = KINDS[kind][0].labels.pieces(margin=2)
    assert sorted(name for name, _ in pieces.pieces) == ["a", "b"]
    sides = pieces.divide(np.array([name == "a" for name, _ in pieces.pieces]))
    for side, absent in zip(sides, (1, 2), strict=True):
        np.testing.assert_array_equal(side.painter(NAMES)(Window.whole(SHAPE), 1), DRAWN * (absent != DRAWN))
