"""An audit as a project keeps it: one file, which says what picture it is of."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..base.errors import HistolexError
from ..base.files import parse_json, read_file
from ..base.names import file_stem
from ..study import Image
from ..study.formats.scans import split_scan
from ..study.project.records import ImageEntry, ImageSource

if TYPE_CHECKING:
    from ..tissue import Audit

AUDIT_FOLDER, AUDIT_SUFFIX = "audits", ".audit.json"
_MOST_BYTES = 4 << 20


class Picture(NamedTuple):
    """What tells an image from others after a project is opened again."""

    name: str
    checksum: str | None
    scan: str
    #: Its pixels are an array, of which the project may keep a copy under its name.
    in_memory: bool

    @classmethod
    def of(cls, source: ImageSource) -> Picture:
        scan = str(split_scan(source.path)[1] or "") if source.path else ""
        return cls(source.name, source.checksum, scan, not isinstance(source.data, Image))

    def find(self, entries: Sequence[ImageEntry]) -> ImageEntry | None:
        """Its copy or else its file, by the same name if there are several."""
        stems = {file_stem(self.name), file_stem(Path(self.name).stem)} if self.in_memory else set()
        copies = [each for each in entries if _copy_stem(each.source) in stems]
        files = [each for each in entries if self.checksum and Picture.of(each.source)[1:3] == self[1:3]]
        return min(copies or files, key=lambda each: each.source.name != self.name, default=None)


def _copy_stem(source: ImageSource) -> str | None:
    if source.path is None:
        return source.name
    return source.path.stem if source.path.match("images/*.tif") else None


@dataclass(frozen=True, eq=False)
class AuditFile:
    name: str  # within the project
    picture: Picture
    audit: Audit

    @cached_property
    def content(self) -> bytes:
        return json.dumps({"image": self.picture._asdict(), "audit": self.audit.to_record()}).encode()


def read_audits(folder: Path) -> tuple[list[AuditFile], list[str]]:
    """A project's audits, and what is wrong with each file that cannot be read. Such a file is left as it is."""
    files, problems = [], []
    for path in sorted((folder / AUDIT_FOLDER).glob(f"[!.]*{AUDIT_SUFFIX}")):
        from ..tissue import Audit

        try:
            record = parse_json(read_file(path, "audit", _MOST_BYTES))
            picture, audit = Picture(**record["image"]), Audit.from_record(record["audit"])
            files.append(AuditFile(f"{AUDIT_FOLDER}/{path.name}", picture._replace(name=str(picture.name)), audit))
        except HistolexError, ValueError, TypeError, KeyError:
            problems.append(f"The audit {path.name} is damaged or from a later version, and is not used.")
    return files, problems
