"""Further passes over the rows, in the likelihood's orthonormal basis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import iterate_row_blocks
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.sample import RowSource, Sample, build_shifted_block

# A row whose leverage is this close to 1 is fitted exactly, but for rounding in the basis.
LEVERAGE_TOLERANCE = 1e-10
# Two summations of the same squared residuals agree to this fraction.
RESIDUAL_NORM_TOLERANCE = 1e-11


@dataclass(frozen=True)
class ProjectedBlock:
    """A block of weighted rows."""

    rows: slice
    basis: Array  # the regressors, in coordinates
    residual: Array  # of least squares


def compute_residual_fractions(block: ProjectedBlock, absorbed: Array | None) -> Array:
    """One minus least squares' leverage; exactly zero for rows that it fits by construction."""
    fractions = 1 - np.einsum("ij,ij->i", block.basis, block.basis)
    if absorbed is not None:
        fractions -= absorbed[block.rows]
    return np.where(fractions > LEVERAGE_TOLERANCE, fractions, 0.0)


def compute_absorbed_leverage(sample: Sample) -> Array | None:
    return sample.absorbed_leverage() if sample.absorbed_leverage else None


def scan_rows[T](
    rows: RowSource, likelihood: QuadraticLikelihood, function: Callable[..., T], groups: Any = None
) -> Iterator[T]:
    """Yield ``function(sample, blocks, *labels)`` for each part, and check the rows.

    The data may belong to the caller, who is free to edit them after the fit. The residual
    sum of squares found on the way tells whether they did.
    """
    transform = np.zeros((len(likelihood.origin) + 1, len(likelihood.coordinates) + 1))
    transform[1:-1, :-1] = likelihood.build_orthonormal_basis()
    transform[1:, -1] = np.append(-likelihood.compute_shifted_params(likelihood.ols_slopes), 1.0)
    transform /= np.sqrt(likelihood.mean_weight)
    residual_ss = 0.0
    for result, squares in rows.map(
        partial(_scan_part, function, likelihood.origin, transform), groups
    ):
        residual_ss += squares
        yield result
    check_rows_unchanged(likelihood, residual_ss)


def _scan_part[T](
    function: Callable[..., T], origin: Array, transform: Array, sample: Sample, *labels: Any
) -> tuple[T, float]:
    squares = []

    def iterate_blocks() -> Iterator[ProjectedBlock]:
        for rows in iterate_row_blocks(sample.exog.shape):
            projected = transform.T @ build_shifted_block(sample, rows, origin).T
            squares.append(projected[-1] @ projected[-1])
            yield ProjectedBlock(rows, projected[:-1].T, projected[-1])

    with np.errstate(invalid="ignore", over="ignore"):
        return function(sample, iterate_blocks(), *labels), sum(squares)


def compute_residuals(sample: Sample, likelihood: QuadraticLikelihood, slopes: Array) -> Array:
    """y minus the fit with these standardised slopes. The rows must be unchanged."""
    transforms = np.zeros((2, len(likelihood.origin) + 1))
    transforms[:, 1:-1] = (
        -likelihood.compute_shifted_params(slopes),
        -likelihood.compute_shifted_params(likelihood.ols_slopes),
    )
    transforms[:, -1] = 1.0
    residuals, squares = np.empty(len(sample.endog)), 0.0
    with np.errstate(invalid="ignore", over="ignore"):
        for rows in iterate_row_blocks(sample.exog.shape):
            residuals[rows], unshrunk = (
                transforms @ build_shifted_block(sample, rows, likelihood.origin).T
            )
            squares += unshrunk @ unshrunk
    check_rows_unchanged(likelihood, squares / likelihood.mean_weight)
    return residuals if sample.weights is None else residuals / np.sqrt(sample.weights)


def check_rows_unchanged(likelihood: QuadraticLikelihood, residual_ss: float) -> None:
    """Raise unless least squares leaves the residual sum of squares that it left at the fit."""
    # A residual's rounding error grows with the terms that cancel in it.
    terms = (
        np.abs(likelihood.compute_shifted_params(likelihood.ols_slopes))
        @ likelihood.rounding_errors[:-1]
        + likelihood.rounding_errors[-1]
    )
    expected = np.sqrt(likelihood.residual_ss)
    if not abs(np.sqrt(residual_ss) - expected) <= RESIDUAL_NORM_TOLERANCE * expected + 10 * terms:
        raise GRidgeError(
            "The data have changed since the model was built, so nothing more can be computed "
            "from the rows. Build the model again, or pass it a copy of the data."
        )
