"""Row weights."""

from typing import Any

import numpy as np

from gridge.data.columns import read_numbers
from gridge.data.table import Table
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array


def read_weights(table: Table, weights: Any) -> Array:
    """A copy of the weights, with NaN where they are missing."""
    label = f"weights ({weights!r})" if isinstance(weights, str) else "weights"
    values = read_numbers(table.align_column(weights, label), label, "Pass numbers of 0 or more.")
    invalid = np.flatnonzero((values < 0) | np.isinf(values))
    if invalid.size:
        raise GRidgeError(
            f"{label} must be finite and not negative, but row "
            f"{table.format_row_label(invalid[0])} has {values[invalid[0]]:g}. "
            "Correct it, or give the row weight 0 to leave it out."
        )
    return values.copy()
