"""Writing a tissue model's validation to a folder: its tables, and one self-contained report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..base.files import PathLike
from ..progress import Progress
from ..sheets.spreadsheet import write_sheet
from ..tissue.validation import Evaluation, LearningCurve, Scores
from ..tissue.validation.evaluation import Outcome
from ..tissue.validation.scores import confusion_table
from ..tissue.validation.wording import advice, headline
from .export_folder import ExportFolder
from .figures import Theme, render
from .html import render_page
from .tissue_figures import draw_comparison, draw_confusion, draw_curve, draw_reliability, draw_roc, draw_shares

_WIDE, _NARROW, _SCALE = 800, 500, 2
_TABLES = ("summary", "classes", "confusion", "roc", "reliability", "shares")
_SHEETS = ("outcomes", "curve", "curve_table1", "curve_table2")


def check_folder(folder: PathLike) -> ExportFolder:
    """Refuse, before the validation is run, a folder with a file of the user's that an export could replace."""
    output = ExportFolder(Path(folder), "validation")
    scored = [f"per_{per}_{table}" for per in ("image", "pixel") for table in _TABLES]
    output.check(f"{name}.csv" for name in (*_SHEETS, *scored))
    return output


def export_evaluation(
    evaluation: Evaluation,
    folder: PathLike,
    *,
    curve: LearningCurve | None = None,
    source: str = "",
    progress: Progress | None = None,
) -> Path:
    """Write the tables and report of the study called `source`, in place of earlier ones; give the report's path."""
    output, progress, sheets = check_folder(folder), progress or Progress(), _sheets(evaluation, curve)
    report = _report(evaluation, curve, source, sheets, progress)
    progress.update(1, "Writing the files")
    return output.write(report, {name: partial(write_sheet, sheet.round(6)) for name, sheet in sheets.items()})


def _sheets(evaluation: Evaluation, curve: LearningCurve | None) -> dict[str, pd.DataFrame]:
    sheets = {"outcomes": evaluation.image_table()}
    for scores in evaluation.all_scores:
        estimate = scores.balanced_accuracy
        summary = {
            "balanced accuracy": estimate.value,
            "low": estimate.low,
            "high": estimate.high,
            "calibration error": scores.calibration_error,
            "held out": evaluation.held_out,
            "units": scores.n_units,
            "classes scored": np.count_nonzero(scores.cases),
        }
        if scores.per == "pixel":
            summary["mean Dice"] = scores.mean_dice
        tables = {
            "summary": pd.DataFrame([summary]),
            "classes": scores.class_table(),
            "confusion": confusion_table(scores.classes, scores.confusion.astype(np.int64)),
            "roc": _roc_table(scores),
            "reliability": scores.reliability(),
        }
        if len(shares := scores.share_table()):
            tables["shares"] = shares
        sheets |= {f"per_{scores.per}_{name}": table for name, table in tables.items()}
    if curve:
        sheets |= {"curve": curve.accuracy_table(), "curve_table1": curve.class_table()}
        sheets["curve_table2"] = curve.confusion_table()
    return {f"{name}.csv": sheet for name, sheet in sheets.items()}


def _roc_table(scores: Scores) -> pd.DataFrame:
    rows = [(name, *point) for i, name in enumerate(scores.classes) for point in zip(*scores.roc(i), strict=True)]
    return pd.DataFrame(rows, columns=["class", "false positive rate", "true positive rate"]).dropna()


def _caption(outcome: Outcome, per_image: bool) -> str:
    text = (
        f"Labelled {outcome.label}, predicted {outcome.predicted or 'glass'}."
        if per_image
        else f"{outcome.accuracy:.1%} of the labelled pixels are right."
    )
    return text + " Flagged as unfamiliar." * outcome.unfamiliar


def _report(
    evaluation: Evaluation,
    curve: LearningCurve | None,
    source: str,
    sheets: dict[str, pd.DataFrame],
    progress: Progress,
) -> str:
    theme, tall = Theme(), min(max(360, 130 + 16 * len(evaluation.classes)), 640)

    def png(draw: Callable[[Figure], None], width: int, height: int, scale: float = _SCALE) -> bytes:
        progress.update(0, "Drawing the figures")
        return render(draw, theme, (width, height), scale)

    sections = [
        {
            "scores": scores,
            "headline": headline(scores),
            "confusion": png(partial(draw_confusion, scores=scores, theme=theme), _NARROW, tall),
            "roc": png(partial(draw_roc, scores=scores, colors=evaluation.colors, theme=theme), _NARROW, 340),
            "shares": len(scores.share_table())
            and png(partial(draw_shares, scores=scores, colors=evaluation.colors, theme=theme), _NARROW, 340),
            "reliability": png(partial(draw_reliability, scores=scores, theme=theme), _NARROW, 340),
        }
        for scores in evaluation.all_scores
    ]
    worst = [
        (
            outcome.image,
            _caption(outcome, bool(example.labels.whole)),
            png(partial(draw_comparison, evaluation=evaluation, example=example, prediction=prediction), _WIDE, 260, 1),
        )
        for outcome, example, prediction in evaluation.worst
    ]
    settings = [(name, "automatic" if value is None else str(value)) for name, value in evaluation.settings or ()]
    return render_page(
        "tissue.html",
        source=source,
        evaluation=evaluation,
        advice=advice(evaluation),
        sheets=sheets,
        sections=sections,
        worst=worst,
        curve=curve,
        curve_png=curve and png(partial(draw_curve, curve=curve, theme=theme), _WIDE, 320),
        settings=pd.DataFrame(settings, columns=["setting", "value"]),
        wide=_WIDE,
        narrow=_NARROW,
    )
