"""Splitting a study so that no patient, and no picture, is on both sides."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..base.folds import assign_folds
from ..base.names import name_key
from ..study import Example
from .fingerprints import linked

HeldOut = Literal["patient", "image", "region"]


def patient_key(example: Example) -> str | None:
    return name_key(example.patient or "") or None


def group_codes(examples: Sequence[Example], copies: np.ndarray) -> np.ndarray:
    """A number for each example that its patient's other images share, and the patients of their `copies`."""
    firsts: dict[str | int, int] = {}
    patients = [firsts.setdefault(patient_key(example) or index, index) for index, example in enumerate(examples)]
    originals = np.unique(copies, return_index=True)[1][copies]
    return linked(len(examples), np.tile(np.arange(len(examples)), 2), np.r_[patients, originals])


def class_members(examples: Sequence[Example], names: Sequence[str]) -> np.ndarray:
    """Whether each example (row) has labels of each class."""
    return np.array([[name in held for name in names] for held in (example.class_names for example in examples)])


def groups_by_class(groups: np.ndarray, members: np.ndarray) -> np.ndarray:
    return np.array([len(np.unique(groups[column])) for column in members.T])


def grouped_folds(
    examples: Sequence[Example], groups: np.ndarray, n_folds: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """The examples that each fold holds out, in whole groups. Each class is spread as evenly as its groups allow."""
    names = sorted({name for example in examples for name in example.class_names})
    folds = assign_folds(groups, class_members(examples, names), n_folds, rng)
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
