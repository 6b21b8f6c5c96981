"""A session is used at random beside a plain record of what its labels should be, a raster for each image."""

import tempfile
import zlib
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import shapely
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from sessions import Desk
from textures import texture

from napari_histolex import TissueModel
from napari_histolex.app import autosave
from napari_histolex.study import Region, Window, read_study, write_regions
from napari_histolex.study.labels import Regions

SIDE, CELL = 64, 16
images, places = st.integers(0, 1), st.integers(0, 5)


def drawn(labels):
    names = sorted(labels.label_names)
    return np.array(["", *names], object)[labels.painter(names)(Window(0, 0, 4, 4), CELL)]


def stamp(lessons):
    """A number for some images' pixels, pixel sizes and labels."""
    told = [(pixels.tobytes(), size, labels.tolist()) for pixels, size, labels in lessons if (labels != "").any()]
    return float(zlib.crc32(repr(told).encode()))


@pytest.fixture(autouse=True)
def stamped_models(monkeypatch):
    """Each model carries the stamp of what it really learned from, into its file too."""

    def stamped(model, study):
        lessons = [(each.image.read(), each.image.microns_per_pixel, drawn(each.labels)) for each in study.examples]
        return replace(model, record=model.record.model_copy(update={"objective": {"stamp": [stamp(lessons)]}}))

    train, refit = TissueModel.train, TissueModel.refit
    monkeypatch.setattr(TissueModel, "train", staticmethod(lambda study, **rest: stamped(train(study, **rest), study)))
    monkeypatch.setattr(TissueModel, "refit", lambda self, study, **rest: stamped(refit(self, study, **rest), study))
    monkeypatch.setattr(autosave, "POLL_SECONDS", 0.01)


class RandomUse(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch, self.numbers = tempfile.TemporaryDirectory(), count()
        self.root = Path(self.scratch.name)
        self.pixels, self.sizes = [None, None], [None, None]
        self.history = [[np.full((4, 4), "", object)] for _ in range(2)]
        self.desk = Desk(self.root / "project")
        self.desk.shelf.add_files([self.write_picture(image) for image in range(2)])
        self.desk.settle()
        self.paint(0, 0, 0, 2, 0)
        self.paint(1, 0, 0, 2, 1)
        self.train()

    def teardown(self):
        self.desk.session.close()
        self.scratch.cleanup()

    def write_picture(self, image):
        self.pixels[image] = texture(["nuclei", "fibres"][image], (SIDE, SIDE), next(self.numbers))
        PIL.Image.fromarray(self.pixels[image]).save(self.root / "draft.png")
        return (self.root / "draft.png").replace(self.root / f"{image}.png")

    def class_at(self, place):
        return self.desk.workspace.classes[place % len(self.desk.workspace.classes)].name

    def forget_undo(self):
        self.history = [states[-1:] for states in self.history]

    @rule(
        image=images, row=st.integers(0, 3), column=st.integers(0, 3), side=st.integers(1, 3), place=places | st.none()
    )
    def paint(self, image, row, column, side, place):
        name, workspace = None if place is None else self.class_at(place), self.desk.workspace
        entry, labels = workspace.images[image], self.history[image][-1].copy()
        labels[row : row + side, column : column + side] = name or ""
        if (labels != self.history[image][-1]).any():
            workspace.show(entry)
            workspace.paint(shapely.box(*(CELL * np.array([column, row, column + side, row + side]))), name)
            self.history[image].append(labels)

    @rule(image=images)
    def undo(self, image):
        if len(self.history[image]) > 1:
            self.desk.workspace.show(self.desk.workspace.images[image])
            self.desk.workspace.undo()
            self.history[image].pop()

    @rule(place=places, new=st.sampled_from(["-", "=1", "é", "Tumour", "Fat"]))
    def rename(self, place, new):
        if new not in self.desk.workspace.colors:
            self.desk.workspace.rename_class(old := self.class_at(place), new)
            self.history = [[np.where(each == old, new, each) for each in states] for states in self.history]

    @rule(image=images, size=st.sampled_from([0.5, 0.6]))
    def correct_pixel_size(self, image, size):
        entry, self.sizes[image] = self.desk.workspace.images[image], size
        self.desk.workspace.update_image(entry, replace(entry.source, microns_per_pixel=size))

    @rule(enabled=st.booleans())
    def switch_live_update(self, enabled):
        self.desk.live.enable(enabled)

    @rule()
    def train(self):
        self.desk.training.train()

    @rule()
    def wait(self):
        self.desk.settle()
        saved = [drawn(example.labels) for example in read_study(self.desk.folder).examples]
        np.testing.assert_array_equal(saved, [states[-1] for states in self.history])

    @rule()
    def save_as(self):
        self.desk.folder = self.root / f"copy {next(self.numbers)}"
        self.desk.projects.save_as(self.desk.folder)

    @rule()
    def reopen(self):
        self.desk.reopen()
        self.forget_undo()

    @precondition(lambda self: (self.history[0][-1] != "").any())
    @rule(take_theirs=st.booleans(), place=places)
    def change_regions_outside(self, take_theirs, place):
        self.desk.settle()
        file, name = self.desk.folder / "regions" / "0.histolex.geojson", self.class_at(place)
        write_regions(file, [Region(shapely.box(0, 0, SIDE, SIDE - 1 / (2 + next(self.numbers))), name)])
        self.desk.until(lambda: self.desk.projects.has_conflict)
        if take_theirs:
            self.desk.projects.take_theirs()
            self.history[0].append(np.full((4, 4), name, object))
            self.forget_undo()
        else:
            self.desk.projects.keep_ours()
        self.desk.until(lambda: not self.desk.projects.problem)
        self.desk.settle()

    @precondition(lambda self: (self.history[1][-1] != "").any())
    @rule()
    def replace_picture_outside(self):
        self.desk.settle()
        self.write_picture(1)
        self.desk.until(lambda: self.desk.workspace.images[1].replacement)
        assert not self.desk.results.own_is_current
        self.desk.workspace.accept_replacement(self.desk.workspace.images[1], keep_labels=True)

    @invariant()
    def no_label_is_lost(self):
        for entry, states in zip(self.desk.workspace.images, self.history, strict=True):
            np.testing.assert_array_equal(drawn(Regions(entry.annotation.regions())), states[-1])

    @invariant()
    def a_model_is_called_current_only_when_it_is(self):
        if (trained := self.desk.results.trained) and not (
            self.desk.results.borrowed or self.desk.results.model_is_stale
        ):
            labels = [states[-1] for states in self.history]
            assert trained.model.objective["stamp"] == [stamp(zip(self.pixels, self.sizes, labels, strict=True))]


def test_random_use_loses_no_label_and_calls_no_stale_model_current():
    options = settings(
        max_examples=15, stateful_step_count=30, derandomize=True, deadline=None, database=None, phases=[Phase.generate]
    )
    run_state_machine_as_test(RandomUse, settings=options)
