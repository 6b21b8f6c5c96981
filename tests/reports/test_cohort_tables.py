"""A cohort's four tables, and measuring it again. The model's maps are replaced by drawn ones of known sizes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import shapely
from maps import mapped
from scipy import ndimage
from textures import halves
from typer.testing import CliRunner

from napari_histolex import TissueModel
from napari_histolex.base.errors import HistolexError
from napari_histolex.cli import app
from napari_histolex.reports import tracing
from napari_histolex.reports.cohort import find_cases, predict_cohort
from napari_histolex.reports.cohort.methods import methods_text
from napari_histolex.study import Region, write_regions
from napari_histolex.tissue.model_file import EncoderRecord

RATIO = "TSR = fibres / (nuclei + fibres)"
TABLE = """image,patient,mpp,analysis,regions,cells,grade,z,id,error
a.png,007,0.5,a.geojson,,a.csv,G2,-1.5,01,none
b.png,007,1,b.geojson,,b.csv,,-1.5,02,
c.png,8,0.5,,c.geojson,,G1,2,03,
"""


@pytest.fixture
def classified(monkeypatch):
    """The images that were classified. Dark is nuclei, grey is fibres and white is clear."""
    seen = []

    def predict(model, image, **_):
        seen.append(image.name)
        grey = image.read(step=2)[..., 0]
        made = mapped(1 + (grey > 100), clear=grey > 250, microns=image.microns_per_pixel)
        chances, own = np.float32([[[0.6, 0.4]]]), {"classes": model.classes, "colors": model.colors}
        return replace(made, probabilities=chances, claims=(False, False), measuring=model.measuring, **own)

    monkeypatch.setattr(TissueModel, "predict", predict)
    return seen


@pytest.fixture
def run(model, tmp_path, classified):
    for name, nuclei in {"a": 50, "b": 150, "c": 100}.items():
        pixels = np.full((100, 300), 255, np.uint8)
        pixels[:, :200], pixels[:, :nuclei] = 150, 50
        PIL.Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    write_regions(tmp_path / "a.geojson", [], analysis=[Region(shapely.box(0, 0, 100, 100), "bed")])
    write_regions(tmp_path / "b.geojson", [], analysis=[Region(shapely.box(100, 0, 300, 50), "Bed")])
    write_regions(tmp_path / "c.geojson", [Region(shapely.box(0, 0, 50, 100), "Fibres")])
    (tmp_path / "a.csv").write_text("x,y,class\n5,5,3+\n")
    (tmp_path / "b.csv").write_text("x,y,class\n5,5,1+\n6,6,Negative\n7,7,Negative\n")
    (tmp_path / "study.csv").write_text(TABLE)

    def run(group_by=None, **settings):
        cases = find_cases([tmp_path / "study.csv"])
        return predict_cohort(model.with_measuring(**settings), cases, tmp_path / "out", group_by=group_by)

    return run


def test_the_methods_name_an_encoder_without_its_folder(run, model):
    cohort, record = run(), EncoderRecord(sha256="ab" * 32, width=8)
    assert "pretrained" not in methods_text(cohort, model, "0")
    changes = {"encoder": record, "settings": model.settings.changed(encoder="/private/phikon")}
    text = methods_text(cohort, replace(model, record=model.record.model_copy(update=changes)), "0")
    assert "pretrained network phikon (SHA-256 abababababab)" in text


def test_the_tables_hold_the_drawn_sizes_and_the_studys_own_columns(run):
    cohort = run("Grade", ratios=[RATIO])
    assert cohort.images["TSR"].tolist() == [0.75, 0.25, 0.75]
    assert cohort.images["share set by hand"].tolist() == [0, 0, 0.25]
    assert cohort.regions[["region", "nuclei pixels", "fibres pixels", "TSR"]].to_numpy().tolist() == [
        ["bed", 5000, 5000, 0.5],
        ["Bed", 2500, 2500, 0.5],
    ]
    assert cohort.objects["mm2"].tolist()[:4] == [0.00375, 0.00125, 0.015, 0.005]
    # The second image has four times the area, so the mean of the two ratios, 0.5, would be wrong.
    pooled = cohort.patients.iloc[0]
    assert pooled[["TSR", "nuclei mm2", "nuclei lesions", "nuclei largest mm2"]].tolist() == [0.35, 0.01625, 2, 0.015]
    assert pooled[["cell count", "positive cell share", "H-score"]].tolist() == [4, 0.5, 100]
    assert pd.isna(cohort.patients["cell count"][1])
    for name in ("summary", "regions", "objects", "patients"):
        first = pd.read_csv(cohort.folder / f"{name}.csv", dtype=str).iloc[0]
        own = ["007", "G2", "-1.5", "01; 02" if name == "patients" else "01", "none"]
        assert first[["patient", "grade", "z", "id", "error (study)"]].tolist() == own
    page = cohort.report.read_text("utf-8")
    assert all(text in page for text in ('alt="By grade"', RATIO, "3 images from 2 patients", "median of 25.0%"))


def test_patients_can_be_pooled_from_one_region(run):
    cohort = run(pool_region="BED")
    assert cohort.patients["nuclei mm2"].tolist() == pytest.approx([0.00375, np.nan], nan_ok=True)
    assert "1 of 3 images: Not pooled in patients.csv, as no region is named 'BED'." in cohort.notes


def test_measuring_in_another_way_classifies_nothing_again(run, classified, tmp_path):
    first = run()
    assert run(ratios=[RATIO]).reused == 3
    wider = run(with_space=["fibres"], as_painted=False)
    assert (wider.remeasured, wider.images["fibres pixels"].tolist()) == (3, [25_000, 15_000, 20_000])
    assert "fibres share" not in run(not_counted=["fibres"]).patients
    assert len(run(find_regions="cores").errors) == 3
    (tmp_path / "a.csv").rename(tmp_path / "spare")
    assert "a.csv does not exist" in run().errors[0]
    (tmp_path / "spare").rename(tmp_path / "a.csv")
    write_regions(tmp_path / "a.geojson", [], analysis=[Region(shapely.box(0, 0, 10, 10), "corner")])
    again = run()
    pd.testing.assert_frame_equal(again.images, first.images)
    assert (again.regions["region"][0], len(classified)) == ("corner", 3)

    next(again.folder.glob(".histolex-cohort/b-*.map")).write_bytes(b"damaged")
    assert (run(smallest_lesion=1).remeasured, len(classified)) == (2, 4)


def test_a_mistake_in_the_settings_is_refused_before_any_work(run, classified):
    with pytest.raises(HistolexError, match="no column 'stage'"):
        run("stage")
    with pytest.raises(HistolexError, match="name of another column"):
        run(ratios=["nuclei share = nuclei / fibres"])
    assert not classified


def test_a_users_own_table_in_an_earlier_versions_results_is_kept(run, tmp_path):
    (tmp_path / "out" / ".histolex-cohort").mkdir(parents=True)
    (tmp_path / "out" / "regions.csv").write_text("mine")
    with pytest.raises(HistolexError, match="is in the way"):
        run()


def test_the_command_uses_the_models_settings_unless_it_is_given_others(run, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.with_measuring(ratios=[RATIO], as_painted=False).save("m.histolex")

    def ratios(*options):
        done = CliRunner().invoke(app, ["predict", "m.histolex", "c.png", "study.csv", "-o", "out", *options])
        assert done.exit_code == 0, done.output
        return pd.read_csv("out/summary.csv").iloc[0].get("TSR")

    assert [ratios(), ratios("--reset"), ratios("--as-painted", "--save-model", "m.histolex")] == [0.5, None, 0.75]
    assert TissueModel.load("m.histolex").measuring == model.measuring.changed(ratios=[RATIO])


def test_a_format_1_model_measures_its_cells_as_it_did_and_says_so(tmp_path):
    model = TissueModel.load(Path(__file__).parents[1] / "fixtures" / "format_1" / "pooled.histolex")
    PIL.Image.fromarray(image := halves()[0]).save(tmp_path / "a.png")
    write_regions(tmp_path / "a.geojson", [Region(shapely.box(0, 0, 256, 64), model.classes[0])])
    (tmp_path / "study.csv").write_text("image,regions\na.png,a.geojson")
    row = predict_cohort(model, find_cases([tmp_path / "study.csv"]), tmp_path / "out").images.iloc[0]
    prediction = model.predict(image)
    for value, name in enumerate(model.classes, 1):
        cells = prediction.labels == value
        assert row[f"{name} pixels"] == cells.sum() * prediction.cell_size**2
        assert row[f"{name} lesions"] == ndimage.label(cells, np.ones((3, 3)))[1]
    assert "format 1" in row["assumption"]


def test_a_map_with_too_much_detail_is_traced_more_coarsely(monkeypatch):
    monkeypatch.setattr(tracing, "_MOST_RUNS", 5000)
    prediction = mapped(np.random.default_rng(0).choice([1, 2], (400, 400), p=[0.8, 0.2]), claims=None)
    regions = tracing.prediction_regions(prediction)
    assert shapely.get_num_coordinates([region.geometry for region in regions]).sum() < 5 * 5000
    share = sum(region.geometry.area for region in regions if region.class_name == "Tumour") / 800**2
    assert share == pytest.approx(0.8, abs=4 * 0.4 / 5000**0.5)  # four standard errors
