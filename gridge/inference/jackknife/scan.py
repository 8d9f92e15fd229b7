"""Passes over the rows in the bases Q, U and V."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gridge.numerics.arrays import Array
from gridge.numerics.blocks import iterate_row_blocks
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.projection import check_rows_unchanged
from gridge.numerics.sample import RowSource, Sample, build_shifted_block


@dataclass(frozen=True)
class InstrumentBlock:
    """A block of weighted rows."""

    rows: slice
    controls: Array  # Q
    variables: Array  # V
    instruments: Array  # U


@dataclass(frozen=True)
class AbsorbedLevels:
    totals: list[Array]  # for each absorbed set, each level's weight
    has_exact_leverage: bool  # false if the levels are too many


@dataclass(frozen=True)
class InstrumentScanner:
    rows: RowSource
    likelihood: QuadraticLikelihood  # of y on the controls and the endogenous regressors
    origin: Array
    transform: Array  # from the shifted [1, columns, y] to [Q, V, U]
    residual_norm: float  # by which V's first column was divided
    effects: AbsorbedLevels

    @property
    def bounds(self) -> tuple[int, int]:
        """The indices at which V and U start."""
        return self.likelihood.free_rank, len(self.likelihood.coordinates) + 1

    def scan[T](
        self, function: Callable[..., T], groups: Any = None, with_instruments: bool = True
    ) -> Iterator[T]:
        """Yield ``function(sample, blocks, *labels)`` for each part, and check the rows."""
        transform = self.transform if with_instruments else self.transform[:, : self.bounds[1]]
        work, total = partial(_scan_part, function, self.origin, transform, self.bounds), 0.0
        for result, squares in self.rows.map(work, groups):
            total += squares
            yield result
        check_rows_unchanged(self.likelihood, total * self.residual_norm**2)


def _scan_part[T](
    function: Callable[..., T],
    origin: Array,
    transform: Array,
    bounds: tuple[int, int],
    sample: Sample,
    *labels: Any,
) -> tuple[T, float]:
    squares = []

    def iterate_blocks() -> Iterator[InstrumentBlock]:
        for rows in iterate_row_blocks(sample.exog.shape):
            projected = transform.T @ build_shifted_block(sample, rows, origin).T
            squares.append(projected[bounds[0]] @ projected[bounds[0]])
            yield InstrumentBlock(rows, *np.split(projected.T, bounds, axis=1))

    return function(sample, iterate_blocks(), *labels), sum(squares)
