import numpy as np
import pytest
import shapely
from textures import glass, halves, texture

from napari_histolex import HistolexError, TissueModel
from napari_histolex.progress import Cancelled, Progress
from napari_histolex.study import Region, as_image
from napari_histolex.tissue import crops
from napari_histolex.tissue.rules.pooled import rule
from napari_histolex.tissue.rules.residual import sample_patches

SMALL_RESIDUAL = {"rule": "residual", "n_atoms": 60, "n_patches": 800, "max_iter": 5, "patch_size": 10, "alpha": 0.02}
NAMES = ["nuclei", "fibres"]


def test_a_new_image_is_classified_to_its_edges(model):
    image, mask = halves((117, 301), seed=1)
    prediction = model.predict(image)
    assert (prediction.to_mask() == mask).mean() > 0.95
    assert prediction.to_mask().all()
    np.testing.assert_allclose(prediction.probabilities.sum(axis=2), 1, atol=1e-5)
    assert prediction.areas()["pixels"].tolist() == np.bincount(prediction.to_mask().ravel())[1:].tolist()


@pytest.mark.parametrize("downsample", [1, 1.5])
def test_the_residual_rule_separates_textures(downsample):
    model = TissueModel.train(*halves((200, 400)), classes=NAMES, downsample=downsample, **SMALL_RESIDUAL)
    image, mask = halves((123, 240), seed=1)
    prediction = model.predict(image)
    assert prediction.cell_size == 10 * downsample
    assert (prediction.to_mask() == mask).mean() > 0.9


def test_residual_patches_lie_wholly_in_their_class(model):
    labels = np.kron(np.random.default_rng(0).integers(0, 3, (6, 6)), np.ones((13, 13))).astype(np.uint8)
    data = crops.TrainingSet([crops.Crop(0, 10, None, np.dstack([labels] * 3), labels, None)], [], [], [], NAMES, None)
    patches, classes = sample_patches(data, model.settings.changed(**SMALL_RESIDUAL), np.random.default_rng(0))
    assert set(classes) == {0, 1}
    assert (patches == classes[:, None] + 1).all()


def test_thin_strokes_give_useful_probabilities():
    strokes = [
        Region(shapely.LineString([(x, 20), (x + 9, 100)]).buffer(3), n) for x, n in zip((60, 190), NAMES, strict=True)
    ]
    model = TissueModel.train(halves()[0], strokes)
    prediction = model.predict(texture("fibres", seed=5))
    assert prediction.label == "fibres"
    assert prediction.mean_probabilities.max() > 0.75


