"""The page on which the user names the class at random points, and gets each share with its interval."""

from collections.abc import Mapping
from dataclasses import astuple
from functools import partial
from math import isnan, nan
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qtpy.compat import isalive
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QFileDialog, QMenu

from ...app.audits import Kept, covers_glass, region_name
from ...base.words import counted
from ...study import Region
from ...study.classes import IGNORE
from ..common.parts import ClassTable, add_action, button, chooser, confirmed, menu_button, row, switch, text_label
from ..viewer.keys import CANNOT_TELL_KEY
from ..viewer.session import ViewerSession
from .step import Page

if TYPE_CHECKING:
    from ...tissue import Audit, Prediction

_SIZES, _USUAL, _MORE = (50, 100, 200, 400), 100, 50  # points
_NO_COLOR = "transparent"


class _Area(NamedTuple):
    title: str
    region: Region | None
    kept: Kept | None
    is_there: bool = True  # False for an outline that has since been changed or deleted


class AuditPage(Page):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        audits = self._audits = session.audits
        self._areas: list[_Area] = []
        self._earlier: Kept | None = None
        self._tabled: tuple[object, ...] = ()
        self._glass_for: tuple[object, ...] = ()
        self._figuring = session.scheduler.lane()
        self.area = chooser("Audit the whole image, or one analysis region.")
        self.area.activated.connect(self._choose_area)
        self.start_button = button("Start", "Show the points one at a time, without the overlay.", self._start)
        self.more_button = menu_button("More", "Add points, export or delete.", self._fill_menu)
        self._choosing = row(self.area, self.start_button, self.more_button, grows=self.area)

        self.n_points = chooser("Four times the points give an interval that is half as wide.")
        self.n_points.addItems([f"{each} points" for each in _SIZES])
        self.n_points.setCurrentIndex(_SIZES.index(_USUAL))
        tip = "This finds pale tissue that the map took for glass, but on a slide it takes half of the points."
        self.glass = switch("Points on the glass too", tip, lambda _: None)
        self._options = row(self.n_points, self.glass, grows=self.n_points)

        tip = "Glass, air, a tear, or anything else that is not to be measured."
        self.empty_button = button("Empty (0)", tip, partial(audits.answer, IGNORE))
        tip = "There is tissue, but you cannot tell its class."
        self.untold_button = button(f"Cannot tell ({CANNOT_TELL_KEY})", tip, partial(audits.answer, None))
        self.undo_button = button("Undo", "Take back the last answer (Ctrl+Z).", audits.undo)
        self.stop_button = button("Pause", "Your answers are kept, and you can go on later (Esc).", session.escape)
        self._answering = row(self.empty_button, self.untold_button, self.undo_button, self.stop_button)

        self.status, self.table = text_label(), ClassTable(["Figure", "Map", "Audit", "95% interval"])
        self.add(self._choosing, self._answering)
        self.add_scrolling(self._options, self.status, self.table)
        signals = (audits.changed, audits.selection_changed, audits.jobs.changed, session.analysis.changed)
        shown = (self.results.prediction_changed, self.results.model_changed, self.workspace.classes_changed)
        self.observe(self._refresh, *signals, *shown)

    def hideEvent(self, event: QHideEvent | None) -> None:
        if not (event and event.spontaneous()):
            self._audits.jobs.drop()
            self._audits.select(None)
        super().hideEvent(event)

    def advice(self) -> str:
        if self._audits.selected:
            return "What lies at the very centre of the cross? Press the class's number, or click it below."
        return "How far off is the map? Name the class at random points, and get each share with a 95% interval."

    @property
    def _chosen(self) -> _Area:
        return self._areas[self.area.currentIndex()]

    def _list_areas(self) -> None:
        analysis, audits = self.session.analysis, self._audits.of(self.workspace.current)
        self._areas = []
        for region in (None, *analysis.regions):
            kept = next((each for each in audits if each.audit.is_of(region)), None)
            self._areas.append(_Area(region.class_name if region else "The whole image", region, kept))
        index = next(at for at, each in enumerate(self._areas) if each.region is analysis.chosen)
        for kept in [each for each in audits if all(each is not area.kept for area in self._areas)]:
            index = len(self._areas) if kept is self._earlier else index
            self._areas.append(_Area(region_name(kept.audit, ()), None, kept, is_there=False))
        self.area.clear()
        self.area.addItems([each.title + " ✓" * bool(each.kept and not each.kept.n_left) for each in self._areas])
        self.area.setCurrentIndex(index)

    def _choose_area(self, index: int) -> None:
        area = self._areas[index]
        self._earlier = None if area.is_there else area.kept
        self.session.analysis.choose(area.region.class_name if area.region else "")

    def _refresh(self) -> None:
        audits, asked = self._audits, self._audits.selected
        if asked:
            self.status.setText(f"Point {len(asked.audit.answers) + 1:,} of {asked.audit.n_points:,}")
            self.undo_button.setEnabled(bool(asked.audit.answers))
            self._tabled = ()
            self._figuring.drop()
        else:
            self._list_areas()
            self._show_area(self._chosen)
        kept = asked or self._chosen.kept
        self._choosing.setVisible(not asked)
        self._answering.setVisible(bool(asked))
        self._options.setVisible(not kept)
        self.table.setVisible(bool(self._tabled))
        self.start_button.setText("Go on" if kept else "Start")
        self.start_button.setEnabled(bool(kept.n_left if kept else audits.fresh_overlay) and not audits.jobs.busy)

    def _show_area(self, area: _Area) -> None:
        if (scope := (self.workspace.current, area.region is None)) != self._glass_for:
            self._glass_for = scope
            self.glass.setChecked(covers_glass(self.workspace.current, area.region))
        if area.kept is None or not area.kept.audit.answers:
            self._tabled = ()
            self._figuring.drop()
            self.status.setText("The overlay and your labels are hidden while you answer. The model learns nothing.")
            return
        audit, prediction = self._audits.as_measured(area.kept), self._audits.fresh_overlay if area.is_there else None
        if (tabled := (area.title, area.kept.file, audit.measuring, prediction, self.workspace.colors)) == self._tabled:
            return
        self._tabled = tabled
        self.status.setText(f"{area.title}: {_basis(audit)}")
        self.table.fill([])

        def show(rows: list[list[str]]) -> None:
            if isalive(self):
                self.table.fill([(self.workspace.colors.get(texts[0], _NO_COLOR), texts) for texts in rows])

        self._figuring.start("", lambda _: _rows(audit, prediction, area.region), show)

    def _start(self) -> None:
        if kept := self._chosen.kept:
            self._audits.select(kept)
        else:
            n_points = _SIZES[self.n_points.currentIndex()]
            begin = partial(self._audits.begin, n_points, self._chosen.region, glass=self.glass.isChecked())
            self.session.attempt(begin)

    def _fill_menu(self, menu: QMenu) -> None:
        if kept := self._chosen.kept:
            more = partial(self._audits.extend, kept, _MORE)
            add_action(menu, f"Add {_MORE} points", more, enabled=kept.audit.n_spare >= _MORE)
            add_action(menu, "Delete this audit", partial(self._delete, kept))
        is_answered = any(each.audit.answers for each in self._audits.listed)
        for subject in ("results", "answers"):
            add_action(
                menu, f"Export the {subject} of all audits…", partial(self._export, subject), enabled=is_answered
            )

    def _delete(self, kept: Kept) -> None:
        n_answers = len(kept.audit.answers)
        if not n_answers or confirmed(self, f"Delete this audit and its {counted(n_answers, 'answer')} for good?"):
            self._audits.delete(kept)

    def _export(self, subject: str) -> None:
        session, projects = self.session, self.session.projects
        suggested = Path(projects.folder if projects.folder and projects.is_chosen else "", f"audit_{subject}.csv")
        if chosen := QFileDialog.getSaveFileName(self, "Export", str(suggested), "CSV table (*.csv)")[0]:
            export = self._audits.export(session.analysis.regions, answers=subject == "answers")
            session.exchange.export(export, Path(chosen if chosen.lower().endswith(".csv") else f"{chosen}.csv"))


