import json

import numpy as np
import pytest
from scipy.spatial.distance import squareform

from napari_histolex import HistolexError
from napari_histolex.symptoms import rank_survey
from napari_histolex.symptoms.selection.nmf import factorise
from napari_histolex.symptoms.selection.rank import cophenetic


def planted(rank, seed=0):
    return np.random.default_rng(seed).poisson(4 * np.kron(np.eye(rank), np.ones((15, 4))) + 0.1)


def start_for(X, rank, seed):
    rng = np.random.default_rng(seed)
    return rng.uniform(0.1, 1, (len(X), rank)), rng.uniform(0.1, 1, (X.shape[1], rank))


class TestAgainstR:
    @pytest.fixture
    def read(self, data):
        return lambda name: np.loadtxt(data / "nmf_reference" / f"{name}.csv", delimiter=",")

    @pytest.fixture
    def reference(self, data):
        return json.loads((data / "nmf_reference" / "reference.json").read_text())

    def test_200_iterations(self, read, reference):
        [found] = factorise(read("X").T, [3], start=(read("H0").T, read("W0")), max_iter=200, tol=0)
        assert found.divergence == pytest.approx(reference["fixed200"]["kl"], rel=1e-6)
        np.testing.assert_allclose(found.loadings @ found.scores.T, read("W200") @ read("H200"), atol=1e-6)

    def test_survey(self, read, reference):
        survey = rank_survey(read("X").T, random_state=0)
        for found, expected in zip(survey.factorisations, reference["rank_survey"]["measures"], strict=True):
            consensus = read(f"consensus_counts_rank{expected['rank']}") / 30
            assert cophenetic(squareform(1 - consensus)) == pytest.approx(expected["cophenetic"], abs=1e-4)
            assert found.divergence == pytest.approx(expected["residuals"], rel=0.01)


@pytest.mark.parametrize(("smoothness", "sparsity"), [(0, 0), (2, 0), (0, 2)])
def test_the_kernel_follows_the_update_rules(smoothness, sparsity):
    X = planted(3)
    H, W = start = start_for(X, 4, 0)
    for _ in range(5):
        H = H * (X / (H @ W.T) @ W) / (W.sum(axis=0) + sparsity * (H.sum(axis=1, keepdims=True) - H))
        W = W * ((X / (H @ W.T)).T @ H) / (H.sum(axis=0) + smoothness * W)
    [found] = factorise(X, [4], start=start, max_iter=5, tol=0, smoothness=smoothness, sparsity=sparsity)
    np.testing.assert_allclose(found.scores @ found.loadings.T, H @ W.T, atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_the_divergence_falls_even_with_empty_rows_and_columns(seed):
    X = np.pad(planted(3, seed), 1)
    path = [factorise(X, [2], start=start_for(X, 2, seed), max_iter=n, tol=0)[0].divergence for n in range(1, 12)]
    assert (np.diff(path) < 0).all()


@pytest.mark.parametrize("rank", [3, 4, 5])
def test_the_planted_rank_and_bases_come_back(rank):
    survey = rank_survey(planted(rank), random_state=0)
    assert survey.rank == survey.inflection == rank
    basis = survey.factorisations[rank - 2].loadings.argmax(axis=1).reshape(rank, 4)
    assert sorted(basis.tolist()) == [[k] * 4 for k in range(rank)]


def test_no_tolerance_runs_every_iteration():
    assert rank_survey(planted(2), [2], n_runs=3, max_iter=137, tol=0).factorisations[0].n_iter == 137


@pytest.mark.parametrize("X", [[[1, -1]], [[np.nan, 1]], [[0, 0]], [1, 2]])
def test_bad_tables_are_refused(X):
    with pytest.raises(HistolexError, match="non-negative table"):
        rank_survey(X)


def test_a_start_of_another_shape_is_refused():
    with pytest.raises(HistolexError, match="start must"):
        factorise(planted(2), [3], start=start_for(planted(2), 2, 0))
