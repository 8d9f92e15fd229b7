"""Classify the calls in a formula factor by the rows that they read and their missing values."""

import ast
import builtins
import dis
from collections.abc import Mapping
from enum import Enum, auto
from types import CodeType, FunctionType
from typing import Any

import numpy as np


class CallKind(Enum):
    ARITHMETIC = auto()  # reads its own row, and returns NaN for NaN
    ELEMENTWISE = auto()  # reads its own row, but may turn NaN into a value, as comparisons do
    MISSING_AWARE = auto()  # reads its own row, and is meant to see missing values
    CONDITIONAL = auto()  # is missing only where its condition or the chosen branch is
    WINDOW = auto()  # reads neighbouring rows
    SUMMARY = auto()  # reduces a column to a few numbers
    SAMPLE = auto()  # reads any other row
    UNKNOWN = auto()
    UNKNOWN_AWARE = auto()  # may read other rows, and is trusted with missing values


MISSING_TESTS = {"isna", "isnull", "isnan", "isfinite", "notna", "notnull", "isnat"}
PREDICATES = {"eq", "ne", "lt", "le", "gt", "ge", "isin", "between", "contains", "startswith"}
MISSING_AWARE_FUNCTIONS = MISSING_TESTS | {
    *("fillna", "replace", "combine_first", "nan_to_num", "fmax", "fmin", "isinstance")
}
WINDOW_FUNCTIONS = {"shift", "diff", "pct_change", "rolling", "ffill", "groupby"}
SUMMARY_FUNCTIONS = {
    *("min", "max", "mean", "median", "std", "var", "sum", "prod", "quantile", "percentile"),
    *("nanmin", "nanmax", "nanmean", "nanmedian", "nanstd", "nanvar", "nansum", "nanquantile"),
    *("nanpercentile", "amin", "amax", "average", "ptp", "mode", "unique", "nunique", "count"),
    *("idxmin", "idxmax", "skew", "sem", "corr", "cov"),
}
SAMPLE_FUNCTIONS = {
    *("rank", "rankdata", "argsort", "sort", "qcut", "factorize", "ngroup", "get_dummies", "len"),
    *("cumsum", "cumprod", "cummin", "cummax", "cumcount", "expanding", "ewm", "roll", "gradient"),
    *("interpolate", "bfill", "duplicated", "value_counts", "zscore", "winsorize", "detrend"),
}
_KINDS_BY_NAME = {
    **dict.fromkeys(("I", "abs", "_multiply", "_power", "_add"), CallKind.ARITHMETIC),
    **dict.fromkeys(
        (
            *PREDICATES,
            *("C", "astype", "clip", "round", "isclose", "digitize", "interp", "polyval", "cut"),
            *("add", "sub", "mul", "div", "pow", "mod", "floordiv", "to_numeric", "to_numpy"),
            *("_xor", "_invert", "_look_up", "_compared", "map", "apply", "reindex"),
        ),
        CallKind.ELEMENTWISE,
    ),
    **dict.fromkeys(MISSING_AWARE_FUNCTIONS, CallKind.MISSING_AWARE),
    **dict.fromkeys(("where", "mask", "select"), CallKind.CONDITIONAL),
    **dict.fromkeys(WINDOW_FUNCTIONS, CallKind.WINDOW),
    **dict.fromkeys(SUMMARY_FUNCTIONS, CallKind.SUMMARY),
    **dict.fromkeys(SAMPLE_FUNCTIONS, CallKind.SAMPLE),
}
_AWARE_NAMES = {
    *(*MISSING_AWARE_FUNCTIONS, *WINDOW_FUNCTIONS, "interpolate", "bfill"),
    *(name for name in SUMMARY_FUNCTIONS if name.startswith("nan")),
}
_LIBRARIES = ("numpy", "pandas", "patsy", "scipy")


def get_identifier(node: ast.AST) -> str:
    """The name of a variable or an attribute; empty for any other node."""
    return getattr(node, "attr", None) or getattr(node, "id", "")


def get_function_name(node: ast.Call) -> str:
    return get_identifier(node.func)


def is_patsy_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and str(value.__module__).startswith("patsy.")


def list_column_variables(node: ast.AST) -> set[str]:
    """The variables that stand for columns in bound code."""
    names = (inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name))
    return {name for name in names if name.startswith("_column")}


def resolve_constant(node: ast.expr, constants: Mapping[str, Any]) -> Any:
    """The object that a name or a dotted name stands for; None if it depends on the data."""
    if isinstance(node, ast.Attribute):
        owner = resolve_constant(node.value, constants)
        return None if owner is None else getattr(owner, node.attr, None)
    if isinstance(node, ast.Name):
        return constants.get(node.id, getattr(builtins, node.id, None))
    return getattr(node, "value", None) if isinstance(node, ast.Constant) else None


