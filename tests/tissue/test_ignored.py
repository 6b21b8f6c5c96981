"""What is marked Ignore counts in no score and no threshold, as it counts in no area."""

import numpy as np
import pytest
import shapely
from textures import halves, texture

from napari_histolex import TissueModel
from napari_histolex.study import Example, Mask, Region, Study, TissueClass, as_image
from napari_histolex.tissue import Evaluation, Prediction

FOLD = [Region(shapely.box(0, 0, 30, 10), "Ignore")]
IMAGE = as_image(np.zeros((10, 40), np.uint8))


def scored(example):
    """Three cells of the four are called a, and those are the ones marked Ignore."""
    prediction = Prediction(np.float32([[[1, 0]] * 3 + [[0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 40))
    return Evaluation.from_predictions([(example, prediction)], map(TissueClass, "ab", ["red", "blue"]))


@pytest.mark.parametrize(
    "example",
    [
        Example.of(IMAGE, FOLD, diagnosis="b"),
        Example.of(IMAGE, FOLD, diagnosis="b", rest=True),
        Example(IMAGE, Mask(np.tile(np.repeat([1, 2], [30, 10]), (10, 1)), {1: "Ignore", 2: "b"}), diagnosis="b"),
    ],
)
def test_an_image_is_called_by_what_is_not_ignored(example):
    evaluation = scored(example)
    assert evaluation.outcomes[0].predicted == "b"
    assert evaluation.scores_per["image"].confusion.tolist() == [[0, 0, 0], [0, 1, 0]]


def test_labelled_pixels_that_share_a_cell_with_ignore_are_still_scored():
    example = Example(IMAGE, [Region(shapely.box(0, 0, 10, 10), "a"), Region(shapely.box(2, 0, 10, 10), "Ignore")])
    assert scored(example).scores.confusion.tolist() == [[20, 0, 0], [0, 0, 0]]


def test_the_threshold_is_learned_without_it():
    # Counted, the ignored three quarters would make each healthy image look worse than each sick one.
    examples = []
    for seed in range(3):
        healthy = np.hstack([texture("fibres", (128, 384), seed), texture("nuclei", seed=seed)])
        fold = [Region(shapely.box(0, 0, 384, 128), "Ignore")]
        examples.append(Example.of(as_image(healthy), fold, diagnosis="nuclei", rest=True))
        marks = [Region(shapely.box(0, 0, 128, 128), "nuclei"), Region(shapely.box(128, 0, 256, 128), "fibres")]
        examples.append(Example(as_image(halves(seed=seed + 3)[0]), marks, diagnosis="fibres"))
    model = TissueModel.train(Study(examples), image_rule="proportion", positive_class="fibres", max_iter=2)
    assert 0.1 < model.record.image_rule.threshold < 0.4
