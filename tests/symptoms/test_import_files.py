"""A file as people save it gives what a clean one gives, or a message that says where to look."""

import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from napari_histolex.base.errors import HistolexError
from napari_histolex.symptoms import read_symptom_table
from napari_histolex.symptoms.data import MAX_PATIENTS, MAX_SYMPTOMS
from napari_histolex.symptoms.simulate import simulate

COHORT = simulate(n_patients=60, n_symptoms=24)
HEADER, *BODY = COHORT.table.to_csv(index=False).splitlines()
SUMS = ",".join(map(str, COHORT.symptoms.sum()))


def read(tmp_path, lines, encoding="utf-8", label="stage"):
    (tmp_path / "table.csv").write_text("\n".join(lines), encoding)
    return read_symptom_table(tmp_path / "table.csv", label=label)


def assert_is_the_cohort(table):
    data = table.data()
    assert_array_equal(data.values, COHORT.symptoms)
    assert data.labels.tolist() == COHORT.stages.tolist()
    assert data.ids.tolist() == COHORT.table["patient"].tolist()
    assert not any(column.doubt for column in table.columns)


FORMS = {
    "semicolons": [line.replace(",", ";").replace(";1", ";1,0") for line in [HEADER, *BODY]],
    "tabs": [line.replace(",", "\t") for line in [HEADER, *BODY]],
    "title": ["Symptoms by stage, 2024", "", HEADER, *BODY],
    "empty rows": [HEADER, ",,,", *BODY[:9], "", *BODY[9:], ",,"],
    "header again": [HEADER, *BODY[:9], HEADER, *BODY[9:]],
    "totals": [HEADER, *BODY, f"Total,,,{SUMS}", "* 0 = absent"],
    "bare sums": [HEADER, *BODY, f",,,{SUMS}"],
    "units": [HEADER, ",,," + ",".join(["score"] * 24), *BODY],
    "dashes for units": [HEADER, ",,," + ",".join("-" * 24), *BODY],
    "spanning heading": ["patient,sex,stage,Symptoms" + "," * 23, ",,," + HEADER.split(",", 3)[3], *BODY],
    "row numbers": [HEADER, *(f"{row},{line}" for row, line in enumerate(BODY, 1))],
    "trailing separator": [HEADER, *(f"{line}," for line in BODY)],
}


@pytest.mark.parametrize("form", FORMS)
def test_layouts(tmp_path, form):
    assert_is_the_cohort(read(tmp_path, FORMS[form]))


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
def test_chinese_as_excel_saves_it(tmp_path, encoding):
    header = HEADER.replace("patient,sex,stage,V1,", "住院号,性别,临床分期,乏力,")
    table = read(tmp_path, [header, *(line.replace(",M,", ",男,") for line in BODY)], encoding, "临床分期")
    assert_is_the_cohort(table)
    assert [column.name for column in table.columns[:4]] == ["住院号", "性别", "临床分期", "乏力"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["gorączka", "osłabienie", "świąd"]),
        ("cp1251", ["тошнота", "слабость", "кашель"]),
        ("cp1252", ["fièvre", "céphalée", "œdème"]),
        ("cp1252", ["riñón", "náuseas", "vómitos"]),
        ("cp932", ["倦怠感", "発熱", "めまい"]),
        ("cp1254", ["ateş", "öksürük", "ağrı"]),
        ("big5", ["發燒", "咳嗽", "疲勞"]),
    ],
)
def test_the_encoding_is_shown_and_can_be_named(tmp_path, encoding, names):
    guessed = read(tmp_path, [HEADER.replace("V1,V2,V3,", ",".join([*names, ""])), *BODY], encoding)
    assert f"read as {guessed.encoding};" in guessed.data().notes[0]
    table = read_symptom_table(tmp_path / "table.csv", label="stage", encoding=encoding)
    assert (table.encoding, list(table.data().values)[:3]) == (encoding, names)
    with pytest.raises(HistolexError, match="read as latin-1, has no column"):
        read_symptom_table(tmp_path / "table.csv", label="étape", encoding="latin-1")


def test_korean_is_detected(tmp_path):
    rows = [f"P{row},{'환자' if row % 2 else '정상'},{row % 3 % 2},{row % 5 % 2}" for row in range(60)]
    table = read(tmp_path, ["id,진단,기침,발열", *rows], "cp949", "진단")
    assert [column.name for column in table.columns] == ["id", "진단", "기침", "발열"]


def test_rare_characters_in_utf_8_are_not_taken_for_another_encoding(tmp_path):
    table = read(tmp_path, [HEADER.replace("V1,", "Übelkeit,"), *(line.replace("IIB", "噶鄙臂冬") for line in BODY)])
    assert "噶鄙臂冬" in table.data().class_names


def test_rows_keep_their_numbers_in_the_file(tmp_path):
    assert read(tmp_path, FORMS["title"]).data().values.index.tolist() == list(range(4, 64))


def test_duplicate_and_empty_headers_get_their_own_names(tmp_path):
    table = read(tmp_path, [HEADER.replace("V2,V3,", "v1,,"), *BODY])
    assert list(table.data().values)[:3] == ["V1", "v1 (2)", "Unnamed 6"]


def test_the_data_is_found_on_a_later_sheet(tmp_path):
    book = openpyxl.Workbook()
    for name in COHORT.table:
        book.active.append([name, "what it means"])
    sheet = book.create_sheet("Patients")
    for row in [["Ward 3"], [], list(COHORT.table), *COHORT.table.astype({"V1": float, "V2": str}).to_numpy()]:
        sheet.append(list(row))
    book.save(tmp_path / "table.XLSX")
    table = read_symptom_table(tmp_path / "table.XLSX", label="stage")
    assert_is_the_cohort(table)
    assert "'Patients'" in table.data().notes[0]
    assert table.data().values.index[0] == 4


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, *BODY[:3], BODY[3].replace("SIM", "Li, "), *BODY[4:]], "Row 5 .* more cells"),
        ([HEADER, *BODY[:3], f'"{BODY[3]}', *BODY[4:]], "Row 5 .* unclosed quote"),
        ([HEADER], "no patients"),
        ([], "empty"),
        (["stage,a", *["I,1"] * (MAX_PATIENTS + 1)], "10,000 patients"),
        (["stage" + ",a" * 30, *["I" + ",1" * 30] * (2 * MAX_PATIENTS)], "over 10,000 rows"),
        ([",".join(["a"] * 2 * MAX_SYMPTOMS)], "over 2,000 columns"),
    ],
)
def test_faults_are_named(tmp_path, lines, message):
    with pytest.raises(HistolexError, match=message):
        read(tmp_path, lines)


def test_a_damaged_workbook_is_refused(tmp_path):
    path = tmp_path / "table.xlsx"
    pd.DataFrame({"a": [1]}).to_excel(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(HistolexError, match="save it again"):
        read_symptom_table(path)


def test_turkish_capitals_lose_their_dotless_i(tmp_path):
    rows = [f"P{row},{row % 2},{'EVET' if row % 3 else 'HAYIR'}" for row in range(60)]
    assert read(tmp_path, ["id,stage,cough", *rows]).columns[2].coding.grades.items() >= {("evet", 1), ("hayir", 0)}
