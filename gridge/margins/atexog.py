"""Replace the fitted rows, or some of their variables, by the values in ``atexog``."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.columns import Labels
from gridge.data.containers import as_series, is_frame
from gridge.data.table import Table
from gridge.design.base import Encoder
from gridge.design.formula.evaluation import Evaluation
from gridge.design.formula.variables import collect_variables
from gridge.design.rows import MemoryRows
from gridge.exceptions import GRidgeError, suggest_choice
from gridge.margins.rows import Block, BlockSource, Terms, describe_undefined_term
from gridge.margins.scenarios import fill_column
from gridge.margins.variables import FactorKey, Variable
from gridge.numerics.sample import Sample


def apply_atexog(
    source: BlockSource, encoder: Encoder, variables: list[Variable], atexog: Any
) -> tuple[BlockSource, dict[Hashable, Any]]:
    """The rows to evaluate at, and the values that were fixed in them, by variable key."""
    if atexog is None:
        return source, {}
    if isinstance(atexog, pd.Series) and atexog.index.inferred_type == "string":
        # A row of the data, which may hold other columns too.
        is_used = atexog.index.isin(encoder.columns)
        atexog = atexog[is_used if is_used.any() else slice(None)].to_dict()
    if not isinstance(atexog, Mapping):
        return _replace_rows(source, encoder, atexog), {}
    nonlocal_factors = {v.formula_factors[0] for v in variables if not v.is_row_local}
    keys: dict[Hashable, Hashable] = {
        column: column
        for name, expression in source.terms.expressions.items()
        if name not in nonlocal_factors
        for column in expression.columns.values()
    } | {variable.label: variable.key for variable in variables}
    fixed = {}
    for name, value in atexog.items():
        if name not in keys and isinstance(name, Integral) and 0 <= int(name) < len(encoder.names):
            name = encoder.names[int(name)]
        if name not in keys:
            raise GRidgeError(
                f"atexog names {name!r}, which is not a variable of the model. "
                + suggest_choice(name, keys)
            )
        fixed[keys[name]] = _read_value(source, f"atexog[{name!r}]", value)
    return replace(
        source, modify=partial(_assign_block, source.terms, fixed, nonlocal_factors)
    ), fixed


def _read_value(source: BlockSource, label: str, value: Any) -> Any:
    """A scalar, or an Index with an entry for each fitted row."""
    if not (pd.api.types.is_scalar(value) or np.ndim(value) == 1):
        raise GRidgeError(f"{label} must be one value or a vector, not {type(value).__name__}.")
    if np.any(pd.isna(value)) or (isinstance(value, float) and np.isinf(value)):
        raise GRidgeError(f"{label} is missing or infinite. Pass a finite value.")
    if not np.ndim(value):
        return value
    column, rows = as_series(value, label), source.rows
    if len(column) == 1:
        return column.iloc[0]
    if isinstance(rows, MemoryRows):
        if isinstance(value, pd.Series) and len(column) >= len(rows.index):
            return pd.Index(Table({}, rows.index).align_column(column, label))
        if len(column) == len(rows.index):
            return pd.Index(column)
    raise GRidgeError(
        f"{label} has {len(column)} values. Pass one value, or, with rows in memory, one for each "
        "fitted row. For a grid of values, call get_margeff once for each."
    )


def _assign_block(
    terms: Terms, fixed: dict[Hashable, Any], nonlocal_factors: set[str], block: Block
) -> Block:
    assigned = {
        key: fill_column(block.columns.get(key), v[block.rows] if np.ndim(v) else v, len(block))
        for key, v in fixed.items()
    }
    values, columns = dict(block.values), block.columns | assigned
    for name, expression in terms.expressions.items():
        if (column := assigned.get(FactorKey(name))) is not None:
            if terms.coding.widths.get(name, 1) > 1:
                raise GRidgeError(f"atexog cannot fix {name!r}, which has several columns.")
            values[name] = terms.recode(name, Labels.from_column(pd.Series(column)))
        elif name not in nonlocal_factors and not assigned.keys().isdisjoint(
            expression.columns.values()
        ):
            values[name] = terms.evaluate(name, columns, len(block))
            if np.isnan(values[name]).any():
                raise GRidgeError(describe_undefined_term(name))
    return replace(block, values=values, columns={name: columns[name] for name in block.columns})


def _replace_rows(source: BlockSource, encoder: Encoder, data: Any) -> BlockSource:
    """Other rows, with equal weights. Incomplete ones are left out."""
    if source.has_offsets or source.absorbed_effects:
        raise GRidgeError(
            "These effects depend on each row's offset or absorbed effects, which other rows "
            "lack. Pass atexog as a dict, such as {'x': 1.5}, to change the fitted rows."
        )
    if not is_frame(data):
        matrix = np.atleast_2d(data)
        if matrix.shape[1:] != (len(encoder.names),):
            raise GRidgeError(
                f"atexog must be a dict, a frame or an array with {len(encoder.names)} columns, "
                f"not of shape {np.shape(data)}."
            )
        data = pd.DataFrame(matrix, columns=pd.Index(encoder.names, tupleize_cols=False))
    encoded, variables = encoder.encode_rows(data), None
    if not encoded.complete.any():
        raise GRidgeError("atexog has no complete row. Fill in its missing values.")
    if source.is_formula:
        expressions = list(source.terms.expressions.values())
        values = Evaluation(expressions, encoded.table, encoded.complete).values()
        kept = np.flatnonzero(encoded.complete)
        variables = collect_variables(expressions, values, encoded.table, kept)
    index = encoded.table.index[encoded.complete]
    sample = Sample(encoded.matrix, np.zeros(len(index)))
    return replace(source, rows=MemoryRows(sample, index, variables=variables))
