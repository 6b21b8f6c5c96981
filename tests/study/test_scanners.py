"""Each scanner's files give the pixels and the pixel size that its own program shows."""

import json

import numpy as np
import pytest
import scanners
import tifffile
from scanners import halved
from textures import texture

from napari_histolex import HistolexError
from napari_histolex.study import Example, Mask, Window, as_image, read_image, read_study
from napari_histolex.study.checksums import checksum
from napari_histolex.study.formats.slide_parts import files_of
from napari_histolex.study.project.images import images_under
from napari_histolex.study.table import StudyTable

RGB = texture("nuclei", (96, 160))
OTHER = texture("fibres", (96, 128))
SCANS = {
    "comma.tif": (lambda path: scanners.aperio(path, RGB, "0,4990"), 0.499),
    "comma.svs": (lambda path: scanners.aperio(path, RGB, "0,4990"), 0.499),
    "philips.tiff": (lambda path: scanners.philips(path, RGB), 0.25),
    "ventana.tif": (lambda path: scanners.ventana(path, RGB), 0.465),
    "ventana.bif": (lambda path: scanners.ventana(path, RGB), 0.465),
    "leica.scn": (lambda path: scanners.leica(path, RGB), 0.5),
    "leica.tif": (lambda path: scanners.leica(path, RGB), 0.5),
    "72 dpi.ome.tif": (lambda path: scanners.ome(path, ("a", RGB, 352.7778, 352.7778)), None),
    "label first.ome.tif": (
        lambda path: scanners.ome(
            path, ("a.vsi - label", OTHER, 9), ("", OTHER[:40, :90], 4), ("20x", RGB, 0.3), ("#2", halved(RGB))
        ),
        0.3,
    ),
    "2.zarr": (lambda path: scanners.ome_zarr(path, RGB, 2), 0.5),
    "3.ome.zarr": (lambda path: scanners.ome_zarr(path, RGB, 3), 0.5),
}


@pytest.mark.parametrize("name", SCANS)
def test_pixels_and_their_size(tmp_path, name):
    write, size = SCANS[name]
    image = read_image(write(tmp_path / name))
    assert image.microns_per_pixel == size
    np.testing.assert_array_equal(image.read(), RGB)
    assert np.abs(image.read(step=2).astype(int) - halved(RGB)).max() <= 1
    assert images_under(tmp_path) == [tmp_path / name]


@pytest.mark.parametrize(
    ("length", "unit", "size"),
    [(2500, "Å", 0.25), (2.5e-5, "cm", 0.25), (2.5e-7, "m", 0.25), (1e-5, "in", 0.254), (1, "pixel", None)],
)
def test_the_length_units_of_ome(tmp_path, length, unit, size):
    tifffile.imwrite(tmp_path / "a.ome.tif", RGB, metadata={"PhysicalSizeX": length, "PhysicalSizeXUnit": unit})
    assert read_image(tmp_path / "a.ome.tif").microns_per_pixel == size


OBLONG = {
    "a.ome.tif": lambda path, pixels, x, y: scanners.ome(path, ("a", pixels, x, y)),
    "a.zarr": lambda path, pixels, x, y: scanners.ome_zarr(path, pixels, sizes=(x, y)),
    "a.tif": lambda path, pixels, x, y: scanners.pyramid(path, pixels, resolution=(1e4 / x, 1e4 / y), resolutionunit=3),
}


@pytest.mark.parametrize("name", OBLONG)
@pytest.mark.parametrize("height", [0.25, 0.503, 0.8, 1])
def test_oblong_pixels_keep_their_area_and_their_masks(tmp_path, name, height):
    pixels, mask = np.full((100, 160, 3), 240, np.uint8), np.zeros((100, 160), np.uint8)
    pixels[20:60, 40:120], mask[20:60, 40:120] = 100, 1
    image = read_image(OBLONG[name](tmp_path / name, pixels, 0.5, height))
    painted = Example(image, Mask(mask)).labels.painter(["class 1"])
    for step in (1, 2):
        dark = image.read(step=step)[..., 0] < 170
        assert dark.sum() * (step * image.microns_per_pixel) ** 2 == pytest.approx(80 * 0.5 * 40 * height)
        np.testing.assert_array_equal(painted(Window.whole(dark.shape), step), dark)


