"""Sums and Gram factors of the rows in each group."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from gridge.numerics.arrays import Array
from gridge.numerics.blocks import BLOCK_CELL_COUNT, iterate_row_blocks

# What a covariance may keep in memory of data that are read in parts: 540 MB of float64.
MAX_BUFFERED_CELL_COUNT = 2**26
# Up to this many rows for each column, a group's rows cost less to use than to compress.
MAX_ASPECT_RATIO = 2


class Numbering(Protocol):
    """Numbers the groups of successive parts, in order of first appearance."""

    @property
    def labels(self) -> Any:
        """Of all parts so far, by number."""

    def __call__(self, labels: Any) -> Array:
        """The numbers of one part's labels. New labels are assigned the next ones."""

    def find_numbers(self, labels: Any) -> Array:
        """Of labels that have been assigned one."""

    def check_labels(self) -> None:
        """Raise if two parts spell one group differently."""


def add_by_group(totals: Array, codes: Array, values: Array) -> None:
    """Add each row of ``values`` to the row of ``totals`` that its code names."""
    low, high = int(codes.min()), int(codes.max()) + 1
    present: Array | slice
    if high - low <= len(codes):
        present, codes, count = slice(low, high), codes - low, high - low
    else:
        present, codes = np.unique(codes, return_inverse=True)
        count = len(present)
    entries = np.ones(len(codes)), codes, np.arange(len(codes) + 1)
    totals[present] += sparse.csc_array(entries, (count, len(codes))) @ values


def compress_groups(codes: Array, values: Array) -> tuple[Array, Array]:
    """Codes and rows with the same Gram matrix in each group, but few rows in any."""
    width = values.shape[1]
    if np.bincount(codes).max() <= MAX_ASPECT_RATIO * width:
        return codes, values
    batches = list(iterate_group_batches(codes, width, partial(values.take, axis=0)))
    return (
        np.concatenate([np.repeat(groups, factors.shape[1]) for groups, factors in batches]),
        np.concatenate([factors.reshape(-1, width) for _, factors in batches]),
    )


def iterate_group_batches(
    codes: Array, width: int, build_rows: Callable[[Array], Array]
) -> Iterator[tuple[Array, Array]]:
    """Groups of equal size, and factors (groups x few rows x ``width``) of their Gram matrices."""
    sizes = np.bincount(codes)
    # numpy sorts narrow integers in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]).tolist():
        groups, step = np.flatnonzero(sizes == size), max(BLOCK_CELL_COUNT // (size * width), 1)
        for batch in np.split(groups, range(step, len(groups), step)):
            blocks = (
                build_rows(order[starts[batch, None] + np.r_[rows]].ravel()).reshape(
                    len(batch), -1, width
                )
                for rows in iterate_row_blocks((size, width))
            )
            if size <= MAX_ASPECT_RATIO * width:
                yield batch, np.concatenate(list(blocks), axis=1)
            else:
                yield batch, _factorize_grams(sum(block.mT @ block for block in blocks))


def _factorize_grams(grams: Any) -> Array:
    """Square matrices R with R'R equal to each of ``grams``, which may be singular."""
    norms = np.sqrt(np.diagonal(grams, axis1=1, axis2=2))[:, None, :]
    divisors = np.where(norms > 0, norms, 1.0)
    values, vectors = np.linalg.eigh(grams / divisors / divisors.mT)
    return np.sqrt(np.maximum(values, 0))[..., None] * vectors.mT * norms
