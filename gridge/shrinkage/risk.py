"""The sampling behaviour of one shrunk component (eqs. 8 to 17).

In units of sigma_i, least squares gives t = theta + z with z standard normal, and a rule
estimates theta by t times its factor. The *error* is that estimate minus theta.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.quadrature import integrate_adaptively, integrate_smooth

# The normal density is below 1e-17 this many standard deviations out.
MAX_Z = 9.0
# Beyond this theta, a factor is too close to its limit for doubles to show the difference.
MAX_THETA = 1e6
# From this threshold, the root's singularity at 2 is too far away to affect a fixed rule.
MIN_SMOOTH_THRESHOLD = 3.0
# Squares of thetas up to this size are finite.
MAX_LINEAR_THETA = 1e100
# The least probability p for which 1 - p is below 1 in float64.
MIN_PROBABILITY = 1e-16
# Keeps the vertex of a parabola through collinear points finite.
MIN_CURVATURE = 1e-12


class Moments(NamedTuple):
    bias: Array
    risk: Array  # r(theta), the mean squared error relative to least squares'
    slope: Array  # the derivative of the estimate's mean with respect to theta

    @property
    def variance(self) -> Array:
        return np.maximum(self.risk - self.bias**2, self.slope**2)


def compute_normal_density(z: Array) -> Array:
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


def compute_root_factors(theta: Array | float) -> Array:
    """The explicit root of eq. 7, as a factor; it exists for abs(theta) >= 2."""
    return (1 + np.sqrt(1 - (2 / np.maximum(np.abs(theta), 2)) ** 2)) / 2


class Curve(ABC):
    """A factor as a function of theta."""

    @abstractmethod
    def compute_shrinkage_factors(self, theta: Array) -> Array: ...

    @abstractmethod
    def compute_moments(self, theta: Array) -> Moments:
        """At each theta >= 0."""

    @abstractmethod
    def compute_normal_risk(self, v: Array) -> Array:
        """Eq. 17 for theta ~ N(0, v^2).

        Given t, theta is normal with mean g t and variance g = v^2/(1 + v^2). So the weighted
        risk is g plus the mean square of (factor - g) t, a single integral.
        """

    @abstractmethod
    def compute_worst_risk(self) -> Array: ...

    def compute_weighted_risk(self, prior: Any) -> Array:
        """Eq. 17 for a normal prior's standard deviation or a frozen scipy distribution."""
        if not hasattr(prior, "ppf"):
            if not (isinstance(prior, Real) and 0 <= float(prior) < np.inf):
                raise GRidgeError(
                    "prior must be a standard deviation of 0 or more, or a frozen scipy "
                    f"distribution such as scipy.stats.uniform(0, 10), not {prior!r}."
                )
            return self.compute_normal_risk(np.array(prior, float))

        def compute_risk_at_quantile(u: Array, _: Array) -> Array:
            theta = np.abs(prior.ppf(np.clip(u, MIN_PROBABILITY, 1 - MIN_PROBABILITY)))
            return self.compute_moments(theta).risk[None]

        # Cutting near zero keeps a diffuse prior from stepping over the risk's maximum.
        cuts = np.unique(np.r_[0.0, prior.cdf([-30, -10, 0, 10, 30]), 1.0])
        return integrate_adaptively(compute_risk_at_quantile, cuts[:-1], cuts[1:]).sum()

    def _maximize_risk(self, grid: Array) -> Array:
        """The maximum over a grid, refined by a parabola through the best three points."""
        risks = self.compute_moments(grid[:, None]).risk
        indices = np.clip(risks.argmax(axis=0), 1, len(grid) - 2) + np.arange(-1, 2)[:, None]
        x, y = grid[indices], np.take_along_axis(risks, indices, axis=0)
        slopes = np.diff(y, axis=0) / np.diff(x, axis=0)
        curvature = np.minimum((slopes[1] - slopes[0]) / (x[2] - x[0]), -MIN_CURVATURE)
        vertex = np.clip((x[0] + x[1] - slopes[0] / curvature) / 2, x[0], x[2])
        return np.maximum(risks.max(axis=0), self.compute_moments(vertex).risk)


def _integrate_moments(
    error: Callable[[Array, Array], Array], theta: Array, lower: Array, is_smooth: bool = False
) -> Array:
    """The integrals of error(t, z), its square and z times it, over z above ``lower``."""
    flat = theta.ravel()

    def integrand(z: Array, integral_index: Array) -> Array:
        errors = error(flat[integral_index] + z, z)
        weighted = errors * compute_normal_density(z)
        return np.array([weighted, errors * weighted, z * weighted])

    integrate = integrate_smooth if is_smooth else integrate_adaptively
    return integrate(integrand, lower.ravel(), np.full(flat.size, MAX_Z)).reshape(3, *theta.shape)


