"""Keeps the model in step with the labels, and the overlay with the model and the image, without being asked."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from psygnal import Signal

from ..progress import Progress
from ..study import Region, Window
from ..study.project.records import ImageEntry
from .results import Origin, Results, Trained, classifier_of, takes_labels
from .scheduler import Scheduler
from .scope import Scope, is_large, is_partial
from .training import Training
from .workspace import Workspace

if TYPE_CHECKING:
    from ..tissue import MeasureSettings, Prediction


class _Refit(NamedTuple):
    earlier: Trained
    lessons: str


class _Overlay(NamedTuple):
    entry: ImageEntry
    origin: Origin
    within: str  # the regions, where only they are classified


class _Repaint(NamedTuple):
    entry: ImageEntry
    origin: Origin
    regions: str
    measuring: MeasureSettings


type _Task = _Refit | _Overlay | _Repaint


class LiveUpdate:
    """After any change it works out what is due. What failed or was cancelled is not due again until more changes."""

    #: `enabled` or `updating` is new.
    changed = Signal()
    #: The overlay that the user was waiting for has come.
    delivered = Signal()

    def __init__(self, workspace: Workspace, results: Results, training: Training, scheduler: Scheduler) -> None:
        self._workspace, self._results, self._training, self._scheduler = workspace, results, training, scheduler
        self.jobs = scheduler.lane()
        self.enabled = True
        self.scope = Scope.WHOLE
        #: The pixels of an image that are on screen.
        self.view_of: Callable[[ImageEntry], Window] = lambda entry: Window.whole(entry.source.shape)
        self._begun: _Task | None = None
        self._left_alone: str | None = None
        self._is_posted = self._is_awaited = self._was_training = False
        for signal in (workspace.regions_changed, workspace.images_changed, workspace.current_changed):
            signal.connect(self._update_soon)
        for signal in (results.model_changed, results.prediction_changed):
            signal.connect(self._update_soon)
        workspace.replaced.connect(self._leave_alone)
        training.jobs.changed.connect(self._give_way)
        training.succeeded.connect(self._await)
        self.jobs.changed.connect(self.changed)

    @property
    def updating(self) -> bool:
        return self._is_posted or self.jobs.busy or self._training.is_training

    def enable(self, enabled: bool) -> None:
        self.enabled, self._left_alone = enabled, None
        self._update_soon()

    def classify(self) -> None:
        """Overlay the current image with the model in use, or go on with its partial overlay."""
        if wanted := self._overlay_wanted():
            self._is_awaited = True
            self._begin(wanted)

    def choose_scope(self, scope: Scope) -> None:
        """Say how much of a large image to classify from now on. A finished overlay stays."""
        self.scope = scope
        if is_partial(prediction := self._results.prediction) or prediction is None:
            self.classify()

    def _await(self) -> None:
        self._is_awaited = True

    def _leave_alone(self) -> None:
        """Opening a project changes nothing in it, even where its model is out of date."""
        self._left_alone = self._workspace.lessons

    def _give_way(self) -> None:
        if self._was_training == self._training.is_training:
            return
        self._was_training = not self._was_training
        if self._was_training:
            self._left_alone, self._begun = self._workspace.lessons, None
            self.jobs.drop()
        self._update_soon()

    def _update_soon(self) -> None:
        if self._results.trained and not self._is_posted:
            self._is_posted = True
            self._scheduler.post(self._update)
        elif self._results.trained is None:
            self.jobs.drop()
        self.changed.emit()

    def _update(self) -> None:
        self._is_posted = False
        if self._left_alone != self._workspace.lessons:
            self._left_alone = None
        due = None if self._training.is_training else self._due()
        if due is None and self._begun != self._overlay_wanted():
            self._begun = None
            self.jobs.drop()
        elif due and due != self._begun:
            self._begin(due)
        self.changed.emit()

    def _overlay_wanted(self) -> _Overlay | None:
        entry = self._workspace.current
        if entry is None or (origin := self._results.origin_for(entry)) is None:
            return None
        return _Overlay(entry, origin, entry.annotation.digest() if self._is_confined(entry) else "")

    def _is_confined(self, entry: ImageEntry) -> bool:
        return self.scope is Scope.REGIONS and is_large(entry)

    def _due(self) -> _Task | None:
        results, wanted = self._results, self._overlay_wanted()
        if wanted and results.prediction is None:
            return wanted
        if self.enabled and results.own and results.lags_labels and self._left_alone is None:
            return _Refit(results.own, self._workspace.lessons)
        if wanted and (not results.is_overlaid(wanted.entry) or (wanted.within and is_partial(results.prediction))):
            return wanted
        if wanted and results.lags_measuring and not (self.jobs.busy and self._begun == wanted):
            return _Repaint(
                wanted.entry, wanted.origin, wanted.entry.annotation.digest(), wanted.origin.model.measuring
            )
        return None

    def _begin(self, task: _Task) -> None:
        self._begun = task
        if isinstance(task, _Refit):
            self._refit(*task)
        elif isinstance(task, _Overlay):
            self._overlay(task.entry, task.origin)
        elif prediction := self._results.prediction_of(task.entry):
            use = partial(self._results.set_prediction, task.entry, origin=task.origin)
            self.jobs.start(
                "Measuring", partial(_ready, prediction, task.entry.annotation.regions(), task.measuring), use
            )

    def _refit(self, earlier: Trained, lessons: str) -> None:
        snapshot, results = self._workspace.snapshot(), self._results

        def work(progress: Progress) -> Trained:
            part = progress.part(0, 1, "Learning your change")
            return Trained.of(earlier.model.refit(snapshot.study(), store=self._training.store, progress=part), lessons)

        def use(trained: Trained) -> None:
            if results.own is earlier:
                results.set_models(trained, results.borrowed)

        self.jobs.start("Learning your change", work, use)

    def _overlay(self, entry: ImageEntry, origin: Origin) -> None:
        """Of a large image the view is shown first, and then the rest of `scope`. Cancel keeps what is shown."""
        source, regions, scope, results = entry.source, entry.annotation.regions(), self.scope, self._results
        view = self.view_of(entry) if is_large(entry) else None
        goes_on = results.is_overlaid(entry) and is_partial(results.prediction) and not self._is_confined(entry)
        earlier = results.prediction if goes_on else None

        def use(prediction: Prediction) -> None:
            if results.trained and origin.classifier == classifier_of(results.trained.model):
                results.set_prediction(entry, prediction, origin)
            if self._is_awaited:
                self._is_awaited = False
                self.delivered.emit()

        def ready(prediction: Prediction, progress: Progress) -> Prediction:
            """With the measuring settings of this moment, as they may change while a slide is classified."""
            model = trained.model if (trained := results.trained) else origin.model
            model = model if classifier_of(model) == origin.classifier else origin.model
            return _ready(prediction, regions, model.measuring, progress.quiet())

        def work(progress: Progress) -> Prediction:
            from .partial import classify_in_pieces

            image, store = source.open(), self._training.store
            if view is None:
                prediction = origin.model.predict(image, store=store, progress=progress).without(regions)
            else:
                prediction = classify_in_pieces(
                    origin.model,
                    image,
                    regions,
                    scope=scope,
                    view=view,
                    earlier=earlier,
                    store=store,
                    progress=progress,
                    on_part=lambda part: self.jobs.deliver(progress, use, ready(part, progress)),
                )
            return ready(prediction, progress)

        self.jobs.start("Classifying", work, use)


def _ready(prediction: Prediction, regions: list[Region], measuring: MeasureSettings, progress: Progress) -> Prediction:
    """Fill its caches in the job, and not on the interface thread."""
    prediction = prediction if prediction.measuring == measuring else prediction.with_measuring(measuring)
    prediction = prediction.with_painted(regions) if takes_labels(prediction) else prediction
    _ = prediction.label, prediction.confidence
    return prediction.prepare(progress)
