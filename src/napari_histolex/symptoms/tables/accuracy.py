"""The tables of balanced accuracy: of the shortlist and the selection, of their rivals, and by length and θ."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from ...base.scores import as_share, fold_interval
from ...base.words import listed
from ..analysis import Analysis
from ..data import N_FOLDS
from ..selection.rivals import Rankings
from ..validation.protocols import Validation
from ..validation.trial import ALL, SELECTED, SHORTLIST, sweep_name
from .table import ResultTable, in_percent, percent

NOT_INDEPENDENT = "Not independent"
_METHOD = "Nested cross-validation: the mean and SD over folds, and a 95% interval."
_SCORE = ["balanced accuracy %", "low %", "high %"]
_AGAINST = {ALL: "against all symptoms", SELECTED: "against NMFBFS", SHORTLIST: "against the shortlist"}


def caveat(analysis: Analysis) -> str:
    """What must be said before any score of the shortlist, if anything."""
    assert analysis.validation is not None
    stale = "Out of date: validated before θ or the list was last changed. " * analysis.out_of_date
    edited = f"{NOT_INDEPENDENT}: the list was changed by hand, so its score may read too high. "
    return stale + edited * bool(analysis.validation.choices)


def accuracy_tables(analysis: Analysis) -> Iterator[ResultTable]:
    if (validation := analysis.validation) is None:
        return
    sweep, warning = [sweep_name(theta) for theta in validation.thetas], caveat(analysis)
    own = [name for name in validation.nested if name not in sweep + validation.rivals]
    frame = _nested(validation, own, ALL)
    chance = {"feature set": "Chance", "features": 0, "questions": 0, "against all symptoms": ""}
    chance[_SCORE[0]] = float(percent(1 / len(analysis.data.class_names)))
    frame = pd.concat([frame, pd.DataFrame([chance])], ignore_index=True)
    caption = (
        f"{warning}{_METHOD} Features and questions are means over the folds. The classifier is an LSSVM unless the "
        "row says logistic. At θ = 0 the factorisation rules out no merge. See the paper's Table 6."
    )
    yield ResultTable("validation", "Accuracy", caption, frame)
    yield _lengths(validation, warning)
    if validation.rivals:
        caption = f"{warning}{_METHOD} The same size is that of NMFBFS. The table corresponds to the paper's Table 7."
        frame = _nested(validation, [SHORTLIST, SELECTED, *validation.rivals], SHORTLIST, SELECTED)
        yield ResultTable("comparison", "Other methods", caption, frame)
    if validation.rankings:
        yield _rankings(validation.rankings, analysis.selector.names_)
    if analysis.test:
        rows = [
            (name, validation.sizes[name], *in_percent(validation.held_out[name])) for name in own + validation.rivals
        ]
        frame = _marked(pd.DataFrame(rows, columns=["feature set", "features", *_SCORE]), validation)
        caption = f"{warning}On {len(analysis.test.values)} rows that no step has seen (the paper's Table 8)."
        yield ResultTable("test", "Held-out test", caption, frame)
    yield _sweep(analysis, validation, warning)
    if validation.paper_tuning:
        yield _paper_protocol(analysis, validation, warning)


def _nested(validation: Validation, names: Iterable[str], *references: str) -> pd.DataFrame:
    rows = []
    for name in names:
        scores, verdicts = validation.nested[name], []
        for reference in references:
            gap = scores.minus(validation.nested[reference])
            verdict = "better" if gap.low > 0 else "worse" if gap.high < 0 else "within noise"
            verdicts.append(verdict * (name != reference))
        value, low, high = in_percent(scores.estimate)
        sizes = scores.sizes.mean().round(1), scores.questions.mean().round(1)
        rows.append((name, *sizes, value, float(percent(scores.accuracies.std(ddof=1))), low, high, *verdicts))
    columns = ["feature set", "features", "questions", _SCORE[0], "SD", *_SCORE[1:], *map(_AGAINST.get, references)]
    return _marked(pd.DataFrame(rows, columns=columns), validation)


def _marked(frame: pd.DataFrame, validation: Validation) -> pd.DataFrame:
    """After a choice by hand, with a column that says which scores it has touched."""
    if validation.choices:
        frame.insert(1, "independent", ["no" if name in validation.shaped else "yes" for name in frame["feature set"]])
    return frame


def _lengths(validation: Validation, warning: str) -> ResultTable:
    own = [in_percent(as_share(fold_interval(folds, N_FOLDS))) for folds in validation.curves[SHORTLIST].T]
    frame = pd.DataFrame(own, columns=[f"{SHORTLIST} %", *_SCORE[1:]])
    frame.insert(0, "questions", validation.lengths)
    for name, curve in validation.curves.items():
        frame[f"{name} %"] = percent(curve.mean(axis=0))
    caption = (
        f"{warning}Nested balanced accuracy from each method's first questions, by an LSSVM that is not tuned. The "
        "best of several rows reads too high once it is picked."
    )
    return ResultTable("lengths", "Accuracy by number of questions", caption, frame)


def _rankings(rankings: Rankings, names: list[str]) -> ResultTable:
    frame = pd.DataFrame({"symptom": np.array(names)[rankings.columns], "ReliefF weight": rankings.relieff.round(4)})
    for name, order in rankings.orders.items():
        frame[f"{name} rank"] = np.argsort(order) + 1
    caption = "Each other method's order of the symptoms, from all the patients that it works on."
    return ResultTable("rankings", "Other rankings", caption, frame.sort_values("ReliefF rank", ignore_index=True))


def _sweep(analysis: Analysis, validation: Validation, warning: str) -> ResultTable:
    frame = _nested(validation, map(sweep_name, validation.thetas), ALL).drop(columns=["feature set", "questions"])
    regrouped = [analysis.selector.with_theta(theta) for theta in validation.thetas]
    counts = {
        "θ": validation.thetas,
        "original": [len(item.unmixed_) for item in regrouped],
        "mixed": [len(item.groups_) for item in regrouped],
    }
    frame = pd.DataFrame(counts).join(frame.rename(columns={"features": "features in folds"}))
    caption = (
        f"{warning * ('veto' in validation.choices)}{_METHOD} It corresponds to the paper's Table 9. The best of "
        "several rows reads too high once it is picked."
    )
    return ResultTable("theta", "Sweep over θ", caption, frame)


def _paper_protocol(analysis: Analysis, validation: Validation, warning: str) -> ResultTable:
    rows = []
    for name, folds in validation.paper_tuning.items():
        tested, nested = validation.paper_test.get(name, np.nan), validation.nested[name].estimate.value
        shares = np.array([folds.mean(), folds.std(ddof=1), tested, nested])
        rows.append((name, validation.sizes[name], *percent(shares)))
    columns = ["feature set", "features", "paper's accuracy %", "SD", "paper's test %", "nested balanced accuracy %"]
    sizes = zip(validation.paper_test_sizes, analysis.data.class_names, strict=True)
    caption = (
        f"{warning}The paper's protocol, for its Tables 6 to 9: the best accuracy of the grid search on the "
        f"representatives, and the accuracy on other patients ({listed((f'{n} of {name}' for n, name in sizes), 10)}). "
        "Both read too high, because those patients shaped the selection. Quote the nested figure."
    )
    return ResultTable("paper_protocol", "The paper's protocol", caption, pd.DataFrame(rows, columns=columns))
