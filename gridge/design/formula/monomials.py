"""Read a formula factor as a product of base variables, to order terms by their degree."""

import ast
import unicodedata
from functools import lru_cache
from numbers import Real

from gridge.design.formula.expression import Expression
from gridge.design.formula.functions import get_function_name

# These change the origin, the scale or the coding of their first argument, and not its degree.
TRANSPARENT_FUNCTIONS = {"I", "C", "center", "standardize", "scale", "astype", "negative"}
SCALAR_AGGREGATES = {"mean", "median", "std", "var", "min", "max", "sum", "nanmean", "nanstd"}
OPERATOR_FUNCTIONS: dict[str, type[ast.operator]] = {
    **dict.fromkeys(("power", "pow", "float_power"), ast.Pow),
    **dict.fromkeys(("multiply", "mul"), ast.Mult),
    **dict.fromkeys(("divide", "div"), ast.Div),
    **dict.fromkeys(("subtract", "sub"), ast.Sub),
    "add": ast.Add,
}
# A higher power is its own base, so that the result stays small.
MAX_DEGREE = 100


def list_base_variables(expression: Expression) -> list[str]:
    """One entry for each power: ``I(a * (x - 5)**2)`` gives a, x, x."""
    if expression.is_column:
        return [str(expression.columns[expression.code])]
    columns = tuple(map(str, expression.columns.values()))
    numbers = tuple(item for item in expression.constants.items() if isinstance(item[1], Real))
    return list(_read_monomial(expression.name, columns, numbers))


@lru_cache(maxsize=1024)
def _read_monomial(
    code: str, columns: tuple[str, ...], numbers: tuple[tuple[str, Real], ...]
) -> list[str]:
    tree = _Unquoter().visit(ast.parse(code, mode="eval").body)
    return _MonomialReader(columns, dict(numbers)).read(tree) or [code]


class _Unquoter(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(name)]):
                return ast.Name(str(name))
        return self.generic_visit(node)


class _MonomialReader:
    def __init__(self, columns: tuple[str, ...], constants: dict[str, Real]) -> None:
        self._constants = constants
        self._columns = {unicodedata.normalize("NFKC", name): name for name in columns}
        self._columns |= {name: name for name in columns}

    def read(self, node: ast.expr) -> list[str]:
        """The node's base variables; none for a constant."""
        text = ast.unparse(node)
        if text in self._columns:
            return [self._columns[text]]
        if not self._has_columns(node):
            return []
        bases = None
        match node:
            case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
                bases = self.read(operand)
            case ast.BinOp(left, operator, right):
                bases = self._read_operation(type(operator), left, right)
            case ast.Call():
                bases = self._read_call(node)
        return [text] if bases is None else bases

    def _has_columns(self, node: ast.expr) -> bool:
        return any(
            isinstance(inner, ast.expr) and ast.unparse(inner) in self._columns
            for inner in ast.walk(node)
        )

    def _read_call(self, node: ast.Call) -> list[str] | None:
        name, arguments = get_function_name(node), node.args
        if isinstance(node.func, ast.Attribute) and self._has_columns(node.func.value):
            arguments = [node.func.value, *arguments]
        if not arguments:
            return None
        if name in TRANSPARENT_FUNCTIONS:
            return self.read(arguments[0])
        if name == "square":
            return self.read(arguments[0]) * 2
        if name in OPERATOR_FUNCTIONS and len(arguments) == 2:
            return self._read_operation(OPERATOR_FUNCTIONS[name], *arguments)
        is_scalar = len(arguments) == 1 and all(k.arg != "axis" for k in node.keywords)
        return [] if name in SCALAR_AGGREGATES and is_scalar else None

    def _read_operation(self, operator: type, left: ast.expr, right: ast.expr) -> list[str] | None:
        first, second = self.read(left), self.read(right)
        if (
            operator is ast.Mult
            or (operator in (ast.Add, ast.Sub) and not (first and second))
            or (operator is ast.Div and not second)
        ):
            return first + second
        if operator is ast.Pow and not second:
            degree = getattr(right, "value", self._constants.get(ast.unparse(right)))
            if isinstance(degree, Real) and degree in range(1, MAX_DEGREE + 1):
                return first * round(degree)
        return None