def test_overlapping_tiles_are_stitched(tmp_path):
    """Trestle's tiles of 32 pixels repeat the last 8 of the tile before."""
    rows, columns = (np.add.outer(np.arange(n) * 24, np.arange(32)).ravel() for n in (3, 5))
    options = {"software": "MedScan", "description": "OverlapsXY=8 8;Background Color=FFFFFF", "resolution": (0.5, 0.5)}
    tifffile.imwrite(tmp_path / "a.tif", RGB[rows][:, columns], **scanners.TILED | options)
    image = read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.read(), RGB[:80, :128])
    assert image.microns_per_pixel == 0.5


def test_ome_zarr_before_it_named_its_axes(tmp_path):
    import zarr

    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2)
    group.create_array("0", data=np.moveaxis(RGB, 2, 0)[None, :, None])
    group.attrs["multiscales"] = [{"version": "0.1", "datasets": [{"path": "0"}]}]
    np.testing.assert_array_equal(read_image(tmp_path / "a.zarr").read(), RGB)


def test_a_level_whose_size_was_rounded_is_not_shifted_or_blurred(tmp_path):
    image = read_image(scanners.pyramid(tmp_path / "a.tif", RGB[:95, :159]))
    np.testing.assert_array_equal(image.read(step=2), halved(RGB[:95, :159]))


def test_openslide_gives_such_a_level_within_half_a_pixel_of_the_largest(tmp_path):
    ramp = np.tile(np.arange(255, dtype=np.uint8)[None, :, None], (63, 1, 3))
    image = read_image(scanners.pyramid(tmp_path / "a.svslide", ramp))
    for left in range(0, 120, 17):
        window = Window(4, left, 20, left + 7)
        assert np.abs(image.read(window, 2).astype(int) - halved(ramp)[window.slices]).max() <= 1


def test_each_scan_is_an_image_and_a_table_can_name_one(tmp_path):
    path = scanners.ome(tmp_path / "a#b.ome.tif", ("label", RGB), ("left", RGB, 0.5), ("right", OTHER, 0.25))
    assert [each.name for each in images_under(tmp_path)] == ["a#b.ome.tif#1", "a#b.ome.tif#2"]
    np.testing.assert_array_equal(read_image(path, scan="Right").read(), OTHER)
    with pytest.raises(HistolexError, match=r"give the number of 1 \(left\), 2 \(right\)"):
        read_image(path, scan=3)
    rows = ["image,scan,class", "a#b.ome.tif,right,a", "a#b.ome.tif#1,,b", "a#b.ome.tif,,c"]
    (tmp_path / "study.csv").write_text("\n".join(rows))
    found = [(each.image_label, each.image.microns_per_pixel) for each in read_study(tmp_path).examples]
    assert found == [("a", 0.25), ("b", 0.5), ("c", 0.5), ("c", 0.25)]
    assert {row.image for row in StudyTable(tmp_path).scans()} == set(images_under(tmp_path))


def test_a_column_called_scan_may_be_the_users_own(study_table):
    study_table.write_text("image,scan\n0.png,2021-03")
    [row] = StudyTable(study_table).rows
    assert (row.image.name, row.others) == ("0.png", {"scan": "2021-03"})


@pytest.mark.parametrize("companion", [False, True])
def test_an_ome_tiff_with_a_file_for_each_colour(tmp_path, companion):
    files = scanners.ome_in_files(tmp_path, RGB, companion)
    for file in files:
        np.testing.assert_array_equal(read_image(file).read(), RGB)
    assert (images_under(tmp_path), files_of(files[0])) == (files[:1], files)
    assert read_image(files[1]).microns_per_pixel == 0.5
    files[2].unlink()
    with pytest.raises(HistolexError, match="lacks some of its planes"):
        read_image(files[0])


@pytest.mark.parametrize("byteorder", "<>")
def test_a_large_imagej_stack_lists_only_its_first_plane(tmp_path, byteorder):
    planes = np.moveaxis(RGB, 2, 0).astype(np.uint16) * 257
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, truncate=True, byteorder=byteorder)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").read(Window(5, 7, 50, 90)), RGB[5:50, 7:90])


