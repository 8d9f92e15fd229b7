"""Read functions of the coefficients, such as ``x / (1 - ylag) = 1``, with their gradients."""

import ast
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from gridge.exceptions import GRidgeError, suggest_choice
from gridge.numerics.arrays import Array

# Each function with its derivative.
FUNCTIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "exp": (np.exp, np.exp),
    "expm1": (np.expm1, np.exp),
    "log": (np.log, lambda x: 1 / x),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "log10": (np.log10, lambda x: 1 / (x * np.log(10))),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": (np.abs, lambda x: x / np.abs(x)),
    "tanh": (np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    "expit": (special.expit, lambda x: special.expit(x) * special.expit(-x)),
}
NUMBER_PATTERN = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
PLACEHOLDER = "_coefficient"


@dataclass(frozen=True)
class NonlinearRestriction:
    """g(beta) = ``null_value``, linearised at the estimate."""

    label: str
    value: float
    gradient: Array
    null_value: float


def read_nonlinear_restrictions(
    hypotheses: Any, names: Sequence[Hashable], params: Array
) -> list[NonlinearRestriction]:
    """From text with commas between its restrictions, or a list of such texts."""
    texts = list(hypotheses) if isinstance(hypotheses, list | tuple) else [hypotheses]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise GRidgeError(
            f"hypotheses must be text such as 'x / (1 - ylag) = 1', not {hypotheses!r}."
        )
    parser = _Parser(list(map(str, names)), params)
    return [restriction for text in texts for restriction in parser.parse(text)]


def _build_name_pattern(name: str) -> str:
    """Match a column's name whatever its spacing and quotes, but not inside a longer word."""
    tokens = ["['\"]" if t in "'\"" else re.escape(t) for t in re.findall(r"\w+|\S", name)]
    return r"\s*".join(tokens) + (r"(?![\w.])" if re.search(r"\w\s*$", name) else "")


