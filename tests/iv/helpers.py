"""Data, and the estimator written with dense n x n matrices."""

import numpy as np
import pandas as pd
from scipy import linalg

INSTRUMENTS = [f"z{index}" for index in range(8)]
ONE_ENDOGENOUS = f"y ~ 1 + a + b + [d ~ {' + '.join(INSTRUMENTS)}]"
TWO_ENDOGENOUS = ONE_ENDOGENOUS.replace("[d", "[d + e")


def make_data(row_count=120, seed=0, strength=1.0):
    """Correlated instruments, heteroskedastic errors, weights and unbalanced groups."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(row_count, len(INSTRUMENTS))) + rng.normal(size=(row_count, 1))
    a, b, u, v, t = rng.normal(size=(5, row_count))
    u *= 0.5 + np.abs(z[:, 0]) / 2
    d = strength * z[:, :4].mean(axis=1) + a + 0.6 * u + v
    e = strength * (z[:, 6] - z[:, 7]) + 0.5 * u + t
    return pd.DataFrame(z + 0.3 * a[:, None], columns=INSTRUMENTS).assign(
        a=a,
        b=5 + b,
        d=d,
        e=e,
        y=1 + a + d + u,
        w=rng.uniform(0.3, 3, row_count),
        firm=rng.integers(25, size=row_count),
        year=rng.integers(5, size=row_count),
    )


def build_annihilator(columns):
    return np.eye(len(columns)) - columns @ np.linalg.pinv(columns)


def build_ridge_hat(annihilator, instruments, penalty):
    partialled = annihilator @ instruments
    scaled = partialled / np.sqrt(np.mean(partialled**2, axis=0))
    gram = scaled.T @ scaled + penalty * np.eye(scaled.shape[1])
    return scaled @ np.linalg.solve(gram, scaled.T)


def compute_inverse_root(annihilator, is_same_unit):
    values, vectors = np.linalg.eigh(annihilator * is_same_unit)
    return vectors / np.sqrt(np.where(values > 1e-9, values, np.inf)) @ vectors.T


def build_jackknife_matrix(annihilator, hat, is_same_unit):
    adjustment = compute_inverse_root(annihilator, is_same_unit) @ annihilator
    return hat - adjustment.T @ (hat * is_same_unit) @ adjustment


def solve_hlim(matrix, annihilator, variables):
    """``variables`` are [y X]."""
    _, vectors = linalg.eigh(
        variables.T @ matrix @ variables, variables.T @ annihilator @ variables
    )
    return -vectors[1:, 0] / vectors[0, 0]
