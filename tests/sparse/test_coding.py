import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array

from napari_histolex.base import parallel
from napari_histolex.base.errors import HistolexError
from napari_histolex.progress import Cancelled, Progress
from napari_histolex.sparse import ResidualCoder, lasso, omp

both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])
both_coders = pytest.mark.parametrize(("code", "setting"), [(omp, 3), (lasso, 0.1)])
every_kind = pytest.mark.parametrize(
    "kind", ["gaussian", "unequal", "parallel", "nearly identical", "clusters", "repeats", "low rank"]
)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def problem(kind, dtype, seed=0, n_samples=30, n_atoms=70, n_values=24):
    """Samples and atoms from one distribution."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_samples + n_atoms, n_values))
    if kind == "parallel":
        rows = 1 + 0.03 * rows
    elif kind == "nearly identical":
        rows = 1 + 0.002 * rows
    elif kind == "clusters":
        rows = rng.normal(size=(3, n_values))[rng.integers(3, size=len(rows))] + 0.002 * rows
    elif kind == "low rank":
        rows[n_samples:] = rows[n_samples:, :4] @ rng.normal(size=(4, n_values))
    X, D = np.split(unit(rows), [n_samples])
    if kind == "unequal":
        D *= 10 ** rng.uniform(-2, 2, size=(n_atoms, 1))
    elif kind == "repeats":
        D[10:20], D[20:30], D[30:33] = D[:10], -D[:10], 0
    return X.astype(dtype), D.astype(dtype)


def residuals(X, D, codes):
    return X - codes.toarray().astype(float) @ D


def greedy_error(x, D, n_nonzero):
    """The squared residual of forward selection, by explicit projection."""
    x, D = x.astype(float), unit(D[D.any(axis=1)].astype(float))
    for _ in range(n_nonzero):
        D = D[np.linalg.norm(D, axis=1) > 1e-4]  # what is shorter is the rounding of float32 atoms
        if len(D):
            best = unit(D)[np.abs(unit(D) @ x).argmax()]
            x, D = x - (x @ best) * best, D - np.outer(D @ best, best)
    return x @ x


@both_precisions
@every_kind
@pytest.mark.parametrize("n_nonzero", [1, 2, 7, 15])
def test_omp_matches_forward_selection(kind, dtype, n_nonzero):
    X, D = problem(kind, dtype)
    codes = omp(X, D, n_nonzero)
    assert np.diff(codes.indptr).max() <= n_nonzero
    error = np.square(residuals(X, D, codes)).sum()
    # Nearly identical atoms tie in float32 for first place, and another first atom starts another greedy path.
    tolerance = 0.05 if (kind, dtype) == ("nearly identical", np.float32) else 5e-3
    assert error == pytest.approx(sum(greedy_error(x, D, n_nonzero) for x in X), rel=tolerance)


@both_precisions
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_omp_recovers_a_planted_code_and_stops(dtype, scale):
    rng = np.random.default_rng(1)
    D = rng.normal(size=(40, 200))
    planted = rng.permuted(np.pad(rng.uniform(1, 2, size=(50, 4)), [(0, 0), (0, 36)]), axis=1)
    codes = omp((scale * planted @ D).astype(dtype), D, 10)
    np.testing.assert_allclose(codes.toarray() / scale, planted, atol=100 * np.finfo(dtype).eps)
    assert codes.nnz == np.count_nonzero(planted)


@both_precisions
@every_kind
def test_omp_with_more_atoms_than_dimensions_reaches_least_squares(kind, dtype):
    X, D = problem(kind, dtype, n_values=8)
    best = X - X @ np.linalg.pinv(D.astype(float), rcond=1e-6) @ D
    found = residuals(X, D, omp(X, D, 1000))
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), np.linalg.norm(best, axis=1), atol=1e-3)


@both_precisions
@every_kind
@pytest.mark.parametrize("alpha", [0.3, 0.01, 1e-4])
@pytest.mark.parametrize("n_values", [5, 24, 100])
def test_lasso_meets_the_optimality_conditions(kind, dtype, alpha, n_values):
    X, D = problem(kind, dtype, n_values=n_values)
    codes = lasso(X, D, alpha)
    weights, slopes = codes.toarray(), residuals(X, D, codes) @ D.T
    # Storing the weights rounds each slope by this much.
    rounding = (
        20 * np.finfo(dtype).eps * np.outer(np.abs(weights) @ np.linalg.norm(D, axis=1), np.linalg.norm(D, axis=1))
    )
    slack = rounding + alpha * (2e-3 if dtype == np.float32 else 1e-6)
    assert (np.abs(slopes) <= alpha + slack).all()
    assert (np.abs(slopes - alpha * np.sign(weights)) <= slack)[weights != 0].all()


@both_precisions
@pytest.mark.parametrize("seed", range(20))
def test_codes_of_any_shape_are_optimal_on_their_atoms(seed, dtype):
    rng = np.random.default_rng(seed)
    n_samples, n_atoms, n_values, n_nonzero = np.exp(rng.uniform(0, [4, 5.5, 5, 3])).astype(int)
    X, D = (unit(rng.normal(size=(n, n_values))).astype(dtype) for n in (n_samples, n_atoms))
    greedy, alpha = omp(X, D, n_nonzero), rng.uniform(0.02, 0.3)
    assert (np.diff(greedy.indptr) == min(n_atoms, n_values, n_nonzero)).mean() > 0.5
    assert np.abs(residuals(X, D, greedy) @ D.T)[greedy.nonzero()].max() < 1e-4
    codes = lasso(X, D, alpha)
    slopes, used = residuals(X, D, codes) @ D.T, codes.toarray() != 0
    assert np.abs(slopes).max() < alpha + 1e-4
    np.testing.assert_allclose(slopes[used], alpha * np.sign(codes.toarray()[used]), atol=1e-4)


@both_precisions
def test_lasso_without_a_penalty_is_least_squares(dtype):
    X, D = problem("gaussian", dtype, n_atoms=10)
    np.testing.assert_allclose(lasso(X, D, 0).toarray(), X @ np.linalg.pinv(D), atol=1e-5)


@both_coders
@both_precisions
def test_blank_samples_blank_atoms_and_no_samples(code, setting, dtype):
    X, D = problem("parallel", dtype)
    X[::2] = 0
    codes = code(X, D, setting)
    assert (type(codes), codes.dtype, codes.shape) == (csr_array, dtype, (len(X), len(D)))
    assert codes.has_canonical_format
    np.testing.assert_array_equal(np.diff(codes.indptr) > 0, X.any(axis=1))
    assert code(X, 0 * D, setting).nnz == 0
    assert code(X[:0], D, setting).shape == (0, len(D))


@both_coders
def test_integers_and_any_memory_layout(code, setting):
    X, D = np.random.default_rng(2).integers(256, size=(2, 20, 12), dtype=np.uint8)
    expected = code(X.astype(float), D.astype(float), setting).toarray()
    X = np.asfortranarray(X)
    X.flags.writeable = False
    np.testing.assert_allclose(code(X, np.asfortranarray(D), setting).toarray(), expected, atol=1e-8)


@both_coders
def test_codes_do_not_depend_on_the_number_of_cores(code, setting, monkeypatch):
    X, D = problem("parallel", np.float32, n_samples=9000)
    results = []
    for cores in (1, 3):
        monkeypatch.setattr(parallel, "n_cores", lambda cores=cores: cores)
        results.append(code(X, D, setting).toarray())
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0][-5:] @ D, code(X[-5:], D, setting) @ D, atol=1e-4)


@both_coders
def test_coding_can_be_cancelled(code, setting):
    progress = Progress()
    progress.cancel()
    with pytest.raises(Cancelled):
        code(*problem("gaussian", float), setting, progress=progress)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: omp(np.ones(3), np.eye(3), 1), r"2-D.*\(3,\)"),
        (lambda: omp(np.ones((2, 4)), np.eye(3), 1), "3 values.*has 4"),
        (lambda: omp(np.ones((2, 3)), np.eye(3), 0), "n_nonzero.*is 0"),
        (lambda: omp(np.ones((2, 3), complex), np.eye(3), 1), "real numbers"),
        (lambda: omp([[1, np.nan]], [[1, 0]], 1), "X must be finite"),
        (lambda: lasso([[1, np.inf]], [[1, 0]], 1), "X must be finite"),
        (lambda: lasso([[1, 0]], [[1, np.nan]], 1), "D must be finite"),
        (lambda: lasso([[1, 0]], np.ones((0, 2)), 1), "at least one atom"),
        (lambda: lasso([[1, 0]], [[1, 0]], -1), "alpha.*is -1"),
        (lambda: ResidualCoder([], 0.1), "at least one dictionary"),
        (lambda: ResidualCoder([np.eye(2), np.eye(3)], 0.1), "Dictionary 1 must have 2 values"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(HistolexError, match=message):
        call()


@both_precisions
def test_class_residuals_split_one_lasso_code(dtype):
    X, D = problem("parallel", dtype)
    cuts = [10, 45]
    coder = ResidualCoder(np.split(D, cuts), 0.01)
    codes = lasso(X, D, 0.01).toarray()
    np.testing.assert_array_equal(coder.codes(X).toarray(), codes)
    parts = zip(np.split(codes, cuts, axis=1), np.split(D, cuts), strict=True)
    expected = np.column_stack([np.linalg.norm(X - weights @ atoms, axis=1) for weights, atoms in parts])
    np.testing.assert_allclose(coder.residuals(X), expected, atol=1e-5)
    assert coder.residuals(X[:0]).shape == (0, 3)


def test_the_kernels_import_without_scikit_learn():
    script = "import sys; from napari_histolex.sparse import omp; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
