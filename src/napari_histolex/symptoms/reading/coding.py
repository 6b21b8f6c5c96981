"""How a column's words, marks and numbers become grades, where 0 is absent."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from ...base.checked import Checked
from ...base.errors import HistolexError
from ...base.names import name_key
from ...base.words import listed
from .cells import Cells, number
from .vocabulary import CROSSES, GAPS, GRADES, MISSING, NO, PARTLY, ROMAN, TICKS, YES

HIGHEST_GRADE = 10
_USUAL_TOP = 5
_STRAY_SHARE = 0.05  # of a column; with more, they are not slips of the pen
# Gaps past these shares are not unanswered questions, where nothing else says absent.
_TOO_MANY_BESIDE_YES, _TOO_MANY_IN_TABLE = 0.2, 1 / 3
_CODES = re.compile(r"-1|-?(9+|9+[78]|77+|8+)")
_NUMBERED = re.compile(r"(?:grade |score |g)?(\d{1,2}|i{1,3}|iv) ?(?:[级級度分°]|[-=:.(] ?[^\W\d].*)?")
_LEGEND_HINT = "If not, say so in the header, as in (0=none) or (1=yes, 2=no)."

Grade = Annotated[float, Field(ge=0)]


class Coding(Checked):
    """The reading of one symptom, complete enough to read new patients the same way."""

    grades: dict[str, Grade | None]  # None is missing
    absent_number: int | None = Field(ge=0, le=1)  # subtracted from other numbers; None where they mean nothing
    top: Grade | None  # the highest grade of the scale; None for a measurement

    def meanings(self, keys: Iterable[str]) -> dict[str, float | None]:
        """The grade of each key that has one. A value not seen before must lie on the same scale."""
        found: dict[str, float | None] = {}
        for key in keys:
            if key in self.grades or key in MISSING:
                found[key] = self.grades.get(key)
            elif (grade := self._unseen(key)) is not None and 0 <= grade <= (np.inf if self.top is None else self.top):
                found[key] = grade
        return found

    def _unseen(self, key: str) -> float | None:
        if (value := _numeral(key)) is not None:
            fits = self.top is None or value.is_integer()
            return value - self.absent_number if fits and self.absent_number is not None else None
        if key in YES:
            return 1.0 if self.top == 1 else None
        return GRADES.get(key) if key in NO or (self.absent_number is None and self.top != 1) else None

    def read(self, cells: Cells) -> np.ndarray:
        return cells.mapped(self.meanings(cells.counts), float)


@dataclass(frozen=True)
class Reading:
    coding: Coding
    reason: str
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Scale:
    """A column's values, sorted by kind."""

    numbers: dict[str, float]
    words: dict[str, float]
    codes: list[str]  # numbers that stand for missing
    strays: list[str]

    @property
    def top(self) -> float:
        return max(self.numbers.values(), default=0)

    @property
    def zeros(self) -> list[str]:
        return [key for key, grade in (self.numbers | self.words).items() if grade == 0]


@dataclass(frozen=True)
class Habits:
    """How the table's author writes, which settles what one column cannot."""

    from_zero: Counter[float]  # numbered columns with a 0, by their highest number
    from_one: Counter[float]
    gaps_are_absent: bool
    crosses_are_absent: bool
    long_scales: bool  # most run to about 10, so that 8 and 9 are grades
    codes: frozenset[str]

    @classmethod
    def of(cls, columns: Collection[Cells]) -> Habits:
        crosses = any(TICKS & cells.counts.keys() and CROSSES & cells.counts.keys() for cells in columns)
        scales = {cells: scale for cells in columns if (scale := _scale(cells, crosses, long_scales=False))}
        tops = [scale.top for scale in scales.values() if scale.top > 1]
        if long_scales := sum(top > _USUAL_TOP for top in tops) > len(tops) / 2:
            scales = {cells: scale for cells in columns if (scale := _scale(cells, crosses, long_scales))}
        silent = [cells for cells, scale in scales.items() if not scale.zeros]
        graded = [scale for scale in scales.values() if scale.top > 1]
        # Gaps among nothing but 1 and 2 are unanswered questions, however many they are.
        two_answers = sum(scales[cells].top == 2 for cells in silent) > len(silent) / 2 and all(
            scales[cells].top <= 2 for cells in silent
        )
        gaps = len(silent) > len(scales) / 2 and np.mean([cells.share(GAPS) for cells in silent]) > _TOO_MANY_IN_TABLE
        return cls(
            Counter(scale.top for scale in graded if scale.zeros),
            Counter(scale.top for scale in graded if not scale.zeros),
            bool(gaps and not two_answers),
            bool(crosses),
            long_scales,
            frozenset(code for scale in scales.values() for code in scale.codes),
        )


