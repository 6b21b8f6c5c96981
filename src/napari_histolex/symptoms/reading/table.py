"""A symptom table as the user sees it before the analysis: columns with a codebook that can be changed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

import pandas as pd

from ...base.errors import HistolexError
from ...base.files import PathLike
from ...base.words import listed, quoted
from ..data import MAX_PATIENTS, SymptomData
from ..simulate import simulate
from .cells import Cells, value_key
from .codebook import SINGLE_ROLES, Codebook, Entry, Role, written_grades, written_list, written_order
from .coding import Coding
from .column import Column
from .headers import PERSON, id_kind
from .join import TissueClasses
from .labels import class_key, class_names, evident_stages, in_order
from .patients import gather
from .roles import assign_roles
from .sheet import Sheet

__all__ = ["Column", "Role", "SymptomTable", "read_symptom_table", "sample_table"]

type AnyCodebook = Mapping[str, Entry] | PathLike


@dataclass(frozen=True, eq=False)
class _Join:
    tissue: TissueClasses
    sheet: Sheet  # as it was read
    column: str
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class SymptomTable:
    """An imported table, from `read_symptom_table`. Each `with_` method returns a changed copy.

    Attributes
    ----------
    source, simulated
        The table's name, and whether its patients are simulated.
    columns
        How each column is read.
    stage_merge, merge_stages
        The class that each substage is merged into, and whether that is done.

    Examples
    --------
    >>> table = sample_table().with_role("V1", "left out").with_columns("V2", name="Cough")
    >>> table.stage_merge["IIB"], table.data().values.shape, table.codebook["V2"].name
    ('II', (407, 56), 'Cough')
    """

    source: str
    simulated: bool
    columns: list[Column]
    stage_merge: dict[str, str]
    merge_stages: bool
    _sheet: Sheet
    _book: dict[str, Entry]  # only what the user has said
    _join: _Join | None = None
    present: frozenset[str] = frozenset()  # the codes that settle the unsettled columns

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, *, label: str | None = None, source: str = "", simulated: bool = False
    ) -> SymptomTable:
        """Import a frame by the same rules as a file. NaN and None are blank cells."""
        return cls._of(Sheet.of(frame, [label] if label else [], MAX_PATIENTS), label, {}, source, simulated)

    @classmethod
    def _of(
        cls, sheet: Sheet, label: str | None, book: Mapping[str, Entry], source: str, simulated: bool
    ) -> SymptomTable:
        table = cls(source, simulated, [], {}, False, sheet, {})
        entries = table._found(book)
        if label is not None and entries.get(label := sheet.find(label), Entry()).role != Role.LABEL:
            entries[label] = Entry(Role.LABEL, entries.pop(label, Entry()).name)
        return table._changed(entries)

    @property
    def encoding(self) -> str | None:
        """The encoding that a text file was read in. A workbook or a frame has none."""
        return self._sheet.encoding

    @property
    def codebook(self) -> Codebook:
        """Every column's entry, with all that was proposed filled in."""
        joined = self._join and self._join.column  # which the file lacks
        return Codebook({column.name: column.entry for column in self.columns if column.name != joined})

    @property
    def codings(self) -> dict[str, Coding]:
        """How each symptom and covariate is read, by its name in the results."""
        return {name: coding for column in self.columns for name, coding in column.codings.items()}

    @property
    def open_codes(self) -> list[str]:
        """The codes of which `with_present` can choose, or has chosen, one."""
        return sorted({code for column in self.columns for code in column.open_codes})

    @property
    def id_column(self) -> str | None:
        """The patient id, if results may show it. One that was guessed and may be a name or a phone number is not."""
        if (name := self.name_of(Role.PATIENT_ID)) is None or self._book.get(name, Entry()).role:
            return name
        return None if id_kind(self._sheet.columns[name], any_values=True) in (None, PERSON) else name

    def name_of(self, role: Role) -> str | None:
        """The first column with this role."""
        return next((column.name for column in self.columns if column.role == role), None)

    def find(self, name: str) -> str:
        """The name of the column that `name` spells, in any case or spacing."""
        return self._sheet.find(name)

    def examples(self, name: str) -> list[str]:
        """A column's commonest values, for the user's own screen. They may name a patient."""
        cells = self._sheet.columns[self.find(name)]
        common = sorted(filter(None, cells.counts), key=lambda key: -cells.counts[key])
        return [cells.spellings[key][:40] for key in common[:12]]

    def described(self) -> pd.DataFrame:
        """How each column is used, for a report. It has no value of a column that is left out."""
        rows = {}
        for column in self.columns:
            entry, question = column.entry, self._sheet.columns[column.name].question
            if question and column.role == Role.LEFT_OUT:
                rows[question] = (question, str(column.role), "", "some or all of its options", "", 0)
            else:
                why = f"{column.reason}. Check: {column.doubt}" if column.doubt else column.reason
                rows[column.name] = (column.name, str(column.role), entry.name, why, entry.missing, column.n_missing)
        return pd.DataFrame(list(rows.values()), columns=["column", "role", "name", "why", "missing codes", "missing"])

    def with_role(self, name: str, role: Role | str) -> SymptomTable:
        """Give a column a role. A column that was the label, sex or patient id until now gets a new proposal."""
        return self.with_roles({name: role})

    def with_roles(self, roles: Mapping[str, Role | str]) -> SymptomTable:
        named = {self.find(name): role for name, role in roles.items()}
        return self._changed({name: self._recast(name, role) for name, role in named.items()})

    def with_columns(
        self,
        columns: str | Iterable[str],
        *,
        name: str | None = None,
        values: str | Iterable[object] | Mapping[str, float | None] | None = None,
        missing: str | Iterable[object] | None = None,
    ) -> SymptomTable:
        """Change the codebook of one column or of many. Empty text brings the proposal back.

        Parameters
        ----------
        columns
            The header, or several.
        name
            The name to show in results.
        values
            The values from absent upwards, or each value with its grade, or text as in `Entry`. A column that was left
            out becomes a symptom.
        missing
            The codes for missing.
        """
        changes = {} if name is None else {"name": " ".join(name.split())}
        if isinstance(values, Mapping):
            changes["values"] = written_grades(values)
        elif values is not None:
            changes["values"] = values if isinstance(values, str) else written_order(values)
        if missing is not None:
            changes["missing"] = missing if isinstance(missing, str) else written_list(missing)
        roles, entries = {column.name: column.role for column in self.columns}, {}
        for header in map(self.find, [columns] if isinstance(columns, str) else columns):
            entry = self._book.get(header, Entry())
            if changes.get("values") and roles.get(header, Role.LEFT_OUT) == Role.LEFT_OUT:
                entry = replace(entry, role=Role.SYMPTOM)
            entries[header] = entry.changed(**changes)
        return self._changed(entries)

    def with_codebook(self, codebook: AnyCodebook) -> SymptomTable:
        """Follow a codebook. Columns that it does not name stay as they are.

        Parameters
        ----------
        codebook
            A `Codebook`, or the path of its file.

        Examples
        --------
        >>> sample_table().with_codebook(Codebook(V1=Entry(name="Cough"))).data().values.columns[0]
        'Cough'
        """
        return self._changed(self._found(_loaded(codebook)))

    def with_present(self, *codes: object) -> SymptomTable:
        """Say which code means present, for all columns in which either of two could.

        Parameters
        ----------
        *codes
            The code for each such pair. With none, the question is left open.

        Examples
        --------
        >>> frame = pd.DataFrame({"id": range(30), "stage": ["I", "II"] * 15, "cough": [1, 2, 2] * 10})
        >>> list(SymptomTable.from_frame(frame).with_present(1).data().values)
        ['cough']
        """
        present, known = frozenset(value_key(str(code)) for code in codes), self.open_codes
        if known and (unknown := sorted(present - set(known))):
            raise HistolexError(f"No unsettled column has the code {unknown[0]!r}; choose from {quoted(known)}.")
        if both := [c.name for c in self.columns if c.open_codes and present.issuperset(c.open_codes)]:
            raise HistolexError(f"Both codes of the column {both[0]!r} are given as present; choose one.")
        return replace(self, present=present)._changed({})

    def _recast(self, name: str, role: Role | str) -> Entry:
        """Values that were listed for another role do not carry over."""
        entry = self._book.get(name, Entry())
        return entry if role == entry.role else replace(entry, role=role, values=entry.values * (not entry.role))

    def _found(self, book: Mapping[str, Entry]) -> dict[str, Entry]:
        """The entries under the table's own headers. A column that is not used may have been removed from it."""
        used = {name: entry for name, entry in book.items() if entry.role != Role.LEFT_OUT or self._sheet.match(name)}
        for role in SINGLE_ROLES:
            if len(names := [name for name, entry in used.items() if entry.role == role]) > 1:
                raise HistolexError(f"The codebook gives the role {role} to {quoted(names)}; give it to one column.")
        return {self.find(name): entry for name, entry in used.items()}

    def _changed(self, entries: Mapping[str, Entry]) -> SymptomTable:
        book = dict(self._book)
        for name, entry in entries.items():
            if entry.role in SINGLE_ROLES:
                book = {at: Entry(name=old.name) if old.role == entry.role else old for at, old in book.items()}
            book[name] = entry
        if self._join and not book.get(self._join.column, Entry()).role:  # the tissue class is never a symptom unasked
            book[self._join.column] = Entry(Role.LEFT_OUT)
        table = replace(self, _book=book)._assigned()
        if self._join and table.name_of(Role.PATIENT_ID) != self.name_of(Role.PATIENT_ID):
            table = table._joined(self._join)
        if self.columns and table._classes() == self._classes():
            return table
        merge = evident_stages(table._classes())
        return replace(table, stage_merge=merge, merge_stages=bool(merge))

    def _assigned(self) -> SymptomTable:
        return replace(self, columns=assign_roles(self._cells(), self._book, self.present))

    def _cells(self) -> dict[str, Cells]:
        """The columns with the codebook's order and missing codes.

        A tick-box question stands as its options, unless it is given another role than symptom.
        """
        whole = {name for name, entry in self._book.items() if entry.role not in ("", Role.SYMPTOM)}
        split = {cells.question for cells in self._sheet.columns.values()} - whole
        shown = {}
        for name, cells in self._sheet.columns.items():
            if name not in split and cells.question not in whole:
                if entry := self._book.get(name):
                    grades = entry.grades
                    order = tuple(sorted(grades, key=lambda key: grades[key] or 0))
                    cells = replace(cells.without(entry.codes), order=order or cells.order)
                shown[name] = cells
        return shown

    def with_tissue(self, path: PathLike) -> SymptomTable:
        """Join a cohort's `patients.csv` by patient id, with its class as the label. The former label is left out."""
        sheet = self._join.sheet if self._join else self._sheet
        column = next(name for n in count(1) if not sheet.match(name := "tissue class" + f" ({n})" * (n > 1)))
        former = self.name_of(Role.LABEL)
        book = self._book | ({former: Entry(Role.LEFT_OUT)} if former else {}) | {column: Entry(Role.LABEL)}
        table = replace(self, _book=book)._joined(_Join(TissueClasses.read(path), sheet, column))
        return replace(table, stage_merge={}, merge_stages=False)

    def _joined(self, join: _Join) -> SymptomTable:
        if (ids := self.name_of(Role.PATIENT_ID)) is None:
            raise HistolexError("Tissue classes are joined by patient id, and no column has that role; give it to one.")
        sheet, notes = join.tissue.joined(join.sheet, ids, join.column)
        book = self._book | {ids: self._recast(ids, Role.PATIENT_ID)}
        return replace(self, _sheet=sheet, _book=book, _join=replace(join, notes=notes))._assigned()

    @property
    def join_notes(self) -> list[str]:
        """Which ids found no tissue class, and which no symptoms. They quote ids, so `data` has only the first."""
        return self._join.notes if self._join else []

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
        sheet = replace(self._sheet, columns=self._cells())
        data = gather(sheet, self.columns, self.stage_merge if self.merge_stages else {})
        return replace(data, ids=data.ids if self.id_column else None, source=self.source, simulated=self.simulated)

    def _classes(self) -> list[str]:
        label = self.name_of(Role.LABEL)
        return in_order(set(class_names(self._cells()[label]).values())) if label else []


