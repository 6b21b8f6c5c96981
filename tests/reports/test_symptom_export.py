import io
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import PIL.Image
import pytest

from napari_histolex.base.errors import HistolexError
from napari_histolex.progress import Cancelled, Progress
from napari_histolex.reports import symptom_export
from napari_histolex.reports.cells import as_text, clipboard_text
from napari_histolex.reports.figures import Theme, literal
from napari_histolex.reports.symptom_export import export_analysis
from napari_histolex.reports.symptom_figures import CHART_KEYS, charts, group_chart
from napari_histolex.symptoms import analyse, result_tables
from napari_histolex.symptoms.reading.table import read_symptom_table
from napari_histolex.symptoms.results import table_keys
from napari_histolex.symptoms.simulate import simulate

AWKWARD = ["<script>alert(1)</script>", "=1+1", r"$\nosuch$", "腹胀 𓀀"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    cohort = simulate(n_patients=120, n_symptoms=14, n_rare=2, group_sizes=(3, 2), correlation=(0.85, 0.9))
    path = tmp_path_factory.mktemp("input") / "symptoms.csv"
    names = dict(zip(cohort.groups[0] + cohort.groups[1], AWKWARD, strict=False))
    cohort.table.rename(columns=names).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def table(path):
    return read_symptom_table(path, label="stage")


@pytest.fixture(scope="module")
def analysis(table):
    return analyse(table.data(), n_runs=8)


@pytest.fixture(scope="module")
def report(analysis, table, tmp_path_factory):
    return export_analysis(analysis, table, tmp_path_factory.mktemp("export"))


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(symptom_export, "charts", lambda _: {})


def test_the_export_holds_every_table_and_the_reduced_patients(report, analysis):
    tables = {f"{key}.csv" for key in result_tables(analysis)}
    figures = {f"figure_{key}.{suffix}" for key in CHART_KEYS for suffix in ("svg", "pdf")}
    others = {"reduced.csv", "selection.json", "report.html", "methods.txt"}
    assert {path.name for path in report.parent.iterdir()} == tables | figures | others
    assert (report.parent / "figure_roc.pdf").read_bytes().startswith(b"%PDF")
    drawing = ElementTree.parse(report.parent / "figure_relieff.svg")
    assert {"=1+1", r"$\nosuch$"} <= {text.text for text in drawing.iterfind(".//{*}text")}
    reduced = pd.read_csv(report.parent / "reduced.csv")
    assert reduced.iloc[:, 0].tolist() == analysis.data.ids.tolist()
    assert reduced.iloc[:, 1].tolist() == analysis.data.labels.tolist()
    np.testing.assert_allclose(reduced.iloc[:, 2:], analysis.reduced())
    assert "'=1+1" in pd.read_csv(report.parent / "symptoms.csv")["symptom"].tolist()


def test_the_report_stands_alone_and_keeps_text_as_text(report, analysis):
    page = Page(report)
    assert "script" not in page.tags
    assert all(name in page.text for name in AWKWARD)
    assert all(re.match("#|data:image/png", link) for link in page.links)
    assert page.tags.count("img") == len(charts(analysis))
    assert "seed 0" in page.text


@pytest.mark.usefixtures("no_figures")
def test_a_second_export_leaves_no_stale_table_and_spares_other_files(analysis, table, tmp_path):
    (tmp_path / "test.csv").write_text("mine")
    export_analysis(analysis, table, tmp_path)
    assert (tmp_path / "comparison.csv").exists()
    early = []
    analyse(table.data(), n_runs=8, compare=False, on_result=early.append)
    assert "has not been validated" in Page(export_analysis(early[0], table, tmp_path)).text
    assert not {"comparison.csv", "validation.csv"} & {path.name for path in tmp_path.iterdir()}
    assert (tmp_path / "test.csv").read_text() == "mine"


@pytest.mark.usefixtures("no_figures")
def test_the_input_and_the_users_files_are_never_replaced(analysis, table, path, tmp_path):
    with pytest.raises(HistolexError, match="which is an input"):
        export_analysis(analysis, table, path.parent)
    assert list(path.parent.iterdir()) == [path]
    (tmp_path / "patients.csv").write_text("mine")
    with pytest.raises(HistolexError, match="not from an earlier run"):
        export_analysis(analysis, table, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.usefixtures("no_figures")
def test_an_earlier_result_that_is_now_the_input_is_kept_even_when_joined(analysis, table, tmp_path):
    reduced = export_analysis(analysis, table, tmp_path / "out").with_name("reduced.csv")
    pd.DataFrame({"patient": analysis.data.ids, "class": analysis.data.labels}).to_csv(tmp_path / "p.csv", index=False)
    again = read_symptom_table(reduced, label="stage")
    for source in (again, again.with_tissue(tmp_path / "p.csv")):
        with pytest.raises(HistolexError, match="which is an input"):
            symptom_export.check_folder(reduced.parent, source, analysis.settings)


def test_the_files_are_known_before_the_analysis(analysis, table):
    other = analyse(table.data(), n_runs=2, compare=False, preset="paper", test_share=0.2)
    for each in (analysis, other):
        assert sorted(table_keys(each.settings)) == sorted(result_tables(each))


def test_a_cancelled_export_writes_nothing(analysis, table, tmp_path):
    progress = Progress(lambda *_: progress.cancel())
    with pytest.raises(Cancelled):
        export_analysis(analysis, table, tmp_path, progress=progress)
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("no_figures")
def test_an_out_of_date_validation_says_so(analysis, table, tmp_path):
    assert "Out of date" in Page(export_analysis(analysis.with_theta(0.99), table, tmp_path)).text


def test_a_figure_takes_its_theme_its_size_and_its_group(analysis):
    dark = Theme("#262930", "#f0f1f2")
    first, second = (PIL.Image.open(io.BytesIO(group_chart(analysis, g).png(dark, (400, 220), 2))) for g in (0, 1))
    assert first.size == (800, 440)
    assert first.getpixel((0, 0))[:3] == (0x26, 0x29, 0x30)
    assert first.tobytes() != second.tobytes()


def test_long_names_stay_distinct_in_a_figure():
    left, right = (literal(f"pain in the upper abdomen, {side}") for side in ("left", "right"))
    assert left != right
    assert len(left) <= 24


def test_a_column_of_numbers_has_equally_many_decimals():
    frame = pd.DataFrame({"%": [97.0, 94.6, np.nan], "n": [3.0, 4.0, 5.0]})
    assert as_text(frame).to_numpy().tolist() == [["97.0", "3"], ["94.6", "4"], ["", "5"]]


def test_a_small_p_value_is_not_shown_as_zero():
    assert as_text(pd.DataFrame({"p": [1.23e-12, 0.0456, 1.0]}))["p"].tolist() == ["1.23e-12", "0.0456", "1"]


def test_copied_cells_never_become_formulas():
    frame = pd.DataFrame({"=name": ["a\t=1", " @x", '"=2"'], "r": [-0.5, np.nan, 3.0]})
    assert clipboard_text(frame).splitlines() == ["'=name\tr", "a =1\t-0.5", "'@x\t", '"""=2"""\t3.0']
