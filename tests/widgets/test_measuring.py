import numpy as np
import pandas as pd
import PIL.Image
import pytest
import shapely
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog
from sessions import QUICK
from textures import halves
from typer.testing import CliRunner

from napari_histolex import TissueModel
from napari_histolex.app.tools import Move, Rectangle
from napari_histolex.cli import app
from napari_histolex.study import Region
from napari_histolex.tissue import stain_density
from napari_histolex.widgets.viewer.canvas import OVERLAY, REGIONS

BED = shapely.box(64, 0, 200, 100)


def pick(box, text):
    box.setCurrentIndex(index := box.findText(text))
    assert index >= 0
    box.activated.emit(index)


@pytest.fixture
def measure(user, tmp_path):
    """The Measure step of a trained project with one image and one analysis region."""
    PIL.Image.fromarray(halves()[0]).save(tmp_path / "a.png")
    (tmp_path / "study.csv").write_text("image,patient,mpp,grade\na.png,007,0.5,02\n")
    user.projects.open(tmp_path)
    user.settle()
    user.workspace.paint(shapely.box(10, 10, 100, 90), "Tumour")
    user.workspace.paint(shapely.box(150, 10, 240, 90), "Stroma")
    user.workspace.current.analysis.add([Region(BED, "Bed")])
    user.workspace.note_analysis()
    user.workspace.options.update(QUICK)
    user.train()
    step = user.step("Measure")
    measured(user)
    return step


def measured(user):
    user.until(lambda: user.session.measurements.is_current and not user.session.scheduler.busy)
    return user.session.measurements.found


def test_the_dock_and_the_command_give_the_same_numbers_and_no_setting_classifies(user, measure, tmp_path, monkeypatch):
    page, figures = user.page(measure.settings), measure.figures
    with monkeypatch.context() as patch:
        patch.delattr(TissueModel, "predict")
        user.type(page.ratios.field, "R = Fat / Tumour")
        assert "cannot be read" in page.ratios.problem.text()
        page.ratios.field.clear()
        user.type(page.ratios.field, "R = Stroma / Tumour")
        user.type(user.unfold(page.clean_up).form.fields["smallest_lesion"].native, "50")
        user.unfold(page.stain).form.form.fields["stain"].value = "haematoxylin"
        page.stain.slider.bar.setValue(45)
        pick(user.unfold(page.found).margin, "Tumour")
        user.type(page.found.form.form.fields["margin_width"].native, "10")
        user.type(page.found.form.form.fields["margin_gap"].native, "10")
        points = [[10, 40], [5, 50], [30, 95]]
        user.viewer.add_points(points, name="nuclei", scale=(1, 1), features={"class": ["Negative", "2+", "3+"]})
        user.viewer.layers["nuclei"].units = user.viewer.layers[0].units
        user.choose(user.unfold(user.page(figures).cell_layer_button), "nuclei")
        found = measured(user)
    assert found.cells.x.tolist() == [80.5, 100.5, 190.5]
    assert figures.cells.item(2, 1).text() == "3"
    assert [figures.scores.item(2, column).text() for column in (1, 2)] == ["66.7%", "167"]
    pick(figures.scope.box, "Tumour outer margin")
    assert figures.areas.item(1, 1).text() == f"{found.figures['Tumour outer margin']['Stroma share']:.1%}"

    user.wait_saved()
    files = [str(tmp_path / name) for name in ("model.histolex", "study.csv")]
    assert CliRunner().invoke(app, ["predict", *files, "-o", str(tmp_path / "out")]).exit_code == 0
    tables = [pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("summary", "regions", "objects")]
    rows = pd.concat(tables[:2]).fillna({"region": ""}).set_index("region").to_dict("index")
    assert (
        list(rows)
        == list(found.figures)
        == ["", "Bed", *(f"Tumour {x}" for x in ("centre", "inner margin", "outer margin"))]
    )
    for region, own in found.figures.items():
        assert {name: rows[region][name] for name in own} == pytest.approx(own, abs=1e-6, nan_ok=True)
    assert tables[2]["pixels"].tolist() == found.measurement.objects["pixels"].tolist()

    settings = user.results.trained.model.measuring
    assert (settings.smallest_lesion, settings.stain_threshold, settings.margin_width) == (50, 0.45, 10)
    user.train()
    assert user.results.trained.model.measuring == settings


