"""The page with the figures of the image or of one analysis region."""

from collections.abc import Callable
from functools import partial
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMenu

from ...app.exchange import current_entry
from ...app.measurements import Figures
from ...app.scope import is_partial
from ...study.project.cells import CELL_SUFFIXES, CellFile
from ..common.panel import Fold, Panel
from ..common.parts import (
    ClassTable,
    add_action,
    button,
    file_filter,
    format_pixels,
    menu_button,
    row,
    show_text,
    switch,
    text_label,
)
from ..viewer.layer_cells import cell_layers, cells_writer
from ..viewer.session import ViewerSession
from .image_rule import ImageRuleForm
from .scope import ScopeChooser
from .step import Page

if TYPE_CHECKING:
    from ...tissue import Prediction

_ALL = "transparent"  # the colour of the row for all classes
_COUNTS, _SCORES = {"cell count": ",.0f", "cells per mm2": ",.0f"}, {"positive cell share": ".1%", "H-score": ".0f"}


def _number(value: float, style: str) -> str:
    return "n/a" if isnan(value) else format(value, style)


def _area(pixels: float, mm2: float) -> str:
    if isnan(mm2):
        return format_pixels(pixels)
    return f"{mm2 * 1e6:,.0f} µm²" if mm2 < 0.01 else f"{mm2:.3g} mm²" if mm2 < 100 else f"{mm2:,.0f} mm²"


def _verdict(prediction: Prediction) -> str:
    if is_partial(prediction) or prediction.unfamiliar:
        return "The whole image has no class."
    return f"Class of the whole image: {label}" if (label := prediction.label) else "The image shows no tissue."


