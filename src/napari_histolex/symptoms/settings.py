"""The settings of a symptom analysis: one source for the defaults, the help, the form and the report."""

from typing import Any, Literal

from pydantic import Field

from ..base.checked import CheckedSettings

DEFAULT_THETA = {"guarded": 0.8, "paper": 0.95}
DEFAULT_REPRESENTATIVES = {"guarded": 0, "paper": 40}
MOST_BASES = 20
# What a user may decide after seeing the results, which makes their score no longer independent.
NO_CHOICES = dict.fromkeys(["shortlist_size", "keep", "drop", "veto"])


class SelectionSettings(CheckedSettings):
    """How symptoms are selected. None leaves the choice to the preset or the data."""

    preset: Literal["guarded", "paper"] = Field(
        "guarded",
        title="Preset",
        description="guarded: merge only what the patients' data bears out. paper: the published procedure.",
    )
    min_frequency: float = Field(
        0.1, ge=0, le=1, title="Rare below", description="A symptom under this frequency in every class is rare."
    )
    theta: float | None = Field(
        None, ge=0, le=1, title="Threshold θ", description="The similarity that makes a pair a candidate for merging."
    )
    rank: int | None = Field(
        None, ge=1, le=MOST_BASES, title="Rank", description="The number of bases; else from the survey."
    )
    n_runs: int = Field(30, ge=1, le=500, title="Restarts", description="Random starts of the factorisation a rank.")
    representatives: int | None = Field(
        None,
        ge=0,
        le=5000,
        title="Representatives",
        description="Factorise this many patients nearest each class's centre; 0 is all patients.",
    )
    mixing: Literal["mean", "member"] = Field(
        "mean", title="Mixed feature", description="A group becomes its mean, or one of its members."
    )
    smoothness: float = Field(0.0, ge=0, le=1e6, title="Smoothness of W", description="Weight of the penalty on W.")
    sparsity: float = Field(0.0, ge=0, le=1e6, title="Sparsity of H", description="Weight of the penalty on H.")
    veto: list[str] | None = Field(None, title="Never merge", description="Never merge this symptom. Repeatable.")


class SymptomSettings(SelectionSettings):
    """How symptoms are selected, and how the selection is validated.

    Parameters
    ----------
    **fields
        Any of the fields, which `histolex symptoms --help` also lists.

    Examples
    --------
    >>> SymptomSettings(preset="paper").changed(shortlist_size=8).shortlist_size
    8
    """

    shortlist_size: int | None = Field(
        None, ge=1, title="Shortlist size", description="The number of questions; else the fewest that score as well."
    )
    keep: list[str] | None = Field(None, title="Keep", description="Put this question on the shortlist. Repeatable.")
    drop: list[str] | None = Field(None, title="Drop", description="Keep this question off the shortlist. Repeatable.")
    compare: bool = Field(True, title="Compare", description="Also validate ReliefF, mRMR and Elastic Net.")
    test_share: float = Field(
        0.0, ge=0, le=0.5, title="Test share", description="The share of patients to keep aside for one last test."
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, title="Seed", description="The same seed gives the same result.")

    @property
    def choices(self) -> dict[str, Any]:
        """What the user has decided about the shortlist and the merges."""
        return {name: value for name in NO_CHOICES if (value := getattr(self, name))}
