"""The directions of the design that are confined to one cluster, without a matrix per cluster.

Give each cluster a distinct *mark*, and let R be the diagonal matrix of the rows' marks. A vector
is confined to a cluster exactly if it is an eigenvector of R. For an orthonormal basis U of the
design, those are the eigenvectors of U'RU along which the marks have no variance.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from gridge.inference.covariance.cluster_sums import ClusterSums
from gridge.inference.covariance.crossed_effects import (
    MAX_CROSSED_LEVELS,
    CrossedEffects,
    compute_half_inverse,
    compute_level_means,
    find_crossed_effects,
)
from gridge.numerics.arrays import Array
from gridge.numerics.grouped_rows import MAX_BUFFERED_CELL_COUNT, Numbering
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.projection import LEVERAGE_TOLERANCE, ProjectedBlock, scan_rows
from gridge.numerics.sample import RowSource, Sample, get_weights

# A confined direction gives its cluster a total leverage of 1, but for rounding in the basis.
MIN_LEVERAGE = 0.999
# Crossed effects take a share of that 1: the cluster's share of the weight in their levels.
MIN_CROSSED_LEVERAGE = 0.3


def find_confined_directions(
    likelihood: QuadraticLikelihood, rows: RowSource, sums: ClusterSums
) -> Array:
    """Their projections on the coordinates, one in each row."""
    rank, effects = len(likelihood.coordinates), find_crossed_effects(sums.level_clusters)
    if effects and not _is_tractable(effects, likelihood.nobs):
        effects = None
    candidates = np.flatnonzero(
        sums.leverages > (MIN_CROSSED_LEVERAGE if effects else MIN_LEVERAGE)
    )
    if not (count := len(candidates)):
        return np.zeros((0, rank))
    # Well separated in [1, 2), and irregular so that no mean of several marks equals another.
    marks = np.zeros(len(sums.leverages))
    marks[candidates] = 1 + (np.arange(count) + np.random.default_rng(0).random(count) / 2) / count

    work = partial(_sum_moments, rank, sums.index, sums.numbering, marks, effects)
    totals: list[Any] = [0, 0, 0]
    for part in scan_rows(rows, likelihood, work, sums.groups):
        totals = [total + value for total, value in zip(totals, part, strict=True)]
    moments, cross, weights = totals
    squared_norms = moments[0].diagonal().copy()
    if effects:
        means = compute_level_means(cross, weights)
        level_marks = marks[np.maximum(effects.swept_clusters, 0)]
        for power, moment in enumerate(moments):
            marked = sparse.diags_array(level_marks**power) @ means
            moment[rank:, rank:] -= (cross.T @ marked).toarray()

    half_inverse = compute_half_inverse(moments[0], squared_norms)
    mean_marks, vectors = np.linalg.eigh(half_inverse.T @ moments[1] @ half_inverse)
    vectors = half_inverse @ vectors
    variances = np.einsum("ij,ij->j", vectors, moments[2] @ vectors) - mean_marks**2
    is_confined = (mean_marks > 0.5) & (variances <= LEVERAGE_TOLERANCE)
    return (moments[0, :rank] @ vectors[:, is_confined]).T


def _is_tractable(effects: CrossedEffects, nobs: int) -> bool:
    pair_count = min(
        nobs * len(effects.columns), effects.column_count * len(effects.swept_clusters)
    )
    return effects.column_count <= MAX_CROSSED_LEVELS and 4 * pair_count <= MAX_BUFFERED_CELL_COUNT


def _sum_moments(
    rank: int,
    index: int,
    numbering: Numbering,
    marks: Array,
    effects: CrossedEffects | None,
    sample: Sample,
    blocks: Iterator[ProjectedBlock],
    *groupings: tuple[Array, Any],
) -> tuple[Array, Any, Any]:
    """Z'Z, Z'RZ and Z'R^2 Z for Z = [basis, dummies]; the swept levels' sums and weights."""
    codes, labels = groupings[index]
    row_marks = marks[numbering.find_numbers(labels)][codes]
    size, cross, weights = rank + (effects.column_count if effects else 0), 0, 0
    moments = np.zeros((3, size, size))
    if effects:
        root_weights = np.sqrt(get_weights(sample))
        dummies, swept = effects.build_dummies(sample.absorbed_codes, root_weights)
        cross, weights = (swept.T @ dummies).tocsr(), swept.T @ root_weights
        for power, moment in enumerate(moments):
            marked = sparse.diags_array(row_marks**power) @ dummies
            moment[rank:, rank:] = (dummies.T @ marked).toarray()
    for block in blocks:
        transposed = dummies[block.rows].T if effects else None
        for power, moment in enumerate(moments):
            marked = block.basis * (row_marks[block.rows] ** power)[:, None]
            moment[:rank, :rank] += block.basis.T @ marked
            if transposed is not None:
                moment[rank:, :rank] += transposed @ marked
    moments[:, :rank, rank:] = moments[:, rank:, :rank].mT
    return moments, cross, weights
