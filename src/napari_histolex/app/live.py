"""Keeps the model in step with the regions, and the overlay with the model and the image, without being asked."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from psygnal import Signal
from qtpy.QtCore import QTimer

from ..progress import Progress
from ..study import Region, Window
from ..study.classes import is_ignore
from .entries import ImageEntry, Trained
from .jobs import Jobs
from .scope import Scope, is_large, is_partial
from .workspace import Workspace

if TYPE_CHECKING:
    from ..tissue import FeatureStore, Prediction, TissueModel

#: Titles of the user's jobs that end in a model or an overlay of their own.
TRAINING, LOADING, CLASSIFYING = "Training", "Loading", "Classifying"
_DEBOUNCE_MS = 30
_OVERLAYS_KEPT = 8


class LiveUpdate:
    """It has a lane of its own, so it never cancels a job that the user started."""

    #: `enabled` or `updating` is new.
    changed = Signal()

    def __init__(self, workspace: Workspace, user_jobs: Jobs, view_of: Callable[[ImageEntry], Window]) -> None:
        self._workspace, self._user_jobs, self._view_of = workspace, user_jobs, view_of
        self.jobs = user_jobs.lane()
        self.enabled = True
        self.scope = Scope.WHOLE
        #: The large image that was last classified, and those of its regions that shaped the result.
        self._filled: tuple[ImageEntry, list[Region]] | None = None
        self._edited = self._giving_way = False
        self._overlaid: deque[ImageEntry] = deque()
        self._timer = QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._update)
        workspace.regions_changed.connect(self._on_edit)
        for signal in (workspace.current_changed, workspace.model_changed):
            signal.connect(self._update_soon)
        workspace.current_changed.connect(self._stop_filling)
        workspace.images_changed.connect(self._follow_pixel_size)
        user_jobs.changed.connect(self._give_way)
        self.jobs.changed.connect(self.changed)

    @cached_property
    def store(self) -> FeatureStore:
        from ..tissue import FeatureStore

        return FeatureStore()

    @property
    def updating(self) -> bool:
        return self._timer.isActive() or self.jobs.busy or self._giving_way

    def enable(self, enabled: bool) -> None:
        self.enabled = enabled
        self._update_soon()

    def classifier(self, entry: ImageEntry) -> Callable[[TissueModel, Progress], Prediction]:
        """What a worker calls to classify the image as it is now, but for its Ignore regions."""
        source, regions = entry.source, entry.annotation.regions()

        def classify(model: TissueModel, progress: Progress) -> Prediction:
            return _prepared(model.predict(source.open(), store=self.store, progress=progress).without(regions))

        return classify

    def fill(self, entry: ImageEntry, trained: Trained, on_first: Callable[[], object] = lambda: None) -> None:
        """Classify a large image's view, show it, and go on to the rest of `scope`. Cancel keeps what is shown."""
        source, regions, view, scope = entry.source, entry.annotation.regions(), self._view_of(entry), self.scope
        goes_on = entry.is_overlaid_by(trained) and is_partial(entry.prediction) and not self._reshaped(entry)
        earlier = entry.prediction if goes_on else None
        self._filled, self._edited, first = (entry, self._shaping(entry)), False, True
        self._timer.stop()

        def use(prediction: Prediction) -> None:
            nonlocal first
            if self._workspace.trained is trained:
                self.show(entry, prediction, trained)
            if first:
                first = False
                on_first()
                if self._workspace.model_is_stale:
                    self._update_soon()

        def work(progress: Progress) -> Prediction:
            from .partial import classify_in_pieces

            prediction = classify_in_pieces(
                trained.model,
                source.open(),
                regions,
                scope=scope,
                view=view,
                earlier=earlier,
                store=self.store,
                progress=progress,
                on_part=lambda part: self.jobs.deliver(progress, use, part),
            )
            return _prepared(prediction)

        self.jobs.start(CLASSIFYING, work, use)

    def show(self, entry: ImageEntry, prediction: Prediction, trained: Trained) -> None:
        """Give an image its overlay. The oldest ones go, so that stepping through a study does not fill the memory."""
        if entry in self._overlaid:
            self._overlaid.remove(entry)
        self._overlaid.append(entry)
        if len(self._overlaid) > _OVERLAYS_KEPT and (old := self._overlaid.popleft()) is not self._workspace.current:
            old.prediction = old.predicted_by = None
        self._workspace.set_prediction(entry, prediction, trained.model)

    def _shaping(self, entry: ImageEntry) -> list[Region]:
        return [
            each for each in entry.annotation.regions() if self.scope is Scope.REGIONS or is_ignore(each.class_name)
        ]

    def _reshaped(self, entry: ImageEntry) -> bool:
        """Whether an edit can have changed the overlay under the same model. A slide's is too dear to redo for less."""
        return not is_large(entry) or self._filled != (entry, self._shaping(entry))

    def _stop_filling(self) -> None:
        if self._filled and self.jobs.title == CLASSIFYING:
            self.jobs.drop()

    def _follow_pixel_size(self) -> None:
        if (entry := self._workspace.current) and entry.is_rescaled:
            self._update_soon()

    def _on_edit(self) -> None:
        self._edited = True
        self._update_soon()

    def _update_soon(self) -> None:
        if self._workspace.trained:
            self._timer.start(_DEBOUNCE_MS)
        self.changed.emit()

    def _give_way(self) -> None:
        jobs, before = self._user_jobs, self._giving_way
        self._giving_way = jobs.busy and jobs.title in (TRAINING, LOADING, CLASSIFYING)
        if self._giving_way and not before:
            self._edited = False
            self._timer.stop()
            self.jobs.drop()
        elif before and not self._giving_way:
            # A job that failed or was cancelled leaves a message, and must not start again by itself.
            if jobs.message:
                self._timer.stop()
                self.changed.emit()
            else:
                self._update_soon()

    def _update(self) -> None:
        workspace = self._workspace
        entry, trained = workspace.current, workspace.trained
        if trained and not self._giving_way:
            if entry and entry.prediction is None:
                self._overlay(entry, trained)
            elif self.enabled and workspace.model_is_stale:
                self._refit(entry, trained)
            elif entry and (
                not entry.is_overlaid_by(trained) or (self.enabled and self._edited and self._reshaped(entry))
            ):
                self._overlay(entry, trained)
        self.changed.emit()

    def _overlay(self, entry: ImageEntry, trained: Trained) -> None:
        if is_large(entry):
            self.fill(entry, trained)
            return
        classify, self._edited = self.classifier(entry), False

        def use(prediction: Prediction) -> None:
            if self._workspace.trained is trained:
                self.show(entry, prediction, trained)
            if self._workspace.model_is_stale:
                self._update_soon()

        self.jobs.start(CLASSIFYING, lambda progress: classify(trained.model, progress), use)

    def _refit(self, entry: ImageEntry | None, earlier: Trained) -> None:
        workspace, self._edited = self._workspace, False
        study, revision = workspace.study_snapshot(), workspace.revision
        classify = self.classifier(entry) if entry and not is_large(entry) else None

        def work(progress: Progress) -> tuple[Trained, Prediction | None]:
            labelled = study()
            if earlier.reopened and not earlier.model.learned_only_from(labelled, progress):
                return replace(earlier, revision=None, reopened=False), None
            model = earlier.model.refit(labelled, store=self.store, progress=progress.part(0, 0.7, "Updating"))
            return Trained.of(model, revision), classify(model, progress.part(0.7, 1)) if classify else None

        def use(result: tuple[Trained, Prediction | None]) -> None:
            trained, prediction = result
            if workspace.trained is earlier:
                workspace.set_model(trained)
                if entry and prediction:
                    self.show(entry, prediction, trained)
                elif entry and entry is workspace.current and not entry.is_overlaid_by(trained):
                    self.fill(entry, trained)

        self.jobs.start("Updating", work, use)


def _prepared(prediction: Prediction) -> Prediction:
    _ = prediction.label  # fills its caches on the worker, and not on the interface thread
    return prediction
