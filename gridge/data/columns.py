"""One column: the same values give the same result, whatever holds them."""

from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.containers import convert_arrow_column
from gridge.data.text import (
    are_plain_codes,
    check_text_is_categorical,
    check_unique_spellings,
    is_blank,
)
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array

INFERRED_FLOAT_TYPES = {"floating", "mixed-integer-float", "decimal", "empty"}
INFERRED_TEMPORAL_TYPES = {
    "datetime64",
    "datetime",
    "date",
    "time",
    "period",
    "timedelta64",
    "timedelta",
}
# float64 holds every integer below this exactly.
MAX_EXACT_INTEGER = 2**53

_INT64, _UINT64 = np.iinfo(np.int64), np.iinfo(np.uint64)
NORMALIZED_DTYPES: frozenset[np.dtype] = frozenset(map(np.dtype, (np.float64, np.int64, np.bool_)))
# For each kind, the dtype without and with missing values.
_EXACT_DTYPES = {"b": ("bool", "boolean"), "i": ("int64", "Int64"), "u": ("uint64", "UInt64")}


def normalize_dtype(column: pd.Series) -> pd.Series:
    """Numbers as float64, or as int64 or bool if they are whole (nullable only if need be).

    Integers beyond int64 stay exact as uint64. Text, categories and dates pass through.
    """
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype) or dtype in NORMALIZED_DTYPES:
        return column
    if isinstance(dtype, pd.ArrowDtype) and (
        dtype.name.startswith(("dictionary", "string_view", "binary_view"))
    ):
        converted = convert_arrow_column(column.array.__arrow_array__(), column.name)
        return converted.set_axis(column.index)
    kind = dtype.kind
    if kind == "O" and not isinstance(dtype, pd.StringDtype):
        if pd.api.types.infer_dtype(column, skipna=True).startswith("mixed"):
            column = mask_blanks(column)  # as in a spreadsheet's column of numbers
        kind = _infer_object_kind(column)
        if kind in "iu":
            is_missing = column.isna().to_numpy()
            values = np.where(is_missing, 0, column).astype(_EXACT_DTYPES[kind][0])
            column = pd.Series(
                pd.arrays.IntegerArray(values, is_missing), column.index, name=column.name
            )
    elif kind == "u" and column.to_numpy(np.uint64, na_value=0).max(initial=0) <= _INT64.max:
        kind = "i"
    if kind == "f":
        if dtype == np.object_:
            column = column.where(column.notna(), np.nan)
        return pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name)
    if kind in _EXACT_DTYPES:
        return column.astype(_EXACT_DTYPES[kind][column.hasnans])
    return column


def _infer_object_kind(column: pd.Series) -> str:
    inferred = pd.api.types.infer_dtype(column, skipna=True)
    if inferred == "boolean":
        return "b"
    if inferred in ("integer", "decimal"):
        values = column.dropna()
        low, high = values.min(), values.max()
        # Databases store long IDs as decimals.
        if inferred == "integer" or (
            MAX_EXACT_INTEGER <= high <= _UINT64.max and all(v == round(v) for v in values)
        ):
            if low >= _INT64.min and high <= _INT64.max:
                return "i"
            return "u" if low >= 0 and high <= _UINT64.max else "f"
    if inferred in INFERRED_FLOAT_TYPES or (
        inferred.startswith("mixed")
        and all(isinstance(value, Real | Decimal | np.bool_) for value in column.dropna())
    ):
        return "f"
    return "O"


def flag_blank_levels(levels: pd.Index) -> Array:
    """Stata, SAS and spreadsheets have no missing text but the blank."""
    if are_plain_codes(values := levels.tolist()):
        return np.zeros(len(values), bool)
    return np.array([is_blank(level) for level in values], bool)


def mask_blanks(column: pd.Series) -> pd.Series:
    """The column with its blank text as missing values."""
    if column.dtype.kind != "O":
        return column
    try:
        levels = pd.Index(column.unique())
    except TypeError:  # The values are lists, which a term may still index.
        return column
    blanks = levels[flag_blank_levels(levels)]
    return column.mask(column.isin(blanks)) if len(blanks) else column


def is_temporal(values: Any) -> bool:
    return values.dtype.kind in "mM" or pd.api.types.infer_dtype(values) in INFERRED_TEMPORAL_TYPES


