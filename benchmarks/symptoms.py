"""Time NMFBFS beside plain implementations, and measure how well it finds planted groups.

python benchmarks/symptoms.py [speed] [large] [defaults] [recovery]
"""

import resource
import sys
import time
import warnings
from itertools import combinations, product

import numpy as np
from common import data_folder, timed
from scipy.linalg import cho_factor, cho_solve
from sklearn.decomposition import NMF

from napari_histolex import NMFBFS
from napari_histolex.symptoms import analyse, rank_survey
from napari_histolex.symptoms.reading.table import SymptomTable, sample_table
from napari_histolex.symptoms.simulate import simulate
from napari_histolex.symptoms.validation.lssvm import GAMMA_GRID, SIGMA2_GRID
from napari_histolex.symptoms.validation.lssvm_grid import held_out_scores, squared_distances


def compare(task, peer, ours):
    ours()
    (expected, peer_wall, peer_cpu), (found, wall, cpu) = timed(peer), timed(ours, 3)
    print(
        f"{task}: {peer_wall:.2f} s against {wall:.3f} s, {peer_wall / wall:.0f}× ({peer_cpu / cpu:.0f}× in CPU time)"
    )
    return expected, found


def scikit_learn_survey(X):
    options = {"init": "random", "solver": "mu", "beta_loss": "kullback-leibler", "max_iter": 500, "tol": 0}
    with warnings.catch_warnings(action="ignore"):
        errors = [
            [NMF(k, random_state=s, **options).fit(X).reconstruction_err_ for s in range(30)] for k in range(2, 8)
        ]
    return np.min(errors, axis=1) ** 2 / 2


def solve_each_pair(X, classes, folds):
    """One Cholesky factorisation for each pair and fold, with the kernel matrix made once a width."""
    targets = np.c_[np.ones(len(X)), 2 * np.eye(classes.max() + 1)[classes] - 1]
    scores = np.empty((len(SIGMA2_GRID), len(GAMMA_GRID), len(X), classes.max() + 1))
    for i, width in enumerate(SIGMA2_GRID):
        kernel = np.exp((-squared_distances(X, X) / width).clip(min=-100))
        for held in (folds == fold for fold in np.unique(folds)):
            inner, outer = kernel[np.ix_(~held, ~held)], kernel[np.ix_(held, ~held)]
            for j, gamma in enumerate(GAMMA_GRID):
                factor = cho_factor(inner + np.eye(len(inner)) / gamma, check_finite=False)
                solved = cho_solve(factor, targets[~held], check_finite=False)
                bias = solved[:, 1:].sum(axis=0) / solved[:, 0].sum()
                scores[i, j, held] = outer @ (solved[:, 1:] - solved[:, :1] * bias) + bias
    return scores


def whole_analysis(name, table):
    start, marks = time.perf_counter(), []
    analyse(table().data(), on_result=lambda _: marks.append(time.perf_counter() - start))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name}: selection {marks[0]:.1f} s, headline {marks[2]:.1f} s, all {marks[-1]:.1f} s, peak {peak:.2f} GB")


def speed():
    X = np.loadtxt(data_folder() / "nmf_reference" / "X.csv", delimiter=",").T
    expected, survey = compare(
        "Rank survey", lambda: scikit_learn_survey(X), lambda: rank_survey(X, max_iter=500, tol=0, random_state=0)
    )
    print(f"  best KL differs by at most {np.abs(survey.to_frame()['KL'] / expected - 1).max():.2%}")
    data = sample_table().data()
    X, folds = ((data.values - data.values.mean()) / data.values.std()).to_numpy(), np.arange(len(data.values)) % 5
    expected, found = compare(
        "LSSVM grid",
        lambda: solve_each_pair(X, data.classes, folds),
        lambda: held_out_scores(X, data.classes, folds, SIGMA2_GRID, GAMMA_GRID, balanced=False),
    )
    print(f"  scores differ by at most {np.abs(found - expected).max():.3f}")
    whole_analysis("Sample table", sample_table)


def large():
    cohort = simulate(7, n_patients=5000, n_symptoms=500, n_rare=50, group_sizes=(3, 2, 2, 5, 2, 2) * 5)
    whole_analysis("5,000 × 500", lambda: SymptomTable.from_frame(cohort.table, label="stage"))


def pairs(groups):
    return {frozenset(pair) for group in groups for pair in combinations(group, 2)}


def recover(seeds, representatives, thetas):
    for per_class in representatives:
        counts, by_chance = np.zeros((len(thetas), 3), int), 0
        for seed, correlation in product(seeds, [(0.6, 0.7), (0.6, 0.9)]):
            cohort, selector = (
                simulate(seed, correlation=correlation),
                NMFBFS(representatives=per_class, random_state=0),
            )
            by_chance += len(
                selector.fit(cohort.symptoms.apply(np.random.default_rng(seed).permutation), cohort.stages).groups_
            )
            selector.fit(cohort.symptoms, cohort.stages, sex=cohort.table["sex"])
            for row, theta in zip(counts, thetas, strict=True):
                merged, planted = pairs(selector.with_theta(theta).groups_), pairs(cohort.groups)
                row += len(merged & planted), len(planted), len(merged - planted)
        print(
            f"{per_class or 'All'} patients a class, {2 * len(seeds)} tables; {by_chance} groups with columns shuffled"
        )
        for theta, (found, planted, false) in zip(thetas, counts, strict=True):
            print(f"  θ = {theta or 'default'}: {found / planted:.1%} of {planted} planted pairs merged, {false} false")


def defaults():
    recover(range(12), [0, 40], [0.7, 0.8, 0.85, 0.9, 0.95])


def recovery():
    recover(range(1000, 1025), [None], [None])  # other seeds than those that the defaults were chosen on


if __name__ == "__main__":
    for part in (speed, large, defaults, recovery):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
