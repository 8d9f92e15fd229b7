"""Exact t tests that split alpha unevenly between the tails (Pratt 1963; Hoff and Yu 2019).

With t = (b - b0)/s and Student's distribution function F, the test of b0 against larger values
has the p-value F(-t) + F(-t - delta). Any delta that is independent of t keeps the size exact.
All quantities here are in units of s, and the contrast's prior is N(mu, v).
"""

from dataclasses import dataclass, replace

import numpy as np

from gridge.inference.distributions import (
    compute_cdf,
    compute_density,
    compute_quantile,
    interpolate_cdf,
)
from gridge.numerics.arrays import Array

# Below 1/4, t + delta could fall as t rises, and the values not rejected would form no interval.
MIN_VARIANCE = 0.3
# Of log(p-value/alpha) before the last Newton step, which squares it.
LOG_PVALUE_TOLERANCE = 1e-5
# Bisection alone resolves a float64 in this many steps.
MAX_ITERATIONS = 60
# From this many roots, a spline costs less than scipy's distribution function.
MIN_INTERPOLATED_SIZE = 4000


@dataclass(frozen=True)
class TailSplit:
    """delta = 2 gap/(v + ``damping`` gap^2) for m contrasts, where gap = mu - b0.

    Hoff and Yu's delta has no damping. With it the prior has Student's tails, and the test
    returns to the usual one far from the prior.
    """

    distances: Array  # b - mu
    variances: Array  # v, at least MIN_VARIANCE
    damping: float = 0.25

    def multiply(self, signs: Array) -> TailSplit:
        """For the contrasts times ``signs``, each 1 or -1."""
        return replace(self, distances=signs * self.distances)

    def _compute_delta(self, t: Array) -> tuple[Array, Array]:
        """delta, and its derivative in t."""
        gaps = t - self.distances
        ratios = 2 / (self.variances + self.damping * gaps * gaps)
        return gaps * ratios, ratios * (self.variances * ratios - 1)

    def compute_pvalues(self, t: Array, df: Array | float) -> Array:
        """They fall from 2 to 0 as t rises; 1 or more is no evidence of a value above b0."""
        return compute_cdf(-t, df) + compute_cdf(-t - self._compute_delta(t)[0], df)

    def compute_critical_values(self, alpha: float, df: Array | float) -> Array:
        """The t at which ``compute_pvalues`` equals ``alpha``, by safeguarded Newton steps."""
        lower, two_sided = -compute_quantile(alpha, df), -compute_quantile(alpha / 2, df)
        # Neither tail holds more than alpha, and one holds at least half. Twice the bound on
        # abs(delta) keeps the root well inside the bracket.
        margin = 2 / np.sqrt(self.damping * MIN_VARIANCE)
        delta, derivatives = self._compute_delta(two_sided)
        roots = np.maximum(two_sided - delta / (2 + derivatives), lower)
        # A column for each root that is still open.
        state = np.empty((6, *roots.shape))
        state[0], state[1], state[2] = roots, lower - margin, two_sided + margin
        state[3], state[4], state[5] = self.distances, self.variances, df
        state, indices, cdf = state.reshape(6, -1), np.arange(roots.size), compute_cdf
        if roots.size > MIN_INTERPOLATED_SIZE and not np.ndim(df):
            cdf = interpolate_cdf(-two_sided - 2 * margin, 2 * margin - lower, df)
        for _ in range(MAX_ITERATIONS):
            t, lower, upper, distances, variances, df = state
            delta, derivatives = TailSplit(distances, variances, self.damping)._compute_delta(t)
            arguments = -np.array([t, t + delta])
            tails, densities = cdf(arguments, df), compute_density(arguments, df)
            pvalues = tails[0] + tails[1]
            errors = np.log(pvalues / alpha)
            np.copyto(lower, t, where=errors > 0)
            np.copyto(upper, t, where=errors < 0)
            steps = errors * pvalues / (densities[0] + (1 + derivatives) * densities[1])
            # A step that stops at the bracket's middle can neither diverge nor cycle.
            t += np.copysign(np.minimum(np.abs(steps), (upper - lower) / 2), steps)
            roots.put(indices, t)
            is_open = np.abs(errors) > LOG_PVALUE_TOLERANCE
            if not is_open.any():
                break
            state, indices = state[:, is_open], indices[is_open]
        return roots
