"""What a formula factor's code shows about the rows that it reads and its missing values.

A comparison turns NaN into False, so the result cannot show which rows were missing. The code is
therefore instrumented. ``_require`` records the missing rows of each value that is consumed. An
operand of ``fillna``, ``shift`` and the like is wrapped in ``_mask``, which moves the rows recorded
inside it into its value, where the function can fill or shift them.
"""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any, cast

import numpy as np
import pandas as pd

from gridge.design.formula.functions import (
    MISSING_TESTS,
    WINDOW_FUNCTIONS,
    CallKind,
    classify_call,
    get_function_name,
    is_patsy_function,
    list_code_names,
    list_column_variables,
    resolve_constant,
)

_ATTRIBUTE_KINDS = {
    **dict.fromkeys(("codes", "categories", "size", "shape"), CallKind.SAMPLE),
    **dict.fromkeys(("index", "T"), CallKind.UNKNOWN),
}
_ELEMENTWISE_KINDS = {CallKind.ARITHMETIC, CallKind.ELEMENTWISE}
_UNAWARE_KINDS = _ELEMENTWISE_KINDS | {CallKind.UNKNOWN}
_UNKNOWN_KINDS = {CallKind.UNKNOWN, CallKind.UNKNOWN_AWARE}
_NONLOCAL_KINDS = {CallKind.WINDOW, CallKind.SUMMARY, CallKind.SAMPLE}


@dataclass(frozen=True)
class CodeAnalysis:
    kinds: frozenset[CallKind]
    instrumented: dict[str, str]  # the whole code, and each call to a transform
    may_be_window: bool = False
    accepts_arrays: bool = (
        False  # it has only operators and ufuncs, which are faster without pandas
    )

    @property
    def is_arithmetic(self) -> bool:
        """Missing inputs show in the result."""
        return self.kinds <= {CallKind.ARITHMETIC}

    @property
    def is_elementwise(self) -> bool:
        """A row's value needs all the inputs in that row, and nothing else."""
        return self.kinds <= _ELEMENTWISE_KINDS

    @property
    def is_nonlocal(self) -> bool:
        """The code certainly reads other rows."""
        return not self.kinds.isdisjoint(_NONLOCAL_KINDS)

    @property
    def is_opaque(self) -> bool:
        """Only running the code can show whether it reads other rows."""
        return not self.kinds.isdisjoint(_UNKNOWN_KINDS)


def analyze_code(code: str, constants: Mapping[str, Any]) -> CodeAnalysis:
    # Most code names only modules and patsy's functions, which the cache may keep alive.
    if all(
        isinstance(value, ModuleType) or is_patsy_function(value) for value in constants.values()
    ):
        return _analyze_cached(code, tuple(constants.items()))
    return _analyze_uncached(code, constants)


@lru_cache(maxsize=1024)
def _analyze_cached(code: str, constants: tuple[tuple[str, Any], ...]) -> CodeAnalysis:
    return _analyze_uncached(code, dict(constants))


def _analyze_uncached(code: str, constants: Mapping[str, Any]) -> CodeAnalysis:
    tree = ast.parse(code, mode="eval").body
    nodes = list(ast.walk(tree))
    kinds = {
        id(node): kind for node in nodes if (kind := _classify_node(node, constants)) is not None
    }
    distinct_kinds = frozenset(kinds.values())
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    accepts_arrays = all(
        kinds.get(id(node)) is CallKind.ARITHMETIC or isinstance(node, ast.Compare | ast.BinOp)
        for node in nodes
        if id(node) in kinds
    ) and not any(isinstance(value, pd.Series | pd.DataFrame) for value in constants.values())
    if distinct_kinds <= {CallKind.ARITHMETIC}:
        return CodeAnalysis(distinct_kinds, {}, False, accepts_arrays)
    may_be_window = CallKind.SAMPLE not in distinct_kinds and (
        CallKind.WINDOW in distinct_kinds
        or any(
            isinstance(function := resolve_constant(call.func, constants), FunctionType)
            and kinds.get(id(call)) is CallKind.UNKNOWN_AWARE
            and not WINDOW_FUNCTIONS.isdisjoint(list_code_names(function))
            for call in calls
        )
    )
    # Code that tests a column for missing values decides for itself what they become.
    tests = [call for call in calls if get_function_name(call) in MISSING_TESTS]
    instrumenter = _Instrumenter(kinds, set().union(*map(list_column_variables, tests)))
    transforms = {
        ast.unparse(call): call
        for call in calls
        if get_function_name(call).startswith("_transform")
    }
    tree = instrumenter.visit(tree)
    instrumented = {text: ast.unparse(node) for text, node in {**transforms, code: tree}.items()}
    return CodeAnalysis(distinct_kinds, instrumented, may_be_window, accepts_arrays)


