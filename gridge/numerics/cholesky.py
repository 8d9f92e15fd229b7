"""A factor of A = sqrt(w) [1, X - shift, y - shift] by way of A'A, where that is safe.

Forming A'A squares the condition number. So a pilot sample picks a change of columns that
makes A well conditioned, and the result is accepted only if the finished A'A confirms that.
"""

from functools import partial

import numpy as np

from gridge.numerics.arrays import Array
from gridge.numerics.sample import Sample, build_shifted_block
from gridge.numerics.threads import sum_blocks

# The largest ratio of eigenvalues for which a Gram matrix still gives 12 digits.
SAFE_EIGENVALUE_RATIO = 1e4


def compute_cholesky_factor(
    sample: Sample, pilot: Sample, shift: Array, partitions: list[list[slice]]
) -> Array | None:
    """None where digits would be lost."""
    block = build_shifted_block(pilot, slice(None), shift)
    if not np.isfinite(block).all():
        return None
    pilot_gram = block.T @ block
    if _factor_if_well_conditioned(pilot_gram[:-1, :-1]) is None:
        rotation, inverse_transform = _find_principal_axes(block)
        gram = sum_blocks(partial(_compute_rotated_gram, sample, shift, rotation), partitions)
    else:
        # X is well conditioned, so only y can lose digits: it is replaced by its pilot residual.
        nonzero, pilot_params = (
            np.flatnonzero(pilot_gram.diagonal()[:-1]),
            np.zeros(len(pilot_gram)),
        )
        pilot_params[nonzero] = np.linalg.solve(
            pilot_gram[np.ix_(nonzero, nonzero)], pilot_gram[nonzero, -1]
        )
        inverse_transform = np.eye(len(pilot_params))
        inverse_transform[:, -1] += pilot_params
        gram = sum_blocks(partial(_compute_residual_gram, sample, shift, pilot_params), partitions)
    gram_factor = _factor_if_well_conditioned(gram)
    return None if gram_factor is None else gram_factor @ inverse_transform


def _compute_rotated_gram(sample: Sample, shift: Array, rotation: Array, rows: slice) -> Array:
    rotated = rotation @ build_shifted_block(sample, rows, shift).T
    return rotated @ rotated.T


def _compute_residual_gram(sample: Sample, shift: Array, pilot_params: Array, rows: slice) -> Array:
    block = build_shifted_block(sample, rows, shift)
    block[:, -1] -= block @ pilot_params
    return block.T @ block


def _find_principal_axes(pilot: Array) -> tuple[Array, Array]:
    """A rotation that leaves the columns nearly orthogonal, and what undoes it in the factor.

    Their lengths then differ widely, but Cholesky's accuracy does not depend on that.
    """
    norms = np.linalg.norm(pilot, axis=0)
    nonzero = np.flatnonzero(norms)
    axes = np.linalg.svd(np.linalg.qr(pilot[:, nonzero] / norms[nonzero], "r"))[2]
    rotation, inverse_transform = np.eye(len(norms)), np.eye(len(norms))
    rotation[np.ix_(nonzero, nonzero)] = axes / norms[nonzero]
    inverse_transform[np.ix_(nonzero, nonzero)] = axes * norms[nonzero]
    return rotation, inverse_transform


def _factor_if_well_conditioned(gram: Array) -> Array | None:
    """A factor of ``gram`` if its nonzero columns, equilibrated, are well conditioned."""
    if not np.isfinite(gram).all():
        return None
    nonzero = np.flatnonzero(gram.diagonal())
    norms = np.sqrt(gram.diagonal()[nonzero])
    correlation = gram[np.ix_(nonzero, nonzero)] / np.outer(norms, norms)
    # Either norm bounds the largest eigenvalue, and Cholesky fails if the least is below the shift.
    bound = min(np.abs(correlation).sum(axis=0).max(), np.linalg.norm(correlation))
    try:
        np.linalg.cholesky(correlation - bound / SAFE_EIGENVALUE_RATIO * np.eye(len(norms)))
    except np.linalg.LinAlgError:
        return None
    gram_factor = np.zeros_like(gram)
    gram_factor[np.ix_(nonzero, nonzero)] = np.linalg.cholesky(correlation).T * norms
    return gram_factor
