"""The jackknife form, and the estimators that solve it."""

from dataclasses import dataclass

import numpy as np

from gridge.numerics.arrays import Array


@dataclass(frozen=True)
class Solution:
    """A root of the m estimating equations (N - root I) error = 0."""

    error: Array  # m + 1: the structural residual on V, with first entry 1
    root: float
    derivative: Array  # m x m

    @property
    def bread(self) -> Array:
        return np.linalg.inv(self.derivative)

    @property
    def least_signal(self) -> float:
        """The predicted fraction of the worst-predicted combination of regressors."""
        return float(np.linalg.eigvalsh(self.derivative)[0])

    @property
    def purged_regressors(self) -> Array:
        """(m + 1) x m: the endogenous regressors on V, made orthogonal to the residual."""
        error = self.error
        return (np.eye(len(error)) - np.outer(error, error) / (error @ error))[:, 1:]


def solve_form(form: Array, is_limited_information: bool) -> Solution:
    """2SLS or LIML if ``form`` is z'z; JIVE or HLIM if it is a jackknife form."""
    root = float(np.linalg.eigvalsh(form)[0]) if is_limited_information else 0.0
    derivative = form[1:, 1:] - root * np.eye(len(form) - 1)
    return Solution(np.append(1.0, -np.linalg.solve(derivative, form[1:, 0])), root, derivative)


def compute_jackknife_form(projections: Array, moments: Array, smoother: Array) -> Array:
    """N, from z (r x (m + 1)) and the moments sum_g s_ga s_gb' ((m + 1) x (m + 1) x r x r)."""
    return projections.T @ smoother @ projections - np.tensordot(moments, smoother)


def compute_pair_products(moments: Array, smoother: Array, own_products: Array) -> Array:
    """Entry [a, c, b, d] is the sum of (s_ga' C s_hb)(s_gc' C s_hd) over distinct units g, h.

    ``own_products`` [a, b, c, d] is the same sum over g = h.
    """
    products = np.tensordot(moments, smoother @ moments @ smoother, ((2, 3), (2, 3)))
    return products - own_products.transpose(0, 2, 1, 3)
