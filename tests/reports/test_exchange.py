import tracemalloc

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import shapely
import tifffile

from napari_histolex import HistolexError
from napari_histolex.progress import Cancelled, Progress
from napari_histolex.reports.exchange import export_prediction, export_regions
from napari_histolex.reports.tracing import prediction_regions
from napari_histolex.study import Region, TissueClass, as_image, rasterize, read_image, read_regions
from napari_histolex.tissue import Prediction

NAMES, COLORS = ["=Tumour", "间质", "Fat"], ["#ff0000", "#0000ff", "#00ff00"]
CLASSES = list(map(TissueClass, NAMES, COLORS))
REGIONS = [Region(shapely.Point(500, 500).buffer(90), NAMES[0]), Region(shapely.box(10, 20, 110, 70), NAMES[1])]
SUFFIXES = [".geojson", ".tif", ".csv", ".png", ".svg", ".ome.tif"]


def predicted(labels, cell, shape):
    return Prediction(np.eye(4, dtype=np.float32)[labels][..., 1:], NAMES, COLORS, cell, shape, 0.5)


def grey(shape, microns=0.5):
    return as_image(np.broadcast_to(np.uint8(200), (*shape, 3)), microns_per_pixel=microns)


@pytest.fixture
def prediction():
    return predicted(np.random.default_rng(0).integers(4, size=(20, 25)), 27.3, (530, 670))


@pytest.mark.parametrize("seed", range(30))
def test_polygons_hold_exactly_the_predicted_pixels(seed):
    rng = np.random.default_rng(seed)
    shape, cell = tuple(rng.integers(1, 60, 2).tolist()), rng.choice([0.7, 1, 2.3, 4, 7.5])
    labels = rng.choice(4, np.ceil(np.divide(shape, cell)).astype(int), p=rng.dirichlet(np.ones(4)))
    prediction = predicted(labels, cell, shape)
    regions = prediction_regions(prediction)
    assert all(region.geometry.is_valid for region in regions)
    np.testing.assert_array_equal(rasterize(regions, NAMES, shape), prediction.to_mask())
    areas = [sum(region.geometry.area for region in regions if region.class_name == name) for name in NAMES]
    assert areas == prediction.areas()["pixels"].tolist()


def test_the_formats_of_a_prediction_agree(tmp_path, prediction):
    for suffix in SUFFIXES:
        export_prediction(tmp_path / f"a{suffix}", prediction, grey(prediction.image_shape))
    regions = read_regions(tmp_path / "a.geojson")
    assert regions.classes == CLASSES
    np.testing.assert_array_equal(rasterize(regions, NAMES, prediction.image_shape), prediction.to_mask())
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray(), prediction.to_mask())
        assert tiff.shaped_metadata[0]["classes"][1] == {"value": 2, "class": "间质", "color": "#0000ff"}
    assert read_image(tmp_path / "a.tif").microns_per_pixel == pytest.approx(0.5)
    totals = pd.read_csv(tmp_path / "a.csv").groupby("class")["mm2"].sum()
    np.testing.assert_allclose(totals[["'=Tumour", "间质", "Fat"]], prediction.areas()["mm2"])


def test_the_formats_of_regions_agree(tmp_path):
    for suffix in SUFFIXES:
        export_regions(tmp_path / f"a{suffix}", REGIONS, CLASSES, grey((600, 700), None))
    assert read_regions(tmp_path / "a.geojson") == REGIONS
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif"), rasterize(REGIONS, NAMES, (600, 700)))
    assert read_image(tmp_path / "a.tif").microns_per_pixel is None
    table = pd.read_csv(tmp_path / "a.csv")
    assert table.loc[1, ["class", "pixels", "x", "y", "right"]].tolist() == ["间质", 5000, 60, 45, 110]
    assert table["mm2"].isna().all()
    with PIL.Image.open(tmp_path / "a.png") as picture:
        assert [picture.getpixel(at) for at in [(10, 40), (300, 300)]] == [(0, 0, 255), (200, 200, 200)]
        assert (np.asarray(picture)[600:] == (0, 255, 0)).all(axis=2).any()  # the legend has the unused class too


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_empty_image_is_exported(tmp_path, suffix):
    export_regions(tmp_path / f"a{suffix}", [], CLASSES, grey((9, 9)))
    export_prediction(tmp_path / f"b{suffix}", predicted(np.zeros((3, 3), int), 3, (9, 9)), grey((9, 9)))
    assert [path.stat().st_size > 0 for path in tmp_path.iterdir()] == [True, True]


def test_a_label_tiff_never_needs_the_whole_mask(tmp_path):
    image = grey((10_000, 10_000))
    tracemalloc.start()
    export_regions(tmp_path / "a.tif", REGIONS, CLASSES, image)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6
    assert (tmp_path / "a.tif").stat().st_size < 1e6


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cancelled_export_keeps_the_earlier_file(tmp_path, prediction, suffix):
    (path := tmp_path / f"a{suffix}").write_text("earlier")
    (progress := Progress()).cancel()
    with pytest.raises(Cancelled):
        export_prediction(path, prediction, grey(prediction.image_shape), progress=progress)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_an_unknown_suffix_or_class_is_refused(tmp_path):
    with pytest.raises(HistolexError, match=r"end it in \.geojson"):
        export_regions(tmp_path / "a.doc", REGIONS, CLASSES, grey((9, 9)))
    with pytest.raises(HistolexError, match="间质"):
        export_regions(tmp_path / "a.tif", REGIONS, CLASSES[:1], grey((9, 9)))
