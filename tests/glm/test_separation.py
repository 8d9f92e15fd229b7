import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import gridge.formula.api as grf
from gridge import GRidgeError, GRidgeGLM, Ridge


@pytest.fixture(scope="module")
def separated_data(data):
    is_flagged = data.g == "r"
    return data.assign(
        flag=is_flagged * 1.0,
        binary=data.binary * ~is_flagged,
        claims=data.claims * ~is_flagged,
        positive=data.a > 0,
    )


@pytest.mark.parametrize("family", ["logit", "probit"])
def test_complete_separation_gives_finite_estimates(separated_data, family):
    result = grf.gridge_glm("positive ~ b + a + c", separated_data, family=family).fit()
    lower, upper = result.conf_int().loc["a"]
    assert 0 < lower < result.params["a"] < upper < np.inf
    assert result.separating_terms == ["a"]
    assert "Separation: 'a' predicts all outcomes" in str(result.summary())
    assert result.compare_ml().coefficients.ml_coef.isna().all()


@pytest.mark.parametrize(("response", "family"), [("binary", "logit"), ("claims", "poisson")])
def test_quasi_separation_vs_fit_on_unseparated_rows(separated_data, response, family):
    result = grf.gridge_glm(f"{response} ~ a + b + flag", separated_data, family=family).fit()
    assert result.separating_terms == ["flag"]
    assert -20 < result.conf_int().loc["flag", 0] < result.conf_int().loc["flag", 1] < 0
    reference = smf.glm(
        f"{response} ~ a + b", separated_data.query("flag == 0"), family=result.family
    ).fit()
    maximum = result.compare_ml().coefficients
    assert_allclose(maximum.ml_coef, [*reference.params, np.nan], 1e-5)
    assert_allclose(maximum.ml_std_err, [*reference.bse, np.nan], 1e-4)


def test_separated_base_level_is_named(separated_data):
    result = grf.gridge_glm("binary ~ a + C(g, Treatment('r'))", separated_data).fit()
    assert result.separating_terms == ["C(g, Treatment('r'))"]


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"rule": Ridge(0)}, "'flag' predicts some.*Use a rule that shrinks"),
        ({"unpenalized": "flag"}, {}, "'flag' predicts some.*out of unpenalized"),
        ({}, {"inference": "exact"}, "no finite estimate"),
    ],
)
def test_infinite_estimates_raise(separated_data, options, arguments, message):
    with pytest.raises(GRidgeError, match=message):
        grf.gridge_glm("binary ~ a + b + flag", separated_data, **options).fit(**arguments)


@pytest.mark.parametrize("family", ["logit", "probit", "poisson"])
def test_detection_vs_linear_program(family):
    detections = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = np.column_stack([np.ones(16), rng.normal(size=(16, 2)), rng.random((16, 2)) < 0.3])
        y = (x[:, 1] + rng.logistic(size=16) > 0) * 1.0
        signed = x * (2 * y - 1)[:, None]
        fixed = x[y > 0] if family == "poisson" else np.zeros((1, 5))
        program = linprog(
            -signed.sum(axis=0), -signed, np.zeros(16), fixed, np.zeros(len(fixed)), (-1, 1)
        )
        detections.append(bool(GRidgeGLM(y, x, family).fit(Ridge(1)).separating_terms))
        assert detections[-1] == (program.fun < -1e-6)
    assert 0 < sum(detections) < len(detections)


def test_outlier_is_not_separation(data):
    frame = pd.concat([data, data[:1].assign(a=1e6, binary=1)], ignore_index=True)
    result = grf.gridge_glm("binary ~ a + c", frame).fit(Ridge(0))
    expected = smf.glm("binary ~ a + c", data, family=sm.families.Binomial()).fit()
    assert_allclose(result.params, expected.params, 1e-6)


def test_reml_under_complete_separation_keeps_separating_slope():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.normal(size=240), "a": rng.uniform(1, 5, 240)})
    data = data.assign(g=rng.choice(list("pqr"), 240), y=data.x > 0)
    for row_count in 160, 200, 240:
        results = grf.gridge_glm("y ~ x + a + g", data[:row_count]).fit(Ridge("reml"))
        assert results.deviance < results.null_deviance / 10


def test_cross_validation_under_complete_separation_names_remedy(separated_data):
    with pytest.raises(GRidgeError, match=r"'a' predicts all outcomes.*k goes to 0"):
        grf.gridge_glm("positive ~ a + b", separated_data).fit(Ridge("gcv"), maxiter=30)


def test_predict_gives_nan_for_separated_groups(data):
    data = data.assign(claims=data.claims * (data.firm != 3))
    results = grf.gridge_glm("claims ~ a | firm + year", data, family="poisson").fit()
    expected = results.fittedvalues.reindex(data.index)
    assert expected.isna().equals(data.firm == 3)
    assert_allclose(results.predict(data), expected)
    assert_allclose(results.get_prediction(data).predicted_mean, expected, 1e-6)
