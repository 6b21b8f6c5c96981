import numpy as np
import pytest
import shapely
from scipy import ndimage
from textures import halves, texture

from napari_histolex.base.errors import HistolexError
from napari_histolex.progress import Cancelled, Progress
from napari_histolex.study import Example, Mask, Region, Study, as_image, rasterize
from napari_histolex.tissue import Settings, TissueModel, cross_validate, evaluate, learning_curve, split_study
from napari_histolex.tissue.validation.curve import draw_folds
from napari_histolex.tissue.validation.truth import label_grid
from napari_histolex.tissue.validation.wording import advice

KINDS = ["nuclei", "fibres"]
QUICK = Settings(max_iter=2)


def tiles(kinds, patients=None):
    images = [texture(kind, (64, 64), seed) for seed, kind in enumerate(kinds)]
    return Study.from_arrays(images, kinds, patients=patients)


def patients_of(examples):
    return {example.patient.lower() for example in examples}


def test_patients_are_held_out_whole_and_once():
    study = tiles(KINDS * 12, [f"{'Pp'[index % 2]}{index // 3}" for index in range(24)])
    split = split_study(study, n_folds=4)
    assert (split.held_out, len(split.folds)) == ("patient", 4)
    assert sorted(id(e) for fold in split.folds for e in fold.test) == sorted(map(id, study.examples))
    for fold in split.folds:
        assert not patients_of(fold.train.examples) & patients_of(fold.test)


@pytest.mark.parametrize(("patients", "cause"), [(None, "No patient"), (["P", "Q"] * 2, "Too few patients")])
def test_images_are_held_out_where_patients_cannot_be(patients, cause):
    split = split_study(tiles(KINDS * 2, patients))
    assert split.held_out == "image"
    assert "whole images" in split.method
    assert split.notes[-1].startswith(cause)


@pytest.mark.parametrize("as_mask", [False, True])
def test_regions_are_held_out_with_the_models_context_around_them(as_mask):
    reach = int(TissueModel.context(Settings(), as_image(texture("grain"))))
    shape = (4 * reach, 4 * reach)
    strokes = [(0.2, 0.2, 0.5, 1.6, 0), (3.4, 0.2, 3.8, 1.0, 0), (0.9, 1.9, 2.4, 2.3, 1), (2.5, 3.6, 3.8, 3.8, 1)]
    regions = [Region(shapely.box(*np.multiply(box, reach)), KINDS[kind]) for *box, kind in strokes]
    everything = rasterize(regions, KINDS, shape)
    labels = Mask(everything, dict(enumerate(KINDS, 1))) if as_mask else regions
    split = split_study(Study([Example(as_image(np.zeros((*shape, 3), np.uint8)), labels)]))
    assert split.held_out == "region"
    tested, cut = np.zeros(shape, int), 0
    for fold in split.folds:
        train, test = (label_grid(side[0], KINDS, 1) for side in (fold.train.examples, fold.test))
        distance = ndimage.distance_transform_cdt(test == 0, "chessboard")
        assert distance[train > 0].min() > reach
        far = distance > 1.05 * reach + 1
        np.testing.assert_array_equal(train[far], everything[far])
        tested += test
        cut += np.count_nonzero(everything) - np.count_nonzero(train + test)
    assert cut > 0
    np.testing.assert_array_equal(tested, everything)


def test_too_little_to_hold_out_says_what_to_label():
    with pytest.raises(HistolexError, match=r"Too little is labelled.*'nuclei', 'fibres' on another image"):
        cross_validate(Study.from_arrays(*halves(), classes=KINDS))
    with pytest.raises(HistolexError, match="Too little is labelled"):
        cross_validate(tiles(KINDS))


def test_a_class_of_one_patient_is_named_and_no_model_predicts_its_own_patients(monkeypatch):
    study = tiles([*KINDS * 3, "grain"], ["P", "P", "Q", "Q", "R", "R", "R"])
    by_image, predict, seen = {example.image: example for example in study.examples}, TissueModel.predict, {}

    def spy(model, image, **options):
        if image in by_image:
            seen[image] = model.has_seen(by_image[image])
        return predict(model, image, **options)

    monkeypatch.setattr(TissueModel, "predict", spy)
    evaluation = cross_validate(study, QUICK)
    assert list(seen.values()) == [None] * 7
    assert evaluation.unscored == ["grain"]
    assert evaluation.balanced_accuracy.value == 1
    assert evaluation.balanced_accuracy.low < 0.7
    assert any("'grain' is labelled in only 1 patient" in line for line in advice(evaluation))


