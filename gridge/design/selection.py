"""Drop rows from a design that has been built, with the absorbed levels that they leave empty."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gridge.data.columns import Labels
from gridge.design.arrays import take_rows
from gridge.design.rows import DesignRows, MemoryRows
from gridge.numerics.arrays import Array
from gridge.numerics.sample import Sample


@dataclass(frozen=True)
class RowSelection:
    flag_rows: Callable[[Sample], Array]
    absorbed: dict[Hashable, Labels]  # before the selection
    level_flags: list[Array]  # for each absorbed set, the levels that keep some rows

    def select_levels(self, absorbed: dict[Hashable, Labels], indices: Array) -> dict[Any, Labels]:
        return {
            name: replace(
                labels,
                codes=(np.cumsum(flags) - 1)[labels.codes[indices]],
                levels=labels.levels[flags],
            )
            for (name, labels), flags in zip(absorbed.items(), self.level_flags, strict=True)
        }

    def apply(self, rows: MemoryRows) -> MemoryRows:
        sample, indices = rows.sample, np.flatnonzero(self.flag_rows(rows.raw_sample))
        weights, offsets = (
            None if values is None else values[indices]
            for values in (sample.weights, sample.offsets)
        )
        exog = take_rows(sample.exog, indices)
        return replace(
            rows,
            sample=Sample(exog, sample.endog[indices], weights, offsets=offsets),
            index=rows.index[indices],
            absorbed=self.select_levels(rows.absorbed, indices),
            kept=indices if isinstance(rows.kept, slice) else rows.kept[indices],
            structure=None,
            variables=rows.variables and rows.variables.take(indices),
        )


def select_rows(rows: Any, flag_rows: Callable[[Sample], Array]) -> DesignRows | None:
    """The flagged rows of a source with absorbed effects; None if there are none."""
    level_counts = list(rows.level_counts.values())
    counts: Any = sum(rows.map_raw(partial(_count_flagged_rows, flag_rows, level_counts)))
    if not counts.any():
        return None
    level_flags = np.split(counts > 0, np.cumsum(level_counts)[:-1])
    selection = RowSelection(flag_rows, rows.absorbed, level_flags)
    if isinstance(rows, MemoryRows):
        return selection.apply(rows)
    absorbed = selection.select_levels(rows.absorbed, np.zeros(0, np.intp))
    return replace(rows, absorbed=absorbed, selections=(*rows.selections, selection))


def sum_by_level(sample: Sample, level_counts: list[int], values: Array) -> Array:
    """The sum of ``values`` in each level of each absorbed set, one set after another."""
    pairs = zip(sample.absorbed_codes, level_counts, strict=True)
    return np.concatenate([np.bincount(codes, values, count) for codes, count in pairs])


def _count_flagged_rows(
    flag_rows: Callable[[Sample], Array], level_counts: list[int], sample: Sample
) -> Array:
    return sum_by_level(sample, level_counts, flag_rows(sample))
