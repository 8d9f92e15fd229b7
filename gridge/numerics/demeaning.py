"""Absorb fixed effects without building their dummies, in memory or part by part.

One pass sums [X y] by level and the weights by pair of levels. That gives the effects in each
column, which later passes subtract from each block of rows as it is read.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gridge.numerics.arrays import Array
from gridge.numerics.blocks import LazyMatrix, Matrix
from gridge.numerics.decomposition import DATA_PRECISION, AbsorbedVariation
from gridge.numerics.effect_structure import EffectStructure, analyze_structure
from gridge.numerics.effect_system import EffectSystem, iterate_column_batches
from gridge.numerics.level_sums import merge_summaries, summarize_part
from gridge.numerics.sample import RowSource, Sample


@dataclass(frozen=True)
class ColumnEffects(ABC):
    """The weighted least-squares fit of the absorbed effects to each column of [X y]."""

    effects: list[Array]  # for each set, levels x (k + 1), stored by column

    @abstractmethod
    def compute_variances(self, codes: Sequence[Array]) -> Array:
        """Of each row's sum of effects, if a row of weight 1 has variance 1."""

    def demean_matrix(self, exog: Matrix, codes: Sequence[Array]) -> LazyMatrix:
        """Rows of X, fitted or new, less the effects of their levels."""

        def fill(block: Array, rows: slice) -> None:
            block[:] = exog[rows]
            for levels, effects in zip(codes, self.effects, strict=True):
                block -= effects.T[:-1].take(levels[rows], axis=1).T

        return LazyMatrix(exog.shape, fill)

    def sum_response_effects(self, codes: Sequence[Array]) -> Array:
        return sum_level_values([effects[:, -1] for effects in self.effects], codes)


@dataclass(frozen=True)
class GroupMeans(ColumnEffects):
    """What predictions need of one set, or of two balanced sets. It reveals no single row."""

    variances: list[Array]  # for each set, each level's term in the variance

    def compute_variances(self, codes: Sequence[Array]) -> Array:
        return sum_level_values(self.variances, codes)


@dataclass(frozen=True)
class Absorption(ColumnEffects):
    system: EffectSystem
    structure: EffectStructure
    means: Array  # k + 1
    norms: Array  # k + 1: of the weighted, centred columns
    has_singletons: bool

    def compute_variances(self, codes: Sequence[Array]) -> Array:
        return self.system.compute_variances(codes)

    def extract_group_means(self) -> GroupMeans | None:
        """None where a mean is one row's value, or the variances need the pairs of levels."""
        if self.has_singletons or not self.system.is_orthogonal:
            return None
        first, *others = self.system.totals
        variances = [1 / first, *(1 / totals - 1 / first.sum() for totals in others)]
        return GroupMeans(self.effects, variances)

    def describe_variation(self, precisions: Array | None = None) -> AbsorbedVariation:
        """``precisions`` are the relative rounding errors of [X y], if not float64's."""
        sizes = self.norms + np.abs(self.means) * np.sqrt(self.system.totals[0].sum())
        relative = DATA_PRECISION if precisions is None else np.maximum(precisions, DATA_PRECISION)
        errors = self.system.precision * self.norms + relative * sizes
        return AbsorbedVariation(self.structure.rank, self.norms, errors)

    def combine_effects(self, params: Array) -> list[Array]:
        """For each set, the effects in y - X ``params``."""
        return [effects @ np.append(-params, 1.0) for effects in self.effects]

    def demean_sample(self, sample: Sample) -> Sample:
        codes = sample.absorbed_codes
        return replace(
            sample,
            exog=self.demean_matrix(sample.exog, codes),
            endog=sample.endog - self.sum_response_effects(codes),
            absorbed_leverage=partial(self._compute_leverage, sample),
        )

    def _compute_leverage(self, sample: Sample) -> Array:
        variances = self.system.compute_variances(sample.absorbed_codes)
        return variances if sample.weights is None else variances * sample.weights


def sum_level_values(values: Sequence[Array], codes: Sequence[Array]) -> Any:
    """For each row, the sum over the sets of its level's value."""
    return sum(by_level[levels] for by_level, levels in zip(values, codes, strict=True))


@dataclass(frozen=True)
class DemeanedRows:
    """A row source with the effects taken out. The samples of ``source`` have their codes."""

    source: RowSource
    absorption: Absorption

    def map[T](self, work: Callable[..., T], groups: Any = None) -> Iterator[T]:
        return self.source.map(partial(_demean_part, self.absorption, work), groups)


def _demean_part[T](
    absorption: Absorption, work: Callable[..., T], sample: Sample, *labels: Any
) -> T:
    return work(absorption.demean_sample(sample), *labels)


def compute_absorption(
    rows: RowSource, level_counts: Sequence[int], structure: EffectStructure | None = None
) -> Absorption:
    """One pass over samples that have their ``absorbed_codes``, in which every level occurs.

    ``structure`` is that of the same rows under other weights, if it is known.
    """
    total, system = merge_summaries(rows.map(partial(summarize_part, level_counts)), level_counts)
    weight = system.totals[0].sum()
    offsets = total.sums[0][1:].sum(axis=1) / weight
    with np.errstate(over="ignore", invalid="ignore"):
        norms = np.sqrt(np.maximum(total.squares - weight * offsets**2, 0))
    # The effects overwrite the sums, so that a wide design holds one array of that size.
    effects = [sums[1:].T for sums in total.sums]
    for batch in iterate_column_batches(max(level_counts), len(norms)):
        solved = system.solve([sums[:, batch] for sums in effects], np.sqrt(total.squares[batch]))
        for destination, solution in zip(effects, solved, strict=True):
            destination[:, batch] = solution
    effects[0] += total.shift
    structure = structure or analyze_structure(system)
    has_singletons = any(counts.min() == 1 for counts in total.row_counts)
    return Absorption(effects, system, structure, total.shift + offsets, norms, has_singletons)