def missing_codes(keys: Iterable[str]) -> list[str]:
    """Numbers such as 9, 99 and -1 that lie well apart from the others."""
    values = {key: value for key in keys if (value := number(key)) is not None}
    top = max((value for key, value in values.items() if not _CODES.fullmatch(key)), default=0)
    return [key for key in values if _CODES.fullmatch(key) and not 0 <= values[key] <= 1.5 * top]


def read_grades(cells: Cells, habits: Habits) -> Reading | None:
    """The column as a symptom, or None if its values are not grades."""
    scale = _scale(cells, habits.crosses_are_absent, habits.long_scales)
    if scale is None:
        return None
    legend = _legend(cells.name)
    gaps = _absent_gaps(cells, scale, habits, legend)
    start, doubts = _absent_number(cells, scale, habits, legend, gaps)
    if start is None:
        grades = dict(legend)
    else:
        grades = {key: value - start for key, value in scale.numbers.items() if value >= start}
        grades |= {key: None for key, grade in legend.items() if grade is None}
    strays = scale.strays + [key for key in scale.numbers if key not in grades]
    grades |= scale.words
    top = _top(scale, habits, grades.values(), start)
    grades |= {gap: 0.0 if gap in gaps else None for gap in sorted(GAPS)}
    grades |= dict.fromkeys(scale.codes + sorted(code for code in habits.codes if not 0 <= float(code) <= top + 1))
    doubts += _doubts(cells, scale, gaps, [code for code in scale.codes if code not in legend], strays)
    highest = [key for key, value in scale.numbers.items() if value == scale.top > 1 and cells.counts[key] == 1]
    if highest and sum(n for reach, n in (habits.from_zero + habits.from_one).items() if reach >= scale.top) == 1:
        doubts.append(f"{cells.cite(highest)} is the only grade this high in the table; check that it is no slip.")
    coding = Coding(grades=grades, absent_number=start if scale.numbers or top == 1 else None, top=top)
    return Reading(coding, _described(cells, coding), tuple(doubts))


def _absent_number(
    cells: Cells, scale: _Scale, habits: Habits, legend: dict[str, float | None], gaps: frozenset[str]
) -> tuple[int | None, list[str]]:
    """The number from which the grades count up, or None where the legend has another order; and any doubt."""
    if legend:
        lowest = min((key for key in legend if legend[key] is not None), key=int)
        return int(lowest) if legend[lowest] == 0 and lowest in ("0", "1") else None, []
    if scale.top <= 1 or gaps & cells.counts.keys() or (scale.zeros and not _slipped_zero(cells, scale, habits)):
        return 0, []
    start = int(not habits.gaps_are_absent and _starts_at_one(cells, scale, habits))
    taken = "1 is read as absent" if start else "1 is read as present, as in the table's other columns"
    return start, [f"The grades start above 0, and {taken}. {_LEGEND_HINT}"]


def read_anyway(cells: Cells) -> Reading:
    """A column that the user calls a symptom though it holds no grades: a measurement, or two kinds of answer."""
    blank: dict[str, float | None] = dict.fromkeys(sorted(GAPS))
    values = {key: number(key) for key in cells.written}
    if len(values) == 2 and all(value is None for value in values.values()):
        rarer, usual = sorted(values, key=lambda key: (cells.counts[key], key))
        coding = Coding(grades=blank | {usual: 0.0, rarer: 1.0}, absent_number=None, top=1)
        doubt = f"The rarer value, {cells.spellings[rarer]!r}, is read as present. If it is not, write yes and no."
        return Reading(coding, _described(cells, coding), (doubt,))
    if not values:
        raise HistolexError(f"The column {cells.name!r} is empty; fill it in or leave it out.")
    codes = missing_codes(values)
    codes = [code for code in codes if float(code) < 0 or float(code) >= 999]
    if bad := [key for key, value in values.items() if value is None or (value < 0 and key not in codes)]:
        raise HistolexError(
            f"The column {cells.name!r} cannot be a symptom, because of {cells.cite(unknown_words(bad) or bad)}; "
            "write numbers from 0 up with no thousands separator, yes and no, or none, mild, moderate and severe."
        )
    doubts = [f"{cells.cite(codes)} is read as a code for missing."] if codes else []
    doubts.append("These are measurements: they are used as they are, and any value above 0 counts as present.")
    coding = Coding(grades=blank | dict.fromkeys(codes), absent_number=0, top=None)
    return Reading(coding, "numbers, as they are", tuple(doubts))


