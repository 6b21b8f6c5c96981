"""An analysis as tables, most of which correspond to the paper's."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from .analysis import N_RESAMPLES, Analysis
from .settings import SymptomSettings
from .validation.protocols import Validation
from .validation.trial import ALL, SCREENED, SELECTED, UNMIXED, sweep_name

MOST_CANDIDATES = 1000


@dataclass(frozen=True)
class ResultTable:
    """`key` names the exported file. Percentages are numbers from 0 to 100, and say so in their column's name."""

    key: str
    title: str
    caption: str
    frame: pd.DataFrame


def result_tables(analysis: Analysis) -> dict[str, ResultTable]:
    """Every table that the analysis has so far, by key."""
    makers = (_patients, _frequencies, _rare, _ranks, _bases, _bases_by_class, _groups, _pairs, _turned_down, _features)
    tables = [make(analysis) for make in makers]
    if analysis.validation:
        tables += _validation_tables(analysis, analysis.validation)
    return {table.key: table for table in tables}


def table_keys(settings: SymptomSettings) -> list[str]:
    """The keys of the tables that a finished analysis with these settings has."""
    selection = "patients symptoms rare ranks bases bases_by_class groups pairs turned_down features validation theta"
    optional = {
        "comparison": settings.compare,
        "test": settings.test_share,
        "paper_protocol": settings.preset == "paper",
    }
    return [*selection.split(), *(key for key, wanted in optional.items() if wanted)]


def _percent(shares: float | np.ndarray) -> np.ndarray:
    return np.round(100 * np.asarray(shares, float), 1)


def _screened_names(analysis: Analysis) -> np.ndarray:
    return np.array(analysis.selector.names_, object)[analysis.selector.screened_]


def _patients(analysis: Analysis) -> ResultTable:
    data = analysis.data
    by = {"class": data.labels} | ({} if data.substages is None else {"substage": data.substages})
    sex = {} if data.sex is None else {str(name): data.sex == name for name in sorted(data.sex.dropna().unique())}
    counts = pd.DataFrame({f"sex {name}": rows for name, rows in sex.items()} | {"rows": 1}, index=data.labels.index)
    frame = counts.assign(**by).groupby(list(by), observed=True).sum().reset_index()
    return ResultTable("patients", "Patients", "The rows that were analysed (the paper's Table 1).", frame)


def _frequencies(analysis: Analysis) -> ResultTable:
    chosen, data = analysis.selector, analysis.working
    fates = dict.fromkeys(chosen.constant_, "constant") | dict.fromkeys(chosen.rare_, "rare")
    fates |= {name: f"group {number}" for number, group in enumerate(chosen.groups_, 1) for name in group}
    frame = pd.DataFrame({"symptom": chosen.names_, "result": [fates.get(name, "kept") for name in chosen.names_]})
    for name, shares in zip(data.class_names, chosen.frequencies_, strict=True):
        frame[f"% in {name}"] = _percent(shares)
    frame["missing"] = data.values.isna().sum().to_numpy()
    return ResultTable("symptoms", "All symptoms", "How often each symptom is present, where it is known.", frame)


def _rare(analysis: Analysis) -> ResultTable:
    frame = _frequencies(analysis).frame.query("result == 'rare'").drop(columns="result").reset_index(drop=True)
    caption = (
        f"Present in under {100 * analysis.settings.min_frequency:g}% of every class, and dropped "
        "(the paper's Table 2). A rare symptom may still matter to the patients who have it."
    )
    return ResultTable("rare", "Rare symptoms", caption, frame)


def _ranks(analysis: Analysis) -> ResultTable:
    frame = analysis.selector.survey_.to_frame().round({"cophenetic": 4, "RSS": 1, "KL": 1})
    frame["chosen"] = np.where(frame["rank"] == analysis.selector.rank_, "yes", "")
    return ResultTable("ranks", "Rank survey", "How well the restarts agree at each rank, and the best fit.", frame)


def _bases(analysis: Analysis) -> ResultTable:
    names, basis = _screened_names(analysis), analysis.selector.similarity_.basis
    rows = [(k + 1, int((basis == k).sum()), "; ".join(names[basis == k])) for k in range(analysis.selector.rank_)]
    frame = pd.DataFrame(rows, columns=["basis", "count", "symptoms"])
    return ResultTable(
        "bases", "Symptoms by basis", "Each symptom under its largest basis (the paper's Table 3).", frame
    )


