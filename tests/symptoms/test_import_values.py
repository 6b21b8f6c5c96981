"""How words, marks and numbers become grades."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from napari_histolex.base.errors import HistolexError
from napari_histolex.symptoms import SymptomTable

ROWS, nan = 60, np.nan


def imported(columns):
    """Each column repeats its values down the table, beside a label that none of them follows."""
    frame = pd.DataFrame({name: np.resize(np.array(values, object), ROWS) for name, values in columns.items()})
    frame = frame.assign(weight=np.arange(ROWS) + 50.5, stage=np.repeat(["I", "II"], ROWS // 2), other=[0, 1] * 30)
    return SymptomTable.from_frame(frame, label="stage")


@pytest.mark.parametrize(
    ("values", "grades", "doubted"),
    [
        (["Yes", "no", " Y ", "N.", "ＹＥＳ"], [1, 0, 1, 0, 1], False),
        ([True, False], [1, 0], False),
        (["none", "Mild", "SEVERE", "NA", "?", "unknown", ""], [0, 1, 3, nan, nan, nan, nan], False),
        (["无", "轻度", "中", "重", "不详"], [0, 1, 2, 3, nan], False),
        (["ja", "nein", "k.A."], [1, 0, nan], False),
        (["S", "N"], [1, 0], False),
        (["O", "N"], [1, 0], False),
        (["", 1, 2, 3, 4], [nan, 0, 1, 2, 3], True),
        (["A", "P"], [0, 1], False),
        (["N", "S", "Y"], [0, 0.5, 1], True),
        (["no", "sometimes", "yes"], [0, 0.5, 1], True),
        (["-", "+", "++", "(+)", "－", "3+", ""], [0, 1, 2, 1, 0, 3, nan], False),
        (["0", "1.0", "2,0", "３", 1.0, None], [0, 1, 2, 3, 1, nan], False),
        (["0", "0,5", "1"], [0, 0.5, 1], False),
        (["0", "I", "Ⅱ度", "grade 3"], [0, 1, 2, 3], False),
        (["1 - none", "2 - mild", "4 (severe)"], [0, 1, 3], False),
        (["√", "×", ""], [1, 0, nan], False),
        (["x", ""], [1, 0], True),
        (["✓", "✓", ""], [1, 1, 0], True),
        (["1", "", ""], [1, 0, 0], True),
        (["yes", "yes", ""], [1, 1, 0], True),
        (["", *["yes"] * 9], [nan, 1], True),
        (["yes", "-"], [1, 0], True),
        (["yes", "no", "-"], [1, 0, nan], True),
        ([1, 2, 3, 4, 5], [0, 1, 2, 3, 4], True),
        ([0, 1, 8, 9], [0, 1, nan, nan], True),
        ([1, 2, 3, 99, -1], [0, 1, 2, nan, nan], True),
        ([1, 2, 3, 4, 5, 7, 9], [0, 1, 2, 3, 4, nan, nan], True),
        ([1, 2, 3, 4, 5, 6, 7, 9], [0, 1, 2, 3, 4, 5, 6, nan], True),
        ([0, 1, ".a", ".m"], [0, 1, nan, nan], False),
        (["NEGATIVA", "POSITIVA"], [0, 1], False),
        (["1 = Yes", "2 = No", "7 = Refused"], [1, 0, nan], False),
        (["0 = no pain", 3, "10 = worst"], [0, 3, 10], False),
        ([-1, 1], [0, 1], False),
        (list(range(11)), list(range(11)), True),
    ],
)
def test_a_column_on_its_own(values, grades, doubted):
    table = imported({"pain": values})
    assert_array_equal(table.data().values["pain"][: len(grades)], grades)
    assert bool(table.columns[0].doubt) == doubted


@pytest.mark.parametrize(
    ("neighbours", "values", "grades"),
    [
        ([0, 1, 2, 3], [1, 2, 3], [1, 2, 3]),
        ([0, 1, 2, 3, 4], [1, 1, 1, 2, 3], [0, 0, 0, 1, 2]),
        ([1, 2, 3, 4, 5], [2, 3, 4], [1, 2, 3]),
        ([1, 2, 3], [0] + [1, 2, 3] * 30, [nan, 0, 1, 2]),
        (["", "", 1, 2, 3], [1, 2, ""], [1, 2, 0]),
        (["", "", 1], [1, 1, ""], [1, 1, 0]),
        (list(range(11)), [0, 1, 2, 9], [0, 1, 2, 9]),
        (["√", "×"], ["×"], [0]),
        ([0, 1], [1, ""], [1, 0]),
    ],
)
def test_neighbours_settle_what_one_column_cannot(neighbours, values, grades):
    table = imported({"pain": values} | dict.fromkeys(["cough", "fever", "itch"], neighbours))
    assert_array_equal(table.data().values["pain"][: len(grades)], grades)


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly disagree, Disagree, Neutral, Agree, Strongly agree",
        "Never, Rarely, Sometimes, Often, Always",
        "Never, Rarely, Occasionally, Frequently, Almost constantly",
        "Never, Rarely, Occasionally, Sometimes, Often",
        "Not at all, Several days, More than half the days, Nearly every day",
        "Not at all, A little, Quite a bit, Very much",
        "Not at all, A little bit, Somewhat, Quite a bit, Very much",
        "Not at all, A little bit, Moderately, Quite a bit, Extremely",
        "None of the time, A little of the time, Some of the time, Most of the time, All of the time",
        "None, Mild, Moderate, Severe, Very severe",
        "Normal, Slight, Mild, Moderate, Severe",
    ],
)
def test_each_worded_scale_has_its_own_order(scale):
    words = scale.split(", ")[::-1]
    assert imported({"pain": words}).data().values["pain"][: len(words)].tolist() == list(range(len(words)))[::-1]


@pytest.mark.parametrize(
    ("neighbours", "values", "coded"),
    [
        ([0, 1], [1, 2], [0, 1]),
        ([0, 1, 2, 3], [1, 2], [0, 1]),
        ([1, 2, ""], [1, 2, "", ""], [0, 1, nan, nan]),
        ([1, 2], [1, 2, 7, 9, -1], [0, 1, nan, nan, nan]),
        ([1, 2], [0] + [1, 2] * 30, [nan, 0, 1]),
        ([1, 2], [1, 1, ""], [0, 0, nan]),
    ],
)
def test_neither_of_two_codes_is_called_present_until_the_user_says(neighbours, values, coded):
    table = imported({"pain": values} | dict.fromkeys(["cough", "fever", "itch"], neighbours))
    assert table.data().unsettled["pain = 2"] == "pain = 1"
    assert_array_equal(table.data().values["pain = 2"][: len(coded)], coded)
    settled = table.with_present(1)
    assert not settled.data().unsettled
    assert_array_equal(settled.data().values["pain"][: len(coded)], 1 - np.array(coded))
    assert settled.with_present().codebook == table.codebook


def test_codes_that_nothing_shows_to_be_grades_are_left_out():
    table = imported({"q7": [1, 2, 3, 4]} | dict.fromkeys(["cough", "fever", "itch"], (0, 1)))
    assert (table.columns[0].role, table.columns[0].reason) == ("left out", "codes with no known order")


@pytest.mark.parametrize(
    ("header", "grades"),
    [
        ("Fever (1=yes, 2=no)", [1, 0]),
        ("Fever yes=1 no=2", [1, 0]),
        ("发热（1有2无）", [1, 0]),
        ("Fever (0=none)", [1, 2]),
        ("Fever (1=none)", [0, 1]),
    ],
)
def test_a_legend_in_the_header_is_followed(header, grades):
    table = imported({header: [1, 2]})
    assert table.data().values[header][:2].tolist() == grades
    assert not table.columns[0].doubt


@pytest.mark.parametrize(("usual", "typo"), [(["yes", "no"], "yse"), ([0, 1], 11), ([0, 1], 7), ([0, 1, 2], "l")])
def test_a_typo_is_missing_and_named(usual, typo):
    data = imported({"pain": [*usual * 3, typo, *usual * 30]}).data()
    row = 3 * len(usual)
    assert data.values.index[data.values["pain"].isna()].tolist() == [row]
    assert any(f"row {row} " in note or f"{typo}: read as missing" in note for note in data.notes)


def test_a_number_outside_the_legend_does_not_undo_it():
    data = imported({"fever (1=yes, 2=no)": [1, 2, 3] + [1, 2] * 30}).data()
    assert_array_equal(data.values.iloc[:3, 0], [1, 0, nan])


def test_a_numbered_question_is_no_legend():
    assert imported({"1. No appetite": [0, 1]}).data().values.iloc[:2, 0].tolist() == [0, 1]


def test_a_lone_high_grade_is_kept_and_named():
    table = imported({"pain": [0, 1, 2] + [0, 1] * 30})
    assert table.data().values["pain"][2] == 2
    assert "row 2 " in table.columns[0].doubt


def test_many_unknown_words_leave_the_column_out_and_say_where():
    table = imported({"pain": ["yes", "no", "at night"]})
    assert table.columns[0].role == "left out"
    assert "row 2, 5, 8" in table.columns[0].doubt
    with pytest.raises(HistolexError, match="'at night' in row 2"):
        table.with_role("pain", "symptom")


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (["12,5", "1,234", "-99"], [12.5, 1.234, nan]),
        (["12.5", "1,234"], [12.5, 1234]),
    ],
)
def test_the_user_can_make_other_columns_symptoms(values, numbers):
    table = imported({"pain": values})
    assert table.columns[0].role == "left out"
    assert_array_equal(table.with_role("pain", "symptom").data().values["pain"][: len(numbers)], numbers)


def test_a_comma_that_could_be_either_is_refused():
    with pytest.raises(HistolexError, match="'1,234' in row 1"):
        imported({"pain": ["12", "1,234"]}).with_role("pain", "symptom")
