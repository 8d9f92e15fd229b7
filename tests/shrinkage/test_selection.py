"""The searches for k against dense evaluations of their criteria."""

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import brentq

from gridge import GRidge, Ridge, Smooth
from gridge.numerics.error_variance import estimate_error_variance
from gridge.priors.prior import Prior
from gridge.shrinkage.canonical_form import build_canonical_form
from gridge.shrinkage.components import estimate_components
from tests.helpers import make_collinear, standardize_columns

SEARCHES = ["gcv", "loo", "reml"]
GRID = np.geomspace(1e-5, 1e9, 150)
# Of the logarithm of a criterion; the dense inverse loses digits at the smallest k.
CRITERION_TOLERANCE = 1e-6


def compute_log_criterion(name, response, free, penalized, penalties):
    """From the n x n matrix that takes the response to the residuals, for each penalty."""
    contrasts = null_space(free.T)
    kernel = contrasts.T @ penalized @ penalized.T @ contrasts
    k = np.minimum(penalties, 1e14)[:, None, None]
    covariances = np.eye(len(kernel)) + kernel / k
    projections = contrasts @ np.linalg.inv(covariances) @ contrasts.T
    residuals, diagonals = projections @ response, projections.diagonal(axis1=1, axis2=2)
    if name == "gcv":
        return np.log((residuals**2).sum(axis=1) / diagonals.sum(axis=1) ** 2)
    if name == "loo":
        return np.log(((residuals / diagonals) ** 2).sum(axis=1))
    return np.log(residuals @ response) + np.linalg.slogdet(covariances)[1] / len(kernel)


def assert_optimal(name, k, *regression):
    values = compute_log_criterion(name, *regression, np.append(GRID, max(k, GRID[0])))
    assert values[-1] <= values[:-1].min() + CRITERION_TOLERANCE


@pytest.mark.parametrize("name", SEARCHES)
def test_wide_search_vs_dense_criterion(name):
    outcomes = set()
    for seed in range(24):
        y, exog = make_collinear(12, (11, 12, 40)[seed % 3], seed, 0.5, (0.1, 3, 30, 1)[seed % 4])
        results = GRidge(y, exog).fit(Ridge(name))
        assert_optimal(name, results.k, y, exog[:, :1], standardize_columns(exog))
        notes = " ".join(results.summary().notes)
        is_upper, is_lower = results.k == np.inf, results.df_effective > len(y) - 1e-6
        assert ("upper end" in notes, "lower end" in notes) == (is_upper, is_lower)
        outcomes.add((is_upper, is_lower))
    assert len(outcomes) == 3


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("shape", [(30, 6), (12, 11), (12, 30)])
@pytest.mark.parametrize("free_count", [0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_search_under_general_prior_vs_dense_criterion(name, shape, free_count, seed):
    y, exog = make_collinear(*shape, seed, noise=2)
    rng, width = np.random.default_rng(seed), shape[1]
    mean, basis = rng.normal(size=width), np.eye(width) + 0.3 * rng.normal(size=(width, width))
    directions = rng.normal(size=(width, free_count))
    problem = GRidge(y, exog)._problem
    prior = Prior(mean, basis, directions if free_count else None)
    form = build_canonical_form(problem.likelihood, prior)
    components = estimate_components(form, estimate_error_variance(problem.likelihood))
    k = Ridge(name).shrink(components, problem.design.rows).k

    columns = standardize_columns(exog)
    free = np.column_stack([exog[:, 0], columns @ basis @ directions])
    assert_optimal(name, k, y - columns @ mean, free, columns @ basis)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("row_count", [10, 40])
def test_search_toward_smooth_lags_vs_dense_criterion(name, row_count):
    rng = np.random.default_rng(3)
    lags = rng.normal(size=(row_count, 14))
    y = lags @ np.sin(np.arange(14) / 3) + 0.3 * rng.normal(size=row_count)
    model = GRidge(y, np.column_stack([np.ones(row_count), lags]))
    results = model.fit(Ridge(name), shrink_toward=Smooth([f"x{j}" for j in range(1, 15)]))

    free = np.column_stack([np.ones(row_count), lags @ np.vander(np.arange(14), 2)])
    penalized = lags @ np.linalg.pinv(np.diff(np.eye(14), 2, axis=0))
    # The scale of k is gridge's own choice, so recover it from the effective parameters.
    squares = np.linalg.svd(null_space(free.T).T @ penalized, compute_uv=False) ** 2
    k = brentq(lambda k: 3 + np.sum(squares / (squares + k)) - results.df_effective, 0, 1e14)
    assert_optimal(name, k, y, free, penalized)


@pytest.mark.parametrize("name", SEARCHES)
def test_exact_tall_fit_notes_lower_end(name):
    y, exog = make_collinear(30, 3, noise=0)
    results = GRidge(y, exog).fit(Ridge(name))
    assert results.k == 0
    assert "lower end of its range, where nothing is shrunk" in " ".join(results.summary().notes)
