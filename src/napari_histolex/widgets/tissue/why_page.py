"""The review dock's page that says why a patch has its class."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QHideEvent, QPixmap, QShowEvent
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from ...app.inspector import Finding
from ...app.tools import Move
from ..common.parts import JobBar, button, show_text, text_label
from ..common.plots import icon_of, image_of
from ..viewer.session import ViewerSession

if TYPE_CHECKING:
    from ...tissue import PooledExplanation, ResidualExplanation

_ATOM = Qt.ItemDataRole.UserRole
_ATOM_SIDE, _PATCH_SIDE = 28, 60


class WhyPage(QWidget):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__()
        self._inspector, self._toolbox = session.inspector, session.toolbox
        tip = "Put the tool down, so that a click explains and does not paint."
        self.pick_button = button("Pick a patch", tip, partial(session.toolbox.choose, Move))
        self.headline, self.details, self.job_bar = text_label(), text_label(), JobBar(self._inspector.jobs)
        self.headline.setStyleSheet("font-weight: bold;")
        self.parts = QListWidget()
        self.parts.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.parts.setUniformItemSizes(True)
        self.parts.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.parts.itemClicked.connect(self._show_response)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 4, 2, 2)
        layout.setSpacing(4)
        for widget in (self.pick_button, self.headline, self.details, self.parts, self.job_bar):
            layout.addWidget(widget, int(widget is self.parts))

    def showEvent(self, event: QShowEvent | None) -> None:
        self._inspector.listening = True
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._inspector.listening = False
        super().hideEvent(event)

    def show_tool(self) -> None:
        self.pick_button.setVisible(self._toolbox.tool is not Move)

    def show_finding(self) -> None:
        self.parts.clear()
        finding = self._inspector.finding
        if finding is None:
            headline, details = "", "Click a patch on the image to see why it has its class."
        elif finding.explanation is None:
            headline, details = "", "There is no tissue there. Click a patch that has a class."
        else:
            from ...tissue import PooledExplanation

            if isinstance(finding.explanation, PooledExplanation):
                headline, details = self._list_atoms(finding, finding.explanation)
            else:
                headline, details = self._list_reconstructions(finding, finding.explanation)
        show_text(self.headline, headline)
        show_text(self.details, details)

    def _list_atoms(self, finding: Finding, why: PooledExplanation) -> tuple[str, str]:
        for index in np.argsort(-np.abs(why.contributions)).tolist():
            atom = finding.atoms[index]
            self._add(atom.picture, f"{why.contributions[index]:+.3f}   {atom.name}", _ATOM_SIDE).setData(_ATOM, index)
        return (
            f"{why.winner} ({why.probability:.0%}) rather than {why.runner_up}",
            f"Log-odds {why.margin:.2f} = atoms {why.contributions.sum():+.2f}, colour {why.colour:+.2f}, "
            f"baseline {why.baseline:+.2f}. Colour's share is {why.colour_share:.0%}. "
            "Click an atom to see where it responds.",
        )

    def _list_reconstructions(self, finding: Finding, why: ResidualExplanation) -> tuple[str, str]:
        self._add(why.patch, "The patch", _PATCH_SIDE)
        for name, picture, residual in zip(finding.classes, why.reconstructions, why.residuals, strict=True):
            self._add(picture, f"By the atoms of {name}\nresidual {residual:.4f}", _PATCH_SIDE)
        return why.winner, "The class whose dictionary leaves the smallest residual wins."

    def _add(self, pixels: np.ndarray, text: str, side: int) -> QListWidgetItem:
        self.parts.setIconSize(QSize(side, side))
        item = QListWidgetItem(icon_of(QPixmap.fromImage(image_of(pixels).scaled(side, side))), text)
        item.setSizeHint(QSize(side, side + 4))
        self.parts.addItem(item)
        return item

    def _show_response(self, item: QListWidgetItem) -> None:
        if (atom := item.data(_ATOM)) is not None:
            self._inspector.show_response(atom)
