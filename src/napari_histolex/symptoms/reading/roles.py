"""What each column of a symptom table is for: the user's choice, or else a proposal with its reason."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from ...base.errors import HistolexError
from ...base.names import name_key
from ...base.words import listed
from ..data import N_FOLDS
from .cells import Cells, number
from .coding import Coding, Habits, Reading, read_anyway, read_grades, unknown_words
from .labels import class_names, in_order, label_codes
from .vocabulary import (
    GRADES,
    ID_HEADERS,
    INITIALS,
    LABEL_HEADERS,
    MEASURED_HEADER,
    NOT_SYMPTOM_HEADERS,
    SEX_HEADER,
    SEXES,
)

_RESTATES = 0.95  # the share of the errors of guessing that one column saves about the other
_MOST_SEXES = 4
_DATE = re.compile(r"\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}.*")
_SERIAL = re.compile(r"[^\W\d]{1,8}[-_ ]?\d+")


class Role(StrEnum):
    LABEL = "label"
    SEX = "sex"
    PATIENT_ID = "patient id"
    SYMPTOM = "symptom"
    LEFT_OUT = "left out"


SINGLE_ROLES = (Role.LABEL, Role.SEX, Role.PATIENT_ID)


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    reason: str  # why it has the role, or how its values are read
    doubts: tuple[str, ...]
    examples: list[str]
    n_missing: int
    coding: Coding | None = None  # of a symptom

    @property
    def doubt(self) -> str:
        """Where the column is ambiguous, which reading was taken and why."""
        return " ".join(self.doubts)


def assign_roles(columns: Mapping[str, Cells], chosen: Mapping[str, Role]) -> list[Column]:
    """Every column's role. Raises HistolexError if one cannot serve as the user has `chosen`."""
    free = [cells for name, cells in columns.items() if name not in chosen]
    single: dict[Role, Cells] = {role: columns[name] for name, role in chosen.items() if role in SINGLE_ROLES}
    for role, propose in ((Role.LABEL, _likely_label), (Role.SEX, _likely_sex), (Role.PATIENT_ID, _likely_id)):
        if role not in single and (found := propose([cells for cells in free if cells not in single.values()])):
            single[role] = found
    label = single.get(Role.LABEL)
    classes = pd.factorize(label.mapped(class_names(label)))[0] if label else None
    # Leaving a column out must not change how its neighbours are read, so the choices have no say in the habits.
    habits = Habits.of([cells for cells in columns.values() if cells is not label and not _named_otherwise(cells)])
    roles = {cells.name: role for role, cells in single.items()}

    def column(cells: Cells) -> Column:
        if role := roles.get(cells.name):
            return _single(cells, role, proposed=cells.name not in chosen)
        if chosen.get(cells.name) == Role.LEFT_OUT:
            return _column(cells, Role.LEFT_OUT, "your choice")
        reading = read_grades(cells, habits)
        leaks = reading is not None and classes is not None and _restates(reading.coding.read(cells), classes)
        if chosen.get(cells.name) == Role.SYMPTOM:
            warning = ["It restates the label, so the accuracy will read too high."] * leaks
            return _symptom(cells, reading or read_anyway(cells), *warning)
        return _proposed(cells, reading, leaks)

    return [column(cells) for cells in columns.values()]


def identifies(cells: Cells) -> bool:
    """Whether the column numbers or names the rows, and so tells nothing about a patient."""
    return _id_rank(cells) is not None


def _column(cells: Cells, role: Role, reason: str, *doubts: str) -> Column:
    return Column(cells.name, role, reason, doubts, _examples(cells), len(cells.codes) - sum(cells.written.values()))


def _symptom(cells: Cells, reading: Reading, *doubts: str) -> Column:
    missing = int(np.isnan(reading.coding.read(cells)).sum())
    doubts = (*reading.doubts, *doubts)
    return Column(cells.name, Role.SYMPTOM, reading.reason, doubts, _examples(cells), missing, reading.coding)


def _examples(cells: Cells) -> list[str]:
    return [cells.spellings[key][:40] for key in sorted(filter(None, cells.counts), key=lambda k: -cells.counts[k])[:4]]


def _single(cells: Cells, role: Role, proposed: bool) -> Column:
    if role == Role.LABEL:
        names = class_names(cells)
        doubts = ["It is taken as the label for its name; choose another if it is not."] * proposed
        if codes := label_codes(cells):
            doubts.append(f"{cells.cite(codes)} is read as a code for a missing label. If it is a class, name it.")
        if initials := sorted(INITIALS & names.keys()):
            doubts.append(f"{cells.cite(initials)} is read as a class. If it means unknown, write NA.")
        classes, missing = in_order(set(names.values())), len(cells.codes) - sum(cells.counts[key] for key in names)
        reason = f"{len(classes)} classes: {listed(classes, 8)}"
        return Column(cells.name, role, reason, tuple(doubts), _examples(cells), missing)
    if role == Role.SEX:
        if not 1 <= len(set(sex_names(cells).values())) <= _MOST_SEXES:
            raise HistolexError(
                f"The column {cells.name!r} cannot be the sex, because it has {len(cells.written):,} different "
                "values; choose one with values such as M and F."
            )
        return _column(cells, role, "balances the representative patients")
    if len(cells.written) < min(2, len(cells.codes)) or not _varied(cells, 0.02):
        raise HistolexError(
            f"The column {cells.name!r} cannot be the patient id, because it has only {len(cells.written)} different "
            "values; choose one that differs from patient to patient."
        )
    unsure = proposed and _id_rank(cells) != 0 and max(cells.written.values()) > 1
    doubts = ["Rows with the same value are taken to be one patient; leave it out if they are not."] * unsure
    return _column(cells, role, "rows of one patient stay in one fold", *doubts)


