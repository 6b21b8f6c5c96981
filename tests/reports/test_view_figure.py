import re
import tracemalloc

import numpy as np
import PIL.Image
import pytest
import shapely
from defusedxml import ElementTree
from maps import mapped

from napari_histolex import HistolexError
from napari_histolex.reports.view_figure import export_figure
from napari_histolex.study import Image, Region, TissueClass, as_image
from napari_histolex.study.formats.image_files import is_own_picture

PREDICTION = mapped(np.tile(np.repeat([0, 1, 2, 3], 50), (100, 1)))
PIXELS = np.full((200, 400, 3), 200, np.uint8)
PIXELS[:100, 50:100] = 0
IMAGE = Image([PIXELS], microns_per_pixel=0.5, name="Jane Doe.svs")  # `as_image` would take the black for fill


def texts(path):
    return [each.text.strip() for each in ElementTree.parse(path).iterfind(".//{*}text")]


def test_the_picture_shows_the_window_with_its_overlay_and_regions(tmp_path):
    ring = Region(shapely.box(60, 110, 96, 146) - shapely.box(70, 120, 86, 136), "Fold")
    options = {"regions": [ring], "classes": [TissueClass("Fold", "red")], "opacity": 1, "size_mm": 50.8, "dpi": 200}
    export_figure(tmp_path / "a.png", IMAGE, PREDICTION, window=(50, 50, 250, 250), **options)
    with PIL.Image.open(tmp_path / "a.png") as picture:
        assert picture.width == 400
        assert picture.info["dpi"] == pytest.approx((200, 200), abs=0.1)
        colors = [f"#{bytes(picture.getpixel((x, 97))[:3]).hex()}" for x in (97, 103, 297, 303)]
        assert colors == ["#000000", *[PREDICTION.colors[0]] * 2, PREDICTION.colors[1]]
        (red, green, *_), hole = picture.getpixel((30, 156)), picture.getpixel((56, 156))
        assert red > 200 > green
        assert hole[:3] == (200, 200, 200)
    assert is_own_picture(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("microns", "text", "pixels"), [(0.3, "10 µm", 10 / 0.3), (25, "1 mm", 40), (None, "50 pixels", 50)]
)
def test_the_scale_bar_is_as_long_as_it_says(tmp_path, microns, text, pixels):
    image = as_image(PIXELS, microns_per_pixel=microns)
    export_figure(path := tmp_path / "a.svg", image, window=(0, 100, 100, 300), size_mm=50.8, dpi=50)
    assert texts(path) == [text]
    svg = ElementTree.parse(path)
    xs = np.array(re.findall(r"[\d.]+", svg.find(".//*[@id='scale-bar']/{*}path").get("d")), float)[::2]
    assert svg.getroot().get("width") == "144pt"
    assert np.ptp(xs) / 144 * 200 == pytest.approx(pixels, rel=1e-4)


def test_only_what_is_in_view_is_named_and_names_stay_text(tmp_path):
    regions = [Region(shapely.box(110, 10, 150, 50), "_<b>$x$"), Region(shapely.box(380, 0, 390, 9), "Far")]
    options = {"window": (0, 0, 200, 200), "regions": regions, "analysis_regions": regions, "dpi": 50}
    for name in ("a.svg", "a.PDF"):
        export_figure(tmp_path / name, IMAGE, PREDICTION, **options)
        assert b"Jane" not in (tmp_path / name).read_bytes()
    assert sorted(texts(tmp_path / "a.svg")) == ["20 µm", "Tumour", "_<b>$x$", "_<b>$x$ (labelled)"]
    assert b"/Type3" not in (tmp_path / "a.PDF").read_bytes()


def test_an_image_without_a_pyramid_is_never_whole_in_memory(tmp_path):
    image = as_image(np.broadcast_to(np.uint8(200), (8000, 8000, 3)))
    tracemalloc.start()
    export_figure(tmp_path / "a.png", image, size_mm=25.4, dpi=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000 * 8000 * 3 / 4


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("a.jpg", {}, "no format"),
        ("a.png", {"window": (300, 0, 400, 100)}, "none of the image"),
        ("a.png", {"window": (0, 0, np.nan, 100)}, "top, left"),
        ("a.png", {"dpi": 5000}, "at most 8,000"),
        ("a.png", {"opacity": 35}, "from 0 to 1"),
        ("a.png", {"prediction": mapped(np.ones((3, 3)))}, "differ in size"),
    ],
)
def test_bad_input_is_refused(tmp_path, name, options, words):
    with pytest.raises(HistolexError, match=words):
        export_figure(tmp_path / name, IMAGE, **options)
    assert not list(tmp_path.iterdir())
