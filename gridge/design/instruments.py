"""One design that holds the controls, the endogenous regressors and the instruments."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.containers import as_series, compute_if_lazy, is_frame
from gridge.data.table import Table, list_column_names
from gridge.design.base import Design
from gridge.design.construction import RowOptions, build_array_design, build_formula_design
from gridge.design.formula.instruments import check_regressor_coding, parse_instrumented_formula
from gridge.exceptions import GRidgeError, format_names
from gridge.numerics.arrays import Array
from gridge.numerics.gram_factor import GramFactor


@dataclass(frozen=True)
class InstrumentedDesign:
    """A design, and the indices of the columns that have each role."""

    design: Design
    gram_factor: GramFactor
    controls: Array
    endogenous: Array
    instruments: Array

    @property
    def regressor_columns(self) -> Array:
        return np.concatenate([self.controls, self.endogenous])

    @property
    def first_stage_columns(self) -> Array:
        return np.concatenate([self.controls, self.instruments])

    def get_names(self, columns: Array) -> list[Any]:
        names = self.design.encoder.names
        return [names[column] for column in columns]


def build_instrumented_formula_design(
    formula: str, data: Any, subset: Any, scope: Mapping[str, Any], options: RowOptions
) -> InstrumentedDesign:
    parsed = parse_instrumented_formula(formula)
    design, gram_factor = build_formula_design(parsed.combined, data, subset, scope, options)
    encoder: Any = design.encoder
    check_regressor_coding(encoder.coding, parsed.instrument_terms)
    terms = encoder.terms
    endogenous, instruments = (
        [column for term, columns in terms.items() if term in chosen for column in columns]
        for chosen in (parsed.endogenous_terms, parsed.instrument_terms)
    )
    design = replace(design, encoder=replace(encoder, formula=formula))
    return _assign_roles(design, gram_factor, endogenous, instruments)


def build_instrumented_array_design(
    dependent: Any, exog: Any, endog: Any, instruments: Any, options: RowOptions
) -> InstrumentedDesign:
    dependent, exog, endog, instruments = map(
        compute_if_lazy, (dependent, exog, endog, instruments)
    )
    for argument, value in (("endog", endog), ("instruments", instruments)):
        if value is None:
            raise GRidgeError(
                f"{argument} is None, but GRidgeIV needs endogenous regressors and instruments. "
                "Without either, use GRidge."
            )
    response = as_series(dependent, "dependent")
    arguments = {"exog": exog, "endog": endog, "instruments": instruments}
    frames = {name: _read_frame(value, name) for name, value in arguments.items()}
    index = _find_common_index({"dependent": dependent, **arguments})
    for argument, frame in frames.items():
        if arguments[argument] is not None and len(frame) != len(response):
            raise GRidgeError(
                f"dependent has {len(response)} rows and {argument} has {len(frame)}. "
                "They must match."
            )
    combined = pd.concat([frame for frame in frames.values() if frame.size], axis=1)
    if repeated := list(combined.columns[combined.columns.duplicated()]):
        raise GRidgeError(
            f"Column {format_names(repeated)} occurs twice among exog, endog and instruments. An "
            "instrument cannot also be a regressor: exog's columns are their own instruments."
        )
    if index is not None:
        combined.index = index
    design, gram_factor = build_array_design(response.set_axis(combined.index), combined, options)
    encoder: Any = design.encoder
    is_named = all(value is None or _has_column_names(value) for value in (exog, endog))
    design = replace(design, encoder=replace(encoder, named_by_user=is_named))
    endogenous, excluded = (
        [column for column, name in enumerate(encoder.names) if name in frames[argument].columns]
        for argument in ("endog", "instruments")
    )
    return _assign_roles(design, gram_factor, endogenous, excluded)


def join_regressors(exog: Any, endog: Any) -> Any:
    """New rows of the exogenous and the endogenous regressors, side by side."""
    exog, endog = map(compute_if_lazy, (exog, endog))
    arguments = {"exog": exog, "endog": endog} if exog is not None else {"endog": endog}
    frames = [_read_frame(value, name) for name, value in arguments.items()]
    if len(frames[0]) != len(frames[-1]):
        raise GRidgeError(
            f"exog has {len(frames[0])} rows and endog has {len(frames[-1])}. They must match."
        )
    index, joined = _find_common_index(arguments), pd.concat(frames, axis=1)
    if not all(map(_has_column_names, arguments.values())):
        return joined.to_numpy()
    return joined if index is None else joined.set_axis(index)


def _assign_roles(
    design: Design,
    gram_factor: GramFactor,
    endogenous: Collection[int],
    instruments: Collection[int],
) -> InstrumentedDesign:
    controls = sorted(set(range(len(design.encoder.names))).difference(endogenous, instruments))
    roles = (np.array(columns, int) for columns in (controls, endogenous, instruments))
    return InstrumentedDesign(design, gram_factor, *roles)


def _has_column_names(value: Any) -> bool:
    if is_frame(value):
        return not isinstance(getattr(value, "columns", None), pd.RangeIndex)
    is_series = isinstance(value, pd.Series) or hasattr(value, "null_count")
    return is_series and getattr(value, "name", None) not in (None, "")


def _read_frame(value: Any, argument: str) -> pd.DataFrame:
    """The columns under a default index, named after ``argument`` if they have no names."""
    if value is None:
        return pd.DataFrame()
    if isinstance(value, pd.Series | pd.DataFrame):
        frame = pd.DataFrame(value)
    elif is_frame(value):
        table = Table(value)
        frame = pd.DataFrame({name: table[name] for name in list_column_names(value)})
    elif hasattr(value, "null_count"):  # a polars or Arrow column
        frame = pd.DataFrame(as_series(value, argument))
    elif np.ndim(value) in (1, 2) and not hasattr(value, "toarray"):
        frame = pd.DataFrame(np.asanyarray(value), copy=True)
    else:
        raise GRidgeError(f"{argument} must be a dense vector, matrix or frame.")
    frame = frame.reset_index(drop=True)
    if _has_column_names(value):
        return frame
    names = [f"{argument}.{column}" for column in range(frame.shape[1])]
    return frame.set_axis(names if len(names) != 1 else [argument], axis=1)


def _find_common_index(arguments: dict[str, Any]) -> pd.Index | None:
    indexes = {
        name: value.index
        for name, value in arguments.items()
        if isinstance(value, pd.Series | pd.DataFrame)
    }
    first = next(iter(indexes), None)
    for name, index in indexes.items():
        if first and not index.equals(indexes[first]):
            raise GRidgeError(
                f"The indexes of {first} and {name} are not aligned. Use "
                f"{name}.loc[{first}.index], or .to_numpy() to match the rows by position."
            )
    return indexes[first] if first else None
