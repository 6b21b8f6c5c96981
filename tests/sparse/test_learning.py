import doctest
from importlib import import_module

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from napari_histolex.base import parallel
from napari_histolex.base.errors import HistolexError
from napari_histolex.progress import Cancelled, Progress
from napari_histolex.sparse import DFDL, learn_dictionary, omp
from napari_histolex.sparse._omp import OmpCoder
from napari_histolex.sparse._update import code_moments, descend, valid_rho


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def planted(seed, n_samples=1500, n_atoms=20, n_values=30, n_nonzero=3, noise=0.01):
    """Unit samples that are noisy mixtures of a few atoms, and those atoms."""
    rng = np.random.default_rng(seed)
    atoms = unit(rng.normal(size=(n_atoms, n_values)))
    weights = rng.uniform(0.5, 1, (n_samples, n_nonzero)) * rng.choice([-1, 1], (n_samples, n_nonzero))
    codes = rng.permuted(np.pad(weights, [(0, 0), (0, n_atoms - n_nonzero)]), axis=1)
    return unit(codes @ atoms + noise * rng.normal(size=(n_samples, n_values))), atoms


def learn(inside, outside, seed=0, **options):
    defaults = {"n_atoms": 20, "n_nonzero": 3, "rho": 0.001, "max_iter": 10, "tol": 0}
    return learn_dictionary(inside, outside, rng=np.random.default_rng(seed), **defaults | options)


def mean_error(X, atoms, codes=None):
    codes = omp(X, atoms, 3) if codes is None else codes
    return np.square(X - codes @ atoms).sum(axis=1).mean()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(3))
def test_planted_atoms_come_back(seed, dtype):
    inside, truth = planted(seed)
    learned = learn(inside.astype(dtype), planted(99)[0], max_iter=40)
    assert learned.atoms.dtype == dtype
    np.testing.assert_allclose(np.linalg.norm(learned.atoms, axis=1), 1, atol=1e-6)
    assert (np.abs(truth @ learned.atoms.T).max(axis=1) > 0.99).mean() >= 0.9


@pytest.mark.parametrize("offset", [0, 1], ids=["spread", "nearly parallel"])
def test_each_update_lowers_the_objective(offset):
    sets = [unit(planted(seed, n_values=150)[0] + offset) for seed in (0, 1)]
    atoms, rho = sets[0][:40].copy(), 0.05
    for _ in range(5):
        codes = [omp(X, atoms, 3) for X in sets]
        (E, F), (other_E, other_F) = (code_moments(X, OmpCoder(atoms, 3).code(X), 40) for X in sets)
        np.testing.assert_allclose(E, codes[0].T @ sets[0] / 1500, atol=1e-12)
        np.testing.assert_allclose(F, (codes[0].T @ codes[0]).toarray() / 1500, atol=1e-12)
        values = []
        for _ in range(4):
            values.append(mean_error(sets[0], atoms, codes[0]) - rho * mean_error(sets[1], atoms, codes[1]))
            descend(atoms, E - rho * other_E, F - rho * other_F, np.ones(40, bool))
        assert (np.diff(values) < 0).all()


def test_the_reported_objective_is_the_papers_and_falls():
    inside, outside = planted(0)[0], planted(1, n_samples=500)[0]
    before, after = (learn(inside, outside, rho=0.01, max_iter=n) for n in (5, 6))
    expected = mean_error(inside, before.atoms) - after.rho * mean_error(outside, before.atoms)
    assert after.objective[-1] == pytest.approx(expected)
    assert (np.diff(after.objective) < 0).all()


def test_rho_raises_the_complementary_residual():
    # Many dictionaries suit isotropic samples equally well, which leaves ρ the choice among them.
    inside, outside = unit(np.random.default_rng(0).normal(size=(1500, 30))), planted(1)[0]
    plain, discriminative = (learn(inside, outside, rho=rho, max_iter=30) for rho in (0, 0.3))
    assert mean_error(outside, discriminative.atoms) > 1.02 * mean_error(outside, plain.atoms)


@pytest.mark.parametrize("seed", range(5))
def test_rho_is_lowered_as_by_the_papers_loop(seed):
    own, other = (codes.T @ codes for codes in np.random.default_rng(seed).normal(size=(2, 12, 8)))
    expected = 5.0
    while np.linalg.eigvalsh(own - expected * other)[0] < 0:
        expected *= 0.9
    assert valid_rho(5.0, own, other) == pytest.approx(expected)
    assert valid_rho(expected / 2, own, other) == expected / 2


def test_an_atom_that_only_other_classes_use_leaves_rho_alone():
    assert valid_rho(0.5, np.diag([1.0, 0.0]), np.eye(2)) == 0.5


