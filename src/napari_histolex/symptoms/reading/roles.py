"""What each column of a symptom table is for: the codebook's choice, or else a proposal with its reason."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ...base.errors import HistolexError
from ..data import N_FOLDS
from . import column as read
from .cells import Cells, number
from .codebook import Entry, Role
from .column import Column
from .guessing import Guess, Habits, guess, unknown_words
from .headers import AGE, LABELS, PATIENT, SEX, id_kind, named_otherwise, varied
from .labels import class_names
from .repeats import acts_as_id, individual_traits
from .vocabulary import GRADE_WORDS, SEXES

_RESTATES = 0.95  # the share of the errors of guessing that one column saves about the other
_DATE = re.compile(r"\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}.*")


def assign_roles(columns: Mapping[str, Cells], book: Mapping[str, Entry], present: frozenset[str]) -> list[Column]:
    """Every column as it is used. Raises HistolexError if one cannot serve as the codebook says."""
    entries = {name: book.get(name) or Entry() for name in columns}
    roles = {name: entry.role for name, entry in entries.items() if entry.role}
    for role, propose in ((Role.LABEL, _likely_label), (Role.SEX, _likely_sex)):
        if role not in roles.values() and (found := propose([c for c in columns.values() if c.name not in roles])):
            roles[found.name] = role
    label = next((columns[name] for name, role in roles.items() if role == Role.LABEL), None)
    classes = pd.factorize(label.mapped(class_names(label)))[0] if label else np.zeros(0, int)
    named = {name: named_otherwise(cells) for name, cells in columns.items()}
    # Leaving a column out must not change how its neighbours are read, so roles have no say in the habits.
    habits = Habits.of([c for c in columns.values() if c is not label and not named[c.name] and not c.question])

    def column(cells: Cells, entry: Entry) -> Column:
        match role := roles.get(cells.name):
            case Role.LABEL:
                doubt = "It is taken as the label for its name; choose another if it is not."
                return read.label(cells, entry).doubting(*[doubt] * (not entry.role))
            case Role.SEX:
                return read.sex(cells, entry)
            case Role.PATIENT_ID:
                return _patient_id(cells, entry)
            case Role.COVARIATE:
                return read.covariate(cells, entry)
            case Role.LEFT_OUT:
                return read.unread(cells, entry, Role.LEFT_OUT, "your choice")
        if not role and cells.is_named(AGE):
            with suppress(HistolexError):
                return read.covariate(cells, entry)
        guessed = guess(cells, habits)
        if not (role or entry.values) and (named[cells.name] or not (guessed and guessed.grades)):
            return _left_out(cells, entry, named[cells.name], guessed)
        symptom = read.symptom(cells, entry, guessed, present)
        if label and symptom.coding and _restates(symptom.coding.read(cells), classes):
            if role:
                return symptom.doubting("It restates the label, so the accuracy will read too high.")
            return read.unread(cells, entry, Role.LEFT_OUT, "restates the label").doubting(
                "It follows the label almost exactly, so it would inflate the accuracy. Make it a symptom if it is one."
            )
        unnamed = cells.is_named(re.compile(r"unnamed \d+")) and not entry.name
        return symptom.doubting(*["It has no header; name it, or leave it out if it is not a symptom."] * unnamed)

    used = {name: column(cells, entries[name]) for name, cells in columns.items()}
    if Role.PATIENT_ID not in roles.values():
        free = [columns[name] for name, each in used.items() if each.role == Role.LEFT_OUT and name not in roles]
        symptoms = [(each.coding, columns[name]) for name, each in used.items() if each.coding]
        if ids := _likely_id(free, named, [coding.read(cells) for coding, cells in symptoms[:100]], classes):
            doubt = "Rows with the same value are taken to be one patient; leave it out if they are not."
            unsure = id_kind(ids) != PATIENT and max(ids.written.values()) > 1
            used[ids.name] = _patient_id(ids, entries[ids.name]).doubting(*[doubt] * unsure)
    return _with_unique_names(list(used.values()), entries)


def _with_unique_names(columns: list[Column], entries: Mapping[str, Entry]) -> list[Column]:
    """A name from the file that several columns share gives way to their headers."""
    uses = Counter(name for column in columns for name in column.codings)

    def renamed(column: Column) -> Column:
        if not column.entry.name or entries[column.name].name or all(uses[name] == 1 for name in column.codings):
            return column
        old, new = column.entry.name, column.name
        codings = {name.replace(old, new, 1): coding for name, coding in column.codings.items()}
        other = column.other_name.replace(old, new, 1)
        return replace(column, entry=replace(column.entry, name=""), codings=codings, other_name=other)

    columns = list(map(renamed, columns))
    for name, count in Counter(name for column in columns for name in column.codings).most_common(1):
        if count > 1:
            raise HistolexError(f"{count} columns are named {name!r}; give each its own name.")
    return columns


def _patient_id(cells: Cells, entry: Entry) -> Column:
    if len(cells.written) < min(2, len(cells.codes)) or not varied(cells, 0.02):
        raise HistolexError(
            f"The column {cells.name!r} cannot be the patient id, because it has only {len(cells.written)} different "
            "values; choose one that differs from patient to patient."
        )
    return read.unread(cells, entry, Role.PATIENT_ID, "rows of one patient stay in one fold")


def _left_out(cells: Cells, entry: Entry, named: str, guessed: Guess | None) -> Column:
    unknown, doubt = unknown_words(cells.written), ""
    small = [key for key in cells.written if key in GRADE_WORDS or key in ("0", "1", "2", "3", "4", "5")]
    fractions = sum(not value.is_integer() for key in cells.written if (value := number(key)) is not None)
    if named:
        reason, doubt = named, f"Its values could be grades, but its name suggests {named}." * bool(guessed)
    elif guessed:
        reason, doubt = "codes with no known order", "If its numbers are grades, list them in order as its values."
    elif not cells.written:
        reason = "empty"
    elif cells.share(small) >= cells.share(cells.written) / 2 and fractions <= 3:
        odd = unknown or [key for key in cells.written if key not in small] or small
        reason = "not all grades"
        doubt = f"It looks like grades but for {cells.rows_of(odd)}. Correct that, or list its values in order."
    elif all(_DATE.fullmatch(key) for key in list(cells.written)[:5]):
        reason = "dates"
    elif cells.share(unknown) < cells.share(cells.written) / 2:
        reason = "measurements, not grades"
    elif len(cells.written) > 10:
        reason = "free text"
    else:
        reason, doubt = "categories with no known order", "If it is a symptom, list its values in order."
    return read.unread(cells, entry, Role.LEFT_OUT, reason).doubting(*[doubt] * bool(doubt))


def _likely_label(columns: list[Cells]) -> Cells | None:
    for pattern in LABELS:
        for cells in columns:
            with suppress(HistolexError):
                if cells.is_named(pattern) and class_names(cells):
                    return cells
    return None


def _likely_sex(columns: list[Cells]) -> Cells | None:
    named = [cells for cells in columns if cells.is_named(SEX)]
    spelt = [cells for cells in columns if set(map(SEXES.get, cells.written)) == {"male", "female"}]
    return next(filter(read.may_be_sex, named + spelt), None)


def _likely_id(
    columns: list[Cells], named: Mapping[str, str], symptoms: list[np.ndarray], classes: np.ndarray
) -> Cells | None:
    """A column that repeats as a patient does comes before one that only has an id's name, which may number visits."""
    traits = individual_traits(symptoms, classes)

    def rank(cells: Cells) -> tuple[bool, int, int] | None:
        kind, repeats = id_kind(cells), max(cells.written.values(), default=0) > 1
        if kind == PATIENT and repeats:
            return False, kind, 0
        could_be = repeats and named[cells.name] in ("", "an id") and varied(cells, 0.02)
        if could_be and acts_as_id(cells, traits):
            return False, 9 if kind is None else kind, -len(cells.written)
        return None if kind is None else (True, kind, int(not repeats))

    ranks = {cells: found for cells in columns if (found := rank(cells))}
    return min(ranks, key=ranks.__getitem__, default=None)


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
