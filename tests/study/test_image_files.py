"""Images and masks, as other programs save them, give the pixels and labels of the clean file."""

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from scanners import STORED
from textures import texture

from napari_histolex import HistolexError
from napari_histolex.study import Mask, read_image
from napari_histolex.study.table import read_classes

RGB = texture("nuclei", (40, 60))
GREY, PICTURE = RGB[..., 1], PIL.Image.fromarray(RGB)
TWELVE_BITS = np.rint(RGB * (4095 / 255)).astype(np.uint16)
LABELS = np.random.default_rng(0).integers(3, size=(40, 60), dtype=np.uint8)
PALETTE = np.uint8([[0, 0, 0], [255, 0, 0], [0, 128, 255]])


def png(values):
    return lambda path: path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(values)))


def tiff(values, **options):
    return lambda path: tifffile.imwrite(path, values, **options)


def pillow(picture, **options):
    return lambda path: picture.save(path, **options)


def indexed(values, palette):
    picture = PIL.Image.fromarray(values)
    picture.putpalette(palette.ravel())
    return picture


def saved(folder, name, save):
    save(folder / name)
    return folder / name


def difference(path, expected):
    image = read_image(path)
    assert image.shape == expected.shape
    return np.abs(image.read().astype(int) - expected).mean()


EXACT = {
    "切片 1.PNG": pillow(PICTURE),
    "16 bits.png": png(RGB.astype(np.uint16) * 257),
    "12 bits.png": png(TWELVE_BITS),
    "12 bits, opaque.png": png(np.dstack([TWELVE_BITS, np.full(GREY.shape, 65535, np.uint16)])),
    "12 bits.jp2": lambda path: path.write_bytes(imagecodecs.jpeg2k_encode(TWELVE_BITS, level=0)),
    "big-endian.TIFF": tiff(TWELVE_BITS, byteorder=">", compression="lzw", predictor=True),
    "tiled.tif": tiff(RGB, compression="zlib", tile=(32, 32)),
    "planar.tif": tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate", rowsperstrip=16),
    "channels.tif": tiff(np.moveaxis(RGB, 2, 0), imagej=True, metadata={"axes": "CYX"}),
    "spare channel.tif": tiff(np.dstack([RGB, 0 * GREY]), photometric="rgb", extrasamples=["unspecified"]),
    "cmyk.tif": pillow(PICTURE.convert("CMYK")),
}
ROUNDED = {
    "cmyk.JPG": pillow(PICTURE.convert("CMYK"), quality=98),
    "jpeg.tif": tiff(RGB, compression="jpeg", tile=(32, 32)),
    "ycbcr.tif": pillow(PICTURE.convert("YCbCr"), compression="tiff_lzw"),
    "lab.tif": pillow(PICTURE.convert("LAB")),
}
GREYS = {
    "16 bits.png": png(GREY.astype(np.uint16) * 257),
    "12 bits.png": png(TWELVE_BITS[..., 1]),
    "white is 0.tif": tiff(255 - GREY, photometric="miniswhite"),
    "white is 0, 16 bits.tif": tiff((255 - GREY).astype(np.uint16) * 257, photometric="miniswhite"),
}


@pytest.mark.parametrize("name", EXACT | ROUNDED)
def test_colour_images(tmp_path, name):
    assert difference(saved(tmp_path, name, (EXACT | ROUNDED)[name]), RGB) <= (0 if name in EXACT else 4)


@pytest.mark.parametrize("name", GREYS)
def test_grey_images(tmp_path, name):
    assert difference(saved(tmp_path, name, GREYS[name]), np.dstack([GREY] * 3)) == 0


def test_palettes_and_their_transparency(tmp_path):
    picture = indexed(LABELS, PALETTE)
    assert difference(saved(tmp_path, "a.tif", pillow(picture)), PALETTE[LABELS]) == 0
    on_white = np.where(LABELS[..., None], PALETTE[LABELS], 255)
    assert difference(saved(tmp_path, "a.png", pillow(picture, transparency=0)), on_white) == 0


@pytest.mark.parametrize("orientation", STORED)
def test_a_turned_image_and_its_mask_are_upright(tmp_path, orientation):
    stored, exif, tag = STORED[orientation], PIL.Image.Exif(), [(274, "H", 1, orientation)]
    exif[274] = orientation
    picture = PIL.Image.fromarray(stored(RGB))
    assert difference(saved(tmp_path, "a.jpg", pillow(picture, exif=exif, quality=100, subsampling=0)), RGB) < 1
    assert difference(saved(tmp_path, "cmyk.tif", pillow(picture.convert("CMYK"), exif=exif)), RGB) == 0
    assert difference(saved(tmp_path, "a.tif", tiff(stored(TWELVE_BITS), extratags=tag)), RGB) == 0
    mask = Mask(saved(tmp_path, "mask.tif", tiff(stored(LABELS), extratags=tag)))
    np.testing.assert_array_equal(mask.labels(["class 1", "class 2"]), LABELS)


