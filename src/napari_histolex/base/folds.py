"""Splitting samples so that no group, such as a patient, is on both sides."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def assign_folds(groups: ArrayLike, members: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each sample's fold, counted from 0. `members[i, c]` says whether sample `i` holds class `c`.

    Each class is spread as evenly as its groups allow. With fewer groups than `n_folds`, each group is a fold.
    """
    codes = pd.factorize(np.asarray(groups))[0]
    shares = np.zeros((codes.max() + 1, members.shape[1]))
    np.add.at(shares, codes, members / np.maximum(members.sum(axis=0), 1))
    loads = np.zeros((min(n_folds, len(shares)), members.shape[1]))
    folds = np.empty(len(shares), np.intp)
    # Large groups go first, while there is room to balance them; the jitter makes each repeat a different split.
    for group in np.argsort(-shares.max(axis=1) * rng.uniform(1, 2, len(shares))):
        folds[group] = (loads @ shares[group] + 1e-9 * loads.sum(axis=1)).argmin()
        loads[folds[group]] += shares[group]
    return np.unique(folds, return_inverse=True)[1][codes]
