"""The part of the Train step that says how far the labels can be trusted to train a model."""

from functools import partial

from ..common.panel import Panel
from ..common.parts import ClassTable, button, show_text, text_label
from ..viewer.session import ViewerSession
from .step import Page

OUT_OF_DATE = "Out of date: the labels, images or settings have changed. Validate again."


class ValidationPanel(Page):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.notice, self.headline, self.method, self.advice = (text_label() for _ in range(4))
        self.headline.setStyleSheet("font-weight: bold;")
        self.recalls = ClassTable(["Class"])
        save = partial(self.with_folder, "Save the report into a folder", session.training.save_report)
        self.save_button = button("Save report…", "Write an HTML report and its tables into a folder.", save)
        self._content, workspace = Panel(), self.workspace
        self._content.add(self.notice, self.headline, self.method, self.recalls, self.save_button, self.advice)
        self.add(self._content)
        edits = (workspace.options_edited, workspace.regions_changed, workspace.classes_changed)
        self.observe(self._refresh, self.results.validation_changed, workspace.images_changed, *edits)

    def _refresh(self) -> None:
        workspace, results = self.workspace, self.results
        validated, stale = results.validated, results.validation_is_stale
        self._content.setVisible(validated is not None)
        if validated is None:
            return
        show_text(self.notice, OUT_OF_DATE if stale else "", error=True)
        self.headline.setText(validated.headline)
        self.method.setText(validated.evaluation.method)
        show_text(self.advice, "\n\n".join(validated.advice))
        self.recalls.setColumnCount(1 + len(validated.by_class))
        self.recalls.setHorizontalHeaderLabels(["Class", *validated.by_class])
        rows = zip(validated.evaluation.classes, validated.evaluation.colors, *validated.by_class.values(), strict=True)
        self.recalls.fill([(workspace.colors.get(name, color), [name, *texts]) for name, color, *texts in rows])
        for widget in (self.headline, self.method, self.recalls, self.advice):
            widget.setEnabled(not stale)
        self.save_button.setEnabled(not stale)
