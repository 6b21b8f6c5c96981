import sys

import PIL.Image
import pytest

from napari_histolex.cli.demo import demo
from napari_histolex.widgets.demo import start_demo


def test_with_no_screen_the_demo_writes_a_picture_and_says_where(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys.modules[demo.__module__], "sys", type("Linux", (), {"platform": "linux"}))
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    demo()
    assert str((tmp_path / "histolex-demo.png").resolve()) in capsys.readouterr().out
    with PIL.Image.open("histolex-demo.png") as picture:
        assert picture.width == 512


def test_the_demo_measures_its_study_and_opens_the_symptom_sample(user):
    session = start_demo(user.viewer)
    user.until(lambda: session.batch.measured and session.measurements.is_current)
    patients = session.batch.measured.tables["patients.csv"].set_index("patient")
    # The shares of stroma that these patients' one section each was generated with.
    assert patients["TSR"][["P2", "P3", "P4"]].tolist() == pytest.approx([0.7, 0.3, 0.6], abs=0.1)
    assert patients["grade"].tolist() == ["1", "3", "1", "3"]
    user.until(lambda: session.symptoms.workspace.table)
