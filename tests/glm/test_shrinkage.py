"""Every rule gives the posterior mode under the prior that it reports."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import gridge.formula.api as grf
from gridge import Adaptive, Explicit, Fixed, GRidgeGLM, HoerlKennard, Laplace, Ridge, Smooth

RULES = [Adaptive(), Explicit(), HoerlKennard(), Laplace(), Fixed([1, 20, 3]), Ridge(7)]
RULES += [Ridge(selector) for selector in ("gcv", "loo", "reml", "hkb", "lw", "kibria")]


def assert_posterior_mode(result):
    """The score, by statsmodels, balances the equivalent prior; the constant is first."""
    model, params = result.model, result.params.to_numpy()
    score = sm.GLM(model.endog, model.exog, model.family).score(params, scale=result.scale)
    errors = (result.prior_cov @ score[1:] - params[1:]) / result.bse.iloc[1:]
    assert_allclose(errors, 0, atol=5e-3)
    assert abs(score[0]) < 1e-3


@pytest.mark.parametrize("rule", RULES, ids=repr)
@pytest.mark.parametrize(
    ("response", "family"), [("binary", "logit"), ("binary", "probit"), ("amount", "poisson")]
)
def test_fit_vs_posterior_mode(data, response, family, rule):
    result = grf.gridge_glm(f"{response} ~ a + b + c", data, family=family).fit(rule)
    assert_posterior_mode(result)
    assert result.df_effective < 4
    assert_allclose(result.deviance, np.sum(result.resid_deviance**2), 1e-8)


def test_frozen_rule_vs_posterior_mode():
    frozen_count = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(60, 8))
        result = GRidgeGLM(x.sum(axis=1) + rng.logistic(size=60) > 0, sm.add_constant(x)).fit(
            Explicit(2, 0.1)
        )
        assert_posterior_mode(result)
        frozen_count += "frozen" in str(result.summary())
    assert frozen_count


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from([(25, 40), (40, 3), (150, 8)]), st.floats(0, 6))
def test_default_convergence_and_outcome_symmetry(seed, shape, signal):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    y = signal * x[:, 0] + rng.logistic(size=shape[0]) > 0
    result, flipped = (GRidgeGLM(v, sm.add_constant(x)).fit() for v in (y, ~y))
    assert_posterior_mode(result)
    assert_allclose(flipped.params, -result.params, atol=1e-5)


def test_invariance_to_units_origin_and_base_level(data):
    result = grf.gridge_glm("binary ~ a * b + g", data).fit()
    moved = data.assign(a=data.a * 1e6 + 1e8, b=data.b - 2000)[::-1]
    other = grf.gridge_glm("binary ~ a * b + C(g, Treatment('r'))", moved).fit()
    assert_allclose(other.fittedvalues[::-1], result.fittedvalues, 1e-6)


def test_invariance_to_outcome_units(data):
    small, large = (
        grf.gridge_glm(f"I(amount * {unit}) ~ a + b + c", data, family="poisson").fit()
        for unit in (1e-7, 1e6 / 7)
    )
    assert small.cov_type == "HC1"
    assert_allclose(small.params.iloc[1:], large.params.iloc[1:], 1e-6)
    assert_allclose(small.conf_int().iloc[1:], large.conf_int().iloc[1:], 1e-6)


def test_proportions_vs_expanded_trials(data):
    trials = data.loc[data.index.repeat(data.trials)]
    is_success = trials.groupby(level=0).cumcount().to_numpy() < np.rint(
        trials.share * trials.trials
    )
    expected = grf.gridge_glm("y ~ a + b + g", trials.assign(y=is_success)).fit()
    result = grf.gridge_glm("share ~ a + b + g", data, weights="trials").fit()
    assert_allclose(result.params, expected.params, 1e-4)
    assert_allclose(result.conf_int(), expected.conf_int(), 1e-3)


def test_params_depend_on_cov_type_only_with_robust_shrinkage(data):
    model = grf.gridge_glm("amount ~ a + b + c", data, family="poisson")
    options = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}
    params = model.fit(cov_type="nonrobust").params
    assert_allclose(model.fit(**options).params, params, 1e-12)
    assert not np.allclose(model.fit(**options, robust_shrinkage=True).params, params, 1e-4)


def test_overdispersed_counts_use_pearson_dispersion(data):
    formula = "np.rint(amount) ~ a + b + c"
    model = grf.gridge_glm(formula, data, family="poisson")
    expected = sm.GLM(model.endog, model.exog, model.family).fit(scale="X2", tol=1e-12)
    assert_allclose(model.fit(Ridge(0), scale="X2").bse, expected.bse, 1e-6)
    assert_allclose(model.fit().scale, expected.scale, 0.05)
    assert model.fit().cov_type == "HC1"
    assert "overdispersed" in str(model.fit(Ridge(0)).summary())
    assert grf.gridge_glm("claims ~ a + b + c + g", data, family="poisson").fit().scale == 1


def test_infinite_penalty_vs_restricted_maximum_likelihood(data):
    model = grf.gridge_glm("binary ~ a + c", data, shrink_toward="a + c = 1")
    expected = sm.GLM(
        data.binary, sm.add_constant(data.a - data.c), model.family, offset=data.c
    ).fit(tol=1e-12)
    params = model.fit(Ridge(1e14)).params
    assert_allclose(params, [*expected.params, 1 - expected.params.iloc[1]], 1e-6)
    deviations = [abs(model.fit(rule).params.iloc[1:].sum() - 1) for rule in (Adaptive(), Ridge(0))]
    assert deviations[0] < deviations[1]


def test_unpenalized_column_has_zero_score(data):
    result = grf.gridge_glm("binary ~ a + b + c + g", data, unpenalized="a").fit()
    assert abs(result.resid_response @ data.a) < 1e-6 < abs(result.resid_response @ data.b)


def test_error_and_coverage_of_default_and_smoothness_prior():
    rng, truth = np.random.default_rng(2), np.linspace(0.3, 0, 10)
    errors, coverages = np.zeros(3), []
    for _ in range(12):
        x = rng.normal(size=(120, 10)) + rng.normal(size=(120, 1))
        model = GRidgeGLM(rng.random(120) < expit(x @ truth), sm.add_constant(x))
        smooth = Smooth([f"x{j}" for j in range(1, 11)])
        fits = model.fit(shrink_toward=smooth), model.fit(), model.fit(Ridge(0))
        errors += [np.sum((fit.params.iloc[1:] - truth) ** 2) for fit in fits]
        lower, upper = fits[1].conf_int().to_numpy()[1:].T
        coverages.append((lower < truth) & (truth < upper))
    assert errors[0] < errors[1] < errors[2] / 2
    assert np.mean(coverages) > 0.9
