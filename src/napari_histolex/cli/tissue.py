"""`histolex train` and `histolex predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..base.errors import HistolexError
from ..base.files import check_output_folder
from ..tissue.settings import Settings
from .console import Encoding, print_text, progress_bar, with_options

if TYPE_CHECKING:
    from ..study import Study

StudyTable = Annotated[Path, typer.Argument(help="A study table: the column image, and class or regions.")]


def open_study(path: Path, encoding: str | None) -> Study:
    from ..study.table import StudyTable as Table

    table = Table(path, encoding)
    print_text(*table.notes)
    return table.study()


@with_options(Settings)
def train(
    study: StudyTable,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    microns_per_pixel: Annotated[float | None, typer.Option(help="The pixel size of images that state none.")] = None,
    encoding: Encoding = None,
    **changes: Any,
) -> None:
    """Train a tissue model on a study."""
    settings = Settings().changed(**changes)
    if output.is_dir() or (output.exists() and output.suffix.lower() != ".histolex"):
        raise HistolexError(f"{output} exists and is not a model file; name the output like model.histolex.")
    check_output_folder(output.parent)
    with progress_bar() as progress:
        from ..tissue import TissueModel

        model = TissueModel.train(
            open_study(study, encoding), settings=settings, microns_per_pixel=microns_per_pixel, progress=progress
        )
    model.save(output)
    print_text(f"Saved {output}: {settings.rule} rule, classes {', '.join(model.classes)}.")
    if (rule := model.record.image_rule).name != "mean":
        print_text(f"An image is {model.classes[rule.positive]} when its {rule.name} reaches {rule.threshold:.3g}.")


def predict(
    model: Annotated[Path, typer.Argument(help="A model file.")],
    inputs: Annotated[list[Path], typer.Argument(help="Images, slides, folders of them or study tables.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results. A rerun resumes.")],
    microns_per_pixel: Annotated[float | None, typer.Option(help="The pixel size, in place of the files' own.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the work to this Dask cluster, as tcp://HOST:PORT.")
    ] = None,
) -> None:
    """Classify images. Write an overlay and GeoJSON for each, summaries per image and per patient, and a report."""
    with progress_bar() as progress:
        from ..reports.cohort import find_cases, predict_cohort
        from ..tissue import TissueModel

        loaded, cases = TissueModel.load(model), find_cases(inputs)
        cohort = predict_cohort(
            loaded, cases, output, microns_per_pixel=microns_per_pixel, scheduler=scheduler, progress=progress
        )
    print_text(*(f"Error: {error}" for error in cohort.errors), err=True)
    print_text(*cohort.unfamiliar, *cohort.notes, f"{cohort.headline}; see {cohort.report} and summary.csv beside it.")
    if cohort.errors:
        raise typer.Exit(1)
