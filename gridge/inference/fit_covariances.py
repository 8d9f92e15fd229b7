"""The covariances of a shrunk fit, on its canonical coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridge.inference.coordinate_covariance import CoordinateCovariance
from gridge.inference.least_squares import LeastSquaresInference
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import Contrasts
from gridge.shrinkage.bias import Bias, estimate_bias
from gridge.shrinkage.fit import ShrinkageFit
from gridge.shrinkage.sensitivity import compute_scale_variances


@dataclass(frozen=True)
class SecondMoment(CoordinateCovariance):
    """A covariance plus the outer product of a mean, which is never formed."""

    mean: Array  # rank

    def multiply(self, loadings: Array) -> Array:
        return super().multiply(loadings) + np.outer(loadings @ self.mean, self.mean)

    def compute_variances(self, contrasts: Contrasts) -> Array:
        return super().compute_variances(contrasts) + (contrasts.loadings @ self.mean) ** 2


@dataclass(frozen=True)
class FitCovariances:
    fit: ShrinkageFit
    least_squares: LeastSquaresInference
    stored_bias: Bias | None = None

    @cached_property
    def robust_matrix(self) -> Array | None:
        """Least squares' robust covariance, rotated."""
        robust = self.least_squares.robust
        return self.fit.form.rotate_covariance(robust.matrix) if robust else None

    @cached_property
    def unshrunk(self) -> CoordinateCovariance:
        """Of least squares."""
        ones = np.ones(len(self.fit.shrinkage.slope))
        return CoordinateCovariance(self._rescale_covariance(ones, ones), np.nan)

    @cached_property
    def sampling(self) -> CoordinateCovariance:
        """Over repeated samples, the random choice of shrinkage factors included."""
        shrinkage = self.fit.shrinkage
        return CoordinateCovariance(
            self._rescale_covariance(shrinkage.slope, shrinkage.variance), 0.0
        )

    @cached_property
    def mean_squared_error(self) -> CoordinateCovariance:
        """``sampling``, plus the expected outer product of the bias under the learnt prior."""
        bias, matrix = self.stored_bias or estimate_bias(self.fit), self.sampling.matrix
        variances = self._pad_free_coordinates(bias.variances)
        matrix = matrix + (variances if matrix.ndim == 1 else np.diag(variances))
        return SecondMoment(matrix, bias.unspanned_variance, self._pad_free_coordinates(bias.means))

    @cached_property
    def posterior(self) -> CoordinateCovariance:
        """Under the equivalent prior."""
        variances = self.fit.shrinkage.shrinkage_factors
        matrix = self._rescale_covariance(np.sqrt(variances), variances)
        return CoordinateCovariance(matrix, self.fit.unspanned_variance)

    @cached_property
    def posterior_scale_ratio(self) -> float:
        """sigma^2 from the residuals and the components, over that from the residuals alone."""
        components, count = self.fit.components, len(self.fit.components.sigma)
        return 1 + (components.mixture.scale - 1) * count / (components.df + count)

    @cached_property
    def learnt_posterior(self) -> CoordinateCovariance:
        """Of the estimates' errors under the learnt prior, over ``posterior_scale_ratio``."""
        fit, gamma = self.fit, self.fit.components.mixture.gamma
        gaps = (
            self._pad_free_coordinates(fit.shrinkage.shrinkage_factors - gamma)
            * fit.form.coordinates
        )
        return SecondMoment(
            self._rescale_covariance(gamma, gamma),
            fit.learnt_unspanned_variance,
            gaps / np.sqrt(self.posterior_scale_ratio),
        )

    @cached_property
    def _scale_variances(self) -> Array:
        return compute_scale_variances(self.fit.components)

    def add_scale_uncertainty(self, variances: Array, contrasts: Contrasts) -> Array:
        """Correct predictive ``variances`` that take the learnt term scales as known.

        The scales also fit some of the noise, which costs sigma^2 degrees of freedom.
        """
        components, added = self.fit.components, self._scale_variances
        covariance = CoordinateCovariance(
            self._pad_free_coordinates(added * components.noise_variances), 0.0
        )
        df = max(components.df + len(added) - added.sum(), 1.0)
        return (variances + covariance.compute_variances(contrasts)) * (1 + added.sum() / df)

    def _pad_free_coordinates(self, values: Array | float, free_value: float = 0.0) -> Array:
        """From the shrunk coordinates to all of them."""
        padded = np.full(len(self.fit.form.coordinates), free_value)
        padded[self.fit.form.free_rank :] = values
        return padded

    def _rescale_covariance(self, slope: Array, variance: Array) -> Array:
        """Least squares' covariance, with each component's relative variance and mean slope."""
        components = self.fit.components
        if self.robust_matrix is None:
            return components.scale * self._pad_free_coordinates(variance, 1.0)
        slopes = self._pad_free_coordinates(slope, 1.0)
        excess = self._pad_free_coordinates((variance - slope**2) * components.noise_variances)
        return self.robust_matrix * np.outer(slopes, slopes) + np.diag(excess)
