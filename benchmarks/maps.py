"""Dice and area of Histolex's maps beside its peers', from masks and from a few strokes with corrections.

python benchmarks/maps.py [Histolex] [Encoder] [Forest] [DINOv2]
"""

import sys
from functools import partial

import numpy as np
import peers
from PIL import Image
from scipy import ndimage
from studies import STUDIES, add_stroke, class_names, first_strokes, scores, side

from napari_histolex import TissueModel
from napari_histolex.study import Study
from napari_histolex.tissue import teach
from napari_histolex.tissue.settings import SUGGESTED_ENCODER

DRAWS, ROUNDS = 4, 3
ROWS = ("From masks", "Area", "First strokes", "Corrected", "Corrected area", "New images", "New images, taught")


class Ours:
    def __init__(self, **settings):
        self.settings = settings

    def train(self, images, masks):
        self.model = TissueModel.train(images, [m.copy() for m in masks], classes=class_names(masks), **self.settings)
        return lambda image: self.model.predict(image).to_mask()

    def taught(self, images, masks):
        """The last model's pupil, if it has an encoder."""
        if not self.settings:
            return None
        pupil = teach(self.model, Study.from_arrays(images, masks, classes=self.model.classes))
        return lambda image: pupil.predict(image).to_mask()


class Peer:
    def __init__(self, describe, make_classifier):
        self.fit = partial(peers.train, peers.remembering(describe), make_classifier)

    def train(self, images, masks):
        probabilities = self.fit(images, masks)

        def mapped(image):
            planes = map(Image.fromarray, probabilities(image).astype(np.float32))
            return np.argmax([plane.resize(image.shape[1::-1], Image.BILINEAR) for plane in planes], axis=0) + 1

        return mapped

    def taught(self, images, masks):
        return None


METHODS = {"Histolex": Ours, "Encoder": partial(Ours, encoder=SUGGESTED_ENCODER)}
METHODS |= {name: partial(Peer, *parts) for name, parts in peers.PEERS.items()}


def from_strokes(method, study, draw):
    """Each round adds a stroke to each image, through the deepest point of its errors. Strokes are not scored."""
    (images, masks), (new_images, new_masks) = side(study, "train"), side(study, "test")
    chosen, strokes = first_strokes(masks, rng := np.random.default_rng(draw))
    own, found = [images[index] for index in chosen], []
    for done in range(ROUNDS + 1):
        mapped = method.train(own, strokes)
        maps, rests = list(map(mapped, own)), [masks[i] * (s == 0) for i, s in zip(chosen, strokes, strict=True)]
        found.append(scores(maps, rests))
        for index, painted, result, rest in zip(chosen, strokes, maps, rests, strict=True):
            if done < ROUNDS and (wrong := (rest > 0) & (result != rest)).any():
                depth = ndimage.distance_transform_edt(np.pad(wrong, 1))[1:-1, 1:-1]
                add_stroke(painted, masks[index], *np.unravel_index(depth.argmax(), depth.shape), rng)
    painted = dict(zip(chosen, strokes, strict=True))
    pupil = method.taught(images, [painted.get(index, 0 * mask) for index, mask in enumerate(masks)])
    new = [scores(map(each, new_images), new_masks)[0] if each else np.nan for each in (mapped, pupil)]
    return found[0][0], *found[-1], *new


def averaged(rows, areas):
    """Areas are factors, so theirs is the geometric mean."""
    rows = np.array(rows)
    return np.where(areas, np.exp(np.log(rows).mean(axis=0)), rows.mean(axis=0))


if __name__ == "__main__":
    areas = np.array(["area" in row.lower() for row in ROWS])
    for name in sys.argv[1:] or METHODS:
        print(f"\n| {name} | {' | '.join(ROWS)} |")
        table = []
        for study in (*STUDIES, "Mean"):
            if study in STUDIES:
                method, (images, masks) = METHODS[name](), side(study, "test")
                dense = scores(map(method.train(*side(study, "train")), images), masks)
                table.append([*dense, *averaged([from_strokes(method, study, n) for n in range(DRAWS)], areas[2:])])
            figures = zip(table[-1] if study in STUDIES else averaged(table, areas), areas, strict=True)
            print(f"| {study} | {' | '.join(f'{value:.{1 + area}f}' for value, area in figures)} |", flush=True)
