"""Seconds to the first overlay of the view, in a real window on a 2-gigapixel pyramid.

xvfb-run -a python benchmarks/slide_view.py [FOLDER]    keeps the pyramid in FOLDER; else it is temporary

The columns are those of docks.py.
"""

import sys
from functools import partial
from pathlib import Path

import shapely
from docks import HEADING, PLUGIN, benchmarking, report, run, tissue_docks
from slides import build_pyramid


def main(folder):
    if not (path := folder / "large.tif").exists():
        build_pyramid(path, 20, 24)
    print(HEADING)
    with tissue_docks() as (viewer, session, _):
        workspace, camera, model = session.workspace, viewer.scene.camera, folder / "model.histolex"

        def until_new_overlay(title, action, target=""):
            before = session.results.prediction
            report(
                title,
                run(action, lambda: session.results.prediction is not before and not session.results.overlay_is_stale),
                target,
            )
            session.live.jobs.cancel()

        def look(row, column, zoom):
            layer = session.images.layer_of(workspace.current)
            camera.center, camera.zoom = tuple(layer.data_to_world((row, column))), zoom / layer.scale[0]

        report("Open the slide", run(partial(viewer.open, path, plugin=PLUGIN)))
        workspace.paint(shapely.box(1000, 300, 1200, 500), "Tumour")
        workspace.paint(shapely.box(900, 1200, 1100, 1400), "Stroma")
        until_new_overlay("From Train to the first overlay", session.training.train)
        session.results.trained.model.save(model)

        run(partial(look, 21_500, 25_600, 1))
        stroke = partial(workspace.paint, shapely.box(1000, 550, 1100, 650), "Tumour")
        until_new_overlay("From a stroke to the view's overlay", stroke)
        for title, place in {"at full resolution": (11_300, 13_300, 1), "zoomed out": (29_700, 33_800, 1 / 8)}.items():
            report(f"Go to another place, {title}", run(partial(look, *place)))
            until_new_overlay(
                f"From loading a model to the first overlay, {title}", partial(session.training.load_model, model), 2
            )


if __name__ == "__main__":
    with benchmarking() as scratch:
        main(Path(sys.argv[1]) if sys.argv[1:] else scratch)
