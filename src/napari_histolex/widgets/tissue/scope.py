"""Choosing between the whole image and its analysis regions."""

from ...app.scope import is_partial
from ..common.parts import chooser
from ..viewer.session import ViewerSession
from .step import Page


class ScopeChooser(Page):
    """Every page of the Measure step that has one shows the same choice."""

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.box = chooser("The whole image, or one of the analysis regions that the Regions page makes.")
        self.box.activated.connect(self._choose)
        self.add(self.box)
        self.observe(self._refresh, session.analysis.changed, self.results.prediction_changed)

    def _refresh(self) -> None:
        analysis, box = self.session.analysis, self.box
        whole = "The classified part" if is_partial(self.results.prediction) else "The whole image"
        if (names := [whole, *(each.class_name for each in analysis.regions)]) != list(
            map(box.itemText, range(box.count()))
        ):
            box.clear()
            box.addItems(names)
        box.setCurrentIndex(analysis.regions.index(chosen) + 1 if (chosen := analysis.chosen) else 0)

    def _choose(self, index: int) -> None:
        self.session.visit_region(self.box.itemText(index) if index else "")
