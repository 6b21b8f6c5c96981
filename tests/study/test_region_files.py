import json

import numpy as np
import pytest
import shapely

from napari_histolex import HistolexError
from napari_histolex.study import (
    Region,
    TissueClass,
    rasterize,
    read_analysis_regions,
    read_regions,
    write_regions,
)
from napari_histolex.study.formats.region_files import is_region_file

SQUARE = [(0, 0), (10, 0), (10, 10), (0, 10)]


def feature(shape, **properties):
    return {"type": "Feature", "geometry": shapely.geometry.mapping(shape), "properties": properties}


def asap(*annotations):
    body = "".join(
        f'<Annotation Type="{kind}" PartOfGroup="{group}" Color="#F4FA58"><Coordinates>'
        + "".join(reversed([f'<Coordinate Order="{i}" X="{x}" Y="{y}"/>' for i, (x, y) in enumerate(points)]))
        + "</Coordinates></Annotation>"
        for kind, group, points in annotations
    )
    groups = '<AnnotationGroups><Group Name="Tumör" Color="#64FE2E"/></AnnotationGroups>'
    return f"<ASAP_Annotations><Annotations>{body}</Annotations>{groups}</ASAP_Annotations>"


def imagescope(*regions):
    body = "".join(
        f'<Region Type="{kind}" NegativeROA="{negative}"><Vertices>'
        + "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in points)
        + "</Vertices></Region>"
        for kind, negative, points in regions
    )
    return f'<Annotations><Annotation Name="Tumör" LineColor="255"><Regions>{body}</Regions></Annotation></Annotations>'


SAMPLES = {
    "a.geojson": json.dumps([feature(shapely.box(0, 0, 9, 9), classification={"name": "a", "color": [1, 2, 3]})]),
    "asap.xml": asap(("Spline", "Tumör", SQUARE)),
    "imagescope.xml": imagescope((0, 0, SQUARE), (2, 1, [(2, 2), (4, 4)])),
}


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content)
        path = tmp_path / ("a.xml" if text.startswith("<") else "a.geojson")
        path.write_text(text, encoding)
        return read_regions(path)

    return read


@pytest.mark.parametrize("seed", range(15))
def test_geojson_keeps_geometry_order_and_classes(tmp_path, seed):
    rng = np.random.default_rng(seed)
    names = ["Tumor: Positive", ' "间质"\n', "a", "A", "unused"]
    classes = [TissueClass(name, f"#{rng.integers(1 << 24):06x}") for name in names]
    shapes = [shapely.LineString(rng.uniform(0, 1e5, (6, 2))).buffer(rng.uniform(1, 1e4)) for _ in range(6)]
    shapes += [shapely.MultiPoint(rng.uniform(0, 1e5, (3, 2))).buffer(1 / 3), shapely.box(0, 0, 1e5, 1e5)]
    regions = [Region(shape, names[rng.integers(4)]) for shape in shapes]
    write_regions(tmp_path / "a.geojson", regions, classes)
    found = read_regions(tmp_path / "a.geojson")
    assert (found, found.classes, found.skipped) == (regions, classes, {})


def test_every_feature_has_the_name_and_colour_that_qupath_requires(tmp_path):
    write_regions(tmp_path / "a.geojson", [Region(shapely.box(0, 0, 1, 1), "a")])
    [written] = json.loads((tmp_path / "a.geojson").read_text())["features"]
    classification = {"name": "a", "color": [0, 168, 126]}
    assert written["properties"] == {"objectType": "annotation", "classification": classification}


