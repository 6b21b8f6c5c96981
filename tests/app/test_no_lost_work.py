import errno
import os
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import scanners
import shapely
from sessions import QUICK
from textures import texture

from napari_histolex import HistolexError, TissueModel
from napari_histolex.app import autosave
from napari_histolex.app.checks import Check
from napari_histolex.app.recovery import recoverable, recovery_root
from napari_histolex.app.session import Session
from napari_histolex.study import Region, Window, read_regions, read_study, write_regions
from napari_histolex.study.project.custody import Custody
from napari_histolex.study.project.folder import ProjectFolder
from napari_histolex.study.project.records import ImageSource

LEFT, RIGHT = shapely.box(0, 0, 120, 64), shapely.box(136, 0, 256, 64)
AREAS = {"Tumour": LEFT.area, "Stroma": RIGHT.area}


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(autosave, "POLL_SECONDS", 0.02)


@pytest.fixture
def labelled(desk):
    desk.workspace.paint(LEFT, "Tumour")
    desk.workspace.paint(RIGHT, "Stroma")
    desk.settle()
    return desk


@pytest.fixture
def trained(labelled):
    labelled.training.train()
    labelled.settle()
    return labelled


def regions_file(desk):
    return desk.folder / "regions" / "a.histolex.geojson"


@pytest.mark.parametrize("while_open", [False, True])
@pytest.mark.parametrize("shape", [(64, 256), (32, 40)])
def test_another_picture_neither_inherits_nor_clips_the_labels(labelled, tmp_path, shape, while_open):
    original = (tmp_path / "a.png").read_bytes()
    PIL.Image.fromarray(texture("fibres", shape)).save(tmp_path / "new.png")
    (tmp_path / "new.png").replace(tmp_path / "a.png")
    labelled.until(lambda: labelled.workspace.images[0].replacement) if while_open else labelled.reopen()
    entry = labelled.workspace.images[0]
    assert entry.source.missing
    assert entry.replacement.shape == shape
    with pytest.raises(HistolexError, match="not the file that was labelled"):
        read_study(labelled.folder)

    labelled.workspace.rename_class("Stroma", "Fibres")  # has the regions written again
    (tmp_path / "a.png").write_bytes(original)
    labelled.reopen()
    assert not labelled.workspace.images[0].source.missing
    assert labelled.workspace.labelled_areas() == {"Tumour": LEFT.area, "Fibres": RIGHT.area}


@pytest.mark.parametrize("keep", [False, True])
def test_the_users_answer_about_a_replaced_picture_lasts(labelled, tmp_path, keep):
    PIL.Image.fromarray(texture("fibres", (32, 40))).save(tmp_path / "a.png")
    labelled.reopen()
    labelled.workspace.accept_replacement(labelled.workspace.images[0], keep_labels=keep)
    labelled.reopen()
    assert labelled.workspace.images[0].source.shape == (32, 40)
    assert labelled.workspace.labelled_areas() == (AREAS if keep else {})


def test_a_smaller_picture_is_noticed_in_a_project_without_checksums(labelled, tmp_path):
    labelled.session.close()
    (labelled.folder / "study.csv").write_text("image,regions\n../a.png,regions/a.histolex.geojson")
    PIL.Image.fromarray(texture("fibres", (32, 40))).save(tmp_path / "a.png")
    labelled.reopen()
    assert labelled.workspace.images[0].replacement
    assert labelled.workspace.labelled_areas() == AREAS


@pytest.mark.parametrize("name", ["regions/a.histolex.geojson", "study.csv", "classes.csv"])
def test_an_outside_edit_waits_for_an_answer_and_both_versions_survive(labelled, name):
    file = labelled.folder / name
    file.write_bytes(theirs := file.read_bytes() + b"\n")
    labelled.workspace.paint(shapely.box(120, 0, 136, 64), "Fat")
    labelled.until(lambda: labelled.projects.has_conflict and list(recovery_root().glob("*/study.csv")))
    assert file.name in labelled.projects.problem
    assert file.read_bytes() == theirs

    labelled.projects.keep_ours()
    labelled.until(lambda: not labelled.projects.problem)
    labelled.settle()
    (copy,) = labelled.folder.rglob("*.outside.*")
    assert copy.read_bytes() == theirs
    assert copy.name in labelled.projects.jobs.message
    assert "Fat" in read_study(labelled.folder).examples[0].class_names
    assert not list(recovery_root().iterdir())


