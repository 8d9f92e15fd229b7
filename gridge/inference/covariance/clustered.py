"""One-way clusters, or two-way: the sum of both, less their intersection."""

from dataclasses import dataclass

import numpy as np

from gridge.inference.covariance.base import (
    CovarianceEstimator,
    RobustCovariance,
    build_robust_covariance,
)
from gridge.inference.covariance.cluster_sums import (
    CROSSED,
    ClusterSums,
    Groupings,
    sum_scores_by_cluster,
)
from gridge.inference.covariance.confined_clusters import find_confined_directions
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.sample import RowSource


@dataclass(frozen=True)
class ClusteredCovariance(CovarianceEstimator):
    groupings: Groupings
    use_correction: bool
    df_correction: bool

    def estimate(self, likelihood: QuadraticLikelihood, rows: RowSource) -> RobustCovariance:
        dimensions, pairs = sum_scores_by_cluster(likelihood, rows, self.groupings)
        nested_count = _count_nested_parameters(likelihood.absorbed_rank, dimensions)

        def correct_meat(meat: Array, count: int) -> Array:
            row_ratio = (likelihood.nobs - 1) / (likelihood.df_resid + nested_count)
            return meat * (count / (count - 1) * row_ratio if self.use_correction else 1.0)

        meats = [
            correct_meat(dimension.scores.T @ dimension.scores, dimension.count)
            for dimension in dimensions
        ]
        meat = meats[0]
        if is_two_way := len(dimensions) == 2:
            numberings = [dimension.numbering for dimension in dimensions]
            intersection = pairs.compute_meat(likelihood, rows, self.groupings.groups, numberings)
            meat = meat + meats[1] - correct_meat(intersection, len(pairs.seen))
        counts = " and ".join(f"{dimension.count:,}" for dimension in dimensions)
        return build_robust_covariance(
            likelihood,
            meat,
            f"robust to correlation within {counts} clusters",
            np.concatenate(
                [find_confined_directions(likelihood, rows, dimension) for dimension in dimensions]
            ),
            unit="cluster",
            df=min(dimension.count for dimension in dimensions) - 1 if self.df_correction else None,
            fallbacks=meats if is_two_way else (),
        )


def _count_nested_parameters(absorbed_rank: int, dimensions: list[ClusterSums]) -> int:
    """How many absorbed parameters the correction omits: nested sets count as one in all."""
    sets = list(zip(*(dimension.level_clusters for dimension in dimensions), strict=True))
    crossed = [
        assignments[0]
        for assignments in sets
        if all((clusters == CROSSED).any() for clusters in assignments)
    ]
    if len(crossed) == len(sets):
        return 0
    return max(absorbed_rank - 1 - sum(len(clusters) - 1 for clusters in crossed), 0)
