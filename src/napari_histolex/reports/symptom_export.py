"""Writing a symptom analysis to a folder: the reduced table, every result table, the selection and a report."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from ..base.errors import HistolexError
from ..base.files import PathLike, atomic_write
from ..progress import Progress
from ..sheets.spreadsheet import write_sheet
from ..symptoms.analysis import Analysis
from ..symptoms.predictor import ShortlistResult
from ..symptoms.reading.table import SymptomTable, read_symptom_table
from ..symptoms.results import ResultTable, result_tables, table_keys
from ..symptoms.saved import Selection
from ..symptoms.settings import SymptomSettings
from ..symptoms.simulate import SIMULATED
from ..symptoms.tables.accuracy import NOT_INDEPENDENT
from ..symptoms.validation.trial import SAVED
from ..symptoms.wording import methods_paragraph, summary_lines
from .diagnostic_figures import Chart, diagnostic_charts
from .export_folder import ExportFolder
from .figures import Theme, render_formats
from .html import render_page
from .symptom_figures import CHART_KEYS, charts

_REDUCED, _SELECTION, _METHODS, _PREDICTIONS = "reduced.csv", "selection.json", "methods.txt", "predictions.csv"
_VECTOR_FORMATS = ("svg", "pdf")
_FIGURE_WIDTH, _FIGURE_SCALE = 800, 1.5
_NOT_VALIDATED = "This selection has not been validated."
_WARNINGS = (SIMULATED, _NOT_VALIDATED, NOT_INDEPENDENT, "Out of date", "No signal")
_LEADING = ("shortlist", "validation", "groups")

type _Writers = dict[str, Callable[[Path], object]]


def check_folder(folder: PathLike, table: SymptomTable, settings: SymptomSettings) -> ExportFolder:
    """Refuse, before the analysis is run, a folder that its export would be refused for."""
    output = ExportFolder(Path(folder), "selection")
    names = [_REDUCED, _SELECTION, _METHODS, *(f"{key}.csv" for key in table_keys(settings))]
    names += [_figure_name(key, suffix) for key in CHART_KEYS for suffix in _VECTOR_FORMATS]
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
    figures, files = _figures(charts(analysis), progress)
    report = _report(analysis, table, results, figures)
    progress.update(1, "Writing the files")  # the last chance to cancel, so that an export is never half replaced
    files |= {_SELECTION: selection.save, _METHODS: partial(_write, f"{methods_paragraph(analysis)}\n".encode())}
    return output.write(report, {_REDUCED: partial(write_sheet, _reduced(analysis)), **_sheets(results), **files})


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


def export_predictions(
    selection: PathLike,
    patients: PathLike,
    folder: PathLike,
    *,
    label: str | None = None,
    encoding: str | None = None,
    progress: Progress | None = None,
) -> tuple[ShortlistResult, Path]:
    """Predict the `patients` with a saved shortlist, and write that into `folder`. Gives the result and its report."""
    output, progress = ExportFolder(Path(folder), "prediction"), progress or Progress()
    result = Selection.load(selection).predict(patients, label=label, encoding=encoding)
    tables, wanted = result.tables, {}
    if result.scored:
        wanted = diagnostic_charts({SAVED: result.scored}, result.classes, result.origin)
    figures, files = _figures(wanted, progress)
    files = {_PREDICTIONS: partial(write_sheet, result.patients), **_sheets(tables), **files}
    output.check(files, lambda file: file.samefile(selection) or file.samefile(patients))
    report = render_page(
        "shortlist.html",
        source=Path(patients).name,
        summary=result.summary,
        warnings=_WARNINGS,
        tables=tables.values(),
        figures=figures,
        figure_width=_FIGURE_WIDTH,
    )
    return result, output.write(report, files)


def _reduced(analysis: Analysis) -> pd.DataFrame:
    data = analysis.data
    ids = data.values.index.to_series(name="row") if data.ids is None else data.ids.rename(data.ids.name or "patient")
    return pd.concat([ids, data.labels.astype(str).rename(data.labels.name or "label"), analysis.reduced()], axis=1)


def _settings(analysis: Analysis) -> pd.DataFrame:
    chosen, settings = analysis.selector, analysis.settings
    automatic = {"theta": chosen.theta_, "rank": chosen.rank_, "representatives": chosen.per_class}
    rows, automatic["shortlist_size"] = [], len(analysis.shortlist)
    for name, field in type(settings).model_fields.items():
        if (value := getattr(settings, name)) is None:
            value = f"{automatic[name]} (automatic)" if name in automatic else "none"
        rows.append((field.title, "; ".join(value) if isinstance(value, list) else str(value), field.description))
    return pd.DataFrame(rows, columns=["setting", "value", "meaning"])


def _sheets(tables: Mapping[str, ResultTable]) -> _Writers:
    return {f"{key}.csv": partial(write_sheet, table.frame) for key, table in tables.items()}


def _figures(wanted: Mapping[str, Chart], progress: Progress) -> tuple[list[tuple[Chart, bytes]], _Writers]:
    """Each chart as a picture for the report, and as files for a journal."""
    pictures = []
    files: _Writers = {}
    for index, (key, chart) in enumerate(wanted.items()):
        progress.update(index / len(wanted), "Drawing the figures")
        size = _FIGURE_WIDTH, chart.height
        drawn = render_formats(chart.on(Theme()), size, _FIGURE_SCALE, ["png", *_VECTOR_FORMATS])
        pictures.append((chart, drawn.pop("png")))
        files |= {_figure_name(key, suffix): partial(_write, content) for suffix, content in drawn.items()}
    return pictures, files


def _figure_name(key: str, suffix: str) -> str:
    return f"figure_{key}.{suffix}"


def _write(content: bytes, path: Path) -> None:
    with atomic_write(path) as file:
        file.write(content)


def _report(
    analysis: Analysis, table: SymptomTable, results: dict[str, ResultTable], figures: list[tuple[Chart, bytes]]
) -> str:
    return render_page(
        "symptoms.html",
        source=analysis.data.source,
        summary=[_NOT_VALIDATED] * (analysis.validation is None) + summary_lines(analysis),
        warnings=_WARNINGS,
        leading=[results[key] for key in _LEADING if key in results],
        notes=analysis.data.notes,
        roles=table.described(),
        figures=figures,
        figure_width=_FIGURE_WIDTH,
        tables=[each for key, each in results.items() if key not in _LEADING],
        settings=_settings(analysis),
        methods=methods_paragraph(analysis),
    )
