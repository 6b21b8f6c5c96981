"""The kinds of reason that a rule can give for a class."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class PooledExplanation:
    """The log-odds of `winner` against `runner_up`, in parts that add up to it exactly.

    `contributions` has one part for each atom, in the order of `TissueModel.atom_images`. Parts are measured from the
    average training tissue, whose own log-odds are `baseline`.
    """

    winner: str
    runner_up: str
    probability: float
    contributions: np.ndarray
    colour: float
    baseline: float
    encoder: float = 0.0

    @property
    def margin(self) -> float:
        return float(self.contributions.sum()) + self.colour + self.encoder + self.baseline

    @property
    def colour_share(self) -> float:
        """Colour's part beside that of all the atoms and any encoder together, whichever way each points."""
        return abs(self.colour) / max(abs(self.colour) + abs(float(self.contributions.sum()) + self.encoder), 1e-12)


@dataclass(frozen=True)
class ResidualExplanation:
    """A patch, what each class's atoms make of it, and how much of it (from 0 to 1) each leaves."""

    winner: str
    patch: np.ndarray
    reconstructions: np.ndarray
    residuals: np.ndarray
