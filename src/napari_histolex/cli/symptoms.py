"""`histolex symptoms`, `histolex apply-selection` and `histolex apply-shortlist`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..base.errors import HistolexError
from ..symptoms.settings import SymptomSettings
from .console import Encoding, print_text, progress_bar, with_options

if TYPE_CHECKING:
    from ..symptoms.reading.table import SymptomTable

Table = Annotated[Path, typer.Argument(help="A table of patients: CSV, TSV, Excel, ods, SPSS or Stata.")]


def _column_option(text: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Columns")


@with_options(SymptomSettings)
def symptoms(
    table: Table,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The folder for tables and report.")] = None,
    label: Annotated[str | None, _column_option("Each patient's stage or class.")] = None,
    symptom: Annotated[list[str] | None, _column_option("Use this column as a symptom. Repeatable.")] = None,
    leave_out: Annotated[list[str] | None, _column_option("Do not use this column. Repeatable.")] = None,
    sex: Annotated[str | None, _column_option("Each patient's sex.")] = None,
    patient_id: Annotated[str | None, _column_option("Rows with the same value stay in one fold.")] = None,
    covariate: Annotated[list[str] | None, _column_option("Use this column as a covariate. Repeatable.")] = None,
    present: Annotated[
        list[str] | None, _column_option("The code for present, wherever either of two could be. Repeatable.", "CODE")
    ] = None,
    codebook: Annotated[Path | None, _column_option("Each column's role, name and values.", "CODEBOOK.csv")] = None,
    save_codebook: Annotated[Path | None, _column_option("Write the codebook that is used.", "CODEBOOK.csv")] = None,
    tissue: Annotated[
        Path | None, _column_option("Join a cohort's classes by patient id, as the label.", "PATIENTS.csv")
    ] = None,
    keep_substages: Annotated[bool, typer.Option("--keep-substages", help="Do not merge IA and IB into I.")] = False,
    merge: Annotated[
        list[str] | None, _column_option("Merge a class, as in IA=I, in place of the proposal. Repeatable.", "OLD=NEW")
    ] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Show how the table is read, and stop.")] = False,
    encoding: Encoding = None,
    **changes: Any,
) -> None:
    """Select a shorter list of symptoms from a table, and validate it."""
    settings = SymptomSettings().changed(**changes)
    if not (preview or save_codebook) and output is None:
        raise HistolexError("The results need a folder; name one with -o, or give --preview.")
    if merge and keep_substages:
        raise HistolexError("--merge and --keep-substages contradict each other; give one of them.")
    from ..symptoms.reading.table import Role, read_symptom_table

    given = {Role.LABEL: [label], Role.SEX: [sex], Role.PATIENT_ID: [patient_id]}
    given |= {
        Role.SYMPTOM: [*(symptom or [])],
        Role.COVARIATE: [*(covariate or [])],
        Role.LEFT_OUT: [*(leave_out or [])],
    }
    roles: dict[str, Role] = {}
    imported = read_symptom_table(table, label=label, encoding=encoding, codebook=codebook)
    for role, names in given.items():
        for name in map(imported.find, filter(None, names)):
            if roles.setdefault(name, role) != role:
                raise HistolexError(f"The column {name!r} is given as both {roles[name]} and {role}; choose one.")
    imported = imported.with_roles(roles) if roles else imported
    imported = imported.with_present(*present) if present else imported
    if save_codebook:
        imported.codebook.save(save_codebook)
    imported = imported.with_tissue(tissue) if tissue else imported
    imported = imported.with_stage_merge(_pairs(merge)) if merge else imported
    imported = imported.with_merge_stages(False) if keep_substages else imported
    _print_columns(imported)
    print_text(*imported.join_notes[1:])
    if imported.name_of(Role.LABEL) is None:
        raise HistolexError("No column is the label; name the one with each patient's stage or class with --label.")
    data = imported.data()
    classes = ", ".join(f"{name} ({count:,})" for name, count in data.labels.value_counts(sort=False).items())
    print_text("", f"{len(data.values):,} rows and {data.values.shape[1]:,} symptoms. Classes: {classes}.", *data.notes)
    if data.unsettled:
        print_text(f"To say which code means present, give --present with one of {', '.join(imported.open_codes)}.")
    if preview or output is None:
        return
    with progress_bar() as progress:
        from ..reports.symptom_export import check_folder, export_analysis
        from ..symptoms.analysis import analyse
        from ..symptoms.wording import summary_lines

        check_folder(output, imported, settings)
        analysis = analyse(data, settings, progress=progress.part(0, 0.7))
        report = export_analysis(analysis, imported, output, progress=progress.part(0.7, 1))
    print_text("", *summary_lines(analysis), f"See {report}.")


Saved = Annotated[Path, typer.Argument(help="The selection.json that `histolex symptoms` wrote.")]


def apply_selection(
    selection: Saved,
    table: Table,
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file to write.")],
    encoding: Encoding = None,
) -> None:
    """Give new patients the features of a saved selection."""
    if output.resolve() in (table.resolve(), selection.resolve()) or output.suffix.lower() != ".csv":
        raise HistolexError(f"{output} is an input or not a CSV file; name the output like features.csv.")
    from ..sheets.spreadsheet import write_sheet
    from ..symptoms.saved import Selection
    from ..symptoms.simulate import SIMULATED

    saved = Selection.load(selection)
    features = saved.apply(table, encoding=encoding)
    write_sheet(features, output)
    print_text(*[SIMULATED] * saved.simulated, *features.attrs["notes"])
    print_text(f"Saved {output}: {len(saved.features):,} features for {len(features):,} rows.")


def apply_shortlist(
    selection: Saved,
    table: Table,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the predictions and the report.")],
    label: Annotated[
        str | None, typer.Option(help="The true classes, if their column has another name now.", metavar="COLUMN")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Predict new patients from the questions of a saved shortlist, and score that if they have labels."""
    with progress_bar() as progress:
        from ..reports.symptom_export import export_predictions

        result, report = export_predictions(selection, table, output, label=label, encoding=encoding, progress=progress)
    print_text(*result.summary, f"See {report.with_name('predictions.csv')} and {report}.")


def _pairs(merges: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for merge in merges:
        old, _, new = (part.strip() for part in merge.rpartition("="))
        if not old or not new or pairs.setdefault(old, new) != new:
            raise HistolexError(f"--merge {merge!r} is not understood; give each class once, as in --merge IA=I.")
    return pairs


def _print_columns(table: SymptomTable) -> None:
    from rich.cells import cell_len  # a Chinese character is two cells wide

    width = min(40, max(cell_len(column.name) for column in table.columns))
    for column in table.columns:
        name = column.name + " " * (width - cell_len(column.name))
        shown = f"{column.entry.name}: " * bool(column.entry.name)
        missing = f"; {column.n_missing:,} missing" * bool(column.n_missing)
        print_text(f"{name}  {column.role:<10}  {shown}{column.reason}{missing}{' (see below)' * bool(column.doubt)}")
