"""The drawing tools, for labels and for analysis regions alike."""

from functools import partial

from qtpy.QtWidgets import QStackedWidget

from ...app.tools import BRUSH_SIZES, TOOLS, Tool, Wand
from ..common.parts import Slider, button, row
from ..viewer.session import ViewerSession
from .step import Page

_TOOLS_ACROSS = 3


class ToolButtons(Page):
    """With `outlining`, they draw analysis regions."""

    def __init__(self, session: ViewerSession, *, outlining: bool = False) -> None:
        super().__init__(session)
        self._outlining, toolbox = outlining, session.toolbox
        self.buttons = {
            tool: button(f"{tool.title} ({tool.key})", tool.hint, partial(self._take, tool)) for tool in TOOLS
        }
        tools = list(self.buttons.values())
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
        self.add(*(row(*tools[at : at + _TOOLS_ACROSS]) for at in range(0, len(tools), _TOOLS_ACROSS)), self._setting)
        self.observe(self._refresh, toolbox.changed, self.workspace.current_changed)

    def _take(self, tool: type[Tool]) -> None:
        self.session.toolbox.set_outlining(self._outlining)
        self.session.choose_tool(tool)

    def _refresh(self) -> None:
        toolbox = self.session.toolbox
        for tool, each in self.buttons.items():
            each.setChecked(tool is toolbox.tool and toolbox.outlining == self._outlining)
            each.setEnabled(self.workspace.current is not None)
        self.brush_size.show_value(toolbox.brush_size)
        self.tolerance.show_value(toolbox.tolerance)
        self._setting.setCurrentWidget(self.tolerance if toolbox.tool is Wand else self.brush_size)
