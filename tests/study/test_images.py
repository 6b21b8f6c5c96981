import dask.array as da
import numpy as np
import PIL.Image
import pytest
import tifffile
from textures import texture

from napari_histolex import HistolexError
from napari_histolex.study import Window, as_image, read_image

RGB = texture("nuclei", (60, 90))
OPAQUE = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])


@pytest.mark.parametrize(
    "data",
    [
        OPAQUE,
        RGB.astype(np.uint16) * 257,
        OPAQUE.astype(np.uint16) * 257,
        np.rint(RGB * (4095 / 255)).astype(np.uint16),
        RGB.astype(np.int64),
        RGB / 255,
        RGB.astype(np.float32),
        np.moveaxis(RGB, 2, 0),
        np.moveaxis(RGB, 2, 0)[None, :, None],
        da.from_array(RGB, chunks=25),
        [RGB, RGB[::2, ::2]],
    ],
    ids=lambda data: f"{type(data).__name__} {getattr(data, 'dtype', '')} {getattr(data, 'shape', '')}",
)
def test_every_layout_gives_the_same_pixels(data):
    image = as_image(data)
    assert image.shape == RGB.shape
    np.testing.assert_array_equal(image.read(), RGB)
    np.testing.assert_array_equal(image.read(Window(5, 7, 6, 40)), RGB[5:6, 7:40])


def test_grey_fills_all_channels():
    np.testing.assert_array_equal(as_image(RGB[..., 1]).read(), RGB[..., [1, 1, 1]])


def test_transparency_and_nan_are_white():
    assert as_image(np.tile(np.uint8([0, 0, 0, 0]), (9, 9, 1))).read().min() == 255
    assert as_image(np.tile(np.uint8([0, 100, 255, 51]), (9, 9, 1))).read()[0, 0].tolist() == [204, 224, 255]
    assert as_image(np.full((9, 9), np.nan)).read().min() == 255


@pytest.mark.parametrize("shape", [(10,), (9, 20, 20), (2, 20, 20, 3), (0, 5, 3)])
def test_other_shapes_are_refused(shape):
    with pytest.raises(HistolexError, match="give one grey, RGB or RGBA plane"):
        as_image(np.zeros(shape))


def test_the_outside_is_mirrored():
    padded = np.pad(RGB, ((70, 3), (2, 200), (0, 0)), mode="symmetric")
    np.testing.assert_array_equal(as_image(RGB).read(Window(-70, -2, 63, 290)), padded)


@pytest.mark.parametrize("step", [0.7, 1.5, 2, 3.3])
def test_a_window_does_not_depend_on_its_extent(step):
    image, window = as_image(RGB), Window(3, 4, 15, 20)
    assert np.abs(image.read(window, step).astype(int) - image.read(step=step)[window.slices]).max() <= 1


@pytest.mark.parametrize("step", [2, 2.5, 4])
def test_shrinking_does_not_alias(step):
    stripes = np.tile(np.uint8([0, 255]), (80, 40))
    assert np.abs(as_image(stripes).read(step=step)[1:-1, 1:-1] - 127.5).max() < 25


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}, 0.5),
        ({"resolution": (300, 300), "resolutionunit": "INCH"}, None),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}}, 0.25),
        ({"ome": True, "metadata": {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}}, 0.25),
        ({"ome": True, "resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}, 0.5),
        ({}, None),
    ],
)
def test_pixel_size(tmp_path, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    assert read_image(tmp_path / "a.tif").microns_per_pixel == expected


def test_the_pixel_size_of_an_ome_tiff_is_its_first_images(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif", ome=True) as tiff:
        for size in (0.25, 8):
            tiff.write(RGB, metadata={"PhysicalSizeX": size, "PhysicalSizeXUnit": "µm"})
    assert read_image(tmp_path / "a.tif").microns_per_pixel == 0.25


def test_a_tiff_that_states_more_rows_than_it_holds_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, tile=(16, 16), metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        tiff.pages.first.tags["ImageLength"].overwrite(2_000_000_000)
    with pytest.raises(HistolexError, match="lacks some of its tiles"):
        read_image(tmp_path / "a.tif")


def test_missing_and_cut_files_are_named(tmp_path):
    with pytest.raises(HistolexError, match=r"gone\.png does not exist"):
        read_image(tmp_path / "gone.png")
    path = tmp_path / "cut.png"
    PIL.Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(HistolexError, match=r"cut\.png cannot be read"):
        read_image(path).read()
