"""A model follows changes of names, pixel sizes and pixels, and refuses what cannot be right."""

import numpy as np
import PIL.Image
import pytest
import shapely
import tifffile
from textures import glass, halves, texture

from napari_histolex import HistolexError, TissueModel
from napari_histolex.study import Example, Image, Region, Study, as_image
from napari_histolex.tissue import FeatureStore, cross_validate, learning_curve

KINDS = ["nuclei", "fibres"]
QUICK = {"max_iter": 2, "n_patches": 300, "n_atoms": 8}


def study_of(sizes, names=KINDS):
    images = (
        as_image(texture(KINDS[i % 2], seed=i), microns_per_pixel=size, name=f"{i}.png") for i, size in enumerate(sizes)
    )
    return Study([Example(image, names[index % 2]) for index, image in enumerate(images)])


def assert_same(first, second):
    assert first.record == second.record
    np.testing.assert_equal(first.rule.arrays(), second.rule.arrays())


@pytest.mark.parametrize("rule", ["pooled", "residual"])
def test_a_renamed_model_is_the_one_that_the_new_names_would_give(rule):
    def train(names):
        options = {"rule": rule, "image_rule": "proportion", "positive_class": names[0].upper(), "threshold": 0.5}
        return TissueModel.train(*halves(), classes=names, **options, **QUICK)

    renamed, expected = train(["a, 1/2", "b"]).renamed({"a, 1/2": "b", "b": "c", "absent": "d"}), train(["b", "c"])
    assert (renamed.classes, renamed.settings.positive_class) == (["b", "c"], "b")
    assert renamed.objective == expected.objective
    with pytest.raises(HistolexError, match="share a name"):
        renamed.renamed({"b": "C"})


def test_a_refit_follows_the_renamed_positive_class():
    options = {"image_rule": "proportion", "positive_class": "nuclei", "threshold": 0.5}
    model = TissueModel.train(study_of([None] * 2), **options, **QUICK).refit(study_of([None] * 2, ["cells", "fibres"]))
    assert model.classes[model.record.image_rule.positive] == model.settings.positive_class == "cells"


@pytest.mark.parametrize(
    ("before", "after"),
    [([0.25] * 2, [0.5] * 2), ([None] * 2, [0.25] * 2), ([0.25] * 2, [None] * 2), ([0.5, 0.5, 1], [0.5] * 3)],
)
def test_a_refit_after_a_corrected_pixel_size_is_a_new_training(before, after):
    model = TissueModel.train(study_of(before), **QUICK)
    assert_same(model.refit(study_of(after)), TissueModel.train(study_of(after), **QUICK))


def test_a_refit_keeps_the_dictionaries_while_their_resolution_holds():
    model = TissueModel.train(study_of([0.5] * 2), **QUICK)
    assert model.refit(study_of([0.5, 0.5, 0.505, 0.505, 1])).rule.source is model.rule.source
    assumed = TissueModel.train(study_of([None] * 2), microns_per_pixel=0.25, **QUICK)
    assert assumed.refit(study_of([None] * 2)).rule.source is assumed.rule.source


def test_a_store_follows_an_array_that_is_edited(model):
    pixels, store = texture("nuclei", (64, 700)), FeatureStore()
    image = as_image(pixels)
    model.predict(image, store=store)
    pixels[:, 512:540] = texture("fibres", (64, 28))  # just past the first tile, which sees it in its margin
    kept, fresh = (model.predict(image, store=each).probabilities for each in (store, FeatureStore()))
    np.testing.assert_array_equal(kept, fresh)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_store_follows_a_file_that_is_replaced(model, tmp_path, name):
    path, store = tmp_path / name, FeatureStore()
    for kind in KINDS:
        tifffile.imwrite(path, texture(kind)) if name == "a.tif" else PIL.Image.fromarray(texture(kind)).save(path)
        assert model.predict(path, store=store).likeliest == kind


def test_a_stroke_overrides_the_whole_label_only_under_itself():
    image = np.hstack([halves()[0], glass((128, 256))])
    stroke = Region(shapely.box(128, 0, 256, 128), "fibres")
    model = TissueModel.train(Study([Example.of(as_image(image), [stroke], diagnosis="nuclei", rest=True)]))
    assert model.record.glass_class is None
    assert [["glass", *model.classes][value] for value in model.predict(image).to_mask()[64, [60, 190, 450]]] == [
        *KINDS,
        "glass",
    ]


@pytest.mark.parametrize(
    "run", [TissueModel.train, cross_validate, lambda study, **more: learning_curve(study, [1], **more)]
)
@pytest.mark.parametrize(
    ("sizes", "options", "words"),
    [
        ([0.5] * 4, {"n_atoms": 2000}, "n_atoms of 2,000 .* 512 or less"),
        ([0.5] * 4, {"rule": "residual", "n_patches": 100_000, "patch_size": 64}, "n_patches of 100,000"),
        ([0.5] * 4, {"resolution": 0.05}, "enlarged 10 times"),
        ([0.1] * 4, {"resolution": 50}, "shrunk 500 times"),
        ([1e-300] * 4, {}, "pixel size of 1e-300"),
        ([250] * 4, {}, "pixel size of 250"),
        ([0.5, 5], {}, "0.png has pixels of 0.5 µm but 1.png has 5 µm"),
        ([0.5, 0.5, 0.05, 0.5], {}, "2.png has pixels of 0.05 µm"),
        ([None, 0.05, None, None], {}, "1.png has pixels of only 0.05 µm"),
    ],
)
def test_what_cannot_be_right_is_refused_before_a_pixel_is_read(monkeypatch, run, sizes, options, words):
    monkeypatch.setattr(Image, "read", lambda *_: pytest.fail("Pixels were read."))
    with pytest.raises(HistolexError, match=words):
        run(study_of(sizes), **options)


@pytest.mark.parametrize(("size", "words"), [(5, "enlarged 10 times"), (1e6, "pixel size of"), (1e-9, "pixel size of")])
def test_an_image_far_from_the_models_resolution_is_refused(size, words):
    with pytest.raises(HistolexError, match=words):
        TissueModel.train(study_of([0.5, 0.5]), **QUICK).predict(texture("nuclei"), microns_per_pixel=size)
