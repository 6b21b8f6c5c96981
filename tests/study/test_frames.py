"""Regions land on the same tissue whichever program drew them, and whichever opens ours."""

import json
from contextlib import closing, nullcontext
from itertools import pairwise

import numpy as np
import pytest
import scanners
import shapely
import tifffile
from textures import texture

from napari_histolex import HistolexError
from napari_histolex.progress import Progress
from napari_histolex.reports.exchange import export_regions
from napari_histolex.study import (
    Example,
    Mask,
    Region,
    TissueClass,
    Window,
    rasterize,
    read_analysis_regions,
    read_image,
    read_regions,
    read_study,
    write_regions,
)
from napari_histolex.study.project.folder import ProjectFolder
from napari_histolex.study.project.records import ImageSource, Snapshot

SPOT = shapely.box(16, 8, 48, 24)
NAMES = ["Tumor: Positive", "a::b", "Ignore", "x:y"]


def spotted():
    pixels = np.full((64, 96, 3), 230, np.uint8)
    pixels[8:24, 16:48] = 60
    return pixels


def dark_box(pixels):
    rows, columns = np.nonzero(pixels[..., 1] < 145)
    return shapely.box(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)


def qupath(path, shape, name="Tumor"):
    stated = {"objectType": "annotation", "classification": {"name": name}}
    path.write_text(json.dumps([{"type": "Feature", "geometry": shape.__geo_interface__, "properties": stated}]))
    return path


def through_qupath(path):
    """QuPath keeps the objects with their metadata, and splits a class's name at its colons."""
    features = json.loads(path.read_text())["features"]
    for stated in (feature["properties"]["classification"] for feature in features):
        stated["names"] = [part.strip() for part in stated.pop("name").split(":")]
        assert all(stated["names"])
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return features


def asap(path, shape):
    points = "".join(f'<Coordinate Order="{i}" X="{x}" Y="{y}"/>' for i, (x, y) in enumerate(shape.exterior.coords))
    body = f'<Annotation Type="Polygon" PartOfGroup="Tumor"><Coordinates>{points}</Coordinates></Annotation>'
    path.write_text(f"<ASAP_Annotations><Annotations>{body}</Annotations></ASAP_Annotations>")
    return path


def any_image(folder, rng):
    """An image with a spot, and its pixels as QuPath shows them."""
    match rng.integers(3):
        case 0:
            orientation = int(rng.integers(1, 9))
            return scanners.photograph(folder / "a.jpg", spotted(), orientation), scanners.STORED[orientation](
                spotted()
            )
        case 1:
            return scanners.leica(
                folder / "a.scn", spotted(), rng.integers(0, 200, 2), rng.choice([0.25, 0.5])
            ), spotted()
    width = rng.uniform(0.2, 1)
    return scanners.ome(folder / "a.ome.tif", ("a", spotted(), width, width * rng.choice([0.5, 1, 1.5, 2]))), spotted()


@pytest.mark.parametrize("seed", range(40))
def test_what_is_written_is_on_the_same_tissue_and_is_read_back(tmp_path, seed):
    path, stored = any_image(tmp_path, rng := np.random.default_rng(seed))
    image = read_image(path)
    spot, (height, width) = dark_box(image.read()), image.shape[:2]
    strokes = [shapely.LineString(rng.uniform(4, (width - 4, height - 4), (3, 2))).buffer(2) for _ in NAMES[1:]]
    regions = list(map(Region, [spot, *strokes], NAMES))
    classes = [TissueClass(name, "red") for name in NAMES]

    def assert_same(found, expected):
        assert sorted(each.class_name for each in found) == sorted(each.class_name for each in expected)
        for each in found:
            [twin] = (other for other in expected if other.class_name == each.class_name)
            assert shapely.equals_exact(each.geometry, twin.geometry, 1e-9)

    export_regions(file := tmp_path / "a.geojson", regions, classes, image)
    assert_same(read_regions(file, image), regions)
    features = through_qupath(file)
    assert shapely.geometry.shape(features[0]["geometry"]).equals(dark_box(stored))
    assert features[2]["properties"]["classification"]["names"] == ["Ignore*"]
    assert_same(read_regions(file, image), regions)

    write_regions(file, [], image=image, analysis=regions)
    through_qupath(file)
    assert_same(read_analysis_regions(file, image), regions)

    export_regions(tmp_path / "mask.tif", regions[:1], classes, image)
    assert tifffile.imread(tmp_path / "mask.tif").shape == image.file_shape
    painted = Example(image, Mask(tmp_path / "mask.tif")).labels.painter(["class 1"])(Window.whole(image.shape), 1)
    np.testing.assert_array_equal(painted, rasterize(regions[:1], NAMES, image.shape))


