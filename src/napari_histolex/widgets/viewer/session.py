"""One viewer's workspace, layers and jobs, and the slow actions on them. It outlives the docks."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

from napari.components import ViewerModel
from psygnal import Signal

from ...app.entries import Trained, Validated
from ...app.exchange import Importer
from ...app.inspector import Inspector
from ...app.jobs import Jobs, Result
from ...app.live import CLASSIFYING, LOADING, TRAINING, LiveUpdate
from ...app.place_queue import PlaceQueue
from ...app.scope import Scope, is_large, is_partial
from ...app.tools import Toolbox
from ...app.workspace import Workspace
from ...progress import Progress
from ...study import Study, TissueClass
from .canvas import Canvas
from .images import ImageLayers
from .per_viewer import PerViewer
from .pointer import PointerLink
from .review_link import ReviewLink

if TYPE_CHECKING:
    from ...tissue import Prediction, Settings, TissueModel

_SET_IN_REVIEW = {"image_rule", "positive_class", "threshold"}


class Session(PerViewer):
    """Get it with `Session.of(viewer)`. Jobs take a snapshot of their input, so the user can go on labelling."""

    #: `settings_type` is there.
    ready = Signal()
    #: `curves` is new.
    curves_changed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        self.workspace = Workspace()
        self.toolbox = Toolbox(self.workspace)
        self.jobs = Jobs()
        self.images = ImageLayers(viewer, self.workspace)
        self.canvas = Canvas(viewer, self.workspace, self.toolbox, self.images)
        self._pointer = PointerLink(viewer, self.workspace, self.toolbox, self.canvas)
        self.view = self.canvas.view
        self.live = LiveUpdate(self.workspace, self.jobs, self.images.view_of)
        self.queue = PlaceQueue(self.workspace, self.jobs.lane())
        self.inspector = Inspector(self.workspace, self.view, self.jobs.lane())
        self.importer = Importer(self.workspace, self.jobs.lane())
        self.measuring = self.jobs.lane()
        self._review = ReviewLink(viewer, self)
        self.settings_type: type[Settings] | None = None
        self._live_curves: dict[str, list[float]] = {}

        self.canvas.sync()
        self.jobs.objective.connect(self._extend_curve)
        self.jobs.changed.connect(self._drop_live_curves)
        self.jobs.prepare(_load_engine, self._on_ready)

    @property
    def curves(self) -> dict[str, list[float]]:
        """The objective of the model being trained or, failing that, of the model in use."""
        trained = self.workspace.trained
        return self._live_curves or (dict(trained.model.objective) if trained else {})

    @property
    def overlay_is_stale(self) -> bool:
        """Whether the regions or the model have changed since the current image was classified."""
        workspace, entry = self.workspace, self.workspace.current
        if entry is None or entry.prediction is None:
            return False
        return workspace.model_is_stale or not entry.is_overlaid_by(workspace.trained)

    def train(self) -> None:
        """Train on the regions of every image, then overlay the current one. A running job is left to finish."""
        if self.jobs.busy and self.jobs.title != CLASSIFYING:
            return
        earlier = self.workspace.trained

        def work(study: Study, options: dict[str, Any], revision: int, progress: Progress) -> Trained:
            from ...tissue import TissueModel

            model = TissueModel.train(study, store=self.live.store, progress=progress, **options)
            if earlier and "image_rule" not in options:
                model = _with_rule_of(earlier.model, model)
            return Trained.of(model, revision)

        self._start_on_regions(TRAINING, work, self._use)

    def set_image_rule(self, name: str, positive_class: str | None, threshold: float | None) -> None:
        """Change how the model labels whole images. No patch is classified again."""
        workspace, earlier = self.workspace, self.workspace.trained
        if earlier is None:
            return
        trained = replace(earlier, model=earlier.model.with_image_rule(name, positive_class, threshold))
        workspace.set_model(trained)
        entry = workspace.current
        if entry and entry.prediction and entry.is_overlaid_by(earlier) and not is_partial(entry.prediction):
            self.live.show(entry, replace(entry.prediction, image_rule=trained.model.record.image_rule), trained)

    def validate(self) -> None:
        """Cross-validate on the regions of every image. The model in use stays as it is."""

        def work(study: Study, options: dict[str, Any], revision: int, progress: Progress) -> Validated:
            from ...tissue.validation import cross_validate
            from ...tissue.validation.wording import advice, headline, recall_texts

            result = cross_validate(study, progress=progress, **options)
            return Validated(
                result, headline(result.scores), recall_texts(result.scores), advice(result), revision, options
            )

        self._start_on_regions("Validating", work, self.workspace.set_validation)

    def save_report(self, folder: Path) -> None:
        if (validated := self.workspace.validated) is None:
            return

        def work(progress: Progress) -> Path:
            from ...reports.tissue_export import export_evaluation

            return export_evaluation(validated.evaluation, folder, progress=progress)

        self.jobs.start("Saving", work, lambda path: self.jobs.report(f"Saved {path}"))

    def _start_on_regions(
        self,
        title: str,
        work: Callable[[Study, dict[str, Any], int, Progress], Result],
        on_done: Callable[[Result], object],
    ) -> None:
        """Start `work` on a snapshot of the labelled images, the options and the revision."""
        workspace = self.workspace
        self.toolbox.finish()
        if not any(each.is_labelled for each in workspace.images):
            self.jobs.report("Nothing is labelled yet: paint regions of at least two classes.", failed=True)
            return
        study, options, revision = workspace.study_snapshot(), dict(workspace.options), workspace.revision
        self.jobs.start(title, lambda progress: work(study(), options, revision, progress), on_done)

    def classify(self) -> None:
        """Overlay the current image with the model in use."""
        entry, trained = self.workspace.current, self.workspace.trained
        if entry is None or trained is None:
            return
        if is_large(entry):  # it may take minutes, and must not hold up saving or learning from a stroke
            self.live.fill(entry, trained, self.canvas.reveal_overlay)
            return
        classify = self.live.classifier(entry)

        def show(prediction: Prediction) -> None:
            self.live.show(entry, prediction, trained)
            self.canvas.reveal_overlay()

        self.jobs.start(CLASSIFYING, lambda progress: classify(trained.model, progress), show)

    def choose_scope(self, scope: Scope) -> None:
        """Say how much of a large image to classify from now on. A finished overlay stays."""
        self.live.scope = scope
        if is_partial(prediction := self.workspace.prediction) or prediction is None:
            self.classify()

    def save_model(self, path: Path) -> None:
        if trained := self.workspace.trained:
            self.jobs.start("Saving", lambda _: trained.model.save(path), lambda _: self.jobs.report(f"Saved {path}"))

    def load_model(self, path: Path) -> None:
        """Use a model that strokes do not change, since it would lose what it learned elsewhere."""
        self._load(path, None, lambda _: None)

    def reopen_model(self, path: Path, on_read: Callable[[TissueModel], object]) -> None:
        """Use the model of the project that has just been opened, which goes on learning, and its settings."""

        def take_settings(model: TissueModel) -> None:
            self.workspace.set_options(model.settings.model_dump(exclude_defaults=True, exclude=_SET_IN_REVIEW))
            on_read(model)

        self._load(path, self.workspace.revision, take_settings)

    def _load(self, path: Path, revision: int | None, on_read: Callable[[TissueModel], object]) -> None:
        def work(_: Progress) -> Trained:
            from ...tissue import TissueModel

            return Trained.of(TissueModel.load(path), revision, reopened=revision is not None)

        def use(trained: Trained) -> None:
            on_read(trained.model)
            self.workspace.adopt_classes(map(TissueClass, trained.model.classes, trained.model.colors))
            self._use(trained)

        self.jobs.start(LOADING, work, use)

    def _use(self, trained: Trained) -> None:
        self.workspace.set_model(trained)
        self.curves_changed.emit()
        self.classify()

    def _on_ready(self, settings_type: type[Settings]) -> None:
        self.settings_type = settings_type
        self.ready.emit()

    def _extend_curve(self, curve: str, value: float) -> None:
        self._live_curves.setdefault(curve, []).append(value)
        self.curves_changed.emit()

    def _drop_live_curves(self) -> None:
        if self._live_curves and not self.jobs.busy:
            self._live_curves = {}
            self.curves_changed.emit()


@cache
def _load_engine() -> type[Settings]:
    """Do the heavy imports, then compile the kernels on a thread that holds up no job."""
    from ...tissue import Settings, warm_up

    Thread(target=warm_up, name="histolex-warm-up").start()
    return Settings


def _with_rule_of(earlier: TissueModel, model: TissueModel) -> TissueModel:
    """A rule for whole images that was set in review lasts as long as its class."""
    rule = earlier.record.image_rule
    positive = earlier.classes[rule.positive]
    if rule.name == "mean" or positive not in model.classes:
        return model
    return model.with_image_rule(rule.name, positive, rule.threshold)
