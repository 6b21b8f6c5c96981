"""One term of an unpenalised logistic regression, for inference."""

import warnings

import numpy as np

from ...base.scores import Estimate

_SEPARATED = 20  # a standard error past this means that the data sets no bound on the term


def logistic_term(
    outcome: np.ndarray, design: np.ndarray, patients: np.ndarray | None = None, offset: np.ndarray | None = None
) -> tuple[Estimate, float]:
    """The first column's coefficient and p-value, or NaN where the data does not settle it.

    With `patients`, the interval allows for a patient's rows being alike.
    """
    from statsmodels.discrete.discrete_model import Logit  # slow to import

    unknown = Estimate(np.nan, np.nan, np.nan), np.nan
    if len(outcome) <= design.shape[1] or np.linalg.matrix_rank(design) < design.shape[1]:
        return unknown
    with warnings.catch_warnings(action="ignore"):  # of separation, which the standard error shows
        try:
            model = Logit(outcome.astype(float), design, offset=offset, check_rank=False)
            fit = model.fit(disp=False)
            if not fit.bse[0] < _SEPARATED:
                return unknown
            if patients is not None:
                groups = np.unique(patients, return_inverse=True)[1]
                fit = model.fit(fit.params, disp=False, cov_type="cluster", cov_kwds={"groups": groups})
        except np.linalg.LinAlgError, ZeroDivisionError:
            return unknown
        return Estimate(fit.params[0], *fit.conf_int()[0]), fit.pvalues[0]
