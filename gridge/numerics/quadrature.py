"""Many integrals at once, of functions that may jump.

scipy's adaptive routines take one integral at a time, which is too slow for a risk curve,
and a user's rule can jump anywhere, which defeats a fixed set of nodes.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev, legendre

from gridge.numerics.arrays import Array

# Summed over all panels, this still leaves a risk with eight correct digits.
PANEL_TOLERANCE = 1e-10
SPLIT_COUNT = 4
MAX_DEPTH = 20
MAX_PANELS = 2000  # for each integral

# The nodes include both ends, so that a jump cannot hide beyond the outermost one.
_NODES = chebyshev.chebpts2(25)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_WEIGHTS = chebyshev.chebval(1.0, chebyshev.chebint(_TO_SERIES, lbnd=-1))
# Enough for 14 digits of a normal density over 18 standard deviations.
_GAUSS_NODES, _GAUSS_WEIGHTS = legendre.leggauss(44)


def integrate_smooth(
    function: Callable[[Array, Array], Array], lower: Array, upper: Array
) -> Array:
    """``integrate_adaptively`` by one Gauss-Legendre rule, for a function that is analytic."""
    half_widths = (upper - lower) / 2
    nodes = lower[:, None] + half_widths[:, None] * (_GAUSS_NODES + 1)
    return function(nodes, np.arange(len(lower))[:, None]) @ _GAUSS_WEIGHTS * half_widths


def integrate_adaptively(
    function: Callable[[Array, Array], Array], lower: Array, upper: Array
) -> Array:
    """Integrate from each lower to each upper limit, splitting panels until they are resolved.

    ``function(x, integral_index)`` gets nodes of shape (panels, nodes) and a column with the
    index of each panel's integral. It returns shape (outputs, panels, nodes), and the result
    has shape (outputs, integrals).
    """
    count = len(lower)
    integral_index, start, width = np.arange(count), lower, upper - lower
    total: Array = np.zeros(1)
    for depth in range(MAX_DEPTH):
        start = (start[:, None] + width[:, None] * np.arange(SPLIT_COUNT) / SPLIT_COUNT).ravel()
        integral_index, width = (
            integral_index.repeat(SPLIT_COUNT),
            width.repeat(SPLIT_COUNT) / SPLIT_COUNT,
        )
        values = function(
            start[:, None] + width[:, None] * (_NODES + 1) / 2, integral_index[:, None]
        )
        areas = values @ _WEIGHTS * width / 2
        errors = np.abs(values @ _TO_SERIES[-3:].T).max(axis=-1) * width / 2
        is_unresolved = (errors > PANEL_TOLERANCE * np.maximum(np.abs(areas), 1)).any(axis=0)
        if depth == MAX_DEPTH - 1 or is_unresolved.sum() > MAX_PANELS * count:
            is_unresolved[:] = False
        total = total + np.array(
            [np.bincount(integral_index, area * ~is_unresolved, count) for area in areas]
        )
        if not is_unresolved.any():
            break
        integral_index, start, width = (
            integral_index[is_unresolved],
            start[is_unresolved],
            width[is_unresolved],
        )
    return total