def test_strokes_on_whole_images_are_learned_but_not_scored():
    stroke = [Region(shapely.box(0, 0, 32, 32), "grain")]
    marked = [Example.of(each.image, stroke, None, each.labels.whole, rest=True) for each in tiles(KINDS * 2).examples]
    evaluation = cross_validate(Study(marked), QUICK)
    assert ([scores.per for scores in evaluation.all_scores], evaluation.unscored) == (["image"], ["grain"])
    assert "learned but not scored" in evaluation.notes[0]
    with pytest.raises(HistolexError, match="'grain' on two or more images as a whole"):
        split_study(Study(marked[::2]))


def test_a_saved_model_is_scored_only_on_what_it_has_not_seen():
    study = tiles([*KINDS * 3, "grain"], list("PQPRSTU"))
    model = TissueModel.train(study.subset([0, 1]), settings=QUICK)
    shouted = Study([Example(each.image, each.labels.upper(), each.patient) for each in study.examples])
    evaluation = evaluate(model, shouted)
    assert sorted(outcome.patient for outcome in evaluation.outcomes) == list("RST")
    notes = " ".join(evaluation.notes)
    assert all(words in notes for words in ("2 images that the model", "1 image of patients", "lacks 'GRAIN'"))
    with pytest.raises(HistolexError, match="trained on every image"):
        evaluate(model, study.subset([0, 1, 2]))
    with pytest.raises(HistolexError, match="same names"):
        evaluate(model, study.subset([6]))


def test_draws_have_their_size_and_keep_patients_apart_where_they_can():
    study = tiles(KINDS * 12, [f"P{index // 4}" for index in range(24)])
    draws, held_out = draw_folds(study, [2, 5], 6, seed=0)
    assert held_out == "patient"
    for size, folds in draws.items():
        assert len({frozenset(fold.train.examples) for fold in folds}) > 3
        for fold in folds:
            assert sorted(example.labels for example in fold.train.examples) == sorted(KINDS * size)
            assert fold.test == [e for e in study.examples if e.patient.lower() not in patients_of(fold.train.examples)]
    draws, held_out = draw_folds(study, [11], 1, seed=0)
    assert (held_out, len(draws[11][0].test)) == ("image", 2)
    with pytest.raises(HistolexError, match="leaves too few to test"):
        draw_folds(study, [12], 1, seed=0)


def test_the_learning_curve_gives_the_papers_tables():
    curve = learning_curve(tiles(KINDS * 3), [1, 2], QUICK, repeats=2)
    assert "No patient is named" in curve.method
    by_class, confusion = curve.class_table().to_numpy()[:, 1:], curve.confusion_table().iloc[:, 2:].to_numpy()
    np.testing.assert_allclose(confusion.sum(axis=1), 100)
    np.testing.assert_allclose(confusion.reshape(2, 2, 3).diagonal(axis1=1, axis2=2), by_class)
    np.testing.assert_allclose(curve.accuracy_table()["balanced accuracy"], by_class.mean(axis=1))
    assert by_class.mean() > 80


def test_cancelling_stops_within_the_fold():
    messages = []
    progress = Progress(lambda _, message: (messages.append(message), "Fold" in message and progress.cancel()))
    with pytest.raises(Cancelled):
        cross_validate(tiles(KINDS * 2), QUICK, progress=progress)
    assert messages[-1] == "Fold 1 of 4: training"


@pytest.mark.parametrize("n_failing", [1, 3])
def test_folds_that_cannot_be_trained_are_reported(monkeypatch, n_failing):
    train, outcomes = TissueModel.train, iter([True] * n_failing + [False] * 3)

    def failing(*arguments, **options):
        if next(outcomes):
            raise HistolexError("Too small.")
        return train(*arguments, **options)

    monkeypatch.setattr(TissueModel, "train", failing)
    study = tiles(KINDS * 3, list("PPQQRR"))
    if n_failing == 3:
        with pytest.raises(HistolexError, match=r"Fewer than two classes.*Too small"):
            cross_validate(study, QUICK)
    else:
        assert cross_validate(study, QUICK).notes == ["1 fold could not be trained or scored. Too small."]
