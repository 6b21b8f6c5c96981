"""The grades and missing codes that a column's own values settle, for the codebook to start from."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ...base.names import name_key
from .cells import Cells, number, numeral, unrecorded, wording
from .codebook import Grades
from .vocabulary import CROSSES, GAPS, GRADE_WORDS, MISSING, NO, TICKS, YES, scale_of

_HIGHEST_GRADE, _USUAL_TOP = 10, 5
_STRAY_SHARE = 0.05  # of a column; with more, they are not slips of the pen
# Gaps past these shares are not unanswered questions, where nothing else says absent.
_TOO_MANY_BESIDE_YES, _TOO_MANY_IN_TABLE = 0.2, 1 / 3
_BATTERY = 3  # columns on one scale
_CODES = re.compile(r"-1|-?(9+[78]?|7+|8+)")
UNSETTLED: Grades = {"1": None, "2": None}


@dataclass(frozen=True)
class Guess:
    grades: Grades  # none where the values have no evident order
    codes: list[str]
    doubts: tuple[str, ...] = ()
    name: str = ""


@dataclass(frozen=True)
class _Answers:
    """A column's values, sorted by kind. Any others are few enough to be slips."""

    numbers: dict[str, float]
    words: dict[str, float]
    codes: list[str]

    @property
    def top(self) -> float:
        return max(self.numbers.values(), default=0)

    @property
    def zeros(self) -> list[str]:
        return [key for key, grade in (self.numbers | self.words).items() if grade == 0]


@dataclass(frozen=True)
class Habits:
    """What the table's columns have in common, since one column need not show its whole scale."""

    from_zero: Counter[float]  # the columns with a 0, by their highest number
    from_one: Counter[float]
    highest: int  # the digit up to which 7, 8 and 9 are grades
    gaps_are_absent: bool
    crosses_are_absent: bool

    @classmethod
    def of(cls, columns: Collection[Cells]) -> Habits:
        crosses = any(TICKS & cells.counts.keys() and CROSSES & cells.counts.keys() for cells in columns)
        graded = [cells.written.keys() for cells in columns if "2" in cells.written and len(cells.written) < 20]
        long = [keys for keys in graded if keys & {"6", "10"}]
        highest = _highest_digit(set().union(*long)) if len(long) > len(graded) / 2 else 0
        found = {cells: answers for cells in columns if (answers := _answers(cells, crosses, highest))}
        silent = [cells for cells, answers in found.items() if not answers.zeros]
        from_one = Counter(found[cells].top for cells in silent)
        # Gaps among nothing but 1 and 2 are unanswered questions, however many they are.
        two_codes = from_one[2] > len(silent) / 2 and max(from_one) == 2
        gaps = len(silent) > len(found) / 2 and sum(c.share(GAPS) for c in silent) > _TOO_MANY_IN_TABLE * len(silent)
        from_zero = Counter(answers.top for answers in found.values() if answers.zeros)
        return cls(from_zero, from_one, highest, gaps and not two_codes, bool(crosses))


def missing_codes(keys: Iterable[str]) -> list[str]:
    """Numbers such as 7, 9, 99 and -1 that lie apart from the others."""
    values = {key: value for key in keys if (value := number(key)) is not None}
    top = max((value for key, value in values.items() if not _CODES.fullmatch(key)), default=0)
    top = max(1.5 * top if top > 9 else top, _highest_digit(values))
    return [key for key in values if _CODES.fullmatch(key) and not 0 <= values[key] <= top]


def _highest_digit(keys: Collection[str]) -> int:
    """How far an unbroken run from 6 goes. On a scale to 10, every digit is a grade."""
    return 9 if "10" in keys else next((digit - 1 for digit in range(6, 10) if str(digit) not in keys), 9)


def few(cells: Cells, keys: Iterable[str]) -> bool:
    """Whether these values are rare enough to be slips."""
    return sum(cells.counts[key] for key in keys) <= max(1, _STRAY_SHARE * sum(cells.written.values()))


def unknown_words(keys: Iterable[str]) -> list[str]:
    return [key for key in keys if key not in GRADE_WORDS and numeral(key) is None]


