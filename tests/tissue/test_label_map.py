import numpy as np
import pytest

from napari_histolex.study import Window
from napari_histolex.tissue.label_map import LabelMap


@pytest.mark.parametrize("seed", range(6))
def test_a_map_reads_like_the_array_that_it_stands_for(seed):
    rng = np.random.default_rng(seed)
    shape, step = tuple(rng.integers(200, 700, 2).tolist()), rng.choice([1.0, 2.0, 2.7])
    image_shape = tuple(int(size * step) for size in shape)
    array, kept = np.zeros(shape, np.uint8), LabelMap(shape, step, image_shape)
    for _ in range(8):
        (top, bottom), (left, right) = (np.sort(rng.choice(size + 1, 2, replace=False)).tolist() for size in shape)
        window = Window(top, left, bottom, right)
        array[window.slices] = rng.integers(0, rng.choice([1, 4]), window.shape)
        kept.write(window, array[window.slices])
    np.testing.assert_array_equal(kept.read(Window.whole(shape).grown(3)), np.pad(array, 3))

    rows, columns = (((np.arange(size) + 0.5) // step).astype(int) for size in image_shape)
    by_pixel = array[np.ix_(rows, columns)]
    np.testing.assert_array_equal(kept.sample(Window.whole(image_shape)), by_pixel)
    y, x = (rng.integers(0, size, 500) for size in image_shape)
    np.testing.assert_array_equal(kept.at(y + 0.5, x + 0.5), by_pixel[y, x])
    assert (np.outer(*kept.extents) * array).sum() == by_pixel.sum()
    np.testing.assert_array_equal(kept.changed(lambda _, labels: labels * 2).read(), array * 2)
