"""What the summary of an instrumental-variables fit says."""

from collections.abc import Iterator

import numpy as np

from gridge.estimation.iv.estimate import IVEstimate
from gridge.exceptions import format_names
from gridge.report.coefficient_table import build_coefficient_table
from gridge.report.covariance_notes import list_untestable_notes
from gridge.report.design_notes import list_identification_notes, list_row_notes
from gridge.report.iv_frames import (
    compare_estimators,
    compute_first_stage_diagnostics,
    get_endogenous_index,
)
from gridge.report.shrinkage_tables import build_component_table
from gridge.report.table_parts import (
    assemble_report,
    build_header_table,
    check_max_rows,
    format_count,
    list_sample_rows,
)
from gridge.report.tables import Report, ReportTable, format_decimals, format_number


def build_iv_summary(
    estimate: IVEstimate, title: str | None, alpha: float, max_rows: int | None, slim: bool
) -> Report:
    check_max_rows(max_rows)
    inference = [
        _build_coefficient_table(estimate, alpha, max_rows),
        _build_robust_set_table(estimate, alpha),
    ]
    tables = [
        _build_header(estimate, title),
        *(reversed(inference) if estimate.is_weak else inference),
        _build_comparison_table(estimate),
        _build_first_stage_table(estimate),
    ]
    for name, stage in zip(get_endogenous_index(estimate), estimate.first_stages, strict=True):
        if not slim:
            tables.append(build_component_table(stage, max_rows))
            tables[-1].title = f"First stage of {name}: canonical components of the instruments"
    notes = [
        *_list_notes(estimate),
        *list_row_notes(estimate),
        *list_identification_notes(estimate),
    ]
    counts = len(estimate.index), 0 if slim else len(estimate.first_stages[0].likelihood.alpha)
    if max_rows and max(counts) > max_rows:
        notes.append(
            "Long tables are abridged. The rest is in params, conf_int() and first_stage, or in "
            "summary(max_rows=None)."
        )
    return assemble_report(tables, notes)


def _build_header(estimate: IVEstimate, title: str | None) -> ReportTable:
    likelihood, stage = estimate.likelihood, estimate.first_stages[0]
    uncentred = "" if likelihood.has_constant else " (uncentred)"
    left = [
        ["Dep. variable", estimate.encoder.response],
        ["Estimator", f"regularised {estimate.method.upper()}"],
        ["First-stage rule", stage.fit.shrinkage.name],
        *list_sample_rows(estimate),
    ]
    right = [
        [f"R-squared{uncentred}", format_decimals(estimate.fit.rsquared, 4)],
        ["Error std. deviation", format_number(np.sqrt(estimate.scale))],
        ["Endogenous regressors", format_count(len(estimate.first_stages))],
        ["Instruments", format_count(len(estimate.problem.instrument_names))],
        ["First-stage strength", format_decimals(estimate.anderson_rubin.strength, 2)],
        ["Strength needed", format_decimals(estimate.anderson_rubin.strength_threshold, 2)],
        ["Identification", "weak" if estimate.is_weak else "strong"],
    ]
    return build_header_table(title or "Generalized Ridge IV Results", left, right)


def _build_coefficient_table(
    estimate: IVEstimate, alpha: float, max_rows: int | None
) -> ReportTable:
    table = build_coefficient_table(estimate, alpha, max_rows, has_baseline=False)
    table.title = "Coefficients, with Wald tests and intervals"
    table.title += " that are unreliable here" * estimate.is_weak
    return table


def _build_robust_set_table(estimate: IVEstimate, alpha: float) -> ReportTable:
    body = []
    sets = estimate.compute_robust_sets(alpha)
    for name, intervals in zip(get_endogenous_index(estimate), sets, strict=True):
        shape = "bounded" if np.isfinite(intervals).all() else "unbounded"
        body += [
            [str(name), "or" if index else shape, *map(format_number, limits)]
            for index, limits in enumerate(intervals)
        ] or [[str(name), "empty: the instruments conflict", "", ""]]
    title = f"Anderson-Rubin {100 * (1 - alpha):.4g}% confidence set, valid with weak instruments"
    return ReportTable(title, ["", "set", "from", "to"], body)


def _build_comparison_table(estimate: IVEstimate) -> ReportTable:
    comparison, body = compare_estimators(estimate), []
    errors = comparison.bse.to_numpy()
    params = comparison.params.to_numpy()[-len(errors) :]
    for name, values, deviations in zip(comparison.bse.index, params, errors, strict=True):
        body.append([str(name), *map(format_number, values)])
        body.append(["  std err", *map(format_number, deviations)])
    return ReportTable("Beside other estimators", ["", *comparison.params.columns], body)


def _build_first_stage_table(estimate: IVEstimate) -> ReportTable:
    body = [
        [str(name), format_decimals(share, 4), format_decimals(f, 2), format_decimals(count, 2)]
        for name, share, f, count in compute_first_stage_diagnostics(estimate).itertuples()
    ]
    heading = ["", "partial R-squared of OLS", "classical F", "effective instruments"]
    return ReportTable("First stage", heading, body)


def _list_notes(estimate: IVEstimate) -> Iterator[str]:
    problem, likelihood = estimate.problem, estimate.first_stages[0].likelihood
    if estimate.is_weak:
        yield (
            "Identification is weak: the first-stage strength is below what the Wald tests need. "
            "Report the Anderson-Rubin set. If it is unbounded, so is what the data allow."
        )
    yield (
        f"Instrumented: {format_names(get_endogenous_index(estimate))}. "
        f"Instruments: {format_names(problem.instrument_names)}."
    )
    unit = "cluster" if estimate.cov_type == "cluster" else "row"
    robust = estimate.least_squares.robust
    yield (
        f"Only the first stage is shrunk, and it leaves out each {unit}'s own term. The covariance "
        f"is {robust and robust.description}, and allows for many instruments. The other "
        "estimators' errors do not, and neither does the classical F."
    )
    if estimate.least_squares.use_t:
        yield (
            f"The Wald tests have {estimate.least_squares.df:,.1f} degrees of freedom, which allow "
            "for the noise in the first stage's strength."
        )
    contrasts = estimate.coefficients.ols_contrasts
    yield from list_untestable_notes(estimate.least_squares, contrasts, estimate.index)
    if problem.endogenous_count > 1:
        yield (
            "Each Anderson-Rubin set is a projection of the joint set, and so conservative. The "
            "strength is that of the worst-predicted combination of the endogenous regressors."
        )
    if not likelihood.df_resid:
        yield "The unshrunk first stage fits every row, so 2SLS equals OLS and LIML does not exist."
    if not likelihood.is_varying.all():
        unused = [
            problem.instrument_names[index] for index in np.flatnonzero(~likelihood.is_varying)
        ]
        yield (
            "Instruments that the exogenous regressors or absorbed effects explain, and so are not "
            f"used: {format_names(unused)}."
        )
