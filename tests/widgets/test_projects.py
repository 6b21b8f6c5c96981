import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
import shapely
import tifffile
from qtpy.QtCore import Qt

from napari_histolex import TissueModel
from napari_histolex.app.recovery import recoverable
from napari_histolex.app.tools import Rectangle
from napari_histolex.study import Region, rasterize, read_study, write_regions
from napari_histolex.widgets.tissue import class_list

LEFT, RIGHT = shapely.box(10, 10, 80, 140), shapely.box(120, 10, 200, 140)

LABELLING_PROCESS = """
import sys, time
import numpy as np, shapely
from napari_histolex.app.session import Session
from napari_histolex.study.project.records import ImageSource

session, pixels = Session(), np.load(sys.argv[1])
projects, workspace = session.projects, session.workspace
workspace.choose_image(workspace.add_image(ImageSource("no file", [pixels], pixels.shape[:2])))
workspace.paint(shapely.box(10, 10, 80, 140), "Tumour")
while not projects.settled:
    time.sleep(0.01)
print("saved", flush=True)
while True:
    workspace.paint(shapely.box(120, 10, 200, 140), "Stroma")
    workspace.undo()
"""


def described(study):
    return study.classes, [(each.labels, each.patient, each.diagnosis, each.image.shape) for each in study.examples]


