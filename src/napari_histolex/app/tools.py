"""Drawing tools: pointer positions in, geometry out. They know neither Qt nor napari."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import dist
from typing import ClassVar, NamedTuple

import shapely
from psygnal import Signal
from shapely.geometry.base import BaseGeometry

from ..progress import Progress
from ..study.project.records import ImageEntry
from .analysis import Analysis
from .scheduler import Jobs
from .workspace import Workspace

# In screen pixels.
_OUTLINE_WIDTH = 3
_SNAP_DISTANCE = 8
_SMOOTHING = 0.5
BRUSH_SIZES = (4, 200)
ANALYSIS_COLOR = "#ffe000"


class Pointer(NamedTuple):
    """Where the pointer is, in the image's (x, y), and how many image pixels one screen pixel spans."""

    at: tuple[float, float]
    screen_pixel: float


@dataclass(frozen=True)
class Draft:
    """A shape that is still being drawn. `color` is None for one that erases labels."""

    shape: BaseGeometry
    color: str | None


class Tool:
    """One gesture, from its first press until it calls `Toolbox.commit`. A new one is made for the next."""

    title: ClassVar[str]
    key: ClassVar[str]
    hint: ClassVar[str]
    cursor: ClassVar[str] = "cross"
    erases: ClassVar[bool] = False

    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.points: list[tuple[float, float]] = []

    def press(self, pointer: Pointer) -> None: ...
    def drag(self, pointer: Pointer) -> None: ...
    def release(self, pointer: Pointer) -> None: ...
    def hover(self, pointer: Pointer) -> None: ...
    def finish(self) -> None: ...

    def _line(self, width: float, screen_pixel: float, *extra: tuple[float, float]) -> BaseGeometry:
        # The first point is repeated so that a single click leaves a dot.
        path = shapely.LineString([self.points[0], *self.points, *extra])
        return path.simplify(_SMOOTHING * screen_pixel).buffer(width * screen_pixel / 2, quad_segs=8)


class Move(Tool):
    title, key, cursor = "Move", "M", "standard"
    hint = "Drag to move the view. Click a class to draw again."


class Brush(Tool):
    title, key, cursor = "Brush", "B", "circle"
    hint = "Drag over typical tissue of each class. Hold Space to move the view."

    def press(self, pointer: Pointer) -> None:
        self.points.append(pointer.at)
        self.toolbox.sketch(self._line(self.toolbox.brush_size, pointer.screen_pixel))

    drag = press

    def release(self, pointer: Pointer) -> None:
        self.toolbox.commit(self._line(self.toolbox.brush_size, pointer.screen_pixel, pointer.at))


class Eraser(Brush):
    title, key, erases = "Eraser", "E", True
    hint = "Drag over regions to erase them."


class Polygon(Tool):
    title, key = "Polygon", "P"
    hint = "Click corners, or drag an outline. Double-click or Enter closes it; Esc drops it."

    def press(self, pointer: Pointer) -> None:
        if len(self.points) > 2 and dist(pointer.at, self.points[0]) < _SNAP_DISTANCE * pointer.screen_pixel:
            self.finish()
        else:
            self.points.append(pointer.at)
            self.hover(pointer)

    def drag(self, pointer: Pointer) -> None:
        if dist(pointer.at, self.points[-1]) > _OUTLINE_WIDTH * pointer.screen_pixel:
            self.points.append(pointer.at)
            self.hover(pointer)

    def hover(self, pointer: Pointer) -> None:
        self.toolbox.sketch(self._line(_OUTLINE_WIDTH, pointer.screen_pixel, pointer.at))

    def finish(self) -> None:
        if len(self.points) > 2:
            self.toolbox.commit(shapely.Polygon(self.points))


class Rectangle(Tool):
    title, key = "Rectangle", "R"
    hint = "Drag from one corner to the opposite one."

    def press(self, pointer: Pointer) -> None:
        self.points = [pointer.at]

    def drag(self, pointer: Pointer) -> None:
        outline = shapely.box(*self.points[0], *pointer.at).exterior
        self.toolbox.sketch(outline.buffer(_OUTLINE_WIDTH * pointer.screen_pixel / 2, quad_segs=2))

    def release(self, pointer: Pointer) -> None:
        self.toolbox.commit(shapely.box(*self.points[0], *pointer.at))


