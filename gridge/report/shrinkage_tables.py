"""The summary's tables of components, restrictions and the equivalent prior, with their notes."""

from collections.abc import Iterator

import numpy as np

from gridge.estimation.estimate import Estimate
from gridge.report.components import collect_component_columns
from gridge.report.restrictions import assess_restrictions
from gridge.report.table_parts import abridge_rows, format_count
from gridge.report.tables import ReportTable, format_decimals, format_number
from gridge.shrinkage.equivalent_prior import (
    ZERO_CORRELATION_TOLERANCE,
    compute_prior_covariance,
    compute_prior_deviations,
    compute_prior_mean,
)
from gridge.shrinkage.risk import ExplicitCurve

SIGMA_COLUMNS = 6
SIGMA_PANELS = 3


def build_restriction_table(estimate: Estimate, max_rows: int | None) -> ReportTable:
    records, baseline = assess_restrictions(estimate), estimate.baseline_name
    symbol = "F" if estimate.least_squares.use_t else "chi2"

    def format_row(index: int) -> list[str]:
        record = records[index]
        return [
            record.restriction,
            format_count(record.df),
            format_decimals(record.statistic, 2),
            format_decimals(record.pvalue),
            format_number(record.ols_deviation, 4),
            format_number(record.deviation, 4),
            format_decimals(record.moved, 2),
        ]

    tests = [f"{baseline} {symbol}", f"P>{symbol}"]
    heading = ["", "df", *tests, f"{baseline} deviation", "deviation", "moved"]
    body = abridge_rows(len(records), max_rows, format_row)
    return ReportTable("Restrictions that the fit is shrunk toward", heading, body)


def build_component_table(estimate: Estimate, max_rows: int | None) -> ReportTable:
    columns = collect_component_columns(estimate)
    heading = [
        "",
        "eigenvalue",
        f"{estimate.baseline_name} alpha",
        "sigma",
        "theta",
        "regime",
        "factor",
        "kappa",
        "alpha",
        "rel. MSE",
        "prior sd",
    ]

    def row(i: int) -> list[str]:
        cell = {name: values[i] for name, values in columns.items()}
        return [
            str(i + 1),
            *(format_number(cell[name], 4) for name in ("eigenvalue", "alpha_ols", "sigma")),
            format_decimals(cell["theta"], 2),
            str(cell["regime"]),
            format_decimals(cell["shrinkage"], 4),
            format_number(cell["kappa"], 4),
            format_number(cell["alpha"], 4),
            format_decimals(cell["relative_mse"], 2),
            _format_deviation(cell["prior_sd"]),
        ]

    body = abridge_rows(len(columns["theta"]), max_rows, row)
    return ReportTable(f"Canonical components of the {_describe_basis(estimate)}", heading, body)


def _describe_basis(estimate: Estimate) -> str:
    is_standardized = estimate.likelihood.is_standardized
    if estimate.problem.restrictions:
        return "deviations from the restrictions and the other terms"
    if is_standardized and estimate.fit.form.prior.basis is not None:
        return "terms, each whitened and scaled"
    return "standardised regressors" if is_standardized else "regressors"


def _format_deviation(value: float) -> str:
    return "flat" if value == np.inf else format_number(value, 4)


def count_sigma_columns(estimate: Estimate, max_rows: int | None) -> int:
    """How many of Sigma's columns are shown: all, or one panel."""
    count = len(estimate.likelihood.scales)
    return count if max_rows is None or count <= SIGMA_COLUMNS * SIGMA_PANELS else SIGMA_COLUMNS


