"""Reduce the rows to a small Gram factor that can be merged across parts.

With A = sqrt(w) [1, X - shift, y - shift], a *Gram factor* is any F with F'F = A'A. Subtracting
a rough mean first costs nothing in generality, since the column of ones can undo it, and
prevents cancellation when the origin is large.

Cholesky on A'A is the fastest way to F, and is taken where it is safe. Householder QR takes
over otherwise, and for few rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from gridge.numerics.arrays import Array, compute_column_norms
from gridge.numerics.cholesky import compute_cholesky_factor
from gridge.numerics.sample import Sample, build_shifted_block
from gridge.numerics.threads import partition_blocks

# The mean of a constant column is off by far less than this fraction, from rounding in its sum.
CONSTANT_MEAN_TOLERANCE = 1e-9
# Fewer rows than this accumulate little rounding error in one QR, so they are not split.
MIN_SPLIT_ROW_COUNT = 1024


@dataclass(frozen=True)
class GramFactor:
    matrix: Array  # (at most k + 2) x (k + 2)
    shift: Array  # k + 1
    nobs: int

    @cached_property
    def norms(self) -> Array:
        """Of the shifted columns of [X y]."""
        return compute_column_norms(self.matrix)[1:]

    def shift_origin(self, shift: Array) -> GramFactor:
        """The same rows, measured from another origin."""
        return GramFactor(self.select_columns(np.arange(len(shift) + 1), shift), shift, self.nobs)

    def select_columns(self, indices: Array, shift: Array) -> Array:
        """Some columns of the factor, at ascending ``indices``, measured from another origin.

        The result can be a view.
        """
        offsets = np.concatenate([[0.0], self.shift - shift])[indices]
        (moved,) = offsets.nonzero()
        if not moved.size and indices.size and indices[-1] - indices[0] == len(indices) - 1:
            return self.matrix[:, indices[0] : indices[-1] + 1]
        columns = self.matrix.take(indices, axis=1)
        columns[:, moved] += self.matrix[:, :1] * offsets[moved]
        return columns

    def __add__(self, other: GramFactor) -> GramFactor:
        stacked = np.vstack([self.matrix, other.shift_origin(self.shift).matrix])
        return GramFactor(_compress_rows(stacked), self.shift, self.nobs + other.nobs)


def reduce_rows(sample: Sample) -> GramFactor:
    """One pass over the rows. NaN or inf in them ends up in the factor, for the caller to see."""
    nobs, width = sample.exog.shape[0], sample.exog.shape[1] + 2
    pilot_size = max(4 * width, 512)
    with np.errstate(all="ignore"):
        if nobs <= 2 * pilot_size:
            whole = replace(sample, exog=sample.exog[:])
            shift = _estimate_shift(whole)
            return GramFactor(
                _compress_rows(build_shifted_block(whole, slice(None), shift)), shift, nobs
            )
        pilot = _select_pilot_rows(sample, pilot_size)
        shift = _estimate_shift(pilot)
        with partition_blocks(sample.exog.shape) as partitions:
            matrix = compute_cholesky_factor(sample, pilot, shift, partitions)
        if matrix is None:
            matrix = _compute_qr_factor(sample, shift, 0, nobs)
        return GramFactor(matrix, shift, nobs)


def _compress_rows(matrix: Array) -> Array:
    """A factor with no more rows than columns. A wide one is small enough as it is."""
    if len(matrix) <= matrix.shape[1]:
        return matrix
    return np.asarray(np.linalg.qr(matrix, "r"))


def _select_pilot_rows(sample: Sample, size: int) -> Sample:
    """Evenly spaced rows, so that sorted data show their whole range."""
    rows = slice(None, None, len(sample.endog) // size | 1)
    weights = None if sample.weights is None else sample.weights[rows]
    return Sample(sample.exog[rows], sample.endog[rows], weights)


def _estimate_shift(sample: Sample) -> Array:
    """Column means, exact for a constant column, so that it shifts to exactly zero."""
    exog = sample.exog[:]
    # A product sums the rows several times faster than ``mean`` does.
    weights = np.full(len(exog), 1 / len(exog))
    mean = np.concatenate([weights @ exog, [weights @ sample.endog]])
    first = np.concatenate([exog[0], sample.endog[:1]])
    return np.where(np.abs(mean - first) <= CONSTANT_MEAN_TOLERANCE * np.abs(first), first, mean)


def _compute_qr_factor(sample: Sample, shift: Array, start: int, stop: int) -> Array:
    """Householder QR of some rows, by halves, so that rounding errors do not pile up."""
    width = len(shift) + 1
    panel = min(width, int(np.clip(width // 16, 4, 32)))
    if stop - start > max(MIN_SPLIT_ROW_COUNT, 32 * width):
        middle = (start + stop) // 2
        halves = (
            _compute_qr_factor(sample, shift, start, middle),
            _compute_qr_factor(sample, shift, middle, stop),
        )
        return lapack.dtpqrt(width, panel, *halves, overwrite_a=True, overwrite_b=True)[0]
    # Measured from one of their own, rows that repeat or barely differ lose nothing in the sums.
    first_row = np.append(sample.exog[start : start + 1], sample.endog[start])
    block = build_shifted_block(sample, slice(start, stop), first_row, "F")
    matrix = np.zeros((width, width), order="F")
    matrix = lapack.dtpqrt(0, panel, matrix, block, overwrite_a=True, overwrite_b=True)[0]
    matrix[0, 1:] += matrix[0, 0] * (first_row - shift)
    return matrix
