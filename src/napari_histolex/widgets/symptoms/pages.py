"""The tabs of *Select symptoms* that show results."""

from collections.abc import Mapping
from typing import Literal

import pandas as pd
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractItemView, QComboBox, QLabel, QSizePolicy, QSpinBox, QVBoxLayout, QWidget

from ...app.scheduler import Jobs
from ...app.symptom_actions import SymptomSession
from ...app.symptom_state import Findings
from ...base.words import listed
from ...symptoms.settings import NO_CHOICES
from ..common.figure_view import FigureView
from ..common.parts import button, column, plain_tip, row, scrolling, show_text, text_label
from .whole_table import WholeTable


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
    """Titles by key. The choice, or at first `first`, is shown whenever the list has it."""

    def __init__(self, first: str) -> None:
        super().__init__()
        self._wanted, self._titles = first, {first: ""}
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setMaxVisibleItems(30)
        self.currentIndexChanged.connect(self._remember)

    def _remember(self, _: int) -> None:
        self._wanted = self.currentData()

    def choose_among(self, titles: Mapping[str, str]) -> str:
        """List the titles, and give the chosen key."""
        if titles != self._titles:
            self._titles = dict(titles)
            self.blockSignals(True)
            self.clear()
            for key, title in titles.items():
                self.addItem(title, key)
            self.setCurrentIndex(max(self.findData(self._wanted), 0))
            self.blockSignals(False)
        return self.currentData()


def _quotable() -> QLabel:
    label = text_label()
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


class SummaryPage(ResultPage):
    def __init__(self) -> None:
        super().__init__()
        self.text, self.accuracy = _quotable(), WholeTable()
        self.accuracy.setMinimumHeight(200)
        self.lay_out(scrolling(column(self.text, self.accuracy, grows=self.accuracy)))

    def refresh(self, findings: Findings) -> None:
        self.text.setText("\n\n".join(findings.summary))
        table = findings.tables.get("validation")
        self.accuracy.show_frame(table.frame if table else pd.DataFrame())
        self.accuracy.setEnabled(not findings.run.analysis.out_of_date)


class ShortlistPage(ResultPage):
    """Every question in its order, under the accuracy that each length gives, and the means to change the list."""

    def __init__(self, session: SymptomSession, jobs: Jobs) -> None:
        super().__init__()
        self._session, self.table, self.figure = session, WholeTable(), FigureView(jobs)
        self.length = QSpinBox()
        self.length.setKeyboardTracking(False)
        self.length.setToolTip(plain_tip("The number of questions on the shortlist."))
        self.length.valueChanged.connect(lambda size: session.choose(shortlist_size=size))
        self.keep_button = button("Keep", "Put the selected questions on the list.", lambda: self._mark("keep"))
        self.drop_button = button("Drop", "Keep the selected questions off the list.", lambda: self._mark("drop"))
        self.reset_button = button(
            "Undo my changes", "Go back to the automatic list and merges.", lambda: session.choose(**NO_CHOICES)
        )
        self.controls = row(QLabel("Questions"), self.length, self.keep_button, self.drop_button, self.reset_button)
        self.table.selection.selectionChanged.connect(self._enable)
        self.figure.setFixedHeight(self.figure.minimumHeight())
        self.lay_out(column(self.figure, self.controls, self.table, grows=self.table))

    def refresh(self, findings: Findings) -> None:
        analysis, frame, selected = findings.run.analysis, findings.tables["questions"].frame, self._selected()
        self.table.show_frame(frame)
        self.table.setToolTip(plain_tip(findings.tables["questions"].caption))
        self.table.select_rows(frame.index[frame["question"].isin(selected)].tolist())
        self.length.blockSignals(True)
        self.length.setRange(max(len(analysis.settings.keep or ()), 1), len(analysis.trial.shortlist.order))
        self.length.setValue(len(analysis.shortlist))
        self.length.blockSignals(False)
        self.figure.setVisible("lengths" in findings.charts)
        if chart := findings.charts.get("lengths"):
            self.figure.show_figure(chart.png, self.theme)
        self._enable()

    def _selected(self) -> list[str]:
        return [self.table.cells.frame["question"].iloc[row] for row in self.table.selected_rows()]

    def _mark(self, mark: Literal["keep", "drop"]) -> None:
        self._session.mark(self._selected(), mark)

    def _enable(self, *_: object) -> None:
        for each in (self.keep_button, self.drop_button):
            each.setEnabled(self.table.selection.hasSelection())


