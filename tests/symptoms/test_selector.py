from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from napari_histolex import NMFBFS, HistolexError
from napari_histolex.symptoms.selection.evidence import Evidence
from napari_histolex.symptoms.selection.grouping import Similarity, find_groups
from napari_histolex.symptoms.selection.rank import RankSurvey
from napari_histolex.symptoms.selection.rivals import RIVALS
from napari_histolex.symptoms.selection.screening import representatives
from napari_histolex.symptoms.simulate import simulate


def pairs(groups):
    return {frozenset(pair) for group in groups for pair in combinations(group, 2)}


def fit(X, y, **options):
    return NMFBFS(n_runs=16, random_state=0, **options).fit(X, y)


@pytest.fixture(scope="module")
def cohort():
    return simulate(1)


def test_planted_pairs_are_merged_and_decoys_are_not():
    shares = []
    for cohort in map(simulate, range(100, 110)):
        merged, planted = pairs(fit(cohort.symptoms, cohort.stages).groups_), pairs(cohort.groups)
        assert merged <= planted
        shares.append(len(merged) / len(planted))
    assert np.mean(shares) >= 0.9


@pytest.mark.parametrize("n_patients", [30, 60, 407])
def test_nothing_is_merged_once_columns_are_shuffled(n_patients):
    cohort, rng = simulate(2, n_patients=n_patients), np.random.default_rng(0)
    shuffled = cohort.symptoms.apply(rng.permutation)
    assert fit(shuffled, cohort.stages).groups_ == []
    assert fit(shuffled, cohort.stages, preset="paper", theta=0.9).groups_


def test_symptoms_that_share_only_a_class_stay_apart_unless_interchangeable():
    rng, classes = np.random.default_rng(0), np.arange(600) % 2
    X = (rng.random((600, 4)) < np.where(classes[:, None], [0.9, 0.9, 0.99, 0.99], [0.1, 0.1, 0.01, 0.01])) * 1.0
    evidence = Evidence.of(X, classes)
    assert evidence.correlation[0, 1] > 0.55
    assert [evidence.borne_out[0, 1], evidence.borne_out[2, 3]] == [False, True]


def test_evidence_uses_the_patients_in_whom_both_are_known():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((200, 5)) < 0.3, np.nan, rng.poisson(rng.gamma(1, size=(200, 1)), (200, 5)))
    np.testing.assert_allclose(Evidence.of(X, np.zeros(200, int)).correlation, pd.DataFrame(X).corr())


def test_a_guarded_group_is_no_chain():
    similarity = Similarity(np.ones((3, 3)), np.ones((3, 3)), np.zeros(3), 3)
    correlation = np.array([[1, 0.6, 0.1], [0.6, 1, 0.8], [0.1, 0.8, 1]])
    assert find_groups(similarity, 0.9, "guarded", correlation > 0.5, correlation) == [[1, 2]]
    assert find_groups(similarity, 0.9, "paper", correlation > 0.5, correlation) == [[0, 1, 2]]


def test_the_papers_similarities():
    similarity = Similarity.of(np.array([[0.0, 1, 2], [0, 2, 4], [4, 2, 0]]))
    assert similarity.distance[0, 1] == pytest.approx(1 - np.sqrt(5 / 32))
    np.testing.assert_allclose(similarity.correlation[0], [1, 1, -1])
    assert similarity.basis.tolist() == [2, 2, 0]


def test_theta_zero_gives_the_papers_one_feature_a_basis(cohort):
    selector = fit(cohort.symptoms, cohort.stages, preset="paper", rank=2).with_theta(0)
    assert len(selector.features_) == 2


def test_the_screen_is_by_class_and_ignores_missing_values():
    y = np.repeat(["a", "b"], [10, 90])
    X = pd.DataFrame({"common": np.arange(100) % 2, "never": 0, "rare": 0, "in a": 0, "seldom asked": np.nan})
    X.loc[50:57, "rare"] = X.loc[0, "in a"] = X.loc[50, "seldom asked"] = 1
    X.loc[51:53, "seldom asked"] = 0
    selector = fit(X, y)
    assert (selector.constant_, selector.rare_) == (["never"], ["rare"])
    assert selector.set_output(transform="pandas").transform(X).loc[0, "seldom asked"] == 0.25
    with pytest.raises(HistolexError, match="Every symptom is constant or"):
        fit(X[["never", "rare"]], y)


