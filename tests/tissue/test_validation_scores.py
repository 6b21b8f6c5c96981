import tracemalloc

import numpy as np
import pytest
import shapely
from maps import CLASSES as TISSUES
from maps import mapped
from scipy import special, stats
from sklearn import metrics

from napari_histolex.base.errors import HistolexError
from napari_histolex.base.scores import resampled_interval
from napari_histolex.study import Example, Image, Mask, Region, TissueClass, rasterize
from napari_histolex.tissue import Evaluation, Prediction
from napari_histolex.tissue.validation.wording import advice, class_texts, headline

NAMES = ["a", "b", "c"]
CLASSES = [TissueClass(name, "red") for name in NAMES]


def blank(shape, name=""):
    return Image([np.broadcast_to(np.uint8(0), (*shape, 3))], name=name)


def predicted(grid, cell, shape, names=NAMES, **options):
    return Prediction(np.asarray(grid, np.float32), names, ["#ff0000"] * len(names), cell, shape, **options)


def check_against_scikit_learn(scores, truth, probabilities):
    confidence = probabilities.max(axis=1)
    called = np.where(confidence > 0, probabilities.argmax(axis=1), 3)
    np.testing.assert_array_equal(scores.confusion, metrics.confusion_matrix(truth, called, labels=range(4))[:3])
    precision, recall, dice, _ = metrics.precision_recall_fscore_support(truth, called, labels=range(3), average=None)
    np.testing.assert_allclose([scores.precision, scores.recall, scores.dice], [precision, recall, dice])
    assert scores.balanced_accuracy.value == pytest.approx(recall.mean())
    auc = [metrics.roc_auc_score(truth == index, probabilities[:, index]) for index in range(3)]
    np.testing.assert_allclose(scores.auc, auc, atol=1e-3)
    bins = np.digitize(confidence, np.linspace(0, 1, 16)[1:-1])
    gaps = [abs((confidence - (truth == called))[bins == index].sum()) for index in range(15)]
    assert scores.calibration_error == pytest.approx(sum(gaps) / len(truth), abs=1e-6)


def test_scores_per_image_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=150)
    probabilities = special.softmax(3 * (np.eye(3)[truth] + rng.normal(size=(150, 3))), axis=1)
    pairs = [
        (Example(blank((4, 4)), NAMES[label], f"P{index % 10}"), predicted([[row]], 4, (4, 4)))
        for index, (label, row) in enumerate(zip(truth, probabilities, strict=True))
    ]
    evaluation = Evaluation.from_predictions(iter(pairs), CLASSES)
    check_against_scikit_learn(evaluation.scores, truth, probabilities)
    assert evaluation.scores.n_units == 10
    beliefs = [outcome.true_class_probability for outcome, _, _ in evaluation.worst]
    assert beliefs == pytest.approx(np.sort(probabilities[np.arange(150), truth])[:8], rel=1e-4)


