"""Exports in other layouts give the patients of the plain table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from napari_histolex.base.errors import HistolexError
from napari_histolex.symptoms import SymptomTable, read_symptom_table
from napari_histolex.symptoms.data import MAX_PATIENTS
from napari_histolex.symptoms.reading.new_patients import NewPatients

NAMES = ["cough", "fever", "pain (chest, back)", "rash", "nausea", "itch"]
SYMPTOMS = pd.DataFrame(np.random.default_rng(0).integers(2, size=(60, 6)), columns=NAMES)
SYMPTOMS.loc[SYMPTOMS.sum(axis=1) == 0, "cough"] = 1
WIDE = pd.DataFrame({"id": [f"P{row}" for row in range(60)], "dx": ["a"] * 30 + ["b"] * 30}).join(SYMPTOMS)
LONG = WIDE.melt(["id", "dx"], var_name="symptom", value_name="present").sample(frac=1, random_state=0)


def ticked(mark):
    return WIDE[["id", "dx"]].assign(Which=[mark.join(np.compress(row, NAMES)) for row in SYMPTOMS.to_numpy()])


LAYOUTS = {
    "long": LONG,
    "long with other headers": LONG.set_axis(["id", "dx", "Beschwerde", "Wert"], axis=1),
    "long with a column for each answer's time": LONG.assign(entered=np.arange(360) + 0.5),
    "long with the label once": LONG.assign(dx=LONG["dx"].mask(LONG.duplicated("id"))),
    "long with a row twice": pd.concat([LONG, LONG[:3]]),
    "only what is present": LONG[LONG["present"] == 1],
    "only the names of what is present": LONG[LONG["present"] == 1].drop(columns="present"),
    "tick boxes": ticked(", "),
    "tick boxes with semicolons": ticked(";"),
    "REDCap's labelled boxes": WIDE[["id", "dx"]].assign(
        **{f"s___{n}": np.where(WIDE[name], name, "") for n, name in enumerate(NAMES)}, s_complete=2, race___1=1
    ),
    "REDCap's repeating forms": pd.concat(
        [WIDE[["id", "dx"]], WIDE.drop(columns="dx").replace({0: "", 1: "x"}).assign(redcap_repeat_instance=1)]
    ),
}


def assert_is_the_plain_table(data):
    assert sorted(data.values) == sorted(NAMES)
    found = data.values.assign(dx=data.labels).set_axis(data.ids).loc[WIDE["id"]]
    assert_array_equal(found[["dx", *NAMES]], WIDE[["dx", *NAMES]])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, tmp_path):
    frame = LAYOUTS[layout]
    frame.to_csv(tmp_path / "a.csv", index=False)
    table = read_symptom_table(tmp_path / "a.csv")
    assert_is_the_plain_table(table.data())
    assert_is_the_plain_table(read_symptom_table(tmp_path / "a.csv", codebook=table.codebook).data())
    for row in (0, 1, 2) if "REDCap" not in layout else ():
        new = NewPatients.read(frame[frame["id"] == f"P{row}"], table.codings, "id")
        assert_array_equal(new.values[NAMES], SYMPTOMS.iloc[[row]])


def test_long_format_with_visits():
    later = LONG.assign(present=1 - LONG["present"])
    data = SymptomTable.from_frame(pd.concat([LONG.assign(visit=1), later.assign(visit=2)])).data()
    assert (data.values.shape, data.groups.nunique()) == ((120, 6), 60)
    assert (data.values.groupby(data.groups).sum() == 1).all(axis=None)
    with pytest.raises(HistolexError, match="Rows 1 and 361 give one patient different answers"):
        SymptomTable.from_frame(pd.concat([LONG, later]))


def test_the_limit_is_on_patients_and_not_on_answers():
    many = pd.concat(LONG.assign(id=LONG["id"] + f"-{copy}") for copy in range(30))
    assert len(many) > MAX_PATIENTS
    assert SymptomTable.from_frame(many).data().values.shape == (1800, 6)


def test_visits_and_names_are_no_other_layout():
    visits = WIDE.assign(id=np.arange(60) // 3, when=["before", "during", "after"] * 20)
    names = [f"{'ABCD'[row % 4]}, {'WXYZV'[row % 5]}" for row in range(60)]
    assert list(SymptomTable.from_frame(visits.assign(doctor=names, size="1,5")).data().values) == NAMES


def test_a_main_complaint_is_no_long_format():
    frame = WIDE[["id", "dx", "cough"]].assign(symptom=["tired", "dizzy", "sore"] * 20)
    frame.loc[1, ["id", "cough"]] = "P0", 1 - frame.loc[0, "cough"]
    for each in (frame, frame.drop(columns="id")):
        assert SymptomTable.from_frame(each).data().values.shape == (60, 1)


def test_a_blank_is_unanswered_where_none_could_be_ticked():
    frame = ticked(", ")
    frame.loc[:3, "Which"] = ["None of the above", "None of the above", "", "cough, my own words"]
    values = SymptomTable.from_frame(frame).data().values
    assert (sorted(values), values.index[:3].tolist(), values.sum(axis=1)[:3].tolist()) == (
        sorted(NAMES),
        [0, 1, 3],
        [0, 0, 1],
    )


def read(tmp_path, headers, frame=WIDE):
    frame = pd.concat([pd.DataFrame(headers, columns=frame.columns), frame])
    frame.to_csv(tmp_path / "a.csv", header=False, index=False)
    return read_symptom_table(tmp_path / "a.csv", label="dx").data()


def test_qualtrics_questions_are_the_names(tmp_path):
    keys = ["ResponseId", "Q1", *(f"Q2_{n}" for n in range(6))]
    questions = ["Response ID", "Dx", *(f"Did you have? - {name}" for name in NAMES)]
    assert_is_the_plain_table(read(tmp_path, [keys, questions, [f'{{"ImportId":"{key}"}}' for key in keys]]))


@pytest.mark.parametrize("days", [("Day 0", "Day 7"), ("0", "7")])
@pytest.mark.parametrize("id_is_above", [True, False])
def test_headings_over_time_points(tmp_path, days, id_is_above):
    upper, lower = (["id", "dx"], ["", ""])[:: 1 if id_is_above else -1]
    data = read(tmp_path, [[*upper, "Cough", "", "Fever", "", "Rash", ""], [*lower, *days * 3]])
    assert list(data.values) == [f"{name} {day}" for name in ("Cough", "Fever", "Rash") for day in days]
    assert_array_equal(data.values, SYMPTOMS)
