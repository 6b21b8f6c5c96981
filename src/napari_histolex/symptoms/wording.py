"""An analysis in plain words: the summary, and a methods paragraph to quote."""

from importlib.metadata import version

from ..base.scores import Estimate
from ..base.words import counted, listed
from .analysis import N_RESAMPLES, Analysis
from .data import N_FOLDS
from .selection import evidence
from .selection.screening import SIGNIFICANCE
from .simulate import SIMULATED
from .tables.accuracy import caveat
from .validation.lssvm import MOST_TUNED
from .validation.protocols import Validation
from .validation.trial import ALL, AUTOMATIC, BASELINE, COVARIATES, SAVED, SELECTED, SHORTLIST, WITH_COVARIATES


def summary_lines(analysis: Analysis) -> list[str]:
    """The shortlist and its accuracy first, then the rest of the selection."""
    selection, lead = selection_summary(analysis), 1 + analysis.data.simulated
    return [*selection[:lead], *accuracy_summary(analysis), *selection[lead:]]


def selection_summary(analysis: Analysis) -> list[str]:
    """How many questions are left, and how many symptoms were rare, merged and kept."""
    chosen = analysis.selector
    merged = sum(map(len, chosen.groups_))
    constant = f"{len(chosen.constant_)} constant, " * bool(chosen.constant_)
    grouped = f"{merged} merged into {counted(len(chosen.groups_), 'group')}" if merged else "none merged"
    lines = [SIMULATED] * analysis.data.simulated + [
        f"The shortlist has {len(analysis.shortlist):,} of {counted(len(chosen.names_), 'question')}: "
        f"{listed(analysis.shortlist, 8)}.",
        f"{counted(len(chosen.names_), 'symptom')} became {counted(len(chosen.features_), 'feature')}: "
        f"{constant}{len(chosen.rare_)} rare, {grouped}, and {len(chosen.unmixed_)} kept as they are.",
    ]
    if chosen.spared_:
        lines.append(f"Rare, but kept because the classes differ significantly: {listed(chosen.spared_)}.")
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
    nested, chance = validation.nested, 1 / len(analysis.data.class_names)
    short, everything = nested[SHORTLIST], nested[ALL]
    lines = [
        f"{caveat(analysis)}Balanced accuracy under nested cross-validation is {short.estimate} with the shortlist, "
        f"{everything.estimate.value:.1%} with all symptoms, and {chance:.1%} by chance."
    ]
    if max(short.estimate.low, everything.estimate.low) <= chance:
        lines.append(
            "No signal: these symptoms do not predict the class better than chance, beyond noise. Do not rely on the "
            "shortlist."
        )
    elif short.estimate.low <= chance:
        lines.append("The shortlist does not beat chance beyond noise, though all symptoms together do.")
    if (short.accuracies == everything.accuracies).all():
        lines.append("The shortlist and all symptoms scored the same in every fold.")
    else:
        lines.append(f"The difference from all symptoms, {_judged(short.minus(everything))}.")
    if automatic := nested.get(AUTOMATIC):
        lines.append(f"Without your changes the shortlist scores {automatic.estimate}, which is independent.")
    lines.append(
        f"The features of NMFBFS score {nested[SELECTED].estimate.value:.1%}. Logistic regression scores "
        f"{nested[SAVED].estimate.value:.1%} with the shortlist and {nested[BASELINE].estimate.value:.1%} with all "
        "symptoms."
    )
    if alone := nested.get(COVARIATES):
        lines.append(
            f"The covariates alone ({listed(analysis.data.covariates)}) score {alone.estimate.value:.1%}. What the "
            f"shortlist adds to them, {_judged(nested[WITH_COVARIATES].minus(alone))}."
        )
    if analysis.test:
        held_out = validation.held_out[SHORTLIST]
        lines.append(f"On {len(analysis.test.values)} rows kept aside the shortlist scores {held_out}.")
    if SELECTED in validation.paper_tuning:
        lines.append(
            f"The paper's protocol gives {validation.paper_tuning[SELECTED].mean():.1%}. It scores the patients that "
            "the selection and the tuning used, so it is no estimate for new patients."
        )
    return lines


