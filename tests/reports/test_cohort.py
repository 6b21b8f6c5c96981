import json
import os
import shutil
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import shapely
from textures import glass, halves, texture

from napari_histolex.base.errors import HistolexError
from napari_histolex.progress import Cancelled, Progress
from napari_histolex.reports.cohort import Case, find_cases, predict_cohort
from napari_histolex.reports.cohort.folder import OutputFolder
from napari_histolex.reports.exchange import export_prediction, export_regions
from napari_histolex.reports.export_folder import ExportFolder
from napari_histolex.reports.figures import Theme, render
from napari_histolex.sheets.spreadsheet import write_sheet
from napari_histolex.study import Region, read_image, read_regions, write_regions
from napari_histolex.study.project.images import images_under


def save(pixels, path):
    path.parent.mkdir(exist_ok=True)
    PIL.Image.fromarray(pixels).save(path)
    return path


def names(*inputs):
    return [case.path.name for case in find_cases(inputs)]


@pytest.fixture
def run(model, tmp_path):
    def run(*inputs, model=model, folder="out", **options):
        return predict_cohort(model, find_cases(inputs), tmp_path / folder, **options)

    return run


def test_the_outputs_agree_with_the_prediction(run, model, tmp_path):
    image = save(halves()[0], tmp_path / "a.png")
    cohort = run(image, microns_per_pixel=2)
    row, expected = cohort.images.iloc[0], model.predict(image, microns_per_pixel=2)
    regions = read_regions(cohort.folder / row["geojson"])
    for name, pixels, _, mm2 in expected.areas().itertuples(index=False):
        assert row[f"{name} pixels"] == pixels == sum(r.geometry.area for r in regions if r.class_name == name)
        assert row[f"{name} mm2"] == pytest.approx(mm2)
    assert expected.assumption
    assert row["assumption"].startswith(expected.assumption)


def test_a_rerun_redoes_only_what_has_changed(run, model, study_table, tmp_path):
    first = run(study_table)
    summary = (first.folder / "summary.csv").read_bytes()
    assert (first.reused, run(study_table).reused) == (0, 4)
    (first.folder / first.images["geojson"][0]).unlink()
    (first.folder / first.images["overlay"][1]).write_bytes(b"cut")
    (first.folder / ".histolex-cohort" / first.images["geojson"][2][9:].replace(".geojson", ".json")).write_text("{")
    assert "(1 kept from an earlier run, 3 only measured again)" in run(study_table).headline
    assert (first.folder / "summary.csv").read_bytes() == summary

    save(texture("fibres", seed=9), tmp_path / "0.png")
    changed = run(study_table)
    assert (changed.reused, changed.images["class"][0]) == (3, "fibres")
    assert run(study_table, microns_per_pixel=0.5).reused == 0
    assert run(study_table, microns_per_pixel=0.5, model=replace(model)).reused == 4
    assert run(study_table, microns_per_pixel=0.5, model=model.with_image_rule("proportion", "nuclei", 0.5)).reused == 0


def test_a_rerun_notices_files_of_one_size_and_age_that_were_swapped(run, tmp_path):
    files = [save(texture(name), tmp_path / f"{name}.bmp") for name in ("nuclei", "fibres")]
    for file in files:
        os.utime(file, (1e9, 1e9))
    assert run(*files).images["class"].tolist() == ["nuclei", "fibres"]
    for old, new in pairwise([tmp_path / "spare", *files, tmp_path / "spare"]):
        new.rename(old)
    again = run(*files)
    assert (again.reused, again.images["class"].tolist()) == (0, ["fibres", "nuclei"])


def test_nothing_stale_stays_among_the_results(run, model, study_table, tmp_path):
    whole = run(study_table)
    part = run(tmp_path / "2.png")
    assert part.reused == 1
    assert {f"overlays/{file.name}" for file in (part.folder / "overlays").iterdir()} == set(
        part.images.loc[0, ["overlay", "geojson"]]
    )
    (tmp_path / "1.png").write_text("no image")
    again = run(study_table)
    assert (again.reused, len(again.errors)) == (3, 1)
    assert not (whole.folder / whole.images["overlay"][1]).exists()

    progress = Progress(lambda _, message: message.startswith("Done") and progress.cancel())
    with pytest.raises(Cancelled):
        run(study_table, microns_per_pixel=1, progress=progress)
    assert [file.name for file in whole.folder.rglob("*") if file.suffix in (".csv", ".html", ".png")] == []


@pytest.mark.parametrize("regions", ["a.geojson", "mask.png"])
def test_ignored_tissue_is_not_measured_and_a_change_to_it_is_noticed(run, tmp_path, regions):
    save(halves()[0], tmp_path / "a.png")
    (tmp_path / "classes.csv").write_text("value,class\n1,Ignore")
    (tmp_path / "study.csv").write_text(f"image,regions\na.png,{regions}")
    for width in (128, 64):
        write_regions(tmp_path / "a.geojson", [Region(shapely.box(0, 0, width, 128), "Ignore")])
        save(np.tile(np.arange(256) < width, (128, 1)).astype(np.uint8), tmp_path / "mask.png")
        measured = run(tmp_path / "study.csv").images[["nuclei pixels", "fibres pixels"]]
        assert measured.to_numpy().sum() == 128 * (256 - width)


