"""Taking region files into the workspace, and its regions and predictions out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import shapely

from ..base.errors import HistolexError
from ..base.names import name_key
from ..progress import Progress
from ..study import Region, TissueClass, read_regions
from ..study.annotation import Annotation
from ..study.classes import MAX_CLASSES
from .entries import ImageEntry
from .jobs import Jobs
from .scope import is_partial
from .workspace import Workspace

#: Writes a snapshot to a file, on any thread.
Export = Callable[[Path, Progress], None]


@dataclass(frozen=True)
class Imported:
    """A file's regions, cut to an image and to each other, and what to tell the user of them."""

    regions: list[Region]
    classes: list[TissueClass]
    notice: str
    misplaced: bool


def current_entry(workspace: Workspace) -> ImageEntry:
    if workspace.current is None:
        raise HistolexError("No image is open; open the image that the regions belong to first.")
    return workspace.current


def _read_for_image(path: Path, shape: tuple[int, int]) -> Imported:
    """The slow part of an import, for any thread."""
    found = read_regions(path)
    frame, shapes = shapely.box(0, 0, shape[1], shape[0]), [region.geometry for region in found]
    inside = shapely.intersects(frame, shapes) & ~shapely.touches(frame, shapes)
    outside, cut = int((~inside).sum()), int((inside & ~shapely.covers(frame, shapes)).sum())
    kept = [region for region, keep in zip(found, inside, strict=True) if keep]
    names = {region.class_name for region in kept}

    notice = f"Imported {_counted(len(kept), 'region')} of {_counted(len(names), 'class')} from {path.name}."
    if found.skipped:
        notice += f" Skipped {', '.join(_counted(count, kind) for kind, count in found.skipped.items())}."
    if cut:
        notice += f" Cut {_counted(cut, 'region')} at the image's edge."
    if outside:
        notice += (
            f" Left out {_counted(outside, 'region')} outside the image ({shape[1]:,} by {shape[0]:,} pixels);"
            " check that the file was drawn on this image at full resolution."
        )
    classes = [item for item in found.classes if item.name in names]
    return Imported(Annotation(shape, kept).regions(), classes, notice, bool(outside))


def _take_in(workspace: Workspace, entry: ImageEntry, imported: Imported) -> None:
    """Paint the regions over those of `entry`, as one step of undo."""
    if entry not in workspace.images:
        raise HistolexError(f"{entry.source.name} was closed during the import; open it and import again.")
    if len({name_key(item.name) for item in [*workspace.classes, *imported.classes]}) > MAX_CLASSES:
        raise HistolexError(f"The file would make over {MAX_CLASSES} classes; merge or delete some first.")
    # ASAP gives every group the same green. A class whose colour is taken gets a free one as it is painted.
    by_color: dict[str, TissueClass] = {}
    for item in imported.classes:
        if item.color not in workspace.colors.values():
            by_color.setdefault(item.color, item)
    workspace.adopt_classes(by_color.values())
    workspace.paint_regions(entry, imported.regions)


class Importer:
    """Reads region files off the interface thread, each onto the image that was current when it was given."""

    def __init__(self, workspace: Workspace, jobs: Jobs) -> None:
        self._workspace, self.jobs = workspace, jobs
        self._waiting: list[tuple[Path, ImageEntry]] = []
        workspace.current_changed.connect(self._drop_notice)

    def add(self, path: Path) -> None:
        """Several files can be dropped at once, so one that comes during an import joins it."""
        waiting = self._waiting = [*(self._waiting if self.jobs.busy else []), (path, current_entry(self._workspace))]

        def work(progress: Progress) -> list[Imported | HistolexError]:
            found: list[Imported | HistolexError] = []
            for done, (file, entry) in enumerate(waiting):
                progress.update(done / len(waiting))
                try:
                    found.append(_read_for_image(file, entry.source.shape))
                except HistolexError as error:
                    found.append(error)
            return found

        def use(found: list[Imported | HistolexError]) -> None:
            outcomes = [self._take(entry, each) for (_, entry), each in zip(waiting, found, strict=True)]
            notices, troubles = zip(*outcomes, strict=True)
            self.jobs.report(" ".join(notices), failed=any(troubles))

        self.jobs.start("Importing", work, use)

    def _drop_notice(self) -> None:
        if not self.jobs.busy:
            self.jobs.drop()

    def _take(self, entry: ImageEntry, found: Imported | HistolexError) -> tuple[str, bool]:
        """What to tell the user, and whether it is a warning."""
        if isinstance(found, HistolexError):
            return str(found), True
        try:
            _take_in(self._workspace, entry, found)
        except HistolexError as error:
            return str(error), True
        return found.notice, found.misplaced


def regions_export(workspace: Workspace) -> Export:
    entry = current_entry(workspace)
    source, regions, classes = entry.source, entry.annotation.regions(), list(workspace.classes)

    def export(path: Path, progress: Progress) -> None:
        from ..reports.exchange import export_regions

        export_regions(path, regions, classes, source.open(), progress=progress)

    return export


def prediction_export(workspace: Workspace) -> Export:
    if (shown := workspace.prediction) is None:
        raise HistolexError("This image has no overlay yet; train or load a model first.")
    if is_partial(shown):
        raise HistolexError("This overlay is partial; classify the whole image in Review overlay first.")
    source = current_entry(workspace).source
    microns = source.microns_per_pixel or shown.microns_per_pixel
    prediction = replace(shown, colors=workspace.colors_of(shown), microns_per_pixel=microns)

    def export(path: Path, progress: Progress) -> None:
        from ..reports.exchange import export_prediction

        export_prediction(path, prediction, source.open(), progress=progress)

    return export


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
