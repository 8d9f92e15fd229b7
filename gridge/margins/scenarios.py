"""The values at which marginal effects are evaluated: the rows of a block, or one point."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gridge.exceptions import GRidgeError, suggest_choice
from gridge.margins.rows import Block, Terms, describe_undefined_term
from gridge.margins.variables import FactorKey, Variable
from gridge.numerics.arrays import Array
from gridge.numerics.differentiation import differentiate_rows


@dataclass(frozen=True)
class Support:
    """The values of one computed formula factor's columns."""

    columns: dict[Hashable, Any]
    row_count: int
    shares: Array | None = None  # if given, the formula factor is averaged over the rows


@dataclass(frozen=True)
class Scenario:
    """The values of all formula factors. A value with one row holds for every row.

    A categorical value is a vector of level indices, or a 1 x levels matrix of shares.
    """

    terms: Terms
    values: dict[str, Array]
    supports: dict[str, Support]
    weights: Array
    offsets: Array | float

    @classmethod
    def from_block(cls, terms: Terms, block: Block) -> Scenario:
        supports = {
            name: Support({c: block.columns[c] for c in e.columns.values()}, len(block))
            for name, e in terms.expressions.items()
            if not e.is_direct
        }
        return cls(terms, block.values, supports, block.weights, block.offsets)

    def get_numbers(self, variable: Variable) -> Array:
        """The values of a numeric variable."""
        name = variable.formula_factors[0]
        if isinstance(variable.key, FactorKey) or name not in self.supports:
            return self.values[name][:, variable.component]
        support = self.supports[name]
        numbers = np.asarray(support.columns[variable.key], float)
        return numbers if support.shares is None else np.atleast_1d(support.shares @ numbers)

    def assign(self, variable: Variable, name: str, value: Any) -> Array:
        """A formula factor, with the variable set to a scalar or to a number for each row."""
        if isinstance(variable.key, FactorKey) or name not in self.supports:
            if name in self.terms.coding.levels:
                return np.array([self.terms.coding.levels[name].get_loc(value)])
            return np.asarray(value, float).reshape(-1, 1)
        support = self.supports[name]
        if len(support.columns) == 1 and np.size(value) == 1:
            support = Support(support.columns, 1)
        column = fill_column(support.columns[variable.key], value, support.row_count)
        return self.evaluate(
            name, replace(support, columns=support.columns | {variable.key: column})
        )

    def evaluate(self, name: str, support: Support) -> Array:
        value = self.terms.evaluate(name, support.columns, support.row_count)
        if np.isnan(value).any():
            raise GRidgeError(describe_undefined_term(name))
        return (
            value
            if support.shares is None
            else sum_factor_rows(self.terms, name, value, support.shares)
        )

    def differentiate(self, variable: Variable, name: str) -> Array:
        """The derivative of a numeric formula factor with respect to the variable."""
        if isinstance(variable.key, FactorKey) or name not in self.supports:
            return np.eye(1, self.terms.coding.widths[name], variable.component)
        support, key, limits = self.supports[name], variable.key, variable.range
        assert limits is not None

        def evaluate_rows(points: Array, rows: Array | slice) -> Array:
            columns = {c: points if c == key else v[rows] for c, v in support.columns.items()}
            return self.terms.evaluate(name, columns, len(points))

        numbers = np.asarray(support.columns[key], float)
        slopes = differentiate_rows(evaluate_rows, numbers, limits.low, limits.high)
        if np.isnan(slopes).any():
            raise GRidgeError(
                f"Term {name!r} has no finite derivative at {key} = "
                f"{numbers[np.isnan(slopes).any(axis=1)][0]:g}. Pass at='mean' or atexog= to "
                "evaluate it elsewhere, or store the term as a column."
            )
        return slopes if support.shares is None else support.shares[None] @ slopes


def fill_column(template: Any, value: Any, row_count: int) -> pd.Index:
    """A scalar or a vector as a column. Categories and text keep the template's dtype."""
    values = pd.Index(value if np.ndim(value) else [value], tupleize_cols=False)
    if template is not None and template.dtype.kind not in "ifb":
        levels = getattr(template, "categories", values)
        for level in values.difference(levels, sort=False):
            raise GRidgeError(
                f"atexog has the unknown level {level!r}. {suggest_choice(level, levels)}"
            )
        values = values.astype(template.dtype)
    return values if len(values) == row_count else values.repeat(row_count)


def sum_factor_rows(terms: Terms, name: str, value: Array, weights: Array) -> Array:
    """The weighted sum of a formula factor's rows, or of its level indicators, as one row."""
    if name in terms.coding.levels:
        return np.bincount(value, weights, len(terms.coding.levels[name]))[None]
    return weights[None] @ value
