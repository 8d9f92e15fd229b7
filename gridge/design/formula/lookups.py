"""Remove the caller's tables from a formula factor, for a result that must hold no rows."""

import ast
import datetime
from numbers import Number
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from gridge.design.formula.binding import MAX_PARAMETER_LENGTH
from gridge.design.formula.expression import Expression
from gridge.design.formula.functions import get_function_name, list_column_variables
from gridge.design.formula.patsy_internals import PatsyObjectState
from gridge.design.formula.portable import DeferredObject
from gridge.exceptions import GRidgeError

# A sequence that is passed to one of these is a parameter, such as knots, bins or levels.
PARAMETER_FUNCTIONS = ("C", "cut", "digitize", "polyval", "dot", "average")
_SCALAR_TYPES = (Number, str, bytes, np.generic, datetime.date, datetime.timedelta, pd.Period)


def remove_lookup_tables(expression: Expression) -> Expression:
    """If the code needs a table, an expression that reads a column named after the term instead."""
    candidates = {name for name, value in expression.constants.items() if _may_hold_rows(value)}
    if not candidates:
        return expression
    parameters: set[ast.AST] = set()
    nodes = list(ast.walk(ast.parse(expression.code)))
    for node in nodes:
        if isinstance(node, ast.Call) and _takes_parameters(node):
            for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
                if not list_column_variables(argument):
                    parameters.update(ast.walk(argument))
    is_categorical = expression.code.startswith("C(")
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in candidates:
            value = expression.constants[node.id]
            is_flat = isinstance(value, list | tuple | np.ndarray | pd.Series | pd.Index)
            # Levels and contrasts are in the design in any case.
            if not (
                node in parameters
                and is_flat
                and (is_categorical or len(value) <= MAX_PARAMETER_LENGTH)
            ):
                return Expression(
                    expression.name, "_column0", {"_column0": expression.name}, is_removed=True
                )
    return expression


def _takes_parameters(node: ast.Call) -> bool:
    name = get_function_name(node)
    return name.startswith("_transform") or name in PARAMETER_FUNCTIONS


def _may_hold_rows(value: Any) -> bool:
    """Modules, classes and functions are saved by name, but a method is saved with its object."""
    if isinstance(value, DeferredObject):
        try:
            value = value.restore()
        except GRidgeError:
            return True
    if type(value).__module__.endswith(("_continuous_distns", "_discrete_distns")):
        return False  # One of scipy's distributions, such as norm.
    if isinstance(value, BuiltinFunctionType):
        return not isinstance(value.__self__, ModuleType | None)
    return not (
        value is None
        or isinstance(
            value,
            (
                *_SCALAR_TYPES,
                range,
                type,
                ModuleType,
                PatsyObjectState,
                FunctionType,
                np.ufunc,
                type(np.where),
            ),
        )
    )
