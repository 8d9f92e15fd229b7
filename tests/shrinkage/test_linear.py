import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import linear_model

from gridge import Adaptive, Explicit, GRidge, GRidgeError, Laplace, Ridge
from gridge.numerics.minimization import find_global_minimum
from gridge.shrinkage.selection import compute_press
from tests.helpers import (
    REFERENCE,
    RULES,
    assert_close,
    load_reference,
    make_collinear,
    standardize_columns,
)

PEERS = pd.read_csv(REFERENCE / "peers.csv").groupby(["data", "what"]).value
SETS = ["cement", "longley", "mtcars"]


def get_peer_values(name, quantity):
    return PEERS.get_group((name, quantity)).to_numpy()


def compute_brute_force_press(y, exog, k, weights=None):
    """Refit without each row in turn, on the columns as standardised once."""
    w = np.ones(len(y)) if weights is None else weights / weights.mean()
    x = np.asarray(exog)[:, 1:]
    x = x - np.average(x, axis=0, weights=w)
    x = sm.add_constant(x / np.sqrt(np.average(x**2, axis=0, weights=w)))
    penalty, total = k * np.diag(np.arange(x.shape[1]) > 0), 0
    for row in range(len(y)):
        others = w * (np.arange(len(y)) != row)
        params = np.linalg.solve(x.T * others @ x + penalty, x.T * others @ y)
        total += w[row] * (y[row] - x[row] @ params) ** 2
    return total


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("k", [0.1, 5])
def test_ridge_vs_mass_and_glmnet(name, k):
    params = GRidge(*load_reference(name)).fit(Ridge(k)).params
    assert_close(params, get_peer_values(name, f"lm.ridge {k}"))
    assert_close(params, get_peer_values(name, f"glmnet {k}"), 1e-6)


def test_ridge_vs_statsmodels():
    y, exog = make_collinear(40, 4)
    expected = sm.OLS(y, exog).fit_regularized(alpha=5 * exog.var(axis=0) / len(y), L1_wt=0)
    assert_close(GRidge(y, exog).fit(Ridge(5)).params, expected.params)


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize(("selector", "peer_selector"), [("gcv", "GCV.Cp"), ("reml", "REML")])
def test_selectors_vs_mgcv(name, selector, peer_selector):
    results = GRidge(*load_reference(name)).fit(Ridge(selector))
    assert_close([results.k], get_peer_values(name, f"{peer_selector} k"), 1e-4)
    assert_close([results.df_effective], get_peer_values(name, f"{peer_selector} edf"), 1e-5)
    assert_close(results.fittedvalues, get_peer_values(name, f"{peer_selector} fitted"), 1e-6)


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("selector", ["hkb", "lw"])
def test_selectors_vs_mass(name, selector):
    y, exog = load_reference(name)
    p = exog.shape[1] - 1
    assert_close(
        [GRidge(y, exog).fit(Ridge(selector)).k * (p - 2) / p],
        get_peer_values(name, f"MASS {selector}"),
    )


def test_cement_vs_published_values():
    y, exog = load_reference("cement")
    model = GRidge(y, exog)
    results = model.fit(Ridge(13 * 0.012))
    assert_close(results.params, [83.1906, 1.3046, 0.3017, -0.1378, -0.3470], atol=5e-5)
    assert_close(results.collinearity().vif.shrunk, [2.92917, 4.31848, 2.85177, 4.44723], atol=5e-6)
    published = {
        "hkb": 0.0130763,
        "lw": 0.0089703,
        "kibria": 0.0869957,
        "gcv": 0.0269394,
        "reml": 0.0119404,
    }
    assert_close(
        [model.fit(Ridge(name)).k / 13 for name in published], list(published.values()), atol=1e-7
    )
    assert_close(
        compute_press(
            results._estimate.fit.form, model._problem.design.rows, np.array([13 * 0.012])
        ),
        [92.8977],
        atol=1e-4,
    )


@pytest.mark.parametrize("shape", [(60, 5), (3000, 8), (20, 19), (15, 60)])
def test_ridge_vs_scikit_learn(shape):
    y, exog = make_collinear(*shape)
    z = standardize_columns(exog)
    expected = linear_model.Ridge(3.0).fit(z, y)
    results = GRidge(y, exog).fit(Ridge(3.0))
    assert_close(results.params[1:] * exog[:, 1:].std(axis=0), expected.coef_, 1e-8)
    assert_close(results.fittedvalues, expected.predict(z), 1e-8)
    raw = linear_model.Ridge(3.0).fit(exog[:, 1:], y)
    assert_close(
        GRidge(y, exog, standardize=False).fit(Ridge(3.0)).params,
        [raw.intercept_, *raw.coef_],
        1e-8,
    )


