import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import RidgeCV

import gridge.formula.api as grf
from gridge import Adaptive, GRidge, Ridge
from gridge.priors.mixture import fit_mixture
from tests.helpers import LONGLEY, assert_close, load_longley, make_collinear, standardize_columns


@pytest.mark.parametrize(
    ("count", "df"), [(1, 5), (6, 9), (2, 0), (30, 0), (300, 0), (200, np.inf)]
)
def test_gamma_vs_brute_force_quadrature(count, df):
    rng = np.random.default_rng(count)
    eigenvalues = np.geomspace(50, 0.05, count)
    theta = rng.normal(size=count) * np.sqrt(1 + eigenvalues)
    logits = np.arange(-35, 120, 0.02)
    log_weights, factors = [], []
    for power, weight in (0, 0.15), (1, 3), (1.5, 1):
        v_squared = np.exp(logits)[:, None] * 40 * eigenvalues**power / np.sum(eigenvalues**power)
        prior = stats.betaprime(0.5, 1).logpdf(np.exp(logits)) + logits + np.log(weight)
        squares = np.sum(theta**2 / (1 + v_squared), axis=1)
        deviance = squares if df == np.inf else (df + count) * np.log(df + squares)
        log_weights.append(prior - (np.log1p(v_squared).sum(axis=1) + deviance) / 2)
        factors.append(v_squared / (1 + v_squared))
    weights = np.exp(np.ravel(log_weights) - np.max(log_weights))
    expected = weights @ np.vstack(factors) / weights.sum()
    assert_close(fit_mixture(eigenvalues, theta, eigenvalues**-0.5, df, 40).gamma, expected, 1e-4)


def test_adaptive_vs_equation_16():
    results = grf.gridge(LONGLEY, load_longley()).fit()
    table = results.components
    root = table[table.theta.abs() >= results.threshold]
    assert results.threshold == 4.5
    assert list(table.regime) == ["root"] * 3 + ["shrink"] * 3
    assert_close(root.shrinkage, (1 + np.sqrt(1 - 4 / root.theta**2)) / 2)
    assert table.shrinkage.between(0, 1, "neither").all()


def test_small_df_resid_increases_threshold():
    assert_close(GRidge(*make_collinear(50, 45)).fit().threshold, stats.t.isf(0.01 / 45, 4), 1e-7)
    wide = GRidge(*make_collinear(20, 45)).fit()
    assert (wide.threshold, wide.inference, wide.df_resid) == (np.inf, "posterior", 0)


def test_continuity_at_threshold():
    y, exog = make_collinear(40, 4, correlation=0.999)
    # Term scales would rotate the components as y moves.
    results = GRidge(y, exog, standardize=False).fit()
    weakest = results.components.iloc[-1]
    centered = (exog - exog.mean(axis=0))[:, 1:]
    direction = centered @ results.eigenvectors.iloc[:, -1].to_numpy() * weakest.sigma
    sides = [
        GRidge(y + (theta - weakest.theta) * direction, exog, standardize=False).fit()
        for theta in (4.5 - 1e-7, 4.5 + 1e-7)
    ]
    assert [side.components.regime.iloc[-1] for side in sides] == ["shrink", "root"]
    assert_close(sides[0].params, sides[1].params, 1e-5)


def test_longley_slope_error_vs_ridge_cv():
    rng, x = np.random.default_rng(0), standardize_columns(load_longley())
    exog, errors = np.column_stack([np.ones(16), x]), np.zeros(2)
    for _ in range(150):
        truth = rng.normal(size=6)
        truth *= 1.5 / np.std(x @ truth)
        y = x @ truth + rng.normal(size=16)
        peer = RidgeCV(np.geomspace(1e-5, 1e5, 30)).fit(x, y).coef_
        errors += np.sum((np.array([GRidge(y, exog).fit().params[1:], peer]) - truth) ** 2, axis=1)
    assert errors[0] < 0.5 * errors[1]


@pytest.mark.parametrize("shape", [(50, 45), (50, 48), (40, 120)])
def test_wide_prediction_error_vs_ridge_cv(shape):
    errors = np.zeros(2)
    for seed in range(40):
        y, exog = make_collinear(shape[0] + 500, shape[1], seed, correlation=0.3, noise=4)
        train, z = slice(shape[0]), standardize_columns(exog)
        actual = GRidge(y[train], exog[train]).fit().predict(exog)
        peer = RidgeCV(np.geomspace(1e-3, 1e5, 60)).fit(z[train], y[train]).predict(z)
        errors += np.mean((np.array([actual, peer]) - y)[:, shape[0] :] ** 2, axis=1)
    assert errors[0] <= errors[1]


@pytest.mark.parametrize("rule", [Adaptive(), Ridge("gcv"), Ridge("reml")], ids=repr)
@pytest.mark.parametrize("columns", [39, 120])
def test_repeated_wide_rows_vs_weights(rule, columns):
    y, exog = make_collinear(40, columns, noise=5)
    counts = 1 + (np.arange(40) < 3)
    repeated = GRidge(y.repeat(counts), exog.repeat(counts, axis=0)).fit(rule)
    weighted = GRidge(y, exog, weights=counts).fit(rule)
    assert (repeated.df_resid, repeated.inference) == (0, "posterior")
    assert_close(
        repeated.fittedvalues, weighted.fittedvalues.repeat(counts), 0, atol=0.02 * y.std()
    )
    assert "Rows that repeat others: 3." in str(repeated.summary())


def test_perfect_fit_with_repeated_rows():
    _, exog = make_collinear(8, 5)
    for design in np.tile(exog, (2, 1)), np.tile([[1.0, 0], [1, 1]], (10, 1)):
        slopes = np.arange(design.shape[1]) + 1.0
        assert_close(GRidge(design @ slopes, design).fit().params, slopes)