def test_dead_atoms_are_replaced():
    # Nearly every start is four copies of the common sample.
    inside = np.repeat(np.eye(4), [500, 1, 1, 1], axis=0)
    learned = learn(inside, inside[:0], n_atoms=4, n_nonzero=1)
    np.testing.assert_allclose(np.abs(learned.atoms).max(axis=0), 1)


@pytest.mark.parametrize("n_nonzero", [3, None])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", ["few", "one", "some blank", "all blank", "identical"])
def test_degenerate_samples_give_unit_atoms(case, dtype, n_nonzero):
    X = planted(0, n_samples=6)[0]
    inside = {
        "few": X,
        "one": X[:1],
        "some blank": np.vstack([X, np.zeros((50, 30))]),
        "all blank": 0 * X,
        "identical": np.ones((50, 30)),
    }[case].astype(dtype)
    learned = learn(inside, planted(1)[0], n_nonzero=n_nonzero, tol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(learned.atoms, axis=1), np.ones(20), atol=1e-6)
    assert np.isfinite(learned.objective).all()
    assert mean_error(inside, learned.atoms) < 1e-4


def test_estimated_sparsity_follows_the_data_and_the_penalty():
    def estimate(n_nonzero, alpha):
        inside = planted(0, n_nonzero=n_nonzero)[0]
        return learn(inside, inside[:0], n_nonzero=None, alpha=alpha, max_iter=1).n_nonzero

    assert estimate(1, 0.1) <= 2 < estimate(4, 0.1) < estimate(4, 0.02)


def test_convergence_stops_early_and_progress_is_reported():
    shares, curve = [], []
    progress = Progress(lambda share, _: shares.append(share), lambda *point: curve.append(point))
    learned = learn(planted(0)[0], planted(1)[0], max_iter=200, tol=1e-3, progress=progress, curve="gland")
    assert 3 < len(learned.objective) < 100
    assert curve == [("gland", value) for value in learned.objective]
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_learning_can_be_cancelled():
    progress = Progress(on_objective=lambda *_: progress.cancel())
    with pytest.raises(Cancelled):
        learn(planted(0)[0], planted(1)[0], progress=progress)


def test_the_seed_alone_decides_the_atoms(monkeypatch):
    inside, outside = (planted(seed, n_samples=9000, n_values=140)[0].astype(np.float32) for seed in (0, 1))
    results = []
    for cores, seed in ((1, 0), (3, 0), (3, 1)):
        monkeypatch.setattr(parallel, "n_cores", lambda cores=cores: cores)
        results.append(learn(inside, outside, seed, max_iter=3).atoms)
    np.testing.assert_array_equal(results[0], results[1])
    assert not np.allclose(results[1], results[2])


@pytest.mark.parametrize(
    ("inside", "options", "message"),
    [
        (np.ones((0, 3)), {}, "at least one sample"),
        (np.ones((5, 4)), {}, "outside must have 4 values"),
        (np.full((5, 3), np.nan), {}, "inside must be finite"),
        (np.eye(3), {"n_atoms": 0}, "n_atoms"),
        (np.eye(3), {"n_nonzero": 1.5}, "n_nonzero"),
        (np.eye(3), {"rho": -1}, "rho"),
    ],
)
def test_bad_input_is_named(inside, options, message):
    with pytest.raises(HistolexError, match=message):
        learn(inside, np.eye(3), **options)


def test_dfdl_classifies_new_samples_of_three_classes():
    X = np.vstack([planted(seed, n_samples=600)[0] for seed in range(3)])
    y = np.repeat(["stroma", "gland", "tumour"], 600)
    curves = set()
    progress = Progress(on_objective=lambda name, _: curves.add(name))
    model = DFDL(n_atoms=20, n_nonzero=3, random_state=0).fit(X[::2], y[::2], progress=progress)
    assert model.score(X[1::2], y[1::2]) > 0.97
    assert [atoms.shape for atoms in model.dictionaries_] == [(20, 30)] * 3
    assert curves == set(y)


def test_dfdl_needs_two_classes():
    with pytest.raises(HistolexError, match="two classes"):
        DFDL().fit(np.eye(3), ["gland"] * 3)


@parametrize_with_checks([DFDL(n_atoms=5, max_iter=3)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("module", ["_omp", "_lasso", "_residuals", "_learning", "_dfdl"])
def test_docstring_examples(module):
    outcome = doctest.testmod(import_module(f"napari_histolex.sparse.{module}"))
    assert outcome.attempted > 0
    assert outcome.failed == 0
