"""Least squares' own inference, on which every interval method builds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridge.inference.coordinate_covariance import CoordinateCovariance
from gridge.inference.covariance.base import COMPONENT_TOLERANCE, RobustCovariance
from gridge.numerics.arrays import Array, compute_row_norms
from gridge.numerics.error_variance import ErrorVariance
from gridge.numerics.likelihood import Contrasts, QuadraticLikelihood

UNESTIMATED_REASONS = {
    "row": "the estimate rests on a row of leverage 1, whose residual is 0 whatever its error is",
    **{
        unit: f"the estimate rests on variation within a single {unit}, whose share of the "
        f"{variance} variance is identically 0"
        for unit, variance in [("cluster", "clustered"), ("period", "Driscoll-Kraay")]
    },
}


@dataclass(frozen=True)
class LeastSquaresInference:
    """All contrasts here are on the likelihood's coordinates."""

    likelihood: QuadraticLikelihood
    noise: ErrorVariance
    robust: RobustCovariance | None
    use_t: bool

    @cached_property
    def covariance(self) -> CoordinateCovariance:
        if self.robust:
            return CoordinateCovariance(self.robust.matrix, np.nan)
        # An error variance that rests on a prior supports no exact statement.
        scale = self.noise.scale if self.noise.df else np.nan
        return CoordinateCovariance(np.full(len(self.likelihood.coordinates), scale), np.nan)

    @property
    def df(self) -> float:
        """Of t and F tests."""
        if self.robust and self.robust.df:
            return self.robust.df
        # With no residuals, the components themselves inform the error variance.
        return self.likelihood.df_resid or len(self.likelihood.eigenvalues)

    def flag_unestimated(self, contrasts: Contrasts) -> Array:
        """m flags: the contrast rests on a row or cluster whose residuals are 0 by construction."""
        loadings = contrasts.loadings
        if not self.robust or self.robust.unestimated is None:
            return np.zeros(len(loadings), bool)
        components = compute_row_norms(loadings @ self.robust.unestimated.T)
        return components > COMPONENT_TOLERANCE * compute_row_norms(loadings)

    def flag_untestable(self, contrasts: Contrasts) -> Array:
        """m flags: the robust covariance has no variance to offer. No error or test is reported."""
        flags, loadings = self.flag_unestimated(contrasts), contrasts.loadings
        if self.robust and self._has_zero_variances:
            variances = np.einsum("ij,ij->i", loadings @ self.robust.matrix, loadings)
            flags |= variances < self.robust.zero_variance * compute_row_norms(loadings) ** 2
        return flags

    @cached_property
    def _has_zero_variances(self) -> bool:
        if not self.robust or self.robust.zero_variance < 0:
            return False
        return bool((np.linalg.eigvalsh(self.robust.matrix) < self.robust.zero_variance).any())

    def explain_untestable(self, contrasts: Contrasts) -> Iterator[tuple[Array, str]]:
        """The flags of ``flag_untestable``, split by their reason."""
        is_unestimated = self.flag_unestimated(contrasts)
        if self.robust and is_unestimated.any():
            yield is_unestimated, UNESTIMATED_REASONS[self.robust.unit]
        if (is_zero := self.flag_untestable(contrasts) & ~is_unestimated).any():
            yield is_zero, "the residuals give a robust variance of 0"

    def compute_df(self, contrasts: Contrasts) -> Array | float:
        """Of each contrast's t test, or one value for all; inf for the normal distribution."""
        if not self.use_t:
            return np.inf
        if not (self.robust and self.robust.moments):
            return self.df
        lengths = compute_row_norms(contrasts.loadings)
        df, has_df = np.full(len(lengths), float(self.df)), lengths > 0
        has_df &= ~self.flag_unestimated(contrasts)
        directions = contrasts.loadings[has_df] / lengths[has_df, None]
        df[has_df] = self.robust.moments.compute_df(directions[:, None])
        return df
