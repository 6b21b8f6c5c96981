"""The step with the current image's measurements, a page for each kind."""

from qtpy.QtGui import QHideEvent, QShowEvent

from ..viewer.session import ViewerSession
from .audit_page import AuditPage
from .figures_page import FiguresPage
from .measuring_page import MeasuringPage
from .objects_page import ObjectsPage
from .regions_page import RegionsPage
from .review_step import overlay_trouble
from .step import Step


class MeasureStep(Step):
    title = "Measure"

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.figures, self.regions = FiguresPage(session), RegionsPage(session)
        self.objects, self.settings = ObjectsPage(session), MeasuringPage(session)
        self.audit = AuditPage(session)
        self.pages = self.add_pages(
            {
                "Figures": self.figures,
                "Regions": self.regions,
                "Objects": self.objects,
                "Settings": self.settings,
                "Audit": self.audit,
            }
        )
        self.pages.currentChanged.connect(lambda _: self.show_hint())
        self.observe(
            self.show_hint, session.toolbox.changed, session.analysis.changed, session.audits.selection_changed
        )

    def next_to_do(self) -> str:
        if self.session.audits.selected:
            return self.audit.advice()
        is_outlining = self.workspace.current and self.pages.currentWidget() is self.regions  # which needs no model
        return self.regions.advice() if is_outlining else super().next_to_do()

    def advice(self) -> str:
        if trouble := overlay_trouble(self.session):
            return trouble
        if (page := self.pages.currentWidget()) in (self.objects, self.settings, self.audit):
            return page.advice()
        return "Outline where to measure under Regions, and add ratios under Settings. Then go on to Cohort."

    def showEvent(self, event: QShowEvent | None) -> None:
        self.session.measurements.watch(True)
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent | None) -> None:
        self.session.measurements.watch(False)
        super().hideEvent(event)
