"""The canonical form of a regression under a prior: independent components, and the way back.

The likelihood's r penalised coordinates are A slopes plus noise, with A = diag(sqrt(lambda)) P'. A
prior has slopes = mean + W u. Its f free directions take the first f *canonical coordinates*, and
the singular vectors of what is left of A W take the others. Those are the components, which a rule
multiplies by shrinkage factors. Under the default prior they are the likelihood's own.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from sys import float_info

import numpy as np

from gridge.numerics.arrays import Array, compute_column_norms, compute_row_norms
from gridge.numerics.eigenspaces import (
    average_within_eigenspaces,
    canonicalize_eigenvectors,
    compute_svd,
)
from gridge.numerics.likelihood import Contrasts, QuadraticLikelihood
from gridge.priors.prior import (
    Prior,
    build_coordinate_map,
    center_coordinates,
    separate_free_directions,
    span_free_directions,
)


@dataclass(frozen=True)
class CanonicalForm:
    likelihood: QuadraticLikelihood
    prior: Prior
    eigenvalues: Array  # r - f
    eigenvectors: Array  # p x (r - f), in the coordinates of u
    eigenspace_ids: Array  # r - f
    alpha: Array  # r - f least-squares components, measured from the prior mean
    # The rest is None under the default prior.
    rotation: Array | None = None  # r x r: columns are the canonical coordinates
    directions: Array | None = None  # p x r: standardised slopes per canonical coordinate

    @property
    def free_direction_count(self) -> int:
        return len(self.likelihood.eigenvalues) - len(self.eigenvalues)

    @cached_property
    def free_rank(self) -> int:
        """The number of canonical coordinates that are never shrunk. They come first."""
        return self.likelihood.free_rank + self.free_direction_count

    @cached_property
    def coordinates(self) -> Array:
        """All canonical coordinates, measured from the prior mean."""
        likelihood = self.likelihood
        if self.rotation is None:
            return likelihood.coordinates
        penalized = center_coordinates(likelihood, self.prior) @ self.rotation
        return np.concatenate([likelihood.free_coordinates, penalized])

    @cached_property
    def free_coupling(self) -> Array:
        """f x p: how much of each entry of u the free directions take over."""
        if self.rotation is None:
            return np.zeros((0, len(self.eigenvectors)))
        free_axes = self.rotation[:, : self.free_direction_count]
        return self.prior.restate_rows(free_axes.T @ build_coordinate_map(self.likelihood))

    @cached_property
    def has_ties(self) -> bool:
        return len(set(self.eigenspace_ids.tolist())) < len(self.eigenspace_ids)

    def average_within_eigenspaces(self, values: Array) -> Array:
        return average_within_eigenspaces(values, self.eigenspace_ids) if self.has_ties else values

    def compute_slopes(self, shrinkage_factors: Array) -> Array:
        """Standardised slopes (... x p), with each component times its factor (... x (r - f))."""
        if self.directions is None:
            return (shrinkage_factors * self.alpha) @ self.eigenvectors.T
        count, coordinates = self.free_direction_count, self.coordinates
        free = self.directions[:, :count] @ coordinates[self.likelihood.free_rank : self.free_rank]
        shrunk = (shrinkage_factors * coordinates[self.free_rank :]) @ self.directions[:, count:].T
        return shrunk + free + (0.0 if self.prior.mean is None else self.prior.mean)

    def compute_params(self, shrinkage_factors: Array) -> Array:
        """Coefficients (... x k) in the user's units and origin."""
        likelihood = self.likelihood
        least_factor = shrinkage_factors.min(axis=-1, keepdims=True, initial=1.0)
        if self.directions is None:
            slopes = self.compute_slopes(shrinkage_factors)
        elif not (likelihood.spans_all_slopes and least_factor.min(initial=1.0) > 0.5):
            return likelihood.compute_params(self.compute_slopes(shrinkage_factors))
        else:
            # Subtracting what is removed keeps least squares' digits where that is little.
            removed = (1 - shrinkage_factors) * self.alpha
            slopes = likelihood.ols_slopes - removed @ self.component_directions.T
        return likelihood.compute_params(slopes) + least_factor * likelihood.refinement

    def rotate_loadings(self, loadings: Array) -> Array:
        """Rows on the likelihood's coordinates, restated on the canonical ones."""
        if self.rotation is None:
            return loadings
        start = self.likelihood.free_rank
        return np.concatenate([loadings[:, :start], loadings[:, start:] @ self.rotation], axis=1)

    def rotate_covariance(self, covariance: Array) -> Array:
        return self.rotate_loadings(self.rotate_loadings(covariance).T)

    def restate_contrasts(self, contrasts: Contrasts) -> Contrasts:
        """The likelihood's contrasts on the canonical coordinates."""
        if self.directions is None:
            return contrasts
        loadings, unspanned = self.rotate_loadings(contrasts.loadings), contrasts.unspanned
        if unspanned is None or not contrasts.unspanned_squares.any():
            return replace(contrasts, loadings=loadings)
        # Slopes that the data do not span follow the others through the prior.
        implied = unspanned @ self.directions
        loadings[:, self.likelihood.free_rank :] += implied
        remainder = self.prior.restate_rows(unspanned)
        remainder = remainder - implied[:, : self.free_direction_count] @ self.free_coupling
        remainder -= remainder @ self.eigenvectors @ self.eigenvectors.T
        squares = compute_row_norms(remainder) ** 2
        return Contrasts(loadings, squares, contrasts.is_nonestimable, remainder)

    @cached_property
    def coefficient_contrasts(self) -> Contrasts:
        """The contrasts of the identity matrix, without forming it or their ``unspanned``."""
        likelihood = self.likelihood
        if self.directions is None:
            return likelihood.coefficient_contrasts
        free, is_free = self.restate_contrasts(likelihood.free_contrasts), ~likelihood.penalized
        loadings = likelihood.build_slope_loadings(self.directions)
        squares, is_nonestimable = np.zeros(len(is_free)), np.zeros(len(is_free), bool)
        loadings[is_free], squares[is_free] = free.loadings, free.unspanned_squares
        is_nonestimable[is_free] = free.is_nonestimable
        if not likelihood.spans_all_slopes:
            squares[likelihood.penalized] = self.unspanned_squares / likelihood.scales**2
        return Contrasts(loadings, squares, is_nonestimable, None)

    @cached_property
    def component_directions(self) -> Array:
        """p x (r - f): standardised slopes per unit of each component's alpha."""
        if self.directions is None:
            return self.eigenvectors
        return self.directions[:, self.free_direction_count :] * np.sqrt(self.eigenvalues)

    @property
    def free_directions(self) -> Array:
        """p x f: standardised slopes per unit of each free coordinate."""
        if self.directions is None:
            return self.eigenvectors[:, :0]
        return self.directions[:, : self.free_direction_count]

    def find_free_components(self) -> tuple[Array, Array]:
        """The f free directions as components: their singular values, and their vectors in u."""
        if self.prior.free_directions is None:
            return self.eigenvalues[:0], self.eigenvectors[:, :0]
        span = span_free_directions(self.prior.free_directions)
        vectors = span @ np.linalg.pinv(self.free_coupling @ span)
        values = 1 / compute_column_norms(vectors)
        return values, vectors * values

    def stack_eigenvectors(self) -> Array:
        """P (p x r), in the coordinates of u: the shrunk components, then the free ones."""
        return np.hstack([self.eigenvectors, self.find_free_components()[1]])

    def build_basis(self) -> Array:
        """W (p x p): standardised slopes = mean + W P alpha, with the free components in P."""
        values, vectors = self.find_free_components()
        basis = self.prior.apply_basis(np.eye(len(vectors)))
        return basis + self.free_directions @ ((vectors * values).T - self.free_coupling)

    def multiply_basis_gram(self, columns: Array) -> Array:
        """W W' ``columns``, for the basis W that is left once the free directions are removed."""
        free, coupling = self.free_directions, self.free_coupling
        transposed = self.prior.restate_rows(columns.T).T - coupling.T @ (free.T @ columns)
        return self.prior.apply_basis(transposed) - free @ (coupling @ transposed)

    @cached_property
    def unspanned_squares(self) -> Array:
        """p: the squared length of each slope's row of W along directions that the data lack."""
        likelihood, basis = self.likelihood, self.prior.basis
        if likelihood.spans_all_slopes:
            return np.zeros(len(likelihood.scales))
        free, coupling = self.free_directions, self.free_coupling
        totals = np.ones(len(free)) if basis is None else (basis * basis).sum(axis=1)
        correction = free @ (coupling @ coupling.T) - 2 * self.prior.apply_basis(coupling.T)
        totals = totals + np.einsum("ij,ij->i", correction, free)
        squares = np.maximum(totals - compute_row_norms(self.component_directions) ** 2, 0.0)
        is_identified = likelihood.coefficient_contrasts.is_identified[likelihood.penalized]
        return np.where(is_identified, 0.0, squares)


