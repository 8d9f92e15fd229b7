"""The normal prior under which the shrunk slopes are the posterior mean (eqs. 19 and 20)."""

import numpy as np

from gridge.numerics.arrays import Array, build_unit_rows, compute_row_norms
from gridge.shrinkage.fit import ShrinkageFit

# A correlation below this is the rounding error of a zero, in a product of orthonormal vectors.
ZERO_CORRELATION_TOLERANCE = 1e-12


def compute_prior_mean(fit: ShrinkageFit) -> Array:
    """In the user's units."""
    mean, scales = fit.form.prior.mean, fit.likelihood.scales
    return np.zeros(len(scales)) if mean is None else mean / scales


def compute_prior_covariance(
    fit: ShrinkageFit, column_count: int | None = None, include_free: bool = True
) -> Array:
    """Sigma = sigma^2 W (P K P')^-1 W' in the user's units, or its first ``column_count`` columns.

    Entries that a flat prior reaches are infinite. Without ``include_free``, the prior's free
    directions do not count as such.
    """
    form, variances, scales = fit.form, fit.prior_variances, fit.likelihood.scales
    directions, columns = form.component_directions, slice(column_count)
    is_flat = np.isinf(variances)
    matrix = directions @ (directions[columns] * np.where(is_flat, 0.0, variances)).T
    flat = _collect_flat_directions(fit, include_free)
    unbounded = flat @ flat[columns].T
    lengths = np.sqrt(compute_row_norms(directions) ** 2 + form.unspanned_squares)
    lengths += compute_row_norms(form.free_directions)
    limits = ZERO_CORRELATION_TOLERANCE * np.outer(lengths, lengths[columns])
    if not fit.likelihood.spans_all_slopes:
        units = build_unit_rows(np.arange(len(scales))[columns], len(scales)).T
        unspanned = form.multiply_basis_gram(units) - directions @ directions[columns].T
        unspanned[np.abs(unspanned) < limits] = 0.0
        if np.isinf(fit.unspanned_variance):
            unbounded += unspanned
        else:
            matrix += fit.unspanned_variance * unspanned
    matrix = np.where(np.abs(unbounded) > limits, np.copysign(np.inf, unbounded), matrix)
    return matrix / scales[:, None] / scales[columns]


def compute_prior_precision(fit: ShrinkageFit) -> Array:
    """Sigma^-1 in the user's units: 0 along a flat prior, and inf where a point mass reaches."""
    form, scales = fit.form, fit.likelihood.scales
    inverse = np.diag(scales)
    if form.prior.basis is not None:
        inverse = np.linalg.solve(form.prior.apply_basis(np.eye(len(scales))), inverse)
    rows = form.eigenvectors.T @ inverse
    variances = fit.prior_variances
    if not fit.likelihood.spans_all_slopes:
        spanned = form.stack_eigenvectors()
        rows = np.vstack([rows, inverse - spanned @ (spanned.T @ inverse)])
        variances = np.append(variances, np.full(len(scales), fit.unspanned_variance))
    is_fixed = variances == 0
    matrix = rows[~is_fixed].T / variances[~is_fixed] @ rows[~is_fixed]
    unbounded, lengths = rows[is_fixed].T @ rows[is_fixed], compute_row_norms(inverse.T)
    limits = ZERO_CORRELATION_TOLERANCE * np.outer(lengths, lengths)
    return np.where(np.abs(unbounded) > limits, np.copysign(np.inf, unbounded), matrix)


def compute_prior_deviations(fit: ShrinkageFit) -> Array:
    """The square root of Sigma's diagonal, without the free directions or Sigma itself."""
    form, variances = fit.form, np.append(fit.prior_variances, fit.unspanned_variance)
    shares = np.column_stack([form.component_directions**2, form.unspanned_squares])
    is_flat = np.isinf(variances)
    is_unbounded = shares @ is_flat > ZERO_CORRELATION_TOLERANCE * shares.sum(axis=1)
    diagonal = np.where(is_unbounded, np.inf, shares @ np.where(is_flat, 0.0, variances))
    return np.sqrt(diagonal) / fit.likelihood.scales


def _collect_flat_directions(fit: ShrinkageFit, include_free: bool) -> Array:
    flat = fit.form.component_directions[:, np.isinf(fit.prior_variances)]
    return np.hstack([flat, fit.form.free_directions]) if include_free else flat