def test_taking_their_version_leaves_ours_for_recovery(labelled):
    write_regions(regions_file(labelled), [Region(LEFT, "Theirs")])
    labelled.workspace.paint(RIGHT, "Mine")
    labelled.until(lambda: labelled.projects.has_conflict)
    labelled.projects.take_theirs()
    labelled.settle()
    assert labelled.workspace.labelled_areas() == {"Theirs": LEFT.area}
    labelled.until(recoverable)
    assert read_study(recoverable()[0]).examples[0].class_names == ["Tumour", "Mine"]


def test_a_loaded_model_neither_replaces_the_projects_nor_stops_training(trained, model, tmp_path):
    model.save(tmp_path / "other.histolex")
    earlier = trained.results.own
    trained.training.train()
    trained.training.load_model(tmp_path / "other.histolex")
    trained.settle()
    assert trained.results.own is not earlier
    assert trained.results.prediction.classes == model.classes
    assert TissueModel.load(trained.folder / "model.histolex").classes == ["Tumour", "Stroma"]
    trained.training.use_own_model()
    trained.settle()
    assert trained.results.prediction.classes == ["Tumour", "Stroma"]


def test_training_keeps_a_model_that_was_put_in_the_folder(labelled, model):
    labelled.session.close()
    model.save(labelled.folder / "model.histolex")
    labelled.reopen()
    assert labelled.results.borrowed
    labelled.training.train()
    labelled.settle()
    assert TissueModel.load(labelled.folder / "model.original.histolex").classes == model.classes


def test_a_stroke_overrides_a_whole_image_label_only_where_it_lies(desk):
    desk.workspace.describe_image(desk.workspace.current, patient=None, label="Tumour")
    desk.workspace.paint(RIGHT, "Stroma")
    desk.reopen()
    for study in (read_study(desk.folder), desk.workspace.snapshot().study()):
        labels = study.examples[0].labels.painter(["Tumour", "Stroma"])(Window(0, 0, 64, 256), 1)
        assert np.bincount(labels.ravel()).tolist() == [0, 64 * 256 - RIGHT.area, RIGHT.area]


@pytest.mark.parametrize("name", ["-", "NA", "?"])
def test_a_class_may_be_named_like_an_empty_cell(desk, name):
    desk.workspace.describe_image(desk.workspace.images[1], patient=None, label="Stroma")
    desk.workspace.paint(LEFT, "Stroma")
    desk.workspace.rename_class("Stroma", name)
    desk.reopen()
    assert [example.class_names for example in read_study(desk.folder).examples] == [[name], [name]]
    assert desk.workspace.images[1].label == name


@pytest.mark.parametrize(("other", "expected"), [("+", ["+", "-"]), ("2+", ["2+", "-"]), ("tumour", ["tumour", None])])
def test_a_minus_is_a_class_beside_a_plus(desk, tmp_path, other, expected):
    (tmp_path / "graded.csv").write_text(f"image,class\na.png,{other}\nb.png,-")
    assert [example.image_label for example in read_study(tmp_path / "graded.csv").examples] == expected


@pytest.mark.parametrize("steps", range(11))
def test_a_kill_at_any_step_of_a_rename_leaves_one_name(labelled, tmp_path, monkeypatch, steps):
    labelled.workspace.paint_on(labelled.workspace.images[1], LEFT, "Tumour")
    labelled.workspace.describe_image(labelled.workspace.images[1], patient=None, label="Tumour")
    labelled.settle()
    moves = []

    def spied(move):
        def spy(path, target):
            if len(moves) == steps:  # all that a kill would leave
                shutil.copytree(labelled.folder, tmp_path / "left")
            moves.append(target)
            return move(path, target)

        return spy

    with monkeypatch.context() as patch:
        for name in ("replace", "rename"):
            patch.setattr(Path, name, spied(getattr(Path, name)))
        labelled.workspace.rename_class("Tumour", "Cancer")
        labelled.settle()
    study = read_study(tmp_path / "left")
    names = {each.name for each in study.classes} | {study.examples[1].diagnosis}
    assert names in ({"Tumour", "Stroma"}, {"Cancer", "Stroma"})


