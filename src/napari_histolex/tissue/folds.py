"""Splitting a study so that no patient is on both sides."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..base.folds import assign_folds
from ..base.names import name_key
from ..study import Example

HeldOut = Literal["patient", "image", "region"]


def patient_key(example: Example) -> str | None:
    return name_key(example.patient or "") or None


def group_codes(examples: Sequence[Example], by_patient: bool = True) -> np.ndarray:
    """A number for each example that its patient's other images share. An image of no known patient stands alone."""
    codes: dict[str | int, int] = {}
    keys = [(patient_key(example) if by_patient else None) or index for index, example in enumerate(examples)]
    return np.array([codes.setdefault(key, len(codes)) for key in keys], np.intp)


def class_members(examples: Sequence[Example], names: Sequence[str]) -> np.ndarray:
    """Whether each example (row) has labels of each class."""
    return np.array([[name in held for name in names] for held in (example.class_names for example in examples)])


def groups_by_class(groups: np.ndarray, members: np.ndarray) -> np.ndarray:
    return np.array([len(np.unique(groups[column])) for column in members.T])


def grouped_folds(
    examples: Sequence[Example], n_folds: int, rng: np.random.Generator, *, by_patient: bool = True
) -> list[np.ndarray]:
    """The examples that each fold holds out: whole patients, or single images where the patient is unknown.

    Each class is spread over the folds as evenly as its patients allow.
    """
    names = sorted({name for example in examples for name in example.class_names})
    folds = assign_folds(group_codes(examples, by_patient), class_members(examples, names), n_folds, rng)
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
