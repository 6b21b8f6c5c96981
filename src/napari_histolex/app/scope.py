"""How much of a large image is classified."""

from enum import Enum
from math import prod
from typing import TYPE_CHECKING

from ..study.project.records import ImageEntry

if TYPE_CHECKING:
    from ..tissue import Prediction

#: An image with more pixels is classified piece by piece.
LARGE_PIXELS = 20_000_000


class Scope(Enum):
    WHOLE = "Whole image"
    VIEW = "View only"
    REGIONS = "Drawn regions only"


def is_large(entry: ImageEntry | None) -> bool:
    return entry is not None and prod(entry.source.shape) > LARGE_PIXELS


def is_partial(prediction: Prediction | None) -> bool:
    return prediction is not None and prediction.is_partial
