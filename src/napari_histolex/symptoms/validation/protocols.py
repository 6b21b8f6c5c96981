"""Nested cross-validation, the held-out test and the paper's own protocol."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ...base.folds import assign_folds
from ...base.parallel import parallel_map
from ...base.scores import Estimate, as_share, fold_interval, recalls, sampling_error
from ...progress import Progress
from ..data import N_FOLDS, SymptomData
from ..selection.selector import NMFBFS
from ..settings import SymptomSettings
from .trial import SWEEP, Features, Trial

_REPEATED_UP_TO = 1000  # patients; with more, one split is steady enough
_PAPER_TEST_SIZE = 40


@dataclass(frozen=True)
class Scores:
    """One feature set's results over the outer folds."""

    accuracies: np.ndarray  # balanced, one a fold
    sizes: np.ndarray
    estimate: Estimate

    def minus(self, other: Scores) -> Estimate:
        return fold_interval(self.accuracies - other.accuracies, N_FOLDS)


@dataclass(frozen=True)
class Validation:
    """Results by the name of the feature set. Those of the rivals join when they are ready."""

    theta: float
    thetas: list[float]
    n_repeats: int
    nested: dict[str, Scores] = field(default_factory=dict)
    held_out: dict[str, Estimate] = field(default_factory=dict)
    paper_tuning: dict[str, np.ndarray] = field(default_factory=dict)  # accuracy in each fold of the grid search
    paper_test: dict[str, float] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)  # when selected on all the working patients


def class_folds(data: SymptomData, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    return assign_folds(data.groups, np.eye(len(data.class_names))[data.classes], n_folds, rng)


def patients_per_class(data: SymptomData) -> np.ndarray:
    return data.groups.groupby(data.labels, observed=False).nunique().to_numpy()


def validate(
    data: SymptomData, test: SymptomData | None, selector: NMFBFS, settings: SymptomSettings, progress: Progress
) -> Iterator[Validation]:
    """Yield the validation of the selection and then, if asked for, the same with its rivals."""
    rng = np.random.default_rng(settings.seed)
    repeats = [class_folds(data, N_FOLDS, rng) for _ in range(2 if len(data.values) <= _REPEATED_UP_TO else 1)]
    outer = [folds == fold for folds in repeats for fold in np.unique(folds)]
    quiet, split = progress.quiet(), 0.55 if settings.compare else 1.0

    def select(held: np.ndarray) -> Trial:
        return Trial.fit(data.take(np.flatnonzero(~held)), settings, quiet)

    trials = parallel_map(select, outer, progress.part(0, split / 2, "Selecting inside each fold"))
    trials.append(Trial(data, settings, selector))
    result = Validation(selector.theta_, sorted({*SWEEP, selector.theta_}, reverse=True), len(repeats))
    tests = [data.take(np.flatnonzero(held)) for held in outer]
    sets = parallel_map(lambda trial: trial.own_sets(result.thetas), trials, quiet)
    result = _scored(result, trials, sets, tests, test, progress.part(split / 2, split, "Validating the selection"))
    yield result
    if settings.compare:
        part = progress.part(split, 1, "Comparing with other methods")
        sets = parallel_map(Trial.rival_sets, trials, part.part(0, 0.1))
        yield _scored(result, trials, sets, tests, test, part.part(0.1, 1))


def _scored(
    result: Validation,
    trials: list[Trial],
    sets: list[dict[str, Features]],
    tests: list[SymptomData],
    test: SymptomData | None,
    progress: Progress,
) -> Validation:
    """`result` with these feature sets added. The last trial is the one on all the working patients."""
    quiet, final, final_sets = progress.quiet(), trials[-1], sets[-1]
    tested = tests + ([test] if test else [])
    jobs = [(index, features) for index in range(len(tested)) for features in dict.fromkeys(sets[index].values())]
    said = parallel_map(lambda job: trials[job[0]].predict(job[1], tested[job[0]], quiet), jobs, progress)
    predicted = dict(zip(jobs, said, strict=True))
    nested, held_out = dict(result.nested), dict(result.held_out)
    for name in final_sets:
        folds = [(part.classes, predicted[index, sets[index][name]]) for index, part in enumerate(tests)]
        accuracies = np.array([recalls(*fold).mean() for fold in folds])
        error = sampling_error(recalls(*np.concatenate(folds, axis=1)), patients_per_class(final.train))
        sizes = np.array([len(of_fold[name]) for of_fold in sets[:-1]])
        nested[name] = Scores(accuracies, sizes, as_share(fold_interval(accuracies, N_FOLDS, error)))
        if test:
            found = recalls(test.classes, predicted[len(tests), final_sets[name]])
            value, half = float(found.mean()), 1.96 * sampling_error(found, patients_per_class(test))
            held_out[name] = as_share(Estimate(value, value - half, value + half))
    sizes_now = {name: len(features) for name, features in final_sets.items()}
    result = replace(result, nested=nested, held_out=held_out, sizes=result.sizes | sizes_now)
    return _with_paper_protocol(result, final, final_sets, quiet) if final.settings.preset == "paper" else result


def _with_paper_protocol(
    result: Validation, trial: Trial, sets: Mapping[str, Features], progress: Progress
) -> Validation:
    """The search's own best accuracy on the representatives, and the accuracy on 40 of the other patients."""
    others = np.delete(np.arange(len(trial.train.values)), trial.rows)
    test = trial.train.take(np.random.default_rng(trial.settings.seed).permutation(others)[:_PAPER_TEST_SIZE])
    tuning, tested = dict(result.paper_tuning), dict(result.paper_test)
    for name, features in sets.items():
        classifier = trial.classifier(features, progress)
        if classifier.tuning_accuracy_ is not None:
            tuning[name] = classifier.tuning_accuracy_
        if len(others):
            tested[name] = float(classifier.score(trial.mixed(features, test), test.classes))
    return replace(result, paper_tuning=tuning, paper_test=tested)
