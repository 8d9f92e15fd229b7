"""Decide, once and for all, what each name in a factor means.

A name is a column, or a constant from the caller's scope. After binding no scope is needed,
so an expression can be saved or sent to a worker, and a column that new data lack can never
be filled in from a variable of the same name.
"""

import ast
import builtins
import copy
import unicodedata
from collections.abc import Hashable, Mapping
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.table import Table
from gridge.design.formula.expression import Expression, Transform
from gridge.design.formula.functions import get_identifier, list_column_variables, resolve_constant
from gridge.design.formula.operators import OPERATOR_FUNCTIONS
from gridge.design.formula.patsy_internals import extract_patsy_state
from gridge.exceptions import GRidgeError, suggest_choice

OVERFLOWING_FUNCTIONS = {"square", "power", "pow", "multiply", "mul", "prod", "cumprod", "vander"}
# A list of more values than this, one for each row, is data rather than knots or levels.
MAX_PARAMETER_LENGTH = 30
# For names that R and Stata define, or that need an import.
FOREIGN_NAME_HINTS = {
    "np": "Add import numpy as np.",
    "pd": "Add import pandas as pd.",
    **dict.fromkeys(
        ("factor", "i", "relevel"), "For categories, write C(g) or C(g, Treatment('base level'))."
    ),
    **dict.fromkeys(("L", "lag", "l"), "For a lag, write x.shift(1) or x.groupby(id).shift(1)."),
    "poly": "For a polynomial, write x + I(x**2).",
    "ns": "For a natural spline, write cr(x, df=4).",
    "ifelse": "Write np.where(condition, a, b).",
}


def bind_names(
    code: str, names: list[Hashable], scope: Mapping[str, Any], table: Table | None
) -> Expression:
    """``names`` are the data's columns. Variables with one value a row are added to ``table``."""
    if code in names:
        return Expression(code, "_column0", {"_column0": code})
    if code == ".":
        raise GRidgeError(
            "patsy has no '.' for all other columns. Build the terms with "
            "' + '.join(data.columns.drop('y')), or use GRidge(y, X)."
        )
    try:
        tree = ast.parse(code, mode="eval").body
    except SyntaxError as error:
        raise GRidgeError(
            f"Term {code!r} is not valid Python. Write a column name with spaces or symbols as "
            "Q('my column')."
        ) from error
    identifiers = set(map(get_identifier, ast.walk(tree)))
    if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.BitOr):
        raise GRidgeError(
            f"Term {code!r} has a bar inside parentheses. To absorb the effects of g, end the "
            "formula with | g; for the logical 'or', write I(a | b)."
        )
    if "lambda" in code or "for" in code:
        tree = _LocalRenamer().visit(tree)
    binder = _NameBinder(code, tree, names, scope, table)
    return Expression(
        name=code,
        code=ast.unparse(binder.visit(tree)),
        columns={variable: name for name, variable in binder.variables.items()},
        constants=binder.constants,
        transforms=tuple(binder.transforms),
        keeps_integers=not identifiers & OVERFLOWING_FUNCTIONS,
    )


def _build_call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(function), list(arguments), [])


@lru_cache(maxsize=1)
def _normalize_names(names: tuple[Hashable, ...]) -> dict[str, Hashable]:
    """Python normalises identifiers, so that a micro sign becomes a Greek mu."""
    return {unicodedata.normalize("NFKC", str(name)): name for name in names}


def _copy_mutable(value: Any) -> Any:
    if isinstance(value, pd.Series | pd.DataFrame):
        return value.copy(deep=False)
    return copy.deepcopy(value) if isinstance(value, list | dict | set | np.ndarray) else value


def _list_names(node: ast.AST) -> list[ast.Name]:
    if isinstance(node, ast.Name):
        return [node]
    return [name for child in ast.iter_child_nodes(node) for name in _list_names(child)]


