"""A folder for a report and its tables. An export replaces the last one of its kind there, and nothing else."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..base.errors import HistolexError
from ..base.files import atomic_write, check_output_folder

REPORT = "report.html"


@dataclass(frozen=True)
class ExportFolder:
    """The report lists the files that came with it, so that the next export can tell them from the user's own."""

    path: Path
    kind: Literal["selection", "prediction", "validation"]

    def check(self, names: Iterable[str], is_input: Callable[[Path], bool] = lambda _: False) -> None:
        """Refuse the folder if writing a report and these files would cost an input or a file of the user's."""
        earlier = self._earlier()
        replaced = {REPORT, *names, *earlier}
        files = sorted(file for file in self.path.glob("*") if file.name.lower() in replaced)
        check_output_folder(self.path, files, is_input, lambda file: file.name in earlier)

    def write(self, report: str, writers: Mapping[str, Callable[[Path], object]]) -> Path:
        """Replace the earlier export with the report, and what each writer saves under its name."""
        try:
            for name in self._earlier():
                if name in writers:  # emptied, so that it keeps its permissions and is never stale
                    with atomic_write(self.path / name):
                        pass
                elif name != REPORT:
                    (self.path / name).unlink(missing_ok=True)
        except OSError as error:
            raise HistolexError(f"{error.filename} cannot be replaced; close it, or choose another folder.") from error
        with atomic_write(self.path / REPORT) as file:
            file.write(f"{report}\n<!-- histolex {self.kind}: {' '.join(writers)} -->\n".encode())
        for name, write in writers.items():
            write(self.path / name)
        return self.path / REPORT

    def _earlier(self) -> list[str]:
        """Its files, which are known while its report is there."""
        report = self.path / REPORT
        text = report.read_bytes() if report.is_file() else b""
        listed = re.search(rf"<!-- histolex {self.kind}: ([\w. ]*) -->".encode(), text)
        return [*listed[1].decode().split(), REPORT] if listed else []
