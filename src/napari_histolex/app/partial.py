"""Classifying a large image piece by piece, the view first. It knows neither Qt nor napari."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..base.errors import HistolexError
from ..progress import Progress
from ..study import Image, Region, Window, rasterize
from ..study.classes import is_ignore
from ..tissue import FeatureStore, Prediction, TissueModel
from ..tissue.prediction import FIELD
from .scope import Scope

_FIRST_SIDE = 1024  # the most working pixels along the piece that is shown first
_MOST_DONE_TWICE = 0.1  # a view up to this share of the image is finished before the image is begun


@dataclass(frozen=True, eq=False)
class PartialPrediction(Prediction):
    """Some of an image's cells. It gives the image no label."""

    is_partial = True

    @property
    def label(self) -> None:
        return None

    @cached_property
    def _areas(self) -> pd.DataFrame:
        return super().areas()

    def areas(self) -> pd.DataFrame:
        return self._areas


class _Collage:
    """The pieces so far on one grid. Only rows that change are worked on, since a slide has millions of cells."""

    def __init__(self, like: Prediction, regions: Sequence[Region], within: list[str]) -> None:
        self._like, self._regions, self._within = like, regions, within
        shape = like.probabilities.shape
        self._probabilities = np.zeros(shape, np.float32)
        self._appearance = None if like.appearance is None else np.zeros_like(like.appearance)
        self._derived: dict[str, np.ndarray] = {
            "labels": np.zeros(shape[:2], np.uint8),
            "confidence": np.zeros(shape[:2], np.float32),
        }
        self._map = like.map.blank()
        self._growing: np.ndarray | None = None
        self._row_sums = np.zeros(shape[0], np.float32)

    def add(self, piece: Prediction) -> None:
        before = self._row_sums if piece.probabilities is self._growing else 0
        self._growing, self._row_sums = piece.probabilities, piece.probabilities.sum(axis=(1, 2))
        if not len(changed := np.flatnonzero(self._row_sums != before)):
            return
        rows, side = slice(changed[0], changed[-1] + 1), piece.cell_size
        new = piece.probabilities[rows]
        wanted = np.asarray(new.any(axis=2))
        if self._within:
            wanted &= rasterize(self._regions, self._within, wanted.shape, origin=(rows.start * side, 0), step=side) > 0
        np.copyto(self._probabilities[rows], new, where=wanted[..., None])
        if self._appearance is not None and piece.appearance is not None:
            fields = Window(rows.start, 0, rows.stop, 0).in_cells(FIELD * piece.subdivision).slices[0]
            np.copyto(self._appearance[fields], piece.appearance[fields], where=piece.appearance[fields] != 0)
        self._add_map(piece, rows)
        band = replace(self._like, probabilities=self._probabilities[rows])
        for name, values in self._derived.items():
            values[rows] = getattr(band, name)

    def _add_map(self, piece: Prediction, rows: slice) -> None:
        """Empty space is left out here. The rest of the clean-up needs the whole map, so it waits for that."""
        kept, step = np.array([False, *piece.keeps_space]), self._map.step
        top, bottom = (edge * piece.cell_size / step for edge in (rows.start, rows.stop))
        for tile in (tile for tile in piece.map.tiles() if tile.bottom > top and tile.top < bottom):
            labels = piece.map.read(tile)
            if piece.clear and not kept[1:].all():
                labels *= kept[labels] | (piece.clear.read(tile) == 0)
            if self._within:
                corner = (tile.top * step, tile.left * step)
                labels *= rasterize(self._regions, self._within, tile.shape, origin=corner, step=step) > 0
            self._map.write(tile, np.where(labels > 0, labels, self._map.read(tile)))

    def so_far(self) -> PartialPrediction:
        values = {each.name: getattr(self._like, each.name) for each in fields(Prediction)}
        values.update(probabilities=self._probabilities, novelty=None, appearance=self._appearance)
        values.update(fine=self._map.copy(), clear=None)
        values.update(measuring=self._like.measuring.changed(smallest_object=0, largest_hole=0))
        shown = PartialPrediction(**values)
        vars(shown).update(self._derived)
        shown.areas()  # here, and not on the interface thread
        return shown


def classify_in_pieces(
    model: TissueModel,
    image: Image,
    regions: Sequence[Region],
    *,
    scope: Scope,
    view: Window,
    earlier: Prediction | None,
    store: FeatureStore,
    progress: Progress,
    on_part: Callable[[Prediction], object],
) -> Prediction:
    """Classify the middle of the view and then the rest of `scope`, adding to an `earlier` partial result."""
    drawn = [region for region in regions if not is_ignore(region.class_name)]
    within = list({region.class_name for region in drawn}) if scope is Scope.REGIONS else []
    if scope is Scope.REGIONS and not drawn:
        raise HistolexError("This image has no regions; draw some, or choose to classify the view or the whole image.")
    first, whole = _middle(view, round(_FIRST_SIDE * model.step_for(image))), Window.whole(image.shape)
    wide_view = [view] if view != first else []
    rest = {
        Scope.WHOLE: [*wide_view, whole] if view.area < _MOST_DONE_TWICE * whole.area else [whole],
        Scope.VIEW: wide_view,
        Scope.REGIONS: _bounds(drawn),
    }[scope]

    # Only this piece is classified again and again. A whole slide would push all else out of the store.
    piece = model.predict(image, within=first, store=store, progress=progress.part(0, 0.02, "Classifying the view"))
    collage = _Collage(piece, regions, within)
    if earlier:
        collage.add(earlier)

    def show(part: Prediction) -> None:
        progress.check()
        collage.add(part.without(regions))
        on_part(collage.so_far())

    show(piece)
    shares = np.cumsum([0, *(window.area for window in rest)]) / max(sum(window.area for window in rest), 1)
    for window, start, stop in zip(rest, shares, shares[1:], strict=False):
        piece = model.predict(image, within=window, progress=progress.part(0.02, 1).part(start, stop), on_part=show)
    return piece.without(regions) if not within and [first, *rest][-1] == whole else collage.so_far()


def _middle(window: Window, side: int) -> Window:
    row, column = (window.top + window.bottom) // 2, (window.left + window.right) // 2
    return Window(row, column, row, column).grown(side // 2).overlap(window)


def _bounds(regions: Iterable[Region]) -> list[Window]:
    boxes = (region.geometry.bounds for region in regions)
    return [Window(top, left, bottom, right).in_cells(1) for left, top, right, bottom in boxes]
