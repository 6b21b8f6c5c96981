"""One column as it is used: the user's entry in the codebook, filled in from the data."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...base.errors import HistolexError
from ...base.words import listed
from .cells import Cells, number, numeral
from .codebook import NUMBERS, Entry, Grades, Role, written_grades, written_list, written_order
from .coding import Coding
from .guessing import Guess, few, missing_codes, unknown_words
from .labels import class_names, in_order, label_codes
from .vocabulary import CROSSES, GAPS, GRADE_WORDS, INITIALS, SEXES, YES

_MOST_SEXES, _MOST_CATEGORIES = 4, 12


@dataclass(frozen=True)
class Column:
    """All of it may be shared: it quotes no value of a column that is left out, nor an id or a stray cell."""

    name: str  # the header
    entry: Entry  # with everything that was proposed filled in
    reason: str  # why it has the role, or how its values are read
    doubts: tuple[str, ...]
    n_missing: int
    codings: dict[str, Coding] = field(default_factory=dict)  # by the name in results; categories give several
    other_name: str = ""  # of an unsettled symptom, by its other code
    open_codes: tuple[str, ...] = ()  # the two of which either could mean present, for all that the column shows

    @property
    def role(self) -> Role:
        return Role(self.entry.role)

    @property
    def coding(self) -> Coding | None:
        """How it is read, if it is a symptom."""
        return next(iter(self.codings.values())) if self.role == Role.SYMPTOM else None

    @property
    def doubt(self) -> str:
        """Where the column is ambiguous, which reading was taken and why."""
        return " ".join(self.doubts)

    def doubting(self, *doubts: str) -> Column:
        return replace(self, doubts=(*self.doubts, *doubts))


def unread(cells: Cells, entry: Entry, role: Role, reason: str) -> Column:
    """A column whose values reach no result."""
    kept = Entry(role, entry.name, missing=entry.missing)
    return Column(cells.name, kept, reason, (), len(cells.codes) - sum(cells.written.values()))


def label(cells: Cells, entry: Entry) -> Column:
    names, doubts = class_names(cells), []
    if codes := label_codes(cells):
        doubts.append(f"{listed(codes)} is read as a missing label. If it is a class, put it among the values.")
    if initials := sorted((INITIALS & names.keys()) - set(cells.order)):
        doubts.append(f"{listed(initials).upper()} is read as a class. If it means unknown, make it a missing code.")
    classes = in_order(set(names.values()), cells.order)
    full = Entry(Role.LABEL, entry.name, written_order(classes), _missing(cells, entry, codes))
    missing = len(cells.codes) - sum(cells.counts[key] for key in names)
    return Column(cells.name, full, f"{len(classes)} classes: {listed(classes, 8)}", tuple(doubts), missing)


def symptom(cells: Cells, entry: Entry, guessed: Guess | None, present: frozenset[str]) -> Column:
    """`present` has the codes that settle a column in which either of two could mean present."""
    name = entry.name or (guessed and guessed.name) or cells.title or cells.name
    if entry.grades:
        guessed = Guess(entry.grades, [code for code in missing_codes(cells.written) if code not in entry.grades])
    elif not (guessed and guessed.grades):
        guessed = _two_answers(cells)
    if entry.is_measured or not guessed:
        doubt = "These are measurements: they are used as they are, and any value above 0 counts as present."
        return _measured(cells, entry, Role.SYMPTOM, name).doubting(*[doubt] * (not entry.is_measured))
    grades = guessed.grades
    codes = tuple(key for key, grade in grades.items() if grade is None)
    if len(chosen := present.intersection(codes)) == 1:
        grades = {key: float(key in chosen) for key in codes}
    if None not in grades.values():
        column = _graded(cells, entry, Role.SYMPTOM, name, grades, guessed.codes)
        return replace(column, open_codes=codes).doubting(*guessed.doubts)
    other, code = (f"{name} = {cells.spelt(key)}" for key in grades)
    column = _graded(cells, entry, Role.SYMPTOM, name, grades, guessed.codes, code)
    doubt = f"Either of {' and '.join(map(repr, grades))} could mean present, so results are named by the code."
    column = replace(column, other_name=other, open_codes=codes)
    return column.doubting(f"{doubt} It can be set once for all columns.", *guessed.doubts)


def covariate(cells: Cells, entry: Entry) -> Column:
    name = entry.name or cells.title or cells.name
    words = [key for key in cells.written if number(key) is None]
    if entry.is_measured or (not entry.grades and len(words) < len(cells.written) and few(cells, words)):
        return _measured(cells, entry, Role.COVARIATE, name)
    if entry.grades and None not in entry.grades.values():
        return _graded(cells, entry, Role.COVARIATE, name, entry.grades, [])
    if not 2 <= len(cells.written) <= _MOST_CATEGORIES:
        raise HistolexError(
            f"The column {cells.name!r} cannot be a covariate, because it has {len(cells.written):,} different "
            f"values; choose one with numbers, or with 2 to {_MOST_CATEGORIES} categories."
        )
    return _categories(cells, entry, Role.COVARIATE, {key: cells.spelt(key) for key in cells.written})


def sex(cells: Cells, entry: Entry) -> Column:
    if not may_be_sex(cells):
        raise HistolexError(
            f"The column {cells.name!r} cannot be the sex, because it has {len(cells.written):,} different "
            "values; choose one with values such as M and F."
        )
    column = _categories(cells, entry, Role.SEX, sex_names(cells))
    return replace(column, reason="a covariate, which also balances the representative patients")


def may_be_sex(cells: Cells) -> bool:
    return 1 <= len(set(sex_names(cells).values())) <= _MOST_SEXES


def sex_names(cells: Cells) -> dict[str, str]:
    """One name for all spellings of each sex: the commonest."""
    spelt: dict[str, str] = {}
    keys = sorted(cells.without(missing_codes(cells.written)).written, key=lambda key: -cells.counts[key])
    return {key: spelt.setdefault(SEXES.get(key, key), cells.spelt(key)) for key in keys}


def _missing(cells: Cells, entry: Entry, codes: list[str]) -> str:
    return written_list(cells.spelt(key) for key in dict.fromkeys([*entry.codes, *sorted(codes)]))


def _two_answers(cells: Cells) -> Guess | None:
    """Two words with no known meaning. Results are named by the rarer."""
    if len(cells.written) == 2 and all(number(key) is None for key in cells.written):
        return Guess(dict.fromkeys(sorted(cells.written, key=lambda key: (-cells.counts[key], key))), [])
    return None


def _graded(
    cells: Cells, entry: Entry, role: Role, name: str, grades: Grades, codes: list[str], by_code: str = ""
) -> Column:
    grades = dict(sorted(grades.items(), key=lambda item: item[1] or 0))
    known = {key: float(place) if grade is None else grade for place, (key, grade) in enumerate(grades.items())}
    starts = {value - grade for key, grade in known.items() if (value := numeral(key)) is not None}
    top = max(1.0, *known.values())
    ordered = any(grade >= 1 and key in GRADE_WORDS - YES - CROSSES for key, grade in known.items())
    if ordered and (top > 1 or not known.keys() & {"+", "s", "o"}):
        top = max(top, 4.0)  # a new patient may have a stronger word of the same scale
    coding = Coding(
        grades=dict.fromkeys([*sorted(GAPS), *codes, *sorted(cells.missing)]) | known,
        absent_number=int(*starts) if starts in ({0}, {1}) else 0 if not starts and top == 1 else None,
        top=top,
        nominal=bool(by_code),
    )
    shown = {key: grade for key, grade in grades.items() if key in cells.counts or key not in GAPS - {""}}
    values = written_grades({cells.spelt(key): grade for key, grade in shown.items()})
    if by_code:
        reason = f"{' or '.join(cells.spelt(key) for key in grades)} is present"
    elif all(number(key) == grade for key, grade in known.items()):
        reason = "0 is absent, 1 present" if top == 1 else f"grades 0 to {top:g}"
    else:
        used = [key for key in known if key in cells.counts]
        reason = listed((f"{cells.spellings[key] or 'blank'} → {known[key]:g}" for key in used), 6)
    full = Entry(role, name * (name != cells.name), values, _missing(cells, entry, codes))
    return _coded(cells, full, reason, {by_code or name: coding}, [code for code in codes if code in cells.counts])


def _measured(cells: Cells, entry: Entry, role: Role, name: str) -> Column:
    signed = role == Role.COVARIATE and sum(key.startswith("-") for key in cells.written) > 2
    codes = [code for code in missing_codes(cells.written) if (float(code) < 0 and not signed) or float(code) >= 999]
    grades: Grades = dict.fromkeys([*sorted(GAPS), *codes, *sorted(cells.missing)])
    coding = Coding(grades=grades, absent_number=0, top=None, signed=signed)
    if not cells.written:
        raise HistolexError(f"The column {cells.name!r} is empty; fill it in or leave it out.")
    full = Entry(role, name * (name != cells.name), NUMBERS, _missing(cells, entry, codes))
    return _coded(cells, full, "numbers, as they are", {name: coding}, codes)


def _categories(cells: Cells, entry: Entry, role: Role, names: dict[str, str]) -> Column:
    """A column of 0 and 1 for each category but the commonest."""
    name = entry.name or cells.title or cells.name
    others = list(dict.fromkeys(names[key] for key in sorted(names, key=lambda key: -cells.counts[key])))[1:]
    codes = [key for key in cells.written if key not in names]
    blank: Grades = dict.fromkeys([*sorted(GAPS), *codes, *sorted(cells.missing)])
    codings = {
        f"{name} = {other}": Coding(
            grades=blank | {key: float(names[key] == other) for key in names}, absent_number=None, top=1, nominal=True
        )
        for other in others
    }
    full = Entry(role, name * (name != cells.name), missing=_missing(cells, entry, codes))
    return _coded(cells, full, f"{len(others) + 1} categories", codings, codes)


def _coded(cells: Cells, entry: Entry, reason: str, codings: dict[str, Coding], codes: list[str]) -> Column:
    doubts, missing = [f"{listed(sorted(codes))}: read as missing."] * bool(codes), ~cells.filled
    if coding := next(iter(codings.values()), None):
        meanings, missing = coding.meanings(cells.counts), np.isnan(coding.read(cells))
        if strays := [key for key in cells.written if key not in meanings]:
            if not few(cells, strays):
                raise HistolexError(
                    f"The column {cells.name!r} cannot be a {entry.role} as it is, because of "
                    f"{cells.cite(unknown_words(strays) or strays)}; list all its values in order and its missing "
                    "codes in the codebook, or write numbers from 0 up with no thousands separator."
                )
            doubts.append(f"The value in {cells.rows_of(strays)} is off this column's scale, and is read as missing.")
    codings = {name: coding.model_copy(update={"column": cells.name}) for name, coding in codings.items()}
    return Column(cells.name, entry, reason, tuple(doubts), int(missing.sum()), codings)