class _LocalRenamer(ast.NodeTransformer):
    """Rename the variables of lambdas and comprehensions, which may shadow a column's name."""

    def __init__(self, local_names: frozenset[str] = frozenset()) -> None:
        self._local_names = local_names

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Name(name) if name in self._local_names:
                return ast.Name(f"_local_{name}", node.ctx)
            case ast.Lambda(arguments):
                node.args = self.generic_visit(arguments)  # type: ignore[assignment]
                parameters = [
                    item for item in ast.iter_child_nodes(arguments) if isinstance(item, ast.arg)
                ]
                inner = _LocalRenamer(self._local_names | {item.arg for item in parameters})
                for parameter in parameters:
                    parameter.arg = f"_local_{parameter.arg}"
                node.body = inner.visit(node.body)
                return node
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                # The first iterable is evaluated outside the comprehension.
                first = node.generators[0]
                iterable, first.iter = self.visit(first.iter), ast.Constant(None)
                targets = {name.id for loop in node.generators for name in _list_names(loop.target)}
                _LocalRenamer(self._local_names | targets).generic_visit(node)
                first.iter = iterable
                return node
        return self.generic_visit(node)


class _NameBinder(ast.NodeTransformer):
    def __init__(
        self,
        code: str,
        tree: ast.expr,
        names: list[Hashable],
        scope: Mapping[str, Any],
        table: Table | None,
    ) -> None:
        self.code, self.root, self.scope, self.table = code, tree, scope, table
        self.names = _normalize_names(tuple(names))
        nodes = list(ast.walk(tree))
        self.local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        self.local |= {
            node.id
            for node in nodes
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        self.callee_ids = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        # Indexed by a column, an array is a lookup table whatever its length.
        self.lookup_node_ids = {
            id(node.value)
            for node in nodes
            if isinstance(node, ast.Subscript)
            and any(map(self._is_column, _list_names(node.slice)))
        }
        for node in nodes:
            match node:
                case ast.Call(ast.Attribute(attr="map" | "replace" | "isin"), [lookup, *_]):
                    self.lookup_node_ids.add(id(lookup))
                case ast.Call(ast.Attribute(lookup, "reindex" | "get" | "take")):
                    self.lookup_node_ids.add(id(lookup))
        self.variables: dict[Hashable, str] = {}
        self.constants: dict[str, Any] = {}
        self.transforms: list[Transform] = []

    def visit(self, node: ast.AST) -> Any:
        """Evaluate at once what uses only the caller's objects, such as frame.x.mean().

        The number is then kept, not the frame, and neither a subset nor a new order affects it.
        """
        if (
            isinstance(node, ast.Call | ast.Attribute | ast.Subscript)
            and id(node) not in self.callee_ids
        ):
            used = self._get_scope_values(node)
            objects = [v for v in used or () if not (callable(v) or isinstance(v, ModuleType))]
            if objects and not any(hasattr(v, "__patsy_stateful_transform__") for v in used or ()):
                value = self._evaluate_node(node)
                if not self._has_rows(value, node):
                    return self._bind_constant(f"_constant{len(self.constants)}", value)
                # A vector outside the data stays a column of its own, which new data can supply.
                if not any(np.ndim(v) == 1 and self._has_rows(v, node) for v in objects):
                    return self._bind_external_column(ast.unparse(node), value)
        return super().visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self.local:
            return node
        return (
            self._bind_column(self.names[node.id])
            if self._is_column(node)
            else self._bind_scope_name(node.id, node)
        )

    def visit_Call(self, node: ast.Call) -> Any:
        if getattr(node.func, "id", None) == "Q" and len(node.args) == 1:
            name = self._evaluate_node(node.args[0])
            key = unicodedata.normalize("NFKC", str(name))
            return (
                self._bind_column(self.names[key])
                if key in self.names
                else self._bind_scope_name(name, node)
            )
        if isinstance(node.func, ast.Name | ast.Attribute) and self._get_scope_values(node.func):
            function = resolve_constant(node.func, self.scope)
            if kind := getattr(function, "__patsy_stateful_transform__", None):
                return self._bind_transform(node, kind)
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Attribute(table, "reindex"), [keys]) if not list_column_variables(
                table
            ):
                return _build_call("_look_up", node, copy.deepcopy(keys))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        function = OPERATOR_FUNCTIONS.get(type(node.op))
        return _build_call(function, node.left, node.right) if function else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        function = OPERATOR_FUNCTIONS.get(type(node.op))
        return _build_call(function, node.operand) if function else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        keys = node.slice.elts[0] if isinstance(node.slice, ast.Tuple) else node.slice
        is_lookup = list_column_variables(keys) and not list_column_variables(node.value)
        if is_lookup and not isinstance(keys, ast.Slice):
            return _build_call("_look_up", node, copy.deepcopy(keys))
        return node

    def _bind_transform(self, node: ast.Call, kind: type) -> ast.expr:
        before = len(self.transforms)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        depth = max((inner.depth + 1 for inner in self.transforms[before:]), default=0)
        node.func = ast.Name(f"_transform{len(self.transforms)}")
        self.transforms.append(Transform(node.func.id, kind, ast.unparse(node), depth))
        return node

    def _is_column(self, node: ast.Name) -> bool:
        # A column may be called C or I, as in macroeconomics, and still leave C(...) alone.
        return node.id in self.names and id(node) not in self.callee_ids

    def _get_scope_values(self, node: ast.expr) -> list[Any] | None:
        """What the node's names stand for, or None unless all are the caller's or built in."""
        values = []
        for name in _list_names(node):
            if self._is_column(name) or name.id in self.local or name.id == "Q":
                return None
            if name.id in self.scope:
                values.append(self.scope[name.id])
            elif not hasattr(builtins, name.id):
                return None
        return values

    def _evaluate_node(self, node: ast.expr) -> Any:
        # The result may refer to the object, as frame.loc does.
        names = {name.id for name in _list_names(node) if name.id in self.scope}
        used = {name: _copy_mutable(self.scope[name]) for name in names}
        try:
            return eval(ast.unparse(node), used)
        except Exception as error:
            raise GRidgeError(f"Term {self.code!r} cannot be evaluated: {error!r}.") from error

    def _has_rows(self, value: Any, node: ast.expr) -> bool:
        table = self.table
        if table is None or id(node) in self.lookup_node_ids:
            return False
        if isinstance(value, pd.Series) and table.has_labels:
            # With other labels it is a lookup table, as in state.map(population).
            same_length = len(value) in (len(table), len(table.full_index))
            return node is self.root or (same_length and bool(table.index.isin(value.index).all()))
        if isinstance(value, list | tuple | range):
            long = len(value) > MAX_PARAMETER_LENGTH or node is self.root
            return long and len(value) == len(table.full_index)
        shape = getattr(value, "shape", None)
        return isinstance(shape, tuple) and shape[:1] in ((len(table.full_index),), (len(table),))

    def _bind_column(self, name: Hashable) -> ast.expr:
        return ast.Name(self.variables.setdefault(name, f"_column{len(self.variables)}"))

    def _bind_external_column(self, name: str, value: Any) -> ast.expr:
        assert self.table is not None
        self.table.add_column(name, value)
        return self._bind_column(name)

    def _bind_constant(self, variable: str, value: Any) -> ast.expr:
        self.constants[variable] = extract_patsy_state(_copy_mutable(value))
        return ast.Name(variable)

    def _bind_scope_name(self, name: str, node: ast.expr) -> ast.expr:
        if name in self.scope:
            if self._has_rows(self.scope[name], node):
                return self._bind_external_column(name, self.scope[name])
            if node is not self.root:
                return self._bind_constant(name, self.scope[name])
        elif hasattr(builtins, str(name)) and node is not self.root:
            return node
        if name in FOREIGN_NAME_HINTS:
            hint = FOREIGN_NAME_HINTS[name]
        elif id(node) in self.callee_ids:
            hint = f"Define or import it, or write np.{name} if it is numpy's."
        else:
            hint = suggest_choice(name, self.names.values())
        where = "" if node is self.root else f" in term {self.code!r}"
        raise GRidgeError(
            f"{name!r}{where} is not a column of the data, nor a variable that fits there. {hint}"
        )
