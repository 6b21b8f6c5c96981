"""The button that saves the current image's regions, its overlay or a figure of the view."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog, QMenu

from ...app.exchange import Export, current_entry
from ...base.errors import HistolexError
from ...progress import Progress
from ..common.parts import add_action, menu_button
from ..viewer.canvas import OUTLINES, OVERLAY, REGIONS
from ..viewer.session import ViewerSession
from .step import Page

_FORMATS = {".geojson": "GeoJSON for QuPath", ".tif": "label TIFF", ".csv": "CSV table", ".png": "picture with legend"}
_FIGURE_FORMATS = {".png": "PNG", ".svg": "SVG", ".pdf": "PDF"}
_OTHER_ENDINGS = {".geojson": ".json", ".tif": ".tiff", ".ome.tif": ".ome.tiff"}


class ExportButton(Page):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        tip = "Save a figure of this view, or this image's regions, overlay or probabilities for other programs."
        self.button = menu_button("Export", tip, self._fill)
        self.add(self.button)

    def _fill(self, menu: QMenu) -> None:
        exchange = self.session.exchange
        for title, subject, make, formats in [
            ("Figure of this view", "figure", self._figure, _FIGURE_FORMATS),
            ("Regions", "regions", exchange.regions, _FORMATS),
            ("Overlay", "overlay", exchange.overlay, _FORMATS),
            ("Class probabilities", "probabilities", exchange.overlay, {".ome.tif": "OME-TIFF"}),
        ]:
            menu.addSeparator()
            for suffix, name in formats.items():
                export = partial(self._export, subject, make, suffix, name)
                add_action(menu, f"{title} as {name}…", partial(self.session.attempt, export))

    def _export(self, subject: str, make: Callable[[], Export], suffix: str, name: str) -> None:
        export, source = make(), current_entry(self.workspace).source
        beside = source.path or Path(source.name)
        suggested = str(beside.parent / f"{beside.stem}_{subject}{suffix}")
        if chosen := QFileDialog.getSaveFileName(self, "Export", suggested, f"{name} (*{suffix})")[0]:
            has_ending = chosen.lower().endswith((suffix, _OTHER_ENDINGS.get(suffix, suffix)))
            self.session.exchange.export(export, Path(chosen if has_ending else chosen + suffix))

    def _figure(self) -> Export:
        """It has the overlay and the regions only if they are shown."""
        session, workspace, results = self.session, self.workspace, self.results
        entry, canvas = current_entry(workspace), session.canvas
        prediction = results.prediction if canvas.overlay_visible or canvas.is_visible(OUTLINES) else None
        if prediction and (results.lags_measuring or not results.is_overlaid(entry)):
            raise HistolexError("This overlay is out of date; wait for the new one, or classify the image again.")
        prediction = prediction and replace(prediction, colors=workspace.colors_of(prediction))
        has_regions = canvas.is_visible(REGIONS)
        source = entry.source
        options: dict[str, Any] = {
            "window": session.images.view_of(entry),
            "regions": entry.annotation.regions() if has_regions else (),
            "analysis_regions": session.analysis.regions if has_regions else (),
            "classes": list(workspace.classes),
            "opacity": canvas.layers[OVERLAY].opacity if canvas.is_visible(OVERLAY) else 0,
        }

        def export(path: Path, progress: Progress) -> None:
            from ...reports.view_figure import export_figure

            export_figure(path, source.open(), prediction, progress=progress, **options)

        return export