class GroupsPage(ResultPage):
    """The groups over the heat map, which shows the symptoms of the one selected."""

    def __init__(self, session: SymptomSession, jobs: Jobs) -> None:
        super().__init__()
        self.table, self.figure, self.note = WholeTable(), FigureView(jobs), text_label()
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.selection.selectionChanged.connect(self._draw)
        self.veto_button = button(
            "Veto this merge", "Never merge these symptoms.", lambda: session.mark(sorted(self._members), "veto")
        )
        self._members: set[str] = set()
        self.lay_out(column(self.note, self.table, self.veto_button, self.figure, grows=self.table))

    def refresh(self, findings: Findings) -> None:
        chosen, groups = findings.run.analysis.selector, findings.tables["groups"]
        # Groups are numbered anew at each θ, so the selection follows the symptoms.
        followed = [index for index, group in enumerate(chosen.groups_) if self._members.intersection(group)]
        self.table.show_frame(groups.frame)
        self.table.setToolTip(plain_tip(groups.caption))
        self.table.select_rows(followed[:1] or [0])
        for each in (self.table, self.veto_button):
            each.setVisible(bool(chosen.groups_))
        none = f"No redundant symptoms at θ = {chosen.theta_:g}. Tables lists the candidates turned down."
        vetoed = f"Never merged: {listed(chosen.veto)}." if chosen.veto else ""
        show_text(self.note, f"{'' if chosen.groups_ else none} {vetoed}".strip())
        self._draw()

    def _draw(self, *_: object) -> None:
        from ...reports.symptom_figures import group_chart

        if self.findings:
            analysis = self.findings.run.analysis
            groups = analysis.selector.groups_
            group = next((row for row in self.table.selected_rows() if row < len(groups)), None)
            if group is not None:
                self._members = set(groups[group])
            self.figure.show_figure(group_chart(analysis, group).png, self.theme)


class TablesPage(ResultPage):
    def __init__(self) -> None:
        super().__init__()
        self.chooser, self.caption, self.table = Chooser("validation"), _quotable(), WholeTable()
        self.copy_button = button("Copy", "Copy the table for a spreadsheet. Ctrl+C copies some rows.", self.table.copy)
        self.chooser.currentIndexChanged.connect(self.choice_changed)
        parts = (row(self.chooser, self.copy_button), self.caption, self.table)
        self.lay_out(column(*parts, grows=self.table))

    def refresh(self, findings: Findings) -> None:
        table = findings.tables[self.chooser.choose_among({key: each.title for key, each in findings.tables.items()})]
        self.caption.setText(table.caption + " There are none." * table.frame.empty)
        self.table.show_frame(table.frame)


class FiguresPage(ResultPage):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.chooser, self.caption, self.figure = Chooser("roc"), _quotable(), FigureView(jobs)
        self.chooser.currentIndexChanged.connect(self.choice_changed)
        scroll = scrolling(self.figure)
        self.lay_out(column(self.chooser, self.caption, scroll, grows=scroll))

    def refresh(self, findings: Findings) -> None:
        chart = findings.charts[self.chooser.choose_among({key: each.title for key, each in findings.charts.items()})]
        self.caption.setText(chart.caption)
        self.figure.setMinimumHeight(chart.height)
        self.figure.show_figure(chart.png, self.theme)