class _Parser:
    def __init__(self, names: list[str], params: Array) -> None:
        self.names, self.params = names, params

    def parse(self, text: str) -> list[NonlinearRestriction]:
        self.text = text
        restrictions, depth = [], 0
        tokens: list[tuple[str, str]] = []
        for source, code in [*self._tokenize(text), (",", ",")]:
            depth += (code == "(") - (code == ")")
            if code == "," and depth == 0:
                restrictions.append(self._read_restriction(tokens))
                tokens = []
            else:
                tokens.append((source, code))
        if tokens:
            raise GRidgeError(f"The parentheses in {text!r} do not match.")
        return restrictions

    def _tokenize(self, text: str) -> list[tuple[str, str]]:
        """Each token's text and Python code. The longest name wins: x:z before x."""
        squeezed = "".join(text.split()).replace('"', "'")
        patterns = [
            (index, re.compile(_build_name_pattern(name)))
            for index, name in enumerate(self.names)
            if name.strip()
            and not re.fullmatch(NUMBER_PATTERN, name)
            and "".join(name.split()).replace('"', "'") in squeezed
        ]
        other = re.compile(rf"Q\((['\"])(.*?)\1\)|`(.*?)`|{NUMBER_PATTERN}|[\w.]+|==|\*\*|.", re.S)
        tokens, start = [], 0
        while start < len(text):
            fallback = other.match(text, start)
            assert fallback is not None
            end, code = fallback.end(), {"^": "**", "==": "="}.get(fallback[0], fallback[0])
            matches = [
                (match.end(), match[0] == self.names[index], index)
                for index, pattern in patterns
                if (match := pattern.match(text, start))
            ]
            # A coefficient may be called log or exp.
            is_call = _strip_module_prefix(code) in FUNCTIONS and text[end:].lstrip()[:1] == "("
            if matches and max(matches)[0] >= end + is_call:
                end, _, index = max(matches)
                code = f"{PLACEHOLDER}{index}"
            elif (quoted := fallback[2] or fallback[3]) is not None:
                code = f"{PLACEHOLDER}{self._find_name(quoted)}"
            elif is_call:
                code = _strip_module_prefix(code)
            elif re.match(r"\w", code) and not re.fullmatch(NUMBER_PATTERN, code):
                # With its brackets, so that the suggestion is the nearest column.
                unknown = re.compile(r"[\w.]+(\(.*?\))?(\[.*?\])?").match(text, start)
                self._find_name(unknown[0] if unknown else code)
            tokens.append((text[start:end], " " if code.isspace() else code))
            start = end
        return tokens

    def _find_name(self, name: str) -> int:
        if name not in self.names:
            raise GRidgeError(
                f"{name!r} in {self.text!r} is not a coefficient, nor a call of "
                f"{', '.join(FUNCTIONS)}. {suggest_choice(name, self.names)}"
            )
        return self.names.index(name)

    def _read_restriction(self, tokens: list[tuple[str, str]]) -> NonlinearRestriction:
        label = "".join(source for source, _ in tokens).strip()
        sides = " ".join(code for _, code in tokens).split("=")
        try:
            if len(sides) > 2:
                raise SyntaxError("more than one '='")
            with np.errstate(all="ignore"):
                evaluated = [self._evaluate(ast.parse(s.strip(), mode="eval").body) for s in sides]
        except (SyntaxError, RecursionError, OverflowError) as error:
            raise GRidgeError(
                f"{label!r} cannot be read. Write coefficients and numbers with + - * / ** and "
                "parentheses, and at most one '=', as in 'x / (1 - ylag) = 1'."
            ) from error
        variable = [PLACEHOLDER in side for side in sides]
        if not any(variable):
            raise GRidgeError(
                f"{label!r} contains no coefficient. Write one whose name is a number as Q('1')."
            )
        if not variable[0]:
            evaluated.reverse()
        (value, gradient), (null_value, null_gradient) = [*evaluated, (0.0, np.zeros(1))][:2]
        if all(variable):
            value, gradient, null_value = value - null_value, gradient - null_gradient, 0.0
        if not np.isfinite([value, null_value, *gradient]).all():
            raise GRidgeError(
                f"{label!r} or its derivative is not finite at the estimated coefficients. "
                "Look for a division by zero, or the log or root of a negative coefficient."
            )
        if not gradient.any():
            raise GRidgeError(
                f"The gradient of {label!r} is zero at the estimated coefficients, so the delta "
                "method does not apply. Test the coefficients themselves with t_test."
            )
        return NonlinearRestriction(label, float(value), gradient, float(null_value))

    def _evaluate(self, node: ast.expr) -> tuple[Any, Array]:
        """The value and the exact gradient, by forward differentiation."""
        gradient = np.zeros(len(self.params))
        match node:
            case ast.Constant(int(number) | float(number)):
                return np.float64(number), gradient
            case ast.Name(name) if name.startswith(PLACEHOLDER):
                index = int(name.removeprefix(PLACEHOLDER))
                gradient[index] = 1.0
                return self.params[index], gradient
            case ast.UnaryOp(ast.USub() | ast.UAdd() as operator, operand):
                sign = -1 if isinstance(operator, ast.USub) else 1
                value, gradient = self._evaluate(operand)
                return sign * value, sign * gradient
            case ast.Call(ast.Name(name), [argument], []) if name in FUNCTIONS:
                function, derivative = FUNCTIONS[name]
                value, gradient = self._evaluate(argument)
                return function(value), _scale_gradient(gradient, derivative(value))
            case ast.BinOp(left, binary_operator, right):
                return _apply_operator(
                    binary_operator, *self._evaluate(left), *self._evaluate(right)
                )
        raise SyntaxError(ast.unparse(node))


def _strip_module_prefix(code: str) -> str:
    return re.sub(r"^(np|numpy|math)\.", "", code)


def _scale_gradient(gradient: Array, derivative: float) -> Array:
    """A constant's gradient stays zero where the derivative is not finite."""
    return gradient * derivative if gradient.any() else gradient


def _apply_operator(
    operator: ast.operator, a: Any, da: Array, b: Any, db: Array
) -> tuple[Any, Array]:
    match operator:
        case ast.Add():
            return a + b, da + db
        case ast.Sub():
            return a - b, da - db
        case ast.Mult():
            return a * b, da * b + a * db
        case ast.Div():
            return a / b, (da - a / b * db) / b
        case ast.Pow():
            return a**b, _scale_gradient(da, b * a ** (b - 1)) + _scale_gradient(
                db, a**b * np.log(a)
            )
    raise SyntaxError(type(operator).__name__)
