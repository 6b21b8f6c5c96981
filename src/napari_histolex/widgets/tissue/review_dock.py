"""The dock *Review overlay*."""

from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QFormLayout, QSizePolicy, QTabWidget, QWidget
from superqt import QLabeledSlider

from ...app.overlay_view import ProbabilityMap, ResponseMap
from ...app.scope import Scope, is_large, is_partial
from ...app.tools import Move
from ..common.parts import JobBar, button, chooser, plain_tip, row, show_text, text_label
from .areas_page import AreasPage
from .dock import NO_IMAGE, TissueDock
from .pixel_size import PixelSizeField
from .queue_page import QueuePage
from .why_page import WhyPage

UNFAMILIAR = (
    "No label: this image is unlike anything the model was trained on. "
    "Check its stain, focus and magnification before you trust the overlay."
)
PARTIAL = "Partial overlay: no label yet, and areas count only the classified part."
_LEAST_PAGE_HEIGHT = 240


def _switch(text: str, tip: str) -> QCheckBox:
    made = QCheckBox(text)
    made.setToolTip(plain_tip(tip))
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return made


def _percent_slider(tip: str) -> QLabeledSlider:
    made = QLabeledSlider(Qt.Orientation.Horizontal)
    made.setRange(0, 100)
    made.setToolTip(plain_tip(tip))
    return made


