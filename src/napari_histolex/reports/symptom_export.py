"""Writing a symptom analysis to a folder: the reduced table, every result table, the selection and a report."""

from functools import partial
from pathlib import Path

import pandas as pd

from ..base.errors import HistolexError
from ..base.files import PathLike
from ..progress import Progress
from ..sheets.spreadsheet import write_sheet
from ..symptoms.analysis import Analysis
from ..symptoms.reading.table import SymptomTable, read_symptom_table
from ..symptoms.results import ResultTable, result_tables, table_keys
from ..symptoms.saved import Selection
from ..symptoms.settings import SymptomSettings
from ..symptoms.simulate import SIMULATED
from ..symptoms.wording import accuracy_summary, methods_paragraph, selection_summary
from .export_folder import ExportFolder
from .figures import Theme
from .html import render_page
from .symptom_figures import charts

_REDUCED, _SELECTION = "reduced.csv", "selection.json"
_FIGURE_WIDTH, _FIGURE_SCALE = 800, 2
_NOT_VALIDATED = "This selection has not been validated."
_LEADING = ("validation", "groups")


def check_folder(folder: PathLike, table: SymptomTable, settings: SymptomSettings) -> ExportFolder:
    """Refuse, before the analysis is run, a folder that its export would be refused for."""
    output = ExportFolder(Path(folder), "selection")
    names = [_REDUCED, _SELECTION, *(f"{key}.csv" for key in table_keys(settings))]
    output.check(names, partial(_is_source, table=table))
    return output


def export_analysis(
    analysis: Analysis, table: SymptomTable, folder: PathLike, *, progress: Progress | None = None
) -> Path:
    """Write the analysis of `table` into `folder`, and give the report's path.

    An earlier export there is replaced whole. Any other file is left alone: if one is in the way, nothing is written.
    """
    output, progress = check_folder(folder, table, analysis.settings), progress or Progress()
    selection, results = Selection.of(analysis, table), result_tables(analysis)
    sheets = {_REDUCED: _reduced(analysis)} | {f"{key}.csv": each.frame for key, each in results.items()}
    report = _report(analysis, table, results, progress)
    progress.update(1, "Writing the files")  # the last chance to cancel, so that an export is never half replaced
    writers = {name: partial(write_sheet, sheet) for name, sheet in sheets.items()}
    return output.write(report, {**writers, _SELECTION: selection.save})


def _is_source(path: Path, table: SymptomTable) -> bool:
    """A table keeps only its file's name, which a result such as symptoms.csv may share; their columns differ."""
    if path.name.casefold() != table.source.casefold():
        return False
    try:
        found = read_symptom_table(path, encoding=table.encoding)
    except HistolexError:
        return False
    # A join adds a column that the file lacks.
    return {column.name for column in found.columns} <= {column.name for column in table.columns}


def _reduced(analysis: Analysis) -> pd.DataFrame:
    data = analysis.data
    ids = data.values.index.to_series(name="row") if data.ids is None else data.ids.rename(data.ids.name or "patient")
    return pd.concat([ids, data.labels.astype(str).rename(data.labels.name or "label"), analysis.reduced()], axis=1)


def _settings(analysis: Analysis) -> pd.DataFrame:
    chosen, settings = analysis.selector, analysis.settings
    automatic = {"theta": chosen.theta_, "rank": chosen.rank_, "representatives": chosen.per_class}
    rows = []
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        rows.append((field.title, f"{automatic[name]} (automatic)" if value is None else str(value), field.description))
    return pd.DataFrame(rows, columns=["setting", "value", "meaning"])


def _report(analysis: Analysis, table: SymptomTable, results: dict[str, ResultTable], progress: Progress) -> str:
    figures, wanted = [], charts(analysis)
    for index, chart in enumerate(wanted.values()):
        progress.update(index / len(wanted), "Drawing the figures")
        figures.append((chart, chart.png(analysis, Theme(), (_FIGURE_WIDTH, chart.height), _FIGURE_SCALE)))
    return render_page(
        "symptoms.html",
        source=analysis.data.source,
        summary=selection_summary(analysis) + (accuracy_summary(analysis) or [_NOT_VALIDATED]),
        warnings=(SIMULATED, _NOT_VALIDATED, "Out of date", "No signal"),
        leading=[results[key] for key in _LEADING if key in results],
        notes=analysis.data.notes,
        roles=table.described(),
        figures=figures,
        figure_width=_FIGURE_WIDTH,
        tables=[each for key, each in results.items() if key not in _LEADING],
        settings=_settings(analysis),
        methods=methods_paragraph(analysis),
    )
