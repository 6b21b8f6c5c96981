"""The review dock's page of measurements, and the rule that labels the whole image."""

from math import isnan
from typing import TYPE_CHECKING, get_args

from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QDoubleSpinBox, QLabel, QVBoxLayout, QWidget

from ...app.scope import is_partial
from ...progress import Progress
from ...study import Region
from ..common.parts import (
    ClassTable,
    JobBar,
    chooser,
    column,
    figures_table,
    format_pixels,
    plain_tip,
    row,
    scrolling,
    show_text,
    text_label,
)
from ..viewer.session import ViewerSession

if TYPE_CHECKING:
    import pandas as pd

    from ...tissue import Prediction

_MOST_REGIONS = 100
_RULE_TITLES = {"mean": "Mean probability", "proportion": "Share of a class", "cluster": "Largest lesion of a class"}


def _area(pixels: float, mm2: float) -> str:
    return format_pixels(pixels) if isnan(mm2) else f"{mm2:.3g} mm²"


class AreasPage(QWidget):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__()
        self._session, self._workspace, self._results = session, session.workspace, session.results
        self._regions: list[Region] = []
        self._by_region: pd.DataFrame | None = None
        self.scope = chooser("Measure the whole image, or within a region that you drew. The largest come first.")
        self.scope.activated.connect(self._choose_scope)
        self.legend = figures_table("Class", "Share", "Area")
        self.lesions = figures_table("Class", "Lesions", "Largest")
        self.scale_note, self.job_bar = text_label(), JobBar(session.measuring)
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
        parts = (self.scope, self.legend, self.scale_note, self.lesions, QLabel("Label the image by"), self.rule)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(scrolling(column(*parts, self._limits, self.job_bar)))

    def showEvent(self, event: QShowEvent | None) -> None:
        self.measure()
        super().showEvent(event)

    def measure(self) -> None:
        """Show the whole image's areas at once, and work out the rest while the page is in view."""
        entry, prediction = self._workspace.current, self._results.prediction
        if entry is None or prediction is None:
            return
        self._name_whole()
        if self.scope.currentIndex() < 1:
            self._fill_legend(prediction, prediction.areas())
        if not self.isVisible():
            return
        regions = sorted(entry.annotation.regions(), key=lambda region: -region.geometry.area)[:_MOST_REGIONS]

        def work(_: Progress) -> tuple[pd.DataFrame, pd.DataFrame]:
            from ...tissue import lesions, region_areas

            return lesions(prediction), region_areas(prediction, regions)

        def use(tables: tuple[pd.DataFrame, pd.DataFrame]) -> None:
            if self._results.prediction is prediction:
                self._list_regions(regions, tables[1])
                figures = tables[0].itertuples(index=False)
                self._fill(self.lesions, prediction, [[f"{n:,}", _area(*largest)] for _, n, *largest in figures])

        self._session.measuring.start("Measuring", work, use)

    def forget_image(self) -> None:
        self._regions, self._by_region = [], None
        self.scope.clear()
        self.scope.addItem("")
        self._name_whole()
        self.lesions.fill([])

    def _name_whole(self) -> None:
        self.scope.setItemText(0, "The classified part" if is_partial(self._results.prediction) else "The whole image")

    def show_rule(self) -> None:
        if (trained := self._results.trained) is None:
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
        self._session.results.set_image_rule(name, self.positive.currentText(), starting.get(name))

    def _apply_rule(self) -> None:
        name = self.rule.currentData()
        threshold = self.threshold.value() / (100 if name == "proportion" else 1)
        self._session.results.set_image_rule(name, self.positive.currentText(), threshold)

    def _list_regions(self, regions: list[Region], areas: pd.DataFrame) -> None:
        index = self.scope.currentIndex()
        chosen = self._regions[index - 1] if index > 0 else None
        self.forget_image()
        self._regions, self._by_region = regions, areas
        self.scope.addItems([f"Within region {n} ({region.class_name})" for n, region in enumerate(regions, 1)])
        self.scope.setCurrentIndex(regions.index(chosen) + 1 if chosen in regions else 0)
        self._show_scope()

    def _choose_scope(self, index: int) -> None:
        self._session.queue.select(None)
        self._session.view.mark(self._regions[index - 1].geometry if index else None)
        self._show_scope()

    def _show_scope(self) -> None:
        index, areas = self.scope.currentIndex(), self._by_region
        if prediction := self._results.prediction:
            within = index > 0 and areas is not None
            self._fill_legend(
                prediction, areas[areas["region"] == index] if within and areas is not None else prediction.areas()
            )

    def _fill_legend(self, prediction: Prediction, areas: pd.DataFrame) -> None:
        figures = zip(areas["share"], areas["pixels"], areas["mm2"], strict=True)
        self._fill(self.legend, prediction, [[f"{share:.1%}", _area(*size)] for share, *size in figures])
        show_text(self.scale_note, "" if prediction.microns_per_pixel else "For mm², give the layer a scale and units.")

    def _fill(self, table: ClassTable, prediction: Prediction, figures: list[list[str]]) -> None:
        rows = zip(self._workspace.colors_of(prediction), prediction.classes, figures, strict=False)
        table.fill([(color, [name, *texts]) for color, name, texts in rows])
