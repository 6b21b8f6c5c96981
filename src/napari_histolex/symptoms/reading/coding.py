"""How a column's words, marks and numbers become numbers, where 0 is absent."""

from collections.abc import Iterable
from typing import Annotated

import numpy as np
from pydantic import Field

from ...base.checked import Checked
from .cells import Cells, numeral, unrecorded
from .vocabulary import GRADE_WORDS, NO, SCALES, YES

Grade = Annotated[float, Field(ge=0)]


class Coding(Checked):
    """The reading of one symptom or covariate, complete enough to read new patients the same way."""

    grades: dict[str, Grade | None]  # None is missing
    absent_number: int | None = Field(ge=0, le=1)  # subtracted from other numbers; None where they mean nothing
    top: Grade | None  # the highest grade of the scale; None for a measurement
    column: str = ""  # the header, where results show another name
    nominal: bool = False  # 1 marks a code or a category, and need not mean present
    signed: bool = False  # a covariate may be negative

    def meanings(self, keys: Iterable[str]) -> dict[str, float | None]:
        """The grade of each key that has one. A value not seen before must lie on the same scale."""
        found: dict[str, float | None] = {}
        lowest, highest = -np.inf if self.signed else 0, np.inf if self.top is None else self.top
        for key in keys:
            if key in self.grades or unrecorded(key):
                found[key] = self.grades.get(key)
            elif not self.nominal and (grade := self._unseen(key)) is not None and lowest <= grade <= highest:
                found[key] = grade
        return found

    def _unseen(self, key: str) -> float | None:
        if (value := numeral(key)) is not None:
            fits = self.top is None or value.is_integer()
            return value - self.absent_number if fits and self.absent_number is not None else None
        words = {word: grade for word, grade in self.grades.items() if grade is not None and word in GRADE_WORDS}
        if key in NO | YES:
            # A codebook may have turned yes and no around.
            usual = all(grade == (word in YES) for word, grade in words.items() if word in NO | YES)
            return float(key in YES) if usual and (key in NO or self.top == 1) else None
        if self.absent_number is not None or self.top == 1 or not words:
            return None
        return next((scale[key] for scale in SCALES if key in scale and scale.items() >= words.items()), None)

    def read(self, cells: Cells) -> np.ndarray:
        return cells.mapped(self.meanings(cells.counts), float)