def test_ome_zarr_as_bioformats2raw_lays_it_out(tmp_path):
    import zarr

    zarr.open_group(path := tmp_path / "a.zarr", mode="w", zarr_format=2).attrs["bioformats2raw.layout"] = 3
    scanners.ome_zarr(path / "0", OTHER, 2, name="macro image")
    scanners.ome_zarr(path / "1", RGB, 2)
    np.testing.assert_array_equal(read_image(path).read(), RGB)
    assert checksum(path) != checksum(scanners.ome_zarr(tmp_path / "b.zarr", OTHER)) is not None


def test_ome_zarr_never_unpickles(tmp_path):
    described = scanners.ome_zarr(tmp_path / "a.zarr", RGB, 2) / "0" / ".zarray"
    described.write_text(json.dumps(json.loads(described.read_text()) | {"compressor": {"id": "pickle"}}))
    with pytest.raises(HistolexError, match="pickle"):
        read_image(tmp_path / "a.zarr")


@pytest.mark.parametrize("step", [1, 2, 3])
def test_black_fill_is_glass_and_ink_is_not(tmp_path, step):
    pixels, (rows, columns) = texture("nuclei", (384, 384)), np.ogrid[:384, :384]
    fill = rows + columns < 150
    fill[256:320, 64:128] = True
    pixels[fill] = 0
    pixels[np.hypot(rows - 100, columns - 250) < 40] = 0  # a dot of ink, as dark as any
    pixels[300:, 300:] = np.random.default_rng(0).integers(0, 20, (84, 84, 3))  # ink at the edge
    seen = read_image(scanners.pyramid(tmp_path / "a.tif", pixels)).read(step=step)
    assert (
        seen[: 60 // step, : 60 // step].min() == seen[264 // step : 312 // step, 72 // step : 120 // step].min() == 255
    )
    assert seen[100 // step, 250 // step].max() == 0
    assert seen[310 // step :, 310 // step :].max() < 20
    np.testing.assert_array_equal(as_image(pixels).read(), np.where(fill[..., None], 255, pixels))


def test_the_black_of_fluorescence_stays_black():
    pixels = np.zeros((256, 256, 3), np.uint8)
    pixels[64:192, 64:192, 1:] = 255 - RGB[:1, :128, 1:]
    np.testing.assert_array_equal(as_image(pixels).read(), pixels)


@pytest.mark.parametrize("name", ["a.tif", "a.svslide", "a.zarr"])
def test_a_damaged_tile_is_reported_and_the_rest_is_read(tmp_path, name):
    if name == "a.zarr":
        (scanners.ome_zarr(path := tmp_path / name, RGB) / "0/c/0/1/1/2").write_bytes(b"\xaa" * 99)
    else:
        scanners.damage_tile(scanners.pyramid(path := tmp_path / name, RGB), 7)
    image, expected = read_image(path), RGB.copy()
    expected[32:64, 64:96] = 255
    for window in (Window(40, 50, 90, 150), Window(0, 0, 20, 20), Window.whole(RGB.shape)):
        np.testing.assert_array_equal(image.read(window), expected[window.slices])
    assert as_image(image, name="b").unread == [Window(32, 64, 64, 96)]


def test_a_damaged_smaller_level_costs_nothing(tmp_path):
    image = read_image(scanners.damage_tile(scanners.pyramid(tmp_path / "a.tif", RGB), 1, page=1))
    assert np.abs(image.read(step=2).astype(int) - halved(RGB)).max() <= 1
    assert image.unread == []


def test_a_file_that_is_mostly_damaged_is_refused(tmp_path):
    path = scanners.pyramid(tmp_path / "a.tif", RGB)
    for number in range(9):
        scanners.damage_tile(path, number)
    with pytest.raises(HistolexError, match="cannot be read"):
        read_image(path).read()


@pytest.mark.parametrize(("name", "remedy"), [("a.CZI", "Zeiss CZI.*QuPath"), ("a.isyntax", "isyntax2raw")])
def test_a_format_that_cannot_be_read_is_listed_and_named(tmp_path, name, remedy):
    (tmp_path / name).write_bytes(b"pixels")
    with pytest.raises(HistolexError, match=remedy):
        read_image(*images_under(tmp_path))
