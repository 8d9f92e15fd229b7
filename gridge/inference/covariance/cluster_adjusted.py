"""Clustered covariances that multiply each cluster's residuals by a power of I - H_gg.

The power -1/2 gives Bell and McCaffrey's CR2, and -1 the delete-one-cluster jackknife. Both depend
on a cluster's rows [U_g e_g] only through their Gram matrix, where U is an orthonormal basis of the
regressors and the crossed effects. So a large cluster is replaced by a square factor of it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from gridge.exceptions import GRidgeError
from gridge.inference.covariance.base import (
    COMPONENT_TOLERANCE,
    CovarianceEstimator,
    RobustCovariance,
    build_robust_covariance,
)
from gridge.inference.covariance.cluster_sums import ClusterSums, Groupings, sum_scores_by_cluster
from gridge.inference.covariance.confined_clusters import find_confined_directions
from gridge.inference.covariance.crossed_effects import (
    MAX_CROSSED_LEVELS,
    CrossedEffects,
    compute_half_inverse,
    compute_level_means,
    find_crossed_effects,
)
from gridge.inference.covariance.satterthwaite import MomentAccumulator
from gridge.numerics.arrays import Array
from gridge.numerics.grouped_rows import (
    MAX_BUFFERED_CELL_COUNT,
    Numbering,
    compress_groups,
    iterate_group_batches,
)
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.projection import LEVERAGE_TOLERANCE, ProjectedBlock, scan_rows
from gridge.numerics.sample import RowSource, Sample, get_weights

# Up to this trace of H_gg, the binomial series reaches the tolerance sooner than eigh returns.
MAX_SERIES_LEVERAGE, SERIES_TOLERANCE = 0.02, 1e-13
# Above this, a pass to keep the clusters' own dummies out of the df's moments repays its cost.
MAX_UNREDUCED_RANK = 30
DESCRIPTIONS = {
    "cr2": "CR2",
    "crv3": "jackknife",
    "jk": "jackknife, centred at its mean",
}


@dataclass(frozen=True)
class AdjustedClusterCovariance(CovarianceEstimator):
    kind: str  # a key of DESCRIPTIONS
    groupings: Groupings
    is_single_part: bool
    use_correction: bool
    df_correction: bool

    def estimate(self, likelihood: QuadraticLikelihood, rows: RowSource) -> RobustCovariance:
        (sums,), _ = sum_scores_by_cluster(likelihood, rows, self.groupings)
        rank, effects = len(likelihood.coordinates), find_crossed_effects(sums.level_clusters)
        self._check_size(likelihood, sums.count, effects)
        accumulator, omitted = None, np.zeros((0, rank))
        if self.kind == "cr2" and self.df_correction:
            width = rank + (effects.column_count if effects else 0)
            if rank > MAX_UNREDUCED_RANK:
                omitted = find_confined_directions(likelihood, rows, sums)
            testable = linalg.null_space(omitted, COMPONENT_TOLERANCE)
            accumulator = MomentAccumulator(sums.count, width, testable)

        power = 0.5 if self.kind == "cr2" else 1.0
        meat, total, confined = np.zeros((rank, rank)), np.zeros(rank), []
        batches = iterate_group_batches(*_read_cluster_rows(likelihood, rows, sums, effects))
        for _, factors in batches:
            basis, adjusted, directions = _adjust_clusters(factors[..., :-1], rank, power)
            confined.append(directions)
            scores = np.einsum("gik,gi->gk", adjusted, factors[..., -1])
            meat += scores.T @ scores
            total += scores.sum(axis=0)
            if accumulator:
                accumulator.add_clusters(basis, adjusted)

        if self.kind == "jk":
            meat -= np.outer(total, total) / sums.count
        if self.kind != "cr2" and self.use_correction:
            meat *= (sums.count - 1) / sums.count
        method = DESCRIPTIONS[self.kind] + (", Bell-McCaffrey df" if accumulator else "")
        return build_robust_covariance(
            likelihood,
            meat,
            f"robust to correlation within {sums.count:,} clusters ({method})",
            max(np.concatenate(confined), omitted, key=len),
            unit="cluster",
            df=sums.count - 1 if self.df_correction else None,
            moments=accumulator.build_moments() if accumulator else None,
        )

    def _check_size(
        self, likelihood: QuadraticLikelihood, cluster_count: int, effects: CrossedEffects | None
    ) -> None:
        if effects and effects.column_count > MAX_CROSSED_LEVELS:
            raise GRidgeError(
                f"cov_type='cluster-{self.kind}' allows {MAX_CROSSED_LEVELS:,} absorbed levels "
                f"besides one set that is nested in groups, and there are {effects.column_count:,}"
                ". Cluster at a level that contains the largest set, or use cov_type='cluster'."
            )
        width = len(likelihood.coordinates) + 1
        row_count = likelihood.nobs if effects else min(likelihood.nobs, cluster_count * width)
        if not self.is_single_part and row_count * width > MAX_BUFFERED_CELL_COUNT:
            raise GRidgeError(
                f"From chunks or Dask, cov_type='cluster-{self.kind}' would hold {row_count:,} "
                f"rows of {width} numbers, and the limit is {MAX_BUFFERED_CELL_COUNT:,} numbers. "
                "Use cov_type='cluster', or load the data into memory."
            )


def _adjust_clusters(basis: Array, rank: int, power: float) -> tuple[Array, Array, Array]:
    """For a batch of U_g: U_g less its confined directions, A_g Q_g, and those directions.

    A_g is (I - U_g U_g')^-power, and 0 along the confined directions.
    """
    regressors, bound = basis[..., :rank], np.einsum("gij,gij->g", basis, basis).max()
    if bound <= MAX_SERIES_LEVERAGE:
        term = adjusted = np.ascontiguousarray(regressors)
        hat = basis @ basis.mT
        for order in range(int(np.log(SERIES_TOLERANCE) / np.log(max(bound, SERIES_TOLERANCE)))):
            term = hat @ term * ((power + order) / (order + 1))
            adjusted = adjusted + term
        return basis, adjusted, np.zeros((0, rank))
    leverages, vectors = np.linalg.eigh(basis @ basis.mT)
    rotated, is_confined = vectors.mT @ basis, 1 - leverages <= LEVERAGE_TOLERANCE
    confined = rotated[is_confined][:, :rank]
    rotated[is_confined] = 0.0
    multipliers = np.where(is_confined, 1.0, 1 - leverages)[..., None] ** -power
    return vectors @ rotated, vectors @ (multipliers * rotated[..., :rank]), confined


def _read_cluster_rows(
    likelihood: QuadraticLikelihood,
    rows: RowSource,
    sums: ClusterSums,
    effects: CrossedEffects | None,
) -> tuple[Array, int, Callable[[Array], Array]]:
    """Each row's cluster, the width of [U e], and a function from indices to its rows."""
    rank = len(likelihood.coordinates)
    work = partial(_read_part, rank, sums.numbering, effects is not None)
    pending: list[tuple[Array, ...]] = []
    for part in scan_rows(rows, likelihood, work, sums.groups):
        pending.append(part)
        # Compressing each time that the rows have doubled keeps the total work linear.
        if not effects and sum(len(item[0]) for item in pending[1:]) > len(pending[0][0]):
            pending = [compress_groups(*map(np.concatenate, zip(*pending, strict=True)))]
    codes, values, *absorbed = (
        map(np.concatenate, zip(*pending, strict=True)) if len(pending) > 1 else pending[0]
    )
    if not effects:
        return codes, rank + 1, partial(values.take, axis=0)

    root_weights, *levels = absorbed
    dummies, swept = effects.build_dummies(levels, root_weights)
    cross, gram = swept.T @ dummies, (dummies.T @ dummies).toarray()
    means = compute_level_means(cross, swept.T @ root_weights).tocsr()
    half_inverse = compute_half_inverse(gram - (cross.T @ means).toarray(), gram.diagonal())

    def build_rows(indices: Array) -> Array:
        nested = swept[indices]
        # A level's means are transformed once, not once for each of its rows.
        present = np.unique(nested.indices)
        crossed = dummies[indices] @ half_inverse
        crossed -= nested[:, present] @ (means[present] @ half_inverse)
        own = values.take(indices, axis=0)
        return np.hstack([own[:, :-1], crossed, own[:, -1:]])

    return codes, rank + half_inverse.shape[1] + 1, build_rows


def _read_part(
    rank: int,
    numbering: Numbering,
    has_crossed_effects: bool,
    sample: Sample,
    blocks: Iterator[ProjectedBlock],
    grouping: tuple[Array, Any],
) -> tuple[Array, ...]:
    """Cluster numbers and [basis residual]; with crossed effects, root weights and levels too."""
    codes = numbering.find_numbers(grouping[1])[grouping[0]]
    values = np.empty((len(codes), rank + 1))
    for block in blocks:
        values[block.rows, :-1], values[block.rows, -1] = block.basis, block.residual
    if not has_crossed_effects:
        return compress_groups(codes, values)
    root_weights = np.sqrt(get_weights(sample))
    return codes, values, root_weights, *sample.absorbed_codes
