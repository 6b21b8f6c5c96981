"""The page of areas, and the rule that labels the whole image."""

from math import isnan
from typing import TYPE_CHECKING, get_args

from qtpy.compat import isalive
from qtpy.QtWidgets import QDoubleSpinBox

from ...app.scope import is_partial
from ...progress import Progress
from ...study import Region
from ...study.classes import is_ignore
from ..common.lines import Lines
from ..common.panel import Fold
from ..common.parts import ClassTable, chooser, format_pixels, plain_tip, row, show_text, text_label
from ..viewer.session import ViewerSession
from .step import Page

if TYPE_CHECKING:
    import pandas as pd

    from ...tissue import Prediction

_MOST_REGIONS = 100
_RULE_TITLES = {"mean": "Mean probability", "proportion": "Share of a class", "cluster": "Largest lesion of a class"}


def _area(pixels: float, mm2: float) -> str:
    return format_pixels(pixels) if isnan(mm2) else f"{mm2:.3g} mm²"


def _verdict(prediction: Prediction) -> str:
    if is_partial(prediction) or prediction.unfamiliar:
        return "The whole image has no class."
    return f"Class of the whole image: {label}" if (label := prediction.label) else "The image shows no tissue."


class AreasPage(Page):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self._regions: list[Region] = []
        self._whole: pd.DataFrame | None = None
        self._by_region: pd.DataFrame | None = None
        self.scope = chooser("Measure the whole image, or within a region that you drew. The largest come first.")
        self.scope.activated.connect(self._choose_scope)
        self.legend = ClassTable(["Class", "Share", "Area"])
        self.lesions = ClassTable(["Class", "Lesions", "Largest"])
        self.scale_note, self.verdict = text_label(), Lines(2)
        self.verdict.setStyleSheet("font-weight: bold;")
        self.rule = chooser("How the patches decide the label of the whole image.")
        self.positive = chooser("The class that the rule looks for.")
        self.threshold = QDoubleSpinBox()
        self.threshold.setKeyboardTracking(False)
        self.threshold.setToolTip(
            plain_tip("The image takes the class from this share, or this many patches, upwards.")
        )
        self._limits = row(self.positive, self.threshold)
        self.threshold.setSizePolicy(self.positive.sizePolicy())
        self.rule.activated.connect(self._choose_rule)
        self.positive.activated.connect(self._apply_rule)
        self.threshold.valueChanged.connect(self._apply_rule)
        ruling = Fold("How the whole image gets its class", self.rule, self._limits)
        self.add_scrolling(
            self.scope, self.legend, self.verdict, Fold("Lesions", self.lesions), ruling, self.scale_note
        )
        workspace = self.workspace
        self.observe(self._forget_image, workspace.current_changed)
        shown = (workspace.current_changed, self.results.prediction_changed)
        self.observe(self._measure, *shown, workspace.classes_changed, workspace.regions_changed)
        self.observe(self._show_rule, self.results.model_changed)

    def _measure(self) -> None:
        entry, prediction = self.workspace.current, self.results.prediction
        self.setEnabled(prediction is not None)
        if entry is None or prediction is None:
            return
        self._name_whole()
        self.verdict.setText(_verdict(prediction))
        regions = sorted(entry.annotation.regions(), key=lambda region: -region.geometry.area)[:_MOST_REGIONS]

        def work(_: Progress) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
            from ...tissue import lesions, region_areas

            return lesions(prediction), prediction.areas(), region_areas(prediction, regions)

        def use(tables: tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]) -> None:
            if isalive(self) and self.results.prediction is prediction:
                self._list_regions(regions, *tables[1:])
                figures = tables[0].itertuples(index=False)
                self._fill(self.lesions, prediction, [[f"{n:,}", _area(*largest)] for _, n, *largest in figures])

        self.session.measuring.start("Measuring", work, use)

    def _forget_image(self) -> None:
        self._regions, self._whole, self._by_region = [], None, None
        self.scope.clear()
        self.scope.addItem("")
        self._name_whole()
        self.verdict.setText("")
        for table in (self.legend, self.lesions):
            table.fill(
                [(color, [name, "", ""]) for name, color in self.workspace.colors.items() if not is_ignore(name)]
            )

    def _name_whole(self) -> None:
        self.scope.setItemText(0, "The classified part" if is_partial(self.results.prediction) else "The whole image")

    def _show_rule(self) -> None:
        if (trained := self.results.trained) is None:
            return
        from ...tissue.settings import ImageRuleName

        rule, names = trained.model.record.image_rule, get_args(ImageRuleName)
        self.rule.clear()
        for name in names:
            self.rule.addItem(_RULE_TITLES[name], name)
        self.rule.setCurrentIndex(names.index(rule.name))
        self.positive.clear()
        self.positive.addItems(trained.model.classes)
        self.positive.setCurrentIndex(rule.positive)
        self._limits.setVisible(rule.name != "mean")
        share = rule.name == "proportion"
        self.threshold.blockSignals(True)
        self.threshold.setRange(0, 100 if share else 1e9)
        self.threshold.setDecimals(1 if share else 0)
        self.threshold.setSuffix(" %" if share else " patches")
        self.threshold.setValue(100 * rule.threshold if share else rule.threshold)
        self.threshold.blockSignals(False)

    def _choose_rule(self) -> None:
        name = self.rule.currentData()
        starting = {"proportion": 0.1, "cluster": 25}
        self.session.results.set_image_rule(name, self.positive.currentText(), starting.get(name))

    def _apply_rule(self) -> None:
        name = self.rule.currentData()
        threshold = self.threshold.value() / (100 if name == "proportion" else 1)
        self.session.results.set_image_rule(name, self.positive.currentText(), threshold)

    def _list_regions(self, regions: list[Region], whole: pd.DataFrame, areas: pd.DataFrame) -> None:
        index = self.scope.currentIndex()
        chosen = self._regions[index - 1] if index > 0 else None
        self._regions, self._whole, self._by_region = regions, whole, areas
        while self.scope.count() > 1:
            self.scope.removeItem(1)
        self.scope.addItems([f"Within region {n} ({region.class_name})" for n, region in enumerate(regions, 1)])
        self.scope.setCurrentIndex(regions.index(chosen) + 1 if chosen in regions else 0)
        self._show_scope()

    def _choose_scope(self, index: int) -> None:
        self.session.view.mark(self._regions[index - 1].geometry if index else None)
        self._show_scope()

    def _show_scope(self) -> None:
        index, areas = self.scope.currentIndex(), self._by_region
        if (prediction := self.results.prediction) and areas is not None and self._whole is not None:
            self._fill_legend(prediction, areas[areas["region"] == index] if index > 0 else self._whole)

    def _fill_legend(self, prediction: Prediction, areas: pd.DataFrame) -> None:
        figures = zip(areas["share"], areas["pixels"], areas["mm2"], strict=True)
        self._fill(self.legend, prediction, [[f"{share:.1%}", _area(*size)] for share, *size in figures])
        remedy = "For areas in mm², type the pixel size in the Images step." * (not prediction.microns_per_pixel)
        show_text(self.scale_note, " ".join(filter(None, [prediction.damage, prediction.assumption, remedy])))

    def _fill(self, table: ClassTable, prediction: Prediction, figures: list[list[str]]) -> None:
        rows = zip(self.workspace.colors_of(prediction), prediction.classes, figures, strict=False)
        table.fill([(color, [name, *texts]) for color, name, texts in rows])
