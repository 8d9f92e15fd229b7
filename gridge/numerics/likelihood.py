"""A regression's likelihood, reduced to independent coordinates.

Write U for the unpenalised ("free") columns and Z for the penalised ones, after U has been
partialled out and each has been standardised. With Z'Z = P diag(lambda) P', the least-squares
components are alpha_hat = P' beta_hat (eq. 4).

The *coordinates* z are y's coefficients on an orthonormal basis of the regressors: first those of
U, then sqrt(lambda_i) alpha_hat_i. In the classical model they are uncorrelated, with variance
sigma^2. Shapes use k for all columns, u for U's, p for Z's and r for the rank of Z.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridge.numerics.arrays import Array, build_unit_rows, compute_row_norms

# The fraction of a contrast that may lie outside the data's span through rounding alone.
SPAN_TOLERANCE = 1e-6
# The same for a squared length that is found by subtraction from 1, which keeps fewer digits.
SQUARED_SPAN_TOLERANCE = 1e-10
# A margin over the first-order bound on a contrast's rounding error.
ROUNDING_MARGIN = 100


@dataclass(frozen=True)
class Contrasts:
    """Linear combinations of the coefficients, one in each of m rows."""

    loadings: Array  # m x rank, on the coordinates
    unspanned_squares: Array  # m squared lengths along slopes that the data do not span
    is_nonestimable: Array  # m: depends on collinear unpenalised columns, which have no prior
    unspanned: Array | None  # m x p: the vectors behind ``unspanned_squares``, if they were formed

    @property
    def is_identified(self) -> Array:
        return (self.unspanned_squares == 0) & ~self.is_nonestimable


@dataclass(frozen=True)
class QuadraticLikelihood:
    nobs: int
    mean_weight: float
    absorbed_rank: int
    has_constant: bool
    is_standardized: bool
    total_ss: float
    residual_ss: float

    penalized: Array  # k flags
    origin: Array  # k + 1: [X y] is measured from here
    rounding_errors: Array  # k + 1: the length below which a change in each column is rounding
    constant: Array  # k: X constant = 1; zeros if the model has no constant
    scales: Array  # p divisors
    is_varying: Array  # p: the column is not spanned by U
    eigenvalues: Array  # r
    eigenvectors: Array  # p x r
    eigenspace_ids: Array  # r: components with one id share a theta
    alpha: Array  # r least-squares components

    free_coordinates: Array  # rank(U)
    free_loadings: Array  # u x rank(U): from U's coordinates to its coefficients
    free_null_space: Array  # u x (u - rank(U)): combinations of U's columns that vanish
    free_scales: Array  # u
    auxiliary: Array  # u x p: the regression of the standardised penalised columns on U

    refinement: Array | float = 0.0  # the correction of least squares' coefficients for rounding
    repeated_row_count: int = 0  # repeats that must not count as residual degrees of freedom
    effective_row_count: float | None = None  # of a GLM: its information per unit of var(eta)

    @property
    def prior_row_count(self) -> float:
        """The n that turns a prior on R^2 into one on the coordinates."""
        return self.effective_row_count or self.nobs

    @property
    def free_rank(self) -> int:
        return len(self.free_coordinates)

    @property
    def rank(self) -> int:
        """Of the whole design, absorbed effects included."""
        return self.absorbed_rank + self.free_rank + len(self.eigenvalues)

    @property
    def df_resid(self) -> int:
        return self.nobs - self.rank - self.repeated_row_count

    @cached_property
    def coordinates(self) -> Array:
        return np.concatenate([self.free_coordinates, np.sqrt(self.eigenvalues) * self.alpha])

    @property
    def spans_all_slopes(self) -> bool:
        return len(self.eigenvalues) == len(self.scales)

    @property
    def condition_number(self) -> float:
        if not self.spans_all_slopes:
            return np.inf
        values = self.eigenvalues
        return float(np.sqrt(values[0] / values[-1])) if values.size else 1.0

    @property
    def min_scale(self) -> float:
        """The least error variance that the response can show. It keeps a perfect fit finite."""
        return float(self.rounding_errors[-1] / ROUNDING_MARGIN) ** 2 / self.nobs

    @cached_property
    def ols_slopes(self) -> Array:
        """Least squares' standardised slopes; the shortest, if several fit equally."""
        return self.eigenvectors @ self.alpha

    @cached_property
    def ols_params(self) -> Array:
        return self.compute_params(self.ols_slopes) + self.refinement

    def compute_shifted_params(self, slopes: Array) -> Array:
        """Coefficients (... x k) for data measured from ``origin``, given standardised slopes."""
        params = np.empty((*slopes.shape[:-1], len(self.penalized)))
        params[..., self.penalized] = slopes / self.scales
        params[..., ~self.penalized] = (
            self.free_loadings @ self.free_coordinates - slopes @ self.auxiliary.T
        )
        return params

    def compute_params(self, slopes: Array) -> Array:
        """Coefficients (... x k) in the user's units and origin, given standardised slopes."""
        shifted = self.compute_shifted_params(slopes)
        level = self.origin[-1] - shifted @ self.origin[:-1]
        return shifted + np.multiply.outer(level, self.constant)

    def build_contrasts(self, matrix: Array) -> Contrasts:
        """Restate combinations of the coefficients (m x k) on the coordinates."""
        shifted = matrix - (matrix @ self.constant)[:, None] * self.origin[:-1]
        free = shifted[:, ~self.penalized]
        direct, indirect = shifted[:, self.penalized] / self.scales, free @ self.auxiliary
        slopes = direct - indirect
        spanned, on_free = slopes @ self.eigenvectors, free @ self.free_loadings
        unspanned, squares = np.zeros((len(matrix), 0)), np.zeros(len(matrix))
        if not self.spans_all_slopes:
            unspanned = slopes - spanned @ self.eigenvectors.T
            size = compute_row_norms(direct) + compute_row_norms(indirect)
            # Near the means the terms above cancel, and what is left is their rounding error.
            rounding = np.linalg.norm(self.rounding_errors[:-1][self.penalized] / self.scales)
            limit = SPAN_TOLERANCE * size + ROUNDING_MARGIN * rounding * compute_row_norms(on_free)
            unspanned[compute_row_norms(unspanned) <= limit] = 0.0
            squares = compute_row_norms(unspanned) ** 2
        is_nonestimable = np.zeros(len(matrix), bool)
        if self.free_null_space.size:
            limit = SPAN_TOLERANCE * compute_row_norms(free / self.free_scales)
            is_nonestimable = compute_row_norms(free @ self.free_null_space) > limit
        loadings = np.concatenate([on_free, spanned / np.sqrt(self.eigenvalues)], axis=1)
        return Contrasts(loadings, squares, is_nonestimable, unspanned)

    @cached_property
    def free_contrasts(self) -> Contrasts:
        """The contrasts of the unpenalised coefficients."""
        (indices,) = (~self.penalized).nonzero()
        return self.build_contrasts(build_unit_rows(indices, len(self.penalized)))

    @cached_property
    def coefficient_contrasts(self) -> Contrasts:
        """The contrasts of the identity matrix, without forming it or their ``unspanned``."""
        free, is_free = self.free_contrasts, ~self.penalized
        loadings = self.build_slope_loadings(self.eigenvectors, self.eigenvalues**-0.5)
        squares, is_nonestimable = np.zeros(len(is_free)), np.zeros(len(is_free), bool)
        loadings[is_free], squares[is_free] = free.loadings, free.unspanned_squares
        is_nonestimable[is_free] = free.is_nonestimable
        if not self.spans_all_slopes:
            share = 1 - compute_row_norms(self.eigenvectors) ** 2
            share[share <= SQUARED_SPAN_TOLERANCE] = 0.0
            squares[self.penalized] = share / self.scales**2
        return Contrasts(loadings, squares, is_nonestimable, None)

    def build_slope_loadings(self, directions: Array, multipliers: Array | None = None) -> Array:
        """k x rank: ``directions`` (p x r) times ``multipliers`` in the user's units, padded."""
        loadings = np.zeros((len(self.penalized), len(self.coordinates)), order="F")
        (rows,) = self.penalized.nonzero()
        if rows.size and rows[-1] - rows[0] == len(rows) - 1:
            # A slice is filled in place, several times faster than a mask.
            run = loadings[rows[0] : rows[-1] + 1, self.free_rank :]
            np.multiply(directions, 1 / self.scales[:, None], out=run)
        else:
            loadings[rows, self.free_rank :] = directions / self.scales[:, None]
        if multipliers is not None:
            loadings[:, self.free_rank :] *= multipliers
        return loadings

    def build_orthonormal_basis(self) -> Array:
        """k x rank: (X - origin) times this is orthonormal under the normalised weights."""
        slopes = self.eigenvectors / np.sqrt(self.eigenvalues)
        basis = self.build_slope_loadings(slopes)
        basis[~self.penalized] = np.hstack([self.free_loadings, -self.auxiliary @ slopes])
        return basis

    def compute_constant_direction(self) -> Array:
        """The unit vector of the column of ones in the coordinates; zeros without a constant."""
        direction = np.zeros(len(self.coordinates))
        if self.constant.any():
            loadings = np.hstack([self.free_loadings, self.free_null_space])
            solution = np.linalg.solve(loadings, self.constant[~self.penalized])[: self.free_rank]
            direction[: self.free_rank] = solution / np.linalg.norm(solution)
        return direction
