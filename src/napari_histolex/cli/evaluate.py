"""`histolex evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..base.errors import HistolexError
from ..tissue.settings import Settings
from .console import Encoding, print_text, progress_bar, with_options
from .tissue import StudyTable, fetch_encoder, open_study

_FOLDS = 5


@with_options(Settings)
def evaluate(
    study: StudyTable,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for report.html and the tables.")],
    model: Annotated[Path | None, typer.Option(help="Score this model file instead of cross-validating.")] = None,
    folds: Annotated[int, typer.Option(min=2, help="The most folds of the cross-validation.")] = _FOLDS,
    curve: Annotated[str | None, typer.Option(help="Also train on so many images a class, such as 2,5,10.")] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Random draws for each point of the curve.")] = 10,
    microns_per_pixel: Annotated[float | None, typer.Option(help="The pixel size of images that state none.")] = None,
    encoding: Encoding = None,
    **changes: Any,
) -> None:
    """Cross-validate a study, or score a saved model on it, and write a report."""
    settings, sizes = Settings().changed(**changes), _sizes(curve)
    if model and (settings != Settings() or folds != _FOLDS):
        raise HistolexError(
            "A saved model has its own settings and needs no folds; leave out those options or --model."
        )
    if settings.encoder:
        fetch_encoder(settings.encoder)
    with progress_bar() as progress:
        from ..reports.tissue_export import check_folder, export_evaluation
        from ..tissue import TissueModel, validation
        from ..tissue.validation.curve import draw_folds
        from ..tissue.validation.splits import labelled_part
        from ..tissue.validation.wording import advice, class_texts, headline

        check_folder(output)
        examples = labelled_part(open_study(study, encoding)).assuming(microns_per_pixel)
        if sizes:  # refuse a curve that cannot be drawn before anything is trained
            draw_folds(examples, sizes, repeats, settings.seed, progress.quiet())
        share = 0.95 * folds / (folds + len(sizes) * repeats)
        scoring, drawing = progress.part(0, share), progress.part(share, 0.95)
        if model:
            loaded = TissueModel.load(model)
            settings, result = loaded.settings, validation.evaluate(loaded, examples, progress=scoring)
        else:
            result = validation.cross_validate(examples, settings, n_folds=folds, progress=scoring)
        drawn = (
            validation.learning_curve(examples, sizes, settings, repeats=repeats, progress=drawing) if sizes else None
        )
        report = export_evaluation(result, output, curve=drawn, source=study.name, progress=progress.part(0.95, 1))
    lines = [result.method]
    for scores in result.all_scores:
        lines.append(headline(scores))
        for heading, texts in class_texts(scores).items():
            lines += [f"  {heading} of {name!r}: {text}" for name, text in zip(scores.classes, texts, strict=True)]
    lines += advice(result)
    if drawn:
        lines += [drawn.method, *drawn.accuracy_table().round(1).to_string(index=False, na_rep="").splitlines()]
    print_text(*lines, f"See {report}.")


def _sizes(text: str | None) -> list[int]:
    try:
        return [] if text is None else [int(part) for part in text.split(",")]
    except ValueError:
        raise HistolexError(f"--curve is {text!r}; give whole numbers with commas between, such as 2,5,10.") from None
