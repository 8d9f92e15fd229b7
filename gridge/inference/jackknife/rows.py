"""The jackknife that leaves out single rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations_with_replacement
from operator import add
from typing import Any

import numpy as np

from gridge.inference.jackknife.leakage import LeakageSums
from gridge.inference.jackknife.scan import AbsorbedLevels, InstrumentBlock, InstrumentScanner
from gridge.inference.jackknife.units import (
    JackknifeEquations,
    JackknifeUnits,
    KClassEquations,
    ScoreSums,
)
from gridge.numerics.arrays import Array
from gridge.numerics.projection import (
    ProjectedBlock,
    compute_absorbed_leverage,
    compute_residual_fractions,
)
from gridge.numerics.sample import Sample, get_weights

# The power of 1/M_ii that multiplies a squared residual.
LEVERAGE_POWERS = {"robust": 1, "HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


class RowUnits(JackknifeUnits):
    def __init__(self, scanner: InstrumentScanner, k_class: KClassEquations, cov_type: str) -> None:
        self._scanner, self._cov_type = scanner, cov_type
        self.count, self.df = scanner.likelihood.nobs, scanner.likelihood.df_resid
        self.description = (
            "classical" if cov_type == "nonrobust" else "robust to heteroskedasticity"
        )
        moments: Any = 0.0
        meat: Any = 0.0
        for part_moments, part_meat in scanner.scan(
            partial(_sum_moments, k_class, scanner.effects)
        ):
            moments, meat = moments + part_moments, meat + part_meat
        self.moments, self.k_class_meat = moments, meat

    def sum_scores(self, equations: JackknifeEquations, reference: Array) -> ScoreSums:
        likelihood, power = self._scanner.likelihood, LEVERAGE_POWERS.get(self._cov_type)
        multiplier = {
            "nonrobust": equations.error @ equations.error / likelihood.df_resid,
            "HC0": 1.0,
            "HC1": likelihood.nobs / likelihood.df_resid,
        }.get(self._cov_type, 1 + len(likelihood.eigenvalues) / likelihood.df_resid)
        options = power, multiplier, self._scanner.effects, likelihood.free_rank
        parts = self._scanner.scan(partial(_sum_scores, equations, reference, *options))
        sums, leakage = next(parts)
        for part_sums, part_leakage in parts:
            sums += part_sums
            leakage.add_part(part_leakage)
        return replace(sums, reference_leakage=leakage.compute_leakage(len(equations.error)))


def _compute_absorbed_leverage(sample: Sample, effects: AbsorbedLevels) -> Array | None:
    if effects.has_exact_leverage:
        return compute_absorbed_leverage(sample)
    # This is exact for a balanced panel, and its relative error is that of the smaller sets' share.
    weights = get_weights(sample)
    pairs = zip(effects.totals, sample.absorbed_codes, strict=True)
    return 1 - np.prod([1 - weights / totals[levels] for totals, levels in pairs], axis=0)


def _iterate_inflations(
    effects: AbsorbedLevels, sample: Sample, blocks: Iterator[InstrumentBlock]
) -> Iterator[tuple[InstrumentBlock, Array]]:
    """Each block with its 1/M_ii; 0 for rows that the controls fit by construction."""
    absorbed = _compute_absorbed_leverage(sample, effects)
    for block in blocks:
        projected = ProjectedBlock(block.rows, block.controls, block.variables[:, 0])
        fractions = compute_residual_fractions(projected, absorbed)
        yield block, 1 / np.where(fractions > 0, fractions, np.inf)


def _sum_moments(
    k_class: KClassEquations,
    effects: AbsorbedLevels,
    sample: Sample,
    blocks: Iterator[InstrumentBlock],
) -> tuple[Array, Array]:
    rank, count = len(k_class.fitted), len(k_class.errors)
    moments = np.zeros((count, count, rank, rank))
    meat: Any = 0.0
    pairs = list(combinations_with_replacement(range(count), 2))
    for block, inflation in _iterate_inflations(effects, sample, blocks):
        values = block.variables * np.sqrt(inflation)[:, None]
        # Cross moments come from those of sums, since a symmetric product takes half the time.
        for first, second in pairs:
            scores = block.instruments.T * (values[:, first] + values[:, second])
            moments[first, second] += scores @ scores.T
        scores = k_class.compute_scores(block)
        meat += scores.T @ scores
    moments[range(count), range(count)] /= 4
    for first, second in pairs:
        if first != second:
            difference = moments[first, second] - moments[first, first] - moments[second, second]
            moments[first, second] = moments[second, first] = difference / 2
    return moments, meat


def _sum_scores(
    equations: JackknifeEquations,
    reference: Array,
    power: int | None,
    multiplier: float,
    effects: AbsorbedLevels,
    control_count: int,
    sample: Sample,
    blocks: Iterator[InstrumentBlock],
) -> tuple[ScoreSums, LeakageSums]:
    """With ``power`` None, every squared residual is replaced by ``multiplier``."""
    leakage = LeakageSums.create_empty(effects.totals, control_count, len(equations.error))

    def sum_block(block: InstrumentBlock, inflation: Array) -> ScoreSums:
        basis, values = block.instruments, block.variables
        own_weights, reference_own_weights = (
            np.einsum("ji,ji->i", smoother @ basis.T, basis.T) * inflation
            for smoother in (equations.smoother, reference)
        )
        left_out = basis @ equations.fitted - own_weights[:, None] * (values @ equations.regressors)
        scores = np.hstack([block.controls, left_out]) * np.sqrt(multiplier)
        if power is not None:
            scores *= (values @ equations.error * inflation ** (power / 2))[:, None]
        squares = values[:, :, None] * values[:, None, :]
        leakage.add_block(sample, block, reference_own_weights, squares * inflation[:, None, None])
        return ScoreSums.from_units(
            scores,
            squares * own_weights[:, None, None],
            squares * reference_own_weights[:, None, None],
        )

    pairs = _iterate_inflations(effects, sample, blocks)
    return reduce(add, (sum_block(*pair) for pair in pairs)), leakage
