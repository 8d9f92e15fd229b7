"""Row labels as a selection of rows."""

from typing import Any

import numpy as np
import pandas as pd

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array


def locate_labels(labels: Any, index: pd.Index) -> Array:
    """The positions that a slice or a list of labels selects. No row is selected twice."""
    positions = pd.Series(np.arange(len(index)), index)
    try:
        if isinstance(labels, slice):
            return positions.loc[labels].to_numpy()
        labels = labels if isinstance(labels, pd.Index) else pd.Index(labels)
        rows = positions.loc[labels.unique()].to_numpy()
    except (KeyError, TypeError) as error:
        raise GRidgeError(f"subset has row labels that the data lack: {error}") from error
    if index.is_unique:
        if labels.is_unique:
            return rows
        raise GRidgeError(
            f"subset repeats the row label {labels[labels.duplicated()].tolist()[0]!r}. List each "
            "row once; to resample rows, pass data.loc[labels] as the data."
        )
    # A repeated label is unambiguous only if it is listed once for each of its rows.
    row_counts, listed_counts = (
        np.bincount(labels.unique().get_indexer(side) + 1) for side in (index[rows], labels)
    )
    if not np.array_equal(row_counts, listed_counts):
        raise GRidgeError(
            "The row labels in subset are ambiguous, because the data's index repeats them. Pass "
            "the boolean mask itself, or data.index.isin(labels) for all rows with those labels."
        )
    return np.sort(rows)
