"""A classified image as bytes, from which it can be measured in another way without being classified again."""

import io
import zipfile
from dataclasses import dataclass
from typing import Any

import numpy as np
from imagecodecs import zstd_decode, zstd_encode

from ...base.checked import Checked
from ...base.parallel import parallel_map
from ...study import Window
from ...tissue import Prediction, TissueModel
from ...tissue.label_map import LabelMap
from ...tissue.measure.blocks import blocks_of
from ...tissue.prediction import caption_for


class Verdict(Checked):
    """What the model made of an image as a whole."""

    label: str | None
    unfamiliar: bool
    assumption: str
    microns_per_pixel: float | None
    cell_size: float
    mean_probabilities: list[float]
    unread_pixels: int = 0

    @classmethod
    def of(cls, prediction: Prediction) -> Verdict:
        if isinstance(prediction, _StoredPrediction) and prediction.verdict:
            return prediction.verdict
        values = {name: getattr(prediction, name) for name in cls.model_fields}
        return cls(**values | {"mean_probabilities": prediction.mean_probabilities.tolist()})


class _Header(Checked):
    verdict: Verdict
    claims: tuple[bool, ...] | None
    shape: tuple[int, int]
    step: float
    image_shape: tuple[int, int]
    blocks: dict[str, list[tuple[int, int, int, int]]]


@dataclass(frozen=True, eq=False)
class _StoredPrediction(Prediction):
    """It has the maps and the verdict, and no probabilities."""

    verdict: Verdict | None = None

    @property
    def caption(self) -> str:
        return caption_for(self.verdict.label, self.verdict.unfamiliar) if self.verdict else ""


def stored(prediction: Prediction) -> bytes:
    maps = {"fine": prediction.map} | ({"clear": prediction.clear} if prediction.clear else {})
    header = _Header(
        verdict=Verdict.of(prediction),
        claims=prediction.claims,
        shape=prediction.map.shape,
        step=prediction.map.step,
        image_shape=prediction.image_shape,
        blocks={name: list(blocks_of(labels)) for name, labels in maps.items()},
    )
    places = _places(header)
    packed = parallel_map(lambda place: zstd_encode(maps[place[0]].read(place[1]), level=1), places)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in [("header", header.model_dump_json().encode()), *enumerate(packed)]:
            archive.writestr(str(name), member)
    return content.getvalue()


def restored(content: bytes, model: TissueModel) -> Prediction | None:
    """None where the bytes are damaged."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            header = _Header.model_validate_json(archive.read("header"))
            places = [(*place, archive.read(str(index))) for index, place in enumerate(_places(header))]
    except zipfile.BadZipFile, KeyError, ValueError, EOFError, NotImplementedError:
        return None
    maps: dict[str, Any] = {name: LabelMap(header.shape, header.step, header.image_shape) for name in header.blocks}

    def unpack(place: tuple[str, Window, bytes]) -> None:
        name, window, packed = place
        maps[name].write(window, np.frombuffer(zstd_decode(packed), np.uint8).reshape(window.shape))

    parallel_map(unpack, places)
    return _StoredPrediction(
        np.zeros((0, 0, len(model.classes)), np.float32),
        model.classes,
        model.colors,
        header.verdict.cell_size,
        header.image_shape,
        header.verdict.microns_per_pixel,
        claims=header.claims,
        measuring=model.measuring,
        training_microns=model.microns_per_pixel,
        verdict=header.verdict,
        **maps,
    )


def _places(header: _Header) -> list[tuple[str, Window]]:
    return [(name, Window(*block)) for name, blocks in header.blocks.items() for block in blocks]
