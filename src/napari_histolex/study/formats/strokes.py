"""Joining the pen strokes in which one outline was drawn."""

import math
from collections.abc import Sequence

import numpy as np

_NEIGHBOURS = 4
_WIDEST_JOINT = 0.2  # of the distance between the ends of the longer stroke


def joined(strokes: Sequence[np.ndarray]) -> dict[int, np.ndarray]:
    """The outlines, each under the index of its first stroke.

    Open strokes are joined at their nearest ends, where that closes them better than they close alone.
    """
    outlines = dict(enumerate(strokes))
    places = [index for index, points in outlines.items() if _is_open(points)]
    if len(places) < 2:
        return outlines
    ends = np.array([strokes[index][[0, -1]] for index in places]).reshape(-1, 2)
    gaps = np.hypot(*(ends[::2] - ends[1::2]).T)
    for chain in _chains(_partners(ends, gaps), len(ends)):
        members = [places[end // 2] for end in chain]
        if len(chain) > 1 and np.hypot(*(ends[chain[0]] - ends[chain[-1] ^ 1])) < gaps[np.array(chain) // 2].max() / 2:
            parts = [outlines.pop(index)[:: -1 if end % 2 else 1] for index, end in zip(members, chain, strict=True)]
            outlines[min(members)] = np.concatenate(parts)
    return dict(sorted(outlines.items()))


def _is_open(points: np.ndarray) -> bool:
    """A polygon need not repeat its first corner, but then its last side is like its others."""
    if len(points) < 3:
        return len(points) == 2
    gap = math.dist(points[0].tolist(), points[-1].tolist())
    return gap > 0 and bool(gap > 2 * np.hypot(*np.diff(points, axis=0).T).max())


def _partners(ends: np.ndarray, gaps: np.ndarray) -> dict[int, int]:
    """Ends `2i` and `2i + 1` belong to stroke `i`. The nearest are paired first, so a stroke may close on itself."""
    from scipy.spatial import KDTree  # slow to import, and most files have no open stroke

    # The tree cannot divide points that are exactly the same, and would compare each of them with all the others.
    ends = ends + np.random.default_rng(0).uniform(0, 1e-3, ends.shape)
    distances, others = KDTree(ends).query(ends, _NEIGHBOURS)
    partners: dict[int, int] = {}
    for flat in np.argsort(distances, axis=None, kind="stable").tolist():
        end, other, distance = flat // _NEIGHBOURS, int(others.flat[flat]), distances.flat[flat]
        is_near = end ^ 1 == other or distance <= _WIDEST_JOINT * max(gaps[end // 2], gaps[other // 2])
        if end != other and is_near and end not in partners and other not in partners:
            partners[end], partners[other] = other, end
    return partners


def _chains(partners: dict[int, int], n_ends: int) -> list[list[int]]:
    """For each run of strokes, the end at which each is entered."""
    chains, seen = [], set()
    for end in sorted(range(n_ends), key=partners.__contains__):  # a run that is no ring starts at a loose end
        chain, entry = [], end
        while entry >= 0 and entry // 2 not in seen:
            seen.add(entry // 2)
            chain.append(entry)
            entry = partners.get(entry ^ 1, -1)
        chains += [chain] if chain else []
    return chains