def _basis(audit: Audit) -> str:
    n_answers = len(audit.answers)
    points = (
        counted(n_answers, "point") if n_answers == audit.n_points else f"{n_answers:,} of {audit.n_points:,} points"
    )
    return f"from {points}." + " Any tissue that the map took for glass is left out." * (not audit.glass)


def _rows(audit: Audit, prediction: Prediction | None, region: Region | None) -> list[list[str]]:
    """The table's text. The map's figure for a ratio or share is there only while the map has the audit's classes."""
    from ...tissue.measure.spans import Spans, tally

    shares, ratios = {}, {}
    if prediction:
        spans = Spans([region.geometry] if region else [], prediction.image_shape)
        pixels = tally(prediction.measured, len(prediction.classes), spans)[-1]
        shares = dict(zip(prediction.classes, pixels / pixels.sum(), strict=True)) if pixels.any() else {}
        ratios = {each.name: each.of(pixels.tolist()) for each in prediction.measuring.ratios_of(prediction.classes)}

    def line(row: tuple[Any, ...], on_map: Mapping[str, float], style: str) -> list[str]:
        name, *numbers = row
        mapped, value, low, high = ("" if isnan(n) else format(n, style) for n in (on_map.get(name, nan), *numbers))
        return [name, mapped, value, f"{low.removesuffix('%')}–{high.replace('inf', '∞')}"]

    rows = [line(each, ratios, ".2f") for each in audit.ratios().itertuples(index=False)]
    rows += [line(each, shares, ".1%") for each in audit.estimate().itertuples(index=False)]
    if None in audit.answers:
        rows.append(line(("Cannot tell, and so left out", *astuple(audit.untold())), {}, ".1%"))
    return rows
