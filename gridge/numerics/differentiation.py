"""Differentiate a row-wise function numerically, with a step for each row."""

from collections.abc import Callable

import numpy as np

from gridge.numerics.arrays import Array

# As a fraction of the variable's range. It balances the truncation error of a central difference
# against rounding: each is then about 1e-10.
INITIAL_STEP = 2.0**-17
# Adjacent secants that agree to this give a second-order estimate within its square.
SECANT_TOLERANCE = 1e-4
# Each refinement divides the step by this. A power of two keeps x + step exact in most rows.
STEP_DIVISOR = 16
# Enough for the logarithm of a variable that spans 20 orders of magnitude.
MAX_REFINEMENT_COUNT = 18
# A secant's rounding error, over function value / step, with room for a few operations.
ROUNDING_ERROR = 16 * np.finfo(float).eps
# The secants' difference falls by this within four refinements at a stationary point.
SMOOTH_DECAY = 1e-4
SCALE_SAMPLE_SIZE = 64

type RowFunction = Callable[[Array, Array | slice], Array]


def differentiate_rows(function: RowFunction, x: Array, low: float, high: float) -> Array:
    """The n x w derivatives at the n points ``x``; NaN where there is none.

    ``function(points, rows)`` evaluates those rows at other points. No point lies outside the
    range from ``low`` to ``high``, extended to ``x``, because splines are undefined there. At a
    kink or a jump the result is the mean of the slopes on either side.
    """
    step = 2.0 ** np.round(np.log2(high - low)) * INITIAL_STEP

    def evaluate(offset: float, rows: Array | slice) -> tuple[Array, Array]:
        """The actual offsets, and the values there. Both are columns; NaN is out of range."""
        start = x[rows]
        points = start + offset
        is_inside = points <= high if offset > 0 else points >= low
        values = function(np.where(is_inside, points, start), rows)
        return np.where(is_inside, points - start, np.nan)[:, None], values

    with np.errstate(all="ignore"):
        center = function(x, slice(None))
        right_step, right = evaluate(step, slice(None))
        left_step, left = evaluate(-step, slice(None))
        slopes = (right - left) / (right_step - left_step)
        difference = np.abs((right - center) / right_step - (left - center) / left_step).max(axis=1)
        sizes = np.abs(slopes).max(axis=1)
        # Without a typical slope, each row near a stationary point would need refinement.
        typical = np.median(np.nan_to_num(sizes[:: len(x) // SCALE_SAMPLE_SIZE + 1]))
        limit = SECANT_TOLERANCE * (sizes + typical)
        limit += ROUNDING_ERROR * np.abs(center).max(axis=1) / step
        rows = np.flatnonzero(~(difference <= limit))
        if rows.size:
            right, left = np.full((2, len(rows), slopes.shape[1]), np.nan)
            for side, offset, inner in (
                (right, step, x[rows] < high),
                (left, -step, x[rows] > low),
            ):
                side[inner] = _refine_one_side(evaluate, rows[inner], offset, slopes.shape[1])
            slopes[rows] = np.where(
                np.isnan(left), right, np.where(np.isnan(right), left, (left + right) / 2)
            )
    return slopes


def _refine_one_side(
    evaluate: Callable[[float, Array], tuple[Array, Array]], rows: Array, step: float, width: int
) -> Array:
    """Extrapolate two secants on one side to x, without the value at x, which may be a jump."""
    slopes, pending = np.full((len(rows), width), np.nan), np.arange(len(rows))
    first_differences = np.full(len(rows), np.nan)
    for _ in range(MAX_REFINEMENT_COUNT):
        if not pending.size:
            break
        (t1, f1), (t2, f2), (t3, f3) = (evaluate(m * step, rows[pending]) for m in (1, 2, 3))
        near, far = (f2 - f1) / (t2 - t1), (f3 - f2) / (t3 - t2)
        difference = np.abs(far - near).max(axis=1)
        limit = SECANT_TOLERANCE * np.abs(near).max(axis=1)
        limit += ROUNDING_ERROR * np.abs(f1).max(axis=1) / abs(step)
        is_converged = difference <= np.fmax(limit, SMOOTH_DECAY * first_differences[pending])
        slopes[pending[is_converged]] = (near - (far - near) * (t1 + t2) / (t3 - t1))[is_converged]
        is_first = np.isnan(first_differences[pending])
        first_differences[pending[is_first]] = difference[is_first]
        pending, step = pending[~is_converged], step / STEP_DIVISOR
    return slopes
