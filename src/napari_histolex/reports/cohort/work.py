"""The work on one image, the same in this process and on a cluster. It reads the image, and writes nothing."""

import io
import logging
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import PIL.Image

from ...base.checked import Checked
from ...base.errors import HistolexError
from ...progress import Cancelled, Progress
from ...study import Image, Labels, Region, TissueClass, read_image
from ...study.formats.geojson import geojson_text
from ...tissue import Cells, Measurement, Prediction, TissueModel, measure_image
from ...tissue.measure.figures import Figures
from ..pictures import overlay_picture, png_bytes
from ..tracing import prediction_regions
from .cases import Case
from .stored import Verdict, restored, stored

_OVERLAY_SIDE, _THUMBNAIL_SIDE = 2000, 180
logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Task:
    """`name` starts the names of the image's outputs.

    `key` is a digest of all that they depend on, and `map_key` of all that its classification does.
    """

    case: Case
    path: Path
    microns_per_pixel: float | None
    name: str
    map_key: str
    key: str


@dataclass(frozen=True, eq=False)
class Job:
    """All that the work needs beside the model and the image, so that a worker opens no other file."""

    path: Path
    microns_per_pixel: float | None
    labels: Labels
    analysis: Sequence[Region]
    cells: Cells | None
    stored: bytes | None


class Result(Checked):
    """What the summaries need of one image."""

    verdict: Verdict
    figures: Figures
    regions: dict[str, Figures]
    claims: tuple[bool, ...] | None
    thumbnail: str  # a JPEG in base 64


@dataclass(frozen=True, eq=False)
class Outputs:
    """`stored` is the classification, unless it was taken from an earlier run."""

    result: Result
    overlay: bytes
    geojson: bytes
    objects: bytes
    stored: bytes | None


@dataclass(frozen=True)
class Failure:
    message: str
    stored: bytes | None = None


def classify(model: TissueModel, job: Job, progress: Progress | None = None) -> Outputs | Failure:
    progress, new = progress or Progress(), None
    try:
        image = read_image(job.path, microns_per_pixel=job.microns_per_pixel)
        if (prediction := restored(job.stored, model) if job.stored else None) is None:
            prediction = model.predict(image, progress=progress.part(0, 0.8)).without(job.labels)
            new = stored(prediction)
        return _outputs(prediction, image, job, new, progress.part(0.8 if new else 0, 1))
    except Cancelled:
        raise
    except HistolexError as error:
        return Failure(str(error) if str(job.path) in str(error) else f"{job.path}: {error}", new)
    except Exception as error:  # one odd slide must not cost a night's run
        logger.exception("An image could not be classified")
        return Failure(f"The image {job.path} could not be classified ({type(error).__name__}: {error}).", new)


def _outputs(prediction: Prediction, image: Image, job: Job, new: bytes | None, progress: Progress) -> Outputs:
    prediction = prediction.with_painted(None if prediction.claims is None else job.labels)
    found = measure_image(prediction, job.analysis, image=image, cells=job.cells, progress=progress.part(0, 0.7))
    picture = overlay_picture(image, prediction, _OVERLAY_SIDE, found.outlines)
    height, width = image.shape_at(max(1, max(image.shape) / _OVERLAY_SIDE))
    classes = list(map(TissueClass, prediction.classes, prediction.colors))
    regions = prediction_regions(prediction, progress.part(0.7, 1))
    squeeze = image.file_shape[0] / image.shape[0]  # of oblong pixels
    objects = found.objects.assign(
        **{name: found.objects[name] * squeeze for name in ("y", "top", "bottom") if squeeze != 1}
    )
    return Outputs(
        _result(found, picture.crop((0, 0, width, height))),
        png_bytes(picture),
        b"".join(map(str.encode, geojson_text(regions, classes, image))),
        objects.to_json(orient="split", index=False).encode(),
        new,
    )


def _result(found: Measurement, picture: PIL.Image.Image) -> Result:
    picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    picture.save(thumbnail := io.BytesIO(), "JPEG", quality=65, optimize=True)
    return Result(
        verdict=Verdict.of(found.prediction),
        figures=found.figures[0],
        regions={region.class_name: own for region, own in zip(found.outlines, found.figures[1:], strict=True)},
        claims=found.prediction.claims,
        thumbnail=b64encode(thumbnail.getvalue()).decode(),
    )
