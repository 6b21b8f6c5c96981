"""The names and colours that a new class may take beside those, given as colours by name, that there are."""

from collections.abc import Iterable, Mapping

from ..base.errors import HistolexError
from ..base.names import name_key
from ..study import TissueClass, default_color
from ..study.classes import IGNORE_COLOR, MAX_CLASSES, is_ignore, unused_colors

STARTING_CLASSES = tuple(TissueClass(name, default_color(index)) for index, name in enumerate(["Tumour", "Stroma"]))


def spelt_as(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that differs from `name` in no more than case and spacing."""
    return next((each for each in names if name_key(each) == name_key(name)), None)


def checked_name(name: str, others: Iterable[str]) -> str:
    if not (name := name.strip()):
        raise HistolexError("A class needs a name: type at least one character.")
    if spelt_as(name, others):
        raise HistolexError(f"There is already a class called {name}: choose another name.")
    return name


def new_class(name: str, colors: Mapping[str, str]) -> TissueClass:
    """A class with an unused colour."""
    name = checked_name(name, colors)
    if len(colors) >= MAX_CLASSES:
        raise HistolexError(f"There can be at most {MAX_CLASSES} classes: merge or delete some.")
    return TissueClass(name, IGNORE_COLOR if is_ignore(name) else next(unused_colors(colors.values())))
