"""What the steps of the workbench have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QTabWidget

from ...app.guidance import before_a_model
from ..common.lines import Lines
from ..common.panel import Panel
from ..viewer.session import ViewerSession


class Page(Panel):
    """A panel on a session."""

    def __init__(self, session: ViewerSession) -> None:
        super().__init__()
        self.session, self.workspace, self.results = session, session.workspace, session.results

    def with_folder(self, title: str, action: Callable[[Path], object]) -> None:
        if folder := QFileDialog.getExistingDirectory(self, title):
            action(Path(folder))


class Step(Page):
    """A page that starts with two lines on what to do next. It is made when it is first shown."""

    title: ClassVar[str]

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        workspace, results = self.workspace, self.results
        self.hint = Lines(2)
        self.hint.setStyleSheet("font-style: italic;")
        self.add(self.hint)
        edits = (workspace.regions_changed, workspace.current_changed, workspace.options_edited)
        work = (session.training.jobs.changed, session.live.changed, results.model_changed, results.prediction_changed)
        self.observe(self.show_hint, *edits, *work)

    def advice(self) -> str:
        """What to do next, once there is a model."""
        raise NotImplementedError

    def next_to_do(self) -> str:
        return before_a_model(self.session) or self.advice()

    def show_hint(self) -> None:
        self.hint.setText(self.next_to_do())

    def add_pages(self, pages: dict[str, Page]) -> QTabWidget:
        """Give the rest of the step to tabs."""
        tabs = QTabWidget()
        tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for title, page in pages.items():
            page.column.setContentsMargins(2, 4, 2, 2)
            tabs.addTab(page, title)
        self.add(tabs, stretch=1)
        return tabs
