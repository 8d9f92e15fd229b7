import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.outliers_influence import variance_inflation_factor

from gridge import GRidge, GRidgeError, Ridge
from tests.helpers import assert_close, make_collinear, standardize_columns

Y, EXOG = make_collinear(30, 5, seed=2, correlation=0.99)
MODEL = GRidge(Y, EXOG)


def test_compare_ols():
    results, ols = MODEL.fit(), sm.OLS(Y, EXOG).fit()
    comparison = results.compare_ols()
    table = comparison.coefficients
    assert_close(table[["ols_coef", "ols_std_err"]], np.c_[ols.params, ols.bse])
    assert table.sign_change.any()
    assert table.sign_change.equals(results.params * ols.params < 0)
    assert_close(
        comparison.fit.loc["rsquared"],
        [1 - results.resid.pow(2).sum() / ols.centered_tss, ols.rsquared],
    )
    assert "sign_change" in repr(comparison)
    assert comparison._repr_html_().count("<table") == 2


def test_collinearity():
    actual, z = MODEL.fit(Ridge(3)).collinearity(), standardize_columns(EXOG)
    assert_close(actual.vif.ols, [variance_inflation_factor(EXOG, j) for j in range(1, 6)])
    bread = np.linalg.inv(z.T @ z + 3 * np.eye(5))
    assert_close(actual.vif.shrunk, 30 * np.diag(bread @ z.T @ z @ bread))
    _, values, vectors = np.linalg.svd(z)
    assert_close(actual.condition_indices, values[0] / values)
    parts = (vectors / values[:, None]) ** 2
    assert_close(actual.variance_proportions, parts / parts.sum(axis=0))


def test_path_vs_ridge_fits():
    path = MODEL.fit().path([0, 0.5, 40])
    for k, row in path.iterrows():
        ridge = MODEL.fit(Ridge(k))
        assert_close(row["params"], ridge.params)
        assert_close(path["df_effective"][k], ridge.df_effective)
        assert_close(path["gcv"][k], 30 * ridge.resid.pow(2).sum() / (30 - ridge.df_effective) ** 2)
    default = MODEL.fit().path()
    assert default["variance"].is_monotonic_decreasing
    assert default["squared_bias"].is_monotonic_increasing
    assert default["mse"].min() < default["mse"].iloc[[0, -1]].min()


@pytest.mark.parametrize("columns", [5, 40])
@pytest.mark.parametrize("loss", ["slopes", "fitted"])
def test_path_bias_and_variance_vs_linear_map(columns, loss):
    y, exog = make_collinear(30, columns)
    truth, z = np.linspace(-1, 1, columns + 1), standardize_columns(exog)
    row = GRidge(y, exog).fit(scale=2.0).path(4.0, loss=loss, truth=truth)
    smoother = np.linalg.solve(z.T @ z + 4 * np.eye(columns), z.T)
    measure = np.eye(columns) if loss == "slopes" else z / np.sqrt(30)
    bias = (smoother @ z - np.eye(columns)) @ (truth[1:] * exog[:, 1:].std(axis=0))
    assert_close(row["variance"], [2 * np.sum((measure @ smoother) ** 2)])
    assert_close(row["squared_bias"], [np.sum((measure @ bias) ** 2)])


def test_vif_and_path_with_a_restriction_vs_linear_map():
    model, z = GRidge(Y, EXOG, shrink_toward="x1 = x2"), standardize_columns(EXOG)
    row = np.array([1, -1, 0, 0, 0]) / EXOG[:, 1:].std(axis=0)
    penalty = np.outer(row, row) / (row @ row) + np.diag([0, 0, 1, 1, 1])
    variances = np.sum(np.linalg.solve(z.T @ z + 3 * penalty, z.T) ** 2, axis=1)
    results = model.fit(Ridge(3))
    assert_close(results.collinearity().vif.shrunk, 30 * variances)
    assert_close(results.path(3.0)["variance"], [results.scale * variances.sum()])


def test_gcv_is_continuous_at_zero_without_residual_df():
    gcv = GRidge(*make_collinear(10, 20)).fit().path([0, 1e-8])["gcv"]
    assert_close(gcv.iloc[0], gcv.iloc[1], 1e-6)


@pytest.mark.parametrize("options", [{"k": [-1]}, {"loss": "test"}, {"truth": [1, 2]}])
def test_invalid_path_options_raise(options):
    with pytest.raises(GRidgeError, match=next(iter(options))):
        MODEL.fit().path(**options)