def _bases_by_class(analysis: Analysis) -> ResultTable:
    chosen, data = analysis.selector, analysis.working
    counts = np.zeros((chosen.rank_, len(data.class_names)), int)
    np.add.at(counts, (chosen.factorisation_.strengths.argmax(axis=1), data.classes[chosen.patients_]), 1)
    frame = pd.DataFrame(counts, columns=[f"in {name}" for name in data.class_names])
    frame.insert(0, "basis", range(1, chosen.rank_ + 1))
    caption = "The factorised patients by their strongest basis and their class."
    return ResultTable("bases_by_class", "Bases against classes", caption, frame)


def _pair_evidence(analysis: Analysis, pairs: Iterable[tuple[int, int]]) -> pd.DataFrame:
    chosen, names = analysis.selector, _screened_names(analysis)
    first, second = np.array(list(pairs), int).reshape(-1, 2).T
    values = analysis.working.values.to_numpy()[:, chosen.screened_]
    present, absent = (values > 0).astype(np.float32), (values == 0).astype(np.float32)
    both, one, neither = present.T @ present, present.T @ absent, absent.T @ absent
    counts = {"both": both, "only first": one, "only second": one.T, "neither": neither}
    measures = {
        "correlation": chosen.evidence_.correlation,
        "within classes": chosen.evidence_.within_class,
        "distance similarity": chosen.similarity_.distance,
        "correlation similarity": chosen.similarity_.correlation,
    }
    return pd.DataFrame(
        {"first": names[first], "second": names[second]}
        | {name: matrix[first, second].round(3) for name, matrix in measures.items()}
        | {name: matrix[first, second].astype(int) for name, matrix in counts.items()}
    )


def _groups(analysis: Analysis) -> ResultTable:
    chosen, rows = analysis.selector, []
    values = analysis.working.values.to_numpy()[:, chosen.screened_]
    for index, group in enumerate(chosen.members_):
        pairs, present = tuple(np.transpose(list(combinations(group, 2)))), values[:, group] > 0
        rows.append(
            (
                index + 1,
                "; ".join(chosen.groups_[index]),
                chosen.evidence_.correlation[pairs].min(),
                chosen.evidence_.within_class[pairs].min(),
                int(present.all(axis=1).sum()),
                int(present.any(axis=1).sum()),
                float(_percent(analysis.stability[index])),
                int(np.bincount(chosen.similarity_.basis[group]).argmax()) + 1,
                chosen.similarity_.distance[pairs].mean(),
                chosen.similarity_.correlation[pairs].mean(),
            )
        )
    columns = ["group", "symptoms", "correlation", "within classes", "have all", "have any", "% of resamples", "basis"]
    frame = pd.DataFrame(rows, columns=[*columns, "distance similarity", "correlation similarity"]).round(3)
    caption = (
        "The merged symptoms (the paper's Table 4). Correlations are those of the weakest pair, in the patients' own "
        f"data; similarities are means. A group returns in the given share of {N_RESAMPLES} resamples of the patients. "
        "Symptoms that correlate overall but not within classes predict alike, yet may be distinct signs."
    )
    return ResultTable("groups", "Redundant groups", caption, frame)


def _pairs(analysis: Analysis) -> ResultTable:
    members = analysis.selector.members_
    frame = _pair_evidence(analysis, (pair for group in members for pair in combinations(group, 2)))
    frame.insert(0, "group", [number for number, group in enumerate(members, 1) for _ in combinations(group, 2)])
    return ResultTable("pairs", "Pairs in groups", "Each merged pair, and how many patients have its symptoms.", frame)


def _turned_down(analysis: Analysis) -> ResultTable:
    chosen = analysis.selector
    left = np.triu(chosen.similarity_.candidates(chosen.theta_, chosen.preset), 1)
    for group in chosen.members_:
        left[np.ix_(group, group)] = False
    pairs = np.argwhere(left)[np.argsort(-chosen.evidence_.correlation[left], kind="stable")[:MOST_CANDIDATES]]
    frame, objections = _pair_evidence(analysis, map(tuple, pairs)), chosen.evidence_.objections
    against = [matrix[tuple(pairs.T)] for matrix in objections.values()]
    frame.insert(2, "reason", np.select(against, list(objections), "does not fit the rest of a group"))
    shown = f" The {len(pairs):,} most correlated of {left.sum():,} are shown." if left.sum() > len(pairs) else ""
    caption = f"Pairs that reach θ in the factorisation but were not merged.{shown}"
    return ResultTable("turned_down", "Candidates turned down", caption, frame)


