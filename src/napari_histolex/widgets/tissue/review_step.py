"""The step in which the user looks the overlay over, and corrects it."""

from qtpy.QtWidgets import QLabel

from ...app.checks import Check
from ...app.overlay_view import ProbabilityMap, ResponseMap
from ...app.scope import Scope, is_large, is_partial
from ...app.tools import Move
from ..common.parts import Slider, button, chooser, row, switch
from ..viewer.session import ViewerSession
from .export_button import ExportButton
from .queue_page import QueuePage
from .step import Page, Step
from .why_page import WhyPage

UNFAMILIAR = "This image is unlike those the model learned from. Check its stain, focus and magnification."
PARTIAL = "Only part of this image is classified so far, and only that part is measured."


def overlay_trouble(session: ViewerSession) -> str:
    """Why the current image's overlay is not to be relied on, if it is not."""
    results, entry = session.results, session.workspace.current
    if (prediction := results.prediction) is None or entry is None:
        return "The overlay is on its way." if session.live.updating else "This image has no overlay. Press Classify."
    if is_partial(prediction):
        return PARTIAL
    if prediction.unfamiliar:
        return UNFAMILIAR
    if results.overlay_is_stale and not session.live.updating:
        return f"This overlay is out of date. Press {'Train' if results.model_is_stale else 'Classify'} to renew it."
    return ""


class ReviewStep(Step):
    title = "Review"

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.checked = switch("This image looks right", "Mark it as checked in the list of images.", self._check)
        tip = "Overlay this image with the model in use, or go on with a partial overlay."
        self.classify_button = button("Classify", tip, session.live.classify)
        self.add(row(self.checked, self.classify_button, grows=self.checked))
        self.queue, self.why, self.display = QueuePage(session), WhyPage(session), DisplayPage(session)
        self.pages = self.add_pages(
            {"Places to check": self.queue, "Why this class?": self.why, "Display": self.display}
        )
        self.pages.currentChanged.connect(self._turn_page)
        results = self.results
        shown = (self.workspace.current_changed, results.prediction_changed, results.model_changed)
        self.observe(self._show_state, *shown, session.live.changed, session.checks.changed)
        self.observe(
            self.show_hint, session.queue.selection_changed, session.toolbox.changed, session.inspector.changed
        )

    def advice(self) -> str:
        session, page = self.session, self.pages.currentWidget()
        if session.queue.selected:
            return "Is the class in the frame right? If so, press Accept. If not, click the right class below."
        if trouble := overlay_trouble(session):
            return trouble
        if page is self.why and session.toolbox.tool is not Move:
            return "Paint to correct a label. To ask about another spot, press Pick a spot."
        if page is self.why and session.inspector.finding:
            return "Is one of these labelled wrongly? Click it to go there, then paint over it."
        if page is self.why:
            return "Click a spot on the image to see the patches you labelled that look most like it."
        if page is self.queue and any(not item.answer for item in session.queue.items):
            return "Click a place to go there, or press Next."
        return "Paint over any mistakes, or press Find places to see where the model is unsure."

    def _show_state(self) -> None:
        session, results, entry = self.session, self.results, self.workspace.current
        is_whole = bool(entry and results.is_overlaid(entry) and not is_partial(results.prediction))
        self.classify_button.setEnabled(bool(entry and results.trained and not (is_whole or session.live.updating)))
        self.checked.setEnabled(bool(entry and results.is_overlaid(entry)))
        self.checked.setChecked(session.checks.of(entry) is Check.CURRENT)

    def _check(self, checked: bool) -> None:
        if entry := self.workspace.current:
            self.session.checks.set_checked(entry, checked)

    def _turn_page(self) -> None:
        if self.pages.currentWidget() is self.why:
            self.session.toolbox.choose(Move)
        self.show_hint()


class DisplayPage(Page):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        canvas, view = session.canvas, session.view
        self._offered: list[tuple[ProbabilityMap | ResponseMap | None, bool]] = []
        self.shown = switch("Overlay (O)", "Show or hide the overlay.", lambda _: canvas.toggle_overlay())
        self.outlines = switch("Outlines", "Draw the borders between the classes.", canvas.set_outlined)
        self.legend = switch("Legend", "Name the colours in the corner of the canvas.", view.show_legend)
        self.maps = chooser("The classes as they are measured, the model's own patches, or a probability.")
        self.maps.activated.connect(self._choose_map)
        self.opacity = Slider("Opacity, %", "How strongly the overlay covers the tissue.", (0, 100), self._set_opacity)
        tip = "Leave clear the patches that the model is less sure of than this. They are still measured."
        self.cutoff = Slider("Hide if less sure than, %", tip, (0, 100), self._set_cutoff)
        self.scope = chooser("How much of a large image to classify. What is in view comes first.")
        self.scope.addItems([scope.value for scope in Scope])
        self.scope.activated.connect(self._choose_scope)
        self.exports = ExportButton(session)
        self.add_scrolling(
            row(self.shown, self.outlines, self.legend),
            row(QLabel("Show"), self.maps, grows=self.maps),
            self.opacity,
            self.cutoff,
            row(QLabel("On a slide, classify"), self.scope, grows=self.scope),
            self.exports,
        )
        self.observe(self._refresh, canvas.changed, view.map_changed, view.classes_changed)

    def _refresh(self) -> None:
        canvas, view, prediction = self.session.canvas, self.session.view, self.results.prediction
        maps = [ProbabilityMap(), *map(ProbabilityMap, prediction.classes if prediction else [])]
        chosen = (view.map, view.shows_patches and not view.map)
        offered = list(dict.fromkeys([(None, False), (None, True), *((each, False) for each in maps), chosen]))
        if offered != self._offered:
            self._offered = offered
            self.maps.clear()
            self.maps.addItems(
                ["Classes, as measured", "Classes, by patch", *(each.title for each, _ in offered if each)]
            )
        self.maps.setCurrentIndex(offered.index(chosen))
        self.shown.setChecked(canvas.overlay_visible)
        self.outlines.setChecked(canvas.outlined)
        self.legend.setChecked(view.has_legend)
        self.cutoff.show_value(round(100 * view.cutoff))
        layer = canvas.layers.get(canvas.overlay_role)
        self.opacity.show_value(round(100 * layer.opacity) if layer else 0)
        self.scope.setCurrentIndex(list(Scope).index(self.session.live.scope))
        self.scope.setEnabled(is_large(self.workspace.current))

    def _choose_map(self, index: int) -> None:
        shown, patches = self._offered[index]
        self.session.view.show_patches(patches)
        self.session.view.show_map(shown)

    def _choose_scope(self, index: int) -> None:
        self.session.live.choose_scope(list(Scope)[index])

    def _set_opacity(self, percent: int) -> None:
        canvas = self.session.canvas
        if layer := canvas.layers.get(canvas.overlay_role):
            layer.opacity = percent / 100

    def _set_cutoff(self, percent: int) -> None:
        self.session.view.set_cutoff(percent / 100)
