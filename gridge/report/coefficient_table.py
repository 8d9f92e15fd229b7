"""The summary's table of coefficients, and its notes on inference."""

from collections.abc import Iterator

from gridge.estimation.estimate import Estimate
from gridge.report.table_parts import abridge_rows
from gridge.report.tables import ReportTable, format_decimals, format_number

TITLES = {
    "adaptive": "Coefficients",
    "exact": "Coefficients, with the tests and intervals of {}",
    "posterior": "Coefficients, with credible intervals",
}


def list_limit_headings(alpha: float) -> list[str]:
    return [f"[{alpha / 2:.4g}", f"{1 - alpha / 2:.4g}]"]


def build_coefficient_table(
    estimate: Estimate, alpha: float, max_rows: int | None, has_baseline: bool = True
) -> ReportTable:
    """statsmodels' columns, then the unshrunk estimate and its standard error."""
    method, names, baseline = estimate.coefficients, estimate.encoder.names, estimate.baseline_name
    statistics, pvalues = method.compute_statistics(), method.compute_pvalues()
    trailing = list(method.compute_intervals(alpha).T)
    symbol = "t" if estimate.least_squares.use_t else "z"
    error_name = "post. sd" if estimate.inference == "posterior" else "std err"
    heading = ["", "coef", error_name, symbol, f"P>|{symbol}|", *list_limit_headings(alpha)]
    if has_baseline:
        heading += [f"{baseline} coef", f"{baseline} se"]
        trailing += [estimate.baseline.ols_estimates, estimate.baseline.ols_standard_errors]

    def format_row(index: int) -> list[str]:
        return [
            str(names[index]),
            format_number(method.estimates[index]),
            format_number(method.standard_errors[index]),
            format_decimals(statistics[index], 2),
            format_decimals(pvalues[index]),
            *(format_number(column[index]) for column in trailing),
        ]

    title = TITLES[estimate.inference].format(baseline)
    return ReportTable(title, heading, abridge_rows(len(names), max_rows, format_row))


def list_inference_notes(estimate: Estimate) -> Iterator[str]:
    fit, baseline = estimate.fit, estimate.baseline_name
    if estimate.inference == "posterior":
        yield (
            "post. sd, the tail areas and the credible intervals come from the posterior under the "
            "equivalent prior. They cover on average over that prior, not for every truth."
        )
        if not fit.shrinkage.shrinkage_factors.all():
            yield "Where the prior is a point mass, so is the posterior; it shows no doubt."
    elif fit.is_least_squares:
        yield f"Nothing is shrunk, so the estimates and the inference are those of {baseline}."
    elif estimate.inference == "exact":
        yield f"std err includes the bias. The test statistic is {baseline} coef/{baseline} se."
    else:
        yield (
            "std err includes the bias that the learnt prior expects. That prior also splits each "
            "test's level between the tails, which keeps the level for any true coefficients"
            + ("." if estimate.is_linear else " in large samples.")
        )
