"""The design: numeric rows, and the encoder that names their columns and terms."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Protocol

from gridge.data.table import Table
from gridge.design.rows import remove_rows
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import Matrix
from gridge.numerics.sample import RowSource


@dataclass(frozen=True)
class EncodedRows:
    """Data to predict for. The matrix has only the rows that ``complete`` flags."""

    matrix: Matrix
    complete: Array
    table: Table


class Encoder(Protocol):
    """Names the columns, and builds them again for new data."""

    @property
    def response(self) -> str: ...

    @property
    def names(self) -> list[Hashable]: ...

    @property
    def column_count(self) -> int: ...

    @property
    def terms(self) -> dict[str, list[int]]:
        """The columns of each term."""

    @property
    def term_factors(self) -> dict[str, tuple[str, ...]]:
        """The sorted base variables that each term multiplies, with one entry for each power."""

    @property
    def columns(self) -> list[Hashable]:
        """What new data must hold."""

    def encode_rows(self, data: Any) -> EncodedRows: ...

    def remove_data(self) -> Encoder:
        """Without any table of the caller's that a term looks values up in."""


@dataclass(frozen=True)
class DroppedRowCounts:
    """Counts of the rows left out."""

    missing: int = 0
    zero_weight: int = 0
    separated: int = 0  # by a GLM's absorbed effects

    def __add__(self, other: DroppedRowCounts) -> DroppedRowCounts:
        return DroppedRowCounts(
            self.missing + other.missing,
            self.zero_weight + other.zero_weight,
            self.separated + other.separated,
        )


@dataclass(frozen=True)
class Design:
    encoder: Encoder
    rows: RowSource
    dropped: DroppedRowCounts
    is_weighted: bool
    absorbed_level_counts: dict[Hashable, int]
    # The relative rounding error of each column of [X y]; None if all are float64's.
    precisions: Array | None = None

    def remove_data(self) -> Design:
        return replace(self, encoder=self.encoder.remove_data(), rows=remove_rows(self.rows))
