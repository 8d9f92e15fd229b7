import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from gridge import Adaptive, GRidge, GRidgeError, Ridge
from gridge.sklearn import GRidgeRegressor
from tests.helpers import assert_close, make_collinear


@pytest.fixture
def sample():
    y, exog = make_collinear(60, 4, noise=2)
    return pd.DataFrame(exog[:, 1:], columns=list("abcd")), y


def get_params(regressor):
    return np.append(regressor.intercept_, regressor.coef_)


@parametrize_with_checks([GRidgeRegressor(), GRidgeRegressor(Ridge("gcv"), fit_intercept=False)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_feature_names_are_kept(sample):
    check_dataframe_column_names_consistency("GRidgeRegressor", GRidgeRegressor())
    features, y = sample
    results = GRidgeRegressor().fit(features.rename(columns={"b": "Intercept"}), y).results_
    assert list(results.params.index) == ["Intercept_", "a", "Intercept", "c", "d"]


@pytest.mark.parametrize("shape", [(60, 4), (10, 25)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_regressor_vs_gridge(shape, weighted, dtype):
    y, exog = make_collinear(*shape, noise=2)
    exog = exog.astype(dtype)
    weights = np.random.default_rng(0).uniform(0.01, 0.1, len(y)) if weighted else None
    regressor = GRidgeRegressor().fit(exog[:, 1:], y, weights)
    expected = GRidge(y, exog, weights=weights).fit()
    assert_close(get_params(regressor), expected.params)
    assert_close(regressor.results_.conf_int(), expected.conf_int())
    assert_close(regressor.predict(exog[:, 1:]), expected.fittedvalues, 1e-6)


@pytest.mark.parametrize("shape", [(40, 4), (12, 30)])
@pytest.mark.parametrize("rule", [Adaptive(), Ridge(3), Ridge("gcv"), Ridge("reml")])
def test_integer_weights_vs_repeated_rows(shape, rule):
    y, exog = make_collinear(*shape, noise=2)
    counts = np.random.default_rng(0).integers(4, size=len(y))
    regressor = GRidgeRegressor(rule).fit(exog[:, 1:], y, counts)
    expected = GRidge(y.repeat(counts), exog.repeat(counts, axis=0)).fit(rule)
    assert_close(get_params(regressor), expected.params, 1e-6)
    assert_close(regressor.results_.bse, expected.bse, 1e-6)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_fixed_penalty_vs_scikit_learn(sample, fit_intercept):
    counts = np.arange(60) % 3
    actual = GRidgeRegressor(Ridge(5), fit_intercept=fit_intercept, standardize=False)
    expected = linear_model.Ridge(5, fit_intercept=fit_intercept)
    assert_close(*(get_params(regressor.fit(*sample, counts)) for regressor in (actual, expected)))


def test_unpenalized_features_by_name(sample):
    features, y = sample
    expected = GRidge(y, sm.add_constant(features), unpenalized=["b"]).fit().params
    assert_close(get_params(GRidgeRegressor(unpenalized=["b"]).fit(features, y)), expected)
    assert_close(get_params(GRidgeRegressor(unpenalized=["x1"]).fit(features.values, y)), expected)
    with pytest.raises(GRidgeError, match="'z'"):
        GRidgeRegressor(unpenalized=["z"]).fit(features, y)


def test_cross_validated_pipeline_vs_fit_on_each_fold(sample):
    features, y = sample
    pipeline = make_pipeline(PolynomialFeatures(1), StandardScaler(), GRidgeRegressor())
    predictions, exog = cross_val_predict(pipeline, features, y, cv=3), sm.add_constant(features)
    for train, test in KFold(3).split(y):
        expected = GRidge(y[train], exog.iloc[train]).fit().predict(exog.iloc[test])
        assert_close(predictions[test], expected, 1e-7)


def test_grid_search_over_rules(sample):
    grid = {"rule": [Ridge(1e9), Adaptive()]}
    assert (
        GridSearchCV(GRidgeRegressor(), grid, cv=3).fit(*sample).best_params_["rule"] == Adaptive()
    )


def test_bias_feature_has_zero_coefficient(sample):
    features, y = sample
    regressor = GRidgeRegressor().fit(sm.add_constant(features), y)
    assert_close(get_params(regressor)[[0, 2, 3, 4, 5]], get_params(GRidgeRegressor().fit(*sample)))


def test_constant_response_predicts_constant(sample):
    regressor = GRidgeRegressor().fit(sample[0], np.full(60, 2.5))
    assert set(regressor.predict(sample[0])) == {2.5}


def test_pickle_holds_no_rows():
    y, exog = make_collinear(20_000, 3)
    regressor = GRidgeRegressor().fit(exog[:, 1:], y)
    content = pickle.dumps(regressor)
    assert len(content) < y.nbytes
    assert str(pickle.loads(content).results_.summary()) == str(regressor.results_.summary())


@pytest.mark.parametrize("option", ["absorb", "unpenalized"])
def test_penalty_conversion_with_weights_and_partialled_columns(data, option):
    formula, partialled = ("y ~ a + b", "g") if option == "absorb" else ("y ~ a + b + g", ["g"])
    results = GRidge.from_formula(formula, data, weights="w", **{option: partialled}).fit(Ridge(30))
    dummies = pd.get_dummies(data.g, dtype=float)
    y, *columns = (sm.WLS(data[name], dummies, data.w).fit().resid for name in "yab")
    features = np.column_stack(columns)
    scaler = StandardScaler().fit(features, sample_weight=data.w)
    expected = linear_model.Ridge(30 * data.w.mean()).fit(scaler.transform(features), y, data.w)
    assert_close(results.params[["a", "b"]], expected.coef_ / scaler.scale_)
