"""The tables of the shortlist: its questions, the others behind them, and its model."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..analysis import Analysis
from .table import ResultTable, percent


def shortlist_tables(analysis: Analysis) -> Iterator[ResultTable]:
    questions = ranked_questions(analysis)
    meaning = (
        "A question's share of the folds says how often it was chosen again on four fifths of the patients. It stands "
        "for the symptoms of its group that are not asked."
    )
    asked = questions.head(analysis.trial.shortlist.size).drop(columns="asked")
    yield ResultTable("shortlist", "Shortlist", f"The questions that must still be asked, best first. {meaning}", asked)
    caption = f"Every symptom, in the order in which it would join the shortlist. {meaning}"
    yield ResultTable("questions", "All questions in order", caption, questions)
    yield _model(analysis)


def ranked_questions(analysis: Analysis) -> pd.DataFrame:
    shortlist, candidates, names = analysis.trial.shortlist, analysis.trial.candidates, analysis.selector.names_
    columns = np.array([*shortlist.order, *candidates.dropped])
    states = dict.fromkeys(columns.tolist(), "no") | dict.fromkeys(shortlist.questions, "yes")
    states |= dict.fromkeys(candidates.kept, "kept by you") | dict.fromkeys(candidates.dropped, "dropped by you")
    unasked = np.setdiff1d(columns, shortlist.questions)
    mates = {column: unasked[candidates.group[unasked] == candidates.group[column]] for column in shortlist.questions}
    validation = None if analysis.out_of_date else analysis.validation
    return pd.DataFrame(
        {
            "order": range(1, len(columns) + 1),
            "question": [names[column] for column in columns],
            "asked": list(states.values()),
            "% of folds": percent(validation.chosen[columns]) if validation else np.nan,
            "basis": pd.array([basis + 1 if basis >= 0 else None for basis in candidates.basis[columns]], "Int64"),
            "stands for": ["; ".join(names[mate] for mate in mates.get(column, ())) for column in columns],
        }
    )


def _model(analysis: Analysis) -> ResultTable:
    model, (first, *others) = analysis.trial.predictor, analysis.data.class_names
    terms = np.vstack([model.intercepts, model.coefficients])[:, 1:].round(4)
    frame = pd.DataFrame(terms, columns=[f"log odds of {name}" for name in others])
    frame.insert(0, "term", ["(intercept)", *analysis.shortlist])
    caption = (
        f"The logistic model that predicts new patients: what one grade of each question adds to the log odds against "
        f"{first}. The coefficients are shrunk for prediction, so they have no intervals."
    )
    return ResultTable("model", "The shortlist's model", caption, frame)
