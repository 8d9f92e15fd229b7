"""Average the effects over the rows or evaluate them at a point, and linearise them."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gridge.data.groups import list_group_columns
from gridge.design.formula.encoder import FormulaEncoder
from gridge.design.rows import get_design_rows
from gridge.estimation.estimate import Estimate
from gridge.exceptions import GRidgeError
from gridge.margins.atexog import apply_atexog
from gridge.margins.effects import EffectCalculator, EffectSums, Response
from gridge.margins.points import build_point
from gridge.margins.rows import Block, BlockSource, Terms
from gridge.margins.scenarios import Scenario
from gridge.margins.variables import Variable, list_variables
from gridge.numerics.arrays import Array
from gridge.numerics.demeaning import Absorption
from gridge.validation import check_choice, check_flag

METHOD_LABELS = {
    "dydx": "dy/dx",
    "eyex": "d(lny)/d(lnx)",
    "dyex": "dy/d(lnx)",
    "eydx": "d(lny)/dx",
}


@dataclass(frozen=True)
class MarginOptions:
    """The arguments of ``get_margeff``."""

    at: str
    method: str
    atexog: Any
    dummy: bool
    count: bool

    def __post_init__(self) -> None:
        for name in ("at", "method"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, value.lower())
        if isinstance(self.at, dict):
            raise GRidgeError("at cannot be a dict. Pass the values as atexog=.")
        check_choice("at", self.at, ("overall", "mean", "median", "zero", "all"))
        check_choice("method", self.method, METHOD_LABELS)
        check_flag("dummy", self.dummy)
        check_flag("count", self.count)

    @property
    def is_logged(self) -> bool:
        return self.method.startswith("ey")


@dataclass(frozen=True)
class LinearizedEffects:
    variables: list[Variable]
    fixed: dict[Hashable, Any]  # by atexog
    effects: Array  # m, or n x m if at="all"
    gradients: Array  # m x k
    # m x m, over sigma^2: the covariance that the absorbed effects' own errors add.
    absorbed_covariance: Array | None
    least_mean: float


def _sum_block(
    calculator: EffectCalculator, terms: Terms, block: Block
) -> tuple[EffectSums, tuple[Array, ...]]:
    sums = calculator.sum_effects(Scenario.from_block(terms, block))
    return sums, block.absorbed_codes if calculator.keeps_offset_gradients else ()


def linearize_effects(
    estimate: Estimate,
    options: MarginOptions,
    link: Any,
    has_offsets: bool,
    absorption: Absorption | None,
) -> LinearizedEffects:
    design, response, at = estimate.design, Response(link, options.is_logged), options.at
    encoder, rows, terms = design.encoder, design.rows, Terms.from_encoder(design.encoder)
    absorbed_effects = () if response.is_linear else tuple(e.values for e in estimate.effects)
    source = BlockSource(
        terms, rows, isinstance(encoder, FormulaEncoder), has_offsets, absorbed_effects
    )
    # The absorbed part of such a variable's effect is not in the coefficients.
    absorbed = {
        column
        for name in design.absorbed_level_counts
        for column in list_group_columns(name, encoder.columns)
    }
    variables = list_variables(source, absorbed, options.dummy, options.count)
    reported = [variable for variable in variables if variable.has_effect]
    effect_count = sum(len(variable.list_effect_labels()) for variable in reported)
    if not effect_count:
        raise GRidgeError("The model has no regressor that varies, so it has no marginal effects.")
    source, fixed = apply_atexog(source, encoder, variables, options.atexog)

    calculator = EffectCalculator(
        reported,
        estimate.fit.params,
        response,
        per_log_unit=options.method.endswith("ex"),
        keeps_row_effects=at == "all",
        keeps_offset_gradients=bool(absorbed_effects) and at != "all",
    )
    # For each absorbed set, levels x m: the gradients with respect to its effects.
    level_gradients = [np.zeros((len(values), effect_count)) for values in absorbed_effects]
    if at in ("overall", "all"):
        blocks = source.map(partial(_sum_block, calculator, terms))
        total, row_effects = _add_blocks(blocks, level_gradients)
    else:
        total = calculator.sum_effects(build_point(source, variables, at, fixed))
        # A point's offset is the weighted mean of the rows'.
        for codes, row_weights in source.map(_get_codes) if absorbed_effects else ():
            for gradients, levels in zip(level_gradients, codes, strict=True):
                np.add.at(gradients, levels, row_weights[:, None])
        for gradients in level_gradients:
            gradients *= total.offset_gradients / gradients.sum(axis=0)

    gradients, covariance = total.gradients / total.weight, None
    if calculator.keeps_offset_gradients:
        correction, covariance = _propagate_absorbed(
            absorption or get_design_rows(rows).absorption,
            [g / total.weight for g in level_gradients],
        )
        gradients -= correction
    effects = np.vstack(row_effects) if at == "all" else total.effects / total.weight
    return LinearizedEffects(reported, fixed, effects, gradients, covariance, total.least_mean)


def _get_codes(block: Block) -> tuple[tuple[Array, ...], Array]:
    return block.absorbed_codes, block.weights


def _add_blocks(
    blocks: Iterator[tuple[EffectSums, tuple[Array, ...]]], level_gradients: list[Array]
) -> tuple[EffectSums, list[Any]]:
    """The sum and each block's effects by row. It adds to ``level_gradients`` in place."""
    total, row_effects = None, []
    for sums, codes in blocks:
        row_effects.append(sums.row_effects)
        for gradients, levels in zip(level_gradients, codes, strict=False):
            for destination, column in zip(gradients.T, sums.offset_gradients.T, strict=True):
                np.add.at(destination, levels, column)
        total = sums if total is None else total + sums
    assert total is not None
    return total, row_effects


def _propagate_absorbed(
    absorption: Absorption, level_gradients: list[Array]
) -> tuple[Array, Array]:
    """The absorbed effects are (D'WD)^- D'W (y - X beta), for their dummies D.

    With the gradients g, they take g' (D'WD)^- D'W X from the coefficients' gradients, and add the
    variance sigma^2 g' (D'WD)^- g, which is uncorrelated with the coefficients.
    """
    norms = np.sqrt((1 / absorption.system.totals[0]) @ level_gradients[0] ** 2)
    solutions = absorption.system.solve(level_gradients, norms)
    stacked = np.vstack(level_gradients).T
    return stacked @ np.vstack(absorption.effects)[:, :-1], stacked @ np.vstack(solutions)
