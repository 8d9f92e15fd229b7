"""Preconditioned conjugate gradients for several right-hand sides at once."""

from collections.abc import Callable

import numpy as np

from gridge.numerics.arrays import Array, compute_column_norms


def run_conjugate_gradients(
    multiply: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    target: Array,
    tolerances: Array,
    max_iterations: int,
) -> Array | None:
    """Solve a consistent positive semidefinite system; None if it does not converge.

    Each column of ``target`` stops once its residual is as short as its entry in ``tolerances``.
    Unlike scipy's solver, this one shares each product with the matrix among the columns.
    """
    solution, residual = np.zeros_like(target), target.copy()
    active = np.arange(target.shape[1])
    direction, previous = np.zeros_like(target), np.ones(len(active))
    for _ in range(max_iterations):
        pending = ~(compute_column_norms(residual) <= tolerances[active])
        if not pending.any():
            return solution
        if not pending.all():
            active, previous = active[pending], previous[pending]
            residual, direction = residual[:, pending], direction[:, pending]
        preconditioned = precondition(residual)
        current = np.einsum("ij,ij->j", residual, preconditioned)
        direction = preconditioned + direction * (current / previous)
        product = multiply(direction)
        curvatures = np.einsum("ij,ij->j", direction, product)
        if not ((curvatures > 0) & (current > 0)).all():
            return None
        solution[:, active] += direction * (current / curvatures)
        residual -= product * (current / curvatures)
        previous = current
    return None
