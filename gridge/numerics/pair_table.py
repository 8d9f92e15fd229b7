"""The total weight of each pair of levels, summed over parts in bounded memory.

Where few pairs repeat, the table has as many entries as the data have rows. A table that is summed
from several parts therefore spills to an unnamed temporary file, and is read in blocks of rows.
"""

import pickle
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from tempfile import TemporaryFile
from threading import Lock
from typing import Any

import numpy as np
from scipy import sparse

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array

# About 25 MB of entries. Summing them needs a few times as much.
MAX_BLOCK_ENTRY_COUNT = 2_000_000
# Spilled entries are sorted into this many ranges of rows, each of which is summed in memory.
SPILL_RANGE_COUNT = 256


class SpillFile:
    """Sparse matrices in a temporary file, addressed by their offsets."""

    def __init__(self) -> None:
        self._file, self._lock = TemporaryFile(), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write_matrix(self, matrix: Any) -> int:
        with self._lock:
            offset = self._file.seek(0, 2)
            pickle.dump(matrix, self._file, protocol=5)
        return offset

    def read_matrix(self, offset: int) -> Any:
        with self._lock:
            self._file.seek(offset)
            return pickle.load(self._file)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # Another process cannot read the file, and receives None.
        return type(None), ()


@dataclass(frozen=True)
class PairTable:
    """A sparse matrix, as CSR blocks of rows or as their offsets in ``spill``."""

    entry_count: int
    blocks: list[tuple[slice, Any]]
    spill: SpillFile | None = None

    def iterate_blocks(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        for rows, block in self.blocks:
            if not isinstance(block, int):
                yield rows, block
            elif self.spill:
                yield rows, self.spill.read_matrix(block)
            else:
                raise GRidgeError(
                    f"Leverages need the {self.entry_count:,} pairs of absorbed levels, which are "
                    "too many to send to Dask's workers. Use HC1, clusters or 'gcv'."
                )

    def load_matrix(self) -> sparse.csr_array:
        return sparse.vstack([block for _, block in self.iterate_blocks()], format="csr")


def build_pair_matrix(rows: Array, columns: Array, weights: Array, shape: tuple[int, int]) -> Any:
    """The CSR matrix of the summed ``weights``."""
    index_type = sparse.get_index_dtype(maxval=max(shape))
    return sparse.csr_array((weights, (rows.astype(index_type), columns.astype(index_type))), shape)


def _sum_matrices(matrices: list[Any]) -> sparse.csr_array:
    if len(matrices) == 1:
        return matrices[0].tocsr()
    entries = [(*matrix.coords, matrix.data) for matrix in map(sparse.coo_array, matrices)]
    rows, columns, weights = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((weights, (rows, columns)), matrices[0].shape)


class PairTableBuilder:
    def __init__(self, row_count: int) -> None:
        self._bounds = np.unique(np.linspace(0, row_count, SPILL_RANGE_COUNT + 1).astype(int))
        self._pending: list[Any] = []
        self._pending_count = 0
        self._spill: SpillFile | None = None
        self._offsets: list[list[int]] = []  # of each run, for each range of rows
        self._range_counts = np.zeros(len(self._bounds) - 1, int)

    def add_matrix(self, matrix: sparse.csr_array) -> None:
        if self._pending_count > MAX_BLOCK_ENTRY_COUNT:
            total = _sum_matrices(self._pending)
            self._pending, self._pending_count = [total], total.nnz
            if 2 * total.nnz > MAX_BLOCK_ENTRY_COUNT:
                self._spill_pending()
        # CSR holds a pointer for each level, which can outweigh the entries of a small part.
        self._pending.append(matrix.tocoo() if self._pending else matrix)
        self._pending_count += matrix.nnz

    def _spill_pending(self) -> None:
        total, spill = _sum_matrices(self._pending), self._spill or SpillFile()
        self._offsets.append(
            [spill.write_matrix(total[start:stop]) for start, stop in pairwise(self._bounds)]
        )
        self._range_counts += np.diff(total.indptr[self._bounds])
        self._pending, self._pending_count, self._spill = [], 0, spill

    def build_table(self) -> PairTable:
        if self._spill is None:
            total = _sum_matrices(self._pending)
            return PairTable(total.nnz, [(slice(0, total.shape[0]), total)])
        self._spill_pending()
        merged, blocks, entry_count = SpillFile(), [], 0
        block_ids = np.cumsum(self._range_counts) // MAX_BLOCK_ENTRY_COUNT
        for block_id in np.unique(block_ids):
            ranges = np.flatnonzero(block_ids == block_id)
            block = sparse.vstack(
                [
                    _sum_matrices([self._spill.read_matrix(run[index]) for run in self._offsets])
                    for index in ranges
                ],
                format="csr",
            )
            rows = slice(self._bounds[ranges[0]], self._bounds[ranges[-1] + 1])
            blocks.append((rows, merged.write_matrix(block)))
            entry_count += block.nnz
        return PairTable(entry_count, blocks, merged)