def _features(analysis: Analysis) -> ResultTable:
    chosen = analysis.selector
    sources = [[chosen.names_[column]] for column in chosen.unmixed_] + chosen.groups_
    basis = dict(zip(_screened_names(analysis), chosen.similarity_.basis + 1, strict=True))
    rows = [
        (name, "mixed" if len(source) > 1 else "original", "; ".join(source), basis[source[0]])
        for name, source in zip(chosen.features_, sources, strict=True)
    ]
    frame = pd.DataFrame(rows, columns=["feature", "kind", "symptoms", "basis"])
    return ResultTable("features", "Selected features", "The shorter list (the paper's Table 5).", frame)


def _nested(validation: Validation, names: Iterable[str], reference: str) -> pd.DataFrame:
    rows = []
    for name in names:
        scores = validation.nested[name]
        gap = scores.minus(validation.nested[reference])
        verdict = "better" if gap.low > 0 else "worse" if gap.high < 0 else "within noise"
        shares = [scores.estimate.value, scores.accuracies.std(ddof=1), scores.estimate.low, scores.estimate.high]
        rows.append((name, scores.sizes.mean().round(1), *_percent(np.array(shares)), verdict * (name != reference)))
    against = "against NMFBFS" if reference == SELECTED else "against all symptoms"
    return pd.DataFrame(
        rows, columns=["feature set", "features", "balanced accuracy %", "SD", "low %", "high %", against]
    )


def _validation_tables(analysis: Analysis, validation: Validation) -> Iterator[ResultTable]:
    own, sweep = [SELECTED, UNMIXED, SCREENED, ALL], [sweep_name(theta) for theta in validation.thetas]
    rivals = [name for name in validation.nested if name not in own + sweep]
    stale = f"Out of date: validated at θ = {validation.theta:g}. " * analysis.out_of_date
    method = "Nested cross-validation: the mean and SD over folds, and a 95% interval."

    frame = _nested(validation, own, ALL)
    frame.loc[len(frame)] = ["Chance", 0, float(_percent(1 / len(analysis.data.class_names))), *[np.nan] * 3, ""]
    yield ResultTable("validation", "Accuracy", f"{stale}{method} It corresponds to the paper's Table 6.", frame)
    if rivals:
        caption = f"{stale}{method} It corresponds to the paper's Table 7."
        yield ResultTable("comparison", "Other methods", caption, _nested(validation, [SELECTED, *rivals], SELECTED))
    if analysis.test:
        found = {name: validation.held_out[name] for name in own + rivals}
        rows = [(n, validation.sizes[n], *_percent(np.array([e.value, e.low, e.high]))) for n, e in found.items()]
        frame = pd.DataFrame(rows, columns=["feature set", "features", "balanced accuracy %", "low %", "high %"])
        caption = f"{stale}On {len(analysis.test.values)} rows that no step has seen (the paper's Table 8)."
        yield ResultTable("test", "Held-out test", caption, frame)

    frame = _nested(validation, sweep, ALL).drop(columns="feature set")
    regrouped = [analysis.selector.with_theta(theta) for theta in validation.thetas]
    counts = {
        "original": [len(item.unmixed_) for item in regrouped],
        "mixed": [len(item.groups_) for item in regrouped],
    }
    frame = pd.DataFrame({"θ": validation.thetas, **counts}).join(
        frame.rename(columns={"features": "features in folds"})
    )
    caption = (
        f"{method} It corresponds to the paper's Table 9. The best of several rows reads too high once it is picked."
    )
    yield ResultTable("theta", "Sweep over θ", caption, frame)

    if validation.paper_tuning:
        caption = (
            f"{stale}The paper's protocol, for its Tables 6 to 9: the best accuracy of the grid search on the "
            "representatives, and the accuracy on up to 40 other patients. Both read too high, because those patients "
            "shaped the selection. Quote the nested figure."
        )
        yield ResultTable("paper_protocol", "The paper's protocol", caption, _paper_protocol(validation))


def _paper_protocol(validation: Validation) -> pd.DataFrame:
    rows = []
    for name, folds in validation.paper_tuning.items():
        tested, nested = validation.paper_test.get(name, np.nan), validation.nested[name].estimate.value
        shares = np.array([folds.mean(), folds.std(ddof=1), tested, nested])
        rows.append((name, validation.sizes[name], *_percent(shares)))
    columns = ["feature set", "features", "paper's accuracy %", "SD", "paper's test %", "nested balanced accuracy %"]
    return pd.DataFrame(rows, columns=columns)
