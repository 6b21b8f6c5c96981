"""Text and workbooks, as spreadsheets save them."""

import codecs
import re
import struct
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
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


def test_files_that_are_not_what_their_names_say_ask_for_xlsx(workbook):
    workbook.with_suffix(".ods").write_bytes(workbook.read_bytes())
    old_excel = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504)  # also the start of a workbook with a password
    for suffix in (".xls", ".xlsx", ".sav", ".dta"):
        workbook.with_suffix(suffix).write_bytes(old_excel)
    for suffix in (".ods", ".xls", ".xlsx", ".sav", ".dta"):
        with pytest.raises(HistolexError, match=r"save it .*xlsx"):
            read_sheet(workbook.with_suffix(suffix), "table")


def test_a_merged_cell_holds_for_all_that_it_covers_and_a_stray_cell_for_nothing(tmp_path):
    book = openpyxl.Workbook()
    for row in [["id", "a", "b", *range(97)], ["P1", 0, 1], [None, "NA"], ["P2", 1, 1], ["A footnote"]]:
        book.active.append(row)
    for cells in ("A2:A3", "B3:C3", "A5:C5"):
        book.active.merge_cells(cells)
    book.active["B1000000"] = "x"
    book.save(tmp_path / "a.xlsx")
    sheet = read_sheet(tmp_path / "a.xlsx", "table")  # its rectangle is four times the limit on cells
    assert sheet.iloc[:, :3].agg("|".join, axis=1).to_dict() == {
        2: "P1|0|1",
        3: "P1|NA|NA",
        4: "P2|1|1",
        5: "A footnote||",
    }
    assert sheet.attrs == {"strays": [1_000_000]}


def test_opendocument(tmp_path):
    spaces = " ".join(
        f'xmlns:{key[0] + key[-1]}="urn:oasis:names:tc:opendocument:xmlns:{key}:1.0"'
        for key in ("office", "style", "table", "text")
    )

    def cell(text="", more=""):
        return f"<te:table-cell {more}><tt:p>{text}</tt:p></te:table-cell>"

    def row(*cells, times=1):
        return f'<te:table-row te:number-rows-repeated="{times}">{"".join(cells)}</te:table-row>'

    rows = [
        row(cell("id"), cell("a<tt:s/>b"), cell("c"), cell(more='te:number-columns-repeated="16000"')),
        row(
            cell("P1", 'te:number-rows-spanned="2"'),
            cell("1,50", 'oe:value-type="float" oe:value="1.5" te:number-columns-repeated="2"'),
        ),
        row(
            "<te:covered-table-cell/>",
            cell("WAHR", 'oe:value-type="boolean" oe:boolean-value="true"'),
            cell("1.3.24", 'oe:value-type="date" oe:date-value="2024-03-01"'),
        ),
        row(cell(), times=999_996),
        row(cell("x")),
    ]
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr(
            "content.xml",
            f'<oe:document-content {spaces}><se:style se:name="h"><se:table-properties te:display="false"/></se:style>'
            f'<te:table te:name="Old" te:style-name="h">{row(cell("old"), cell("older"), times=50)}</te:table>'
            f'<te:table te:name="New">{"".join(rows)}</te:table></oe:document-content>',
        )
    sheet = read_sheet(tmp_path / "a.ods", "table")
    assert sheet.to_dict("list") == {"id": ["P1", "P1"], "a b": ["1.5", "True"], "c": ["1.5", "2024-03-01"]}
    assert sheet.attrs == {"strays": [1_000_000]}


def test_old_excel(tmp_path):
    def record(kind, content=b""):
        return struct.pack("<HH", kind, len(content)) + content

    def start(kind):
        return record(0x809, struct.pack("<HH12x", 0x600, kind))

    def contents(at):
        return start(5) + record(0x85, struct.pack("<IHBB", at, 0, 1, 0) + b"A") + record(0xA)

    cells = [record(0x204, struct.pack("<4HB", 0, at, 0, 1, 0) + name) for at, name in enumerate([b"a", b"b"])]
    cells += [record(0x203, struct.pack("<3Hd", *at, 0, value)) for *at, value in [(1, 0, 7), (1, 1, 0.5), (2, 1, 2)]]
    merged = record(0xE5, struct.pack("<5H", 1, 1, 2, 0, 0))
    stream = (contents(len(contents(0))) + start(0x10) + b"".join(cells) + merged + record(0xA)).ljust(4096, b"\0")

    def entry(name, kind, child, sector, size):
        title = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3i36xiQ", title, len(title), kind, 1, -1, -1, child, sector, size)

    # A compound file: its header, one sector of links, one of entries, and eight of the workbook.
    header = struct.pack("<16x5H6x9i", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, -2, 0, -2, 0) + bytes(4)
    links = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    entries = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    sectors = [(bytes.fromhex("d0cf11e0a1b11ae1") + header, b"\xff"), (links, b"\xff"), (entries, b"\0")]
    (tmp_path / "a.xls").write_bytes(b"".join(part.ljust(512, fill) for part, fill in sectors) + stream)
    assert read_sheet(tmp_path / "a.xls", "table").to_dict("list") == {"a": ["7", "7"], "b": ["0.5", "2"]}


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
def test_value_labels_and_declared_missing_values(tmp_path, suffix):
    spss = suffix == ".sav"
    frame = pd.DataFrame({"q1": [2, 1, 5 if spss else "a", 1], "q2": [0, 4, 10, 4]})
    (pyreadstat.write_sav if spss else pyreadstat.write_dta)(
        frame,
        tmp_path / f"a{suffix}",
        column_labels=["Fièvre", None],
        variable_value_labels={"q1": {2: "Non", 1: "Oui"}, "q2": {0: "none", 10: "worst"}},
        **({"missing_ranges": {"q1": [5]}} if spss else {"missing_user_values": {"q1": ["a"]}}),
    )
    sheet = read_sheet(tmp_path / f"a{suffix}", "table")
    assert sheet.to_dict("list") == {"q1": ["Non", "Oui", "NA", "Oui"], "q2": ["0 = none", "4", "10 = worst", "4"]}
    assert sheet.attrs == {"titles": {"q1": "Fièvre"}, "orders": {"q1": ["Oui", "Non"]}}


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
