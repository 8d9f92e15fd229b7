"""Build a design from arrays, a table or parts, and reduce its rows."""

from collections.abc import Mapping
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.containers import copy_container
from gridge.data.parts import Chunks, DaskPartitions
from gridge.data.table import Table
from gridge.design import roles
from gridge.design.arrays import ArrayInput
from gridge.design.base import Design, Encoder
from gridge.design.formula.builder import build_memory_design, build_partitioned_design
from gridge.design.row_options import RowOptions as RowOptions
from gridge.exceptions import GRidgeError
from gridge.numerics.blocks import Matrix, delete_column, iterate_row_blocks
from gridge.numerics.gram_factor import GramFactor, reduce_rows

# Fourth powers of numbers within these bounds are still finite and nonzero in float64.
MIN_MAGNITUDE, MAX_MAGNITUDE = 1e-70, 1e70


def build_array_design(endog: Any, exog: Any, options: RowOptions) -> tuple[Design, GramFactor]:
    arrays, gram_factor = ArrayInput(endog, exog, options), None
    rows, dropped = arrays.read_rows(check_finite=bool(options.absorbed))
    if options.absorbed:
        constant = _find_constant_in_blocks(rows.sample.exog, arrays.given_names)
    else:
        gram_factor = reduce_rows(rows.sample)
        if not np.isfinite(gram_factor.norms).all():
            rows, dropped = arrays.read_rows(check_finite=True)
            gram_factor = reduce_rows(rows.sample)
        constant = roles.find_constant_column(gram_factor, arrays.given_names)
    precisions = arrays.precisions
    if options.absorbed and constant is not None:
        rows = rows.replace_exog(delete_column(rows.sample.exog, constant))
        precisions = None if precisions is None else np.delete(precisions, constant)
    encoder = arrays.build_encoder(constant, absorbed=bool(options.absorbed))
    is_weighted = options.weights is not None
    design = Design(encoder, rows, dropped, is_weighted, rows.level_counts, precisions)
    return _reduce_design(design, gram_factor)


def _find_constant_in_blocks(exog: Matrix, names: list[Any] | None) -> int | None:
    first_row, is_constant = exog[:1][0], np.ones(exog.shape[1], bool)
    for rows in iterate_row_blocks(exog.shape):
        if is_constant.any():
            is_constant &= (exog[rows] == first_row).all(axis=0)
    return roles.choose_constant_column(first_row, is_constant, names)


def build_formula_design(
    formula: str, data: Any, subset: Any, scope: Mapping[str, Any], options: RowOptions
) -> tuple[Design, GramFactor]:
    """``data`` is a table in memory, a Dask frame or ``Chunks``."""
    options = options.add_absorbed(formula)
    if hasattr(data, "to_delayed"):
        if subset is not None:
            raise GRidgeError("subset cannot be used with Dask. Filter the frame: data[mask].")
        data = DaskPartitions(data)
    if isinstance(data, Chunks | DaskPartitions):
        return _reduce_design(build_partitioned_design(formula, data, scope, options))
    # Cluster columns are read at the fit, by when the caller may have edited them.
    table = Table(data if isinstance(data, pd.DataFrame) else copy_container(data))
    if subset is not None:
        table.select_rows(subset)
    return _reduce_design(build_memory_design(formula, table, scope, options))


def _reduce_design(
    design: Design, gram_factor: GramFactor | None = None
) -> tuple[Design, GramFactor]:
    if not design.encoder.column_count:
        raise GRidgeError("The model has no regressors. Add at least one column.")
    gram_factor = gram_factor or reduce(add, design.rows.map(reduce_rows))
    if gram_factor.nobs == 1:
        raise GRidgeError(
            "The sample has only one usable row. Check the subset and missing values."
        )
    _check_magnitudes(gram_factor, design.encoder)
    return design, gram_factor


def _check_magnitudes(gram_factor: GramFactor, encoder: Encoder) -> None:
    sizes = np.maximum(gram_factor.norms / np.sqrt(gram_factor.nobs), np.abs(gram_factor.shift))
    extreme = np.flatnonzero(~(sizes < MAX_MAGNITUDE) | ((sizes < MIN_MAGNITUDE) & (sizes > 0)))
    if extreme.size:
        raise GRidgeError(
            f"Column {[*encoder.names, encoder.response][extreme[0]]!r}, with its weights, "
            f"is beyond {MIN_MAGNITUDE:g} to {MAX_MAGNITUDE:g} in size. Change its units."
        )
