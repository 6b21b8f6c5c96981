"""Tables that have no column for each symptom: a row for each answer, or several ticked answers in one cell."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...base.errors import HistolexError
from ...base.names import header_key, natural_order
from ...base.words import quoted
from ...sheets.rows import MAX_CELLS, NARROW
from ..data import MAX_SYMPTOMS
from .cells import Cells, number, value_key
from .guessing import few, unknown_words
from .headers import LABELS, TIME, id_kind, named_otherwise, varied
from .vocabulary import GAPS, NO, YES

_ITEM = re.compile(
    r"(symptom|sign|item|question|variable|field|param(eter)?|measure|concept|adverse event)s?( name| id| code| no)?|"
    r"name|key|(ae ?)?term|symptôme|síntoma|症状(名称)?|项目"
)
_ANSWER = re.compile(r"value|answer|response|present|presence|score|grade|severity|rating|result|aval|值|程度|结果")
_ROWS_PER_PATIENT, _ROWS_PER_RECORD = 1.2, 1.5
_MOST_OPTIONS = 200


@dataclass(frozen=True)
class Widened:
    columns: list[Cells]
    rows: pd.Index
    note: str
    lists_present: bool  # it has a row only for what a patient has


def widened(columns: Mapping[str, Cells], wanted: Collection[str]) -> Widened | None:
    """A table in long format with a row for each patient, or for each visit; None if it is not in long format.

    `wanted` has the names of columns that are expected, and so marks the format even in a single patient's rows.
    """
    every, keys = list(columns.values()), set(map(header_key, wanted))
    if not 2 <= len(every) <= NARROW:
        return None
    kinds = {cells: kind for cells in every if (kind := id_kind(cells, any_values=True)) is not None}
    repeating = [cells for cells in kinds if len(cells.written) < len(cells.codes) and not cells.is_named(_ITEM)]
    ids = min(repeating, key=kinds.__getitem__, default=every[0])
    expected = keys - set(map(header_key, columns))
    repeats = len(ids.codes) >= _ROWS_PER_PATIENT * len(ids.counts) and (repeating or varied(ids, 0))
    if not (expected or repeats) or any(map(ids.is_named, LABELS)):
        return None
    patients = pd.factorize(ids.text.str.casefold().to_numpy())[0]
    varying = [cells for cells in every if not _constant(cells, patients)]
    free = [
        cells
        for cells in every
        if cells is not ids and header_key(cells.name) not in keys and not any(map(cells.is_named, (TIME, *LABELS)))
    ]
    if not (found := _item_and_answer(free, varying, expected)):
        return None
    item, answer, sure = found
    records = _records(patients, item, [cells for cells in varying if cells not in (item, answer)])
    n_records, n_items, n_rows = records.max() + 1, len(item.written), len(records)
    full = n_items > 2 and 0.9 <= n_rows / (n_records * n_items) <= 1.1
    if n_items > MAX_SYMPTOMS or not (full or (sure and (expected or n_rows >= _ROWS_PER_PATIENT * n_records))):
        return None
    if n_records * n_items > MAX_CELLS:
        raise HistolexError(f"With a column for each {item.name!r} the table has over {MAX_CELLS:,} cells; use a part.")
    if not ids.filled.all():
        raise HistolexError(
            f"The table has a row for each {item.name!r}, but {ids.name!r} is empty in "
            f"{ids.rows_of(ids.counts.keys() - ids.written.keys())}; give every row its patient."
        )
    rows = ids.text.index[np.unique(records, return_index=True)[1]]
    others = [cells for cells in every if cells not in (item, answer)]
    if answer and answer.counts.keys() <= YES | {"1"}:
        answer = None
    kept = [cells for cells in others if _constant(cells, records)]
    wide = [_first_values(cells, records, rows) for cells in kept] + _spread(item, answer, records, rows)
    note = f"The table is in long format: its {n_rows:,} rows give {n_records:,}, with a column for each {item.name!r}."
    if lost := [cells.name for cells in others if cells not in kept]:
        note += f" Not used, since they differ from answer to answer: {quoted(lost)}."
    return Widened(wide, rows, note, answer is None)


def _item_and_answer(
    free: list[Cells], varying: list[Cells], keys: set[str]
) -> tuple[Cells, Cells | None, bool] | None:
    """The column that names the symptom, the one with its value if there is one, and whether names confirm that."""
    named = [c for c in free if keys & set(map(header_key, c.written))] if keys else []
    named += [cells for cells in free if cells in varying and cells.is_named(_ITEM)]
    graded = [c for c in free if c in varying and len(c.written) < 20 and few(c, unknown_words(c.written))]
    # A column "Symptoms" of yes and no is a symptom, and one of lists has tick-box answers.
    named = [c for c in named if (c not in graded or len(c.written) > 4) and not ticked_options(c)]
    worded = [c for c in free if c in varying and c not in graded and not named_otherwise(c) and _worded(c)]
    if not (item := next(iter(named + worded), None)):
        return None
    graded = [cells for cells in graded if cells is not item]
    answers = [cells for cells in free if cells.is_named(_ANSWER) and (named or cells in graded)]
    if len(graded) > 1 + bool(named and answers) or not (named or graded):
        return None
    answers.sort(key=lambda cells: cells not in varying)
    return item, next(iter(answers + graded), None), bool(named)


def _worded(cells: Cells) -> bool:
    return len(cells.written) < len(cells.codes) / 2 and all(key[0].isalpha() for key in cells.written)


def _combined(groups: np.ndarray, cells: Cells) -> np.ndarray:
    return pd.factorize(groups * len(cells.counts) + cells.codes)[0]


def _constant(cells: Cells, groups: np.ndarray) -> bool:
    """Whether no group has two values. A value may be written on only one of a group's rows."""
    return len(np.unique(_combined(groups, cells)[cells.filled])) == len(np.unique(groups[cells.filled]))


