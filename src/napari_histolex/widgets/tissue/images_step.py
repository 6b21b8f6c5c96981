"""The step that opens projects, and lists and describes their images."""

from collections.abc import Callable
from functools import partial
from math import prod
from pathlib import Path

import numpy as np
from qtpy.QtWidgets import QFileDialog, QLabel, QLineEdit, QMenu

from ...app.checks import Check
from ...app.recent import recent_projects
from ...base.words import counted
from ...study.project.records import ImageEntry
from ...study.table import pixel_size
from ..common.cards import Card, CardList
from ..common.lines import Lines
from ..common.parts import add_action, button, chooser, confirmed, menu_button, row, text_field
from ..viewer.session import ViewerSession
from .notices import IMAGE_FILTER, ask_for_file, ask_for_project_folder
from .step import Page, Step

_FILTERS: dict[str, Callable[[ImageEntry, Check], bool]] = {
    "All images": lambda entry, check: True,
    "Labelled": lambda entry, check: entry.is_labelled,
    "Not labelled": lambda entry, check: not entry.is_labelled,
    "Checked": lambda entry, check: check is Check.CURRENT,
    "Not checked": lambda entry, check: check is not Check.CURRENT,
    "Out of date": lambda entry, check: check is Check.OUT_OF_DATE,
    "Missing": lambda entry, check: entry.source.missing,
}
_CHECKS = {
    Check.NONE: ("", ""),
    Check.CURRENT: ("✓ checked", "#2fb344"),
    Check.OUT_OF_DATE: ("check out of date", "#e8a100"),
}


class ImagesStep(Step):
    title = "Images"

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        workspace, projects = self.workspace, session.projects
        self._listed: list[ImageEntry] = []
        new = partial(self.with_folder, "Choose a folder for the new project", projects.new)
        self.new_button = button("New…", "Start an empty project in a folder.", new)
        opening = partial(self.with_folder, "Open a project's folder", projects.open)
        self.open_button = button("Open…", "Open a project: a folder with a study.csv.", opening)
        self.recent_button = menu_button("Recent", "Open one of the last projects.", self._fill_recent)
        tip = "Keep the present work in a folder. Every edit is then saved there."
        self.save_button = button("Save as…", tip, partial(ask_for_project_folder, self))
        self.saved = Lines(1)
        self.add_button = button("Add images…", "Add image or slide files to the project.", self._add_files)
        by_file = partial(self.with_folder, "Add a folder of images", session.shelf.add_folder)
        self.folder_button = button("Add a folder…", "Add every image in a folder and below it.", by_file)
        self.more_button = menu_button("More", "Other ways to add images, and to find or remove one.", self._fill_more)
        self.search = text_field("Search", "Show only the images whose name, patient or class has this text.")
        self.search.textChanged.connect(self._list)
        self.search.returnPressed.connect(session.canvas.take_keys)
        self.filter = chooser("Show only some of the images.")
        self.filter.addItems(list(_FILTERS))
        self.search.setSizePolicy(self.filter.sizePolicy())
        self.filter.activated.connect(self._list)
        self.images, self.details = CardList(self._thumbnail), ImageDetails(session)
        self.images.chosen.connect(self._choose)

        self.add(row(self.new_button, self.open_button, self.recent_button, self.save_button), self.saved)
        self.add(row(self.add_button, self.folder_button, self.more_button), row(self.search, self.filter))
        self.add(self.images, stretch=1)
        self.add(self.details)
        self.observe(self._show_saved, projects.changed)
        changes = (workspace.images_changed, workspace.regions_changed, self.results.model_changed)
        self.observe(self._list, *changes, session.checks.changed)
        self.observe(self._follow_current, workspace.current_changed)
        self.observe(self.images.redraw, session.thumbnails.changed)

    def next_to_do(self) -> str:
        if not self.workspace.images:
            return "Add images, or drop them here. To go on with earlier work, press Open or Recent."
        return super().next_to_do()

    def advice(self) -> str:
        return "Click an image to see its overlay. Give each its patient, so that results are by patient."

    def _show_saved(self) -> None:
        projects = self.session.projects
        if projects.is_chosen and projects.folder:
            state = "Not saved" if projects.problem else "Saved" if projects.settled else "Saving"
            self.saved.setText(f"{state} in {projects.folder.name}")
        else:
            self.saved.setText("No project yet. Labels are kept in a recovery copy.")

    def _list(self, *_: object) -> None:
        wanted, text, checks = (
            list(_FILTERS.values())[self.filter.currentIndex()],
            self.search.text(),
            self.session.checks,
        )
        self._listed = [
            entry
            for entry in self.workspace.images
            if wanted(entry, checks.of(entry))
            and text.strip().casefold() in f"{entry.source.name}\n{entry.patient or ''}\n{entry.label or ''}".casefold()
        ]
        self.images.show_cards(list(map(self._card, self._listed)))
        self.search.setPlaceholderText(f"Search {counted(len(self._listed), 'image')}")
        if self.details.entry not in self.workspace.images or not self.images.currentIndex().isValid():
            self._follow_current()

    def _card(self, entry: ImageEntry) -> Card:
        check, color = _CHECKS[self.session.checks.of(entry)]
        facts = [entry.patient, entry.label, _progress(entry), check]
        if entry in self.workspace.visitors:
            facts = ["not in the project until it is labelled or added"]
        return Card(entry.source.name, " · ".join(filter(None, facts)), "#e5484d" if entry.source.missing else color)

    def _thumbnail(self, index: int) -> np.ndarray | None:
        return self.session.thumbnails.of(self._listed[index].source)

    def _follow_current(self) -> None:
        entry = self.workspace.current
        self.images.select(self._listed.index(entry) if entry in self._listed else None)
        self.details.describe(entry)

    def _choose(self, index: int) -> None:
        self.details.describe(entry := self._listed[index])
        self.session.attempt(partial(self.workspace.show, entry))

    def _fill_recent(self, menu: QMenu) -> None:
        for folder in (folders := recent_projects()):
            add_action(menu, str(folder), partial(self.session.projects.open, folder))
        if not folders:
            add_action(menu, "No project has been opened yet", lambda: None, enabled=False)

    def _fill_more(self, menu: QMenu) -> None:
        workspace, entry = self.workspace, self.details.entry
        by_class = partial(self.session.shelf.add_folder, by_class=True)
        title = "Choose the folder that holds a folder for each class"
        add_action(menu, "Add folders that are named for their classes…", partial(self.with_folder, title, by_class))
        if entry in workspace.visitors:
            add_action(menu, "Add this image to the project", partial(workspace.admit, [entry]))
        if missing := [each for each in (entry, *workspace.images) if each and each.source.missing]:
            add_action(menu, f"Find {missing[0].source.name}…", partial(ask_for_file, self, missing[0]))
        without = [each for each in workspace.members if not each.source.microns_per_pixel]
        if without and entry and (size := entry.source.microns_per_pixel):
            text = f"Give {size:.4g} µm per pixel to the {counted(len(without), 'image')} with none"
            add_action(menu, text, partial(self.session.images.set_pixel_size, without, size))
        if entry and entry.label and len(entry.annotation):
            text = "only in its regions" if entry.covers_rest else f"the rest of it as {entry.label} too"
            add_action(
                menu, f"On this image, learn {text}", partial(workspace.cover_rest, entry, not entry.covers_rest)
            )
        if entry:
            add_action(menu, "Remove this image from the list", partial(self._remove, entry))

    def _add_files(self) -> None:
        if paths := QFileDialog.getOpenFileNames(self, "Add images", "", IMAGE_FILTER)[0]:
            self.session.shelf.add_files([Path(path) for path in paths])

    def _remove(self, entry: ImageEntry) -> None:
        if not entry.is_labelled or confirmed(self, f"Remove {entry.source.name} and its labels from the project?"):
            if entry is self.workspace.current:
                self.workspace.step(1)
            self.workspace.remove_image(entry)


