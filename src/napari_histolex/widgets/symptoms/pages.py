"""The tabs of *Select symptoms* that show results."""

from collections.abc import Mapping
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractItemView, QComboBox, QLabel, QSizePolicy, QVBoxLayout, QWidget

from ...app.scheduler import Jobs
from ...app.symptom_state import Findings
from ..common.figure_view import FigureView
from ..common.frame_table import FrameTable
from ..common.parts import button, column, plain_tip, row, scrolling, show_text, text_label


class Page(QWidget):
    def lay_out(self, content: QWidget) -> None:
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(content)


class ResultPage(Page):
    findings: Findings | None = None
    theme = "dark"

    def show_findings(self, findings: Findings, theme: str) -> None:
        self.findings, self.theme = findings, theme
        self.refresh(findings)

    def choice_changed(self, *_: object) -> None:
        if self.findings:
            self.refresh(self.findings)

    def refresh(self, findings: Findings) -> None:
        raise NotImplementedError


class Chooser(QComboBox):
    """Titles by key. The choice survives a new list that still has it."""

    def __init__(self, first: str) -> None:
        super().__init__()
        self._wanted, self._titles = first, {first: ""}
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setMaxVisibleItems(20)

    def choose_among(self, titles: Mapping[str, str]) -> str:
        """List the titles, and give the chosen key."""
        if titles != self._titles:
            wanted, self._titles = self.currentData() or self._wanted, dict(titles)
            self.blockSignals(True)
            self.clear()
            for key, title in titles.items():
                self.addItem(title, key)
            self.setCurrentIndex(max(self.findData(wanted), 0))
            self.blockSignals(False)
        return self.currentData()


def _quotable() -> QLabel:
    label = text_label()
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


class SummaryPage(ResultPage):
    def __init__(self) -> None:
        super().__init__()
        self.text, self.accuracy = _quotable(), FrameTable()
        self.lay_out(scrolling(column(self.text, self.accuracy, self.accuracy.details)))

    def refresh(self, findings: Findings) -> None:
        self.text.setText("\n\n".join(findings.summary))
        table = findings.tables.get("validation")
        self.accuracy.setVisible(table is not None)
        if table:
            self.accuracy.show_frame(table.frame)
            self.accuracy.setFixedHeight(self.accuracy.height_for(len(table.frame)))
            self.accuracy.setEnabled(not findings.run.analysis.out_of_date)


class GroupsPage(ResultPage):
    """The groups over the heat map, which shows the symptoms of the one selected."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.table, self.figure, self.note = FrameTable(), FigureView(jobs), text_label()
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.selection.selectionChanged.connect(self._draw)
        self._members: set[str] = set()
        self.lay_out(scrolling(column(self.note, self.table, self.table.details, self.figure, grows=self.figure)))

    def refresh(self, findings: Findings) -> None:
        chosen, groups = findings.run.analysis.selector, findings.tables["groups"]
        # Groups are numbered anew at each θ, so the selection follows the symptoms.
        followed = [index for index, group in enumerate(chosen.groups_) if self._members.intersection(group)]
        self.table.show_frame(groups.frame)
        self.table.setToolTip(plain_tip(groups.caption))
        self.table.select_rows(followed[:1] or [0])
        self.table.setFixedHeight(self.table.height_for(min(len(chosen.groups_), 4)))
        self.table.setVisible(bool(chosen.groups_))
        none = f"No redundant symptoms at θ = {chosen.theta_:g}. Tables lists the candidates turned down."
        show_text(self.note, "" if chosen.groups_ else none)
        self._draw()

    def _draw(self, *_: object) -> None:
        from ...reports.symptom_figures import group_chart

        if self.findings:
            analysis = self.findings.run.analysis
            groups = analysis.selector.groups_
            group = next((row for row in self.table.selected_rows() if row < len(groups)), None)
            if group is not None:
                self._members = set(groups[group])
            self.figure.show_figure(partial(group_chart(group).png, analysis), self.theme)


class TablesPage(ResultPage):
    def __init__(self) -> None:
        super().__init__()
        self.chooser, self.caption, self.table = Chooser("features"), _quotable(), FrameTable()
        self.copy_button = button("Copy", "Copy the table for a spreadsheet. Ctrl+C copies some rows.", self.table.copy)
        self.chooser.currentIndexChanged.connect(self.choice_changed)
        parts = (row(self.chooser, self.copy_button), self.caption, self.table, self.table.details)
        self.lay_out(column(*parts, grows=self.table))

    def refresh(self, findings: Findings) -> None:
        table = findings.tables[self.chooser.choose_among({key: each.title for key, each in findings.tables.items()})]
        self.caption.setText(table.caption + " There are none." * table.frame.empty)
        self.table.show_frame(table.frame)


class FiguresPage(ResultPage):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.chooser, self.caption, self.figure = Chooser("data"), _quotable(), FigureView(jobs)
        self.chooser.currentIndexChanged.connect(self.choice_changed)
        scroll = scrolling(self.figure)
        self.lay_out(column(self.chooser, self.caption, scroll, grows=scroll))

    def refresh(self, findings: Findings) -> None:
        chart = findings.charts[self.chooser.choose_among({key: each.title for key, each in findings.charts.items()})]
        self.caption.setText(chart.caption)
        self.figure.setMinimumHeight(chart.height)
        self.figure.show_figure(partial(chart.png, findings.run.analysis), self.theme)
