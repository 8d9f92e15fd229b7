"""The summary's notes on the covariance and the error variance."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gridge.estimation.estimate import Estimate
from gridge.exceptions import format_names
from gridge.inference.least_squares import LeastSquaresInference
from gridge.numerics.likelihood import Contrasts


def format_missing_test(names: Iterable[object], reason: str) -> str:
    return f"No test for {format_names(names)}: {reason}."


def list_untestable_notes(
    least_squares: LeastSquaresInference, contrasts: Contrasts, names: Any
) -> Iterator[str]:
    """Why the robust covariance offers no test for some of ``contrasts``, which have ``names``."""
    for flags, reason in least_squares.explain_untestable(contrasts):
        yield format_missing_test(names[flags], reason)


def list_covariance_notes(estimate: Estimate) -> Iterator[str]:
    fit, least_squares = estimate.fit, estimate.least_squares
    if robust := least_squares.robust:
        note = f"The covariance is {robust.description}.{_describe_df(estimate)}"
        if not np.allclose(fit.components.noise_variances / fit.components.scale, 1):
            note += " It also sets sigma and theta, and any factor that depends on theta."
        yield note
        yield from list_untestable_notes(
            least_squares, estimate.coefficients.ols_contrasts, estimate.index
        )
    if not estimate.is_linear:
        return
    if fit.components.df == np.inf:
        yield "The error variance was given, not estimated."
    elif fit.components.df == 0:
        yield "With no residuals, the error variance comes from the marginal likelihood."
    elif fit.likelihood.residual_ss <= fit.likelihood.rounding_errors[-1] ** 2:
        yield "The fit is perfect, so standard errors and tests reflect only rounding error."


def _describe_df(estimate: Estimate) -> str:
    coefficients = estimate.coefficients
    if not estimate.least_squares.use_t or np.isnan(coefficients.ols_standard_errors).all():
        return ""
    df = np.where(np.isnan(coefficients.ols_standard_errors), np.nan, coefficients.df)
    limits = dict.fromkeys(f"{round(limit, 1):,.12g}" for limit in (np.nanmin(df), np.nanmax(df)))
    return f" The t tests have {' to '.join(limits)} df."