@dataclass(frozen=True)
class GeneralCurve(Curve):
    """Any even factor, integrated numerically."""

    function: Callable[[Array], Array]

    def compute_shrinkage_factors(self, theta: Array) -> Array:
        size = np.clip(np.abs(theta), 1 / MAX_THETA**2, MAX_THETA**4)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            shrinkage_factors = np.broadcast_to(np.asarray(self.function(size), float), size.shape)
        invalid = ~((shrinkage_factors >= 0) & (shrinkage_factors <= 1))
        if invalid.any():
            raise GRidgeError(
                f"A rule's factor must lie between 0 and 1, but at theta = {size[invalid][0]:.4g} "
                f"it is {shrinkage_factors[invalid][0]:.4g}. Clip it with numpy.clip."
            )
        return shrinkage_factors

    def compute_moments(self, theta: Array) -> Moments:
        theta = np.minimum(theta, MAX_THETA)
        return Moments(
            *_integrate_moments(
                lambda t, z: z + t * (self.compute_shrinkage_factors(t) - 1),
                theta,
                np.full(theta.shape, -MAX_Z),
            )
        )

    def compute_normal_risk(self, v: Array) -> Array:
        marginal_sd = np.sqrt(1 + np.minimum(v, MAX_THETA).ravel() ** 2)
        bayes = 1 - marginal_sd**-2

        def integrand(u: Array, integral_index: Array) -> Array:
            t, sd = np.sinh(u), marginal_sd[integral_index]
            gap = (self.compute_shrinkage_factors(t) - bayes[integral_index]) * t
            return (2 * gap**2 * compute_normal_density(t / sd) / sd * np.cosh(u))[None]

        excess = integrate_adaptively(
            integrand, np.zeros(len(marginal_sd)), np.arcsinh(MAX_Z * marginal_sd)
        )[0]
        return (bayes + excess).reshape(v.shape)

    def compute_worst_risk(self) -> Array:
        near_limit, at_limit = self.compute_moments(np.array([MAX_THETA / 10, MAX_THETA])).risk
        if at_limit > 1.1 * near_limit:
            return np.array([np.inf])
        return self._maximize_risk(np.r_[np.arange(0, 12, 0.1), np.geomspace(12, MAX_THETA, 100)])


@dataclass(frozen=True)
class ExplicitCurve(Curve):
    """Eq. 16: gamma below tau and the root above. gamma may hold one value per component.

    With an infinite tau this is a linear rule, such as ordinary ridge.
    """

    tau: float
    gamma: Array

    def compute_shrinkage_factors(self, theta: Array) -> Array:
        return np.where(np.abs(theta) < self.tau, self.gamma, compute_root_factors(theta))

    def compute_moments(self, theta: Array) -> Moments:
        theta, gamma = np.minimum(theta, MAX_LINEAR_THETA), self.gamma
        # I_1: the error is theta (gamma - 1) + gamma z, for z from -tau - theta to tau - theta.
        a, b, c = _integrate_truncated_normal(-self.tau - theta, self.tau - theta)
        offset = theta * (gamma - 1)
        inner = (
            offset * a + gamma * b,
            offset**2 * a + 2 * offset * gamma * b + gamma**2 * c,
            offset * b + gamma * c,
        )
        if self.tau == np.inf:
            return Moments(*inner)
        # I_2: the root is t - 1/root. The tail t < -tau mirrors the tail t > tau of -theta.
        signed = np.array([theta, -theta])
        tails = _integrate_moments(
            lambda t, z: z - 1 / (np.maximum(t, 2) * compute_root_factors(t)),
            signed,
            np.clip(self.tau - signed, -MAX_Z, MAX_Z),
            is_smooth=self.tau >= MIN_SMOOTH_THRESHOLD,
        )
        return Moments(
            inner[0] + tails[0, 0] - tails[0, 1],
            inner[1] + tails[1, 0] + tails[1, 1],
            inner[2] + tails[2, 0] + tails[2, 1],
        )

    def compute_normal_risk(self, v: Array) -> Array:
        marginal_sd = np.sqrt(1 + np.minimum(v, MAX_LINEAR_THETA) ** 2)
        bayes = 1 - marginal_sd**-2
        inner = _integrate_truncated_normal(-self.tau / marginal_sd, self.tau / marginal_sd)[2]
        risk = bayes + ((self.gamma - bayes) * marginal_sd) ** 2 * inner
        if self.tau == np.inf:
            return risk
        flat = marginal_sd.ravel()

        def integrand(u: Array, integral_index: Array) -> Array:
            # With t = 2 cosh(u) the root is exp(u), which has no singularity at t = 2.
            t, sd = 2 * np.cosh(u), flat[integral_index]
            gap = t / sd**2 - np.exp(-u)
            return (2 * gap**2 * compute_normal_density(t / sd) / sd * 2 * np.sinh(u))[None]

        lower = np.full(flat.size, np.arccosh(self.tau / 2))
        upper = np.maximum(np.arccosh(MAX_Z * flat / 2), lower)
        return risk + integrate_adaptively(integrand, lower, upper)[0].reshape(marginal_sd.shape)

    def compute_worst_risk(self) -> Array:
        if self.tau == np.inf:
            return np.where(np.atleast_1d(self.gamma) < 1, np.inf, 1.0)
        return self._maximize_risk(max(self.tau - 7, 0) + np.arange(0, 14, 0.125))


def _integrate_truncated_normal(lower: Array, upper: Array) -> tuple[Array, Array, Array]:
    """The integrals of 1, z and z^2 times the normal density (eqs. 10 to 15)."""
    lower, upper = np.clip(lower, -40, 40), np.clip(upper, -40, 40)
    at_lower, at_upper = compute_normal_density(lower), compute_normal_density(upper)
    mass = ndtr(upper) - ndtr(lower)
    return mass, at_lower - at_upper, mass + lower * at_lower - upper * at_upper
