"""Which formula factors depend on other rows than their own.

Such a factor cannot be computed from chunks or Dask partitions, and in general not for new rows.
Known functions are recognised by name. Any other code is probed: a few rows are evaluated again,
apart from the rest, and must come out the same.
"""

import re
import warnings
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from gridge.data.table import Table
from gridge.design.formula.evaluation import Categories, Evaluation
from gridge.design.formula.expression import Expression, RowDependence
from gridge.design.limits import MAX_SHORT_SIDE, check_dense_term
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array

PROBE_ROW_COUNT = 20
# Vectorised code may round differently on other array lengths. The absolute tolerance is a
# fraction of the largest value.
PROBE_RTOL, PROBE_ATOL = 1e-10, 1e-13
# This many rows tell one table from another, at a cost that does not grow with the data.
MAX_CHECKED_ROW_COUNT = 10_000

_PLAIN_LAG = re.compile(r"_column0\.(?:shift|diff)\(-?\d*\)")


def check_local_code(expression: Expression) -> None:
    """Raise on a function that is known to read other rows, before any part is read."""
    if expression.analysis.is_nonlocal:
        _raise_nonlocal(expression)


def check_opaque_width(expression: Expression, table: Table) -> None:
    """Apply the size limits to a matrix such as ``np.vander(x, 6000)``, from its first rows."""
    if expression.analysis.is_opaque and not expression.transforms and len(table) > MAX_SHORT_SIDE:
        with warnings.catch_warnings(action="ignore"):
            values = _compute_values(
                expression, _take_rows(expression, table, slice(PROBE_ROW_COUNT))
            )
        check_dense_term(expression.name, len(table), 1 if values is None else values.shape[1])


def probe_part(expression: Expression, table: Table, kept: Array) -> tuple[Table, Array]:
    """Raise if opaque code reads other rows of a part. Return one row's inputs and value."""
    values = _compute_values(expression, table)
    if values is not None and not _passes_probes(expression, table, values):
        _raise_nonlocal(expression)
    row = _take_rows(expression, table, kept[:1])
    return row, _compute_values(expression, row)


def probe_across_parts(expression: Expression, samples: list[tuple[Table, Array]]) -> None:
    """A summary can be the same in every row of a part, as ``year.min()`` is in parts by year."""
    names, (tables, values) = expression.columns.values(), zip(*samples, strict=True)
    columns = {
        name: pd.concat([table[name] for table in tables]).array
        if tables[0][name].ndim == 1
        else np.vstack([table[name] for table in tables])
        for name in names
    }
    index = tables[0].index.append([table.index for table in tables[1:]])
    if ".index" in expression.code and index.has_duplicates:  # Each part counts its rows from 0.
        _raise_nonlocal(expression)
    actual = _compute_values(expression, Table(columns, index))
    if any(value is None for value in values) or not _are_close(actual, np.vstack(values)):
        _raise_nonlocal(expression)


def _raise_nonlocal(expression: Expression) -> NoReturn:
    raise GRidgeError(
        f"Term {expression.name!r} depends on other rows than its own, so it cannot be "
        "computed part by part. Store it as a column first, or use center() or "
        "standardize(), which are learnt from all parts."
    )


def record_row_dependence(expression: Expression, table: Table) -> Expression:
    """The expression with its ``row_dependence``, if it reads other rows of a table in memory."""
    analysis = expression.analysis
    if not (analysis.is_nonlocal or analysis.is_opaque):
        return expression
    with warnings.catch_warnings(action="ignore"):
        values = _compute_values(expression, table)
        if not analysis.is_nonlocal and (
            values is None or _passes_probes(expression, table, values)
        ):
            return expression
        is_window = analysis.may_be_window and _is_shift_invariant(expression, table, values)
    steps = _compute_index_steps(table.index) if is_window else None
    max_step = None if steps is None else int(steps.max(initial=1))
    dependence = RowDependence(len(table), *compute_checksum(values), max_step)
    return expression.replace_state(row_dependence=dependence)


def check_new_rows(expression: Expression, table: Table) -> None:
    """Raise unless a formula factor means in new data what it meant in the fitted table."""
    dependence = expression.row_dependence
    if dependence is None:
        return
    expression.read_columns(table)  # Raises if a column is absent, or has another type.
    if not dependence.is_probed:
        probed = record_row_dependence(expression.replace_state(row_dependence=None), table)
        if probed.row_dependence is None:
            return
        dependence = replace(dependence, max_index_step=probed.row_dependence.max_index_step)
    values = _compute_values(expression, table)
    if values is not None and len(table) >= dependence.row_count:
        checksum, _ = compute_checksum(values[: dependence.row_count])
        if abs(checksum - dependence.checksum) <= dependence.checksum_tolerance:
            return
    accepted = "the fitted rows in their order, and any new rows after them"
    if np.isnan(dependence.checksum):
        accepted = "the fitted rows, then the new ones, to a new fit of the model"
    if dependence.max_index_step is not None:
        accepted = f"consecutive rows that include those the lag needs, or {accepted}"
        steps = _compute_index_steps(table.index)
        is_consecutive = steps is not None and np.all(steps <= dependence.max_index_step)
        if is_consecutive and not (values is not None and np.isnan(values).all()):
            return
    raise GRidgeError(
        f"Term {expression.name!r} depends on other rows than its own, so in these rows it would "
        f"not mean what it did in the fit. Pass {accepted}; or store the term as a column "
        "and fit again."
    )


