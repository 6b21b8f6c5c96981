"""The step with the current image's measurements, a page for each kind."""

from ..viewer.session import ViewerSession
from .areas_page import AreasPage
from .audit_page import AuditPage
from .review_step import overlay_trouble
from .step import Step


class MeasureStep(Step):
    title = "Measure"

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.areas = AreasPage(session)
        self.audit = AuditPage(session)
        self.pages = self.add_pages({"Areas": self.areas, "Audit": self.audit})
        self.pages.currentChanged.connect(lambda _: self.show_hint())
        self.observe(self.show_hint, session.audits.selection_changed)

    def next_to_do(self) -> str:
        return self.audit.advice() if self.session.audits.selected else super().next_to_do()

    def advice(self) -> str:
        if self.pages.currentWidget() is self.audit:
            return overlay_trouble(self.session) or self.audit.advice()
        return overlay_trouble(self.session) or "These are this image's figures. The Cohort step measures every image."