def _loaded(codebook: AnyCodebook) -> Mapping[str, Entry]:
    return codebook if isinstance(codebook, Mapping) else Codebook.read(codebook)


def read_symptom_table(
    path: PathLike,
    *,
    label: str | None = None,
    encoding: str | None = None,
    codebook: AnyCodebook | None = None,
    present: object = None,
) -> SymptomTable:
    """Read a table of patients from text, a workbook, SPSS or Stata, and propose a codebook for it.

    Parameters
    ----------
    path
        The file.
    label
        The column with each patient's stage or class, in place of the proposed one.
    encoding
        The encoding of a text file, such as "cp1254", in place of the detected one.
    codebook
        A `Codebook` or its file, in place of what would be proposed.
    present
        The code that means present, such as 1, in all columns where either of two could.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "patients.csv"
    >>> _ = path.write_text("stage,cough\\nI,1\\nII,2\\n")
    >>> list(read_symptom_table(path).codings), read_symptom_table(path, present=1).codebook["cough"].values
    (['cough = 2'], '2; 1')
    """
    book = _loaded(codebook or {})
    wanted = [*[label or ""] * bool(label), *(name for name, entry in book.items() if entry.role != Role.LEFT_OUT)]
    table = SymptomTable._of(Sheet.read(path, wanted, MAX_PATIENTS, encoding), label, book, Path(path).name, False)
    return table if present is None else table.with_present(present)


def sample_table() -> SymptomTable:
    """Simulated patients, in a table of the paper's shape.

    Examples
    --------
    >>> len(sample_table().data().values)
    407
    """
    frame = simulate().table
    frame.index += 1
    return SymptomTable.from_frame(frame, label="stage", source="Simulated sample", simulated=True)
