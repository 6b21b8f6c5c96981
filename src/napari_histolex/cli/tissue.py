"""The commands that make and apply tissue models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..base.errors import HistolexError
from ..base.files import check_output_folder
from ..tissue.measure.settings import MeasureSettings
from ..tissue.settings import SUGGESTED_ENCODER, Settings
from .console import Encoding, print_text, progress_bar, with_options

if TYPE_CHECKING:
    from ..study import Study

StudyTable = Annotated[Path, typer.Argument(help="A study table: the column image, and class or regions.")]


def open_study(path: Path, encoding: str | None) -> Study:
    from ..study.table import StudyTable as Table

    table = Table(path, encoding)
    print_text(*table.notes)
    study = table.study()
    print_text(*table.doubts)
    return study


def _check_model_output(path: Path) -> None:
    if path.is_dir() or (path.exists() and path.suffix.lower() != ".histolex"):
        raise HistolexError(f"{path} exists and is not a model file; name the output like model.histolex.")
    check_output_folder(path.parent)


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
    _check_model_output(output)
    if settings.encoder:
        fetch_encoder(settings.encoder)
    with progress_bar() as progress:
        from ..tissue import TissueModel

        model = TissueModel.train(
            open_study(study, encoding), settings=settings, microns_per_pixel=microns_per_pixel, progress=progress
        )
    model.save(output)
    print_text(f"Saved {output}: {settings.rule} rule, classes {', '.join(model.classes)}.")
    if (rule := model.record.image_rule).name != "mean":
        print_text(f"An image is {model.classes[rule.positive]} when its {rule.name} reaches {rule.threshold:.3g}.")


def fetch_encoder(
    name: Annotated[str, typer.Argument(help="A timm model's name, or hf-hub:OWNER/MODEL.")] = SUGGESTED_ENCODER,
) -> None:
    """Download a pretrained encoder, for a model that was trained with it elsewhere."""
    from ..tissue.features import weights

    if size := weights.download_size(name):
        print_text(f"Downloading the encoder {name}, {size / 1e6:,.0f} MB.")
    print_text(f"The encoder is in {weights.fetch_encoder(name)}.")


def teach(
    model: Annotated[Path, typer.Argument(help="A model file, usually one with an encoder.")],
    inputs: Annotated[list[Path], typer.Argument(help="Images, slides, folders of them or study tables.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
) -> None:
    """Train a plain model, which is quick and needs no torch, on another model's maps of some images."""
    _check_model_output(output)
    with progress_bar() as progress:
        from .. import tissue
        from ..reports.cohort.cases import find_cases
        from ..study import Example, Study, read_image

        teacher = tissue.TissueModel.load(model)
        examples = [
            Example(
                read_image(case.path, microns_per_pixel=case.microns_per_pixel),
                case.labels(teacher.classes),
                case.patient,
            )
            for case in find_cases(inputs)
        ]
        tissue.teach(teacher, Study(examples), progress=progress).save(output)
    print_text(f"Saved {output}.")


@with_options(MeasureSettings)
def predict(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(help="A model file.")],
    inputs: Annotated[list[Path], typer.Argument(help="Images, slides, folders of them or study tables.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results. A rerun resumes.")],
    microns_per_pixel: Annotated[float | None, typer.Option(help="The pixel size, in place of the files' own.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the work to this Dask cluster, as tcp://HOST:PORT.")
    ] = None,
    group_by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Chart the cohort by this column of the study table.")
    ] = None,
    encoder: Annotated[str | None, typer.Option(help="Where the model's encoder is, if it has moved.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Start from the default settings, not the model's.")] = False,
    save_model: Annotated[Path | None, typer.Option(help="Also write the model with this run's settings.")] = None,
    **changes: Any,
) -> None:
    """Classify and measure images. Write overlays, tables of images, regions, objects and patients, and a report.

    A setting that is not given is the model's own. Repeat an option to give it several values.
    """
    sources = {name: context.get_parameter_source(name) for name in changes}
    given = {name: changes[name] for name, source in sources.items() if source and source.name != "DEFAULT"}
    if save_model:
        _check_model_output(save_model)
    with progress_bar() as progress:
        from ..reports.cohort import find_cases, predict_cohort
        from ..tissue import TissueModel

        loaded = TissueModel.load(model, encoder=encoder).with_measuring(MeasureSettings() if reset else None, **given)
        cases = find_cases(inputs)
        cohort = predict_cohort(
            loaded,
            cases,
            output,
            microns_per_pixel=microns_per_pixel,
            scheduler=scheduler,
            group_by=group_by,
            progress=progress,
        )
    if save_model:
        loaded.save(save_model)
    print_text(*(f"Error: {error}" for error in cohort.errors), err=True)
    print_text(*cohort.unfamiliar, *cohort.notes, f"{cohort.headline}; see {cohort.report} and summary.csv beside it.")
    if cohort.errors:
        raise typer.Exit(1)