def _progress(entry: ImageEntry) -> str:
    if entry.source.missing:
        return "file replaced" if entry.replacement else "file missing"
    if entry.unread and not len(entry.annotation):
        return "regions cannot be read"
    if share := sum(entry.annotation.areas().values()) / prod(entry.source.shape):
        return "under 1% labelled" if share < 0.01 else f"{share:.0%} labelled"
    return "labelled as a whole" if entry.label else "not labelled"


class ImageDetails(Page):
    """The patient, pixel size and class of the image that is chosen in the list."""

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.entry: ImageEntry | None = None
        self.patient = text_field("none", "An id. A patient's images are validated together, and summed in results.")
        self.microns = text_field("unknown", "A pixel's width: about 0.5 µm in a 20× scan, and 0.25 µm at 40×.")
        self.microns.setFixedWidth(72)
        self.label = chooser("Give the whole image a class, in place of drawing on it or as its diagnosis.")
        for field in (self.patient, self.microns):
            field.editingFinished.connect(self._apply)
            field.returnPressed.connect(session.canvas.take_keys)
        self.label.activated.connect(self._apply_label)
        self.add(row(QLabel("Patient"), self.patient, QLabel("µm per pixel"), self.microns))
        self.add(row(QLabel("Class of the whole image"), self.label, grows=self.label))
        self.observe(self._refresh, self.workspace.images_changed, self.workspace.classes_changed)

    def describe(self, entry: ImageEntry | None) -> None:
        if entry is not self.entry:
            self._apply()  # what was typed belongs to the image that it was typed for
            self.entry = entry
        self._refresh()

    def _refresh(self) -> None:
        entry = self.entry
        size = entry and entry.source.microns_per_pixel
        for field, text in {self.patient: entry and entry.patient, self.microns: size and f"{size:.4g}"}.items():
            if not field.isModified():  # an overlay that arrives must not wipe what is being typed
                field.setText(text or "")
        self.label.clear()
        self.label.addItems(["none", *(names := list(self.workspace.colors))])
        self.label.setCurrentIndex(names.index(entry.label) + 1 if entry and entry.label in names else 0)
        self.setEnabled(entry is not None)

    def _apply(self) -> None:
        patient, microns, entry, session = _typed(self.patient), _typed(self.microns), self.entry, self.session
        if entry is None or entry not in self.workspace.images:
            return
        if patient is not None:
            session.attempt(partial(self.workspace.describe_image, entry, patient=patient, label=entry.label))
        if microns:
            session.attempt(partial(self._set_pixel_size, entry, microns))
        self._refresh()

    def _set_pixel_size(self, entry: ImageEntry, typed: str) -> None:
        if size := pixel_size(typed):
            self.session.images.set_pixel_size([entry], size)

    def _apply_label(self, index: int) -> None:
        if entry := self.entry:
            self.workspace.describe_image(entry, patient=entry.patient, label=[None, *self.workspace.colors][index])


def _typed(field: QLineEdit) -> str | None:
    """What was typed since the last time that this was asked, if anything."""
    was_modified = field.isModified()
    field.setModified(False)
    return field.text().strip() if was_modified else None
