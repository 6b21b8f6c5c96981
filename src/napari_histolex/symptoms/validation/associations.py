"""Each symptom's odds ratio for each class, with p-values that allow for the number of tests."""

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.stats import fisher_exact

from ...progress import Progress
from ..data import SymptomData
from ..selection.screening import constant_columns
from .regression import logistic_term

PLAIN = ["odds ratio", "low", "high", "p", "adjusted p"]
ADJUSTED = ["odds ratio given covariates", "its low", "its high", "its p", "its adjusted p"]


def contrasted(n_classes: int) -> range:
    """The classes to set against the rest. Of two, the first would only mirror the second."""
    return range(n_classes == 2, n_classes)


def associations(data: SymptomData, progress: Progress) -> pd.DataFrame:
    """A row for each symptom that varies and each class, from each patient's first row. Missing values are left out.

    An odds ratio has Woolf's interval, after adding a half to every cell if one is empty. The p-value is Fisher's, and
    is adjusted by Benjamini and Hochberg's method over the whole table.
    """
    from statsmodels.stats.contingency_tables import Table2x2  # slow to import
    from statsmodels.stats.multitest import multipletests

    data = data.take(np.flatnonzero(~data.groups.duplicated()))
    values, covariates, classes = data.values.to_numpy(), data.covariates.to_numpy(float), data.classes
    rows, varying = [], np.flatnonzero(~constant_columns(values))
    for done, column in enumerate(varying):
        progress.update(done / len(varying))
        name, present = _presence(str(data.values.columns[column]), values[:, column])
        known = ~np.isnan(values[:, column])
        whole = known & ~np.isnan(covariates).any(axis=1)
        design = np.c_[present[whole], _spanned(covariates[whole])] if covariates.size and whole.any() else None
        for label in contrasted(len(data.class_names)):
            has = classes == label
            counts = np.bincount((2 * ~has + ~present)[known], minlength=4).reshape(2, 2)
            sizes, found = counts.sum(axis=1), np.full(len(PLAIN) + len(ADJUSTED), np.nan)
            if sizes.all():
                table = Table2x2(counts + 0.5 * (not counts.all()))
                found[:4] = table.oddsratio, *table.oddsratio_confint(), fisher_exact(counts).pvalue
            if design is not None and counts.all():
                term, p = logistic_term(has[whole], design)
                found[5:9] = *np.exp([term.value, term.low, term.high]), p
            shares = 100 * counts[:, 0] / np.where(sizes, sizes, np.nan)
            rows.append((name, data.class_names[label], *shares, *found, sizes.sum()))
    frame = pd.DataFrame(rows, columns=["symptom", "class", "% in class", "% in others", *PLAIN, *ADJUSTED, "n"])
    for *_, plain, adjusted in (PLAIN, ADJUSTED):
        if (tested := frame[plain].notna()).any():
            frame.loc[tested, adjusted] = multipletests(frame.loc[tested, plain], method="fdr_bh")[1]
    return frame


def _presence(name: str, values: np.ndarray) -> tuple[str, np.ndarray]:
    """Present is above 0. What is never 0, such as a measurement, is cut at its median and named by the cut."""
    if np.nanmin(values) == 0:
        return name, values > 0
    cut = min(np.nanmedian(values), values[values < np.nanmax(values)].max())
    return f"{name} > {cut:g}", values > cut


def _spanned(covariates: np.ndarray) -> np.ndarray:
    """Independent columns of like size that span the covariates and a constant."""
    standard = (covariates - covariates.mean(axis=0)) / covariates.std(axis=0).clip(min=1e-9)
    return orth(np.c_[np.ones(len(standard)), standard], rcond=1e-6) * np.sqrt(len(standard))
