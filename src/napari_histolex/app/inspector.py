"""Asks why a patch has its class: which labelled patches are like it, and which atoms respond to it."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely
from psygnal import Signal

from ..progress import Progress
from ..study.project.records import ImageEntry
from .overlay_view import OverlayView, ResponseMap
from .results import Results
from .scheduler import Jobs
from .thumbnails import place_picture
from .training import Training
from .workspace import Workspace

if TYPE_CHECKING:
    from ..tissue import PooledExplanation, ResidualExplanation, TissueModel


class Atom(NamedTuple):
    name: str
    picture: np.ndarray


@dataclass(frozen=True, eq=False)
class Patch:
    entry: ImageEntry
    geometry: shapely.Polygon
    class_name: str
    picture: np.ndarray


@dataclass(frozen=True, eq=False)
class Finding:
    """Why a patch has its class. On glass there is no explanation. The `similar` labelled patches come later."""

    patch: Patch
    classes: list[str]
    atoms: list[Atom]
    explanation: PooledExplanation | ResidualExplanation | None
    similar: list[Patch] = field(default_factory=list)


def atoms_of(model: TissueModel) -> list[Atom]:
    return [
        Atom(f"{name} {number}", picture)
        for name, pictures in model.atom_images().items()
        for number, picture in enumerate(pictures, 1)
    ]


class Inspector:
    """A finding outlasts the image's turn on the canvas, since its similar patches lie on others."""

    #: `finding` is new.
    changed = Signal()

    def __init__(
        self, workspace: Workspace, results: Results, training: Training, view: OverlayView, jobs: Jobs
    ) -> None:
        self._workspace, self._results, self._training, self._view = workspace, results, training, view
        self.jobs = jobs
        self.finding: Finding | None = None
        #: Whether a click on the image asks for an explanation.
        self.listening = False
        workspace.dropped.connect(self._forget)
        results.model_changed.connect(self._explain_again)

    def explain(self, row: float, column: float) -> None:
        """Explain the patch at a pixel of the current image."""
        entry, prediction = self._workspace.current, self._results.prediction
        if entry and prediction:
            side = prediction.cell_size
            top, left = row - row % side, column - column % side
            self._view.mark(square := shapely.box(left, top, left + side, top + side))
            self._explain(entry, square)

    def _explain(self, entry: ImageEntry, square: shapely.Polygon) -> None:
        if (trained := self._results.trained) is None:
            return
        source, model, snapshot, store = entry.source, trained.model, self._workspace.snapshot(), self._training.store
        labelled = [each for each in snapshot.images if each.teaches and not each.source.missing]
        left, top = square.bounds[:2]
        row, column = top + 1e-6, left + 1e-6  # the last cell's centre may overhang the image

        def work(progress: Progress) -> Finding:
            from ..tissue import explain, similar_patches

            image, study = source.open(), replace(snapshot, images=labelled).study()
            why, reach = explain(model, image, row, column), model.layout.cell * model.step_for(image) / 2
            patch = Patch(entry, square, why.winner if why else "", place_picture(image, square.centroid.buffer(reach)))
            finding = Finding(patch, model.classes, atoms_of(model), why)
            if why is None:
                return finding
            self.jobs.deliver(progress, self._set_finding, finding)
            similar = []
            for each in similar_patches(model, image, row, column, study, store=store, progress=progress):
                picture = place_picture(study.examples[each.example].image, each.geometry)
                similar.append(Patch(labelled[each.example].entry, each.geometry, each.class_name, picture))
            return replace(finding, similar=similar)

        self.jobs.start("Looking for similar patches", work, self._set_finding)

    def show_response(self, atom: int) -> None:
        entry, trained = self._workspace.current, self._results.trained
        if entry is None or trained is None:
            return
        source, model = entry.source, trained.model

        def work(progress: Progress) -> ResponseMap:
            from ..tissue import atom_response

            grid, cell_size = atom_response(model, source.open(), atom, progress)
            return ResponseMap(f"Response of {atoms_of(model)[atom].name}", grid / (grid.max() or 1), cell_size)

        def use(response: ResponseMap) -> None:
            if entry is self._workspace.current:
                self._view.show_map(response)

        self.jobs.add("Finding where the atom responds", work, use)

    def _set_finding(self, finding: Finding | None) -> None:
        self.finding = finding
        self.changed.emit()

    def _forget(self) -> None:
        self.jobs.drop()
        if self.finding:
            self._set_finding(None)

    def _explain_again(self) -> None:
        if self.finding and self.listening and self._results.trained:
            self._explain(self.finding.patch.entry, self.finding.patch.geometry)
        else:
            self._forget()
