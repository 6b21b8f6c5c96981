"""Nested cross-validation, the held-out test and the paper's own protocol."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...base.folds import assign_folds
from ...base.parallel import parallel_map
from ...base.scores import Estimate, as_share, fold_interval, recalls
from ...progress import Progress
from ..data import N_FOLDS, SymptomData
from ..selection.rivals import RIVALS, Rankings
from .diagnostics import Predictions
from .length import REPEATED_UP_TO, lengths_up_to
from .trial import ON_THE_SHORTLIST, SHORTLIST, SWEEP, UNTOUCHED, FeatureSet, Trial

_PAPER_TEST = (10, 20, 10)  # patients of each stage


@dataclass(frozen=True)
class Scores:
    """One feature set's results over the outer folds."""

    accuracies: np.ndarray  # balanced, one a fold
    sizes: np.ndarray  # features, in each fold
    questions: np.ndarray
    predictions: Predictions

    @classmethod
    def of(cls, folds: list[Predictions], counts: Iterable[tuple[int, int]], n_repeats: int) -> Scores:
        accuracies = np.array([recalls(fold.truth, fold.predicted).mean() for fold in folds])
        sizes, questions = np.array(list(counts)).T
        return cls(accuracies, sizes, questions, Predictions.joined(folds, n_repeats))

    @property
    def estimate(self) -> Estimate:
        # Near chance, two patients who agree by luck each help to classify the other, which doubles the variance.
        return as_share(fold_interval(self.accuracies, N_FOLDS, np.sqrt(2) * self.predictions.error))

    def minus(self, other: Scores) -> Estimate:
        return fold_interval(self.accuracies - other.accuracies, N_FOLDS)


@dataclass(frozen=True, eq=False)
class Validation:
    """Results by the name of the feature set. Those of the rivals join when they are ready."""

    theta: float
    choices: dict[str, Any]
    thetas: list[float]
    n_repeats: int
    chosen: np.ndarray  # for each symptom, the share of the folds whose shortlist has it
    lengths: list[int]
    curves: dict[str, np.ndarray] = field(default_factory=dict)  # balanced accuracy, as (folds, lengths)
    nested: dict[str, Scores] = field(default_factory=dict)
    held_out: dict[str, Estimate] = field(default_factory=dict)
    paper_tuning: dict[str, np.ndarray] = field(default_factory=dict)  # accuracy in each fold of the grid search
    paper_test: dict[str, float] = field(default_factory=dict)
    paper_test_sizes: list[int] = field(default_factory=list)  # by class
    sizes: dict[str, int] = field(default_factory=dict)  # when selected on all the working patients
    rivals: list[str] = field(default_factory=list)  # the feature sets that the comparison added
    rankings: Rankings | None = None

    @property
    def shaped(self) -> set[str]:
        """The feature sets that depend on the user's choices, whose scores are no longer independent."""
        if "veto" in self.choices:
            return set(self.nested) - UNTOUCHED
        return {name for name in self.nested if name in ON_THE_SHORTLIST and self.choices}


def class_folds(data: SymptomData, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    return assign_folds(data.groups, np.eye(len(data.class_names))[data.classes], n_folds, rng)


def patients_per_class(data: SymptomData) -> np.ndarray:
    return data.groups.groupby(data.labels, observed=False).nunique().to_numpy()


def outer_folds(data: SymptomData, seed: int) -> list[tuple[SymptomData, SymptomData]]:
    """The training and the test patients of each fold."""
    rng = np.random.default_rng(seed)
    repeats = [class_folds(data, N_FOLDS, rng) for _ in range(1 + (len(data.values) <= REPEATED_UP_TO))]
    held_out = (folds == fold for folds in repeats for fold in np.unique(folds))
    return [(data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))) for held in held_out]


