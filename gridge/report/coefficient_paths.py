"""Read one term, or a list of columns, as an ordered path: an event study or a lag profile."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gridge.design.base import Encoder
from gridge.design.formula.encoder import FormulaEncoder
from gridge.design.formula.variables import get_direct_column
from gridge.design.roles import find_columns
from gridge.exceptions import GRidgeError, suggest_choice
from gridge.numerics.arrays import Array, build_unit_rows

# A gap of more than this many median gaps is drawn as a break of BREAK_WIDTH of them. A code such
# as -1000 for "never treated" would otherwise take up the whole axis.
MAX_GAP_RATIO, BREAK_WIDTH = 10, 2


@dataclass(frozen=True)
class CoefficientPath:
    labels: list[Any]
    positions: Array
    matrix: Array  # points x k: the combination of coefficients at each
    reference: int | None  # the point whose row is zero
    axis_name: str
    breaks: Array  # the indices of the points that follow a break


def read_path(encoder: Encoder, path: Any, reference: Any) -> CoefficientPath:
    """``path`` is a term, a list of columns, or a mapping from columns to positions."""
    axis_name, is_sorted = "", True
    if isinstance(path, str) and (term := _read_categorical_term(encoder, path)):
        axis_name, labels, matrix = term
    elif isinstance(path, Mapping):
        labels = list(path.values())
        columns = [find_columns([name], encoder, "path") for name in path]
        if any(len(matches) != 1 for matches in columns) or len(set(labels)) < len(labels):
            raise GRidgeError("path must map single columns to distinct positions.")
        matrix = build_unit_rows(np.array(columns, int).ravel(), len(encoder.names))
        if reference is not None and reference not in labels:
            labels.append(reference)
            matrix = np.vstack([matrix, np.zeros(len(encoder.names))])
    else:
        labels, matrix = _read_columns(encoder, path, reference)
        is_sorted = False
    if not matrix.any():
        raise GRidgeError("path holds no coefficient. Pass a term or a list of columns.")

    if reference is not None:
        if reference not in labels:
            raise GRidgeError(
                f"reference={reference!r} is not on the path. {suggest_choice(reference, labels)}"
            )
        matrix = matrix - matrix[labels.index(reference)]
    numbers = pd.to_numeric(pd.Series(list(map(str, labels))), errors="coerce").to_numpy(float)
    positions, breaks = np.arange(float(len(labels))), np.array([], int)
    if is_sorted and len(labels) > 1 and np.isfinite(numbers).all():
        order = np.argsort(numbers)
        labels, matrix, gaps = [labels[i] for i in order], matrix[order], np.diff(numbers[order])
        if gaps.min() > 0:
            typical = np.quantile(gaps, 0.5, method="lower")
            breaks = np.flatnonzero(gaps > MAX_GAP_RATIO * typical) + 1
            positions = numbers[order]
            for index in breaks:
                positions[:index] += gaps[index - 1] - BREAK_WIDTH * typical
    zero_rows = np.flatnonzero(~matrix.any(axis=1)).tolist()
    origin = next(iter(zero_rows), None) if reference is None else labels.index(reference)
    return CoefficientPath(labels, positions, matrix, origin, axis_name, breaks)


def _read_columns(encoder: Encoder, path: Any, reference: Any) -> tuple[list[Any], Array]:
    """In the order given. The list may name an omitted reference, which then has a zero row."""
    labels, rows = [], []
    for item in path if np.iterable(path) and not isinstance(path, str) else [path]:
        if reference is not None and item == reference and item not in encoder.names:
            labels.append(item)
            rows.append(np.zeros((1, len(encoder.names))))
        else:
            columns = find_columns([item], encoder, "path")
            labels += [encoder.names[column] for column in columns]
            rows.append(build_unit_rows(np.array(columns, int), len(encoder.names)))
    return labels, np.vstack([np.empty((0, len(encoder.names))), *rows])


def _read_categorical_term(encoder: Encoder, name: str) -> tuple[str, list[Any], Array] | None:
    """The variable, levels and level effects of a term such as ``treated:C(year)``."""
    columns = find_columns(name, encoder, "path")
    if not isinstance(encoder, FormulaEncoder) or columns not in encoder.terms.values():
        return None
    # patsy codes the lower-order parts of a term first, if the model lacks them.
    product, owned = next(
        (product, owned)
        for product, owned in encoder.coding.iterate_products()
        if owned.start <= columns[-1] < owned.stop
    )
    if not product.contrasts:
        return None
    formula_factor, contrast = max(product.contrasts.items(), key=lambda item: len(item[1]))
    if contrast.shape[1] != len(product.names):
        raise GRidgeError(
            f"Term {product.term!r} holds several paths. Write the other variables as 0/1 "
            f"numbers, or pass one path's columns as a list, such as [{product.names[0]!r}, ...]."
        )
    matrix = np.zeros((len(contrast), len(encoder.names)))
    matrix[:, owned] = contrast
    (expression,) = (e for e in encoder.formula_factors if e.name == formula_factor)
    column = get_direct_column(expression)
    variable = formula_factor if column is None else str(column)
    return variable, encoder.coding.levels[formula_factor].tolist(), matrix
