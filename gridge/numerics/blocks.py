"""Matrices that are read a block of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gridge.numerics.arrays import Array

# 2 MB of float64, which stays in the processor's cache.
BLOCK_CELL_COUNT = 250_000
# Work on a block ends in a columns x columns update, which dominates if the block has few rows.
# So a wide block exceeds the cache: it has this many rows per column, up to the limit.
MIN_ROWS_PER_COLUMN, MAX_WIDE_BLOCK_ROWS = 16, 4096


@dataclass(frozen=True)
class LazyMatrix:
    """A matrix whose rows are built when they are read, so that it never exists whole."""

    shape: tuple[int, int]
    fill: Callable[[Array, slice], None]

    def __getitem__(self, rows: slice) -> Array:
        block = np.empty((len(range(self.shape[0])[rows]), self.shape[1]), order="F")
        self.fill(block, rows)
        return block


type Matrix = Array | LazyMatrix


def iterate_row_blocks(shape: tuple[int, ...]) -> Iterator[slice]:
    """Slices that cut a matrix into blocks of about the size of the processor's cache."""
    rows, columns = shape
    step = max(
        BLOCK_CELL_COUNT // (columns + 2), min(MIN_ROWS_PER_COLUMN * columns, MAX_WIDE_BLOCK_ROWS)
    )
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def delete_column(matrix: Matrix, column: int) -> LazyMatrix:
    def fill(block: Array, rows: slice) -> None:
        source = matrix[rows]
        block[:, :column], block[:, column:] = source[:, :column], source[:, column + 1 :]

    return LazyMatrix((matrix.shape[0], matrix.shape[1] - 1), fill)


def multiply_blockwise(matrix: Matrix, vector: Array) -> Array:
    product = np.empty(matrix.shape[0])
    for rows in iterate_row_blocks(matrix.shape):
        product[rows] = matrix[rows] @ vector
    return product
