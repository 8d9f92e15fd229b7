"""Give code the same column types in every part of the data and in new data.

Code can depend on a type: ``k.astype(str)`` gives "1" or "1.0", and ``code == "250"`` is never true
of integers. A reader of chunks infers the type from each chunk anew.
"""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.columns import MAX_EXACT_INTEGER, Labels, is_temporal
from gridge.data.level_order import merge_level_orders
from gridge.exceptions import GRidgeError

# "boolean", "integer", "float", "text" or "date"; or the levels of an ordered category.
type ColumnType = str | pd.Index

_NUMERIC_TYPES = {"b": "boolean", "i": "integer", "u": "integer", "f": "float"}


def infer_column_type(column: Any) -> str | None:
    """None if the column shows no type: it is a matrix, is mixed, or has no values."""
    if not isinstance(column, pd.Series) or (
        pd.isna(column.array[:1]).all() and not column.count()
    ):
        return None
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    if values.dtype.kind in _NUMERIC_TYPES:
        return _NUMERIC_TYPES[values.dtype.kind]
    if pd.api.types.infer_dtype(values) in ("string", "bytes"):
        return "text"
    return "date" if is_temporal(values) else None


def merge_column_types(name: Hashable, first: ColumnType, second: ColumnType) -> ColumnType:
    if np.array_equal(first, second):
        return first
    if isinstance(first, pd.Index) and isinstance(second, pd.Index):
        return merge_level_orders([first, second])
    if {str(first), str(second)} == {"integer", "float"}:
        return "float"
    raise GRidgeError(
        f"Column {name!r} is of type {first} in one part of the data and {second} in another. "
        "Give the reader its dtype=, or na_values= for non-numeric text."
    )


def check_literal_type(term: str, code: str, variable: str, column_type: ColumnType) -> None:
    """Raise if a number is tested for equality with text, which is false in every row."""
    is_text = isinstance(column_type, str) and column_type == "text"
    if is_text or str(column_type) in ("integer", "float"):
        literal = r"-?\d" if is_text else "['\"]"
        if re.search(rf"\b{variable}(?: [=!]= |\.(?:eq|ne)\(|\.isin\([\[({{]){literal}", code):
            raise GRidgeError(
                f"Term {term!r} compares a column of type {column_type} with "
                f"{'a number' if is_text else 'text'}, so no row can match. Change the literal, "
                "or give the reader the column's dtype=."
            )


def cast_column(column: Any, expected: ColumnType, name: Hashable) -> Any:
    """The column in the type that the fit saw, if that changes no value."""
    if isinstance(expected, pd.Index):
        labels = Labels.from_column(column)
        codes, is_present = labels.codes.copy(), labels.codes >= 0
        codes[is_present] = labels.take(is_present).recode(expected, f"Column {name!r}")
        return pd.Series(pd.Categorical.from_codes(codes, expected, True), column.index)
    actual = infer_column_type(column)
    if actual is None:
        is_empty_text = expected == "text" and column.ndim == 1 and column.dtype.kind == "f"
        return column.astype(object) if is_empty_text else column
    if actual == expected:
        return column
    if not {actual, expected} <= set(_NUMERIC_TYPES.values()):
        raise GRidgeError(
            f"Column {name!r} was of type {expected} in the fit, but is of type {actual} here, "
            f"with values such as {column.dropna().tolist()[0]!r}. Convert it."
        )
    values = column.to_numpy(float, na_value=np.nan)
    if np.nanmax(np.abs(values)) >= MAX_EXACT_INTEGER:
        return column
    numbers = pd.Series(values, column.index)
    if expected == "integer" and not np.any(values % 1 > 0):
        return numbers.astype("Int64")
    if expected == "boolean" and numbers.dropna().isin([0, 1]).all():
        return numbers.astype("boolean")
    return numbers
