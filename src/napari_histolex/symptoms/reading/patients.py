"""From columns with roles to the patients that are analysed, with a note for all that is set aside or assumed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from ...base.errors import HistolexError
from ...base.names import name_key
from ...base.words import listed
from ..data import MAX_SYMPTOMS, N_FOLDS, SymptomData
from .cells import Cells
from .codebook import SINGLE_ROLES, Role
from .column import Column, sex_names
from .headers import ROW, id_kind
from .labels import class_names, in_order
from .repeats import copied_rows
from .sheet import Sheet

_CONTINUED = 0.3  # the share of blank ids from which they are not merely unknown


def gather(sheet: Sheet, columns: Sequence[Column], merge: Mapping[str, str]) -> SymptomData:
    single = {column.role: sheet.columns[column.name] for column in columns if column.role in SINGLE_ROLES}
    if Role.LABEL not in single:
        raise HistolexError("No column is the label; choose the one that holds each patient's stage or class.")
    symptoms = [column for column in columns if column.role == Role.SYMPTOM]
    if not symptoms:
        raise HistolexError(
            "No column is a symptom; give each symptom a column of 0 and 1, yes and no, or grades, or choose them."
        )
    if len(symptoms) > MAX_SYMPTOMS:
        raise HistolexError(f"The table has {len(symptoms):,} symptoms; leave out all but {MAX_SYMPTOMS:,}.")
    values = _values(sheet, symptoms)
    label, sex, ids = single[Role.LABEL], single.get(Role.SEX), single.get(Role.PATIENT_ID)
    notes, kept = list(sheet.notes), np.ones(len(values), bool)
    name = next(column.entry.name or label.title or label.name for column in columns if column.role == Role.LABEL)
    substages = pd.Series(label.mapped(class_names(label)), sheet.rows, object, name)
    patients = _patient_numbers(ids, notes) if ids else np.arange(len(values))
    if (blank := (label.text == "").to_numpy()).any():
        own = _carried(substages, patients)
        if (carried := blank & own.notna().to_numpy()).any():
            notes.append(f"{_rows(carried.sum())} given the label that is on another row of the same patient.")
            substages = substages.mask(carried, own)
            # As in REDCap's repeating forms, a row may be there only for the label.
            answered = np.any([sheet.columns[column.name].filled for column in symptoms], axis=0)
            kept &= blank | answered | ~np.isin(patients, patients[carried])
    labels = substages.map(lambda name: merge.get(name, name), na_action="ignore")
    for without, what in ((labels.isna(), "label"), (values.isna().all(axis=1), "recorded symptom")):
        if (dropped := without.to_numpy() & kept).any():
            notes.append(f"{_rows(dropped.sum())} set aside for having no {what}: row {listed(sheet.rows[dropped])}.")
            kept &= ~dropped
    # An id settles who is who, unless it only counts the rows.
    has_ids = ids is not None and (id_kind(ids) != ROW or patients.max() + 1 < len(patients))
    groups = pd.Series(patients, sheet.rows)
    if kept.any():
        used = {column.name for column in symptoms} | {label.name}
        others = [sheet.columns[column.name] for column in columns if column.name not in used]
        copies = _copies(values[kept], substages[kept], [c for c in others if c is not ids], kept)
        if not has_ids:
            groups[kept] = len(patients) + copies
        if patients.max() + 1 == len(patients) and (repeated := len(copies) - len(set(copies))):
            notes.append(
                f"{_rows(repeated)} the same as an earlier row, which is more than chance would give. "
                + ("Their ids differ, so they count as different patients." if has_ids else "They stay in one fold.")
            )
    sizes = groups[kept].groupby(labels[kept]).nunique()
    for name in in_order(sizes.index[sizes < N_FOLDS]):
        small = kept & (labels == name).to_numpy()
        notes.append(
            f"{_rows(small.sum())} set aside because the class {name!r} has under {N_FOLDS} distinct patients, too "
            f"few to validate: row {listed(sheet.rows[small])}. Correct the label or merge the class."
        )
        kept &= ~small
    if (sizes >= N_FOLDS).sum() < 2:
        found = listed(f"{name!r} has {size}" for name, size in sizes.sort_values(ascending=False).items())
        raise HistolexError(
            f"The label {label.name!r} needs two classes of at least {N_FOLDS} distinct patients, but "
            f"{found or 'none has any'} (a patient's rows count once); "
            "choose another label, merge classes or add patients."
        )
    merged = {old: new for old, new in merge.items() if old != new}
    if merged:
        notes.append(f"Classes were merged: {listed((f'{old} into {new}' for old, new in merged.items()), 20)}.")
    notes += _repeat_notes(labels[kept], patients[kept])
    notes += _doubt_notes(c for c in columns if c.role != Role.LEFT_OUT or not sheet.columns[c.name].question)
    covariates = _values(sheet, [column for column in columns if column.role in (Role.COVARIATE, Role.SEX)])
    sexes = pd.Series(sex.mapped(sex_names(sex)), sheet.rows, object, sex.name) if sex else None
    return SymptomData(
        values=values[kept],
        labels=_ordered(labels[kept], [merge.get(name, name) for name in _given_order(label)]),
        groups=groups[kept],
        sex=None if sexes is None else sexes.fillna(_carried(sexes, patients))[kept],
        ids=ids.text.rename(ids.name)[kept] if ids else None,
        substages=_ordered(substages[kept], label.order) if merged else None,
        notes=notes,
        covariates=covariates.fillna(_carried(covariates, patients))[kept],
        unsettled={next(iter(column.codings)): column.other_name for column in symptoms if column.other_name},
    )


def _values(sheet: Sheet, columns: Iterable[Column]) -> pd.DataFrame:
    read = {name: coding.read(sheet.columns[each.name]) for each in columns for name, coding in each.codings.items()}
    return pd.DataFrame(read, sheet.rows)


def _carried[T: (pd.Series, pd.DataFrame)](values: T, patients: np.ndarray) -> T:
    """For each row, the value that its patient has, if there is only one."""
    if values.empty:
        return values
    rows = values.groupby(patients)
    return rows.transform("first").where(rows.transform("nunique") == 1)


def _rows(count: int) -> str:
    return "1 row was" if count == 1 else f"{count:,} rows were"


def _given_order(label: Cells) -> list[str]:
    names = class_names(label)
    return [names[key] for key in label.order if key in names]


def _ordered(names: pd.Series, given: Iterable[str]) -> pd.Series:
    return names.astype(pd.CategoricalDtype(in_order(names.unique(), given), ordered=True))


def _patient_numbers(ids: Cells, notes: list[str]) -> np.ndarray:
    """A row without an id is a patient of its own. Ids are compared as text, since 1.10 is not 1.1."""
    keys = pd.Series([name_key(text) if ids.filled[row] else row for row, text in enumerate(ids.text)], dtype=object)
    if ids.share([""]) >= _CONTINUED and ids.filled[0] and max(ids.written.values()) == 1:
        notes.append("Rows with a blank id are taken to continue the patient above, as merged cells are saved in text.")
        keys = keys.where(ids.text.to_numpy() != "").ffill()
    return pd.factorize(keys)[0]


def _copies(values: pd.DataFrame, labels: pd.Series, others: list[Cells], kept: np.ndarray) -> np.ndarray:
    numbered = [
        cells.mapped({key: index for index, key in enumerate(cells.written)}, float)[kept]
        for cells in others
        if id_kind(cells) != ROW
    ]
    return copied_rows(values.to_numpy(), pd.factorize(labels)[0], numbered)


def _repeat_notes(labels: pd.Series, patients: np.ndarray) -> Iterator[str]:
    if several := int((np.bincount(patients) > 1).sum()):
        yield f"Patients with several rows, which stay in one fold: {several:,}."
        if len(torn := labels[labels.groupby(patients).transform("nunique") > 1]):
            yield (
                f"Some patients have rows in different classes, and each row keeps its own: "
                f"row {listed(torn.index, 10)}. Correct them unless the class changed between visits."
            )


def _doubt_notes(columns: Iterable[Column]) -> Iterator[str]:
    names = defaultdict(list)
    for column in columns:
        for doubt in column.doubts:
            names[column.role, doubt].append(repr(column.name))
    for (role, doubt), sharing in names.items():
        yield f"{listed(sharing)} ({role}): {doubt}"
