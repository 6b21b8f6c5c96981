from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import shapely

from napari_histolex.base.errors import HistolexError
from napari_histolex.progress import Progress
from napari_histolex.sheets.spreadsheet import read_sheet
from napari_histolex.study import Region, TissueClass, as_image, rasterize, read_study, write_regions
from napari_histolex.study.annotation import Annotation
from napari_histolex.study.checksums import checksum
from napari_histolex.study.project.folder import ProjectFolder
from napari_histolex.study.project.images import find_moved
from napari_histolex.study.project.records import Snapshot
from napari_histolex.study.tracing import trace_labels
from napari_histolex.study.wand import similar_area

MASK = np.random.default_rng(0).integers(0, 3, (20, 30)).astype(np.uint8)
BOX = shapely.box(2, 2, 12, 9)


@pytest.fixture
def theirs(tmp_path):
    """Somebody's own study, with a title, semicolons, other headings, masks and columns of their own."""
    folder = tmp_path / "study"
    folder.mkdir()
    for name in "ab":
        PIL.Image.new("RGB", (30, 20), "pink").save(folder / f"{name}.png")
        PIL.Image.fromarray(MASK).save(folder / f"{name}_mask.png")
    rows = ["Lung study", "Image;Mask;Patient ID;Grade", "a.png;a_mask.png;007;é2", "b.png;b_mask.png;NA;3", ";;;to do"]
    (folder / "study.csv").write_text("\n".join(rows), encoding="utf-8")
    (folder / "classes.csv").write_text("value,class,code\n0,background,\n2,stroma,S\n1,tumour,T\n")
    return folder


def opened(folder):
    project = ProjectFolder(folder)
    read = project.read(Progress())
    return project, Snapshot(read.classes, [entry.record() for entry in read.entries])


def painted(snapshot, class_name="tumour", shape=BOX):
    first, *rest = snapshot.images
    first.entry.annotation.paint(shape, class_name)
    return replace(snapshot, images=[first.entry.record(), *rest])


def contents(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): (path.read_bytes(), path.stat().st_ino) for path in files}


@pytest.mark.parametrize("way", ["../outside", "absolute", "regions"])
def test_a_table_cannot_make_the_project_replace_a_file_outside_its_folder(theirs, way):
    (outside := theirs.with_name("outside")).mkdir()
    write_regions(outside / "a.histolex.geojson", [Region(shapely.box(0, 0, 5, 5), "stroma")])
    if way == "regions":
        (theirs / "regions").symlink_to(outside)
    (theirs / "study.csv").write_text(
        f"image,regions\na.png,{outside if way == 'absolute' else way}/a.histolex.geojson"
    )
    before = contents(outside)
    project, snapshot = opened(theirs)
    project.write(painted(snapshot))
    project.close()
    assert contents(outside).items() >= before.items() if way == "regions" else contents(outside) == before
    assert read_study(theirs).examples[0].class_names == ["stroma", "tumour"]


def test_a_colour_mask_keeps_its_classes_when_they_are_renamed_and_recoloured(theirs):
    PIL.Image.fromarray(np.uint8([[0, 0, 0], [255, 0, 0], [0, 0, 255]])[MASK]).save(theirs / "a_mask.png")
    (theirs / "study.csv").write_text("image,mask\na.png,a_mask.png")
    (theirs / "classes.csv").unlink()
    project, snapshot = opened(theirs)
    classes = [TissueClass("tumour", "green"), TissueClass("class #0000ff", "red")]
    project.write(replace(snapshot, classes=classes, renames=[("class #ff0000", "tumour")]))
    np.testing.assert_array_equal(read_study(theirs).examples[0].labels.labels(["tumour", "class #0000ff"]), MASK)


