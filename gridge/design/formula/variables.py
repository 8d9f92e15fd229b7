"""What a formula's fitted rows keep of their variables, so that terms can be evaluated again."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.columns import Labels
from gridge.data.table import Table
from gridge.design.formula.evaluation import Categories, Value
from gridge.design.formula.expression import Expression
from gridge.numerics.arrays import Array


@dataclass(frozen=True)
class FormulaVariables:
    """Of the fitted rows only, and independent of the caller's memory."""

    values: dict[str, Array | Labels]  # of each formula factor
    columns: dict[Hashable, Any]  # that computed formula factors read: an Index or a matrix each

    def take(self, rows: Array) -> FormulaVariables:
        values = {
            name: value.take(rows) if isinstance(value, Labels) else value[rows]
            for name, value in self.values.items()
        }
        return FormulaVariables(values, {name: c[rows] for name, c in self.columns.items()})


def get_direct_column(expression: Expression) -> Hashable | None:
    """The column whose values a formula factor repeats, as ``x`` and ``C(g, Sum)`` do."""
    return next(iter(expression.columns.values())) if expression.is_direct else None


def collect_variables(
    expressions: Iterable[Expression], values: dict[str, Value], table: Table, kept: Array | slice
) -> FormulaVariables:
    kept_values: dict[str, Array | Labels] = {}
    columns: dict[Hashable, Any] = {}
    for expression in expressions:
        value = values[expression.name]
        kept_values[expression.name] = value.labels if isinstance(value, Categories) else value
        if not expression.is_direct:
            for name in set(expression.columns.values()) - columns.keys():
                columns[name] = _copy_rows(table[name], kept)
    return FormulaVariables(kept_values, columns)


def _copy_rows(column: Any, rows: Array | slice) -> Any:
    if isinstance(column, pd.Series):
        return pd.Index(column.array[rows], column.dtype, copy=True, tupleize_cols=False)
    return np.array(np.asarray(column)[rows])
