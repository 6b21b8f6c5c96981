"""`histolex predict` as a real process, with a real Dask cluster on loopback, and with either of them killed."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import PIL.Image
import pytest
import shapely
from textures import halves

from napari_histolex.base.errors import HistolexError
from napari_histolex.progress import Progress
from napari_histolex.reports.cohort import Case, cluster, find_cases, predict_cohort
from napari_histolex.study import Region, write_regions

N_IMAGES = 12
DASK, HISTOLEX = ["-m", "dask"], ["-c", "from napari_histolex.cli import main; main()"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# Holds the first worker to reach its second image, so that it is killed at work however fast the machine is.
STALL = """
import contextlib, os, pathlib, threading
from napari_histolex.reports.cohort import cluster, work
seen = []
def classify(model, task):
    seen.append(task)
    if len(seen) == 2:
        with contextlib.suppress(FileExistsError):
            os.mkdir("stalled")
            pathlib.Path("stalled", pathlib.Path(__file__).stem).touch()
            threading.Event().wait()
    return work.classify(model, task)
cluster.classify = classify
"""


def until(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@pytest.fixture
def start(tmp_path):
    """Starts Python processes that end with the test."""
    with ExitStack() as stack:

        def start(*words, **options):
            process = stack.enter_context(subprocess.Popen([sys.executable, *map(str, words)], cwd=tmp_path, **options))
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def scheduler(start, tmp_path):
    file = tmp_path / "scheduler.json"
    process = start(*DASK, "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file)
    until(lambda: file.is_file() and file.read_text().rstrip().endswith("}"))
    process.address = json.loads(file.read_text())["address"]
    return process


@pytest.fixture
def worker(start, scheduler, tmp_path):
    options = [*LOOPBACK, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path]
    return lambda *more: start(*DASK, "worker", scheduler.address, *options, *more)


@pytest.fixture(scope="module")
def clean(model, tmp_path_factory):
    """An undisturbed run in this process, beside its model and study table."""
    folder = tmp_path_factory.mktemp("cohort")
    for index in range(N_IMAGES):
        PIL.Image.fromarray(halves((128, 128 + 32 * index), index)[0]).save(folder / f"{index}.png")
    write_regions(folder / "fold.geojson", [Region(shapely.box(0, 0, 48, 48), "Ignore")])
    rows = [f"{index}.png,P{index // 2},fold.geojson" for index in range(N_IMAGES)]
    (folder / "study.csv").write_text("\n".join(["image,patient,regions", *rows]))
    model.save(folder / "m.histolex")
    return predict_cohort(model, find_cases([folder / "study.csv"]), folder / "clean").folder


def predict(clean):
    return ["predict", clean.with_name("m.histolex"), clean.with_name("study.csv"), "-o", "out"]


def results(folder):
    files = [*folder.glob("*.csv"), *(folder / "overlays").iterdir()]
    return {file.name: file.read_bytes() for file in files}


def test_killing_a_worker_changes_no_result(start, scheduler, worker, clean, tmp_path):
    from distributed import Client

    workers = {}
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").write_text(STALL)
        workers[name] = worker("--preload", tmp_path / f"{name}.py")
    with Client(scheduler.address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=300)
    command = start(*HISTOLEX, *predict(clean), "--scheduler", scheduler.address)
    until(lambda: any(tmp_path.glob("stalled/*")) or command.poll() is not None)
    assert command.poll() is None
    workers[next(tmp_path.glob("stalled/*")).name].kill()
    assert command.wait(300) == 0
    assert results(tmp_path / "out") == results(clean)


def test_killing_and_rerunning_the_command_changes_no_result(start, clean, tmp_path):
    # It is held between an image's outputs and their record, the worst moment to die.
    stall = """
import pathlib, threading
from napari_histolex.reports.cohort import folder
real, records, lock = folder.atomic_write, [], threading.Lock()
def atomic_write(path):
    with lock:
        records.extend([path] * (path.suffix == ".json"))
        if len(records) > 5:
            pathlib.Path("stalled").touch()
            threading.Event().wait()
    return real(path)
