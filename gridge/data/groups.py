"""Grouping columns: absorbed effects and clusters."""

import re
from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.columns import Labels
from gridge.data.containers import as_series, compute_if_lazy, is_frame
from gridge.data.syntax import split_top_level
from gridge.data.table import Table, list_column_names
from gridge.data.weights import read_weights as read_weights
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array

MAX_GROUPINGS = 10

_CATEGORICAL_CALL = re.compile(r"C\((.*)\)")
_QUOTED_NAME = re.compile(r"""Q\((['"])(.*)\1\)|(`)(.*)`""")


def list_group_columns(grouping: Hashable, names: Collection[Hashable]) -> list[Hashable]:
    """The columns that a grouping such as ``firm`` or ``region:year`` reads, among ``names``."""
    return [column for column, _ in _parse_grouping(grouping, names)]


def _parse_grouping(grouping: Hashable, names: Collection[Hashable]) -> list[tuple[Hashable, bool]]:
    """Each interacted column, and whether it is inside ``C()``."""
    if grouping in names or not isinstance(grouping, str):
        return [(grouping, False)]
    columns: list[tuple[Hashable, bool]] = []
    # patsy's, fixest's and Stata's operators for an interaction.
    for operand in split_top_level(grouping, ":^#"):
        call = None if operand in names else _CATEGORICAL_CALL.fullmatch(operand)
        column = call[1].strip() if call else operand
        if column not in names and (quoted := _QUOTED_NAME.fullmatch(column)):
            column = quoted[2] or quoted[4]
        elif column not in names and re.search(r"[-+*/(\[]", column):
            raise GRidgeError(
                f"The grouping {grouping!r} is neither a column nor an interaction of columns, "
                "such as 'region:year'. Store a computed grouping as a column, list several "
                "groupings separately, and write varying slopes as regressors: C(firm):x."
            )
        columns.append((column, bool(call)))
    return columns


def read_groups(table: Table, values: Any, label: str, kept: Array | slice | None = None) -> Labels:
    """A grouping of all rows or of the ``kept`` ones: a column, its name, or ``"a:b"``."""
    if isinstance(values, str):
        return read_named_groups(table, values, kept)
    return Labels.from_column(table.align_column(values, label, kept))


def read_named_groups(table: Table, name: Hashable, kept: Array | slice | None = None) -> Labels:
    """The levels of an interaction are a MultiIndex."""
    columns, groupings = _parse_grouping(name, table.names), []
    for column, is_declared in columns:
        labels = Labels.from_column(as_series(table[column], f"Column {column!r}"))
        labels = replace(labels, declared=True) if is_declared else labels
        groupings.append(labels if kept is None else labels.take(kept))
    if len(groupings) == 1:
        return groupings[0]
    return interact_groups(groupings, [column for column, _ in columns])


def interact_groups(groupings: list[Labels], names: list[Hashable] | None = None) -> Labels:
    """One level for each combination that occurs; missing where any grouping is."""
    rows = np.flatnonzero(np.all([labels.codes >= 0 for labels in groupings], axis=0))
    combined = groupings[0].codes[rows]
    for labels in groupings[1:]:
        # Renumbering at each step keeps the product of the level counts from overflowing.
        combined, combinations = pd.factorize(combined * len(labels.levels) + labels.codes[rows])
    representatives = np.empty(len(combinations), np.intp)
    representatives[combined] = rows
    codes = np.full(len(groupings[0].codes), -1, np.intp)
    codes[rows] = combined
    levels = pd.MultiIndex(
        [labels.levels for labels in groupings],
        [labels.codes[representatives] for labels in groupings],
        names=names,
        verify_integrity=False,
    )
    is_declared = all(g.declared or g.levels.dtype != object for g in groupings)
    return Labels(codes, levels, False, is_declared)


def split_groups(groups: Any, argument: str) -> dict[Hashable, Any]:
    """One or several groupings, each a column's name or its values, under a name of its own."""
    items: list[Any]
    groups = compute_if_lazy(groups)
    if is_frame(groups):
        table, names = Table(groups), list_column_names(groups)
        return {name: table[name] if table.has_labels else table[name].array for name in names}
    if isinstance(groups, pd.Index) and len(groups) <= MAX_GROUPINGS:
        groups = groups.tolist()
    if isinstance(groups, pd.MultiIndex):
        items = [groups.get_level_values(level) for level in range(groups.nlevels)]
    elif isinstance(groups, np.ndarray) and groups.ndim == 2:
        items = list(groups.T)
    elif isinstance(groups, list | tuple) and _is_grouping_list(groups):
        items = list(groups)
    else:
        items = [groups]
    named = {}
    for position, item in enumerate(items, 1):
        name = item if isinstance(item, str) else getattr(item, "name", None)
        named[name if name and name not in named else f"{argument}{position}"] = item
    return named


def _is_grouping_list(items: list[Any] | tuple[Any, ...]) -> bool:
    """Whether a list holds column names or columns, rather than one label for each row."""
    if all(isinstance(item, str) for item in items):
        return len(set(items)) == len(items) <= MAX_GROUPINGS
    return len(items) <= MAX_GROUPINGS and all(hasattr(item, "__len__") for item in items)
