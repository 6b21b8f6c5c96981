import shutil

import pandas as pd
import PIL.Image
import pytest
import shapely
from textures import texture

from napari_histolex.progress import Progress
from napari_histolex.study import Region
from napari_histolex.study.classes import IGNORE
from napari_histolex.study.project.records import ImageSource

ANSWERS = ("Tumour", "Stroma", None, "(empty)")


def train_and_answer(desk, region=None):
    desk.workspace.paint(shapely.box(0, 0, 100, 64), "Tumour")
    desk.workspace.paint(shapely.box(150, 0, 256, 64), "Stroma")
    desk.training.train()
    desk.settle()
    desk.audits.begin(20, region, glass=True)
    desk.settle()
    desk.choose_class(0)
    desk.choose_class(1)
    desk.audits.answer(None)
    desk.choose_ignore()


@pytest.fixture
def asked(desk):
    train_and_answer(desk)
    return desk


def audit_of(desk, image=0):
    (kept,) = desk.audits.of(desk.workspace.images[image])
    return kept.audit


def test_answers_are_saved_as_given_teach_nothing_and_go_on_after_reopening(asked):
    points, classes = audit_of(asked).points, list(asked.workspace.colors)
    assert asked.results.own_is_current
    assert IGNORE not in classes
    asked.reopen()
    assert audit_of(asked).answers == ANSWERS
    asked.audits.select(asked.audits.listed[0])
    assert asked.view.is_blind
    assert asked.view.marker.bounds[:2] == tuple(points[4, ::-1])


def test_undo_takes_back_answers_also_the_last_and_never_the_hidden_labels(asked):
    for _ in range(16):
        asked.choose_class(0)
    assert not asked.view.is_blind
    for _ in range(22):
        asked.undo()
    assert audit_of(asked).answers == ()
    assert asked.results.own_is_current


def test_answers_follow_a_rename_and_a_merge_of_an_uncounted_class(asked):
    asked.workspace.add_class("Fold")
    asked.choose_class(list(asked.workspace.colors).index("Fold"))
    asked.workspace.rename_class("Tumour", "Cancer")
    kept = asked.audits.selected
    asked.audits._ask(kept, kept.audit.adapted(measuring=kept.audit.measuring.changed(not_counted=["Fold"])))
    asked.workspace.merge_class("Fold", "Stroma")
    asked.reopen()
    assert audit_of(asked).answers == ("Cancer", "Stroma", None, "(empty)", "Stroma")
    assert audit_of(asked).estimate()["class"].tolist() == ["Cancer", "Stroma"]


def test_an_audit_is_of_its_picture_alone_and_waits_for_it(asked, tmp_path):
    asked.session.close()
    shutil.copy(tmp_path / "a.png", tmp_path / "original")
    PIL.Image.fromarray(texture("fibres", (64, 256))).save(tmp_path / "a.png")
    asked.reopen()
    asked.workspace.accept_replacement(asked.workspace.images[0], keep_labels=True)
    assert not asked.audits.listed
    asked.reopen()
    asked.shelf.add_files([(tmp_path / "original").rename(tmp_path / "back.png")])
    asked.settle()
    assert audit_of(asked, 2).answers == ANSWERS


def test_an_unlabelled_array_keeps_its_audit_in_a_new_project(asked, tmp_path):
    workspace = asked.workspace
    workspace.show(workspace.add_image(ImageSource("an array", [texture("nuclei", (64, 64))], (64, 64)), visiting=True))
    asked.settle()
    asked.audits.begin(10, None, glass=True)
    asked.settle()
    asked.choose_class(1)
    asked.folder = tmp_path / "copy"
    asked.projects.save_as(asked.folder)
    for _ in range(2):
        asked.reopen()
        assert (audit_of(asked).answers, audit_of(asked, 2).answers) == (ANSWERS, ("Stroma",))


def test_a_regions_audit_follows_its_name_into_the_projects_tables(desk, tmp_path):
    desk.workspace.describe_image(entry := desk.workspace.current, patient="007", label=None)
    entry.analysis.add([region := Region(shapely.Point(128.1, 32).buffer(30 / 1.1), "Front")])
    train_and_answer(desk, region)
    desk.results.set_measuring(ratios=["TSR = Stroma / (Tumour + Stroma)"])
    entry.analysis.rename(entry.analysis.regions[0], "=Core")
    desk.workspace.note_analysis()
    desk.reopen()
    for name in ("results", "answers"):
        desk.audits.export(desk.analysis.regions, answers=name == "answers")(tmp_path / f"{name}.csv", Progress())
    results, answers = (
        pd.read_csv(tmp_path / f"{name}.csv", dtype={"patient": str}) for name in ("results", "answers")
    )
    assert results[["image", "patient", "region"]].drop_duplicates().to_numpy().tolist() == [["a.png", "007", "'=Core"]]
    assert results["figure"].tolist() == ["Tumour share", "Stroma share", "TSR", "share that cannot be told"]
    assert results["95% low"][:2].tolist() == pytest.approx(audit_of(desk).estimate()["low"].tolist())
    assert answers["answer"].tolist() == ["Tumour", "Stroma", "(cannot tell)", "(empty)"]
    assert shapely.intersects_xy(region.geometry, answers[["x", "y"]] + 0.5).all()


def test_a_damaged_audit_is_named_and_left_and_a_deleted_one_goes(asked):
    asked.settle()
    (damaged := asked.folder / "audits" / "b.audit.json").write_text("[1")
    asked.reopen()
    assert damaged.name in asked.projects.jobs.message
    asked.audits.delete(asked.audits.listed[0])
    asked.settle()
    assert list(damaged.parent.iterdir()) == [damaged]