def _take_rows(expression: Expression, table: Table, rows: Array | slice) -> Table:
    return table.take(expression.columns.values(), rows)


def _compute_values(expression: Expression, table: Table) -> Any:
    """One formula factor alone, as numbers for every row: NaN if missing. None if it fails."""
    try:
        evaluation = Evaluation([expression], table, np.ones(len(table), bool), check_finite=False)
        value = evaluation.values()[expression.name]
    except GRidgeError:
        return None
    if isinstance(value, Categories):
        levels = value.labels.levels
        if levels.dtype.kind not in "biuf":
            levels = pd.util.hash_array(levels.astype(str).to_numpy(object)) / 2.0**64
        value = np.asarray(levels, float)[value.labels.codes, None]
    values = np.full((len(table), value.shape[1]), np.nan)
    values[evaluation.keep] = value
    return values


def _are_close(actual: Array | None, expected: Array) -> bool:
    if actual is None or actual.shape != expected.shape:
        return False
    atol = PROBE_ATOL * np.abs(expected[np.isfinite(expected)]).max(initial=0.0)
    return np.allclose(actual, expected, PROBE_RTOL, atol, equal_nan=True)


def _passes_probes(expression: Expression, table: Table, values: Array) -> bool:
    """Spaced rows in reverse order; and alone, the extremes and rows with a missing input."""
    rows = np.flatnonzero(~np.isnan(values[:, 0]))
    if not len(rows):
        return True
    single_rows = {rows[-1], rows[values[rows, 0].argmin()], rows[values[rows, 0].argmax()]}
    for name in expression.columns.values():
        single_rows.update(rows[np.nonzero(np.asarray(pd.isna(table[name]))[rows])[0][:1]])
    probes = [rows[:: -(len(rows) // PROBE_ROW_COUNT + 1)], *(np.array([r]) for r in single_rows)]
    for probe in probes:
        part = _take_rows(expression, table, probe)
        columns = {name: _remove_unused_categories(part[name]) for name in part.names}
        if not _are_close(_compute_values(expression, Table(columns, part.index)), values[probe]):
            return False
    return True


def _remove_unused_categories(column: Any) -> Any:
    """A category's code depends on which other levels the column has."""
    is_unordered = getattr(getattr(column, "dtype", None), "ordered", True) is False
    return column.cat.remove_unused_categories() if is_unordered else column


def _is_shift_invariant(expression: Expression, table: Table, values: Array | None) -> bool:
    """Whether a run of adjacent rows gives the same values, apart from those that it lacks."""
    if _PLAIN_LAG.fullmatch(expression.code):
        return True
    start = len(table) // 4 + 1
    # The short run shows nothing if it holds no two rows of one group.
    for stop in min(start + MAX_CHECKED_ROW_COUNT, len(table) - 1), len(table) - 1:
        actual = _compute_values(expression, _take_rows(expression, table, slice(start, stop)))
        if values is None or actual is None:
            break
        if (is_present := ~np.isnan(actual[:, 0])).any():
            return _are_close(actual[is_present], values[start:stop][is_present])
    return False


def _compute_index_steps(index: pd.Index) -> Array | None:
    """The distances between adjacent row labels; None unless they are increasing numbers."""
    if isinstance(index, pd.RangeIndex):
        index = index[:2]
    if isinstance(index, pd.DatetimeIndex):
        index = index.as_unit("us")
    if not (hasattr(index, "asi8") or index.dtype.kind == "i"):
        return None
    steps = np.diff(getattr(index, "asi8", index))
    return steps if np.all(steps > 0) else None


def compute_checksum(values: Array | None) -> tuple[float, float]:
    """A sum that depends on the order of the values, and its rounding error."""
    if values is None:
        return np.nan, 0.0
    spaced = values[:: len(values) // MAX_CHECKED_ROW_COUNT + 1].ravel()
    terms = np.where(np.isfinite(spaced), spaced, 0.0) * np.sin(np.arange(spaced.size) + 1.0)
    return float(terms.sum()), PROBE_ATOL * float(np.abs(terms).sum())
