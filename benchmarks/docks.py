"""How quickly the docks answer, in a real 1366×768 window.

xvfb-run -a python benchmarks/docks.py [PART...]    the parts are those of PARTS, at the end

A row runs from an action until its result is painted. A stall is the longest gap between the beats of a 10 ms timer, in
the interface thread's CPU time and by the clock. Repaints are given apart, since without a GPU they are mostly Mesa's.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import napari
import numpy as np
from common import data_folder
from qtpy.QtCore import QEvent, QEventLoop, QTimer
from qtpy.QtWidgets import QApplication

# Histolex, and whatever napari does not import itself, is imported late: `opening` has to pay for it.
PLUGIN = "napari-histolex"
DOCKS = ["Tissue workbench", "Select symptoms"]
HEADING = (
    "| Action | s | CPU s | Stall, CPU ms | Stall, ms | Repaint, CPU ms | Target, s |\n|---|---|---|---|---|---|---|"
)
TILE, ROWS, COLUMNS = 200, 10, 15
CLASSES = ["Tumour", "Stroma", "Normal"]
PATIENCE = 180  # seconds


def clocks():
    return np.array([time.thread_time(), time.perf_counter()])


class Application(QApplication):
    """Keeps the interface thread's CPU and wall seconds in each repaint."""

    def __init__(self):
        self.repaints, self._painting = [], False
        super().__init__([])

    def notify(self, receiver, event):
        if self._painting or event.type() not in (QEvent.Type.UpdateRequest, QEvent.Type.Expose):
            return super().notify(receiver, event)
        self._painting, start = True, clocks()
        try:
            return super().notify(receiver, event)
        finally:
            self._painting = False
            self.repaints.append(clocks() - start)


application = cache(Application)  # it has to outlast every window


def run(action=lambda: None, done=lambda: True):
    """Do `action` as an event, like a user's, and wait for `done()` and a repaint. Gives a row's figures."""
    loop, pulse = QEventLoop(), QTimer()
    wall, cpu, last = time.perf_counter(), time.process_time(), clocks()
    stalls, repaints, acted, finished = [], [0.0], [], []
    application().repaints = []

    def beat():
        nonlocal last
        now, painted, application().repaints = clocks(), application().repaints, []
        stalls.append(now - last - sum(painted))
        repaints.extend(each[0] for each in painted)
        last = now
        if finished or time.perf_counter() > wall + PATIENCE:
            loop.quit()
        elif acted and done():
            finished.append(True)  # one more beat lets the window repaint

    pulse.timeout.connect(beat)
    pulse.start(10)
    QTimer.singleShot(0, lambda: acted.append(action()))
    loop.exec()
    pulse.stop()
    if not finished:
        sys.exit("The docks did not finish.")
    milliseconds = 1000 * np.array([*np.max(stalls, axis=0), max(repaints)])
    return np.array([time.perf_counter() - wall, time.process_time() - cpu, *milliseconds])


def report(title, figures, target=""):
    print("| {} | {:.2f} | {:.2f} | {:.0f} | {:.0f} | {:.0f} | {} |".format(title, *figures, target), flush=True)


def report_worst(title, runs, target=""):
    report(f"{title}, worst of {len(runs)} (median {np.median(runs, axis=0)[0]:.2f} s)", np.max(runs, axis=0), target)


def wait_for_kernels(session):
    run(done=partial(idle, session))


def window():
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    run()
    return viewer


@contextmanager
def tissue_docks():
    """A window with the workbench, once the kernels are compiled, and its session and projects."""
    from napari_histolex.widgets.tissue.workbench import open_workbench

    viewer = window()
    session = open_workbench(viewer).session
    wait_for_kernels(session)
    yield viewer, session, session.projects
    session.close()
    viewer.close()


def overlaid(session):
    is_busy = session.training.jobs.busy or session.drawing.busy or session.canvas.is_behind
    return session.results.prediction and not (is_busy or session.results.overlay_is_stale)


def idle(session):
    return not (session.scheduler.busy or session.busy)


