"""Each restriction of ``shrink_toward``: its unshrunk test, and how far the fit moved toward it."""

from typing import NamedTuple

import numpy as np
from scipy import special

from gridge.estimation.estimate import Estimate
from gridge.estimation.restriction_options import format_restriction
from gridge.inference.hypotheses import run_joint_test
from gridge.inference.intervals.exact import ExactIntervals
from gridge.numerics.arrays import Array

# A deviation below this fraction of the terms that cancel in it is their rounding error.
ZERO_DEVIATION_TOLERANCE = 1e-12


class RestrictionRecord(NamedTuple):
    restriction: str
    df: int
    statistic: float
    pvalue: float
    ols_deviation: float
    deviation: float
    moved: float


def assess_restrictions(estimate: Estimate) -> list[RestrictionRecord]:
    """One record for each ``Smooth``, and one for each row of the other restrictions."""
    records = []
    for restriction in estimate.problem.restrictions:
        matrix, values = restriction.matrix, restriction.values
        if restriction.has_comparable_rows or len(values) == 1:
            records.append(_assess_rows(estimate, restriction.label, matrix, values))
            continue
        for row, value in zip(matrix, values, strict=True):
            label = format_restriction(row, value, estimate.encoder.names)
            records.append(_assess_rows(estimate, label, row[None], value[None]))
    return records


def _assess_rows(estimate: Estimate, label: str, matrix: Array, values: Array) -> RestrictionRecord:
    baseline, count = estimate.baseline, len(values)
    method = ExactIntervals(baseline.covariances, matrix)
    before, after = method.ols_estimates - values, matrix @ estimate.fit.params - values
    limits = ZERO_DEVIATION_TOLERANCE * (np.abs(matrix) @ np.abs(estimate.fit.params))
    before, after = (np.where(np.abs(x) <= limits, 0.0, x) for x in (before, after))
    # A GLM's baseline marks by NaN offsets the coefficients that have no finite estimate.
    if np.any(matrix * np.isnan(baseline.offsets)):
        before = before * np.nan
    statistic = pvalue = moved = np.nan
    if np.isfinite(before).all():
        if before.any():
            # Weighting by least squares' precision makes this free of the rows' scales.
            loadings = method.ols_contrasts.loadings
            start, end = np.linalg.lstsq(loadings, np.column_stack([before, after]))[0].T
            moved = 1 - end @ start / (start @ start)
        test = run_joint_test(method, values)
        statistic, count, pvalue = test.chi2, test.count, special.chdtrc(test.count, test.chi2)
        if method.least_squares.use_t:
            statistic, pvalue = test.fvalue, special.fdtrc(count, test.df, test.fvalue)
    sizes = [float(x[0] if len(x) == 1 else np.sqrt(np.mean(x**2))) for x in (before, after)]
    return RestrictionRecord(label, count, statistic, pvalue, sizes[0], sizes[1], moved)