def build_prior_tables(estimate: Estimate, max_rows: int | None) -> Iterator[ReportTable]:
    fit, width = estimate.fit, count_sigma_columns(estimate, max_rows)
    names = [estimate.encoder.names[j] for j in np.flatnonzero(fit.likelihood.penalized)]
    sigma, deviations = (
        compute_prior_covariance(fit, width, include_free=False),
        compute_prior_deviations(fit),
    )
    means, has_mean = compute_prior_mean(fit), fit.form.prior.mean is not None
    finite = np.nan_to_num(deviations, posinf=0)
    sigma[np.abs(sigma) < ZERO_CORRELATION_TOLERANCE * np.outer(finite, finite[:width])] = 0

    def build_panel(start: int) -> ReportTable:
        shown = range(start, min(start + SIGMA_COLUMNS, width))

        def row(below: int) -> list[str]:
            j = start + below
            entries = [
                format_number(sigma[j, column], 4) if column <= j else "" for column in shown
            ]
            return [
                f"({j + 1}) {names[j]}",
                *[format_number(means[j], 4)] * has_mean,
                _format_deviation(deviations[j]),
                *entries,
            ]

        heading = ["", *["mean"] * has_mean, "prior sd", *(f"({column + 1})" for column in shown)]
        center = "mean" if has_mean else "0"
        free = ", plus the free components" * bool(fit.form.free_direction_count)
        title = f"Equivalent prior: N({center}, Sigma) on the slopes, in the data's units{free}"
        title = "Sigma, continued" if start else title
        return ReportTable(title, heading, abridge_rows(len(names) - start, max_rows, row))

    return map(build_panel, range(0, width, SIGMA_COLUMNS))


def list_protection_notes(estimate: Estimate) -> Iterator[str]:
    fit, form = estimate.fit, estimate.fit.form
    count = form.likelihood.free_rank - bool(form.likelihood.constant.any())
    if not (fit.is_protected and count and form.free_direction_count):
        return
    yield (
        "The directions in which the other columns predict the unpenalised ones are not shrunk "
        "either, so that shrinkage does not confound those coefficients."
        + (
            f" That leaves {len(form.eigenvalues)} of {len(form.likelihood.eigenvalues)} "
            f"components to shrink, so the fit approaches {estimate.baseline_name}. Nuisance "
            "effects belong in absorb."
        )
        * (count > 1 and form.free_direction_count >= len(form.eigenvalues) / 2)
        + (
            " With no residual degrees of freedom that adds much variance. To predict, leave out "
            "unpenalized."
        )
        * (not fit.components.df)
    )


def list_shrinkage_notes(estimate: Estimate) -> Iterator[str]:
    fit, baseline = estimate.fit, estimate.baseline_name
    shrinkage, eigenspace_ids = fit.shrinkage, fit.form.eigenspace_ids
    if estimate.problem.restrictions:
        yield (
            "A deviation is the left side less the right, or the root mean square of several. "
            f"moved is the fraction of {baseline}'s deviation that the fit removes."
        )
    note = f"Each component is its {baseline} alpha times the factor; theta is that alpha/sigma."
    if shrinkage.threshold < np.inf:
        note += (
            " The factor is the explicit root if |theta| reaches the threshold, and gamma if not."
        )
        if isinstance(shrinkage.curve, ExplicitCurve) and shrinkage.curve.gamma.ndim:
            note += " Each gamma is learnt from the data, and meets the root at the threshold."
    if len(set(eigenspace_ids)) < len(eigenspace_ids):
        note += " Components with tied eigenvalues share one theta."
    yield note
    yield (
        f"Relative MSE is the components' mean squared error over {baseline}'s, in the basis of "
        "their table; below 1 is a gain. At the estimated theta it is pessimistic, as that "
        "estimate overstates the true size."
        + " It covers only the directions that the data span."
        * (not fit.likelihood.spans_all_slopes)
    )
    variances = fit.prior_variances
    is_flat = np.isinf(variances).any()
    yield (
        "coef is the posterior mean under the equivalent prior."
        + (
            " That prior is flat along the free components, which Sigma and its prior sd leave "
            "out; prior_precision holds the whole prior."
        )
        * bool(fit.form.free_direction_count and variances.size)
        + " A factor of 1 is a flat prior, with variance inf." * bool(is_flat)
        + " A factor of 0 is a point mass, with kappa inf." * bool((variances == 0).any())
    )
