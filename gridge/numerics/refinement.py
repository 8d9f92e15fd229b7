"""Iterative refinement of least squares' coefficients."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gridge.numerics.arrays import Array
from gridge.numerics.blocks import iterate_row_blocks
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.sample import RowSource, Sample

# Up to this size the extra pass costs less than the fit's fixed work.
MAX_SMALL_CELL_COUNT = 5_000
# Where the condition number and each mean over its spread are below this, float64's
# rounding leaves at least twelve digits without it.
MAX_UNREFINED_AMPLIFICATION = 30.0
# Below this unexplained fraction, rounding starts to show beside the standard errors.
CLOSE_FIT_FRACTION = 1e-6
# Above this ratio of eigenvalues, fewer than eight digits are left.
EXTREME_EIGENVALUE_RATIO = 1e17


def refine_solution(likelihood: QuadraticLikelihood, rows: RowSource) -> QuadraticLikelihood:
    """Refine least squares once, from residuals in extended precision.

    That takes another pass, so it is done only where it is cheap and helps, where few digits are
    left, or where a few columns fit so closely that rounding shows beside the standard errors.
    It restores two digits or so to an intercept that is small beside the terms cancelling in it.
    """
    values = likelihood.eigenvalues
    extreme = values.size and values[0] > EXTREME_EIGENVALUE_RATIO * values[-1]
    close_fit = likelihood.residual_ss < CLOSE_FIT_FRACTION * likelihood.total_ss
    is_small = likelihood.nobs * len(likelihood.origin) <= MAX_SMALL_CELL_COUNT
    is_amplified = is_small and _amplifies_rounding(likelihood)
    if not likelihood.spans_all_slopes or not (
        extreme or is_amplified or (close_fit and len(values) < 10)
    ):
        return likelihood
    basis = likelihood.build_orthonormal_basis()
    gradient: Any = sum(
        rows.map(partial(_compute_gradient, likelihood.ols_params, likelihood.origin[:-1]))
    )
    step = basis @ (gradient @ basis).astype(float) / likelihood.mean_weight
    return replace(
        likelihood, refinement=step - likelihood.constant * (likelihood.origin[:-1] @ step)
    )


def _amplifies_rounding(likelihood: QuadraticLikelihood) -> bool:
    if likelihood.condition_number > MAX_UNREFINED_AMPLIFICATION or likelihood.free_rank != 1:
        return True
    means = np.abs(likelihood.origin[:-1][likelihood.penalized]) / likelihood.scales
    noise = np.sqrt(likelihood.residual_ss / likelihood.nobs)
    return bool(
        means.max(initial=0.0) > MAX_UNREFINED_AMPLIFICATION
        or abs(likelihood.origin[-1]) > MAX_UNREFINED_AMPLIFICATION * noise
    )


def _compute_gradient(params: Array, origin: Array, sample: Sample) -> Any:
    total: Any = 0.0
    for rows in iterate_row_blocks(sample.exog.shape):
        exog = sample.exog[rows].astype(np.longdouble, order="F")
        residual = sample.endog[rows] - exog @ params
        if sample.weights is not None:
            residual *= sample.weights[rows]
        # Unlike a product of long doubles, sum() adds pairwise.
        total += ((exog - origin).T * residual).sum(axis=1)
    return total
