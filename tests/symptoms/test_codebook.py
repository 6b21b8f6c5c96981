"""What the user says of a column is followed, kept in a file, and carried to new patients."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

from napari_histolex.base.errors import HistolexError
from napari_histolex.cli import app
from napari_histolex.symptoms import Codebook, Entry, SymptomTable, read_symptom_table
from napari_histolex.symptoms.reading.new_patients import NewPatients

nan = np.nan
COLUMNS = {
    "cough": [1, 2, 2, 9],
    "rash": ["x", "", ""],
    "oedema": ["N", "S", "Y", "N", "N"],
    "colour": ["pale", "pale", "red"],
    "tongue": ['"dry"; cracked', "a=1", "=moist", "?", "=moist"],
    "sleep": ["never", "often", "sometimes", "", "often"],
    "pain": [0, 1, 2, 5, 0, 0],
    "age": [*range(20, 49), 999],
    "sex": ["M", "f", "F", "male", "F"],
    "site": ["a", "a", "b", "c"],
    "z": [-1.5, -0.25, -1, 2.5, 0.1, 0.2],
}


@pytest.fixture(scope="module")
def frame():
    frame = pd.DataFrame({name: np.resize(np.array(values, object), 60) for name, values in COLUMNS.items()})
    return frame.assign(stage=np.repeat(["late", "early", "99", "early"], [25, 25, 5, 5]), id=range(101, 161))


@pytest.fixture(scope="module")
def table(frame):
    table = SymptomTable.from_frame(frame).with_roles({"colour": "symptom", "site": "covariate", "z": "covariate"})
    table = table.with_columns("tongue", values=["=moist", "a=1", '"dry"; cracked'], name="Dry tongue")
    return table.with_columns("pain", missing=[5]).with_columns("stage", values="late; early")


def test_names_orders_and_missing_codes_are_followed(table):
    data = table.data()
    assert_array_equal(data.values["Dry tongue"][:4], [2, 1, 0, nan])
    assert_array_equal(data.values["pain"][:4], [0, 1, 2, nan])
    assert data.class_names == ["late", "early"]
    assert data.unsettled == {"cough = 2": "cough = 1", "colour = red": "colour = pale"}
    assert list(table.with_present("1", "RED").data().values)[:4] == ["cough", "rash", "oedema", "colour"]
    assert table.with_columns("stage", values="late; 99; early").data().class_names == ["late", "99", "early"]
    assert table.with_columns("cough", values=[2, 1, 9]).data().values["cough"][:4].tolist() == [1, 0, 0, 2]
    assert table.with_columns("pain", missing="").data().values["pain"][3] == 5


def test_covariates_are_numbers(table):
    covariates = table.data().covariates
    assert list(covariates) == ["age", "sex = M", "site = b", "site = c", "z"]
    assert_array_equal(covariates.iloc[[0, 2, 29]], [[20, 1, 0, 0, -1.5], [22, 0, 1, 0, -1], [nan, 0, 0, 0, 0.2]])


def test_a_saved_codebook_gives_the_same_data(frame, table, tmp_path):
    frame.to_csv(tmp_path / "a.csv", index=False)
    for each in (table, table.with_present(1)):
        each.codebook.save(tmp_path / "codebook.csv")
        again = read_symptom_table(tmp_path / "a.csv", codebook=tmp_path / "codebook.csv")
        assert again.codebook == each.codebook
        assert_array_equal(again.data().covariates, each.data().covariates)
        assert_array_equal(again.data().values, each.data().values)
    with pytest.raises(HistolexError, match="is not a codebook"):
        table.codebook.save(tmp_path / "a.csv")


def test_one_new_patient_is_coded_the_same_way(frame, table):
    data = table.data()
    for row in range(5):
        new = NewPatients.read(frame[row : row + 1], table.codings, table.id_column)
        assert_array_equal(new.values[[*data.values, *data.covariates]], data.values.join(data.covariates).iloc[[row]])
    with pytest.raises(HistolexError, match="'yes' in row 0"):
        NewPatients.read(frame[:1].assign(cough="yes"), table.codings, None)


def test_the_command_saves_and_follows_a_codebook(frame, tmp_path):
    def run(*words):
        return CliRunner().invoke(app, ["symptoms", *map(str, [tmp_path / "a.csv", *words])]).output

    frame.to_csv(tmp_path / "a.csv", index=False)
    assert "--present with one of 1, 2" in run("--preview")
    run("--present", 1, "--covariate", "z", "--save-codebook", tmp_path / "book.csv")
    book = Codebook.read(tmp_path / "book.csv")
    assert (book["cough"], book["z"].role) == (Entry("symptom", "", "2; 1", "9"), "covariate")
    assert "2 → 0, 1 → 1" in run("--codebook", tmp_path / "book.csv", "--preview")
    assert "choose from '1', '2'" in run("--present", 3, "--preview")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["header,role", "cough,symptom"], "needs the headers"),
        (["column,role", "cough,sign"], "Row 2 .* no role 'sign'"),
        (["column,role", "cough,symptom", "Cough,left out"], "Row 3 .* comes twice"),
        (["column,role", "couhg,symptom"], "such as 'cough'"),
        (["column,role", "cough,label", "stage,label"], "give it to one"),
        (["column,values", "cough,1=1; 2"], "only some values have a grade"),
        (["column,values", "cough,1; 1.0"], "comes twice"),
        (["column,values", "cough,1=?; 2=0"], "exactly two"),
        (["column,values", "cough,1=-1; 2=0"], "negative"),
        (["column,values,missing", "cough,1; 2,2"], "both a value and a code"),
        (["column,values", "oedema,N; Y"], "'S' in row 1"),
        (["column,name", "rash,oedema"], "2 columns are named 'oedema'"),
        (["column,role", "tongue,left out", "id,covariate", "rash,covariate"], "cannot be a covariate"),
    ],
)
def test_a_faulty_codebook_is_refused(frame, tmp_path, lines, message):
    (tmp_path / "book.csv").write_text("\n".join(lines))
    with pytest.raises(HistolexError, match=message):
        SymptomTable.from_frame(frame).with_codebook(tmp_path / "book.csv")


def test_value_labels_give_the_order_and_variable_labels_the_names(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"dx": [1, 2] * 30, "q1": [1, 2, 8] * 20, "q2": [1, 2, 3, 1, 1] * 12, "q3": [1, 2, 3] * 20}),
        tmp_path / "a.sav",
        column_labels=[None, "Cough", "Breathless", "Eyes"],
        variable_value_labels={
            "dx": {1: "well", 2: "ill"},
            "q1": {1: "Yes", 2: "No", 8: "Refused"},
            "q2": {1: "Never", 2: "On stairs", 3: "At rest"},
            "q3": {1: "blue", 2: "green", 3: "brown"},
        },
    )
    data = read_symptom_table(tmp_path / "a.sav").data()
    assert (list(data.values), data.class_names) == (["Cough", "Breathless"], ["well", "ill"])
    assert_array_equal(data.values[:3], [[1, 0], [0, 1], [nan, 2]])


@pytest.mark.parametrize("with_id", [True, False])
def test_no_exported_file_has_a_value_of_a_column_that_is_left_out(tmp_path, monkeypatch, with_id):
    monkeypatch.setattr("napari_histolex.reports.symptom_export._VECTOR_FORMATS", ["svg"])  # a PDF's text is packed
    rng, patients = np.random.default_rng(0), np.arange(60) // 2
    frame = pd.DataFrame(rng.integers(2, size=(60, 4)), columns=list("abcd")).astype(object)
    frame = frame.assign(
        stage=["I"] * 31 + ["II"] * 29,
        name=[f"Secret {patient}, Ann" for patient in patients],
        born=[f"1951-03-{patient + 1:02}" for patient in patients],
        phone=5557000 + patients,
        remark=["no"] * 50 + ["secret call"] * 10,
        doctors=[", ".join(rng.choice(["Secret A", "Secret B", "Secret C"], 1 + n % 3, False)) for n in range(60)],
        ward=["secret"] * 60,
        **({"patient id": [f"hidden{patient}" for patient in patients]} if with_id else {}),
    )
    frame.to_csv(tmp_path / "later.csv", index=False)
    frame.loc[7, "a"] = "secret wife says"
    frame.to_csv(tmp_path / "a.csv", index=False)
    out, table = tmp_path / "out", tmp_path / "a.csv"
    options = ["--leave-out", "doctors", "--no-compare", "--n-runs", 2, "--save-codebook", tmp_path / "book.csv"]
    for words in (
        ["symptoms", table, "-o", out, *options],
        ["apply-selection", out / "selection.json", tmp_path / "later.csv", "-o", tmp_path / "new.csv"],
    ):
        assert CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).exit_code == 0
    files = [file for file in tmp_path.rglob("*") if file.is_file() and file.name not in ("a.csv", "later.csv")]
    assert {"report.html", "selection.json", "book.csv", "new.csv"} < {file.name for file in files}
    for file in files:
        content = file.read_bytes().lower()
        assert not [value for value in (b"secret", b"1951-03", b"\n55570", b">55570", b",55570") if value in content]
        assert b"hidden1" not in content or content.count(b"hidden29") == 2, file  # a row for each patient
    assert b"hidden1" not in (out / "report.html").read_bytes()
