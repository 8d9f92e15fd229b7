"""Learn the summaries in a formula factor, such as ``x.mean()``, once from the fitted table."""

import ast
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.table import Table
from gridge.design.formula.analysis import is_summary
from gridge.design.formula.evaluation import translate_term_errors
from gridge.design.formula.expression import Expression
from gridge.design.formula.functions import CallKind, get_function_name, list_column_variables

# These give one value for each row or group, though their last call is that of a summary.
_WINDOW_METHODS = (".groupby(", ".rolling(", ".expanding(", ".ewm(")


def freeze_summaries(expression: Expression, table: Table) -> Expression:
    """Replace each summary by a constant, so that new rows get the fitted mean, not their own."""
    if CallKind.SUMMARY not in expression.analysis.kinds:
        return expression
    freezer = _SummaryFreezer(expression, expression.read_columns(table))
    tree = freezer.visit(ast.parse(expression.code, mode="eval").body)
    variables = list_column_variables(tree)
    if not variables:
        return expression
    calls = {get_function_name(node): node for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return replace(
        expression,
        code=ast.unparse(tree),
        columns={key: name for key, name in expression.columns.items() if key in variables},
        constants=freezer.constants,
        transforms=tuple(
            replace(transform, call=ast.unparse(calls[transform.variable]))
            for transform in expression.transforms
        ),
    )


class _SummaryFreezer(ast.NodeTransformer):
    def __init__(self, expression: Expression, table: Table) -> None:
        self._expression, self._table = expression, table
        self.constants = dict(expression.constants)

    def visit(self, node: ast.AST) -> Any:
        if is_summary(node, self._expression.constants):
            code = ast.unparse(node)
            if not any(text in code for text in ("_transform", "_local_", *_WINDOW_METHODS)):
                with translate_term_errors(self._expression, self._table):
                    value = self._expression.evaluate(self._table, code)
                if np.shape(value)[:1] != (len(self._table),):
                    name = f"_summary{len(self.constants)}"
                    is_pandas_array = isinstance(value, pd.api.extensions.ExtensionArray)
                    self.constants[name] = np.asarray(value) if is_pandas_array else value
                    return ast.Name(name)
        return self.generic_visit(node)
