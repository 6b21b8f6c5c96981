"""Time the symptom analysis, and measure its shortlist, its intervals and how well it finds planted groups.

python benchmarks/symptoms.py [speed] [whole] [large] [shortlist] [coverage] [defaults] [recovery]

`whole` also times the release whose source folder is in HISTOLEX_RELEASE, if that is set.
"""

import os
import resource
import sys
import tempfile
import time
import warnings
from itertools import combinations, product

import numpy as np
from common import HISTOLEX, data_folder, timed, timed_process
from scipy.linalg import cho_factor, cho_solve
from sklearn.decomposition import NMF

from napari_histolex import NMFBFS
from napari_histolex.base.parallel import parallel_map
from napari_histolex.base.scores import recalls
from napari_histolex.progress import Progress
from napari_histolex.symptoms import analyse, rank_survey, read_symptom_table
from napari_histolex.symptoms.reading.table import SymptomTable, sample_table
from napari_histolex.symptoms.simulate import Clinic, simulate
from napari_histolex.symptoms.validation.lssvm import GAMMA_GRID, SIGMA2_GRID
from napari_histolex.symptoms.validation.lssvm_grid import held_out_scorer, squared_distances
from napari_histolex.symptoms.validation.protocols import outer_folds
from napari_histolex.symptoms.validation.trial import ALL, SAVED, SHORTLIST, WITHOUT_NMF, FeatureSet, Trial

TABLES = {
    "dermatology.csv": "Classification",
    "diabetes_data_upload.csv": "class",
    "hcc-data.txt": "1_survives_0_dies",
    "cirrhosis.csv": "Stage",
}
# Only calls that the first release has too. A small table goes first, for the imports and the kernels.
ANALYSIS = """
import sys, time
from napari_histolex.symptoms import analyse, read_symptom_table
data = read_symptom_table(sys.argv[1], label="stage").data()
analyse(data.take(range(60)), n_runs=2)
wall, cpu = time.perf_counter(), time.process_time()
analyse(data)
print(f"{time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} CPU s", end="")
"""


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
        lambda: np.array(parallel_map(held_out_scorer(X, data.classes, folds, GAMMA_GRID, False), SIGMA2_GRID)),
    )
    print(f"  scores differ by at most {np.abs(found - expected).max():.3f}")
    whole_analysis("Sample table", sample_table)


def whole(sizes=(400, 4000)):
    """The analysis alone, and the command from its start to the last exported figure."""
    release = os.environ.get("HISTOLEX_RELEASE")
    for n_patients, source in product(sizes, [None, release] if release else [None]):
        with tempfile.TemporaryDirectory() as folder:
            table, environment = f"{folder}/patients.csv", {"PYTHONPATH": source} if source else {}
            simulate(n_patients=n_patients, n_symptoms=60).table.to_csv(table, index=False)
            alone = timed_process(sys.executable, "-c", ANALYSIS, table, **environment).output
            used = timed_process(HISTOLEX, "symptoms", table, "--label", "stage", "-o", f"{folder}/out", **environment)
        command = f"{used.wall:.1f} s, {used.cpu:.1f} CPU s, {used.peak_gb:.2f} GB"
        print(f"{n_patients} × 60, {source or 'this version'}: analysis {alone}; command {command}")


def elastic_net_needs(data, settings, score):
    """The fewest questions with which Elastic Net reaches `score`, in the same folds and with the same classifier."""
    trials = [
        (Trial(train, settings.changed(shortlist_size=1), None), test)
        for train, test in outer_folds(data, settings.seed)
    ]

    def accuracy(trial, test, size):
        said = trial.predict(FeatureSet.of(trial.rankings["Elastic Net"][:size]), test, Progress())
        return recalls(said.truth, said.predicted).mean()

    sizes = range(1, data.values.shape[1] + 1)
    return next((n for n in sizes if np.mean([accuracy(*trial, n) for trial in trials]) >= score), sizes[-1])


def shortlist(seeds=range(3)):
    for file, label in TABLES.items():
        data, rows = read_symptom_table(data_folder() / "tables" / file, label=label).data(), []
        for seed in seeds:
            analysis = analyse(data, seed=seed)
            nested = analysis.validation.nested
            rivals = (f"{name}, shortlist's size" for name in ("Elastic Net", "mRMR", "ReliefF"))
            row = {name: 100 * nested[name].estimate.value for name in (SHORTLIST, ALL, SAVED, WITHOUT_NMF, *rivals)}
            row["questions in folds"], row["final list"] = nested[SHORTLIST].questions.mean(), len(analysis.shortlist)
            row["Elastic Net needs"] = elastic_net_needs(data, analysis.settings, nested[SHORTLIST].estimate.value)
            rows.append(row)
        print(f"{file}: {data.values.shape[1]} symptoms, chance {100 / len(data.class_names):.1f}")
        for name in rows[0]:
            values = [row[name] for row in rows]
            print(f"  {name}: {np.mean(values):.1f} ({min(values):.1f} to {max(values):.1f})", flush=True)


CLINICS = {  # class shares, symptoms, most visits, missing share
    "repeated visits": ([0.5, 0.5], 12, 5, 0),
    "short checklist": ([0.5, 0.5], 4, 1, 0),
    "missing values": ([1 / 3] * 3, 12, 1, 0.25),
    "unequal classes": ([0.85, 0.15], 12, 1, 0),
    "all four": ([0.6, 0.25, 0.15], 5, 4, 0.15),
}


def coverage(n_tables=20, n_patients=100):
    """The truth is what the model that was fitted on the whole table scores on 2,000 new patients."""
    names = SHORTLIST, SAVED, ALL
    for (number, (kind, (shares, n_symptoms, visits, missing))), signal in product(enumerate(CLINICS.items()), (0, 1)):
        found = []
        for seed in range(100, 100 + n_tables):  # other seeds than those that the interval was designed on
            rng = np.random.default_rng([number, signal, seed])
            # Up to four symptoms differ between the classes.
            shifts = signal * rng.uniform(-0.3, 0.3, (len(shares), n_symptoms)) * (np.arange(n_symptoms) < 4)
            clinic = Clinic(rng.uniform(0.32, 0.5, n_symptoms) + shifts, np.array(shares), visits, missing)
            analysis = analyse(clinic.draw(n_patients, rng), compare=False, n_runs=8, seed=seed)
            new, trial, row = clinic.draw(2000, rng), analysis.trial, []
            sets = trial.own_sets([0], Progress())
            for name in names:
                said, estimate = trial.predict(sets[name], new, Progress()), analysis.validation.nested[name].estimate
                truth = recalls(said.truth, said.predicted).mean() if signal else 1 / len(shares)
                row.append((estimate.value, truth, estimate.low <= truth <= estimate.high))
            found.append(row)
        results = zip(names, 100 * np.mean(found, axis=0), strict=True)
        scores = "; ".join(
            f"{name} {said:.1f} for {true:.1f}, covered {share:.0f}%" for name, (said, true, share) in results
        )
        print(f"{kind}, {'signal' if signal else 'random labels'}: {scores}", flush=True)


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
    for part in (speed, whole, large, shortlist, coverage, defaults, recovery):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
