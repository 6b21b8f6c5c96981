"""The page that lists the image's objects."""

import pandas as pd

from ...app.batch import MOST_ROWS
from ...base.words import counted
from ..common.frame_table import FrameTable, rounded
from ..common.lines import Lines
from ..common.parts import chooser
from ..viewer.session import ViewerSession
from .step import Page

BOX = ["left", "top", "right", "bottom"]
_IN_MICRONS, _IN_PIXELS = ["mm2", "perimeter um", "diameter um"], ["pixels", "perimeter pixels", "diameter pixels"]


class ObjectsPage(Page):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self._objects = pd.DataFrame()
        self.kind, self.count, self.table = chooser("List one class's objects."), Lines(1), FrameTable(scrolls=True)
        self.kind.activated.connect(self._refresh)
        self.table.clicked.connect(self._visit)
        self.add(self.kind)
        self.add(self.table, stretch=1)
        self.add(self.count)
        self.observe(self._refresh, session.measurements.changed)

    def advice(self) -> str:
        return "An object is a connected area of one class. Click one to go there, or a heading to sort."

    def _refresh(self, *_: object) -> None:
        found = self.session.measurements.found
        self.setEnabled(self.session.measurements.is_current)
        if found is None:
            self.table.show_frame(pd.DataFrame())
            self.count.setText("")
            return
        prediction, objects, name = found.measurement.prediction, found.measurement.objects, self.kind.currentData()
        self.kind.clear()
        for each in [None, *prediction.classes]:
            self.kind.addItem(each or "All classes", each)
        self.kind.setCurrentIndex(max(self.kind.findData(name), 0))
        objects = objects[objects["class"] == name] if self.kind.currentIndex() else objects
        self._objects, is_cut = objects[:MOST_ROWS], len(objects) > MOST_ROWS
        self.count.setText(f"The {MOST_ROWS:,} largest of " * is_cut + counted(len(objects), "object"))
        sizes = _IN_MICRONS if prediction.microns_per_pixel else _IN_PIXELS
        columns = ["object", "class", *sizes, "circularity", "elongation", "cut by edge"]
        self.table.show_frame(rounded(self._objects[columns + ["region"] * bool(found.measurement.outlines)]))

    def _visit(self, *_: object) -> None:
        if len(rows := self.table.selected_rows()) == 1:
            self.session.visit_object(*self._objects[BOX].iloc[rows[0]])