def _records(patients: np.ndarray, item: Cells, candidates: list[Cells]) -> np.ndarray:
    """The patients, split into visits by the columns that tell a repeated question apart."""
    records = patients
    for cells in sorted(candidates, key=lambda cells: (not cells.is_named(TIME), len(cells.counts))):
        finer = _combined(records, cells)
        separates = _combined(finer, item).max() > _combined(records, item).max()
        if separates and len(finer) >= _ROWS_PER_RECORD * (finer.max() + 1):
            records = finer
    return records


def _first_values(cells: Cells, records: np.ndarray, rows: pd.Index) -> Cells:
    order = np.argsort(~cells.filled, kind="stable")
    text = cells.text.to_numpy()[order[np.unique(records[order], return_index=True)[1]]]
    return replace(Cells.of(cells.name, pd.Series(text, rows, object)), title=cells.title, order=cells.order)


def _spread(item: Cells, answer: Cells | None, records: np.ndarray, rows: pd.Index) -> list[Cells]:
    lines, spread = item.text.index, []
    if answer and not _constant(answer, pairs := _combined(records, item)):
        torn = pd.Series(answer.codes)[answer.filled].groupby(pairs[answer.filled]).transform("nunique") > 1
        twice = lines[pairs == pairs[torn.idxmax()]]
        raise HistolexError(
            f"Rows {twice[0]} and {twice[-1]} give one patient different answers for the same {item.name!r}; "
            "remove one, or add a column that numbers the visits."
        )
    places = pd.Series(item.codes).groupby(item.codes).indices
    for code, key in enumerate(item.counts):
        if key in item.written and key not in NO:
            at = places[code]
            at = at[np.argsort(answer.filled[at], kind="stable")] if answer else at
            text, own = np.full(len(rows), "" if answer else "0", object), rows.to_numpy().copy()
            text[records[at]], own[records[at]] = answer.text.to_numpy()[at] if answer else "1", lines[at]
            name = item.spellings[key] if number(key) is None else f"{item.name} {key}"
            cells = Cells.of(" ".join(name.split()), pd.Series(text, own, object))
            spread.append(replace(cells, order=answer.order if answer else ()))
    return spread


def _ticks(cells: Cells) -> dict[str, dict[str, str]]:
    """The options that each value lists, by their keys. A separator in brackets is part of an option."""
    texts = {key: cells.spellings[key] for key in cells.written}
    uses = {mark: sum(cells.counts[key] for key, text in texts.items() if mark in text) for mark in ";|\n,"}
    mark = next((mark for mark, count in uses.items() if count > uses[","] / 4), ",")
    option = re.compile(rf"(?:\([^()]*\)|[^{mark}、，])+")
    return {key: {value_key(p): p.strip() for p in option.findall(text) if p.strip()} for key, text in texts.items()}


def ticked_options(cells: Cells) -> dict[str, str]:
    """The options of a tick-box question by their keys, or none if the column holds something else.

    Options recur and combine freely, as the parts of names, addresses and sentences do not.
    """
    lists = sum(count for key, count in cells.written.items() if not set(";|\n,、，").isdisjoint(cells.spellings[key]))
    if lists < max(2, sum(cells.written.values()) / 20):
        return {}
    ticks, uses = _ticks(cells), Counter[str]()
    for key, options in ticks.items():
        uses.update(dict.fromkeys(options, cells.counts[key]))
    common = {option for option, count in uses.items() if count > 1}
    combinations = {frozenset(common.intersection(options)) for options in ticks.values()} - {frozenset()}
    lengths = set(map(len, combinations))
    # 1,3,4 lists codes, but 1,3 is a number.
    numbers = any(key[:1].isdigit() for key in common) and (max(lengths) < 3 or max(map(len, common)) > 2)
    free = (
        len(combinations) > len(common)
        and len(lengths) > 1
        and not (numbers and not any(k[:1].isalpha() for k in common))
    )
    if not free or len(common) > _MOST_OPTIONS or sum(uses[option] for option in common) < 0.8 * uses.total():
        return {}
    spellings = {option: text for options in reversed(ticks.values()) for option, text in options.items()}
    return {option: spellings[option] for option in sorted(common, key=natural_order) if not _says_none(option)}


def _says_none(option: str) -> bool:
    return option in NO or option.startswith(("none of", "no symptom"))


def ticked_columns(cells: Cells, wanted: Collection[str]) -> list[Cells]:
    """A column of 0 and 1 named "Question [option]" for each option that recurs or is `wanted`."""
    start = f"{cells.name} [".casefold()
    options = {
        value_key(option := name[len(start) : -1]): option
        for name in wanted
        if name.casefold().startswith(start) and name.endswith("]")
    }
    if not named_otherwise(cells):
        options = ticked_options(cells) | options
    if not options:
        return []
    ticks = _ticks(cells)
    # Where "none" is an option, a blank is a question that was skipped.
    skipped = any(_says_none(option) for ticked in ticks.values() for option in ticked)
    unticked = {key: "0" if key in GAPS and not skipped else "NA" for key in cells.counts}
    columns = []
    for option, spelling in options.items():
        text = cells.mapped(unticked | {key: str(int(option in ticked)) for key, ticked in ticks.items()})
        column = Cells.of(f"{cells.name} [{spelling}]", pd.Series(text, cells.text.index, object))
        columns.append(replace(column, title=spelling * (number(option) is None), question=cells.name))
    return columns