def classify_call(node: ast.Call, constants: Mapping[str, Any]) -> CallKind:
    name, function = get_function_name(node), resolve_constant(node.func, constants)
    keywords = {keyword.arg: keyword.value for keyword in node.keywords}
    if name.startswith("_transform"):
        return CallKind.ARITHMETIC
    if isinstance(function, FunctionType) and not str(function.__module__).startswith(_LIBRARIES):
        names = list_code_names(function)
        compares = not names.isdisjoint({"COMPARE_OP", "CONTAINS_OP", *PREDICATES})
        is_unaware = compares and names.isdisjoint(_AWARE_NAMES)
        return CallKind.UNKNOWN if is_unaware else CallKind.UNKNOWN_AWARE
    if isinstance(function, np.ufunc) and not function.signature and name not in _AWARE_NAMES:
        is_real = not {"d->d", "dd->d"}.isdisjoint(function.types)
        return CallKind.ARITHMETIC if is_real else CallKind.ELEMENTWISE

    kind = _KINDS_BY_NAME.get(name, CallKind.UNKNOWN)
    if name != "get_dummies" and _is_accessor_method(node):
        kind = CallKind.ELEMENTWISE
    if kind is CallKind.SUMMARY and _reduces_across_columns(node, function is None):
        return CallKind.UNKNOWN_AWARE
    if name == "cut":
        bins = [*node.args[1:2], keywords.get("bins", node)][0]
        return CallKind.SAMPLE if isinstance(resolve_constant(bins, constants), int) else kind
    if name in ("map", "apply"):
        return _classify_mapping(node, constants)
    if kind is CallKind.ELEMENTWISE and not keywords.keys().isdisjoint(("na", "fill_value")):
        return CallKind.MISSING_AWARE
    # An object of the user's, such as an imputer, is trusted as a function of theirs is.
    is_foreign = function is not None and not str(getattr(function, "__module__", "")).startswith(
        _LIBRARIES
    )
    return CallKind.UNKNOWN_AWARE if kind is CallKind.UNKNOWN and is_foreign else kind


def list_code_names(function: FunctionType) -> set[str]:
    """The names and operations in a function's bytecode, and in the functions that it names."""
    names: set[str] = set()
    pending, seen = [function.__code__], {function.__code__}
    while pending:
        code = pending.pop()
        names.update(code.co_names, (step.opname for step in dis.get_instructions(code)))
        callees = (function.__globals__.get(name) for name in code.co_names)
        inner = [*code.co_consts, *(f.__code__ for f in callees if isinstance(f, FunctionType))]
        pending += (unseen := {item for item in inner if isinstance(item, CodeType)} - seen)
        seen |= unseen
    return names


def _is_accessor_method(node: ast.Call) -> bool:
    return getattr(getattr(node.func, "value", None), "attr", None) in ("str", "dt")


def _reduces_across_columns(node: ast.Call, is_method: bool) -> bool:
    """Whether a summary has several columns side by side: ``np.mean([a, b], 0)``."""
    operands = [getattr(node.func, "value", node)] * is_method + node.args
    name = get_function_name(node)
    axis_position = 2 if name.endswith(("quantile", "percentile", "corr", "cov")) else 1
    axes = operands[axis_position:] + [item.value for item in node.keywords if item.arg == "axis"]
    if operands and isinstance(operands[0], ast.Name):
        return any(getattr(axis, "value", 1) != 0 for axis in axes)
    return bool(axes) or (isinstance(node.func, ast.Name) and name == "sum")


def _classify_mapping(node: ast.Call, constants: Mapping[str, Any]) -> CallKind:
    """``map`` and ``apply`` handle missing values only if their argument says how."""
    names: set[Any] = set()
    for argument in node.args[:1]:
        if list_column_variables(argument):
            return CallKind.UNKNOWN_AWARE
        for inner in ast.walk(argument):
            names.add(get_identifier(inner))
            value = resolve_constant(inner, constants) if isinstance(inner, ast.expr) else None
            if isinstance(value, FunctionType):
                names |= list_code_names(value)
            keys = list(value) if isinstance(value, dict) else []
            if isinstance(inner, ast.Dict):
                keys = [resolve_constant(key, constants) for key in inner.keys if key]
            if any(key != key for key in keys if isinstance(key, float)):
                return CallKind.MISSING_AWARE
    is_aware = not names.isdisjoint(MISSING_AWARE_FUNCTIONS - {"replace"})
    return CallKind.MISSING_AWARE if is_aware else CallKind.ELEMENTWISE
