"""Fuzz the region readers under a memory cap: python benchmarks/fuzz_regions.py [SECONDS] [FORMAT ...]

A reader must give valid regions or a HistolexError. Any other input is kept in the working folder.
"""

import json
import random
import re
import resource
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

from napari_histolex import HistolexError
from napari_histolex.study import read_analysis_regions, read_regions

MEMORY_BYTES = 2 << 30
SQUARE = [(0, 0), (90, 0), (90, 90), (0, 90)]
STROKES = [[(0, 0), (20, 0), (40, 0), (60, 0), (60, 20)], [(0, 1), (0, 20), (20, 20), (40, 20), (59, 20)]]
SCRAPS = ["", "0", "-1", "1e9", "1e999", "1e-320", "nan", "2,5", "9" * 400, "null", "true", "[]", "{}", '""', "*", "::"]
SCRAPS += ["\\ud800", "\0", "é", "&amp;", "&#0;", "<", ">", '"', "'", "[", "{", ",", "[[[0,0]]]", "²"]
TOKEN = re.compile(r"[\w.#*+-]+|.", re.DOTALL)
ELEMENT = re.compile(r"<(\w+)[^<>]*(/>|>.*?</\1>)|\{[^{}]*\}|\[[^\[\]]*\]")


def geojson():
    ring = [[*map(list, SQUARE), [0, 0]], [[9, 9], [20, 9], [20, 20], [9, 9]]]
    stated = [
        {"classification": {"names": ["a", "b"], "color": [1, 2, 3]}, "metadata": {"Histolex class": "a::b"}},
        {"classification": "{'name': 'Region*', 'colorRGB': -5}", "name": "x"},
        {"objectType": "tmaCore", "isMissing": False, "childObjects": [{"type": "Point", "coordinates": [1, 1]}]},
        {"classification": {"name": "c", "parentClass": {"name": "d"}}, "objectType": "cell"},
    ]
    shapes = [{"type": "Polygon", "coordinates": ring}, {"type": "MultiPolygon", "coordinates": [ring]}] * 2
    features = [{"type": "Feature", "geometry": a, "properties": b} for a, b in zip(shapes, stated, strict=True)]
    own = {"classes": [{"name": "a::b", "color": [1, 2, 3]}], "frame": "stored"}
    return [json.dumps(features), json.dumps({"histolex": own, "features": features})]


def asap():
    points = "".join(f'<Coordinate Order="{i}" X="{x}" Y="{y}"/>' for i, (x, y) in enumerate(SQUARE))
    body = "".join(
        f'<Annotation Name="n" Type="{kind}" PartOfGroup="{group}"><Coordinates>{points}</Coordinates></Annotation>'
        for kind, group in [("Polygon", "a"), ("Spline", "None"), ("Dot", "b")]
    )
    return [f'<ASAP_Annotations><Annotations>{body}</Annotations><Group Name="a" Color="#64FE2E"/></ASAP_Annotations>']


def layers(vertex, polygon, box, ellipse):
    kinds = [(polygon, 0, SQUARE), (ellipse, 1, [(9, 9), (30, 40)]), (box, 0, [(5, 5), (99, 9)])]
    body = "".join(
        f'<Region Type="{kind}" Text="t" NegativeROA="{negative}"><Vertices>'
        + "".join(f'<{vertex} X="{x}" Y="{y}"/>' for x, y in points)
        + "</Vertices></Region>"
        for kind, negative, points in [*kinds, *((polygon, 0, stroke) for stroke in STROKES)]
    )
    return [f'<Annotations><Annotation Name="a" LineColor="255"><Regions>{body}</Regions></Annotation></Annotations>']


def ndpa():
    points = "".join(f"<point><x>{x}</x><y>{y}</y></point>" for x, y in SQUARE)
    kinds = {"freehand": f"<closed>1</closed><pointlist>{points}</pointlist>", "pin": "<x>1</x><y>2</y>"}
    body = "".join(
        f"<ndpviewstate><title>a</title><coordformat>nanometers</coordformat>"
        f'<annotation type="{kind}" color="#ff0000">{inner}</annotation></ndpviewstate>'
        for kind, inner in (kinds | {"circle": "<x>5</x><y>-5</y><radius>70</radius>"}).items()
    )
    return [f'<?xml version="1.0" encoding="utf-8"?><annotations>{body}</annotations>']


FORMATS = {
    "geojson": (".geojson", geojson()),
    "asap": (".xml", asap()),
    "imagescope": (".xml", layers("Vertex", 0, 1, 2)),
    "halo": (".annotations", layers("V", "Polygon", "Rectangle", "Ellipse")),
    "ndpa": (".ndpa", ndpa()),
}


def mutated(text, rng):
    """A token or a whole element is replaced, dropped or repeated."""
    pattern = rng.choice([TOKEN, TOKEN, re.compile(r"-?\b\d+\b"), ELEMENT])
    found, other = (pattern.search(text, rng.randrange(len(text) + 1)) for _ in range(2))
    if not (found and other):
        return text
    options = [rng.choice(SCRAPS), other[0], "", found[0] * rng.choice([2, 30]), str(rng.randrange(-20, 120))]
    return text[: found.start()] + rng.choice(options) + text[found.end() :]


def fuzz(name, seconds, folder):
    """Inputs that could still be read are mutated further, so that faults add up."""
    (suffix, seeds), rng, outcomes = FORMATS[name], random.Random(0), Counter()
    path, pool, started, slowest = folder / f"a{suffix}", list(seeds), time.monotonic(), 0.0
    cpu = time.process_time()
    while time.monotonic() - started < seconds:
        text = mutated(rng.choice(pool if rng.random() < 0.8 else seeds), rng)
        path.write_text(text, "utf-8")
        before = time.process_time()
        try:
            found = read_regions(path)
            for region in [*found, *found.analysis, *read_analysis_regions(path)]:
                assert all([region.geometry.is_valid, not region.geometry.is_empty, region.class_name])
            outcomes["read"] += 1
            if found and len(text) < 20_000:
                pool = [*pool[-200:], text]
        except HistolexError:
            outcomes["refused"] += 1
        except Exception as error:
            if not outcomes[type(error).__name__]:
                Path(f"{name}-{type(error).__name__}{suffix}").write_text(text, "utf-8")
            outcomes[type(error).__name__] += 1
        slowest = max(slowest, time.process_time() - before)
    print(
        f"{name}: {outcomes.total():,} inputs in {seconds:.0f} s ({time.process_time() - cpu:.0f} s of CPU), "
        f"slowest {slowest:.2f} s, {dict(outcomes)}",
        flush=True,
    )
    return outcomes.keys() <= {"read", "refused"}


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as scratch:
        seconds = float(sys.argv[1]) if sys.argv[1:] else 600
        passed = [fuzz(name, seconds, Path(scratch)) for name in sys.argv[2:] or FORMATS]
    sys.exit(not all(passed))