def _classify_node(node: ast.AST, constants: Mapping[str, Any]) -> CallKind | None:
    """None for a node that is no operation on a column."""
    operations = (
        ast.Call | ast.Attribute | ast.Subscript | ast.Compare | ast.BinOp | ast.comprehension
    )
    if not isinstance(node, operations) or not list_column_variables(node):
        return None
    match node:
        case ast.Call():
            return classify_call(node, constants)
        case ast.Attribute(attr=name):
            return _ATTRIBUTE_KINDS.get(name, CallKind.ELEMENTWISE)
        case ast.Subscript(ast.Name() | ast.Attribute(attr="iloc" | "values"), ast.Constant(int())):
            return CallKind.SUMMARY
        case ast.Subscript(value):
            is_lookup = not list_column_variables(value) or getattr(value, "attr", None) == "str"
            return CallKind.ELEMENTWISE if is_lookup else CallKind.UNKNOWN_AWARE
        case ast.Compare() | ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
            return CallKind.ELEMENTWISE
        case ast.BinOp(op=ast.MatMult()):
            return CallKind.UNKNOWN
        case ast.BinOp():
            return CallKind.ARITHMETIC
    return CallKind.UNKNOWN_AWARE


def is_summary(node: ast.AST, constants: Mapping[str, Any]) -> bool:
    return _classify_node(node, constants) is CallKind.SUMMARY


def _encodes_missing(node: ast.Call) -> bool:
    """Whether a function of the whole column gives a missing row a number, such as 0 or -1."""
    is_requested = any(item.arg in ("dummy_na", "use_na_sentinel") for item in node.keywords)
    return get_function_name(node) in ("get_dummies", "factorize") and not is_requested


class _Instrumenter(ast.NodeTransformer):
    def __init__(self, kinds: dict[int, CallKind], tested_variables: set[str]) -> None:
        self._kinds, self._tested_variables = kinds, tested_variables

    def visit(self, node: ast.AST) -> Any:
        variables = list_column_variables(node)
        if not variables or isinstance(node, ast.Lambda):
            return node
        kind = self._kinds.get(id(node))
        if isinstance(node, ast.Call) and kind not in _UNAWARE_KINDS and not _encodes_missing(node):
            self._mask_operands(node, kind is CallKind.CONDITIONAL)
        elif isinstance(node, ast.Subscript) and kind not in _UNAWARE_KINDS:
            node.value, node.slice = self._mask(node.value), self._mask(node.slice)
        else:
            self.generic_visit(node)
        is_value = isinstance(node, ast.Name | ast.Call | ast.Subscript | ast.BinOp)
        if is_value and variables.isdisjoint(self._tested_variables):
            return ast.Call(ast.Name("_require"), [cast(ast.expr, node)], [])
        return node

    def _mask_operands(self, node: ast.Call, has_condition: bool) -> None:
        if isinstance(node.func, ast.Attribute):
            node.func.value = self._mask(node.func.value)
        node.args = [
            self.visit(argument) if has_condition and not position else self._mask(argument)
            for position, argument in enumerate(node.args)
        ]
        for keyword in node.keywords:
            keyword.value = self._mask(keyword.value)

    def _mask(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Name | ast.Starred | ast.Slice) or not list_column_variables(node):
            return node
        if isinstance(node, ast.List | ast.Tuple):
            return type(node)([self._mask(item) for item in node.elts])
        return ast.Call(ast.Name("_mask"), [ast.Lambda(ast.arguments(), self.visit(node))], [])


class MissingTracker:
    """Records the rows in which instrumented code consumed a missing value."""

    def __init__(self, index: pd.Index) -> None:
        self._index, self.is_missing = index, np.zeros(len(index), bool)

    def _is_column(self, value: Any) -> bool:
        if isinstance(value, pd.Series):
            return value.index.equals(self._index)
        return isinstance(value, np.ndarray) and value.shape == self.is_missing.shape

    def require(self, value: Any) -> Any:
        if self._is_column(value):
            self.is_missing |= pd.isna(getattr(value, "array", value))
            if isinstance(value.dtype, pd.BooleanDtype):  # numpy refuses NA as a condition.
                return value.fillna(False).astype(bool)
        return value

    def mask(self, evaluate: Callable[[], Any]) -> Any:
        outer, self.is_missing = self.is_missing, np.zeros_like(self.is_missing)
        value = evaluate()
        inner, self.is_missing = self.is_missing, outer
        if isinstance(value, tuple):  # The codes of pd.factorize cannot hold a missing value.
            self.is_missing |= inner
        if not (inner.any() and self._is_column(value)):
            return value
        column = pd.Series(value, self._index) if isinstance(value, np.ndarray) else value
        return (column.astype("boolean") if column.dtype == bool else column).mask(inner)