def unknown_words(keys: Iterable[str]) -> list[str]:
    return [key for key in keys if key not in GRADES and key not in CROSSES and _numeral(key) is None]


def _numeral(key: str) -> float | None:
    """The number in 2, "grade 2", "II" or "2 - moderate"."""
    if (value := number(key)) is not None:
        return value
    return float(ROMAN.get(found[1], found[1])) if (found := _NUMBERED.fullmatch(key)) else None


def _scale(cells: Cells, crosses_are_absent: bool, long_scales: bool) -> _Scale | None:
    written = cells.written
    if len(written) > 100 or not (written or "-" in cells.counts):
        return None
    long_scale = long_scales and not written.keys() <= {"0", "1", "9"}
    codes = [code for code in missing_codes(written) if not (long_scale and code in ("8", "9"))]
    numbers = {key: value for key in written if key not in codes and (value := _numeral(key)) is not None}
    words = _graded_words(written, crosses_are_absent)
    if numbers.keys() == {"1"} and codes == ["-1"]:
        words["-1"], codes = 0.0, []
    # "1 - none" says for itself which number is absent.
    named = {key: GRADES.get(re.sub(r"^\d+\W+|\)$", "", key)) for key in numbers if number(key) is None}
    if named and len(named) == len(numbers) and None not in named.values():
        words, numbers = words | {key: grade or 0.0 for key, grade in named.items()}, {}
    total = sum(written.values())
    few = max(1, _STRAY_SHARE * total)
    step = 0.5 if "0" in numbers and len(numbers) <= 7 and max(numbers.values()) <= 3 else 1
    numbers = {key: value for key, value in numbers.items() if 0 <= value <= HIGHEST_GRADE and value % step == 0}
    ladder = sorted(numbers, key=numbers.__getitem__)
    lone_top = not long_scale and len(ladder) > 2 and written[ladder[-1]] == 1
    if lone_top and numbers[ladder[-1]] >= 2 * numbers[ladder[-2]] + 2:
        del numbers[ladder[-1]]
    strays = [key for key in written if key not in numbers and key not in words and key not in codes]
    if sum(written[key] for key in strays) > few or (written and not (numbers or words)):
        return None
    # A count or a measurement trails off past the scale, where a slip of the pen stands alone.
    if max(numbers.values(), default=0) > _USUAL_TOP and sum(number(key) is not None for key in strays) > 1:
        return None
    return _Scale(numbers, words, codes, strays) if min(numbers.values(), default=0) <= 2 else None


def _graded_words(written: Collection[str], crosses_are_absent: bool) -> dict[str, float]:
    words = {key: GRADES[key] for key in written if key in GRADES}
    if ("f" in words and "m" in written) or ("normal" in words and {"low", "high"} & words.keys()):
        return {}
    if "n" in words and "o" in written:
        words["o"] = 1.0  # oui
    if "p" in words and "a" in written:
        words["a"] = 0.0  # absent and present
    others = [key for key in written if key not in CROSSES and key != "0" and key not in NO]
    if crosses_are_absent or not others:
        words |= {key: float(not crosses_are_absent) for key in written if key in CROSSES}
    between = [key for key, grade in words.items() if grade and key not in YES]
    if YES & words.keys() and len(between) == 1 and words[between[0]] < 3 and "+" not in between[0]:
        words[between[0]] = 0.5  # no, sometimes, yes
    elif "s" in words and max(words.values()) < 1:
        words["s"] = 1.0  # sí or sim, beside N
    return words


def _legend(header: str) -> dict[str, float | None]:
    """The grades that a header such as "Fever (1=yes, 2=no)" gives to numbers."""
    text, phrase = name_key(header), r"[^\W\d_]+(?: [^\W\d_]+)*"
    number_first = re.findall(rf"(\d+)[ =:._-]*({phrase})", text)
    word_first = [pair[::-1] for pair in re.findall(rf"({phrase}) ?[=:] ?(\d+)", text)]
    legends = []
    for pairs, nearest in ((word_first, -1), (number_first, 0)):
        meanings = {n: words if words in GRADES or words in MISSING else words.split()[nearest] for n, words in pairs}
        legend = {digits: GRADES.get(word) for digits, word in meanings.items() if word in GRADES or word in MISSING}
        # One pair needs its equals sign: "1. No appetite" is a numbered question.
        if 0 in legend.values() and (len(legend) > 1 or ("=" in text and legend.keys() <= {"0", "1"})):
            legends.append(legend)
    return max(legends, key=len, default={})


