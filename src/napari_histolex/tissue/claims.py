"""What labels say beyond their classes: who owns glass and empty space, and whether borders were drawn."""

from collections.abc import Callable, Sequence

import numpy as np

from .crop import POINT_STEP, Crop
from .glass import is_faint

# A stroke is painted where it is meant to be, whereas an outline encloses spaces by the way.
_OF_A_STROKE, _OF_AN_OUTLINE = 1 / 4, 3 / 4
_STROKE_WIDTH = 8  # points; a piece whose area is under half this times its outline is a stroke
_OF_THE_PIECES = 1 / 20
# Unstained cytoplasm, as under an immunostain, looks like space. A class with so much that is faint keeps both.
_OF_PALE_TISSUE = 1 / 6


def density(crops: Sequence[Crop]) -> float:
    """The share of the labels' outlines that lies against another class, and not against unlabelled tissue."""
    drawn = open_ended = 0
    for crop in crops:
        for first, second in _neighbours(np.where((crop.points == 0) & crop.clear, -1, crop.points.astype(np.int16))):
            lower = np.minimum(first, second)[first != second]
            drawn, open_ended = drawn + (lower > 0).sum(), open_ended + (lower == 0).sum()
    return drawn / max(drawn + open_ended, 1)


def space_claims(crops: Sequence[Crop], whole: np.ndarray, density: float) -> np.ndarray:
    """Whether each class was given to empty space on purpose. `whole` says which classes label whole examples."""
    covered = left_out = 0
    for crop in crops if density > 1 / 2 else ():
        for first, second in _neighbours((crop.points > 0) + 2 * crop.clear.view(np.uint8)):
            covered += (first * second == 3).sum()  # labelled tissue beside labelled space
            left_out += (first * second == 2).sum()
    points, faint = np.zeros((2, whole.shape[1] + 1))
    for crop in crops:
        middles = crop.pixels[POINT_STEP // 2 :: POINT_STEP, POINT_STEP // 2 :: POINT_STEP]
        points += np.bincount(crop.points.ravel(), minlength=len(points))
        faint += np.bincount(crop.points[is_faint(middles)], minlength=len(points))
    is_pale = (faint > _OF_PALE_TISSUE * points)[1:]
    # Dense masks that do not go round the spaces have given each of them a class.
    return (_meant(crops, np.zeros_like(whole), lambda crop: crop.clear) > 0) | (covered > 4 * left_out) | is_pale


def _neighbours(values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(values[1:], values[:-1]), (values[:, 1:], values[:, :-1])]


def glass_class(crops: Sequence[Crop], whole: np.ndarray) -> int | None:
    """The class that was given to glass on purpose, rather than by a loose outline or a whole slide's label."""
    tissue, on_glass = np.zeros((2, len(whole), whole.shape[1] + 1))
    for crop in crops:
        for counts, where in ((tissue, ~crop.on_glass), (on_glass, crop.on_glass)):
            counts[crop.example] += np.bincount(crop.points[where], minlength=counts.shape[1])
    tissue, on_glass = tissue[:, 1:], on_glass[:, 1:]
    blank_images = 2 * (whole & (on_glass > 0) & (tissue == 0)).sum(axis=0) > whole.sum(axis=0)
    evidence = _meant(crops, whole, lambda crop: crop.on_glass) + on_glass.sum(axis=0) * blank_images
    if (complete := on_glass[_complete(crops, whole)].sum(axis=0)).any() and not blank_images.any():
        evidence = complete
    return int(evidence.argmax()) if evidence.any() else None


def _meant(crops: Sequence[Crop], passed_over: np.ndarray, where: Callable[[Crop], np.ndarray]) -> np.ndarray:
    """For each class, its points `where`, in the pieces that lie there on purpose; 0 if hardly any piece does."""
    n_pieces, n_meant, points = np.zeros((3, passed_over.shape[1] + 1))
    for crop in crops:
        pieces, size = crop.pieces, crop.pieces.max() + 1
        areas, there = (np.bincount(each, minlength=size) for each in (pieces.ravel(), pieces[where(crop)]))
        padded, classes = np.pad(pieces, 1), np.zeros(size, np.intp)
        sides = (padded[2:, 1:-1], padded[:-2, 1:-1], padded[1:-1, 2:], padded[1:-1, :-2])
        outlines = sum(np.bincount(pieces[pieces != side], minlength=size) for side in sides)
        classes[pieces] = crop.points
        classes[np.r_[False, passed_over[crop.example]][classes]] = 0
        meant = there >= areas * np.where(2 * areas < _STROKE_WIDTH * outlines, _OF_A_STROKE, _OF_AN_OUTLINE)
        for total, each in ((n_pieces, np.sqrt(areas)), (n_meant, meant * np.sqrt(areas)), (points, meant * there)):
            total += np.bincount(classes, each, len(total))
    return (points * (n_meant >= _OF_THE_PIECES * n_pieces))[1:]


def _complete(crops: Sequence[Crop], whole: np.ndarray) -> np.ndarray:
    """Which examples have several classes, and nothing unlabelled."""
    counts = np.zeros((len(whole), whole.shape[1] + 1))
    for crop in crops:
        counts[crop.example] += np.bincount(crop.points.ravel(), minlength=counts.shape[1])
    return (counts[:, 0] == 0) & (np.count_nonzero(counts, axis=1) > 1) & ~whole.any(axis=1)