@pytest.mark.parametrize(("axes", "planes"), [("ZYX", 3), ("TYX", 3), ("CYX", 2), ("CYX", 4)])
def test_the_planes_of_a_stack_are_not_taken_for_colours(tmp_path, axes, planes):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([GREY] * planes), imagej=True, metadata={"axes": axes})
    with pytest.raises(HistolexError, match="export one grey, RGB or RGBA plane"):
        read_image(tmp_path / "a.tif")


OPACITY = (LABELS > 0) * np.uint8(255)
MASKS = {
    "grey as RGB.png": ("1", "2", png(np.dstack([LABELS] * 3))),
    "grey as 16-bit RGB.png": ("1", "2", png(np.dstack([LABELS.astype(np.uint16)] * 3))),
    "grey with alpha.png": ("1", "2", png(np.dstack([np.where(LABELS, LABELS, 9), OPACITY]))),
    "16 bits.png": ("300", "600", png(LABELS * np.uint16(300))),
    "float.tif": ("1.0", "2.0", tiff(LABELS.astype(np.float32)[None])),
    "palette.png": ("1", "2", pillow(indexed(LABELS, PALETTE))),
    "palette.tif": ("1", "2", pillow(indexed(LABELS, PALETTE))),
    "palette by colour.png": ("#ff0000", "#0080ff", pillow(indexed(2 - LABELS, PALETTE[::-1]))),
    "palette by colour.tif": ("#ff0000", "#0080ff", pillow(indexed(2 - LABELS, PALETTE[::-1]))),
    "colours.png": ("#FF0000", "#0080ff", png(PALETTE[LABELS])),
    "colours on a clear layer.png": ("#00ffff", "#ff7f00", png(np.dstack([255 - PALETTE[LABELS], OPACITY]))),
    "red and white.png": ("#ff0000", "#ffffff", png(np.uint8([[0, 0, 0], [255, 0, 0], [255, 255, 255]])[LABELS])),
    "planar colours.tif": ("#ff0000", "#0080ff", tiff(np.moveaxis(PALETTE[LABELS], 2, 0), photometric="rgb")),
}
BINARY_MASKS = {
    "0 and 255.png": png(OPACITY),
    "one bit.png": pillow(PIL.Image.fromarray(LABELS > 0)),
    "boolean.tif": tiff(LABELS > 0),
    "black on a clear layer.png": png(np.dstack([0 * RGB, OPACITY])),
    "white on a clear layer.png": png(np.dstack([0 * RGB + 255, OPACITY])),
}


@pytest.mark.parametrize("name", MASKS)
def test_masks_of_numbers_and_of_colours(tmp_path, name):
    first, second, save = MASKS[name]
    (tmp_path / "classes.csv").write_text(f"value,class\n{first},a\n{second},b")
    mask = Mask(saved(tmp_path, name, save), read_classes(tmp_path / "classes.csv")[1])
    np.testing.assert_array_equal(mask.labels(["a", "b"]), LABELS)


@pytest.mark.parametrize("name", BINARY_MASKS)
def test_masks_of_one_class(tmp_path, name):
    mask = Mask(saved(tmp_path, name, BINARY_MASKS[name]))
    np.testing.assert_array_equal(mask.labels(list(mask.names.values())), LABELS > 0)


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("a.jpg", pillow(PIL.Image.fromarray(LABELS)), "compression alters labels"),
        ("a.webp", pillow(PIL.Image.fromarray(LABELS)), "compression alters labels"),
        ("a.tif", tiff(LABELS, compression="jpeg"), "compression alters labels"),
        ("a.tif", tiff(np.stack([LABELS] * 3), photometric="minisblack"), "give one plane"),
        ("a.png", png(PALETTE[LABELS]), "holds #0080ff, #ff0000, which no class has"),
        ("a.png", png(RGB), "do not smooth its edges"),
    ],
)
def test_a_mask_whose_labels_are_in_doubt_is_refused(tmp_path, name, save, message):
    with pytest.raises(HistolexError, match=message):
        Mask(saved(tmp_path, name, save), {1: "a", 2: "b"})
