"""What one pass learns about the formula factors, from a table in memory or from many parts."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gridge.data.columns import Labels
from gridge.data.level_union import LevelUnion, summarize_levels
from gridge.data.table import Table
from gridge.design.base import DroppedRowCounts
from gridge.design.formula.column_types import ColumnType, merge_column_types
from gridge.design.formula.expression import infer_column_types, list_required_columns
from gridge.design.formula.kinds import Kind, infer_kind, merge_kinds
from gridge.design.formula.locality import PROBE_ROW_COUNT, probe_part
from gridge.design.formula.precision import measure_rounding_errors
from gridge.design.formula.reader import EvaluatedPart, FormulaReader
from gridge.numerics.arrays import Array


@dataclass(frozen=True)
class FormulaFactorMetadata:
    kinds: dict[str, Kind] = field(default_factory=dict)
    row_count: int = 0
    max_part_row_count: int = 0
    dropped: DroppedRowCounts = field(default_factory=DroppedRowCounts)
    rounding_errors: dict[str, Array] = field(default_factory=dict)
    empty_columns: list[Hashable] | None = None  # missing in every row; None before any part

    @classmethod
    def from_part(cls, part: EvaluatedPart, terms: list[tuple[str, ...]]) -> FormulaFactorMetadata:
        row_count, table = len(part.endog), part.attributes.table
        if not row_count:
            names = list_required_columns(part.expressions)
            empty = [name for name in names if np.all(pd.isna(table.read_without_blanks(name)))]
            empty += part.attributes.list_empty_attributes()
            return cls(dropped=part.dropped, empty_columns=empty)
        kinds = {name: infer_kind(name, value) for name, value in part.values.items()}
        errors = measure_rounding_errors(part, terms)
        return cls(kinds, row_count, row_count, part.dropped, errors, [])

    def __add__(self, other: FormulaFactorMetadata) -> FormulaFactorMetadata:
        if self.empty_columns is None:
            return other
        kinds, errors = other.kinds | self.kinds, other.rounding_errors | self.rounding_errors
        for name in self.kinds.keys() & other.kinds.keys():
            kinds[name] = merge_kinds(name, self.kinds[name], other.kinds[name])
        for name in self.rounding_errors.keys() & other.rounding_errors.keys():
            errors[name] = self.rounding_errors[name] + other.rounding_errors[name]
        return FormulaFactorMetadata(
            kinds,
            self.row_count + other.row_count,
            max(self.max_part_row_count, other.max_part_row_count),
            self.dropped + other.dropped,
            errors,
            [name for name in self.empty_columns if name in (other.empty_columns or ())],
        )


@dataclass(frozen=True)
class PartMetadata:
    metadata: FormulaFactorMetadata
    column_types: dict[Hashable, ColumnType]
    absorbed_levels: dict[Hashable, Labels]
    probe_samples: dict[str, tuple[Table, Array]]


def collect_part_metadata(
    reader: FormulaReader, terms: list[tuple[str, ...]], table: Table
) -> PartMetadata:
    part = reader.read(table)
    kept = np.arange(len(table))[part.kept]
    groups = part.attributes.groups if len(kept) else {}
    opaque = [e for e in reader.expressions if e.analysis.is_opaque and len(kept)]
    return PartMetadata(
        FormulaFactorMetadata.from_part(part, terms),
        infer_column_types(reader.expressions, table),
        {name: summarize_levels(labels.take(part.kept)) for name, labels in groups.items()},
        {expression.name: probe_part(expression, table, kept) for expression in opaque},
    )


class PartsMetadata:
    """Accumulates the metadata of successive parts."""

    def __init__(self) -> None:
        self.metadata = FormulaFactorMetadata()
        self.column_types: dict[Hashable, ColumnType] = {}
        self.has_mixed_types = False
        self.probe_samples: dict[str, list[tuple[Table, Array]]] = {}
        self._level_unions: dict[Hashable, LevelUnion] = {}

    def add_part(self, part: PartMetadata) -> None:
        for name, column_type in part.column_types.items():
            known = self.column_types.setdefault(name, column_type)
            self.column_types[name] = merge_column_types(name, known, column_type)
            self.has_mixed_types |= not np.array_equal(known, column_type)
        self.metadata += part.metadata
        for name, labels in part.absorbed_levels.items():
            self._level_unions.setdefault(name, LevelUnion(f"absorb ({name!r})")).add_levels(labels)
        for name, sample in part.probe_samples.items():
            # The first parts, and the last.
            self.probe_samples.setdefault(name, [])[PROBE_ROW_COUNT:] = [sample]

    def build_absorbed_levels(self) -> dict[Hashable, Labels]:
        return {name: union.build_labels() for name, union in self._level_unions.items()}
