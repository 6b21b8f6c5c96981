"""The model file: a zip of `model.json` and raw float arrays. Opening one runs no code."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from pydantic import Field, ValidationError, model_validator

from ..base.checked import Checked
from ..base.errors import HistolexError
from ..base.files import PathLike, atomic_write, existing_file, parse_json
from ..study import TissueClass
from ..study.classes import MAX_CLASSES
from .decision import ImageRule
from .measure.settings import MeasureSettings
from .provenance import Provenance
from .settings import Settings

FORMAT, VERSION = "histolex-model", 2
MAX_RECORD_BYTES, MAX_ARRAY_BYTES = 64 << 20, 2 << 30

#: Gives the array of a name. Compiled kernels trust shapes, so it refuses any other than the one asked for.
type ArrayReader = Callable[[str, tuple[int, ...]], np.ndarray]


class EncoderRecord(Checked):
    """What identifies the weights of `Settings.encoder`."""

    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    width: int = Field(gt=0)


class ModelRecord(Checked):
    """All that a model holds beside its arrays."""

    classes: list[TissueClass] = Field(min_length=2, max_length=MAX_CLASSES)
    settings: Settings
    microns_per_pixel: float | None = Field(gt=0)  # of the training images, before `settings.downsample`
    glass_class: int | None = Field(ge=0)
    claims: tuple[bool, ...] | None = None  # whether each class's labels cover empty space; format 1 has no record
    encoder: EncoderRecord | None = None
    format_1: bool = False  # whether it was trained before there was a fine stage
    image_rule: ImageRule = ImageRule()
    measuring: MeasureSettings = MeasureSettings()
    provenance: Provenance = Provenance()
    objective: dict[str, list[float]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _refers_to_its_own_classes(self) -> ModelRecord:
        if max(self.glass_class or 0, self.image_rule.positive) >= len(self.classes):
            raise ValueError("it refers to a class that it does not have")
        if self.claims is not None and len(self.claims) != len(self.classes):
            raise ValueError("it has claims for other classes than its own")
        if (self.encoder is None) != (self.settings.encoder is None):
            raise ValueError("its encoder lacks a name or a checksum")
        self.measuring.check([item.name for item in self.classes])
        return self


def write_model(path: PathLike, record: ModelRecord, arrays: Mapping[str, np.ndarray]) -> None:
    document = {"format": FORMAT, "version": VERSION, **record.model_dump(mode="json")}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model is the same bytes.
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(document, indent=1))
        for name, array in arrays.items():
            buffer = io.BytesIO()
            np.save(buffer, np.ascontiguousarray(array, "<f4"), allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), buffer.getvalue())


def read_model[R](path: PathLike, load: Callable[[ArrayReader, ModelRecord], R]) -> R:
    """What `load` makes of the record, and of the arrays that it calls for."""
    path = existing_file(path, "model file")
    try:
        with zipfile.ZipFile(path) as archive:
            # What is stored takes no more memory than the file has bytes, whereas a few packed ones can fill it.
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("it is a compressed archive")
            record = _read_record(archive, path)
            sizes: list[float] = []

            def read(name: str, shape: tuple[int, ...]) -> np.ndarray:
                sizes.append(4 * np.prod(shape, dtype=float))
                if sum(sizes) > MAX_ARRAY_BYTES:
                    raise ValueError(f"its arrays are over {MAX_ARRAY_BYTES >> 30} GB")
                return _read_array(archive, name, shape)

            return load(read, record)
    except _Newer, MemoryError:
        raise
    except Exception as error:  # damage fails in the zip, JSON and array readers, each in its own way
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error).strip('".')
        raise HistolexError(
            f"The file {path} is damaged or is not a Histolex model ({cause}); restore a copy or train again."
        ) from error


class _Newer(HistolexError):
    pass


def _read_record(archive: zipfile.ZipFile, path: Path) -> ModelRecord:
    if archive.getinfo("model.json").file_size > MAX_RECORD_BYTES:
        raise ValueError(f"its record is over {MAX_RECORD_BYTES >> 20} MB")
    document = dict(parse_json(archive.read("model.json")))
    if document.pop("format") != FORMAT:
        raise ValueError("it has another format")
    if (version := document.pop("version")) > VERSION:
        raise _Newer(f"The model {path} has format {version}, newer than this Histolex reads; upgrade napari-histolex.")
    if version < 2:
        document["format_1"] = True
        if seen := document.get("provenance"):
            seen["diagonals"] = seen.pop("images", [])
    return ModelRecord.model_validate(document)


def _read_array(archive: zipfile.ZipFile, name: str, shape: tuple[int, ...]) -> np.ndarray:
    with archive.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        if np.lib.format.read_array_header_1_0(file) != (shape, False, np.dtype("<f4")):
            raise ValueError(f"{name} is not a float32 array of shape {shape}")
        array = np.frombuffer(file.read(4 * int(np.prod(shape)) + 1), "<f4").reshape(shape).astype(np.float32)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds values that are not finite")
    return array
