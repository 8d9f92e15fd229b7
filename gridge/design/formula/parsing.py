"""From the text of a formula to its terms."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any

import patsy
from patsy.parse_formula import parse_formula as parse_formula_tree

from gridge.data.syntax import split_top_level
from gridge.data.table import Table
from gridge.design.formula.binding import bind_names
from gridge.design.formula.expression import Expression
from gridge.design.formula.syntax_checks import check_operators
from gridge.exceptions import GRidgeError


def split_absorbed(formula: str) -> tuple[str, list[str]]:
    """The formula before its bar, and the groupings after it: ``y ~ x | firm + region:year``."""
    if not isinstance(formula, str):
        raise GRidgeError(f"formula must be text such as 'y ~ x', not {type(formula).__name__}.")
    regression, *sections = split_top_level(formula, "|")
    if not sections:
        return formula, []
    groupings = split_top_level(sections[0], "+")
    if len(sections) > 1 or not all(groupings) or len(split_top_level(sections[0], "~")) > 1:
        raise GRidgeError(
            f"The formula {formula!r} may have one bar, followed by the effects to absorb, as in "
            "'y ~ x | firm + region:year'. Instruments go in brackets, 'y ~ x + [d ~ z]', with "
            "gridge_iv, and clusters in fit(cov_type='cluster', cov_kwds={'groups': ...})."
        )
    # In fixest and lfe, 0 stands for no effects.
    return regression, [grouping for grouping in groupings if grouping not in ("0", "1")]


def parse_terms(formula: str) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """The code of each term's factors, on the left and on the right."""
    left, right = _parse_regression(split_absorbed(formula)[0])
    return list(left), list(right)


# Bootstraps and simulations parse the same text thousands of times.
@lru_cache(maxsize=128)
def _parse_regression(regression: str) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    if len(split_top_level(regression, "#")) > 1:
        raise GRidgeError("A formula has no # operator. Write a#b as a:b, and a##b as a*b.")
    try:
        tree = parse_formula_tree(regression)
        check_operators(tree)
        description = patsy.ModelDesc.from_formula(tree)
    except RecursionError:
        raise GRidgeError(
            "The formula has more terms than patsy can parse. Use the array interface, "
            "GRidge(y, X), which takes any number of columns."
        ) from None
    except patsy.PatsyError as error:
        hint = "\nWrite a power with **, not ^." * ("^" in regression)
        raise GRidgeError(f"The formula cannot be read: {error}{hint}") from error
    left, right = (
        [tuple(formula_factor.code for formula_factor in term.factors) for term in side]
        for side in (description.lhs_termlist, description.rhs_termlist)
    )
    return left, right


def parse_formula(
    formula: str, names: list[Hashable], scope: Mapping[str, Any], table: Table | None
) -> tuple[tuple[Expression, ...], list[tuple[str, ...]]]:
    """The bound factors, the response first, and the factors of each term on the right."""
    left, right = parse_terms(formula)
    if len(left) != 1 or len(left[0]) != 1 or not right:
        raise GRidgeError(
            f"The formula {formula!r} needs one response and some terms, as in 'y ~ x'."
        )
    if any(code.startswith("[") and "~" in code for term in right for code in term):
        raise GRidgeError(f"The formula {formula!r} has instruments. Use gridge_iv or GRidgeIV.")
    if left[0] in right:
        raise GRidgeError(
            f"The response {left[0][0]!r} is also a regressor. Remove it from the right."
        )
    codes = dict.fromkeys(code for term in left + right for code in term)
    return tuple(bind_names(code, names, scope, table) for code in codes), right