def _absent_gaps(cells: Cells, scale: _Scale, habits: Habits, legend: Collection[str]) -> frozenset[str]:
    """Which of a blank and the dashes mean absent. A column that has another way to say so leaves them for missing."""
    dashes = GAPS - {""}
    if any("+" in key for key in scale.words) and "-" in cells.counts:
        return frozenset({"-"})
    if scale.zeros or legend:
        return frozenset()
    marks = bool(scale.words) and all(key in TICKS | CROSSES or "+" in key for key in scale.words)
    if not (marks or habits.gaps_are_absent or not cells.written):
        one_may_be_absent = scale.top > 1 or (scale.top == 1 and bool(habits.from_one))
        if one_may_be_absent and (scale.top <= 2 or cells.share(GAPS) <= 0.5):
            return frozenset()
        if cells.share(GAPS) < _TOO_MANY_BESIDE_YES:
            return dashes if cells.share(dashes) else frozenset()
    return dashes if cells.share(dashes) > cells.share([""]) else GAPS


def _starts_at_one(cells: Cells, scale: _Scale, habits: Habits) -> bool:
    # Where most patients have 1 and none has 0, only columns on the very same scale can outvote that.
    floor = cells.share(["1"]) > cells.share(scale.numbers) / 2

    def peers(tops: Counter[float]) -> int:
        return sum(count for top, count in tops.items() if top == scale.top or (top > scale.top and not floor))

    return peers(habits.from_one) >= peers(habits.from_zero)


def _slipped_zero(cells: Cells, scale: _Scale, habits: Habits) -> bool:
    """Whether a lone 0 stands in a table of grades from 1, where it would turn every "absent" into "mild"."""
    lone = 0 < sum(cells.counts[key] for key in scale.zeros) <= max(1, 0.01 * len(cells.codes))
    return lone and not habits.gaps_are_absent and habits.from_one[scale.top] > habits.from_zero[scale.top]


def _top(scale: _Scale, habits: Habits, grades: Iterable[float | None], start: int | None) -> float:
    """The highest grade that a new patient may have, which need not have been seen."""
    seen = max([1.0, *(grade for grade in grades if grade)])
    if scale.top > 1 and start is not None:
        usual = (habits.from_one if start else habits.from_zero).most_common(1)
        return max([seen, *(top - start for top, _ in usual if seen > 1)])
    ordered = any(grade >= 1 and key not in YES | CROSSES | PARTLY for key, grade in scale.words.items())
    return max(seen, 4.0) if ordered and (seen > 1 or "+" not in scale.words) else seen


def _doubts(cells: Cells, scale: _Scale, gaps: frozenset[str], codes: list[str], strays: list[str]) -> list[str]:
    doubts = []
    if "" in gaps and "" in cells.counts:
        doubts.append("Blank cells are read as absent, since nothing else says absent. Write NA where one is unknown.")
    if (GAPS - {""}) & cells.counts.keys() and not any("+" in key for key in scale.words):
        taken, other = ("absent", "NA") if "-" in gaps else ("missing", "the word none")
        doubts.append(f"A dash or slash is read as {taken}. If it is not, write {other} in its place.")
    elif not scale.zeros and not gaps and "" in cells.counts:
        doubts.append("Blank cells are read as missing. If they mean absent, write 0 in them.")
    if halves := [key for key, grade in scale.words.items() if grade == 0.5]:
        doubts.append(f"{cells.cite(halves)} is read as halfway between absent and present.")
    if YES & scale.words.keys() and max([scale.top, *scale.words.values()]) > 1:
        doubts.append(f"{cells.cite(sorted(YES & scale.words.keys()))} stands among grades, and is read as grade 1.")
    if codes:
        doubts.append(f"{listed(codes)} is read as a code for missing.")
    if strays:
        doubts.append(f"{cells.cite(strays)} is not on this column's scale and is read as missing; correct the cell.")
    return doubts


def _described(cells: Cells, coding: Coding) -> str:
    grades = {key: grade for key, grade in coding.meanings(cells.counts).items() if grade is not None}
    if grades and all(number(key) == grade for key, grade in grades.items()):
        return "0 is absent, 1 present" if max(grades.values()) <= 1 else f"grades 0 to {max(grades.values()):g}"
    ordered = sorted(grades, key=lambda key: (grades[key], key))
    return listed((f"{cells.spellings[key] or 'blank'} → {grades[key]:g}" for key in ordered), 6)