@pytest.mark.parametrize("shape", [(30, 6), (16, 14), (15, 40)])
@pytest.mark.parametrize("weighted", [False, True])
def test_leave_one_out_vs_brute_force(shape, weighted):
    y, exog = make_collinear(*shape, seed=1, noise=2)
    weights = np.random.default_rng(1).uniform(0.3, 3, len(y)) if weighted else None
    k = GRidge(y, exog, weights=weights).fit(Ridge("loo")).k
    candidates = [k * 0.999, k * 1.001, *np.geomspace(1e-3, 1e4, 25)]
    assert compute_brute_force_press(y, exog, k, weights) < min(
        compute_brute_force_press(y, exog, r, weights) for r in candidates
    )


def test_leave_one_out_skips_singleton_dummy_row():
    y, exog = make_collinear(30, 4, noise=3)
    with_singleton = np.column_stack([exog, np.arange(30) == 0])
    k = GRidge(y, with_singleton, unpenalized=[5], standardize=False).fit(Ridge("loo")).k
    assert_close(k, GRidge(y[1:], exog[1:], standardize=False).fit(Ridge("loo")).k, 1e-7)


def test_global_minimum_of_bimodal_and_flat_criteria():
    def compute_bimodal_criterion(k):
        return 3 - np.exp(-((np.log(k) + 6.2) ** 2)) - 1.001 * np.exp(-((np.log(k) - 7.26) ** 2))

    assert_close(find_global_minimum(compute_bimodal_criterion, 1e-8, 1e8), np.exp(7.26), 1e-8)
    assert find_global_minimum(np.ones_like, 1e-3, 1e3) == 1e3
    assert find_global_minimum(np.log1p, 1e-3, 1e3) == 1e-3


@pytest.mark.parametrize("shape", [(30, 4), (12, 30)])
def test_limits_of_k(shape):
    y, exog = make_collinear(*shape)
    model = GRidge(y, exog)
    shortest = np.linalg.pinv(standardize_columns(exog), 1e-10) @ y / exog[:, 1:].std(axis=0)
    for k in 0, 1e-11:
        assert_close(model.fit(Ridge(k)).params[1:], shortest, 1e-8)
    for k in 1e16, np.inf:
        assert_close(model.fit(Ridge(k)).params, [y.mean(), *np.zeros(shape[1])], atol=1e-12)
        assert "nan" not in str(model.fit(Ridge(k)).summary()).split()


def test_one_regressor_has_closed_forms():
    y, exog = make_collinear(25, 1, noise=0.5)
    model, ols = GRidge(y, exog), sm.OLS(y, exog).fit()
    for name in "gcv", "reml":
        assert_close(model.fit(Ridge(name)).k, 25 / (ols.fvalue - 1), 1e-7)
    for name in "hkb", "lw", "kibria":
        assert_close(model.fit(Ridge(name)).k, 25 / ols.fvalue)


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_orthogonal_response_has_zero_slopes(rule):
    y, exog = make_collinear(40, 4)
    results = GRidge(sm.OLS(y, exog).fit().resid + 5, exog).fit(rule)
    assert_close(results.params, [5, 0, 0, 0, 0], atol=1e-12)
    assert np.isfinite(results.bse).all()


def test_pure_noise_has_few_effective_parameters():
    _, exog = make_collinear(60, 10)
    noise = np.random.default_rng(2).normal(size=(40, 60))
    for rule in Adaptive(), Ridge("gcv"), Ridge("loo"), Ridge("reml"):
        assert np.median([GRidge(y, exog).fit(rule).df_effective for y in noise]) < 3


@pytest.mark.parametrize("rule", [r for r in RULES if r != Ridge(2.5)], ids=repr)
def test_perfect_fit_is_not_shrunk(rule):
    _, exog = make_collinear(30, 3)
    results = GRidge(exog @ [1, 2, -3, 4], exog).fit(rule)
    assert_close(results.params, [1, 2, -3, 4])
    assert "The fit is perfect" in str(results.summary())


@pytest.mark.parametrize(
    "rule", [Explicit(), Laplace(), Ridge("hkb"), Ridge("lw"), Ridge("kibria")], ids=repr
)
def test_rule_without_scale_raises(rule):
    model = GRidge(*make_collinear(10, 20))
    with pytest.raises(GRidgeError, match="scale=.*Adaptive"):
        model.fit(rule)
    results = model.fit(rule, scale=1.0)
    assert results.scale == 1
    assert np.isfinite(results.params).all()
