"""Photograph both halves of Histolex at work on the sample data, into the folder given."""

import os
import sys
import tempfile
from pathlib import Path

import napari
import numpy as np
import PIL.Image

from napari_histolex.app.recovery import DATA_VARIABLE
from napari_histolex.widgets.demo import LAPTOP_SCREEN, PLUGIN, overlay_sample, settle


def save(pixels, path):
    PIL.Image.fromarray(pixels).convert("RGB").quantize(method=PIL.Image.Quantize.MAXCOVERAGE, kmeans=1).save(path)


def tissue(viewer):
    session = overlay_sample(viewer)
    session.queue.search()
    settle(lambda: session.queue.jobs.busy)
    return viewer.screenshot(canvas_only=False, flash=False)


def symptoms(viewer):
    """The dock alone, with its summary beside its groups."""
    frame, dock = viewer.window.add_plugin_dock_widget(PLUGIN, "Select symptoms")
    dock.session.open_sample()
    settle(lambda: dock.session.busy)
    if not dock.workspace.is_finished:
        sys.exit(dock.session.jobs.message)
    pages = []
    for page in (dock.summary, dock.groups):
        dock.tabs.setCurrentWidget(page)
        settle(lambda: dock.groups.figure.jobs.busy)
        pages.append(np.asarray(PIL.Image.fromqpixmap(frame.grab())))
    return np.hstack(pages)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for photograph in (tissue, symptoms):
        viewer = napari.Viewer(title="Histolex")
        viewer.window.resize(*LAPTOP_SCREEN)
        save(photograph(viewer), path := folder / f"{photograph.__name__}.png")
        viewer.close()
        print(f"Saved {path}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:  # or the dock would offer the user's own unsaved work
        os.environ[DATA_VARIABLE] = home
        main(Path(sys.argv[1]))
