"""Files of format 1, made from generated data, open whole and give what they gave when they were saved.

They stand for the files that users keep, so a change that fails here needs a new format number, not new fixtures.
"""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from napari_histolex import TissueModel
from napari_histolex.progress import Progress
from napari_histolex.study import TissueClass, read_study
from napari_histolex.study.project.folder import ProjectFolder
from napari_histolex.symptoms import Selection

FIXTURES = Path(__file__).parent / "fixtures" / "format_1"


@pytest.mark.parametrize("rule", ["pooled", "residual"])
def test_a_model(rule):
    model = TissueModel.load(FIXTURES / f"{rule}.histolex")
    assert (model.classes, model.settings.rule, model.microns_per_pixel) == (["nuclei", "fibres"], rule, 0.5)
    expected = json.loads((FIXTURES / "probabilities.json").read_bytes())[rule]
    prediction = model.predict(FIXTURES / "project/images/halves.png")
    assert_allclose(prediction.probabilities, expected, atol=5e-3)
    side = int(prediction.cell_size)
    assert (prediction.to_mask() == prediction.labels.repeat(side, 0).repeat(side, 1)[:64, :128]).all()


def test_a_project(tmp_path):
    folder = shutil.copytree(FIXTURES / "project", tmp_path / "project")
    with closing(ProjectFolder(folder)) as project:
        snapshot = project.read(Progress())
    colors = {"细胞核": "#ffd400", "fibres": "#0072e8", "Ignore": "#808080"}
    assert snapshot.classes == [TissueClass(*item) for item in colors.items()] == read_study(folder).classes
    assert [
        (each.source.data.shape, each.patient, each.label, each.source.microns_per_pixel, each.annotation.areas())
        for each in snapshot.entries
    ] == [
        ((64, 128, 3), "007", None, 0.5, {"细胞核": 3991, "fibres": 4096, "Ignore": 105}),
        ((32, 32, 3), "P2", "fibres", None, {}),
    ]


def test_a_selection_has_no_shortlist():
    with pytest.raises(ValueError, match="older than shortlists"):
        Selection.load(FIXTURES / "selection.json").predict(FIXTURES / "patients.csv")


def test_a_selection():
    features = Selection.load(FIXTURES / "selection.json").apply(FIXTURES / "patients.csv").set_index("patient")
    expected = pd.read_csv(FIXTURES / "features.csv", index_col="patient")
    assert (list(features.index), list(features)) == (list(expected.index), list(expected))
    assert_allclose(features, expected, atol=1e-6)