def test_editing_somebody_elses_study_loses_nothing_of_theirs(theirs):
    before = contents(theirs)
    project, snapshot = opened(theirs)
    project.write(snapshot)
    assert contents(theirs) == before

    snapshot = painted(snapshot)
    project.write(snapshot)
    after = contents(theirs)
    assert after["study.original.csv"][0] == before.pop("study.csv")[0]
    assert before.items() <= after.items()
    table = read_sheet(theirs / "study.csv", "table")
    assert table.pop("image_checksum").tolist()[:2] == [checksum(theirs / "a.png")] * 2
    assert table.to_dict("list") == {
        "Image": ["a.png", "b.png", ""],
        "Mask": ["regions/a.histolex.geojson", "b_mask.png", ""],
        "Patient ID": ["007", "NA", ""],
        "Grade": ["é2", "3", "to do"],
        "original_regions": ["a_mask.png", "", ""],
    }
    expected = MASK.copy()
    expected[2:9, 2:12] = 1
    np.testing.assert_array_equal(
        rasterize(read_study(theirs).examples[0].labels, ["tumour", "stroma"], MASK.shape), expected
    )

    project.write(painted(snapshot, "stroma"))
    assert {name for name, _ in contents(theirs).items() - after.items()} == {"regions/a.histolex.geojson"}


def test_a_renamed_class_keeps_its_value(theirs):
    project, snapshot = opened(theirs)
    classes = [TissueClass("=gland", "red") if each.name == "tumour" else each for each in snapshot.classes]
    snapshot = replace(snapshot, classes=classes, renames=[("tumour", "=gland")])
    project.write(snapshot)
    assert read_study(theirs).examples[1].labels.names == {1: "=gland", 2: "stroma"}
    assert read_sheet(theirs / "classes.csv", "table")["code"].tolist() == ["", "S", "T"]


def test_a_second_opener_is_refused_until_the_first_closes(theirs):
    first = ProjectFolder(theirs)
    with pytest.raises(HistolexError, match="open in another window"):
        ProjectFolder(theirs)
    first.close()
    assert len(opened(theirs)[1].images) == 2


@pytest.mark.parametrize("images_move_too", [False, True])
def test_a_moved_folder_finds_images_outside_it(tmp_path, images_move_too):
    old, new = tmp_path / "old", tmp_path / "new"
    (old / "project").mkdir(parents=True)
    PIL.Image.new("RGB", (30, 20)).save(old / "a.png")
    (old / "project" / "study.csv").write_text(f"image\n{old / 'a.png' if images_move_too else '../a.png'}\n")
    project, snapshot = opened(old / "project")
    project.write(painted(snapshot))
    project.close()
    if images_move_too:
        old.rename(new)
    else:
        new.mkdir()
        (old / "project").rename(new / "project")
    project, snapshot = opened(new / "project")
    project.write(snapshot)
    assert read_study(new / "project").examples[0].labels[0].geometry.equals(BOX)


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for name in ["x/1.png", "y/1.png"]:
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    gone = tmp_path / "gone"
    assert find_moved([gone / "y/1.png", gone / "z/1.png"], tmp_path) == {gone / "y/1.png": tmp_path / "y/1.png"}


def test_traced_regions_are_valid_and_rasterize_to_the_mask():
    regions = trace_labels(MASK, ["a", "b"])
    assert all(region.geometry.is_valid for region in regions)
    np.testing.assert_array_equal(rasterize(regions, ["a", "b"], MASK.shape), MASK)


def test_painting_many_at_once_equals_painting_in_turn():
    rng = np.random.default_rng(0)
    regions = [Region(shapely.Point(rng.uniform(0, 100, 2)).buffer(5), "ab"[n % 2]) for n in range(60)]
    in_turn, at_once = Annotation((100, 100)), Annotation((100, 100), regions[:20])
    for region in regions:
        in_turn.paint(region.geometry, region.class_name)
    before = at_once.areas()
    at_once.paint_all(regions[20:])
    np.testing.assert_array_equal(*(rasterize(each.regions(), "ab", (100, 100)) for each in (in_turn, at_once)))
    at_once.undo()
    assert at_once.areas() == before


@pytest.mark.parametrize("step", [1, 2.5])
def test_the_wand_fills_similar_tissue_and_stops_at_its_edge(step):
    pixels = np.random.default_rng(0).normal((215, 130, 170), 8, (400, 400, 3))
    pixels[100:220, 150:290] -= (95, 60, 10)
    area = similar_area(as_image(pixels.astype(np.uint8)), [(220, 160)], step, 10)
    patch = shapely.box(150, 100, 290, 220)
    assert patch.covers(area)
    assert area.area > 0.65 * patch.area
