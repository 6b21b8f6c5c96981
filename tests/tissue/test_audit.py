import json
import tracemalloc

import numpy as np
import pytest
import shapely
from maps import CLASSES, mapped
from scipy import optimize, stats

from napari_histolex import HistolexError
from napari_histolex.progress import Cancelled, Progress
from napari_histolex.study import Region, Window
from napari_histolex.tissue import Audit, MeasureSettings, Prediction
from napari_histolex.tissue.label_map import LabelMap
from napari_histolex.tissue.measure.audit.frame import _along_hilbert_curve
from napari_histolex.tissue.measure.audit.intervals import Count

NAMES = np.array([Audit.EMPTY, *CLASSES, None])
# A fifth is empty, half is tumour, the rest is stroma, and there is no fat.
MAP = np.tile(np.repeat([0, 1, 2], [20, 50, 30]), (100, 1))


@pytest.fixture(scope="module")
def prediction():
    return mapped(MAP, 1, ratios=["TSR = Stroma / (Tumour + Stroma)", "odds = Tumour / Stroma"])


@pytest.fixture(scope="module")
def audit(prediction):
    return Audit.draw(prediction)


def answers_of(audit, truth=MAP):
    return NAMES[truth[*audit.points.T]]


def holds(table, truth):
    return ((table["low"] <= truth) & (truth <= table["high"])).to_numpy()


@pytest.mark.parametrize(("hits", "n"), [(0, 100), (1, 100), (7, 20), (50, 100), (30, 30)])
def test_one_stratum_of_independent_points_has_the_mid_p_interval(hits, n):
    count = Count(np.array([1e6]), np.zeros(n, int), 2 * np.arange(n), (np.arange(n) < hits) * 1)

    def end(level):
        def excess(p):
            return stats.binom.sf(hits, n, p) + stats.binom.pmf(hits, n, p) / 2 - level

        return optimize.brentq(excess, 0, 1)

    low, high = end(0.025) if hits else 0, end(0.975) if hits < n else 1
    estimate = count.ratio([1], [0, 1])
    assert estimate.value == pytest.approx(hits / n)
    assert (estimate.low, estimate.high) == pytest.approx((low, high), abs=0.04 * (high - low))


@pytest.mark.parametrize(
    ("chances", "n"),
    [
        ([(0.7, 0, 0.3, 0, 0), (0, 0.93, 0, 0.07, 0), (0, 0, 1, 0, 0)], 100),  # missed tissue, and a missed class
        ([(1, 0, 0, 0, 0), (0.3, 0.1, 0.1, 0, 0.5), (0, 0.5, 0.1, 0, 0.4)], 100),  # air, and much that cannot be told
        ([(0.1, 0.3, 0.4, 0.2, 0)] * 3, 15),  # a useless map, and an audit that is only begun
    ],
)
def test_intervals_cover_the_truth_however_bad_the_map_is(audit, chances, n, monkeypatch):
    monkeypatch.setattr("napari_histolex.tissue.measure.audit.intervals._DRAWS", 400)
    areas, rng, repeats = (np.bincount(MAP.ravel()) @ chances)[1:4], np.random.default_rng(0), 80
    limits = np.cumsum(chances, axis=1)[MAP[*audit.points[:n].T], :-1]
    truth = [*areas / areas.sum(), areas[1] / areas[:2].sum(), areas[0] / areas[1]]
    covered = [
        [*holds(audit.estimate(answers), truth[:3]), *holds(audit.ratios(answers), truth[3:])]
        for answers in NAMES[(rng.random((repeats, n, 1)) > limits).sum(axis=2)]
    ]
    assert (np.sum(covered, axis=0) >= stats.binom.ppf(0.001, repeats, 0.95)).all()


def test_estimates_are_unbiased_where_the_map_is_wrong_in_one_place():
    probabilities = np.random.default_rng(0).dirichlet([1, 0.3], (8, 8)).astype(np.float32)
    prediction = Prediction(probabilities, CLASSES[:2], ["red", "blue"], 4, (32, 32))
    truth = np.ones((32, 32), int)
    truth[:9, 20:] = 2
    audits = (Audit.draw(prediction, 40, seed) for seed in range(60))
    shares = [audit.estimate(answers_of(audit, truth))["share"][1] for audit in audits]
    assert abs(np.mean(shares) - (truth == 2).mean()) < 3 * stats.sem(shares)


