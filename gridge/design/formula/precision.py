"""Carry the rounding error of float32 columns through the formula factors to the design."""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from gridge.design.formula.coding import Coding
from gridge.design.formula.reader import EvaluatedPart
from gridge.numerics.arrays import Array

# The powers of a column far from zero are nearly dependent, but they share its rounding errors
# and so stay distinct. A column in several terms is therefore taken as exact if its mean is this
# many standard deviations, unless those are themselves within this many rounding errors.
MIN_OFFSET_RATIO, MIN_RESOLVED_ERROR_COUNT = 30, 100


def measure_rounding_errors(part: EvaluatedPart, terms: list[tuple[str, ...]]) -> dict[str, Array]:
    """For each numeric formula factor with a rounded input, two sums of squares that add over
    parts: of its errors and of its values."""
    table, sums = part.attributes.table, {}
    if not table.has_rounded_columns:
        return {}
    columns = {e.name: list(e.columns.values()) for e in part.expressions}
    use_counts: Counter[Hashable] = Counter(c for t in terms for name in t for c in columns[name])
    for name, value in part.values.items():
        if not isinstance(value, np.ndarray) or not value.size:
            continue
        sum_of_squares, errors = np.sum(value**2), []
        for column in filter(table.get_precision, columns[name]):
            inputs, precision = np.asarray(table[column])[part.kept], table.get_precision(column)
            inputs = inputs[np.isfinite(inputs)]
            size, deviation = (abs(inputs.mean()), inputs.std()) if inputs.size else (0, 0)
            is_resolved = deviation > MIN_RESOLVED_ERROR_COUNT * precision * size
            if use_counts[column] > 1 and is_resolved and size > MIN_OFFSET_RATIO * deviation:
                continue
            errors.append(precision**2 * sum_of_squares)
            if len(columns[name]) == 1 and deviation:
                # Centring removes a column's mean, but not the error that is proportional to it.
                errors.append((precision * size / deviation) ** 2 * value.var() * value.size)
        if errors and sum_of_squares:
            sums[name] = np.array([max(errors), sum_of_squares])
    return sums


def compute_precisions(coding: Coding, response: str, sums: dict[str, Array]) -> Array | None:
    """The relative rounding error of each column of [X y]; None if all are float64's."""
    if not sums:
        return None
    relative = {name: float(np.sqrt(errors / values)) for name, (errors, values) in sums.items()}
    by_product = [
        max((relative.get(name, 0.0) for name in product.factors), default=0.0)
        for product in coding.products
    ]
    widths = [len(product.names) for product in coding.products]
    return np.append(np.repeat(by_product, widths), relative.get(response, 0.0))
