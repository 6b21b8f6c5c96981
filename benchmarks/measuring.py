"""What measuring adds to a slide's classification, with 100 regions and 500 cells a megapixel, and its peak memory.

python benchmarks/measuring.py [--gigapixels 2] [--folder FOLDER] [--dask]
"""

import argparse
import json
import resource
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from common import HISTOLEX, data_folder, timed, timed_process
from slides import UNIT, build_pyramid, section

from napari_histolex import TissueModel
from napari_histolex.reports.tracing import prediction_regions
from napari_histolex.study import Region, read_analysis_regions, read_image, write_regions
from napari_histolex.tissue import margin_bands, measure_image, read_cells, tissue_pieces
from napari_histolex.tissue.measure.stains import stained


def build_study(folder, gigapixels):
    """A million cells on two gigapixels, and 100 regions that tile the slide."""
    side, rng = max(1, round((gigapixels * 1e9) ** 0.5 / UNIT)), np.random.default_rng(0)
    build_pyramid(folder / "slide.tif", side, side)
    width = side * UNIT
    tiles = shapely.voronoi_polygons(shapely.multipoints(rng.uniform(0, width, (100, 2))))
    write_regions(folder / "regions.geojson", [], analysis=[Region(t, f"R{i}") for i, t in enumerate(tiles.geoms)])
    cells = pd.DataFrame(rng.uniform(0, width, (width**2 // 2000, 2)).round(1), columns=["x", "y"])
    cells.assign(grade=rng.integers(4, size=len(cells))).to_csv(folder / "cells.csv", index=False)
    (folder / "study.csv").write_text("image,analysis,cells\nslide.tif,regions.geojson,cells.csv")
    study = data_folder() / "studies" / "luad" / "train.csv"
    TissueModel.train(study, microns_per_pixel=0.5).save(folder / "model.histolex")


def steps(folder):
    model, image = TissueModel.load(folder / "model.histolex"), read_image(folder / "slide.tif")
    regions, corner = read_analysis_regions(folder / "regions.geojson", image), section()[:512, 800:1312]
    measure_image(model.predict(corner).with_measuring(stain="DAB"), regions, image=corner)  # loads the kernels

    def step(name, work):
        result, wall, cpu = timed(work)
        print(json.dumps([name, wall, cpu]), flush=True)
        return result

    prediction = step("Classifying", lambda: model.predict(image))
    cells = partial(read_cells, folder / "cells.csv", image)
    step("Measuring: clean-up, regions, objects, cells", lambda: measure_image(prediction, regions, cells=cells()))
    step("Polygons for GeoJSON", lambda: prediction_regions(prediction))
    step("A stain", lambda: stained(prediction, image, "DAB"))
    step("Pieces", lambda: tissue_pieces(prediction))
    largest = prediction.areas().set_index("class")["pixels"].idxmax()
    step("Margins", lambda: margin_bands(prediction, largest, 500))


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main(folder, gigapixels, dask):
    folder.mkdir(exist_ok=True)
    build_study(folder, gigapixels)
    used = timed_process(sys.executable, __file__, "--steps", folder)
    rows = list(map(json.loads, used.output.splitlines()))
    print("| Step | s | CPU s | Of the classification's time | Of its CPU time |\n" + "|---" * 5 + "|")
    for name, wall, cpu in rows:
        print(f"| {name} | {wall:.1f} | {cpu:.1f} | {wall / rows[0][1]:.0%} | {cpu / rows[0][2]:.0%} |")
    print(
        f"\nPeak: {used.peak_gb:.2f} GB\n\n| `histolex predict` | s | CPU s | Peak GB | GeoJSON, MB |\n"
        + "|---" * 5
        + "|"
    )

    def command(name, results, *options):
        used = timed_process(
            HISTOLEX, "predict", folder / "model.histolex", folder / "study.csv", "-o", results, *options
        )
        _, wall, cpu, peak = used
        size = next(results.glob("overlays/*.geojson")).stat().st_size / 1e6
        print(f"| {name} | {wall:.1f} | {cpu:.1f} | {peak:.2f} | {size:.0f} |", flush=True)
        return (results / "regions.csv").read_bytes()

    table = command("With all its outputs", results := Path(tempfile.mkdtemp(dir=folder)))
    command("Again, with another smallest object", results, "--smallest-object", "50")
    if dask:
        from distributed import Client, LocalCluster

        options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(**options) as cluster, Client(cluster) as client:
            there = command(
                "On Dask, the client", Path(tempfile.mkdtemp(dir=folder)), "--scheduler", cluster.scheduler_address
            )
            print(f"\nThe worker's peak: {client.submit(peak_gb).result():.2f} GB. The same table: {there == table}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigapixels", type=float, default=2)
    parser.add_argument("--folder", type=Path, help="keeps the slide; else it is temporary")
    parser.add_argument("--dask", action="store_true", help="also run it on a cluster of one worker on this computer")
    parser.add_argument("--steps", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.steps:
        steps(options.steps)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(options.folder or Path(scratch), options.gigapixels, options.dask)