def test_a_right_map_gives_its_shares_within_intervals_that_are_narrow_but_not_closed(audit):
    table = audit.estimate(answers_of(audit))
    assert table.columns.tolist() == ["class", "share", "low", "high"]
    assert table["share"].tolist() == pytest.approx([5 / 8, 3 / 8, 0])
    plain = stats.binomtest(100, 160).proportion_ci()  # of 200 plain points, 160 fall on tissue
    assert table["high"][0] - table["low"][0] < plain.high - plain.low
    assert table["high"][2] > 1 - 0.05 ** (1 / 100)  # so much of a class escapes 100 points once in twenty
    assert audit.ratios(answers_of(audit))["value"].tolist() == pytest.approx([3 / 8, 5 / 3])


def test_a_stratum_without_answers_could_hold_anything(audit):
    assert audit.estimate([])[["low", "high"]].to_numpy().tolist() == [[0, 1]] * 3
    assert audit.estimate([None] * 100)["share"].isna().all()
    assert audit.ratios(["Tumour"] * 100)["high"][1] == np.inf
    one = audit.estimate(["Tumour"])
    assert one["low"][0] < 0.5 < one["high"][2]


def test_cannot_tell_is_left_out_or_taken_at_its_worst(audit):
    answers = answers_of(audit, np.where(MAP == 2, 4, MAP))
    assert audit.estimate(answers)["share"].tolist() == [1, 0, 0]
    assert audit.untold(answers).value == pytest.approx(3 / 8)
    for truth in ([1, 0, 0], [5 / 8, 3 / 8, 0], [5 / 8, 0, 3 / 8]):
        assert holds(audit.estimate(answers, worst_case=True), truth).all()


def test_a_class_that_is_not_counted_is_in_no_share(prediction):
    audit = Audit.draw(prediction.with_measuring(ratios=[], not_counted=["Stroma"]))
    table = audit.estimate(answers_of(audit))
    assert table[["class", "share"]].to_numpy().tolist() == [["Tumour", 1], ["Fat", 0]]


