"""Linear restrictions on the coefficients, in the forms that statsmodels' tests accept."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import patsy

from gridge.exceptions import GRidgeError, format_names
from gridge.numerics.arrays import Array


def read_restrictions(
    restrictions: Any, names: list[Hashable], argument: str = "r_matrix"
) -> tuple[Array, Array]:
    """R and q of R beta = q, from text, a matrix, a pair (R, q), or a frame matched by name."""
    labels = list(map(str, names))
    try:
        aligned = _align_with_names(restrictions, labels)
        columns = list(range(len(labels)))
        if isinstance(aligned, str):
            # patsy compiles a regular expression of every name, which is slow for a wide design.
            columns = [column for column in columns if labels[column] in aligned] or columns[:1]
        with np.errstate(divide="ignore", invalid="ignore"):
            constraint = patsy.DesignInfo([labels[j] for j in columns]).linear_constraint(aligned)
    except (patsy.PatsyError, ValueError, TypeError) as error:
        raise GRidgeError(
            f"{argument} cannot be read: {error}\n"
            f"The {len(names)} coefficients are {format_names(names)}."
        ) from error
    if not (np.isfinite(constraint.coefs).all() and np.isfinite(constraint.constants).all()):
        raise GRidgeError(f"{argument} holds NaN or inf. Pass finite numbers.")
    matrix = np.zeros((len(constraint.coefs), len(labels)))
    matrix[:, columns] = constraint.coefs
    return matrix, constraint.constants[:, 0]


def _align_with_names(restrictions: Any, labels: list[str]) -> Any:
    """``restrictions`` with each label spelled and ordered as patsy expects."""
    match restrictions:
        case str():
            return _normalize_spacing(restrictions, labels)
        case list() if all(isinstance(item, str) for item in restrictions):
            return [_normalize_spacing(item, labels) for item in restrictions]
        case Mapping():
            # patsy reads an integer key as a position, even where it is a column's label.
            known = set(labels)
            return {
                _normalize_spacing(str(key), labels)
                if isinstance(key, str) or str(key) in known
                else key: value
                for key, value in restrictions.items()
            }
        case pd.DataFrame() | pd.Series():
            return _align_columns(restrictions, labels)
        case (matrix, values) if isinstance(restrictions, tuple):
            if isinstance(matrix, pd.DataFrame | pd.Series):
                matrix = _align_columns(matrix, labels)
            if np.isscalar(values) and np.ndim(matrix) == 2:
                values = np.full(len(matrix), values)
            return matrix, values
    return restrictions


def _normalize_spacing(text: str, labels: list[str]) -> str:
    """patsy names the term ``I(x**2)`` as ``I(x ** 2)``; ``text`` may have either."""
    if not text.strip():
        raise ValueError("the text is empty")
    if "(" not in text:
        return text
    compact, spaced = "".join(text.split()), [label for label in labels if "(" in label]
    present = [label for label in spaced if "".join(label.split()) in compact]
    if not present:
        return text
    present.sort(key=len, reverse=True)
    patterns = (r"\s*".join(map(re.escape, "".join(label.split()))) for label in present)
    return re.sub(
        "|".join(f"({pattern})" for pattern in patterns),
        lambda match: match[0] if match[0] in present else present[(match.lastindex or 1) - 1],
        text,
    )


def _align_columns(frame: pd.DataFrame | pd.Series, labels: list[str]) -> Array:
    """By label, with 0 for an omitted coefficient; by position if no label is a coefficient's."""
    rows = (frame.to_frame().T if isinstance(frame, pd.Series) else frame).rename(columns=str)
    unknown = rows.columns.difference(labels, sort=False)
    is_default_index = isinstance(frame.keys(), pd.RangeIndex)
    if len(unknown) == rows.shape[1] or (len(unknown) and is_default_index):
        return rows.to_numpy()
    if len(unknown):
        raise ValueError(f"it has the labels {format_names(unknown)}, which are not coefficients")
    return rows.reindex(columns=labels, fill_value=0).to_numpy()