def guess(cells: Cells, habits: Habits) -> Guess | None:
    """The column as a symptom, or None if its values are not grades."""
    if (answers := _answers(cells, habits.crosses_are_absent, habits.highest)) is None:
        return _by_labels(cells) or _ticked_by_name(cells)
    legend = _legend(cells.name) or _legend(cells.title)
    codes = answers.codes + [key for key, word in legend.items() if word in MISSING and key not in answers.codes]
    numbers = {key: value for key, value in answers.numbers.items() if key not in codes}
    legend = {key: word for key, word in legend.items() if key not in codes}
    legend |= {key: word for key in numbers if (word := wording(key))}
    if (by_legend := _by_legend(cells, numbers, legend)) is not None:
        return Guess(by_legend and by_legend | answers.words, codes)
    gaps = _absent_gaps(cells, answers, habits) - cells.missing
    doubts = _gap_doubts(cells, answers, gaps)
    zeros = answers.zeros
    lone = zeros == ["0"] and cells.counts["0"] <= max(1, len(cells.codes) / 100) and not habits.gaps_are_absent
    # In a table that counts from 1, a lone 0 would turn every "absent" into "mild".
    if lone and answers.top > 1 and habits.from_one[answers.top] > habits.from_zero[answers.top]:
        zeros, numbers = [], {key: value for key, value in numbers.items() if value}
    start = 0
    if numbers and not (zeros or gaps & cells.counts.keys()):
        if numbers.keys() <= UNSETTLED.keys() and (answers.top == 2 or habits.from_one[2] > habits.from_zero[1]):
            return Guess(UNSETTLED, codes, tuple(doubts))
        if answers.top > 1:
            if (lowest := _lowest_grade(cells, answers, habits)) is None:
                return Guess({}, codes)
            start = lowest
            taken = "absent" if start else "the mildest grade, as in the table's other columns"
            doubts.append(f"The grades start above 0, and 1 is read as {taken}. If it is not, give their order.")
    grades: Grades = {key: value - start for key, value in numbers.items()}
    if numbers and all(str(int(value)) == key for key, value in numbers.items()):
        usual = (habits.from_one if start else habits.from_zero).most_common(1) if answers.top > start + 1 else []
        whole = range(start + bool(gaps), int(max([answers.top, start + 1, *(top for top, _ in usual)])) + 1)
        grades = {str(value): float(value - start) for value in whole if str(value) not in {*codes, *cells.missing}}
    grades |= answers.words | dict.fromkeys(sorted(gaps), 0.0)
    return Guess(grades, codes, (*doubts, *_grade_doubts(cells, answers, habits)))


def _answers(cells: Cells, crosses_are_absent: bool, highest: int) -> _Answers | None:
    written = cells.written
    if len(written) > 100 or not (written or "-" in cells.counts):
        return None
    graded = not written.keys() <= {"0", "1", "9"}
    codes = [code for code in missing_codes(written) if not (graded and 0 < float(code) <= highest)]
    numbers = {key: value for key in written if key not in codes and (value := numeral(key)) is not None}
    others = {key: count for key, count in written.items() if key not in numbers and key not in codes}
    scale = scale_of(others) if others else {}
    words = {key: scale[key] for key in others if key in scale}
    if crosses_are_absent or written.keys() <= {*CROSSES, *NO, "0"}:
        words |= {key: float(not crosses_are_absent) for key in others if key in CROSSES}
    if numbers.keys() == {"1"} and codes == ["-1"]:
        words["-1"], codes = 0.0, []
    step = 0.5 if "0" in numbers and len(numbers) <= 7 and max(numbers.values()) <= 3 else 1
    numbers = {key: value for key, value in numbers.items() if 0 <= value <= _HIGHEST_GRADE and value % step == 0}
    ladder = sorted(numbers, key=numbers.__getitem__)
    lone_top = not highest and len(ladder) > 2 and written[ladder[-1]] == 1
    if lone_top and numbers[ladder[-1]] >= 2 * numbers[ladder[-2]] + 2:
        del numbers[ladder[-1]]
    strays = [key for key in written if key not in numbers and key not in words and key not in codes]
    if not few(cells, strays) or (written and not (numbers or words)):
        return None
    if numbers and words and few(cells, words) and not words.keys() <= NO | YES | {"-1"}:
        words = {}  # a letter among numbers is a slip, though it is an answer elsewhere
    # A count or a measurement trails off past the scale, where a slip of the pen stands alone.
    if max(numbers.values(), default=0) > _USUAL_TOP and sum(number(key) is not None for key in strays) > 1:
        return None
    return _Answers(numbers, words, codes) if min(numbers.values(), default=0) <= 2 else None


def _by_labels(cells: Cells) -> Guess | None:
    """Value labels whose codes count away from a word for absent."""
    order = [key for key in cells.order if not unrecorded(key) and key not in cells.missing]
    for labels in (order, order[::-1]):
        if len(labels) > 1 and NO & {labels[0], labels[0].partition(" ")[0]}:
            doubt = "Its value labels are read as grades in the order of their codes. Leave it out if they have none."
            return Guess({key: float(grade) for grade, key in enumerate(labels)}, [], (doubt,) * (len(labels) > 2))
    return None


def _ticked_by_name(cells: Cells) -> Guess | None:
    """REDCap and Qualtrics can write a ticked box as its own text, and leave the others blank."""
    if len(cells.written) != 1 or number(key := next(iter(cells.written))) is not None:
        return None
    named = "___" in cells.name or any(name_key(header).endswith(key) for header in (cells.name, cells.title))
    return Guess({"": 0.0, key: 1.0}, [], name=cells.spellings[key]) if named else None


