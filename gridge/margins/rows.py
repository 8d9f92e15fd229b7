"""A model's rows as values of formula factors, which can be evaluated again at other values.

An array model is treated as a formula with one term for each column.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.columns import Labels
from gridge.data.table import Table
from gridge.design.base import Encoder
from gridge.design.formula.coding import Coding, Product
from gridge.design.formula.encoder import FormulaEncoder
from gridge.design.formula.evaluation import Categories, Evaluation
from gridge.design.formula.expression import Expression
from gridge.design.formula.partitioned import PartitionedRows
from gridge.design.formula.variables import get_direct_column
from gridge.design.rows import MemoryRows
from gridge.exceptions import GRidgeError, UnavailableError
from gridge.numerics.arrays import Array
from gridge.numerics.demeaning import sum_level_values
from gridge.numerics.sample import RowSource, get_weights

# Each block evaluates the formula several times, at a fixed cost in pandas, so blocks are larger
# than the reduction's: up to 16 MB of design matrix.
MAX_BLOCK_CELL_COUNT = 2_000_000
MIN_BLOCK_ROW_COUNT, MAX_BLOCK_ROW_COUNT = 2_048, 65_536
MISSING_ROWS_MESSAGE = (
    "get_margeff needs the variables of the fitted rows, which were removed by remove_data() or "
    "not saved. Call it before removing them, or fit the model again."
)


@dataclass(frozen=True)
class Terms:
    """The formula factors, and the products of them that make the design's columns."""

    expressions: dict[str, Expression]
    coding: Coding

    @classmethod
    def from_encoder(cls, encoder: Encoder) -> Terms:
        if isinstance(encoder, FormulaEncoder):
            return cls({e.name: e for e in encoder.formula_factors}, encoder.coding)
        expressions = {
            repr(name): Expression(repr(name), "_column0", {"_column0": name})
            for name in encoder.names
        }
        products = tuple(Product(name, (name,), {}, (name,)) for name in expressions)
        return cls(expressions, Coding(products, {}, dict.fromkeys(expressions, 1)))

    @cached_property
    def direct_columns(self) -> dict[str, Hashable]:
        """For each formula factor that repeats a single column's values, that column."""
        columns = {name: get_direct_column(e) for name, e in self.expressions.items()}
        return {
            name: column
            for name, column in columns.items()
            if column is not None and self.coding.widths.get(name, 1) == 1
        }

    @cached_property
    def products(self) -> list[tuple[Product, slice]]:
        return list(self.coding.iterate_products())

    @property
    def column_count(self) -> int:
        return self.products[-1][1].stop

    def recode(self, name: str, value: Array | Labels) -> Array:
        """A formula factor's n x w numbers, or its n indices into the fitted levels."""
        if name not in self.coding.levels:
            if not isinstance(value, Labels):
                return value
            if value.levels.dtype.kind not in "bif":
                raise GRidgeError(f"Term {name!r} is numeric, so it cannot be {value.levels[0]!r}.")
            return value.levels.to_numpy(float)[value.codes, None]
        labels = value if isinstance(value, Labels) else Labels.from_column(pd.Series(value[:, 0]))
        return labels.recode(self.coding.levels[name], f"Term {name!r}")

    def evaluate(self, name: str, columns: Mapping[Hashable, Any], row_count: int) -> Array:
        """A formula factor at other values of its columns. A missing number is NaN."""
        expression, index = self.expressions[name], pd.RangeIndex(row_count)
        table = Table({key: columns[key] for key in expression.columns.values()}, index)
        with np.errstate(invalid="ignore"):
            evaluation = Evaluation([expression], table, np.ones(row_count, bool))
            value = evaluation.values()[name]
        if evaluation.keep.all():
            return self.recode(name, value.labels if isinstance(value, Categories) else value)
        if name in self.coding.levels or isinstance(value, Categories):
            raise GRidgeError(describe_undefined_term(name))
        numbers = np.full((row_count, self.coding.widths[name]), np.nan)
        numbers[evaluation.keep] = value
        return numbers


def describe_undefined_term(name: str) -> str:
    return (
        f"Term {name!r} is undefined at the values that get_margeff needs. "
        "Choose other values with at= or atexog=, and leave count=False."
    )


@dataclass(frozen=True)
class Block:
    """Adjacent rows of one part of the data."""

    values: dict[str, Array]  # as ``Terms.recode`` returns them
    columns: dict[Hashable, Any]  # that computed formula factors read
    weights: Array
    offsets: Array | float  # added to the linear predictor
    absorbed_codes: tuple[Array, ...]
    rows: slice  # within the part

    def __len__(self) -> int:
        return len(self.weights)


@dataclass(frozen=True)
class BlockSource:
    """Rows in memory, in chunks or in Dask, with an optional change to each block."""

    terms: Terms
    rows: RowSource
    is_formula: bool
    has_offsets: bool = False
    absorbed_effects: tuple[Array, ...] = ()  # by level; added to the offsets
    modify: Callable[[Block], Block] | None = None

    def map[T](self, work: Callable[[Block], T]) -> Iterator[T]:
        rows = self.rows
        # A Dask task must not refer to the whole frame.
        task = partial(_map_part, replace(self, rows=None), work)  # type: ignore[arg-type]
        if isinstance(rows, MemoryRows):
            return task(rows)
        if not isinstance(rows, PartitionedRows):
            raise UnavailableError(MISSING_ROWS_MESSAGE)
        return rows.map_parts(task)


def _map_part[T](source: BlockSource, work: Callable[[Block], T], part: MemoryRows) -> Iterator[T]:
    terms, sample, variables = source.terms, part.raw_sample, part.variables
    if source.is_formula and variables is None:
        raise UnavailableError(MISSING_ROWS_MESSAGE)
    row_count = len(sample.endog)
    step = MAX_BLOCK_CELL_COUNT // terms.column_count
    step = min(max(step, MIN_BLOCK_ROW_COUNT), MAX_BLOCK_ROW_COUNT)
    for start in range(0, row_count, step):
        rows = slice(start, min(start + step, row_count))
        if variables is None:
            matrix = np.asfortranarray(sample.exog[rows])
            values = {name: matrix[:, j : j + 1] for j, name in enumerate(terms.expressions)}
            columns = {}
        else:
            values = {
                name: terms.recode(name, v.take(rows) if isinstance(v, Labels) else v[rows])
                for name, v in variables.values.items()
                if name in terms.expressions  # An instrument's values are kept too.
            }
            columns = {name: column[rows] for name, column in variables.columns.items()}
        weights = get_weights(sample, rows)
        offsets = 0.0 if sample.offsets is None else sample.offsets[rows]
        codes = tuple(levels[rows] for levels in sample.absorbed_codes)
        if source.absorbed_effects:
            offsets = offsets + sum_level_values(source.absorbed_effects, codes)
        block = Block(values, columns, weights, offsets, codes, rows)
        yield work(block if source.modify is None else source.modify(block))
