"""What every interval method provides, for a batch of linear combinations of the coefficients."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridge.inference.coordinate_covariance import CoordinateCovariance
from gridge.inference.distributions import (
    compute_cdf,
    compute_symmetric_intervals,
    compute_t_statistics,
)
from gridge.inference.fit_covariances import FitCovariances
from gridge.inference.least_squares import LeastSquaresInference
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import Contrasts
from gridge.shrinkage.fit import ShrinkageFit


@dataclass(frozen=True)
class IntervalMethod(ABC):
    """Inference for ``matrix`` beta + ``offsets``: m combinations, or each coefficient if None.

    Coefficient tables, tests and predictions all get their numbers here.
    """

    covariances: FitCovariances
    matrix: Array | None = None
    offsets: Array | float = 0.0
    # Of offsets that are unbiased estimates, uncorrelated with the coefficients.
    offset_variances: Array | float = 0.0

    @property
    def fit(self) -> ShrinkageFit:
        return self.covariances.fit

    @property
    def least_squares(self) -> LeastSquaresInference:
        return self.covariances.least_squares

    @cached_property
    def ols_contrasts(self) -> Contrasts:
        """On the likelihood's coordinates."""
        if self.matrix is None:
            return self.fit.likelihood.coefficient_contrasts
        return self.fit.likelihood.build_contrasts(self.matrix)

    @cached_property
    def contrasts(self) -> Contrasts:
        """On the canonical coordinates."""
        if self.matrix is None:
            return self.fit.form.coefficient_contrasts
        return self.fit.form.restate_contrasts(self.ols_contrasts)

    def _combine(self, params: Array) -> Array:
        return (params if self.matrix is None else self.matrix @ params) + self.offsets

    @cached_property
    def estimates(self) -> Array:
        return self._combine(self.fit.params)

    @cached_property
    def ols_estimates(self) -> Array:
        """NaN where least squares identifies none."""
        estimates = self._combine(self.fit.likelihood.ols_params)
        return np.where(self.ols_contrasts.is_identified, estimates, np.nan)

    @cached_property
    def ols_standard_errors(self) -> Array:
        variances = self.least_squares.covariance.compute_variances(self.ols_contrasts)
        return np.sqrt(np.where(self.is_untestable, np.nan, variances + self.offset_variances))

    @cached_property
    def df(self) -> Array | float:
        return self.least_squares.compute_df(self.ols_contrasts)

    @property
    def error_covariance(self) -> CoordinateCovariance:
        """Behind ``bse``, on the canonical coordinates."""
        return self.covariances.mean_squared_error

    @cached_property
    def is_untestable(self) -> Array | bool:
        """m flags: the robust covariance has no variance for the combination."""
        if not self.least_squares.robust:
            return False
        # An offset of absorbed effects can cancel the unestimated component, which the
        # coordinates do not show. Such a sum keeps the classical variance along that component.
        has_exact_offset = np.equal(self.offset_variances, 0)
        return self.least_squares.flag_untestable(self.ols_contrasts) & has_exact_offset

    def _compute_deviations(self, covariance: CoordinateCovariance) -> Array:
        variances = covariance.compute_variances(self.contrasts) + self.offset_variances
        return np.sqrt(np.where(self.is_untestable, np.nan, variances))

    @cached_property
    def standard_errors(self) -> Array:
        return self._compute_deviations(self.error_covariance)

    @cached_property
    def sampling_errors(self) -> Array:
        """The estimates' standard deviations over repeated samples."""
        return self._compute_deviations(self.covariances.sampling)

    def compute_covariance(self) -> Array:
        """m x m. It needs an explicit ``matrix``."""
        matrix = self.error_covariance.compute_covariance(self.contrasts)
        matrix[self.is_untestable] = matrix.T[self.is_untestable] = np.nan
        return matrix

    @property
    @abstractmethod
    def tested(self) -> tuple[Array, Array]:
        """The centres and standard errors of the t statistics."""

    @property
    def joint_test_inputs(self) -> tuple[Contrasts, CoordinateCovariance, Array]:
        """The contrasts, their coordinates' covariance and the estimates behind a joint test."""
        estimates = self._combine(self.fit.likelihood.ols_params)
        return self.ols_contrasts, self.least_squares.covariance, estimates

    def compute_statistics(self, null_values: Array | float = 0.0) -> Array:
        centers, standard_errors = self.tested
        return compute_t_statistics(centers - null_values, standard_errors)

    def compute_pvalues(self, null_values: Array | float = 0.0) -> Array:
        return 2 * compute_cdf(-np.abs(self.compute_statistics(null_values)), self.df)

    def compute_intervals(self, alpha: float) -> Array:
        """m x 2 limits."""
        return compute_symmetric_intervals(*self.tested, alpha, self.df)

    @abstractmethod
    def compute_observation_intervals(self, noise_variances: Array, alpha: float) -> Array:
        """m x 2 limits for each combination plus a new error of the given variance."""
