import numpy as np
import pytest
import statsmodels.api as sm

from gridge import Adaptive, Explicit, Fixed, GRidge, GRidgeError, HoerlKennard, Laplace, Ridge
from tests.helpers import assert_close, make_collinear, standardize_columns

PROPER = [Adaptive(), Explicit(), HoerlKennard(), Laplace(), Ridge("gcv"), Fixed([0.1, 5, 2, 40])]


def compute_posterior_precision(results, x, weights=1.0):
    return np.linalg.inv(results.prior_cov) + x.T * weights @ x / results.scale


@pytest.mark.parametrize("rule", PROPER, ids=repr)
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_equations_19_and_20_reproduce_params(rule, cov_type):
    y, exog = make_collinear(40, 4)
    results = GRidge(y, exog).fit(rule, cov_type=cov_type, robust_shrinkage=True)
    x, basis = exog[:, 1:] - exog[:, 1:].mean(axis=0), results.basis.to_numpy()
    z = x @ basis
    assert_close(
        np.linalg.solve(compute_posterior_precision(results, x), x.T @ y / results.scale),
        results.params[1:],
        1e-8,
    )
    p, kappa = results.eigenvectors.to_numpy(), results.components.kappa.to_numpy()
    assert_close(basis @ np.linalg.solve(p * kappa @ p.T + z.T @ z, z.T @ y), results.params[1:])
    assert_close(results.components.prior_sd**2, results.scale / kappa)


@pytest.mark.parametrize("rule", [Adaptive(), Ridge(2), Ridge("reml")], ids=repr)
@pytest.mark.parametrize("shape", [(40, 4), (10, 25)])
def test_posterior_vs_normal_closed_form(rule, shape):
    y, exog = make_collinear(*shape, correlation=0.3)
    weights = np.random.default_rng(0).uniform(2, 9, len(y))
    results = GRidge(y, exog, weights=weights).fit(rule, inference="posterior")
    precision = exog.T * weights @ exog / results.scale
    precision[1:, 1:] += np.linalg.inv(results.prior_cov)
    covariance = np.linalg.inv(precision)
    assert_close(results.params, covariance @ exog.T @ (weights * y) / results.scale, 1e-6)
    assert_close(results.cov_params(), covariance, 1e-6)
    assert_close(results.bse**2, covariance.diagonal(), 1e-6)
    assert_close(results.conf_int().mean(axis=1), results.params)
    new = exog[:3] + 1
    assert_close(results.get_prediction(new).se_mean ** 2, np.diag(new @ covariance @ new.T), 1e-6)
    gap = results.params.to_numpy()[1:3]
    assert_close(
        results.f_test("x1, x2").fvalue, gap @ np.linalg.solve(covariance[1:3, 1:3], gap) / 2, 1e-6
    )
    assert "credible" in str(results.summary())


def test_flat_and_point_mass_priors_have_no_nan():
    model = GRidge(*make_collinear(40, 4))
    flat, point = model.fit(Ridge(0)), model.fit(Ridge(np.inf), inference="posterior")
    assert_close(flat.prior_cov, np.diag([np.inf] * 4))
    assert_close(point.prior_cov, np.zeros((4, 4)))
    assert_close(point.pvalues[1:], np.ones(4))
    mixed = model.fit(Fixed([0, 1, np.inf, 1]))
    assert not mixed.prior_cov.isna().any(axis=None)
    assert not mixed.components.isna().any(axis=None)


@pytest.mark.parametrize("rule", PROPER, ids=repr)
def test_exact_inference_vs_ols(rule):
    y, exog = make_collinear(40, 4)
    results, ols = GRidge(y, exog).fit(rule, inference="exact"), sm.OLS(y, exog).fit()
    assert_close(results.pvalues, ols.pvalues, 1e-8)
    assert_close(results.conf_int(), ols.conf_int())
    prediction = results.get_prediction(exog[:4])
    assert_close(prediction.conf_int(obs=True), ols.get_prediction(exog[:4]).conf_int(obs=True))
    assert_close(prediction.predicted_mean, results.fittedvalues[:4])
    assert_close(prediction.se_mean**2, np.diag(exog[:4] @ results.cov_params() @ exog[:4].T))


@pytest.mark.parametrize("rule", [Adaptive(), Explicit(), Laplace()], ids=repr)
def test_sampling_se_vs_simulation(rule):
    _, exog = make_collinear(80, 8, correlation=0.8)
    rng = np.random.default_rng(1)
    mean = standardize_columns(exog) @ rng.normal(size=8) / 3
    fits = [GRidge(mean + rng.normal(size=80), exog).fit(rule) for _ in range(400)]
    ratios = np.mean([fit.sampling_se for fit in fits], axis=0) / np.std(
        [fit.params for fit in fits], axis=0
    )
    assert np.mean((ratios > 0.8) & (ratios < 1.25)) >= 0.8


def test_known_scale_without_residual_df():
    y, exog = make_collinear(5, 4)
    model = GRidge(y, exog)
    with pytest.raises(GRidgeError, match="scale="):
        model.fit(inference="exact")
    with pytest.raises(GRidgeError, match="needs residuals"):
        model.fit(cov_type="HC1")
    results = model.fit(Explicit(), scale=2.0, inference="exact")
    half = 1.959963984540054 * np.sqrt(2 * np.linalg.inv(exog.T @ exog).diagonal())
    assert_close(results.conf_int()[1], np.linalg.solve(exog, y) + half, 1e-8)


def test_invariance_to_weight_scale():
    y, exog = make_collinear(40, 4)
    weights = np.random.default_rng(0).uniform(0.1, 3, 40)
    small, large = (GRidge(y, exog, weights=weights * size).fit() for size in (1, 1e9))
    assert_close(large.params, small.params)
    assert_close(large.bse, small.bse)
    assert_close(large.prior_cov, small.prior_cov)
