"""Evaluate a formula's factors on one table, and decide which rows are complete."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.columns import Labels, is_temporal, normalize_dtype, read_numbers
from gridge.data.containers import align_to_index, as_series
from gridge.data.table import Table
from gridge.data.text import check_text_is_categorical
from gridge.design.formula import transforms
from gridge.design.formula.analysis import MissingTracker
from gridge.design.formula.expression import Expression, Transform
from gridge.design.formula.patsy_internals import extract_patsy_state, unpack_categorical
from gridge.design.limits import check_dense_term, check_spline
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array


@dataclass(frozen=True)
class Categories:
    """A categorical factor's value."""

    labels: Labels
    declared: bool  # the user asked for categories, by C(...) or by the column's type
    contrast: Any = None


_BOOLEAN_LEVELS = pd.Index([False, True])
_NUMBER_DTYPES = (np.dtype(float), np.dtype(np.int64))

Value = Array | Categories  # numbers have shape (rows, columns)


def build_row_indexer(keep: Array) -> Array | slice:
    """An indexer for the flagged rows that copies nothing if all are flagged."""
    return slice(None) if keep.all() else np.flatnonzero(keep)


class Evaluation:
    """Factors see every row, so that a lag never skips one. Transforms see complete rows only."""

    def __init__(
        self,
        expressions: Sequence[Expression],
        table: Table,
        usable: Array,
        check_finite: bool = True,
    ) -> None:
        self._rejects_infinity = check_finite
        self.expressions, self.table, self.keep = expressions, table, usable.copy()
        self._values: dict[str, Value] = {}
        self._arguments: dict[tuple[str, str], tuple[Any, ...]] = {}
        for expression in expressions:
            if not expression.transforms:
                self._evaluate_and_store(expression)
            elif expression.analysis.is_elementwise:
                self.keep &= _flag_complete_inputs(expression, expression.read_columns(table))
            for transform in expression.transforms:
                if transform.depth == 0:
                    for values in self._get_row_arguments(expression, transform):
                        self.keep &= _flag_complete(values)

    def values(self) -> dict[str, Value]:
        """Each factor on the complete rows, which ``keep`` flags afterwards."""
        remaining = [(e, self._evaluate(e)) for e in self.expressions if e.name not in self._values]
        for expression, value in remaining:
            self._values[expression.name] = value
            self.keep &= _flag_complete(value)
        rows = build_row_indexer(self.keep)
        select_kept_rows: dict[str, Value] = {}
        for name, value in self._values.items():
            if isinstance(value, Categories):
                select_kept_rows[name] = replace(value, labels=value.labels.take(rows))
            else:
                self._check_finite(name, value)
                # Always a copy, so that the caller may edit the data afterwards.
                select_kept_rows[name] = np.array(value[rows], order="F")
        return select_kept_rows

    def collect_statistics(self, expression: Expression, transform: Transform) -> Any:
        for values in self._get_row_arguments(expression, transform):
            self._check_finite(expression.name, values)
        with translate_term_errors(expression, self.table):
            arguments = self._select_kept_rows(*self._get_arguments(expression, transform))
            column_count = transforms.estimate_column_count(transform.kind, *arguments)
            check_spline(expression.name, len(self.table), column_count)
            return transforms.collect_statistics(transform.kind, *arguments)

    def _evaluate_and_store(self, expression: Expression) -> None:
        value = self._values[expression.name] = self._evaluate(expression)
        self.keep &= _flag_complete(value)

    def _evaluate(self, expression: Expression) -> Value:
        if expression.is_column:
            return read_value(expression.evaluate(self.table), expression, self.table.index)
        with translate_term_errors(expression, self.table):
            if expression.analysis.is_elementwise and not expression.transforms:
                return _evaluate_complete_rows(expression, expression.read_columns(self.table))
            raw = self._run_instrumented(expression, expression.code)
            return read_value(raw, expression, self.table.index)

    def _run_instrumented(self, expression: Expression, code: str, **overrides: Any) -> Any:
        """Run the code or a transform's call; drop the rows where it consumes a missing value."""
        tracker = MissingTracker(self.table.index)
        functions = {"_require": tracker.require, "_mask": tracker.mask} | {
            transform.variable: partial(self._apply_transform, expression.name, transform.state)
            for transform in expression.transforms
        }
        code = expression.analysis.instrumented.get(code, code)
        result = expression.evaluate(
            expression.read_columns(self.table), code, **(functions | overrides)
        )
        self.keep &= ~tracker.is_missing
        return result

    def _apply_transform(self, name: str, state: Any, /, *args: Any, **keywords: Any) -> Any:
        if not self.keep.any():
            return np.full(len(self.table), np.nan)
        for value in filter(self._has_rows, args):
            self._check_finite(name, np.asarray(value, float))
        kept_values = transforms.apply_transform(state, *self._select_kept_rows(args, keywords))
        if self.keep.all() and kept_values.ndim == 2:
            return kept_values
        values = np.full((len(self.table), *kept_values.shape[1:]), np.nan)
        values[self.keep] = kept_values
        return pd.Series(values, self.table.index) if values.ndim == 1 else values

    def _get_arguments(self, expression: Expression, transform: Transform) -> tuple[Any, ...]:
        """The arguments of a transform, on every row."""
        key = expression.name, transform.variable
        if key not in self._arguments:
            capture = {transform.variable: lambda *args, **keywords: (args, keywords)}
            with translate_term_errors(expression, self.table):
                self._arguments[key] = self._run_instrumented(expression, transform.call, **capture)
        return self._arguments[key]

    def _get_row_arguments(self, expression: Expression, transform: Transform) -> list[Array]:
        args, keywords = self._get_arguments(expression, transform)
        args = (*args, keywords.get("x"))
        with translate_term_errors(expression, self.table):
            return [
                _read_numeric(value, f"Term {expression.name!r}")
                for value in args
                if self._has_rows(value)
            ]

    def _has_rows(self, value: Any) -> bool:
        return getattr(value, "shape", ())[:1] == (len(self.table),)

    def _select_kept_rows(
        self, args: Any, keywords: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        def select_kept_rows(value: Any) -> Any:
            return np.asarray(value, float)[self.keep] if self._has_rows(value) else value

        # A keyword such as knots= may have as many entries as a small table has rows.
        by_name = {
            key: select_kept_rows(value) if key == "x" else value for key, value in keywords.items()
        }
        return [select_kept_rows(value) for value in args], by_name

    def _check_finite(self, name: str, values: Array) -> None:
        infinite = np.isinf(values)
        if self._rejects_infinity and infinite.any():
            rows = np.flatnonzero(infinite.reshape(len(values), -1).any(axis=1) & self.keep)
            if rows.size:
                raise GRidgeError(
                    f"Term {name!r} is inf in row {self.table.format_row_label(rows[0])} "
                    f"({rows.size} in all), as from the log of zero or a division by zero. "
                    "Correct the values, or set them to NaN to drop the rows."
                )


def _flag_complete_inputs(expression: Expression, table: Table) -> Array:
    is_missing = np.zeros(len(table), bool)
    for name in expression.columns.values():
        flags = np.asarray(pd.isna(getattr(table[name], "array", table[name])))
        is_missing |= flags if flags.ndim == 1 else flags.any(axis=1)
    return ~is_missing


def _evaluate_complete_rows(expression: Expression, table: Table) -> Value:
    """Elementwise code never sees a missing value, so none can count as false or make it fail."""
    if (
        expression.analysis.is_arithmetic
        or (is_complete := _flag_complete_inputs(expression, table)).all()
    ):
        rows: Array | slice = slice(None)
    elif not is_complete.any():
        return np.full((len(table), 1), np.nan)
    else:
        rows = np.flatnonzero(is_complete)
    inputs = table if isinstance(rows, slice) else table.take(expression.columns.values(), rows)
    # Missing values may also arise on the way, as in np.log(x) > 0 or g.map(codes) == 1.
    tracker = MissingTracker(inputs.index)
    code = expression.analysis.instrumented.get(expression.code)
    raw = expression.evaluate(inputs, code, _require=tracker.require)
    value = read_value(raw, expression, inputs.index)
    if inputs is table and not tracker.is_missing.any():
        return value
    if isinstance(value, Categories):
        codes = np.full(len(table), -1)
        codes[rows] = np.where(tracker.is_missing, -1, value.labels.codes)
        return replace(value, labels=replace(value.labels, codes=codes))
    numbers = np.full((len(table), value.shape[1]), np.nan)
    numbers[rows] = np.where(tracker.is_missing[:, None], np.nan, value)
    return numbers


def _flag_complete(value: Value) -> Array:
    if isinstance(value, Categories):
        return value.labels.codes >= 0
    return ~np.isnan(value[:, 0] if value.shape[1] == 1 else value.max(axis=1))


@contextmanager
def translate_term_errors(expression: Expression, table: Table | None = None) -> Iterator[None]:
    """Turn a failure of the user's code into an error that names the term."""
    try:
        yield
    except GRidgeError:
        raise
    except Exception as error:
        used = {} if table is None else {name: table[name] for name in expression.columns.values()}
        for name, column in used.items():
            if isinstance(column, pd.Series) and pd.api.types.is_string_dtype(column.dtype):
                check_text_is_categorical(pd.Index(column.dropna().unique()), f"Column {name!r}")
        raise GRidgeError(
            f"Term {expression.name!r} cannot be evaluated: {type(error).__name__}: {error}"
        ) from error


def read_value(raw: Any, expression: Expression, index: pd.Index) -> Value:
    """Classify what a factor's code returned, as patsy would: booleans and text are categories."""
    is_vector = type(raw) is np.ndarray and raw.shape == (len(index),)
    is_aligned = is_vector or (isinstance(raw, pd.Series) and raw.index.equals(index))
    if is_aligned and raw.dtype in _NUMBER_DTYPES:
        return np.asarray(getattr(raw, "values", raw), float)[:, None]
    label = f"Term {expression.name!r}"
    boxed = unpack_categorical(raw)
    raw, contrast, levels = boxed or (raw, None, None)
    if np.ndim(raw) == 0 or len(raw) != len(index):
        raise GRidgeError(f"{label} must give one value for each of the {len(index)} rows.")
    is_labelled = isinstance(raw, pd.Series | pd.DataFrame)
    if is_labelled and not (raw.index.equals(index) or _has_default_index(raw.index, index)):
        raw = align_to_index(raw, index, label)
    if np.ndim(raw) == 2 and not boxed:
        check_dense_term(expression.name, *np.shape(raw))
        return _read_numeric(raw, label)

    if is_vector and raw.dtype == bool and not boxed:
        return Categories(Labels(raw.astype(np.intp), _BOOLEAN_LEVELS, False), True)
    column = normalize_dtype(as_series(raw, label))
    if column.dtype.kind in "fiuc" and not boxed:
        return _read_numeric(column, label)
    labels = Labels.from_column(column, keep_blanks=expression.keeps_blanks)
    if levels is not None:
        known, present = pd.Index(list(levels)), labels.codes >= 0
        codes = np.full(len(column), -1)
        codes[present] = labels.take(present).recode(known, label)
        labels = Labels(codes, known, True)
    declared = bool(boxed) or labels.ordered or column.dtype.kind == "b"
    if not declared and len(labels.levels) and is_temporal(labels.levels):
        raise GRidgeError(
            f"{label} holds dates, such as {str(labels.levels[0])!r}. Convert them to a number, "
            f"such as the year or the days elapsed, or write C({expression.name}) for one dummy "
            "for each date."
        )
    return Categories(labels, declared, extract_patsy_state(contrast))


def _has_default_index(own: pd.Index, index: pd.Index) -> bool:
    """Whether a result has pandas' default labels, which are not the data's in another order."""
    return own.equals(pd.RangeIndex(len(own))) and not index.isin(own).all()


def _read_numeric(values: Any, label: str) -> Array:
    remedy = "Convert it with pd.to_numeric."
    if np.ndim(values) == 1:
        return read_numbers(as_series(values, label), label, remedy)[:, None]
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
        return np.asarray(np.ma.filled(values.astype(float, copy=False), np.nan))
    return np.column_stack(
        [read_numbers(c, label, remedy) for _, c in pd.DataFrame(values).items()]
    )
