"""Linear restrictions that the slopes are shrunk toward.

Among the columns that the restrictions mention, each deviation R beta - r becomes an entry of u,
and the directions that no restriction constrains become free.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array, build_unit_rows, compute_row_norms
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.priors.prior import Basis, Prior, is_dense_affordable

# A restriction this near the span of earlier ones repeats them, to half of float64's digits.
REDUNDANCY_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Restriction:
    """``matrix`` beta = ``values``, in the user's units. Its q rows share one prior scale."""

    label: str
    matrix: Array  # q x k
    values: Array  # q
    has_comparable_rows: bool = False  # else each row is rescaled to unit length


def flag_restricted_columns(restrictions: tuple[Restriction, ...], column_count: int) -> Array:
    flags = np.zeros(column_count, bool)
    for restriction in restrictions:
        flags |= restriction.matrix.any(axis=0)
    return flags


def restrict_prior(
    likelihood: QuadraticLikelihood, prior: Prior, restrictions: tuple[Restriction, ...]
) -> Prior:
    """``prior`` must have the restricted columns' standardised slopes as entries of u."""
    slope_count = len(likelihood.scales)
    is_restricted = flag_restricted_columns(restrictions, len(likelihood.penalized))
    columns = np.flatnonzero(is_restricted[likelihood.penalized])
    matrix, values, owners = _stack_independent_rows(
        restrictions, is_restricted, likelihood.scales[columns]
    )
    count = len(values)
    axes, triangle = linalg.qr(matrix.T)
    inverse = linalg.solve_triangular(triangle[:count], axes[:, :count].T).T

    change = sparse.eye_array(slope_count, format="lil")
    change[columns[:, None], columns] = np.hstack([inverse, axes[:, count:]])
    basis: Basis = sparse.csr_array(change)
    if is_dense_affordable(likelihood.eigenvectors.T.shape):
        basis = change.toarray()
    mean = np.zeros(slope_count)
    mean[columns] = inverse @ values
    block_ids = np.arange(slope_count) if prior.block_ids is None else prior.block_ids.copy()
    block_ids[columns] = slope_count + np.append(
        owners, [len(restrictions)] * (len(columns) - count)
    )
    free = build_unit_rows(columns[count:], slope_count).T if count < len(columns) else None
    return Prior(prior.apply_basis(mean), prior.apply_basis(basis), free, block_ids)


def list_restriction_blocks(prior: Prior, restriction_count: int) -> list[Array]:
    """The entries of u that hold each restriction's deviations, unless it is redundant."""
    if not restriction_count or prior.block_ids is None:
        return []
    owners = prior.block_ids - len(prior.block_ids)
    blocks = (np.flatnonzero(owners == index) for index in range(restriction_count))
    return [block for block in blocks if block.size]


def _stack_independent_rows(
    restrictions: tuple[Restriction, ...], is_restricted: Array, scales: Array
) -> tuple[Array, Array, Array]:
    """The rows on the standardised slopes, their values, and their restrictions' indices."""
    kept: list[tuple[Array, float, int]] = []
    # Orthonormal rows that span the kept ones, each with its value in the last column.
    row_count = sum(len(restriction.values) for restriction in restrictions)
    orthonormal = np.empty((min(row_count, len(scales)), len(scales) + 1))
    for index, restriction in enumerate(restrictions):
        rows = np.column_stack([restriction.matrix[:, is_restricted] / scales, restriction.values])
        lengths = compute_row_norms(rows[:, :-1])
        if restriction.has_comparable_rows:
            lengths[:] = np.sqrt(np.mean(lengths**2))
        for row in rows / lengths[:, None]:
            span = orthonormal[: len(kept)]
            shares = span[:, :-1] @ row[:-1]
            remainder = row - shares @ span
            remainder -= (span[:, :-1] @ remainder[:-1]) @ span
            length = np.linalg.norm(remainder[:-1])
            if length > REDUNDANCY_TOLERANCE * np.linalg.norm(row[:-1]):
                orthonormal[len(kept)] = remainder / length
                kept.append((row[:-1], row[-1], index))
            elif abs(remainder[-1]) > REDUNDANCY_TOLERANCE * np.abs(span[:, -1]).sum():
                raise GRidgeError(
                    f"shrink_toward is inconsistent: no coefficients satisfy {restriction.label!r} "
                    "together with the restrictions before it. Remove or correct one of them."
                )
    matrix, values, owners = map(np.array, zip(*kept, strict=True))
    return matrix, values, owners
