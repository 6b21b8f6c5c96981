"""The methods that Histolex is measured against, behind the interface of `TissueModel`."""

from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from skimage.measure import block_reduce
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from napari_histolex import TissueModel
from napari_histolex.tissue import Prediction

SAMPLES = 16_000


def halved(pixels):
    return block_reduce(
        pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2].astype(np.float32), (2, 2, 1), np.mean
    )


def filter_features(pixels):
    """Smoothing, edge and texture filters at half size, as in ilastik and QuPath; a grid, and its cell's size."""
    filters = multiscale_basic_features(halved(pixels) / 255, sigma_min=1, sigma_max=16, channel_axis=-1, workers=1)
    return filters[::2, ::2].copy(), 4


@cache
def _network():
    from transformers import AutoModel

    return AutoModel.from_pretrained("facebook/dinov2-small").eval()


def dino_features(pixels, full_resolution=False):
    """DINOv2-small's patch tokens with two neighbourhoods. It is more accurate on the larger images at half size."""
    import torch

    shrink = 1 if full_resolution or min(pixels.shape[:2]) <= 400 else 2
    pixels = pixels if shrink == 1 else halved(pixels)
    rows, columns = len(pixels) // 14, pixels.shape[1] // 14
    standard = (pixels[: rows * 14, : columns * 14] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        batch = torch.from_numpy(standard.astype(np.float32).transpose(2, 0, 1)[None])
        tokens = _network()(batch).last_hidden_state[0, 1:].numpy().reshape(rows, columns, -1)
    return np.dstack([ndimage.gaussian_filter(tokens, sigma, axes=(0, 1)) for sigma in (0.8, 3)]), 14 * shrink


def forest(seed):
    return RandomForestClassifier(50, min_samples_leaf=3, class_weight="balanced", random_state=seed)


def linear_probe(seed):
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.001, max_iter=200, class_weight="balanced"))


@dataclass
class Peer:
    """A classifier on a grid of features. `describe` takes an `Image`, and may remember its results."""

    describe: object
    classifier: object
    classes: list

    @classmethod
    def train(cls, study, describe, make_classifier, seed=0):
        rng, names, rows, labels = np.random.default_rng(seed), [c.name for c in study.labelled_classes], [], []
        for example in study.examples:
            grid, cell = describe(example.image)
            if isinstance(example.labels, str):
                truth = np.full(grid.shape[:2], names.index(example.labels) + 1)
            else:
                down, across = (np.arange(n) * cell + cell // 2 for n in grid.shape[:2])
                truth = example.labels.labels(names).take(down, 0, mode="clip").take(across, 1, mode="clip")
            picked = rng.permutation(np.argwhere(truth))[: SAMPLES // len(study.examples)].T
            rows.append(grid[tuple(picked)])
            labels.append(truth[tuple(picked)])
        classifier = make_classifier(seed).fit(np.concatenate(rows), np.concatenate(labels))
        return cls(describe, classifier, [names[label - 1] for label in classifier.classes_])

    def predict(self, image):
        grid, cell = self.describe(image)
        chances = self.classifier.predict_proba(grid.reshape(-1, grid.shape[2])).reshape(*grid.shape[:2], -1)
        return Prediction(chances, self.classes, ["#000000"] * len(self.classes), cell, image.shape[:2])


def train_src(study, seed=0):
    """Sparse representation-based classification: the residual rule with training patches as its atoms."""

    def pick(inside, outside, n_atoms, rng, **_):
        return SimpleNamespace(atoms=rng.choice(inside, n_atoms, replace=len(inside) < n_atoms))

    with patch("napari_histolex.tissue.rules.residual.learn_dictionary", pick):
        return TissueModel.train(study, rule="residual", seed=seed)
