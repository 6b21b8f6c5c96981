"""The one owner of the classes, the images and their labels."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psygnal import Signal
from shapely.geometry.base import BaseGeometry

from ..base.errors import HistolexError
from ..study import Region, TissueClass
from ..study.annotation import Annotation
from ..study.classes import IGNORE, is_ignore
from ..study.project.records import ImageEntry, ImageSource, Snapshot, lessons_digest
from ..study.table import means_empty
from ..tissue.settings import Settings
from .class_names import STARTING_CLASSES, checked_name, new_class, spelt_as

if TYPE_CHECKING:
    from ..tissue import Prediction


class Workspace:
    """The methods that change it signal."""

    classes_changed = Signal()
    images_changed = Signal()
    current_changed = Signal()
    regions_changed = Signal()
    #: An image's analysis regions or cells are new.
    analysis_changed = Signal()
    #: `options` was changed by something other than its form.
    options_changed = Signal()
    #: `options` was changed in any way.
    options_edited = Signal()
    #: The old name and the new, which after a merge is another class's.
    class_renamed = Signal(str, str)
    #: The contents are now another project's.
    replaced = Signal()
    #: The labels are about to be used or put away, so a shape that is being drawn must be finished.
    settling = Signal()
    #: An image is about to become the current one, and should be brought into view.
    showing = Signal(ImageEntry)
    #: Some images are no longer listed, or no longer have the pixels that were shown.
    dropped = Signal()

    def __init__(self) -> None:
        self.classes = list(STARTING_CLASSES)
        self.active_class = self.classes[0].name
        self.images: list[ImageEntry] = []
        self.current: ImageEntry | None = None
        self.renames: list[tuple[str, str]] = []
        #: The fields of `Settings` that the user has set, as typed.
        self.options: dict[str, Any] = {}
        #: The images that are only open in the viewer. They join the project once they are labelled or added.
        self.visitors: set[ImageEntry] = set()

    @property
    def members(self) -> list[ImageEntry]:
        """The images of the project."""
        return [entry for entry in self.images if entry not in self.visitors]

    def replace_contents(self, classes: Iterable[TissueClass], entries: Iterable[ImageEntry]) -> None:
        """Turn to another project."""
        self.choose_image(None)
        self.classes, self.images, self.renames = list(classes) or list(STARTING_CLASSES), list(entries), []
        self.visitors &= set(self.images)
        self.replaced.emit()
        self.choose_class(self.classes[0].name)
        self._note_images()
        self.step(1)  # first, so that it can reuse a layer
        self.dropped.emit()

    def snapshot(self) -> Snapshot:
        return Snapshot(list(self.classes), [entry.record() for entry in self.members], list(self.renames))

    @property
    def lessons(self) -> str:
        """A digest of the labels, pixels and pixel sizes that a model would learn from."""
        return lessons_digest(entry.record() for entry in self.images if entry.is_labelled)

    # Settings

    def settings(self) -> Settings:
        return Settings().changed(**self.options)

    def has_settings(self, settings: Settings) -> bool:
        try:
            return self.settings() == settings
        except HistolexError:
            return False

    def set_options(self, options: Mapping[str, Any]) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        self.options.clear()
        self.options.update(given)
        self.options_changed.emit()
        self.note_options()

    def note_options(self) -> None:
        self.options_edited.emit()

    # Classes

    @property
    def colors(self) -> dict[str, str]:
        return {each.name: each.color for each in self.classes}

    def add_class(self, name: str) -> None:
        """Add a class, and make it the active one."""
        self.choose_class(self._known(checked_name(name, self.colors)))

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
        self.classes = [TissueClass(new, each.color) if each.name == old else each for each in self.classes]
        self._move_labels(old, new)

    def merge_class(self, old: str, into: str) -> None:
        """Give all that is labelled `old` to the class `into`, and drop `old`."""
        if old != into:
            self.classes = [each for each in self.classes if each.name != old]
            self._move_labels(old, into)

    def _move_labels(self, old: str, new: str) -> None:
        for entry in self.images:
            entry.annotation.rename(old, new)
            entry.label = new if entry.label == old else entry.label
        self.active_class = new if self.active_class == old else self.active_class
        self.renames.append((old, new))
        if spelt_as(self.options.get("positive_class", ""), [old]):
            self.set_options(self.options | {"positive_class": new})
        self.class_renamed.emit(old, new)
        self.classes_changed.emit()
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
        if spelt_as(self.options.get("positive_class", ""), [name]):
            self.set_options(self.options | dict.fromkeys(["image_rule", "positive_class", "threshold"]))
        for entry in self.images:
            entry.annotation.erase_class(name)
            entry.label = None if entry.label == name else entry.label
        self.classes = [each for each in self.classes if each.name != name]
        self.choose_class(self.classes[0].name if self.active_class == name else self.active_class)
        self._note_edit()

    # Images

    def add_image(self, source: ImageSource, regions: Iterable[Region] = (), *, visiting: bool = False) -> ImageEntry:
        entry = ImageEntry(source, Annotation(source.shape, regions))
        if visiting:
            self.visitors.add(entry)
        self.add_entries([entry])
        return entry

    def add_entries(self, entries: list[ImageEntry]) -> None:
        spelt = {name: self._known(name) for name in dict.fromkeys(each.label for each in entries) if name}
        for entry in entries:
            entry.label = spelt.get(entry.label or "")
        self.images += entries
        self._note_images()

    def admit(self, entries: Iterable[ImageEntry]) -> None:
        """Let visitors join the project."""
        if joining := self.visitors.intersection(entries):
            self.visitors -= joining
            self._note_images()

    def describe_image(self, entry: ImageEntry, *, patient: str | None, label: str | None) -> None:
        """Set the patient and the whole image's class. Empty text means none."""
        patient, label = (patient or "").strip() or None, (label or "").strip() or None
        if patient and means_empty(patient):
            raise HistolexError(f"A study table reads {patient} as an empty cell: type something else.")
        if patient:
            others = (each.patient for each in self.images if each is not entry and each.patient)
            patient = spelt_as(patient, others) or patient
        described = (patient, label and self._known(label))
        if described != (entry.patient, entry.label):
            entry.patient, entry.label = described
            entry.covers_rest &= bool(label)
            self._note_images()

    def cover_rest(self, entry: ImageEntry, covers: bool) -> None:
        """Say whether the image's label also teaches where its regions leave it bare."""
        entry.covers_rest = covers
        self._note_images()

    def offer_sources(self, sources: Mapping[ImageEntry, ImageSource]) -> None:
        """Give images new files. One that is not the labelled picture waits for `accept_replacement`."""
        for entry, source in sources.items():
            if entry.suits(source):
                self._give(entry, source)
            else:
                entry.source, entry.replacement = entry.source.withdrawn(), source
        if self.current and self.current.source.missing:
            self.choose_image(None)
        self._note_images()

    def accept_replacement(self, entry: ImageEntry, *, keep_labels: bool) -> None:
        """Work on the picture that has taken the labelled one's place. Undo brings back regions that were not kept."""
        if entry.replacement is None:
            return
        if not keep_labels:
            entry.annotation.clear()
            entry.analysis.clear()
            entry.label = entry.cells = None
            entry.source = replace(entry.source, microns_per_pixel=None)
        self._give(entry, entry.replacement)
        self._note_images()
        self.show(entry)

    def _give(self, entry: ImageEntry, source: ImageSource) -> None:
        size = (entry.is_marked and entry.source.microns_per_pixel) or source.microns_per_pixel
        entry.take(replace(source, microns_per_pixel=size))
        entry.replacement = None

    def notice_replaced_files(self) -> None:
        """Stop using the pixels of files that now hold something else."""
        replaced, current = [entry for entry in self.images if entry.source.was_replaced], self.current
        if not replaced:
            return
        sources = {}
        for entry in replaced:
            entry.source = entry.source.withdrawn()
            with suppress(HistolexError):
                sources[entry] = ImageSource.read(entry.source.path or Path())
        self.choose_image(None if current in replaced else current)
        self.dropped.emit()
        self.offer_sources(sources)
        if current and current is not self.current and not current.source.missing:
            self.show(current)

    @property
    def has_own_work(self) -> bool:
        """Whether there is work beyond the labels that a sample came with."""
        return any(
            each.label
            or each.patient
            or each.annotation.can_undo
            or each.analysis.regions
            or each.cells
            or each.is_audited
            for each in self.images
        )

    def update_image(self, entry: ImageEntry, source: ImageSource) -> None:
        """Follow a new name, pixel size or pixels. The shape must stay the same."""
        self.update_images({entry: source})

    def update_images(self, sources: Mapping[ImageEntry, ImageSource]) -> None:
        for entry, source in sources.items():
            entry.source = source
        self.images_changed.emit()

    def remove_image(self, entry: ImageEntry) -> None:
        """Take an image off the list. Its files stay."""
        if entry is self.current:
            self.choose_image(None)
        self.images.remove(entry)
        self.visitors.discard(entry)
        self._note_images()
        self.dropped.emit()

    def show(self, entry: ImageEntry) -> None:
        """Work on this image, and bring it into view."""
        if entry.source.missing:
            raise HistolexError(f"{entry.source.name} is missing, unreadable or replaced. Find its file under Images.")
        self.showing.emit(entry)
        self.choose_image(entry)

    def step(self, offset: int) -> None:
        """Show the next image that can be shown or, with -1, the previous."""
        if images := [each for each in self.images if not each.source.missing]:
            self.show(images[(images.index(self.current) + offset) % len(images) if self.current in images else 0])

    def _note_images(self) -> None:
        self.visitors -= self._earned_a_place()
        self.images_changed.emit()
        self._note_edit()

    def _earned_a_place(self) -> set[ImageEntry]:
        return {entry for entry in self.visitors if entry.is_marked or entry.patient}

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
        self._keep_label_teaching(entry)
        if entry.annotation.paint(shape, class_name and self._known(class_name)):
            self._note_edit()

    def paint_regions(self, entry: ImageEntry, regions: Iterable[Region]) -> None:
        """Paint many regions as one step of undo, adding the classes that are new."""
        regions = list(regions)
        spelt = {name: self._known(name) for name in dict.fromkeys(each.class_name for each in regions)}
        self._keep_label_teaching(entry)
        if entry.annotation.paint_all(Region(each.geometry, spelt[each.class_name]) for each in regions):
            self._note_edit()

    def _keep_label_teaching(self, entry: ImageEntry) -> None:
        """The first region on an image overrides its label only where it lies."""
        if entry.label and not entry.unread and all(map(is_ignore, entry.annotation.areas())):
            entry.covers_rest = True

    def clear_regions(self) -> None:
        if self.current and self.current.annotation.clear():
            self._note_edit()

    def undo(self, entry: ImageEntry | None = None) -> None:
        """Take back the last edit of this image, or of the current one."""
        if (entry := entry or self.current) and entry.annotation.undo():
            self._note_edit()

    def redo(self) -> None:
        if self.current and self.current.annotation.redo():
            self._note_edit()

    def note_analysis(self) -> None:
        self.admit(self._earned_a_place())
        self.analysis_changed.emit()

    def _note_edit(self) -> None:
        if joining := self._earned_a_place():
            self.admit(joining)
            return
        # Undo can bring back the regions of a class that has since been removed.
        for name in self.labelled_areas():
            if name not in self.colors:
                self._adopt_name(name)
        self.regions_changed.emit()

    def _adopt_name(self, name: str) -> None:
        if (known := self._known(name)) != name:
            for entry in self.images:
                entry.annotation.rename(name, known)

    def colors_of(self, prediction: Prediction) -> list[str]:
        """A prediction's colours, following any that the user has changed since."""
        return [self.colors.get(name, color) for name, color in zip(prediction.classes, prediction.colors, strict=True)]
