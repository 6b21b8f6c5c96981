"""A ratio of two areas, and its 95% interval, from the answers of a stratified point count."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ....base.scores import Estimate

_DRAWS = 4000
_MOST_WORTH = 2.5  # how many independent points an evenly spread one may count for
# What an answer adds above and below the line. Kinds are numbered 1 for above plus 2 for below.
_KINDS = np.array([(0, 0), (1, 0), (0, 1), (1, 1), (0, 0)])
_UNKNOWN = 4


class Count(NamedTuple):
    """The size of each stratum; and the stratum, place and category of each answered point."""

    sizes: np.ndarray
    strata: np.ndarray
    places: np.ndarray
    answers: np.ndarray

    def ratio(self, above: Collection[int], below: Collection[int], unknown: Collection[int] = ()) -> Estimate:
        """The area of the categories `above` over that of those `below`.

        Each stratum's make-up is drawn from a Bayesian bootstrap of its answers. That alone would trust a stratum
        whose answers agree, so one more point is added where it matters most: in half of the draws it raises the
        ratio, and in half it lowers it. With one stratum of independent points, this is the mid-p binomial interval.
        Strata without answers, and `unknown` categories, are taken at their worst for each end.
        """
        kinds = np.isin(self.answers, list(above)) + 2 * np.isin(self.answers, list(below))
        kinds[np.isin(self.answers, list(unknown))] = _UNKNOWN
        lowering = 2 if set(below) - set(above) else 3
        raising = 1 if set(above) - set(below) else 3
        counts = np.zeros((len(self.sizes), len(_KINDS)))
        np.add.at(counts, (self.strata, kinds), 1)
        counts[~counts.any(axis=1), _UNKNOWN] = 1
        n = counts.sum(axis=1)
        top, bottom = (self.sizes / n) @ counts @ _KINDS
        # Ratios are worked out as above / (above + below), which stays finite.
        value = top / (top + bottom) if top + bottom else np.nan
        pull = _KINDS @ [1, 0] - np.nan_to_num(value, nan=0.25) * _KINDS.sum(axis=1)

        rng, worth = np.random.default_rng(0), self._worth(pull[kinds], n)[:, None]
        masses = rng.standard_gamma(counts * worth, (_DRAWS, *counts.shape)) / worth
        weights = rng.standard_gamma(self.sizes, (_DRAWS, len(n)))  # the strata's sizes come from a sample too
        extra, areas = rng.exponential(size=_DRAWS), []
        for kind in (lowering, raising):
            effect = self.sizes / (n + 1) * np.abs(pull[kind] - counts @ pull / n)
            more = masses.copy()
            more[:, np.argmax(effect * (counts[:, _UNKNOWN] < n)), kind] += extra
            areas.append(np.einsum("ds,dsk->dk", weights / more.sum(axis=2), more))

        ends, drawn = [], np.concatenate(areas)
        for kind, level in ((lowering, 0.025), (raising, 0.975)):
            tops, bottoms = (drawn @ _KINDS + np.outer(drawn[:, _UNKNOWN], _KINDS[kind])).T
            ends.append(np.quantile(tops / (tops + bottoms), level))
        bounded = np.array([value, np.fmin(ends[0], value), np.fmax(ends[1], value)])
        with np.errstate(divide="ignore"):
            return Estimate(*(bounded / (1 - bounded)).tolist())

    def _worth(self, values: np.ndarray, n: np.ndarray) -> np.ndarray:
        """How often each stratum's answers must count for the bootstrap to have the design's variance.

        Evenly spread points vary less than independent ones. The differences between neighbours show by how much,
        and err on the safe side.
        """
        order = np.argsort(self.places)
        values, strata, linked = values[order], self.strata[order], np.diff(self.places[order]) == 1

        def total(of: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(of, weights, len(n))

        squares = total(strata, (values - (total(strata, values) / n)[strata]) ** 2)
        unlinked = (n - total(strata[1:][linked])) * squares / np.maximum(n - 1, 1)
        design = (self.sizes / n) ** 2 @ (total(strata[1:][linked], np.diff(values)[linked] ** 2 / 2) + unlinked)
        bootstrap = self.sizes**2 @ (squares / (n * (n + 1)))
        gain = min(bootstrap / design, _MOST_WORTH) if design > 1e-9 else 1.0
        return np.maximum(gain * (n + 1) - 1, 1) / n
