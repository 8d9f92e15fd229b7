"""The bracket of an instrumental-variables formula: ``y ~ x + [d ~ z1 + z2]``."""

from dataclasses import dataclass

from gridge.data.syntax import split_top_level
from gridge.design.formula.coding import Coding
from gridge.design.formula.parsing import parse_terms, split_absorbed
from gridge.exceptions import GRidgeError, format_names


@dataclass(frozen=True)
class InstrumentedFormula:
    combined: str  # with the bracket's terms as ordinary regressors
    endogenous_terms: frozenset[str]
    instrument_terms: frozenset[str]


def parse_instrumented_formula(formula: str) -> InstrumentedFormula:
    regression, groupings = split_absorbed(formula)
    response, *right = split_top_level(regression, "~")
    operands = split_top_level(right[0], "+") if len(right) == 1 else []
    brackets = [operand for operand in operands if operand.startswith("[")]
    # What follows the closing bracket, such as "- 1", belongs to the controls.
    inside, _, remainder = brackets[0][1:].rpartition("]") if len(brackets) == 1 else ("", "", "")
    sides = split_top_level(inside, "~")
    if len(sides) != 2 or not all(sides) or remainder.strip()[:1] not in ("", "-"):
        raise GRidgeError(
            f"The formula {formula!r} needs exactly one bracket, added as a term, with the "
            "endogenous regressors and their instruments: 'y ~ x + [d1 + d2 ~ z1 + z2 + z3]'."
        )
    controls = " + ".join(
        "1" + remainder if operand is brackets[0] and remainder else operand
        for operand in operands
        if remainder or operand is not brackets[0]
    )
    control_terms, endogenous, instruments = map(_index_terms, (controls or "1", *sides))
    for first, second, roles in (
        (endogenous, control_terms, "an endogenous regressor and an exogenous one"),
        (instruments, control_terms | endogenous, "an instrument and a regressor"),
    ):
        if shared := [name for key, name in first.items() if key and key in second]:
            raise GRidgeError(
                f"The formula lists {format_names(shared)} as both {roles}. List each term once: "
                "exogenous regressors are their own instruments."
            )
    intercept = "" if frozenset() in control_terms else " - 1"
    combined = f"{response} ~ {controls or '1'} + ({sides[0]}) + ({sides[1]}){intercept}"
    return InstrumentedFormula(
        f"{combined} | {' + '.join(groupings)}" if groupings else combined,
        frozenset(filter(None, endogenous.values())),
        frozenset(filter(None, instruments.values())),
    )


def check_regressor_coding(coding: Coding, instrument_terms: frozenset[str]) -> None:
    """Raise if patsy left columns out of a regressor because an instrument spans them.

    In ``y ~ x:g + [d ~ x + z]``, one slope of ``x:g`` would become an excluded instrument.
    """
    regressors = [item for item in coding.products if item.term not in instrument_terms]
    for instrument in (item for item in coding.products if item.term in instrument_terms):
        # A formula factor with one column per level also spans the product without it.
        full_rank = {name for name, c in instrument.contrasts.items() if len(c) == c.shape[1]}
        margin = [name for name in instrument.factors if name not in full_rank]
        for regressor in regressors:
            remainder = set(regressor.factors).difference(margin)
            if set(margin) < set(regressor.factors) and remainder <= {*coding.levels}:
                raise GRidgeError(
                    f"The instrument {instrument.term!r} and the regressor {regressor.term!r} both "
                    f"span the term {':'.join(margin) or '1'!r}, so it is not excluded. List that "
                    "term among the regressors, and not among the instruments."
                )


def _index_terms(text: str) -> dict[frozenset[str], str]:
    """Each term's name, by the set of its formula factors. The intercept's set is empty."""
    return {frozenset(term): ":".join(term) for term in parse_terms(f"~ {text}")[1]}
