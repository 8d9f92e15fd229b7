"""Learn a design from a formula, in memory or part by part.

Both take the same steps: one pass for each level of nested stateful transforms, then one
that collects the formula factors' kinds and levels, which fix the columns.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from gridge.data.groups import list_group_columns
from gridge.data.parts import Parts
from gridge.data.table import Table
from gridge.data.text import check_unique_spellings
from gridge.design.base import Design, DroppedRowCounts
from gridge.design.formula import transforms
from gridge.design.formula.coding import build_coding, count_columns
from gridge.design.formula.encoder import FormulaEncoder as FormulaEncoder
from gridge.design.formula.evaluation import (
    translate_term_errors,
)
from gridge.design.formula.expression import infer_column_types
from gridge.design.formula.kinds import Levels, check_text
from gridge.design.formula.locality import (
    check_local_code,
    check_opaque_width,
    probe_across_parts,
    record_row_dependence,
)
from gridge.design.formula.metadata import (
    FormulaFactorMetadata,
    PartsMetadata,
    collect_part_metadata,
)
from gridge.design.formula.parsing import parse_formula
from gridge.design.formula.partitioned import PartitionedRows as PartitionedRows
from gridge.design.formula.precision import compute_precisions
from gridge.design.formula.reader import FormulaReader
from gridge.design.formula.summaries import freeze_summaries
from gridge.design.limits import check_term_widths
from gridge.design.row_attributes import raise_empty_sample
from gridge.design.row_options import RowOptions
from gridge.design.rows import DesignRows
from gridge.exceptions import GRidgeError


def _collect_transform_statistics(
    reader: FormulaReader, depth: int, table: Table
) -> dict[tuple[str, str], Any]:
    _, evaluation = reader.start_evaluation(table)
    return {
        (expression.name, transform.variable): evaluation.collect_statistics(expression, transform)
        for expression in reader.expressions
        for transform in expression.transforms
        if transform.depth == depth and evaluation.keep.any()
    }


def _fit_transforms(reader: FormulaReader, run_pass: Callable[..., Iterable[Any]]) -> FormulaReader:
    depths = {transform.depth for e in reader.expressions for transform in e.transforms}
    for depth in sorted(depths):
        parts = [
            part for part in run_pass(partial(_collect_transform_statistics, reader, depth)) if part
        ]
        if not parts:
            break
        expressions = []
        for expression in reader.expressions:
            fitted_transforms = list(expression.transforms)
            for position, transform in enumerate(fitted_transforms):
                if transform.depth == depth:
                    statistics = [part[expression.name, transform.variable] for part in parts]
                    with translate_term_errors(expression):
                        state = transforms.fit_transform(transform.kind, statistics)
                    fitted_transforms[position] = replace(transform, kind=None, state=state)
            expressions.append(expression.replace_state(transforms=tuple(fitted_transforms)))
        reader = replace(reader, expressions=tuple(expressions))
    return reader


def _build_encoder(
    formula: str,
    reader: FormulaReader,
    terms: list[tuple[str, ...]],
    metadata: FormulaFactorMetadata,
) -> FormulaEncoder:
    if not metadata.row_count:
        raise_empty_sample(metadata.dropped, metadata.empty_columns or ())
    kinds = {name: metadata.kinds[name] for term in terms for name in term}
    for name, kind in kinds.items():
        check_text(name, kind)
    widths = count_columns(terms, kinds)
    check_term_widths(metadata.row_count, metadata.max_part_row_count, widths)
    for name, kind in kinds.items():
        if isinstance(kind, Levels) and not kind.declared:
            check_unique_spellings(kind.used, f"Column {name!r}", name)

    coding = build_coding(terms, kinds)
    if reader.absorbed:
        coding = replace(coding, products=tuple(p for p in coding.products if p.factors))
    formula_factors = tuple(
        expression for expression in reader.expressions if expression.name in kinds
    )
    return FormulaEncoder(formula, reader.expressions[0].name, formula_factors, coding)


def _assemble_design(
    encoder: FormulaEncoder, rows: DesignRows, metadata: FormulaFactorMetadata, options: RowOptions
) -> Design:
    precisions = compute_precisions(encoder.coding, encoder.response, metadata.rounding_errors)
    is_weighted = options.weights is not None
    return Design(encoder, rows, metadata.dropped, is_weighted, rows.level_counts, precisions)


def build_memory_design(
    formula: str, table: Table, scope: Mapping[str, Any], options: RowOptions
) -> Design:
    expressions, terms = parse_formula(formula, table.names, scope, table)
    if not len(table):
        raise_empty_sample(DroppedRowCounts())
    for expression in expressions:
        check_opaque_width(expression, table)
    expressions = tuple(freeze_summaries(expression, table) for expression in expressions)
    reader = FormulaReader(
        expressions, options.weights, options.absorbed, options.missing, options.offsets
    )
    reader = _fit_transforms(reader, lambda work: [work(table)])
    part = reader.read(table)
    metadata = FormulaFactorMetadata.from_part(part, terms)
    reader = reader.assign_column_types(infer_column_types(expressions, table))
    encoder = _build_encoder(formula, reader, terms, metadata)
    formula_factors = tuple(record_row_dependence(e, table) for e in encoder.formula_factors)
    encoder = replace(encoder, formula_factors=formula_factors)
    return _assemble_design(encoder, part.build_rows(encoder.coding), metadata, options)


def build_partitioned_design(
    formula: str, parts: Parts, scope: Mapping[str, Any], options: RowOptions
) -> Design:
    weights, absorbed, offsets = options.weights, options.absorbed, options.offsets
    for argument, values in [
        *({"weights": weights} | vars(offsets)).items(),
        *(("absorb", values) for values in absorbed.values()),
    ]:
        if not (values is None or isinstance(values, str)):
            raise GRidgeError(f"With chunks or Dask, {argument} must be the name of a column.")
    expressions, terms = parse_formula(formula, parts.names, scope, None)
    for expression in expressions:
        check_local_code(expression)
    group_columns = tuple(c for name in absorbed for c in list_group_columns(name, parts.names))
    reader = FormulaReader(expressions, weights, absorbed, options.missing, offsets, group_columns)

    fitted_reader, collected = _scan_parts(reader, parts, terms)
    types = collected.column_types
    if collected.has_mixed_types:
        # Every part is read again with the types that the whole data would have in memory.
        fitted_reader, collected = _scan_parts(reader.assign_column_types(types), parts, terms)
    reader = fitted_reader.assign_column_types(types)
    for expression in reader.expressions:
        if samples := collected.probe_samples.get(expression.name):
            probe_across_parts(expression, samples)
    encoder = _build_encoder(formula, reader, terms, collected.metadata)
    rows = PartitionedRows(parts, reader, encoder.coding, collected.build_absorbed_levels())
    return _assemble_design(encoder, rows, collected.metadata, options)


def _scan_parts(
    reader: FormulaReader, parts: Parts, terms: list[tuple[str, ...]]
) -> tuple[FormulaReader, PartsMetadata]:
    reader = _fit_transforms(reader, partial(parts.map, columns=reader.columns))
    collected = PartsMetadata()
    for part in parts.map(partial(collect_part_metadata, reader, terms), reader.columns):
        collected.add_part(part)
    return reader, collected
