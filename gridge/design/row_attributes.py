"""Weights and absorbed groups, and the rows that they exclude."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gridge.data.columns import Labels
from gridge.data.containers import fill_absent_labels
from gridge.data.groups import read_groups
from gridge.data.offsets import Offsets
from gridge.data.table import Table
from gridge.data.weights import read_weights
from gridge.design.base import DroppedRowCounts
from gridge.design.rows import MemoryRows
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import Matrix
from gridge.numerics.sample import Sample


class RowAttributes:
    """A table's weights and absorbed groups, and the rows that they rule out."""

    def __init__(
        self,
        table: Table,
        weights: Any,
        absorbed: dict[Hashable, Any],
        offsets: Offsets = Offsets(),
    ) -> None:
        self.table, self.offsets = table, offsets.read(table)
        # A Series may lack the labels of rows that turn out to be dropped in any case.
        self.absent_rows: dict[str, Array] = {}
        self._missing_rows: dict[Hashable, Array] = {}
        self.weights, self.groups = None, {}
        for position, (name, values) in enumerate(absorbed.items(), 1):
            label = f"absorb ({name!r})"
            values = self._fill_absent_labels(values, label)
            # New data supply the groups by this name, and data.firm // 2 is still called firm.
            if not isinstance(values, str) and not (
                name in table.names and table.align_column(values, label).equals(table[name])
            ):
                name = f"absorb{position}"
            self.groups[name] = read_groups(table, values, label)
            self._record_missing(name, label, self.groups[name].codes < 0)
        if weights is not None:
            self.weights = read_weights(table, self._fill_absent_labels(weights, "weights"))
            name = weights if isinstance(weights, str) else "weights"
            self._record_missing(name, "weights", np.isnan(self.weights))
        if self.offsets is not None:
            self._missing_rows["offset or exposure"] = np.isnan(self.offsets)
        self.usable = np.ones(len(table), bool) if self.weights is None else self.weights != 0
        for is_missing in self._missing_rows.values():
            self.usable &= ~is_missing

    def _fill_absent_labels(self, values: Any, label: str) -> Any:
        if self.table.has_labels:
            values, is_absent = fill_absent_labels(values, self.table.index)
            if is_absent is not None:
                self.absent_rows[label] = is_absent
        return values

    def _record_missing(self, name: Hashable, label: str, is_missing: Array) -> None:
        self._missing_rows[name] = is_missing & ~self.absent_rows.get(label, np.False_)

    def list_empty_attributes(self) -> list[Hashable]:
        return [name for name, is_missing in self._missing_rows.items() if is_missing.all()]

    def count_dropped(self, keep: Array, missing: str) -> DroppedRowCounts:
        for label, is_absent in self.absent_rows.items():
            for row in np.flatnonzero(is_absent & keep)[:1]:
                raise GRidgeError(
                    f"The index of {label} lacks the label {self.table.format_row_label(row)}, "
                    "a row of the data that is otherwise complete. Reindex it like the data, or "
                    "pass .to_numpy() to match the rows by position."
                )
        if keep.all():
            return DroppedRowCounts()
        zero_weight = np.zeros(len(keep), bool) if self.weights is None else self.weights == 0
        incomplete = np.flatnonzero(~keep & ~zero_weight)
        if incomplete.size and missing != "drop":
            self.raise_missing_value(incomplete[0])
        return DroppedRowCounts(len(incomplete), int(zero_weight.sum()))

    def raise_missing_value(self, row: int | np.integer, column: Hashable = None) -> None:
        if column is None:
            names = [name for name, is_missing in self._missing_rows.items() if is_missing[row]]
            column = next(iter(names + self.table.list_missing_columns(row)), "a term")
        raise GRidgeError(
            f"{column!r} is missing (NaN) in row {self.table.format_row_label(row)}. "
            "Fill it in, or pass missing='drop' to leave out incomplete rows."
        )

    def build_rows(
        self,
        exog: Matrix,
        endog: Array,
        kept: Array | slice,
        absorbed: dict[Hashable, Labels] | None = None,
    ) -> MemoryRows:
        """``absorbed`` has the levels of all parts, if the table is one of several."""
        weights = None if self.weights is None else self.weights[kept]
        offsets = None if self.offsets is None else self.offsets[kept]
        groups = {}
        for name, labels in self.groups.items():
            label, labels = f"absorb ({name!r})", labels.take(kept)
            if absorbed:
                known = absorbed[name]
                groups[name] = replace(known, codes=labels.recode(known.levels, label))
            else:
                groups[name] = labels.drop_unused_levels().check_spellings(label)
        return MemoryRows(
            Sample(exog, endog, weights, offsets=offsets),
            self.table.index[kept],
            groups,
            self.table,
            kept,
        )


def raise_empty_sample(dropped: DroppedRowCounts, blank_columns: Sequence[Hashable] = ()) -> None:
    if blank_columns:
        raise GRidgeError(
            f"The sample is empty: column {blank_columns[0]!r} is missing in every row. "
            "Check how it was read, or leave it out."
        )
    reason = (
        f"{dropped.missing} rows have a missing value and {dropped.zero_weight} have zero weights"
        if dropped.missing or dropped.zero_weight
        else "there are no rows"
    )
    raise GRidgeError(
        f"The sample is empty: {reason}. Check the subset, and look for a column with no values."
    )
