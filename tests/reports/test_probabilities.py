import tracemalloc

import numpy as np
import pytest
import tifffile
from defusedxml import ElementTree
from skimage.measure import block_reduce

from napari_histolex.reports.exchange import export_prediction
from napari_histolex.reports.probabilities import export_probabilities
from napari_histolex.study.formats.image_files import is_own_picture
from napari_histolex.tissue import Prediction

NAMES, COLORS = ['<Tumour & "{x}">', "间质", "Fat\x01"], ["#ff0000", "#0000ff", "#00ff00"]


@pytest.mark.parametrize(("shape", "microns", "n_levels"), [((515, 300), 0.25, 3), ((3, 3), None, 2)])
def test_the_file_has_the_probabilities_their_names_and_their_pixel_size(tmp_path, shape, microns, n_levels):
    grid = np.random.default_rng(0).dirichlet([1] * 3, shape).astype(np.float32)
    prediction = Prediction(grid, NAMES, COLORS, 27.3, (shape[0] * 27, shape[1] * 27), microns)
    export_prediction(path := tmp_path / "a.OME.tiff", prediction, None)
    with tifffile.TiffFile(path) as tiff:
        (series,), pixels = tiff.series, ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        assert (series.kind, series.axes, len(series.levels)) == ("ome", "CYX", n_levels)
        np.testing.assert_array_equal(series.asarray(), np.moveaxis(grid, 2, 0))
        for number, level in enumerate(series.levels):
            means = block_reduce(grid, (2**number, 2**number, 1), np.nanmean, cval=np.nan)
            np.testing.assert_allclose(level.asarray(), np.moveaxis(means, 2, 0), atol=1e-6)
    channels = [(each.get("Name"), int(each.get("Color"))) for each in pixels.iterfind("{*}Channel")]
    assert channels == [(NAMES[0], 0xFF0000FF - 2**32), ("间质", 0x0000FFFF), ("Fat ", 0x00FF00FF)]
    assert [float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "XY"] == pytest.approx([27.3 * (microns or 0)] * 2)
    assert is_own_picture(path)


def test_no_channel_is_copied_whole(tmp_path):
    grid = np.broadcast_to(np.float32(0.5), (2500, 2500, 2))
    tracemalloc.start()
    export_probabilities(tmp_path / "a.ome.tif", Prediction(grid, NAMES[:2], COLORS[:2], 16, (40_000, 40_000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < grid[..., 0].nbytes / 2
