"""Taking region files into the workspace, and its regions and predictions out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import shapely

from ..base.errors import HistolexError
from ..base.names import name_key
from ..base.words import counted
from ..progress import Progress
from ..study import Image, Region, TissueClass, read_regions
from ..study.annotation import Annotation
from ..study.classes import MAX_CLASSES
from ..study.placement import misplacement
from ..study.project.records import ImageEntry
from .results import Results
from .scheduler import Jobs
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
    analysis: list[Region]


def current_entry(workspace: Workspace) -> ImageEntry:
    if workspace.current is None:
        raise HistolexError("No image is open; open the image that the regions belong to first.")
    return workspace.current


def _read_for_image(path: Path, image: Image) -> Imported:
    """The slow part of an import, for any thread."""
    found, shape = read_regions(path, image), image.shape[:2]
    frame, shapes = shapely.box(0, 0, shape[1], shape[0]), [region.geometry for region in found]
    inside = shapely.intersects(frame, shapes) & ~shapely.touches(frame, shapes)
    outside, cut = int((~inside).sum()), int((inside & ~shapely.covers(frame, shapes)).sum())
    kept = [region for region, keep in zip(found, inside, strict=True) if keep]
    names = {region.class_name for region in kept}

    notice = f"Imported {counted(len(kept), 'region')} of {counted(len(names), 'class')} from {path.name}."
    if found.skipped:
        notice += f" Skipped {', '.join(counted(count, kind) for kind, count in found.skipped.items())}."
    if cut:
        notice += f" Cut {counted(cut, 'region')} at the image's edge."
    if found.analysis:
        notice += f" Added {counted(len(found.analysis), 'analysis region')}, from which nothing is learned."
    if outside:
        notice += (
            f" Left out {counted(outside, 'region')} outside the image ({shape[1]:,} by {shape[0]:,} pixels);"
            " check that the file was drawn on this image at full resolution."
        )
    elif doubt := misplacement(found, image):
        notice += f" {doubt}"
    classes = [item for item in found.classes if item.name in names]
    return Imported(Annotation(shape, kept).regions(), classes, notice, bool(outside or doubt), found.analysis)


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
    entry.analysis.add(imported.analysis)
    workspace.note_analysis()


class Exchange:
    """Files are read and written in turn, each for the image that was current when it was given."""

    def __init__(self, workspace: Workspace, results: Results, jobs: Jobs) -> None:
        self._workspace, self._results, self.jobs = workspace, results, jobs

    def import_regions(self, path: Path) -> None:
        entry = current_entry(self._workspace)
        source = entry.source

        def use(imported: Imported) -> None:
            _take_in(self._workspace, entry, imported)
            self.jobs.report(imported.notice, failed=imported.misplaced)

        self.jobs.add("Importing", lambda _: _read_for_image(path, source.open()), use)

    def export(self, write: Export, path: Path) -> None:
        self.jobs.add("Exporting", lambda progress: write(path, progress), lambda _: self.jobs.report(f"Saved {path}"))

    def regions(self) -> Export:
        entry = current_entry(self._workspace)
        source, regions, classes = entry.source, entry.annotation.regions(), list(self._workspace.classes)

        def export(path: Path, progress: Progress) -> None:
            from ..reports.exchange import export_regions

            export_regions(path, regions, classes, source.open(), progress=progress)

        return export

    def overlay(self) -> Export:
        if (shown := self._results.prediction) is None:
            raise HistolexError("This image has no overlay yet; train or load a model first.")
        if is_partial(shown):
            raise HistolexError("This overlay is partial; classify the whole image in the Review step first.")
        entry = current_entry(self._workspace)
        if self._results.lags_measuring or not self._results.is_overlaid(entry):
            raise HistolexError("This overlay is out of date; wait for the new one, or classify the image again.")
        source, prediction = entry.source, replace(shown, colors=self._workspace.colors_of(shown))

        def export(path: Path, progress: Progress) -> None:
            from ..reports.exchange import export_prediction

            export_prediction(path, prediction, source.open(), progress=progress)

        return export
