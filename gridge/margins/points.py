"""The representative point for marginal effects at the means, the medians or zero."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gridge.exceptions import GRidgeError
from gridge.margins.rows import Block, BlockSource, Terms
from gridge.margins.scenarios import Scenario, Support, fill_column, sum_factor_rows
from gridge.margins.variables import FactorKey, Variable
from gridge.numerics.arrays import Array


def _count_combinations(frame: pd.DataFrame, weights: Array) -> tuple[pd.DataFrame, Array]:
    """The distinct rows, and the total weight of each."""
    if frame.columns.empty:
        return frame.iloc[:1], np.array([weights.sum()])
    groups = frame.groupby(list(frame.columns), sort=False, dropna=False, observed=True).ngroup()
    codes = groups.to_numpy()
    return frame.iloc[np.unique(codes, return_index=True)[1]], np.bincount(codes, weights)


@dataclass(frozen=True)
class _BlockSummary:
    weight: float
    offset_sum: float
    value_sums: dict[str, Array]
    numbers: list[tuple[Array, Array]]  # values and weights, for each variable that has a centre
    combinations: dict[str, tuple[pd.DataFrame, Array]]  # of the columns without a centre
    templates: dict[Hashable, Any]  # empty columns, for their dtypes


def _summarize_block(
    terms: Terms, variables: list[Variable], evaluated: set[str], at: str, block: Block
) -> _BlockSummary:
    scenario, weights = Scenario.from_block(terms, block), block.weights
    total, numbers = weights.sum(), []
    for variable in variables:
        if variable.kind == "categorical":
            numbers.append(_count_levels(scenario, variable))
            continue
        values = scenario.get_numbers(variable)
        if at == "median":
            numbers.append((values.copy(), weights))
        else:
            numbers.append((np.array([weights @ values / total]), np.array([total])))
    keys, combinations = {variable.key for variable in variables}, {}
    for name, support in scenario.supports.items():
        if name in evaluated:
            others = {c: v for c, v in support.columns.items() if c not in keys}
            if any(column.ndim > 1 for column in others.values()):
                raise GRidgeError(f"Term {name!r} reads a matrix, so at={at!r} cannot be used.")
            frame = pd.DataFrame(others, pd.RangeIndex(len(block)))
            combinations[name] = _count_combinations(frame, weights)
    sums = {
        name: sum_factor_rows(terms, name, value, weights) for name, value in block.values.items()
    }
    templates = {name: column[:0] for name, column in block.columns.items()}
    offset_sum = np.sum(weights * block.offsets)
    return _BlockSummary(total, offset_sum, sums, numbers, combinations, templates)


def _count_levels(scenario: Scenario, variable: Variable) -> tuple[Array, Array]:
    """Indices into ``variable.levels``, and the weight of each."""
    levels = scenario.terms.coding.levels
    for name in variable.formula_factors:
        if isinstance(variable.key, FactorKey) or (
            name in levels and name not in scenario.supports
        ):
            totals = np.bincount(scenario.values[name], scenario.weights, len(levels[name]))
            return np.arange(len(totals)), totals[list(map(levels[name].get_loc, variable.levels))]
    codes = scenario.get_numbers(variable).astype(int)
    return np.arange(2), np.bincount(codes, scenario.weights, 2)


def _find_center(variable: Variable, at: str, block_values: Iterable[tuple[Array, Array]]) -> Any:
    values, weights = map(np.concatenate, zip(*block_values, strict=True))
    if variable.kind == "categorical":
        return variable.levels[np.bincount(values, weights).argmax()]
    if at != "median":
        return weights @ values / weights.sum()
    # Both tails, so that equal weights give the usual median of an even count.
    lower, upper = (
        sign * np.quantile(sign * values, 0.5, weights=weights, method="inverted_cdf")
        for sign in (1, -1)
    )
    return int(lower) if variable.kind == "binary" else (lower + upper) / 2


def build_point(
    source: BlockSource, variables: list[Variable], at: str, fixed: Mapping[Hashable, Any]
) -> Scenario:
    """The variables at their means, medians or zero, except those ``fixed`` by ``atexog``.

    At the means, a category is replaced by the shares of its levels, as in Stata. At the medians
    it takes its most frequent level, and at zero its reference level.
    """
    terms = source.terms
    traced = {*fixed, *(v.key for v in variables if not isinstance(v.key, FactorKey))}

    def has_center(variable: Variable) -> bool:
        if isinstance(key := variable.key, FactorKey):
            # I(x > 0) follows x, but a lag of x does not.
            columns = terms.expressions[key.name].columns.values()
            if variable.is_row_local and not traced.isdisjoint(columns):
                return False
        return at != "mean" or not variable.is_discrete

    centered = list(filter(has_center, variables))
    evaluated = {
        name
        for variable in variables
        if not isinstance(variable.key, FactorKey) or not has_center(variable)
        for name in variable.formula_factors
        if variable.is_row_local and name not in terms.direct_columns
    }
    summaries = list(source.map(partial(_summarize_block, terms, centered, evaluated, at)))
    total = sum(summary.weight for summary in summaries)
    values = {
        n: np.sum([s.value_sums[n] for s in summaries], axis=0) / total for n in terms.expressions
    }
    offset = sum(summary.offset_sum for summary in summaries) / total
    point = Scenario(terms, values, {}, np.ones(1), offset)

    centers = {}
    for index, variable in enumerate(centered):
        if at == "zero" and variable.key not in fixed and not variable.is_constant:
            center = variable.levels[0] if variable.is_discrete else 0.0
        else:
            center = _find_center(variable, at, (s.numbers[index] for s in summaries))
        centers[variable.key] = center
        for name in variable.formula_factors:
            if isinstance(variable.key, FactorKey) and not variable.is_discrete:
                values[name][0, variable.component] = center
            elif isinstance(variable.key, FactorKey) or name in terms.direct_columns:
                values[name] = point.assign(variable, name, center)

    for name in summaries[0].combinations:
        frames, weights = zip(*(s.combinations[name] for s in summaries), strict=True)
        frame, totals = _count_combinations(pd.concat(frames), np.concatenate(weights))
        columns = {
            column: fill_column(summaries[0].templates[column], centers[column], len(frame))
            if column in centers
            else pd.Index(frame[column])
            for column in terms.expressions[name].columns.values()
        }
        point.supports[name] = Support(columns, len(frame), totals / total)
        values[name] = point.evaluate(name, point.supports[name])
    return point
