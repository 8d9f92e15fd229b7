"""The covariance of the jackknife estimate, and the degrees of freedom of its Wald tests."""

import numpy as np
from scipy.linalg import block_diag

from gridge.inference.jackknife.form import Solution, compute_pair_products
from gridge.inference.jackknife.units import JackknifeEquations, JackknifeUnits, ScoreSums
from gridge.numerics.arrays import Array


def compute_sandwich(
    solution: Solution, equations: JackknifeEquations, units: JackknifeUnits, sums: ScoreSums
) -> Array:
    """The sandwich on Q and V, with the many-instrument term of Chao and others (2012)."""
    products = compute_pair_products(units.moments, equations.smoother, sums.own_products)
    error, regressors = equations.error, equations.regressors
    term = regressors.T @ np.einsum("acbd,c,b->ad", products, error, error) @ regressors
    # Its expectation is positive semidefinite, so a negative part is only noise.
    values, vectors = np.linalg.eigh(term + term.T)
    control_count = len(sums.meat) - len(term)
    meat = sums.meat.copy()
    meat[control_count:, control_count:] += (vectors * np.maximum(values, 0) / 2) @ vectors.T
    bread = block_diag(np.eye(control_count), solution.bread)
    return bread @ meat @ bread


def compute_effective_df(solution: Solution, covariance: Array, df: float) -> float:
    """Satterthwaite's, for a variance that has ``df`` and is divided by the estimated signal.

    The signal's relative variance is about 4/mu^2 at the concentration parameter mu^2.
    """
    count = len(solution.bread)
    unexplained = 1 - np.clip(solution.least_signal, 0, 1)
    largest = np.linalg.eigvalsh(covariance[-count:, -count:])[-1]
    inverse_concentration = unexplained * largest / (solution.error @ solution.error)
    return max(1 / (1 / df + 2 * float(inverse_concentration)), 1.0)
