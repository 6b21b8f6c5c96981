import json
import shutil
from pathlib import Path

import pandas as pd
import PIL.Image
import pytest
import shapely
from textures import texture

from napari_histolex import HistolexError, TissueModel
from napari_histolex.app import autosave
from napari_histolex.app.recovery import recoverable
from napari_histolex.app.session import Session
from napari_histolex.reports.cohort import find_cases
from napari_histolex.study import Region, read_analysis_regions, read_image, write_regions
from napari_histolex.study.project.cells import CellFile

BED, SPOT = shapely.box(20, 0, 200, 60), shapely.box(100, 10, 140, 40)
FORMAT_1 = Path(__file__).parents[1] / "fixtures/format_1/pooled.histolex"
DRAWN = {"Region 1": BED.area, "Hot spot": SPOT.area}


def areas(regions):
    return {each.class_name: each.geometry.area for each in regions}


def table(desk):
    return pd.read_csv(desk.folder / "study.csv", dtype=str, keep_default_na=False)


@pytest.fixture
def outlined(desk, monkeypatch):
    monkeypatch.setattr(autosave, "POLL_SECONDS", 0.02)
    desk.toolbox.set_outlining(True)
    desk.toolbox.commit(BED)
    desk.analysis.begin()
    desk.toolbox.commit(SPOT)
    desk.analysis.rename("Hot spot")
    desk.settle()
    return desk


def test_regions_overlap_erase_no_label_and_have_their_own_undo(outlined):
    desk, analysis = outlined, outlined.analysis
    desk.workspace.paint(BED, "Tumour")
    lessons = desk.workspace.lessons
    desk.toolbox.commit(shapely.box(140, 10, 999, 40))
    assert areas(analysis.regions) == DRAWN | {"Hot spot": 156 * 30}
    with pytest.raises(HistolexError, match="already"):
        analysis.rename("region  1")
    analysis.delete()
    assert analysis.chosen is None
    desk.undo(), desk.undo()
    assert areas(analysis.regions) == DRAWN
    desk.redo()
    assert analysis.chosen.geometry.area == 156 * 30
    assert (desk.workspace.labelled_areas(), desk.workspace.lessons) == ({"Tumour": BED.area}, lessons)


def test_regions_and_cells_are_saved_where_the_command_line_finds_them(outlined, tmp_path):
    desk, cells = outlined, b"x,y\n3,4\n"
    desk.workspace.current.cells = CellFile.holding(cells)
    desk.step_image(1)
    desk.toolbox.commit(SPOT)
    desk.settle()
    for folder in (desk.folder, tmp_path / "copy"):
        if folder != desk.folder:
            desk.projects.save_as(folder)
            desk.folder = folder
            desk.settle()
        a, b = find_cases([folder / "study.csv"])
        assert areas(read_analysis_regions(a.analysis, read_image(a.path))) == DRAWN
        assert (a.cells.read_bytes(), b.cells, dict(a.others), a.analysis.parent.parent) == (cells, None, {}, folder)
        desk.reopen()
        assert [areas(each.analysis.regions) for each in desk.workspace.images] == [DRAWN, {"Hot spot": SPOT.area}]


def test_work_without_a_project_is_recovered_with_its_regions_and_cells(desk, tmp_path):
    session = desk.session
    desk.session = Session()
    session.close()
    desk.shelf.show_file(tmp_path / "a.png", None)
    desk.settle()
    desk.workspace.current.cells = CellFile.holding(b"x,y\n3,4\n")
    desk.toolbox.set_outlining(True)
    desk.toolbox.commit(BED)
    desk.session.close()
    desk.folder = recoverable()[0]
    desk.reopen()
    desk.projects.save_as(tmp_path / "kept")
    desk.settle()
    (case,) = find_cases([tmp_path / "kept" / "study.csv"])
    assert (recoverable(), case.cells.read_text()) == ([], "x,y\n3,4\n")
    assert areas(read_analysis_regions(case.analysis)) == {"Region 1": BED.area}


@pytest.mark.parametrize("keep_ours", [False, True])
def test_an_outside_edit_is_noticed_and_neither_version_is_lost(outlined, keep_ours):
    file = outlined.folder / table(outlined)["analysis"][0]
    write_regions(file, [], analysis=[Region(SPOT, "Theirs")])
    outlined.until(lambda: outlined.projects.has_conflict)
    outlined.projects.keep_ours() if keep_ours else outlined.projects.take_theirs()
    outlined.until(lambda: not outlined.projects.problem)
    outlined.reopen()
    assert areas(outlined.analysis.regions) == (DRAWN if keep_ours else {"Theirs": SPOT.area})
    assert len(list(file.parent.glob("*outside*"))) == keep_ours


@pytest.mark.parametrize("damaged", [False, True])
def test_the_users_own_file_and_columns_are_never_overwritten(desk, damaged):
    desk.session.close()
    feature = {"type": "Feature", "geometry": json.loads(shapely.to_geojson(BED)), "properties": {"name": "Bed"}}
    (file := desk.folder / "qupath.geojson").write_text(text := json.dumps(feature)[: 30 if damaged else None])
    table(desk).assign(analysis=file.name, grade=["007", ""], cells=["12", "3"]).to_csv(
        desk.folder / "study.csv", index=False
    )
    desk.reopen()
    assert ("not shown" in desk.projects.jobs.message) == damaged
    desk.toolbox.set_outlining(True)
    desk.workspace.current.cells = CellFile.holding(b"x,y\n3,4\n")
    desk.toolbox.commit(SPOT)
    desk.settle()
    a, b = find_cases([desk.folder / "study.csv"])
    assert areas(read_analysis_regions(a.analysis)) == ({} if damaged else {"Bed": BED.area}) | {"Region 1": SPOT.area}
    assert (file.read_text(), b.analysis, table(desk)["original_analysis"][0]) == (text, file, file.name)
    assert (a.others, a.cells.is_file()) == ({"grade": "007", "cells": "12"}, True)


def test_another_picture_does_not_inherit_the_regions(outlined, tmp_path):
    PIL.Image.fromarray(texture("fibres", (64, 256))).save(tmp_path / "a.png")
    outlined.reopen()
    entry = outlined.workspace.images[0]
    assert entry.replacement is not None
    assert areas(entry.analysis.regions) == DRAWN


def test_an_import_of_labels_brings_its_analysis_regions_once(desk, tmp_path):
    write_regions(file := tmp_path / "q.geojson", [Region(SPOT, "Tumour")], analysis=[Region(BED, "A-1")])
    desk.exchange.import_regions(file)
    desk.exchange.import_regions(file)
    desk.settle()
    assert (areas(desk.analysis.regions), desk.workspace.labelled_areas()) == ({"A-1": BED.area}, {"Tumour": SPOT.area})
    desk.analysis.import_file(file)
    desk.settle()
    assert areas(desk.analysis.regions) == {"A-1": BED.area, "Tumour": SPOT.area}


def test_a_format_1_model_takes_its_claims_from_the_projects_labels_and_its_file_stays(desk):
    desk.session.close()
    classes = TissueModel.load(shutil.copy(FORMAT_1, file := desk.folder / "model.histolex")).classes
    desk.reopen()
    assert desk.results.prediction.claims is None
    for name, left in zip(classes, range(0, 256, 64), strict=False):
        desk.workspace.paint(shapely.box(left, 0, left + 60, 64), name)
    desk.reopen()
    assert desk.results.prediction.claims == (False,) * len(classes)
    assert file.read_bytes() == FORMAT_1.read_bytes()