def test_an_object_that_was_given_another_class_in_qupath_keeps_that(tmp_path):
    write_regions(file := tmp_path / "a.geojson", [Region(SPOT, "a::b")])
    file.write_text(file.read_text().replace('"a: b"', '"Stroma"'))
    through_qupath(file)
    assert read_regions(file) == [Region(SPOT, "Stroma")]


def test_asap_counts_from_the_canvas_and_qupath_from_the_scan(tmp_path):
    image = read_image(scanners.leica(tmp_path / "a.scn", spotted(), (64, 32)))
    for file in asap(tmp_path / "a.xml", shapely.affinity.translate(SPOT, 64, 32)), qupath(tmp_path / "a.json", SPOT):
        assert read_regions(file, image) == [Region(SPOT, "Tumor")]
        assert Example(image, read_regions(file)).labels == [Region(SPOT, "Tumor")]


def ndpa(path, x, y):
    """A circle of 100 µm around (x, y), a square beside it and a pin."""
    corners = [(x, y), (x + 50_000, y), (x + 50_000, y + 50_000), (x, y + 50_000)]
    points = "".join(f"<point><x>{a}</x><y>{b}</y></point>" for a, b in corners)
    views = [
        ("Tumor", "circle", f"<x>{x}</x><y>{y}</y><radius>100000</radius>"),
        ("", "freehand", f"<closed>1</closed><pointlist>{points}</pointlist>"),
        ("", "freehand", f"<closed>0</closed><pointlist>{points}</pointlist>"),
        ("", "pin", "<x>0</x><y>0</y>"),
    ]
    body = "".join(
        f"<ndpviewstate><title>{title}</title>"
        f'<annotation type="{kind}" color="#00FF00">{inner}</annotation></ndpviewstate>'
        for title, kind, inner in views
    )
    path.write_text(f"<annotations>{body}</annotations>")
    return path


def test_ndpa_has_circles_outlines_and_colours_as_classes(tmp_path):
    found = read_regions(file := ndpa(tmp_path / "a.ndpi.ndpa", 0, 0))
    areas = {each.class_name: each.geometry.area for each in found}
    assert areas == pytest.approx({"Tumor": np.pi * 1e10, "class #00ff00": 25e8}, rel=1e-3)
    assert found.skipped == {"line": 1, "point": 1}
    with pytest.raises(HistolexError, match="use the NDPI file"):
        read_regions(file, read_image(scanners.pyramid(tmp_path / "a.tif", spotted())))


def test_ndpa_counts_nanometres_from_the_centre_of_the_glass(data, tmp_path):
    image = read_image(next((data / "slides").glob("*.ndpi")))
    circle, square = read_regions(ndpa(tmp_path / "a.ndpa", 12538720, -96063), image)  # the scan's stated centre
    assert circle.geometry.centroid.coords[0] == pytest.approx((3968 / 2, 4864 / 2))
    assert square.geometry.bounds[2:] == pytest.approx(np.add((3968 / 2, 4864 / 2), 50 / 0.228175))


def layer(path, vertex, *regions):
    body = "".join(
        f'<Region Type="{kind}" NegativeROA="{negative}"><Vertices>'
        + "".join(f'<{vertex} X="{x}" Y="{y}"/>' for x, y in points)
        + "</Vertices></Region>"
        for kind, negative, points in regions
    )
    path.write_text(f'<Annotations><Annotation Name="a"><Regions>{body}</Regions></Annotation></Annotations>')
    return path


def test_halo_has_rectangles_ellipses_holes_and_pins(tmp_path):
    regions = [("Rectangle", 0, [(0, 0), (40, 30)]), ("Polygon", 1, [(5, 5), (15, 5), (15, 15), (5, 5)])]
    regions += [("Ellipse", 0, [(50, 0), (70, 10)]), ("Pin", 0, [(1, 1)])]
    found = read_regions(layer(tmp_path / "a.annotations", "V", *regions))
    assert [each.geometry.area for each in found] == pytest.approx([1150, np.pi * 50], rel=1e-3)
    assert found.skipped == {"point": 1}


