"""A design from a matrix or a frame that the user has built."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.columns import NORMALIZED_DTYPES, read_numbers
from gridge.data.containers import as_series, compute_if_lazy, is_frame
from gridge.data.groups import list_group_columns
from gridge.data.precision import measure_precision
from gridge.data.table import Table, list_column_names
from gridge.design.base import DroppedRowCounts, EncodedRows
from gridge.design.formula.evaluation import build_row_indexer
from gridge.design.limits import check_array_shape
from gridge.design.row_attributes import RowAttributes, raise_empty_sample
from gridge.design.row_options import RowOptions
from gridge.design.rows import MemoryRows
from gridge.exceptions import GRidgeError, format_names
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import LazyMatrix, Matrix, iterate_row_blocks

NON_NUMERIC_REMEDY = "Use a formula, which makes dummies of categories, or convert it to numbers."
# Below this many rows, exog is converted to float64 at once; above, a block at a time.
MAX_CONVERTED_ROW_COUNT = 20_000


@dataclass(frozen=True)
class DefaultNames:
    """statsmodels' names for an array's columns, before any is built."""

    count: int
    constant: int | None

    def build_names(self) -> list[Hashable]:
        has_constant = self.constant is not None
        names: list[Hashable] = [f"x{j}" for j in range(1, self.count + 1 - has_constant)]
        if self.constant is not None:
            names.insert(self.constant, "const")
        return names


@dataclass(frozen=True)
class ArrayEncoder:
    response: str
    column_names: list[Hashable] | DefaultNames
    named_by_user: bool

    @cached_property
    def names(self) -> list[Hashable]:
        names = self.column_names
        return names.build_names() if isinstance(names, DefaultNames) else names

    @property
    def column_count(self) -> int:
        names = self.column_names
        return names.count if isinstance(names, DefaultNames) else len(names)

    @property
    def terms(self) -> dict[str, list[int]]:
        return {str(name): [column] for column, name in enumerate(self.names)}

    @property
    def term_factors(self) -> dict[str, tuple[str, ...]]:
        return {name: (name,) for name in map(str, self.names)}

    @property
    def columns(self) -> list[Hashable]:
        return self.names

    def remove_data(self) -> ArrayEncoder:
        return self

    def encode_rows(self, data: Any) -> EncodedRows:
        if is_frame(data := compute_if_lazy(data)):
            table = Table(data)
            by_name = self.named_by_user or not set(self.names).isdisjoint(table.names)
            matrix, _ = _read_frame(data, table, self.names if by_name else list_column_names(data))
        else:
            matrix = _convert_array(_read_array(data, one_row=self.column_count > 1))
            table = Table({}, rows=matrix.shape[0])
        if matrix.shape[1] != self.column_count:
            raise GRidgeError(
                f"exog has {matrix.shape[1]} columns, but the model has {self.column_count}: "
                f"{format_names(self.names)}. Pass the same columns, the constant included."
            )
        usable = np.ones(len(table), bool)
        complete = flag_complete_rows(matrix, lambda j: self.names[j], table, usable)
        return EncodedRows(take_rows(matrix, build_row_indexer(complete)), complete, table)


def _read_array(values: Any, one_row: bool = False) -> Array:
    """A matrix in its own dtype."""
    if hasattr(values, "toarray"):
        raise GRidgeError("exog is a sparse matrix. Pass .toarray(), or use absorb= for dummies.")
    if hasattr(type(values), "columns"):
        raise GRidgeError(
            f"exog is a {type(values).__name__}, whose columns cannot be read by name. "
            "Collect it, or convert it to a pandas DataFrame."
        )
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise GRidgeError("The rows of exog differ in length. Pass a rectangular array.") from error
    if array.ndim == 1:
        array = array[None] if one_row else array[:, None]
    if array.ndim != 2:
        raise GRidgeError(f"exog must be a matrix of rows and columns, not of shape {array.shape}.")
    return array


def _convert_array(array: Array) -> Matrix:
    if array.dtype.kind not in "fiub":
        columns = [
            read_numbers(pd.Series(column), f"Column {j} of exog", NON_NUMERIC_REMEDY)
            for j, column in enumerate(array.T)
        ]
        return np.column_stack(columns)
    if isinstance(array, np.ma.MaskedArray):
        return np.ma.filled(array.astype(float), np.nan)
    if array.itemsize >= 8 or len(array) < MAX_CONVERTED_ROW_COUNT:
        return np.asarray(array, float)
    # As float64, a narrow type would take up to eight times its memory.
    copy = np.array(array)
    return LazyMatrix(copy.shape, lambda block, rows: np.copyto(block, copy[rows]))


def _read_frame(frame: Any, table: Table, names: list[Hashable]) -> tuple[Matrix, Array]:
    """The named columns, without a copy of long float64 ones, and their precisions."""
    # Reading thousands of columns one by one would cost more than the fit.
    if isinstance(frame, pd.DataFrame) and frame.columns.is_unique:
        has_same_columns = frame.columns.tolist() == names
        dtypes = set(frame.dtypes.to_numpy().tolist()) if has_same_columns else {None}
        if len(frame) < MAX_CONVERTED_ROW_COUNT and dtypes <= NORMALIZED_DTYPES:
            return frame.to_numpy(float, copy=True), np.zeros(len(names))
        dtype = dtypes.pop() if len(dtypes) == 1 else None
        if isinstance(dtype, np.dtype) and dtype.kind in "fiub" and dtype.itemsize < 8:
            return _convert_array(frame.to_numpy()), measure_precision(frame.to_numpy())
    columns = [
        read_numbers(
            as_series(table[name], f"Column {name!r}"), f"Column {name!r}", NON_NUMERIC_REMEDY
        )
        for name in names
    ]

    def fill(block: Array, rows: slice) -> None:
        for position, column in enumerate(columns):
            block[:, position] = column[rows]

    precisions = np.array([table.get_precision(name) for name in names])
    return LazyMatrix((len(table), len(names)), fill), precisions


def take_rows(matrix: Matrix, rows: Array | slice) -> Matrix:
    if isinstance(rows, slice):
        return matrix
    if isinstance(matrix, np.ndarray):
        source = matrix
        return LazyMatrix(
            (len(rows), source.shape[1]), lambda block, part: np.copyto(block, source[rows[part]])
        )
    return matrix[:][rows]


def flag_complete_rows(
    matrix: Matrix, get_name: Callable[[int], Hashable], table: Table, usable: Array
) -> Array:
    """Flag the usable rows without NaN. An inf in such a row is an error."""
    complete = usable.copy()
    for rows in iterate_row_blocks(matrix.shape):
        block = matrix[rows]
        with np.errstate(all="ignore"):
            nonfinite_rows = np.flatnonzero(~np.isfinite(block @ np.ones(matrix.shape[1])))
        complete[rows][nonfinite_rows] &= ~np.isnan(block[nonfinite_rows]).any(axis=1)
        nonfinite_rows = nonfinite_rows[complete[rows][nonfinite_rows]]
        for row, column in np.argwhere(np.isinf(block[nonfinite_rows]))[:1]:
            label = table.format_row_label(rows.start + nonfinite_rows[row])
            raise GRidgeError(
                f"Column {get_name(int(column))!r} is inf in row {label}. "
                "Correct the value, or set it to NaN and pass missing='drop'."
            )
    return complete


class ArrayInput:
    """The arguments of ``GRidge``, checked and lined up."""

    def __init__(self, endog: Any, exog: Any, options: RowOptions) -> None:
        endog, exog, self._missing = compute_if_lazy(endog), compute_if_lazy(exog), options.missing
        index = endog.index if isinstance(endog, pd.Series | pd.DataFrame) else None
        self.response, self.endog, response_precision = _read_response(endog)
        if isinstance(exog, pd.Series):
            exog = exog.to_frame("x1" if exog.name is None else exog.name)
        if hasattr(exog, "design_info") and not is_frame(exog):
            exog = pd.DataFrame(exog, index, exog.design_info.column_names)
        self.given_names: list[Hashable] | None = None
        if is_frame(exog):
            self.table = Table(exog)
            attribute_names = {
                column
                for values in (
                    options.weights,
                    *options.absorbed.values(),
                    *options.offsets.columns,
                )
                if isinstance(values, str)
                for column in list_group_columns(values, self.table.names)
            }
            names = list_column_names(exog)
            if attribute_names:
                names = [name for name in names if name not in attribute_names]
            check_array_shape(len(self.table), len(names))
            self.exog, precisions = _read_frame(exog, self.table, names)
            self.given_names = names
        else:
            array = _read_array(exog)
            check_array_shape(*array.shape)
            self.exog, precisions = _convert_array(array), measure_precision(array)
            self.table = Table({}, rows=len(array))
        is_rounded = response_precision or precisions.any()
        self.precisions = np.append(precisions, response_precision) if is_rounded else None
        self._align_response(index)
        self.attributes = RowAttributes(
            self.table, options.weights, options.absorbed, options.offsets
        )

    def _get_column_name(self, column: int) -> Hashable:
        return f"exog[:, {column}]" if self.given_names is None else self.given_names[column]

    def _align_response(self, index: pd.Index | None) -> None:
        if len(self.endog) != len(self.table):
            raise GRidgeError(
                f"endog has {len(self.endog)} rows and exog has {len(self.table)}. They must match."
            )
        if index is not None and not self.table.has_labels:
            self.table.set_index(index)
        elif index is not None and not index.equals(self.table.index):
            raise GRidgeError(
                "The indexes of endog and exog are not aligned. Use endog.loc[exog.index], "
                "or .to_numpy() to match the rows by position."
            )

    def read_rows(self, check_finite: bool) -> tuple[MemoryRows, DroppedRowCounts]:
        """Without ``check_finite``, skip the search for NaN and inf; the reduction shows any."""
        keep, missing = self.attributes.usable, self._missing
        if check_finite or self.attributes.absent_rows:
            keep = keep & ~np.isnan(self.endog)
            keep = flag_complete_rows(self.exog, self._get_column_name, self.table, keep)
            flag_complete_rows(self.endog[:, None], lambda _: self.response, self.table, keep)
            for row in np.flatnonzero(self.attributes.usable & ~keep)[: int(missing != "drop")]:
                column = int(np.isnan(self.exog[row : row + 1]).argmax())
                self.attributes.raise_missing_value(
                    row,
                    self.response if np.isnan(self.endog[row]) else self._get_column_name(column),
                )
        dropped = self.attributes.count_dropped(keep, missing)
        if not keep.any():
            raise_empty_sample(dropped, self._list_empty_columns() if len(keep) else ())
        kept = build_row_indexer(keep)
        return self.attributes.build_rows(
            take_rows(self.exog, kept), self.endog[kept], kept
        ), dropped

    def _list_empty_columns(self) -> list[Hashable]:
        blocks = (self.exog[rows] for rows in iterate_row_blocks(self.exog.shape))
        is_empty = np.all([np.isnan(block).all(axis=0) for block in blocks], axis=0)
        return [
            *self.attributes.list_empty_attributes(),
            *[self.response] * bool(np.isnan(self.endog).all()),
            *map(self._get_column_name, np.flatnonzero(is_empty).tolist()),
        ]

    def build_encoder(self, constant: int | None, absorbed: bool) -> ArrayEncoder:
        """Name the columns as statsmodels does. Absorbed effects replace the constant."""
        is_deleted = absorbed and constant is not None
        if self.given_names is None:
            count = self.exog.shape[1] - is_deleted
            default_names = DefaultNames(count, None if is_deleted else constant)
            return ArrayEncoder(self.response, default_names, False)
        names = self.given_names
        if is_deleted:
            names = [name for column, name in enumerate(names) if column != constant]
        return ArrayEncoder(self.response, names, True)


def _read_response(endog: Any) -> tuple[str, Array, float]:
    """The name, a copy of the values that the caller's edits do not reach, and the precision."""
    if type(endog) is np.ndarray and endog.ndim == 1 and endog.dtype == np.float64:
        return "y", endog.copy(), 0.0
    column = as_series(endog, "endog")
    name = "y" if column.name in (None, "") else str(column.name)
    values = read_numbers(column, f"The response {name!r}", "Code it as numbers, such as 0 and 1.")
    return name, values.copy(), float(measure_precision(column))
