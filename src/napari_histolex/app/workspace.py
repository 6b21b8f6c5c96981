"""What the docks of one viewer share. It knows neither Qt nor napari, and belongs to the interface thread."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from psygnal import Signal
from shapely.geometry.base import BaseGeometry

from ..base.errors import HistolexError
from ..study import Example, Mask, Region, Study, TissueClass
from ..study.annotation import Annotation
from ..study.classes import IGNORE, is_ignore
from ..study.table import means_empty
from .class_names import STARTING_CLASSES, checked_name, free_name, new_class, spelt_as
from .entries import ImageEntry, ImageSource, Trained, Validated

if TYPE_CHECKING:
    from ..tissue import Prediction, TissueModel


class Workspace:
    """Classes, images and their regions, the model and its predictions. The methods that change them signal."""

    classes_changed = Signal()
    images_changed = Signal()
    current_changed = Signal()
    regions_changed = Signal()
    model_changed = Signal()
    prediction_changed = Signal()
    validation_changed = Signal()
    #: `options` was changed by something other than its form.
    options_changed = Signal()
    #: The old name and the new, which after a merge is another class's.
    class_renamed = Signal(str, str)

    def __init__(self) -> None:
        self.classes = list(STARTING_CLASSES)
        self.active_class = self.classes[0].name
        self.images: list[ImageEntry] = []
        self.current: ImageEntry | None = None
        self.trained: Trained | None = None
        self.validated: Validated | None = None
        #: The fields of `Settings` that the user has set, as typed.
        self.options: dict[str, Any] = {}
        #: Counts the changes to what a model would learn from.
        self.revision = 0
        #: Whether an unlabelled image stays listed once its layer is deleted, as it does in a project.
        self.keeps_images = False

    def replace_contents(self, classes: Iterable[TissueClass], entries: Iterable[ImageEntry]) -> None:
        """Turn to another project."""
        self.choose_image(None)
        self.classes, self.images = list(classes) or list(STARTING_CLASSES), list(entries)
        self.trained = self.validated = None
        self.choose_class(self.classes[0].name)
        self.images_changed.emit()
        self._note_edit()
        for signal in (self.model_changed, self.prediction_changed, self.validation_changed):
            signal.emit()

    def study_snapshot(self) -> Callable[[], Study]:
        """A function, for any thread, that gives the study of the labelled images as they are now."""
        labelled = [(each.source, each.labels, each.patient, each.label) for each in self.images if each.is_labelled]
        classes = list(self.classes)

        def study() -> Study:
            examples = [
                Example.of(source.open(), labels if isinstance(labels, Mask) else list(labels), patient, label)
                for source, labels, patient, label in labelled
            ]
            return Study(examples, classes)

        return study

    # Classes

    @property
    def colors(self) -> dict[str, str]:
        return {each.name: each.color for each in self.classes}

    def add_class(self) -> None:
        """Add a class with a stand-in name, and make it the active one."""
        self.choose_class(self._known(free_name(self.colors)))

    def choose_ignore(self) -> None:
        """Make Ignore the active class, adding it if need be."""
        self.choose_class(next(filter(is_ignore, self.colors), None) or self._known(IGNORE))

    def _known(self, name: str) -> str:
        """The class of that name however it is spelt, added if there is none."""
        if known := spelt_as(name, self.colors):
            return known
        self.classes.append(added := new_class(name, self.colors))
        self.classes_changed.emit()
        return added.name

    def adopt_classes(self, classes: Iterable[TissueClass]) -> None:
        """Take in the classes of a sample or a model. They replace the starting classes if those are untouched."""
        classes = list(classes)
        if classes and tuple(self.classes) == STARTING_CLASSES and not any(each.is_labelled for each in self.images):
            self.classes = []
        self.classes = self.classes + [each for each in classes if not spelt_as(each.name, self.colors)]
        self.choose_class(self.active_class if self.active_class in self.colors else self.classes[0].name)

    def choose_class(self, name: str) -> None:
        self.active_class = name
        self.classes_changed.emit()

    def rename_class(self, old: str, new: str) -> None:
        if new.strip() == old:
            return
        new = checked_name(new, self.colors.keys() - {old})
        if means_empty(new):
            raise HistolexError(f"A study table reads {new} as an empty cell: choose another name.")
        self.classes = [TissueClass(new, each.color) if each.name == old else each for each in self.classes]
        self._move_labels(old, new)

    def merge_class(self, old: str, into: str) -> None:
        """Give all that is labelled `old` to the class `into`, and drop `old`."""
        if old != into:
            self.classes = [each for each in self.classes if each.name != old]
            self._move_labels(old, into)

    def _move_labels(self, old: str, new: str) -> None:
        in_use = self.is_in_use(old)
        for entry in self.images:
            entry.annotation.rename(old, new)
            entry.label = new if entry.label == old else entry.label
        self.active_class = new if self.active_class == old else self.active_class
        self.class_renamed.emit(old, new)
        self.classes_changed.emit()
        if in_use:
            self._note_edit()

    def is_in_use(self, name: str) -> bool:
        return name in self.labelled_areas() or any(entry.label == name for entry in self.images)

    def recolor_class(self, name: str, color: str) -> None:
        self.classes = [TissueClass(name, color) if each.name == name else each for each in self.classes]
        self.classes_changed.emit()

    def remove_class(self, name: str) -> None:
        """Delete a class with its labels. Undo on an image brings back its regions there."""
        if len(self.classes) == 1:
            raise HistolexError("The last class cannot be removed: rename it instead.")
        in_use = self.is_in_use(name)
        for entry in self.images:
            entry.annotation.erase_class(name)
            entry.label = None if entry.label == name else entry.label
        self.classes = [each for each in self.classes if each.name != name]
        self.choose_class(self.classes[0].name if self.active_class == name else self.active_class)
        if in_use:
            self._note_edit()

    # Images

    def add_image(self, source: ImageSource, regions: Iterable[Region] = (), path: Path | None = None) -> ImageEntry:
        entry = ImageEntry(source, Annotation(source.shape, regions), path=path)
        self.add_entries([entry])
        return entry

    def add_entries(self, entries: list[ImageEntry]) -> None:
        spelt = {name: self._known(name) for name in dict.fromkeys(each.label for each in entries) if name}
        for entry in entries:
            entry.label = spelt.get(entry.label or "")
        self.images += entries
        self.images_changed.emit()
        if any(entry.is_labelled for entry in entries):
            self._note_edit()

    def describe_image(self, entry: ImageEntry, *, patient: str | None, label: str | None) -> None:
        """Set the patient and the whole image's class. Empty text means none."""
        patient, label = (patient or "").strip() or None, (label or "").strip() or None
        if blank := next((text for text in (patient, label) if text and means_empty(text)), None):
            raise HistolexError(f"A study table reads {blank} as an empty cell: type something else.")
        if patient:
            others = (each.patient for each in self.images if each is not entry and each.patient)
            patient = spelt_as(patient, others) or patient
        described = (patient, label and self._known(label))
        if described != (entry.patient, entry.label):
            entry.patient, entry.label = described
            self.images_changed.emit()
            self._note_edit()

    def relink_images(self, links: Mapping[ImageEntry, tuple[ImageSource, Path | None]]) -> list[str]:
        """Give missing images their pixels and files. Returns why any were refused."""
        refusals = []
        for entry, (source, path) in links.items():
            # Other programs' regions may overhang the image, so its own name is proof enough.
            if source.name != entry.source.name and np.greater(entry.source.shape, source.shape).any():
                refusals.append(f"{source.name} is smaller than the area labelled on it: choose the original image.")
                continue
            size = entry.source.microns_per_pixel or source.microns_per_pixel
            entry.source, entry.path = replace(source, microns_per_pixel=size), path
            entry.annotation.resize(source.shape)
        self.images_changed.emit()
        self._note_edit()
        return refusals

    @property
    def has_own_work(self) -> bool:
        """Whether there are labels or patients beyond those that a sample came with."""
        return any(each.label or each.patient or each.annotation.can_undo for each in self.images)

    def update_image(self, entry: ImageEntry, source: ImageSource) -> None:
        """Follow a new name or pixel size. The shape must stay the same."""
        entry.source = source
        self.images_changed.emit()

    def remove_image(self, entry: ImageEntry) -> None:
        self.images.remove(entry)
        if entry is self.current:
            self.choose_image(None)
        self.images_changed.emit()
        if entry.is_labelled:
            self._note_edit()

    def choose_image(self, entry: ImageEntry | None) -> None:
        if entry is not self.current:
            self.current = entry
            self.current_changed.emit()

    # Regions

    def labelled_areas(self) -> dict[str, float]:
        """Pixels by class, over all images."""
        totals: dict[str, float] = {}
        for entry in self.images:
            for name, area in entry.annotation.areas().items():
                totals[name] = totals.get(name, 0) + area
        return totals

    def paint(self, shape: BaseGeometry, class_name: str | None) -> None:
        """Give an area of the current image to a class, or with `None` erase it."""
        if self.current:
            self.paint_on(self.current, shape, class_name)

    def paint_on(self, entry: ImageEntry, shape: BaseGeometry, class_name: str | None) -> None:
        """As `paint`, on any image."""
        if entry.annotation.paint(shape, class_name and self._known(class_name)):
            self._note_edit()

    def paint_regions(self, entry: ImageEntry, regions: Iterable[Region]) -> None:
        """Paint many regions as one step of undo, adding the classes that are new."""
        regions = list(regions)
        spelt = {name: self._known(name) for name in dict.fromkeys(each.class_name for each in regions)}
        if entry.annotation.paint_all(Region(each.geometry, spelt[each.class_name]) for each in regions):
            self._note_edit()

    def clear_regions(self) -> None:
        if self.current and self.current.annotation.clear():
            self._note_edit()

    def undo(self) -> None:
        if self.current and self.current.annotation.undo():
            self._note_edit()

    def redo(self) -> None:
        if self.current and self.current.annotation.redo():
            self._note_edit()

    def _note_edit(self) -> None:
        # Undo can bring back the regions of a class that has since been removed.
        for name in self.labelled_areas():
            if name not in self.colors:
                self._adopt_name(name)
        self.revision += 1
        self.regions_changed.emit()

    def _adopt_name(self, name: str) -> None:
        if (known := self._known(name)) != name:
            for entry in self.images:
                entry.annotation.rename(name, known)

    # Model and predictions

    def set_model(self, trained: Trained) -> None:
        self.trained = trained
        self.model_changed.emit()

    def set_options(self, options: Mapping[str, Any]) -> None:
        self.options.clear()
        self.options.update(options)
        self.options_changed.emit()

    def set_prediction(self, entry: ImageEntry, prediction: Prediction, model: TissueModel) -> None:
        entry.prediction, entry.predicted_by = prediction, model
        self.prediction_changed.emit()

    @property
    def prediction(self) -> Prediction | None:
        """The current image's."""
        return self.current.prediction if self.current else None

    @property
    def model_is_stale(self) -> bool:
        """Whether the regions have changed since the model was trained on them."""
        return self.trained is not None and self.trained.revision not in (None, self.revision)

    def set_validation(self, validated: Validated) -> None:
        self.validated = validated
        self.validation_changed.emit()

    @property
    def validation_is_stale(self) -> bool:
        """Whether the regions or the settings have changed since they were validated."""
        validated = self.validated
        return validated is not None and (validated.revision, validated.options) != (self.revision, self.options)

    def colors_of(self, prediction: Prediction) -> list[str]:
        """A prediction's colours, following any that the user has changed since."""
        return [self.colors.get(name, color) for name, color in zip(prediction.classes, prediction.colors, strict=True)]