def test_the_work_of_a_killed_process_is_recovered_and_given_a_folder(user, tissue, tmp_path):
    np.save(tmp_path / "pixels.npy", tissue)
    command = [sys.executable, "-c", LABELLING_PROCESS, tmp_path / "pixels.npy"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "saved\n"
            assert recoverable() == []  # it is still in use
        finally:
            process.kill()
    user.projects.list_recoverable()
    assert "never saved" in user.told
    user.answer("Recover")
    user.wait_saved()
    assert user.workspace.labelled_areas()["Tumour"] == LEFT.area

    recovery = user.projects.folder
    user.projects.save_as(tmp_path / "project")
    user.wait_saved()
    assert not recovery.exists()
    for study in (read_study(tmp_path / "project"), user.workspace.snapshot().study()):
        np.testing.assert_array_equal(study.examples[0].image.read(), tissue)
        assert study.examples[0].labels[0].geometry.equals(LEFT)


def test_a_study_is_built_trained_moved_and_relinked(user, tissue, tmp_path):
    for name, pixels in [("tumour/1.png", tissue[:, :100]), ("fat/1.png", tissue[:, 100:]), ("both.png", tissue)]:
        (path := tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(pixels).save(path)
    (tmp_path / "scans" / "broken.png").write_text("no picture")
    projects, workspace, step = user.projects, user.workspace, user.step("Images")
    projects.save_as(tmp_path / "project")
    user.session.shelf.add_folder(tmp_path / "scans", by_class=True)
    user.wait_saved()
    assert "broken.png" in projects.jobs.message
    assert [entry.label for entry in workspace.images] == [None, "fat", "Tumour"]
    workspace.paint(LEFT, "Tumour")
    user.type(step.details.patient, "=P1")
    assert workspace.images[0].patient == "=P1"
    user.key(Qt.Key.Key_PageDown)
    user.until(lambda: np.array_equal(user.viewer.layers[0].data[0][:], tissue[:, 100:]))
    assert [layer.name for layer in user.viewer.layers] == ["1.png", "Regions"]
    user.train()
    user.wait_saved()
    expected = described(workspace.snapshot().study())
    assert described(read_study(tmp_path / "project")) == expected

    (tmp_path / "empty").mkdir()
    (tmp_path / "empty" / "study.csv").write_text("image\n")
    projects.open(tmp_path / "empty")
    user.wait_saved()
    assert not workspace.images
    assert user.results.trained is None
    (tmp_path / "project").rename(tmp_path / "moved")
    (tmp_path / "scans").rename(tmp_path / "archive")
    projects.open(tmp_path / "moved")
    user.wait_saved()
    assert [card.detail.endswith("file missing") for card in step.images.cards] == [True] * 3
    assert list(user.results.trained.model.classes) == ["Tumour", "fat"]
    user.session.shelf.relink(workspace.images[0], tmp_path / "archive" / "broken.png")
    user.wait_saved()
    assert workspace.images[0].source.missing
    user.session.shelf.relink(workspace.images[0], tmp_path / "archive" / "both.png")
    user.wait_saved()
    assert described(read_study(tmp_path / "moved")) == described(workspace.snapshot().study()) == expected

    user.viewer.layers.clear()
    user.wait_saved()
    assert described(read_study(tmp_path / "moved")) == expected


@pytest.mark.parametrize("own", [True, False])
def test_a_reopened_model_learns_from_strokes_unless_it_was_trained_elsewhere(user, tissue, tmp_path, own):
    regions = [Region(LEFT, "Tumour"), Region(RIGHT, "Stroma")]
    PIL.Image.fromarray(tissue).save(tmp_path / "a.png")
    write_regions(tmp_path / "a.geojson", regions)
    (tmp_path / "study.csv").write_text("image,regions\na.png,a.geojson\n")
    images = [tissue] if own else [tissue, tissue[::-1]]
    TissueModel.train(images, [regions] * len(images), seed=7).save(file := tmp_path / "model.histolex")
    written = file.stat().st_mtime_ns
    user.projects.open(tmp_path)
    user.until(lambda: user.results.prediction)
    user.wait_saved()
    assert file.stat().st_mtime_ns == written
    assert user.workspace.options == {"seed": 7}
    assert user.unfold(user.step("Train").options).form.fields["seed"].value == "7"

    reopened = user.results.trained.model
    user.workspace.paint(shapely.box(80, 10, 95, 140), "Tumour")
    user.settle()
    user.wait_saved()
    assert not user.session.results.overlay_is_stale
    assert (user.results.trained.model is not reopened) == own
    assert (file.stat().st_mtime_ns != written) == own
    assert ("strokes do not change it" in user.bench.step.hint.text()) != own


def test_images_with_and_without_a_pixel_size_take_turns_in_one_layer(user, tissue, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", tissue, resolution=(20_000, 20_000), resolutionunit="CENTIMETER")
    PIL.Image.fromarray(tissue[:90]).save(tmp_path / "b.png")
    user.session.shelf.add_folder(tmp_path)
    user.wait_saved()
    layers = list(user.viewer.layers)
    for scale, unit in [(1, "pixel"), (0.5, "micrometer")]:
        user.key(Qt.Key.Key_PageDown)
        assert list(user.viewer.layers) == layers
        assert {(layer.scale[0], str(layer.units[0])) for layer in layers} == {(scale, unit)}
    assert [entry.source.microns_per_pixel for entry in user.workspace.images] == [0.5, None]

    user.viewer.add_image(np.tile(tissue, (3, 3, 1)), name="opened")
    user.key(Qt.Key.Key_B)
    user.settle()
    assert [layer.name for layer in user.viewer.layers] == ["opened", "Regions"]
    assert user.session.images.view_of(user.workspace.current).shape == (3 * 157, 3 * 211)


def test_saved_regions_lie_on_the_pixels_that_they_were_drawn_on(user, tissue, tmp_path):
    upside_down = PIL.Image.Exif()
    upside_down[0x0112] = 3
    PIL.Image.fromarray(tissue).save(tmp_path / "turned.jpg", exif=upside_down)
    PIL.Image.fromarray(tissue).save(tmp_path / "plain.png")
    stack = np.stack([tissue, tissue[::-1], tissue[:, ::-1]])
    tifffile.imwrite(tmp_path / "stack.tif", stack, photometric="rgb")
    seen = []
    for name in ["turned.jpg", "plain.png"]:
        seen.append(np.asarray(user.viewer.open(tmp_path / name, plugin="napari")[0].data))
        user.workspace.paint(LEFT, "Tumour")
    user.viewer.open(tmp_path / "stack.tif", plugin="napari")
    for plane in (2, 0):
        user.viewer.dims.set_current_step(0, plane)
        seen.append(stack[plane])
        user.workspace.paint(RIGHT, "Stroma")
    user.viewer.dims.set_current_step(0, 1)
    assert not len(user.workspace.current.annotation)
    user.session.workspace.show(user.workspace.images[2])
    assert user.viewer.dims.current_step[0] == 2
    user.wait_saved()
    for example, pixels in zip(read_study(user.projects.folder).examples, seen, strict=True):
        np.testing.assert_allclose(example.image.read(), pixels, atol=2)
    assert not (user.projects.folder / "images" / "plain.tif").exists()


def test_keys_tools_classes_and_other_layers(user, tissue, monkeypatch):
    image = user.open(tissue, scale=(2, 2), translate=(30, 10))
    workspace, annotation = user.workspace, user.workspace.current.annotation
    user.key(Qt.Key.Key_2)
    user.key(Qt.Key.Key_R)
    user.drag(image, (20, 120), (60, 180))
    user.key(Qt.Key.Key_E)
    user.key(Qt.Key.Key_0)
    assert user.session.toolbox.tool is Rectangle
    user.drag(image, (100, 120), (110, 180))
    assert annotation.areas() == pytest.approx({"Stroma": 2400, "Ignore": 600}, rel=0.05)
    user.key(Qt.Key.Key_W)
    user.key(Qt.Key.Key_1)
    user.drag(image, (80, 50))
    user.until(lambda: "Tumour" in annotation.areas())
    assert annotation.areas()["Tumour"] > 0.8 * 157 * 100
    assert annotation.regions()[-1].geometry.bounds[2] < 102

    monkeypatch.setattr(class_list, "confirmed", lambda *_: True)
    areas = annotation.areas()
    user.choose(user.bench.classes.edit_button, "Stroma")
    assert annotation.areas()["Stroma"] == pytest.approx(areas["Stroma"] + areas["Tumour"])
    user.choose(user.bench.classes.edit_button, "Delete")
    assert list(workspace.colors) == list(annotation.areas()) == ["Ignore"]
    workspace.undo()
    assert "Stroma" in workspace.colors

    workspace.clear_regions()
    labels = np.zeros((100, 120), np.uint8)
    labels[10:30, 5:25], labels[50:60, 70:90] = 1, 7
    user.viewer.add_labels(labels, name="mine", scale=(2, 2), translate=(50, 10))
    corners = np.array([[229, 209], [269, 249]])
    user.viewer.add_shapes([corners], shape_type="rectangle", name="boxes", features={"class": ["fat"]})
    for name in ("mine", "boxes"):
        user.choose(user.step("Label").exchange.take_button, name)
        user.wait_saved()
    expected = np.zeros(tissue.shape[:2], np.uint8)
    expected[20:40, 5:25], expected[60:70, 70:90], expected[100:120, 100:120] = 1, 2, 3
    np.testing.assert_array_equal(
        rasterize(annotation.regions(), ["Label 1", "Label 7", "fat"], tissue.shape), expected
    )
