"""One factor of a formula, such as ``np.log(x)``, with all its names settled."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.columns import MAX_EXACT_INTEGER
from gridge.data.table import Table
from gridge.design.formula.analysis import CodeAnalysis, analyze_code
from gridge.design.formula.column_types import (
    ColumnType,
    cast_column,
    check_literal_type,
    infer_column_type,
)
from gridge.design.formula.operators import OPERATORS
from gridge.design.formula.portable import resolve_object

_CATEGORIZED_COLUMN = re.compile(r"C\(_column0(?:\)|, (?!.*_column).*)")
_ORDER_COMPARISON = re.compile(r"[<>]|\.(?:[lg][te]|between)\(")
_BLANK_LITERAL = re.compile(r"""(['"])\s*\1""")


@dataclass(frozen=True)
class Transform:
    """A call to a stateful transform, which the code makes under ``variable``."""

    variable: str
    kind: Any  # the class, until the state is learnt
    call: str
    depth: int  # how many transforms its arguments nest
    state: Any = None


@dataclass(frozen=True)
class RowDependence:
    """What lets new data be checked for a formula factor that reads other rows than its own."""

    row_count: int
    checksum: float  # of its values in the fitted table
    checksum_tolerance: float
    max_index_step: int | None  # of the fitted table, if only neighbouring rows are read
    is_probed: bool = True  # False in format 1, which did not record whether other rows are read


@dataclass(frozen=True)
class Expression:
    name: str
    code: str
    columns: dict[str, Hashable] = field(default_factory=dict)  # by variable in the code
    constants: dict[str, Any] = field(default_factory=dict)
    transforms: tuple[Transform, ...] = ()
    keeps_integers: bool = True
    column_types: dict[Hashable, ColumnType] = field(default_factory=dict)
    row_dependence: RowDependence | None = None
    is_removed: bool = False  # the code needed the caller's table, so new data supply its values

    @property
    def is_column(self) -> bool:
        return self.code in self.columns

    @cached_property
    def is_direct(self) -> bool:
        """Whether the values are those of one column, perhaps inside ``C()``."""
        return self.is_column or bool(_CATEGORIZED_COLUMN.fullmatch(self.code))

    @property
    def keeps_blanks(self) -> bool:
        """Blank text is missing, unless the code itself names the blank."""
        return not self.is_direct and bool(_BLANK_LITERAL.search(self.name))

    @cached_property
    def analysis(self) -> CodeAnalysis:
        if self.is_direct:
            return CodeAnalysis(frozenset(), {})
        return analyze_code(self.code, self._resolve_constants())

    def replace_state(self, **fields: Any) -> Expression:
        """A copy with other learnt state. The code is the same, so its analysis is kept."""
        copy = replace(self, **fields)
        vars(copy)["analysis"] = self.analysis
        return copy

    def assign_column_types(self, types: dict[Hashable, ColumnType]) -> Expression:
        """A copy that casts its columns to ``types``, if its result may depend on them."""
        if self.analysis.is_arithmetic:
            return self
        own = {name: types[name] for name in self.columns.values() if name in types}
        for variable, name in self.columns.items():
            if name in own:
                check_literal_type(self.name, self.code, variable, own[name])
        return self.replace_state(column_types=own)

    def read_columns(self, table: Table) -> Table:
        """The columns as the code is to see them: blanks are missing, and types are as fitted."""
        if self.is_direct or (self.analysis.is_arithmetic and not self.column_types):
            return table
        columns = {}
        for name in self.columns.values():
            column = table[name] if self.keeps_blanks else table.read_without_blanks(name)
            if name in self.column_types:
                column = cast_column(column, self.column_types[name], name)
            columns[name] = column
        is_unchanged = all(column is table[name] for name, column in columns.items())
        return table if is_unchanged else Table(columns, table.index)

    def evaluate(self, table: Table, code: str | None = None, **functions: Any) -> Any:
        """Run the code, or other code with the same variables, with ``functions`` in scope."""
        if self.is_column:
            return table[self.columns[self.code]]
        scope = {
            name: self._prepare_operand(table[column]) for name, column in self.columns.items()
        }
        scope |= self._resolve_constants() | OPERATORS | functions
        # An inf is reported later, with its row.
        with np.errstate(divide="ignore", over="ignore"):
            return eval(_compile_code(code or self.code), scope)

    def _resolve_constants(self) -> dict[str, Any]:
        return {name: resolve_object(value) for name, value in self.constants.items()}

    def _prepare_operand(self, column: Any) -> Any:
        """A copy that the code may modify. Nullable integers become floats, which numpy accepts."""
        if self.is_direct:
            return column
        if not isinstance(column, pd.Series):
            return column.copy()
        if self.analysis.accepts_arrays and column.dtype in (np.float64, np.int64):
            values = column.to_numpy(column.dtype if self.keeps_integers else float).view()
            values.flags.writeable = False
            return values
        if column.dtype.kind in "iu" and not (
            self.keeps_integers and isinstance(column.dtype, np.dtype)
        ):
            values = column.to_numpy(float, na_value=np.nan)
            is_label = self.name.startswith("C(") or np.any(np.abs(values) >= MAX_EXACT_INTEGER)
            if not (self.keeps_integers and is_label):
                return pd.Series(values, column.index)
        return column.copy(deep=self.analysis.is_opaque)


def list_required_columns(expressions: Iterable[Expression]) -> list[Hashable]:
    return [name for expression in expressions for name in expression.columns.values()]


def infer_column_types(
    expressions: Iterable[Expression], table: Table
) -> dict[Hashable, ColumnType]:
    """The types of the columns that are read by code other than arithmetic."""
    sensitive = [expression for expression in expressions if not expression.analysis.is_arithmetic]
    ordered = list_required_columns(e for e in sensitive if _ORDER_COMPARISON.search(e.code))
    types = {
        name: table[name].cat.categories
        if name in ordered and getattr(getattr(table[name], "dtype", None), "ordered", False)
        else infer_column_type(table[name])
        for name in list_required_columns(sensitive)
    }
    return {name: column_type for name, column_type in types.items() if column_type is not None}


@lru_cache(maxsize=1024)
def _compile_code(code: str) -> CodeType:
    return compile(code, "<formula>", "eval")
