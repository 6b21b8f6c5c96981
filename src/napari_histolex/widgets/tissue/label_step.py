"""The step with the drawing tools."""

from collections import Counter
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QMenu, QStackedWidget

from ...app.exchange import current_entry
from ...app.guidance import before_a_model
from ...app.tools import BRUSH_SIZES, TOOLS, Brush, Move, Wand
from ...base.errors import HistolexError
from ...study import Region
from ...study.formats.region_files import REGION_SUFFIXES
from ..common.panel import Fold
from ..common.parts import ClassTable, Slider, add_action, button, file_filter, format_pixels, menu_button, row
from ..viewer.layer_regions import regions_reader, takeable_layers
from ..viewer.session import ViewerSession
from .export_button import ExportButton
from .step import Page, Step

_TOOLS_ACROSS = 3


class LabelStep(Step):
    title = "Label"

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        workspace, toolbox = self.workspace, session.toolbox
        self.tool_buttons = {
            tool: button(f"{tool.title} ({tool.key})", tool.hint, partial(session.choose_tool, tool)) for tool in TOOLS
        }
        tools = list(self.tool_buttons.values())
        for each in tools:
            each.setCheckable(True)
        tip = "In screen pixels, so zoom in for finer strokes. The keys [ and ] change it."
        self.brush_size = Slider("Brush size", tip, BRUSH_SIZES, toolbox.resize_brush)
        tip = "How unlike the place that you point at the wand's area may be."
        self.tolerance = Slider("Tolerance", tip, (2, 40), toolbox.set_tolerance)
        self._setting = QStackedWidget()
        for slider in (self.brush_size, self.tolerance):
            self._setting.addWidget(slider)
        self._setting.setFixedHeight(self.brush_size.sizeHint().height() + 4)
        self.undo_button = button("Undo", "Take back the last edit (Ctrl+Z).", session.undo)
        self.redo_button = button("Redo", "Make the edit again (Ctrl+Shift+Z).", workspace.redo)
        self.clear_button = button("Clear", "Erase this image's regions. Undo restores them.", workspace.clear_regions)
        tip = "Mark folds and ink, which are then neither learned from nor measured (0)."
        self.ignore_button = button("Ignore (0)", tip, session.choose_ignore)
        self.exchange = ExchangeButtons(session)
        self.amounts = ClassTable(["Labelled so far", "Images", "Area"])

        self.add(*(row(*tools[at : at + _TOOLS_ACROSS]) for at in range(0, len(tools), _TOOLS_ACROSS)), self._setting)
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
        entry, toolbox = self.workspace.current, self.session.toolbox
        for tool, each in self.tool_buttons.items():
            each.setChecked(tool is toolbox.tool)
            each.setEnabled(entry is not None)
        self.brush_size.show_value(toolbox.brush_size)
        self.tolerance.show_value(toolbox.tolerance)
        self._setting.setCurrentWidget(self.tolerance if toolbox.tool is Wand else self.brush_size)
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