class FiguresPage(Page):
    """Figures that are being worked out again are greyed."""

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.scope, self.ruling, self._figures = ScopeChooser(session), ImageRuleForm(session), Panel()
        self.ratios, self.verdict, self.note = text_label(), text_label(), text_label()
        self.ratios.setStyleSheet("font-weight: bold;")
        self.ratios.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.areas, self.lesions = ClassTable(["Class", "Share", "Area"]), ClassTable(["Class", "Lesions", "Largest"])
        self.stained = ClassTable(["Class", "Positive"])
        self.cells, self.scores = (
            ClassTable(["Class", "Cells", "Per mm²"]),
            ClassTable(["Class", "Positive", "H-score"]),
        )
        self.cells_note = text_label()
        tip = "A table of x and y, QuPath's detections, or a label image."
        self.cell_file_button = button("From a file…", tip, partial(session.attempt, self._ask_for_cells))
        tip = "Count the cells of a Points or Labels layer. They are saved in the project."
        self.cell_layer_button = menu_button("From a layer", tip, self._fill_layers)
        self.drop_button = button("Remove", "Count no cells in this image.", session.measurements.drop_cells)
        tip = "Positive cells are red, negative ones blue, and the others white."
        self.dots = switch("Show the cells on the image", tip, lambda _: self._show_dots())
        taking = row(self.cell_file_button, self.cell_layer_button, self.drop_button)
        self._figures.add(self.ratios, self.areas, self.stained, self.note, Fold("Lesions", self.lesions))
        self.add(self.scope)
        self.add_scrolling(
            self._figures,
            Fold("Cells", taking, self.cells_note, self.cells, self.scores, self.dots),
            Fold("The class of the whole image", self.verdict, self.ruling),
        )
        changes = (session.measurements.changed, session.analysis.changed, self.workspace.classes_changed)
        self.observe(self._refresh, *changes)

    def _refresh(self) -> None:
        measurements, entry, chosen = self.session.measurements, self.workspace.current, self.session.analysis.chosen
        self.setEnabled(self.results.prediction is not None)
        self.verdict.setText(_verdict(shown) if (shown := self.results.prediction) else "")
        found = measurements.found
        figures = found.figures.get(chosen.class_name if chosen else "") if found else None
        for each in (self._figures, self.cells, self.scores):
            each.setEnabled(measurements.is_current)
        self.drop_button.setEnabled(bool(entry and entry.cells))
        cells = found.cells if found else None
        self.cells.setVisible(cells is not None)
        self.dots.setVisible(cells is not None)
        self.scores.setVisible(bool(cells and figures and figures["scored cells"]))
        self.stained.setVisible(bool(found and figures and found.measurement.prediction.measuring.stain))
        hint = "Histolex counts the cells that another tool has found." * (not (entry and entry.cells))
        show_text(self.cells_note, (found and found.problem) or hint, error=bool(found and found.problem))
        self._show_dots()
        if found and figures:
            self._show_figures(found.measurement.prediction, figures)
            return
        for label in (self.ratios, self.note):
            label.hide()
        for table in (self.areas, self.lesions, self.cells):
            table.fill([])

    def _show_figures(self, prediction: Prediction, figures: Figures) -> None:
        settings, names = prediction.measuring, prediction.classes
        pairs = zip(names, self.workspace.colors_of(prediction), settings.counted(names), strict=True)
        colors = {name: color for name, color, is_counted in pairs if is_counted}

        def rows(texts: Callable[[str], list[str]]) -> list[tuple[str, list[str]]]:
            return [(color, [name, *texts(f"{name} ")]) for name, color in colors.items()]

        def area(of: str) -> str:
            return _area(figures[f"{of}pixels"], figures[f"{of}mm2"])

        def numbers(styles: dict[str, str], of: str = "") -> list[str]:
            return [_number(figures[of + column], style) for column, style in styles.items()]

        ratios = [f"{ratio.name} = {_number(figures[ratio.name], '.3f')}" for ratio in settings.ratios_of(names)]
        self.ratios.setText("\n".join(ratios))
        self.ratios.setVisible(bool(ratios))
        total = _ALL, ["All", "", area("measured area ")]
        self.areas.fill([*rows(lambda of: [*numbers({"share": ".1%"}, of), area(of)]), total])
        self.lesions.fill(rows(lambda of: [*numbers({"lesions": ",.0f"}, of), area(f"{of}largest ")]))
        if settings.stain:
            self.stained.setHorizontalHeaderLabels(["Class", f"Positive for {settings.stain}"])
            self.stained.fill(rows(partial(numbers, {f"{settings.stain} positive share": ".1%"})))
        for table, styles in [(self.cells, _COUNTS), (self.scores, _SCORES)] * ("cell count" in figures):
            table.fill([*rows(partial(numbers, styles)), (_ALL, ["All", *numbers(styles)])])
        by_hand = figures["share set by hand"]
        notes = [
            f"Not counted: {', '.join(name for name in names if name not in colors)}." * (len(colors) < len(names)),
            f"{by_hand:.1%} of this area is as you painted it." * (by_hand > 0),
            prediction.damage,
            prediction.assumption,
            "For areas in mm², type the pixel size in the Images step." * (not prediction.microns_per_pixel),
            "This model is from an earlier version, so lumens and air count as tissue." * (prediction.claims is None),
        ]
        show_text(self.note, " ".join(filter(None, notes)))

    def _show_dots(self) -> None:
        found = self.session.measurements.found
        self.session.view.show_cells(found.cells if found and self.dots.isChecked() else None)

    def _ask_for_cells(self) -> None:
        beside, kinds = current_entry(self.workspace).source.path, file_filter("Cells", CELL_SUFFIXES)
        if path := QFileDialog.getOpenFileName(self, "Read cells", str(beside.parent) if beside else "", kinds)[0]:
            self.session.measurements.take_cells(lambda _: CellFile(Path(path).resolve()))

    def _fill_layers(self, menu: QMenu) -> None:
        for layer in (layers := cell_layers(self.session.viewer)):
            add_action(menu, layer.name, partial(self.session.attempt, partial(self._take_layer, layer.name)))
        if not layers:
            add_action(menu, "There is no Points or Labels layer", lambda: None, enabled=False)

    def _take_layer(self, name: str) -> None:
        viewer, image = self.session.viewer, self.session.images.layer_of(current_entry(self.workspace))
        self.session.measurements.take_cells(cells_writer(viewer.layers[name], image, viewer))
