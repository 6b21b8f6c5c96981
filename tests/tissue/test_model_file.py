import hashlib
import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from textures import halves

from napari_histolex import HistolexError, TissueModel
from napari_histolex.study import Study


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "m.histolex")
    return tmp_path / "m.histolex"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


@pytest.mark.parametrize("options", [{}, {"rule": "residual", "n_atoms": 9, "n_patches": 50, "max_iter": 2}])
def test_round_trip(tmp_path, options):
    image, mask = halves()
    model = TissueModel.train(image, mask, classes=["肿瘤", "<b>"], seed=7, microns_per_pixel=0.25, **options)
    model.save(tmp_path / "m.histolex")
    loaded = TissueModel.load(tmp_path / "m.histolex")
    assert loaded.record == model.record
    assert (loaded.classes, loaded.settings.seed, loaded.microns_per_pixel) == (["肿瘤", "<b>"], 7, 0.25)
    np.testing.assert_array_equal(loaded.predict(image).probabilities, model.predict(image).probabilities)


def test_a_record_of_format_1_still_knows_its_images_after_a_save(saved):
    image = halves()[0]
    probes = b"".join(image[y : y + 64, 2 * y : 2 * y + 64].tobytes() for y in (32, 64, 96))
    digest = hashlib.blake2b(b"(128, 256, 3)" + probes, digest_size=8, person=b"histolex").hexdigest()
    earlier = {"version": 1, "provenance": {"images": [digest], "patients": []}}
    saved.write_bytes((Path(__file__).parents[1] / "fixtures" / "format_1" / "pooled.histolex").read_bytes())
    rewrite(saved, "model.json", lambda text: json.dumps(json.loads(text) | earlier))
    seen, other = (Study.from_arrays(*halves(seed=seed), classes=["nuclei", "fibres"]) for seed in range(2))
    model = TissueModel.load(saved)
    assert [model.learned_only_from(study) for study in (seen, other)] == [True, False]
    model.save(saved)
    assert [TissueModel.load(saved).has_seen(each.examples[0]) for each in (seen, other)] == ["image", None]


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, "model.json", lambda text: json.dumps({**json.loads(text), "version": 99, "novel": 1}))
    with pytest.raises(HistolexError, match=r"format 99, newer .* upgrade"):
        TissueModel.load(saved)


@pytest.mark.parametrize("array", [np.zeros(3, np.float32), np.array([None, None]), np.full(2, np.nan, np.float32)])
def test_other_arrays_are_refused(saved, array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    rewrite(saved, "bias.npy", lambda _: buffer.getvalue())
    with pytest.raises(HistolexError, match=r"damaged .*bias"):
        TissueModel.load(saved)


def test_damage_anywhere_is_found_or_harmless(saved, model):
    whole, rng = saved.read_bytes(), np.random.default_rng(0)
    for place in [*rng.integers(len(whole), size=30), *range(len(whole) - 300, len(whole), 3), *range(0, 60, 2)]:
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            arrays = TissueModel.load(saved).rule.arrays()
        except HistolexError:
            continue
        np.testing.assert_equal(arrays, model.rule.arrays())
    saved.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(HistolexError, match="damaged"):
        TissueModel.load(saved)


def test_a_full_disk_keeps_the_earlier_file(saved, model, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    saved.write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(HistolexError, match="No space left"):
        model.save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [b"earlier"]
