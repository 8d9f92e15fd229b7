"""The summary of a shrunk fit: its header, and the order of its tables and notes."""

from collections.abc import Iterable

import numpy as np

from gridge.estimation.effects import compute_within_rsquared
from gridge.estimation.estimate import Estimate
from gridge.report.coefficient_table import build_coefficient_table, list_inference_notes
from gridge.report.covariance_notes import list_covariance_notes
from gridge.report.design_notes import list_design_notes
from gridge.report.shrinkage_tables import (
    build_component_table,
    build_prior_tables,
    build_restriction_table,
    count_sigma_columns,
    list_protection_notes,
    list_shrinkage_notes,
)
from gridge.report.table_parts import (
    Rows,
    assemble_report,
    build_header_table,
    check_max_rows,
    list_sample_rows,
)
from gridge.report.tables import Report, ReportTable, format_decimals, format_number


def build_summary(
    estimate: Estimate,
    title: str | None,
    alpha: float,
    max_rows: int | None,
    slim: bool = False,
    *,
    model_rows: Rows | None = None,
    fit_rows: Rows | None = None,
    model_notes: Iterable[str] = (),
) -> Report:
    """``slim`` omits the components and the prior.

    A model other than the linear one adds ``model_rows`` to the header's left column, and puts
    ``fit_rows`` in place of R-squared and the error's standard deviation.
    """
    check_max_rows(max_rows)
    likelihood, shrinkage = estimate.likelihood, estimate.fit.shrinkage
    fit_rows = _list_linear_fit_rows(estimate) if fit_rows is None else fit_rows
    tables = [
        _build_header(estimate, title, model_rows or [], fit_rows, slim),
        build_coefficient_table(estimate, alpha, max_rows),
    ]
    notes = [
        *list_inference_notes(estimate),
        *model_notes,
        *list_covariance_notes(estimate),
        *list_design_notes(estimate),
        *list_protection_notes(estimate),
    ]
    if shrinkage.k is not None and likelihood.eigenvalues.size:
        notes.append(
            f"k = {shrinkage.k:.6g}, {shrinkage.k_origin}. Standard errors treat it as fixed."
        )
    if estimate.problem.restrictions:
        tables.append(build_restriction_table(estimate, max_rows))
    is_abridged = max_rows is not None and len(likelihood.penalized) > max_rows
    if likelihood.eigenvalues.size and not slim:
        tables.append(build_component_table(estimate, max_rows))
        if estimate.fit.form.eigenvalues.size:
            tables += build_prior_tables(estimate, max_rows)
            is_abridged |= count_sigma_columns(estimate, max_rows) < len(likelihood.scales)
        notes += list_shrinkage_notes(estimate)
    if is_abridged:
        notes.append(
            "Long tables are abridged. The rest is in params, conf_int(), compare_ols(), "
            "components and prior_cov, or in summary(max_rows=None)."
        )
    return assemble_report(tables, notes)


def _list_linear_fit_rows(estimate: Estimate) -> Rows:
    fit, likelihood = estimate.fit, estimate.likelihood
    uncentred = "" if likelihood.has_constant else " (uncentred)"
    ols_rsquared = 1 - likelihood.residual_ss / likelihood.total_ss
    rows = [
        [f"R-squared{uncentred}", format_decimals(fit.rsquared, 4)],
        [f"R-squared of OLS{uncentred}", format_decimals(ols_rsquared, 4)],
    ]
    if likelihood.absorbed_rank:
        rows.append(["R-squared within", format_decimals(compute_within_rsquared(fit), 4)])
    return [*rows, ["Error std. deviation", format_number(np.sqrt(estimate.scale))]]


def _build_header(
    estimate: Estimate, title: str | None, model_rows: Rows, fit_rows: Rows, slim: bool
) -> ReportTable:
    fit, likelihood = estimate.fit, estimate.likelihood
    k, threshold = fit.shrinkage.k, fit.shrinkage.threshold
    setting = ["Threshold", "none" if threshold == np.inf else format_decimals(threshold)]
    left = [
        ["Dep. variable", estimate.encoder.response],
        *model_rows,
        ["Rule", fit.shrinkage.name],
        setting if k is None else ["Penalty k", format_number(k)],
        ["Inference", estimate.inference],
        *list_sample_rows(estimate),
    ]
    condition = format_number(likelihood.condition_number, 4)
    right = [
        *fit_rows,
        [
            f"Effective parameters ({estimate.baseline_name}: {likelihood.rank})",
            format_decimals(fit.df_effective, 2),
        ],
        ["Condition number", condition if likelihood.spans_all_slopes else "singular"],
    ]
    if not slim:
        estimated, weighted, worst = fit.compute_total_risks()
        right += [
            ["Relative MSE, at fitted prior", format_decimals(weighted)],
            ["Relative MSE, at estimated theta", format_decimals(estimated)],
            [
                "Relative MSE, worst case",
                "unbounded" if worst == np.inf else format_decimals(worst),
            ],
        ]
    return build_header_table(title or "Generalized Ridge Regression Results", left, right)
