"""The buttons that import and export."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from napari.components import ViewerModel
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QFileDialog, QHBoxLayout, QMenu, QWidget

from ...app.exchange import Exchange, Export, current_entry
from ...base.errors import HistolexError
from ...study.formats.region_files import REGION_SUFFIXES
from ..common.parts import button, file_filter
from ..viewer.session import ViewerSession

_REGION_FILTER = file_filter("Regions", REGION_SUFFIXES)
_FORMATS = {".geojson": "GeoJSON for QuPath", ".tif": "label TIFF", ".csv": "CSV table", ".png": "picture with legend"}
_SUBJECTS: dict[str, Callable[[Exchange], Export]] = {"Regions": Exchange.regions, "Overlay": Exchange.overlay}


class ExchangeButtons(QWidget):
    """One row. What became of an import or export shows in the dock's job bars."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._session = ViewerSession.of(viewer)
        tip = "Add regions from QuPath (GeoJSON), ASAP or ImageScope (XML) to this image."
        self.import_button = button("Import regions", tip, partial(self._explained, self._import))
        self.export_button = button("Export", "Save this image's regions or overlay for other programs.", self._offer)
        self.menu = QMenu(self)
        for subject in _SUBJECTS:
            self.menu.addSeparator()
            for suffix, name in _FORMATS.items():
                action = self.menu.addAction(f"{subject} as {name}…")
                assert action is not None
                action.setData((subject, suffix))
        self.menu.triggered.connect(self._on_chosen)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.import_button)
        layout.addWidget(self.export_button)

    def _offer(self) -> None:
        self.menu.popup(self.export_button.mapToGlobal(self.export_button.rect().bottomLeft()))

    def _on_chosen(self, action: QAction) -> None:
        self._explained(self._export, *action.data())

    def _explained(self, action: Callable[..., None], *arguments: str) -> None:
        try:
            action(*arguments)
        except HistolexError as error:
            self._session.files.fail(error)

    def _import(self) -> None:
        entry = current_entry(self._session.workspace)
        folder = str(entry.source.path.parent) if entry.source.path else ""
        if path := QFileDialog.getOpenFileName(self, "Import regions", folder, _REGION_FILTER)[0]:
            self._session.exchange.import_regions(Path(path))

    def _export(self, subject: str, suffix: str) -> None:
        exchange = self._session.exchange
        export, entry = _SUBJECTS[subject](exchange), current_entry(self._session.workspace)
        beside = entry.source.path or Path(entry.source.name)
        suggested = str(beside.parent / f"{beside.stem}_{subject.lower()}{suffix}")
        if chosen := QFileDialog.getSaveFileName(self, "Export", suggested, f"{_FORMATS[suffix]} (*{suffix})")[0]:
            path = Path(chosen if chosen.lower().endswith((suffix, ".tiff", ".json")) else chosen + suffix)
            exchange.export(export, path)
