"""The studies with masks, the strokes that stand in for a user's, and the scores of a map."""

from functools import cache

import numpy as np
import pandas as pd
from common import data_folder
from PIL import Image, ImageDraw

STUDIES = ("luad", "glands", "testis", "glomeruli", "steatosis")
_LEAST_PAINTED = 300  # pixels of each class


@cache
def side(study, name):
    """Images and masks, in which 0 is unlabelled. A class for a whole image fills its mask."""
    table = pd.read_csv((folder := data_folder() / "studies" / study) / f"{name}.csv")
    images = [np.asarray(Image.open(folder / file)) for file in table["image"]]
    if "regions" in table:
        return images, [np.asarray(Image.open(folder / file)) for file in table["regions"]]
    values = pd.factorize(table["class"], sort=True)[0] + 1
    return images, [np.full(image.shape[:2], value, np.uint8) for image, value in zip(images, values, strict=True)]


def class_names(masks):
    return [str(value + 1) for value in range(max(map(np.max, masks)))]


def add_stroke(painted, truth, row, column, rng):
    """Twelve pixels wide and up to 80 long, wandering from a point and kept inside that point's class."""
    headings = rng.normal(0, 0.3, 8).cumsum() + rng.uniform(0, 2 * np.pi)
    path = column + 1j * row + np.r_[0, 10 * np.exp(1j * headings).cumsum()]
    pen = ImageDraw.Draw(canvas := Image.new("1", truth.shape[::-1]))
    pen.line([(at.real, at.imag) for at in path], 1, 12, "curve")
    pen.circle((column, row), 6, 1)
    painted[np.asarray(canvas) & (truth == truth[row, column])] = truth[row, column]


def first_strokes(masks, rng):
    """Three images that hold every class between them, and two strokes for each class in each."""
    n_classes = len(class_names(masks))
    while True:
        chosen = rng.permutation(len(masks))[:3].tolist()
        strokes = [np.zeros_like(masks[index]) for index in chosen]
        for index, painted in zip(chosen, strokes, strict=True):
            for value in np.unique(masks[index][masks[index] > 0]):
                for start in rng.choice(np.argwhere(masks[index] == value), 2):
                    add_stroke(painted, masks[index], *start, rng)
        if sum(np.bincount(each.ravel(), minlength=n_classes + 1) for each in strokes)[1:].min() >= _LEAST_PAINTED:
            return chosen, strokes


def scores(maps, truths):
    """Mean Dice in % over the labelled pixels of all images, and the factor by which the worst class's area is off."""
    pairs = (truth[truth > 0] * np.intp(256) + found[truth > 0] for found, truth in zip(maps, truths, strict=True))
    confusion = sum(np.bincount(each, minlength=256**2) for each in pairs).reshape(256, 256)
    present = confusion.any(axis=1)
    true, found = confusion.sum(axis=1)[present], confusion.sum(axis=0)[present]
    dice = 200 * confusion.diagonal()[present] / (true + found)
    return dice.mean(), np.exp(np.abs(np.log(found.clip(min=1) / true)).max())
