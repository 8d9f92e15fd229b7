"""Ridge(0) against statsmodels' GLM, Ridge(k) against scikit-learn, and effects against dummies."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.preprocessing import StandardScaler

import gridge.formula.api as grf
from gridge import GRidgeGLM, Ridge

LOGIT, POISSON = sm.families.Binomial(), sm.families.Poisson()
PROBIT = sm.families.Binomial(sm.families.links.Probit())
CASES = {
    "logit": ("binary", LOGIT, {}),
    "probit": ("binary", PROBIT, {}),
    "logit-offset": ("binary", LOGIT, {"offset": "known"}),
    "proportions": ("share", LOGIT, {"var_weights": "trials"}),
    "probit-proportions": ("share", PROBIT, {"var_weights": "trials", "offset": "known"}),
    "poisson": ("visits", POISSON, {"exposure": "days", "offset": "known"}),
    "amounts": ("amount", POISSON, {}),
}


def build_models(data, case):
    response, family, columns = CASES[case]
    formula = f"{response} ~ a + b + c + g"
    values = {argument: data[name] for argument, name in columns.items()}
    return (
        grf.gridge_glm(formula, data, family=family, **columns),
        smf.glm(formula, data, family=family, **values),
    )


def fit_reference(model, **options):
    return model.fit(tol=1e-12, tol_criterion="params", **options)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "cluster", "HAC"])
@pytest.mark.parametrize("case", CASES)
def test_unshrunk_fit_vs_statsmodels(data, case, cov_type):
    model, reference = build_models(data, case)
    keywords = {"cluster": {"groups": data.firm}, "HAC": {"maxlags": 2}}.get(cov_type)
    result = model.fit(Ridge(0), cov_type=cov_type, cov_kwds=keywords)
    expected = fit_reference(reference, cov_type=cov_type, cov_kwds=keywords)
    for name in "params", "bse", "tvalues", "deviance", "df_resid", "scale":
        assert_allclose(getattr(result, name), getattr(expected, name), 1e-6, err_msg=name)
    assert_allclose(result.pvalues, expected.pvalues, atol=1e-7)
    assert_allclose(result.conf_int(), expected.conf_int(), 1e-5)


@pytest.mark.parametrize("case", CASES)
def test_residuals_and_null_model_vs_statsmodels(data, case):
    model, reference = build_models(data, case)
    result, expected = model.fit(Ridge(0)), fit_reference(reference)
    names = ["fittedvalues", "resid_response", "resid_pearson", "resid_deviance", "pearson_chi2"]
    for name in [*names, "null_deviance", "df_model"]:
        assert_allclose(getattr(result, name), getattr(expected, name), 1e-6, 1e-7, err_msg=name)
    if "var_weights" in CASES[case][2]:
        # statsmodels counts the trials in its log-likelihood only for a response of two columns.
        counts = np.rint(np.column_stack([data.share, 1 - data.share]) * data[["trials"]].values)
        family = sm.families.Binomial(reference.family.link)
        offset = data.known if "offset" in CASES[case][2] else None
        expected = fit_reference(sm.GLM(counts, reference.exog, family, offset))
    for name in "llf", "aic", "bic_llf":
        assert_allclose(getattr(result, name), getattr(expected, name), 1e-6, err_msg=name)
    assert_allclose(result.llnull, expected.llf - (expected.null_deviance - expected.deviance) / 2)
    for kind in ("cs", "mcf") * (case != "probit-proportions"):
        assert_allclose(result.pseudo_rsquared(kind), expected.pseudo_rsquared(kind), 1e-6)


@pytest.mark.parametrize("k", [0.3, 40.0])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("family", ["logit", "poisson"])
def test_ridge_vs_sklearn(data, family, is_weighted, k):
    x, y = data[["a", "b", "c"]], data.binary if family == "logit" else data.visits
    weights = data.trials.to_numpy() if is_weighted else np.ones(len(y))
    scaler = StandardScaler().fit(x, sample_weight=weights)
    options = {"solver": "newton-cholesky", "tol": 1e-12}
    reference = (
        LogisticRegression(alpha=k, **options)
        if family == "logit"
        else PoissonRegressor(alpha=k / weights.sum(), **options)
    ).fit(scaler.transform(x), y, weights)
    result = GRidgeGLM(y, sm.add_constant(x), family, weights=weights).fit(Ridge(k))
    assert_allclose(result.params.iloc[1:], reference.coef_.ravel() / scaler.scale_, 1e-7)
    assert result.k == k


def test_wide_ridge_vs_sklearn():
    rng = np.random.default_rng(0)
    x = StandardScaler().fit_transform(rng.normal(size=(30, 70)))
    y = x[:, :5].sum(axis=1) > 0
    reference = LogisticRegression(alpha=0.5, solver="newton-cholesky", tol=1e-12).fit(x, y)
    result = GRidgeGLM(y, sm.add_constant(x)).fit(Ridge(0.5))
    assert_allclose(result.params, np.append(reference.intercept_, reference.coef_), atol=1e-8)


@pytest.mark.parametrize("case", ["logit", "probit", "proportions"])
def test_exact_inference_vs_maximum_likelihood(data, case):
    model, reference = build_models(data, case)
    result, expected = model.fit(inference="exact"), fit_reference(reference)
    assert_allclose(result.params, model.fit().params)
    assert not np.allclose(result.params, expected.params, rtol=1e-3)
    assert_allclose(result.conf_int(), expected.conf_int(), 1e-5)
    statistics = [r.wald_test("a = 0, c = 1", scalar=True).statistic for r in (result, expected)]
    assert_allclose(*statistics, 1e-6)


@pytest.mark.parametrize("which", ["mean", "linear"])
@pytest.mark.parametrize("case", ["probit", "poisson"])
def test_predictions_vs_statsmodels(data, case, which):
    model, reference = build_models(data, case)
    result, new = model.fit(Ridge(0)), data.iloc[5:12]
    offsets = {argument: new[name].to_numpy() for argument, name in CASES[case][2].items()}
    expected = fit_reference(reference).get_prediction(new, which=which, **offsets)
    assert_allclose(result.predict(new, which=which), expected.predicted, 1e-6)
    for prediction in result.get_prediction(new, which=which), None:
        frame = (prediction or result.get_prediction(which=which)).summary_frame().loc[new.index]
        assert_allclose(frame.iloc[:, 0], expected.predicted, 1e-6)
        assert_allclose(frame.iloc[:, 1], expected.se, 1e-6)
        if which == "linear":
            assert_allclose(frame.iloc[:, 2:], expected.conf_int(), 1e-6)
    reference_frame = fit_reference(reference).get_prediction(new, **offsets).summary_frame()
    pd.testing.assert_frame_equal(
        result.get_prediction(new).summary_frame(), reference_frame.set_axis(new.index), rtol=1e-6
    )


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
@pytest.mark.parametrize(("response", "family"), [("amount", POISSON), ("binary", LOGIT)])
def test_absorbed_effects_vs_dummies(data, response, family, cov_type):
    frame = data.assign(**{response: data[response].where(data.firm > 1, 0)})
    kept = frame[frame.groupby("firm")[response].transform("nunique") > 1]
    dummies = smf.glm(f"{response} ~ a + b + C(firm) + C(year)", kept, family=family)
    expected = fit_reference(dummies, cov_type=cov_type)
    model = grf.gridge_glm(f"{response} ~ a + b | firm + year", frame, family=family)
    result = model.fit(Ridge(0), cov_type=cov_type)
    assert result.nobs == len(kept) < len(frame)
    assert result.df_resid == expected.df_resid
    assert_allclose(result.params, expected.params[["a", "b"]], 1e-6)
    assert_allclose(result.bse, expected.bse[["a", "b"]], 1e-6)
    pd.testing.assert_series_equal(result.fittedvalues, expected.fittedvalues, rtol=1e-6)
    assert_allclose(result.predict(kept[:9]), expected.fittedvalues[:9], 1e-6)
    if cov_type == "nonrobust":
        errors = [r.get_prediction(kept[:9]).se_mean for r in (result, expected)]
        assert_allclose(*errors, 1e-6)


def test_shrunk_fit_with_absorbed_effects_vs_unpenalized_dummies(data):
    absorbed = grf.gridge_glm("visits ~ a + b + c | firm", data, family=POISSON).fit(Ridge(30))
    dummies = grf.gridge_glm(
        "visits ~ C(firm) + a + b + c", data, family=POISSON, unpenalized="C(firm)"
    ).fit(Ridge(30))
    assert_allclose(absorbed.params, dummies.params[["a", "b", "c"]], 1e-6)


def test_two_way_separation_drops_rows():
    """The zeros are the only rows that link two blocks, so no level is all zero."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"i": rng.integers(6, size=200), "j": rng.integers(6, size=200)})
    frame = frame[(frame.i < 3) | (frame.j >= 3)].copy()
    frame["x"], frame["z"] = rng.normal(size=(2, len(frame)))
    is_link = (frame.i < 3) & (frame.j >= 3)
    frame["y"] = np.where(is_link, 0, rng.poisson(np.exp(1 + frame.x / 2)))
    for rule in [Ridge(0)], []:
        result, expected = (
            grf.gridge_glm("y ~ x + z | i + j", rows, family=POISSON).fit(*rule)
            for rows in (frame, frame[~is_link])
        )
        assert result.nobs == expected.nobs
        assert_allclose(result.params, expected.params, 1e-8)


