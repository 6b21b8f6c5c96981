"""The page of measuring settings. They belong to the model in use."""

from collections.abc import Collection
from functools import partial
from itertools import compress, permutations
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QCheckBox, QGridLayout, QLabel, QMenu, QWidget

from ...base.errors import HistolexError
from ...base.names import name_key
from ...tissue.measure.settings import MeasureSettings
from ..common.panel import Fold, Panel
from ..common.parts import (
    Slider,
    add_action,
    button,
    chooser,
    menu_button,
    row,
    show_text,
    switch,
    text_field,
    text_label,
)
from ..common.settings_form import SettingsForm
from ..viewer.session import ViewerSession
from .step import Page

if TYPE_CHECKING:
    from ...tissue import TissueModel

_MOST_DENSITY, _PER_DENSITY = 2, 100  # and steps of the slider
_CLEAN_UP = ("as_painted", "smallest_object", "largest_hole", "smallest_lesion", "widest_seam")


class _Part(Page):
    """Changes some of the settings, and says under its fields why a change was refused."""

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.problem, self._shown = text_label(), None
        self.problem.hide()
        self.observe(self._follow, self.results.model_changed)

    @property
    def model(self) -> TissueModel:
        assert self.results.trained
        return self.results.trained.model

    def change(self, **changes: Any) -> bool:
        try:
            self.results.set_measuring(**changes)
        except HistolexError as error:
            show_text(self.problem, str(error), error=True)
            return False
        show_text(self.problem, "")
        return True

    def _follow(self) -> None:
        if self.results.trained and (state := self.state()) != self._shown:
            self._shown = state
            self.problem.hide()
            self.refresh()

    def state(self) -> Any:
        """All that the part shows. While it stays the same, what the user is typing is left alone."""
        raise NotImplementedError

    def refresh(self) -> None:
        raise NotImplementedError


def _emptied(panel: QWidget) -> None:
    while (layout := panel.layout()) and (item := layout.takeAt(0)):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()


class ClassSwitches(_Part):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.counted: dict[str, QCheckBox] = {}
        self.with_space: dict[str, QCheckBox] = {}
        self._table = QWidget()
        self._grid = QGridLayout(self._table)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(2)
        self._grid.setColumnStretch(0, 1)
        self.add(self._table, self.problem)

    def state(self) -> Any:
        settings, names, claims = self.model.measuring, self.model.classes, self.model.record.claims
        return names, settings.counted(names), settings.keeps_space(names, claims or [True] * len(names))

    def refresh(self) -> None:
        names, counted, with_space = self.state()
        if names != list(self.counted):
            self._list(names)
        for boxes, ticks in [(self.counted, counted), (self.with_space, with_space)]:
            for box, tick in zip(boxes.values(), ticks, strict=True):
                box.setChecked(tick)

    def _list(self, names: list[str]) -> None:
        _emptied(self._table)
        tip = "Untick to leave a class, such as necrosis or folds, out of every figure."
        self.counted = {name: switch("", tip, self._count) for name in names}
        tip = "Tick to count a class's lumens, air or fat vacuoles as that class. It starts as your labels suggest."
        self.with_space = {name: switch("", tip, partial(self._keep_space, name)) for name in names}
        for line, name in enumerate(names, 1):
            self._grid.addWidget(text_label(name), line, 0)
        for place, (title, boxes) in enumerate({"Counted": self.counted, "With empty space": self.with_space}.items()):
            for line, widget in enumerate([QLabel(title), *boxes.values()]):
                self._grid.addWidget(widget, line, place + 1, Qt.AlignmentFlag.AlignHCenter)

    def _count(self, _: bool) -> None:
        self.change(not_counted=[name for name, box in self.counted.items() if not box.isChecked()])
        self.refresh()

    def _keep_space(self, name: str, keeps: bool) -> None:
        lists = self.model.measuring.model_dump(include={"with_space", "without_space"})
        lists = {key: [each for each in names if name_key(each) != name_key(name)] for key, names in lists.items()}
        lists["with_space" if keeps else "without_space"].append(name)
        self.change(**lists)


class Ratios(_Part):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.listed = Panel()
        tip = "A class or a sum in brackets, over another. Press Enter to add it."
        self.field = text_field("Name = A / (A + B), then Enter", tip)
        self.field.returnPressed.connect(self._add)
        self.suggest_button = menu_button("Suggest", "Start from a ratio of two classes.", self._fill_menu)
        self.add(self.listed, row(self.field, self.suggest_button, grows=self.field), self.problem)

    def state(self) -> Any:
        return self.model.measuring.ratios

    def refresh(self) -> None:
        _emptied(self.listed)
        for text in (ratios := self.state()):
            remove = partial(self.change, ratios=[each for each in ratios if each != text])
            self.listed.add(row(label := text_label(text), button("Remove", "Drop this ratio.", remove), grows=label))

    def _add(self) -> None:
        if (text := self.field.text().strip()) and self.change(ratios=[*self.state(), text]):
            self.field.clear()
            self.session.canvas.take_keys()

    def _fill_menu(self, menu: QMenu) -> None:
        names = list(compress(self.model.classes, self.model.measuring.counted(self.model.classes)))
        menus = {name: menu.addMenu(f"{name} over".replace("&", "&&")) or menu for name in names}
        for above, other in permutations(names, 2):
            for below in (f"({other} + {above})", other):
                add_action(menus[above], below, partial(self._start_from, f"Ratio = {above} / {below}"))

    def _start_from(self, text: str) -> None:
        self.field.setText(text)
        self.field.setFocus()
        self.field.setSelection(0, text.index(" "))


