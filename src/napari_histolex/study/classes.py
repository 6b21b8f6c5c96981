"""Named, coloured tissue classes."""

import colorsys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from PIL import ImageColor

from ..base.errors import HistolexError
from ..base.names import name_key, natural_order

IGNORE = "Ignore"  # marks folds and ink, which are neither learned from nor measured
IGNORE_COLOR = "#808080"
MAX_CLASSES = 255  # labels are bytes, and 0 is none

# No stain is jade, lime or scarlet: pink and purple are left to H&E, brown and yellow to DAB, and blue to haematoxylin.
# Neighbours differ in lightness, which colour-blind readers see.
_PALETTE = (
    *("#00a87e", "#b8f500", "#ff2a1f", "#5cfff0", "#0b5d1e", "#ff9d8a"),
    *("#1a1a1a", "#f0ffc2", "#a3001b", "#2bff4f", "#004f5e", "#8a9a00"),
)


@dataclass(frozen=True)
class TissueClass:
    """A kind of tissue.

    Parameters
    ----------
    name, color
        What it is called, and its colour as `#rrggbb`.

    Examples
    --------
    >>> TissueClass("tumour", default_color(0)).name
    'tumour'
    """

    name: str
    color: str

    def __post_init__(self) -> None:
        try:
            digits = bytes(ImageColor.getrgb(self.color)[:3]).hex()
        except ValueError:
            raise HistolexError(
                f"The colour {self.color!r} of class {self.name!r} is unknown; write it as #rrggbb or a name."
            ) from None
        object.__setattr__(self, "color", f"#{digits}")


def default_color(index: int) -> str:
    """The colour that a new class gets, as `#rrggbb`.

    Parameters
    ----------
    index
        The class's place in the list, from 0.

    Examples
    --------
    >>> len({default_color(index) for index in range(12)})
    12
    """
    if index < len(_PALETTE):
        return _PALETTE[index]
    hue = 0.05 + 0.62 * (index * 0.618034 % 1)
    return "#" + "".join(f"{round(255 * v):02x}" for v in colorsys.hsv_to_rgb(hue, 0.85, 1 - 0.2 * (index % 3)))


def unused_colors(colors: Iterable[str]) -> Iterator[str]:
    """The default colours other than these, without end."""
    taken = set(colors)
    return (color for color in map(default_color, count()) if color not in taken)


def with_new_classes(classes: Sequence[TissueClass], names: Iterable[str]) -> list[TissueClass]:
    """The classes, and after them a new one for each other name, in name order."""
    new = sorted(set(names) - {item.name for item in classes}, key=natural_order)
    if len(classes) + len(new) > MAX_CLASSES:
        raise HistolexError(f"The study has over {MAX_CLASSES} classes; check that they are not names or ids.")
    return [*classes, *map(TissueClass, new, unused_colors(item.color for item in classes))]


def is_ignore(name: str) -> bool:
    """QuPath calls the same class "Ignore*"."""
    return name_key(name).removesuffix("*") == name_key(IGNORE)
