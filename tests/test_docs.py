"""The manual's examples run, its links lead somewhere, and its reference is whole."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

import PIL.Image
import pytest
import typer
from markdown_it import MarkdownIt
from textures import texture
from typer.testing import CliRunner

from napari_histolex import TissueModel, sparse, study, symptoms, tissue
from napari_histolex.cli import app
from napari_histolex.symptoms import Selection, SymptomSettings, analyse, read_symptom_table
from napari_histolex.symptoms.simulate import simulate
from napari_histolex.tissue import MeasureSettings, Settings

ROOT = Path(__file__).parents[1]
PAGES = {
    page: MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
COMMANDS = typer.main.get_command(app).commands
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")


def examples(page):
    return [token for token in PAGES[page] if token.type == "fence" and token.info in ("", "sh", "python")]


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """Every file that an example takes for granted."""
    folder = tmp_path_factory.mktemp("examples")
    for name in ("images", "results"):
        (folder / name).mkdir()
    patients = simulate(n_patients=36, n_symptoms=5, n_rare=0, group_sizes=(2,)).table
    rows = []
    for index, patient in enumerate(patients["patient"][:16]):
        kind = ["nuclei", "fibres"][index % 2]
        PIL.Image.fromarray(texture(kind, (48, 48), index)).save(folder / "images" / f"{index}.png")
        rows.append(f"images/{index}.png,{kind},{patient}")
    for name, part in (("study.csv", rows[:14]), ("new.csv", rows[14:])):
        (folder / name).write_text("\n".join(["image,class,patient", *part]))
    shutil.copy(folder / "images" / "15.png", folder / "image.png")
    TissueModel.train(folder / "study.csv").save(folder / "model.histolex")
    patients.to_excel(folder / "patients.xlsx", index=False)
    for name in ("symptoms.csv", "new_patients.csv"):
        patients.to_csv(folder / name, index=False)
    table = read_symptom_table(folder / "symptoms.csv", label="stage")
    Selection.of(analyse(table.data(), compare=False, n_runs=2), table).save(folder / "results" / "selection.json")
    return folder


def run_line(line):
    match shlex.split(line, comments=True):
        case ["histolex", name, *words] if name == "demo" or "--scheduler" in words:  # need a window or a cluster
            COMMANDS[name].make_context(name, words)
        case ["histolex", *words]:
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert result.exit_code == 0, (line, result.output)
        case words:
            for script in filter(re.compile("(scripts|benchmarks)/").match, words):
                assert (ROOT / script).is_file(), line


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "work"))
    # Figures and full dictionaries are slow, and tested elsewhere.
    monkeypatch.setattr("napari_histolex.reports.symptom_export.charts", lambda _: {})
    monkeypatch.setattr("napari_histolex.reports.tissue_export.render", lambda *_: b"")
    monkeypatch.setattr(TissueModel, "train", partial(TissueModel.train, n_patches=100, n_atoms=4, max_iter=1))
    names = {}
    for example in examples(page):
        if example.info == "python":
            exec(compile("\n" * (example.map[0] + 1) + example.content, page, "exec"), names)
        else:
            for line in example.content.splitlines():
                run_line(line)


def anchors(page):
    tokens = PAGES[page]
    titles = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and anchor of each link or picture that stays within the project."""
    for token in (child for parent in PAGES[page] for child in parent.children or ()):
        if (target := token.attrs.get("href") or token.attrs.get("src")) and not (url := urlsplit(target)).scheme:
            yield (page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for file, anchor in links(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors(file), (file, anchor)


def test_a_link_leads_to_every_page():
    assert set(PAGES) - {file for page in PAGES for file, _ in links(page) if file != page} <= {ROOT / "README.md"}


def test_the_reference_has_every_command_and_option():
    settings = {*Settings.model_fields, *MeasureSettings.model_fields, *SymptomSettings.model_fields}
    for name, command in COMMANDS.items():
        assert f"`histolex {name}" in REFERENCE
        section = REFERENCE.partition(f"### `histolex {name}")[2].partition("\n#")[0]
        for option in command.params:
            if option.param_type_name == "option" and option.name not in settings:
                assert any(re.search(rf"{flag}(?![\w-])", section) for flag in option.opts), (name, option.opts)


@pytest.mark.parametrize("package", [sparse, study, symptoms, tissue], ids=lambda package: package.__name__)
def test_the_reference_has_every_public_name(package):
    code = " ".join(re.findall(r"`(.+?)`", REFERENCE))
    assert set(package.__all__) <= set(re.findall(r"\w+", code))


@pytest.mark.parametrize(
    ("title", "settings"), [("Tissue", Settings), ("Measuring", MeasureSettings), ("Symptom", SymptomSettings)]
)
def test_the_reference_has_every_setting_with_its_default(title, settings):
    section = REFERENCE.partition(f"## {title} settings")[2].partition("\n#")[0]
    defaults = dict(re.findall(r"^\| `(\w+)` \| `?(.*?)`? \|", section, re.MULTILINE))
    assert set(defaults) == set(settings.model_fields)
    for name, field in settings.model_fields.items():
        if field.default not in (None, []):
            assert defaults[name] == (f"{field.default:g}" if type(field.default) is float else str(field.default))
