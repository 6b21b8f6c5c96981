"""The symptom table, the settings and the results, and whether they belong together. It knows no Qt."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psygnal import Signal

from ..base.errors import HistolexError
from ..symptoms.settings import SymptomSettings

if TYPE_CHECKING:
    from ..reports.symptom_figures import Chart
    from ..symptoms.analysis import Analysis
    from ..symptoms.reading.table import SymptomTable
    from ..symptoms.results import ResultTable


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a run starts from. θ and the choices about the shortlist are apart, since they need no new run."""

    table: SymptomTable
    reading: int  # counts the tables opened, since one file may hold other values the next time
    settings: SymptomSettings

    def matches(self, other: Inputs) -> bool:
        return self._key() == other._key()

    def _key(self) -> tuple[object, ...]:
        entries = [column.entry for column in self.table.columns]
        return self.reading, entries, self.table.merge_stages, self.settings


@dataclass(frozen=True, eq=False)
class Run:
    """An analysis as far as it has come."""

    inputs: Inputs
    analysis: Analysis
    finished: bool = False

    def at(self, choices: dict[str, Any]) -> Run:
        return replace(self, analysis=self.analysis.with_choices(**choices))


@dataclass(frozen=True, eq=False)
class Findings:
    """A run in words and tables, which take too long to work out on the interface thread."""

    run: Run
    summary: list[str]
    tables: dict[str, ResultTable]
    charts: dict[str, Chart]


class SymptomWorkspace:
    #: `table` is new.
    table_changed = Signal()
    #: `findings` is new.
    findings_changed = Signal()
    #: Anything is new.
    changed = Signal()

    def __init__(self) -> None:
        self.table: SymptomTable | None = None
        self.path: Path | None = None  # of the last file that was tried, which another encoding may yet read
        self.options: dict[str, Any] = {}  # the settings as they were typed
        self.choices: dict[str, Any] = {}  # θ and the changes to the shortlist; replaced whole, never changed
        self.run: Run | None = None
        self.findings: Findings | None = None
        self.reading = 0

    def inputs(self) -> Inputs:
        if self.table is None:
            raise HistolexError("Open a table first, or try the sample.")
        return Inputs(self.table, self.reading, SymptomSettings().changed(**self.options))

    @property
    def is_current(self) -> bool:
        """Whether there are findings, and for the present table, roles and settings."""
        try:
            return self.findings is not None and self.findings.run.inputs.matches(self.inputs())
        except HistolexError:
            return False

    @property
    def is_finished(self) -> bool:
        return self.run is not None and self.run.finished

    def choices_for(self, inputs: Inputs) -> dict[str, Any]:
        """θ carries over to a new run of the same table and preset, and the rest while the columns are the same too."""
        last = self.run and self.run.inputs
        if not last or (last.reading, last.settings.preset) != (inputs.reading, inputs.settings.preset):
            return {}
        same_columns = replace(last, settings=inputs.settings).matches(inputs)
        return {name: value for name, value in self.choices.items() if same_columns or name == "theta"}

    def open(self, table: SymptomTable) -> None:
        self.reading += 1
        self.set_table(table)

    def set_table(self, table: SymptomTable) -> None:
        self.table = table
        self.table_changed.emit()
        self.changed.emit()

    def set_findings(self, findings: Findings) -> None:
        self.findings = findings
        self.findings_changed.emit()
        self.changed.emit()
