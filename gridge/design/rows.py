"""Row sources for data in memory, and for rows that were removed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.clusters import read_clusters
from gridge.data.columns import Labels
from gridge.data.table import Table
from gridge.design.formula.variables import FormulaVariables
from gridge.exceptions import GRidgeError, UnavailableError
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import Matrix
from gridge.numerics.demeaning import Absorption, DemeanedRows, GroupMeans, compute_absorption
from gridge.numerics.effect_structure import EffectStructure
from gridge.numerics.sample import RowSource, Sample

REMOVED_ROWS_MESSAGE = (
    "This needs the rows of the fit, which were removed or not saved. "
    "Build the model again from the data."
)


class DesignRows(ABC):
    """A row source whose ``map`` takes the absorbed effects out of the rows of ``map_raw``."""

    absorbed: dict[Hashable, Labels]
    structure: EffectStructure | None = None  # of the effects, if it is known already

    @abstractmethod
    def map_raw[T](self, work: Callable[..., T], groups: Any = None) -> Iterator[T]:
        """As ``map``, for the rows as given. Each sample has its ``absorbed_codes``."""

    @property
    def raw(self) -> RowSource:
        return _RawRows(self)

    @property
    def level_counts(self) -> dict[Hashable, int]:
        return {name: len(labels.levels) for name, labels in self.absorbed.items()}

    @cached_property
    def absorption(self) -> Absorption:
        """It takes one pass, and needs at least one absorbed set."""
        return compute_absorption(self.raw, list(self.level_counts.values()), self.structure)

    def map[T](self, work: Callable[..., T], groups: Any = None) -> Iterator[T]:
        rows = DemeanedRows(self.raw, self.absorption) if self.absorbed else self.raw
        return rows.map(work, groups)


@dataclass(frozen=True)
class _RawRows:
    rows: DesignRows

    def map[T](self, work: Callable[..., T], groups: Any = None) -> Iterator[T]:
        return self.rows.map_raw(work, groups)


@dataclass(frozen=True)
class MemoryRows(DesignRows):
    """The rows of a fit, all in one part."""

    sample: Sample
    index: pd.Index
    absorbed: dict[Hashable, Labels] = field(default_factory=dict)
    table: Table | None = None  # to find cluster columns in; not saved
    kept: Array | slice = field(default_factory=lambda: slice(None))
    structure: EffectStructure | None = None  # not saved
    variables: FormulaVariables | None = None  # for marginal effects; None for arrays
    # What ``given_rows`` returned when the model was saved.
    stored_given_rows: tuple[pd.Index, Array] | None = None

    @property
    def given_rows(self) -> tuple[pd.Index, Array] | None:
        """The index with the dropped rows, and the kept rows in it; None if none was dropped."""
        if self.table is None or len(self.table) == len(self.index):
            return self.stored_given_rows
        return self.table.index, np.arange(len(self.table))[self.kept]

    @property
    def raw_sample(self) -> Sample:
        codes = tuple(labels.codes for labels in self.absorbed.values())
        return replace(self.sample, absorbed_codes=codes) if codes else self.sample

    @property
    def fitted_sample(self) -> Sample:
        """The rows as they enter the reduction."""
        return self.absorption.demean_sample(self.raw_sample) if self.absorbed else self.sample

    def map_raw[T](self, work: Callable[..., T], groups: Any = None) -> Iterator[T]:
        clusters = []
        if groups:
            if self.table is None and any(isinstance(values, str) for values in groups.values()):
                raise GRidgeError(
                    "A saved or copied model keeps none of the data's other columns. "
                    "Pass groups as a Series, not by name."
                )
            table = Table({}, self.index) if self.table is None else self.table
            clusters = read_clusters(table, self.kept, groups)
        yield work(self.raw_sample, *clusters)

    def reweight(self, endog: Array, weights: Array | None) -> MemoryRows:
        """The same rows with another response and weights. The effects keep their rank."""
        structure = (self.structure or self.absorption.structure) if self.absorbed else None
        sample = replace(self.sample, endog=endog, weights=weights)
        return replace(self, sample=sample, structure=structure)

    def replace_exog(self, exog: Matrix) -> MemoryRows:
        return replace(self, sample=replace(self.sample, exog=exog))


@dataclass(frozen=True)
class RemovedRows:
    """Stands in for rows that were removed."""

    group_means: GroupMeans | None = None

    def map[T](self, work: Callable[..., T], groups: Any = None) -> Iterator[T]:
        raise GRidgeError(REMOVED_ROWS_MESSAGE)


def remove_rows(rows: RowSource) -> RemovedRows:
    if isinstance(rows, DesignRows) and rows.absorbed:
        return RemovedRows(rows.absorption.extract_group_means())
    return rows if isinstance(rows, RemovedRows) else RemovedRows()


def get_design_rows(rows: RowSource) -> DesignRows:
    if not isinstance(rows, DesignRows):
        raise GRidgeError(REMOVED_ROWS_MESSAGE)
    return rows


def get_memory_rows(rows: RowSource) -> MemoryRows:
    if not isinstance(rows, MemoryRows):
        raise UnavailableError(
            "The rows of this fit are not in memory: they were read in chunks or from Dask, or "
            "removed by remove_data(). Call predict(data) on the rows that you need."
        )
    return rows
