"""Which rows are one patient's."""

import numpy as np
import pandas as pd
import pytest

from napari_histolex.symptoms import Role, SymptomTable


def patients(n, n_symptoms, seed, healthy=0.0):
    """Different patients, whose symptoms go together in threes and with the class. Some may have none."""
    rng, dx = np.random.default_rng(seed), np.arange(n) % 2
    shared = rng.normal(size=(n, n_symptoms)).repeat(3, axis=1)[:, :n_symptoms] + rng.normal(size=(n, 1)) / 2
    values = (shared + rng.normal(size=(n, n_symptoms)) + dx[:, None] > 1) & (rng.random((n, 1)) >= healthy)
    return pd.DataFrame(values.astype(int)).add_prefix("s").assign(dx=dx)


def visits(seed):
    """Forty patients, each seen three times with much the same symptoms."""
    rng, frame = np.random.default_rng(seed), patients(40, 12, seed).assign(key=np.arange(40) * 7 + 100)
    frame = pd.concat([frame] * 3, ignore_index=True)
    frame.iloc[:, :12] = frame.to_numpy()[:, :12] ^ (rng.random((120, 12)) < 0.1)
    return frame


def n_groups(frame):
    return SymptomTable.from_frame(frame).data().groups.nunique()


@pytest.mark.parametrize("seed", range(4))
def test_an_id_is_known_by_what_it_does(seed):
    rng, frame = np.random.default_rng(seed), visits(seed)
    assert n_groups(frame) == 40
    assert n_groups(frame.assign(id=range(120))) == 40  # which numbers the visits
    assert n_groups(frame.assign(dx=rng.integers(2, size=120))) == 40
    assert n_groups(frame.assign(key=rng.permutation(frame["key"]), id=range(120))) == 120


@pytest.mark.parametrize("seed", range(4))
def test_a_score_that_repeats_is_no_id(seed):
    frame = patients(300, 60, seed)
    frame = frame.assign(burden=frame.sum(axis=1) + 20, marker=frame["dx"] * 30 + np.arange(300) % 29 + 20)
    assert SymptomTable.from_frame(frame).name_of(Role.PATIENT_ID) is None


def test_ids_that_were_merged_cells_continue_downwards():
    frame = visits(0).sort_values("key", ignore_index=True)
    assert n_groups(frame.assign(id=frame["key"].mask(frame.duplicated("key"))).drop(columns="key")) == 40


@pytest.mark.parametrize("healthy", [0, 0.3])
@pytest.mark.parametrize("n_symptoms", [4, 8, 12, 20])
def test_equal_answers_by_chance_are_different_patients(n_symptoms, healthy):
    frame = patients(600, n_symptoms, n_symptoms, healthy)
    assert frame.duplicated().any()
    assert n_groups(frame) >= 0.99 * 600


@pytest.mark.parametrize(("n_symptoms", "copied"), [(12, 200), (20, 60), (40, 1)])
def test_copies_stay_in_one_fold_unless_an_id_says_otherwise(n_symptoms, copied):
    frame = patients(200, n_symptoms, 0)
    frame = pd.concat([frame, frame[:copied]], ignore_index=True)
    for each in (frame, frame.assign(No=range(1, len(frame) + 1))):
        groups = SymptomTable.from_frame(each).data().groups.to_numpy()
        # Having next to no symptoms is common by chance.
        assert (groups[200:] == groups[:copied])[frame[:copied].sum(axis=1) > 1].all()
    assert n_groups(frame.assign(patient=range(1000, 1000 + len(frame)))) == len(frame)


def test_a_patient_in_two_classes_is_named_by_row():
    frame = visits(0).rename(columns={"key": "patient"})
    frame.loc[0, "dx"] = 1
    assert any(
        "different classes" in note and "row 0, 40, 80" in note for note in SymptomTable.from_frame(frame).data().notes
    )
