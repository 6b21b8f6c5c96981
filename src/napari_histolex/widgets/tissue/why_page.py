"""The page that says why a patch has its class."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from qtpy.QtGui import QHideEvent, QShowEvent

from ...app.inspector import Finding
from ...app.tools import Move
from ..common.cards import Card, CardList
from ..common.parts import button, chooser, row
from ..viewer.session import ViewerSession
from .step import Page

if TYPE_CHECKING:
    from ...tissue import PooledExplanation, ResidualExplanation

_MOST_ATOMS = 40


class _Reason(NamedTuple):
    card: Card
    picture: np.ndarray
    action: Callable[[], object] = lambda: None


class WhyPage(Page):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self._inspector = session.inspector
        self._reasons: list[_Reason] = []
        tip = "Put the tool down, so that a click explains and does not paint."
        self.pick_button = button("Pick a spot", tip, partial(session.toolbox.choose, Move))
        self.kind = chooser("A wrong label on similar tissue is the usual cause. Atoms are what the model looks for.")
        self.kind.addItems(["Most similar labelled patches", "Atoms that weighed most"])
        self.kind.activated.connect(self._refresh)
        self.reasons = CardList(lambda index: self._reasons[index].picture)
        self.reasons.chosen.connect(self._follow)
        self.add(row(self.kind, self.pick_button, grows=self.kind))
        self.add(self.reasons, stretch=1)
        self.observe(self._refresh, self._inspector.changed, self.workspace.classes_changed)
        self.observe(self._show_tool, session.toolbox.changed)

    def showEvent(self, event: QShowEvent | None) -> None:
        self._inspector.listening = True
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._inspector.listening = False
        super().hideEvent(event)

    def _show_tool(self) -> None:
        self.pick_button.setEnabled(self.session.toolbox.tool is not Move)

    def _refresh(self, *_: object) -> None:
        self._reasons = list(self._explained(finding)) if (finding := self._inspector.finding) else []
        self.reasons.show_cards([reason.card for reason in self._reasons])

    def _explained(self, finding: Finding) -> Iterator[_Reason]:
        from ...tissue import PooledExplanation

        spot, why, colors, atoms = finding.patch, finding.explanation, self.workspace.colors, self.kind.currentIndex()
        if why is None:
            card = Card("There is no tissue at this spot", "Click one that has a class.")
        elif isinstance(why, PooledExplanation):
            detail = _sum_of_parts(why) if atoms else f"The next likeliest is {why.runner_up}."
            card = Card(f"This spot: {why.winner}, {why.probability:.0%}", detail, colors.get(why.winner, ""))
        else:
            detail = "Its atoms rebuild the patch with the smallest residual."
            card = Card(f"This spot: {why.winner}", detail, colors.get(why.winner, ""))
        yield _Reason(card, spot.picture, partial(self.session.visit, spot.entry, spot.geometry))
        if not atoms:
            for patch in finding.similar:
                card = Card(f"Labelled {patch.class_name}", patch.entry.source.name, colors.get(patch.class_name, ""))
                yield _Reason(card, patch.picture, partial(self.session.visit, patch.entry, patch.geometry))
        elif isinstance(why, PooledExplanation):
            yield from self._atoms(finding, why)
        elif why is not None:
            yield from _reconstructions(finding, why)

    def _atoms(self, finding: Finding, why: PooledExplanation) -> Iterator[_Reason]:
        for index in np.argsort(-np.abs(why.contributions))[:_MOST_ATOMS].tolist():
            atom, weight = finding.atoms[index], why.contributions[index]
            card = Card(atom.name, f"{abs(weight):.3f} towards {why.winner if weight > 0 else why.runner_up}")
            yield _Reason(card, atom.picture, partial(self._inspector.show_response, index))

    def _follow(self, index: int) -> None:
        self.session.attempt(self._reasons[index].action)


def _sum_of_parts(why: PooledExplanation) -> str:
    return (
        f"The log-odds against {why.runner_up} are {why.margin:.2f}: atoms {why.contributions.sum():+.2f}, "
        f"colour {why.colour:+.2f} (a share of {why.colour_share:.0%}), "
        + (f"encoder {why.encoder:+.2f}, " if why.encoder else "")
        + f"baseline {why.baseline:+.2f}."
    )


def _reconstructions(finding: Finding, why: ResidualExplanation) -> Iterator[_Reason]:
    yield _Reason(Card("The patch"), why.patch)
    for name, picture, residual in zip(finding.classes, why.reconstructions, why.residuals, strict=True):
        yield _Reason(Card(f"Rebuilt from the atoms of {name}", f"Residual {residual:.4f}"), picture)
