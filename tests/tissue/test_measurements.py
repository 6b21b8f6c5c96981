"""Regions, objects and stains, on drawn shapes whose sizes are known. The requirement is 1%."""

from itertools import product

import numpy as np
import pytest
import shapely
from maps import CLASSES, drawn, mapped
from scipy import ndimage
from shapely import affinity

from napari_histolex.base.errors import HistolexError
from napari_histolex.study import Region, as_image
from napari_histolex.tissue import Cells, lesions, margin_bands, measure_image, stain_density, tissue_pieces, tma_cores

PIXELS = [f"{name} pixels" for name in CLASSES]


def disc(x, y, radius):
    return shapely.Point(x, y).buffer(radius, 256)


def on_stroma(shapes, side, **options):
    return drawn(
        [Region(shapely.box(0, 0, side, side), "Stroma"), *(Region(s, "Tumour") for s in shapes)], side, **options
    )


@pytest.mark.parametrize("step", [1, 2, 2.37, 0.8, 16])
def test_regions_that_tile_an_image_add_up_to_it(step):
    rng = np.random.default_rng(0)
    prediction = mapped(rng.integers(4, size=(40, 1100)), step, claims=None, stain="DAB")
    height, width = prediction.image_shape
    # Sites on whole pixels give borders that pass exactly through pixels' centres.
    sites = shapely.multipoints(np.unique(rng.integers((width, height), size=(30, 2)), axis=0))
    tiles = shapely.get_parts(shapely.voronoi_polygons(sites, extend_to=shapely.box(-9, -9, width + 9, height + 9)))
    cells = Cells.at(*(rng.integers((2 * width, 2 * height), size=(2000, 2)) / 2).T)
    image = rng.integers(255, size=(height, width, 3), dtype=np.uint8)
    found = measure_image(prediction, [Region(t, str(i)) for i, t in enumerate(tiles)], image=image, cells=cells)
    assert [found.summary[name] for name in PIXELS] == np.bincount(prediction.to_mask().ravel())[1:].tolist()
    for name in [*PIXELS, "Fat cell count", "cells left out"]:
        assert found.regions[name].sum() == found.summary[name] > 0
    assert found.regions["Fat DAB positive mm2"].sum() == pytest.approx(found.summary["Fat DAB positive mm2"])


@pytest.mark.parametrize("angle", [0, 3, 7, 20, 45])
def test_objects_have_their_drawn_sizes_also_across_blocks(angle):
    shapes = [
        affinity.rotate(affinity.scale(disc(2050, 2040, 150), 3, 1), angle),  # where four blocks meet
        affinity.rotate(shapely.box(1800, 300, 2300, 560), angle),
        disc(700, 2100, 220) - disc(700, 2100, 110),
        disc(500.3, 500.7, 130),
    ]
    table = measure_image(on_stroma(shapes, 2600)).objects.query("`class` == 'Tumour'")
    assert table["mm2"].tolist() == pytest.approx(shapely.area(shapes) * 0.25e-6, rel=0.01)
    assert table["perimeter um"].tolist() == pytest.approx(shapely.length(shapes) / 2, rel=0.01)
    assert table["diameter um"].tolist() == pytest.approx([450, np.hypot(250, 130), 220, 130], rel=0.01)
    assert table["elongation"].tolist() == pytest.approx([3, 500 / 260, 1, 1], rel=0.01)
    assert table["circularity"].iloc[-1] == pytest.approx(1, rel=0.02)  # the perimeter is squared
    np.testing.assert_allclose(table[["x", "y"]], shapely.get_coordinates(shapely.centroid(shapes)), atol=1)
    np.testing.assert_allclose(table[["left", "top", "right", "bottom"]], shapely.bounds(shapes), atol=4)


def test_objects_are_the_connected_areas_of_the_whole_map():
    labels = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(4, 1100, 1100)), (0, 2, 2)).argmax(axis=0)
    labels[1022:1026, 1022:1026] = np.eye(4) + 2 * np.eye(4)[::-1]  # they meet only at the blocks' corner
    table = measure_image(mapped(labels, claims=None)).objects
    for value, name in enumerate(CLASSES, 1):
        sizes = np.bincount(ndimage.label(labels == value, np.ones((3, 3)))[0].ravel())[1:]
        assert sorted(table["pixels"][table["class"] == name]) == sorted(4 * sizes)


def test_specks_and_seams_keep_their_area_but_are_no_lesions():
    specks, seam, lesion = (
        [disc(x, 100, 12) for x in range(50, 900, 50)],
        shapely.box(0, 500, 1000, 530),
        disc(300, 800, 40),
    )
    prediction = on_stroma([*specks, seam, lesion], 1000)
    assert lesions(prediction)["count"].tolist() == [1, 2, 0]
    assert prediction.areas()["pixels"][0] == pytest.approx(shapely.area([*specks, seam, lesion]).sum(), rel=0.01)
    assert lesions(prediction.with_measuring(smallest_lesion=50))["count"][0] == 1 + len(specks)
    assert lesions(prediction.with_measuring(widest_seam=0))["count"][0] == 2


