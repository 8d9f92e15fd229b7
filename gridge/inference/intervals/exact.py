"""Least squares' tests and intervals, which hold for every true coefficient."""

import numpy as np

from gridge.inference.distributions import compute_symmetric_intervals
from gridge.inference.intervals.base import IntervalMethod
from gridge.numerics.arrays import Array


class ExactIntervals(IntervalMethod):
    @property
    def tested(self) -> tuple[Array, Array]:
        return self.ols_estimates, self.ols_standard_errors

    def compute_observation_intervals(self, noise_variances: Array, alpha: float) -> Array:
        centers, standard_errors = self.tested
        deviations = np.sqrt(standard_errors**2 + noise_variances)
        return compute_symmetric_intervals(centers, deviations, alpha, self.df)
