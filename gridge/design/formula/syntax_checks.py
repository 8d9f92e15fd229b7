"""Refuse formula operators that would silently drop what the user meant as arithmetic."""

from math import comb
from typing import Any

from gridge.design.limits import MAX_TERMS
from gridge.exceptions import GRidgeError


def check_operators(tree: Any) -> None:
    """``tree`` is patsy's parse tree, before products are expanded."""
    *responses, right = tree.args
    for response in responses:
        if response.type != "PYTHON_EXPR" and response.type not in ("+", "ONE", "ZERO", "NUMBER"):
            _raise_arithmetic(response, "is no single response")
    codes = [leaf.token.extra for leaf in _list_leaves(right)]
    term_count = _count_terms(right, codes)
    if term_count > MAX_TERMS:
        raise GRidgeError(
            f"The formula expands to {term_count:,} terms, so to at least {term_count + 1:,} "
            f"columns with the intercept; the limit is {MAX_TERMS:,} terms. Limit the order of "
            "the interactions, as in (a + b + c)**2."
        )


def _list_leaves(node: Any) -> list[Any]:
    leaves, pending = [], [node]
    while pending:
        pending += (node := pending.pop()).args
        leaves += [node] * (node.type == "PYTHON_EXPR")
    return leaves


def _count_terms(node: Any, codes: list[str]) -> int:
    """An upper bound, without the intercept. It is exact if no variable repeats."""
    if len(node.args) < 2:
        return _count_terms(node.args[0], codes) if node.args else int(node.type == "PYTHON_EXPR")
    left, right = node.args
    first, second = _count_terms(left, codes), _count_terms(right, codes)
    match node.type:
        case "**":
            power = right.token.extra if right.token else ""
            if first == 1 and power != "1":
                _raise_arithmetic(node, "crosses a term with itself, which gives no power")
            degree = min(int(power), first) if power.isdigit() else 1
            return sum(comb(first, order) for order in range(1, degree + 1))
        case "*" | ":":
            if left.type == right.type == "PYTHON_EXPR" and left.token.extra == right.token.extra:
                _raise_arithmetic(node, "crosses a term with itself, which gives no power")
            return first * second + (first + second) * (node.type == "*")
        case "-":
            if right.type == "PYTHON_EXPR" and codes.count(right.token.extra) == 1:
                raise GRidgeError(
                    f"The formula removes {right.token.extra!r}, which is not among its terms. "
                    f"For a difference, write I(x - {right.token.extra})."
                )
            return first
    return first + second


def _raise_arithmetic(node: Any, problem: str) -> None:
    text = node.origin.relevant_code()
    # patsy's span leaves out the parentheses at its ends.
    depth, lowest = 0, 0
    for character in text:
        depth += (character == "(") - (character == ")")
        lowest = min(lowest, depth)
    text = "(" * -lowest + text + ")" * (depth - lowest)
    raise GRidgeError(
        f"In a formula, {text} {problem}. For arithmetic, write I({text.replace(':', '*')})."
    )
