"""Rules without a threshold."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from gridge.numerics.arrays import Array
from gridge.shrinkage.rules.base import Rule

# Laplace's factor is even and smooth, so this close to 0 it has reached its limit.
MIN_LAPLACE_THETA = 1e-5
# From here theta is reduced by c to the last digit, and the two logarithms would overflow.
MAX_LAPLACE_THETA = 50.0


@dataclass(frozen=True)
class HoerlKennard(Rule):
    """Hoerl and Kennard's first step, kappa_i = sigma^2/alpha_hat_i^2."""

    def factor(self, theta: Array) -> Array:
        """theta^2/(1 + theta^2)."""
        return np.square(theta) / (1 + np.square(theta))


@dataclass(frozen=True)
class Laplace(Rule):
    """The posterior mean under Magnus's neutral Laplace prior, as in WALS.

    Neutral means that abs(theta) is as likely to be below 1 as above it.
    """

    def factor(self, theta: Array) -> Array:
        """The posterior mean of theta, over its least-squares estimate."""
        c = np.log(2)
        x = np.maximum(np.abs(theta), MIN_LAPLACE_THETA)
        clipped = np.minimum(x, MAX_LAPLACE_THETA)
        log_odds = 2 * c * clipped + log_ndtr(-clipped - c) - log_ndtr(clipped - c)
        return 1 + c * np.tanh(log_odds / 2) / x
