"""The kind of a formula factor, numeric or categorical, merged over the parts of the data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.level_order import merge_level_orders
from gridge.data.text import check_text_is_categorical
from gridge.design.formula.evaluation import Categories, Value
from gridge.design.limits import MAX_LEVELS, check_level_count
from gridge.exceptions import GRidgeError

# Enough to quote the text of a dropped row, such as the units under the header.
MAX_DROPPED_LEVELS = 100


@dataclass(frozen=True)
class Levels:
    """What the parts seen so far say of a categorical factor."""

    used: pd.Index
    orders: tuple[pd.Index, ...]  # the user's in each part, with unused levels
    declared: bool
    contrast: Any
    # For text: each level's number of rows. Some levels whose rows were all dropped have 0.
    row_counts: pd.Series | None = None

    def __len__(self) -> int:
        return len(self.used)

    @cached_property
    def order(self) -> pd.Index:
        if self.orders:
            return merge_level_orders(self.orders)
        try:
            return self.used if self.used.is_monotonic_increasing else self.used.sort_values()
        except TypeError:
            return pd.Index(sorted(self.used, key=lambda level: (type(level).__name__, level)))

    def get_ordered_levels(self) -> pd.Index:
        return (
            self.order if len(self.order) == len(self) else self.order[self.order.isin(self.used)]
        )


Kind = int | Levels  # a numeric factor is known by its number of columns


def infer_kind(name: str, value: Value) -> Kind:
    if not isinstance(value, Categories):
        return value.shape[1]
    labels = value.labels
    counts = np.bincount(labels.codes, minlength=len(labels.levels))
    used, row_counts = labels.levels if counts.all() else labels.levels[counts > 0], None
    if not value.declared:
        is_listed = (counts > 0) | (np.cumsum(counts == 0) <= MAX_DROPPED_LEVELS)
        row_counts = pd.Series(counts[is_listed], labels.levels[is_listed])
    orders = (labels.levels,) * labels.ordered
    return _check_levels(name, Levels(used, orders, value.declared, value.contrast, row_counts))


def merge_kinds(name: str, first: Kind, second: Kind) -> Kind:
    if isinstance(first, Levels) and isinstance(second, Levels):
        has_orders = bool(first.orders and second.orders)
        texts = {pd.api.types.is_string_dtype(kind.used.dtype) for kind in (first, second)}
        # Stata's chunks may hold only labelled values, or only unlabelled ones.
        if len(texts) == 1 or has_orders:
            added = (new for new in second.orders if not any(map(new.equals, first.orders)))
            row_counts = None
            if first.row_counts is not None:
                stacked = pd.concat([first.row_counts, second.row_counts])
                row_counts = stacked.groupby(level=0, sort=False).sum()
            merged = replace(
                first,
                used=first.used.append(second.used).unique(),
                orders=(*first.orders, *added) if has_orders else (),
                row_counts=row_counts,
            )
            return _check_levels(name, merged)
    elif first == second:
        return first
    for kind in (first, second):
        check_text(name, kind)
    raise GRidgeError(
        f"Term {name!r} is numeric in one part of the data and text in another. "
        "Give the reader its dtype=, or na_values= for non-numeric text."
    )


def _check_levels(name: str, levels: Levels) -> Levels:
    if len(levels) > MAX_LEVELS:
        check_text(name, levels)
        check_level_count(name, len(levels))
    return levels


def check_text(name: str, kind: Kind) -> None:
    if isinstance(kind, Levels) and not kind.declared:
        check_text_is_categorical(kind.used, f"Column {name!r}", f"C({name})", kind.row_counts)
