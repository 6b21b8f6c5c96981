import json
from dataclasses import replace

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from napari_histolex.base.errors import HistolexError
from napari_histolex.symptoms import NMFBFS, Analysis, Selection, SymptomSettings, SymptomTable
from napari_histolex.symptoms.simulate import simulate


@pytest.fixture(scope="module")
def frame():
    frame = simulate(n_patients=200, n_symptoms=24).table
    return frame.assign(
        fever=[1, 2, 2, 1, 9] * 40,
        乏力=["无", "轻", "?", "中"] * 50,
        rash=["x", "", ""] * 66 + ["", ""],
        itch=["Yes", "No"] * 100,
    ).rename(columns={"fever": "fever (1=no, 2=yes)"})


@pytest.fixture(scope="module")
def fitted(frame):
    table = SymptomTable.from_frame(frame, label="stage")
    data = table.data()
    selector = NMFBFS(rank=3, n_runs=4, random_state=0).fit(data.values, data.labels)
    assert selector.groups_
    analysis = Analysis(data, data, None, SymptomSettings(), selector)
    return analysis, Selection.of(analysis, table)


def test_a_saved_selection_reproduces_the_reduced_table(frame, fitted, tmp_path):
    analysis, selection = fitted
    selection.save(tmp_path / "selection.json")
    loaded = Selection.load(tmp_path / "selection.json")
    assert loaded == selection
    frame.iloc[:, ::-1].rename(columns=str.upper).to_csv(tmp_path / "new.csv", sep=";", index=False)
    features = loaded.apply(tmp_path / "new.csv")
    assert features.pop("PATIENT").tolist() == frame["patient"].tolist()
    assert list(features) == list(analysis.reduced())
    assert_allclose(features, analysis.reduced())


def test_one_patient_is_read_with_the_saved_coding(frame, fitted):
    analysis, selection = fitted
    for row in range(5):
        alone = selection.apply(frame.drop(columns="stage").iloc[[row]])
        assert alone.pop("patient").tolist() == [frame["patient"][row]]
        pd.testing.assert_frame_equal(alone, analysis.reduced().iloc[[row]], check_column_type=False)
    assert "filled with the saved means: 1" in alone.attrs["notes"][0]


def test_more_patients_than_can_be_analysed_get_their_features(frame, fitted):
    analysis, selection = fitted
    assert_allclose(selection.apply(pd.concat([frame] * 60)).iloc[-200:, 1:], analysis.reduced())


def test_the_shortlists_questions_alone_give_the_models_probabilities(frame, fitted, tmp_path):
    analysis, selection = fitted
    selection.save(tmp_path / "selection.json")
    columns = [selection.symptoms[name].coding.column or name for name in analysis.shortlist]
    new = frame[columns].astype(object)
    new.iloc[0] = "NA"
    result = Selection.load(tmp_path / "selection.json").predict(new)
    answers = analysis.data.values[analysis.shortlist]
    expected = analysis.trial.predictor.probabilities(answers.fillna(answers.mean()).to_numpy())
    assert_allclose(result.patients.filter(like="probability")[1:], expected[1:], atol=1e-4)
    assert result.patients.iloc[0].drop(["row", "missing answers"]).isna().all()
    assert result.tables == {}
    assert "there is no column 'stage'" in result.summary[-1]


def test_an_outside_table_is_scored_by_patient_and_the_first_table_is_known(frame, fitted):
    selection = fitted[1]
    assert selection.predict(frame[::-1]).summary[-1].startswith("Not independent")
    outside = frame[:90].rename(columns={"stage": "truth"})
    outside.loc[:9, "truth"] = ""
    once, twice = (selection.predict(table, label="truth") for table in (outside, pd.concat([outside] * 2)))
    assert "outside score" in once.summary[-1]
    right = (once.patients["predicted"] == (stages := outside["truth"].str.rstrip("AB")))[10:]
    assert once.scored.balanced_accuracy.value == pytest.approx(right.groupby(stages).mean().mean())
    assert twice.tables["validation"].frame.iloc[0, 1:].tolist() == [160, *once.tables["validation"].frame.iloc[0, 2:]]
    with pytest.raises(HistolexError, match="'IV' in row 0"):
        selection.predict(frame.assign(stage="IV"))
    assert selection.predict(frame.assign(stage="")).scored is None


def test_the_label_is_found_by_its_header_and_read_with_its_missing_codes(frame, fitted):
    table = SymptomTable.from_frame(frame, label="stage").with_columns("stage", name="Severity", missing="pending")
    selection = Selection.of(replace(fitted[0], data=table.data()), table)
    outside = frame[:90].copy()
    outside.loc[:9, "stage"] = "Pending"
    assert len(selection.predict(outside).scored.truth) == 80


def test_unseen_values_on_the_same_scale_are_read(frame, fitted):
    features = fitted[1].apply(frame[:2].assign(itch=["y", "否"], 乏力=["重度", "unknown"]))
    assert_allclose(features[["itch", "乏力"]], [[1, 3], [0, 1]])


@pytest.mark.parametrize(
    ("name", "value"), [("itch", "yse"), ("itch", "2"), ("fever (1=no, 2=yes)", "0"), ("乏力", "1")]
)
def test_an_unknown_value_is_named(frame, fitted, name, value):
    with pytest.raises(HistolexError, match=f"'{value}' in row 3"):
        fitted[1].apply(frame[3:4].assign(**{name: value}))


def test_a_missing_or_doubled_column_is_named(frame, fitted):
    with pytest.raises(HistolexError, match="no column 'itch'"):
        fitted[1].apply(frame.drop(columns="itch"))
    with pytest.raises(HistolexError, match="two columns named 'itch'"):
        fitted[1].apply(frame.assign(ITCH="No"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "upgrade"),
        ({"format": "other"}, "not a saved selection"),
        ({"features": {"a": ["b"]}}, "'a' are not described"),
        ({"shortlist": {"label": "stage", "classes": ["I"]}}, "damaged"),
        ({"symptoms": {"a": {"fill": float("nan")}}}, "damaged"),
    ],
)
def test_other_files_are_refused(fitted, tmp_path, change, message):
    path = tmp_path / "selection.json"
    fitted[1].save(path)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.raises(HistolexError, match=message):
        Selection.load(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(HistolexError, match="export it again"):
        Selection.load(path)
