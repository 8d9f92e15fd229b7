"""Read a formula's response, formula factors and row attributes from one table."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from gridge.data.columns import Labels, read_numbers
from gridge.data.offsets import Offsets
from gridge.data.table import Table
from gridge.data.text import check_text_is_categorical
from gridge.design.base import DroppedRowCounts
from gridge.design.formula.coding import (
    Coding,
)
from gridge.design.formula.column_types import ColumnType
from gridge.design.formula.evaluation import (
    Categories,
    Evaluation,
    Value,
    build_row_indexer,
)
from gridge.design.formula.expression import Expression, list_required_columns
from gridge.design.formula.variables import collect_variables
from gridge.design.row_attributes import RowAttributes
from gridge.design.rows import MemoryRows
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array


@dataclass(frozen=True)
class FormulaReader:
    """How to read a model's rows from any table."""

    expressions: tuple[Expression, ...]  # the response first
    weights: Any
    absorbed: dict[Hashable, Any]
    missing: str
    offsets: Offsets = Offsets()
    group_columns: tuple[Hashable, ...] = ()  # those that ``absorbed`` names, for reading parts

    @property
    def columns(self) -> list[Hashable]:
        used = list_required_columns(self.expressions) + self.offsets.columns
        used += self.group_columns
        return list(dict.fromkeys([*used, *([self.weights] if self.weights else [])]))

    def assign_column_types(self, types: dict[Hashable, ColumnType]) -> FormulaReader:
        return replace(
            self, expressions=tuple(e.assign_column_types(types) for e in self.expressions)
        )

    def start_evaluation(self, table: Table) -> tuple[RowAttributes, Evaluation]:
        attributes = RowAttributes(table, self.weights, self.absorbed, self.offsets)
        return attributes, Evaluation(self.expressions, table, attributes.usable)

    def read(self, table: Table) -> EvaluatedPart:
        attributes, evaluation = self.start_evaluation(table)
        values = evaluation.values()
        response = self.expressions[0].name
        endog = _read_response(response, values[response])
        dropped = attributes.count_dropped(evaluation.keep, self.missing)
        kept = build_row_indexer(evaluation.keep)
        return EvaluatedPart(attributes, kept, endog, values, dropped, self.expressions)


@dataclass(frozen=True)
class EvaluatedPart:
    attributes: RowAttributes
    kept: Array | slice
    endog: Array
    values: dict[str, Value]
    dropped: DroppedRowCounts
    expressions: tuple[Expression, ...]

    def build_rows(
        self, coding: Coding, absorbed: dict[Hashable, Labels] | None = None
    ) -> MemoryRows:
        matrix = coding.build_matrix(self.values, len(self.endog))
        rows = self.attributes.build_rows(matrix, self.endog, self.kept, absorbed)
        used = [e for e in self.expressions if e.name in coding.levels or e.name in coding.widths]
        variables = collect_variables(used, self.values, self.attributes.table, self.kept)
        return replace(rows, variables=variables)


def _read_response(name: str, value: Value) -> Array:
    label = f"The response {name!r}"
    if isinstance(value, Categories):
        labels = value.labels.drop_unused_levels()
        if not value.declared and len(labels.levels):
            # The non-numeric text may be in a row that was dropped.
            check_text_is_categorical(value.labels.levels, label)
        if labels.ordered:
            levels = pd.Series(labels.levels, dtype="category")
        else:
            levels = pd.Series(labels.levels)
        return read_numbers(levels, label, "Code it as numbers, such as 0 and 1.")[labels.codes]
    if value.shape[1] != 1:
        raise GRidgeError(f"{label} has {value.shape[1]} columns. Fit one response at a time.")
    return value[:, 0]
