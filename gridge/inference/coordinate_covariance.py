"""The covariance of linear combinations, from that of the coordinates."""

from dataclasses import dataclass

import numpy as np

from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import Contrasts


@dataclass(frozen=True)
class CoordinateCovariance:
    """A covariance of the coordinates, and a variance for the directions that they do not span."""

    matrix: Array  # rank x rank, or its diagonal
    unspanned_variance: float  # NaN where nothing can be said

    def multiply(self, loadings: Array) -> Array:
        """``loadings`` (m x rank) times the covariance."""
        return loadings * self.matrix if self.matrix.ndim == 1 else loadings @ self.matrix

    def compute_variances(self, contrasts: Contrasts) -> Array:
        loadings = contrasts.loadings
        if self.matrix.ndim == 1:
            variances = np.einsum("ij,ij,j->i", loadings, loadings, self.matrix)
        else:
            variances = np.einsum("ij,ij->i", loadings @ self.matrix, loadings)
            is_negative = variances < 0
            if is_negative.any():
                # Rounding can do this, and so can the two-way clusters of a format-1 file.
                values, vectors = np.linalg.eigh(self.matrix)
                squares = (loadings[is_negative] @ vectors) ** 2
                variances[is_negative] = squares @ np.maximum(values, 0)
        if self.unspanned_variance != 0:
            is_outside = contrasts.unspanned_squares > 0
            variances[is_outside] += (
                self.unspanned_variance * contrasts.unspanned_squares[is_outside]
            )
            variances[contrasts.is_nonestimable] += self.unspanned_variance * np.inf
        return variances

    def compute_covariance(self, contrasts: Contrasts) -> Array:
        loadings, unspanned = contrasts.loadings, contrasts.unspanned
        matrix, variances = self.multiply(loadings) @ loadings.T, self.compute_variances(contrasts)
        if self.unspanned_variance != 0 and unspanned is not None:
            if np.isfinite(self.unspanned_variance):
                matrix += self.unspanned_variance * (unspanned @ unspanned.T)
            is_unknown = ~np.isfinite(variances)
            matrix[np.ix_(is_unknown, is_unknown)] = self.unspanned_variance * np.inf
        np.fill_diagonal(matrix, variances)
        return (matrix + matrix.T) / 2
