"""The methods that Histolex is measured against. Each is trained on arrays, and gives a function that maps an array."""

from functools import cache

import numpy as np
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from skimage.measure import block_reduce
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from napari_histolex.tissue.settings import SUGGESTED_ENCODER

SAMPLES = 16_000


def filter_features(pixels):
    """Smoothing, edge and texture filters at half size, as in ilastik and QuPath, for every fourth pixel."""
    even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2].astype(np.float32) / 255
    halved = block_reduce(even, (2, 2, 1), np.mean)
    return multiscale_basic_features(halved, sigma_min=1, sigma_max=16, channel_axis=-1, workers=1)[::2, ::2].copy()


@cache
def _network():
    import timm

    return timm.create_model(SUGGESTED_ENCODER, pretrained=True, dynamic_img_size=True).eval()


def dino_features(pixels):
    """DINOv2-small's tokens from blocks 6 and 12, plain and blurred. It does better on larger images at half size."""
    import torch

    token = 14 if min(pixels.shape[:2]) <= 400 else 28
    standard = torch.tensor((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(2, 0, 1)
    size = [14 * round(side / token) for side in pixels.shape[:2]]
    batch = torch.nn.functional.interpolate(standard[None], size, mode="bilinear", antialias=True)
    with torch.inference_mode():
        blocks = _network().forward_intermediates(batch, indices=[5, 11], norm=True, intermediates_only=True)
    tokens = torch.cat(blocks, 1)[0].permute(1, 2, 0).numpy()
    return np.dstack([tokens, ndimage.gaussian_filter(tokens, 2, axes=(0, 1))])


def forest():
    return RandomForestClassifier(50, min_samples_leaf=3, class_weight="balanced", random_state=0)


def linear_probe():
    return make_pipeline(StandardScaler(), LogisticRegression(alpha=2000, max_iter=200, class_weight="balanced"))


PEERS = {"Forest": (filter_features, forest), "DINOv2": (dino_features, linear_probe)}


def remembering(describe):
    kept = {}

    def remembered(pixels):
        if id(pixels) not in kept:
            kept[id(pixels)] = pixels, describe(pixels)  # the array is held, so that its id stays its own
        return kept[id(pixels)][1]

    return remembered


def train(describe, make_classifier, images, masks):
    """A function from an image to its grid of probabilities, with a plane for each value in the masks."""
    rng, rows, labels = np.random.default_rng(0), [], []
    for image, mask in zip(images, masks, strict=True):
        grid = describe(image)
        at = rng.permutation(np.argwhere(mask[2::4, 2::4]))[: SAMPLES // len(images)] * 4 + 2
        rows.append(grid[tuple((at * grid.shape[:2] // mask.shape).T)])
        labels.append(mask[tuple(at.T)])
    classifier = make_classifier().fit(np.concatenate(rows), np.concatenate(labels))

    def probabilities(image):
        grid = describe(image)
        return classifier.predict_proba(grid.reshape(-1, grid.shape[2])).T.reshape(-1, *grid.shape[:2])

    return probabilities
