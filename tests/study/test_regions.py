import json

import numpy as np
import pytest
import shapely
from skimage import measure

from napari_histolex import HistolexError
from napari_histolex.study import Region, rasterize, read_regions
from napari_histolex.study.tracing import trace_labels


@pytest.mark.parametrize("seed", range(20))
def test_a_raster_holds_the_cells_whose_centres_are_inside(seed):
    rng = np.random.default_rng(seed)
    shape = shapely.LineString(rng.uniform(-10, 70, (8, 2))).buffer(3).union(shapely.Point(50, 5).buffer(4))
    origin, step = rng.uniform(-5, 20, 2), rng.uniform(0.5, 3)
    y, x = (np.mgrid[:30, :40] + 0.5) * step + origin[:, None, None]
    labels = rasterize([Region(shape, "b")], ["a", "b"], (30, 40), origin=origin, step=step)
    np.testing.assert_array_equal(labels, 2 * shapely.contains_xy(shape, x, y))


@pytest.mark.parametrize("seed", range(20))
def test_traced_regions_are_valid_and_apart_and_give_their_raster_back(seed):
    rng, names = np.random.default_rng(seed), ["a", "b", "c"]
    labels = rng.integers(rng.integers(2, 5), size=rng.integers(1, 40, 2), dtype=np.uint8).repeat(seed % 3 + 1, 0)
    regions = trace_labels(labels, names)
    np.testing.assert_array_equal(rasterize(regions, names, labels.shape), labels)
    polygons = [region.geometry for region in regions]
    assert shapely.is_valid(polygons).all()
    assert shapely.union_all(polygons).area == shapely.area(polygons).sum() == np.count_nonzero(labels)
    assert [polygon.geom_type for polygon in polygons] == ["Polygon"] * measure.label(labels, connectivity=1).max()


def test_later_regions_cover_earlier_ones():
    regions = [Region(shapely.box(0, 0, 3, 1), "a"), Region(shapely.box(2, 0, 4, 1), "b")]
    assert rasterize(regions, ["a", "b"], (1, 5)).tolist() == [[1, 1, 2, 2, 0]]
    assert not rasterize([], ["a"], (2, 2)).any()


def test_an_outline_that_crosses_itself_keeps_both_lobes(tmp_path):
    bow_tie = {"type": "Polygon", "coordinates": [[[0, 0], [4, 4], [4, 0], [0, 4], [0, 0]]]}
    feature = {"type": "Feature", "geometry": bow_tie, "properties": {"classification": {"name": "Tumor"}}}
    (tmp_path / "a.geojson").write_text(json.dumps(feature))
    [region] = read_regions(tmp_path / "a.geojson")
    assert (region.class_name, region.geometry.area) == ("Tumor", 8)


@pytest.mark.parametrize(
    "text", ["", "3", "[1]", '{"features": [{"geometry": {"type": "Polygon"}}]}', "[" * 10**5], ids=len
)
def test_a_damaged_file_is_named(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(HistolexError, match=r"a\.json"):
        read_regions(tmp_path / "a.json")