def read_numbers(column: pd.Series, label: str, remedy: str) -> Array:
    """The column as float64, with NaN where it is missing. It may share the caller's memory."""
    column = normalize_dtype(column)
    if column.dtype == np.float64:
        return column.to_numpy()
    if column.dtype.kind in "iub":
        return column.to_numpy(float, na_value=np.nan)
    present = mask_blanks(column).dropna()
    if present.empty:
        return np.full(len(column), np.nan)
    if isinstance(column.dtype, pd.CategoricalDtype):
        raise GRidgeError(f"{label} is categorical, where numbers are needed. {remedy}")
    check_text_is_categorical(pd.Index(present.unique()), label)
    kind = "dates" if is_temporal(present) else "text" if present.dtype.kind != "c" else "values"
    raise GRidgeError(
        f"{label} holds {kind} such as {str(present.iloc[0])!r}, where real numbers are needed. "
        + remedy
    )


@dataclass(frozen=True)
class Labels:
    """A column of categories."""

    codes: Array  # positions in ``levels``; -1 where missing
    levels: pd.Index
    ordered: bool  # the levels come in an order that the user chose
    declared: bool = False  # the user asked for categories, by C(...) or by the column's type

    @classmethod
    def from_column(cls, column: pd.Series, keep_blanks: bool = False) -> Labels:
        column = normalize_dtype(column)
        ordered = isinstance(column.dtype, pd.CategoricalDtype)
        if ordered:
            codes, levels = column.array.codes.astype(np.intp), column.array.categories
        else:
            try:
                codes, levels = pd.factorize(column)
            except TypeError as error:
                raise GRidgeError(
                    f"Column {column.name!r} holds lists or other containers. Give each row a "
                    "single value, and several groupings as the columns of a frame."
                ) from error
        if levels.inferred_type.startswith("mixed") and levels.astype(str).has_duplicates:
            duplicate = levels[levels.astype(str).duplicated()][0]
            raise GRidgeError(
                f"Column {column.name!r} holds {duplicate} both as a number and as text. "
                "Convert it with .astype(str) or pd.to_numeric."
            )
        if pd.api.types.is_string_dtype(levels.dtype):
            levels = levels.astype(object)
            if not keep_blanks and (is_blank_level := flag_blank_levels(levels)).any():
                codes = np.where(is_blank_level[codes], -1, codes)
        elif levels.dtype.kind in "iufb":
            levels = pd.Index(levels.to_numpy(getattr(levels.dtype, "numpy_dtype", None)))
            if levels.dtype.kind == "f" and not ordered:
                _check_exact_labels(levels, column.name)
        return cls(codes, levels, ordered, ordered)

    def take(self, rows: Array | slice) -> Labels:
        return replace(self, codes=self.codes[rows])

    def drop_unused_levels(self) -> Labels:
        """Without the levels that no row has. No row may be missing."""
        present = np.bincount(self.codes, minlength=len(self.levels)) > 0
        if present.all():
            return self
        return replace(
            self, codes=(np.cumsum(present) - 1)[self.codes], levels=self.levels[present]
        )

    def check_spellings(self, label: str) -> Labels:
        """Return these labels, or raise if two undeclared levels are spellings of one."""
        if not self.declared:
            check_unique_spellings(self.levels, label)
        return self

    def find_level_codes(self, known: pd.Index) -> Array:
        """Each level's position among the known levels, or -1."""
        are_numbers = {self.levels.dtype.kind, known.dtype.kind} <= set("iuf")
        if are_numbers or self.levels.dtype == known.dtype:
            return known.get_indexer(self.levels)
        # As Python objects, True equals 1, and a date never equals its text.
        position = {level: code for code, level in enumerate(known)}
        return np.array([position.get(level, -1) for level in self.levels], np.intp)

    def recode(self, known: pd.Index, label: str) -> Array:
        """Each row's position among the known levels. No row may be missing."""
        codes = self.find_level_codes(known)[self.codes]
        if (codes < 0).any():
            unseen = self.levels[self.codes[codes < 0][:1]].tolist()[0]
            raise GRidgeError(
                f"{label} has the level {unseen!r}, which the fitted rows did not have (they have "
                f"{known[:4].tolist()}{' and others' if len(known) > 4 else ''}). "
                "Recode or drop those rows."
            )
        return codes


def _check_exact_labels(levels: pd.Index, name: object) -> None:
    large = levels[np.isfinite(levels) & (np.abs(levels) >= MAX_EXACT_INTEGER)]
    if len(large):
        raise GRidgeError(
            f"Column {name!r} holds labels such as {large[0]:.0f}, which are too long for a "
            "float, so distinct groups may have merged. Read it as text, or with dtype='Int64'."
        )
