"""A symptom table as the user sees it before the analysis: columns with roles that can be changed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import pandas as pd

from ...base.errors import HistolexError
from ...base.files import PathLike
from ...base.words import listed
from ..data import MAX_PATIENTS, SymptomData
from ..simulate import simulate
from .join import TissueClasses
from .labels import class_key, class_names, evident_stages, in_order
from .patients import gather
from .roles import SINGLE_ROLES, Column, Role, assign_roles
from .sheet import Sheet

__all__ = ["Column", "Role", "SymptomTable", "read_symptom_table", "sample_table"]


@dataclass(frozen=True, eq=False)
class _Join:
    tissue: TissueClasses
    sheet: Sheet  # as it was read
    column: str


@dataclass(frozen=True, eq=False)
class SymptomTable:
    """An imported table. Each `with_` method returns a changed copy.

    Examples
    --------
    >>> table = sample_table().with_role("V1", "left out")
    >>> table.stage_merge["IIB"], table.data().values.shape
    ('II', (407, 56))
    """

    source: str
    simulated: bool
    columns: list[Column]
    stage_merge: dict[str, str]
    merge_stages: bool
    _sheet: Sheet
    _chosen: dict[str, Role]
    _join: _Join | None = None

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, *, label: str | None = None, source: str = "", simulated: bool = False
    ) -> SymptomTable:
        """Import a frame by the same rules as a file. NaN and None are blank cells."""
        return cls._of(Sheet.of(frame, MAX_PATIENTS), label, source, simulated)

    @classmethod
    def _of(cls, sheet: Sheet, label: str | None, source: str, simulated: bool) -> SymptomTable:
        bare = cls(source, simulated, [], {}, False, sheet, {})
        return bare.with_roles({} if label is None else {label: Role.LABEL})

    @property
    def encoding(self) -> str | None:
        """The encoding that a text file was read in. A workbook or a frame has none."""
        return self._sheet.encoding

    def name_of(self, role: Role) -> str | None:
        """The first column with this role."""
        return next((column.name for column in self.columns if column.role == role), None)

    def find(self, name: str) -> str:
        """The name of the column that `name` spells, in any case or spacing."""
        return self._sheet.find(name)

    def with_role(self, name: str, role: Role | str) -> SymptomTable:
        """Give a column a role. A column that was the label, sex or patient id until now gets a new proposal."""
        return self.with_roles({name: role})

    def with_roles(self, roles: Mapping[str, Role | str]) -> SymptomTable:
        chosen = self._chosen
        for name, role in roles.items():
            if role not in list(Role):
                raise HistolexError(f"There is no role {role!r}; choose from {listed(Role)}.")
            chosen = {other: held for other, held in chosen.items() if held != role or held not in SINGLE_ROLES}
            chosen[self.find(name)] = Role(role)
        if self._join:  # the tissue class is never proposed as a symptom
            chosen = {self._join.column: Role.LEFT_OUT} | chosen
        table = replace(self, columns=assign_roles(self._sheet.columns, chosen), _chosen=chosen)
        if self._join and table.name_of(Role.PATIENT_ID) != self.name_of(Role.PATIENT_ID):
            table = table._joined(self._join)
        if table.name_of(Role.LABEL) == self.name_of(Role.LABEL):
            return table
        merge = evident_stages(table._classes())
        return replace(table, stage_merge=merge, merge_stages=bool(merge))

    def with_tissue(self, path: PathLike) -> SymptomTable:
        """Join a cohort's `patients.csv` by patient id, with its class as the label. The former label is left out."""
        sheet = self._join.sheet if self._join else self._sheet
        column = next(name for n in count(1) if not sheet.match(name := "tissue class" + f" ({n})" * (n > 1)))
        former = self.name_of(Role.LABEL)
        chosen = self._chosen | ({former: Role.LEFT_OUT} if former else {}) | {column: Role.LABEL}
        table = replace(self, _chosen=chosen)._joined(_Join(TissueClasses.read(path), sheet, column))
        return replace(table, stage_merge={}, merge_stages=False)

    def _joined(self, join: _Join) -> SymptomTable:
        if (ids := self.name_of(Role.PATIENT_ID)) is None:
            raise HistolexError("Tissue classes are joined by patient id, and no column has that role; give it to one.")
        sheet = join.tissue.joined(join.sheet, ids, join.column)
        chosen = self._chosen | {ids: Role.PATIENT_ID}
        return replace(self, columns=assign_roles(sheet.columns, chosen), _sheet=sheet, _chosen=chosen, _join=join)

    @property
    def join_notes(self) -> list[str]:
        """Which ids found no tissue class, and which no symptoms. They are among the notes of `data`."""
        return list(self._sheet.notes[len(self._join.sheet.notes) :]) if self._join else []

    def with_merge_stages(self, merge_stages: bool) -> SymptomTable:
        return replace(self, merge_stages=merge_stages)

    def with_stage_merge(self, merge: Mapping[str, str]) -> SymptomTable:
        """Merge these classes, such as `{"IA": "I", "IB": "I"}`, in place of the proposed ones."""
        names = {class_key(name): name for name in self._classes()}
        if unknown := [name for name in merge if class_key(name) not in names]:
            raise HistolexError(f"The label has no class {unknown[0]!r}; choose from {listed(names.values(), 20)}.")
        merged = {names[class_key(old)]: names.setdefault(class_key(new), new) for old, new in merge.items()}
        if chained := [new for new in merged.values() if merged.get(new, new) != new]:
            raise HistolexError(f"The class {chained[0]!r} is itself merged; merge each class into its final one.")
        return replace(self, stage_merge=merged, merge_stages=True)

    def data(self) -> SymptomData:
        """The patients to analyse. Its notes say what was set aside or assumed."""
        data = gather(self._sheet, self.columns, self.stage_merge if self.merge_stages else {})
        return replace(data, source=self.source, simulated=self.simulated)

    def _classes(self) -> list[str]:
        label = self.name_of(Role.LABEL)
        return in_order(set(class_names(self._sheet.columns[label]).values())) if label else []


def read_symptom_table(path: PathLike, *, label: str | None = None, encoding: str | None = None) -> SymptomTable:
    """Read CSV, TSV or xlsx with a row for each patient, and propose a role for each column.

    Parameters
    ----------
    label
        The column with each patient's stage or class, in place of the proposed one.
    encoding
        The encoding of a text file, such as "cp1254", in place of the detected one.
    """
    sheet = Sheet.read(path, [label] if label else [], MAX_PATIENTS, encoding)
    return SymptomTable._of(sheet, label, Path(path).name, simulated=False)


def sample_table() -> SymptomTable:
    """Simulated patients, in a table of the paper's shape."""
    frame = simulate().table
    frame.index += 1
    return SymptomTable.from_frame(frame, label="stage", source="Simulated sample", simulated=True)
