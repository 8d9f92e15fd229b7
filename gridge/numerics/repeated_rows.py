"""Detect an exact fit that is due only to repeated rows."""

from dataclasses import replace
from hashlib import blake2b

import numpy as np

from gridge.numerics.blocks import iterate_row_blocks
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.sample import RowSource, Sample

# Rows that recur more often than this, on average, are taken for cells of a design without noise.
MAX_MEAN_REPEATS = 4
# A residual sum of squares below this fraction of the total is rounding error.
EXACT_FIT_TOLERANCE = 1e-12


def discount_repeated_rows(likelihood: QuadraticLikelihood, rows: RowSource) -> QuadraticLikelihood:
    """Give no residual degrees of freedom to a fit that has them only from repeated rows.

    A wide design fits any rows, and so their copies too, as in a bootstrap sample. That is no
    evidence that there is no noise.
    """
    exact = (
        likelihood.df_resid and likelihood.residual_ss < EXACT_FIT_TOLERANCE * likelihood.total_ss
    )
    if not exact or likelihood.nobs > MAX_MEAN_REPEATS * likelihood.rank:
        return likelihood
    if len(set().union(*rows.map(_hash_rows))) != likelihood.rank:
        return likelihood
    return replace(likelihood, repeated_row_count=likelihood.df_resid, residual_ss=0.0)


def _hash_rows(sample: Sample) -> set[bytes]:
    return {
        blake2b(row.tobytes(), digest_size=16).digest()
        for rows in iterate_row_blocks(sample.exog.shape)
        for row in np.column_stack([sample.exog[rows], sample.endog[rows]]) + 0.0
    }
