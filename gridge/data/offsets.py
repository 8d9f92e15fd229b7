"""The known part of a generalized linear model's linear predictor."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from gridge.data.columns import read_numbers
from gridge.data.table import Table
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array


@dataclass(frozen=True)
class Offsets:
    """``offset`` + log(``exposure``). Each is None, a number, a column's name or its values."""

    offset: Any = None
    exposure: Any = None

    @property
    def columns(self) -> list[Hashable]:
        return [values for values in (self.offset, self.exposure) if isinstance(values, str)]

    def read(self, table: Table) -> Array | None:
        """A new array, with NaN where a value is missing; None if neither is given."""
        if self.offset is None and self.exposure is None:
            return None
        offset = _read_column(table, "offset", self.offset, 0.0, -np.inf)
        return offset + np.log(_read_column(table, "exposure", self.exposure, 1.0, 0.0))


def _read_column(table: Table, argument: str, values: Any, default: float, low: float) -> Array:
    label = f"{argument} ({values!r})" if isinstance(values, str) else argument
    if values is None or isinstance(values, Real):
        numbers = np.full(len(table), default if values is None else values, float)
    else:
        numbers = read_numbers(table.align_column(values, label), label, "Pass numbers.")
    invalid = np.flatnonzero((numbers <= low) | (numbers == np.inf))
    if invalid.size:
        raise GRidgeError(
            f"{label} must be finite{' and positive' * (low == 0)}, but row "
            f"{table.format_row_label(invalid[0])} has {numbers[invalid[0]]:g}. "
            "Correct it, or drop the row."
        )
    return numbers