def sex_names(cells: Cells) -> dict[str, str]:
    """One name for all spellings of each sex: the commonest."""
    spelt: dict[str, str] = {}
    keys = sorted(cells.written, key=lambda key: -cells.counts[key])
    return {key: spelt.setdefault(SEXES.get(key, key), key if number(key) else cells.spellings[key]) for key in keys}


def _proposed(cells: Cells, reading: Reading | None, leaks: bool) -> Column:
    named = _named_otherwise(cells)
    if reading is None:
        unknown = unknown_words(cells.written)
        known = cells.share(cells.written) - cells.share(unknown)
        small = [key for key in cells.written if key in GRADES or key in ("0", "1", "2", "3", "4", "5")]
        if not named and small and cells.share(small) >= cells.share(cells.written) / 2 and not _fractions(cells):
            odd = unknown or [key for key in cells.written if key not in small] or small
            doubt = f"It looks like grades but for {cells.cite(odd)}. Correct that, or make it a symptom."
            return _column(cells, Role.LEFT_OUT, "not all grades", doubt)
        return _column(cells, Role.LEFT_OUT, named or _kind(cells, known))
    if named:
        return _column(cells, Role.LEFT_OUT, named, f"Its values could be grades, but its name suggests {named}.")
    if leaks:
        doubt = "It follows the label almost exactly, so it would inflate the accuracy. Make it a symptom if it is one."
        return _column(cells, Role.LEFT_OUT, "restates the label", doubt)
    if re.fullmatch(r"unnamed \d+", cells.title):
        return _symptom(cells, reading, "It has no header; name it, or leave it out if it is not a symptom.")
    if (reading.coding.top or 0) > 5 or re.search(r"^(number|no|n) of |count$|[次个]数", cells.title):
        return _symptom(
            cells, reading, "It is read as a score, but could be a count; leave it out if it is no symptom."
        )
    return _symptom(cells, reading)


def _fractions(cells: Cells) -> bool:
    return sum(not value.is_integer() for key in cells.written if (value := number(key)) is not None) > 3


def _kind(cells: Cells, numeric_share: float) -> str:
    if not cells.written:
        return "empty"
    if all(_DATE.fullmatch(key) for key in list(cells.written)[:5]):
        return "dates"
    if numeric_share > cells.share(cells.written) / 2:
        return "measurements, not grades"
    return "free text" if len(cells.written) > 10 else "categories with no known order"


def _named_otherwise(cells: Cells) -> str:
    """What the header says that the column is, if not a symptom."""
    if identifies(cells):
        return "an id"
    if SEX_HEADER.fullmatch(cells.title):
        return "the sex"
    if len(cells.written) > 3 and MEASURED_HEADER.search(name_key(cells.name).replace("_", " ")):
        return "a measurement"
    return next((kind for kind, pattern in NOT_SYMPTOM_HEADERS.items() if pattern.fullmatch(cells.title)), "")


def _likely_label(columns: list[Cells]) -> Cells | None:
    for pattern in LABEL_HEADERS:
        for cells in columns:
            with suppress(HistolexError):
                if pattern.fullmatch(cells.title) and class_names(cells):
                    return cells
    return None


def _likely_sex(columns: list[Cells]) -> Cells | None:
    named = [cells for cells in columns if SEX_HEADER.fullmatch(cells.title)]
    spelt = [cells for cells in columns if {SEXES.get(key) for key in cells.written} == {"male", "female"}]
    return next((cells for cells in named + spelt if 1 <= len(set(sex_names(cells).values())) <= _MOST_SEXES), None)


def _likely_id(columns: list[Cells]) -> Cells | None:
    ranks = {cells: rank for cells in columns if (rank := _id_rank(cells)) is not None}
    return min(ranks, key=ranks.__getitem__, default=None)


def _varied(cells: Cells, share: float) -> bool:
    return len(cells.written) >= max(min(N_FOLDS, len(cells.codes)), share * len(cells.codes))


def _id_rank(cells: Cells) -> int | None:
    for rank, pattern in enumerate(ID_HEADERS):
        # A patient may have many visits, but a "site id" with few values is not a patient.
        if pattern.fullmatch(cells.title) and _varied(cells, (0.02, 0.2, 0.2, 0.9)[rank]):
            return rank
    if len(cells.written) > 10 and _varied(cells, 0.2) and all(map(_SERIAL.fullmatch, cells.written)):
        return len(ID_HEADERS) - 2
    counts_rows = list(cells.counts) == [str(row + 1) for row in range(len(cells.counts))]
    return len(ID_HEADERS) if counts_rows and len(cells.counts) == len(cells.codes) > 10 else None


def _restates(values: np.ndarray, classes: np.ndarray) -> bool:
    """Whether the values give away the class or the class gives them away, by Goodman and Kruskal's λ."""
    known = ~np.isnan(values) & (classes >= 0)
    if known.sum() < len(values) / 2:
        return False
    levels, n_classes = pd.factorize(values[known])[0], classes.max() + 1
    flat = np.bincount(levels * n_classes + classes[known], minlength=(levels.max() + 1) * n_classes)
    counts = flat.reshape(-1, n_classes)
    for table in (counts, counts.T):
        guessing, knowing = table.sum() - table.sum(axis=0).max(), table.sum() - table.max(axis=1).sum()
        if guessing >= 2 * N_FOLDS and knowing <= (1 - _RESTATES) * guessing:
            return True
    return False
