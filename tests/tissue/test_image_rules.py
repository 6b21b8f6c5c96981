import numpy as np
import pytest
import shapely
from textures import texture

from napari_histolex import HistolexError, TissueModel
from napari_histolex.study import Example, Region, Study, as_image
from napari_histolex.tissue import model as model_module
from napari_histolex.tissue import thresholds
from napari_histolex.tissue.decision import learn_image_rule
from napari_histolex.tissue.folds import group_codes, grouped_folds

QUICK = {"rule": "residual", "n_atoms": 60, "n_patches": 800, "max_iter": 4, "patch_size": 10, "alpha": 0.02}


def case(seed, lesion, specks):
    """Nuclei with lone patches of fibres, which are harmless, and perhaps a block of 16, which is a lesion."""
    cells = np.zeros((20, 20), bool)
    cells[8::2, ::2].flat[np.random.default_rng(seed).permutation(60)[:specks]] = True
    cells[1:5, 1:5] = lesion
    fibres = np.kron(cells, np.ones((10, 10), bool))[..., None]
    image = np.where(fibres, texture("fibres", (200, 200), seed), texture("nuclei", (200, 200), seed))
    regions = [Region(shapely.box(60, 0, 200, 70), "normal")] + [Region(shapely.box(10, 10, 50, 50), "lesion")] * lesion
    return Example(as_image(image), regions, f"P{seed}")


@pytest.fixture(scope="module")
def study():
    return Study([case(seed, seed % 2 == 0, specks=30) for seed in range(6)])


def test_the_cluster_rule_finds_a_small_lesion_that_the_proportion_rule_misses(study):
    proportion, cluster = (
        TissueModel.train(study, image_rule=rule, positive_class="lesion", **QUICK)
        for rule in ("proportion", "cluster")
    )
    small_lesion, healthy = case(10, True, specks=0).image, case(11, False, specks=30).image
    assert [cluster.predict(image).label for image in (small_lesion, healthy)] == ["lesion", "normal"]
    assert [proportion.predict(image).label for image in (small_lesion, healthy)] == ["normal", "normal"]
    assert proportion.predict(case(12, True, specks=40).image).label == "lesion"


def test_thresholds_come_from_images_that_were_left_out(study, monkeypatch):
    events, fit, predict = [], model_module.fit, TissueModel.predict

    def spied_fit(part, *args):
        events.append([example.image for example in part.examples])
        return fit(part, *args)

    def spied_predict(self, image, **options):
        assert not any(image is fitted for fitted in events[-1])
        predicted.append(image)
        return predict(self, image, **options)

    predicted = []
    for module in (model_module, thresholds):
        monkeypatch.setattr(module, "fit", spied_fit)
    monkeypatch.setattr(TissueModel, "predict", spied_predict)
    TissueModel.train(study, image_rule="cluster", **QUICK)
    assert len(predicted) == len(events[-1]) == 6


def test_a_threshold_needs_enough_images_unless_it_is_given(study):
    with pytest.raises(HistolexError, match="or set the threshold"):
        TissueModel.train(study.subset([0]), image_rule="cluster", **QUICK)
    model = TissueModel.train(study.subset([0]), image_rule="cluster", positive_class="Lesion", threshold=9, **QUICK)
    assert model.record.image_rule.threshold == 9


def test_the_threshold_lies_in_the_gap():
    grids = [(np.where(np.arange(10) < n, 2, 1)[None], 1) for n in (0, 1, 2, 6, 9)]
    sick = np.array([False, False, False, True, True])
    rule = learn_image_rule("proportion", [0, 1], grids, np.c_[~sick, sick])
    assert (rule.positive, rule.threshold) == (1, pytest.approx(0.4))


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_patients_whole_and_spread_classes(seed):
    image = as_image(texture("grain", (16, 16)))
    examples = [Example(image, "ab"[patient % 2], f"P{patient}") for patient in range(6) for _ in range(patient + 1)]
    folds = grouped_folds(examples, group_codes(examples, np.arange(len(examples))), 3, np.random.default_rng(seed))
    assert sorted(np.concatenate(folds)) == list(range(len(examples)))
    assert sum(len({examples[i].patient for i in fold}) for fold in folds) == 6
    assert all({examples[i].labels for i in fold} == {"a", "b"} for fold in folds)