@pytest.mark.parametrize(
    ("properties", "name", "color"),
    [
        ({"classification": {"name": "Tumor", "colorRGB": -3670016}}, "Tumor", "#c80000"),
        ({"classification": {"names": ["Tumor", "1+"], "color": [1, 2, 3, 9]}}, "Tumor: 1+", "#010203"),
        ({"classification": {"name": "1+", "parentClass": {"name": "Tumor"}, "colorRGB": 9}}, "Tumor: 1+", "#000009"),
        ({"classification": " Tumor ", "name": "left"}, "Tumor", "#00a87e"),
        ({"name": "left", "color": [255.0, "0", 0]}, "left", "#ff0000"),
        ({"classification": None, "name": "left", "color": "mauvish"}, "left", "#00a87e"),
        ({"classification": '{"name": "Tumor", "color": [1, 2, 3]}'}, "Tumor", "#010203"),
        ({"classification": "{'names': ['Tumor', '1+'], 'color': (1, 2, 3)}"}, "Tumor: 1+", "#010203"),
        ({"classification": ["Tumor", "1+"]}, "Tumor: 1+", "#00a87e"),
        ({"classification": {"name": "Artefact*", "color": [1, 2, 3]}}, "Ignore", "#808080"),
    ],
)
def test_qupath_classes_old_and_new(read, properties, name, color):
    assert read(feature(shapely.box(0, 0, 1, 1), **properties)).classes == [TissueClass(name, color)]


def test_frames_cores_and_region_stars_are_for_analysis_and_erase_no_label(read, tmp_path):
    tumour, frame = shapely.box(2, 2, 8, 8), shapely.box(4, 4, 6, 6)
    found = read(
        [
            feature(tumour, classification="Tumor"),
            feature(frame),
            feature(frame, name="hotspot"),
            feature(frame, classification="Region*"),
            feature(frame, objectType="tmaCore", name="A-1", classification="Tumor"),
            feature(frame, objectType="tmaCore", name="A-2", isMissing=True),
        ]
    )
    assert (found, found.skipped) == ([Region(tumour, "Tumor")], {"missing core": 1})
    assert [each.class_name for each in found.analysis] == ["Region 1", "hotspot", "Region*", "A-1"]
    write_regions(tmp_path / "b.geojson", found, analysis=found.analysis)
    again = read_regions(tmp_path / "b.geojson")
    assert (again, again.analysis) == (found, found.analysis)


def test_every_area_of_an_analysis_file_has_a_name_of_its_own(tmp_path):
    stated = [{"name": "007", "classification": "a"}, {"classification": "a"}, {"classification": "a"}, {}] * 100
    stated.append({"objectType": "cell", "classification": "a"})
    features = [feature(shapely.box(x, 0, x + 1, 1), **each) for x, each in enumerate(stated)]
    (tmp_path / "a.json").write_text(json.dumps(features))
    names = [each.class_name for each in read_analysis_regions(tmp_path / "a.json")]
    assert (names[:5], len(set(names))) == (["007", "a", "a (2)", "Region 4", "007 (2)"], 400)


def test_what_is_no_area_is_counted(read):
    line, square = shapely.LineString(SQUARE), shapely.Polygon(SQUARE)
    found = read(
        [
            feature(shapely.GeometryCollection([square, line]), childObjects=[feature(square, objectType="cell")]),
            feature(shapely.Point(1, 1)),
            feature(shapely.Polygon([(0, 0), (1, 1), (2, 2)])),
        ]
    )
    assert (found, found.analysis) == ([], [Region(square, "Region 1")])
    assert found.skipped == {"line": 1, "point": 1, "empty outline": 1, "unclassified detection": 1}