class Wand(Tool):
    title, key = "Wand", "W"
    hint = "Click or drag, and the region spreads over similar tissue nearby. Zoom out to reach farther."

    def press(self, pointer: Pointer) -> None:
        self.points.append(pointer.at)
        self.toolbox.sketch(self._line(_SNAP_DISTANCE, pointer.screen_pixel))

    drag = press

    def release(self, pointer: Pointer) -> None:
        self.toolbox.spread(self.points, pointer.screen_pixel)


TOOLS: tuple[type[Tool], ...] = (Brush, Wand, Eraser, Polygon, Rectangle, Move)


class Toolbox:
    """The chosen tool and its gesture. Every tool paints labels or, while `outlining`, an analysis region."""

    changed = Signal()
    draft_changed = Signal()

    def __init__(self, workspace: Workspace, analysis: Analysis, jobs: Jobs) -> None:
        self._workspace, self._analysis, self._jobs = workspace, analysis, jobs
        self.outlining = False
        self.tool: type[Tool] = Move
        #: In screen pixels, so that the brush suits any zoom.
        self.brush_size = 30
        #: How unlike its seeds the wand's area may be.
        self.tolerance = 10
        self._drawing_tool: type[Tool] = Brush
        self.gesture: Tool | None = None
        self.draft: Draft | None = None
        workspace.current_changed.connect(self.drop)
        workspace.settling.connect(self.finish)

    def choose(self, tool: type[Tool]) -> None:
        self.drop()
        self.tool = tool
        if tool not in (Move, Eraser):
            self._drawing_tool = tool
        self.changed.emit()

    def set_outlining(self, outlining: bool) -> None:
        """The tool is put down, so that no stroke lands on the one when it was meant for the other."""
        if outlining != self.outlining:
            self.finish()
            self.outlining = outlining
            self.choose(Move)

    def resume(self) -> None:
        if self._workspace.current and self.tool is not self._drawing_tool:
            self.choose(self._drawing_tool)

    def resize_brush(self, size: int) -> None:
        self.brush_size = min(max(size, BRUSH_SIZES[0]), BRUSH_SIZES[1])
        self.changed.emit()

    def scale_brush(self, factor: float) -> None:
        self.resize_brush(round(self.brush_size * factor))

    def set_tolerance(self, tolerance: int) -> None:
        self.tolerance = tolerance
        self.changed.emit()

    def spread(self, seeds: list[tuple[float, float]], step: float) -> None:
        """Paint the tissue like that at the seeds, on this image and as this class whatever is chosen meanwhile."""
        entry, tolerance = self._workspace.current, self.tolerance
        self.drop()
        if entry is None:
            return
        source = entry.source

        def find(_: Progress) -> BaseGeometry:
            from ..study.wand import similar_area

            return similar_area(source.open(), seeds, step, tolerance)

        self._jobs.add("Spreading", find, self._brush(entry))

    def press(self, pointer: Pointer) -> None:
        self.gesture = self.gesture or self.tool(self)
        self.gesture.press(pointer)

    def finish(self) -> None:
        if self.gesture:
            self.gesture.finish()

    def sketch(self, shape: BaseGeometry) -> None:
        self.draft = Draft(
            shape, ANALYSIS_COLOR if self.outlining else self._workspace.colors.get(self._class_name or "")
        )
        self.draft_changed.emit()

    def commit(self, shape: BaseGeometry) -> None:
        if entry := self._workspace.current:
            self._brush(entry)(shape)
        self.drop()

    def _brush(self, entry: ImageEntry) -> Callable[[BaseGeometry], None]:
        if self.outlining:
            return self._analysis.brush(entry, self.tool.erases)
        return partial(self._workspace.paint_on, entry, class_name=self._class_name)

    def drop(self) -> None:
        had_draft, self.gesture, self.draft = self.draft is not None, None, None
        if had_draft:
            self.draft_changed.emit()

    @property
    def _class_name(self) -> str | None:
        return None if self.tool.erases else self._workspace.active_class
