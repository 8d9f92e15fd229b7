"""Some columns of a design, as a design of their own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gridge.design.arrays import ArrayEncoder
from gridge.design.base import Design, Encoder
from gridge.design.formula.encoder import FormulaEncoder
from gridge.design.formula.partitioned import PartitionedRows
from gridge.design.rows import MemoryRows
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import LazyMatrix, Matrix, multiply_blockwise
from gridge.numerics.sample import RowSource, Sample


@dataclass(frozen=True)
class SelectedRows:
    """Some columns of other rows, with a linear combination of all their columns as response."""

    rows: RowSource
    columns: Array
    response: Array  # k + 1 coefficients on [X y]

    def map[T](self, work: Callable[..., T], groups: Any = None) -> Iterator[T]:
        return self.rows.map(partial(_map_selection, work, self.columns, self.response), groups)


def _map_selection[T](
    work: Callable[..., T], columns: Array, response: Array, sample: Sample, *labels: Any
) -> T:
    endog = response[-1] * sample.endog + multiply_blockwise(sample.exog, response[:-1])
    return work(replace(sample, exog=_select_matrix(sample.exog, columns), endog=endog), *labels)


def _select_matrix(matrix: Matrix, columns: Array) -> LazyMatrix:
    return LazyMatrix(
        (matrix.shape[0], len(columns)),
        lambda block, rows: np.copyto(block, matrix[rows][:, columns]),
    )


def select_encoder(encoder: Encoder, columns: Array, response: str) -> Encoder:
    """``columns`` must consist of whole terms."""
    if not isinstance(encoder, FormulaEncoder):
        names = encoder.names
        is_named = getattr(encoder, "named_by_user", True)
        return ArrayEncoder(response, [names[column] for column in columns], is_named)
    coding = encoder.coding
    by_start = {span.start: item for item, span in coding.iterate_products() if item.names}
    products = tuple(by_start[column] for column in columns if column in by_start)
    used = {name for product in products for name in product.factors}
    coding = replace(
        coding,
        products=products,
        levels={name: levels for name, levels in coding.levels.items() if name in used},
        widths={name: width for name, width in coding.widths.items() if name in used},
    )
    formula_factors = tuple(item for item in encoder.formula_factors if item.name in used)
    return replace(encoder, response=response, formula_factors=formula_factors, coding=coding)


def select_precisions(precisions: Array | None, columns: Array, response: Array) -> Array | None:
    if precisions is None:
        return None
    return np.append(precisions[columns], precisions[response != 0].max(initial=0.0))


def select_regression(design: Design, columns: Array, response: Array, name: str) -> Design:
    """The regression of a combination of [X y], called ``name``, on some columns of X."""
    encoder = select_encoder(design.encoder, columns, name)
    design = replace(design, precisions=select_precisions(design.precisions, columns, response))
    rows = design.rows
    has_same_response = response[-1] == 1 and not response[:-1].any()
    if has_same_response and isinstance(rows, MemoryRows):
        selected = rows.replace_exog(_select_matrix(rows.sample.exog, columns))
        return replace(design, encoder=encoder, rows=selected)
    if has_same_response and isinstance(rows, PartitionedRows):
        assert isinstance(encoder, FormulaEncoder)
        return replace(design, encoder=encoder, rows=replace(rows, coding=encoder.coding))
    return replace(design, encoder=encoder, rows=SelectedRows(rows, columns, response))