@pytest.mark.parametrize("at", ["overall", "mean"])
@pytest.mark.parametrize(
    ("response", "family", "peer"),
    [("binary", LOGIT, smf.logit), ("visits", POISSON, smf.poisson)],
)
def test_marginal_effects_vs_statsmodels(data, response, family, peer, at):
    formula = f"{response} ~ a + b + c"
    frame = grf.gridge_glm(formula, data, family=family).fit(Ridge(0)).get_margeff(at)
    expected = peer(formula, data).fit(disp=0).get_margeff(at).summary_frame()
    pd.testing.assert_frame_equal(frame.summary_frame(), expected, rtol=1e-4, atol=1e-7)


def test_marginal_effects_include_exposure_and_absorbed_effects(data):
    frame = data.assign(visits=data.visits.where(data.firm > 1, 0))
    options = {"family": POISSON, "exposure": "days", "weights": "trials"}
    absorbed = grf.gridge_glm("visits ~ a + np.exp(c) | firm", frame, **options).fit(Ridge(0))
    kept = frame.loc[absorbed.fittedvalues.index]
    dummies = grf.gridge_glm("visits ~ a + np.exp(c) + C(firm)", kept, **options).fit(Ridge(0))
    actual, expected = (
        r.get_margeff().summary_frame().loc[["a", "c"]] for r in (absorbed, dummies)
    )
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-5)
    mean = np.average(kept.visits, weights=kept.trials)
    assert_allclose(actual.iloc[0, 0], absorbed.params["a"] * mean, 1e-6)
