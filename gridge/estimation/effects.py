"""The absorbed effects of a fit, and their sum in new rows."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gridge.data.groups import list_group_columns, read_named_groups
from gridge.data.table import Table
from gridge.design.base import Design
from gridge.design.rows import get_design_rows
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.demeaning import Absorption, sum_level_values
from gridge.numerics.effect_structure import (
    NULL_TOLERANCE,
    EffectStructure,
    SetLink,
    normalize_effects,
)
from gridge.shrinkage.fit import ShrinkageFit


@dataclass(frozen=True)
class FittedEffects:
    """One set of absorbed effects, in the solver's normalisation."""

    name: Hashable
    levels: pd.Index
    values: Array
    component_ids: Array
    is_ordered: bool = False  # the levels come in an order that the user chose
    shared_structure: EffectStructure | None = None  # of all sets; format 1 has none
    has_separated_rows: bool = False  # they were dropped, perhaps with whole levels


def estimate_effects(
    design: Design, params: Array, absorption: Absorption | None = None
) -> tuple[FittedEffects, ...]:
    """The effects in y - X ``params``, by default under the design's own weights."""
    if not design.absorbed_level_counts:
        return ()
    rows = get_design_rows(design.rows)
    absorption = absorption or rows.absorption
    structure = absorption.structure
    return tuple(
        FittedEffects(
            name,
            labels.levels,
            values,
            component_ids,
            labels.ordered,
            structure,
            bool(design.dropped.separated),
        )
        for (name, labels), values, component_ids in zip(
            rows.absorbed.items(),
            absorption.combine_effects(params),
            structure.component_ids,
            strict=True,
        )
    )


def compute_within_rsquared(fit: ShrinkageFit) -> float:
    likelihood = fit.likelihood
    within_ss = likelihood.residual_ss + float(likelihood.coordinates @ likelihood.coordinates)
    # Effects that explain the whole response leave a ratio of rounding errors.
    if not likelihood.absorbed_rank or within_ss <= likelihood.rounding_errors[-1] ** 2:
        return np.nan
    return 1 - fit.residual_ss / within_ss


def label_effects(effect_sets: tuple[FittedEffects, ...]) -> dict[Hashable, pd.Series]:
    """Each set by its sorted levels. Later sets are 0 at their first level in each component."""
    if not effect_sets:
        return {}
    first, orders = effect_sets[0], list(map(_order_levels, effect_sets))
    links = [
        SetLink(0, index, first.component_ids.max() + 1, first.component_ids, other.component_ids)
        for index, other in enumerate(effect_sets[1:], 1)
    ]
    normalized = normalize_effects(
        [effects.values for effects in effect_sets],
        first.shared_structure.links if first.shared_structure else links,
        orders,
    )
    labeled = {}
    for effects, values, order in zip(effect_sets, normalized, orders, strict=True):
        levels = effects.levels[order]
        index = levels if levels.nlevels > 1 else levels.infer_objects().rename(effects.name)
        labeled[effects.name] = pd.Series(values[order], index, name=effects.name)
    return labeled


def _order_levels(effects: FittedEffects) -> Array:
    levels = effects.levels
    if effects.is_ordered:
        return np.arange(len(levels))
    # Unlike argsort, factorize also sorts text beside numbers.
    columns = [levels.get_level_values(position) for position in range(levels.nlevels)]
    return np.lexsort([pd.factorize(column, sort=True)[0] for column in reversed(columns)])


def read_effect_codes(
    effect_sets: tuple[FittedEffects, ...], table: Table, complete: Array
) -> tuple[Array, list[Array]]:
    """Flag the complete rows that have all their groups, and find those rows' levels."""
    groupings = []
    for effects in effect_sets:
        for column in list_group_columns(effects.name, table.names):
            if column not in table.names:
                raise GRidgeError(
                    f"The new data have no column {column!r}. To predict with absorbed "
                    "effects, pass a frame that holds each row's group under that name."
                )
        groupings.append(read_named_groups(table, effects.name))
        labels = groupings[-1]
        complete = complete & (labels.codes >= 0)
        if effects.has_separated_rows:
            # A separated level has no finite effect, so its rows are predicted as NaN.
            is_fitted = labels.find_level_codes(effects.levels) >= 0
            complete[complete] = is_fitted[labels.codes[complete]]
    return complete, [
        labels.take(complete).recode(effects.levels, f"Absorbed column {effects.name!r}")
        for labels, effects in zip(groupings, effect_sets, strict=True)
    ]


def flag_identified_sums(effect_sets: tuple[FittedEffects, ...], codes: list[Array]) -> Array:
    """Whether the fitted rows determine the sum of each row's effects. It needs one set."""
    ids = [
        effects.component_ids[levels] for effects, levels in zip(effect_sets, codes, strict=True)
    ]
    is_identified = np.all(np.equal(ids, ids[0]), axis=0)
    structure = effect_sets[0].shared_structure
    if structure and structure.null_vectors:
        sums = sum_level_values(structure.null_vectors, codes)
        is_identified &= np.abs(sums).max(axis=1) <= NULL_TOLERANCE
    return is_identified


def sum_effects(effect_sets: tuple[FittedEffects, ...], table: Table, complete: Array) -> Array:
    """The sum of the effects in each new row; NaN where a group is missing."""
    complete, codes = read_effect_codes(effect_sets, table, complete)
    if effect_sets:
        for row in np.flatnonzero(complete)[~flag_identified_sums(effect_sets, codes)][:1]:
            raise GRidgeError(
                f"Row {table.format_row_label(row)} combines absorbed levels that no fitted rows "
                "connect, so the sum of their effects is not identified. Drop that row."
            )
    total = np.full(len(table), np.nan)
    total[complete] = sum_level_values([effects.values for effects in effect_sets], codes)
    return total
