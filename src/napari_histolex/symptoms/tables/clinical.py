"""The tables that clinical journals ask for: diagnostic accuracy, calibration and odds ratios."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple

import pandas as pd

from ...base.words import listed
from ..analysis import Analysis
from ..validation.associations import ADJUSTED, PLAIN, contrasted
from ..validation.diagnostics import Predictions
from ..validation.trial import ALL, COVARIATES, SAVED, SHORTLIST, WITH_COVARIATES
from .accuracy import caveat
from .table import ResultTable, in_percent, percent


def described(analysis: Analysis) -> dict[str, Predictions]:
    """The out-of-fold predictions of the models that get these tables."""
    nested = analysis.validation.nested if analysis.validation else {}
    names = SHORTLIST, SAVED, ALL, COVARIATES, WITH_COVARIATES
    return {name: nested[name].predictions for name in names if name in nested}


def clinical_tables(analysis: Analysis) -> Iterator[ResultTable]:
    if models := described(analysis):
        yield from diagnostic_tables(models, analysis.data.class_names, f"{caveat(analysis)}Out of fold.")
    if (odds := analysis.associations) is not None:
        yield from _odds_tables(odds, list(analysis.data.covariates))


def _odds_tables(odds: pd.DataFrame, covariates: list[str]) -> Iterator[ResultTable]:
    frame = odds.round({"% in class": 1, "% in others": 1})
    for name in (*PLAIN, *ADJUSTED):
        frame[name] = [float(f"{value:.3g}") for value in frame[name]]
    meaning = (
        "Each symptom, present against absent, in one class against the rest, with a 95% interval. Only each patient's "
        "first row counts. The adjusted p-value allows for all tests in the table, by Benjamini and Hochberg's method."
    )
    caption = f"{meaning} The test is Fisher's."
    yield ResultTable("odds_ratios", "Odds ratios", caption, frame.drop(columns=ADJUSTED))
    if covariates:
        frame = frame[["symptom", "class", *ADJUSTED]].rename(columns=dict(zip(ADJUSTED, PLAIN, strict=True)))
        caption = f"{meaning} Each is from a logistic regression that also holds {listed(covariates, 12)}."
        yield ResultTable("adjusted_odds_ratios", "Odds ratios given the covariates", caption, frame)


def diagnostic_tables(models: Mapping[str, Predictions], classes: list[str], origin: str) -> Iterator[ResultTable]:
    """`models` includes the saved one, whose scores are probabilities. `origin` says which patients were scored."""
    rows = [
        (name, classes[label], measure, *astuple(estimate))
        for name, said in models.items()
        for label in contrasted(len(classes))
        for measure, estimate in (
            said.measures(label) | (said.calibration_summary(label) if name == SAVED else {})
        ).items()
    ]
    frame = pd.DataFrame(rows, columns=["model", "class", "measure", "estimate", "low", "high"]).round(3)
    caption = (
        f"{origin} Each class is set against the rest, with 95% intervals by patient. The predictive values hold only "
        "where the classes are as common as they are here."
    )
    yield ResultTable("diagnostics", "Sensitivity, specificity and AUC", caption, frame)

    counts = [
        (name, true, *row) for name, said in models.items() for true, row in zip(classes, said.confusion, strict=True)
    ]
    frame = pd.DataFrame(counts, columns=["model", "true class", *(f"predicted {name}" for name in classes)])
    repeated = ", as the mean of two cross-validations" * (models[SAVED].n_repeats > 1)
    yield ResultTable("confusion", "Confusion matrix", f"{origin} Rows by true and predicted class{repeated}.", frame)

    fifths = [
        (classes[label], n, float(percent(predicted)), *in_percent(observed))
        for label in contrasted(len(classes))
        for n, predicted, observed in models[SAVED].calibration(label)
    ]
    frame = pd.DataFrame(fifths, columns=["class", "rows", "predicted %", "observed %", "low %", "high %"])
    caption = (
        f"{origin} The rows in fifths by the probability that the shortlist's logistic model gave the class, and how "
        "many of them have it."
    )
    yield ResultTable("calibration", "Calibration", caption, frame)
