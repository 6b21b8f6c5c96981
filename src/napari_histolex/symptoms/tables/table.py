"""What all result tables share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...base.scores import Estimate


@dataclass(frozen=True)
class ResultTable:
    """`key` names the exported file. Percentages are numbers from 0 to 100, and say so in their column's name."""

    key: str
    title: str
    caption: str
    frame: pd.DataFrame


def percent(shares: float | np.ndarray) -> np.ndarray:
    return np.round(100 * np.asarray(shares, float), 1)


def in_percent(estimate: Estimate) -> list[float]:
    """The value and the ends of its interval."""
    return percent(np.array([estimate.value, estimate.low, estimate.high])).tolist()
