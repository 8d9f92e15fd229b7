"""The rows of leverage 1, found during an estimator's own pass."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.projection import (
    LEVERAGE_TOLERANCE,
    ProjectedBlock,
    compute_absorbed_leverage,
    scan_rows,
)
from gridge.numerics.sample import RowSource, Sample

# The absorbed effects' leverage is costly, so it is computed only if some row has a residual below
# this fraction of the root mean square, and at least this leverage due to the regressors.
RESIDUAL_TOLERANCE = 1e-7
MIN_REGRESSOR_LEVERAGE = 1e-3


def scan_confined_rows(
    rows: RowSource,
    likelihood: QuadraticLikelihood,
    function: Callable[[Sample, Iterator[ProjectedBlock]], Any],
    combine: Callable[[Iterator[Any]], Any],
) -> tuple[Any, Array]:
    """``combine`` of each part's ``function``, and the basis rows that have leverage 1."""
    deviation = np.sqrt(likelihood.residual_ss / likelihood.nobs)
    max_residual = RESIDUAL_TOLERANCE * deviation + likelihood.rounding_errors[-1]
    confined = []

    def iterate_results() -> Iterator[Any]:
        for result, confined_indices in scan_rows(
            rows, likelihood, partial(_scan_part, function, max_residual)
        ):
            confined.append(confined_indices)
            yield result

    return combine(iterate_results()), np.concatenate(confined)


def _scan_part(
    function: Callable[..., Any],
    max_residual: float,
    sample: Sample,
    blocks: Iterator[ProjectedBlock],
) -> tuple[Any, Array]:
    indices, candidates = [], []

    def iterate_blocks() -> Iterator[ProjectedBlock]:
        for block in blocks:
            leverage = np.einsum("ij,ij->i", block.basis, block.basis)
            if sample.absorbed_codes:
                is_fitted = np.abs(block.residual) <= max_residual
                confined_indices = np.flatnonzero(is_fitted & (leverage > MIN_REGRESSOR_LEVERAGE))
            else:
                confined_indices = np.flatnonzero(1 - leverage <= LEVERAGE_TOLERANCE)
            indices.append(confined_indices + block.rows.start)
            candidates.append(block.basis[confined_indices])
            yield block

    result, basis = function(sample, iterate_blocks()), np.concatenate(candidates)
    if len(basis):
        # Effects too large for leverages leave the zero residual as the only evidence.
        with suppress(GRidgeError):
            if (absorbed := compute_absorbed_leverage(sample)) is not None:
                leverage = absorbed[np.concatenate(indices)] + np.sum(basis**2, axis=1)
                basis = basis[1 - leverage <= LEVERAGE_TOLERANCE]
    return result, basis