@cache
def mosaic(kind):
    import PIL.Image

    paths = sorted((data_folder() / "studies" / "luad" / kind).iterdir())
    tiles = [np.asarray(PIL.Image.open(path))[:TILE, :TILE] for path in paths]
    tiles = [tile for tile in tiles if tile.shape[:2] == (TILE, TILE)]
    return np.vstack([np.hstack([tiles[(r * COLUMNS + c) % len(tiles)] for c in range(COLUMNS)]) for r in range(ROWS)])


def squares(count, side=60):
    """Strokes of each class in turn, where the mosaic's masks give it most room."""
    import shapely
    from skimage.measure import block_reduce

    mask, rng = mosaic("masks"), np.random.default_rng(0)
    shares = [block_reduce(mask == label + 1, side, np.mean) for label in range(len(CLASSES))]
    best = [np.argsort(-share.ravel() + 1e-6 * rng.random(share.size)) for share in shares]
    corners = [np.multiply(divmod(best[n % 3][n // 3], shares[0].shape[1]), side) for n in range(count)]
    return [(shapely.box(x, y, x + side, y + side), CLASSES[n % 3]) for n, (y, x) in enumerate(corners)]


def time_steps(viewer, title):
    from napari_histolex.widgets.tissue.workbench import STEPS, open_workbench

    bench = open_workbench(viewer)
    for step in [*STEPS[1:], STEPS[0]]:
        report(
            f"Go to {step.title}, {title}", run(partial(bench.go_to, step), lambda: not bench.session.scheduler.busy)
        )


def time_exports(layer, title, folder):
    for suffix in (".geojson", ".tif"):
        report(f"Export {title} as {suffix}", run(partial(layer.save, str(folder / f"export{suffix}"), plugin=PLUGIN)))


def opening(_):
    """Each dock as the first in a new process, with napari's window already up."""
    for name in DOCKS:
        subprocess.run([sys.executable, __file__, "--open", name], check=True)


def open_first(name):
    viewer = window()
    report(f"Open {name}", run(lambda: viewer.window.add_plugin_dock_widget(PLUGIN, name)), 1)
    os._exit(0)  # without waiting for the kernels


def napari_alone(_):
    """What napari takes for the same layers, which no dock can better."""
    viewer, pixels = window(), mosaic("images")
    for title in ("a first", "another"):
        report(f"napari alone adds {title} image", run(partial(viewer.add_image, pixels)))
    report("napari alone removes a layer", run(viewer.layers.pop))
    viewer.close()


def review(scratch):
    """Three classes, and then twenty, on a 6-megapixel mosaic of lung adenocarcinoma."""
    from napari_histolex.app.overlay_view import ProbabilityMap

    strokes, pixels = squares(65), mosaic("images")
    with tissue_docks() as (viewer, session, _):
        workspace, done = session.workspace, partial(overlaid, session)

        def train_and_correct(title, first, later, targets=("", "")):
            for stroke in first:
                workspace.paint(*stroke)
            run()
            report(f"First overlay, {title}", run(session.training.train, done), targets[0])
            updates = [run(partial(workspace.paint, *stroke), done) for stroke in later]
            report_worst(f"Update after a stroke, {title}", updates, targets[1])

        report("Add an image layer", run(lambda: viewer.add_image(pixels, name="mosaic"), partial(idle, session)))
        train_and_correct("3 classes", strokes[:15], strokes[15:18], (5, 1))
        report("Show a probability map", run(partial(session.view.show_map, ProbabilityMap()), done))
        run(partial(session.view.show_map, None))

        time_exports(viewer.layers["Overlay"], "the overlay", scratch)
        stopped = []
        run(session.training.train, lambda: session.training.jobs.fraction > 0.1 or not session.training.jobs.busy)
        if not session.training.jobs.busy:
            sys.exit("Training ended before it could be cancelled.")

        def cancel():
            session.training.jobs.cancel()
            # It begins once the cancelled work has stopped.
            session.training.jobs.add("", lambda _: None, stopped.append)

        report("Cancel", run(cancel, lambda: stopped), 1)

        names = [*CLASSES, *(f"Class {n}" for n in range(4, 21))]
        many = [(shape, names[n % 20]) for n, (shape, _) in enumerate(strokes[20:])]
        train_and_correct("20 classes", many[:40], many[40:42])
        time_steps(viewer, "20 classes")


def measuring(scratch):
    """The Measure step on the 6-megapixel mosaic, at 0.5 µm per pixel."""
    import shapely

    from napari_histolex.study import Region, write_regions
    from napari_histolex.study.project.cells import CellFile
    from napari_histolex.widgets.tissue.measure_step import MeasureStep
    from napari_histolex.widgets.tissue.workbench import open_workbench

    with tissue_docks() as (viewer, session, projects):
        workspace, audits = session.workspace, session.audits

        def timed(action):
            figures = run(action, lambda: idle(session) and projects.settled)
            if failed := [lane.message for lane in session.lanes if lane.failed]:
                sys.exit(failed[0])
            return figures

        timed(lambda: viewer.add_image(mosaic("images"), name="mosaic", scale=(0.5, 0.5), units=("um", "um")))
        for stroke in squares(15):
            workspace.paint(*stroke)
        timed(session.training.train)
        bench = open_workbench(viewer)
        report("First figures", timed(partial(bench.go_to, MeasureStep)))
        step = bench.step
        for title, change in {
            "Add a ratio": {"ratios": ["TSR = Stroma / (Tumour + Stroma)"]},
            "Change the smallest object": {"smallest_object": 100},
            "Measure a stain": {"stain": "haematoxylin"},
            "Measure a margin": {"stain": None, "margin_class": "Tumour", "margin_width": 50},
        }.items():
            report(title, timed(partial(session.results.set_measuring, **change)))
        timed(partial(session.results.set_measuring, margin_class=None))
        discs = [shapely.Point(150 + 300 * (n % 10), 100 + 200 * (n // 10)).buffer(90) for n in range(100)]
        write_regions(file := scratch / "cores.geojson", [Region(disc, f"Core {n}") for n, disc in enumerate(discs)])
        report("Import 100 analysis regions", timed(partial(session.analysis.import_file, file)))
        places = np.random.default_rng(0).uniform(1, (COLUMNS * TILE - 1, ROWS * TILE - 1), (100_000, 2))
        cells = CellFile.holding("\n".join(["axis-0,axis-1", *(f"{y:.1f},{x:.1f}" for x, y in places)]).encode())
        report("Count 100,000 cells", timed(partial(session.measurements.take_cells, lambda _: cells)))
        pages = range(1, step.pages.count())
        report_worst("Turn to another page", [timed(partial(step.pages.setCurrentIndex, page)) for page in pages])

        report("Begin an audit", timed(partial(audits.begin, 100, None, glass=True)))
        report_worst("An answer until it is saved", [timed(partial(session.choose_class, n % 3)) for n in range(5)])
        for n in range(94):
            session.choose_class(n % 3)
        report("The audit's result", timed(partial(session.choose_class, 0)))


def project(scratch):
    """Projects of luad images, each with a region of its own, and a model."""
    import shapely

    from napari_histolex import TissueModel
    from napari_histolex.study import Region, write_regions

    images = sorted((data_folder() / "studies" / "luad" / "images").resolve().iterdir())
    model = TissueModel.train(data_folder() / "studies" / "luad" / "train.csv", max_iter=1)
    with tissue_docks() as (viewer, session, projects):
        workspace = session.workspace

        def saved():
            return projects.settled and not (projects.jobs.busy or session.canvas.is_behind)

        for count in (100, 1000):
            (folder := scratch / f"{count} images").mkdir()
            rows = ["image,regions,patient"]
            for n in range(count):
                (folder / f"{n}.png").write_bytes(images[n % len(images)].read_bytes())
                write_regions(folder / f"{n}.geojson", [Region(shapely.Point(80, 80).buffer(50), CLASSES[n % 3])])
                rows.append(f"{n}.png,{n}.geojson,P{n // 5}")
            (folder / "study.csv").write_text("\n".join(rows))
            report(f"Open a project of {count:,} images", run(partial(projects.open, folder), saved))
            step = partial(workspace.step, 1)
            report_worst(f"Next of {count:,} images", [run(step) for _ in range(5)])
            stroke = partial(workspace.paint, shapely.box(10, 10, 60, 60), "Stroma")
            report(f"A stroke until it is saved, {count:,} images", run(stroke, saved), 2)
            model.save(scratch / "model.histolex")
            run(partial(session.training.load_model, scratch / "model.histolex"), partial(overlaid, session))
            steps = [run(step, partial(overlaid, session)) for _ in range(5)]
            report_worst(f"Next of {count:,} images, with its overlay", steps)
        time_steps(viewer, f"{count:,} images")


def regions(scratch):
    """Round regions of 33 corners, all in view, on the mosaic."""
    import shapely

    from napari_histolex.study import Region, write_regions

    pixels = mosaic("images")
    with tissue_docks() as (viewer, session, projects):
        workspace, camera = session.workspace, viewer.scene.camera

        def settle():
            run(done=lambda: projects.settled)

        run(lambda: viewer.add_image(pixels, name="mosaic"))
        for count in (1000, 10_000):
            centres = [(12 + 24 * (n % 125), 12 + 24 * (n // 125)) for n in range(count)]
            shapes = shapely.buffer(shapely.points(centres), 9)
            write_regions(file := scratch / "cells.geojson", [Region(s, CLASSES[n % 3]) for n, s in enumerate(shapes)])
            run(workspace.clear_regions)
            opened = run(partial(viewer.open, file, plugin=PLUGIN), lambda: not session.files.busy)
            if len(workspace.current.annotation) != count:
                sys.exit(session.files.message)
            report(f"Import {count:,} regions", opened)
            settle()
            stroke = shapely.LineString([(100, 100), (900, 150)]).buffer(40)
            report(f"A stroke among {count:,} regions", run(partial(workspace.paint, stroke, "Tumour")))
            settle()
            report(f"Undo among {count:,} regions", run(workspace.undo))
            settle()
            report(f"Zoom in among {count:,} regions", run(partial(setattr, camera, "zoom", 1.5 * camera.zoom)))
            run(viewer.fit_to_view)
            time_exports(viewer.layers["Regions"], f"{count:,} regions", scratch)


def symptoms(scratch):
    """Simulated tables: the paper's shape, and ten times as long and as wide."""
    from napari_histolex.symptoms.simulate import simulate

    viewer = window()
    dock = viewer.window.add_plugin_dock_widget(PLUGIN, "Select symptoms")[1]
    from napari_histolex.widgets.viewer.session import ViewerSession

    session, workspace = dock.session, dock.workspace
    wait_for_kernels(shared := ViewerSession.of(viewer, layers=False))

    def finished():
        if session.jobs.failed:
            sys.exit(session.jobs.message)
        return not session.busy

    for patients, columns in [(407, 57), (4070, 57), (407, 570)]:
        simulate(n_patients=patients, n_symptoms=columns).table.to_csv(table := scratch / "table.csv", index=False)
        size = f"{patients:,} patients × {columns} symptoms"
        report(f"Open {size}", run(partial(session.open, table), finished))
        report(f"First selection, {size}", run(session.select, lambda: workspace.is_current or finished()))
        run(session.jobs.cancel, finished)  # benchmarks/symptoms.py times the validation
        report(f"Move θ, {size}", run(partial(session.choose, theta=0.3), finished))
        if patients * columns == 407 * 57:
            report(f"Export, {size}", run(partial(session.export, scratch / "export"), finished))
    shared.close()
    viewer.close()


PARTS = {part.__name__: part for part in (opening, napari_alone, review, measuring, project, regions, symptoms)}


@contextmanager
def benchmarking():
    """Gives a scratch folder, which also takes the recovery copies."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ["HISTOLEX_HOME"] = scratch
        application()
        yield Path(scratch)


if __name__ == "__main__":
    with benchmarking() as scratch:
        if sys.argv[1:2] == ["--open"]:
            open_first(sys.argv[2])
        print(HEADING, flush=True)
        for name in sys.argv[1:] or PARTS:
            PARTS[name](scratch)
