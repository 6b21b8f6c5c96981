"""The one owner of the model, the overlays and the validation. It knows what each was made from."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from psygnal import Signal

from ..study.project.records import ImageEntry
from .scope import is_partial
from .workspace import Workspace

if TYPE_CHECKING:
    from ..tissue import Evaluation, Prediction, Settings, TissueModel

_UNWORDED = {
    "labels",
    "confidence",
    "map",
    "unfamiliar",
    "mean_probabilities",
    "_stages",
}  # slow to work out again, and free of names
_CLEANING = {"not_counted", "with_space", "without_space", "smallest_object", "largest_hole"}
_OVERLAYS_KEPT = 8  # so that stepping through a study does not fill the memory


@dataclass(frozen=True, eq=False)
class Trained:
    """A model, a mosaic of each class's atoms, and the `Workspace.lessons` that it learned, where they are known."""

    model: TissueModel
    mosaics: dict[str, np.ndarray]
    lessons: str | None = None
    #: The same for models that classify alike, also once they are saved and loaded.
    stamp: str = ""

    @classmethod
    def of(cls, model: TissueModel, lessons: str | None = None) -> Trained:
        from ..reports.pictures import mosaic

        stamp = hashlib.blake2b(digest_size=12)
        for _, array in sorted(model.rule.arrays().items()):
            stamp.update(np.ascontiguousarray(array, np.float32))
        mosaics = {name: mosaic(atoms) for name, atoms in model.atom_images().items()}
        return cls(model, mosaics, lessons, stamp.hexdigest())


@dataclass(frozen=True, eq=False)
class Validated:
    """A cross-validation, its wording, and the lessons and settings that it describes."""

    evaluation: Evaluation
    headline: str
    by_class: dict[str, list[str]]  # under each heading, a figure for each class
    advice: list[str]
    lessons: str
    settings: Settings
    #: `Results.cleaning`, as it was.
    cleaning: dict[str, Any] = field(default_factory=dict)


def classifier_of(model: TissueModel) -> tuple[object, ...]:
    """Equal for models that differ only in how they measure, for as long as both exist."""
    return id(model.rule), *(value for name, value in model.record if name != "measuring")


@dataclass(frozen=True)
class Origin:
    """All that an image's classification depends on."""

    model: TissueModel = field(compare=False)
    classifier: tuple[object, ...]
    pixels: str
    microns_per_pixel: float | None
    ignored: str


def takes_labels(prediction: Prediction) -> bool:
    """Whether the user's labels are measured in place of the map where they lie, as they are in a cohort."""
    return prediction.claims is not None and not is_partial(prediction)


