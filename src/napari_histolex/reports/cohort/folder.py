"""A cohort's output folder, and the records from which a run resumes."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from ...base.errors import HistolexError
from ...base.files import atomic_write, check_output_folder
from ...base.names import file_stem
from ...study.formats.image_files import OVERLAY_SUFFIX
from .cases import Case
from .work import Failure, Outputs, Result, Task

SUMMARY, PATIENTS, REPORT, REGIONS, OBJECTS = "summary.csv", "patients.csv", "report.html", "regions.csv", "objects.csv"
SUMMARIES = SUMMARY, PATIENTS, REPORT, REGIONS, OBJECTS
_CURRENT, _EARLIER, _RECORDS = "overlays", "overlays of earlier runs", ".histolex-cohort"
_HAS_ALL_TABLES = "tables"  # without this mark, a regions.csv or objects.csv in the folder is the user's own
_OUTPUT = re.compile(rf"(.*-[0-9a-f]{{10}})({re.escape(OVERLAY_SUFFIX)}|\.geojson)")


class _Record(BaseModel):
    key: str
    sizes: list[int]  # of the outputs
    result: Result


def output_name(image: Path) -> str:
    """Depends on nothing but where the image is, so that other inputs never change it."""
    real = Path(os.path.realpath(image))
    stem = file_stem(real.stem, 50)
    return f"{stem or 'image'}-{hashlib.sha256(os.fsencode(real)).hexdigest()[:10]}"


def output_files(name: str) -> tuple[str, str]:
    """The overlay and the GeoJSON, relative to the folder."""
    return f"{_CURRENT}/{name}{OVERLAY_SUFFIX}", f"{_CURRENT}/{name}.geojson"


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self, cases: Sequence[Case]) -> None:
        """Refuse a folder in which a run would replace or move an input, or a file that no run wrote."""
        files = (file for case in cases for file in (case.path, case.table, *case.files()) if file)
        inputs, records = set(map(os.path.realpath, files)), self.path / _RECORDS
        check_output_folder(
            self.path,
            [*(self.path / name for name in SUMMARIES), *self._outputs()],
            is_input=lambda file: os.path.realpath(file) in inputs,
            is_earlier=lambda file: (records / (_HAS_ALL_TABLES * (file.name in (REGIONS, OBJECTS)))).exists(),
        )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep a second run out. The system frees the lock of a run that is killed."""
        try:
            (self.path / _RECORDS).mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / _RECORDS / "lock", timeout=0):
                yield
        except Timeout:
            raise HistolexError(f"Another run is writing to {self.path}; wait, or choose another folder.") from None
        except OSError as error:
            raise HistolexError(
                f"{error.filename or self.path} cannot be changed ({error.strerror or error}); "
                "close it, or choose another folder."
            ) from error

    def begin(self, names: Collection[str]) -> None:
        """Withdraw the summaries, and keep other images' outputs aside until a run asks for them again."""
        (self.path / _RECORDS / _HAS_ALL_TABLES).touch()
        for name in SUMMARIES:
            with suppress(FileNotFoundError):
                (self.path / name).replace(self.draft(name))
        for draft in (self.path / _CURRENT).glob(".*.part"):  # of a run that was killed
            draft.unlink()
        for file, name in self._outputs().items():
            home = self.path / (_CURRENT if name in names else _EARLIER)
            home.mkdir(exist_ok=True)
            file.replace(home / file.name)

    def draft(self, name: str) -> Path:
        """Where a summary is written: over the withdrawn one, whose permissions it takes."""
        return self.path / _RECORDS / f"{name}.draft"

    def publish(self) -> None:
        for name in reversed(SUMMARIES):
            self.draft(name).replace(self.path / name)

    def finished(self, task: Task) -> Result | None:
        """The result of an earlier run of the same task, if its outputs are still whole."""
        try:
            record = _Record.model_validate_json(self._record(task.name).read_bytes())
            sizes = [file.stat().st_size for file in self._files(task.name)]
        except OSError, ValidationError:
            return None
        return record.result if (record.key, record.sizes) == (task.key, sizes) else None

    def stored(self, task: Task) -> bytes | None:
        """What an earlier run of the same model made of the same image."""
        with suppress(OSError):
            return self._map(task.name, task.map_key).read_bytes()
        return None

    def objects(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(**json.loads(self._files(name)[-1].read_bytes()))

    def forget(self, names: Collection[str], tasks: Collection[Task]) -> None:
        """Remove these images' results, and their classifications that `tasks` show to be out of date."""
        usable, known = {self._map(task.name, task.map_key) for task in tasks}, {task.name for task in tasks}
        maps = [file for file in (self.path / _RECORDS).glob("*.map") if file.stem.rpartition(".")[0] in known]
        for file in [*(file for name in names for file in (self._record(name), *self._files(name))), *maps]:
            if file not in usable:
                file.unlink(missing_ok=True)

    def keep(self, task: Task, outcome: Outputs | Failure) -> None:
        """Write the outputs and then, since it vouches for them, their record."""
        files = {self._map(task.name, task.map_key): outcome.stored} if outcome.stored else {}
        if isinstance(outcome, Outputs):
            contents = [outcome.overlay, outcome.geojson, outcome.objects]
            record = _Record(key=task.key, sizes=list(map(len, contents)), result=outcome.result)
            files |= zip(self._files(task.name), contents, strict=True)
            files[self._record(task.name)] = record.model_dump_json().encode()
        for path, content in files.items():
            with atomic_write(path) as file:
                file.write(content)

    def _files(self, name: str) -> list[Path]:
        return [*(self.path / file for file in output_files(name)), self.path / _RECORDS / f"{name}.objects"]

    def _map(self, name: str, key: str) -> Path:
        return self.path / _RECORDS / f"{name}.{key[:24]}.map"

    def _record(self, name: str) -> Path:
        return self.path / _RECORDS / f"{name}.json"

    def _outputs(self) -> dict[Path, str]:
        """Every image's files, each with its output name."""
        files = [file for folder in (_EARLIER, _CURRENT) for file in (self.path / folder).glob("*")]
        return {file: found[1] for file in files if (found := _OUTPUT.fullmatch(file.name))}
