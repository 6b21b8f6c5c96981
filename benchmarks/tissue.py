"""Whole-image labels, calibration, the effect of ρ, and the cost of the tissue classifier beside its peers'.

python benchmarks/tissue.py [labels] [calibration] [rho] [speed]
"""

import sys
from functools import partial

import numpy as np
import peers
from common import data_folder, timed
from sklearn.metrics import balanced_accuracy_score
from studies import STUDIES, class_names, scores, side

from napari_histolex import TissueModel
from napari_histolex.study import read_study
from napari_histolex.tissue import evaluate, warm_up
from napari_histolex.tissue.settings import SUGGESTED_ENCODER


def labels():
    print("\nBalanced accuracy of whole images on the test side\n| Study | Histolex | Shuffled labels |")
    for study in ("kather", "glas"):
        (images, masks), (new, truths) = side(study, "train"), side(study, "test")
        table, said = read_study(data_folder() / "studies" / study / "train.csv"), []
        names, patients = [str(mask.max()) for mask in masks], [example.patient for example in table.examples]
        for given in (names, np.random.default_rng(0).permutation(names).tolist()):
            model = TissueModel.train(images, given, patients=patients)
            said.append([int(model.predict(image).likeliest or 0) for image in new])
        accuracies = [balanced_accuracy_score([truth.max() for truth in truths], each) for each in said]
        print(f"| {study} | {' | '.join(f'{100 * each:.1f}' for each in accuracies)} |", flush=True)


def calibration():
    print("\n| Study | Expected calibration error on the test side |")
    for study in STUDIES:
        folder = data_folder() / "studies" / study
        error = evaluate(TissueModel.train(folder / "train.csv"), folder / "test.csv").calibration_error
        print(f"| {study} | {error:.3f} |", flush=True)


def rho():
    print(f"\nDice, with each half of the training side scored by the other\n| ρ | {' | '.join(STUDIES)} | Mean |")
    for value in (0, 0.001, 1):
        dice = []
        for images, masks in (side(study, "train") for study in STUDIES):
            maps, truths = [], []
            for first in (0, 1):
                model = TissueModel.train(images[first::2], masks[first::2], classes=class_names(masks), rho=value)
                values = np.array([0, *map(int, model.classes)])
                maps += [values[model.predict(image).to_mask()] for image in images[1 - first :: 2]]
                truths += masks[1 - first :: 2]
            dice.append(scores(maps, truths)[0])
        print(f"| {value} | {' | '.join(f'{each:.1f}' for each in [*dice, np.mean(dice)])} |", flush=True)


def speed():
    images, masks = side("glands", "train")
    small = [image[:430, :560].copy() for image in side("glands", "test")[0][:25]]
    mosaic = np.vstack([np.hstack(small[row::5]) for row in range(5)])
    print("\n| Method | Training, CPU s | 0.24 Mpx images, CPU s/Mpx | 6 Mpx image, CPU s/Mpx | wall s/Mpx |")

    def ours(**settings):
        model = TissueModel.train(images, masks, **settings)
        return lambda image: model.predict(image).prepare()

    methods = {"Histolex": ours, "With the encoder": partial(ours, encoder=SUGGESTED_ENCODER)}
    methods |= {name: partial(peers.train, *peer, images, masks) for name, peer in peers.PEERS.items()}
    peers.dino_features(small[0])  # imports torch
    for name, train in methods.items():
        repeats = 2 if name in ("Histolex", "Forest") else 1  # the encoder would remember
        predict, _, training = timed(train, repeats)
        _, _, of_small = timed(lambda predict=predict: list(map(predict, small)), repeats)
        # The probe attends over a whole image, which is not how it would be run on a large one.
        large = timed(partial(predict, mosaic), repeats)[:0:-1] if name != "DINOv2" else (np.nan, np.nan)
        costs = " | ".join(f"{seconds / mosaic[..., 0].size * 1e6:.3f}" for seconds in (of_small, *large))
        print(f"| {name} | {training:.1f} | {costs} |", flush=True)


if __name__ == "__main__":
    warm_up()
    for part in (labels, calibration, rho, speed):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