def test_the_overlay_and_the_preview_show_what_is_measured(user, measure):
    page = user.page(measure.settings)
    user.unfold(page.classes).counted["Stroma"].click()
    page.classes.counted["Tumour"].click()
    assert page.classes.counted["Tumour"].isChecked()
    assert "No class is counted" in page.classes.problem.text()
    user.session.analysis.clear()
    user.unfold(page.stain).form.form.fields["stain"].value = "haematoxylin"
    page.stain.slider.bar.setValue(45)
    figures, overlay = measured(user).figures[""], user.viewer.layers[OVERLAY].data
    assert np.bincount(overlay.ravel())[1:].tolist() == [figures["Tumour pixels"]]

    def red():
        return (user.viewer.layers[REGIONS].data[0][:] == (255, 0, 0, 190)).all(axis=2)

    positive = (stain_density(user.workspace.current.source.open(), "haematoxylin") >= 0.45) & (overlay > 0)
    assert 0 < positive.sum() < (overlay > 0).sum()
    user.until(lambda: np.array_equal(red(), positive))
    user.page(measure.figures)
    assert not red().any()


def test_the_tools_outline_only_on_the_regions_page_and_a_click_flies_to_an_object(user, measure):
    page, labels, analysis = user.page(measure.regions), user.workspace.labelled_areas(), user.session.analysis
    user.click(page.tools.buttons[Rectangle])
    user.drag(user.viewer.layers[0], (20, 20), (40, 40), (60, 120))
    assert analysis.chosen.geometry.area == pytest.approx(4000, rel=0.03)
    assert tuple(user.viewer.layers[REGIONS].data[0][:][60, 100]) == (255, 224, 0, 255)
    user.qtbot.keyClick(user.canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert ([each.class_name for each in analysis.regions], user.workspace.labelled_areas()) == (["Bed"], labels)

    objects = user.page(measure.objects)
    assert (user.session.toolbox.tool, user.session.toolbox.outlining) == (Move, False)
    measured(user)
    pick(objects.kind, "Stroma")
    user.click_row(objects.table, 0)
    centre = user.viewer.layers[0].world_to_data(user.viewer.scene.camera.center[-2:])
    assert tuple(centre) == pytest.approx((64, 192), abs=16)


def test_cells_of_another_image_are_refused(user, measure, tmp_path, monkeypatch):
    (tmp_path / "cells.csv").write_text("x,y\n5000,10\n")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "cells.csv"), ""))
    user.click(user.unfold(measure.figures.cell_file_button))
    user.settle()
    assert "outside the image" in user.told
    assert user.workspace.current.cells is None


def test_the_cohort_has_four_tables_and_groups_and_follows_the_regions(user, measure):
    step, batch = user.step("Cohort"), user.session.batch
    pick(step.pool, "Bed")
    user.click(step.run_button)
    user.until(lambda: batch.measured)
    pick(step.group, "Group by grade")
    user.until(lambda: batch.measured)
    groups = step.table.cells.frame
    assert groups[["grade", "patients"]].to_numpy().tolist() == [["02", 1]]
    assert groups["measured area mm2"][0] == pytest.approx(BED.area * 0.25e-6, abs=5e-4)
    assert list(map(step.kind.itemText, range(4))) == ["By image", "By patient", "By region", "By object"]
    pick(step.kind, "By region")
    user.click_row(step.table, 0)
    user.until(lambda: user.session.analysis.chosen)
    pick(step.kind, "By object")
    user.click_row(step.table, 0)
    user.until(lambda: user.session.view.marker)
    assert not batch.is_stale
    user.session.analysis.rename("Core")
    assert batch.is_stale
