"""What the kernels assume of Numba: threads, forks, and a cache that may have nowhere to go."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from textures import halves
from threadpoolctl import threadpool_info

import napari_histolex
from napari_histolex import LSSVM
from napari_histolex.base.parallel import parallel_map, serial_blas
from napari_histolex.progress import Cancelled, Progress
from napari_histolex.sparse import lasso, omp
from napari_histolex.symptoms import rank_survey


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_threads_that_run_the_kernels_at_once_get_what_one_gets(model):
    rng, image = np.random.default_rng(0), halves()[0]
    X, D = rng.random((2000, 24)), rng.normal(size=(40, 24))
    jobs = [
        lambda: omp(X, D, 4).toarray(),
        lambda: lasso(X, D, 0.5).toarray(),
        lambda: rank_survey(X[:40], [2, 3], n_runs=4, max_iter=40, random_state=0).rss,
        lambda: LSSVM(random_state=0).fit(X[:60], X[:60, 0] > 0.5).dual_coef_,
        lambda: model.predict(image).probabilities,
    ]
    alone = [job() for job in jobs]
    with ThreadPoolExecutor(10) as pool:
        for found, expected in zip(pool.map(lambda job: job(), jobs * 4), alone * 4, strict=True):
            np.testing.assert_array_equal(found, expected)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_is_limited_until_the_last_thread_is_done_whichever_came_first():
    before, first, second = blas_threads(), serial_blas(), serial_blas()
    if before <= {1}:
        pytest.skip("BLAS has one thread anyway")
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        during = other.submit(blas_threads).result()
        other.submit(second.__exit__, None, None, None).result()
        assert (during, blas_threads()) == ({1}, before)
        assert other.submit(parallel_map, lambda _: blas_threads(), range(2)).result() == [{1}, {1}]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not start workers by a fork")
def test_the_kernels_start_no_threading_layer_and_so_survive_a_fork(model, tmp_path):
    model.save(tmp_path / "m.histolex")
    np.save(tmp_path / "image.npy", halves((600, 600))[0])
    code = """
import multiprocessing, numba, numpy
from napari_histolex import TissueModel

def classify():
    return TissueModel.load("m.histolex").predict(numpy.load("image.npy")).probabilities

expected = classify()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert (pool.apply(classify) == expected).all()
try:
    print(numba.threading_layer())
except ValueError:
    print("none")
"""
    assert python(code, cwd=tmp_path) == "none"


@pytest.mark.skipif(sys.platform == "win32", reason="the user's cache folder is not set by the environment")
def test_an_install_where_nothing_can_be_written_works(tmp_path):
    # A file in a folder's place stops even root, whom permissions do not.
    source, ignored = Path(napari_histolex.__file__).parent, shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(source, tmp_path / source.name, ignore=ignored)
    for folder in {file.parent for file in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(package / "__pycache__"))
    code = """
import numpy
from napari_histolex import LSSVM, NMFBFS, TissueModel
from napari_histolex.sparse._update import _add_pairs

half = numpy.zeros((1, 1))
_add_pairs(half, numpy.zeros((1, 1), int), numpy.full((1, 1), 4.0), numpy.ones(1, int))
print(half.item(), _add_pairs.stats.cache_path)
"""
    assert python(code, cwd=tmp_path, env=os.environ | nowhere) == "8.0 None"


def test_ctrl_c_stops_the_items_that_are_under_way(monkeypatch):
    monkeypatch.setattr("napari_histolex.base.parallel.n_cores", lambda: 2)
    both_started, stopped = threading.Barrier(2), []

    def press_ctrl_c(*_):
        raise KeyboardInterrupt

    progress = Progress(press_ctrl_c)

    def work(is_long):
        both_started.wait(60)
        try:
            for _ in range(6000 * is_long):
                progress.check()
                threading.Event().wait(0.01)
        except Cancelled:
            stopped.append(is_long)

    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, [False, True], progress)
    assert stopped == [True]
