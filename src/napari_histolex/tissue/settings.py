"""The training settings: one source for the defaults, the help, the form and the model file."""

import math
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from ..base.checked import CheckedSettings
from ..base.errors import HistolexError

_FINEST = 0.4  # µm; tissue types show at 20×, and 40× costs four times as much

SUGGESTED_ENCODER = "vit_small_patch14_dinov2.lvd142m"

RuleName = Literal["pooled", "residual"]
ImageRuleName = Literal["mean", "proportion", "cluster"]


class Settings(CheckedSettings):
    """How a `TissueModel` is trained. None leaves the choice to the rule.

    Parameters
    ----------
    **fields
        Any of the fields, which `histolex train --help` also lists.

    Examples
    --------
    >>> Settings(rule="residual").changed(n_atoms=64).n_atoms
    64
    """

    rule: RuleName = Field(
        "pooled",
        title="Rule",
        description="pooled: atoms' responses, pooled and read out. residual: the paper's smallest residual.",
    )
    encoder: str | None = Field(
        None,
        min_length=1,
        title="Encoder",
        description=f"Add a pretrained network's features: a timm name such as {SUGGESTED_ENCODER}, or a folder.",
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, title="Seed", description="The same seed gives the same model.")
    resolution: float | None = Field(
        None,
        ge=0.05,
        le=50,
        title="Resolution, µm",
        description="The pixel size to work at; else the training images' own, doubled until it is 0.4 µm or more.",
    )
    downsample: float | None = Field(
        None, ge=1, le=64, title="Downsample", description="Shrink the training images by this factor instead."
    )
    n_atoms: int | None = Field(
        None, ge=1, le=2000, title="Atoms", description="Atoms a class; for the pooled rule, at each scale."
    )
    n_nonzero: int | None = Field(None, ge=1, le=200, title="Sparsity L", description="Atoms that code one patch.")
    rho: float = Field(0.001, ge=0, le=1, title="Weight ρ", description="Weight of the discriminative term.")
    n_patches: int | None = Field(
        None, ge=10, le=100_000, title="Patches", description="Training patches a class for the dictionaries."
    )
    max_iter: int | None = Field(None, ge=1, le=1000, title="Iterations", description="Most iterations of DFDL.")
    patch_size: int = Field(20, ge=4, le=64, title="Patch size", description="Residual rule: a patch's side.")
    alpha: float = Field(0.1, gt=0, le=1, title="Penalty λ", description="Residual rule: the lasso's penalty.")
    image_rule: ImageRuleName = Field(
        "mean",
        title="Image label",
        description="By mean probability, by the positive class's proportion, or by its largest cluster.",
    )
    positive_class: str | None = Field(
        None, title="Positive class", description="The class that the proportion or cluster rule looks for."
    )
    threshold: float | None = Field(
        None,
        ge=0,
        le=1e9,
        title="Threshold",
        description="The share of tissue, or the patches in one cluster, that makes an image positive; else learned.",
    )

    @field_validator("encoder", mode="before")
    @classmethod
    def _as_text(cls, encoder: object) -> object:
        """A folder is kept as a whole path, so that the model finds it from anywhere."""
        is_folder = isinstance(encoder, Path) or (isinstance(encoder, str) and encoder and Path(encoder).is_dir())
        return str(Path(str(encoder)).absolute()) if is_folder else encoder

    @property
    def learns_threshold(self) -> bool:
        return self.image_rule != "mean" and self.threshold is None

    def downsample_for(self, microns_per_pixel: float | None) -> float:
        """The factor that brings training images of this pixel size to the working resolution."""
        if self.resolution is None:
            finest = math.ceil(math.log2(_FINEST / microns_per_pixel)) if microns_per_pixel else 0
            return self.downsample or 2.0 ** max(finest, 0)
        if self.downsample or not microns_per_pixel:
            raise HistolexError("A resolution needs the images' pixel size and no downsample; give that, or unset it.")
        return self.resolution / microns_per_pixel
