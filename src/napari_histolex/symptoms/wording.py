"""An analysis in plain words: the summary, and a methods paragraph to quote."""

from importlib.metadata import version

from ..base.scores import Estimate
from ..base.words import counted
from .analysis import N_RESAMPLES, Analysis
from .data import N_FOLDS
from .selection import evidence
from .simulate import SIMULATED
from .validation.lssvm import MOST_TUNED
from .validation.protocols import Validation
from .validation.trial import ALL, SELECTED


def selection_summary(analysis: Analysis) -> list[str]:
    """How many symptoms were rare, merged and kept."""
    chosen = analysis.selector
    merged = sum(map(len, chosen.groups_))
    constant = f"{len(chosen.constant_)} constant, " * bool(chosen.constant_)
    grouped = f"{merged} merged into {counted(len(chosen.groups_), 'group')}" if merged else "none merged"
    lines = [SIMULATED] * analysis.data.simulated + [
        f"{counted(len(chosen.names_), 'symptom')} became {counted(len(chosen.features_), 'feature')}: "
        f"{constant}{len(chosen.rare_)} rare, {grouped}, and {len(chosen.unmixed_)} kept as they are."
    ]
    if not merged:
        lines.append(f"No redundant symptoms were found at θ = {chosen.theta_:g}.")
    if unsteady := int((analysis.stability < 0.5).sum()):
        lines.append(f"{counted(unsteady, 'group')} came back whole in under half of the resamples of the patients.")
    if chosen.preset == "paper":
        doubtful = sum(not chosen.evidence_.borne_out[g][:, g].all() for g in chosen.members_)
        lines.append(
            f"The paper's preset has no guards: the patients' data does not bear out {counted(doubtful, 'group')}."
        )
    if missing := int(analysis.data.values.isna().sum().sum()):
        lines.append(f"{counted(missing, 'missing value')}: each took its symptom's mean within the training fold.")
    return lines


def accuracy_summary(analysis: Analysis) -> list[str]:
    """What the selection did to accuracy. The first line is the headline. Empty until it is validated."""
    validation = analysis.validation
    if validation is None:
        return []
    selected, everything = validation.nested[SELECTED], validation.nested[ALL]
    chance, gap = 1 / len(analysis.data.class_names), selected.minus(everything)
    stale = f"Out of date, for θ = {validation.theta:g}. " * analysis.out_of_date
    lines = [
        f"{stale}Balanced accuracy under nested cross-validation is {selected.estimate} with the selection, "
        f"{everything.estimate.value:.1%} with all symptoms, and {chance:.1%} by chance."
    ]
    if max(selected.estimate.low, everything.estimate.low) <= chance:
        lines.append("No signal: these symptoms do not predict the class better than chance, beyond noise.")
    elif selected.estimate.low <= chance:
        lines.append("The selection does not beat chance beyond noise, though all symptoms together do.")
    if (selected.accuracies == everything.accuracies).all():
        lines.append("The selection and all symptoms scored the same in every fold.")
    else:
        lines.append(f"The difference from all symptoms, {_points(gap)}, is {_verdict(gap)}.")
    if SELECTED in validation.held_out and analysis.test:
        lines.append(f"On {len(analysis.test.values)} rows kept aside it is {validation.held_out[SELECTED]}.")
    if SELECTED in validation.paper_tuning:
        lines.append(
            f"The paper's protocol gives {validation.paper_tuning[SELECTED].mean():.1%}. It scores the patients that "
            "the selection and the tuning used, so it is no estimate for new patients."
        )
    return lines


def _points(gap: Estimate) -> str:
    return f"{100 * gap.value:+.1f} points ({100 * gap.low:+.1f} to {100 * gap.high:+.1f})"


def _verdict(gap: Estimate) -> str:
    return "a gain beyond noise" if gap.low > 0 else "a loss beyond noise" if gap.high < 0 else "within noise"


def methods_paragraph(analysis: Analysis) -> str:
    chosen, settings, rows = analysis.selector, analysis.settings, len(analysis.working.values)
    patients = f"all {rows:,} rows" if len(chosen.patients_) == rows else f"{len(chosen.patients_)} random rows"
    if chosen.per_class:
        balanced = "class" if analysis.data.sex is None else "class and, where possible, sex"
        patients = f"the {len(chosen.patients_)} patients nearest their class's centre, balanced by {balanced}"
    ranks = chosen.survey_.ranks
    origin = f"chosen from {ranks[0]} to {ranks[-1]} by the cophenetic correlation" if len(ranks) > 1 else "fixed"
    penalties = f", smoothness {settings.smoothness:g}, sparsity {settings.sparsity:g}" * bool(
        settings.smoothness or settings.sparsity
    )
    sentences = [SIMULATED] * analysis.data.simulated + [
        f"Symptoms were selected with NMFBFS (Ji et al., 2015) in Histolex {version('napari-histolex')}, "
        f"preset {chosen.preset}, seed {settings.seed}.",
        f"Symptoms that were constant, or under {100 * settings.min_frequency:g}% in every class, were dropped.",
        f"The rest were factorised on {patients} by Kullback-Leibler NMF ({settings.n_runs} restarts{penalties}) at "
        f"rank {chosen.rank_}, {origin}.",
        _grouping_sentence(analysis),
        f"Each group was replaced by {'its mean' if settings.mixing == 'mean' else 'one of its members'}.",
    ]
    if analysis.resamples:
        sentences.append(f"The grouping was repeated on {N_RESAMPLES} bootstrap samples of the patients.")
    if analysis.validation:
        sentences += _validation_sentences(analysis, analysis.validation)
    return " ".join(sentences)


def _grouping_sentence(analysis: Analysis) -> str:
    chosen = analysis.selector
    if chosen.preset == "paper":
        return (
            f"Symptoms of one basis whose rows of W reached θ = {chosen.theta_:g} in both distance and correlation "
            "similarity were chained into groups."
        )
    return (
        f"Symptoms were grouped where every pair's rows of W reached θ = {chosen.theta_:g} in distance"
        f"{' and correlation' * (chosen.rank_ > 2)} similarity, and its values correlated at "
        f"{evidence.MIN_CORRELATION} or more overall and {evidence.MIN_WITHIN_CLASS} within classes (or at "
        f"{evidence.INTERCHANGEABLE} overall), significantly by Fisher's exact test at a Bonferroni-corrected "
        f"{evidence.FALSE_MERGE_RISK}."
    )


def _validation_sentences(analysis: Analysis, validation: Validation) -> list[str]:
    rows = len(analysis.working.values)
    fitted = (
        "fitted on the representatives"
        if analysis.selector.preset == "paper" and analysis.selector.per_class
        else "fitted"
    )
    sentences = [
        f"Balanced accuracy was estimated at θ = {validation.theta:g} on {rows:,} rows by {N_FOLDS}-fold "
        f"cross-validation{', done twice' * (validation.n_repeats > 1)}, with each patient's rows and repeated rows "
        "kept in one fold.",
        f"Within each training fold, missing values were filled with means, symptoms were selected, and a "
        f"least-squares SVM with a Gaussian kernel was tuned by an inner {N_FOLDS}-fold grid search"
        f"{f' on {MOST_TUNED} random rows' * (rows * (N_FOLDS - 1) / N_FOLDS > MOST_TUNED)} and {fitted}.",
        "Intervals and differences use Nadeau and Bengio's correction for overlapping folds.",
    ]
    if analysis.test:
        sentences.append(f"Another {len(analysis.test.values)} rows were kept aside from every step as a test set.")
    return sentences
