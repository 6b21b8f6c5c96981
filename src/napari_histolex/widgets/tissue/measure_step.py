"""The step with the current image's measurements, a page for each kind."""

from ..viewer.session import ViewerSession
from .areas_page import AreasPage
from .review_step import overlay_trouble
from .step import Step


class MeasureStep(Step):
    title = "Measure"

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.areas = AreasPage(session)
        self.pages = self.add_pages({"Areas": self.areas})

    def advice(self) -> str:
        return overlay_trouble(self.session) or "These are this image's figures. The Cohort step measures every image."
