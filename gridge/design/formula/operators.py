"""The operators that bound code, saved code included, calls in place of Python's."""

import ast
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.columns import MAX_EXACT_INTEGER

OPERATOR_FUNCTIONS: dict[type, str] = {
    ast.Mult: "_multiply",
    ast.Pow: "_power",
    ast.Add: "_add",
    ast.BitXor: "_xor",
    ast.Invert: "_invert",
}


def _get_kind(value: Any) -> Any:
    return getattr(getattr(value, "dtype", None), "kind", type(value))


def _apply_without_overflow(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """A product or a power of whole numbers, in floats unless the result is small and whole."""
    kinds = {_get_kind(left), _get_kind(right)}
    if kinds == {int} or not kinds <= {"i", "u", int}:
        return operation(left, right)
    real = operation(left * 1.0, right * 1.0)
    values = np.asarray(real, float)
    is_inexact = (np.abs(values) >= MAX_EXACT_INTEGER) | (np.abs(values - np.rint(values)) > 0)
    return real if is_inexact.any() else operation(left, right)


def _add_operands(left: Any, right: Any) -> Any:
    if _get_kind(left) == _get_kind(right) == "b" and (left & right).any():
        raise TypeError(
            "True + True is True for numpy, not 2. Count with .astype(int), or write | for 'or'"
        )
    return left + right


def _apply_exclusive_or(left: Any, right: Any) -> Any:
    if not {_get_kind(left), _get_kind(right)} <= {"b", bool}:
        raise TypeError("^ is Python's exclusive or, for booleans. Write a power as I(x**2)")
    return left ^ right


def _invert_booleans(value: Any) -> Any:
    if _get_kind(value) in ("i", "u", "f"):
        raise TypeError("~ negates booleans only. For a 0/1 column, write I(1 - d) or I(d == 0)")
    return ~value


def _label_like(values: Any, keys: Any) -> Any:
    """``table.loc[keys]`` is labelled by the keys, and must be by the rows that hold them."""
    is_labelled = isinstance(values, pd.Series | pd.DataFrame) and isinstance(keys, pd.Series)
    return values.set_axis(keys.index) if is_labelled and len(values) == len(keys) else values


OPERATORS = {
    "_multiply": partial(_apply_without_overflow, operator.mul),
    "_power": partial(_apply_without_overflow, operator.pow),
    "_add": _add_operands,
    "_xor": _apply_exclusive_or,
    "_invert": _invert_booleans,
    "_look_up": _label_like,
    "_compared": lambda operand: operand,  # in files of format 1
}