def _judged(gap: Estimate) -> str:
    verdict = "a gain beyond noise" if gap.low > 0 else "a loss beyond noise" if gap.high < 0 else "within noise"
    return f"{100 * gap.value:+z.1f} points ({100 * gap.low:+z.1f} to {100 * gap.high:+z.1f}), is {verdict}"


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
    spared = f", unless the classes differed by Fisher's exact test (p < {SIGNIFICANCE})" * (chosen.preset == "guarded")
    sentences = [SIMULATED] * analysis.data.simulated + [
        f"Symptoms were selected with NMFBFS (Ji et al., 2015) in Histolex {version('napari-histolex')}, "
        f"preset {chosen.preset}, seed {settings.seed}.",
        f"Symptoms that were constant, or under {100 * settings.min_frequency:g}% in every class, were dropped"
        f"{spared}.",
        f"The rest were factorised on {patients} by Kullback-Leibler NMF ({settings.n_runs} restarts{penalties}) at "
        f"rank {chosen.rank_}, {origin}.",
        _grouping_sentence(analysis),
        f"Each group was replaced by {'its mean' if settings.mixing == 'mean' else 'one of its members'}.",
    ]
    if analysis.resamples:
        sentences.append(f"The grouping was repeated on {N_RESAMPLES} bootstrap samples of the patients.")
    sentences += _shortlist_sentences(analysis)
    if analysis.associations is not None:
        sentences.append(
            "Odds ratios, from each patient's first row, have Woolf's intervals and p-values from Fisher's exact test, "
            "adjusted by Benjamini and Hochberg's method."
        )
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


def _shortlist_sentences(analysis: Analysis) -> list[str]:
    settings = analysis.settings
    sentences = [
        "Questions were ordered by forward selection on Pillai's trace. Near ties went to the basis with fewest "
        "questions, and a group gave a second question only where that added significantly."
    ]
    if settings.shortlist_size is None:
        sentences.append(
            f"The shortlist, of {counted(len(analysis.shortlist), 'question')}, was the shortest whose cross-validated "
            "balanced accuracy was within one point of that of every longer list, up to all symptoms."
        )
    by_hand = {"keep": "kept", "drop": "dropped", "veto": "barred from merging"}
    edits = [f"{verb} {listed(settings.choices[key], 50)}" for key, verb in by_hand.items() if key in settings.choices]
    if edits := edits + [f"set its length to {len(analysis.shortlist)}"] * bool(settings.shortlist_size):
        sentences.append(
            f"For the shortlist, the investigators {'; '.join(edits)}. Its accuracy is therefore not an independent "
            "estimate, unless these choices were made before the results were seen."
        )
    return sentences


def _validation_sentences(analysis: Analysis, validation: Validation) -> list[str]:
    rows = len(analysis.working.values)
    fitted = (
        "fitted on the representatives"
        if analysis.selector.preset == "paper" and analysis.selector.per_class
        else "fitted"
    )
    sentences = [
        f"Balanced accuracy was estimated at θ = {validation.theta:g} on {rows:,} rows by {N_FOLDS}-fold "
        f"cross-validation{', done twice' * (validation.n_repeats > 1)}, with each patient's rows kept in one fold.",
        f"Within each training fold, missing values were filled with means, symptoms and the shortlist were selected, "
        f"and a least-squares SVM with a Gaussian kernel was tuned by an inner {N_FOLDS}-fold grid search"
        f"{f' on {MOST_TUNED} random rows' * (rows * (N_FOLDS - 1) / N_FOLDS > MOST_TUNED)} and {fitted}.",
        "Intervals and differences use Nadeau and Bengio's correction for overlapping folds.",
        "Ridge logistic regression was the baseline. On the shortlist it was recalibrated by inner cross-validation, "
        "and gave the probabilities.",
        "Sensitivity, specificity and predictive values are out of fold, with Clopper-Pearson intervals on the "
        "effective number of patients; the AUC has DeLong's variance, clustered by patient.",
    ]
    if COVARIATES in validation.nested:
        sentences.append(
            f"The covariates ({listed(analysis.data.covariates, 50)}) were scored alone and with the shortlist, and "
            "odds ratios were also adjusted for them by logistic regression."
        )
    if validation.rivals:
        sentences.append("ReliefF, mRMR and Elastic Net were validated in the same folds.")
    if analysis.test:
        sentences.append(f"Another {len(analysis.test.values)} rows were kept aside from every step as a test set.")
    return sentences
