"""Whatever is wrong with a file, a reader gives a usable result or a HistolexError."""

import json
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import shapely
import tifffile
from textures import texture

from napari_histolex import HistolexError, TissueModel
from napari_histolex.progress import Progress
from napari_histolex.sheets.spreadsheet import read_sheet
from napari_histolex.study import Mask, Region, read_image, read_regions, read_study, write_regions
from napari_histolex.study.project.folder import ProjectFolder
from napari_histolex.symptoms import Selection, read_symptom_table
from napari_histolex.symptoms.simulate import simulate

FIXTURES = Path(__file__).parent / "fixtures" / "format_1"
SCRAPS = [
    *(bytes([byte]) for byte in b"\0\n\r\t \"',;.-/\\#(09\x81\xff"),
    *(text.encode() for text in ["", "NA", "nan", "1e999", "-1", "99", "²", "٣", "男", "..", "C:/", "a" * 300, "\n\n"]),
]
JSON_VALUES = [None, True, -1, 0, 1e300, float("nan"), 10**400, "", "a", "\ud800", [], {}, [[]], [None], {"a": 1}]
PATIENTS = simulate(n_patients=40, n_symptoms=24).table.iloc[:, :8].assign(pain=["none", "mild", "", "重度"] * 10)


def damaged_bytes(content, rng):
    """A few bytes are dropped, added or replaced, most often near the start, where the headers are."""
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at, scrap = int(len(content) * rng.random() ** 2), SCRAPS[rng.integers(len(SCRAPS))]
        content[at : at + rng.choice([0, len(scrap), len(scrap), 30])] = scrap
    return bytes(content)


def damaged_json(content, rng):
    """One value, at any depth, is dropped or replaced by one of another kind."""
    owner = document = json.loads(content)
    while True:
        key = list(owner if isinstance(owner, dict) else range(len(owner)))[rng.integers(len(owner))]
        if not (isinstance(owner[key], dict | list) and owner[key] and rng.random() < 0.85):
            break
        owner = owner[key]
    owner[key] = JSON_VALUES[rng.integers(len(JSON_VALUES))]
    if rng.random() < 0.1:
        del owner[key]
    return json.dumps(document).encode()


def fuzz(path, read, rounds, damage=damaged_bytes, member=None):
    """Read damaged copies of a file or of a `member` of its archive. Some must be read, and some refused."""
    rng, whole, refused = np.random.default_rng(0), path.read_bytes(), 0
    if member:
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
    for _ in range(rounds):
        if member:
            with zipfile.ZipFile(path, "w") as archive:
                for name, content in members.items():
                    archive.writestr(name, damage(content, rng) if name == member else content)
        else:
            path.write_bytes(damage(whole, rng))
        try:
            read(path)
        except HistolexError:
            refused += 1
    assert 0 < refused < rounds


def test_symptom_tables(tmp_path):
    def read(path):
        assert not (read_symptom_table(path).data().values < 0).any(axis=None)

    PATIENTS.to_csv(tmp_path / "a.csv", index=False)
    fuzz(tmp_path / "a.csv", read, 80)


@pytest.mark.parametrize("member", [None, "xl/worksheets/sheet1.xml", "xl/workbook.xml"])
def test_workbooks(tmp_path, member):
    PATIENTS[:3].to_excel(tmp_path / "a.xlsx", index=False)
    fuzz(tmp_path / "a.xlsx", lambda path: read_sheet(path, "table"), 60, member=member)


def test_joined_summaries(tmp_path):
    PATIENTS.to_csv(tmp_path / "a.csv", index=False)
    table = read_symptom_table(tmp_path / "a.csv")
    PATIENTS[["patient"]].assign(**{"class": ["a", "b"] * 20}).to_csv(tmp_path / "patients.csv", index=False)
    fuzz(tmp_path / "patients.csv", lambda path: table.with_tissue(path).data(), 40)


@pytest.mark.parametrize("name", ["study.csv", "classes.csv"])
def test_projects(tmp_path, name):
    def read(_):
        with closing(ProjectFolder(tmp_path)) as project:
            project.read(Progress())
        read_study(tmp_path)

    PIL.Image.fromarray(np.eye(8, dtype=np.uint8)).save(tmp_path / "a.png")
    write_regions(tmp_path / "a.histolex.geojson", [Region(shapely.box(0, 0, 4, 4), "b")])
    rows = ["image,class,regions,patient,mpp", "a.png,a,a.png,007,0.5", "a.png,,a.histolex.geojson,8,"]
    (tmp_path / "study.csv").write_text("\n".join(rows))
    (tmp_path / "classes.csv").write_text("value,class,color\n1,a,#ff0000\n#00ff00,b,blue")
    (tmp_path / ".histolex.place").write_text("/an/earlier/place")
    fuzz(tmp_path / name, read, 80)


def test_geojson(tmp_path):
    def read(path):
        regions = read_regions(path)
        assert all(region.geometry.is_valid and region.geometry.area > 0 for region in regions)
        write_regions(tmp_path / "again.geojson", regions, regions.classes)
        assert read_regions(tmp_path / "again.geojson") == regions

    ring = shapely.box(0, 0, 9, 9).difference(shapely.box(2, 2, 4, 4))
    write_regions(tmp_path / "a.geojson", [Region(ring, "a"), Region(ring | shapely.box(20, 0, 30, 9), "b")])
    fuzz(tmp_path / "a.geojson", read, 200, damaged_json)


def test_selections(tmp_path):
    (tmp_path / "a.json").write_bytes((FIXTURES / "selection.json").read_bytes())
    fuzz(tmp_path / "a.json", lambda path: Selection.load(path).apply(FIXTURES / "patients.csv"), 80, damaged_json)


@pytest.mark.parametrize("rule", ["pooled", "residual"])
def test_model_records(tmp_path, rule):
    (tmp_path / "a.histolex").write_bytes((FIXTURES / f"{rule}.histolex").read_bytes())
    fuzz(tmp_path / "a.histolex", TissueModel.load, 100, damaged_json, "model.json")


@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, of the damage that it reads past
@pytest.mark.parametrize("read", [lambda path: read_image(path).read(), Mask], ids=["image", "mask"])
def test_tiffs(tmp_path, read):
    tifffile.imwrite(tmp_path / "a.tif", texture("nuclei", (8, 8)), rowsperstrip=4)
    fuzz(tmp_path / "a.tif", read, 150)
