"""One view of pandas and polars frames, dicts and record arrays."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.columns import mask_blanks, normalize_dtype
from gridge.data.containers import (
    align_to_index,
    as_series,
    compute_if_lazy,
    convert_arrow_table,
    copy_container,
    is_arrow_table,
    is_frame,
)
from gridge.data.precision import measure_precision
from gridge.data.subset import locate_labels
from gridge.exceptions import GRidgeError, suggest_choice
from gridge.numerics.arrays import Array


def list_column_names(frame: Any) -> list[Hashable]:
    """Without the levels of a pandas index, which a ``Table`` also offers."""
    if is_arrow_table(frame):
        frame = convert_arrow_table(frame.slice(0, 0))
    return frame.columns.tolist() if isinstance(frame, pd.DataFrame) else Table(frame).names


class Table:
    """Named columns that share an index. Columns are read and normalised on demand."""

    def __init__(self, data: Any, index: pd.Index | None = None, rows: int = 0) -> None:
        self.names: list[Hashable]
        data = compute_if_lazy(data)
        if is_arrow_table(data):
            data = convert_arrow_table(data)
        if isinstance(data, pd.DataFrame):
            self.names = [
                *data.columns.tolist(),
                *(name for name in data.index.names if name is not None),
            ]
            # A shallow copy keeps the caller's later sorting or dropping from reaching us.
            data, index = data.copy(deep=False), data.index
        elif isinstance(data, Mapping):
            self.names, data = list(data), dict(data)
            if index is None:
                indexes = (
                    v.index for v in data.values() if isinstance(v, pd.Series | pd.DataFrame)
                )
                index = next(indexes, None)
        elif is_frame(data):
            self.names = list(data.columns if hasattr(data, "columns") else data.dtype.names)
            data = data if isinstance(data, np.ndarray) else copy_container(data)
        else:
            raise GRidgeError(
                "The data must be a pandas or polars DataFrame or a dict, not a "
                f"{type(data).__module__.split('.')[0]} {type(data).__name__}. Convert, compute "
                "or collect it first; for a reader of chunks "
                "use GRidge.from_chunks."
            )
        self.has_labels = index is not None
        self.full_index = pd.RangeIndex(rows or _count_rows(data)) if index is None else index
        self.index = self.full_index
        self._data = data
        self._external_columns: dict[Hashable, Any] = {}
        self._rows: Array | None = None
        self._cache: dict[Hashable, Any] = {}
        self._precisions: dict[Hashable, float] = {}

    def __len__(self) -> int:
        return len(self.index)

    def format_row_label(self, row: int | np.integer) -> str:
        """A row's label, for messages."""
        return repr(self.index[row : row + 1].tolist()[0])

    def list_missing_columns(self, row: int | np.integer) -> list[Hashable]:
        """The columns read so far that have no value in a row."""
        return [
            name
            for name, values in self._cache.items()
            if np.any(pd.isna(getattr(values, "iloc", values)[row]))
        ]

    def set_index(self, index: pd.Index) -> None:
        self.has_labels, self.full_index, self.index, self._cache = True, index, index, {}

    def add_column(self, name: Hashable, values: Any) -> None:
        """Treat a variable from outside the data as one of its columns."""
        self._external_columns[name] = values

    def select_rows(self, subset: Any) -> None:
        """Keep the rows that a mask, or a list of row labels, selects."""
        self._rows = self._resolve_subset(subset)
        self.index, self._cache = self.full_index[self._rows], {}

    def _resolve_subset(self, subset: Any) -> Array:
        if callable(subset):
            subset = subset(self._data)
        if isinstance(subset, str):
            raise GRidgeError("subset must be a mask or row labels, such as data.eval('x > 0').")
        subset = compute_if_lazy(subset)
        if not isinstance(subset, slice | pd.MultiIndex):
            values = normalize_dtype(as_series(subset, "subset"))
            is_indicator = len(values) > 2 and not isinstance(subset, pd.Index)
            if values.dtype.kind == "b" or (is_indicator and values.dropna().isin([0, 1]).all()):
                mask = self.align_column(subset, "subset").astype("Float64")
                return np.flatnonzero(mask.to_numpy(float, na_value=np.nan) == 1)
            subset = values.tolist()
        return locate_labels(subset, self.index)

    @property
    def has_rounded_columns(self) -> bool:
        """Whether any column read so far has a precision."""
        return any(self._precisions.values())

    def get_precision(self, name: Hashable) -> float:
        """The relative rounding error of a column's own type, if it is narrower than float64."""
        self[name]
        return self._precisions.get(name, 0.0)

    def read_without_blanks(self, name: Hashable) -> Any:
        column = self[name]
        return mask_blanks(column) if isinstance(column, pd.Series) else column

    def take(self, names: Iterable[Hashable], rows: Array | slice) -> Table:
        """Some rows of some columns."""
        columns = {name: getattr(self[name], "iloc", self[name])[rows] for name in names}
        return Table(columns, self.index[rows])

    def __getitem__(self, name: Hashable) -> Any:
        """A Series, or a frame or matrix that stands for several columns."""
        if name not in self._cache:
            values, label = self._get_raw_column(name), f"column {name!r}"
            if self._is_own_column(name, values):
                self._store_column(name, values)
            elif isinstance(values, pd.DataFrame) or len(getattr(values, "shape", ())) == 2:
                self._cache[name] = self._align_rows(values, label)
                self._precisions[name] = measure_precision(values).max(initial=0.0)
            else:
                if np.isscalar(values) or values is None:
                    values = [values] * len(self.full_index)
                by_label = isinstance(values, pd.Series)
                self._store_column(
                    name, self._align_rows(as_series(values, label), label, by_label)
                )
        return self._cache[name]

    def _is_own_column(self, name: Hashable, values: Any) -> bool:
        """Whether the values come from a pandas frame whose rows are all used, so are aligned."""
        return (
            isinstance(values, pd.Series)
            and isinstance(self._data, pd.DataFrame)
            and self._rows is None
            and name not in self._external_columns
        )

    def _store_column(self, name: Hashable, column: pd.Series) -> None:
        self._cache[name] = normalize_dtype(column)
        if self._cache[name] is not column:
            self._precisions[name] = float(measure_precision(column))

    def _get_raw_column(self, name: Hashable) -> Any:
        data = self._data
        if name in self._external_columns:
            return self._external_columns[name]
        if isinstance(data, pd.DataFrame) and name in data.columns:
            if isinstance(column := data[name], pd.DataFrame):
                raise GRidgeError(
                    f"The data have several columns named {name!r}. Rename or drop one."
                )
            return column
        if name not in self.names:
            raise GRidgeError(
                f"The data have no column {name!r}. {suggest_choice(name, self.names)}"
            )
        return data.index.get_level_values(name) if isinstance(data, pd.DataFrame) else data[name]

    def align_column(self, values: Any, label: str, kept: Array | slice | None = None) -> pd.Series:
        """A column's name, a Series (matched by label) or an array (by position), as a column.

        With ``kept``, only those rows are returned, and only those need be given.
        """
        if isinstance(values, str):
            column = as_series(self[values], label)
            return column if kept is None else column.iloc[kept]
        values = compute_if_lazy(values)
        column = as_series(values, label)
        by_label = self.has_labels and isinstance(values, pd.Series | pd.DataFrame)
        if (
            not by_label
            and len(self) == len(self.full_index)
            and not self.index.equals(self.full_index)
        ):
            raise GRidgeError(
                f"subset reorders the rows, so {label} could be in either order. "
                "Pass a Series or a column's name."
            )
        if kept is None:
            return normalize_dtype(self._align_rows(column, label, by_label))
        index = self.index[kept]
        if by_label and (index.is_unique or len(column) == len(index)) and len(column) < len(self):
            return align_to_index(column, index, label)
        if not by_label and len(column) == len(index) < len(self):
            return column.set_axis(index)
        return self._align_rows(column, label, by_label).iloc[kept]

    def _align_rows(self, values: Any, label: str, by_label: bool = True) -> Any:
        """Values for all rows, or for those of the subset, cut to the subset."""
        in_pandas = isinstance(values, pd.Series | pd.DataFrame)
        if in_pandas and by_label and self.has_labels:
            if not values.index.equals(self.full_index):
                return align_to_index(values, self.index, label)
        elif len(values) not in (len(self.full_index), len(self)):
            raise GRidgeError(
                f"{label} has {len(values)} rows, but the data have {len(self.full_index)}. "
                "Give one value for each row."
            )
        if self._rows is not None and len(values) == len(self.full_index):
            values = values.iloc[self._rows] if in_pandas else values[self._rows]
        if in_pandas and values.index is not self.index:
            values = values.copy(deep=False)
            values.index = self.index
        return values


def _count_rows(data: Any) -> int:
    if not isinstance(data, Mapping):
        return len(data)
    sized = (v for v in data.values() if hasattr(v, "__len__") and not isinstance(v, str))
    lengths = Counter(len(values) for values in sized)
    return lengths.most_common(1)[0][0] if lengths else int(bool(data))
