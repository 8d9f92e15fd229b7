"""Rows in numeric form: what a design hands to the numerical stages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gridge.numerics.arrays import Array
from gridge.numerics.blocks import Matrix


@dataclass(frozen=True)
class Sample:
    """Complete rows with positive weights: all of the data, or one part of it."""

    exog: Matrix
    endog: Array
    weights: Array | None = None
    # Each row's leverage due to fixed effects that have already been taken out.
    absorbed_leverage: Callable[[], Array] | None = None
    # For each set of those effects, each row's level. Levels are numbered alike in all parts.
    absorbed_codes: tuple[Array, ...] = ()
    # The known part of a GLM's linear predictor. The reduction ignores it.
    offsets: Array | None = None


def get_weights(sample: Sample, rows: slice = slice(None)) -> Array:
    """The weights of some rows, not copied; ones if the sample has none."""
    return np.ones(len(sample.endog[rows])) if sample.weights is None else sample.weights[rows]


def build_shifted_block(sample: Sample, rows: slice, shift: Array, order: str = "K") -> Array:
    """Some rows of sqrt(w) [1, X - shift, y - shift]."""
    exog = sample.exog[rows]
    by_column = order == "F" or exog.strides[0] <= exog.strides[1]
    block = np.empty((len(exog), exog.shape[1] + 2), order="F" if by_column else "C")
    block[:, 0] = 1.0
    # Transposed, so that numpy's inner loop runs along the output when the layouts differ.
    np.subtract(exog.T, shift[:-1, None], out=block[:, 1:-1].T)
    np.subtract(sample.endog[rows], shift[-1], out=block[:, -1])
    if sample.weights is not None:
        block *= np.sqrt(sample.weights[rows])[:, None]
    return block


class RowSource(Protocol):
    """Data that can be read any number of times, wherever it is held."""

    def map[T](self, work: Callable[..., T], groups: Any = None) -> Iterator[T]:
        """Yield ``work(sample)`` for each part, or ``work(sample, *labels)`` given groups."""
