"""Ratios of areas as users write them, such as "TSR = Stroma / (Tumour + Stroma)"."""

import re
from collections.abc import Mapping, Sequence
from math import nan
from typing import NamedTuple

from ...base.errors import HistolexError
from ...base.names import name_key, plain_text

_SUM = r"(c|\(c(?:\+c)*\))"  # where c stands for a class


class Ratio(NamedTuple):
    """The sum of the classes numbered `above`, from 0, over that of those `below`."""

    name: str
    above: tuple[int, ...]
    below: tuple[int, ...]

    @classmethod
    def parse(cls, text: str, classes: Sequence[str]) -> Ratio:
        # Names such as "CD8+" and "Fat/muscle" hold signs, so the longest name that fits is taken first.
        numbers = {plain_text(name): index for index, name in enumerate(classes)}
        known = re.compile("|".join(map(re.escape, sorted(numbers, key=len, reverse=True))))
        for name, formula in [("", text), text.partition("=")[::2]]:
            formula = plain_text(formula)
            rest = [part.replace(" ", "") for part in known.split(formula)]
            if not any("c" in part for part in rest) and (sums := re.fullmatch(f"{_SUM}/{_SUM}", "c".join(rest))):
                terms, split = [numbers[found] for found in known.findall(formula)], sums[1].count("c")
                ratio = cls("", tuple(terms[:split]), tuple(terms[split:]))
                return ratio._replace(name=name.strip() or ratio._formula(classes))
        raise HistolexError(
            f"The ratio {text!r} cannot be read; write it like 'name = A / (A + B)' "
            f"with the classes {', '.join(classes)}."
        )

    def of(self, areas: Sequence[float]) -> float:
        """The ratio of these areas, one for each class. NaN where there is nothing to divide by."""
        above, below = (sum(float(areas[index]) for index in side) for side in (self.above, self.below))
        return above / below if below else nan

    def written(self, names: Mapping[int, str], former: Sequence[str]) -> str:
        """As `parse` reads it, after the `former` classes have been given `names`."""
        formula = self._formula(names)
        return formula if self.name == self._formula(former) else f"{self.name} = {formula}"

    def _formula(self, names: Sequence[str] | Mapping[int, str]) -> str:
        sides = ([names[index] for index in side] for side in (self.above, self.below))
        return " / ".join(side[0] if len(side) == 1 else f"({' + '.join(side)})" for side in sides)


def class_index(name: str, classes: Sequence[str]) -> int:
    if (key := name_key(name)) not in (keys := list(map(name_key, classes))):
        raise HistolexError(f"The model has no class {name!r}; choose among {', '.join(classes)}.")
    return keys.index(key)
