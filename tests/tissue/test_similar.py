import numpy as np
import pytest
import shapely
from textures import halves, texture

from napari_histolex import TissueModel
from napari_histolex.base.errors import HistolexError
from napari_histolex.study import Region, Study
from napari_histolex.tissue import similar_patches


@pytest.fixture(scope="module", params=["pooled", "residual"])
def either(request, model):
    if request.param == "pooled":
        return model
    return TissueModel.train(*halves(), classes=model.classes, rule="residual", n_atoms=5, n_patches=50, max_iter=1)


def test_a_wrong_label_on_the_same_texture_comes_first(either):
    regions = [Region(shapely.box(16, 16, 96, 112), "mistake"), Region(shapely.box(160, 16, 240, 112), "fibres")]
    study = Study.from_arrays([texture("grain"), halves()[0]], ["grain", regions])
    found = similar_patches(either, texture("nuclei", seed=5), 60, 60, study, count=6)
    assert (found[0].example, found[0].class_name) == (1, "mistake")
    assert regions[0].geometry.intersects(found[0].geometry.centroid)
    assert [each.distance for each in found] == sorted(each.distance for each in found)
    assert len(found) == 6


def test_a_labelled_patch_is_most_like_itself(either):
    image = halves((64, 700))[0]
    study = Study.from_arrays([image], ["all"])
    first, *others = similar_patches(either, image, 30, 650, study)
    assert first.geometry.contains(shapely.Point(650, 30))
    assert first.distance == pytest.approx(0, abs=1e-3)
    side = np.sqrt(first.geometry.area)
    assert min(first.geometry.centroid.distance(each.geometry.centroid) for each in others) >= 4 * side
    assert similar_patches(either, image, 30, 650, Study([])) == []
    with pytest.raises(HistolexError, match="no pixel at"):
        similar_patches(either, image, 64, 0, study)
