"""The kinds of reason that a rule can give for a class."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class PooledExplanation:
    """The log-odds of `winner` against `runner_up`, in parts that add up to it exactly.

    Attributes
    ----------
    winner, runner_up, probability
        The two likeliest classes, and the probability of the first.
    contributions
        One part for each atom, in the order of `TissueModel.atom_images`.
    colour, encoder
        The parts of the colour and of any encoder.
    baseline
        The log-odds of the average training tissue, from which the parts are measured.

    Examples
    --------
    >>> PooledExplanation("a", "b", 0.88, np.array([1.0, 0.5]), colour=0.5, baseline=0.0).margin
    2.0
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
    """Why the residual rule gave a patch its class.

    Attributes
    ----------
    winner, patch
        The class, and the patch's pixels.
    reconstructions, residuals
        What each class's atoms make of the patch, and how much of it (from 0 to 1) each leaves.

    Examples
    --------
    >>> from napari_histolex.tissue import TissueModel, explain
    >>> images = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8)
    >>> model = TissueModel.train(images, ["a", "b"], rule="residual", patch_size=4, n_atoms=4, n_patches=20)
    >>> explain(model, images[0], 16, 16).residuals.shape
    (2,)
    """

    winner: str
    patch: np.ndarray
    reconstructions: np.ndarray
    residuals: np.ndarray
