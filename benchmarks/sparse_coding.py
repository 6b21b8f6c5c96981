"""OMP, the lasso and dictionary learning beside SPAMS, on real patches and the same threads.

    python benchmarks/sparse_coding.py [--repeats 3] [--only small paper training]

SPAMS is timed in float32 and float64. Its time is the faster of those whose answer is right, that is, whose objective
is within 0.1% of its float64 objective.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
import spams
from common import data_folder, timed
from PIL import Image

from napari_histolex.base.parallel import n_cores
from napari_histolex.sparse import lasso, learn_dictionary, omp

ALPHA, RHO, TOLERANCE = 0.1, 0.001, 0.001
PAPER = {"side": 20, "n_atoms": 500, "n_nonzero": 30}
SMALL = {"side": 8, "n_atoms": 64, "n_nonzero": 5}
PATCHES_PER_CLASS = 10_000
PLAIN_ITERATIONS = 20


def class_patches(side):
    """Unit-norm raw RGB patches of each of the two GlaS classes."""
    folder, rng = data_folder() / "studies" / "glas", np.random.default_rng(0)
    classes = []
    for _, rows in pd.read_csv(folder / "train.csv").groupby("class"):
        patches = []
        for name in rows["image"]:
            image = np.asarray(Image.open(folder / name).convert("RGB"))
            corners = rng.integers(np.array(image.shape[:2]) - side, size=(PATCHES_PER_CLASS // len(rows) + 1, 2))
            patches += [image[y : y + side, x : x + side].ravel() for y, x in corners]
        classes.append(unit(rng.permutation(patches)[:PATCHES_PER_CLASS].astype(np.float32)))
    return classes


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def learn(inside, outside, n_atoms, n_nonzero, max_iter):
    rng = np.random.default_rng(0)
    options = {"n_atoms": n_atoms, "n_nonzero": n_nonzero, "rho": RHO, "max_iter": max_iter, "tol": 0}
    return learn_dictionary(inside, outside, rng=rng, **options).atoms


def squared_error(X, D, codes):
    return np.square(X - codes.toarray().astype(float) @ D).sum(axis=1).mean()


def lasso_objective(X, D, codes):
    return 0.5 * squared_error(X, D, codes) + ALPHA * np.abs(codes.data).sum(dtype=float) / len(X)


def spams_omp(X, D, n_nonzero):
    # Without an explicit eps, SPAMS returns empty codes in float32.
    return spams.omp(X.T, D.T, L=n_nonzero, eps=0.0, numThreads=n_cores()).T


def spams_lasso(X, D):
    return spams.lasso(X.T, D.T, lambda1=ALPHA, mode=2, numThreads=n_cores()).T


def measure(code, objective, X, D, repeats):
    """Wall seconds, CPU seconds and objective, by precision."""
    results = {}
    for dtype in ("float32", "float64"):
        samples, atoms = X.astype(dtype), D.astype(dtype)
        code(samples[:600], atoms)
        codes, wall, cpu = timed(partial(code, samples, atoms), repeats)
        results[dtype] = wall, cpu, objective(X, D, codes)
    return results


def compare(name, ours, theirs, objective, X, D, repeats):
    ours, theirs = measure(ours, objective, X, D, repeats), measure(theirs, objective, X, D, repeats)
    reference = theirs["float64"][2]
    best_wall, best_cpu, _ = min(row for row in theirs.values() if row[2] <= reference * (1 + TOLERANCE))
    print(f"\n{name}: {len(X)} patches of {X.shape[1]} values, {len(D)} atoms")
    for who, results in (("SPAMS", theirs), ("Histolex", ours)):
        for dtype, (wall, cpu, value) in results.items():
            print(
                f"  {who:9}{dtype} {wall:7.3f} s ({best_wall / wall:4.1f}x)  CPU {cpu:7.3f} s ({best_cpu / cpu:4.1f}x)"
                f"  objective {value:.6g} ({value / reference - 1:+.4%})"
            )


def coding(repeats, side, n_atoms, n_nonzero):
    first, second = class_patches(side)
    X = np.vstack([first, second])
    learned = [learn(*pair, n_atoms, n_nonzero, max_iter=5) for pair in ((first, second), (second, first))]
    # Training starts from raw patches, the hardest atoms to code with, and goes on with learned ones.
    for kind, D in (("raw", first[:n_atoms]), ("learned", learned[0])):
        coders = partial(omp, n_nonzero=n_nonzero), partial(spams_omp, n_nonzero=n_nonzero)
        compare(f"OMP, L = {n_nonzero}, {kind} atoms", *coders, squared_error, X, D, repeats)
    coders = partial(lasso, alpha=ALPHA), spams_lasso
    compare("Lasso, both classes' atoms", *coders, lasso_objective, X, np.vstack(learned), repeats)


def plain_algorithm(inside, outside, n_atoms, n_nonzero):
    """Algorithm 1 as printed, coding with SPAMS in float32. Returns the atoms and the coding's wall and CPU seconds."""
    X, n = np.vstack([inside, outside]), len(inside)
    D = inside[np.random.default_rng(0).choice(n, n_atoms, replace=False)].astype(float)
    rho, seconds = RHO, np.zeros(2)
    for _ in range(PLAIN_ITERATIONS):
        codes, *spent = timed(partial(spams_omp, X, D.astype(np.float32), n_nonzero))
        seconds += spent
        own, other = np.split(codes.toarray().astype(float), [n])
        own_F, other_F = own.T @ own / n, other.T @ other / len(other)
        used = np.flatnonzero(own_F.diagonal())
        while np.linalg.eigvalsh((own_F - rho * other_F)[np.ix_(used, used)])[0] < -1e-12:
            rho *= 0.9
        E, F = own.T @ inside / n - rho * other.T @ outside / len(other), own_F - rho * other_F
        for _ in range(10):  # enough sweeps to solve problem (4)
            for j in used:
                atom = E[j] - F[j] @ D + F[j, j] * D[j]
                D[j] = atom / np.linalg.norm(atom)
    return D, *seconds


def training(repeats, side, n_atoms, n_nonzero):
    inside, outside = class_patches(side)

    def objective(D):
        D = D.astype(float)
        own, other = (squared_error(X, D, spams_omp(X.astype(float), D, n_nonzero)) for X in (inside, outside))
        return own - RHO * other

    plain, plain_wall, plain_cpu = plain_algorithm(inside, outside, n_atoms, n_nonzero)
    reference = objective(plain)
    print(f"\nTraining: {PLAIN_ITERATIONS} plain iterations reach {reference:.6g}")
    print(f"  SPAMS's coding alone    {plain_wall:6.2f} s         CPU {plain_cpu:6.2f} s")
    for max_iter in (16, PLAIN_ITERATIONS):
        atoms, wall, cpu = timed(partial(learn, inside, outside, n_atoms, n_nonzero, max_iter), repeats)
        print(
            f"  Histolex, {max_iter} iterations {wall:6.2f} s ({wall / plain_wall:4.0%})"
            f"  CPU {cpu:6.2f} s ({cpu / plain_cpu:4.0%})  objective {objective(atoms) / reference - 1:+.2%}"
        )


if __name__ == "__main__":
    parts = {
        "small": partial(coding, **SMALL),
        "paper": partial(coding, **PAPER),
        "training": partial(training, **PAPER),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3, help="report the fastest of this many runs")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    print(f"{n_cores()} threads. In brackets: the speed against SPAMS at its fastest right precision.")
    for part in arguments.only:
        parts[part](arguments.repeats)