@pytest.mark.parametrize("seed", range(6))
def test_nested_outlines_show_in_any_order(read, seed):
    nested = [feature(shapely.box(i, 0, 7 - i, 1), name=str(i)) for i in np.random.default_rng(seed).permutation(4)]
    assert rasterize(read(nested), list("0123"), (1, 7)).tolist() == [[1, 2, 3, 4, 3, 2, 1]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_asap_groups_dots_and_decimal_commas(read, encoding):
    box = [(0, 0), ("2,5", 0), ("2,5", 4), (0, 4)]
    found = read(asap(("Rectangle", "Tumör", box), ("Dot", "x", [(1, 1)]), ("Polygon", "None", SQUARE)), encoding)
    assert [(each.class_name, each.geometry.area) for each in found] == [("Tumör", 10)]
    assert [each.geometry.area for each in found.analysis] == [100]
    assert (found.classes[0], found.skipped) == (TissueClass("Tumör", "#64fe2e"), {"point": 1})


def test_an_asap_spline_curves_through_its_points(read):
    [region] = read(SAMPLES["asap.xml"])
    assert shapely.distance(region.geometry.exterior, shapely.points(SQUARE)).max() < 1e-9
    assert region.geometry.bounds == pytest.approx((-1.25, -1.25, 11.25, 11.25))


def test_an_asap_spline_keeps_close_to_a_short_side(read):
    """The expected point is the middle of the Bézier curve that ASAP draws from (0, 0) to (1, 0)."""
    [region] = read(asap(("Spline", "a", [(0, 0), (1, 0), (1, 100), (0, 100), (0, 0)])))
    assert region.geometry.bounds[1] == pytest.approx(-5 / 22)


def test_imagescope_holes_islands_ellipses_and_colours(read):
    outer, hole, island = (np.multiply(SQUARE, 3), np.add(SQUARE, 10), [(12, 12), (18, 16)])
    found = read(imagescope((0, 1, hole), (1, 0, outer), (2, 0, island), (4, 0, SQUARE[:2]), (0, 1, hole + 90)))
    assert [each.geometry.area for each in found] == pytest.approx([800, np.pi * 6], rel=1e-3)
    assert found.classes == [TissueClass("Tumör", "#ff0000")]
    assert found.skipped == {"ruler": 1, "stray negative outline": 1}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[" * 200 + "]" * 200, "nested over 100"),
        ("<Annotations>" * 200 + "</Annotations>" * 200, "nested over 100"),
        ([feature(shapely.box(0, 0, 1, 1), name="a")] * 200, "nested over 100"),
        ([feature(shapely.box(i, 0, i + 1, 1), name=f"c{i}") for i in range(256)], "over 255 classes"),
        (asap(("Polygon", "a", [("nan", 0), *SQUARE])), "coordinate|closed"),
        (feature(shapely.box(0, 0, 1e300, 1)), "coordinate"),
        ("<svg/>", "starts with <svg>"),
        ({"name": "settings"}, "other than features"),
    ],
    ids=range(8),
)
def test_a_refusal_names_the_cause(read, content, cause):
    with pytest.raises(HistolexError, match=cause):
        read(content)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_valid_regions_or_a_message(tmp_path, name):
    rng, path, outcomes = np.random.default_rng(0), tmp_path / name, set()
    scraps = [b"", b"null", b"-", b"1e999", b"[]", b"{}", b'"', b"\xff", b"7", b",", b"NaN"]
    for _ in range(400):
        content, at = bytearray(SAMPLES[name].encode()), rng.integers(len(SAMPLES[name]))
        content[at : at + rng.integers(4)] = scraps[rng.integers(len(scraps))]
        path.write_bytes(content)
        try:
            outcomes.add(all(each.geometry.is_valid and each.geometry.area > 0 for each in read_regions(path)))
        except HistolexError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_other_json_and_xml_files_are_not_claimed(tmp_path):
    files = SAMPLES | {"a.json": SAMPLES["a.geojson"], "b.json": '{"features": ["age"]}', "b.xml": "<Annotations/>"}
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    assert [name for name in files if not is_region_file(tmp_path / name)] == ["b.json", "b.xml"]


@pytest.mark.parametrize(
    ("name", "regions", "classes", "points"),
    [
        ("asap_camelyon.xml", 10, 2, 0),
        ("asap_shapes.xml", 23, 2, 1),
        ("imagescope.xml", 4, 3, 0),
        ("qupath_multipolygon.geojson", 151, 43, 3),
        ("qupath_names_only.geojson", 3, 2, 0),
        ("qupath_old_list.json", 2, 2, 0),
        ("qupath_one_feature_hole.geojson", 1, 0, 0),
        ("qupath_with_points.geojson", 6, 2, 3),
    ],
)
def test_real_files(data, tmp_path, name, regions, classes, points):
    assert is_region_file(data / "regions" / name)
    found = read_regions(data / "regions" / name)
    assert (len(found) + len(found.analysis), len(found.classes), found.skipped.total()) == (regions, classes, points)
    write_regions(tmp_path / "a.geojson", found, found.classes)
    assert read_regions(tmp_path / "a.geojson") == found


def test_imagescope_areas_are_those_that_it_states(data):
    areas = [each.geometry.area for each in read_regions(data / "regions" / "imagescope.xml")]
    assert areas == pytest.approx([29046449.6, 641099844.1, 3853031.2, 8308723.7], rel=2e-3)
