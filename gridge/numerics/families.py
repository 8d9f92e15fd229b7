"""The binomial and Poisson log-likelihoods, as functions of the linear predictor eta."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import special

from gridge.numerics.arrays import Array

# A count that was stored as a proportion of its trials is this close to an integer.
INTEGER_TOLERANCE = 1e-4


class RowDerivatives(NamedTuple):
    """For rows of weight 1."""

    kernel: Array  # the part of the log-likelihood that depends on eta
    score: Array  # its derivative
    information: Array  # the score's variance


class Family(ABC):
    """A distribution with its link."""

    name: str
    distribution: str
    link: str
    max_outcome: float
    # The prior's R^2 is var(eta)/(var(eta) + this).
    latent_variance = 1.0

    @abstractmethod
    def apply_link(self, mean: Array) -> Array: ...

    @abstractmethod
    def compute_mean(self, eta: Array) -> Array: ...

    @abstractmethod
    def compute_mean_slope(self, eta: Array) -> Array: ...

    @abstractmethod
    def differentiate(self, endog: Array, eta: Array) -> RowDerivatives: ...

    @abstractmethod
    def compute_saturated_kernel(self, endog: Array) -> Array:
        """The kernel where each mean equals its outcome."""

    @abstractmethod
    def compute_normalizer(self, endog: Array, weights: Array) -> Array:
        """Each row's log-likelihood, less its weight times its kernel."""

    @abstractmethod
    def flag_counts(self, endog: Array, weights: Array) -> Array:
        """The outcomes that the distribution itself can produce."""


class Binomial(Family):
    distribution, max_outcome = "Binomial", 1.0

    @abstractmethod
    def compute_log_terms(self, eta: Array) -> tuple[Array, Array, Array]:
        """The logarithms of the mean, of one minus the mean, and of the mean's slope."""

    def compute_mean_slope(self, eta: Array) -> Array:
        return np.exp(self.compute_log_terms(eta)[2])

    def differentiate(self, endog: Array, eta: Array) -> RowDerivatives:
        log_success, log_failure, log_slope = self.compute_log_terms(eta)
        upward, downward = np.exp(log_slope - log_success), np.exp(log_slope - log_failure)
        failures = 1 - endog
        return RowDerivatives(
            endog * log_success + failures * log_failure,
            endog * upward - failures * downward,
            upward * downward,
        )

    def compute_saturated_kernel(self, endog: Array) -> Array:
        return -special.entr(endog) - special.entr(1 - endog)

    def compute_normalizer(self, endog: Array, weights: Array) -> Array:
        successes = endog * weights
        factorials = special.gammaln([weights + 1, successes + 1, weights - successes + 1])
        return factorials[0] - factorials[1] - factorials[2]

    def flag_counts(self, endog: Array, weights: Array) -> Array:
        successes = endog * weights
        is_integer = np.abs(successes - np.rint(successes)) < INTEGER_TOLERANCE
        return (endog == 0) | (endog == 1) | (is_integer & (successes > 0.5))


class Logit(Binomial):
    name, link, latent_variance = "logit", "Logit", np.pi**2 / 3

    def apply_link(self, mean: Array) -> Array:
        return special.logit(mean)

    def compute_mean(self, eta: Array) -> Array:
        return special.expit(eta)

    def compute_log_terms(self, eta: Array) -> tuple[Array, Array, Array]:
        shared = np.log1p(np.exp(-np.abs(eta)))
        log_success, log_failure = np.minimum(eta, 0) - shared, np.minimum(-eta, 0) - shared
        return log_success, log_failure, log_success + log_failure


class Probit(Binomial):
    name, link = "probit", "Probit"

    def apply_link(self, mean: Array) -> Array:
        return special.ndtri(mean)

    def compute_mean(self, eta: Array) -> Array:
        return special.ndtr(eta)

    def compute_log_terms(self, eta: Array) -> tuple[Array, Array, Array]:
        return special.log_ndtr(eta), special.log_ndtr(-eta), -(eta**2 + np.log(2 * np.pi)) / 2

    def compute_curvature(self, endog: Array, eta: Array) -> Array:
        """The observed information. Under the canonical links it equals the expected one."""
        log_success, log_failure, log_slope = self.compute_log_terms(eta)
        upward, downward = np.exp(log_slope - log_success), np.exp(log_slope - log_failure)
        return endog * upward * (upward + eta) + (1 - endog) * downward * (downward - eta)


class Poisson(Family):
    name, distribution, link, max_outcome = "poisson", "Poisson", "Log", np.inf

    def apply_link(self, mean: Array) -> Array:
        return np.log(mean)

    def compute_mean(self, eta: Array) -> Array:
        return np.exp(eta)

    compute_mean_slope = compute_mean

    def differentiate(self, endog: Array, eta: Array) -> RowDerivatives:
        mean = np.exp(eta)
        return RowDerivatives(endog * eta - mean, endog - mean, mean)

    def compute_saturated_kernel(self, endog: Array) -> Array:
        return -special.entr(endog) - endog

    def compute_normalizer(self, endog: Array, weights: Array) -> Array:
        return -weights * special.gammaln(endog + 1)

    def flag_counts(self, endog: Array, weights: Array) -> Array:
        return endog == np.rint(endog)


FAMILIES: dict[str, Family] = {family.name: family for family in (Logit(), Probit(), Poisson())}
