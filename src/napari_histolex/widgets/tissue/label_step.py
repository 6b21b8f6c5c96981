"""The step with the drawing tools."""

from collections import Counter
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QMenu

from ...app.exchange import current_entry
from ...app.guidance import before_a_model
from ...app.tools import Brush, Move
from ...base.errors import HistolexError
from ...study import Region
from ...study.formats.region_files import REGION_SUFFIXES
from ..common.panel import Fold
from ..common.parts import ClassTable, add_action, button, file_filter, format_pixels, menu_button, row
from ..viewer.layer_regions import regions_reader, takeable_layers
from ..viewer.session import ViewerSession
from .export_button import ExportButton
from .step import Page, Step
from .tool_buttons import ToolButtons


class LabelStep(Step):
    title = "Label"

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        workspace, toolbox = self.workspace, session.toolbox
        self.tools = ToolButtons(session)
        self.undo_button = button("Undo", "Take back the last edit (Ctrl+Z).", session.undo)
        self.redo_button = button("Redo", "Make the edit again (Ctrl+Shift+Z).", workspace.redo)
        self.clear_button = button("Clear", "Erase this image's regions. Undo restores them.", workspace.clear_regions)
        tip = "Mark folds and ink, which are then neither learned from nor measured (0)."
        self.ignore_button = button("Ignore (0)", tip, session.choose_ignore)
        self.exchange = ExchangeButtons(session)
        self.amounts = ClassTable(["Labelled so far", "Images", "Area"])

        self.add(self.tools)
        self.add(row(self.undo_button, self.redo_button, self.clear_button, self.ignore_button))
        self.add_scrolling(Fold("Import and export", self.exchange), self.amounts)
        edits = (workspace.regions_changed, workspace.current_changed)
        self.observe(self._show_tools, toolbox.changed, *edits)
        self.observe(self.show_hint, toolbox.changed)
        self.observe(self._show_amounts, workspace.classes_changed, workspace.regions_changed)

    def next_to_do(self) -> str:
        tool = self.session.toolbox.tool
        return tool.hint if tool not in (Brush, Move) else before_a_model(self.session) or self.advice()

    def advice(self) -> str:
        return "Paint over what the overlay gets wrong. When it looks right, go on to Review."

    def _show_tools(self) -> None:
        entry = self.workspace.current
        self.undo_button.setEnabled(bool(entry and entry.annotation.can_undo) or self.session.queue.can_undo)
        self.redo_button.setEnabled(bool(entry and entry.annotation.can_redo))
        self.clear_button.setEnabled(bool(entry and len(entry.annotation)))
        for widget in (self.ignore_button, self.exchange):
            widget.setEnabled(entry is not None)

    def _show_amounts(self) -> None:
        areas = self.workspace.labelled_areas()
        images = Counter(name for each in self.workspace.images for name in {*each.annotation.areas(), each.label})
        colors = self.workspace.colors.items()
        self.amounts.fill([(c, [name, f"{images[name]:,}", format_pixels(areas.get(name, 0))]) for name, c in colors])


class ExchangeButtons(Page):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        tip = "Add regions from QuPath (GeoJSON), ASAP or ImageScope (XML) to this image."
        self.import_button = button("From a file…", tip, partial(session.attempt, self._import))
        self.take_button = menu_button("From a layer", "Take in a Labels or Shapes layer.", self._fill_layers)
        exports = ExportButton(session)
        self.export_button = exports.button
        self.add(row(self.import_button, self.take_button, exports))

    def _import(self) -> None:
        entry = current_entry(self.workspace)
        folder, kinds = (
            str(entry.source.path.parent) if entry.source.path else "",
            file_filter("Regions", REGION_SUFFIXES),
        )
        if path := QFileDialog.getOpenFileName(self, "Import regions", folder, kinds)[0]:
            self.session.exchange.import_regions(Path(path))

    def _fill_layers(self, menu: QMenu) -> None:
        for layer in (layers := takeable_layers(self.session.viewer)):
            add_action(menu, layer.name, partial(self._take_in, layer.name))
        if not layers:
            add_action(menu, "There is no Labels or Shapes layer", lambda: None, enabled=False)

    def _take_in(self, name: str) -> None:
        workspace, viewer = self.workspace, self.session.viewer
        if (entry := workspace.current) is None:
            return
        layer = viewer.layers[name]
        read = regions_reader(layer, self.session.images.layer_of(entry), viewer, workspace.active_class)

        def paint(regions: list[Region]) -> None:
            before = entry.annotation.frozen()
            workspace.paint_regions(entry, regions)
            if entry.annotation.frozen() is before:
                raise HistolexError(f"{name} has no areas on this image.")
            layer.visible = False

        self.session.files.add("Taking in the layer", lambda _: read(), paint)
