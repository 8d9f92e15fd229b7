"""Credible intervals under the equivalent prior."""

import numpy as np

from gridge.inference.coordinate_covariance import CoordinateCovariance
from gridge.inference.distributions import compute_symmetric_intervals
from gridge.inference.intervals.base import IntervalMethod
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import Contrasts


class PosteriorIntervals(IntervalMethod):
    @property
    def error_covariance(self) -> CoordinateCovariance:
        return self.covariances.posterior

    @property
    def tested(self) -> tuple[Array, Array]:
        return self.estimates, self.standard_errors

    @property
    def joint_test_inputs(self) -> tuple[Contrasts, CoordinateCovariance, Array]:
        return self.contrasts, self.error_covariance, self.estimates

    def compute_observation_intervals(self, noise_variances: Array, alpha: float) -> Array:
        variances = self.standard_errors**2 + noise_variances
        variances = self.covariances.add_scale_uncertainty(variances, self.contrasts)
        return compute_symmetric_intervals(self.estimates, np.sqrt(variances), alpha, self.df)
