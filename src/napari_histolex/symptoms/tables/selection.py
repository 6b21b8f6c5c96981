"""The tables of the screen, the factorisation and the groups, most of which correspond to the paper's."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd

from ..analysis import N_RESAMPLES, Analysis
from ..selection.screening import frequencies
from .table import ResultTable, percent

MOST_CANDIDATES = 1000


def selection_tables(analysis: Analysis) -> list[ResultTable]:
    makers = [_features, _groups, _pairs, _turned_down, _bases, bases_by_class, _ranks, _patients, _frequencies, _rare]
    return [make(analysis) for make in makers + [_substages] * (analysis.data.substages is not None)]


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
    fates |= dict.fromkeys(chosen.spared_, "rare, but differs by class")
    fates |= {name: f"group {number}" for number, group in enumerate(chosen.groups_, 1) for name in group}
    frame = pd.DataFrame({"symptom": chosen.names_, "result": [fates.get(name, "kept") for name in chosen.names_]})
    for name, shares in zip(data.class_names, chosen.frequencies_, strict=True):
        frame[f"% in {name}"] = percent(shares)
    frame["missing"] = data.values.isna().sum().to_numpy()
    return ResultTable("symptoms", "All symptoms", "How often each symptom is present, where it is known.", frame)


def _substages(analysis: Analysis) -> ResultTable:
    data = analysis.working
    assert data.substages is not None
    substages = data.substages.cat.remove_unused_categories().cat
    shares = percent(frequencies(data.values.to_numpy(), substages.codes.to_numpy()))
    columns = {f"% in {name}": row for name, row in zip(substages.categories, shares, strict=True)}
    frame = _frequencies(analysis).frame[["symptom", "result"]].join(pd.DataFrame(columns))
    caption = "How often each symptom is present in each substage (the paper's Tables 2 and S1)."
    return ResultTable("substages", "Frequencies by substage", caption, frame)


def _rare(analysis: Analysis) -> ResultTable:
    frame = _frequencies(analysis).frame.query("result == 'rare'").drop(columns="result").reset_index(drop=True)
    caption = (
        f"Present in under {100 * analysis.settings.min_frequency:g}% of every class, and dropped "
        "(the paper's Table 2). A rare symptom may still matter to the patients who have it."
    ) + " Where either code could mean present, one of them is that rare." * bool(analysis.data.unsettled)
    return ResultTable("rare", "Rare symptoms", caption, frame)


def _ranks(analysis: Analysis) -> ResultTable:
    frame = analysis.selector.survey_.to_frame().round({"cophenetic": 4, "RSS": 1, "KL": 1})
    frame["chosen"] = np.where(frame["rank"] == analysis.selector.rank_, "yes", "")
    return ResultTable("ranks", "Rank survey", "How well the restarts agree at each rank, and the best fit.", frame)


def _bases(analysis: Analysis) -> ResultTable:
    chosen, names, asked = analysis.selector, _screened_names(analysis), set(analysis.shortlist)
    classes = analysis.working.classes[chosen.patients_]
    means = pd.DataFrame(chosen.factorisation_.scores).groupby(classes).mean()
    rows = []
    for basis, loadings in enumerate(chosen.factorisation_.loadings.T):
        order = np.argsort(-loadings, kind="stable")
        members = names[order[chosen.similarity_.basis[order] == basis]]
        strongest = analysis.data.class_names[means[basis].idxmax()]
        rows.append((basis + 1, len(members), "; ".join(members), strongest, len(asked.intersection(members))))
    frame = pd.DataFrame(rows, columns=["basis", "count", "symptoms", "strongest in", "on the shortlist"])
    caption = (
        "Each basis is a cluster of symptoms that tend to come together, listed with the strongest first (the paper's "
        "Table 3). The table names the class in which the basis is strongest."
    )
    return ResultTable("bases", "Symptom clusters", caption, frame)


def bases_by_class(analysis: Analysis) -> ResultTable:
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
                float(percent(analysis.stability[index])),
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
    against = [np.isin(pairs, chosen.vetoed_).any(axis=1), *(matrix[tuple(pairs.T)] for matrix in objections.values())]
    frame.insert(2, "reason", np.select(against, ["vetoed by you", *objections], "does not fit the rest of a group"))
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
    return ResultTable("features", "Selected features", "What NMFBFS keeps (the paper's Table 5).", frame)
