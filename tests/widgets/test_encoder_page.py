from textures import halves

from napari_histolex.tissue.features import weights
from napari_histolex.tissue.settings import SUGGESTED_ENCODER
from napari_histolex.widgets.tissue import encoder_page


def test_an_encoder_is_downloaded_only_once_its_size_is_accepted(user, monkeypatch):
    asked, fetched, answers = [], [], iter([False, True])
    monkeypatch.setattr(weights, "download_size", lambda name: 88_000_000)
    monkeypatch.setattr("napari_histolex.tissue.fetch_encoder", lambda name, progress: fetched.append(name))
    monkeypatch.setattr(encoder_page, "confirmed", lambda _, question: asked.append(question) or next(answers))
    user.open(halves()[0])
    page = user.step("Train").encoder
    user.unfold(page)
    page.name.setCurrentIndex(1)
    assert user.session.workspace.settings().encoder == SUGGESTED_ENCODER
    for expected in ([], [SUGGESTED_ENCODER]):
        user.click(page.download_button)
        user.settle()
        assert fetched == expected
    assert "88 MB" in asked[0]
    assert not page.teach_button.isEnabled()