def test_one_missing_region_file_holds_up_no_other_image(labelled):
    labelled.workspace.paint_on(labelled.workspace.images[1], LEFT, "Tumour")
    labelled.workspace.describe_image(labelled.workspace.images[0], patient=None, label="Tumour")
    labelled.session.close()
    away = regions_file(labelled).rename(labelled.folder / "away")
    labelled.reopen()
    assert "a.histolex.geojson" in labelled.projects.jobs.message
    assert len(labelled.workspace.snapshot().study().examples) == 1
    labelled.workspace.paint_on(labelled.workspace.images[1], RIGHT, "Stroma")
    labelled.session.close()
    away.rename(regions_file(labelled))
    labelled.reopen()
    assert [entry.annotation.areas() for entry in labelled.workspace.images] == [AREAS, AREAS]


@pytest.mark.parametrize("n_folders", [1, 3])
def test_save_as_leaves_nothing_in_the_recovery_folder(tmp_path, n_folders):
    session = Session()
    pixels = texture("nuclei", (64, 256))
    session.workspace.choose_image(session.workspace.add_image(ImageSource("array", [pixels], (64, 256))))
    session.workspace.paint(LEFT, "Tumour")
    for number in range(n_folders):
        session.projects.save_as(tmp_path / str(number))
    session.close()
    assert not list(recovery_root().rglob("*"))
    np.testing.assert_array_equal(read_study(tmp_path / str(number)).examples[0].image.read(), pixels)


def test_save_as_takes_the_users_own_columns_along(desk, tmp_path):
    desk.session.close()
    (desk.folder / "study.csv").write_text("image,Grade\n../a.png,007")
    desk.reopen()
    desk.projects.save_as(tmp_path / "copy")
    desk.settle()
    assert (tmp_path / "copy" / "study.csv").read_text().splitlines()[1].endswith(",007")


def test_a_full_disk_keeps_the_earlier_files_says_so_and_is_retried(labelled, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        labelled.workspace.paint(LEFT, "Stroma")
        labelled.settle()
        assert "No space left" in labelled.projects.problem
        assert len({region.class_name for region in read_regions(regions_file(labelled))}) == 2
    labelled.until(lambda: labelled.projects.settled)
    assert read_study(labelled.folder).examples[0].class_names == ["Stroma"]


def test_work_whose_folder_has_gone_is_left_for_recovery(labelled):
    (labelled.folder / "study.csv").unlink()
    labelled.workspace.paint(LEFT, "Stroma")
    labelled.session.close()
    assert "moved or deleted" in labelled.projects.problem
    (folder,) = recoverable()
    assert read_study(folder).examples[0].class_names == ["Stroma"]


@pytest.mark.parametrize("change", ["none", "stroke", "pixel size", "pixels"])
def test_a_model_is_current_only_for_what_it_learned_also_after_reopening(trained, change):
    trained.live.enable(False)
    entry, workspace = trained.workspace.current, trained.workspace
    if change == "stroke":
        workspace.paint(shapely.box(120, 0, 130, 64), "Tumour")
    elif change == "pixel size":
        workspace.update_image(entry, replace(entry.source, microns_per_pixel=0.5))
    elif change == "pixels":
        workspace.update_image(entry, ImageSource("a", [entry.source.open().read()[::-1]], entry.source.shape))
    for _ in range(2):
        assert trained.results.model_is_stale == (change != "none")
        trained.reopen()


def test_undo_and_the_settings_decide_whether_a_model_is_current(trained):
    trained.live.enable(False)
    trained.workspace.paint(LEFT, "Stroma")
    trained.workspace.undo()
    assert not trained.results.model_is_stale
    trained.workspace.set_options(QUICK | {"seed": 1})
    assert trained.results.model_is_stale


def test_the_positive_class_can_be_renamed(trained):
    trained.results.set_image_rule("proportion", "Tumour", 0.2)
    trained.workspace.rename_class("Tumour", "Cancer")
    trained.workspace.paint(shapely.box(120, 0, 130, 64), "Cancer")
    trained.settle()
    assert not trained.results.overlay_is_stale
    assert trained.results.prediction.label == "Cancer"


def test_a_closed_session_leaves_no_thread_and_no_lock(trained):
    trained.training.train()
    trained.session.close()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("histolex")]
    trained.reopen()
    assert trained.workspace.labelled_areas() == AREAS


