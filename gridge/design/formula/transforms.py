"""Stateful transforms, learnt from parts that may be on other machines."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import patsy

from gridge.design.formula.patsy_internals import extract_patsy_state
from gridge.design.formula.portable import resolve_object
from gridge.numerics.arrays import Array

# A standard deviation below this fraction of the mean is float64 rounding error.
CONSTANT_TOLERANCE = 1e-14

_CENTER = patsy.center.__patsy_stateful_transform__
_STANDARDIZE = patsy.standardize.__patsy_stateful_transform__
_TENSOR_PRODUCT = patsy.te.__patsy_stateful_transform__
_SPLINES = [spline.__patsy_stateful_transform__ for spline in (patsy.bs, patsy.cr, patsy.cc)]


@dataclass(frozen=True)
class Moments:
    """The state of ``center`` and ``standardize``. Unlike patsy's, it merges across parts."""

    count: int
    mean: Array
    sum_of_squares: Array
    rescale: bool

    def __add__(self, other: Moments) -> Moments:
        count, difference = self.count + other.count, other.mean - self.mean
        sum_of_squares = (
            self.sum_of_squares
            + other.sum_of_squares
            + difference**2 * self.count * other.count / count
        )
        return Moments(
            count, self.mean + difference * other.count / count, sum_of_squares, self.rescale
        )

    def transform(self, x: Any, center: bool = True, rescale: bool = True, ddof: int = 0) -> Array:
        values = np.asarray(x, float) - self.mean * center
        if not (rescale and self.rescale):
            return values
        if not np.all(self.sum_of_squares > self.count * (CONSTANT_TOLERANCE * self.mean) ** 2):
            raise ValueError("it is constant, so it cannot be standardised")
        return values / np.sqrt(self.sum_of_squares / (self.count - ddof))


def estimate_column_count(kind: type, args: list[Any], keywords: dict[str, Any]) -> int:
    """A spline's number of columns, to within its degree, before any is computed."""
    if kind is _TENSOR_PRODUCT:
        return prod(np.shape(basis)[1] for basis in args if np.ndim(basis) == 2)
    if kind not in _SPLINES:
        return 1
    parameters = dict(zip(("x", "df", "knots"), args, strict=False)) | keywords
    return int(
        parameters.get("df") or np.size(parameters.get("knots", ())) + parameters.get("degree", 0)
    )


def collect_statistics(kind: type, args: list[Any], keywords: dict[str, Any]) -> Any:
    """What a transform needs from one part. For a spline's quantiles, that is the whole column."""
    if kind not in (_CENTER, _STANDARDIZE):
        return args, keywords
    values = np.asarray(args[0] if args else keywords["x"], float)
    mean = values.mean(axis=0)
    return Moments(len(values), mean, ((values - mean) ** 2).sum(axis=0), kind is _STANDARDIZE)


def fit_transform(kind: type, statistics: list[Any]) -> Any:
    """The transform's finished state, ready to be pickled."""
    if isinstance(statistics[0], Moments):
        return sum(statistics[1:], statistics[0])
    transform = kind()
    for args, keywords in statistics:
        transform.memorize_chunk(*args, **keywords)
    transform.memorize_finish()
    return extract_patsy_state(transform)


def apply_transform(state: Any, args: list[Any], keywords: dict[str, Any]) -> Array:
    try:
        return np.asarray(resolve_object(state).transform(*args, **keywords), float)
    except NotImplementedError as error:
        # patsy's way of saying so.
        raise ValueError(
            "some values lie outside the spline's knots. Fit with a lower_bound= and an "
            "upper_bound= that cover them, or use cr(), which extrapolates."
        ) from error
