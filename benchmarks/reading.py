"""Seconds of CPU to read generated slides and region files: python benchmarks/reading.py

Only public calls are used, so the same script times another version through PYTHONPATH.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import shapely

from napari_histolex.study import Region, Window, read_image, read_regions, write_regions

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
import scanners
from textures import texture

JPEG = {"tile": (256, 256), "compression": "jpeg"}


def by_tiles(path, step):
    image = read_image(path)
    for tile in Window.whole(image.shape_at(step)).tiles(512):
        image.read(tile, step)


def layers(shapes):
    body = "".join(
        '<Region Type="0" NegativeROA="0"><Vertices>'
        + "".join(f'<Vertex X="{x:.1f}" Y="{y:.1f}"/>' for x, y in shape.exterior.coords)
        + "</Vertices></Region>"
        for shape in shapes
    )
    return f'<Annotations><Annotation Name="a"><Regions>{body}</Regions></Annotation></Annotations>'


def row(title, work):
    seconds = []
    for _ in range(5):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    print(f"| {title} | {min(seconds):.3f} |", flush=True)


with tempfile.TemporaryDirectory() as scratch:
    folder, pixels = Path(scratch), np.tile(texture("nuclei", (512, 512)), (6, 6, 1))[:-1, :-1]
    PIL.Image.fromarray(pixels).save(folder / "a.jpg")
    images = {
        "JPEG": folder / "a.jpg",
        "pyramidal TIFF": scanners.pyramid(folder / "a.tif", pixels, **JPEG),
        "SVS": scanners.aperio(folder / "a.svs", pixels, **JPEG),
        "pyramid through OpenSlide": scanners.pyramid(folder / "a.svslide", pixels, **JPEG),
    }
    for name, path in images.items():
        for step in (1, 2):
            row(f"{name}, 9 megapixels, step {step}", partial(by_tiles, path, step))
    small = scanners.ome(folder / "a.ome.tif", ("a", pixels[:128, :128], 0.5, 0.5))
    row("200 OME-TIFF headers", lambda: [read_image(small) for _ in range(200)])
    shapes = shapely.buffer(shapely.points(np.mgrid[:70, :70].reshape(2, -1).T * 30), 10, quad_segs=4)
    write_regions(folder / "a.geojson", [Region(shape, "a") for shape in shapes])
    (folder / "a.xml").write_text(layers(shapes))
    for name in ("a.geojson", "a.xml"):
        row(f"4,900 regions, {name[2:]}", partial(read_regions, folder / name))
