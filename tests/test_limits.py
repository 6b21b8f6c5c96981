"""A small file cannot take all of the memory or time, run code, or write anywhere."""

import io
import json
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pytest

from napari_histolex import HistolexError, TissueModel
from napari_histolex.study import read_regions

SPARE_BYTES, CPU_SECONDS = 400 << 20, 30
CAPPED_READER = f"""
import json, resource, sys, time
from pathlib import Path
from napari_histolex import HistolexError, TissueModel
from napari_histolex.progress import Progress
from napari_histolex.study import read_regions, read_study
from napari_histolex.study.project.folder import ProjectFolder
from napari_histolex.symptoms import Selection, read_symptom_table

readers = dict(
    symptoms=read_symptom_table, study=read_study, regions=read_regions, model=TissueModel.load,
    selection=Selection.load, project=lambda folder: ProjectFolder(folder).read(Progress()),
)
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + {SPARE_BYTES},) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + {CPU_SECONDS},) * 2)
for path in Path(sys.argv[1]).iterdir():
    try:
        readers[path.name.split()[0]](path)
    except HistolexError as error:
        print(json.dumps([path.name, str(error)]), flush=True)
"""


def text(content):
    return lambda path: path.write_text(content())


def zeros(megabytes):
    def write(path):
        path.touch()
        os.truncate(path, megabytes << 20)

    return write


def packed(name, megabytes, compression=zipfile.ZIP_DEFLATED):
    def write(path):
        with zipfile.ZipFile(path, "w", compression, compresslevel=1) as archive, archive.open(name, "w") as file:
            for _ in range(megabytes):
                file.write(b" " * (1 << 20))

    return write


def stray_cell(place):
    def write(path):
        book = openpyxl.Workbook()
        book.active["A1"] = book.active[place] = "a"
        book.save(path)

    return write


def model_of(**changes):
    classes = [{"name": str(index), "color": "red"} for index in range(255)]
    record = {"format": "histolex-model", "version": 1, "classes": classes, "microns_per_pixel": 1, "glass_class": 0}
    return lambda path: zipped(path, {"model.json": changes.get("text") or json.dumps(record | changes)})


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def project_of(study, classes="class\na"):
    def write(path):
        path.mkdir()
        (path / "study.csv").write_text(study())
        (path / "classes.csv").write_text(classes)

    return write


SQUARE = '{"type":"Polygon","coordinates":[[[0,0],[0,9],[9,9],[9,0],[0,0]]]}'
LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(12))
PAST_A_LIMIT = {
    "symptoms large.csv": (zeros(3000), "over 200 MB"),
    "symptoms long.csv": (text(lambda: "a,b\n" + "1,2\n" * 1_000_000), "over 500,000 rows"),
    "symptoms wide.csv": (text(lambda: "a," * 1_000_000), "over 2,000 columns"),
    "symptoms of separators.csv": (text(lambda: "a" + "," * 51_000_000), "over 25,000,000 cells"),
    "symptoms of empty lines.csv": (text(lambda: "a" + "\n" * 3_000_000), "over 500,000 rows"),
    "symptoms packed.xlsx": (packed("xl/sharedStrings.xml", 201), "unpacks to over 200 MB"),
    "symptoms far.xlsx": (stray_cell("XFD1048576"), "over 2,000 columns"),
    "symptoms wide.xlsx": (stray_cell("XFD2"), "over 2,000 columns"),
    "study ragged.csv": (text(lambda: "image" + "," * 100_000 + "\na" * 100_000), "over 25,000,000 cells"),
    "project long": (project_of(lambda: "image" + "\na" * 600_000), "over 500,000 rows"),
    "project of classes": (
        project_of(lambda: "image,class" + "".join(f"\na.png,{index}" for index in range(256))),
        "over 255 classes",
    ),
    "regions large.geojson": (zeros(3000), "over 200 MB"),
    "regions deep.geojson": (text(lambda: "[" * 1_000_000), "nested over 100"),
    "regions of values.geojson": (text(lambda: "[" + "[]," * 8_000_000), "over 15,000,000 values"),
    "regions of objects.geojson": (text(lambda: '"coordinates"' * 500_001), "over 500,000 objects"),
    "regions piled.geojson": (
        text(lambda: f'{{"histolex":{{"classes":[]}},"features":[{",".join([SQUARE] * 10_000)}]}}'),
        "nested over 100",
    ),
    "regions deep.xml": (text(lambda: "<Annotations>" * 100_000 + "</Annotations>" * 100_000), "nested over 100"),
    "regions of tags.xml": (text(lambda: "<Annotations>" + "<a/>" * 2_000_000), "over 2,000,000 XML tags"),
    "regions of attributes.xml": (text(lambda: "<Annotations" + "=" * 8_000_001), "over 8,000,000 XML attributes"),
    "regions of entities.xml": (
        text(lambda: f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><Annotations>&e12;</Annotations>'),
        "never expanded",
    ),
    "model packed": (packed("model.json", 1), "compressed archive"),
    "model of a long record": (packed("model.json", 65, zipfile.ZIP_STORED), "over 64 MB"),
    "model deep": (model_of(text="[" * 1_000_000), "nested too deeply"),
    "model of large arrays": (model_of(settings={"rule": "residual", "n_atoms": 2000, "patch_size": 64}), "over 2 GB"),
    "selection large.json": (zeros(3000), "over 20 MB"),
    "selection deep.json": (text(lambda: "[" * 1_000_000), "nested too deeply"),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    """Each file's message, from one process with little memory and processor time to spare."""
    if sys.platform != "linux":
        pytest.skip("only Linux enforces a cap on memory")
    folder = tmp_path_factory.mktemp("limits")
    for name, (write, _) in PAST_A_LIMIT.items():
        write(folder / name)
    run = subprocess.run([sys.executable, "-c", CAPPED_READER, folder], capture_output=True, text=True, check=False)
    shutil.rmtree(folder)
    assert run.returncode == 0, run.stdout + run.stderr
    return dict(map(json.loads, run.stdout.splitlines()))


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused_at_little_cost(refusals, name):
    assert PAST_A_LIMIT[name][1] in refusals[name]


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_opening_a_model_runs_no_code_and_unpacks_nothing(model, tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    model.save("a.histolex")
    with zipfile.ZipFile("a.histolex") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    zipped("a.histolex", members | {"../unpacked": "a", "unpacked": "a"})
    assert TissueModel.load("a.histolex").record == model.record

    np.save(pickled := io.BytesIO(), np.array([MakesFolder(tmp_path / "ran")]))
    zipped("a.histolex", members | {name: pickled.getvalue() for name in members if name.endswith(".npy")})
    with pytest.raises(HistolexError, match="damaged"):
        TissueModel.load("a.histolex")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.histolex", "inner"]


@pytest.mark.parametrize("declared", ['SYSTEM "{}"', '[<!ENTITY e SYSTEM "{}">]'])
def test_xml_reads_no_other_file(tmp_path, declared):
    (tmp_path / "other").write_text('<!ENTITY e "text">')
    (tmp_path / "a.xml").write_text(f"<!DOCTYPE a {declared.format(tmp_path / 'other')}><Annotations>&e;</Annotations>")
    with pytest.raises(HistolexError, match="never expanded"):
        read_regions(tmp_path / "a.xml")