def test_a_patient_pools_tissue_and_is_never_complete_without_every_image(run, model, tmp_path):
    save(texture("nuclei", (128, 384)), tmp_path / "large.png")
    for name in ("small", "other", "third", "lone"):
        save(texture("fibres"), tmp_path / f"{name}.png")
    save(glass((128, 128)), tmp_path / "glass.png")
    save(np.random.default_rng(0).integers(0, 2, (128, 128, 3), np.uint8) * np.uint8(200), tmp_path / "odd.png")
    rows = "large.png,=A\nsmall.png,=a\nglass.png,=A\nother.png,B\nabsent.png,B\nthird.png,C\nodd.png,C\nlone.png,"
    (tmp_path / "study.csv").write_text(f"image,patient\n{rows}")
    run(tmp_path / "study.csv")
    patients = pd.read_csv(tmp_path / "out" / "patients.csv").astype(object).fillna("")
    assert patients[
        ["patient", "class", "complete", "images", "failed", "unfamiliar", "no tissue"]
    ].values.tolist() == [
        ["'=A", "nuclei", True, 3, 0, 0, 1],
        ["B", "", False, 2, 1, 0, 0],
        ["C", "", False, 2, 0, 1, 0],
    ]
    assert patients["nuclei share"].tolist() == [pytest.approx(0.75, abs=0.03), "", ""]
    looking_for_fibres = model.with_image_rule("proportion", "fibres", 0.5)
    assert run(tmp_path / "study.csv", model=looking_for_fibres).patients["class"][0] == "fibres"


def test_output_names_differ_and_do_not_depend_on_the_other_inputs(run, tmp_path):
    files = [save(texture("nuclei"), tmp_path / name) for name in ("a.png", "a.tif", "sub/A.png")]
    together = run(*files).images["overlay"]
    assert together.str.casefold().is_unique
    assert run(*files[:0:-1], folder="other").images["overlay"].tolist() == together[:0:-1].tolist()


def test_a_scan_takes_no_masks_outputs_or_parts_of_slides(run, tmp_path):
    for name in ("a.png", "masks/a.png", "b.jpg", "slide/preview.jpg", "scan_macro.jpg", ".hidden/c.png"):
        save(texture("nuclei"), tmp_path / name)
    (tmp_path / "slide.mrxs").touch()
    (tmp_path / "scan.vms").write_text("[Virtual Microscope Specimen]\nMacroImage=scan_macro.jpg")
    (tmp_path / "study.csv").write_text("image,regions,patient\na.png,masks/a.png,P1")
    run(tmp_path / "b.jpg")
    assert names(tmp_path, tmp_path / "a.png") == ["a.png", "b.jpg", "scan.vms", "slide.mrxs"]
    assert find_cases([tmp_path])[0].patient == "P1"


def test_a_scan_knows_our_own_pictures_under_any_name(run, model, tmp_path):
    image = read_image(save(texture("nuclei"), tmp_path / "a.png"))
    cohort = run(tmp_path / "a.png")
    (cohort.folder / cohort.images["overlay"][0]).rename(tmp_path / "renamed.png")
    for suffix in ("png", "tif"):
        export_prediction(tmp_path / f"map.{suffix}", model.predict(image), image)
        export_regions(tmp_path / f"regions.{suffix}", [], [], image)
    (tmp_path / "figure.png").write_bytes(render(lambda _: None, Theme(), (20, 20)))
    PIL.Image.fromarray(texture("nuclei")).quantize().save(tmp_path / "palette.tif")
    (tmp_path / "damaged.png").touch()
    assert [path.name for path in images_under(tmp_path)] == names(tmp_path) == ["a.png", "damaged.png", "palette.tif"]


def test_the_files_of_a_dicom_series_are_one_slide(data, tmp_path):
    for name in ("a.dcm", "b.dcm"):
        shutil.copy(data / "slides" / "sm_image.dcm", tmp_path / name)
    (tmp_path / "c.dcm").write_text("damaged")
    assert names(tmp_path) == ["a.dcm", "c.dcm"]


def test_an_image_of_two_patients_is_refused(tmp_path):
    (tmp_path / "study.csv").write_text("image,patient\na.png,P1\na.png,P2")
    with pytest.raises(HistolexError, match="'P1' and 'P2'"):
        find_cases([tmp_path / "study.csv"])


def test_no_input_or_foreign_file_is_replaced(run, study_table, tmp_path):
    (tmp_path / "patients.csv").write_text("mine")
    with pytest.raises(HistolexError, match="is in the way"):
        run(study_table, folder=".")
    assert (tmp_path / "patients.csv").read_text() == "mine"
    folder = run(study_table).folder
    with pytest.raises(HistolexError, match="which is an input"):
        run(folder / "summary.csv")
    with OutputFolder(folder).claimed(), pytest.raises(HistolexError, match="Another run"):
        run(study_table)
    assert (folder / "summary.csv").is_file()


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such file name")
def test_the_report_is_self_contained_and_keeps_text_as_text(model, tmp_path):
    image = save(texture("nuclei"), tmp_path / '<i>"#.png')
    cohort = predict_cohort(model, [Case(image, "<b>P"), Case(tmp_path / "<u>.png")], tmp_path / "out")
    page = cohort.report.read_text("utf-8")
    assert page.count("<img") == page.count('<img src="data:image/jpeg') == 1
    assert all(f"<{tag}>" not in page and f"&lt;{tag}&gt;" in page for tag in "ibu")
    assert f'href="{cohort.images["overlay"][0]}"' in page
    assert json.loads((cohort.folder / cohort.images["geojson"][0]).read_text())["features"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_private_results_stay_private_when_they_are_replaced(run, study_table, tmp_path):
    def write():
        run(study_table)
        ExportFolder(tmp_path / "export", "selection").write("", {"a.csv": partial(write_sheet, pd.DataFrame([1]))})

    write()
    files = [tmp_path / name for name in ("out/patients.csv", "out/report.html", "export/a.csv", "export/report.html")]
    for file in files:
        file.chmod(0o600)
    write()
    assert [(file.stat().st_mode & 0o777, file.stat().st_size > 0) for file in files] == [(0o600, True)] * 4
