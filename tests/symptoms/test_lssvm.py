import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from napari_histolex import LSSVM, NMFBFS
from napari_histolex.symptoms.validation.lssvm_grid import class_weights, held_out_scorer


def solved(X, classes, new, sigma2, gamma, balanced):
    """Suykens' linear system, as printed."""
    ones, ridge = np.ones((len(X), 1)), np.diag(1 / (gamma * class_weights(classes, balanced)))
    system = np.block([[0, ones.T], [ones, rbf_kernel(X, gamma=1 / sigma2) + ridge]])
    targets = 2 * np.eye(classes.max() + 1)[classes] - 1
    solution = np.linalg.solve(system, np.vstack([0 * targets[0], targets]))
    return rbf_kernel(new, X, gamma=1 / sigma2) @ solution[1:] + solution[0]


def patients(seed, n_symptoms, n_classes):
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.arange(90) ** 2 // 7 % n_classes)
    X = rng.random((90, n_symptoms)) < 0.2 + 0.4 * (np.arange(n_symptoms) % n_classes == classes[:, None])
    return (X - X.mean(axis=0)) / X.std(axis=0), classes


@parametrize_with_checks([LSSVM(random_state=0), NMFBFS(n_runs=4, random_state=0)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_fit_solves_the_papers_system():
    X, classes = patients(0, 10, 3)
    scores = LSSVM(sigma2=20, gamma=5).fit(X, classes).decision_function(X[:9] + 0.3)
    np.testing.assert_allclose(scores, solved(X, classes, X[:9] + 0.3, 20, 5, True), atol=1e-8)


@pytest.mark.parametrize(("n_symptoms", "n_classes", "balanced"), [(3, 2, True), (12, 3, False), (40, 4, True)])
def test_the_grid_agrees_with_solving_each_pair(n_symptoms, n_classes, balanced):
    X, classes = patients(1, n_symptoms, n_classes)
    folds, widths, gammas = np.arange(90) % 4, 10.0 ** np.arange(-1, 6), 10.0 ** np.arange(-1, 5)
    scores = np.array(list(map(held_out_scorer(X, classes, folds, gammas, balanced), widths)))
    for width, gamma, fold in np.ndindex(7, 6, 4):
        held = folds == fold
        expected = solved(X[~held], classes[~held], X[held], widths[width], gammas[gamma], balanced)
        np.testing.assert_allclose(scores[width, gamma, held], expected, atol=0.05)


@pytest.mark.parametrize("seed", range(12))
def test_the_grid_agrees_at_any_size(seed):
    rng = np.random.default_rng(seed)
    n_classes, n_folds, n_symptoms = rng.integers([2, 2, 1], [7, 7, 30])
    rows = np.arange(n_classes * n_folds + rng.integers(60))
    X, classes, folds = rng.normal(size=(len(rows), n_symptoms)), rows % n_classes, rows // n_classes % n_folds
    width, gamma = 10 ** rng.uniform([0, -1], [4, 2])
    scores = held_out_scorer(X, classes, folds, np.array([gamma]), True)(width)[0]
    for held in (folds == fold for fold in range(n_folds)):
        expected = solved(X[~held], classes[~held], X[held], width, gamma, True)
        np.testing.assert_allclose(scores[held], expected, atol=0.02)


def test_repeated_rows_do_not_leak_into_the_search():
    rng = np.random.default_rng(0)
    X, classes = np.repeat(rng.normal(size=(50, 8)), 3, axis=0), np.repeat(rng.integers(2, size=50), 3)
    assert LSSVM(random_state=0).fit(X, classes).tuning_accuracy_.mean() > 0.9
    assert LSSVM(random_state=0).fit(X, classes, groups=np.arange(150) // 3).tuning_accuracy_.mean() < 0.7
