"""Training, validating, loading and saving the model."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psygnal import Signal

from ..base.errors import HistolexError
from ..progress import Progress
from ..study import Study, TissueClass
from .results import Results, Trained, Validated
from .scheduler import Jobs, Scheduler
from .workspace import Workspace

if TYPE_CHECKING:
    from ..tissue import FeatureStore, Settings, TissueModel


class Training:
    """Jobs take a snapshot of their input, so the user can go on labelling. Files have a lane of their own."""

    #: `curves` is new.
    curves_changed = Signal()
    #: The user has just trained or loaded the model in use.
    succeeded = Signal()

    def __init__(self, workspace: Workspace, results: Results, scheduler: Scheduler, files: Jobs) -> None:
        self._workspace, self._results, self._files = workspace, results, files
        self.jobs = scheduler.lane()
        self._running: Callable[..., object] | None = None
        self._live_curves: dict[str, list[float]] = {}
        self.jobs.objective.connect(self._extend_curve)
        self.jobs.changed.connect(self._drop_live_curves)
        workspace.replaced.connect(self.jobs.drop)

    @cached_property
    def store(self) -> FeatureStore:
        from ..tissue import FeatureStore

        return FeatureStore()

    @property
    def is_training(self) -> bool:
        return self.jobs.busy and self._running == self._train

    @property
    def curves(self) -> dict[str, list[float]]:
        """The objective of the model being trained or, failing that, of the model in use."""
        trained = self._results.trained
        return self._live_curves or (dict(trained.model.objective) if trained else {})

    def train(self) -> None:
        """Train on the labels of every image. A running job is left to finish."""
        results, borrowed, n_renames = self._results, self._results.borrowed, len(self._workspace.renames)

        def use(trained: Trained) -> None:
            earlier = results.own or results.borrowed
            is_other = results.borrowed and not (borrowed and borrowed.model.rule is results.borrowed.model.rule)
            results.set_models(trained, results.borrowed if is_other else None)  # one that was loaded meanwhile stays
            for old, new in self._workspace.renames[n_renames:]:
                results.follow_rename(old, new)
            if earlier and (own := results.own):
                results.set_models(replace(own, model=own.model.measuring_like(earlier.model)), results.borrowed)
            self.succeeded.emit()

        self._start("Training", self._train, use)

    def _train(self, study: Study, settings: Settings, lessons: str, progress: Progress) -> Trained:
        from ..tissue import TissueModel

        return Trained.of(TissueModel.train(study, settings=settings, store=self.store, progress=progress), lessons)

    def validate(self) -> None:
        """Cross-validate on the labels of every image. The model in use stays as it is."""
        results = self._results
        self._start("Validating", partial(_validate, results.own, results.cleaning), results.set_validation)

    def _start[Result](
        self, title: str, work: Callable[[Study, Settings, str, Progress], Result], on_done: Callable[[Result], object]
    ) -> None:
        workspace = self._workspace
        if self.jobs.busy:
            return
        workspace.settling.emit()
        try:
            if not any(each.is_labelled for each in workspace.images):
                raise HistolexError("Nothing is labelled yet: paint regions of at least two classes.")
            snapshot, settings, lessons = workspace.snapshot(), workspace.settings(), workspace.lessons
        except HistolexError as error:
            self.jobs.fail(error)
            return
        self._running = work
        self.jobs.start(title, lambda progress: work(snapshot.study(), settings, lessons, progress), on_done)

    def save_report(self, folder: Path) -> None:
        if (validated := self._results.validated) is None:
            return

        def work(progress: Progress) -> Path:
            from ..reports.tissue_export import export_evaluation

            return export_evaluation(validated.evaluation, folder, progress=progress)

        self._files.add("Saving", work, lambda path: self._files.report(f"Saved {path}"))

    def save_model(self, path: Path) -> None:
        if trained := self._results.trained:
            self._files.add("Saving", lambda _: trained.model.save(path), lambda _: self._files.report(f"Saved {path}"))

    def load_model(self, path: Path) -> None:
        """Use a saved model for now. The project keeps its own, and running work goes on."""

        def use(trained: Trained) -> None:
            self._workspace.adopt_classes(map(TissueClass, trained.model.classes, trained.model.colors))
            self._results.set_models(self._results.own, trained)
            self.succeeded.emit()

        self._files.add("Loading", lambda _: Trained.of(load_model(path)), use)

    def use_own_model(self) -> None:
        self._results.set_models(self._results.own, None)

    def _extend_curve(self, curve: str, value: float) -> None:
        self._live_curves.setdefault(curve, []).append(value)
        self.curves_changed.emit()

    def _drop_live_curves(self) -> None:
        if self._live_curves and not self.jobs.busy:
            self._live_curves = {}
            self.curves_changed.emit()


def load_model(path: Path) -> TissueModel:
    from ..tissue import TissueModel

    return TissueModel.load(path)


def _validate(
    own: Trained | None, cleaning: dict[str, Any], study: Study, settings: Settings, lessons: str, progress: Progress
) -> Validated:
    from ..tissue.validation import cross_validate
    from ..tissue.validation.wording import advice, class_texts, headline

    labelled = {each.name: each.name for each in study.labelled_classes}  # which the model may lag behind
    measuring = own.model.measuring.carried(own.model.classes, labelled) if own else None
    result = cross_validate(study, settings, measuring=measuring, progress=progress)
    return Validated(
        result, headline(result.scores), class_texts(result.scores), advice(result), lessons, settings, cleaning
    )
