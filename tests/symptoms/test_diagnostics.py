from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import binomtest, false_discovery_control, norm
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from napari_histolex.progress import Progress
from napari_histolex.symptoms import SymptomData
from napari_histolex.symptoms.validation.associations import associations
from napari_histolex.symptoms.validation.diagnostics import Predictions
from napari_histolex.symptoms.validation.logistic import PRIOR_SD, Logistic


def predictions(n=200, seed=0, slope=1.0):
    rng = np.random.default_rng(seed)
    odds = rng.normal(-0.5, 1.5, n)
    truth, risk = (rng.random(n) < expit(slope * odds)).astype(int), expit(odds).round(2).clip(0.01, 0.99)
    return Predictions(truth, (risk > 0.4).astype(int), np.c_[1 - risk, risk], np.arange(n))


def symptom_data(values, labels, **rest):
    return SymptomData(pd.DataFrame(values, dtype=float), pd.Series(labels, dtype="category"), **rest)


def test_the_measures_agree_with_scikit_learn_and_scipy():
    said = predictions()
    (tn, fp), (fn, tp) = counts = metrics.confusion_matrix(said.truth, said.predicted)
    assert_allclose(said.confusion, counts)
    *shares, auc = said.measures(1).values()
    for share, (hits, misses) in zip(shares, [(tp, fn), (tn, fp), (tp, fp), (tn, fn)], strict=True):
        test = binomtest(hits, hits + misses)
        assert_allclose(astuple(share), [test.statistic, *test.proportion_ci()])
    assert auc.value == pytest.approx(metrics.roc_auc_score(said.truth, said.scores[:, 1]))
    assert np.trapezoid(*said.roc(1)[::-1]) == pytest.approx(auc.value, abs=1 / 200)
    brier = said.calibration_summary(1)["Brier score"].value
    assert brier == pytest.approx(metrics.brier_score_loss(said.truth, said.scores[:, 1]))


def test_more_rows_of_the_same_patients_narrow_no_interval():
    once = predictions()
    for again in (replace(Predictions.joined([once] * 3, 1), folds=None), Predictions.joined([once] * 2, 2)):
        for name, estimate in once.measures(1).items():
            assert_allclose(astuple(again.measures(1)[name]), astuple(estimate), err_msg=name)
        assert_allclose(astuple(again.balanced_accuracy), astuple(once.balanced_accuracy))
        slopes = [astuple(said.calibration_summary(1)["calibration slope"]) for said in (once, again)]
        assert_allclose(*slopes, atol=0.01)


def test_the_interval_of_the_auc_covers_the_truth_with_repeated_visits():
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        patients = np.repeat(np.arange(60), rng.integers(1, 5, 60))
        truth = (patients < 20).astype(int)
        score = truth + 0.8 * rng.normal(size=60)[patients] + 0.6 * rng.normal(size=len(patients))
        auc = Predictions(truth, truth, np.c_[-score, score], patients).measures(1)["AUC"]
        covered.append(auc.low < norm.cdf(2**-0.5) < auc.high)
    assert np.mean(covered) >= 0.9


def test_a_perfect_model_still_has_intervals_and_no_slope():
    truth = np.arange(40) % 2
    said = Predictions(truth, truth, np.eye(2)[truth] * 0.9 + 0.05, np.arange(40))
    assert all(0.8 < estimate.low < estimate.value == 1 for estimate in said.measures(1).values())
    assert np.isnan(said.calibration_summary(1)["calibration slope"].value)


def test_the_logistic_fit_agrees_with_scikit_learn():
    rng, classes = np.random.default_rng(0), np.arange(120) ** 2 % 7 % 3
    X = rng.normal(5, 3, (120, 4)) + np.outer(classes, [2, 0, -1, 0])
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = LogisticRegression(alpha=PRIOR_SD**-2, tol=1e-8).fit(Z, classes).predict_proba(Z)
    assert_allclose(Logistic.fit(X, classes, 3).probabilities(X), expected, atol=1e-3)


def test_overconfidence_shows_in_the_slope_and_is_taken_back():
    said = predictions(4000, slope=0.5)
    slope = said.calibration_summary(1)["calibration slope"]
    assert slope.low < 0.5 < slope.high < 1
    model = Logistic(np.array([[0.0, 1]]), np.zeros(2), np.bincount(said.truth) / 4000)
    mended = model.recalibrated([(np.log(said.scores), said.truth)])
    assert mended.coefficients[0, 1] == pytest.approx(slope.value, abs=0.01)


def test_a_known_odds_ratio_counts_each_patient_once():
    cough = np.r_[np.repeat([1, 0, 1, 0], [10, 40, 30, 20]), np.nan]
    values = {"cough": cough, "rash": np.arange(101) >= 95, "never": 0, "pulse": 60 + np.arange(101) % 7}
    data = symptom_data(values, ["no"] * 50 + ["yes"] * 51, groups=pd.Series(range(101)))
    frame = associations(data, Progress())
    assert frame["symptom"].tolist() == ["cough", "rash", "pulse > 63"]
    half = 1.959964 * np.sqrt(1 / 10 + 1 / 40 + 1 / 30 + 1 / 20)
    assert_allclose(frame.iloc[0, 2:7].tolist(), [60, 20, 6, 6 / np.exp(half), 6 * np.exp(half)], rtol=1e-6)
    assert frame["odds ratio"][1] == pytest.approx(6.5 * 50.5 / (45.5 * 0.5))
    assert_allclose(frame["adjusted p"], false_discovery_control(frame["p"]))
    pd.testing.assert_frame_equal(associations(data.take(np.tile(np.arange(101), 3)), Progress()), frame)


def test_a_covariate_explains_a_confounded_symptom_away():
    rng = np.random.default_rng(0)
    old = rng.random(1000) < 0.5
    ache, ill = rng.random((2, 1000)) < np.where(old, 0.8, 0.2)
    covariates = pd.DataFrame({"age": 40 + 30.0 * old, "the same in months": 480 + 360.0 * old})
    data = symptom_data(
        {"ache": ache}, np.where(ill, "ill", "fit"), groups=pd.Series(range(1000)), covariates=covariates
    )
    row = associations(data, Progress()).iloc[0]
    assert row["low"] > 1
    assert row["its low"] < 1 < row["its high"]
