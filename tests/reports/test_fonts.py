from pathlib import Path

import pytest

from napari_histolex.reports import fonts


@pytest.mark.parametrize(("text", "file"), [("Épithélium 1 mm²", "DejaVuSans"), ("β 5%", "base"), ("肿瘤 5%", "wide")])
def test_a_line_gets_the_first_font_that_has_its_letters(monkeypatch, text, file):
    letters = {Path("base"): frozenset("β 5%"), Path("wide"): frozenset("β 5%肿瘤")}
    monkeypatch.setattr(fonts, "_letters", lambda: letters)
    monkeypatch.setattr(fonts, "_font", lambda path, size: path)
    assert fonts.font_for(text, 14).stem == file
