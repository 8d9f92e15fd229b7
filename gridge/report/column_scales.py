"""The unit in which a plot compares each coefficient: a standard deviation, or 1 for a dummy."""

import numpy as np

from gridge.design.formula.encoder import FormulaEncoder
from gridge.design.roles import flag_indicator_moments
from gridge.design.rows import DesignRows
from gridge.estimation.estimate import Estimate
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import iterate_row_blocks
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.sample import Sample, get_weights


def compute_penalized_scales(likelihood: QuadraticLikelihood) -> Array:
    """The penalised columns' root mean squares, after the other columns are partialled out."""
    squares = likelihood.eigenvectors**2 @ likelihood.eigenvalues
    return likelihood.scales * np.sqrt(squares / likelihood.nobs)


def _compute_moments(likelihood: QuadraticLikelihood) -> tuple[Array, Array, Array]:
    """Each column's mean, standard deviation and mean square, without a pass over the rows.

    Without a constant the means are unknown, and are taken as 0.
    """
    penalized, free_scales = likelihood.penalized, likelihood.free_scales
    # The columns' coordinates on an orthonormal basis of the unpenalised ones.
    coordinates = np.empty((likelihood.free_rank, len(penalized)))
    free = np.linalg.pinv(likelihood.free_loadings * free_scales[:, None]) * free_scales
    coordinates[:, ~penalized] = free
    coordinates[:, penalized] = free @ likelihood.auxiliary * likelihood.scales
    # A GLM's weights do not sum to n.
    total_weight = np.sum((coordinates @ likelihood.constant) ** 2) or likelihood.nobs
    coordinates /= np.sqrt(total_weight)
    ones = coordinates @ likelihood.constant
    shifted_means = ones @ coordinates
    variances = np.sum((coordinates - np.outer(ones, shifted_means)) ** 2, axis=0)
    variances[penalized] += (
        compute_penalized_scales(likelihood) ** 2 * likelihood.nobs / total_weight
    )
    means = shifted_means + likelihood.origin[:-1]
    return means, np.sqrt(variances), variances + means**2


def compute_column_units(estimate: Estimate) -> tuple[Array, Array, bool]:
    """The standard deviations, the dummies' flags, and whether the former are within groups."""
    likelihood, rows, encoder = estimate.likelihood, estimate.design.rows, estimate.encoder
    means, deviations, squares = _compute_moments(likelihood)
    is_glm, is_within = bool(likelihood.effective_row_count), bool(likelihood.absorbed_rank)
    if is_glm and likelihood.is_standardized:
        # A GLM's moments are under its working weights, but its scales are not.
        deviations[likelihood.penalized] = likelihood.scales
    if isinstance(rows, DesignRows) and (is_glm or not likelihood.constant.any()):
        sums = np.sum(list(rows.raw.map(_sum_powers)), axis=0)
        means, squares = sums[0] / sums[2], sums[1] / sums[2]
        if is_glm or not is_within:
            deviations, is_within = np.sqrt(np.maximum(squares - means**2, 0)), False
    is_dummy = flag_indicator_moments(means, squares)
    if isinstance(encoder, FormulaEncoder):
        for product, columns in encoder.coding.iterate_products():
            is_dummy[columns] |= len(product.contrasts) == len(product.factors)
    return deviations, is_dummy, is_within


def _sum_powers(sample: Sample) -> Array:
    """3 x k: the weighted sums of each column, of its square and of 1."""
    sums = np.zeros((3, sample.exog.shape[1]))
    for rows in iterate_row_blocks(sample.exog.shape):
        block = sample.exog[rows]
        weights = get_weights(sample, rows)
        sums += [weights @ block, weights @ block**2, np.full(block.shape[1], weights.sum())]
    return sums
