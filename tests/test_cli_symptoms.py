import re

import pandas as pd
import pytest
from typer.testing import CliRunner

from napari_histolex.cli import app
from napari_histolex.symptoms import Selection, analysis
from napari_histolex.symptoms.simulate import simulate


@pytest.fixture
def table(tmp_path):
    frame = simulate(n_patients=120, n_symptoms=12, n_rare=1, group_sizes=(2,)).table
    frame.rename(columns={"V1": "[bold]=\x1b[2J"}).assign(age=range(20, 140)).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_from_a_table_to_a_report_and_on_to_new_patients(table, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_histolex.reports.symptom_export.charts", lambda _: {})  # slow, and tested elsewhere
    out = tmp_path / "out"
    result = run(
        "symptoms", table, "--label", "stage", "-o", out, "--no-compare", "--n-runs", 2, "--seed", 3, "--keep", "v5"
    )
    assert result.exit_code == 0, result.output
    assert "Balanced accuracy under nested cross-validation" in result.stdout
    assert {"features.csv", "groups.csv", "validation.csv", "report.html"} <= {path.name for path in out.iterdir()}
    assert Selection.load(out / "selection.json").settings.seed == 3
    assert pd.read_csv(out / "shortlist.csv")["question"][0] == "V5"
    assert pd.read_csv(out / "validation.csv", index_col="feature set")["independent"]["Shortlist"] == "no"

    predicted = run("apply-shortlist", out / "selection.json", table, "-o", tmp_path / "predicted")
    assert "made from these patients" in predicted.stdout
    probabilities = pd.read_csv(tmp_path / "predicted" / "predictions.csv").filter(like="probability")
    assert probabilities.sum(axis=1).tolist() == pytest.approx([1] * 120, abs=1e-3)
    assert (tmp_path / "predicted" / "figure_calibration.svg").exists()
    assert "in the way" in run("apply-shortlist", out / "selection.json", table, "-o", out).stderr

    assert run("apply-selection", out / "selection.json", table, "-o", tmp_path / "new.csv").exit_code == 0
    features = pd.read_csv(tmp_path / "new.csv")
    assert list(features) == ["patient", *pd.read_csv(out / "features.csv")["feature"]]
    assert len(features) == 120
    assert "is an input" in run("apply-selection", out / "selection.json", table, "-o", table).stderr


def test_a_folder_that_would_be_refused_costs_no_analysis(table, tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "analyse", lambda *_, **__: pytest.fail("the analysis was run"))
    (tmp_path / "groups.csv").write_text("mine")
    assert "groups.csv is in the way" in run("symptoms", table, "-o", tmp_path).stderr
    assert "t.csv is a file" in run("symptoms", table, "-o", table).stderr


def test_the_preview_follows_the_options_and_prints_text_as_text(table):
    options = ["--symptom", "AGE", "--leave-out", "V2", "--leave-out", "sex", "--merge", "IA=I", "--merge", "IB=I"]
    printed = run("symptoms", table, "--label", "stage", "--preview", *options).stdout
    for line in (r"age +symptom", r"V2 +left out", r"sex +left out", r"patient +patient id", r"Classes: I \(25\), IIA"):
        assert re.search(line, printed)
    assert "[bold]= [2J" in printed
    assert "Classes: IA" in run("symptoms", table, "--preview", "--keep-substages").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "name one with -o"),
        (["--preview", "--label", "stag"], "such as 'stage'"),
        (["--preview", "--leave-out", "stage"], "with --label"),
        (["--preview", "--symptom", "v2", "--leave-out", "V2"], "both symptom and left out"),
        (["--preview", "--merge", "IA"], "--merge IA=I"),
        (["--preview", "--merge", "IA=I", "--keep-substages"], "contradict"),
        (["--preview", "--theta", "2"], "theta cannot be 2"),
    ],
)
def test_mistakes_get_one_sentence(table, options, message):
    result = run("symptoms", table, *options)
    assert result.exit_code == 1
    assert message in result.stderr


def test_both_commands_take_the_encoding(table, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_histolex.reports.symptom_export.charts", lambda _: {})
    table.write_text(table.read_text().replace("V2,", "發燒,", 1).replace("patient,", "編號,", 1), "big5")
    options = ["--label", "stage", "--patient-id", "編號", "-o", tmp_path / "out", "--no-compare", "--n-runs", 2]
    assert "read as" in run("symptoms", table, *options).stderr
    printed = run("symptoms", table, *options, "--encoding", "big5").stdout
    assert "發燒" in printed
    assert "read as big5" in printed
    new = tmp_path / "new.csv"
    applied = run("apply-selection", tmp_path / "out" / "selection.json", table, "-o", new, "--encoding", "big5")
    assert "read as big5" in applied.stdout
    assert pd.read_csv(new).columns[0] == "編號"