@pytest.mark.parametrize("seed", range(12))
def test_pen_strokes_in_any_order_and_direction_are_one_outline(tmp_path, seed):
    rng, strokes = np.random.default_rng(seed), []
    for centre, radius, negative in [(0, 300, 0), (0, 100, 1), (650, 300, 0)]:
        cuts = np.linspace(0, 2 * np.pi, rng.integers(3, 8)) + rng.uniform(0, 6)
        for start, stop in pairwise(cuts):
            angles = np.linspace(start, stop, 60) + rng.uniform(-0.02, 0.02)  # they overlap, or leave a gap
            points = np.column_stack([centre + radius * np.cos(angles), radius * np.sin(angles)])
            strokes.append((0, negative, points[:: rng.choice([1, -1])]))
    found = read_regions(layer(tmp_path / "a.xml", "Vertex", *(strokes[i] for i in rng.permutation(len(strokes)))))
    assert sorted(each.geometry.area for each in found) == pytest.approx([np.pi * 80_000, np.pi * 90_000], rel=0.01)


def test_polygons_that_share_corners_are_not_taken_for_strokes(tmp_path):
    squares = [(0, 0, [(x, 0), (x, 10), (x + 10, 10), (x + 10, 0)]) for x in (0, 10, 20)]
    assert [each.geometry.area for each in read_regions(layer(tmp_path / "a.xml", "Vertex", *squares))] == [100] * 3


def read_project(folder):
    with closing(ProjectFolder(folder)) as project:
        return project.read(Progress())


@pytest.mark.parametrize("name", ["a.jpg", "a.ome.tif"])
@pytest.mark.parametrize("missing", [False, True])
def test_a_project_of_format_1_keeps_its_regions_on_their_tissue(tmp_path, name, missing):
    """It has them in the file's upright pixels, and does not say so."""
    path = tmp_path / ("away" * missing + name)
    scanners.photograph(path, spotted(), 6) if name == "a.jpg" else scanners.ome(path, ("a", spotted(), 0.5, 1))
    features = json.loads(qupath(file := tmp_path / "a.histolex.geojson", SPOT).read_text())
    file.write_text(
        json.dumps({"histolex": {"classes": [{"name": "Tumor", "color": [1, 2, 3]}]}, "features": features})
    )
    (tmp_path / "study.csv").write_text(f"image,regions\n{name},{file.name}")
    with closing(ProjectFolder(tmp_path)) as project:
        [entry] = (contents := project.read(Progress())).entries
        entry.take(ImageSource.read(path))
        spot = dark_box(entry.source.open().read())
        assert entry.annotation.regions()[0].geometry.equals(spot)
        entry.annotation.paint(shapely.Point(70.1, 40.7).buffer(3), "Tumor")
        project.write(Snapshot(contents.classes, [entry.record()]))
    assert read_project(tmp_path).entries[0].annotation.digest() == entry.annotation.digest()
    assert any(each.geometry.equals(spot) for each in read_study(tmp_path).examples[0].labels)
    in_qupath = dark_box(scanners.STORED[6](spotted())) if name == "a.jpg" else SPOT
    assert any(shapely.geometry.shape(each["geometry"]).equals(in_qupath) for each in through_qupath(file))


def test_a_project_has_a_row_for_each_scan(tmp_path):
    scanners.ome(tmp_path / "a.ome.tif", ("left", spotted(), 0.5), ("right", spotted()[:40], 0.5))
    (tmp_path / "study.csv").write_text("image,patient\na.ome.tif,P1")
    with closing(ProjectFolder(tmp_path)) as project:
        entries = (contents := project.read(Progress())).entries
        entries[1].annotation.paint(SPOT, "Tumor")
        project.write(Snapshot([TissueClass("Tumor", "red")], [each.record() for each in contents.entries]))
    again = [(each.source.shape, each.patient, len(each.annotation)) for each in read_project(tmp_path).entries]
    assert again == [((64, 96), "P1", 0), ((40, 96), "P1", 1)]


@pytest.mark.parametrize(
    ("shape", "name", "warning"),
    [
        (shapely.box(200, 0, 400, 99), "Tumor", "'Tumor' lie mostly outside the image"),
        (shapely.box(110, 0, 256, 128), "Tumor", "'Tumor' lie mostly on glass"),
        (shapely.box(110, 0, 256, 128), "Background", None),
        (shapely.box(0, 0, 150, 150), "Tumor", None),
    ],
)
def test_regions_off_the_tissue_are_doubted_before_training(tmp_path, shape, name, warning):
    scanners.pyramid(tmp_path / "a.tif", np.hstack([texture("nuclei"), np.full((128, 128, 3), 240, np.uint8)]))
    (tmp_path / "study.csv").write_text(f"image,regions\na.tif,{qupath(tmp_path / 'a.json', shape, name).name}")
    with pytest.warns(UserWarning, match=warning) if warning else nullcontext():
        read_study(tmp_path)
    assert [warning in note for note in read_project(tmp_path).notes] == [True] * bool(warning)
