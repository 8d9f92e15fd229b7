"""Rows to predict for, as linear combinations of the coefficients plus independent offsets.

With absorbed effects, a prediction is (x - the effects in X) beta + the effects in y. In the
classical model the second term is uncorrelated with the coefficients, and is never shrunk.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gridge.design.base import EncodedRows
from gridge.design.rows import RemovedRows, get_design_rows
from gridge.estimation.effects import flag_identified_sums, read_effect_codes
from gridge.estimation.estimate import Estimate
from gridge.exceptions import UnavailableError
from gridge.inference.effect_sandwich import compute_sandwich_terms
from gridge.inference.intervals.base import IntervalMethod
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import Matrix, iterate_row_blocks
from gridge.numerics.demeaning import ColumnEffects
from gridge.numerics.likelihood import ROUNDING_MARGIN


@dataclass(frozen=True)
class PredictionRows:
    """Each array has one entry for each row of ``matrix``."""

    matrix: Matrix
    indices: Array  # among the rows as given
    is_valid: Array  # the row has all its groups, and the sum of their effects is identified
    offsets: Array
    offset_variances: Array


def _get_column_effects(estimate: Estimate) -> ColumnEffects | None:
    rows = estimate.design.rows
    return rows.group_means if isinstance(rows, RemovedRows) else get_design_rows(rows).absorption


def _read_codes(estimate: Estimate, rows: EncodedRows) -> tuple[Array, list[Array]]:
    """For the rows of the matrix: which are valid, and their levels (0 where there is none)."""
    has_groups, level_codes = read_effect_codes(estimate.effects, rows.table, rows.complete)
    has_groups = has_groups[rows.complete]
    codes = np.zeros((len(level_codes), len(has_groups)), np.intp)
    codes[:, has_groups] = level_codes
    return has_groups & flag_identified_sums(estimate.effects, list(codes)), list(codes)


def prepare_rows(
    estimate: Estimate, rows: EncodedRows, fitted_codes: list[Array] | None = None
) -> PredictionRows:
    """``fitted_codes`` are the absorbed levels, if ``rows`` are those of the fit."""
    indices = np.flatnonzero(rows.complete)
    is_valid, variances = np.ones(len(indices), bool), np.zeros(len(indices))
    if not estimate.effects:
        return PredictionRows(rows.matrix, indices, is_valid, variances, variances)
    column_effects = _get_column_effects(estimate)
    if column_effects is None:
        raise UnavailableError(
            "With these absorbed effects (singletons, or several unbalanced sets), get_prediction "
            "needs the rows of the fit, which were removed or not saved. Use predict, or build the "
            "model again from the data."
        )
    is_valid, codes = (is_valid, fitted_codes) if fitted_codes else _read_codes(estimate, rows)
    matrix = column_effects.demean_matrix(rows.matrix, codes)
    if estimate.cov_type.startswith("HC"):
        variances = _compute_robust_variances(estimate, matrix, codes)
    else:
        valid_codes = [levels[is_valid] for levels in codes]
        variances[is_valid] = estimate.scale * column_effects.compute_variances(valid_codes)
    offsets = column_effects.sum_response_effects(codes)
    return PredictionRows(matrix, indices, is_valid, offsets, variances)


def _compute_robust_variances(estimate: Estimate, matrix: Matrix, codes: list[Array]) -> Array:
    rows = get_design_rows(estimate.design.rows)
    variances = compute_sandwich_terms(
        estimate.cov_type, estimate.likelihood, rows, rows.absorption.system, matrix, codes
    )
    # A negative covariance with least squares' coefficients may exceed the shrunk ones' variance.
    return np.maximum(variances, 0) if _is_shrunk(estimate) else variances


def _is_shrunk(estimate: Estimate) -> bool:
    return bool((estimate.fit.shrinkage.shrinkage_factors < 1).any())


def _clear_rounding(estimate: Estimate, matrix: Array) -> Array:
    """Demeaning leaves rounding errors, which would count as a step outside the data's span."""
    likelihood = estimate.likelihood
    if not estimate.effects or len(likelihood.coordinates) == matrix.shape[1]:
        return matrix
    tolerances = ROUNDING_MARGIN * likelihood.rounding_errors[:-1] / np.sqrt(likelihood.nobs)
    return np.where(np.abs(matrix) <= tolerances, 0.0, matrix)


def _flag_nonestimable(estimate: Estimate, matrix: Array) -> Array:
    """Rows that depend on collinear unpenalised columns, which neither data nor prior inform."""
    if not estimate.likelihood.free_null_space.size:
        return np.zeros(len(matrix), bool)
    return estimate.likelihood.build_contrasts(matrix).is_nonestimable


def find_nonestimable_rows(estimate: Estimate, rows: EncodedRows) -> Array:
    """Their indices among the rows as given."""
    matrix, indices = rows.matrix, np.flatnonzero(rows.complete)
    if not estimate.likelihood.free_null_space.size or not len(indices):
        return indices[:0]
    if estimate.effects:
        column_effects = _get_column_effects(estimate)
        if column_effects is None:
            return indices[:0]
        matrix = column_effects.demean_matrix(matrix, _read_codes(estimate, rows)[1])
    flags = [
        _flag_nonestimable(estimate, _clear_rounding(estimate, matrix[block]))
        for block in iterate_row_blocks(matrix.shape)
    ]
    return indices[np.concatenate(flags)]


def _select_df(estimate: Estimate) -> Estimate:
    """Adaptive intervals keep the clusters' df. Others use the residual df, as in statsmodels."""
    least_squares = estimate.least_squares
    if not least_squares.robust or (estimate.inference == "adaptive" and _is_shrunk(estimate)):
        return estimate
    robust = replace(least_squares.robust, df=None)
    return replace(estimate, least_squares=replace(least_squares, robust=robust))


def infer_blocks(
    estimate: Estimate, rows: PredictionRows
) -> Iterator[tuple[Array, IntervalMethod]]:
    """The indices of each block of identified rows, and the inference for their means."""
    estimate = _select_df(estimate)
    for block in iterate_row_blocks(rows.matrix.shape):
        exact = rows.matrix[block]
        matrix, offsets = _clear_rounding(estimate, exact), rows.offsets[block]
        if matrix is not exact:
            offsets = offsets + (exact - matrix) @ estimate.fit.params
        is_valid = rows.is_valid[block] & ~_flag_nonestimable(estimate, matrix)
        if is_valid.any():
            kept = slice(None) if is_valid.all() else is_valid
            variances = rows.offset_variances[block][kept]
            method = estimate.infer_combinations(matrix[kept], offsets[kept], variances)
            yield rows.indices[block][kept], method
