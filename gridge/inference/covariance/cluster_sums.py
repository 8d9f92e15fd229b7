"""The first pass of every clustered estimator: sums by cluster, and where absorbed levels lie."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gridge.exceptions import GRidgeError
from gridge.inference.covariance.cluster_pairs import PairSums, PartPairs
from gridge.numerics.arrays import Array
from gridge.numerics.grouped_rows import Numbering, add_by_group
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.projection import ProjectedBlock, scan_rows
from gridge.numerics.sample import RowSource, Sample

# In place of an absorbed level's cluster: it has no rows, or it has rows in several clusters.
UNSEEN, CROSSED = -1, -2


@dataclass(frozen=True)
class Groupings:
    """One or two groupings. A part gets each as (codes, labels)."""

    groups: Any  # for ``RowSource.map``
    create_numbering: Callable[[], Numbering]


class ClusterSums:
    """The totals of one grouping, by the clusters' numbers."""

    def __init__(self, groupings: Groupings, index: int, rank: int) -> None:
        self.groups, self.index = groupings.groups, index
        self.numbering = groupings.create_numbering()
        self.level_clusters: list[Array] = []  # for each absorbed set, each level's cluster
        self._totals = np.zeros((0, rank + 2))  # scores, leverage, row count

    def add_part(self, labels: Any, totals: Array, level_clusters: list[Array]) -> Array:
        """Return the numbers of the part's labels."""
        numbers = self.numbering(labels)
        if not len(self._totals):
            self._totals, self.level_clusters = totals.copy(), level_clusters
            return numbers
        if (missing := numbers.max() + 1 - len(self._totals)) > 0:
            self._totals = np.pad(self._totals, ((0, max(missing, len(self._totals) // 2)), (0, 0)))
        self._totals[numbers] += totals
        for index, local in enumerate(level_clusters):
            known = self.level_clusters[index]
            known = np.pad(known, (0, max(len(local) - len(known), 0)), constant_values=UNSEEN)
            levels = np.flatnonzero(local != UNSEEN)
            part_clusters = np.where(
                local[levels] < 0, CROSSED, numbers[np.maximum(local[levels], 0)]
            )
            agrees = (known[levels] == UNSEEN) | (known[levels] == part_clusters)
            known[levels] = np.where(agrees, part_clusters, CROSSED)
            self.level_clusters[index] = known
        return numbers

    @property
    def labels(self) -> Any:
        return self.numbering.labels

    @property
    def scores(self) -> Array:
        return self._totals[: len(self.labels), :-2]

    @property
    def leverages(self) -> Array:
        """Due to the regressors, without the absorbed effects."""
        return self._totals[: len(self.labels), -2]

    @property
    def count(self) -> int:
        """Of the clusters that have rows."""
        return int(np.count_nonzero(self._totals[:, -1]))


def sum_scores_by_cluster(
    likelihood: QuadraticLikelihood,
    rows: RowSource,
    groupings: Groupings,
    argument: str = "groups",
    unit: str = "cluster",
) -> tuple[list[ClusterSums], PairSums]:
    """The sums for each grouping and, if there are two, for their intersection."""
    rank = len(likelihood.coordinates)
    dimensions = [ClusterSums(groupings, index, rank) for index in range(len(groupings.groups))]
    pairs = PairSums(rank)
    for parts, part_pairs in scan_rows(
        rows, likelihood, partial(_sum_part, rank), groupings.groups
    ):
        numbers = [
            dimension.add_part(*part) for dimension, part in zip(dimensions, parts, strict=True)
        ]
        if part_pairs:
            pairs.add_part(*part_pairs, *numbers)
    for dimension in dimensions:
        dimension.numbering.check_labels()
        if dimension.count < 2:
            raise GRidgeError(
                f"{argument} has a single {unit}, and this covariance needs at least two."
            )
    return dimensions, pairs


def _sum_part(
    rank: int, sample: Sample, blocks: Iterator[ProjectedBlock], *groupings: tuple[Array, Any]
) -> tuple[list[tuple[Any, Array, list[Array]]], tuple[Array, Array] | None]:
    totals = [np.zeros((len(labels), rank + 2)) for _, labels in groupings]
    pairs = PartPairs(rank, *groupings) if len(groupings) == 2 else None
    for block in blocks:
        values = np.ones((len(block.basis), rank + 2))
        np.multiply(block.basis, block.residual[:, None], out=values[:, :-2])
        values[:, -2] = np.einsum("ij,ij->i", block.basis, block.basis)
        for (codes, _), total in zip(groupings, totals, strict=True):
            add_by_group(total, codes[block.rows], values)
        if pairs:
            pairs.add_scores(block.rows, values[:, :-2])
    parts = [
        (labels, total, [_find_level_clusters(levels, codes) for levels in sample.absorbed_codes])
        for (codes, labels), total in zip(groupings, totals, strict=True)
    ]
    return parts, pairs.compute_result() if pairs else None


def _find_level_clusters(levels: Array, codes: Array) -> Array:
    clusters = np.full(int(levels.max()) + 1, UNSEEN)
    clusters[levels] = codes
    clusters[levels[clusters[levels] != codes]] = CROSSED
    return clusters
