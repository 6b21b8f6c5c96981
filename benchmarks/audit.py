"""How often an audit's intervals cover the truth, and how many plain random points they are worth.

    python benchmarks/audit.py [--repeats 5] [--bad-maps] [STUDY...]

A model is trained on each study's train.csv. The masks of test.csv then answer for the user, with "cannot tell" where
they are unlabelled. Plain random points fall anywhere on the same image and get the same answers. An audit's worth is
the number of them that gives the same mean squared error, or a Wilson interval of the same mean width.
"""

import argparse

import numpy as np
import pandas as pd
from common import data_folder, timed
from scipy.optimize import brentq

from napari_histolex import TissueModel
from napari_histolex.study import Window, read_study
from napari_histolex.tissue import Audit, Prediction
from napari_histolex.tissue.label_map import TILE, LabelMap
from napari_histolex.tissue.validation.truth import label_grid

STUDIES = ["glands", "glomeruli", "luad", "steatosis", "testis"]
# For the map's glass, a and b: the chance that the answer is empty, a, b and "cannot tell".
BAD_MAPS = {
    "2% of a is b": [(1, 0, 0, 0), (0, 0.98, 0.02, 0), (0, 0, 1, 0)],
    "5% of a is b": [(1, 0, 0, 0), (0, 0.95, 0.05, 0), (0, 0, 1, 0)],
    "8% of a is b": [(1, 0, 0, 0), (0, 0.92, 0.08, 0), (0, 0, 1, 0)],
    "15% of a is b": [(1, 0, 0, 0), (0, 0.85, 0.15, 0), (0, 0, 1, 0)],
    "10% of each is the other": [(1, 0, 0, 0), (0, 0.9, 0.1, 0), (0, 0.1, 0.9, 0)],
    "the map is noise": [(0.1, 0.3, 0.6, 0)] * 3,
    "the map is reversed": [(1, 0, 0, 0), (0, 0.05, 0.95, 0), (0, 1, 0, 0)],
    "20% of glass is b": [(0.8, 0, 0.2, 0), (0, 1, 0, 0), (0, 0, 1, 0)],
    "70% of a is empty": [(1, 0, 0, 0), (0.7, 0.3, 0, 0), (0, 0, 1, 0)],
    "60% cannot be told": [(1, 0, 0, 0), (0, 0.3, 0.1, 0.6), (0, 0.05, 0.35, 0.6)],
}


def maps_and_masks(folder):
    model = TissueModel.train(folder / "train.csv")
    examples = read_study(folder / "test.csv").examples
    return [(model.predict(example.image), label_grid(example, model.classes, 1)) for example in examples]


def audits(cases, repeats):
    """A row for each class in each audit."""
    tables = []
    for index, (prediction, mask) in enumerate(cases):
        names = np.array([None, *prediction.classes])
        pixels = np.bincount(mask.ravel(), minlength=len(names))[1:]
        for seed in range(index * repeats, (index + 1) * repeats):
            audit = Audit.draw(prediction, 100, seed)
            table = audit.estimate(names[mask[*audit.points.T]])
            tables.append(table.assign(truth=pixels / pixels.sum(), told=pixels.sum() / mask.size))
    return pd.concat(tables)


def summary(rows):
    variance, width = rows["truth"] * (1 - rows["truth"]), (rows["high"] - rows["low"]).mean()

    def wilson_width(n_points):
        n, z = n_points * rows["told"], 1.96
        return (2 * z * np.sqrt(n * variance + z**2 / 4) / (n + z**2)).mean()

    return {
        "intervals": len(rows),
        "covered, %": 100 * rows["truth"].between(rows["low"] - 1e-9, rows["high"] + 1e-9).mean(),
        "mean width, %": 100 * width,
        "worth by error": (variance / rows["told"]).mean() / ((rows["share"] - rows["truth"]) ** 2).mean(),
        "worth by width": brentq(lambda n: wilson_width(n) - width, 1, 1e6),
    }


def bad_maps(repeats):
    """Coverage where errors are scattered at random, which gives even spreading nothing to gain."""
    probabilities = np.zeros((20, 20, 2), np.float32)
    probabilities[:, :12, 0] = probabilities[:, 12:17, 1] = 1
    prediction = Prediction(probabilities, ["a", "b"], ["red", "blue"], 10, (200, 200))
    names, rng, rows = np.array([Audit.EMPTY, "a", "b", None]), np.random.default_rng(0), {}
    mask, audit = prediction.to_mask(), Audit.draw(prediction).more(200)
    for title, chances in BAD_MAPS.items():
        areas = np.bincount(mask.ravel()) @ np.array(chances)
        truth, limits = areas[1] / areas[1:3].sum(), np.cumsum(chances, axis=1)[mask[*audit.points.T]]
        for n in (20, 100, 300):
            answers = names[(rng.random((repeats, n, 1)) > limits[:n, :-1]).sum(axis=2)]
            tables = pd.concat(audit.estimate(each)[:1] for each in answers)
            rows.setdefault(title, {})[f"{n} answers"] = 100 * ((tables.low <= truth) & (truth <= tables.high)).mean()
    return pd.DataFrame(rows).T


def slide(side=45_000, step=2):
    """A 2-gigapixel map, of which a quarter is tissue."""
    fine = LabelMap((side // step,) * 2, step, (side, side))
    tile = np.random.default_rng(0).integers(1, 3, (8, 8), np.uint8).repeat(TILE // 8, 0).repeat(TILE // 8, 1)
    for window in Window.whole((44 * TILE,) * 2).tiles(TILE):
        fine.write(window, tile)
    probabilities = np.zeros((side // 16 + 1, side // 16 + 1, 2), np.float32)
    probabilities[: 44 * TILE * step // 16, : 44 * TILE * step // 16] = 0.5
    return Prediction(probabilities, ["a", "b"], ["red", "blue"], 16, (side, side), 0.5, fine=fine).prepare()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="*", default=STUDIES)
    parser.add_argument("--repeats", type=int, default=5, help="audits of each image")
    parser.add_argument("--bad-maps", action="store_true", help="simulate bad maps instead, which needs no data")
    options = parser.parse_args()
    if options.bad_maps:
        return print("Coverage in %", bad_maps(50 * options.repeats).round(1).to_string(), sep="\n")
    folder = data_folder() / "studies"
    rows = {name: audits(maps_and_masks(folder / name), options.repeats) for name in options.studies}
    rows["all"] = pd.concat(rows.values())
    print(pd.DataFrame({name: summary(table) for name, table in rows.items()}).T.round(1).to_string())
    prediction = slide()
    print(f"Drawing on a 2-gigapixel slide: {timed(lambda: Audit.draw(prediction))[2]:.2f} CPU s")


if __name__ == "__main__":
    main()