def _legend(header: str) -> dict[str, str]:
    """The words that a header such as "Fever (1=yes, 2=no)" gives to numbers."""
    text, phrase = name_key(header), r"[^\W\d_]+(?:[ '][^\W\d_]+)*"
    number_first = re.findall(rf"([0-9]{{1,4}})[ =:._-]*({phrase})", text)
    word_first = [pair[::-1] for pair in re.findall(rf"({phrase}) ?[=:] ?([0-9]{{1,4}})", text)]
    legends, known = [], GRADE_WORDS | MISSING
    for pairs, nearest in ((word_first, -1), (number_first, 0)):
        meanings = {digits: words if words in known else words.split()[nearest] for digits, words in pairs}
        legend = {digits: word for digits, word in meanings.items() if word in known}
        # One pair needs its equals sign: "1. No appetite" is a numbered question.
        if NO & set(legend.values()) and (len(legend) > 1 or ("=" in text and legend.keys() <= {"0", "1"})):
            legends.append(legend)
    return max(legends, key=len, default={})


def _by_legend(cells: Cells, numbers: dict[str, float], legend: dict[str, str]) -> Grades | None:
    """The grades by the words for the numbers, or by their distance from the one for absent. None without words."""
    scale = scale_of(Counter(legend.values())) if legend else {}
    worded: Grades = {key: scale[word] for key, word in legend.items() if word in scale}
    if len(worded) > 1 and few(cells, numbers.keys() - worded.keys()):
        return worded
    absent = [numeral(key) or 0 for key, word in legend.items() if NO & {word, word.partition(" ")[0]}]
    if len(absent) != 1 or not numbers:
        return None
    if min(numbers.values()) < absent[0] < max(numbers.values()):
        return {}
    return {key: abs(value - absent[0]) for key, value in numbers.items()}


def _absent_gaps(cells: Cells, answers: _Answers, habits: Habits) -> frozenset[str]:
    """Which of a blank and the dashes mean absent. A column that has another way to say so leaves them for missing."""
    dashes = GAPS - {""}
    if any("+" in key for key in answers.words) and "-" in cells.counts:
        return frozenset({"-"})
    if answers.zeros:
        return frozenset()
    marks = bool(answers.words) and all(key in TICKS | CROSSES or "+" in key for key in answers.words)
    if not (marks or habits.gaps_are_absent or not cells.written):
        may_be_a_code = answers.top > 1 or (answers.top == 1 and max(habits.from_one, default=0) > 1)
        if may_be_a_code and (answers.top <= 2 or cells.share(GAPS) <= 0.5):
            return frozenset()
        if cells.share(GAPS) < _TOO_MANY_BESIDE_YES:
            return dashes if cells.share(dashes) else frozenset()
    return dashes if cells.share(dashes) > cells.share([""]) else GAPS


def _lowest_grade(cells: Cells, answers: _Answers, habits: Habits) -> int | None:
    """Whether numbers from 1 up count from 0 or from 1. None where nothing shows that they are more than codes."""
    floor = cells.share(["1"]) > cells.share(answers.numbers) / 2

    def peers(tops: Counter[float]) -> int:
        # Where most patients have 1 and none has 0, only columns on the very same scale can outvote that.
        return sum(count for top, count in tops.items() if top == answers.top or (top > answers.top and not floor))

    if habits.gaps_are_absent or peers(habits.from_zero) > peers(habits.from_one):
        return 0
    usual = habits.from_one[answers.top] >= _BATTERY or habits.from_one.total() >= habits.from_zero.total()
    return 1 if floor or usual else None


def _gap_doubts(cells: Cells, answers: _Answers, gaps: frozenset[str]) -> list[str]:
    doubts = []
    if "" in gaps and "" in cells.counts:
        doubts.append("Blank cells are read as absent, since nothing else says absent. Write NA where one is unknown.")
    if (GAPS - {""}) & cells.counts.keys() and not any("+" in key for key in answers.words):
        doubts.append(f"A dash or slash is read as {'absent' if '-' in gaps else 'missing'}.")
    elif not answers.zeros and not gaps and "" in cells.counts:
        doubts.append("Blank cells are read as missing. If they mean absent, put (blank) first among the values.")
    return doubts


def _grade_doubts(cells: Cells, answers: _Answers, habits: Habits) -> list[str]:
    doubts = []
    if 0.5 in answers.words.values():
        doubts.append("One answer is read as halfway between absent and present.")
    if YES & answers.words.keys() and answers.top > 1:
        doubts.append(f"A yes stands among grades in {cells.rows_of(YES)}, and is read as grade 1.")
    lone = [key for key, value in answers.numbers.items() if value == answers.top > 1 and cells.counts[key] == 1]
    if lone and sum(n for top, n in (habits.from_zero + habits.from_one).items() if top >= answers.top) == 1:
        doubts.append(f"The grade in {cells.rows_of(lone)} is the only one this high in the table; check it.")
    if answers.top > _USUAL_TOP or cells.is_named(re.compile(r"(number|no|n) of .*|.*count|.*[次个]数.*")):
        doubts.append("It is read as a score, but could be a count; leave it out if it is no symptom.")
    return doubts
