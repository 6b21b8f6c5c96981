import pandas as pd
import pytest
from typer.testing import CliRunner

from napari_histolex.base.errors import HistolexError
from napari_histolex.cli import app
from napari_histolex.symptoms import Role, SymptomTable
from napari_histolex.symptoms.simulate import simulate

N = 40
CLASSES = ["low", "high"] * (N // 2)


@pytest.fixture
def frame():
    symptoms = pd.DataFrame(simulate(n_patients=N, n_symptoms=6, n_rare=0, group_sizes=(2,)).symptoms)
    return symptoms.assign(**{"patient id": [f"P {i}" for i in range(N)], "severity": [0, 0, 1, 1] * (N // 4)})


@pytest.fixture
def summary(tmp_path):
    def write(ids, classes=CLASSES):
        pd.DataFrame({"patient": ids, "class": classes})[::-1].to_csv(tmp_path / "patients.csv", index=False)
        return tmp_path / "patients.csv"

    return write


def test_the_tissue_class_is_the_label_and_every_unmatched_id_is_listed(frame, summary):
    path = summary([f"p  {i}" for i in range(8, N + 8)], ["", *CLASSES[1:]])
    table = SymptomTable.from_frame(frame, label="severity").with_tissue(path)
    data = table.data()
    assert dict(zip(data.ids, data.labels, strict=True)) == {f"P {i}": CLASSES[i] for i in range(9, N)}
    assert table.join_notes[1:] == [
        f"Only in the symptom table (8): {', '.join(repr(f'P {i}') for i in range(8))}.",
        f"Only in patients.csv (8): {', '.join(repr(f'p  {i}') for i in range(N + 7, N - 1, -1))}.",
        "Without a class in patients.csv (1): 'P 8'.",
    ]
    assert set(table.join_notes) & set(data.notes) == {"32 of 40 patients were found in patients.csv by 'patient id'."}


def test_neither_label_becomes_a_symptom(frame, summary):
    path = summary(frame["patient id"])
    assert "severity" in SymptomTable.from_frame(frame.assign(stage=CLASSES)).data().values
    table = SymptomTable.from_frame(frame, label="severity").with_tissue(path).with_tissue(path)
    assert len(table.columns) == frame.shape[1] + 1
    for each in (table, table.with_role("severity", Role.LABEL)):
        assert not {"severity", "tissue class"} & set(each.data().values)


def test_leading_zeros_are_bridged_unless_two_ids_could_be_meant(frame, summary):
    frame["patient id"] = [*map(str, range(1, N)), "01"]
    table = SymptomTable.from_frame(frame).with_tissue(summary([f"{i:03}" for i in range(1, N + 1)]))
    assert table.data().ids.tolist() == list(map(str, range(2, N)))
    assert "'2' with '002'" in table.join_notes[1]
    assert table.join_notes[2] == "Only in the symptom table (2): '1', '01'."


def test_another_id_column_joins_anew(frame, summary):
    frame["case id"] = frame["patient id"].to_numpy()[::-1]
    table = SymptomTable.from_frame(frame).with_tissue(summary(frame["patient id"]))
    assert table.data().labels.tolist() == CLASSES
    assert table.with_role("case id", Role.PATIENT_ID).data().labels.tolist() == CLASSES[::-1]


@pytest.mark.parametrize(
    ("ids", "message"), [(["P 1"] * N, "several rows for the patient"), (range(N), "No id in the column")]
)
def test_a_summary_that_cannot_be_joined_is_refused(frame, summary, ids, message):
    with pytest.raises(HistolexError, match=message):
        SymptomTable.from_frame(frame).with_tissue(summary(ids))


def test_the_command_joins(frame, summary, tmp_path):
    frame.to_csv(tmp_path / "symptoms.csv", index=False)
    path = summary([*frame["patient id"][:-1], "stranger"])
    words = ["symptoms", str(tmp_path / "symptoms.csv"), "--label", "severity", "--tissue", str(path), "--preview"]
    said = CliRunner().invoke(app, words, catch_exceptions=False).stdout
    assert "39 rows and 6 symptoms" in said
    assert "Only in patients.csv (1): 'stranger'." in said
