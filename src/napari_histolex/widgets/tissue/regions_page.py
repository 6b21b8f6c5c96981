"""The page on which analysis regions are drawn, imported and made from the map."""

from functools import partial
from pathlib import Path

import pandas as pd
from qtpy.QtGui import QHideEvent, QShowEvent
from qtpy.QtWidgets import QFileDialog, QMenu

from ...app.exchange import current_entry
from ...app.tools import Move, Polygon
from ...study.formats.region_files import REGION_SUFFIXES
from ..common.frame_table import FrameTable, rounded
from ..common.parts import add_action, button, file_filter, menu_button, row, text_field
from ..viewer.session import ViewerSession
from .step import Page
from .tool_buttons import ToolButtons

_LEAST_TABLE_HEIGHT = 90


class RegionsPage(Page):
    """While it is in view, the tools and Undo act on analysis regions, until a class is chosen."""

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        analysis = self._analysis = session.analysis
        self.new_button = button("New", "Begin another region. Strokes add to the chosen one.", self._begin)
        self.name = text_field("Name, such as Tumour bed", "Renames the chosen region, or names the next one.")
        self.name.editingFinished.connect(self._rename)
        self.name.returnPressed.connect(session.canvas.take_keys)
        self.delete_button = button("Delete", "Delete the chosen region. Undo brings it back.", analysis.delete)
        self.tools = ToolButtons(session, outlining=True)
        self.undo_button = button("Undo", "Take back the last edit of these regions (Ctrl+Z).", analysis.undo)
        self.redo_button = button("Redo", "Make the edit again (Ctrl+Shift+Z).", analysis.redo)
        self.map_button = menu_button("From the map", "Outline pieces, TMA cores or a margin.", self._fill_made)
        self.more_button = menu_button("More", "Import, export or delete all.", self._fill_more)
        self.table = FrameTable(scrolls=True)
        self.table.setMinimumHeight(_LEAST_TABLE_HEIGHT)
        self.table.clicked.connect(self._choose)
        self.add_scrolling(
            row(self.new_button, self.name, self.delete_button, grows=self.name),
            self.tools,
            row(self.undo_button, self.redo_button, self.map_button, self.more_button),
            self.table,
            grows=self.table,
        )
        self.observe(self._refresh, analysis.changed, session.measurements.changed)

    def advice(self) -> str:
        toolbox, name = self.session.toolbox, self._analysis.name
        if not toolbox.outlining:
            return "The tools now paint labels. Press one of those below to outline a region again."
        if toolbox.tool is Move and name and self._analysis.chosen is None:
            return "This image has no region of that name. Take a tool, and outline it."
        if toolbox.tool is Move:
            return "A region says where to measure, and teaches nothing. Press New to outline one."
        if self._analysis.own.named(name):
            return "Strokes add to the yellow region, and the eraser takes away. Press New for another."
        return toolbox.tool.hint

    def showEvent(self, event: QShowEvent | None) -> None:
        if event and not event.spontaneous():
            self.session.toolbox.set_outlining(True)
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent | None) -> None:
        if event and not event.spontaneous():
            self.session.toolbox.set_outlining(False)
        super().hideEvent(event)

    def _refresh(self) -> None:
        analysis, own, found = self._analysis, self._analysis.own, self.session.measurements.found
        self.setEnabled(self.workspace.current is not None)
        if not self.name.isModified():
            self.name.setText(analysis.name)
        self.delete_button.setEnabled(own.named(analysis.name) is not None)
        self.undo_button.setEnabled(own.can_undo)
        self.redo_button.setEnabled(own.can_redo)
        self.map_button.setEnabled(self.results.prediction is not None)
        table = pd.DataFrame({"region": pd.Series([each.class_name for each in analysis.regions], dtype=object)})
        if found and self.session.measurements.is_current:
            table = table.join(found.regions.set_index("region"), on="region")
        self.table.show_frame(rounded(table.dropna(axis="columns", how="all") if len(table) else table[["region"]]))
        self.table.select_rows([analysis.regions.index(chosen)] if (chosen := analysis.chosen) else [])

    def _begin(self) -> None:
        toolbox = self.session.toolbox
        toolbox.finish()
        toolbox.set_outlining(True)
        self._analysis.begin()
        if toolbox.tool is Move or toolbox.tool.erases:
            self.session.choose_tool(Polygon)
        self.name.setFocus()
        self.name.selectAll()

    def _rename(self) -> None:
        if self.name.isModified():
            self.name.setModified(False)
            self.session.attempt(partial(self._analysis.rename, self.name.text()))
            self._refresh()

    def _choose(self, *_: object) -> None:
        if len(rows := self.table.selected_rows()) == 1:
            self.session.visit_region(self.table.cells.frame["region"].iloc[rows[0]])
            self.session.canvas.take_keys()

    def _fill_made(self, menu: QMenu) -> None:
        def offer(within: QMenu, text: str, **asked: str) -> None:
            add_action(within, text, partial(self.session.attempt, partial(self._analysis.make, **asked)))

        offer(menu, "Each piece of tissue", find_regions="pieces")
        offer(menu, "The cores of a TMA", find_regions="cores")
        if prediction := self.results.prediction:
            settings, names = prediction.measuring, prediction.classes
            if margins := menu.addMenu(f"Margins of {settings.margin_width:g} µm along"):
                for name, is_counted in zip(names, settings.counted(names), strict=True):
                    if is_counted:
                        offer(margins, name, margin_class=name)

    def _fill_more(self, menu: QMenu) -> None:
        attempt, analysis = self.session.attempt, self._analysis
        add_action(menu, "Import from QuPath, ASAP or another program…", partial(attempt, self._import))
        add_action(
            menu, "Export as GeoJSON for QuPath…", partial(attempt, self._export), enabled=bool(analysis.regions)
        )
        add_action(menu, "Delete all of this image's", analysis.clear, enabled=bool(analysis.own.regions))

    @property
    def _beside(self) -> Path:
        source = current_entry(self.workspace).source
        return source.path or Path(source.name)

    def _import(self) -> None:
        kinds = file_filter("Regions", REGION_SUFFIXES)
        if path := QFileDialog.getOpenFileName(self, "Import analysis regions", str(self._beside.parent), kinds)[0]:
            self._analysis.import_file(Path(path))

    def _export(self) -> None:
        suggested = str(self._beside.parent / f"{self._beside.stem}_analysis.geojson")
        if path := QFileDialog.getSaveFileName(self, "Export", suggested, "GeoJSON for QuPath (*.geojson)")[0]:
            file = Path(path if path.lower().endswith((".geojson", ".json")) else f"{path}.geojson")
            self.session.exchange.export(self._analysis.export(), file)
