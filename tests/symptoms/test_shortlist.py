from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from napari_histolex import LSSVM, HistolexError
from napari_histolex.symptoms import analyse, complete, result_tables
from napari_histolex.symptoms.selection.shortlist import Candidates
from napari_histolex.symptoms.simulate import Clinic
from napari_histolex.symptoms.validation.length import predict_at_lengths
from napari_histolex.symptoms.validation.trial import ALL, AUTOMATIC, COVARIATES, SAVED, SHORTLIST, WITH_COVARIATES
from napari_histolex.symptoms.wording import accuracy_summary, methods_paragraph

QUICK = {"rank": 2, "n_runs": 2, "compare": False}


def candidates(n, group=None, basis=None, kept=(), dropped=()):
    return Candidates(np.array(group or range(n)), np.array(basis or [0] * n), list(kept), list(dropped))


def signs(strengths, n=600, seed=0):
    classes = np.arange(n) % 2
    return np.random.default_rng(seed).normal(size=(n, len(strengths))) + np.outer(classes, strengths), classes


@pytest.fixture(scope="module")
def patients():
    """V1 and V2 each mark a class, V3 is a copy of V1, and the rest is noise."""
    frequencies = np.full((3, 10), 0.3)
    frequencies[:, :2] = [[0.95, 0.05], [0.05, 0.95], [0.05, 0.05]]
    data = Clinic(frequencies, np.array([0.5, 0.3, 0.2])).draw(150, rng := np.random.default_rng(0))
    return replace(
        data, values=data.values.assign(V3=data.values["V1"]), covariates=pd.DataFrame({"age": rng.random(150)})
    )


@pytest.fixture(scope="module")
def analysis(patients):
    return analyse(patients, **QUICK)


@pytest.mark.parametrize("seed", range(5))
def test_each_next_question_raises_the_ridged_pillai_trace_most(seed, monkeypatch):
    monkeypatch.setattr("napari_histolex.symptoms.selection.shortlist.NEARLY_AS_GOOD", 1)
    rng, classes = np.random.default_rng(seed), np.arange(90) % 3
    X = (rng.normal(size=(90, 6)) + rng.normal(size=(3, 6))[classes]) @ rng.normal(size=(6, 6))
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    means = np.array([Z[classes == label].mean(axis=0) for label in range(3)])

    def trace(columns):
        total = Z[:, columns].T @ Z[:, columns] / 90 + 0.5 * np.eye(len(columns))
        return np.trace(means[:, columns] @ np.linalg.solve(total, means[:, columns].T))

    expected = []
    for _ in range(6):
        expected.append(max(set(range(6)) - set(expected), key=lambda column: trace([*expected, column])))
    assert candidates(6).order(X, classes).tolist() == expected


def test_a_group_gives_a_second_question_only_if_that_adds_something():
    X, classes = signs([2, 1.5, 0.3])
    assert candidates(3, group=[0, 0, 2]).order(X, classes).tolist() == [0, 1, 2]
    X[:, 1] = X[:, 0]
    assert candidates(3).order(X, classes).tolist() == [0, 1, 2]
    assert candidates(3, group=[0, 0, 2]).order(X, classes).tolist() == [0, 2, 1]


def test_a_near_tie_goes_to_the_basis_with_fewest_questions():
    X, classes = signs([2, 1, 1])
    X[:, 2] = X[:, 1]
    assert candidates(3, basis=[0, 0, 1]).order(X, classes).tolist() == [0, 2, 1]
    assert candidates(3, basis=[1, 0, 1]).order(X, classes).tolist() == [0, 1, 2]


def test_kept_questions_come_first_rare_ones_last_and_dropped_ones_never():
    order = candidates(5, basis=[-1, 0, 0, 0, -1], kept=[4], dropped=[1]).order(*signs([3, 2, 1, 0.5, 0]))
    assert order.tolist() == [4, 2, 3, 0]


def test_the_curve_is_that_of_the_untuned_lssvm():
    X, classes = signs([1, 0.5, 0.2], n=300)
    classes[:60], order = 0, np.array([2, 0, 1])
    said = predict_at_lengths(X[:200], classes[:200], X[200:], order, [1, 2, 3])
    for length, found in enumerate(said, 1):
        asked = X[:, order[:length]]
        assert (found == LSSVM(4 * length + 4, 1).fit(asked[:200], classes[:200]).predict(asked[200:])).all()


def test_the_shortlist_is_the_planted_questions(analysis):
    assert sorted(analysis.shortlist) == ["V1", "V2"]
    tables = result_tables(analysis)
    shortlist = tables["shortlist"].frame.set_index("question")
    assert shortlist["stands for"].to_dict() == {"V1": "V3", "V2": ""}
    assert (shortlist["% of folds"] == 100).all()
    rows = tables["validation"].frame.set_index("feature set")
    assert rows.loc[SHORTLIST, "against all symptoms"] != "worse"
    assert rows.loc["NMFBFS", ["features", "questions"]].tolist() == [9, 10]
    assert "NMFBFS, θ = 0" in rows.index
    assert tables["lengths"].frame["questions"].tolist() == list(range(1, 11))


def test_symptoms_add_to_a_covariate_that_says_nothing(analysis):
    nested = analysis.validation.nested
    assert nested[COVARIATES].estimate.low < 1 / 3 < nested[COVARIATES].estimate.high
    assert nested[WITH_COVARIATES].minus(nested[COVARIATES]).low > 0
    assert nested[WITH_COVARIATES].questions.tolist() == nested[SAVED].questions.tolist()


def test_a_choice_changes_the_list_and_is_named_beside_the_independent_score(analysis):
    assert analysis.with_choices(drop=["v1"]).shortlist[:2] in (["V3", "V2"], ["V2", "V3"])
    edited = analysis.with_choices(shortlist_size=4, keep=["V9"], veto=["V3"])
    assert (len(edited.shortlist), edited.shortlist[0], edited.selector.groups_) == (4, "V9", [])
    assert edited.out_of_date
    assert not edited.with_choices(shortlist_size=None, keep=[], veto=None).out_of_date
    done = complete(edited)
    assert accuracy_summary(done)[0].startswith("Not independent")
    assert "not an independent estimate" in methods_paragraph(done)
    tables = result_tables(done)
    marks = tables["validation"].frame.set_index("feature set")["independent"]
    assert marks[[SHORTLIST, SAVED, "NMFBFS", AUTOMATIC, ALL]].tolist() == ["no", "no", "no", "yes", "yes"]
    assert done.validation.nested[AUTOMATIC].estimate == analysis.validation.nested[SHORTLIST].estimate
    assert "vetoed by you" in tables["turned_down"].frame["reason"].tolist()


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"keep": ["V11"]}, "no symptom 'V11' to keep"),
        ({"keep": ["V1"], "drop": ["v1"]}, "both kept and dropped"),
        ({"drop": [f"V{n}" for n in range(1, 11)]}, "Every question is dropped"),
        ({"shortlist_size": 0}, "cannot be 0"),
        ({"seed": 1}, "needs a new analysis"),
    ],
)
def test_impossible_choices_are_named(analysis, choices, message):
    with pytest.raises(HistolexError, match=message):
        analysis.with_choices(**choices)


def test_repeated_visits_with_random_labels_score_chance():
    clinic = Clinic(np.full((2, 12), 0.4), np.array([0.7, 0.3]), most_visits=5, missing=0.1)
    nested = analyse(clinic.draw(60, np.random.default_rng(0)), **QUICK).validation.nested
    for name in (SHORTLIST, SAVED, ALL):
        assert nested[name].estimate.low < 0.5 < nested[name].estimate.high