def validate(final: Trial, test: SymptomData | None, progress: Progress) -> Iterator[Validation]:
    """Yield the validation of `final`, the trial on all working patients, and then the same with its rivals."""
    assert final.selector is not None
    settings, theta, n_symptoms = final.settings, final.selector.theta_, final.train.values.shape[1]
    folds, thetas = outer_folds(final.train, settings.seed), sorted({*SWEEP, theta}, reverse=True)
    quiet, split, tests = progress.quiet(), 0.6 if settings.compare else 1.0, [held for _, held in folds]

    def select(train: SymptomData) -> tuple[Trial, dict[str, FeatureSet]]:
        trial = final if train is final.train else Trial.fit(train, settings, quiet)
        return trial, trial.own_sets(thetas, quiet)

    part = progress.part(0, split / 2, "Selecting inside each fold")
    selected = parallel_map(select, [*(train for train, _ in folds), final.train], part)
    trials, sets = [trial for trial, _ in selected], [own for _, own in selected]
    asked = np.concatenate([trial.shortlist.questions for trial in trials[:-1]])
    result = Validation(
        theta,
        settings.choices,
        thetas,
        n_repeats=sum(len(held.values) for held in tests) // len(final.train.values),
        chosen=np.bincount(asked, minlength=n_symptoms) / len(folds),
        lengths=sorted({*lengths_up_to(n_symptoms), final.shortlist.size}),
    )
    result = _with_curves(result, [SHORTLIST], trials, tests, quiet)
    result = _scored(result, trials, sets, tests, test, progress.part(split / 2, split, "Validating the selection"))
    yield result
    if settings.compare:
        part = progress.part(split, 1, "Comparing with other methods")
        sets = parallel_map(Trial.rival_sets, trials, part.part(0, 0.1))
        rankings = Rankings.of(*final.ranked, final.varying, final.rankings, settings.seed)
        result = replace(result, rivals=list(sets[-1]), rankings=rankings)
        result = _with_curves(result, RIVALS, trials, tests, part.part(0.1, 0.25))
        yield _scored(result, trials, sets, tests, test, part.part(0.25, 1))


def _with_curves(
    result: Validation, names: Iterable[str], trials: list[Trial], tests: list[SymptomData], progress: Progress
) -> Validation:
    names = list(names)

    def curves(index: int) -> list[list[float]]:
        said = (trials[index].predict_at_lengths(name, tests[index], result.lengths) for name in names)
        truth = tests[index].classes
        return [[recalls(truth, predicted).mean() for predicted in by_length] for by_length in said]

    found = np.array(parallel_map(curves, range(len(tests)), progress)).swapaxes(0, 1)
    return replace(result, curves=result.curves | dict(zip(names, found, strict=True)))


def _scored(
    result: Validation,
    trials: list[Trial],
    sets: list[dict[str, FeatureSet]],
    tests: list[SymptomData],
    test: SymptomData | None,
    progress: Progress,
) -> Validation:
    """`result` with these feature sets added. The last trial is the one on all the working patients."""
    quiet, final, final_sets = progress.quiet(), trials[-1], sets[-1]
    tested = tests + ([test] if test else [])
    jobs = [(index, chosen) for index in range(len(tested)) for chosen in dict.fromkeys(sets[index].values())]
    said = parallel_map(lambda job: trials[job[0]].predict(job[1], tested[job[0]], quiet), jobs, progress)
    predicted = dict(zip(jobs, said, strict=True))
    nested, held_out = dict(result.nested), dict(result.held_out)
    for name in final_sets:
        folds = [predicted[index, sets[index][name]] for index in range(len(tests))]
        nested[name] = Scores.of(folds, (final.counts(of_fold[name]) for of_fold in sets[:-1]), result.n_repeats)
        if test:
            held_out[name] = predicted[len(tests), final_sets[name]].balanced_accuracy
    sizes_now = {name: len(chosen.features) for name, chosen in final_sets.items()}
    result = replace(result, nested=nested, held_out=held_out, sizes=result.sizes | sizes_now)
    return _with_paper_protocol(result, final, final_sets, quiet) if final.settings.preset == "paper" else result


def paper_test_rows(data: SymptomData, representatives: np.ndarray, seed: int) -> np.ndarray:
    """Random patients who are no representatives: 10, 20 and 10 of three stages, or 40 in the classes' proportions."""
    classes, patients = data.classes, data.groups.to_numpy()
    wanted = _PAPER_TEST if len(data.class_names) == 3 else np.bincount(classes) / len(classes) * sum(_PAPER_TEST)
    others = np.random.default_rng(seed).permutation(np.flatnonzero(~np.isin(patients, patients[representatives])))
    others = others[np.sort(np.unique(patients[others], return_index=True)[1])]
    return np.concatenate([others[classes[others] == label][: max(round(n), 1)] for label, n in enumerate(wanted)])


def _with_paper_protocol(
    result: Validation, trial: Trial, sets: Mapping[str, FeatureSet], progress: Progress
) -> Validation:
    """The search's own best accuracy on the representatives, and the accuracy on the paper's test set."""
    test = trial.train.take(paper_test_rows(trial.train, trial.rows, trial.settings.seed))
    tuning, tested = dict(result.paper_tuning), dict(result.paper_test)
    for name, chosen in sets.items():
        if chosen.logistic:
            continue
        classifier = trial.classifier(chosen, progress)
        if classifier.tuning_accuracy_ is not None:
            tuning[name] = classifier.tuning_accuracy_
        if len(test.values):
            tested[name] = float(classifier.score(trial.mixed(chosen, test), test.classes))
    sizes = np.bincount(test.classes, minlength=len(test.class_names)).tolist()
    return replace(result, paper_tuning=tuning, paper_test=tested, paper_test_sizes=sizes)