class Form(_Part):
    """The form is slow to make, so it waits until it is unfolded."""

    def __init__(self, session: ViewerSession, fields: Collection[str]) -> None:
        super().__init__(session)
        self.form: SettingsForm | None = None
        self._fields, self._options = set(fields), dict[str, Any]()
        self.add(self.problem)

    def state(self) -> Any:
        return self.model.measuring.model_dump(include=self._fields, exclude_defaults=True), self.model.classes

    def refresh(self) -> None:
        if self.form is None:
            self.form = SettingsForm(
                MeasureSettings, self._options, without=MeasureSettings.model_fields.keys() - self._fields
            )
            self.form.finished.connect(self._apply)
            self.column.insertWidget(0, self.form)
        usual = MeasureSettings().sized(format_1=self.model.record.claims is None)
        self._options.clear()
        self._options.update(self.state()[0])
        self.form.refresh(usual)

    def _apply(self) -> None:
        self.change(**MeasureSettings().model_dump(include=self._fields) | self._options)


class Stain(_Part):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.form = Form(session, ["stain"])
        tip = "The optical density from which tissue is positive. Zoom in to judge it."
        self.slider = Slider("Threshold", tip, (1, _MOST_DENSITY * _PER_DENSITY), self._slide)
        self.slider.bar.sliderReleased.connect(lambda: self._slide(self.slider.bar.value()))
        self.preview = switch("Show what is positive, in red", "Untick to see the tissue.", lambda _: self.refresh())
        self.preview.setChecked(True)
        self.add(self.form, self.slider, self.preview)

    def state(self) -> Any:
        return self.model.measuring.stain, self.model.measuring.stain_threshold

    def refresh(self) -> None:
        stain, threshold = self.state()
        for each in (self.slider, self.preview):
            each.setEnabled(stain is not None)
        self._show(threshold)

    def _show(self, threshold: float) -> None:
        self.slider.show_value(round(threshold * _PER_DENSITY), f"{threshold:.2f}")
        self.session.stain_preview.show(threshold if self.state()[0] and self.preview.isChecked() else None)

    def _slide(self, value: int) -> None:
        self._show(value / _PER_DENSITY)
        if not self.slider.bar.isSliderDown():
            self.change(stain_threshold=value / _PER_DENSITY)

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._shown = None
        self.session.stain_preview.show(None)
        super().hideEvent(event)


class FoundRegions(_Part):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.margin = chooser("Also measure bands inside and outside this class's border, in every image.")
        self.margin.activated.connect(self._choose)
        self.form = Form(session, ["find_regions", "margin_width", "margin_gap"])
        self.add(row(QLabel("Margin of"), self.margin, grows=self.margin), self.problem, self.form)

    def state(self) -> Any:
        return self.model.classes, self.model.measuring.margin_class

    def refresh(self) -> None:
        names, chosen = self.state()
        self.margin.clear()
        for name in [None, *names]:
            self.margin.addItem(name or "none", name)
        self.margin.setCurrentIndex(list(map(name_key, names)).index(name_key(chosen)) + 1 if chosen else 0)

    def _choose(self, _: int) -> None:
        self.change(margin_class=self.margin.currentData())
        self.refresh()


class MeasuringPage(Page):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.ratios, self.classes, self.stain = Ratios(session), ClassSwitches(session), Stain(session)
        self.clean_up, self.found = Form(session, _CLEAN_UP), FoundRegions(session)
        self.grading = Form(session, ["cell_measurement", "cell_thresholds"])
        parts = {
            "Ratios": self.ratios,
            "What counts": self.classes,
            "Clean-up": self.clean_up,
            "Stain": self.stain,
            "Regions to find in every image": self.found,
            "Grading cells by a measurement": self.grading,
        }
        self.folds = {title: Fold(title, part) for title, part in parts.items()}
        self.folds["Ratios"].set_open(True)
        self.add_scrolling(*self.folds.values())
        self.observe(self._enable, self.results.model_changed)

    def advice(self) -> str:
        if self.results.borrowed:
            return "This model was loaded. To keep a change, press Save model in the Train step."
        return "These settings hold for every image, and are saved with the model."

    def _enable(self) -> None:
        self.setEnabled(self.results.trained is not None)
