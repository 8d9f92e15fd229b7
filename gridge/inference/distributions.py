"""Student's distribution, with the normal distribution as df = inf."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from gridge.numerics.arrays import Array
from gridge.validation import check_between

# Stands in for infinite degrees of freedom, in formulas that would multiply 0 by infinity.
MAX_DF = 1e15
SPLINE_NODE_COUNT = 2000


def compute_cdf(t: Array, df: Array | float) -> Array:
    return special.stdtr(df, t)


def interpolate_cdf(lower: float, upper: float, df: Array | float) -> Callable[..., Array]:
    """``compute_cdf`` for one ``df`` and t in a range, to 10 digits and many times faster."""
    from scipy.interpolate import CubicSpline

    nodes = np.linspace(np.arcsinh(lower), np.arcsinh(upper), SPLINE_NODE_COUNT)
    spline = CubicSpline(nodes, np.log(compute_cdf(np.sinh(nodes), df) + np.finfo(float).tiny))
    return lambda t, _: np.exp(spline(np.arcsinh(t)))


def compute_density(t: Array, df: Array | float) -> Array:
    half_df = np.minimum(df, MAX_DF) / 2
    peak = special.poch(half_df, 0.5) / np.sqrt(2 * np.pi * half_df)
    return peak * np.exp(np.log1p(t * t / (2 * half_df)) * -(half_df + 0.5))


def compute_quantile(probability: float, df: Array | float) -> Any:
    return special.stdtrit(df, probability)


def compute_critical_value(alpha: float, df: Array | float) -> Any:
    """The half-width of a two-sided interval, in standard errors."""
    check_between("alpha", alpha, 0, 1)
    return -compute_quantile(alpha / 2, df)


def compute_t_statistics(differences: Array, standard_errors: Array) -> Array:
    # A point-mass prior puts the posterior at exactly the null value, with no variance.
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(differences == 0, 0 * standard_errors, differences / standard_errors)


def compute_symmetric_intervals(
    centers: Array, standard_errors: Array, alpha: float, df: Array | float
) -> Array:
    """m x 2 limits."""
    half_widths = standard_errors * compute_critical_value(alpha, df)
    return np.stack([centers - half_widths, centers + half_widths], axis=1)
