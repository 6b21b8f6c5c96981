import subprocess
import sys
import threading
from contextlib import closing

import pytest

from napari_histolex import HistolexError
from napari_histolex.app.scheduler import Scheduler


@pytest.fixture
def scheduler():
    with closing(Scheduler()) as scheduler:
        yield scheduler


def endless(progress):
    while True:
        progress.check()
        threading.Event().wait(0.001)


def fail(error):
    raise error


def test_added_jobs_take_turns_and_a_started_one_replaces_them(scheduler):
    lane, done = scheduler.lane(), []
    for number in range(3):
        lane.add("Counting", lambda _, number=number: number, done.append)
    scheduler.settle()
    lane.add("Waiting", endless, done.append)
    lane.add("Never", lambda _: "never", done.append)
    lane.start("Last", lambda _: threading.current_thread(), done.append)
    scheduler.settle()
    assert done[:-1] == [0, 1, 2]
    assert done[-1] is not threading.current_thread()


@pytest.mark.parametrize("error", [HistolexError("No good."), KeyError("No good.")])
@pytest.mark.parametrize("where", ["work", "on_done"])
def test_a_failure_is_shown_and_logged_and_no_later_job_hides_it(scheduler, caplog, error, where):
    lane, failures = scheduler.lane(), []
    scheduler.failed.connect(lambda jobs: failures.append(jobs.message))
    lane.add("Failing", **{"work": lambda _: None, where: lambda _: fail(error)})
    lane.add("Saving", lambda _: None, lambda _: lane.report("Saved."))
    scheduler.settle()
    assert lane.failed
    assert lane.message == f"{failures[0]} Saved."
    assert "No good." in failures[0]
    assert "No good." in caplog.text


def test_closing_leaves_no_thread_and_takes_no_more_work(scheduler):
    before, lane = set(threading.enumerate()), scheduler.lane()
    lane.start("Waiting", endless)
    scheduler.close()
    lane.start("Waiting", endless)
    assert set(threading.enumerate()) <= before
    assert not scheduler.busy


LEAVING_PROCESS = """
import sys
from pathlib import Path
import numpy as np, shapely
from napari_histolex.app.session import Session
from napari_histolex.study.project.records import ImageSource

session = Session()
session.projects.save_as(Path(sys.argv[1]))
pixels = np.random.default_rng(0).integers(0, 200, (600, 600, 3), dtype=np.uint8)
session.workspace.choose_image(session.workspace.add_image(ImageSource("noise", [pixels], (600, 600))))
session.workspace.paint(shapely.box(0, 0, 300, 600), "Tumour")
session.workspace.paint(shapely.box(300, 0, 600, 600), "Stroma")
session.training.train()
session.workspace.paint(shapely.box(0, 0, 9, 9), "Last")
"""


def test_leaving_python_amid_work_saves_the_last_edit_and_says_nothing(tmp_path):
    run = subprocess.run([sys.executable, "-c", LEAVING_PROCESS, tmp_path], capture_output=True, text=True, check=True)
    assert run.stderr == ""
    assert "Last" in (tmp_path / "regions" / "noise.histolex.geojson").read_text()
