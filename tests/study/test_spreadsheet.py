"""Text and workbooks, as spreadsheets save them."""

import codecs
import re
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest

from napari_histolex import HistolexError
from napari_histolex.sheets.spreadsheet import read_sheet, write_sheet

WORDS = {
    "gbk": ["间质", "乏力", "分期", "恶性", "淋巴细胞", "有", "无", "男"],
    "cp1252": ["épithélium", "µm", "não", "Ödem", "°C", "cœur", "übermäßig", "±"],
    "utf-8": ["噶鄙臂冬", "é", "✓", "опухоль"],
    "utf-8-sig": ["a", "男"],
    "utf-16": ["a", "男"],
}


@pytest.mark.parametrize("encoding", WORDS)
@pytest.mark.parametrize("english_rows", [0, 30_000])
def test_a_single_word_survives_in_unicode_or_in_a_named_encoding(tmp_path, encoding, english_rows):
    named = None if encoding.startswith("utf") else encoding
    for word in WORDS[encoding][: 1 if english_rows else None]:
        text = "image\tclass\r\n" + "b.png\tother\r\n" * english_rows + f"a.png\t{word}\r\n"
        (tmp_path / "a.txt").write_bytes(text.encode(encoding))
        sheet = read_sheet(tmp_path / "a.txt", "table", encoding=named)
        assert sheet.iloc[-1].to_dict() == {"image": "a.png", "class": word}
        assert codecs.lookup(sheet.attrs["encoding"]).name == encoding


@pytest.mark.parametrize(
    ("encoding", "cause"), [("latin-99", "no encoding 'latin-99'"), ("hex", "no encoding"), ("ascii", "neither ascii")]
)
def test_a_wrong_encoding_is_named(tmp_path, encoding, cause):
    (tmp_path / "a.csv").write_text("é,b\n1,2", "utf-8-sig")
    assert list(read_sheet(tmp_path / "a.csv", "table", encoding="utf-8")) == ["é", "b"]
    with pytest.raises(HistolexError, match=cause):
        read_sheet(tmp_path / "a.csv", "table", encoding=encoding)


@pytest.mark.parametrize("text", ["+AOk-", "~{ab~}", "\x1b$Bx", "a\x01\x02", "%PDF-", "# coding: cp500 é", "é"])
def test_written_text_that_looks_like_another_encoding_reads_back(tmp_path, text):
    write_sheet(pd.DataFrame({text: [text], "b": ["1"]}), tmp_path / "a.csv")
    assert read_sheet(tmp_path / "a.csv", "table").to_dict("list") == {text: [text], "b": ["1"]}


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    hidden = book.create_sheet("Earlier")
    hidden.sheet_state = "hidden"
    for _ in range(20):
        hidden.append(["id", "old", "old"])
    sheet = book.create_sheet("Patients")
    for row in [[], ["Ward 3"], ["id", "seen", "score"], [7, date(2024, 3, 1), "=1+1"], ["007", True, "#N/A"]]:
        sheet.append([None, *row])
    sheet.merge_cells("B2:D2")
    book.save(tmp_path / "draft.xlsx")
    with zipfile.ZipFile(tmp_path / "draft.xlsx") as draft, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        for name in draft.namelist():
            # Excel saves a formula's value, and some programs state a wrong size.
            content = re.sub(rb"</f><v ?/?>(</v>)?", b"</f><v>2</v>", draft.read(name))
            archive.writestr(name, re.sub(rb'dimension ref="[^"]*"', b'dimension ref="A1"', content))
    return tmp_path / "a.xlsx"


def test_a_workbook_gives_what_its_visible_sheet_shows(workbook):
    sheet = read_sheet(workbook, "table")
    assert sheet.attrs == {}
    assert sheet.to_dict("index") == {
        4: {"id": "7", "seen": "2024-03-01", "score": "2"},
        5: {"id": "007", "seen": "True", "score": "#N/A"},
    }


def test_other_workbooks_ask_for_xlsx(workbook):
    workbook.with_suffix(".ods").write_bytes(workbook.read_bytes())
    old_excel = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504)  # also the start of a workbook with a password
    for suffix in (".xls", ".xlsx"):
        workbook.with_suffix(suffix).write_bytes(old_excel)
    for suffix in (".ods", ".xls", ".xlsx"):
        with pytest.raises(HistolexError, match=r"save it .*xlsx"):
            read_sheet(workbook.with_suffix(suffix), "table")


def test_a_million_empty_rows_are_no_part_of_the_table(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n" + ",\n" * (1 << 20))
    assert read_sheet(tmp_path / "a.csv", "table").to_dict("list") == {"a": ["1"], "b": ["2"]}


def test_written_text_is_no_formula(tmp_path):
    write_sheet(pd.DataFrame({"=name": ["=1+1", "größe"], "n": [-1, 2]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text("utf-8").splitlines()[:2] == ["\ufeff'=name,n", "'=1+1,-1"]


@pytest.mark.parametrize("seed", range(20))
def test_any_text_reads_back(tmp_path, seed):
    rng, scraps = np.random.default_rng(seed), [*'a7 ,;|\t"\n=-@é男\\', "NA", "007"]
    cells = [
        ["".join(rng.choice(scraps, rng.integers(5))).strip() for _ in range(3)] for _ in range(rng.integers(1, 9))
    ]
    table = pd.DataFrame([["a.png", *row] for row in cells], columns=["image", "=a", "b", "c"])
    write_sheet(table, tmp_path / "a.csv")
    assert read_sheet(tmp_path / "a.csv", "table", ["image"]).to_dict("list") == table.to_dict("list")
