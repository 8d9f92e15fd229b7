"""Cluster codes of the fitted rows, numbered consistently across parts."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.columns import is_temporal
from gridge.data.groups import read_groups
from gridge.data.level_union import flag_text_levels
from gridge.data.table import Table
from gridge.data.text import check_unique_spellings
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array


def read_clusters(
    table: Table, kept: Array | slice, groups: dict[Hashable, Any]
) -> list[tuple[Array, pd.Index]]:
    """Codes and labels for each grouping of the kept rows. Only dates may label no row."""
    clusters = []
    for name, values in groups.items():
        if isinstance(values, pd.Series) and len(values) == len(table) and is_temporal(values):
            labels = read_groups(table, values, "groups").take(kept)
        else:
            labels = read_groups(table, values, "groups", kept)
        if (labels.codes < 0).any():
            row = np.arange(len(table))[kept][labels.codes.argmin()]
            raise GRidgeError(
                f"groups or time ({name!r}) is missing in row {table.format_row_label(row)}. "
                "Drop such rows before building the model, or fill the value in."
            )
        # A date whose rows were all dropped is still a period for the lags.
        if not is_temporal(labels.levels):
            labels = labels.drop_unused_levels().check_spellings(f"groups ({name!r})")
        clusters.append((labels.codes, labels.levels))
    return clusters


class GroupNumbering:
    """Numbers the labels of successive parts in order of first appearance."""

    def __init__(self) -> None:
        # Each run is under half as long as the one before, so a label is rehashed only log n times.
        self._runs: list[pd.Index] = []
        self._is_merged = False

    @property
    def labels(self) -> pd.Index:
        if len(self._runs) > 1:
            self._runs = [self._runs[0].append(self._runs[1:])]
        return self._runs[0]

    def __call__(self, labels: pd.Index) -> Array:
        runs = self._runs
        if not runs:
            runs.append(labels)
            return np.arange(len(labels))
        if flag_text_levels(labels) != flag_text_levels(runs[0]):
            raise GRidgeError(
                "groups is numeric in one part of the data and text in another. "
                "Give the reader its dtype=."
            )
        numbers = self.find_numbers(labels)
        if (is_new := numbers < 0).any():
            numbers[is_new] = sum(map(len, runs)) + np.arange(is_new.sum())
            runs.append(labels[is_new])
            while len(runs) > 1 and 2 * len(runs[-1]) >= len(runs[-2]):
                runs[-2:] = [runs[-2].append(runs[-1])]
            self._is_merged = True
        return numbers

    def find_numbers(self, labels: pd.Index) -> Array:
        """-1 for a label that has none."""
        numbers, offset = np.full(len(labels), -1), 0
        for run in self._runs:
            indices = run.get_indexer(labels)
            numbers, offset = np.where(indices < 0, numbers, offset + indices), offset + len(run)
        return numbers

    def check_labels(self) -> None:
        if self._is_merged:
            check_unique_spellings(self.labels, "groups")
