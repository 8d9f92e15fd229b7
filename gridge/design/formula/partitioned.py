"""The row source for chunks and Dask partitions."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from gridge.data.columns import Labels
from gridge.data.groups import list_group_columns
from gridge.data.parts import Parts
from gridge.data.table import Table
from gridge.design.formula.coding import (
    Coding,
)
from gridge.design.formula.reader import FormulaReader
from gridge.design.rows import DesignRows, MemoryRows
from gridge.design.selection import RowSelection
from gridge.exceptions import GRidgeError


@dataclass(frozen=True)
class PartitionedRows(DesignRows):
    """The rows of a fit, read again from their source for each pass."""

    parts: Parts
    reader: FormulaReader
    coding: Coding
    absorbed: dict[Hashable, Labels]  # the levels of all parts, with no rows
    selections: tuple[RowSelection, ...] = ()

    def map_raw[T](self, work: Callable[..., T], groups: Any = None) -> Iterator[T]:
        if groups and not all(isinstance(values, str) for values in groups.values()):
            raise GRidgeError("With chunks or Dask, groups must be the names of columns.")
        columns = [c for name in groups or () for c in list_group_columns(name, self.parts.names)]
        return self.map_parts(partial(MemoryRows.map_raw, work=work, groups=groups), columns)

    def map_parts[T](
        self, work: Callable[[MemoryRows], Iterable[T]], extra_columns: Iterable[Hashable] = ()
    ) -> Iterator[T]:
        """Yield what ``work`` yields for each part that has rows."""
        task = partial(_map_part, self.reader, self.coding, self.absorbed, self.selections, work)
        columns = list(dict.fromkeys([*self.reader.columns, *extra_columns]))
        return (result for results in self.parts.map(task, columns) for result in results)


def _map_part[T](
    reader: FormulaReader,
    coding: Coding,
    absorbed: dict[Hashable, Labels],
    selections: tuple[RowSelection, ...],
    work: Callable[[MemoryRows], Iterable[T]],
    table: Table,
) -> list[T]:
    part = reader.read(table)
    if not len(part.endog):
        return []
    rows = part.build_rows(coding, selections[0].absorbed if selections else absorbed)
    for selection in selections:
        rows = selection.apply(rows)
    return list(work(rows)) if len(rows.index) else []
