"""Roles, classes, and the rows that are set aside or kept together."""

import numpy as np
import pandas as pd
import pytest

from napari_histolex.base.errors import HistolexError
from napari_histolex.symptoms import SymptomTable, read_symptom_table, sample_table
from napari_histolex.symptoms.simulate import simulate


@pytest.fixture
def frame():
    return simulate(n_patients=120, n_symptoms=30).table


def roles(table):
    return {column.name: column.role for column in table.columns}


def test_the_sample_is_marked_and_has_the_papers_shape():
    data = sample_table().data()
    assert data.simulated
    assert data.values.shape == (407, 57)
    assert data.labels.value_counts(sort=False).to_dict() == {"I": 82, "II": 195, "III": 130}
    assert data.substages.nunique() == 6


@pytest.mark.parametrize(
    ("header", "role"),
    [
        *[
            (name, "left out")
            for name in (
                "Intubated",
                "Antibiotics",
                "ICU admission",
                "Blood type",
                "race___1",
                "form_complete",
                "Death",
                "treatmentArm",
                "Hb (g/dL)",
                "Total score",
                "Notes",
            )
        ],
        *[(name, "symptom") for name in ("Weight loss", "Sex drive", "Cough in the last 7 days", "Thoughts of death")],
        *[
            (name, "symptom")
            for name in (
                "Performance status",
                "Nausea after chemotherapy",
                "Pain at injection site",
                "Fever on admission",
                "Age spots",
            )
        ],
    ],
)
def test_headers_tell_what_values_cannot(frame, header, role):
    column = SymptomTable.from_frame(frame.assign(**{header: np.arange(120) % 4})).columns[-1]
    assert (column.role, bool(column.doubt)) == (role, role == "left out")


def test_a_column_that_restates_the_label_is_left_out(frame):
    stage = frame["stage"].str.count("I")
    table = SymptomTable.from_frame(frame.assign(late=stage > 2, code=stage))
    assert [column.reason for column in table.columns[-2:]] == ["restates the label"] * 2
    assert "restates the label" in table.with_role("late", "symptom").columns[-2].doubt


def test_a_single_role_moves_and_the_original_is_unchanged(frame):
    table = SymptomTable.from_frame(frame, label="STAGE")
    other = table.with_role("V1", "label")
    assert (roles(other)["stage"], roles(other)["V1"], other.stage_merge) == ("left out", "label", {})
    assert roles(table)["stage"] == "label"
    assert roles(other.with_role("stage", "label")) == roles(table)


@pytest.mark.parametrize(
    ("name", "role", "message"),
    [
        ("patient", "label", "120 different"),
        ("patient", "sex", "cannot be the sex"),
        ("sex", "patient id", "cannot be the patient id"),
        ("stag", "label", "such as 'stage'"),
        ("sex", "gender", "no role"),
    ],
)
def test_a_column_that_cannot_serve_is_refused(frame, name, role, message):
    with pytest.raises(HistolexError, match=message):
        SymptomTable.from_frame(frame).with_role(name, role)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.rename(columns={"stage": "x"}), "No column is the label"),
        (lambda frame: frame.iloc[:, :3], "No column is a symptom"),
        (lambda frame: frame[:8], "two classes of at least 5"),
        (lambda frame: frame[:0], "no patients"),
    ],
)
def test_a_table_that_cannot_be_analysed_says_why(frame, change, message):
    with pytest.raises(HistolexError, match=message):
        SymptomTable.from_frame(change(frame)).data()


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["IA", "ib", "Stage IIa", "ⅡB", "IV"], ["I", "Stage II", "IV"]),
        (["Ⅰa期", "Ⅰb期", "Ⅱ期"], ["I期", "II期"]),
        (["T1a", "T1b", "T2"], ["T1", "T2"]),
        (["IIA", "IIB"], ["IIA", "IIB"]),
        (["A", "B.", "C", "a."], ["A", "B", "C"]),
        ([1.0, "1", 2, 10], ["1", "2", "10"]),
        ([1, 2, 99], ["1", "2"]),
        ([-1, 1], ["-1", "1"]),
        (["severe", "none", "mild", "NA"], ["none", "mild", "severe"]),
        (["CR", "NR", "PR"], ["CR", "NR", "PR"]),
        (["+", "-"], ["+", "-"]),
    ],
)
def test_classes_are_unified_ordered_and_merged(frame, labels, classes):
    table = SymptomTable.from_frame(frame.assign(stage=labels * (120 // len(labels))))
    assert table.data().class_names == classes


def test_merging_can_be_turned_off_or_spelt_out(frame):
    table = SymptomTable.from_frame(frame)
    assert table.with_merge_stages(False).data().class_names == ["IA", "IB", "IIA", "IIB", "IIIA", "IIIB"]
    assert table.with_stage_merge({"ia": "I", "IB": "i"}).data().class_names == ["I", "IIA", "IIB", "IIIA", "IIIB"]
    with pytest.raises(HistolexError, match="no class 'IC'"):
        table.with_stage_merge({"IC": "I"})


def test_rows_that_cannot_be_used_are_set_aside_and_counted(frame):
    frame = frame.astype(object)
    frame.loc[[3, 4], "stage"], frame.loc[7, "stage"], frame.iloc[9, 3:] = None, "IV", "NA"
    data = SymptomTable.from_frame(frame).data()
    assert frame.index.difference(data.values.index).tolist() == [3, 4, 7, 9]
    notes = " ".join(data.notes)
    assert "2 rows were set aside for having no label: row 3, 4" in notes
    assert "'IV' has under 5" in notes
    assert "no recorded symptom: row 9" in notes


@pytest.mark.parametrize(
    ("file", "label", "symptoms", "rows", "groups"),
    [
        ("dermatology.csv", "Classification", range(33), 366, 366),
        ("diabetes_data_upload.csv", "class", range(2, 16), 520, 251),
        ("HCV-Egy-Data.csv", "Baselinehistological staging", range(3, 10), 1385, 1385),
        ("cirrhosis.csv", "Stage", range(6, 10), 412, 412),
        ("hcc-data.txt", "1_survives_0_dies", [*range(1, 23), 26, 27, 28, 43], 165, 165),
    ],
)
def test_public_tables_need_only_the_label(data, file, label, symptoms, rows, groups):
    table = read_symptom_table(data / "tables" / file, label=label)
    found = table.data()
    assert [index for index, column in enumerate(table.columns) if column.role == "symptom"] == list(symptoms)
    assert (len(found.values), found.groups.nunique()) == (rows, groups)
    assert (found.values.min() == 0).all()
    assert (found.sex is None) == (file == "dermatology.csv")
    assert isinstance(found.labels.dtype, pd.CategoricalDtype)
