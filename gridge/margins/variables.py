"""Decide which variables get a marginal effect, and whether it is a derivative or a change.

A variable is a column of the data. A formula factor that cannot be traced back to one (a lag, an
indicator such as ``I(x > 0)``, a lookup) is a variable of its own, held fixed while others vary.
"""

import ast
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Literal

import numpy as np
import pandas as pd

from gridge.design.formula.expression import Expression
from gridge.design.formula.monomials import list_base_variables
from gridge.exceptions import GRidgeError
from gridge.margins.rows import Block, BlockSource, Terms
from gridge.numerics.arrays import Array

# The results of these are piecewise constant in their arguments.
STEP_FUNCTIONS = {
    *("eq", "ne", "gt", "ge", "lt", "le", "isin", "between", "isna", "isnull", "notna", "notnull"),
    *("equal", "not_equal", "greater", "greater_equal", "less", "less_equal", "isnan", "isfinite"),
    *("floor", "ceil", "round", "rint", "trunc", "sign", "cut", "digitize", "floor_divide"),
    *("logical_and", "logical_or", "logical_not", "logical_xor", "heaviside"),
}
STEP_OPERATORS = (ast.FloorDiv, ast.Mod, ast.BitAnd, ast.BitOr, ast.BitXor)


@dataclass(frozen=True)
class FactorKey:
    """Identifies a formula factor that is a variable of its own; a column's key is its name."""

    name: str


@dataclass(frozen=True)
class NumericRange:
    low: float
    high: float
    is_integer: bool

    @classmethod
    def from_numbers(cls, numbers: Array) -> NumericRange:
        # The first rows settle most columns.
        is_integer = all((part == np.rint(part)).all() for part in (numbers[:16], numbers))
        return cls(float(numbers.min()), float(numbers.max()), is_integer)

    def __add__(self, other: NumericRange) -> NumericRange:
        # numpy's minimum and maximum keep NaN, which marks a column with missing values.
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return NumericRange(low, high, self.is_integer and other.is_integer)

    @property
    def is_binary(self) -> bool:
        return self.is_integer and (self.low, self.high) == (0, 1)


@dataclass(frozen=True)
class Variable:
    key: Hashable
    label: Hashable
    kind: Literal["continuous", "count", "binary", "categorical"]
    formula_factors: tuple[str, ...]  # that change with it
    range: NumericRange | None = None
    levels: tuple[Any, ...] = ()  # the reference first
    has_effect: bool = True
    component: int = 0  # its column in a formula factor that is a matrix
    is_row_local: bool = True  # False for a formula factor that reads other rows

    @property
    def is_constant(self) -> bool:
        return self.range is not None and self.range.low == self.range.high

    @property
    def is_discrete(self) -> bool:
        return bool(self.levels)

    def list_effect_labels(self) -> list[Hashable]:
        if self.kind == "categorical":
            return [f"{self.label}[T.{level}]" for level in self.levels[1:]]
        return [self.label]


@dataclass(frozen=True)
class _Profile:
    """What one pass over the rows shows."""

    ranges: dict[Hashable, NumericRange]
    booleans: set[Hashable]

    def __add__(self, other: _Profile) -> _Profile:
        shared = self.ranges.keys() & other.ranges.keys()
        ranges = {key: self.ranges[key] + other.ranges[key] for key in shared}
        return _Profile(ranges, self.booleans & other.booleans)


def _profile_block(terms: Terms, block: Block) -> _Profile:
    ranges = {
        column: NumericRange.from_numbers(block.values[name][:, 0])
        for name, column in terms.direct_columns.items()
        if name in terms.coding.widths
    }
    vectors = {name: column for name, column in block.columns.items() if column.ndim == 1}
    for name, column in vectors.items():
        if column.dtype.kind in "if" and name not in ranges:
            ranges[name] = NumericRange.from_numbers(column.to_numpy(float, na_value=np.nan))
    return _Profile(ranges, {name for name, column in vectors.items() if column.dtype.kind == "b"})


def _split_uses(expression: Expression) -> tuple[set[Hashable], set[Hashable]]:
    """The columns that a formula factor reads smoothly, and those that it reads through a step."""
    smooth: set[Hashable] = set()
    stepwise: set[Hashable] = set()

    def visit(node: ast.AST, is_step: bool) -> None:
        match node:
            case ast.Name(variable) if variable in expression.columns:
                (stepwise if is_step else smooth).add(expression.columns[variable])
            case ast.Compare() | ast.Subscript():
                is_step = True
            case ast.BinOp(op=operator):
                is_step |= isinstance(operator, STEP_OPERATORS)
            case ast.Call(ast.Attribute(attr="map"), [ast.Name(lookup)]):
                is_step |= not callable(expression.constants.get(lookup))
            case ast.Call(ast.Attribute(attr="astype"), [dtype]):
                is_step |= "float" not in ast.unparse(dtype).lower()
            case ast.Call(ast.Attribute(attr="map"), [ast.Dict()]):
                is_step = True
            case ast.Call(ast.Attribute(attr="where" | "mask"), [condition, *others]) if (
                "_column" in ast.unparse(node.func) or len(others) == 2
            ):
                visit(condition, True)
                node = ast.Tuple([node.func, *others])
            case ast.Call(ast.Attribute(attr=function) | ast.Name(function)):
                is_step |= function in STEP_FUNCTIONS
        for child in ast.iter_child_nodes(node):
            visit(child, is_step)

    visit(ast.parse(expression.code, mode="eval").body, False)
    return smooth, stepwise


