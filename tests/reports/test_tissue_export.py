import re

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.figure import Figure
from textures import texture

from napari_histolex.base.errors import HistolexError
from napari_histolex.reports.figures import Theme, literal
from napari_histolex.reports.tissue_export import export_evaluation
from napari_histolex.reports.tissue_figures import draw_confusion, draw_roc
from napari_histolex.study import Example, Region, Study, as_image
from napari_histolex.tissue import Evaluation, Prediction
from napari_histolex.tissue.validation import Scores

NAMES = ["<script>alert(1)</script>", "=$\\bad{$ 癌", "class"]


def evaluation_of(labels):
    image = as_image(texture("grain", (32, 32)), name="<b>slide</b>")
    prediction = Prediction(
        np.full((1, 1, 2), [0.3, 0.7]), NAMES[:2], ["red", "blue"], 32, (32, 32), novelty=np.full((1, 1), 2)
    )
    study = Study([Example(image, each) for each in labels])
    return Evaluation.from_predictions([(example, prediction) for example in study.examples], study.classes)


def test_the_report_stands_alone_keeps_names_as_text_and_replaces_only_its_own_files(tmp_path):
    mixed = evaluation_of([*NAMES, [Region(shapely.box(0, 0, 9, 9), NAMES[0])]])
    page = export_evaluation(mixed, tmp_path, source="<i>.csv").read_text("utf-8")
    assert not re.search("<script|<b>|<i>", page)
    assert "&lt;script&gt;" in page
    assert "Flagged as unfamiliar" in page
    assert set(re.findall(r'(?:src|href)="(#|\w+)', page)) == {"#", "data"}
    table = pd.read_csv(tmp_path / "per_image_classes.csv").set_index("class")
    assert table.loc[[NAMES[0], f"'{NAMES[1]}", "class"], "recall"].fillna(-1).tolist() == [0, 1, -1]
    assert pd.read_csv(tmp_path / "per_pixel_classes.csv")["pixels"].sum() == 81

    assert "Measured against true share" not in page
    page = export_evaluation(evaluation_of([[Region(shapely.box(0, 0, 32, 20), NAMES[1])], NAMES[0]]), tmp_path)
    assert "Measured against true share" in page.read_text("utf-8")
    assert pd.read_csv(tmp_path / "per_pixel_shares.csv")["true share"].tolist() == [0, 1]

    (tmp_path / "notes.csv").write_text("mine")
    export_evaluation(evaluation_of(NAMES[:2]), tmp_path)
    assert not list(tmp_path.glob("per_pixel*"))
    assert (tmp_path / "notes.csv").read_text() == "mine"
    (tmp_path / "curve.csv").write_text("mine")
    with pytest.raises(HistolexError, match=r"curve\.csv is in the way"):
        export_evaluation(mixed, tmp_path)


def test_twenty_classes_are_named_in_the_confusion_matrix_and_the_legend():
    names = [f"a long name for class {number}" for number in range(20)]
    scores, theme = Scores(names, "image"), Theme()
    scores.add("patient", np.arange(20), np.arange(20), np.eye(20), np.ones(20))
    confusion, roc = Figure((5, 4.5)), Figure((5, 3.5))
    draw_confusion(confusion, scores, theme)
    draw_roc(roc, scores, ["red"] * 20, theme)
    assert [label.get_text() for label in confusion.axes[0].get_yticklabels()] == [literal(name, 18) for name in names]
    assert len(roc.legends[0].get_texts()) == 20
