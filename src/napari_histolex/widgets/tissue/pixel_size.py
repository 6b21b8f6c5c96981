"""The review dock's field for the image's pixel size, and what was assumed for want of one."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractSpinBox, QDoubleSpinBox, QLabel, QVBoxLayout, QWidget

from ..common.parts import plain_tip, row, show_text, text_label
from ..viewer.session import ViewerSession

_MOST_MICRONS = 1000


class PixelSizeField(QWidget):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__()
        self._session = session
        self.microns = QDoubleSpinBox()
        self.microns.setDecimals(4)
        self.microns.setRange(0, _MOST_MICRONS)
        self.microns.setSpecialValueText("unknown")
        self.microns.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.microns.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.microns.setToolTip(plain_tip("About 0.5 for a 20× scan and 0.25 for 40×. It sets the layer's scale."))
        self.microns.editingFinished.connect(self._apply)
        self.assumption = text_label()
        self._shown = 0.0
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(row(QLabel("Pixel size, µm"), self.microns))
        layout.addWidget(self.assumption)

    def refresh(self) -> None:
        workspace, results = self._session.workspace, self._session.results
        entry, prediction = workspace.current, results.prediction
        self.setEnabled(entry is not None)
        size = entry.source.microns_per_pixel if entry else None
        # An overlay that arrives must not wipe what is being typed.
        if (shown := round(size or 0, self.microns.decimals())) != self._shown or not self.microns.hasFocus():
            self.microns.setValue(shown)
            self._shown = self.microns.value()
        text = prediction.assumption if prediction else ""
        show_text(self.assumption, text)

    def _apply(self) -> None:
        entry, images = self._session.workspace.current, self._session.images
        if entry and images.is_open(entry) and self.microns.value() not in (0, self._shown):
            images.set_pixel_size(entry, self.microns.value())
        self.microns.setValue(self._shown)
