"""The global minimum of a smooth criterion of one positive number."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from gridge.numerics.arrays import Array

CANDIDATE_COUNT = 3
# Values of a criterion that agree this closely differ only by rounding.
FLATNESS_TOLERANCE = 1e-12
_NODES = chebyshev.chebpts1(14)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))


def find_global_minimum(
    criterion: Callable[[Array], Array], lowest: float, highest: float, step: float = 0.5
) -> float:
    """Where a vectorised criterion is least, in two calls, as each may be a pass over the data.

    The first call scans a grid of ``step`` in the logarithm. The second fits a polynomial
    around each of the best local minima, whose stationary point is then found exactly. A
    minimum at an end returns that very end, and a flat criterion returns ``highest``.
    """
    span = np.log(highest) - np.log(lowest)
    grid, spacing = np.linspace(np.log(lowest), np.log(highest), int(span / step) + 2, retstep=True)
    values = criterion(np.exp(grid))
    margin = FLATNESS_TOLERANCE * np.abs(values.min())
    candidates = [(values[-1] - 2 * margin, highest), (values[0] - margin, lowest)]

    local_minima = 1 + np.flatnonzero((values[1:-1] <= values[:-2]) & (values[1:-1] <= values[2:]))
    centers = grid[local_minima[np.argsort(values[local_minima])[:CANDIDATE_COUNT]]]
    if centers.size:
        node_values = criterion(np.exp(centers[:, None] + spacing * _NODES).ravel())
        for center, local in zip(centers, node_values.reshape(len(centers), -1), strict=True):
            series = _TO_SERIES @ local
            roots = chebyshev.chebroots(chebyshev.chebder(series))
            points = np.append(roots.real[(roots.imag == 0) & (np.abs(roots) < 1)], 0.0)
            minima = chebyshev.chebval(points, series)
            candidates.append((minima.min(), np.exp(center + spacing * points[minima.argmin()])))
    return float(min(candidates)[1])