folder.atomic_write = atomic_write
"""
    command = start("-c", stall + HISTOLEX[1], *predict(clean))
    out = tmp_path / "out"
    until(lambda: (tmp_path / "stalled").exists() and len(list(out.glob(".histolex-cohort/*.json"))) == 5)
    command.kill()
    command.wait()
    assert not (out / "summary.csv").exists()
    without_dask = "import sys; sys.modules['dask'] = sys.modules['distributed'] = None; " + HISTOLEX[1]
    said = start("-c", without_dask, *predict(clean), stdout=subprocess.PIPE, text=True).communicate()[0]
    assert f"Classified {N_IMAGES} of {N_IMAGES} images (5 kept from an earlier run, " in said
    assert "only measured again" in said  # each core may have stored one more map
    assert said.count("was assumed") == 1
    assert results(out) == results(clean)


def test_a_cluster_that_cannot_do_the_work_gets_a_sentence(model, scheduler, worker, clean, tmp_path, monkeypatch):
    def run(address, image=clean.parent / "0.png"):
        predict_cohort(model, [Case(image)], tmp_path / "out", scheduler=address)

    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "distributed", None)
        with pytest.raises(HistolexError, match="pip install distributed"):
            run(scheduler.address)
    with monkeypatch.context() as patch, socket.socket() as deaf:
        patch.setattr(cluster, "CONNECT_SECONDS", 0.3)
        deaf.bind(("127.0.0.1", 0))
        for scheme in ("tcp", "tpc"):
            with pytest.raises(HistolexError, match="No Dask scheduler answers"):
                run(f"{scheme}://127.0.0.1:{deaf.getsockname()[1]}")
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "JOIN_SECONDS", 0.1)
        with pytest.raises(HistolexError, match="has no workers"):
            run(scheduler.address)
    with monkeypatch.context() as patch:
        worker()
        patch.setattr(cluster, "JOIN_SECONDS", 300)
        patch.setattr(cluster.platform, "python_version_tuple", lambda: ("3", "99", "0"))
        with pytest.raises(HistolexError, match=r"runs Python 3\.\d+ and this is 3\.99"):
            run(scheduler.address)
    if Path("/proc/self/cwd").is_dir():  # one path that differs between two processes of one machine
        monkeypatch.chdir(clean.parent)
        with pytest.raises(HistolexError, match="cannot see the same file"):
            run(scheduler.address, Path("/proc/self/cwd/0.png"))
    assert not (tmp_path / "out").exists()


def test_a_client_that_fails_to_start_is_closed(monkeypatch):
    from distributed import Client

    clients, start = [], Client.start
    monkeypatch.setattr(Client, "start", lambda client, **options: clients.append(client) or start(client, **options))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(HistolexError, match="certificates"):
            cluster._connect(f"tls://127.0.0.1:{deaf.getsockname()[1]}")
    assert [client.status for client in clients] == ["closed"]


@pytest.mark.parametrize(("victim", "message"), [("worker", "has lost its workers"), ("scheduler", "failed")])
def test_a_run_does_not_wait_for_a_dead_cluster(
    model, scheduler, worker, clean, tmp_path, monkeypatch, victim, message
):
    (tmp_path / "only.py").write_text(STALL)
    processes = {"worker": worker("--preload", tmp_path / "only.py"), "scheduler": scheduler}
    monkeypatch.setattr(cluster, "JOIN_SECONDS", 300)
    monkeypatch.setattr(cluster, "REPLACE_SECONDS", 1)
    progress = Progress(lambda *_: (tmp_path / "stalled").exists() and processes[victim].kill())
    cases = find_cases([clean.with_name("study.csv")])
    with pytest.raises(HistolexError, match=f"{message}.*run again to resume"):
        predict_cohort(model, cases, tmp_path / "out", scheduler=scheduler.address, progress=progress)
    assert not (tmp_path / "out" / "summary.csv").exists()
