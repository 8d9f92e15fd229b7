"""The term-wise basis, in which a prior does not depend on how the terms are coded.

Each interaction or power is residualised on its lower-order terms, which removes the origin and
the base levels. Each term is then whitened, which removes the units and the contrasts.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gridge.numerics.arrays import Array, compute_column_norms
from gridge.numerics.eigenspaces import RANK_TOLERANCE
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.priors.prior import Basis, Prior, build_coordinate_map, is_dense_affordable
from gridge.priors.restrictions import Restriction, flag_restricted_columns, restrict_prior

# The prior variance of a second-order term over a first-order one's, and of each higher order
# over the one below it.
SECOND_ORDER_VARIANCE = 0.05
HIGHER_ORDER_VARIANCE = 0.3
# What is left of a standardised column is rounding error below this fraction of its length,
# unless the design has a singular value as small.
NULL_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Term:
    """A term that has several columns or lower-order terms. Indices count penalised columns."""

    columns: Array
    lower_columns: Array
    order: int  # 1, plus its degree less the least degree among its lower-order terms
    contains_unpenalized: bool  # one of those terms is unpenalised

    @property
    def variance(self) -> float:
        if self.order == 1:
            return 1.0
        return SECOND_ORDER_VARIANCE * HIGHER_ORDER_VARIANCE ** (self.order - 2)


def build_term_prior(
    likelihood: QuadraticLikelihood, terms: list[Term], restrictions: tuple[Restriction, ...]
) -> Prior:
    prior = Prior()
    if terms and likelihood.eigenvalues.size:
        is_restricted = flag_restricted_columns(restrictions, len(likelihood.penalized))
        basis = build_term_basis(
            build_coordinate_map(likelihood), likelihood, terms, is_restricted[likelihood.penalized]
        )
        prior = Prior(basis=basis, block_ids=list_block_ids(terms, len(likelihood.scales)))
    return restrict_prior(likelihood, prior, restrictions) if restrictions else prior


def list_block_ids(terms: Iterable[Term], column_count: int) -> Array:
    """For each column, the first column of its term."""
    block_ids = np.arange(column_count)
    for term in terms:
        block_ids[term.columns] = term.columns[0]
    return block_ids


def build_term_basis(
    mapping: Array, likelihood: QuadraticLikelihood, terms: Iterable[Term], restricted: Array
) -> Basis:
    """W (p x p), for a ``mapping`` (r x p) that has the columns' Gram matrix.

    The slopes of the ``restricted`` columns (p flags) stay entries of u. Any column that is in
    none of the ``terms`` is a first-order term of its own.
    """
    norms, length = compute_column_norms(mapping), np.sqrt(likelihood.nobs)
    null_limit = min(NULL_TOLERANCE * length, np.sqrt(likelihood.eigenvalues[-1]) / 2)
    diagonal = length / np.where((norms > null_limit) & ~restricted, norms, length)
    blocks = []
    for term in terms:
        columns, lower = term.columns, term.lower_columns
        residuals, projection = mapping[:, columns], np.zeros((0, len(columns)))
        if lower.size:
            projection = np.linalg.lstsq(mapping[:, lower], residuals, rcond=RANK_TOLERANCE)[0]
            residuals = residuals - mapping[:, lower] @ projection
        transform, is_shrunk = np.eye(len(columns)), ~restricted[columns]
        whitening = _compute_whitening(residuals[:, is_shrunk], length, null_limit)
        transform[np.ix_(is_shrunk, is_shrunk)] = whitening * np.sqrt(term.variance)
        projection[restricted[lower]] = 0.0
        blocks.append((np.append(columns, lower), columns, transform, -projection @ transform))
        diagonal[columns] = 0.0

    is_dense = is_dense_affordable(mapping.shape)
    basis = np.diag(diagonal) if is_dense else sparse.diags_array(diagonal, format="lil")
    for rows, columns, *values in blocks:
        basis[rows[:, None], columns] = np.vstack(values)
    return basis if is_dense else sparse.csr_array(basis)


def _compute_whitening(columns: Array, length: float, null_limit: float) -> Array:
    """The symmetric matrix that makes ``columns`` orthogonal, of the given ``length``.

    A combination that vanishes keeps its scale.
    """
    _, values, transposed = np.linalg.svd(columns, full_matrices=False)
    axes, values = transposed[values > null_limit], values[values > null_limit]
    return np.eye(columns.shape[1]) + axes.T * (length / values - 1) @ axes
