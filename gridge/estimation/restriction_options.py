"""Read ``shrink_toward``: restrictions in ``t_test``'s forms, smoothness, or a list of them."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from gridge.design.base import Encoder
from gridge.design.formula.constraints import read_restrictions
from gridge.design.formula.encoder import FormulaEncoder
from gridge.design.roles import find_columns
from gridge.exceptions import GRidgeError, format_names
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.priors.restrictions import Restriction


@dataclass(frozen=True)
class Smooth:
    """Shiller's smoothness prior, for ``shrink_toward``: differences of coefficients toward 0.

    Parameters
    ----------
    columns_or_term : str or list
        Equally spaced coefficients in their order, such as lags: a list of columns, or a term.
        A categorical term counts all its levels, the base level included.
    order : int
        Of the differences. 1 shrinks toward a constant, 2 toward a line, 3 toward a parabola.
    """

    columns_or_term: Any
    order: int = 2

    def __post_init__(self) -> None:
        if not isinstance(self.order, Integral) or isinstance(self.order, bool) or self.order < 1:
            raise GRidgeError(f"Smooth's order must be an integer from 1, not {self.order!r}.")
        if isinstance(self.columns_or_term, set | frozenset):
            raise GRidgeError("Smooth's columns need an order, and a set has none. Pass a list.")
        if not isinstance(self.columns_or_term, Iterable):
            raise GRidgeError(
                f"Smooth needs a term's name or a list of columns, not {self.columns_or_term!r}."
            )
        if not isinstance(self.columns_or_term, str):
            object.__setattr__(self, "columns_or_term", tuple(self.columns_or_term))


def read_shrink_toward(
    shrink_toward: Any, encoder: Encoder, likelihood: QuadraticLikelihood
) -> tuple[Restriction, ...]:
    items, names = _list_items(shrink_toward), encoder.names
    restrictions = tuple(
        _read_smooth(item, encoder) if isinstance(item, Smooth) else _read_linear(item, names)
        for item in items
    )
    for restriction in restrictions:
        if not (restriction.matrix.size and restriction.matrix.any(axis=1).all()):
            raise GRidgeError(
                f"shrink_toward has a row without coefficients in {restriction.label!r}. Remove it."
            )
        free = np.flatnonzero(restriction.matrix.any(axis=0) & ~likelihood.penalized)
        if free.size:
            raise GRidgeError(
                f"shrink_toward mentions {format_names([names[i] for i in free])}, which is never "
                f"shrunk. {_suggest_remedy(likelihood.constant, free)}"
            )
    return restrictions


def _suggest_remedy(constant: Array, free_columns: Array) -> str:
    if not constant[free_columns].any():
        return "Take it out of the restriction or out of unpenalized."
    if np.count_nonzero(constant) > 1:
        return "These columns add up to the constant. Add an intercept, or pass hasconst=False."
    return "Take it out of the restriction, or pass hasconst=False to shrink the constant too."


def _list_items(value: Any) -> list[Any]:
    """The items that each have a scale. A nested list of numbers or a pair (R, r) is one item."""
    if value is None or (isinstance(value, Mapping) and not value):
        return []
    if isinstance(value, Set):
        value = sorted(value, key=str)
    elif isinstance(value, Iterator) or (
        isinstance(value, np.ndarray | pd.Series | pd.Index) and infer_dtype(value) == "string"
    ):
        value = list(value)
    if not isinstance(value, list | tuple):
        return [value]
    has_pairs = (any if isinstance(value, list) else all)(map(_is_pair, value))
    if not value or has_pairs or any(isinstance(item, str | Smooth | Mapping) for item in value):
        return list(value)
    return [value]


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and not isinstance(item[0], Real)


def _read_smooth(smooth: Smooth, encoder: Encoder) -> Restriction:
    selection, all_names = smooth.columns_or_term, encoder.names
    if not isinstance(selection, str) and len(selection) == 1 and isinstance(selection[0], str):
        selection = selection[0]
    try:
        columns = find_columns(selection, encoder, "Smooth")
    except GRidgeError as error:
        raise GRidgeError(f"{error} Pass one term's name, or a list of column names.") from None
    names = [all_names[column] for column in columns]
    is_term = isinstance(selection, str)
    rows = _find_level_coding(encoder, columns) if is_term else np.eye(len(columns))
    if len(set(columns)) < len(columns) or len(rows) <= smooth.order:
        raise GRidgeError(
            f"Smooth of order {smooth.order} needs at least {smooth.order + 1} coefficients, each "
            f"named once, and has {format_names(names) or 'none'}. Change the columns or lower "
            "the order."
        )
    matrix = np.zeros((len(rows) - smooth.order, len(all_names)))
    matrix[:, columns] = np.diff(rows, smooth.order, axis=0)
    span = selection if is_term else f"{names[0]} to {names[-1]}"
    return Restriction(f"Smooth({span}, order={smooth.order})", matrix, np.zeros(len(matrix)), True)


def _find_level_coding(encoder: Encoder, columns: list[int]) -> Array:
    """From a term's coefficients to the effect of each of its levels, the base level included."""
    if not isinstance(encoder, FormulaEncoder) or len(columns) < 2:
        return np.eye(len(columns))
    product = next(p for p, owned in encoder.coding.iterate_products() if owned.stop > columns[0])
    if len(product.names) == len(columns):
        for factor in product.factors:
            coding = product.contrasts.get(factor)
            if coding is not None and coding.shape[1] == len(columns):
                return coding
        if any(encoder.coding.widths.get(factor) == len(columns) for factor in product.factors):
            return np.eye(len(columns))
    raise GRidgeError(
        f"Smooth cannot order the columns of {product.term!r}, since more than one of its factors "
        "varies across them. Pass one Smooth for each sequence, with a list of its columns."
    )


def _read_linear(item: Any, names: list[Hashable]) -> Restriction:
    if isinstance(item, pd.Series):
        raise GRidgeError(
            "shrink_toward is a Series, which may hold target values or one row of R. Pass "
            "series.to_dict() for target values, or (series, 0) for the row."
        )
    matrix, values = read_restrictions(item, names, "shrink_toward")
    if isinstance(item, str):
        label = " ".join(item.split())
    else:
        label = ", ".join(
            format_restriction(*row, names) for row in zip(matrix, values, strict=True)
        )
    return Restriction(label, matrix, values)


def format_restriction(row: Array, value: float, names: list[Hashable]) -> str:
    terms = [
        f"{'-' if row[column] < 0 else '+'} "
        + (f"{abs(row[column]):g} " if abs(row[column]) != 1 else "")
        + str(names[column])
        for column in np.flatnonzero(row)
    ]
    return f"{' '.join(terms).removeprefix('+ ') or 0} = {value:g}"
