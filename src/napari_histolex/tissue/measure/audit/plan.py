"""Choosing an audit's points: strata from the map, more points where it is doubtful, spread evenly within each."""

from itertools import pairwise

import numpy as np

from .frame import Frame

_LEAST_VARIANCE = 0.1  # a map that is sure may be wrong, and a stratum with few points widens every interval
_POINTS_A_STRATUM = 30
_FEWEST_POINTS = 2  # of a stratum, so that its variance shows
_ROUND = 50  # points, after the first round


def plan_points(frame: Frame, n_first: int, n_all: int, rng: np.random.Generator) -> tuple[list[int], np.ndarray]:
    """Each stratum's size, and a row for each point in the order of asking: row, column, stratum and place.

    Points are planned in rounds. In each round a stratum is cut into as many compact parts as it gets points, and
    each part gives one at random. Points from parts that touch have consecutive places. A round is shuffled, so its
    beginning is a random sample of it and its order says nothing about the map.
    """
    spread = np.sqrt(_LEAST_VARIANCE + frame.doubt * (1 - frame.doubt))
    strata = _strata(frame, spread * n_first / spread.sum(), n_first, rng)
    sizes = [len(members) for members in strata]
    turns = _turns(sizes, [spread[members].sum() for members in strata], n_all)
    rounds, place = [], 0
    for start, stop in pairwise([0, *range(n_first, len(turns), _ROUND), len(turns)]):
        points = []
        for stratum, count in zip(*np.unique(turns[start:stop], return_counts=True), strict=True):
            left = strata[stratum]
            edges = np.arange(count + 1) * len(left) // count
            # Parts differ in size by one, and the random start keeps every pixel equally likely all the same.
            chosen = (rng.integers(edges[:-1], edges[1:]) + rng.integers(len(left))) % len(left)
            points.append(np.c_[frame.pixels[left[chosen]], np.full(count, stratum), place + np.arange(count)])
            strata[stratum], place = np.delete(left, chosen), place + count + 1
        rounds.append(rng.permutation(np.concatenate(points)))
    return sizes, np.concatenate(rounds)


def _strata(frame: Frame, due: np.ndarray, n_points: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The members of each stratum, in the frame's order. `due` is each pixel's share of the points."""
    _, groups, counts = np.unique(frame.labels, return_inverse=True, return_counts=True)
    # Where the points are too few for every class to have its own, the rarest classes share a stratum.
    groups = np.argsort(np.argsort(-counts))[groups].clip(max=max(n_points // (3 * _FEWEST_POINTS) - 1, 0))
    strata: list[np.ndarray] = []
    for group in range(groups.max() + 1):
        members = rng.permutation(np.flatnonzero(groups == group))
        members = members[np.argsort(frame.doubt[members], kind="stable")]
        if not np.ptp(frame.doubt[members]):
            members.sort()  # nothing but their places tells them apart
        running = due[members].cumsum()
        cuts = np.linspace(0, running[-1], max(round(running[-1] / _POINTS_A_STRATUM), 1) + 1)[1:-1]
        strata += map(np.sort, np.split(members, np.searchsorted(running, cuts)))
    return strata


def _turns(sizes: list[int], needs: list[float], n_points: int) -> np.ndarray:
    """The stratum of each point, such that any number of first points is Neyman's allocation in whole numbers."""
    counts = np.minimum(sizes, n_points)
    strata, had = np.repeat(np.arange(len(sizes)), counts), np.concatenate(list(map(np.arange, counts)))
    gain = np.where(had < _FEWEST_POINTS, np.inf, np.square(needs)[strata] / np.maximum(had * (had + 1), 1))
    return strata[np.argsort(-gain, kind="stable")[:n_points]]