def test_a_rare_sign_that_marks_a_class_is_kept_unless_by_the_paper():
    rows, y = np.arange(400), np.arange(400) < 200
    X = pd.DataFrame({"common": rows % 2, "sign": rows < 14, "noise": rows % 20 == 0}).astype(float)
    guarded = fit(X, y)
    assert (guarded.spared_, guarded.rare_, list(guarded.features_)) == (["sign"], ["noise"], ["common", "sign"])
    assert fit(X, y, preset="paper").rare_ == ["sign", "noise"]


def test_the_screen_gives_the_same_for_either_code_of_an_unsettled_column():
    rows, y = np.arange(400), np.arange(400) < 200
    X = pd.DataFrame({"common": rows % 2, "sign": rows < 14, "noise": rows % 20 == 0}).astype(float)
    for coded in (X, 1 - X):
        selector = NMFBFS(n_runs=2).fit(coded, y, unsettled=[True] * 3)
        assert (selector.spared_, selector.rare_) == (["sign"], ["noise"])
    assert fit(1 - X, y).rare_ == []


def test_the_survey_widens_until_the_rank_is_inside_it(monkeypatch):
    monkeypatch.setattr(RankSurvey, "rank", property(lambda survey: min(survey.ranks[-1], 9)))
    X = np.random.default_rng(0).poisson(1, (60, 30))
    selector = NMFBFS(n_runs=2).fit(X, np.arange(60) % 2)
    assert (selector.rank_, selector.survey_.ranks) == (9, list(range(2, 12)))
    assert [item.loadings.shape[1] for item in selector.survey_.factorisations] == selector.survey_.ranks
    assert NMFBFS(n_runs=2).fit(X[:, :16], np.arange(60) % 2).survey_.ranks[-1] == 8  # half the symptoms


def test_mixed_features(cohort):
    selector = fit(cohort.symptoms, cohort.stages, rank=3).set_output(transform="pandas")
    assert set(selector.rare_) == set(cohort.rare)
    for group in selector.groups_:
        mixed = selector.transform(cohort.symptoms)[f"mean({', '.join(group)})"]
        np.testing.assert_allclose(mixed, cohort.symptoms[group].mean(axis=1))
    names = set(fit(cohort.symptoms, cohort.stages, rank=3, mixing="member").get_feature_names_out())
    assert [len(names & set(group)) for group in selector.groups_] == [1] * 6


def test_representatives_are_central_and_balanced_as_far_as_strata_allow():
    X, classes = np.tile(np.arange(-50.0, 51), 2)[:, None], np.repeat([0, 1], 101)
    sex = np.r_[np.arange(101) % 4 == 0, np.arange(101) < 3].astype(int)
    rows = representatives(X, classes, sex, 20)
    assert np.bincount(2 * classes[rows] + sex[rows]).tolist() == [10, 10, 17, 3]
    assert np.abs(X[rows[sex[rows] == 0]]).max() == 8


@pytest.mark.parametrize("name", RIVALS)
def test_rivals_rank_the_informative_symptoms_first(name):
    rng, classes = np.random.default_rng(0), np.arange(300) % 3
    X = (rng.random((300, 12)) < 0.2 + 0.6 * (np.arange(12) - 4 == classes[:, None])) * 1.0
    order = RIVALS[name](X, classes, rng)
    assert set(order[:3]) == {4, 5, 6}
    assert sorted(order) == list(range(12))


def test_mrmr_passes_over_a_copy():
    rng, classes = np.random.default_rng(0), np.arange(400) % 2
    X = (rng.random((400, 2)) < np.where(classes[:, None], [0.9, 0.7], [0.1, 0.3])) * 1.0
    assert RIVALS["mRMR"](X[:, [0, 0, 1]], classes, rng).tolist() == [0, 2, 1]
