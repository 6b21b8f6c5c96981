"""From columns with roles to the patients that are analysed, with a note for all that is set aside or assumed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...base.errors import HistolexError
from ...base.names import name_key
from ...base.words import listed, quoted
from ..data import MAX_SYMPTOMS, N_FOLDS, SymptomData
from .cells import Cells
from .labels import class_names, in_order
from .roles import SINGLE_ROLES, Column, Role, identifies, sex_names
from .sheet import Sheet


def gather(sheet: Sheet, columns: Sequence[Column], merge: Mapping[str, str]) -> SymptomData:
    single = {column.role: sheet.columns[column.name] for column in columns if column.role in SINGLE_ROLES}
    if Role.LABEL not in single:
        raise HistolexError("No column is the label; choose the one that holds each patient's stage or class.")
    values = _values(sheet, columns)
    label, sex, ids = single[Role.LABEL], single.get(Role.SEX), single.get(Role.PATIENT_ID)
    substages = pd.Series(label.mapped(class_names(label)), sheet.rows, object, label.name)
    labels = substages.map(lambda name: merge.get(name, name), na_action="ignore")
    patients = _patient_numbers(ids) if ids else np.arange(len(values))
    records = _record_numbers(sheet, values, substages, ids)

    notes = list(sheet.notes)
    kept = np.ones(len(values), bool)
    for without, what in ((labels.isna(), "label"), (values.isna().all(axis=1), "recorded symptom")):
        if (dropped := without.to_numpy() & kept).any():
            notes.append(f"{_rows(dropped.sum())} set aside for having no {what}: row {listed(sheet.rows[dropped])}.")
            kept &= ~dropped
    groups = pd.Series(_linked(patients, records, kept), sheet.rows)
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
            f"{found or 'none has any'} (repeated rows count once); "
            "choose another label, merge classes or add patients."
        )
    merged = {old: new for old, new in merge.items() if old != new}
    if merged:
        notes.append(f"Classes were merged: {listed((f'{old} into {new}' for old, new in merged.items()), 20)}.")
    notes += _repeat_notes(labels[kept], patients[kept], records[kept], ids)
    notes += _doubt_notes(columns)
    return SymptomData(
        values=values[kept],
        labels=_ordered(labels[kept]),
        groups=groups[kept],
        sex=pd.Series(sex.mapped(sex_names(sex)), sheet.rows, object, sex.name)[kept] if sex else None,
        ids=ids.text.rename(ids.name)[kept] if ids else None,
        substages=_ordered(substages[kept]) if merged else None,
        notes=notes,
    )


def _values(sheet: Sheet, columns: Sequence[Column]) -> pd.DataFrame:
    codings = {column.name: column.coding for column in columns if column.coding}
    if not codings:
        raise HistolexError(
            "No column is a symptom; give each symptom a column of 0 and 1, yes and no, or grades, or choose them."
        )
    if len(codings) > MAX_SYMPTOMS:
        raise HistolexError(f"The table has {len(codings):,} symptoms; leave out all but {MAX_SYMPTOMS:,}.")
    return pd.DataFrame({name: coding.read(sheet.columns[name]) for name, coding in codings.items()}, sheet.rows)


def _rows(count: int) -> str:
    return "1 row was" if count == 1 else f"{count:,} rows were"


def _ordered(names: pd.Series) -> pd.Series:
    return names.astype(pd.CategoricalDtype(in_order(names.unique()), ordered=True))


def _patient_numbers(ids: Cells) -> np.ndarray:
    """A row without an id is a patient of its own. Ids are compared as text, since 1.10 is not 1.1."""
    known = ids.mapped(dict.fromkeys(ids.written, True), bool)
    keys = [name_key(text) if known[row] else row for row, text in enumerate(ids.text)]
    return pd.factorize(np.array(keys, object))[0]


def _record_numbers(sheet: Sheet, values: pd.DataFrame, labels: pd.Series, ids: Cells | None) -> np.ndarray:
    """The same number for rows that say the same in every column but the ids."""
    others = [
        cells.mapped({key: index for index, key in enumerate(cells.written)}, float)
        for name, cells in sheet.columns.items()
        if name not in values and name != labels.name and cells is not ids and not identifies(cells)
    ]
    table = np.nan_to_num(np.column_stack([values, pd.factorize(labels)[0], *others]), nan=-1)
    return pd.factorize(np.array([row.tobytes() for row in table], object))[0]


def _linked(patients: np.ndarray, records: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Groups of rows that are joined, at any remove, by a patient or by a repeated record."""
    size = len(patients)
    links = coo_array((np.ones(kept.sum()), (patients[kept], size + records[kept])), shape=(2 * size, 2 * size))
    return connected_components(links, directed=False)[1][patients]


def _repeat_notes(labels: pd.Series, patients: np.ndarray, records: np.ndarray, ids: Cells | None) -> Iterator[str]:
    if repeated := len(records) - len(set(records)):
        yield f"{_rows(repeated)} the same as an earlier row in every column but the id; such rows stay in one fold."
    if ids and (several := int((np.bincount(patients) > 1).sum())):
        yield f"Patients with several rows, which stay in one fold: {several:,}."
        torn = labels[labels.groupby(patients).transform("nunique") > 1]
        if len(torn):
            yield (
                f"Some patients have rows in different classes, and each row keeps its own: "
                f"{quoted(ids.text[torn.index].unique(), 5)} in row {listed(torn.index, 10)}. "
                "Correct them unless the class changed between visits."
            )


def _doubt_notes(columns: Sequence[Column]) -> Iterator[str]:
    names = defaultdict(list)
    for column in columns:
        for doubt in column.doubts:
            names[column.role, doubt].append(repr(column.name))
    for (role, doubt), sharing in names.items():
        yield f"{listed(sharing)} ({role}): {doubt}"
