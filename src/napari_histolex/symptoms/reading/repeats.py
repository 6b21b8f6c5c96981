"""Which rows are one patient's, judged by how much more alike they are than chance would make them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ...base.names import natural_order
from .cells import Cells, number

_FEWEST_PATIENTS = 8  # with several rows, to judge from
_SURE = 4  # standard errors
# The least by which rows with one value must correlate more than rows with neighbouring values.
_ALIKE_IN_SYMPTOMS, _ALIKE_IN_CLASS = 0.15, 0.6
_MOST_MODELLED, _MOST_LEVELS = 200, 12
_COMMON = 0.05  # the share of the rows, expected by chance, from which a pattern of answers is nobody's own

Traits = list[tuple[np.ndarray, float]]


def individual_traits(symptoms: Sequence[np.ndarray], classes: np.ndarray) -> Traits:
    """What a patient carries from visit to visit, standardised: the symptoms apart from their class, and the class."""
    traits = []
    if symptoms:
        values = pd.DataFrame(np.column_stack(symptoms))
        usual = values.groupby(classes).transform("mean") if len(classes) else values.mean()
        traits.append((values - usual, _ALIKE_IN_SYMPTOMS))
    if len(classes):
        member = pd.get_dummies(classes, dtype=float).drop(columns=-1, errors="ignore")
        member[classes < 0] = np.nan
        traits.append((member - member.mean(), _ALIKE_IN_CLASS))
    scaled = [((frame / frame.std()).loc[:, frame.std() > 1e-9].fillna(0).to_numpy(), least) for frame, least in traits]
    return [(matrix, least) for matrix, least in scaled if matrix.size]


def acts_as_id(cells: Cells, traits: Traits) -> bool:
    """Whether rows with the same value are alike, and rows with the next value are not.

    The second part tells an id from a score or a measurement, whose neighbouring values are just as alike.
    """
    keys = sorted(cells.written, key=lambda key: (number(key) or 0, natural_order(key)))
    sizes = np.array([cells.written[key] for key in keys])
    several = sizes > 1
    if several.sum() < _FEWEST_PATIENTS or sizes.max() > max(len(cells.codes) / 10, 6):
        return False
    places = cells.mapped({key: place for place, key in enumerate(keys)}, float)
    rows = np.flatnonzero(cells.filled)
    members = csr_array((np.ones(len(rows)), (places[rows].astype(int), rows)), (len(keys), len(places)))
    for matrix, least in traits:
        sums, n = members @ matrix, sizes[several]
        same = (sums**2 - members @ matrix**2).mean(axis=1)[several] / (n * (n - 1))
        means = sums / sizes[:, None]
        gain = same - (means * np.roll(means, 1, axis=0)).mean(axis=1)[several]
        if gain.mean() >= max(least, _SURE * gain.std(ddof=1) / np.sqrt(len(gain))):
            return True
    return False


def copied_rows(symptoms: np.ndarray, classes: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    """A number for each row, shared by rows that are equal in everything, where more are equal than chance gives."""
    table = np.nan_to_num(np.column_stack([symptoms, *others, classes]), nan=-1)
    patterns, own = pd.factorize(np.array([row.tobytes() for row in table], object))[0], np.arange(len(table))
    twinned = np.bincount(patterns)[patterns] > 1
    if not twinned.any():
        return own
    expected = _expected_twins(table[:, :-1], classes, (symptoms > 0).sum(axis=1))
    chance = -np.expm1(-expected)
    # Twins come in pairs, which doubles the variance. The margin is for what the model leaves out.
    margin = 0.25 * min(chance.sum(), (1 - chance).sum()) + 3 * np.sqrt(2 * (chance * (1 - chance)).sum())
    too_many = twinned.sum() > chance.sum() + margin
    copied = twinned & (expected < (_COMMON * len(table) if too_many else 0.01 / len(table)))
    return np.where(copied, len(table) + patterns, own)


def _expected_twins(table: np.ndarray, classes: np.ndarray, burden: np.ndarray) -> np.ndarray:
    """For each row, how many other patients would equal it by chance.

    Symptoms go together, so each answer is taken given the class, the number of symptoms (none, or a third of the
    range) and the earlier column that it follows most closely.
    """
    table = table[:, np.ptp(table, axis=0) > 0][:, :_MOST_MODELLED]
    thirds = np.searchsorted(np.quantile(burden, [1 / 3, 2 / 3]), burden)
    strata = pd.factorize(4 * classes + np.where(burden, 1 + thirds, 0))[0]
    levels = [pd.factorize(column)[0] for column in table.T]
    graded = np.array([column.max() < _MOST_LEVELS for column in levels], bool)
    closeness = np.abs(np.atleast_2d(np.corrcoef(table.T))) * graded if len(levels) > 1 else np.zeros((1, 1))
    expected = np.bincount(strata)[strata] - 1.0
    for place, column in enumerate(levels):
        given = strata
        if graded[place] and graded[:place].any():
            given = pd.factorize(strata * len(table) + levels[closeness[place, :place].argmax()])[0]
        both = pd.factorize(given * len(table) + column)[0]
        expected *= np.bincount(both)[both] / np.bincount(given)[given]
    return expected
