"""The rule that gives the whole image a class."""

from typing import get_args

from qtpy.QtWidgets import QDoubleSpinBox

from ..common.parts import chooser, plain_tip, row
from ..viewer.session import ViewerSession
from .step import Page

_RULE_TITLES = {"mean": "Mean probability", "proportion": "Share of a class", "cluster": "Largest lesion of a class"}


class ImageRuleForm(Page):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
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
        self.add(self.rule, self._limits)
        self.observe(self._show_rule, self.results.model_changed)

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
