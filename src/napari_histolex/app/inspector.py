"""Asks the model why a patch has its class, and where an atom responds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely
from psygnal import Signal

from ..progress import Progress
from .overlay_view import OverlayView, ResponseMap
from .results import Results
from .scheduler import Jobs
from .workspace import Workspace

if TYPE_CHECKING:
    from ..tissue import PooledExplanation, ResidualExplanation, TissueModel


class Atom(NamedTuple):
    name: str
    picture: np.ndarray


@dataclass(frozen=True, eq=False)
class Finding:
    """Why a pixel has its class. On glass there is no explanation."""

    pixel: tuple[float, float]
    classes: list[str]
    atoms: list[Atom]
    explanation: PooledExplanation | ResidualExplanation | None


def atoms_of(model: TissueModel) -> list[Atom]:
    return [
        Atom(f"{name} {number}", picture)
        for name, pictures in model.atom_images().items()
        for number, picture in enumerate(pictures, 1)
    ]


class Inspector:
    #: `finding` is new.
    changed = Signal()

    def __init__(self, workspace: Workspace, results: Results, view: OverlayView, jobs: Jobs) -> None:
        self._workspace, self._results, self._view, self.jobs = workspace, results, view, jobs
        self.finding: Finding | None = None
        #: Whether a click on the image asks for an explanation.
        self.listening = False
        workspace.current_changed.connect(self._forget)
        results.model_changed.connect(self._explain_again)

    def explain(self, row: float, column: float) -> None:
        entry, trained = self._workspace.current, self._results.trained
        if entry is None or trained is None or (prediction := self._results.prediction) is None:
            return
        source, model, side = entry.source, trained.model, prediction.cell_size

        def work(_: Progress) -> Finding:
            from ..tissue import explain

            return Finding((row, column), model.classes, atoms_of(model), explain(model, source.open(), row, column))

        top, left = row - row % side, column - column % side
        self._view.mark(shapely.box(left, top, left + side, top + side))
        self.jobs.start("Explaining", work, self._set_finding)

    def show_response(self, atom: int) -> None:
        entry, trained = self._workspace.current, self._results.trained
        if entry is None or trained is None:
            return
        source, model = entry.source, trained.model

        def work(progress: Progress) -> ResponseMap:
            from ..tissue import atom_response

            grid, cell_size = atom_response(model, source.open(), atom, progress)
            return ResponseMap(f"Response of {atoms_of(model)[atom].name}", grid / (grid.max() or 1), cell_size)

        self.jobs.start("Finding where the atom responds", work, self._view.show_map)

    def _set_finding(self, finding: Finding | None) -> None:
        self.finding = finding
        self.changed.emit()

    def _forget(self) -> None:
        self.jobs.drop()
        if self.finding:
            self._set_finding(None)

    def _explain_again(self) -> None:
        finding = self.finding
        self._forget()
        if finding and self.listening:
            self.explain(*finding.pixel)
