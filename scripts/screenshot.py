"""Photograph both halves of Histolex at work on the sample data, into the folder given."""

import os
import sys
import tempfile
from pathlib import Path

import napari
import numpy as np
import PIL.Image

from napari_histolex.app.recovery import DATA_VARIABLE
from napari_histolex.widgets.demo import LAPTOP_SCREEN, PLUGIN, settle, start_demo
from napari_histolex.widgets.tissue.cohort_step import CohortStep
from napari_histolex.widgets.tissue.measure_step import MeasureStep
from napari_histolex.widgets.tissue.review_step import ReviewStep
from napari_histolex.widgets.tissue.workbench import open_workbench


def save(pixels, path):
    PIL.Image.fromarray(pixels).convert("RGB").quantize(method=PIL.Image.Quantize.MAXCOVERAGE, kmeans=1).save(path)


def tissue(viewer):
    """The pictures of the walk-through, in its order."""

    def photograph():
        settle(lambda: session.scheduler.busy)
        return viewer.screenshot(canvas_only=False, flash=False)

    viewer.open_sample(PLUGIN, "colonic_glands")
    session = (bench := open_workbench(viewer)).session
    session.choose_class(0)
    settle()
    viewer.fit_to_view()
    yield "label", photograph()

    session.training.train()
    settle(lambda: session.busy)
    review = bench.go_to(ReviewStep)
    session.queue.search()
    yield "tissue", photograph()

    review.pages.setCurrentWidget(review.why)
    session.inspector.explain(380, 330)
    yield "why", photograph()


def measuring(viewer):
    def photograph():
        settle(lambda: session.scheduler.busy)
        return viewer.screenshot(canvas_only=False, flash=False)

    session, bench = start_demo(viewer), open_workbench(viewer)
    viewer.window.remove_dock_widget(viewer.window.dock_widgets["Select symptoms (napari-histolex)"])
    step = bench.go_to(MeasureStep)
    step.pages.setCurrentWidget(step.settings)
    step.settings.folds["What counts"].set_open(True)
    yield "measure-settings", photograph()

    step.pages.setCurrentWidget(step.regions)
    yield "measure-regions", photograph()

    tables = bench.go_to(CohortStep).kind
    tables.setCurrentText("By patient")
    tables.activated.emit(tables.currentIndex())
    yield "measure-cohort", photograph()


def symptoms(viewer):
    """The dock alone, with its summary beside its shortlist."""
    frame, dock = viewer.window.add_plugin_dock_widget(PLUGIN, "Select symptoms")
    dock.session.open_sample()
    settle(lambda: dock.session.busy)
    if not dock.workspace.is_finished:
        sys.exit(dock.session.jobs.message)
    pages = []
    for page in (dock.summary, dock.shortlist):
        dock.tabs.setCurrentWidget(page)
        settle(lambda: dock.shortlist.isVisible() and not dock.shortlist.figure.is_current)
        pages.append(np.asarray(PIL.Image.fromqpixmap(frame.grab())))
    yield "symptoms", np.hstack(pages)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for photograph in (tissue, measuring, symptoms):
        viewer = napari.Viewer(title="Histolex")
        viewer.window.resize(*LAPTOP_SCREEN)
        for name, pixels in photograph(viewer):
            save(pixels, path := folder / f"{name}.png")
            print(f"Saved {path}")
        viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:  # or the dock would offer the user's own unsaved work
        os.environ[DATA_VARIABLE] = home
        main(Path(sys.argv[1]))
