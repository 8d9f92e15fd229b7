"""M_gg^(-1/2) V_g for each cluster g, where M annihilates the controls and absorbed effects.

Partialling out moves a part of each cluster's errors into other clusters. This adjustment, Bell
and McCaffrey's, restores that part. It is exact for the controls and for one set of absorbed
effects; with both, or with several sets, their adjustments are added.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridge.inference.jackknife.scan import InstrumentBlock, InstrumentScanner
from gridge.numerics.arrays import Array
from gridge.numerics.grouped_rows import Numbering, compress_groups, iterate_group_batches
from gridge.numerics.projection import LEVERAGE_TOLERANCE
from gridge.numerics.sample import Sample, get_weights

# A cell's key is its absorbed level shifted by this many bits, plus its cluster's number.
CLUSTER_BIT_COUNT = 32


@dataclass(frozen=True)
class ClusterAdjustment:
    numbering: Numbering
    coefficients: Array  # G x u x (m + 1): on the rows of Q
    # For each absorbed set, the sorted keys of its cells and their increments (cells x (m + 1)).
    cells: list[tuple[Array, Array]]

    def adjust_block(self, sample: Sample, block: InstrumentBlock, numbers: Array) -> Array:
        """``numbers`` are those of the block's clusters."""
        values = block.variables.copy()
        for column in range(values.shape[1]):
            values[:, column] += np.vecdot(block.controls, self.coefficients[numbers, :, column])
        roots = 1.0 if sample.weights is None else np.sqrt(sample.weights[block.rows, None])
        for levels, (keys, increments) in zip(sample.absorbed_codes, self.cells, strict=True):
            indices = np.searchsorted(keys, _build_cell_keys(levels[block.rows], numbers))
            values += roots * increments[indices]
        return values


def compute_cluster_adjustment(
    scanner: InstrumentScanner, groups: Any, numbering: Numbering
) -> ClusterAdjustment:
    """It takes one pass."""
    factors: list[tuple[Array, Array]] = []
    cell_sums: list[list[tuple[Array, Array]]] = []
    for labels, (codes, rows), cells in scanner.scan(_reduce_part, groups, with_instruments=False):
        numbers = numbering(labels)
        _append_reduced(factors, (numbers[codes], rows), compress_groups)
        cell_sums = cell_sums or [[] for _ in cells]
        for collected, (keys, sums) in zip(cell_sums, cells, strict=True):
            levels, local = np.divmod(keys, 1 << CLUSTER_BIT_COUNT)
            _append_reduced(
                collected, (_build_cell_keys(levels, numbers[local]), sums), _sum_by_key
            )

    numbering.check_labels()
    numbers, rows = _concatenate_batches(factors)
    width = scanner.bounds[0]
    coefficients = np.zeros((numbers.max() + 1, width, rows.shape[1] - width))
    for clusters, batch in iterate_group_batches(numbers, rows.shape[1], rows.__getitem__):
        controls, variables = np.split(batch, [width], axis=2)
        # Q' f(QQ') = f(Q'Q) Q', so the smaller of the two Gram matrices serves.
        if batch.shape[1] < width:
            coefficients[clusters] = controls.mT @ _apply_excess(controls @ controls.mT, variables)
        else:
            coefficients[clusters] = _apply_excess(controls.mT @ controls, controls.mT @ variables)
    cells = [_compute_increments(*_sum_by_key(*_concatenate_batches(sums))) for sums in cell_sums]
    return ClusterAdjustment(numbering, coefficients, cells)


def _compute_excess(leverages: Array) -> Array:
    """((1 - h)^(-1/2) - 1)/h; 0 along directions that are fitted by construction."""
    roots = np.sqrt(np.where(1 - leverages > LEVERAGE_TOLERANCE, 1 - leverages, np.inf))
    return 1 / (roots * (1 + roots))


def _apply_excess(gram_matrices: Array, values: Array) -> Array:
    leverages, vectors = np.linalg.eigh(gram_matrices)
    return vectors @ (_compute_excess(leverages)[:, :, None] * (vectors.mT @ values))


def _compute_increments(keys: Array, sums: Array) -> tuple[Array, Array]:
    """A cell's leverage is its fraction of its level's weight: 1 if the level is nested."""
    levels = keys >> CLUSTER_BIT_COUNT
    totals = np.bincount(levels, sums[:, 0])[levels]
    return keys, sums[:, 1:] * (_compute_excess(sums[:, 0] / totals) / totals)[:, None]


def _reduce_part(
    sample: Sample, blocks: Iterator[InstrumentBlock], grouping: tuple[Array, Any]
) -> tuple[Any, tuple[Array, Array], list[tuple[Array, Array]]]:
    codes, labels = grouping
    factors: list[tuple[Array, Array]] = []
    variables = []
    for block in blocks:
        rows = np.hstack([block.controls, block.variables])
        _append_reduced(factors, (codes[block.rows], rows), compress_groups)
        variables.append(block.variables.copy())
    weights = get_weights(sample)
    values = np.column_stack([weights, np.vstack(variables) * np.sqrt(weights)[:, None]])
    cells = [
        _sum_by_key(_build_cell_keys(levels, codes), values) for levels in sample.absorbed_codes
    ]
    return labels, compress_groups(*_concatenate_batches(factors)), cells


def _build_cell_keys(levels: Array, numbers: Array) -> Array:
    return (levels.astype(np.int64) << CLUSTER_BIT_COUNT) + numbers


def _concatenate_batches(batches: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    keys, values = map(np.concatenate, zip(*batches, strict=True))
    return keys, values


def _append_reduced(batches: list[tuple[Array, Array]], batch: Any, reduce_rows: Any) -> None:
    """Merge the pieces whenever they have doubled, so that time and memory stay linear."""
    batches.append(batch)
    if sum(len(keys) for keys, _ in batches[1:]) > len(batches[0][0]):
        batches[:] = [reduce_rows(*_concatenate_batches(batches))]


def _sum_by_key(keys: Array, values: Array) -> tuple[Array, Array]:
    distinct, indices = np.unique(keys, return_inverse=True)
    return distinct, np.column_stack([np.bincount(indices, column) for column in values.T])
