"""Recognise the containers that hold tables and columns, and convert them to pandas."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array


def is_frame(data: Any) -> bool:
    """Whether the data have named columns."""
    return (
        isinstance(data, pd.DataFrame | Mapping)
        or hasattr(data, "get_column")
        or is_arrow_table(data)
        or bool(getattr(getattr(data, "dtype", None), "names", None))
    )


def is_arrow_table(data: Any) -> bool:
    """Whether the data are an Arrow table or batch, as Parquet readers yield."""
    return type(data).__module__.startswith("pyarrow") and hasattr(data, "num_rows")


def as_series(values: Any, label: str) -> pd.Series:
    """One column, from any one-dimensional container."""
    if isinstance(values := compute_if_lazy(values), pd.Series):
        return values
    if type(values).__module__.startswith("pyarrow") and hasattr(values, "null_count"):
        return convert_arrow_column(values)
    if hasattr(values, "null_count") and hasattr(values, "to_list"):
        return _convert_polars_series(values)
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray | list | tuple | range):
        column = pd.Series(values, dtype=object if not len(values) else None)
        # pandas rounds integers to floats if a list also holds None.
        is_rounded = isinstance(values, list | tuple) and column.dtype == float and column.hasnans
        return pd.Series(values, dtype=object) if is_rounded else column
    array = np.asanyarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        if isinstance(values, pd.DataFrame):
            return values.iloc[:, 0]
        array = array[:, 0]
    if array.ndim != 1:
        raise GRidgeError(f"{label} must be a single column, but its shape is {array.shape}.")
    return pd.Series(array, copy=False)


def compute_if_lazy(data: Any) -> Any:
    """A Dask collection as the pandas or numpy object that it stands for."""
    return data.compute() if hasattr(data, "to_delayed") else data


def convert_arrow_table(table: Any) -> pd.DataFrame:
    """pyarrow's own conversion rounds integers that have nulls, and cannot read view types."""
    import pyarrow as pa

    def replace_view(kind: Any) -> Any:
        if pa.types.is_dictionary(kind):
            return pa.dictionary(kind.index_type, replace_view(kind.value_type), kind.ordered)
        views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
        return views.get(kind, kind)

    fields = [field.with_type(replace_view(field.type)) for field in table.schema]
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    has_nulls = any(column.null_count for column in table.columns if column.type in exact)
    return table.cast(pa.schema(fields, table.schema.metadata)).to_pandas(
        types_mapper=exact.get if has_nulls else None
    )


def convert_arrow_column(column: Any, name: Any = None) -> pd.Series:
    import pyarrow as pa

    return convert_arrow_table(pa.table({"values": column}))["values"].rename(name)


def copy_container(data: Any) -> Any:
    """A copy that the caller's later edits do not reach. pandas and polars copy on write."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.copy(deep=False)
    if isinstance(data, Mapping):
        return {name: copy_container(values) for name, values in data.items()}
    if isinstance(data, list | np.ndarray | pd.api.extensions.ExtensionArray):
        return data.copy()
    return data.clone() if type(data).__module__.startswith("polars") else data


def _convert_polars_series(column: Any) -> pd.Series:
    kind = type(column.dtype).__name__
    if kind in ("Enum", "Categorical"):
        levels = column.dtype.categories.to_list() if kind == "Enum" else None
        return pd.Series(pd.Categorical(column.to_list(), levels), name=column.name)
    is_rounded = column.dtype.is_integer() and column.null_count()
    if is_rounded or kind.endswith("Int128") or column.dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object, name=column.name)
    return pd.Series(column.to_numpy(), name=column.name, copy=False)


def align_to_index(values: Any, index: pd.Index, label: str) -> Any:
    """A pandas object with its rows in the order of the index."""
    if values.index.equals(index):
        return values
    if values.index.is_unique and index.is_unique and values.index.nlevels == index.nlevels:
        positions = values.index.get_indexer(index)
        if (positions >= 0).all():
            return values.iloc[positions]
    raise GRidgeError(
        f"The index of {label} cannot be aligned with the data's: it lacks or repeats labels. "
        "Reindex it like the data, or pass .to_numpy() to match the rows by position."
    )


def fill_absent_labels(values: Any, index: pd.Index) -> tuple[Any, Array | None]:
    """A Series with missing values at the labels of ``index`` that it lacks, and their flags."""
    if (
        not isinstance(values, pd.Series)
        or values.index.equals(index)
        or not values.index.is_unique
        or values.index.nlevels != index.nlevels
    ):
        return values, None
    positions = values.index.get_indexer(index)
    if not 0 < np.count_nonzero(positions < 0) < len(index):
        return values, None
    exact = values.convert_dtypes() if values.dtype.kind in "iub" else values
    filled = exact.array.take(positions, allow_fill=True)
    return pd.Series(filled, index, name=values.name), positions < 0