def _find_nonlocal_factors(source: BlockSource) -> set[str]:
    """The formula factors that read other rows, as lags do. Chunks and Dask admit none."""
    expressions = source.terms.expressions
    names = {name for name, expression in expressions.items() if expression.row_dependence}
    for name in sorted(names):
        if len(list_base_variables(expressions[name])) > 1:
            raise GRidgeError(
                f"Term {name!r} reads other rows inside a product or a power, so get_margeff "
                "cannot differentiate it. Store the part that reads other rows as a column."
            )
    return names


def list_variables(
    source: BlockSource, absorbed: set[Hashable], dummy: bool, count: bool
) -> list[Variable]:
    """In the order of the design's columns. Those in ``absorbed`` get no effect."""
    terms = source.terms
    profile = reduce(_Profile.__add__, source.map(partial(_profile_block, terms)))
    nonlocal_factors = _find_nonlocal_factors(source)
    names = list(dict.fromkeys(name for product, _ in terms.products for name in product.factors))
    readers: dict[Hashable, list[str]] = {}
    smooth_readers: dict[Hashable, list[str]] = {}
    stepwise_columns: set[Hashable] = set()
    for name in names:
        if name in nonlocal_factors:
            continue
        smooth, stepwise = _split_uses(terms.expressions[name])
        if name in terms.coding.levels:
            smooth, stepwise = set(), smooth | stepwise
        stepwise_columns |= stepwise
        for column in smooth | stepwise:
            readers.setdefault(column, []).append(name)
        for column in smooth:
            smooth_readers.setdefault(column, []).append(name)

    def classify_column(column: Hashable) -> Variable | None:
        formula_factors, numbers = tuple(readers[column]), profile.ranges.get(column)
        for name in formula_factors:
            if name in terms.direct_columns and name in terms.coding.levels:
                levels = _order_levels(terms, name)
                return Variable(column, name, "categorical", formula_factors, levels=levels)
        if column not in smooth_readers:
            return None
        if column in profile.booleans:
            return Variable(column, column, "categorical", formula_factors, levels=(False, True))
        if numbers is None or np.isnan(numbers.low):
            return None
        variable = Variable(column, column, "continuous", formula_factors, numbers)
        if variable.is_constant:
            return replace(variable, has_effect=False)
        # A derivative would miss what a 0/1 column does through a comparison.
        if numbers.is_binary and (dummy or column in stepwise_columns):
            return replace(variable, kind="binary", levels=(0, 1))
        if count and numbers.is_integer and numbers.low >= 0 and not numbers.is_binary:
            return replace(variable, kind="count")
        return replace(variable, formula_factors=tuple(smooth_readers[column]))

    by_column = {column: classify_column(column) for column in readers}
    variables: dict[Hashable, list[Variable]] = {}
    for name in names:
        columns = () if name in nonlocal_factors else terms.expressions[name].columns.values()
        owners = [v for v in map(by_column.get, columns) if v and name in v.formula_factors]
        for owner in owners:
            has_effect = owner.has_effect and owner.key not in absorbed
            variables.setdefault(owner.key, [replace(owner, has_effect=has_effect)])
        if not owners:
            variables[FactorKey(name)] = [
                replace(variable, is_row_local=name not in nonlocal_factors)
                for variable in _list_factor_variables(terms, name)
            ]
    return [variable for group in variables.values() for variable in group]


def _list_factor_variables(terms: Terms, name: str) -> Iterator[Variable]:
    key = FactorKey(name)
    if name in terms.coding.levels:
        yield Variable(key, name, "categorical", (name,), levels=_order_levels(terms, name))
        return
    width = terms.coding.widths[name]
    for component in range(width):
        label = name if width == 1 else f"{name}[{component}]"
        yield Variable(key, label, "continuous", (name,), component=component)


def _order_levels(terms: Terms, name: str) -> tuple[Any, ...]:
    """A formula factor's levels, with the contrast's reference level first if it has one."""
    levels: pd.Index = terms.coding.levels[name]
    contrasts = (p.contrasts[name] for p, _ in terms.products if name in p.contrasts)
    reference = next((i for c in contrasts for i in np.flatnonzero(~c.any(axis=1))), 0)
    ordered = levels.tolist()
    return ordered.pop(reference), *ordered
