"""The levels of a grouping, collected over the parts of the data."""

from typing import Any

import pandas as pd

from gridge.data.columns import Labels
from gridge.data.text import check_unique_spellings
from gridge.exceptions import GRidgeError


def flag_text_levels(levels: pd.Index) -> list[bool]:
    """For each interacted column, whether it holds text."""
    columns = levels.levels if isinstance(levels, pd.MultiIndex) else [levels]
    return [column.inferred_type in ("string", "bytes") for column in columns]


def summarize_levels(labels: Labels) -> Labels:
    """One row for each level that occurs, so that the result is small."""
    if not labels.ordered:
        labels = labels.drop_unused_levels()
    return Labels(pd.unique(labels.codes), labels.levels, labels.ordered, labels.declared)


class LevelUnion:
    def __init__(self, label: str) -> None:
        self._label, self._is_ordered, self._added_count = label, True, 0
        self._pending: list[pd.Index] = []

    def add_levels(self, labels: Labels) -> None:
        if not self._pending:
            self._first = labels
        if flag_text_levels(labels.levels) != flag_text_levels(self._first.levels):
            raise GRidgeError(
                f"{self._label} is numeric in one part of the data and text in another. "
                "Give the reader its dtype=, or na_values= for non-numeric text."
            )
        self._is_ordered &= labels.ordered and labels.levels.equals(self._first.levels)
        self._pending.append(labels.levels[labels.codes])
        self._added_count += len(labels.codes)
        # Merging only once the additions outnumber the known levels keeps the time linear.
        if self._added_count > len(self._pending[0]):
            self._pending, self._added_count = [self._merge_pending()], 0

    def _merge_pending(self) -> Any:
        return self._pending[0].append(self._pending[1:]).unique()

    def build_labels(self) -> Labels:
        """The levels that occur, with no rows."""
        first, levels = self._first, self._merge_pending()
        if self._is_ordered:
            levels = first.levels[first.levels.isin(levels)]
        if not first.declared:
            check_unique_spellings(levels, self._label)
        return Labels(first.codes[:0], levels, self._is_ordered, first.declared)