class Results:
    """Nothing is ever flagged as out of date: that follows from comparing its origin with the workspace."""

    model_changed = Signal()
    prediction_changed = Signal()
    validation_changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        #: The model of this project's labels, which is saved with it.
        self.own: Trained | None = None
        #: A model from elsewhere, in use in its place. Strokes do not change it, as it would forget what it learned.
        self.borrowed: Trained | None = None
        self.validated: Validated | None = None
        self._overlays: dict[ImageEntry, tuple[Prediction, Origin]] = {}
        workspace.replaced.connect(self._forget)
        workspace.class_renamed.connect(self.follow_rename)

    @property
    def trained(self) -> Trained | None:
        """The model in use."""
        return self.borrowed or self.own

    def set_models(self, own: Trained | None, borrowed: Trained | None) -> None:
        self.own, self.borrowed = own, borrowed
        self.model_changed.emit()

    @property
    def own_is_current(self) -> bool:
        """Whether the project's model has learned the present labels, pixels and pixel sizes."""
        return self.own is not None and self.own.lessons == self._workspace.lessons

    @property
    def lags_labels(self) -> bool:
        return self.own is not None and self.borrowed is None and not self.own_is_current

    @property
    def model_is_stale(self) -> bool:
        """Whether the model in use is the project's, and its labels, images or settings have changed since."""
        if self.own is None or self.borrowed:
            return False
        return self.lags_labels or not self._workspace.has_settings(self.own.model.settings)

    def set_image_rule(self, name: str, positive_class: str | None, threshold: float | None) -> None:
        """Change how the model labels whole images. No patch is classified again."""
        if trained := self.trained:
            model = trained.model.with_image_rule(name, positive_class, threshold)
            if trained is self.own:
                changes = {"image_rule": name, "positive_class": positive_class, "threshold": threshold}
                self._workspace.set_options(self._workspace.options | changes)
            self._reword(trained, replace(trained, model=model))

    def set_measuring(self, **changes: Any) -> None:
        """Change some of the measuring settings of the model in use. No patch is classified again."""
        if (old := self.trained) and (
            model := old.model.with_measuring(None, **changes)
        ).measuring != old.model.measuring:
            self._swap(old, replace(old, model=model))

    @property
    def cleaning(self) -> dict[str, Any]:
        """The project's measuring settings that change the map, and so what validation scores."""
        return self.own.model.measuring.model_dump(include=_CLEANING, exclude_defaults=True) if self.own else {}

    def follow_rename(self, old: str, new: str) -> None:
        if (own := self.own) and old in own.model.classes and new not in own.model.classes:
            self._reword(own, Trained.of(own.model.renamed({old: new}), own.lessons and f"renamed {own.lessons}"))

    def _reword(self, old: Trained, new: Trained) -> None:
        """Put in a model that classifies every patch as the old one does, and so keeps its overlays."""
        for entry, (prediction, origin) in self._overlays.items():
            if origin.classifier == classifier_of(old.model) and not is_partial(prediction):
                names = dict(zip(prediction.classes, new.model.classes, strict=True))
                reworded = replace(
                    prediction,
                    classes=new.model.classes,
                    image_rule=new.model.record.image_rule,
                    measuring=prediction.measuring.carried(prediction.classes, names),
                )
                vars(reworded).update({name: vars(prediction)[name] for name in _UNWORDED & vars(prediction).keys()})
                self._overlays[entry] = reworded, replace(origin, model=new.model, classifier=classifier_of(new.model))
        self._swap(old, new)
        self.prediction_changed.emit()

    def _swap(self, old: Trained, new: Trained) -> None:
        self.set_models(*(new if each is old else each for each in (self.own, self.borrowed)))

    def _forget(self) -> None:
        self._overlays, self.validated = {}, None
        self.set_models(None, None)
        self.prediction_changed.emit()
        self.validation_changed.emit()

    # Overlays

    def origin_for(self, entry: ImageEntry) -> Origin | None:
        """What the image's overlay would be made from now."""
        source, trained = entry.source, self.trained
        ignored = entry.annotation.digest(only_ignored=True)
        if trained is None:
            return None
        return Origin(trained.model, classifier_of(trained.model), source.identity, source.microns_per_pixel, ignored)

    def set_prediction(self, entry: ImageEntry, prediction: Prediction, origin: Origin) -> None:
        self._overlays.pop(entry, None)
        self._overlays[entry] = prediction, origin
        for old in list(self._overlays)[:-_OVERLAYS_KEPT]:
            if old is not self._workspace.current:
                del self._overlays[old]
        self.prediction_changed.emit()

    def prediction_of(self, entry: ImageEntry | None) -> Prediction | None:
        return self._overlays[entry][0] if entry in self._overlays else None

    @property
    def prediction(self) -> Prediction | None:
        """The current image's."""
        return self.prediction_of(self._workspace.current)

    def is_overlaid(self, entry: ImageEntry) -> bool:
        """Whether its overlay, whole or partial, is what the model in use makes of the image as it is."""
        return entry in self._overlays and self._overlays[entry][1] == self.origin_for(entry)

    @property
    def lags_measuring(self) -> bool:
        """Whether the current image's overlay has yet to be measured with the labels and settings as they are now."""
        entry, prediction = self._workspace.current, self.prediction
        if entry is None or prediction is None or self.trained is None:
            return False
        lags_labels = takes_labels(prediction) and (prediction.painted or []) != entry.annotation.regions()
        return lags_labels or prediction.measuring != self.trained.model.measuring

    @property
    def overlay_is_stale(self) -> bool:
        entry = self._workspace.current
        return entry in self._overlays and (self.model_is_stale or self.lags_measuring or not self.is_overlaid(entry))

    # Validation

    def set_validation(self, validated: Validated) -> None:
        self.validated = validated
        self.validation_changed.emit()

    @property
    def validation_is_stale(self) -> bool:
        done, workspace = self.validated, self._workspace
        if done is None:
            return False
        return (done.lessons, done.cleaning) != (workspace.lessons, self.cleaning) or not workspace.has_settings(
            done.settings
        )