def test_the_seed_decides_the_model(study_table, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        TissueModel.train(study_table, seed=seed).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    first, other = (TissueModel.load(tmp_path / name).atom_images()["nuclei"] for name in "ac")
    assert (first != other).any()


def test_tiles_leave_no_seam(model, monkeypatch):
    image = halves((700, 300), seed=2)[0]
    whole = model.predict(image)
    monkeypatch.setattr(rule, "TILE", 4)
    monkeypatch.setattr(rule, "_BAND_TILES", 1)
    tiled = model.predict(image)
    np.testing.assert_allclose(tiled.probabilities, whole.probabilities, atol=1e-4)
    assert np.count_nonzero(tiled.map.read() != whole.map.read()) <= 2  # rounding may tip a tie


def test_only_the_surroundings_of_labels_are_read():
    class Slide:
        shape, dtype, pixels_read = (60_000, 80_000, 3), np.uint8, 0

        def __getitem__(self, index):
            rows, columns, _ = index
            shape = (rows.stop - rows.start, columns.stop - columns.start)
            Slide.pixels_read += shape[0] * shape[1]
            return texture(NAMES[columns.start > 40_000], shape)

    regions = [Region(shapely.Point(x, 30_000).buffer(80), n) for x, n in zip((9000, 70_000), NAMES, strict=True)]
    assert TissueModel.train(Slide(), regions).predict(texture("fibres")).label == "fibres"
    assert Slide.pixels_read < 2e6


def test_an_image_is_brought_to_the_models_pixel_size():
    model = TissueModel.train(*halves(), classes=NAMES, microns_per_pixel=0.5)
    image = halves(seed=1)[0]
    plain = model.predict(image, microns_per_pixel=0.5)
    doubled = model.predict(as_image(image.repeat(2, axis=0).repeat(2, axis=1), microns_per_pixel=0.25))
    np.testing.assert_allclose(doubled.areas()["mm2"], plain.areas()["mm2"])
    assert plain.areas()["mm2"].sum() == pytest.approx(0.064 * 0.128)


def test_progress_rises_to_one_and_can_cancel(study_table):
    steps, curves = [], []
    TissueModel.train(study_table, progress=Progress(lambda done, _: steps.append(done), lambda c, _: curves.append(c)))
    assert (np.diff(steps) > -1e-9).all()
    assert steps[-1] == 1
    assert {curve.split(",")[0] for curve in curves} == set(NAMES)
    progress = Progress(on_objective=lambda *_: progress.cancel())
    with pytest.raises(Cancelled):
        TissueModel.train(study_table, progress=progress)


def test_bad_input_names_cause_and_remedy(model):
    image, mask = halves()
    dot = mask.copy()
    dot[0, 0] = 3
    thin = np.where(mask == 1, 1, 2 * (np.arange(256) % 10 > 0))
    for call, message in [
        (lambda: TissueModel.train([image], ["a"]), "Only the class 'a' is labelled; label at least one more"),
        (lambda: TissueModel.train(image, mask * 0), "Nothing is labelled"),
        (lambda: TissueModel.train(image, dot), "'class 3' has no labelled tissue; label more"),
        (lambda: TissueModel.train(image, thin, rule="residual"), "'class 2' has no 20×20 patch wholly in"),
        (lambda: TissueModel.train(image, mask[1:]), "is 256×127 pixels but its image"),
        (lambda: TissueModel.train([image, image[:5]], ["a", "b"]), "number 2 is 256×5 pixels, smaller than one patch"),
        (lambda: TissueModel.train([image, image], ["a"]), "2 images but 1 labels"),
        (lambda: TissueModel.train(image, mask, rule="forest"), "rule cannot be 'forest'"),
        (lambda: TissueModel.train("nowhere.csv"), r"nowhere\.csv does not exist"),
        (lambda: model.predict(image[:7, :9]), "9×7 pixels, smaller than one patch"),
    ]:
        with pytest.raises(HistolexError, match=message):
            call()


class TestGlass:
    @staticmethod
    def on_slide(image):
        slide = glass((640, 800))
        slide[: image.shape[0], : image.shape[1]] = image
        return slide

    def test_it_is_left_out(self, model):
        prediction = model.predict(self.on_slide(texture("fibres", (256, 256))))
        assert prediction.to_mask()[:256, :256].all()
        assert prediction.areas()["pixels"].sum() < 1.2 * 256**2
        assert prediction.label == "fibres"
        assert model.predict(glass((100, 100))).label is None

    def test_a_lumen_is_tissue(self, model):
        image = texture("nuclei", (640, 640))
        image[120:520, 120:520] = glass((400, 400))
        assert model.predict(image).labels.all()

    def test_a_slides_label_does_not_claim_it(self):
        model = TissueModel.train([self.on_slide(texture(name)) for name in NAMES], NAMES)
        assert model.predict(glass((300, 300))).label is None

    def test_it_can_be_a_class(self):
        model = TissueModel.train([*map(texture, NAMES), glass((128, 128))], [*NAMES, "empty"])
        assert model.predict(self.on_slide(texture("nuclei"))).labels.all()
        assert model.predict(glass((300, 300), seed=1)).label == "empty"

    def test_a_class_that_is_painted_on_it(self):
        regions = [Region(shapely.box(9, 9, 99, 99), "tissue"), Region(shapely.box(400, 400, 450, 420), "background")]
        model = TissueModel.train(self.on_slide(texture("nuclei")), regions)
        assert model.predict(glass((300, 300), seed=1)).label == "background"
