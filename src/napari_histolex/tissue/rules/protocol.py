"""What a model asks of its rule."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol, Self

import numpy as np

from ...base.errors import HistolexError
from ...progress import Progress
from ...study import Image, Window
from ..crops import TrainingSet
from ..features.source import FeatureStore
from ..grid import Grid
from ..model_file import ArrayReader, EncoderRecord, ModelRecord
from ..settings import Settings
from .explanations import PooledExplanation, ResidualExplanation


class Layout(NamedTuple):
    cell: int  # pixels along the rule's cell, at the working resolution
    margin: int = 0  # cells around a cell that shape its result
    subdivision: int = 1  # cells of the result along a cell


class Spot(NamedTuple):
    """One cell of the result, in an image shrunk by `step`."""

    image: Image
    step: float
    row: int
    column: int
    subdivision: int
    around: Window  # the rule's cells near it
    tissue: np.ndarray  # which of those are not glass

    @property
    def cell(self) -> Window:
        """The rule's cell that holds it."""
        return Window(self.row, self.column, self.row + 1, self.column + 1).in_cells(self.subdivision)


class Rule(Protocol):
    """A way to fit, score, explain and store. `Settings.rule` names one of `fitting.RULES`."""

    @property
    def refits(self) -> bool:
        """Whether `fit` can keep its dictionaries, given it as `earlier`."""

    @property
    def n_traits(self) -> int:
        """The numbers in a field's appearance, or 0 where it judges neither that nor novelty."""

    @property
    def encoder(self) -> EncoderRecord | None: ...

    @staticmethod
    def layout(settings: Settings) -> Layout: ...

    @staticmethod
    def check(settings: Settings, n_classes: int) -> None:
        """Refuse settings that would run out of memory or time."""

    @classmethod
    def fit(
        cls,
        data: TrainingSet,
        settings: Settings,
        rng: np.random.Generator,
        progress: Progress,
        store: FeatureStore | None,
        earlier: Self | None,
    ) -> Self: ...

    def classify(self, grid: Grid, progress: Progress, store: FeatureStore | None) -> Iterator[None]:
        """Fill in the grid, and yield after each part."""

    def explain(self, spot: Spot, classes: list[str]) -> PooledExplanation | ResidualExplanation: ...

    def atom_images(self) -> list[np.ndarray]:
        """Each class's atoms as (n, side, side, 3)."""

    def atom_response(self, atom: int, image: Image, step: float, cells: Window) -> np.ndarray: ...

    def arrays(self) -> dict[str, np.ndarray]:
        """What the model file keeps."""

    @classmethod
    def load(cls, read: ArrayReader, record: ModelRecord) -> Self: ...


def check_limit(setting: str, value: int, most: int, n_classes: int) -> None:
    if value > most:
        raise HistolexError(
            f"With {n_classes} classes and these settings, {setting} of {value:,} would take too much memory or time; "
            f"set it to {most:,} or less."
        )
