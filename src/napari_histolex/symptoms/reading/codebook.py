"""The codebook: what each column of a symptom table is for and what its values mean, as the user writes it."""

import csv
import io
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from enum import StrEnum
from pathlib import Path

import pandas as pd

from ...base.errors import HistolexError
from ...base.files import PathLike
from ...base.names import header_key, name_key
from ...base.words import listed
from ...sheets.spreadsheet import read_sheet, write_sheet
from .cells import number, value_key

NUMBERS = "numbers"  # in place of a list of values: they are used as they are
_BLANK, _EITHER = "(blank)", "?"

Grades = dict[str, float | None]  # by the value's key; None for a code that could mean present or absent


class Role(StrEnum):
    """What a column is used for. The sex is also a covariate.

    Examples
    --------
    >>> Role("left out") is Role.LEFT_OUT
    True
    """

    LABEL = "label"
    SEX = "sex"
    PATIENT_ID = "patient id"
    SYMPTOM = "symptom"
    COVARIATE = "covariate"
    LEFT_OUT = "left out"


SINGLE_ROLES = (Role.LABEL, Role.SEX, Role.PATIENT_ID)


@dataclass(frozen=True)
class Entry:
    """A column's row of the codebook. What is left empty is proposed from the data.

    Parameters
    ----------
    role
        One of `Role`.
    name
        The name to show in results.
    values
        The values from absent upwards, as in "none; mild; severe", or with their grades, as in "no=0; maybe=0.5;
        yes=1". "1=?; 2=?" leaves open which means present, "(blank)" is an empty cell, and "numbers" takes
        measurements as they are. For the label, they give the order of the classes.
    missing
        The codes for missing, as in "7; 9".

    Examples
    --------
    >>> Entry("symptom", values="2; 1", missing="7; 9").grades
    {'2': 0.0, '1': 1.0}
    """

    role: str = ""
    name: str = ""
    values: str = ""
    missing: str = ""

    def __post_init__(self) -> None:
        role = name_key(self.role.replace("_", " "))
        if role and role not in list(Role):
            raise HistolexError(f"There is no role {self.role!r}; choose from {listed(Role, 6)}.")
        object.__setattr__(self, "role", role and Role(role))
        if both := self.grades.keys() & set(self.codes):
            raise HistolexError(f"{min(both) or _BLANK!r} is both a value and a code for missing; remove one.")

    def changed(self, **changes: str) -> Entry:
        """A copy with other parts. A new missing code stops being a value, and a new value a missing code."""
        new, grades, codes = Entry(**changes), self.grades, self.codes
        if grades.keys() & set(new.codes):
            rest = {key: grade for key, grade in grades.items() if key not in new.codes}
            changes = {"values": written_grades(rest)} | changes
        if new.grades.keys() & set(codes):
            changes = {"missing": written_list(code for code in codes if code not in new.grades)} | changes
        return replace(self, **changes)

    @property
    def is_measured(self) -> bool:
        return name_key(self.values) == NUMBERS

    @property
    def grades(self) -> Grades:
        items = [] if self.is_measured else _items(self.values)
        pairs = [(value, value_key(grade)) for value, _, grade in (item.rpartition("=") for item in items)]
        stated = [bool(value) and (grade == _EITHER or number(grade) is not None) for value, grade in pairs]
        grades: Grades = {_key(item): float(place) for place, item in enumerate(items)}
        if all(stated):
            grades = {_key(value): number(grade) for value, grade in pairs}
        elif any(stated):
            raise HistolexError(f"In {self.values!r} only some values have a grade; give one to all or to none.")
        if len(grades) < len(items):
            raise HistolexError(f"In {self.values!r} a value comes twice; give each once.")
        if None in grades.values() and list(grades.values()) != [None, None]:
            raise HistolexError(f"In {self.values!r} a ? needs exactly two values, as in 1=?; 2=?.")
        if any(grade and grade < 0 for grade in grades.values()):
            raise HistolexError(f"In {self.values!r} a grade is negative; count up from 0 for absent.")
        return grades

    @property
    def codes(self) -> list[str]:
        return list(map(_key, _items(self.missing)))


class Codebook(dict[str, Entry]):
    """An `Entry` for each column, by its header. The file is a table that a spreadsheet can edit.

    Examples
    --------
    >>> from napari_histolex.symptoms import sample_table
    >>> table = sample_table().with_codebook(Codebook(V1=Entry(name="Cough")))
    >>> table.codebook["V1"].name, table.data().values.columns[0]
    ('Cough', 'Cough')
    """

    @classmethod
    def read(cls, path: PathLike) -> Codebook:
        """Read a codebook's file.

        Parameters
        ----------
        path
            A table with the header `column` and any of `role`, `name`, `values` and `missing`.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     Codebook(V1=Entry(name="Cough")).save(f"{folder}/codebook.csv")
        ...     Codebook.read(f"{folder}/codebook.csv")["V1"].name
        'Cough'
        """
        sheet = read_sheet(path, "codebook", ["column"]).rename(columns=header_key)
        parts = [field.name for field in fields(Entry) if field.name in sheet]
        if "column" not in sheet or not parts or not sheet.columns.is_unique:
            raise HistolexError(
                f"The codebook {path} needs the headers column, role, name, values and missing, once each; "
                "save the proposed codebook and edit that."
            )
        book, seen = cls(), set()
        for row, column, *texts in sheet[["column", *parts]].itertuples():
            try:
                if header_key(column) in seen or not column:
                    raise HistolexError(f"The column {column!r} is unnamed or comes twice; give each column one row.")
                seen.add(header_key(column))
                book[column] = Entry(**dict(zip(parts, texts, strict=True)))
            except HistolexError as error:
                raise HistolexError(f"Row {row} of the codebook {path}: {error}") from None
        return book

    def save(self, path: PathLike) -> None:
        """Write the codebook as CSV.

        Parameters
        ----------
        path
            The only file that it replaces is another codebook.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     Codebook(V1=Entry(name="Cough")).save(f"{folder}/codebook.csv")
        """
        if Path(path).suffix.lower() != ".csv":
            raise HistolexError(f"A codebook is saved as CSV; give {path} a name like codebook.csv.")
        if Path(path).exists():
            try:
                self.read(path)
            except HistolexError:
                raise HistolexError(f"{path} is in the way, and is not a codebook; choose another name.") from None
        write_sheet(pd.DataFrame([{"column": name} | asdict(entry) for name, entry in self.items()]), path)


def written_list(values: Iterable[object]) -> str:
    """Values as an `Entry` lists them."""
    texts = (str(value) or _BLANK for value in values)
    return "; ".join('"' + text.replace('"', '""') + '"' if {";", '"', "\n"} & set(text) else text for text in texts)


def written_grades(grades: Mapping[str, float | None]) -> str:
    """Values and their grades as an `Entry` lists them."""
    plain = list(grades.values()) == list(range(len(grades))) and len(grades) > 1
    if plain and not any("=" in str(value) for value in grades):
        return written_list(grades)
    return written_list(
        f"{str(value) or _BLANK}={_EITHER if grade is None else format(grade, 'g')}" for value, grade in grades.items()
    )


def written_order(values: Iterable[object]) -> str:
    return written_grades({str(value): place for place, value in enumerate(values)})


def _items(text: str) -> list[str]:
    rows = csv.reader(io.StringIO(text[: csv.field_size_limit()], newline=""), delimiter=";", skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def _key(text: str) -> str:
    return "" if name_key(text) == _BLANK else value_key(text)
