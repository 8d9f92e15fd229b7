"""De Boer and Hafner's explicit estimator."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.minimization import find_global_minimum
from gridge.shrinkage.risk import Curve, ExplicitCurve
from gridge.shrinkage.rules.base import Rule

MAX_FINITE_TAU = 200.0
# Weighted risks that agree this closely differ only by the error of the quadrature.
RISK_TOLERANCE = 1e-9


def check_tau(tau: Any) -> None:
    if not (isinstance(tau, Real) and float(tau) >= 2):
        raise GRidgeError(
            f"tau must be a number of at least 2, not {tau!r}: "
            "the explicit root exists only for abs(theta) >= 2."
        )


@dataclass(frozen=True)
class Explicit(Rule):
    """Eqs. 7 and 16: ``gamma`` if abs(theta) < ``tau``, else (1 + sqrt(1 - 4/theta^2))/2.

    Parameters
    ----------
    tau : float
        The threshold, at least 2. With ``inf`` the factor is always ``gamma``.
    gamma : float
        The factor below the threshold, from 0 (drop the component) to 1 (keep it whole).
    """

    tau: float = 2
    gamma: float = 0.5

    def __post_init__(self) -> None:
        check_tau(self.tau)
        if not (isinstance(self.gamma, Real) and 0 <= self.gamma <= 1):
            raise GRidgeError(f"gamma must be a number from 0 to 1, not {self.gamma!r}.")

    def factor(self, theta: Array) -> Array:
        """The factor of eq. 16 at each theta."""
        return self._curve.compute_shrinkage_factors(theta)

    @classmethod
    def best(cls, prior: Any) -> Explicit:
        """The (tau, gamma) with the least ``weighted_risk(prior)``.

        For a normal prior that is the Bayes rule, gamma = v^2/(1 + v^2) with no threshold.
        """

        def optimize_gamma(tau: float) -> tuple[float, float]:
            # The risk is quadratic in gamma, so three values fix it.
            zero, half, one = (cls(tau, gamma).weighted_risk(prior) for gamma in (0, 0.5, 1))
            curvature = 2 * (zero + one) - 4 * half
            gradient = one - zero - curvature
            gamma = float(np.clip(-gradient / (2 * curvature), 0, 1)) if curvature > 0 else 1.0
            return zero + gradient * gamma + curvature * gamma**2, gamma

        tau = find_global_minimum(
            lambda taus: np.array([optimize_gamma(max(tau, 2))[0] for tau in taus]),
            2.0,
            MAX_FINITE_TAU,
            step=0.2,
        )
        if optimize_gamma(np.inf)[0] <= optimize_gamma(tau)[0] + RISK_TOLERANCE:
            tau = np.inf
        return cls(tau, optimize_gamma(tau)[1])

    @property
    def _curve(self) -> Curve:
        return ExplicitCurve(float(self.tau), np.array(self.gamma, float))
