"""The dock *Label regions*."""

from collections.abc import Callable
from functools import partial

from magicgui.widgets import Slider
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QColorDialog, QLabel, QMenu, QTableWidgetItem

from ...app.tools import BRUSH_SIZES, TOOLS, Move, Wand
from ...base.errors import HistolexError
from ...study import Region
from ...study.classes import is_ignore
from ..common.parts import (
    ClassTable,
    add_action,
    button,
    confirmed,
    format_pixels,
    menu_button,
    plain_tip,
    row,
    show_text,
    text_label,
)
from ..viewer.layer_regions import regions_reader, takeable_layers
from .dock import TissueDock
from .exchange_buttons import ExchangeButtons
from .project_panel import ProjectPanel

_NO_IMAGE = "Drop an image on the canvas, add some under Images, or try File > Open Sample > Histolex."
_CLASS_ROWS, _CLASS_KEYS, _TOOLS_ACROSS = 5, 9, 3


class LabelDock(TissueDock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        workspace, toolbox = self.workspace, self.session.toolbox
        self._viewer = napari_viewer
        self.project = ProjectPanel(self.session, self.observe)

        self.classes = ClassTable(["Class", "Key", "Labelled"], _CLASS_ROWS)
        self.classes.setEditTriggers(QAbstractItemView.EditTrigger.DoubleClicked)
        self.classes.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # it would take the number keys
        self.classes.cellClicked.connect(lambda index, _: toolbox.draw_class(index))
        self.classes.itemChanged.connect(self._rename_class)
        self.problem = text_label()
        self.add_button = button("Add class", "Add a class.", partial(self._attempt, self._add_class))
        self.ignore_button = button("Ignore", "Mark folds and ink, to leave them out (0).", toolbox.draw_ignore)
        self.edit_button = menu_button("Edit", "Rename, recolour, merge or delete the class.", self._fill_edit_menu)

        self.tool_buttons = {
            tool: button(tool.title, f"{tool.title} ({tool.key})", partial(toolbox.choose, tool)) for tool in TOOLS
        }
        tools = list(self.tool_buttons.values())
        for each in tools:
            each.setCheckable(True)
        self.brush_size = Slider(value=toolbox.brush_size, min=BRUSH_SIZES[0], max=BRUSH_SIZES[1])
        self.brush_size.tooltip = plain_tip("In screen pixels: zoom in for finer strokes. Keys: [ and ].")
        self.brush_size.changed.connect(toolbox.resize_brush)
        self.tolerance = Slider(value=toolbox.tolerance, min=2, max=40)
        self.tolerance.tooltip = plain_tip("How unlike the place you point at the wand's area may be.")
        self.tolerance.changed.connect(toolbox.set_tolerance)
        self._size_row = row(QLabel("Brush size"), self.brush_size.native)
        self._tolerance_row = row(QLabel("Tolerance"), self.tolerance.native)
        self.undo_button = button("Undo", "Undo (Ctrl+Z)", toolbox.undo)
        self.redo_button = button("Redo", "Redo (Ctrl+Shift+Z)", workspace.redo)
        self.clear_button = button("Clear", "Erase this image's regions. Undo restores them.", workspace.clear_regions)
        self.take_button = menu_button("From layer", "Take in a Labels or Shapes layer.", self._fill_take_menu)

        self.add(
            self.project,
            self.classes,
            row(self.add_button, self.ignore_button, self.edit_button),
            self.problem,
            row(*tools[:_TOOLS_ACROSS]),
            row(*tools[_TOOLS_ACROSS:]),
            self._size_row,
            self._tolerance_row,
            row(self.undo_button, self.redo_button, self.clear_button, self.take_button),
            self.hint,
            self.make_train_button(),
            self.job_bar,
            ExchangeButtons(napari_viewer),
        )
        edits = (workspace.regions_changed, workspace.current_changed)
        self.observe(self._show_classes, workspace.classes_changed, *edits)
        self.observe(self._show_tools, toolbox.changed, self.results.model_changed, *edits)

    def on_close(self) -> None:
        self.session.toolbox.finish()
        self.session.toolbox.choose(Move)

    def _show_classes(self) -> None:
        areas, colors = self.workspace.labelled_areas(), self.workspace.colors
        keys = ["0" if is_ignore(name) else str(n) if n <= _CLASS_KEYS else "" for n, name in enumerate(colors, 1)]
        rows = [
            (color, [name, key, format_pixels(areas.get(name, 0))])
            for (name, color), key in zip(colors.items(), keys, strict=True)
        ]
        self.classes.fill(rows, editable=True)
        self.classes.selectRow(list(colors).index(self.workspace.active_class))
        show_text(self.problem, "")

    def _show_tools(self) -> None:
        entry, toolbox = self.workspace.current, self.session.toolbox
        for tool, each in self.tool_buttons.items():
            each.setChecked(tool is toolbox.tool)
            each.setEnabled(entry is not None)
        self.brush_size.value = toolbox.brush_size
        self._size_row.setVisible(toolbox.tool is not Wand)
        self._tolerance_row.setVisible(toolbox.tool is Wand)
        self.take_button.setEnabled(entry is not None)
        self.undo_button.setEnabled(bool(entry and entry.annotation.can_undo))
        self.redo_button.setEnabled(bool(entry and entry.annotation.can_redo))
        self.clear_button.setEnabled(bool(entry and len(entry.annotation)))
        show_text(self.hint, self._next_step())

    def _next_step(self) -> str:
        workspace, tool = self.workspace, self.session.toolbox.tool
        if workspace.current is None:
            return "Click an image in the list." if workspace.images else _NO_IMAGE
        taught = {*workspace.labelled_areas(), *(entry.label for entry in workspace.images)}
        ready = self.results.trained is None and sum(not is_ignore(name) for name in taught if name) > 1
        return "Press Train (T) for a first overlay." if ready and tool is not Wand else tool.hint

    def _fill_edit_menu(self, menu: QMenu) -> None:
        name = self.workspace.active_class
        add_action(menu, "Rename", self._edit_name)
        add_action(menu, "Colour…", self._recolor_class)
        for other in self.workspace.colors:
            if other != name:
                add_action(menu, f"Merge into {other}", partial(self._merge_class, name, other))
        add_action(menu, "Delete", partial(self._remove_class, name))

    def _fill_take_menu(self, menu: QMenu) -> None:
        layers = takeable_layers(self._viewer)
        for layer in layers:
            add_action(menu, layer.name, partial(self._take_in, layer.name))
        if not layers:
            menu.addSection("There is no Labels or Shapes layer")

    def _take_in(self, name: str) -> None:
        workspace, layer = self.workspace, self._viewer.layers[name]
        if (entry := workspace.current) is None:
            return
        read = regions_reader(layer, self.session.images.layer_of(entry), self._viewer, workspace.active_class)

        def paint(regions: list[Region]) -> None:
            before = entry.annotation.frozen()
            workspace.paint_regions(entry, regions)
            if entry.annotation.frozen() is before:
                raise HistolexError(f"{name} has no areas on this image.")
            layer.visible = False

        self.projects.jobs.add("Taking in", lambda _: read(), paint)

    def _add_class(self) -> None:
        self.workspace.add_class()
        self.session.toolbox.resume()
        self._edit_name()

    def _edit_name(self) -> None:
        self.classes.editItem(self.classes.item(self.classes.currentRow(), 0))

    def _rename_class(self, item: QTableWidgetItem) -> None:
        self._attempt(partial(self.workspace.rename_class, self.workspace.classes[item.row()].name, item.text()))

    def _merge_class(self, name: str, into: str) -> None:
        question = f"Merge {name} into {into} on every image? This cannot be undone."
        if not self.workspace.is_in_use(name) or confirmed(self, question):
            self.workspace.merge_class(name, into)

    def _remove_class(self, name: str) -> None:
        if not self.workspace.is_in_use(name) or confirmed(self, f"Delete {name} and its labels on every image?"):
            self._attempt(partial(self.workspace.remove_class, name))

    def _recolor_class(self) -> None:
        name = self.workspace.active_class
        color = QColorDialog.getColor(QColor(self.workspace.colors[name]), self, "Class colour")
        if color.isValid():
            self.workspace.recolor_class(name, color.name())

    def _attempt(self, change: Callable[[], None]) -> None:
        problem = ""
        try:
            change()
        except HistolexError as error:
            problem = str(error)
        self._show_classes()
        show_text(self.problem, problem, error=True)
