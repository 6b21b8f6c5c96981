"""An audit: its points, its answers and what follows from them."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import shapely
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError, model_validator
from shapely.geometry.base import BaseGeometry

from ....base.checked import Checked
from ....base.errors import HistolexError
from ....base.names import name_key
from ....base.scores import Estimate
from ....base.words import counted, quoted
from ....progress import Progress
from ....study import Region
from ....study.classes import is_ignore
from ...prediction import Prediction
from ..settings import MeasureSettings
from .frame import draw_frame
from .intervals import Count
from .plan import plan_points

MOST_POINTS = 2000
_PLANNED = 1000  # points, or twice those asked for, so that going on needs no map
_FRAME_PER_POINT, _LEAST_FRAME = 100, 20_000
_EMPTY, _UNTOLD = -1, -2  # categories beside the classes' indices


class Audit(Checked):
    """A point count that checks the shares of one image or region. Begin with `Audit.draw`.

    The user names the class at each of `points`, in their order and without seeing the map. The map only decided where
    the points went, so the result describes the image and stays valid when the model changes. An audit never changes:
    each method that would change it returns a new one.

    Attributes
    ----------
    classes
        The names that an answer may have, beside `Audit.EMPTY` for no tissue and None for "cannot tell".
    n_points, answers
        How many points are asked, and the answers so far.
    region, glass
        The name of the region that is audited, if any, and whether points may fall on the map's glass.

    Examples
    --------
    >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 100, (100, 200))
    >>> audit = Audit.draw(prediction)
    >>> table = audit.estimate(["a" if column < 60 else "b" for row, column in audit.points])
    >>> table["class"].tolist(), bool(table["low"][0] < 0.3 < table["high"][0])
    (['a', 'b'], True)
    """

    EMPTY: ClassVar[str] = "(empty)"

    format: Literal[1] = 1
    classes: tuple[str, ...]
    measuring: MeasureSettings
    image_shape: tuple[PositiveInt, PositiveInt]
    region: str | None = None
    outline: str = ""  # a digest of the region's geometry
    glass: bool = True
    seed: int = 0
    n_points: PositiveInt
    answers: tuple[str | None, ...] = Field((), repr=False)
    sizes: tuple[PositiveInt, ...] = Field(repr=False)  # of the strata
    planned: tuple[tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt, NonNegativeInt], ...] = Field(repr=False)

    @classmethod
    def draw(
        cls,
        prediction: Prediction,
        n_points: int = 100,
        seed: int = 0,
        *,
        region: Region | BaseGeometry | None = None,
        glass: bool = True,
        progress: Progress | None = None,
    ) -> Audit:
        """Choose points at random within strata of the measured map, and none under Ignore.

        Parameters
        ----------
        prediction
            The map. Its classes and measuring settings are kept.
        n_points, seed
            How many points to ask, up to 2,000. The same seed and map give the same points.
        region
            Audit this area alone.
        glass
            False puts no point on what the map shows as glass. That narrows the intervals on a slide that is mostly
            glass, but they then leave out any tissue that was taken for it.
        progress
            Reports and cancels.

        Examples
        --------
        >>> from shapely import box
        >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 100, (100, 200))
        >>> Audit.draw(prediction, 40, region=box(50, 0, 150, 100)).points.shape
        (40, 2)
        """
        if not (isinstance(n_points, int | np.integer) and 1 <= n_points <= MOST_POINTS):
            raise HistolexError(f"An audit cannot have {n_points!r} points; ask for 1 to {MOST_POINTS:,}.")
        if not (isinstance(seed, int | np.integer) and seed >= 0):
            raise HistolexError(f"The seed cannot be {seed!r}; give a whole number from 0 up.")
        if prediction.is_partial and not glass:
            raise HistolexError("This overlay is partial, so its glass is not known; classify the whole image first.")
        progress, rng = progress or Progress(), np.random.default_rng(seed)
        prediction.prepare(progress.part(0, 0.7, "Measuring"))
        progress.update(0.7, "Choosing the points")
        size = max(_LEAST_FRAME, _FRAME_PER_POINT * n_points)
        frame = draw_frame(prediction, _geometry(region), glass, size, rng)
        if len(frame.pixels) < n_points:
            raise HistolexError(
                f"The {'image' if region is None else 'region'} has no room for {counted(n_points, 'point')}; "
                "choose a larger area that lies on the tissue and is not marked Ignore."
            )
        sizes, planned = plan_points(frame, n_points, max(_PLANNED, 2 * n_points), rng)
        progress.update(1)
        return cls(
            classes=tuple(prediction.classes),
            measuring=prediction.measuring,
            image_shape=prediction.image_shape,
            region=None if region is None else getattr(region, "class_name", ""),
            outline=_digest(region),
            glass=glass,
            seed=seed,
            n_points=n_points,
            sizes=tuple(sizes),
            planned=planned.tolist(),
        )

    @property
    def points(self) -> np.ndarray:
        """The row and column of each point's pixel in the image, as an array (n, 2)."""
        return np.array(self.planned[: self.n_points])[:, :2]

    @property
    def n_spare(self) -> int:
        """How many points `more` can still add."""
        return len(self.planned) - self.n_points

    def estimate(self, answers: Iterable[str | None] | None = None, *, worst_case: bool = False) -> pd.DataFrame:
        """Each counted class's share of the counted tissue, with its 95% interval: class, share, low and high.

        Parameters
        ----------
        answers
            For the first points or all of them: a class name, `Audit.EMPTY`, or None for "cannot tell". Without it,
            the audit's own `answers` are used. A share is NaN until an answer names a counted class.
        worst_case
            Shares are of the tissue whose class can be told. True widens the intervals to hold for all the tissue,
            whatever lies at the points that could not be told.

        Examples
        --------
        >>> audit = Audit.draw(Prediction(np.float32([[[1, 0]]]), ["a", "b"], ["red", "blue"], 100, (100, 100)))
        >>> audit.estimate(["a"] * 100).round(2).to_numpy().tolist()
        [['a', 1.0, 0.97, 1.0], ['b', 0.0, 0.0, 0.03]]
        """
        count, tissue = self._count(answers), np.flatnonzero(self.measuring.counted(self.classes)).tolist()
        shares = {self.classes[index]: count.ratio([index], tissue, [_UNTOLD] * worst_case) for index in tissue}
        return _table(shares, "class", "share")

    def ratios(self, answers: Iterable[str | None] | None = None, *, worst_case: bool = False) -> pd.DataFrame:
        """Each ratio of the measuring settings, with its 95% interval: ratio, value, low and high.

        Parameters
        ----------
        answers, worst_case
            As for `estimate`. Where what a ratio divides by may be absent, its interval ends at infinity.

        Examples
        --------
        >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 100, (100, 200))
        >>> audit = Audit.draw(prediction.with_measuring(ratios=["odds = a / b"]))
        >>> audit.ratios(np.where(audit.points[:, 1] < 100, "a", "b")).round(1).to_numpy().tolist()
        [['odds', 1.0, 0.9, 1.1]]
        """
        count, ratios = self._count(answers), self.measuring.ratios_of(self.classes)
        values = {ratio.name: count.ratio(ratio.above, ratio.below, [_UNTOLD] * worst_case) for ratio in ratios}
        return _table(values, "ratio", "value")

    def untold(self, answers: Iterable[str | None] | None = None) -> Estimate:
        """The share of all but the empty space whose class cannot be told. Report it beside the shares.

        Parameters
        ----------
        answers
            As for `estimate`.

        Examples
        --------
        >>> audit = Audit.draw(Prediction(np.float32([[[1, 0]]]), ["a", "b"], ["red", "blue"], 100, (100, 100)))
        >>> audit.untold(["a"] * 100).value
        0.0
        """
        return self._count(answers).ratio([_UNTOLD], [_UNTOLD, *range(len(self.classes))])

    def answered(self, answers: Iterable[str | None]) -> Audit:
        """This audit with these answers to its first points, in place of its own.

        Parameters
        ----------
        answers
            As for `estimate`. To take an answer back, give one fewer.

        Examples
        --------
        >>> audit = Audit.draw(Prediction(np.float32([[[1, 0]]]), ["a", "b"], ["red", "blue"], 100, (100, 100)))
        >>> audit.answered(["A", None, Audit.EMPTY]).answers
        ('a', None, '(empty)')
        """
        names = [*self.classes, None, self.EMPTY]
        return self.model_copy(update={"answers": tuple(names[index] for index in self._categories(answers))})

    def more(self, n_points: int = 50) -> Audit:
        """This audit with more points after its own. No map is needed.

        Parameters
        ----------
        n_points
            How many to add, up to `n_spare`.

        Examples
        --------
        >>> audit = Audit.draw(Prediction(np.float32([[[1, 0]]]), ["a", "b"], ["red", "blue"], 100, (100, 100)))
        >>> len(audit.more(50).points)
        150
        """
        if not (isinstance(n_points, int | np.integer) and 0 <= n_points <= self.n_spare):
            raise HistolexError(
                f"This audit cannot get {n_points!r} more points, but at most {self.n_spare:,}; ask for fewer."
            )
        return self.model_copy(update={"n_points": self.n_points + int(n_points)})

    def adapted(
        self,
        classes: Sequence[str] = (),
        measuring: MeasureSettings | None = None,
        renamed: Mapping[str, str] | None = None,
    ) -> Audit:
        """The same points and answers, after the classes or the measuring settings have changed.

        Parameters
        ----------
        classes
            Classes to add, if they are new. Earlier answers stay as they are, so give again any that a new class fits.
        measuring
            Other ratios and uncounted classes, in the new names.
        renamed
            The new name of each class that has one. Classes that get one name are merged.

        Examples
        --------
        >>> audit = Audit.draw(Prediction(np.float32([[[1, 0]]]), ["a", "b"], ["red", "blue"], 100, (100, 100)))
        >>> audit = audit.answered(["a"]).adapted(["Fat"], renamed={"a": "Tumour"})
        >>> audit.classes, audit.answers
        (('Tumour', 'b', 'Fat'), ('Tumour',))
        """
        changes, distinct = {name_key(old): new for old, new in (renamed or {}).items()}, dict[str, str]()
        given = [changes.get(name_key(name), name) for name in self.classes]
        for name in [*given, *(name for name in classes if not is_ignore(name))]:
            distinct.setdefault(name_key(name), name)
        names = {old: distinct[name_key(new)] for old, new in zip(self.classes, given, strict=True)}
        measuring = measuring or self.measuring.carried(self.classes, names)
        measuring.check(every := tuple(distinct.values()))
        answers = tuple(answer and names.get(answer, answer) for answer in self.answers)
        return self.model_copy(update={"classes": every, "measuring": measuring, "answers": answers})

    def is_of(self, region: Region | BaseGeometry | None) -> bool:
        """Whether the audit was drawn for this outline. After a region is redrawn, its audit describes the old one.

        Parameters
        ----------
        region
            As for `draw`.

        Examples
        --------
        >>> from shapely import box
        >>> audit = Audit.draw(Prediction(np.float32([[[1, 0]]]), ["a", "b"], ["red", "blue"], 100, (100, 100)))
        >>> audit.is_of(None), audit.is_of(box(0, 0, 50, 50))
        (True, False)
        """
        return self.outline == _digest(region)

    def to_record(self) -> dict[str, Any]:
        """All of the audit, with its answers, as what JSON can hold.

        Examples
        --------
        >>> prediction = Prediction(np.float32([[[1, 0]]]), ["a", "b"], ["red", "blue"], 100, (100, 100))
        >>> Audit.draw(prediction).to_record()["seed"]
        0
        """
        return self.model_dump(mode="json")

    @classmethod
    def from_record(cls, record: Any) -> Audit:
        """The audit that `to_record` described.

        Parameters
        ----------
        record
            What `to_record` gave, or its JSON once parsed.

        Examples
        --------
        >>> audit = Audit.draw(Prediction(np.float32([[[1, 0]]]), ["a", "b"], ["red", "blue"], 100, (100, 100)))
        >>> Audit.from_record(audit.to_record()) == audit
        True
        """
        try:
            return cls.model_validate(record)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join([*map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ").rstrip(".")])
            raise HistolexError(f"The audit is damaged or from a later version ({cause}); draw a new one.") from None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        limits = (*self.image_shape, len(self.sizes))
        if self.n_spare < 0 or (np.array(self.planned)[:, :3] >= limits).any():
            raise ValueError("its points do not fit its image and strata")
        self._categories(self.answers)
        self.measuring.ratios_of(self.classes)
        return self

    def _categories(self, answers: Iterable[str | None]) -> list[int]:
        known = {name_key(name): index for index, name in [(_EMPTY, self.EMPTY), *enumerate(self.classes)]}

        def category(answer: object) -> int:
            if pd.isna(answer) is True:  # None, or an empty cell of a table
                return _UNTOLD
            if (key := name_key(str(answer))) not in known and not is_ignore(key):
                raise HistolexError(
                    f"The answer {answer!r} is no class; give one of {quoted(self.classes)}, "
                    f"{self.EMPTY!r} for no tissue, or None where you cannot tell."
                )
            return known.get(key, _EMPTY)

        if len(categories := list(map(category, answers))) > self.n_points:
            raise HistolexError(
                f"There are {len(categories):,} answers for {counted(self.n_points, 'point')}; give one for each."
            )
        return categories

    def _count(self, answers: Iterable[str | None] | None) -> Count:
        categories = np.array(self._categories(self.answers if answers is None else answers), int)
        strata, places = np.array(self.planned[: len(categories)], int).reshape(-1, 4)[:, 2:].T
        return Count(np.array(self.sizes, float), strata, places, categories)


def _geometry(region: Region | BaseGeometry | None) -> BaseGeometry | None:
    return region.geometry if isinstance(region, Region) else region


def _digest(region: Region | BaseGeometry | None) -> str:
    """Saving and reading a region may change its last digits. The odd offset keeps round numbers from a tie."""
    if (geometry := _geometry(region)) is None:
        return ""
    corners = np.rint(shapely.get_coordinates(geometry) * 64 + 0.123).astype("<i8")
    return hashlib.blake2b(np.unique(corners, axis=0).tobytes(), digest_size=12).hexdigest()


def _table(estimates: Mapping[str, Estimate], name: str, value: str) -> pd.DataFrame:
    return pd.DataFrame(
        [(key, *astuple(item)) for key, item in estimates.items()], columns=[name, value, "low", "high"]
    )
