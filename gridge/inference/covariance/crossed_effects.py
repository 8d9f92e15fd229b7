"""The absorbed effects that contribute to the hat matrix between clusters.

An absorbed level that is nested in a cluster is orthogonal to that cluster's basis rows and
residuals, so it can be ignored (Pustejovsky and Tipton 2018). Levels that cross clusters cannot.
The *swept* set is the one with the most nested levels, and those are partialled out by their means.
Every other level gets a column.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from gridge.inference.covariance.cluster_sums import CROSSED
from gridge.numerics.arrays import Array

# The columns' Gram matrix is decomposed, and so is one of that size for each large cluster.
MAX_CROSSED_LEVELS = 2_000
# Of an eigenvalue of a Gram matrix whose diagonal was 1 before the swept levels were taken out.
GRAM_TOLERANCE = 1e-10


@dataclass(frozen=True)
class CrossedEffects:
    swept: int
    swept_clusters: Array  # each swept level's cluster; negative if it is not nested
    columns: list[Array]  # for each set, each level's column, or -1
    column_count: int

    def build_dummies(self, codes: Sequence[Array], root_weights: Array) -> tuple[Any, Any]:
        """The weighted sparse dummies of the columns, and of the nested swept levels."""
        dummies = sum(
            _build_indicator(columns[levels], root_weights, self.column_count)
            for columns, levels in zip(self.columns, codes, strict=True)
        )
        levels = codes[self.swept]
        nested = np.where(self.swept_clusters[levels] >= 0, levels, -1)
        return dummies, _build_indicator(nested, root_weights, len(self.swept_clusters))


def find_crossed_effects(level_clusters: list[Array]) -> CrossedEffects | None:
    """None if every absorbed level is nested in a cluster."""
    if not any((clusters == CROSSED).any() for clusters in level_clusters):
        return None
    swept = int(np.argmax([np.sum(clusters >= 0) for clusters in level_clusters]))
    columns, count = [], 0
    for index, clusters in enumerate(level_clusters):
        has_column = (clusters == CROSSED) | ((clusters >= 0) & (index != swept))
        columns.append(np.where(has_column, count + np.cumsum(has_column) - 1, -1))
        count += int(has_column.sum())
    return CrossedEffects(swept, level_clusters[swept], columns, count)


def compute_level_means(cross: Any, totals: Array) -> Any:
    """The columns' means in each swept level, from their weighted sums and the levels' weights."""
    return sparse.diags_array(1 / np.where(totals > 0, totals, 1.0)) @ cross


def compute_half_inverse(gram: Array, squared_norms: Array) -> Array:
    """H with H' ``gram`` H = I. ``squared_norms`` is the diagonal before partialling out."""
    scales = 1 / np.sqrt(squared_norms)
    values, vectors = np.linalg.eigh(gram * np.outer(scales, scales))
    is_kept = values > GRAM_TOLERANCE
    return scales[:, None] * vectors[:, is_kept] / np.sqrt(values[is_kept])


def _build_indicator(columns: Array, values: Array, column_count: int) -> sparse.csr_array:
    is_present = columns >= 0
    pointers = np.append(0, np.cumsum(is_present))
    entries = values[is_present], columns[is_present], pointers
    return sparse.csr_array(entries, (len(columns), column_count))
