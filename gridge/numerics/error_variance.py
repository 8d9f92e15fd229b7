"""The error variance sigma^2, and how well it is known."""

from dataclasses import dataclass

import numpy as np

from gridge.exceptions import GRidgeError
from gridge.numerics.likelihood import QuadraticLikelihood


@dataclass(frozen=True)
class ErrorVariance:
    scale: float  # for weights of mean 1
    df: float  # inf if the scale is known; 0 if it is only a starting value


def estimate_error_variance(
    likelihood: QuadraticLikelihood, known_scale: float | None = None
) -> ErrorVariance:
    """``known_scale`` is the variance of a row of weight 1."""
    if known_scale is not None:
        return ErrorVariance(known_scale / likelihood.mean_weight, np.inf)
    if df := likelihood.df_resid:
        return ErrorVariance(max(likelihood.residual_ss / df, likelihood.min_scale), df)
    if not likelihood.eigenvalues.size:
        raise GRidgeError(
            f"The unpenalised terms alone fit all {likelihood.nobs} rows exactly. "
            "Use more rows, or fewer unpenalised terms or absorbed effects."
        )
    return ErrorVariance(likelihood.total_ss / likelihood.nobs, 0)
