"""The summary's notes on rows, absorbed effects and identification."""

from collections.abc import Iterator

import numpy as np

from gridge.estimation.estimate import Estimate
from gridge.exceptions import format_names
from gridge.priors.restrictions import flag_restricted_columns


def list_design_notes(estimate: Estimate) -> Iterator[str]:
    yield from list_row_notes(estimate)
    yield from _list_penalty_notes(estimate)
    yield from list_identification_notes(estimate)


def list_row_notes(estimate: Estimate) -> Iterator[str]:
    likelihood, dropped = estimate.likelihood, estimate.design.dropped
    reasons = [f"{dropped.missing:,} with missing values"] * bool(dropped.missing)
    reasons += [f"{dropped.zero_weight:,} with zero weight"] * bool(dropped.zero_weight)
    if dropped.separated:
        reasons.append(f"{dropped.separated:,} that the absorbed effects predict perfectly")
    if reasons:
        yield f"Rows dropped: {' and '.join(reasons)}."
    if likelihood.repeated_row_count:
        yield (
            f"Rows that repeat others: {likelihood.repeated_row_count:,}. The model would fit any "
            "response in the distinct rows, so the repeats add no residual degrees of freedom."
        )
    if estimate.design.is_weighted:
        unit = "; the error std. deviation is that of a row of weight 1" * estimate.is_linear
        yield f"Rows are weighted{unit}."
    if estimate.design.absorbed_level_counts:
        sets = ", ".join(
            f"{name} ({count:,} levels)"
            for name, count in estimate.design.absorbed_level_counts.items()
        )
        rsquared = " and count in R-squared" * estimate.is_linear
        yield f"Absorbed: {sets}. They use {likelihood.absorbed_rank:,} df{rsquared}."


def _list_penalty_notes(estimate: Estimate) -> Iterator[str]:
    likelihood = estimate.likelihood
    free = estimate.index[~likelihood.penalized]
    if len(free) > int(likelihood.constant.any()):
        spanned = (
            " Columns that add up to a constant stand in for it; to shrink them, add a constant."
        )
        yield f"Not penalised: {format_names(free)}." + spanned * int(
            np.count_nonzero(likelihood.constant) > 1
        )


def list_identification_notes(estimate: Estimate) -> Iterator[str]:
    likelihood, names = estimate.likelihood, estimate.index
    if not likelihood.has_constant:
        yield "The model has no free constant, so the estimates depend on each column's origin."

    empty = np.zeros(len(names), bool)
    empty[likelihood.penalized] = ~likelihood.is_varying
    is_restricted = flag_restricted_columns(estimate.problem.restrictions, len(names))
    for flags, outcome in (~is_restricted, "to zero"), (is_restricted, "by shrink_toward"):
        if (empty & flags).any():
            yield (
                "Constant, or explained by the unpenalised terms and absorbed effects, and so set "
                f"{outcome}: {format_names(names[empty & flags])}."
            )
    products = getattr(getattr(estimate.encoder, "coding", None), "products", ())
    omitted = [p.term for p in products if not p.names and not estimate.encoder.terms[p.term]]
    if omitted:
        yield (
            "Omitted, as a categorical variable has only one level in the rows used: "
            f"{format_names(dict.fromkeys(omitted))}."
        )
    dependent = ~estimate.likelihood.coefficient_contrasts.is_identified & ~empty
    if dependent.any():
        consequence = (
            "have no test" if estimate.inference != "posterior" else "rest partly on the prior"
        )
        yield (
            f"The data cannot identify the coefficients of {format_names(names[dependent])}, whose "
            f"columns depend on each other or on those set to zero or absorbed. They {consequence}."
        )
