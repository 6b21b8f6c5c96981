"""The part of the training dock that says how far the labels can be trusted to train a model."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QVBoxLayout, QWidget

from ..common.parts import button, figures_table, show_text, text_label
from ..viewer.session import ViewerSession

OUT_OF_DATE = "Out of date: the labels, images or settings have changed. Validate again."


class ValidationPanel(QWidget):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__()
        self._session = session
        self.notice, self.headline, self.method, self.advice = (text_label() for _ in range(4))
        self.headline.setStyleSheet("font-weight: bold;")
        self.recalls = figures_table("Class", "Recall")
        self.save_button = button("Save report…", "Write an HTML report and its tables into a folder.", self._save)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.notice, self.headline, self.method, self.recalls, self.save_button, self.advice):
            layout.addWidget(widget)

    def refresh(self) -> None:
        workspace, results = self._session.workspace, self._session.results
        validated, stale = results.validated, results.validation_is_stale
        self.setVisible(validated is not None)
        if validated is None:
            return
        show_text(self.notice, OUT_OF_DATE if stale else "", error=True)
        self.headline.setText(validated.headline)
        self.method.setText(validated.evaluation.method)
        show_text(self.advice, "\n\n".join(validated.advice))
        rows = zip(validated.evaluation.classes, validated.evaluation.colors, validated.recalls, strict=True)
        self.recalls.fill([(workspace.colors.get(name, color), [name, recall]) for name, color, recall in rows])
        for widget in (self.headline, self.method, self.recalls, self.advice):
            widget.setEnabled(not stale)
        self.save_button.setEnabled(not stale)

    def _save(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Save the report into a folder"):
            self._session.training.save_report(Path(folder))