class ReviewDock(TissueDock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        workspace, session, view = self.workspace, self.session, self.session.view

        self.live = _switch("Live update", "Learn from each stroke and redraw the overlay, without pressing Train.")
        self.live.clicked.connect(session.live.enable)
        self.live_bar = JobBar(session.live.jobs)
        self.classify_button = button("Classify this image", "Overlay it with the model in use.", session.live.classify)
        self.scope = chooser("How much of a large image to classify. What is on screen comes first.")
        self.scope.addItems([scope.value for scope in Scope])
        self.scope.activated.connect(self._choose_scope)
        self.pixel_size = PixelSizeField(session)
        self.verdict = text_label()
        self.verdict.setStyleSheet("font-weight: bold;")
        self._controls = self._make_controls()
        self.queue, self.why, self.areas = QueuePage(session), WhyPage(session), AreasPage(session)
        self.pages = QTabWidget()
        self.pages.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for title, page in {"Queue": self.queue, "Why": self.why, "Areas": self.areas}.items():
            self.pages.addTab(page, title)
        # The pages give way, so that Cancel below them stays in sight on a small screen.
        self.pages.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.pages.setMinimumHeight(_LEAST_PAGE_HEIGHT)
        self.pages.currentChanged.connect(self._turn_page)

        self.add(self.make_image_chooser(), row(self.make_train_button(), self.live), self.job_bar, self.hint)
        self.add(row(self.scope, self.classify_button), self.verdict, self.pixel_size, self._controls)
        self.add(self.pages, stretch=1)
        self.add(self.live_bar)

        results = self.results
        shown = (workspace.current_changed, results.prediction_changed)
        self.observe(
            self._show_state,
            *shown,
            results.model_changed,
            session.live.changed,
            session.training.jobs.changed,
            workspace.options_edited,
        )
        self.observe(self._show_verdict, *shown)
        self.observe(self.pixel_size.refresh, *shown, workspace.images_changed)
        self.observe(self._show_view, session.canvas.changed, view.map_changed, view.cutoff_changed)
        self.observe(self.live_bar.refresh, session.live.jobs.changed)
        self.observe(self.queue.show_job, session.queue.jobs.changed)
        self.observe(self.queue.show_places, session.queue.changed)
        self.observe(self.queue.show_selection, session.queue.selection_changed)
        self.observe(self.why.show_finding, session.inspector.changed)
        self.observe(self.why.show_tool, session.toolbox.changed)
        self.observe(self.why.job_bar.refresh, session.inspector.jobs.changed)
        self.observe(self.areas.forget_image, workspace.current_changed)
        self.observe(self.areas.measure, *shown, workspace.classes_changed, workspace.regions_changed)
        self.observe(self.areas.show_rule, results.model_changed)
        self.observe(self.areas.job_bar.refresh, session.measuring.changed)

    def on_close(self) -> None:
        self.session.queue.select(None)
        self.session.measuring.drop()

    def _make_controls(self) -> QWidget:
        self.shown = _switch("Show", "Show or hide the overlay (O).")
        self.shown.clicked.connect(lambda: self.session.canvas.toggle_overlay())
        self.maps = chooser("The classes, or a probability from purple (0) to yellow (1).")
        self.maps.activated.connect(self._choose_map)
        self._offered: list[ProbabilityMap | ResponseMap | None] = []
        self.outlines = _switch("Outlines", "Draw the borders between the classes.")
        self.outlines.clicked.connect(lambda checked: self.session.canvas.set_outlined(checked))
        self.opacity = _percent_slider("How strongly the overlay covers the tissue, in percent.")
        self.opacity.valueChanged.connect(self._set_opacity)
        self.cutoff = _percent_slider("Leave clear the patches below this confidence. The areas still count them.")
        self.cutoff.valueChanged.connect(self._set_cutoff)
        controls = QWidget()
        form = QFormLayout(controls)
        form.setContentsMargins(0, 0, 0, 0)
        form.setVerticalSpacing(2)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        form.addRow(self.shown, self.maps)
        form.addRow("Opacity", self.opacity)
        form.addRow("Cut-off", self.cutoff)
        form.addRow(self.outlines)
        return controls

    def _show_state(self) -> None:
        session, entry, trained = self.session, self.workspace.current, self.results.trained
        idle = not (session.live.updating or session.training.jobs.busy)
        unclassified = bool(entry and trained and not self.results.is_overlaid(entry))
        if entry is None:
            hint = NO_IMAGE
        elif trained is None:
            hint = "There is no model yet. Paint two classes in Label regions and press Train, or load a model."
        elif idle and unclassified:
            hint = "This overlay is out of date." if self.results.prediction else "This image has no overlay yet."
        elif idle and self.results.model_is_stale:
            hint = "The labels, images or settings have changed since this overlay was made. Train again to use them."
        elif self.results.borrowed:
            hint = "This model was loaded, so strokes do not change it. Train replaces it."
        else:
            hint = ""
        show_text(self.hint, hint)
        self.live.setChecked(session.live.enabled)
        large = is_large(entry)
        self.scope.setVisible(large)
        self.scope.setCurrentIndex(list(Scope).index(session.live.scope))
        self.classify_button.setText("Classify" if large else "Classify this image")
        self.classify_button.setVisible(idle and (unclassified or is_partial(self.results.prediction)))
        for widget in (self._controls, self.pages):
            widget.setVisible(trained is not None)
        for widget in (self._controls, self.areas):
            widget.setEnabled(self.results.prediction is not None)

    def _choose_scope(self, index: int) -> None:
        self.session.live.choose_scope(list(Scope)[index])

    def _show_verdict(self) -> None:
        partial = is_partial(prediction := self.results.prediction)
        self.pages.setTabText(self.pages.indexOf(self.areas), "Areas (partial)" if partial else "Areas")
        self.verdict.setVisible(prediction is not None)
        if prediction is None:
            self.verdict.setText("")
        elif partial:
            self.verdict.setText(PARTIAL)
        elif prediction.unfamiliar:
            self.verdict.setText(UNFAMILIAR)
        else:
            self.verdict.setText(f"Image label: {label}" if (label := prediction.label) else "No tissue: all is glass.")

    def _show_view(self) -> None:
        canvas, view, prediction = self.session.canvas, self.session.view, self.results.prediction
        offered = [None, ProbabilityMap(), *map(ProbabilityMap, prediction.classes if prediction else [])]
        if (maps := list(dict.fromkeys([*offered, view.map]))) != self._offered:
            self._offered = maps
            self.maps.clear()
            self.maps.addItems([each.title if each else "Classes" for each in maps])
        self.maps.setCurrentIndex(maps.index(view.map))
        self.shown.setChecked(canvas.overlay_visible)
        self.outlines.setChecked(canvas.outlined)
        self.cutoff.setValue(round(100 * view.cutoff))
        if layer := canvas.layers.get(canvas.overlay_role):
            self.opacity.setValue(round(100 * layer.opacity))

    def _choose_map(self, index: int) -> None:
        self.session.view.show_map(self._offered[index])

    def _set_opacity(self, percent: int) -> None:
        canvas = self.session.canvas
        if (layer := canvas.layers.get(canvas.overlay_role)) and round(100 * layer.opacity) != percent:
            layer.opacity = percent / 100

    def _set_cutoff(self, percent: int) -> None:
        if round(100 * self.session.view.cutoff) != percent:
            self.session.view.set_cutoff(percent / 100)

    def _turn_page(self) -> None:
        self.session.queue.select(None)
        if self.pages.currentWidget() is self.why:
            self.session.toolbox.choose(Move)