def test_each_figure_of_a_region_is_its_own():
    prediction = on_stroma([shapely.box(100, 100, 300, 200), shapely.box(600, 600, 700, 700)], 1000)
    boxes = {
        "all": (0, 0, 1000, 1000),
        "part": (0, 0, 150, 500),
        "sliver": (298, 0, 500, 500),
        "small": (500, 500, 800, 800),
        "off": (2000, 0, 2100, 9),
    }
    painted = prediction.with_painted([Region(shapely.box(0, 0, 150, 50), "Fat")])
    found = measure_image(painted, [Region(shapely.box(*box), name) for name, box in boxes.items()])
    assert found.regions["Tumour lesions"].tolist() == [2, 1, 0, 1, 0]
    assert found.regions["Tumour largest pixels"].tolist() == [20_000, 5000, 0, 10_000, 0]
    assert found.regions["share set by hand"].tolist() == pytest.approx([0.0075, 0.1, 0, 0, np.nan], nan_ok=True)
    assert found.objects.query("`class` == 'Tumour'")["region"].tolist() == ["all", "small"]


def test_glass_alone_is_measured_as_nothing():
    found = measure_image(mapped(np.zeros((9, 9)), find_regions="pieces", margin_class="Fat"))
    assert found.objects.empty
    assert found.regions["measured area pixels"].tolist() == [0, 0, 0]


@pytest.mark.parametrize("width", [20, 100, 250])
@pytest.mark.parametrize("tumour", [disc(1301, 1297, 700), affinity.rotate(shapely.box(750, 700, 1850, 1900), 10)])
def test_margins_have_their_width(tumour, width):
    lumens = [disc(x, 1300, 30) for x in (900, 1300)]
    prediction = on_stroma(
        [tumour - shapely.union_all(lumens), disc(60, 60, 30)], 2600, margin_class="tumour", margin_width=width
    )
    centre, grown = tumour.buffer(-2 * width).area, tumour.buffer(2 * width, 256).area
    found = measure_image(prediction).regions.set_index("region")["measured area pixels"].to_dict()
    expected = {
        "Tumour centre": centre,
        "Tumour inner margin": tumour.area - centre,
        "Tumour outer margin": grown - tumour.area,
    }
    assert found["Tumour centre"] == pytest.approx(expected.pop("Tumour centre"), abs=0.01 * tumour.area)
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.01)


def test_the_edge_of_the_section_is_no_margin():
    halves = [Region(shapely.box(200, 200, 1000, 1800), "Tumour"), Region(shapely.box(1000, 200, 1800, 1800), "Stroma")]
    centre, inner, _ = margin_bands(drawn(halves, 2000), "Tumour", 100)
    assert (centre.geometry.area, inner.geometry.area) == pytest.approx((600 * 1600, 200 * 1600), rel=0.01)


def test_pieces_hold_all_their_tissue_and_none_of_anothers():
    cracked = disc(1400, 1300, 400) - shapely.box(1390, 0, 1420, 2000) - disc(1200, 1300, 100)
    regions = [Region(disc(400, 400, 303), "Tumour"), Region(cracked, "Stroma"), Region(disc(200, 1700, 20), "Fat")]
    found = measure_image(prediction := drawn(regions, 2000), tissue_pieces(prediction))
    assert found.regions["region"].tolist() == ["Piece 1", "Piece 2"]
    tumour, stroma, _ = prediction.areas()["pixels"]
    assert found.regions[PIXELS].to_numpy().tolist() == [[tumour, 0, 0], [0, stroma, 0]]


@pytest.mark.parametrize("angle", [0, 4, -12])
def test_cores_keep_their_names_when_some_are_lost_broken_or_touching(angle):
    rng, cores = np.random.default_rng(0), {}
    for row, column in product(range(5), range(6)):
        if row != 3 and (row, column) not in [(0, 0), (1, 2)]:
            cores[f"{'ABCDE'[row]}-{column + 1}"] = disc(
                *(np.array([column, row]) * 130 + 150 + rng.uniform(-7, 7, 2)), 50
            )
    cores["B-1"] -= shapely.box(0, 273, 999, 287)
    cores["C-2"], cores["C-3"] = disc(294, 410, 50), disc(394, 410, 50)
    turned = {name: affinity.rotate(core, angle, (475, 410)) for name, core in cores.items()}
    prediction = drawn([Region(core, "Tumour") for core in turned.values()], 1000, microns=6)
    found = measure_image(prediction, tma_cores(prediction)).regions.set_index("region")["Tumour pixels"]
    assert len(found) == 30
    assert found[found > 0].to_dict() == pytest.approx({name: core.area for name, core in cores.items()}, rel=0.02)


def test_a_section_is_not_taken_for_cores():
    with pytest.raises(HistolexError, match="Fewer than 3 cores"):
        tma_cores(on_stroma([], 500))


@pytest.mark.parametrize("step", [2, 16])
def test_a_stain_is_told_from_its_counterstain(step):
    # Ruifrok's densities of haematoxylin and DAB in red, green and blue, mixed by the Beer-Lambert law.
    amounts = np.dstack([np.random.default_rng(0).uniform(0, 0.8, (64, 128)), np.zeros((64, 128))])
    amounts[:16, :64, 1], amounts[:32, 64:, 1] = 0.5, 0.25
    image = as_image(np.rint(255 * 10 ** -(amounts @ [[0.65, 0.704, 0.286], [0.268, 0.57, 0.776]])).astype(np.uint8))
    np.testing.assert_allclose(stain_density(image, "DAB"), amounts[..., 1], atol=0.02)
    prediction = mapped(np.kron([[1, 2]], np.ones((64 // step,) * 2)), step, stain="DAB")
    for threshold, shares in [(0.2, [0.25, 0.5]), (0.3, [0.25, 0])]:
        row = measure_image(prediction.with_measuring(stain_threshold=threshold), image=image).summary
        assert [row["Tumour DAB positive share"], row["Stroma DAB positive share"]] == shares
    with pytest.raises(HistolexError, match="needs the image"):
        measure_image(prediction)