@pytest.mark.parametrize("as_mask", [False, True])
def test_scores_per_pixel_match_scikit_learn_with_glass_and_classes_in_another_order(as_mask):
    rng, shape, cell = np.random.default_rng(1), (90, 1100), 7.5
    centres = rng.uniform(0, shape[::-1], (30, 2))
    regions = [Region(shapely.Point(centre).buffer(30), NAMES[index % 3]) for index, centre in enumerate(centres)]
    mask = rasterize(regions, NAMES, shape)
    grid = rng.dirichlet([0.5] * 3, (12, 147)) * (rng.random((12, 147, 1)) > 0.1)
    example = Example(blank(shape), Mask(mask, dict(enumerate(NAMES, 1))) if as_mask else regions)
    prediction = predicted(grid[..., ::-1], cell, shape, ["C ", "B", "A"])
    rows, columns = np.nonzero(mask)
    probabilities = grid[((rows + 0.5) // cell).astype(int), ((columns + 0.5) // cell).astype(int)]
    scores = Evaluation.from_predictions([(example, prediction)], CLASSES).scores
    check_against_scikit_learn(scores, mask[rows, columns] - 1, probabilities)


def test_dice_and_areas_are_of_the_fine_map_with_its_empty_space_and_without_the_users_labels():
    labels, truth = (np.tile(np.repeat([1, 2], [n, 100 - n]), (100, 1)) for n in (60, 40))
    clear = np.tile(np.arange(100) >= 90, (100, 1))
    mask = Mask(truth.repeat(2, 0).repeat(2, 1), dict(enumerate(TISSUES[:2], 1)))
    prediction = mapped(labels, clear=clear, not_counted=["Stroma"]).with_painted(mask)
    stroke = [Region(shapely.box(0, 0, 20, 20), "Tumour")]
    classes = [TissueClass(name, "red") for name in TISSUES]
    scores = Evaluation.from_predictions([(Example(blank((200, 200), "dense"), mask), prediction)], classes).scores
    np.testing.assert_allclose(scores.dice, [2 * 40 / (40 + 60), 2 * 30 / (60 + 30), np.nan])
    np.testing.assert_allclose(scores.area_error, [0.5, -0.5, np.nan])
    np.testing.assert_allclose(scores.share_table().iloc[:, 2:], [[0.4, 2 / 3], [0.6, 1 / 3], [0, 0]])
    assert all(words in headline(scores) for words in ("Dice: 0.733", "error: +50.0%", "error: 26.7 points"))
    assert class_texts(scores)["Area error"] == ["+50.0%", "-50.0%", "not scored"]
    sparse = Evaluation.from_predictions([(Example(blank((200, 200)), stroke), prediction)], classes).scores
    assert sparse.share_table().empty
    assert "points" not in headline(sparse)


def test_a_slide_is_sampled_in_little_memory():
    shape = (100_000, 100_000)
    regions = [Region(shapely.box(0, 0, 60_000, 50_000), "a"), Region(shapely.box(70_000, 0, 71_000, 1000), "b")]
    prediction = predicted([[[1, 0, 0], [0, 1, 0]]] * 2, 50_000, shape)
    tracemalloc.start()
    scores = Evaluation.from_predictions([(Example(blank(shape), regions), prediction)], CLASSES).scores
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    np.testing.assert_allclose(scores.recall, [5 / 6, 1, np.nan], rtol=0.01)
    np.testing.assert_allclose(scores.cases, [3e9, 1e6, 0], rtol=0.06)


def test_a_mixed_study_with_an_unfamiliar_image_and_a_class_that_the_predictor_lacks():
    def says_a(**options):
        return predicted([[[0.9, 0.1]]], 4, (4, 4), ["a", "b"], **options)

    pairs = [
        (Example(blank((4, 4), "odd"), "a"), says_a(novelty=np.full((1, 1), 2.0))),
        (Example(blank((4, 4)), "b"), says_a()),
        (Example(blank((4, 4)), "c"), says_a()),
        (Example(blank((4, 4)), [Region(shapely.box(0, 0, 2, 2), "a")]), says_a()),
    ]
    evaluation = Evaluation.from_predictions(pairs, CLASSES)
    assert [(s.per, s.balanced_accuracy.value) for s in evaluation.all_scores] == [("image", 0.5), ("pixel", 1)]
    assert (evaluation.unfamiliar, evaluation.unscored, evaluation.unknown) == (["odd"], ["c"], {"c": 1})
    assert "over 2 of 3 classes" in headline(evaluation.scores)
    assert all(words in " ".join(advice(evaluation)) for words in ("accuracy: 'c'", "'odd'", "taken for 'a'"))
    with pytest.raises(HistolexError, match="differ in size"):
        evaluation.add(Example(blank((8, 4)), "a"), says_a())


@pytest.mark.parametrize(("right", "cases"), [(2, 2), (7, 10), (0, 5)])
def test_the_interval_of_one_class_is_clopper_and_pearsons(right, cases):
    estimate = resampled_interval((np.arange(cases) < right)[:, None] * 1.0, np.ones((cases, 1)))
    exact = stats.binomtest(right, cases).proportion_ci()
    assert (estimate.low, estimate.high) == pytest.approx(exact, abs=0.025)


@pytest.mark.parametrize("n_patients", [3, 10, 40])
def test_the_interval_covers_the_truth_when_patients_differ(n_patients):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(150):
        cases = rng.integers(100, 5000, (n_patients, 3)).astype(float)
        estimate = resampled_interval(cases * rng.beta(2, 0.5, (n_patients, 1)), cases, n_draws=500)
        covered.append(estimate.low <= 0.8 <= estimate.high)
        widths.append(estimate.high - estimate.low)
    assert np.mean(covered) >= 0.9
    assert np.mean(widths) < 1.3 / np.sqrt(n_patients)