def test_the_order_says_nothing_about_the_map(audit):
    labels = MAP[*audit.more(900).points.T]
    for before in (np.roll(labels, 1), np.roll(labels, 2), np.arange(1000) % 50 // 10):
        assert stats.chi2_contingency(stats.contingency.crosstab(labels, before).count).pvalue > 0.001


def test_doubtful_places_get_more_points():
    prediction = Prediction(np.float32([[[1, 0]] * 20 + [[0.55, 0.45]] * 20]), ["a", "b"], ["red"] * 2, 10, (10, 400))
    assert np.count_nonzero(Audit.draw(prediction).points[:, 1] >= 200) > 55


def test_it_goes_on_from_its_record_without_the_map(prediction, audit):
    begun = audit.answered(answers_of(audit)[:30])
    loaded = Audit.from_record(json.loads(json.dumps(begun.to_record(), allow_nan=False)))
    assert loaded == begun != audit == Audit.draw(prediction) != Audit.draw(prediction, seed=1)
    assert loaded.estimate().equals(audit.estimate(answers_of(audit)[:30]))
    longer = loaded.more(300)
    assert longer.points[:100].tolist() == audit.points.tolist()
    assert len(np.unique(longer.points, axis=0)) == 400
    first, later = (each.estimate(answers_of(each)).eval("high - low") for each in (audit, longer))
    assert (later < first / 2).all()


def test_classes_are_renamed_merged_and_added(audit):
    done = audit.answered(answers_of(audit))
    changed = done.adapted(["Ink", "Ignore", "cancer"], renamed={"tumour": "Cancer", "Fat": "Stroma"})
    assert changed.classes == ("Cancer", "Stroma", "Ink")
    assert changed.ratios().equals(done.ratios())
    assert done.adapted(measuring=MeasureSettings(ratios=["Fat / Tumour"])).ratios()["value"].tolist() == [0]


def test_a_region_is_audited_alone_and_ignore_not_at_all(prediction):
    region, fold = Region(shapely.Point(60, 50).buffer(30), "Core"), shapely.box(0, 0, 100, 45)
    audit = Audit.draw(prediction.with_painted([Region(fold, "Ignore")]), region=region)
    area = region.geometry - fold
    assert shapely.contains_xy(area, audit.more(audit.n_spare).points[:, ::-1] + 0.5).all()
    tumour = (area & shapely.box(20, 0, 70, 100)).area / area.area
    assert audit.estimate(answers_of(audit))["share"][0] == pytest.approx(tumour, abs=0.01)
    assert (audit.region, audit.is_of(region.geometry.reverse()), audit.is_of(area)) == ("Core", True, False)


@pytest.mark.parametrize("seed", range(12))
def test_any_map_gives_distinct_points_and_ordered_intervals(seed):
    rng = np.random.default_rng(seed)
    n_classes, shape, cell = rng.choice([2, 3, 30]), rng.integers(1, 60, 2), rng.choice([1, 2.5, 16])
    grid = rng.dirichlet([0.2] * n_classes, np.ceil(shape / cell).astype(int)).astype(np.float32)
    grid *= rng.random((*grid.shape[:2], 1)) < rng.choice([0, 0.5, 1])
    names = [f"c{index}" for index in range(n_classes)]
    prediction = Prediction(grid, names, ["red"] * n_classes, cell, tuple(shape))
    audit = Audit.draw(prediction, n := min(rng.choice([1, 7, 100]), shape.prod()), seed)
    assert len(np.unique(audit.points, axis=0)) == n
    assert (audit.points < shape).all()
    table = audit.estimate(rng.choice(names, n))
    assert table.eval("0 <= low <= share <= high <= 1").all()
    assert table["share"].sum() == pytest.approx(1)


def test_a_slide_is_audited_in_little_memory_with_or_without_its_glass():
    fine = LabelMap((20_000, 20_000), 2, (40_000, 40_000))
    fine.write(Window(0, 0, 4000, 4000), np.broadcast_to(np.repeat(np.uint8([1, 2]), [1000, 3000]), (4000, 4000)))
    grid = np.zeros((50, 50, 3), np.float32)
    grid[:10, :10] = 1 / 3
    prediction = Prediction(grid, CLASSES, ["red"] * 3, 800, fine.image_shape, fine=fine)
    tracemalloc.start()
    audit = Audit.draw(prediction, glass=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < fine.shape[0] * fine.shape[1] / 2
    assert audit.points.max() < 8000 < Audit.draw(prediction).points.max()
    assert audit.estimate(NAMES[fine.at(*audit.points.T)])["share"][0] == pytest.approx(0.25, abs=0.01)


def test_the_curve_steps_from_each_square_to_one_beside_it():
    squares = np.indices((16, 16)).reshape(2, -1)
    assert (np.abs(np.diff(squares[:, np.argsort(_along_hilbert_curve(*squares))])).sum(axis=0) == 1).all()


def test_bad_input_is_refused(prediction, audit):
    record = audit.to_record()
    for words, call in [
        ("cannot have 0", lambda: Audit.draw(prediction, 0)),
        ("seed", lambda: Audit.draw(prediction, seed=-1)),
        ("no room", lambda: Audit.draw(prediction, region=shapely.box(200, 0, 300, 10))),
        ("no room", lambda: Audit.draw(prediction, region=shapely.Polygon())),
        ("no room", lambda: Audit.draw(prediction.with_painted([Region(shapely.box(0, 0, 100, 100), "Ignore")]))),
        ("'Tumor' is no class", lambda: audit.estimate(["Tumor"])),
        ("101 answers", lambda: audit.estimate([None] * 101)),
        ("at most 900", lambda: audit.more(901)),
        ("later version", lambda: Audit.from_record(record | {"format": 2})),
        ("do not fit", lambda: Audit.from_record(record | {"sizes": [1]})),
        ("is no class", lambda: Audit.from_record(record | {"answers": ["?"]})),
        ("damaged", lambda: Audit.from_record([])),
    ]:
        with pytest.raises(HistolexError, match=words):
            call()
    (progress := Progress()).cancel()
    with pytest.raises(Cancelled):
        Audit.draw(prediction, progress=progress)
