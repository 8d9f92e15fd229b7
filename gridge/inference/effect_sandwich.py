"""The terms that absorbed effects add to a prediction's HC0 to HC3 variance.

A new row has the dummies d and the demeaned regressors x. With q = (D'WD)^- d, the demeaned design
X and the squared scores V, the dummy regression's sandwich gives x' cov(beta) x, plus

    q' D'VD q + 2 q' D'VX (X'WX)^- x.

D'VD and D'VX are the sums by level that absorb the effects, with V in place of the weights W.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array, compute_column_norms
from gridge.numerics.blocks import Matrix, iterate_row_blocks
from gridge.numerics.demeaning import sum_level_values
from gridge.numerics.effect_system import MAX_DENSE_LEVELS, EffectSystem
from gridge.numerics.level_sums import merge_summaries, summarize_part
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.projection import (
    ProjectedBlock,
    compute_absorbed_leverage,
    compute_residual_fractions,
    scan_rows,
)
from gridge.numerics.sample import RowSource, Sample, get_weights

# The power of 1 - leverage that divides a squared residual.
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


def compute_sandwich_terms(
    kind: str,
    likelihood: QuadraticLikelihood,
    rows: RowSource,
    system: EffectSystem,
    matrix: Matrix,
    codes: Sequence[Array],
) -> Array:
    """For each row of the demeaned ``matrix``, whose levels are ``codes``. It takes one pass."""
    if not system.has_half_inverse:
        raise GRidgeError(
            f"The smaller sets in absorb have over {MAX_DENSE_LEVELS:,} levels, too many for "
            f"get_prediction under cov_type={kind!r}. Use 'nonrobust' or 'cluster', or predict."
        )
    summarize = partial(_summarize_scores, kind, likelihood, system.level_counts)
    total, meat = merge_summaries(scan_rows(rows, likelihood, summarize), system.level_counts)
    sums = [sums[1:-1].T + np.outer(sums[0], total.shift[:-1]) for sums in total.sums]
    norms = sum(
        compute_column_norms(by_level / np.sqrt(totals[:, None]))
        for by_level, totals in zip(sums, system.totals, strict=True)
    )
    comovements, basis = system.solve(sums, np.asarray(norms)), likelihood.build_orthonormal_basis()
    variances = _compute_effect_terms(system, meat, codes)
    for block in iterate_row_blocks(matrix.shape):
        left = sum_level_values(comovements, [levels[block] for levels in codes]) @ basis
        right = matrix[block] @ basis / likelihood.mean_weight
        variances[block] += 2 * np.einsum("ij,ij->i", left, right)
    return variances


def _summarize_scores(
    kind: str,
    likelihood: QuadraticLikelihood,
    level_counts: list[int],
    sample: Sample,
    blocks: Iterator[ProjectedBlock],
) -> Any:
    leverage, squares = compute_absorbed_leverage(sample), np.empty(len(sample.endog))
    correction = likelihood.nobs / likelihood.df_resid if kind == "HC1" else 1.0
    for block in blocks:
        fractions = compute_residual_fractions(block, leverage)
        # A row of leverage 1, such as a singleton, shows nothing of its own variance.
        squares[block.rows] = np.divide(
            correction * block.residual**2,
            fractions ** LEVERAGE_POWERS[kind],
            out=np.full(len(fractions), likelihood.residual_ss / likelihood.df_resid),
            where=fractions > 0,
        )
    squares *= likelihood.mean_weight * get_weights(sample)
    weights = np.maximum(squares, np.finfo(float).tiny)
    return summarize_part(level_counts, replace(sample, weights=weights))


def _compute_effect_terms(
    system: EffectSystem, meat: EffectSystem, codes: Sequence[Array]
) -> Array:
    """q' D'VD q. On the other sets q is r = S^- (the reduced row); the swept set's follows."""
    levels, totals = codes[system.swept], system.totals[system.swept]
    variances = (meat.totals[system.swept] / totals**2)[levels]
    if not system.cross or not meat.cross:
        return variances
    means = sparse.diags_array(1 / totals) @ system.cross.load_matrix()
    pairs = meat.cross.load_matrix()
    # By swept level, the sum of V times the reduced rows; then the sum of their outer products.
    reduced_sums = pairs - sparse.diags_array(meat.totals[system.swept]) @ means
    inner = np.diag(np.concatenate([meat.totals[index] for index in system.other_columns]))
    inner -= (pairs.T @ means + means.T @ reduced_sums).toarray()
    if meat.other_pairs is not None:
        inner += (meat.other_pairs + meat.other_pairs.T).toarray()
    sandwich = system.inverse @ inner @ system.inverse
    for block in iterate_row_blocks((len(levels), system.other_count)):
        reduced = system.build_reduced_rows([by_row[block] for by_row in codes])
        own = reduced_sums[levels[block]] @ system.inverse * (2 / totals[levels[block], None])
        variances[block] += reduced.multiply(reduced @ sandwich + own).sum(axis=1)
    return variances
