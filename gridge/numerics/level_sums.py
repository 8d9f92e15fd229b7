"""One pass that sums [X y] by absorbed level, and the weights by pair of levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from gridge.numerics.arrays import Array
from gridge.numerics.blocks import iterate_row_blocks
from gridge.numerics.effect_system import EffectSystem, find_swept_set, stack_other_codes
from gridge.numerics.pair_table import PairTableBuilder, build_pair_matrix
from gridge.numerics.sample import Sample, build_shifted_block, get_weights

# The sums are measured from the mean of about this many evenly spaced rows.
PILOT_ROW_COUNT = 256


@dataclass
class LevelSums:
    """Weighted sums of [1, X - shift, y - shift] over some rows."""

    nobs: int
    shift: Array  # k + 1
    squares: Array  # k + 1
    levels: list[Array | slice]  # for each set, the levels that ``sums`` holds
    sums: list[Array]  # for each set, (k + 2) x levels
    row_counts: list[Array]  # for each set

    def add_part(self, part: LevelSums) -> None:
        """``self`` must hold all levels."""
        offsets, totals = part.shift - self.shift, part.sums[0].sum(axis=1)
        self.nobs += part.nobs
        self.squares += part.squares + offsets * (2 * totals[1:] + offsets * totals[0])
        for total, levels, sums in zip(self.sums, part.levels, part.sums, strict=True):
            sums[1:] += np.outer(offsets, sums[0])
            total[:, levels] += sums
        for total, levels, counts in zip(
            self.row_counts, part.levels, part.row_counts, strict=True
        ):
            total[levels] += counts

    def expand_levels(self, level_counts: Sequence[int]) -> None:
        for index, count in enumerate(level_counts):
            if self.sums[index].shape[1] < count:
                expanded = np.zeros((len(self.shift) + 1, count))
                expanded[:, self.levels[index]] = self.sums[index]
                row_counts = np.zeros(count, int)
                row_counts[self.levels[index]] = self.row_counts[index]
                self.row_counts[index] = row_counts
                self.levels[index], self.sums[index] = slice(None), expanded


def _compress_codes(codes: Array, level_count: int) -> tuple[Array | slice, Array, int]:
    """The levels that occur, the rows' indices among them, and their number."""
    if level_count <= len(codes):
        return slice(None), codes, level_count
    levels, indices = np.unique(codes, return_inverse=True)
    return levels, indices, len(levels)


def _sum_by_level(sample: Sample, level_counts: Sequence[int]) -> LevelSums:
    pilot = slice(None, None, len(sample.endog) // PILOT_ROW_COUNT | 1)
    shift = np.average(
        np.column_stack([sample.exog[pilot], sample.endog[pilot]]),
        axis=0,
        weights=None if sample.weights is None else sample.weights[pilot],
    )
    levels, codes, counts = zip(
        *map(_compress_codes, sample.absorbed_codes, level_counts, strict=True), strict=True
    )
    sums, squares = [np.zeros((len(shift) + 1, count)) for count in counts], np.zeros(len(shift))
    for rows in iterate_row_blocks(sample.exog.shape):
        block = build_shifted_block(sample, rows, shift, "F").T
        squares += np.einsum("ij,ij->i", block[1:], block[1:])
        if sample.weights is not None:
            block[1:] *= block[0]
            block[0] = sample.weights[rows]
        for total, indices in zip(sums, codes, strict=True):
            for column_total, column in zip(total, block, strict=True):
                np.add.at(column_total, indices[rows], column)
    row_counts = [np.bincount(c, minlength=n) for c, n in zip(codes, counts, strict=True)]
    return LevelSums(len(sample.endog), shift, squares, list(levels), sums, row_counts)


def _tabulate_pairs(sample: Sample, level_counts: Sequence[int]) -> list[Any]:
    """The system's C if there are two sets or more, then the top of G if there are three."""
    swept = find_swept_set(level_counts)
    others = stack_other_codes(sample.absorbed_codes, level_counts)
    weights = get_weights(sample)
    other_count = sum(level_counts) - level_counts[swept]
    tables = [
        (level_counts[swept], [(sample.absorbed_codes[swept], columns) for columns in others]),
        (other_count, list(combinations(others, 2))),
    ]
    matrices = []
    for row_count, pairs in tables:
        if pairs:
            rows, columns = map(np.concatenate, zip(*pairs, strict=True))
            shape = row_count, other_count
            matrices.append(build_pair_matrix(rows, columns, np.tile(weights, len(pairs)), shape))
    return matrices


def summarize_part(level_counts: Sequence[int], sample: Sample) -> tuple[LevelSums, list[Any]]:
    with np.errstate(over="ignore", invalid="ignore"):
        return _sum_by_level(sample, level_counts), _tabulate_pairs(sample, level_counts)


def merge_summaries(
    parts: Iterator[tuple[LevelSums, list[Any]]], level_counts: Sequence[int]
) -> tuple[LevelSums, EffectSystem]:
    """Add up the results of ``summarize_part``."""
    total, matrices = next(parts)
    total.expand_levels(level_counts)
    builders = [PairTableBuilder(matrix.shape[0]) for matrix in matrices]
    while True:
        for builder, matrix in zip(builders, matrices, strict=True):
            builder.add_matrix(matrix)
        part, matrices = next(parts, (None, []))
        if part is None:
            break
        total.add_part(part)
    tables = [builder.build_table() for builder in builders]
    system = EffectSystem(
        total.nobs,
        [sums[0] for sums in total.sums],
        tables[0] if tables else None,
        tables[1].load_matrix() if tables[1:] else None,
    )
    return total, system
