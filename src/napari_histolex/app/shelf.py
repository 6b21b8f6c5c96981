"""Adding image files to the workspace, and finding them again."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from ..base.errors import HistolexError
from ..base.words import counted
from ..progress import Progress
from ..study.annotation import Annotation
from ..study.formats.image_files import each_scan
from ..study.project.images import find_moved, images_under
from ..study.project.records import ImageEntry, ImageSource
from .scheduler import Jobs
from .workspace import Workspace

_MOST_NAMED = 3

type _Opened = tuple[dict[Path, ImageSource], list[str]]


class Shelf:
    def __init__(self, workspace: Workspace, jobs: Jobs) -> None:
        self._workspace, self._jobs = workspace, jobs

    def add_files(self, paths: list[Path]) -> None:
        self._add(lambda: dict.fromkeys(paths))

    def add_folder(self, folder: Path, *, by_class: bool = False) -> None:
        """Add every image under `folder`. With `by_class`, each is labelled for the subfolder that it is in."""

        def find() -> dict[Path, str | None]:
            parts = {path: path.relative_to(folder).parts for path in images_under(folder)}
            return {path: names[0] if by_class and len(names) > 1 else None for path, names in parts.items()}

        self._add(find)

    def _add(self, find: Callable[[], Mapping[Path, str | None]]) -> None:
        workspace = self._workspace

        def work(progress: Progress) -> tuple[list[ImageEntry], list[str]]:
            labels = {scan.resolve(): label for path, label in find().items() for scan in each_scan(path)}
            if not labels:
                raise HistolexError("There are no images there; choose PNG, JPEG, TIFF or slide files.")
            sources, problems = _open_all(labels, progress)
            return [
                ImageEntry(each, Annotation(each.shape), label=labels[at]) for at, each in sources.items()
            ], problems

        def add(found: tuple[list[ImageEntry], list[str]]) -> None:
            listed = {entry.source.path: entry for entry in workspace.images}
            known = [listed[entry.source.path] for entry in found[0] if entry.source.path in listed]
            workspace.admit(joining := workspace.visitors.intersection(known))
            workspace.add_entries(new := [entry for entry in found[0] if entry.source.path not in listed])
            if new and workspace.current is None:
                workspace.show(new[0])
            self._report(f"Added {counted(len(new) + len(joining), 'image')}.", found[1])

        self._jobs.add("Adding images", work, add)

    def show_file(self, path: Path, microns_per_pixel: float | None, then: Callable[[], object] = lambda: None) -> None:
        """Show the image in this file. If the project does not have it, it is only visiting."""
        workspace = self._workspace

        def show(source: ImageSource) -> None:
            listed = (entry for entry in workspace.images if entry.source.path == source.path)
            workspace.show(next(listed, None) or workspace.add_image(source, visiting=True))
            then()

        self._jobs.add("Opening the image", lambda _: ImageSource.read(path.resolve(), microns_per_pixel), show)

    def relink(self, entry: ImageEntry, path: Path) -> None:
        """Give a missing image this file, and look beside it for the others."""
        workspace = self._workspace
        missing = {each: each.source.path for each in workspace.images if each.source.missing and each.source.path}

        def work(progress: Progress) -> tuple[dict[ImageEntry, Path], _Opened]:
            moved = find_moved(missing.values(), path.parent)
            new = {each: moved[old] for each, old in missing.items() if old in moved} | {entry: path}
            new = {each: file.resolve() for each, file in new.items() if each is entry or file != path}
            return new, _open_all(new.values(), progress)

        def link(found: tuple[dict[ImageEntry, Path], _Opened]) -> None:
            paths, (sources, problems) = found
            workspace.offer_sources({each: sources[file] for each, file in paths.items() if file in sources})
            if entry in workspace.images and not entry.source.missing:
                workspace.show(entry)
            self._report(f"Found {counted(sum(not each.source.missing for each in missing), 'image')}.", problems)

        self._jobs.add("Looking for the images", work, link)

    def _report(self, done: str, problems: list[str]) -> None:
        left_out = f" Left out {counted(len(problems), 'file')}. {' '.join(problems[:_MOST_NAMED])}" if problems else ""
        self._jobs.report(done + left_out, failed=bool(problems))


def _open_all(files: Iterable[Path], progress: Progress) -> _Opened:
    paths, sources, problems = list(files), {}, []
    for done, path in enumerate(paths):
        progress.update(done / len(paths))
        try:
            sources[path] = ImageSource.read(path)
        except HistolexError as error:
            problems.append(str(error))
    return sources, problems