def held(monkeypatch, owner, name):
    """Stop the saving thread at a function, as a busy machine may. Gives the events: it is there, and it may go on."""
    reached, released, function = threading.Event(), threading.Event(), getattr(owner, name)

    def waiting(*arguments, **options):
        reached.set()
        released.wait(30)
        return function(*arguments, **options)

    monkeypatch.setattr(owner, name, waiting)
    return reached, released


def test_a_conflict_is_never_seen_without_its_message(labelled, monkeypatch):
    reached, released = held(monkeypatch, autosave, "explained")
    write_regions(regions_file(labelled), [Region(LEFT, "Theirs")])
    labelled.until(reached.is_set)
    seen = labelled.projects.has_conflict, bool(labelled.projects.problem)
    released.set()
    assert seen == (False, False)


@pytest.mark.parametrize("first", ["keep_ours", "take_theirs"])
def test_a_conflict_takes_one_answer_and_is_not_settled_until_that_is_carried_out(labelled, monkeypatch, first):
    projects = labelled.projects
    write_regions(regions_file(labelled), [Region(LEFT, "Theirs")])
    labelled.until(lambda: projects.has_conflict)
    reached, released = held(monkeypatch, ProjectFolder, "keep_ours" if first == "keep_ours" else "read")
    getattr(projects, first)()
    labelled.until(reached.is_set)
    seen = projects.has_conflict, projects.settled
    projects.take_theirs()
    projects.keep_ours()
    released.set()
    labelled.settle()
    assert seen == (False, False)
    expected = AREAS if first == "keep_ours" else {"Theirs": LEFT.area}
    assert labelled.workspace.labelled_areas() == expected
    assert read_study(labelled.folder).examples[0].class_names == list(expected)


def test_a_change_made_while_theirs_is_being_copied_is_asked_about_too(labelled, monkeypatch):
    write_regions(regions_file(labelled), [Region(LEFT, "Theirs")])
    labelled.until(lambda: labelled.projects.has_conflict)
    set_aside = Custody.set_aside

    def overtaken(path, word):
        copy = set_aside(path, word)
        write_regions(path, [Region(LEFT, "Later")])
        return copy

    monkeypatch.setattr(Custody, "set_aside", staticmethod(overtaken))
    labelled.projects.keep_ours()
    labelled.settle()
    assert labelled.projects.has_conflict
    assert [region.class_name for region in read_regions(regions_file(labelled))] == ["Later"]


def test_a_check_is_of_one_scan_of_a_file(trained, tmp_path):
    trained.shelf.add_files([scanners.ome(tmp_path / "two.ome.tif", *((name, texture("nuclei")) for name in "ab"))])
    trained.settle()
    trained.checks.set_checked(trained.workspace.images[-1], True)
    trained.settle()
    trained.reopen()
    assert list(map(trained.checks.of, trained.workspace.images[-2:])) == [Check.NONE, Check.CURRENT]


def test_a_recovery_copy_has_the_checks_too(trained):
    (trained.folder / "study.csv").unlink()
    trained.checks.set_checked(trained.workspace.current, True)
    trained.session.close()
    (trained.folder,) = recoverable()
    trained.reopen()
    assert trained.checks.of(trained.workspace.images[0]) is Check.CURRENT
