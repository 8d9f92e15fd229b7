"""Confidence intervals that hold the shrunk estimate, and are short where the prior is right."""

from functools import cached_property

import numpy as np

from gridge.inference.distributions import (
    compute_cdf,
    compute_symmetric_intervals,
    compute_t_statistics,
)
from gridge.inference.intervals.base import IntervalMethod
from gridge.inference.intervals.contrast_prior import build_tail_split
from gridge.inference.intervals.tail_split import TailSplit
from gridge.numerics.arrays import Array


class AdaptiveIntervals(IntervalMethod):
    """The hull of an exact interval with unequal tails, and of estimate +/- t x root MSE.

    A value is rejected only if both tests reject it in the same direction, so p-values and
    intervals agree at every alpha. Protected combinations get the second interval alone.
    """

    @cached_property
    def is_protected(self) -> Array:
        """m flags: the combination involves protected columns only."""
        columns = self.fit.protected_columns
        return columns if self.matrix is None else ~self.matrix[:, ~columns].any(axis=1)

    @cached_property
    def tested(self) -> tuple[Array, Array]:
        """No test rests on the prior alone, unless the combination is protected."""
        contrasts = self.ols_contrasts
        is_testable = np.where(
            contrasts.is_identified,
            ~np.isnan(self.ols_standard_errors),
            self.is_protected & ~contrasts.is_nonestimable,
        )
        return self.estimates, np.where(is_testable, self.standard_errors, np.nan)

    @cached_property
    def tail_split(self) -> TailSplit:
        return build_tail_split(self.covariances, self.contrasts.loadings, self.ols_standard_errors)

    def compute_pvalues(self, null_values: Array | float = 0.0) -> Array:
        statistics, split = self.compute_statistics(null_values), self.tail_split
        t = compute_t_statistics(self.ols_estimates - null_values, self.ols_standard_errors)
        # Only the side of the estimate on which the null value lies can reject it.
        signs = np.where(statistics < 0, -1.0, 1.0)
        exact = split.multiply(signs).compute_pvalues(signs * t, self.df)
        pvalues = 2 * compute_cdf(-np.abs(statistics), self.df)
        return np.where(self.is_protected, pvalues, np.clip(exact, pvalues, 1.0))

    def compute_intervals(self, alpha: float) -> Array:
        signs = np.array([[1.0], [-1.0]])
        symmetric = signs * super().compute_intervals(alpha).T
        critical_values = self.tail_split.multiply(signs).compute_critical_values(alpha, self.df)
        exact = signs * self.ols_estimates - critical_values * self.ols_standard_errors
        return (signs * np.where(self.is_protected, symmetric, np.minimum(exact, symmetric))).T

    def compute_observation_intervals(self, noise_variances: Array, alpha: float) -> Array:
        """From the posterior predictive under the learnt prior, whose components inform sigma."""
        covariances, components = self.covariances, self.fit.components
        variances = covariances.learnt_posterior.compute_variances(self.contrasts)
        variances = covariances.posterior_scale_ratio * covariances.add_scale_uncertainty(
            variances + self.offset_variances + noise_variances, self.contrasts
        )
        df = components.df + len(components.sigma) if self.least_squares.use_t else np.inf
        return compute_symmetric_intervals(self.estimates, np.sqrt(variances), alpha, df)
