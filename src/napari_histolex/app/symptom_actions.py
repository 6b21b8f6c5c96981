"""The slow actions on a symptom workspace. The numerical code is imported off the interface thread."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..base.errors import HistolexError
from ..progress import Progress
from .scheduler import Scheduler
from .symptom_state import Findings, Inputs, Run, SymptomWorkspace

if TYPE_CHECKING:
    from ..symptoms.analysis import Analysis, Watcher
    from ..symptoms.reading.table import SymptomTable


class SymptomSession:
    """`jobs` does what the user waits for. The others are lanes of their own, so that they answer during a run."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.workspace = SymptomWorkspace()
        self._workers = self.jobs, self.regrouping, self.editing, self.checking = [scheduler.lane() for _ in range(4)]
        self._warming = scheduler.lane()

    def warm_up(self) -> None:
        self._warming.add("Starting", lambda _: _load_engine())

    @property
    def busy(self) -> bool:
        return any(jobs.busy for jobs in self._workers)

    def open(self, path: Path, encoding: str | None = None) -> None:
        def work(_: Progress) -> SymptomTable:
            from ..symptoms.reading.table import read_symptom_table

            return read_symptom_table(path, encoding=encoding)

        self.workspace.path = path
        self.jobs.start(f"Reading {path.name}", work, self._opened)

    def open_sample(self) -> None:
        def work(_: Progress) -> SymptomTable:
            from ..symptoms.reading.table import sample_table

            return sample_table()

        def use(table: SymptomTable) -> None:
            self._opened(table)
            self.select()

        self.workspace.path = None
        self.jobs.start("Simulating patients", work, use)

    def join_tissue(self, path: Path) -> None:
        """Take each patient's tissue class from a cohort's `patients.csv`, as the label."""
        if table := self.workspace.table:
            self.jobs.start(f"Joining {path.name}", lambda _: table.with_tissue(path), self._opened)

    def edit(self, change: Callable[[SymptomTable], SymptomTable]) -> None:
        """Change the codebook."""
        if table := self.workspace.table:
            self.editing.start("Changing the codebook", lambda _: change(table), self._edited)

    def save_codebook(self, path: Path) -> None:
        if table := self.workspace.table:
            self.jobs.start("Saving", lambda _: table.codebook.save(path), lambda _: self.jobs.report(f"Saved {path}"))

    def merge_stages(self, merge: bool) -> None:
        if table := self.workspace.table:
            self._edited(table.with_merge_stages(merge))

    def select(self) -> None:
        """Select and validate from the start."""
        try:
            inputs = self.workspace.inputs()
        except HistolexError as error:
            self.jobs.fail(error)
            return
        choices = self.workspace.choices_for(inputs)

        def work(progress: Progress, show: Watcher) -> Analysis:
            from ..symptoms.analysis import analyse

            return analyse(inputs.table.data(), inputs.settings, progress=progress, on_result=show, **choices)

        self._start("Selecting symptoms", inputs, work)

    def validate(self) -> None:
        """Validate the present selection, at the slider's θ and with the user's choices."""
        if (run := self.workspace.run) is None:
            return
        choices = self.workspace.choices

        def work(progress: Progress, show: Watcher) -> Analysis:
            from ..symptoms.analysis import complete

            return complete(run.at(choices).analysis, progress=progress, on_result=show)

        self._start("Validating", run.inputs, work)

    def choose(self, **choices: Any) -> None:
        """Change θ, or the shortlist's size, or what is kept, dropped or vetoed. The results follow at once."""
        self.workspace.choices = self.workspace.choices | choices
        self._describe()

    def mark(self, names: list[str], mark: Literal["keep", "drop", "veto"]) -> None:
        """Add symptoms to one of these lists. A question that is kept is no longer dropped, and the other way round."""
        touched, so_far = ["veto"] if mark == "veto" else ["keep", "drop"], self.workspace.choices
        lists = {each: [name for name in so_far.get(each) or () if name not in names] for each in touched}
        self.choose(**lists | {mark: [*lists[mark], *names]})

    def export(self, folder: Path) -> None:
        if (run := self.workspace.run) is None:
            return
        choices = self.workspace.choices

        def work(progress: Progress) -> Path:
            from ..reports.symptom_export import export_analysis

            return export_analysis(run.at(choices).analysis, run.inputs.table, folder, progress=progress)

        self.jobs.start("Exporting", work, lambda report: self.jobs.report(f"Exported the tables and {report}"))

    def apply_selection(self, selection: Path, patients: Path, output: Path) -> None:
        def work(_: Progress) -> str:
            from ..sheets.spreadsheet import write_sheet
            from ..symptoms.saved import Selection

            reduced = Selection.load(selection).apply(patients)
            if output.exists() and any(map(output.samefile, (selection, patients))):
                raise HistolexError(f"{output} is one of the files being read; save under another name.")
            write_sheet(reduced, output)
            return " ".join([f"Wrote the features of {len(reduced):,} rows to {output}.", *reduced.attrs["notes"]])

        self.jobs.start("Applying the selection", work, self.jobs.report)

    def apply_shortlist(self, selection: Path, patients: Path, folder: Path) -> None:
        def work(progress: Progress) -> str:
            from ..reports.symptom_export import export_predictions

            result, report = export_predictions(selection, patients, folder, progress=progress)
            return " ".join([*result.summary, f"See predictions.csv and {report}"])

        self.jobs.start("Predicting", work, self.jobs.report)

    def _opened(self, table: SymptomTable) -> None:
        self.editing.cancel()
        self.editing.report("")
        self.workspace.open(table)
        self._check(table)

    def _edited(self, table: SymptomTable) -> None:
        self.workspace.set_table(table)
        self._check(table)

    def _check(self, table: SymptomTable) -> None:
        """Say what these roles would analyse, or what is wrong with them."""

        def work(_: Progress) -> str:
            try:
                data = table.data()
            except HistolexError as error:  # unmatched ids may be why too few patients are left
                raise HistolexError(" ".join([str(error), *table.join_notes])) from error
            (rows, symptoms), classes = data.values.shape, len(data.class_names)
            return " ".join(
                [f"{rows:,} rows, {symptoms:,} symptoms, {classes} classes.", *data.notes, *table.join_notes[1:]]
            )

        self.checking.start("Checking the columns…", work, self.checking.report)

    def _start(self, title: str, inputs: Inputs, analyse: Callable[[Progress, Watcher], Analysis]) -> None:
        earlier = self.workspace.run

        def work(progress: Progress) -> Run:
            try:
                done = analyse(progress, lambda so_far: self.jobs.deliver(progress, self._show, Run(inputs, so_far)))
            except Exception:
                # After Cancel nothing is delivered, so what had arrived stays.
                if earlier:
                    self.jobs.deliver(progress, self._show, earlier)
                raise
            return Run(inputs, done, finished=True)

        self.jobs.start(title, work, self._show)

    def _show(self, run: Run) -> None:
        self.workspace.choices = self.workspace.choices_for(run.inputs)
        self.workspace.run = run
        self._describe()

    def _describe(self) -> None:
        run, choices = self.workspace.run, self.workspace.choices
        if run:
            self.regrouping.start("Regrouping", lambda _: _findings(run.at(choices)), self.workspace.set_findings)


def _findings(run: Run) -> Findings:
    from ..reports.symptom_figures import charts
    from ..symptoms.results import result_tables
    from ..symptoms.wording import summary_lines

    analysis = run.analysis
    return Findings(run, summary_lines(analysis), result_tables(analysis), charts(analysis))


@cache
def _load_engine() -> None:
    """Do the heavy imports, and compile the kernels."""
    from ..reports import symptom_export  # noqa: F401
    from ..symptoms import NMFBFS
    from ..symptoms.simulate import simulate

    cohort = simulate(n_patients=40, n_symptoms=6, n_rare=0, group_sizes=(2,))
    NMFBFS(rank=2, n_runs=1, random_state=0).fit(cohort.symptoms, cohort.stages)
