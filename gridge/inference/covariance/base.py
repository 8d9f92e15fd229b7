"""Robust covariances of the coordinates.

The coordinates' basis is orthonormal, so the sandwich's bread is the identity, and the
covariance is the meat alone: a sum of outer products of *scores*, basis row times residual.

A direction that is confined to one row or cluster has scores of zero whatever the errors are,
because least squares fits it exactly. Its variance is *unestimated*, and so is that of every
contrast with a component along it.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gridge.inference.covariance.satterthwaite import SatterthwaiteMoments
from gridge.numerics.arrays import Array
from gridge.numerics.error_variance import estimate_error_variance
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.sample import RowSource

# A component below this fraction of a vector's length is rounding. Its square is well above
# LEVERAGE_TOLERANCE, which bounds the leakage of a direction that counts as confined.
COMPONENT_TOLERANCE = 1e-4
# A variance below this fraction of the largest is rounding in the matrix's entries.
ZERO_VARIANCE_TOLERANCE = 1e-13


@dataclass(frozen=True)
class RobustCovariance:
    matrix: Array  # rank x rank, on the likelihood's coordinates
    description: str
    df: float | None = None  # for t and F tests, where it is not n - rank
    unestimated: Array | None = None  # orthonormal rows; ``matrix`` adds sigma^2 along them
    unit: str = "row"  # what each unestimated direction is confined to
    zero_variance: float = -np.inf  # a unit contrast's variance counts as zero up to this value
    moments: SatterthwaiteMoments | None = None  # for a df that depends on the contrast


class CovarianceEstimator(ABC):
    @abstractmethod
    def estimate(self, likelihood: QuadraticLikelihood, rows: RowSource) -> RobustCovariance: ...


def build_robust_covariance(
    likelihood: QuadraticLikelihood,
    meat: Array,
    description: str,
    confined: Array,
    *,
    unit: str = "row",
    df: float | None = None,
    fallbacks: Sequence[Array] = (),
    moments: SatterthwaiteMoments | None = None,
) -> RobustCovariance:
    """A positive semidefinite covariance, given the ``confined`` directions (any count x rank).

    If ``meat`` can be indefinite, pass ``fallbacks``: the largest of their variances replaces each
    negative eigenvalue. The basis is orthonormal, so the result is free of the columns' units.
    """
    scale = estimate_error_variance(likelihood).scale
    zero_variance = ZERO_VARIANCE_TOLERANCE * meat.diagonal().max(initial=scale)
    _, lengths, directions = np.linalg.svd(confined, full_matrices=False)
    unestimated = directions[lengths > COMPONENT_TOLERANCE]
    # Shrunk estimates mix all directions, so their errors need some variance along these.
    meat = meat + scale * (confined.T @ confined)
    if fallbacks and np.linalg.eigvalsh(meat).min(initial=0.0) < -zero_variance:
        # The unestimated directions are decoupled first, lest they alter the testable contrasts.
        projection = unestimated.T @ unestimated
        complement = np.eye(len(meat)) - projection
        meat = complement @ meat @ complement + scale * projection
        values, vectors = np.linalg.eigh(meat)
        if count := int(np.sum(values < -zero_variance)):
            negative = vectors[:, :count]
            variances = [np.einsum("ij,ij->j", negative, matrix @ negative) for matrix in fallbacks]
            meat += (negative * (np.max(variances, axis=0) - values[:count])) @ negative.T
            description += f", with {count} negative eigenvalue{'s' * (count > 1)} replaced"
    return RobustCovariance(meat, description, df, unestimated, unit, zero_variance, moments)
