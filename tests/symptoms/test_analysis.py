from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from napari_histolex import HistolexError
from napari_histolex.base.scores import fold_interval
from napari_histolex.progress import Cancelled, Progress
from napari_histolex.symptoms import SymptomData, analyse, result_tables
from napari_histolex.symptoms.analysis import complete
from napari_histolex.symptoms.simulate import simulate
from napari_histolex.symptoms.validation.protocols import paper_test_rows
from napari_histolex.symptoms.validation.trial import ALL, SELECTED, SHORTLIST, Trial
from napari_histolex.symptoms.wording import accuracy_summary, methods_paragraph, selection_summary

QUICK = {"rank": 3, "n_runs": 8, "compare": False}


@pytest.fixture(scope="module")
def patients():
    cohort = simulate(0, n_patients=150, n_symptoms=22, n_rare=2, group_sizes=(3, 2))
    labels = cohort.stages.astype("category")
    return SymptomData(cohort.symptoms.astype(float), labels, pd.Series(range(150)), sex=cohort.table["sex"])


def shuffled(patients, seed):
    return replace(patients, labels=patients.labels.sample(frac=1, random_state=seed).reset_index(drop=True))


def test_results_arrive_in_steps(patients):
    steps = []
    analysis = analyse(patients, rank=3, on_result=lambda found: steps.append(set(result_tables(found))))
    assert [("validation" in keys, "comparison" in keys) for keys in steps] == [(0, 0), (0, 0), (1, 0), (1, 1)]
    assert analysis.validation.nested[SELECTED].estimate.low > 1 / 3
    assert "within noise" in accuracy_summary(analysis)[1]
    assert "22 symptoms became 17 features: 2 rare, 5 merged into 2 groups" in selection_summary(analysis)[1]
    tables = result_tables(analysis)
    assert len(tables["comparison"].frame) == 3 + 3 * 3  # too few symptoms for the top 40
    assert (tables["pairs"].frame[["both", "only first", "only second", "neither"]].sum(axis=1) == 150).all()
    assert (analysis.stability > 0.7).all()
    assert analysis.reduced().shape == (150, 17)


def test_shuffled_labels_score_at_chance(patients):
    analyses = [analyse(shuffled(patients, seed), **QUICK) for seed in range(4)]
    assert np.mean([item.validation.nested[SHORTLIST].estimate.value for item in analyses]) == pytest.approx(
        1 / 3, abs=0.05
    )
    assert all(accuracy_summary(item)[1].startswith("No signal") for item in analyses)


def test_the_papers_protocol_reads_high_and_is_not_the_headline(patients):
    analysis = analyse(shuffled(patients, 0), preset="paper", representatives=15, **QUICK)
    assert analysis.validation.paper_tuning[SELECTED].mean() > analysis.validation.nested[SELECTED].estimate.high
    lines = accuracy_summary(analysis)
    assert "nested" in lines[0]
    assert lines[-1].startswith("The paper's protocol")
    assert "45 patients nearest" in methods_paragraph(analysis)


def test_the_papers_test_set_has_10_20_and_10_other_patients(patients):
    representatives = np.arange(0, 150, 3)
    twice = patients.take(np.tile(np.arange(150), 2))
    test = twice.take(paper_test_rows(twice, representatives, seed=0))
    assert np.bincount(test.classes).tolist() == [10, 20, 10]
    assert test.groups.is_unique
    assert set(test.groups).isdisjoint(representatives)


def test_no_tested_patient_shapes_its_trial(patients, monkeypatch):
    twice = patients.take(np.repeat(np.arange(150), 2))
    predict, tested = Trial.predict, []

    def spied(trial, features, test, progress):
        assert set(trial.train.groups).isdisjoint(test.groups)
        np.testing.assert_allclose(trial.selector.means_, trial.train.values.mean())
        tested.extend(test.groups)
        return predict(trial, features, test, progress)

    monkeypatch.setattr(Trial, "predict", spied)
    analysis = analyse(twice, test_share=0.2, **QUICK)
    assert set(tested) == set(range(150))
    assert len(analysis.test.values) == pytest.approx(60, abs=8)
    assert {SELECTED, ALL} <= set(result_tables(analysis)["test"].frame["feature set"])


def test_moving_theta_outdates_the_validation_until_it_is_redone(patients):
    moved = analyse(patients, **QUICK).with_theta(1)
    assert moved.out_of_date
    assert accuracy_summary(moved)[0].startswith("Out of date")
    assert "No redundant symptoms" in selection_summary(moved)[2]
    redone = complete(moved)
    assert not redone.out_of_date
    assert redone.validation.sizes[SELECTED] == 20


def test_a_lone_symptom_with_missing_values(patients):
    values = patients.values.iloc[:, :1].mask(np.arange(150)[:, None] % 10 == 0)
    analysis = analyse(replace(patients, values=values))
    assert "15 missing values" in selection_summary(analysis)[-1]
    assert len(result_tables(analysis)["features"].frame) == 1


def test_a_small_class_is_named(patients):
    few = patients.take(np.r_[np.flatnonzero(patients.classes > 0), np.flatnonzero(patients.classes == 0)[:3]])
    with pytest.raises(HistolexError, match="'I' has too few patients"):
        analyse(few)


def test_cancel(patients):
    progress = Progress()
    with pytest.raises(Cancelled):
        analyse(patients, progress=progress, on_result=lambda _: progress.cancel())


def test_nadeau_and_bengios_interval():
    estimate = fold_interval(np.array([0.7, 0.8, 0.9, 0.8, 0.8]), 5)
    assert estimate.high - 0.8 == pytest.approx(2.7764 * np.sqrt(0.005 * (1 / 5 + 1 / 4)), rel=1e-4)
