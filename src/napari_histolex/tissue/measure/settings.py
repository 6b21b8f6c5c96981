"""The measuring settings: one source for the defaults, the help, the form and the model file."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal

from pydantic import Field, field_validator

from ...base.checked import CheckedSettings
from ...base.errors import HistolexError
from ...base.names import name_key
from .ratios import Ratio, class_index

StainName = Literal["DAB", "AEC", "fast red", "haematoxylin", "eosin", "PAS", "alcian blue", "aniline blue"]
_CLASS_LISTS = ("not_counted", "with_space", "without_space")
# What None stands for. A speck is smaller than any nucleus, and a lesion is at least a few cells.
_USUAL = {"smallest_object": 10.0, "largest_hole": 10.0, "smallest_lesion": 500.0, "widest_seam": 20.0}


class MeasureSettings(CheckedSettings):
    """How a map is measured. They are saved with the model, and changing them classifies nothing again.

    Parameters
    ----------
    **fields
        Any of the fields, which `histolex predict --help` also lists. A size that is None takes its usual value.

    Examples
    --------
    >>> settings = MeasureSettings(not_counted=["Necrosis"], ratios=["TSR = Stroma / (Tumour + Stroma)"])
    >>> settings.ratios_of(["Necrosis", "Stroma", "Tumour"])
    [Ratio(name='TSR', above=(1,), below=(2, 1))]
    """

    not_counted: list[str] = Field(
        [], title="Not counted", description="A class to leave out of every figure, such as necrosis or folds."
    )
    with_space: list[str] = Field(
        [], title="With empty space", description="A class whose lumens and air count, whatever its labels say."
    )
    without_space: list[str] = Field(
        [], title="Without empty space", description="A class whose lumens and air never count."
    )
    as_painted: bool = Field(
        True, title="Measure as painted", description="Where an image is labelled, measure the labels and not the map."
    )
    smallest_object: float | None = Field(
        None,
        ge=0,
        le=1e6,
        title="Smallest object, µm²",
        description="A smaller patch of a class goes to what surrounds it; else 10 µm².",
    )
    largest_hole: float | None = Field(
        None, ge=0, le=1e6, title="Largest hole, µm²", description="Empty space up to this size is filled; else 10 µm²."
    )
    smallest_lesion: float | None = Field(
        None,
        ge=0,
        title="Smallest lesion, µm²",
        description="A smaller object keeps its area, but is not counted or listed; else 500 µm².",
    )
    widest_seam: float | None = Field(
        None,
        ge=0,
        title="Widest seam, µm",
        description="A narrower streak keeps its area, but is not counted or listed; else 20 µm.",
    )
    ratios: list[str] = Field(
        [], title="Ratios", description="A ratio of areas, such as 'TSR = Stroma / (Tumour + Stroma)'."
    )
    stain: StainName | None = Field(
        None, title="Stain", description="Measure the share of each class that is positive for this stain."
    )
    stain_threshold: float = Field(
        0.2, gt=0, le=3, title="Stain threshold", description="The optical density from which a pixel is positive."
    )
    find_regions: Literal["pieces", "cores"] | None = Field(
        None, title="Find regions", description="Also measure each piece of tissue, or each core of a TMA."
    )
    margin_class: str | None = Field(
        None, title="Margin of", description="Also measure bands inside and outside this class's border."
    )
    margin_width: float = Field(500, ge=1, le=10_000, title="Margin width, µm", description="Each band's width, in µm.")
    margin_gap: float = Field(
        100,
        ge=0,
        le=2000,
        title="Margin gap, µm",
        description="The border passes over gaps, and leaves out islands, that are under so many µm.",
    )
    pool_region: str | None = Field(
        None, title="Pool only", description="Make patients' figures from the analysis regions of this name alone."
    )
    cell_measurement: str | None = Field(
        None, title="Grade cells by", description="The cells' column to grade them by, in place of their class."
    )
    cell_thresholds: list[float] = Field(
        [],
        max_length=3,
        title="Cell thresholds",
        description="The measurement from which a cell is positive; or three, for 1+, 2+ and 3+.",
    )

    @field_validator("cell_thresholds")
    @classmethod
    def _rising(cls, thresholds: list[float]) -> list[float]:
        if len(thresholds) == 2 or thresholds != sorted(set(thresholds)):
            raise ValueError("give one threshold, or three that rise")
        return thresholds

    def sized(self, *, format_1: bool) -> MeasureSettings:
        """With a number for each size that is None. A format-1 model has no clean-up unless it is asked for."""
        unset = {name: 0.0 if format_1 else size for name, size in _USUAL.items() if getattr(self, name) is None}
        return self.model_copy(update=unset)

    def counted(self, classes: Sequence[str]) -> list[bool]:
        """Whether each class is counted."""
        return [not listed for listed in _among(classes, self.not_counted)]

    def keeps_space(self, classes: Sequence[str], claims: Sequence[bool]) -> list[bool]:
        """Whether each class's empty space is measured as that class."""
        wishes = zip(claims, _among(classes, self.with_space), _among(classes, self.without_space), strict=True)
        return [(claimed or kept) and not dropped for claimed, kept, dropped in wishes]

    def ratios_of(self, classes: Sequence[str]) -> list[Ratio]:
        return [Ratio.parse(text, classes) for text in self.ratios]

    def check(self, classes: Sequence[str]) -> None:
        """Refuse what cannot be measured with these classes."""
        for name in [*self.not_counted, *self.with_space, *self.without_space, *filter(None, [self.margin_class])]:
            class_index(name, classes)
        if not any(counted := self.counted(classes)):
            raise HistolexError("No class is counted; count at least one.")
        if both := [name for name in self.with_space if any(_among([name], self.without_space))]:
            raise HistolexError(f"The class {both[0]!r} is set both with and without empty space; choose one.")
        ratios = self.ratios_of(classes)
        needed = [index for ratio in ratios for index in (*ratio.above, *ratio.below)]
        for index in needed + ([class_index(self.margin_class, classes)] if self.margin_class else []):
            if not counted[index]:
                raise HistolexError(f"A ratio or margin needs {classes[index]!r}, which is not counted; count it.")
        if len({name_key(ratio.name) for ratio in ratios}) < len(ratios):
            raise HistolexError("Two ratios have the same name; rename one.")
        if bool(self.cell_measurement) != bool(self.cell_thresholds):
            raise HistolexError("Grading cells needs both a measurement and its thresholds; give both, or neither.")

    def carried(self, classes: Sequence[str], names: Mapping[str, str]) -> MeasureSettings:
        """These settings for other classes. `names` has the new name of each of `classes` that is still there."""
        new = {name_key(old): name for old, name in names.items()}
        lists = {key: [new[k] for k in map(name_key, getattr(self, key)) if k in new] for key in _CLASS_LISTS}
        ratios = []
        for ratio in self.ratios_of(classes):
            with suppress(KeyError):
                ratios.append(ratio.written({i: names[classes[i]] for i in (*ratio.above, *ratio.below)}, classes))
        return self.changed(**lists, ratios=ratios, margin_class=new.get(name_key(self.margin_class or "")))


def _among(classes: Sequence[str], names: Sequence[str]) -> list[bool]:
    keys = set(map(name_key, names))
    return [name_key(name) in keys for name in classes]
