"""The working model's error variance: the family's own 1, or Pearson's estimate."""

from typing import Any

import numpy as np
from scipy.special import chdtrc

from gridge.estimation.glm.outcomes import Outcomes
from gridge.numerics.error_variance import ErrorVariance, estimate_error_variance
from gridge.numerics.likelihood import QuadraticLikelihood

# Counts that follow their family should keep its variance, so the test's level is strict.
OVERDISPERSION_TEST_LEVEL = 1e-3


def is_overdispersed(
    outcomes: Outcomes, likelihood: QuadraticLikelihood, scale: float = 1.0
) -> bool:
    """By Pearson's test. A binary outcome's mean fixes its variance."""
    if outcomes.are_binary or not likelihood.df_resid:
        return False
    return bool(
        chdtrc(likelihood.df_resid, likelihood.residual_ss / scale) < OVERDISPERSION_TEST_LEVEL
    )


def estimate_dispersion(
    outcomes: Outcomes, likelihood: QuadraticLikelihood, scale: Any
) -> ErrorVariance:
    """``scale`` is a number, "X2" for Pearson's estimate, or None to choose by the outcomes."""
    if scale is None:
        scale = "X2" if not outcomes.are_counts or is_overdispersed(outcomes, likelihood) else 1.0
    if scale == "X2":
        return estimate_error_variance(likelihood)
    return ErrorVariance(float(scale), np.inf)
