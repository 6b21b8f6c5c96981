"""The work on one image, the same in this process and on a cluster. It reads the image, and writes nothing."""

import io
import logging
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import PIL.Image
from pydantic import BaseModel, ConfigDict

from ...base.errors import HistolexError
from ...progress import Cancelled, Progress
from ...study import Region, TissueClass, read_image
from ...study.formats.geojson import geojson_text
from ...tissue import Prediction, TissueModel
from ...tissue.measure.areas import lesions
from ..pictures import overlay_picture, png_bytes
from ..tracing import prediction_regions

_OVERLAY_SIDE, _THUMBNAIL_SIDE = 2000, 180
logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Task:
    """`name` starts the names of the image's outputs, and `key` is a digest of all that they depend on."""

    path: Path
    microns_per_pixel: float | None
    ignored: Sequence[Region]
    name: str
    key: str


class Result(BaseModel):
    """What the summaries need of one image. Each list has a value for each class."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    label: str | None
    unfamiliar: bool
    assumption: str
    microns_per_pixel: float | None
    cell_size: float
    pixels: list[int]
    mean_probabilities: list[float]
    lesions: list[int]
    largest_pixels: list[int]
    thumbnail: str  # a JPEG in base 64


@dataclass(frozen=True, eq=False)
class Outputs:
    result: Result
    overlay: bytes
    geojson: bytes


@dataclass(frozen=True)
class Failure:
    message: str


def classify(model: TissueModel, task: Task, progress: Progress | None = None) -> Outputs | Failure:
    try:
        image = read_image(task.path, microns_per_pixel=task.microns_per_pixel)
        prediction = model.predict(image, progress=progress).without(task.ignored)
        picture = overlay_picture(image, prediction, _OVERLAY_SIDE)
        height, width = image.shape_at(max(1, max(image.shape) / _OVERLAY_SIDE))
        classes = list(map(TissueClass, model.classes, model.colors))
        return Outputs(
            _result(prediction, picture.crop((0, 0, width, height))),
            png_bytes(picture),
            "".join(geojson_text(prediction_regions(prediction), classes)).encode(),
        )
    except Cancelled:
        raise
    except HistolexError as error:
        return Failure(str(error))
    except Exception as error:  # one odd slide must not cost a night's run
        logger.exception("An image could not be classified")
        return Failure(f"The image {task.path} could not be classified ({type(error).__name__}: {error}).")


def _result(prediction: Prediction, picture: PIL.Image.Image) -> Result:
    picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    picture.save(thumbnail := io.BytesIO(), "JPEG", quality=65, optimize=True)
    areas = lesions(prediction)
    return Result(
        label=prediction.label,
        unfamiliar=prediction.unfamiliar,
        assumption=prediction.assumption,
        microns_per_pixel=prediction.microns_per_pixel,
        cell_size=prediction.cell_size,
        pixels=prediction.areas()["pixels"].tolist(),
        mean_probabilities=prediction.mean_probabilities.tolist(),
        lesions=areas["count"].tolist(),
        largest_pixels=areas["largest pixels"].tolist(),
        thumbnail=b64encode(thumbnail.getvalue()).decode(),
    )