def build_canonical_form(likelihood: QuadraticLikelihood, prior: Prior) -> CanonicalForm:
    if prior.is_default:
        return CanonicalForm(
            likelihood,
            prior,
            likelihood.eigenvalues,
            likelihood.eigenvectors,
            likelihood.eigenspace_ids,
            likelihood.alpha,
        )
    mapping = prior.restate_rows(build_coordinate_map(likelihood))
    free_axes, other_axes, free_solutions = separate_free_directions(mapping, prior)
    spectrum = compute_svd(mapping if other_axes is None else other_axes.T @ mapping)
    axes, vectors = (
        spectrum.left if other_axes is None else other_axes @ spectrum.left,
        spectrum.right,
    )
    # The basis is invertible, so a singular value of zero can come only from underflow.
    values = np.maximum(spectrum.values, float_info.epsilon * spectrum.values[:1])
    values, eigenspace_ids = canonicalize_eigenvectors(values, vectors, axes, prior.block_ids)
    solutions = vectors / values
    if other_axes is not None:
        solutions -= free_solutions @ (free_axes.T @ mapping @ solutions)
        solutions = np.hstack([free_solutions, solutions])
    return CanonicalForm(
        likelihood,
        prior,
        values**2,
        vectors,
        eigenspace_ids,
        center_coordinates(likelihood, prior) @ axes / values,
        np.concatenate([free_axes, axes], axis=1),
        prior.apply_basis(solutions),
    )
