import numpy as np
import pytest
import scanners
import tifffile
from napari.components import ViewerModel
from napari.layers._source import layer_source
from npe2 import PluginManifest

from napari_histolex.app.scheduler import Scheduler
from napari_histolex.app.workspace import Workspace
from napari_histolex.base.errors import HistolexError
from napari_histolex.study import Image, read_image
from napari_histolex.study.formats.levels import TiffLevel
from napari_histolex.study.project.images import images_under
from napari_histolex.widgets.viewer import file_layers
from napari_histolex.widgets.viewer.images import ImageLayers
from napari_histolex.widgets.viewer.slide_reader import slide_reader


@pytest.fixture
def viewer(npe2pm):
    npe2pm.register(PluginManifest.from_distribution("napari-histolex"))
    return ViewerModel()


@pytest.fixture
def pixels():
    return np.random.default_rng(0).integers(0, 256, (1030, 1290, 3), dtype=np.uint8)


@pytest.fixture
def slide(tmp_path, pixels):
    with tifffile.TiffWriter(path := tmp_path / "slide.tif") as tiff:
        options = {"tile": (128, 128), "resolutionunit": "CENTIMETER"}
        tiff.write(pixels, subifds=1, resolution=(40_000, 40_000), **options)
        tiff.write(pixels[::4, ::4], subfiletype=1, resolution=(10_000, 10_000), **options)
    return path


def test_a_pyramid_opens_lazily_to_scale_and_training_reads_its_file(viewer, slide, pixels, monkeypatch):
    widths, read = set(), TiffLevel.__getitem__
    monkeypatch.setattr(TiffLevel, "__getitem__", lambda level, at: widths.add(level.shape[1]) or read(level, at))
    monkeypatch.setattr(file_layers, "_KEPT_OF_PYRAMID", 100_000)
    ((levels, options, _),) = slide_reader(str(slide))(str(slide))
    assert widths == {323}
    np.testing.assert_array_equal(levels[0][1000:, 1200:], pixels[1000:, 1200:])

    workspace = Workspace()
    (layer,) = viewer.open(slide, plugin="napari-histolex")
    ImageLayers(viewer, workspace, Scheduler().lane())
    assert layer.multiscale
    assert layer.rgb
    assert layer.name == options["name"]
    source = workspace.current.source
    assert isinstance(source.data, Image)
    assert (source.shape, source.microns_per_pixel) == (pixels.shape[:2], pytest.approx(0.25))


def test_stacks_and_other_folders_are_left_to_napari(tmp_path):
    tifffile.imwrite(tmp_path / "stack.ome.tif", np.zeros((7, 40, 50), np.uint8))
    assert slide_reader(str(tmp_path / "stack.ome.tif")) is slide_reader(str(tmp_path)) is None


def test_the_viewer_has_the_scans_and_scales_of_the_command_line(viewer, tmp_path, pixels):
    workspace, small = Workspace(), pixels[:64, :96]
    images = ImageLayers(viewer, workspace, Scheduler().lane())
    tifffile.imwrite(tmp_path / "plain.tif", small, resolution=(40_000, 40_000), resolutionunit="CENTIMETER")
    scanners.ome(tmp_path / "two.ome.tif", ("label", small), ("a", small, 0.5, 1), ("b", small, 0.3))
    scanners.ome_zarr(tmp_path / "a.zarr", small)
    for path in list(tmp_path.iterdir()):
        viewer.open(path, plugin="napari-histolex")
    assert {entry.source.path for entry in workspace.images} == set(images_under(tmp_path))
    for entry in workspace.images:
        image = read_image(entry.source.path)
        assert (entry.source.shape, entry.source.microns_per_pixel) == (image.shape[:2], image.microns_per_pixel)
        assert tuple(images.layer_of(entry).scale) == (image.microns_per_pixel,) * 2


def test_a_truncated_slide_is_refused_with_its_cause(viewer, slide):
    slide.write_bytes(slide.read_bytes()[:-20_000])
    with pytest.raises(HistolexError, match="cut short"):
        viewer.open(slide, plugin="napari-histolex")


@pytest.mark.parametrize("colormap", [["red", "green", "blue"], None])
def test_channels_that_a_reader_split_are_one_colour_image(viewer, pixels, qtbot, colormap):
    workspace = Workspace()
    images = ImageLayers(viewer, workspace, Scheduler().lane())
    levels = [level.transpose(2, 0, 1)[None, :, None] for level in (pixels, pixels[::2, ::2])]
    options = {"scale": (1, 1, 0.5, 0.5), "units": ("s", "um", "um", "um"), "colormap": colormap}
    viewer.add_image(levels, multiscale=True, channel_axis=1, **options)
    qtbot.waitUntil(lambda: workspace.current is not None)
    [entry] = workspace.images
    np.testing.assert_array_equal(entry.source.open().read(), pixels)
    assert entry.source.microns_per_pixel == 0.5
    assert [layer for layer in viewer.layers if layer.visible] == [images.layer_of(entry)]

    alone = viewer.add_image(pixels[..., 0], colormap="red", scale=(0.5, 0.5), units="um")
    qtbot.waitUntil(lambda: len(workspace.images) == 2)
    assert images.layer_of(workspace.current) is alone


def test_other_readers_layers_get_the_files_scan_and_pixel_size(viewer, tmp_path, pixels, qtbot):
    workspace, small = Workspace(), pixels[:64, :96]
    images = ImageLayers(viewer, workspace, Scheduler().lane())

    def shown(data, path=None, **options):
        before = workspace.current
        with layer_source(path=path and str(path), reader_plugin="another"):
            layer = viewer.add_image(data, **options)
        qtbot.waitUntil(lambda: workspace.current is not before)
        return layer, workspace.current.source

    _, source = shown(small, scanners.aperio(tmp_path / "a.tif", small, "0,25"))
    assert source.microns_per_pixel == 0.25
    _, source = shown(small[:40], scanners.ome(tmp_path / "a.ome.tif", ("label", small[:40]), ("a", small, 0.3)))
    assert (source.shape, source.microns_per_pixel, source.path.name) == ((64, 96), 0.3, "a.ome.tif")
    layer, source = shown(small, scale=(1, 0.5), translate=(7, 9), units="um")
    assert (source.shape, source.open().file_shape, source.microns_per_pixel) == ((128, 96), (64, 96), 0.5)
    square = images.layer_of(workspace.current)
    np.testing.assert_allclose(square.data_to_world((127.5, 95.5)), layer.data_to_world((63.5, 95.5)))
