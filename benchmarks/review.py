"""What 30 corrections from the review queue gain, beside 30 random ones. The masks answer for the user.

python benchmarks/review.py [STARTS]
"""

import sys

import numpy as np
import shapely
from studies import STUDIES, class_names, first_strokes, scores, side

from napari_histolex import TissueModel
from napari_histolex.study import Example, Region, Study, TissueClass, as_image
from napari_histolex.study.tracing import trace_labels
from napari_histolex.tissue import FeatureStore, review_queue
from napari_histolex.tissue.review import SIDE

ROUNDS, A_ROUND = 3, 10


def answer(truth, square):
    """The class of most of the square, or Ignore where the mask leaves most of it out."""
    left, top, right, bottom = map(int, square.bounds)
    counts = np.bincount(truth[top:bottom, left:right].ravel(), minlength=2)
    return Region(square, str(counts[1:].argmax() + 1) if counts[1:].sum() >= counts.sum() / 4 else "Ignore")


def queued(cases, rng):
    return [(place.case, place.geometry) for place in review_queue(cases, A_ROUND)]


def at_random(cases, rng):
    """Squares of the queue's size, anywhere on the tissue."""
    spots = [(case, *at) for case, (found, _) in enumerate(cases) for at in np.argwhere(found.labels[::SIDE, ::SIDE])]
    width = SIDE * cases[0][0].cell_size
    picks = rng.choice(spots, A_ROUND, replace=False)
    return [(case, shapely.box(x * width, y * width, (x + 1) * width, (y + 1) * width)) for case, y, x in picks]


def gains(study, seed):
    """The Dice on the test side from a few strokes, and what each way of choosing corrections adds."""
    (pixels, masks), (new, truths) = side(study, "train"), side(study, "test")
    images, names, store = list(map(as_image, pixels)), class_names(masks), FeatureStore(2 << 30)
    classes = [TissueClass(name, "#000000") for name in names]
    strokes = dict(zip(*first_strokes(masks, np.random.default_rng(seed)), strict=True))
    start = [trace_labels(strokes[index], names) if index in strokes else [] for index in range(len(images))]
    first = TissueModel.train(Study(list(map(Example, images, start)), classes), store=store, seed=seed)

    def dice(model):
        return scores((model.predict(image, store=store).to_mask() for image in new), truths)[0]

    results = [dice(first)]
    for choose in (queued, at_random):
        model, labels, rng = first, list(map(list, start)), np.random.default_rng(seed)
        for _ in range(ROUNDS):
            cases = [(model.predict(image, store=store), own) for image, own in zip(images, labels, strict=True)]
            for case, square in choose(cases, rng):
                labels[case].append(answer(masks[case], square))
            model = model.refit(Study(list(map(Example, images, labels)), classes), store=store)
        results.append(dice(model) - results[0])
    return results


if __name__ == "__main__":
    starts, every = int(sys.argv[1]) if len(sys.argv) > 1 else 4, []
    print("| Study | From strokes | Gain, queue | Gain, random | Queue less random, ± standard error |")
    for name in (*STUDIES, "Mean"):
        runs = np.array([gains(name, seed) for seed in range(starts)] if name in STUDIES else every)
        every += runs.tolist()
        lead, means = runs[:, 1] - runs[:, 2], " | ".join(f"{value:.1f}" for value in runs.mean(axis=0))
        print(f"| {name} | {means} | {lead.mean():+.1f} ± {lead.std(ddof=1) / np.sqrt(len(lead)):.1f} |", flush=True)
