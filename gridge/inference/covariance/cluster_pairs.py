"""The meat of two groupings' intersection, without a sum of scores for each pair of clusters.

Each part adds the outer products of its own pairs. That is final for a pair whose rows all lie in
one part, so only the pairs that recur need sums, which a second pass supplies.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.grouped_rows import MAX_BUFFERED_CELL_COUNT, Numbering, add_by_group
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.projection import ProjectedBlock, scan_rows
from gridge.numerics.sample import RowSource, Sample


class PartPairs:
    """The pairs of clusters in one part."""

    def __init__(self, rank: int, first: tuple[Array, Any], second: tuple[Array, Any]) -> None:
        keys = first[0].astype(np.int64) * len(second[1]) + second[0]
        ordered = np.sort(keys)
        is_repeat = np.append(False, ordered[1:] == ordered[:-1])
        self._keys = ordered[~is_repeat].astype(np.min_scalar_type(ordered[-1]))
        self._shared = np.unique(ordered[is_repeat])  # the pairs that have several rows
        self._indices = _find_keys(self._shared, keys)
        self._sums, self._meat = np.zeros((len(self._shared), rank)), np.zeros((rank, rank))

    def add_scores(self, rows: slice, scores: Array) -> None:
        indices = self._indices[rows]
        if (is_shared := indices >= 0).any():
            add_by_group(self._sums, indices[is_shared], scores[is_shared])
            scores = scores[~is_shared]
        self._meat += scores.T @ scores

    def compute_result(self) -> tuple[Array, Array]:
        """The meat, and each pair's key: first code x the second's label count + second code."""
        return self._meat + self._sums.T @ self._sums, self._keys


class SparseBitmap:
    """A set of integers, as the nonzero 64-bit words of a bitmap."""

    def __init__(self) -> None:
        self.indices, self._words = np.zeros(0, np.int64), np.zeros(0, np.uint64)

    def __len__(self) -> int:
        return int(np.bitwise_count(self._words).sum())

    def add_keys(self, keys: Array) -> Array:
        """Add distinct sorted keys, and return those that were present."""
        indices, bits = keys >> 6, np.uint64(1) << (keys & 63).astype(np.uint64)
        starts = np.flatnonzero(np.diff(indices, prepend=-1))
        new = indices[starts][_find_keys(self.indices, indices[starts]) < 0]
        positions = np.searchsorted(self.indices, new)
        self.indices = np.insert(self.indices, positions, new)
        self._words = np.insert(self._words, positions, 0)
        positions = np.searchsorted(self.indices, indices)
        present = keys[(self._words[positions] & bits) > 0]
        self._words[positions[starts]] |= np.bitwise_or.reduceat(bits, starts)
        return present

    def list_keys(self) -> Array:
        keys = [
            self.indices[(self._words & np.uint64(1 << bit)) > 0] * 64 + bit for bit in range(64)
        ]
        return np.sort(np.concatenate(keys))


class PairSums:
    """The pairs of clusters in all parts."""

    def __init__(self, rank: int) -> None:
        self._meat = np.zeros((rank, rank))
        self.seen, self._recurring = SparseBitmap(), SparseBitmap()

    def add_part(self, meat: Array, keys: Array, first: Array, second: Array) -> None:
        """``first`` and ``second`` hold the numbers of the part's labels."""
        self._meat += meat
        first_codes, second_codes = np.divmod(keys.astype(np.int64), len(second))
        keys = np.sort(_combine_numbers(first[first_codes], second[second_codes]))
        if not len(recurring := self.seen.add_keys(keys)) and len(self.seen) == len(keys):
            return  # The first part is in memory already.
        self._recurring.add_keys(recurring)
        cell_count = 2 * len(self.seen.indices) + len(self._recurring) * (len(meat) + 1)
        if cell_count > MAX_BUFFERED_CELL_COUNT:
            raise GRidgeError(
                f"The pairs of clusters in groups need over {MAX_BUFFERED_CELL_COUNT:,} numbers in "
                "memory. Sort the data by one grouping, so that the rows of a pair lie in one "
                "chunk or partition, or cluster one way."
            )

    def compute_meat(
        self,
        likelihood: QuadraticLikelihood,
        rows: RowSource,
        groups: Any,
        numberings: Sequence[Numbering],
    ) -> Array:
        if not len(self._recurring):
            return self._meat
        keys, meat = self._recurring.list_keys(), self._meat.copy()
        totals = np.zeros((len(keys), len(meat)))
        work = partial(_sum_recurring_pairs, len(meat), keys, numberings)
        for indices, sums in scan_rows(rows, likelihood, work, groups):
            totals[indices] += sums
            meat -= sums.T @ sums
        return meat + totals.T @ totals


def _combine_numbers(first: Array, second: Array) -> Array:
    return (first.astype(np.int64) << 32) | second


def _find_keys(ordered: Array, keys: Array) -> Array:
    """Each key's index in ``ordered``, or -1."""
    positions = np.searchsorted(ordered, keys)
    return np.where(np.append(ordered, -1)[positions] == keys, positions, -1)


def _sum_recurring_pairs(
    rank: int,
    keys: Array,
    numberings: Sequence[Numbering],
    sample: Sample,
    blocks: Iterator[ProjectedBlock],
    *groupings: tuple[Array, Any],
) -> tuple[Array, Array]:
    numbers = [
        numbering.find_numbers(labels)[codes]
        for numbering, (codes, labels) in zip(numberings, groupings, strict=True)
    ]
    indices, codes = np.unique(_find_keys(keys, _combine_numbers(*numbers)), return_inverse=True)
    sums = np.zeros((len(indices), rank))
    for block in blocks:
        add_by_group(sums, codes[block.rows], block.basis * block.residual[:, None])
    return indices[indices >= 0], sums[indices >= 0]
